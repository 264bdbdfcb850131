//! Random ways to write rows as text.

use bstr::{BString, ByteSlice};
use proptest::prelude::*;
use proptest::sample::select;

/// The width of every column of a fixed-width file.
pub const FIXED_WIDTH: usize = 320;

#[derive(Clone, Debug)]
pub struct Dialect {
    /// Empty for fixed width.
    pub delimiter: &'static str,
    pub quotes: bool,
    pub quotes_all: bool,
    pub line_end: &'static str,
    pub has_header: bool,
    pub has_bom: bool,
    pub has_blank_rows: bool,
}

pub fn dialects() -> impl Strategy<Value = Dialect> {
    let delimiter = select(vec![",", ",", ",", ";", "\t", "::", " ", ""]);
    let quoting = (prop::bool::weighted(0.8), prop::bool::weighted(0.2));
    let line_end = select(vec!["\n", "\n", "\r\n", "\r"]);
    (delimiter, quoting, line_end, any::<[bool; 3]>()).prop_map(
        |(delimiter, (quotes, quotes_all), line_end, [has_header, has_bom, has_blank_rows])| {
            let quotes = quotes && !delimiter.is_empty();
            Dialect { delimiter, quotes, quotes_all, line_end, has_header, has_bom, has_blank_rows }
        },
    )
}

pub fn trim(cell: &[u8]) -> &[u8] {
    cell.trim_with(|character| character == ' ' || character == '\t')
}

pub fn quoted(cell: &[u8]) -> BString {
    [b"\"", &cell.replace("\"", "\"\"")[..], b"\""].concat().into()
}

impl Dialect {
    pub const CSV: Self = Self {
        delimiter: ",",
        quotes: true,
        quotes_all: false,
        line_end: "\n",
        has_header: true,
        has_bom: false,
        has_blank_rows: false,
    };

    pub fn is_fixed(&self) -> bool {
        self.delimiter.is_empty()
    }

    /// `cell` without what this dialect cannot hold in a table of `width` columns.
    pub fn holdable(&self, cell: &[u8], width: usize) -> BString {
        let allowed = |byte: &&u8| {
            self.quotes || !(b"\r\n".contains(byte) || self.delimiter.as_bytes().contains(byte))
        };
        let mut cell: Vec<u8> = cell.iter().filter(allowed).copied().collect();
        // A TAB in every row of one column is refused, as the likely delimiter.
        cell.retain(|&byte| byte != b'\t' || width > 1);
        if self.is_fixed() { trim(&cell).into() } else { cell.into() }
    }

    pub fn written(&self, cell: &BString) -> BString {
        let is_special = cell.starts_with(b"\"")
            || cell.find_byteset(["\r\n", self.delimiter].concat()).is_some();
        if self.quotes && (self.quotes_all || is_special) { quoted(cell) } else { cell.clone() }
    }

    /// A row without its line end.
    pub fn line(&self, row: &[BString]) -> Vec<u8> {
        let cells = row.iter().map(|cell| self.written(cell).to_vec());
        let padded = |cell: Vec<u8>| [&cell[..], &vec![b' '; FIXED_WIDTH - cell.len()]].concat();
        if self.is_fixed() {
            cells.flat_map(padded).collect()
        } else {
            bstr::join(self.delimiter, cells)
        }
    }
}

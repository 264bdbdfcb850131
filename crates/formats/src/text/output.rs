//! How each text output format writes cells, separators and the header.

use mrjoin_rows::bytes::{Buffer, Controls, NonAscii, Piece};
use mrjoin_rows::strings::{Text, excerpt};
use mrjoin_rows::{Result, error};

use super::fields::unquote;
use crate::options::OutputFormat;
use crate::types::CellType;

impl OutputFormat {
    /// Whether `value` can stand in a cell as it is.
    #[inline(always)]
    pub(crate) fn is_plain(self, value: Piece) -> bool {
        !match self {
            Self::Text => false,
            Self::Csv | Self::Parquet => value.holds(b",\"\r\n"),
            Self::Tsv => value.holds(b"\t\\\r\n"),
            Self::Jsonl => value.holds(((Controls, NonAscii), b"\"\\")),
        }
    }

    /// Appends `value` as a cell.
    #[inline(always)]
    pub fn push_cell(self, value: Piece, out: &mut Buffer) -> Result<()> {
        if !self.is_plain(value) {
            return self.push_escaped(value.bytes(), out);
        }
        if self == Self::Jsonl {
            out.push_joined([Piece::EMPTY, value], *b"\"\"");
        } else {
            out.push([value]);
        }
        Ok(())
    }

    #[inline(never)]
    fn push_escaped(self, value: &[u8], out: &mut Buffer) -> Result<()> {
        match self {
            Self::Text => out.extend(value),
            Self::Csv | Self::Parquet => push_quoted(value, out),
            Self::Tsv => {
                for &byte in value {
                    match byte {
                        b'\t' => out.push_after(*br"\t", []),
                        b'\n' => out.push_after(*br"\n", []),
                        b'\r' => out.push_after(*br"\r", []),
                        b'\\' => out.push_after(*br"\\", []),
                        _ => out.push_byte(byte),
                    }
                }
            }
            Self::Jsonl => {
                let text = str::from_utf8(value).map_err(|_| {
                    error!("{} is not UTF-8, which jsonl needs; name the file's encoding with --encoding", excerpt(value))
                })?;
                serde_json::to_writer(out, text)?;
            }
        }
        Ok(())
    }

    /// Appends a `field` of a [typed row](crate::types) as a cell.
    #[inline(always)]
    pub(crate) fn push_typed(
        self,
        field: Piece,
        cell_type: &CellType,
        out: &mut Buffer,
    ) -> Result<()> {
        let unquoted;
        let value = match (self, field.bytes()) {
            (Self::Csv, _) => {
                out.push([field]);
                return Ok(());
            }
            (Self::Jsonl, []) => {
                out.push_after(*b"null", []);
                return Ok(());
            }
            (_, [b'"', ..]) => {
                unquoted = unquote(field.bytes());
                Piece::new(&unquoted)
            }
            _ => field,
        };
        if self == Self::Jsonl && cell_type.is_bare_in_json(value.bytes()) {
            out.push([value]);
            return Ok(());
        }
        self.push_cell(value, out)
    }

    /// What stands between the cells of a table.
    #[inline(always)]
    pub fn cell_separator(self) -> u8 {
        if self == Self::Tsv { b'\t' } else { b',' }
    }

    /// What follows the last cell of a row.
    pub fn row_end(self) -> &'static str {
        if self == Self::Jsonl { "}\n" } else { "\n" }
    }

    /// What stands for a row of one empty cell. Readers would drop a blank line.
    pub fn blank_row(self) -> &'static str {
        if self == Self::Csv { "\"\"" } else { "" }
    }

    /// The line that names a table's columns. Only CSV and TSV have one.
    pub fn header(self, names: &[Text]) -> Result<Buffer> {
        let mut line = Buffer::default();
        if matches!(self, Self::Csv | Self::Tsv) {
            line = CellEncoding::new(self, names)?.encode(names)?;
            line.push_byte(b'\n');
        }
        Ok(line)
    }
}

/// How some neighbouring cells of an output table are written.
#[derive(Clone)]
pub struct CellEncoding {
    pub(crate) format: OutputFormat,
    /// What stands before each cell: a separator unless it is the first, and in JSON its name.
    pub(crate) prefixes: Vec<Buffer>,
}

impl CellEncoding {
    /// For cells of the columns called `names`.
    pub fn new(format: OutputFormat, names: &[Text]) -> Result<Self> {
        let mut prefixes = Vec::new();
        for name in names {
            let mut prefix = Buffer::default();
            if !prefixes.is_empty() {
                prefix.push_byte(format.cell_separator());
            }
            if format == OutputFormat::Jsonl {
                format.push_cell(Piece::new(name), &mut prefix)?;
                prefix.push_byte(b':');
            }
            prefixes.push(prefix);
        }
        Ok(Self { format: format.of_cells(), prefixes })
    }

    /// The same for the cells that open a row, of which there is at least one.
    pub fn at_row_start(mut self) -> Self {
        if self.format == OutputFormat::Jsonl {
            self.prefixes[0] = Buffer::from(&[b"{", self.prefixes[0].bytes()].concat());
        }
        self
    }

    /// Takes away what stands before the first cell, and returns it.
    pub fn take_first_prefix(&mut self) -> Buffer {
        std::mem::take(&mut self.prefixes[0])
    }

    /// The cells of a row that is missing. In JSON those of a typed input are null, unless there is a `fill`.
    pub fn encode_missing(&self, fill: &Text, is_typed: bool) -> Result<Buffer> {
        if !(is_typed && fill.is_empty() && self.format == OutputFormat::Jsonl) {
            return self.encode(std::iter::repeat(fill));
        }
        let mut cells = Buffer::default();
        self.prefixes.iter().for_each(|prefix| cells.push([prefix.piece(), Piece::new(b"null")]));
        Ok(cells)
    }

    /// Writes one of `values` in each cell.
    pub fn encode<'a>(&self, values: impl IntoIterator<Item = &'a Text>) -> Result<Buffer> {
        let mut cells = Buffer::default();
        for (prefix, value) in self.prefixes.iter().zip(values) {
            cells.push([prefix.piece()]);
            self.format.push_cell(Piece::new(value), &mut cells)?;
        }
        Ok(cells)
    }
}

/// Appends `value` in quotes, with its own quotes doubled.
pub fn push_quoted(value: &[u8], out: &mut Buffer) {
    out.push_byte(b'"');
    for part in value.split_inclusive(|&byte| byte == b'"') {
        out.extend(part);
        if part.ends_with(b"\"") {
            out.push_byte(b'"');
        }
    }
    out.push_byte(b'"');
}

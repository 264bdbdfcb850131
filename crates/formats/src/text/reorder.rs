//! Lines up the columns of a file with those of its side: by name, and with those of its folders.

use std::collections::HashMap;
use std::io::{self, BufRead, Cursor, Read};

use bstr::ByteSlice;
use mrjoin_rows::bytes::Buffer;
use mrjoin_rows::strings::{Text, excerpt};
use mrjoin_rows::{Result, ensure};

use super::blocks::{Block, BlockReader};
use super::dialect::Escape;
use super::fields::{Splitter, is_surplus, without_bom};
use super::layout::Layout;
use super::output::push_quoted;
use super::scan::Marks;
use super::select::loose;

const BLOCK_BYTES: usize = 128 << 10;

/// Where each of `header`'s names is among `cells`, apart from case and spaces. None unless the
/// cells are just those names.
pub fn column_order(header: &[Text], cells: &[impl AsRef<[u8]>]) -> Option<Vec<usize>> {
    let (named, surplus) = cells.split_at(header.len().min(cells.len()));
    if !surplus.iter().all(|cell| is_surplus(cell.as_ref())) {
        return None;
    }
    let mut places = HashMap::<_, Vec<usize>>::new();
    for column in (0..header.len()).rev() {
        let name = named.get(column).map_or(Vec::new(), |cell| loose(cell.as_ref()));
        places.entry(name).or_default().push(column);
    }
    header.iter().map(|name| places.get_mut(&loose(name))?.pop()).collect()
}

/// Gives the rows of one file the columns of its layout.
pub(crate) struct Rewriter {
    splitter: Splitter,
    header: Option<Vec<Text>>,
    /// The file's column for each of the layout's own.
    order: Vec<usize>,
    /// The fields that its folders add, each after a delimiter.
    added: Buffer,
}

impl Rewriter {
    /// None if the rows are right as they are. `order` is absent if it is the layout's.
    pub fn new(
        layout: &Layout,
        order: Option<Vec<usize>>,
        folders: &[Option<Text>],
    ) -> Result<Option<Self>> {
        if order.is_none() && folders.is_empty() {
            return Ok(None);
        }
        let (dialect, mut added) = (&layout.dialect, Buffer::default());
        for value in folders {
            let (joiner, value) = (dialect.shape.joiner(), value.as_ref().map_or(&[][..], |it| it));
            let is_plain = !value.contains_str(joiner) && value.find_byteset(b"\r\n").is_none();
            ensure!(
                (is_plain || dialect.quotes)
                    && (dialect.escape == Escape::None || !value.contains(&b'\\')),
                "the folder's value {} cannot stand in a row of this file; pass --quotes or --no-partitions",
                excerpt(value)
            );
            added.extend(joiner);
            match value {
                // Between runs of spaces, an empty field would vanish.
                [] if dialect.shape.delimiter().is_none() => added.extend(br"\N"),
                _ if dialect.quotes && (!is_plain || value.contains(&b'"')) => {
                    push_quoted(value, &mut added)
                }
                _ => added.extend(value),
            }
        }
        let order = order.unwrap_or_else(|| {
            (0..layout.width.unwrap_or(0).saturating_sub(folders.len())).collect()
        });
        let splitter = Layout { width: Some(order.len()), ..layout.clone() }.splitter()?;
        Ok(Some(Self { splitter, header: layout.header.clone(), order, added }))
    }

    /// Appends the whole rows in `text` to `out`.
    pub fn rewrite(&self, text: &[u8], out: &mut Vec<u8>) {
        let dialect = self.splitter.dialect();
        let (marks, mut fields) = (Marks::of(text, dialect), Vec::new());
        for row in marks.rows().map(|row| without_bom(text, row)) {
            self.splitter.split(text, &marks, row, usize::MAX, &mut fields);
            let cells = || fields.iter().map(|field| self.splitter.value(field.of(text)));
            let is_header = |header: &Vec<Text>| {
                cells().zip(header).all(|(cell, name)| cell.trim_ascii().eq_ignore_ascii_case(name))
            };
            // These stay as they are, for the checks to skip or to refuse.
            if fields.len() < self.order.len()
                || dialect.is_comment(row.of(text))
                || (!self.added.is_empty()
                    && (cells().all(|cell| is_surplus(&cell))
                        || self.header.as_ref().is_some_and(is_header)))
            {
                out.extend(row.of(text));
            } else {
                for (index, &column) in self.order.iter().enumerate() {
                    out.extend(if index == 0 { b"" } else { dialect.shape.joiner() });
                    out.extend(fields[column].of(text));
                }
                out.extend(self.added.bytes());
                for surplus in &fields[self.order.len()..] {
                    out.extend(dialect.shape.joiner().iter().chain(surplus.of(text)));
                }
            }
            out.push(b'\n');
        }
    }
}

/// The rows of a reader, rewritten.
pub(crate) struct Reordered<'a> {
    reader: BlockReader<'a>,
    rewriter: Rewriter,
    block: Block,
    rows: Cursor<Vec<u8>>,
}

impl<'a> Reordered<'a> {
    pub fn new(reader: BlockReader<'a>, rewriter: Rewriter) -> Self {
        Self { reader, rewriter, block: Block::default(), rows: Cursor::default() }
    }
}

impl Read for Reordered<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.rows.fill_buf()?.is_empty()
            && self.reader.read(&mut self.block, BLOCK_BYTES).map_err(io::Error::other)?
        {
            self.rows.set_position(0);
            self.rows.get_mut().clear();
            self.rewriter.rewrite(self.block.rows.bytes(), self.rows.get_mut());
        }
        self.rows.read(buffer)
    }
}

//! Lines up the columns of a file with those of its side, by name.

use std::collections::HashMap;
use std::io::{self, BufRead, Cursor, Read};

use mrjoin_rows::strings::Text;

use super::blocks::{Block, BlockReader};
use super::fields::{Splitter, is_surplus, without_bom};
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

/// The rows of a reader, with their fields in another order.
pub(crate) struct Reordered<'a> {
    reader: BlockReader<'a>,
    splitter: Splitter,
    order: Vec<usize>,
    block: Block,
    rows: Cursor<Vec<u8>>,
}

impl<'a> Reordered<'a> {
    pub fn new(reader: BlockReader<'a>, splitter: Splitter, order: Vec<usize>) -> Self {
        Self { reader, splitter, order, block: Block::default(), rows: Cursor::default() }
    }

    fn reorder_block(&mut self) {
        let (text, dialect) = (self.block.rows.bytes(), self.splitter.dialect());
        let (marks, mut fields) = (Marks::of(text, dialect), Vec::new());
        self.rows.set_position(0);
        let out = self.rows.get_mut();
        out.clear();
        for row in marks.rows().map(|row| without_bom(text, row)) {
            self.splitter.split(text, &marks, row, usize::MAX, &mut fields);
            // A row that is too short stays as it is, for the check of widths to refuse.
            if fields.len() < self.order.len() || dialect.is_comment(row.of(text)) {
                out.extend(row.of(text));
            } else {
                let columns = self.order.iter().copied().chain(self.order.len()..fields.len());
                for (index, column) in columns.enumerate() {
                    out.extend(if index == 0 { b"" } else { dialect.shape.joiner() });
                    out.extend(fields[column].of(text));
                }
            }
            out.push(b'\n');
        }
    }
}

impl Read for Reordered<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.rows.fill_buf()?.is_empty()
            && self.reader.read(&mut self.block, BLOCK_BYTES).map_err(io::Error::other)?
        {
            self.reorder_block();
        }
        self.rows.read(buffer)
    }
}

//! The lines of a part: made from rows, or read as they are stored.

use std::io::{self, Cursor, Read};

use mrjoin_rows::batch::Batch;
use mrjoin_rows::bytes::Buffer;
use mrjoin_rows::escape::{escape_key, escape_value, is_plain_key, is_plain_value};
use mrjoin_rows::pipeline::Turn;
use mrjoin_rows::scan::Scanner;
use mrjoin_store::Reader;

/// Appends a line for each row of `batch`, whose values are whole rows.
pub fn push_lines(batch: &Batch, out: &mut Buffer) {
    let rows = batch.rows.iter().map(|row| [batch.key(row), batch.value(row)]);
    if rows.clone().all(|[key, row]| is_plain_key(key) && is_plain_value(row)) {
        return out.push_rows(rows, *b"\t\n");
    }
    for [key, row] in rows {
        escape_key(key.bytes(), out);
        out.push_byte(b'\t');
        escape_value(row.bytes(), out);
        out.push_byte(b'\n');
    }
}

/// One sorted part, as a stream of lines.
pub enum PartLines<'a> {
    /// A part of a prepared dataset.
    Stored(Reader),
    /// A part that another job has sorted. Its lines are made a block at a time.
    Scanned(Box<dyn Scanner + 'a>, Cursor<Vec<u8>>),
}

impl Read for PartLines<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (scanner, unread) = match self {
            Self::Stored(lines) => return lines.read(buffer),
            Self::Scanned(scanner, unread) => (scanner, unread),
        };
        while unread.position() == unread.get_ref().len() as u64 && scanner.read()? {
            let mut lines = Buffer::default();
            scanner.decode(Turn::ALONE, &mut |batch| {
                push_lines(batch, &mut lines);
                Ok(())
            })?;
            *unread = Cursor::new(lines.bytes().to_vec());
        }
        unread.read(buffer)
    }
}

//! A reader of bytes that are made a piece at a time.

use std::io::{self, Cursor, Read};

use crate::Reader;

/// `fill` is given an empty buffer for the next piece, and returns false after the last.
pub fn refilled(fill: impl FnMut(&mut Vec<u8>) -> io::Result<bool> + Send + 'static) -> Reader {
    Box::new(Refilled { fill: Some(fill), piece: Cursor::default() })
}

struct Refilled<F> {
    fill: Option<F>,
    piece: Cursor<Vec<u8>>,
}

impl<F: FnMut(&mut Vec<u8>) -> io::Result<bool>> Read for Refilled<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.piece.position() == self.piece.get_ref().len() as u64
            && let Some(fill) = &mut self.fill
        {
            self.piece.set_position(0);
            self.piece.get_mut().clear();
            if !fill(self.piece.get_mut())? {
                self.fill = None;
            }
        }
        self.piece.read(buffer)
    }
}

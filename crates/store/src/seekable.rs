//! A file in any store, for readers that move about in it.

use std::io::{self, Read, Seek, SeekFrom};

use crate::{Location, Reader};

pub struct SeekableFile {
    location: Location,
    size: u64,
    position: u64,
    /// Absent after a move, until the next read.
    reader: Option<Reader>,
}

impl SeekableFile {
    pub fn new(location: &Location, size: u64) -> Self {
        Self { location: location.clone(), size, position: 0, reader: None }
    }
}

impl Read for SeekableFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let reader = match &mut self.reader {
            Some(reader) => reader,
            _ if self.position >= self.size => return Ok(0),
            none => none.insert(self.location.store.open(&self.location.path, self.position)?),
        };
        let length = reader.read(buffer)?;
        self.position += length as u64;
        Ok(length)
    }
}

impl Seek for SeekableFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.size.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        let position = position.ok_or(io::ErrorKind::InvalidInput)?;
        if position != self.position {
            (self.position, self.reader) = (position, None);
        }
        Ok(position)
    }
}

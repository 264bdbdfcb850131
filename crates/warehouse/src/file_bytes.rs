//! Ranges of a file's bytes, as the readers of Parquet and ORC ask for them.

use std::io::{self, BufReader, Read};
use std::ops::Range;

use bytes::{Buf, Bytes};
use mrjoin_store::{InputFile, Location, Reader};

#[derive(Clone)]
pub struct FileBytes {
    location: Location,
    pub size: u64,
    /// Ranges that have been read ahead, each under its start.
    fetched: Vec<(u64, Bytes)>,
}

impl FileBytes {
    pub fn new(file: &InputFile) -> Self {
        Self { location: file.location.clone(), size: file.size.unwrap_or(0), fetched: Vec::new() }
    }

    /// The same file with `ranges` in memory. Neighbours take one request.
    pub fn fetching(&self, mut ranges: Vec<Range<u64>>) -> io::Result<Self> {
        ranges.sort_by_key(|range| range.start);
        let runs = ranges
            .chunk_by(|one, next| one.end == next.start)
            .map(|run| run[0].start..run[run.len() - 1].end);
        let fetched = runs
            .map(|run| Ok((run.start, self.bytes(run.start, run.end.saturating_sub(run.start))?)));
        Ok(Self { fetched: fetched.collect::<io::Result<_>>()?, ..self.clone() })
    }

    fn fetched_from(&self, start: u64) -> Option<Bytes> {
        let after = self.fetched.partition_point(|&(first, _)| first <= start);
        let (first, bytes) = &self.fetched[after.checked_sub(1)?];
        (start - first < bytes.len() as u64).then(|| bytes.slice((start - first) as usize..))
    }

    pub fn bytes(&self, start: u64, length: u64) -> io::Result<Bytes> {
        if let Some(bytes) = self.fetched_from(start).filter(|bytes| length <= bytes.len() as u64) {
            return Ok(bytes.slice(..length as usize));
        }
        // A corrupt length must not become an allocation.
        if start.checked_add(length).is_none_or(|end| end > self.size) {
            return Err(io::Error::other("it refers to bytes beyond its end"));
        }
        let mut bytes = vec![0; length as usize];
        if length > 0 {
            self.location.store.open(&self.location.path, start)?.read_exact(&mut bytes)?;
        }
        Ok(bytes.into())
    }

    pub fn reader(&self, start: u64) -> io::Result<Reader> {
        Ok(match self.fetched_from(start) {
            Some(bytes) => Box::new(bytes.reader()),
            None => Box::new(BufReader::new(self.location.store.open(&self.location.path, start)?)),
        })
    }
}

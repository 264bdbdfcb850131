//! Many growing byte streams that share a memory budget and one temporary file.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;

use mrjoin_rows::batch::{Batch, Row};
use mrjoin_rows::resources::Resources;
use mrjoin_rows::stored::BatchReader;
use mrjoin_rows::strings::printable;
use mrjoin_rows::{Context, Result};

use crate::arena::{self, Arena};
use crate::scatter::Scatter;

/// Each bucket takes this much memory at least, whatever the budget.
pub(crate) const LEAST_PAGE: usize = 4 << 10;

/// Each bucket is a list of pages. Pages stay in memory until it runs out; later ones go to the file.
pub struct Buckets {
    memory: Arena,
    /// Where the unused memory starts.
    free: usize,
    page_size: usize,
    /// It has no name, so nothing is left behind however the process ends.
    file: Option<File>,
    spilled: u64,
    resources: Resources,
    buckets: Vec<Bucket>,
}

struct Bucket {
    full_pages: Vec<Page>,
    /// The page in memory that is being filled.
    tail: usize,
    tail_len: usize,
}

#[derive(Clone, Copy)]
enum Page {
    Memory(usize),
    File(u64),
}

impl Buckets {
    pub fn new(count: usize, memory: usize, resources: &Resources) -> Result<Self> {
        let page_size = (memory / count).clamp(LEAST_PAGE, 64 << 10);
        let bucket =
            |index| Bucket { full_pages: Vec::new(), tail: index * page_size, tail_len: 0 };
        Ok(Self {
            memory: arena::reserve(memory.max(count * page_size))?,
            free: count * page_size,
            page_size,
            file: None,
            spilled: 0,
            resources: resources.clone(),
            buckets: (0..count).map(bucket).collect(),
        })
    }

    pub fn count(&self) -> usize {
        self.buckets.len()
    }

    pub fn len(&self, bucket: usize) -> usize {
        self.buckets[bucket].full_pages.len() * self.page_size + self.buckets[bucket].tail_len
    }

    pub fn largest(&self) -> usize {
        (0..self.count()).map(|bucket| self.len(bucket)).max().unwrap_or(0)
    }

    pub fn append(&mut self, bucket: usize, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            if self.buckets[bucket].tail_len == self.page_size {
                self.turn_page(bucket).with_context(|| {
                    let folder = printable(self.resources.temp_dir.as_os_str().as_encoded_bytes());
                    format!("cannot write a temporary file in {folder}; free space there or choose another with --temp-dir or TMPDIR")
                })?;
            }
            let Bucket { tail, tail_len, .. } = &mut self.buckets[bucket];
            let (now, later) = bytes.split_at(bytes.len().min(self.page_size - *tail_len));
            self.memory[*tail + *tail_len..][..now.len()].copy_from_slice(now);
            *tail_len += now.len();
            bytes = later;
        }
        Ok(())
    }

    /// Moves everything in `scatter` to the buckets of the same numbers.
    pub fn gather(&mut self, scatter: &mut Scatter) -> Result<()> {
        scatter.drain(|bucket, bytes| self.append(bucket, bytes))
    }

    /// Gives a bucket whose tail is full an empty one.
    fn turn_page(&mut self, bucket: usize) -> io::Result<()> {
        let bucket = &mut self.buckets[bucket];
        bucket.tail_len = 0;
        if self.free + self.page_size <= self.memory.len() {
            bucket.full_pages.push(Page::Memory(bucket.tail));
            bucket.tail = self.free;
            self.free += self.page_size;
            return Ok(());
        }
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile_in(&self.resources.temp_dir)?),
        };
        file.write_all_at(&self.memory[bucket.tail..][..self.page_size], self.spilled)?;
        bucket.full_pages.push(Page::File(self.spilled));
        self.spilled += self.page_size as u64;
        Ok(())
    }

    pub fn clear(&mut self) {
        for (index, bucket) in self.buckets.iter_mut().enumerate() {
            bucket.full_pages.clear();
            (bucket.tail, bucket.tail_len) = (index * self.page_size, 0);
        }
        (self.free, self.spilled) = (self.count() * self.page_size, 0);
    }

    pub fn reader(&self, bucket: usize) -> impl Read + Send {
        BucketReader { store: self, bucket, position: 0 }
    }

    /// Reads a bucket that holds stored rows. It stops if the run is cancelled.
    pub(crate) fn each_batch(
        &self,
        bucket: usize,
        mut visit: impl FnMut(&Batch) -> Result<()>,
    ) -> Result<()> {
        BatchReader::default().each_batch(self.reader(bucket), |batch| {
            self.resources.cancel.check()?;
            visit(batch)
        })
    }

    /// [`Self::each_batch`], one row at a time.
    pub(crate) fn each_row(
        &self,
        bucket: usize,
        mut visit: impl FnMut(&Batch, &Row) -> Result<()>,
    ) -> Result<()> {
        self.each_batch(bucket, |batch| batch.rows.iter().try_for_each(|row| visit(batch, row)))
    }
}

struct BucketReader<'a> {
    store: &'a Buckets,
    bucket: usize,
    position: usize,
}

impl Read for BucketReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let store = self.store;
        let bucket = &store.buckets[self.bucket];
        let (page, within) = (self.position / store.page_size, self.position % store.page_size);
        let len =
            buffer.len().min(store.page_size - within).min(store.len(self.bucket) - self.position);
        match bucket.full_pages.get(page).copied().unwrap_or(Page::Memory(bucket.tail)) {
            Page::Memory(at) => buffer[..len].copy_from_slice(&store.memory[at + within..][..len]),
            Page::File(at) => {
                let file = store.file.as_ref().expect("a page was written to it");
                file.read_exact_at(&mut buffer[..len], at + within as u64)?;
            }
        }
        self.position += len;
        Ok(len)
    }
}

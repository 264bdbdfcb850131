//! Where finished rows go: straight to a stream, or through a sorter.

use std::io::Write;
use std::sync::Mutex;

use mrjoin_rows::batch::{BATCH_ROWS, Batch, store, store_head};
use mrjoin_rows::bytes::{Buffer, Piece, Trailer};
use mrjoin_rows::pipeline::{Turn, lock};
use mrjoin_rows::{Context, Result};

use crate::buckets::Scatter;
use crate::sort::Sorter;

type Sink<'a> = dyn FnMut(&[u8]) -> Result<()> + Send + 'a;

/// Shared by all workers.
pub enum Destination<'a> {
    Stream(Mutex<Box<Sink<'a>>>),
    Sorter(&'a Sorter),
}

impl<'a> Destination<'a> {
    pub fn stream(mut writer: impl Write + Send + 'a) -> Self {
        Self::calling(move |rows| writer.write_all(rows).context("cannot write the output"))
    }

    pub fn calling(write: impl FnMut(&[u8]) -> Result<()> + Send + 'a) -> Self {
        Self::Stream(Mutex::new(Box::new(write)))
    }
}

/// One worker's rows that wait for its turn.
pub struct OutputBuffer {
    bytes: Buffer,
    scatter: Scatter,
    scattered: usize,
    buckets: [u32; BATCH_ROWS],
    /// How much is held before the worker stops to wait.
    limit: usize,
}

impl OutputBuffer {
    pub fn new(destination: &Destination, limit: usize) -> Self {
        let staging = Self::for_stream(limit);
        match destination {
            Destination::Stream(_) => staging,
            Destination::Sorter(sorter) => {
                Self { scatter: Scatter::new(sorter.bucket_count()), ..staging }
            }
        }
    }

    pub(crate) fn for_stream(limit: usize) -> Self {
        let (bytes, scatter) = Default::default();
        Self { bytes, scatter, scattered: 0, buckets: [0; BATCH_ROWS], limit }
    }
}

pub struct RowWriter<'a, 'd> {
    destination: &'a Destination<'d>,
    staging: &'a mut OutputBuffer,
    turn: Turn<'a>,
}

impl<'a, 'd> RowWriter<'a, 'd> {
    pub fn new(
        destination: &'a Destination<'d>,
        staging: &'a mut OutputBuffer,
        turn: Turn<'a>,
    ) -> Self {
        Self { destination, staging, turn }
    }

    /// Adds the row made of `pieces`. Only a sorter looks at `key` and `order`.
    #[inline(always)]
    pub fn push<const N: usize>(
        &mut self,
        key: Piece,
        order: Piece,
        pieces: [Piece; N],
    ) -> Result<()> {
        match self.destination {
            Destination::Stream(_) => {
                pieces.iter().for_each(|&piece| self.staging.bytes.push([piece]))
            }
            Destination::Sorter(sorter) => {
                let buffer = self.staging.scatter.bucket(sorter.bucket_of(key));
                let before = buffer.len();
                store_head(key, None, order, pieces.iter().map(|piece| piece.len()).sum(), buffer);
                pieces.iter().for_each(|&piece| buffer.push([piece]));
                self.staging.scattered += buffer.len() - before;
            }
        }
        self.flush_if_full()
    }

    /// Adds up to a batch of rows, each made of its pieces with `trailers` after them. `sorting`
    /// gives each row's key and order.
    #[inline(always)]
    pub fn push_rows<'p, const N: usize>(
        &mut self,
        sorting: impl Iterator<Item = (Piece<'p>, Piece<'p>)> + Clone,
        rows: impl Iterator<Item = [Piece<'p>; N]>,
        trailers: [impl Trailer; N],
    ) -> Result<()> {
        let OutputBuffer { bytes, scatter, scattered, buckets, .. } = &mut *self.staging;
        match self.destination {
            Destination::Stream(_) => bytes.push_rows(rows, trailers),
            Destination::Sorter(sorter) => {
                sorter.buckets_of(sorting.clone().map(|(key, _)| key), buckets);
                let mut added = 0;
                for (((key, order), pieces), &bucket) in sorting.zip(rows).zip(&*buckets) {
                    let buffer = scatter.bucket(bucket as usize);
                    let before = buffer.len();
                    store(key, None, order, pieces, trailers, buffer);
                    added += buffer.len() - before;
                }
                *scattered += added;
            }
        }
        self.flush_if_full()
    }

    /// Adds at most a batch of rows as they are: whole to a sorter, and their values to a stream.
    #[inline(never)]
    pub fn push_batch(&mut self, &batch: &Batch) -> Result<()> {
        let OutputBuffer { bytes, scatter, scattered, buckets, .. } = &mut *self.staging;
        match self.destination {
            Destination::Stream(_) => {
                bytes.push_whole_rows(batch.rows.iter().map(|row| batch.value(row)))
            }
            Destination::Sorter(sorter) => {
                sorter.buckets_of(batch.rows.iter().map(|row| batch.key(row)), buckets);
                let mut added = 0;
                for (row, &bucket) in batch.rows.iter().zip(&*buckets) {
                    let buffer = scatter.bucket(bucket as usize);
                    let before = buffer.len();
                    batch.store(row, buffer);
                    added += buffer.len() - before;
                }
                *scattered += added;
            }
        }
        self.flush_if_full()
    }

    #[inline(always)]
    fn flush_if_full(&mut self) -> Result<()> {
        self.flush_beyond(self.staging.limit)
    }

    #[inline(always)]
    pub(crate) fn flush_beyond(&mut self, limit: usize) -> Result<()> {
        if self.staging.bytes.len() + self.staging.scattered >= limit {
            self.flush()
        } else {
            Ok(())
        }
    }

    /// Waits for this worker's turn and hands over what it holds.
    pub fn flush(&mut self) -> Result<()> {
        self.hand_over(false)
    }

    /// The task's last flush. The next task may go on while the bytes are still being written.
    pub fn finish(mut self) -> Result<()> {
        self.hand_over(true)
    }

    #[inline(never)]
    fn hand_over(&mut self, is_last: bool) -> Result<()> {
        self.turn.wait()?;
        match self.destination {
            Destination::Stream(writer) => {
                let mut writer = lock(writer);
                if is_last {
                    self.turn.pass();
                }
                writer(self.staging.bytes.bytes())?;
                self.staging.bytes.clear();
            }
            Destination::Sorter(sorter) => {
                sorter.gather(&mut self.staging.scatter)?;
                self.staging.scattered = 0;
            }
        }
        Ok(())
    }
}

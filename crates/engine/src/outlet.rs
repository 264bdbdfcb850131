//! Where finished rows go: straight to a stream, or through a sorter.

use std::iter::once;
use std::sync::Mutex;

use mrjoin_rows::Result;
use mrjoin_rows::batch::Batch;
use mrjoin_rows::bytes::{Buffer, Piece, Trailer};
use mrjoin_rows::cancel::Cancel;
use mrjoin_rows::counts::RowCounts;
use mrjoin_rows::pipeline::{Turn, lock};
use mrjoin_rows::scan::{Scanner, Scanners, scan_in_parallel};
use mrjoin_rows::sink::Sink;
use mrjoin_rows::stored::{store, store_head};

use crate::scatter::Scatter;
use crate::sort::input::SortInput;

type WriteFn<'a> = dyn FnMut(&[u8]) -> Result<()> + Send + 'a;

/// Where the rows of all workers go.
pub enum Destination<'a> {
    Stream(Mutex<Box<WriteFn<'a>>>),
    Sorter(&'a SortInput),
}

impl<'a> Destination<'a> {
    /// For a sink that has one part.
    pub fn new(sink: &'a mut dyn Sink) -> Self {
        Self::calling(|rows| sink.write(0, rows))
    }

    pub(crate) fn calling(write: impl FnMut(&[u8]) -> Result<()> + Send + 'a) -> Self {
        Self::Stream(Mutex::new(Box::new(write)))
    }

    /// Calls `work` on each block of `rows`, with one of `workers` and a writer that leads here.
    /// Each worker holds up to `limit` bytes while it waits for its turn.
    pub fn scan<W: Send>(
        &self,
        rows: Scanners,
        workers: &mut [W],
        limit: usize,
        cancel: &Cancel,
        work: impl Fn(&mut W, &mut dyn Scanner, &mut RowWriter) -> Result<()> + Sync,
    ) -> Result<RowCounts> {
        let mut workers: Vec<_> =
            workers.iter_mut().map(|worker| (worker, OutputBuffer::new(limit, cancel))).collect();
        scan_in_parallel(rows, &mut workers, cancel, |(worker, buffer), scanner, turn| {
            let mut out = RowWriter::new(self, buffer, turn);
            work(worker, scanner, &mut out)?;
            out.flush()
        })
    }
}

/// One worker's rows that wait for its turn.
pub struct OutputBuffer {
    /// Rows for a stream.
    bytes: Buffer,
    /// Rows for a sorter, and their size.
    scatter: Scatter,
    scattered: usize,
    /// How much is held before the worker stops to wait.
    limit: usize,
    /// Checked at each flush, since one block of input can give any amount of output.
    cancel: Cancel,
}

impl OutputBuffer {
    pub fn new(limit: usize, cancel: &Cancel) -> Self {
        let (bytes, scatter) = (Buffer::default(), Scatter::new(0));
        Self { bytes, scatter, scattered: 0, limit, cancel: cancel.clone() }
    }
}

/// Adds one task's rows to its worker's buffer, and hands them over in the task's turn.
pub struct RowWriter<'a, 'd> {
    destination: &'a Destination<'d>,
    buffer: &'a mut OutputBuffer,
    pub turn: Turn<'a>,
}

impl<'a, 'd> RowWriter<'a, 'd> {
    pub fn new(
        destination: &'a Destination<'d>,
        buffer: &'a mut OutputBuffer,
        turn: Turn<'a>,
    ) -> Self {
        if let Destination::Sorter(sorter) = destination {
            buffer.scatter.set_count(sorter.bucket_count);
        }
        Self { destination, buffer, turn }
    }

    /// Adds the row made of `pieces`. Only a sorter looks at `key` and `order`.
    #[inline(always)]
    pub fn push<const N: usize>(
        &mut self,
        key: Piece,
        order: Piece,
        pieces: [Piece; N],
    ) -> Result<()> {
        let OutputBuffer { bytes, scatter, scattered, .. } = &mut *self.buffer;
        match self.destination {
            Destination::Stream(_) => push_each(pieces, bytes),
            Destination::Sorter(sorter) => {
                *scattered += scatter.add(*sorter, once(key), once(()), |(), into| {
                    let value_len = pieces.iter().map(|piece| piece.len()).sum();
                    store_head(key, None, order, value_len, into);
                    push_each(pieces, into);
                });
            }
        }
        self.flush_if_full()
    }

    /// Adds the row that `make` appends to a buffer. It is for a stream, as it has no key.
    #[inline(always)]
    pub(crate) fn push_made(&mut self, make: impl FnOnce(&mut Buffer)) -> Result<()> {
        make(&mut self.buffer.bytes);
        self.flush_if_full()
    }

    /// Adds a row that must keep its key and its order, so a stream gets it in its stored form.
    #[inline]
    pub(crate) fn push_keyed(&mut self, key: Piece, order: Piece, value: Piece) -> Result<()> {
        match self.destination {
            Destination::Stream(_) => {
                self.push_made(|out| store(key, None, order, [value], [()], out))
            }
            Destination::Sorter(_) => self.push(key, order, [value]),
        }
    }

    /// Adds up to a batch of rows, each made of its pieces with `trailers` after them. `sort_keys`
    /// gives each row's key and order.
    #[inline(always)]
    pub fn push_rows<'p, const N: usize>(
        &mut self,
        sort_keys: impl Iterator<Item = (Piece<'p>, Piece<'p>)> + Clone,
        rows: impl Iterator<Item = [Piece<'p>; N]>,
        trailers: [impl Trailer; N],
    ) -> Result<()> {
        let OutputBuffer { bytes, scatter, scattered, .. } = &mut *self.buffer;
        match self.destination {
            Destination::Stream(_) => bytes.push_rows(rows, trailers),
            Destination::Sorter(sorter) => {
                let keys = sort_keys.clone().map(|(key, _)| key);
                *scattered += scatter.add(
                    *sorter,
                    keys,
                    sort_keys.zip(rows),
                    #[inline(always)]
                    |((key, order), pieces), into| store(key, None, order, pieces, trailers, into),
                );
            }
        }
        self.flush_if_full()
    }

    /// Adds at most a batch of rows as they are: whole to a sorter, and their values to a stream.
    #[inline(never)]
    pub fn push_batch(&mut self, &batch: &Batch) -> Result<()> {
        let OutputBuffer { bytes, scatter, scattered, .. } = &mut *self.buffer;
        match self.destination {
            Destination::Stream(_) => {
                bytes.push_whole_rows(batch.rows.iter().map(|row| batch.value(row)))
            }
            Destination::Sorter(sorter) => {
                let keys = batch.rows.iter().map(|row| batch.key(row));
                *scattered += scatter.add(
                    *sorter,
                    keys,
                    batch.rows.iter(),
                    #[inline(always)]
                    |row, into| batch.store(row, into),
                );
            }
        }
        self.flush_if_full()
    }

    #[inline(always)]
    fn flush_if_full(&mut self) -> Result<()> {
        self.flush_beyond(self.buffer.limit)
    }

    #[inline(always)]
    pub(crate) fn flush_beyond(&mut self, limit: usize) -> Result<()> {
        if self.buffer.bytes.len() + self.buffer.scattered >= limit { self.flush() } else { Ok(()) }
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
        self.buffer.cancel.check()?;
        match self.destination {
            Destination::Stream(writer) => {
                let mut writer = lock(writer);
                if is_last {
                    self.turn.pass();
                }
                writer(self.buffer.bytes.bytes())?;
                self.buffer.bytes.clear();
            }
            Destination::Sorter(sorter) => {
                lock(&sorter.buckets).gather(&mut self.buffer.scatter)?;
                self.buffer.scattered = 0;
            }
        }
        Ok(())
    }
}

/// Appends the pieces one at a time, since they may be more than one append can take.
#[inline(always)]
fn push_each<const N: usize>(pieces: [Piece; N], into: &mut Buffer) {
    for piece in pieces {
        into.push([piece]);
    }
}

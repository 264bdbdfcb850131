//! Divides rows among buckets. The join's partitions and the sorter's ranges are both filled here.

use mrjoin_rows::Result;
use mrjoin_rows::batch::{BATCH_ROWS, Batch, Row};
use mrjoin_rows::bytes::{Buffer, Piece};

/// Chooses the bucket of each key.
pub trait PartitionFn {
    /// Fills `buckets` for at most a batch of `keys`. With no copying in between, the processor
    /// works on several keys at once.
    fn buckets_of<'k>(&self, keys: impl Iterator<Item = Piece<'k>> + Clone, buckets: &mut [u32]);
}

/// A function of one key, for the divisions that are too rare to need more.
impl<F: Fn(&[u8]) -> usize> PartitionFn for F {
    fn buckets_of<'k>(&self, keys: impl Iterator<Item = Piece<'k>> + Clone, buckets: &mut [u32]) {
        for (bucket, key) in buckets.iter_mut().zip(keys) {
            *bucket = self(key.bytes()) as u32;
        }
    }
}

/// One thread's rows, divided among buckets in cache before they are added to shared ones.
pub struct Scatter {
    buffers: Vec<Buffer>,
    /// The bucket of each row of the batch in hand.
    chosen: [u32; BATCH_ROWS],
}

impl Scatter {
    pub fn new(count: usize) -> Self {
        Self { buffers: vec![Buffer::default(); count], chosen: [0; BATCH_ROWS] }
    }

    /// For a scatter that was made before the number of buckets was known.
    pub(crate) fn set_count(&mut self, count: usize) {
        self.buffers.resize_with(count, Buffer::default);
    }

    /// Has `write` append each of at most a batch of `rows` to the bucket of its key. Returns how
    /// many bytes that added.
    ///
    /// This is an inner loop, so a large `write` should be marked `#[inline(always)]`.
    #[inline(always)]
    pub fn add<'k, R>(
        &mut self,
        partition: &impl PartitionFn,
        keys: impl Iterator<Item = Piece<'k>> + Clone,
        rows: impl Iterator<Item = R>,
        mut write: impl FnMut(R, &mut Buffer),
    ) -> usize {
        partition.buckets_of(keys, &mut self.chosen);
        let mut added = 0;
        for (row, &bucket) in rows.zip(&self.chosen) {
            let buffer = &mut self.buffers[bucket as usize];
            let before = buffer.len();
            write(row, buffer);
            added += buffer.len() - before;
        }
        added
    }

    /// [`Self::add`] for any number of rows that go by their own keys.
    #[inline(always)]
    pub fn add_batch(
        &mut self,
        partition: &impl PartitionFn,
        batch: &Batch,
        mut write: impl FnMut(&Row, &mut Buffer),
    ) {
        for rows in batch.rows.chunks(BATCH_ROWS) {
            let keys = rows.iter().map(|row| batch.key(row));
            self.add(
                partition,
                keys,
                rows.iter(),
                #[inline(always)]
                |row, buffer| write(row, buffer),
            );
        }
    }

    /// Hands each bucket that has bytes to `take`, and empties it.
    pub fn drain(&mut self, mut take: impl FnMut(usize, &[u8]) -> Result<()>) -> Result<()> {
        // Sorted input, or a very long row, swells one buffer after another. They must not all stay
        // that large, so one that is far larger than it now needs to be is freed.
        let total = self.buffers.iter().map(Buffer::len).sum::<usize>();
        let fair_size = (4 * total / self.buffers.len().max(1)).max(4 << 10);
        for (bucket, buffer) in self.buffers.iter_mut().enumerate() {
            if !buffer.is_empty() {
                take(bucket, buffer.bytes())?;
            }
            if buffer.padded().len() > fair_size.max(16 * buffer.len()) {
                *buffer = Buffer::default();
            }
            buffer.clear();
        }
        Ok(())
    }
}

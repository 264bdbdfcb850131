//! Reads a look-up table into memory, or onto disk if it outgrows its room.

use std::sync::Mutex;

use mrjoin_rows::Result;
use mrjoin_rows::batch::Batch;
use mrjoin_rows::bytes::Buffer;
use mrjoin_rows::counts::RowCounts;
use mrjoin_rows::pipeline::lock;
use mrjoin_rows::resources::Resources;
use mrjoin_rows::scan::{Scanners, scan_in_parallel};
use mrjoin_rows::stored;

use super::range_groups::MOST_ROWS;
use super::spec::LookupSpec;
use crate::buckets::Buckets;
use crate::counters::MAX_SAMPLED_KEY_BYTES;
use crate::hash_table::HashTable;
use crate::memory::RANGE_BYTES_PER_ROW;

const SAMPLED_KEYS: usize = 8192;

pub enum Loaded {
    Held(HashTable),
    Spilled(Spilled),
}

/// Rows that wait for their sorter.
pub struct Spilled {
    rows: Buckets,
    /// Keys from all over the table, at most twice [`SAMPLED_KEYS`].
    pub sample: Vec<Vec<u8>>,
    /// How many rows there are for each key of the sample.
    stride: u64,
    count: u64,
}

/// The memory that a table takes once it is ready for look-ups.
pub fn size_of(spec: &LookupSpec, table: &HashTable) -> usize {
    table.size() + spec.range.as_ref().map_or(0, |_| table.rows * RANGE_BYTES_PER_ROW)
}

/// The table may take `room` bytes. `expected_bytes` is a guess at the size of its rows.
pub fn load(
    spec: &LookupSpec,
    rows: Scanners,
    (room, expected_bytes): (usize, usize),
    resources: &Resources,
) -> Result<(Loaded, RowCounts)> {
    let loaded = Mutex::new(Loaded::Held(HashTable::new(expected_bytes.min(room))?));
    let mut workers = vec![Buffer::default(); resources.threads];
    let counts =
        scan_in_parallel(rows, &mut workers, &resources.cancel, |stored, scanner, turn| {
            let mut rows = 0;
            stored.clear();
            scanner.decode(turn, &mut |batch| {
                batch.store_all(stored);
                rows += batch.rows.len();
                Ok(())
            })?;
            turn.wait()?;
            let loaded = &mut *lock(&loaded);
            match loaded {
                Loaded::Spilled(spilled) => spilled.add(stored.bytes())?,
                Loaded::Held(table) => {
                    table.append(stored.bytes(), rows)?;
                    if size_of(spec, table) > room || table.rows >= MOST_ROWS {
                        let mut spilled = Spilled::new(resources)?;
                        spilled.add(table.stored())?;
                        *loaded = Loaded::Spilled(spilled);
                    }
                }
            }
            Ok(())
        })?;
    Ok((loaded.into_inner().unwrap_or_else(|poisoned| poisoned.into_inner()), counts))
}

impl Spilled {
    fn new(resources: &Resources) -> Result<Self> {
        let rows = Buckets::new(1, resources.block_size, resources)?;
        Ok(Self { rows, sample: Vec::new(), stride: 1, count: 0 })
    }

    fn add(&mut self, stored: &[u8]) -> Result<()> {
        // A table may be longer than a span can count, so each row's spans start afresh.
        let mut rest = stored;
        while let Some(row) = stored::load(rest, 0) {
            if self.count.is_multiple_of(self.stride) {
                self.sample_key(row.key.of(rest));
            }
            self.count += 1;
            rest = &rest[row.value.end()..];
        }
        self.rows.append(0, stored)
    }

    fn sample_key(&mut self, key: &[u8]) {
        self.sample.push(key[..key.len().min(MAX_SAMPLED_KEY_BYTES)].to_vec());
        if self.sample.len() == 2 * SAMPLED_KEYS {
            self.sample = self.sample.drain(..).step_by(2).collect();
            self.stride *= 2;
        }
    }

    pub fn bytes(&self) -> u64 {
        self.rows.len(0) as u64
    }

    pub fn each_batch(&self, visit: impl FnMut(&Batch) -> Result<()>) -> Result<()> {
        self.rows.each_batch(0, visit)
    }
}

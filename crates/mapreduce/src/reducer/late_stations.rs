//! Finds a station that comes after a record with its key, which has then been joined without it.
//!
//! If that record matched other stations, the join remembers it. If it matched none, its key is kept
//! here until the stations are retired, and then looked for among them.

use mrjoin_engine::buckets::Buckets;
use mrjoin_engine::memory;
use mrjoin_engine::outlet::RowWriter;
use mrjoin_engine::spilling_join::SpillingJoin;
use mrjoin_rows::batch::Batch;
use mrjoin_rows::bytes::{Buffer, Piece, Span};
use mrjoin_rows::resources::Resources;
use mrjoin_rows::stored::{BatchReader, store_head};
use mrjoin_rows::strings::excerpt;
use mrjoin_rows::{Error, Result, error};

use super::order::SORT_REMEDY;

pub struct LateStations {
    /// The keys of records that found no station since the last retirement, as stored rows.
    misses: Buckets,
    /// The key that a retirement left open, if a record with it had found no station.
    open_miss: Option<Vec<u8>>,
    /// Reused to write and to read `misses`.
    stored: Buffer,
    reader: BatchReader,
}

impl LateStations {
    pub fn new(resources: &Resources) -> Result<Self> {
        Ok(Self {
            misses: Buckets::new(1, memory::spool(resources.memory), resources)?,
            open_miss: None,
            stored: Buffer::default(),
            reader: BatchReader::default(),
        })
    }

    /// Checks the key of a station that is about to be added to `join`.
    pub fn check_station(&self, key: Piece, join: &SpillingJoin) -> Result<()> {
        if join.has_matched(key) || self.open_miss.as_deref() == Some(key.bytes()) {
            return Err(station_after_record(key));
        }
        Ok(())
    }

    /// Joins `records`, and keeps the keys of those that find no station.
    pub fn probe(
        &mut self,
        records: &Batch,
        join: &mut SpillingJoin,
        out: &mut RowWriter,
    ) -> Result<()> {
        self.stored.clear();
        // The records of a run share their key's span, so the key is kept once for all of them.
        let mut previous = Span::default();
        join.add_probe(records, out, |row| {
            if row.key != previous && !row.key.is_empty() {
                store_head(records.key(row), None, Piece::EMPTY, 0, &mut self.stored);
            }
            previous = row.key;
        })?;
        self.misses.append(0, self.stored.bytes())
    }

    /// Checks the kept keys against the stations that are about to be retired, and forgets them.
    /// More lines with the key `open` may come.
    pub fn check_misses(&mut self, open: Piece, join: &mut SpillingJoin) -> Result<()> {
        if self.misses.len(0) == 0 {
            return Ok(());
        }
        self.reader.each_batch(self.misses.reader(0), |batch| {
            for key in batch.rows.iter().map(|row| batch.key(row)) {
                if join.contains(key)? {
                    return Err(station_after_record(key));
                }
                if key.equals(open) {
                    self.open_miss = Some(key.bytes().to_vec());
                }
            }
            Ok(())
        })?;
        self.misses.clear();
        Ok(())
    }
}

fn station_after_record(key: Piece) -> Error {
    error!(
        "the input is out of order: a station with the key {} comes after a record with it. {SORT_REMEDY}",
        excerpt(key.bytes())
    )
}

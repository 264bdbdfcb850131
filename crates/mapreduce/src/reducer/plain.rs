//! Reduces a line per row.
//!
//! A locale's `sort` interleaves the lines of keys such as `1` and `11`, so stations stay in the
//! look-up table after their key seems to have ended. Only when the table is full are they
//! retired, and from then on a smaller key than the largest so far is an error. The one order that
//! is always required, a key's stations before its records, is checked.

use std::collections::HashMap;
use std::ops::Range;

use mrjoin_engine::buckets::Buckets;
use mrjoin_engine::counters::Counters;
use mrjoin_engine::joiner::{Joiner, SORT_REMEDY, station_after_record};
use mrjoin_engine::outlet::RowWriter;
use mrjoin_formats::text::output::Frame;
use mrjoin_plan::job::Job;
use mrjoin_rows::batch::{BatchReader, store_head};
use mrjoin_rows::bytes::{Buffer, Piece};
use mrjoin_rows::escape::unescape;
use mrjoin_rows::resources::Resources;
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::strings::excerpt;
use mrjoin_rows::{Result, bail, ensure};

use super::line::Kind;
use super::{Grouping, Prepared};

/// Where the input is known to be in byte order, the table need only be worth retiring.
const TASK_TABLE_BYTES: usize = 1 << 20;

pub struct Keys<'a> {
    joiner: Joiner<'a>,
    /// The rows of the current block that have been checked but not yet joined.
    waiting: Sides<Range<usize>>,
    /// The table is retired when it grows beyond this.
    table_limit: usize,
    /// Whether the output must be in byte order, and so the input too.
    is_sorted: bool,
    /// Whether stations that stand alone must come out in their key's place.
    sorts_stations: bool,
    /// Whether the current block's stations could spill. That would put its keys in the order of
    /// their hashes, so they are retired one by one.
    is_crowded: bool,
    /// Whether the largest key has so many stations that it must be retired alone.
    is_heavy: bool,
    /// Keys as the lines spell them: the previous line's, the largest, the least still allowed.
    previous: Buffer,
    largest: Buffer,
    floor: Buffer,
    /// Keys of records that found no station, in case one turns up later.
    misses: Buckets,
    loader: BatchReader,
    orders: Orders,
}

impl<'a> Keys<'a> {
    pub fn new(job: &Job, frame: &'a Frame, is_task: bool, resources: &Resources) -> Result<Self> {
        let mut joiner = Joiner::new(frame.how, &frame.template, resources)?;
        joiner.matcher.misses = Some(Buffer::default());
        Ok(Self {
            // Below the capacity, so that only a single heavy key ever spills.
            table_limit: (joiner.capacity() / 5 * 4).min(if is_task {
                TASK_TABLE_BYTES
            } else {
                usize::MAX
            }),
            joiner,
            waiting: Sides::default(),
            is_sorted: job.sorted,
            sorts_stations: job.sorted && job.output_options.how.ever_keeps_alone(Side::Left),
            is_crowded: false,
            is_heavy: false,
            previous: Buffer::default(),
            largest: Buffer::default(),
            floor: Buffer::default(),
            misses: Buckets::new(1, &resources.share(1, 64))?,
            loader: BatchReader::default(),
            orders: Orders::default(),
        })
    }

    /// Takes `count` lines that share their key.
    fn take_run(
        &mut self,
        block: Prepared,
        side: Side,
        key: Piece,
        count: usize,
        out: &mut RowWriter,
    ) -> Result<()> {
        if !key.equals(self.previous.piece()) {
            self.begin_key(block, key, out)?;
        }
        let first = self.waiting[side].end;
        self.waiting[side].end += count;
        let orders =
            block.intakes[side].orders.get(first..first + count).filter(|_| side == Side::Right);
        orders
            .into_iter()
            .flatten()
            .try_for_each(|order| self.orders.check(key.bytes(), order.of(block.lines.base())))
    }

    fn begin_key(&mut self, block: Prepared, key: Piece, out: &mut RowWriter) -> Result<()> {
        set(&mut self.previous, key);
        if key.bytes() > self.largest.bytes() {
            set(&mut self.largest, key);
            if self.sorts_stations || self.is_crowded || self.is_heavy {
                self.drain(block, out)?;
                self.retire(false, out)?;
            }
        } else if self.is_sorted && key.bytes() < self.largest.bytes() {
            bail!(
                "the input is out of order: the key {} comes after {}, and --sorted needs byte order. {SORT_REMEDY}",
                excerpt(key.bytes()),
                excerpt(self.largest.bytes())
            );
        } else if key.bytes() < self.floor.bytes() && !key.is_empty() {
            bail!(
                "the input is out of order: the key {} comes after {}, and the stations before it are no longer held. {SORT_REMEDY}",
                excerpt(key.bytes()),
                excerpt(self.floor.bytes())
            );
        }
        Ok(())
    }

    /// Joins the waiting lines, stations first.
    fn drain(&mut self, block: Prepared, out: &mut RowWriter) -> Result<()> {
        for side in Side::BOTH {
            let rows = self.waiting[side].clone();
            self.waiting[side].start = rows.end;
            if !rows.is_empty() {
                self.joiner.add(side, &block.intakes[side].batch(block.lines, rows), out)?;
            }
        }
        if let Some(misses) = &mut self.joiner.matcher.misses {
            self.misses.append(0, misses.bytes())?;
            misses.clear();
        }
        Ok(())
    }

    /// Finishes every key so far, or every key but the largest.
    fn retire(&mut self, spare_largest: bool, out: &mut RowWriter) -> Result<()> {
        let mut spared = Buffer::default();
        if spare_largest {
            unescape(self.largest.bytes(), &mut spared)?;
        }
        self.check_misses(spared.piece())?;
        if spared.is_empty() {
            self.joiner.finish(out)?;
        } else {
            self.joiner.finish_all_but(spared.piece(), out)?;
        }
        // A kept miss can only be checked against the table.
        self.joiner.has_probed |= self.misses.len(0) > 0;
        set(&mut self.floor, self.largest.piece());
        // The next line must meet the new floor even if it continues a smaller key.
        set(&mut self.previous, self.largest.piece());
        self.orders.forget_others();
        self.is_heavy =
            self.joiner.is_spilled() || self.joiner.lookup.size() > self.table_limit / 2;
        Ok(())
    }

    /// Fails if a record went unmatched although its station came later. Forgets all but `spared`.
    fn check_misses(&mut self, spared: Piece) -> Result<()> {
        if self.misses.len(0) == 0 {
            return Ok(());
        }
        self.joiner.index()?;
        let mut kept = Buffer::default();
        self.loader.each_batch(self.misses.reader(0), |batch| {
            for key in batch.rows.iter().map(|row| batch.key(row)) {
                if self.joiner.lookup.find(key).is_some() {
                    return Err(station_after_record(key.bytes()));
                }
                if kept.is_empty() && key.equals(spared) {
                    store_head(key, None, Piece::EMPTY, 0, &mut kept);
                }
            }
            Ok(())
        })?;
        self.misses.clear();
        self.misses.append(0, kept.bytes())
    }
}

impl Grouping for Keys<'_> {
    fn take(&mut self, block: Prepared, out: &mut RowWriter) -> Result<()> {
        self.waiting = Sides::default();
        let table_size = self.joiner.lookup.size() + block.intakes.left.table_size();
        self.is_crowded = table_size > self.joiner.capacity();
        for (kind, rows) in block.lines.runs() {
            if let Kind::Rows(side) = kind {
                self.take_run(block, side, rows[0].key.piece(block.lines.base()), rows.len(), out)?;
            }
        }
        self.drain(block, out)?;
        self.is_heavy |= self.joiner.is_spilled();
        if !self.is_heavy && self.joiner.lookup.size() + self.orders.size > self.table_limit {
            self.retire(true, out)?;
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut RowWriter) -> Result<Counters> {
        self.retire(false, out)?;
        Ok(self.joiner.matcher.findings.counters)
    }
}

#[inline(always)]
fn set(buffer: &mut Buffer, key: Piece) {
    buffer.clear();
    buffer.push([key]);
}

/// Checks that each key's records come in the order of their third field.
#[derive(Default)]
struct Orders {
    key: Vec<u8>,
    order: Vec<u8>,
    /// The last order of each earlier key, whose lines may resume.
    others: HashMap<Vec<u8>, Vec<u8>>,
    size: usize,
}

impl Orders {
    fn check(&mut self, key: &[u8], order: &[u8]) -> Result<()> {
        if key != self.key {
            let resumed = self.others.remove(key);
            if resumed.is_none() {
                self.size += key.len() + order.len() + 128;
            }
            let last = std::mem::replace(&mut self.order, resumed.unwrap_or_default());
            self.others.insert(std::mem::replace(&mut self.key, key.to_vec()), last);
        }
        ensure!(
            *order >= *self.order || key.is_empty(),
            "the records of the key {} are not in the order of --order-by. Sort with `LC_ALL=C sort`; on Hadoop, add -D stream.num.map.output.key.fields=3",
            excerpt(key)
        );
        self.order.clear();
        self.order.extend(order);
        Ok(())
    }

    fn forget_others(&mut self) {
        self.others.clear();
        self.size = 0;
    }
}

#[cfg(test)]
mod tests {
    use mrjoin_rows::resources::Resources;

    use crate::reducer::Reducer;
    use mrjoin_formats::options::OutputOptions;

    #[test]
    fn a_key_that_continues_after_it_was_retired_is_an_error() {
        let reducer =
            Reducer { job: None, output_options: OutputOptions::default(), is_task: false };
        let resources = Resources { block_size: 12, ..Resources::new(120, 1) };
        let lines = "2\t0\tb\n1\t0\ta\n1\t1\t1,x\n";
        let error = reducer.run(lines.as_bytes(), Vec::new(), &resources).unwrap_err();
        assert!(error.to_string().contains("LC_ALL=C sort"), "{error}");
    }
}

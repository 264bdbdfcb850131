//! Reduces plain lines, which have one row each.
//!
//! A locale's `sort` interleaves the lines of keys such as `1` and `11`. So stations stay in the hash
//! table after their key seems to have ended, and records are joined with whatever it holds. Only
//! when the table is full are its keys *retired*: their unmatched stations are written, the table is
//! emptied, and from then on a smaller key than the largest so far is an error.
//!
//! The one order that is always required, a key's stations before its records, is checked by
//! [`LateStations`].

use std::ops::Range;

use mrjoin_engine::counters::JoinStats;
use mrjoin_engine::memory;
use mrjoin_engine::outlet::RowWriter;
use mrjoin_engine::spilling_join::SpillingJoin;
use mrjoin_plan::job::Job;
use mrjoin_rows::Result;
use mrjoin_rows::bytes::{Buffer, Piece};
use mrjoin_rows::escape::unescape;
use mrjoin_rows::resources::Resources;
use mrjoin_rows::side::{Side, Sides};

use super::grouping::{DecodedBlock, Grouping};
use super::late_stations::LateStations;
use super::line::Kind;
use super::order::{KeyOrder, RecordOrder};

/// A task's input is in byte order, so its keys are retired while the table still fits in cache.
const TASK_TABLE_BYTES: usize = 1 << 20;

pub struct Keys<'a> {
    join: SpillingJoin<'a>,
    /// Keys are usually retired at the end of a block that fills the table. The largest may go on in
    /// the next block, so its stations stay. If they are very many, or the join has spilled, that
    /// would free little. The key is then heavy, and the next retirement waits for a larger one.
    has_heavy_key: bool,
    /// The table is full beyond this size.
    full_size: usize,
    /// Whether stations that are written alone must come out in their key's place.
    sorts_stations: bool,
    /// Each side's rows of the current block that have been checked but not yet joined.
    waiting: Sides<Range<usize>>,
    /// The first of each run of waiting stations whose key may have been seen before. Only those can
    /// be late, and input in byte order has hardly any.
    revisits: Vec<usize>,
    key_order: KeyOrder,
    record_order: RecordOrder,
    late_stations: LateStations,
}

impl<'a> Keys<'a> {
    pub fn new(
        job: &Job,
        join: SpillingJoin<'a>,
        is_task: bool,
        resources: &Resources,
    ) -> Result<Self> {
        let mut full_size = memory::early_finish_limit(join.table_limit());
        if is_task {
            full_size = full_size.min(TASK_TABLE_BYTES);
        }
        Ok(Self {
            join,
            has_heavy_key: false,
            full_size,
            sorts_stations: job.sorted && job.output_options.how.ever_keeps_alone(Side::Left),
            waiting: Sides::default(),
            revisits: Vec::new(),
            key_order: KeyOrder::new(job.sorted),
            record_order: RecordOrder::default(),
            late_stations: LateStations::new(resources)?,
        })
    }

    /// Joins the waiting rows, stations first.
    fn join_waiting(&mut self, block: DecodedBlock, out: &mut RowWriter) -> Result<()> {
        let batch = |side: Side, rows| block.decoders[side].batch(block.lines, rows);
        while let Some(row) = self.revisits.pop() {
            let station = batch(Side::Left, row..row + 1);
            self.late_stations.check_station(station.key(&station.rows[0]), &self.join)?;
        }
        for side in Side::BOTH {
            let rows = self.waiting[side].clone();
            self.waiting[side].start = rows.end;
            if rows.is_empty() {
                continue;
            }
            match side {
                Side::Left => self.join.add_build(&batch(side, rows))?,
                Side::Right => self.late_stations.probe(&batch(side, rows), &mut self.join, out)?,
            }
        }
        Ok(())
    }

    /// Retires every key in the table but `open`. If that is empty, they are all retired.
    fn retire(&mut self, open: Piece, out: &mut RowWriter) -> Result<()> {
        self.late_stations.check_misses(open, &mut self.join)?;
        if open.is_empty() {
            self.join.finish(out)?;
        } else {
            self.join.finish_except(open, out)?;
        }
        self.key_order.raise_floor();
        self.record_order.forget_others();
        self.has_heavy_key = self.join.is_spilled()
            || memory::is_heavy_remainder(self.join.table_size(), self.full_size);
        Ok(())
    }

    /// Decides, at the end of a block, whether the table must make room for the next.
    fn end_block(&mut self, out: &mut RowWriter) -> Result<()> {
        self.has_heavy_key |= self.join.is_spilled();
        let is_full = self.join.table_size() + self.record_order.size > self.full_size;
        if !self.has_heavy_key && is_full {
            let mut largest = Buffer::default();
            unescape(self.key_order.largest(), &mut largest)?;
            self.retire(largest.piece(), out)?;
        }
        Ok(())
    }
}

impl Grouping for Keys<'_> {
    fn take(&mut self, block: DecodedBlock, out: &mut RowWriter) -> Result<()> {
        // A spill would put keys in the order of their hashes. So if this block's stations could
        // cause one, each key is retired on its own, and only a single key ever spills.
        let table_size = self.join.table_size() + block.decoders.left.table_size();
        let retires_each_key = self.sorts_stations || table_size > self.join.table_limit();
        let base = block.lines.base();
        self.waiting = Sides::default();
        for (kind, rows) in block.lines.runs() {
            let Kind::Rows(side) = kind else { continue };
            let key = rows[0].key.piece(base);
            let is_new = self.key_order.advance(key)?;
            if is_new && (retires_each_key || self.has_heavy_key) {
                self.join_waiting(block, out)?;
                self.retire(Piece::EMPTY, out)?;
            }
            let run = self.waiting[side].end..self.waiting[side].end + rows.len();
            self.waiting[side].end = run.end;
            if side == Side::Right {
                // Without --order-by there are no orders.
                for order in block.decoders.right.orders.get(run).unwrap_or_default() {
                    self.record_order.check(key.bytes(), order.of(base))?;
                }
            } else if !is_new {
                self.revisits.push(run.start);
            }
        }
        self.join_waiting(block, out)?;
        self.end_block(out)
    }

    fn finish(&mut self, out: &mut RowWriter) -> Result<JoinStats> {
        self.retire(Piece::EMPTY, out)?;
        Ok(self.join.stats().clone())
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
        let error =
            reducer.run(lines.as_bytes(), &mut Vec::new(), &resources).map(drop).unwrap_err();
        assert!(error.to_string().contains("LC_ALL=C sort"), "{error}");
    }

    #[test]
    fn a_station_after_a_record_with_its_key_is_an_error_whenever_keys_are_retired() {
        let reducer =
            Reducer { job: None, output_options: OutputOptions::default(), is_task: false };
        let earlier = "1\t0\ta\n1\t1\t1,x\n2\t0\tb\n3\t0\tc\n";
        // The record has found a station in the first case, and none in the second.
        for lines in ["4\t0\td\n4\t1\t4,x\n4\t0\te\n", "4\t1\t4,x\n4\t1\t4,y\n4\t0\te\n"] {
            // With less memory the stations spill, and then their order does not matter.
            for memory in (140..400).step_by(20).chain([1 << 20]) {
                let resources = Resources { block_size: 1, ..Resources::new(memory, 1) };
                let input = format!("{earlier}{lines}");
                let error = reducer
                    .run(input.as_bytes(), &mut Vec::new(), &resources)
                    .map(drop)
                    .unwrap_err();
                assert!(error.to_string().contains("key `4` comes after a record"), "{error}");
            }
        }
    }
}

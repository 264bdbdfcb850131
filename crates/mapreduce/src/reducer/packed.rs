//! Reduces packed lines: one small hash join for each bucket of the shuffle.

use std::collections::HashSet;

use mrjoin_engine::counters::JoinStats;
use mrjoin_engine::outlet::RowWriter;
use mrjoin_engine::spilling_join::SpillingJoin;
use mrjoin_plan::bind::BoundJob;
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::strings::excerpt;
use mrjoin_rows::{Result, ensure};

use super::decoder::Reparser;
use super::grouping::{DecodedBlock, Grouping};
use super::line::Kind;
use super::order::SORT_REMEDY;
use crate::wire::Packed;

pub struct PackedBuckets<'a> {
    join: SpillingJoin<'a>,
    bound: &'a BoundJob<'a>,
    reparsers: Sides<Reparser>,
    /// The columns that each reparser expects, or `None` for whole rows.
    kept: Sides<Option<Vec<usize>>>,
    /// The bucket that is being joined, as its lines spell it.
    current: Vec<u8>,
    /// Whether the current bucket's records have begun.
    in_records: bool,
    /// The buckets so far. They may come in any order, but none may come twice.
    seen: HashSet<Vec<u8>>,
}

impl<'a> PackedBuckets<'a> {
    pub fn new(bound: &'a BoundJob<'a>, join: SpillingJoin<'a>) -> Result<Self> {
        Ok(Self {
            join,
            bound,
            reparsers: Sides::try_new(|side| Reparser::for_packed(bound, side, None))?,
            kept: Sides::default(),
            current: Vec::new(),
            in_records: false,
            seen: HashSet::new(),
        })
    }

    fn add(&mut self, bucket: &[u8], side: Side, rows: Packed, out: &mut RowWriter) -> Result<()> {
        let mut is_in_order = side == Side::Right || !self.in_records;
        if bucket != self.current {
            self.join.finish(out)?;
            self.current = bucket.to_vec();
            is_in_order = self.seen.insert(bucket.to_vec());
        }
        ensure!(
            is_in_order,
            "the lines of bucket {} are out of order. {SORT_REMEDY}",
            excerpt(bucket)
        );
        self.in_records = side == Side::Right;
        if rows.kept != self.kept[side] {
            self.reparsers[side] = Reparser::for_packed(self.bound, side, rows.kept.as_deref())?;
            self.kept[side].clone_from(&rows.kept);
        }
        rows.unpack(&mut self.reparsers[side].block.rows)?;
        self.reparsers[side].parse(|batch| match side {
            Side::Left => self.join.add_build(batch),
            Side::Right => self.join.add_probe(batch, out, |_| {}),
        })
    }
}

impl Grouping for PackedBuckets<'_> {
    fn take(&mut self, block: DecodedBlock, out: &mut RowWriter) -> Result<()> {
        for (kind, bucket, value) in block.lines.each() {
            if let (Kind::Rows(side), Some(rows)) = (kind, Packed::parse(value)?) {
                self.add(bucket, side, rows, out)?;
            }
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut RowWriter) -> Result<JoinStats> {
        self.join.finish(out)?;
        Ok(self.join.stats().clone())
    }
}

#[cfg(test)]
mod tests {
    use mrjoin_rows::resources::Resources;

    use crate::reducer::Reducer;
    use mrjoin_formats::options::OutputOptions;

    #[test]
    fn a_packed_line_with_an_unclosed_quote_loses_no_rows() {
        let reducer =
            Reducer { job: None, output_options: OutputOptions::default(), is_task: false };
        let lines = "0\t0\t\x1fp1/4:1,a\x1e\n0\t1\t\x1fp1/9:1,\"x\x1e1,y\x1e\n";
        let outcome = reducer
            .run(lines.as_bytes(), &mut Vec::new(), &Resources::new(1 << 20, 1))
            .map(|stats| stats.counters);
        assert!(outcome.unwrap_err().to_string().contains("unclosed quote"));
    }
}

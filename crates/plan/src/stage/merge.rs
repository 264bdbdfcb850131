//! The merge join of sorted parts.
//!
//! Two parts with the same number are walked in key order. The left one is taken about a megabyte
//! at a time, always to the end of a key, and each such stretch is hash-joined with the right
//! part's rows up to the same key.

use std::io;

use mrjoin_engine::counters::JoinStats;
use mrjoin_engine::hash_join::HashJoin;
use mrjoin_engine::memory::MemoryGrant;
use mrjoin_engine::sort::SortSpec;
use mrjoin_formats::format::ScanContext;
use mrjoin_formats::prepared::{Bound, PartLines, PartReader, Placement};
use mrjoin_formats::split::Split;
use mrjoin_formats::text::input::TextInput;
use mrjoin_formats::text::layout::Layout;
use mrjoin_formats::text::open::TextStream;
use mrjoin_formats::text::parse::ScanSpec;
use mrjoin_formats::text::scanner::scan_text;
use mrjoin_rows::resources::Resources;
use mrjoin_rows::scan::Scanners;
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::sink::Sink;
use mrjoin_rows::{Result, ensure};

use super::hash::{join_spec, probe};
use super::share::{Share, StageStats, output_bytes, sort_spec, with_memory};
use crate::bind::BoundJob;
use crate::plan::{Build, Join, Plan};

/// A hash table for this many bytes of rows stays in cache.
const STRETCH_BYTES: usize = 1 << 20;

/// Given the hash table of a stretch and the rows to probe it with, writes their join.
type Probe<'a> = dyn FnMut(HashJoin, Scanners) -> Result<JoinStats> + 'a;

pub(super) fn run(
    plan: &Plan,
    join: &Join,
    first: Placement,
    memory: MemoryGrant,
    mut share: Share,
    sink: &mut dyn Sink,
    context: &ScanContext,
) -> Result<StageStats> {
    let parts = Sides::new(|side| share.splits.remove(&join.inputs[side]).unwrap_or_default());
    let merger = Merger {
        plan,
        join,
        bound: BoundJob::new(&join.job)?,
        resources: with_memory(context, memory.join),
        context,
    };
    let (is_ordered, sort_resources) = (join.job.is_ordered(), &with_memory(context, memory.sort));
    // Keys with a missing value are stored first, but if they match they sort among the others.
    let comes_in_order =
        parts.left.len() == 1 && sink.parts().is_none() && !join.job.key_options.nulls_equal;
    let stats = match sort_spec(is_ordered, sink, output_bytes(plan, join)) {
        Some(sort) if !comes_in_order => SortSpec { sample: share.sample, ..sort }.arrange(
            sort_resources,
            |sorter| merger.merge_all(parts, first, &mut |table, rows| table.probe(rows, sorter)),
            sink,
        )?,
        // The stretches of one part come in key order, so each can be sorted on its own.
        _ => merger.merge_all(parts, first, &mut |table, rows| {
            let sort = sort_spec(is_ordered, sink, memory.sort as u64);
            probe(table, rows, sort, sort_resources, sink)
        })?,
    };
    join.job.check_key_sizes(Sides::new(|side| stats.counters.sides[side].has_data()))?;
    Ok(StageStats { join: stats, was_partitioned: false })
}

struct Merger<'a, 'c> {
    plan: &'a Plan,
    join: &'a Join,
    bound: BoundJob<'a>,
    resources: Resources,
    context: &'a ScanContext<'c>,
}

impl<'c> Merger<'_, 'c> {
    fn merge_all(
        &self,
        parts: Sides<Vec<Split>>,
        first: Placement,
        probe: &mut Probe,
    ) -> Result<JoinStats> {
        ensure!(parts.left.len() == parts.right.len(), "the sides have different parts");
        let mut total = JoinStats::default();
        for ((left, right), partition) in
            parts.left.into_iter().zip(parts.right).zip(first.partition..)
        {
            let placement = Placement { partition, ..first };
            let left = self.open(Side::Left, left, placement)?;
            let right = self.open(Side::Right, right, placement)?;
            total.absorb(self.merge(left, right, probe)?);
        }
        Ok(total)
    }

    fn open(
        &self,
        side: Side,
        part: Split,
        placement: Placement,
    ) -> Result<PartReader<PartLines<'c>>> {
        let (job, format) = (&self.join.job, &self.plan.inputs[self.join.inputs[side]].format);
        let name = part.name();
        let lines = match part {
            Split::Stream(bytes, _) if format.manifest().is_some() => PartLines::Stored(bytes),
            Split::Range(range) if format.manifest().is_some() => {
                PartLines::Stored(range.file.open_counted(self.context.bytes_read.clone())?)
            }
            part => {
                let layout = Layout { columns: None, ..job.layouts[side].clone() };
                let mut context = self.context.clone();
                context.resources.threads = 1;
                let key_options = job.key_options.for_parts();
                let spec = ScanSpec::whole_rows(side, &layout, &key_options)?;
                PartLines::Scanned(
                    format.get().scan(vec![part], spec, &context)?.remove(0),
                    io::Cursor::default(),
                )
            }
        };
        Ok(PartReader::new(lines, name, Some(placement)))
    }

    fn merge(
        &self,
        mut left: PartReader<PartLines>,
        mut right: PartReader<PartLines>,
        probe: &mut Probe,
    ) -> Result<JoinStats> {
        let spec = join_spec(
            &self.bound,
            Build { side: Side::Left, expected_bytes: None, partitioned: false },
        );
        let mut stats = JoinStats::default();
        while !left.is_exhausted() {
            let rows = self.scan(Side::Left, left.stretch(Bound::Bytes(STRETCH_BYTES))?)?;
            let table = HashJoin::build(spec, rows, &self.resources)?;
            let end =
                if left.is_exhausted() { Bound::End } else { Bound::Through(left.last_key()) };
            stats.absorb(probe(table, self.scan(Side::Right, right.stretch(end)?)?)?);
        }
        for (side, part) in [(Side::Left, left.into_source()), (Side::Right, right.into_source())] {
            if let PartLines::Scanned(scanner, _) = part {
                stats.counters.sides[side].continue_from(scanner.counts());
            }
        }
        Ok(stats)
    }

    fn scan<'s>(&'s self, side: Side, stretch: TextStream<'s>) -> Result<Scanners<'s>> {
        let input = TextInput::of_one(&self.join.job.layouts[side], stretch);
        scan_text(input, self.bound.scan_spec(side), self.context.rejects, &self.resources)
    }
}

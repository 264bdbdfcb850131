//! Turns rows into the lines of prepared parts.

use mrjoin_engine::counters::Counters;
use mrjoin_engine::memory::MemoryGrant;
use mrjoin_engine::outlet::{Destination, RowWriter};
use mrjoin_engine::sort::{Consumer, SortSpec};
use mrjoin_formats::format::ScanContext;
use mrjoin_formats::prepared::push_lines;
use mrjoin_formats::text::parse::ScanSpec;
use mrjoin_rows::Result;
use mrjoin_rows::batch::Batch;
use mrjoin_rows::bytes::{Buffer, Piece};
use mrjoin_rows::counts::RowCounts;
use mrjoin_rows::resources::Resources;
use mrjoin_rows::scan::Scanners;
use mrjoin_rows::sink::Sink;

use super::share::{Share, StageStats, sort_spec, with_memory};
use crate::plan::{Plan, Prepare};

/// A sink with parts gets each part's lines in key order. Any other gets them as they come, for a
/// shuffle to partition and sort.
pub(super) fn run(
    plan: &Plan,
    prepare: &Prepare,
    memory: MemoryGrant,
    mut share: Share,
    sink: &mut dyn Sink,
    context: &ScanContext,
) -> Result<StageStats> {
    let (input, resources) = (&plan.inputs[prepare.input], &with_memory(context, memory.sort));
    let spec = ScanSpec::whole_rows(Prepare::SIDE, &prepare.layout, &prepare.key_options)?;
    let spec = ScanSpec { filters: &prepare.filters, ..spec };
    let rows = input.format.get().scan(
        share.splits.remove(&prepare.input).unwrap_or_default(),
        spec,
        context,
    )?;
    let mut makers: Vec<_> = (0..resources.threads).map(|_| LineMaker::default()).collect();
    let mut counters = Counters::default();
    match sort_spec(sink.parts().is_some(), sink, input.bytes()) {
        Some(sort) => {
            // Sorting the bare rows moves fewer bytes than sorting their lines would.
            let fill = |sorter: &Destination| {
                pass_through(rows, &mut vec![(); resources.threads], sorter, resources)
            };
            let sort = SortSpec { sample: share.sample, ..sort };
            counters.sides[Prepare::SIDE] =
                sort.arrange_through(&mut makers, resources, fill, sink)?;
            counters.rows_written = makers.iter().map(|maker| maker.count).sum();
        }
        // The lines count as written only once they have come out of the shuffle.
        None => {
            let destination = Destination::new(sink);
            counters.sides[Prepare::SIDE] =
                pass_through(rows, &mut makers, &destination, resources)?;
        }
    }
    Ok(counters.into())
}

/// Passes every row through one of `consumers` to `destination`.
fn pass_through(
    rows: Scanners,
    consumers: &mut [impl Consumer],
    destination: &Destination,
    resources: &Resources,
) -> Result<RowCounts> {
    let limit = resources.block_size * 8;
    destination.scan(rows, consumers, limit, &resources.cancel, |consumer, scanner, out| {
        scanner.decode(out.turn, &mut |batch| consumer.take(batch, out))
    })
}

#[derive(Default)]
struct LineMaker {
    lines: Buffer,
    count: u64,
}

impl Consumer for LineMaker {
    fn take(&mut self, batch: &Batch, out: &mut RowWriter) -> Result<()> {
        self.lines.clear();
        push_lines(batch, &mut self.lines);
        self.count += batch.rows.len() as u64;
        out.push(Piece::EMPTY, Piece::EMPTY, [self.lines.piece()])
    }
}

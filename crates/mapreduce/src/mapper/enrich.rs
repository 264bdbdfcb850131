//! One table of an enrichment to shuffle lines, for `station-mapper` and `record-mapper`.

use std::io::Write;

use mrjoin_engine::counters::JoinStats;
use mrjoin_formats::format::ScanContext;
use mrjoin_plan::stage::{EnrichStage, Share, Work};
use mrjoin_rows::Result;
use mrjoin_rows::side::Side;
use mrjoin_rows::sink::Sink;

use crate::wire::{Notice, Seal, StoredLines};

/// Writes the lines of `share`, which has the table of `side`. `is_task` if a framework fails the
/// job when a mapper dies.
pub fn map_for_lookup(
    stage: &EnrichStage,
    (side, share): (Side, Share),
    (buckets, is_task): (usize, bool),
    mut output: impl Write + Send,
    context: &ScanContext,
) -> Result<JoinStats> {
    if !is_task {
        output.write_all(
            &Notice::Start { side, declaration: Box::default(), confirms: true }.lines(1),
        )?;
    }
    let mut lines =
        StoredLines::new(Seal::of(stage.job), side, buckets, &mut output, &context.resources);
    let stats = stage.run(Work::Map(0), share, &mut lines, context)?;
    lines.finish()?;
    let rows = stats.counters.sides.right.rejected + stats.lookups[0].table.rejected;
    if rows > 0 {
        output.write_all(&Notice::Rejected { rows, limit: context.rejects.limit() }.lines(1))?;
    }
    if !is_task {
        output.write_all(&Notice::Done { side }.lines(1))?;
    }
    Ok(stats)
}

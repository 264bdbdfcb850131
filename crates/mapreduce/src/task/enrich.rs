//! The mapper and the reducer of a shuffle that brings rows to a look-up table.

use std::io::{self, Write};

use mrjoin_engine::counters::JoinStats;
use mrjoin_formats::format::ScanContext;
use mrjoin_formats::sinks::StreamSink;
use mrjoin_formats::split::Split;
use mrjoin_plan::plan::{Enrich, LookupShuffle, Stage};
use mrjoin_plan::stage::{EnrichStage, Share, Work, run_stage, with_encoder};
use mrjoin_rows::side::Side;
use mrjoin_rows::sink::Sink;
use mrjoin_rows::{Context, Result};
use mrjoin_store::stdio::Stdout;

use super::inputs::{copied_splits, stdin};
use super::setting::Setting;
use crate::reducer::receive;
use crate::wire::{Seal, StoredLines};

pub(super) fn map(
    setting: &Setting,
    (enrich, shuffle): (&Enrich, LookupShuffle),
    mut share: Share,
    context: &ScanContext,
) -> Result<JoinStats> {
    // The reducers of an earlier stage have made the lines of their rows already.
    for split in shuffle.rows.and_then(|input| share.splits.remove(&input)).into_iter().flatten() {
        let mut lines = match split {
            Split::Range(range) => range.file.open_lines(range.range)?,
            Split::Stream(lines, _) => lines,
            Split::Peeked(_) => unreachable!("a task infers no layout"),
        };
        io::copy(&mut lines, &mut Stdout::open())
            .context("cannot pass on the rows of the last job")?;
    }
    let mut lines = StoredLines::new(
        Seal::of(&enrich.job),
        Side::Right,
        shuffle.buckets,
        Stdout::open(),
        &context.resources,
    );
    Ok(run_stage(&setting.spec.plan, setting.stage(), share, &mut lines, context)?.join)
}

pub(super) fn reduce(
    setting: &Setting,
    (enrich, shuffle): (&Enrich, LookupShuffle),
    part: &mut (dyn Write + Send),
    context: &ScanContext,
) -> Result<JoinStats> {
    let (plan, stage, seal) = (&setting.spec.plan, setting.stage(), Seal::of(&enrich.job));
    let next = plan.stages.get(setting.spec.stage + 1).and_then(Stage::lookup_shuffle);
    let mut sink: Box<dyn Sink> = match next {
        Some((_, next)) => {
            Box::new(StoredLines::new(seal, Side::Right, next.buckets, part, &context.resources))
        }
        None => Box::new(StreamSink::part(part, &stage.header()?)),
    };
    let share = Share {
        splits: copied_splits(setting)?,
        is_first: setting.partition()? == 0,
        ..Share::default()
    };
    let work = Work::Reduce(
        shuffle.lookup..shuffle.end,
        receive(stdin()?, seal, true, &context.resources),
    );
    let enrichment = EnrichStage::of_plan(plan, enrich, stage.memory.join, shuffle.reducers as u64);
    with_encoder(plan, stage, &mut *sink, &context.resources, |sink| {
        let stats = enrichment.run(work, share, sink, context)?;
        sink.finish().map(|()| stats)
    })
}

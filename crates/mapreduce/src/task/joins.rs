//! The joins that a map task does by itself.

use std::io::Write;
use std::sync::atomic::Ordering;

use mrjoin_engine::counters::Counters;
use mrjoin_engine::counters::JoinStats;
use mrjoin_engine::outlet::Destination;
use mrjoin_engine::sort::{SortSpec, whole};
use mrjoin_formats::text::feed::TextInput;
use mrjoin_plan::output::Headed;
use mrjoin_plan::run::{Output, Run};
use mrjoin_plan::shim::{Holding, Loaded};
use mrjoin_plan::source::Estimate;
use mrjoin_rows::counts::RowCounts;
use mrjoin_rows::pipeline::run_in_order;
use mrjoin_rows::resources::Resources;
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::{Context, Result};
use mrjoin_store::Reader;

use super::Worker;
use crate::merge::{Merger, Part};
use crate::prepared::{KeyHash, Placement};
use crate::strategy::plan_alone;

const SAMPLED_KEYS: usize = 4096;

impl Worker<'_> {
    pub(super) fn join_alone(&self, sizes: Sides<Estimate>) -> Result<Counters> {
        let Self { setting, rejects, resources, .. } = *self;
        let (job, heads) = (&setting.job, Sides::default());
        let plan = &plan_alone(job, sizes, resources.memory);
        let mut part = setting.part(0)?;
        let feeds = Sides::new(|side| setting.whole_side(side));
        let report = Run { job, plan, heads, rejects, resources }
            .join(feeds, Output::Part(part.writer()))?;
        part.finish().map(|()| report.counters)
    }

    /// Every task reads the held side, so only the one that `is_first` accounts for it.
    pub(super) fn broadcast(
        &self,
        held: Side,
        streamed: TextInput,
        number: usize,
        is_first: bool,
    ) -> Result<Counters> {
        let (job, resources) = (&self.setting.job, self.engine_share(self.resources));
        let holding = Holding { side: held, expected_bytes: None, partitioned: false };
        self.rejected.is_muted.store(!is_first, Ordering::Relaxed);
        let engine =
            Loaded::load(job, holding, self.setting.whole_side(held), self.rejects, &resources)?;
        self.rejected.is_muted.store(false, Ordering::Relaxed);

        let mut part = self.setting.part(number)?;
        let mut output = Headed::new(part.writer(), job)?;
        let mut counters = self
            .emit(engine, streamed, self.setting.spec.bytes_per_task, &mut output, &resources)?
            .counters;
        part.finish()?;
        counters.sides[held] = RowCounts { matched: 0, unmatched: 0, ..counters.sides[held] };
        if !is_first {
            (counters.sides[held], counters.duplicate_keys) = Default::default();
        }
        Ok(counters)
    }

    /// Merges whole partitions side by side, since one thread must inflate each part.
    pub(super) fn merge_files(
        &self,
        hash: KeyHash,
        mut partitions: impl Iterator<Item = usize> + Send,
    ) -> Result<Counters> {
        let resources =
            &Resources { threads: 1, ..self.resources.share(1, self.resources.threads) };
        let mut totals = vec![Counters::default(); self.resources.threads];
        run_in_order(
            &mut totals,
            |_| Ok(partitions.next()),
            |total, partition, _| {
                *total += self.merge_part(
                    hash,
                    partition,
                    self.open_part(Side::Right, partition)?,
                    resources,
                )?;
                Ok(())
            },
        )?;
        let mut counters = Counters::default();
        totals.into_iter().for_each(|total| counters += total);
        Ok(counters)
    }

    fn open_part(&self, side: Side, partition: usize) -> Result<Reader> {
        let file = self.setting.spec.files[side]
            .get(partition)
            .context("the sides have different parts")?;
        self.setting.input(file)?.open()
    }

    pub(super) fn merge_part(
        &self,
        hash: KeyHash,
        partition: usize,
        right: Reader,
        resources: &Resources,
    ) -> Result<Counters> {
        let (spec, job, resources) =
            (&self.setting.spec, &self.setting.job, &self.engine_share(resources));
        let describe = |side: Side, contents| Part {
            contents,
            name: spec.files[side][partition].name.clone(),
            is_prepared: spec.is_prepared[side],
        };
        let left = describe(Side::Left, self.open_part(Side::Left, partition)?);
        let parts = Sides { left, right: describe(Side::Right, right) };
        let placement = Placement { hash, partition, partitions: spec.files.right.len() };

        let mut part = self.setting.part(partition)?;
        let mut output = Headed::new(part.writer(), job)?;
        let merger = Merger { job, rejects: self.rejects, resources };
        let findings = merger.join(parts, placement, &mut |engine, right| {
            self.emit(engine, right, resources.memory as u64, &mut output, resources)
        })?;
        part.finish()?;
        Ok(findings.counters)
    }

    /// An ordered join leaves half of its memory to the sorter.
    fn engine_share(&self, resources: &Resources) -> Resources {
        resources.share(1, if self.setting.job.is_ordered() { 2 } else { 1 })
    }

    fn emit(
        &self,
        engine: Loaded,
        streamed: TextInput,
        expected_bytes: u64,
        output: &mut (impl Write + Send),
        resources: &Resources,
    ) -> Result<JoinStats> {
        if !self.setting.job.is_ordered() {
            return engine.complete(streamed, &Destination::stream(output));
        }
        let sample = engine.sample_keys(SAMPLED_KEYS)?;
        let arrangement = SortSpec { parts: None, sorted: true, sample, expected_bytes };
        engine.complete_arranged(streamed, arrangement, resources, whole(output))
    }
}

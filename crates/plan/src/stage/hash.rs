//! A hash join of the splits that one process is given.

use mrjoin_engine::counters::JoinStats;
use mrjoin_engine::hash_join::{HashJoin, JoinSpec};
use mrjoin_engine::memory::{MemoryGrant, table_size};
use mrjoin_engine::outlet::Destination;
use mrjoin_engine::sort::SortSpec;
use mrjoin_formats::format::{Format, ScanContext};
use mrjoin_formats::source::Estimate;
use mrjoin_formats::split::Split;
use mrjoin_formats::text::rejects::Rejects;
use mrjoin_rows::Result;
use mrjoin_rows::counts::RowCounts;
use mrjoin_rows::resources::Resources;
use mrjoin_rows::scan::Scanners;
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::sink::Sink;

use super::share::{Share, StageStats, sort_spec, with_memory};
use crate::bind::BoundJob;
use crate::job::Job;
use crate::plan::{Build, Strategy, UNKNOWN_BYTES};
use crate::planner::choose_build;

const SAMPLED_KEYS: usize = 8192;

pub struct HashStage<'a> {
    pub job: &'a Job,
    pub build: Build,
    /// Whether other tasks read the same build side.
    pub is_broadcast: bool,
    pub memory: MemoryGrant,
    /// A guess at the size of the rows that it writes.
    pub expected_bytes: u64,
}

impl<'a> HashStage<'a> {
    /// Plans the join of a left side of about this size with a stream whose length is unknown.
    pub fn past_a_stream(job: &'a Job, left: Option<Estimate>, memory: usize) -> Self {
        let memory = MemoryGrant::beside_files(memory, job.is_ordered());
        let tables = Sides { left: left.map(|it| table_size(it.bytes, it.rows)), right: None };
        let (build, _) = choose_build(job, tables, Strategy::Auto, memory);
        Self { job, build, is_broadcast: false, memory, expected_bytes: UNKNOWN_BYTES }
    }

    pub fn run(
        &self,
        formats: Sides<&dyn Format>,
        mut splits: Sides<Vec<Split>>,
        share: Share,
        sink: &mut dyn Sink,
        context: &ScanContext,
    ) -> Result<StageStats> {
        let bound = BoundJob::new(self.job)?;
        let build = self.build;
        // Every task of a broadcast reads the build side, so only the first keeps its bad rows.
        let dropped = Rejects::uncollected(context.rejects.limit());
        let mut scan = |side: Side| {
            let rejects =
                if side == build.side && !share.is_first { &dropped } else { context.rejects };
            let context = ScanContext {
                rejects,
                resources: context.resources.clone(),
                bytes_read: context.bytes_read.clone(),
            };
            formats[side].scan(std::mem::take(&mut splits[side]), bound.scan_spec(side), &context)
        };
        // Both are opened first, so that the probe side is decompressed during the build.
        let (build_rows, probe_rows) = (scan(build.side)?, scan(build.side.other())?);

        let join = HashJoin::build(
            join_spec(&bound, build),
            build_rows,
            &with_memory(context, self.memory.join),
        )?;
        let was_partitioned = join.is_partitioned();
        let sort = sort_spec(self.job.is_ordered(), sink, self.expected_bytes);
        let sort = sort.map(|sort| SortSpec { sample: share.sample, ..sort });
        let mut stats =
            probe(join, probe_rows, sort, &with_memory(context, self.memory.sort), sink)?;

        let counters = &mut stats.counters;
        self.job.check_key_sizes(Sides::new(|side| counters.sides[side].has_data()))?;
        if self.is_broadcast {
            let side = build.side;
            // No task can know whether one of these rows has matched in another.
            counters.sides[side] = RowCounts { matched: 0, unmatched: 0, ..counters.sides[side] };
            if !share.is_first {
                counters.sides[side] = RowCounts::default();
                counters.duplicate_keys = 0;
            }
        }
        Ok(StageStats { join: stats, was_partitioned })
    }
}

pub(super) fn join_spec<'a>(bound: &'a BoundJob, build: Build) -> JoinSpec<'a> {
    JoinSpec {
        kind: bound.job.output_options.how,
        template: bound.template(),
        build: build.side,
        expected_bytes: build.expected_bytes,
        partitioned: build.partitioned,
    }
}

/// Joins `rows` with the build side, through a sorter with `sort_resources` if there is a `sort`.
pub(super) fn probe(
    join: HashJoin,
    rows: Scanners,
    sort: Option<SortSpec>,
    sort_resources: &Resources,
    sink: &mut dyn Sink,
) -> Result<JoinStats> {
    let Some(mut sort) = sort else {
        return join.probe(rows, &Destination::new(sink));
    };
    // The build side shows the whole range of keys, and the caller's sample which are heavy.
    sort.sample.extend(join.sample_keys(SAMPLED_KEYS)?);
    join.probe_sorted(rows, sort, sort_resources, sink)
}

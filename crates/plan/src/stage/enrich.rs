//! One process's share of an enrichment.

use std::ops::Range;

use mrjoin_engine::counters::JoinStats;
use mrjoin_engine::enrich::{Enricher, Feed, Receive};
use mrjoin_formats::format::{Format, ScanContext};
use mrjoin_formats::text::rejects::Rejects;
use mrjoin_rows::Result;
use mrjoin_rows::counts::RowCounts;
use mrjoin_rows::sink::Sink;

use super::share::{Share, with_memory};
use crate::enrich::bind::BoundEnrichment;
use crate::enrich::job::EnrichJob;
use crate::plan::{Enrich, Plan, UNKNOWN_BYTES};

pub struct EnrichStage<'a> {
    pub job: &'a EnrichJob,
    /// The format of each table.
    pub formats: Vec<&'a dyn Format>,
    /// For each look-up, a guess at the size of its table, unless that is sure not to fit.
    pub table_bytes: Vec<Option<u64>>,
    /// A guess at the size of the rows that this process writes.
    pub expected_bytes: u64,
    pub memory: usize,
}

/// What a process does of an enrichment.
pub enum Work<'a> {
    /// Every look-up.
    All,
    /// A mapper's part in the shuffle for this look-up: to send its share of that table, and of the
    /// main table with the matches of the look-ups before.
    Map(usize),
    /// A reducer's: the shuffled look-up, and the others in this range after it.
    Reduce(Range<usize>, Receive<'a>),
}

impl<'a> EnrichStage<'a> {
    /// `tasks` share the work.
    pub fn of_plan(plan: &'a Plan, enrich: &'a Enrich, memory: usize, tasks: u64) -> Self {
        let tables = &plan.inputs[..enrich.job.tables.len()];
        let sizes = tables[1..].iter().map(|table| table.table_bytes().unwrap_or(UNKNOWN_BYTES));
        Self {
            job: &enrich.job,
            formats: tables.iter().map(|table| table.format.get()).collect(),
            table_bytes: sizes
                .zip(&enrich.fits)
                .map(|(bytes, fits)| fits.then_some(bytes))
                .collect(),
            expected_bytes: plan.enriched_bytes(enrich.fits.len()) / tasks,
            memory,
        }
    }

    /// For a filter, which knows no sizes and reads all tables in one `format`.
    pub fn of_job(job: &'a EnrichJob, format: &'a dyn Format, memory: usize) -> Self {
        let (formats, table_bytes) =
            (vec![format; job.tables.len()], vec![Some(UNKNOWN_BYTES); job.lookups.len()]);
        Self { job, formats, table_bytes, expected_bytes: UNKNOWN_BYTES, memory }
    }

    /// `sink` gets finished rows after the last look-up, and before that the stored rows of a shuffle.
    pub fn run(
        &self,
        work: Work,
        mut share: Share,
        sink: &mut dyn Sink,
        context: &ScanContext,
    ) -> Result<JoinStats> {
        let (bound, resources) =
            (BoundEnrichment::new(self.job)?, with_memory(context, self.memory));
        let has_rows_of = |table| share.splits.contains_key(&table);
        let (copied, end, sent) = match &work {
            Work::All => (0..self.job.lookups.len(), self.job.lookups.len(), None),
            &Work::Map(lookup) => {
                let needed = if has_rows_of(0) { lookup } else { 0 };
                (0..needed, lookup, has_rows_of(lookup + 1).then_some(lookup))
            }
            Work::Reduce(lookups, _) => (lookups.start + 1..lookups.end, lookups.end, None),
        };
        let reads_main = has_rows_of(0) || matches!(work, Work::All);
        // Every task reads the copied tables, so only the first accounts for their rows.
        let dropped = Rejects::uncollected(context.rejects.limit());
        let mut scan = |table: usize, is_own: bool| {
            let (resources, bytes_read) = (context.resources.clone(), context.bytes_read.clone());
            let rejects = if is_own { context.rejects } else { &dropped };
            let splits = share.splits.remove(&table).unwrap_or_default();
            self.formats[table].scan(
                splits,
                bound.scan_spec(table)?,
                &ScanContext { resources, rejects, bytes_read },
            )
        };

        let mut enricher = Enricher::new(&bound.spec, &resources);
        // This is opened first, so that it is decompressed while the tables are loaded.
        let main = reads_main.then(|| scan(0, true)).transpose()?;
        if let Some(lookup) = sent {
            enricher.send(lookup, scan(lookup + 1, true)?, &share.place, sink)?;
        }
        // The small tables come first, so that a wrong guess about a large one costs them no room.
        let mut order: Vec<_> = copied.clone().collect();
        order.sort_by_key(|&lookup| self.table_bytes[lookup]);
        for lookup in order {
            enricher.load(lookup, scan(lookup + 1, share.is_first)?, self.table_bytes[lookup])?;
        }
        let mut stats = match (work, main) {
            (Work::Reduce(lookups, receive), _) => enricher.run(
                Feed::Shuffle(lookups.start, receive),
                end,
                self.expected_bytes,
                sink,
            )?,
            (_, Some(rows)) => {
                enricher.run(Feed::Main(rows, &share.place), end, self.expected_bytes, sink)?
            }
            (_, None) => enricher.into_stats(),
        };
        for stats in stats.lookups[copied].iter_mut().filter(|_| !share.is_first) {
            (stats.table, stats.arrived) = (RowCounts::default(), 0);
        }
        Ok(stats)
    }
}

//! What a finished query tells its user, under any runner.

use std::fmt;
use std::iter::once;

use mrjoin_engine::counters::JoinStats;
use mrjoin_engine::enrich::LookupStats;
use mrjoin_formats::options::OutputFormat;
use mrjoin_rows::counts::RowCounts;
use mrjoin_rows::side::{JoinKind, Side};
use mrjoin_rows::units::{counted, grouped};
use serde_json::{Value, json};

use crate::describe::{describe, describe_filters};
use crate::enrich::describe::{describe_lookup, describe_table};
use crate::enrich::job::{EnrichJob, TableJob};
use crate::plan::{Operator, Plan, Strategy};
use crate::stage::StageStats;

/// What became of every row of a query. It prints as the summary that `mrjoin` shows.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// One for each of the query's inputs, in their order.
    pub inputs: Vec<InputReport>,
    /// The rows of the result, without its header.
    pub rows_written: u64,
    /// What is particular to the query's operation.
    pub outcome: Outcome,
    /// Lines about rejected rows, and hints on why rows went unmatched.
    pub notes: Vec<String>,
}

/// How one input was read, and what became of its rows.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct InputReport {
    /// The input as the query named it.
    pub name: String,
    /// Its layout and its key, in words.
    pub layout: String,
    /// Its rows.
    pub counts: RowCounts,
    /// False if no one could count its matches, as when every task had a copy of it.
    pub knows_matches: bool,
    /// The conditions that its rows had to meet, in words.
    pub filters: Vec<String>,
}

/// What is particular to the report of one operation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Outcome {
    /// Of a join.
    Join {
        /// Which rows it kept.
        kind: JoinKind,
        /// How it was in fact done.
        strategy: Strategy,
        /// The format of the result.
        format: OutputFormat,
        /// How many keys have several rows on the left, if that side was the build side.
        duplicate_keys: Option<u64>,
    },
    /// Of an enrichment. Its first input is the main table, and the look-up tables follow.
    Enrich {
        /// One for each look-up.
        lookups: Vec<LookupReport>,
        /// The format of the result.
        format: OutputFormat,
    },
    /// Of the preparing of a table.
    Prepare {
        /// The number of parts.
        partitions: usize,
    },
}

/// What the rows of an enrichment found in one look-up table.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LookupReport {
    /// What they were looked up by, in words.
    pub condition: String,
    /// The rows that found a match.
    pub matched: u64,
    /// The rows that found none.
    pub unmatched: u64,
    /// [`Strategy::Broadcast`] if the table was in memory, and else [`Strategy::Reduce`].
    pub strategy: Strategy,
}

impl Report {
    /// The report on `plan`, from its audited totals.
    #[doc(hidden)]
    pub fn new(plan: &Plan, total: &StageStats, notes: Vec<String>) -> Self {
        let (stage, counters) = (plan.last(), total.join.counters);
        let layout =
            |side| stage.layout((side, 0)).expect("only an enrichment reads shuffle lines");
        let describe_input = |(side, input): (Side, usize)| InputReport {
            name: plan.inputs[input].name.clone(),
            layout: describe(layout(side)),
            counts: counters.sides[side],
            filters: stage
                .join()
                .map_or(Vec::new(), |join| describe_filters(&join.job.filters[side], layout(side))),
            knows_matches: stage.method().is_some_and(|method| method.copied_side() != Some(side)),
        };
        let outcome = match &stage.operator {
            Operator::Enrich(enrich) => {
                return Self::of_enrichment(&enrich.job, &total.join, notes);
            }
            Operator::Prepare(prepare) => {
                Outcome::Prepare { partitions: prepare.manifest.partitions }
            }
            Operator::Join(join) | Operator::CheckUnique(_, join) => Outcome::Join {
                kind: join.job.output_options.how,
                strategy: if total.was_partitioned {
                    Strategy::Reduce
                } else {
                    join.method.strategy()
                },
                format: join.job.output_options.format,
                duplicate_keys: (join.method.build_side() == Side::Left)
                    .then_some(counters.duplicate_keys),
            },
        };
        let inputs = stage.inputs().into_iter().map(describe_input).collect();
        Self { inputs, rows_written: counters.rows_written, outcome, notes }
    }

    fn of_enrichment(job: &EnrichJob, stats: &JoinStats, notes: Vec<String>) -> Self {
        let counts =
            once(stats.counters.sides.right).chain(stats.lookups.iter().map(|it| it.table));
        let input = |(number, (table, counts)): (usize, (&TableJob, _))| InputReport {
            name: table.name.clone(),
            layout: describe_table(job, number),
            counts,
            knows_matches: false,
            filters: describe_filters(&table.filters, &table.layout),
        };
        let lookup = |(number, stats): (usize, &LookupStats)| LookupReport {
            condition: describe_lookup(job, number),
            matched: stats.matched,
            unmatched: stats.unmatched,
            strategy: if stats.was_sorted { Strategy::Reduce } else { Strategy::Broadcast },
        };
        let lookups = stats.lookups.iter().enumerate().map(lookup).collect();
        Self {
            inputs: job.tables.iter().zip(counts).enumerate().map(input).collect(),
            rows_written: stats.counters.rows_written,
            outcome: Outcome::Enrich { lookups, format: job.format },
            notes,
        }
    }

    /// Each count of an input under its name. A count that is not known has no value.
    fn counts(&self, input: usize) -> Vec<(&'static str, Option<u64>)> {
        let InputReport { counts, knows_matches, .. } = self.inputs[input];
        let mut named = vec![("read", Some(counts.read))];
        if let Outcome::Join { .. } = self.outcome {
            named.push(("matched", knows_matches.then_some(counts.matched)));
            named.push(("unmatched", knows_matches.then_some(counts.unmatched)));
        }
        if self.inputs.iter().any(|input| !input.filters.is_empty()) {
            named.push(("filtered", Some(counts.filtered)));
        }
        named.extend([("rejected", Some(counts.rejected)), ("skipped", Some(counts.skipped))]);
        named
    }

    /// The counts as `--stats` writes them, with null for the unknown.
    pub fn to_json(&self) -> String {
        let counts = |input| self.counts(input).into_iter().collect::<Value>();
        let mut stats = match self.outcome {
            Outcome::Join { strategy, duplicate_keys, .. } => json!({
                "stations": counts(0),
                "records": counts(1),
                "duplicate_station_keys": duplicate_keys,
                "strategy": strategy.to_string(),
            }),
            Outcome::Enrich { ref lookups, .. } => {
                let lookup = |(lookup, input): (&LookupReport, usize)| {
                    json!({
                        "name": self.inputs[input].name,
                        "table": counts(input),
                        "matched": lookup.matched,
                        "unmatched": lookup.unmatched,
                        "strategy": lookup.strategy.to_string(),
                    })
                };
                let mut stats = counts(0);
                stats["lookups"] = lookups.iter().zip(1..).map(lookup).collect();
                stats
            }
            Outcome::Prepare { partitions } => {
                let mut stats = counts(0);
                stats["partitions"] = partitions.into();
                stats
            }
        };
        stats["rows_written"] = self.rows_written.into();
        format!("{stats:#}\n")
    }

    fn write_input(&self, f: &mut fmt::Formatter, title: &str, input: usize) -> fmt::Result {
        let show = |(name, count): (&str, Option<u64>)| {
            format!("{} {name}", count.map_or("unknown".to_owned(), grouped))
        };
        let counts: Vec<_> = self.counts(input).into_iter().map(show).collect();
        let InputReport { name, layout, filters, .. } = &self.inputs[input];
        let filters: String = filters.iter().map(|filter| format!("; where {filter}")).collect();
        writeln!(f, "{title} {} ({name}: {layout}{filters})", counts.join(", "))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let rows = counted(self.rows_written, "row");
        match self.outcome {
            Outcome::Prepare { partitions } => {
                self.write_input(f, "input: ", 0)?;
                write!(f, "output: {rows} in {}", counted(partitions as u64, "part"))?;
            }
            Outcome::Enrich { ref lookups, format } => {
                self.write_input(f, "input: ", 0)?;
                for (LookupReport { condition, matched, unmatched, strategy }, input) in
                    lookups.iter().zip(1..)
                {
                    self.write_input(f, "with:  ", input)?;
                    let (matched, unmatched) = (grouped(*matched), grouped(*unmatched));
                    writeln!(
                        f,
                        "        {matched} matched, {unmatched} unmatched by {condition} ({strategy})"
                    )?;
                }
                write!(f, "output: {rows} as {format}")?;
            }
            Outcome::Join { kind, strategy, format, .. } => {
                self.write_input(f, "stations:", 0)?;
                self.write_input(f, "records: ", 1)?;
                write!(f, "output:   {rows} ({kind} join, {strategy}) as {format}")?;
            }
        }
        for note in &self.notes {
            write!(f, "\n{note}")?;
        }
        Ok(())
    }
}

//! An enrichment with every choice made: what its job file holds.

use mrjoin_engine::enrich::Direction;
use mrjoin_formats::filter::Filter;
use mrjoin_formats::options::{KeyOptions, OutputFormat, OutputOptions};
use mrjoin_formats::text::key::KeyType;
use mrjoin_formats::text::key::scale::Scale;
use mrjoin_formats::text::layout::{Dispute, Layout};
use mrjoin_rows::strings::Text;
use mrjoin_rows::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::checks::RowLimit;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EnrichJob {
    pub(crate) version: u32,
    pub tables: Vec<TableJob>,
    /// One for each table after the first.
    pub lookups: Vec<LookupJob>,
    /// The output's columns, with their names.
    pub columns: Vec<(Text, Column)>,
    /// False if the names were all made up.
    pub has_header: bool,
    pub format: OutputFormat,
    pub fill: Text,
    pub max_bad_rows: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TableJob {
    /// What messages call it.
    pub name: String,
    /// That of a look-up table has its key.
    pub layout: Layout,
    pub filters: Vec<Filter>,
}

/// A column of one table. Both count from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Column {
    pub table: usize,
    pub column: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LookupJob {
    /// The parts of the key that a row looks up. There are none if the range alone decides.
    pub key: Vec<(Column, KeyType)>,
    pub key_options: KeyOptions,
    pub range: Option<RangeJob>,
    pub required: bool,
    pub many: bool,
    pub max_unmatched: Option<RowLimit>,
    /// Keys that would show the table's title or header to be data.
    pub disputes: Vec<Dispute>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RangeJob {
    /// What a row looks up.
    pub value: (Column, Scale),
    /// The table's as-of column, or the starts of its periods.
    pub start: (Column, Scale),
    pub rule: RangeRule,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum RangeRule {
    AsOf { direction: Direction, tolerance: Option<Text> },
    Between { end: (Column, Scale) },
}

impl EnrichJob {
    /// Those of a join whose rows have the same form.
    pub fn output_options(&self) -> OutputOptions {
        OutputOptions { format: self.format, fill: self.fill.clone(), ..OutputOptions::default() }
    }

    /// Checks a job that came from a file, and so may have been edited.
    pub(crate) fn check(&self) -> Result<()> {
        const MISFIT: &str =
            "the job's columns do not fit its tables; write it again with `mrjoin job`";
        ensure!(self.tables.len() == self.lookups.len() + 1 && !self.lookups.is_empty(), MISFIT);
        ensure!(self.format.is_table() && !self.columns.is_empty(), MISFIT);
        // A table of unknown width has no rows, or only malformed ones.
        let exists = |&Column { table, column }: &Column| {
            self.tables
                .get(table)
                .is_some_and(|it| it.layout.width.is_none_or(|width| column < width))
        };
        ensure!(self.columns.iter().all(|(_, column)| exists(column)), MISFIT);
        for (table, job) in self.tables.iter().enumerate() {
            job.layout.check().context(&job.name)?;
            ensure!(
                job.filters.iter().all(|it| exists(&Column { table, column: it.column })),
                MISFIT
            );
        }
        for (lookup, table) in self.lookups.iter().zip(1..) {
            let mut asked = lookup
                .key
                .iter()
                .map(|(column, _)| column)
                .chain(lookup.range.iter().map(|it| &it.value.0));
            ensure!(asked.all(|it| it.table < table && exists(it)), MISFIT);
            let mut own = lookup.range.iter().flat_map(RangeJob::own_columns);
            ensure!(own.all(|(it, _)| it.table == table && exists(it)), MISFIT);
        }
        Ok(())
    }
}

impl RangeJob {
    /// The look-up table's column, or its two.
    pub fn own_columns(&self) -> Vec<&(Column, Scale)> {
        match &self.rule {
            RangeRule::AsOf { .. } => vec![&self.start],
            RangeRule::Between { end } => vec![&self.start, end],
        }
    }
}

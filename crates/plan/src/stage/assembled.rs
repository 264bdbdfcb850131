//! A look-up from columns to columns, which need not decode what it only carries.
//!
//! The usual join or enrichment runs on numbered rows. An [`Assembly`] then makes
//! the Parquet output of the main table's stored chunks and the look-up tables' arrays.

use mrjoin_engine::memory::{MemoryGrant, table_limit, table_size};
use mrjoin_formats::filter::Filter;
use mrjoin_formats::format::{Format, ScanContext};
use mrjoin_formats::options::{ColumnSource, KeyOptions, OutputFormat, OutputOptions};
use mrjoin_formats::split::Split;
use mrjoin_formats::text::layout::Layout;
use mrjoin_formats::text::output::CellEncoding;
use mrjoin_formats::text::parse::{Payload, ScanSpec};
use mrjoin_formats::text::rejects::Rejects;
use mrjoin_formats::types::CellType;
use mrjoin_rows::schema::ranges_of;
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::sink::Sink;
use mrjoin_rows::strings::Text;
use mrjoin_rows::{Context, Result, ensure};
use mrjoin_warehouse::parquet::{Assembly, Column, LookupColumns, MainTable};

use super::numbered::{NO_VALUE, Numbered, Numbers, VALUE_BYTES};
use super::parquet::{columns_of, output_of};
use super::{EnrichStage, HashStage, Share, StageStats, Work};
use crate::enrich::job::{self, EnrichJob};
use crate::job::Job;
use crate::plan::{Build, Enrich, Join, Method, Plan, Stage};

/// About as long as a number or a moment gets.
const KEY_BYTES: u64 = 24;
/// A value and the separator that goes with it.
const CELL_BYTES: usize = VALUE_BYTES + 1;

struct Table<'a> {
    input: usize,
    layout: &'a Layout,
    filters: &'a [Filter],
    /// Where its value starts in a numbered row.
    offset: usize,
}

/// The tables, of which the main one is first, and for each column of the output its table and its
/// column there.
struct Lookups<'a> {
    tables: Vec<Table<'a>>,
    sources: Vec<(usize, usize)>,
}

/// Runs `stage` and finishes `sink`, if its output can be assembled. Otherwise it touches neither
/// that nor the `share`.
pub(super) fn run(
    plan: &Plan,
    stage: &Stage,
    share: &mut Share,
    sink: &mut dyn Sink,
    context: &ScanContext,
) -> Result<Option<StageStats>> {
    // A row that is set aside or sent to another part would leave a gap in the numbers.
    if plan.max_bad_rows > 0 || sink.parts().is_some_and(|parts| parts != 1) {
        return Ok(None);
    }
    let Some(output) = output_of(plan, stage)? else { return Ok(None) };
    let lookups = match (stage.join(), stage.enrich()) {
        (Some(join), _) => Lookups::of_join(join)?,
        (_, enrich) => enrich.and_then(Lookups::of_enrichment),
    };
    let Some(Lookups { tables, mut sources }) =
        lookups.filter(|it| it.tables[0].filters.is_empty())
    else {
        return Ok(None);
    };
    let Some(main) = row_groups(plan, &tables[0], share)? else { return Ok(None) };

    // Half of the memory is for the hash tables, and half for the arrays.
    let memory = stage.memory.join / 2;
    let mut rows: Vec<_> = tables
        .iter()
        .map(|table| plan.inputs[table.input].estimate.map_or(u64::from(u32::MAX), |it| it.rows))
        .collect();
    if hash_table_sizes(plan, &tables, &rows, memory).is_none() {
        return Ok(None);
    }
    let (mut arrays, mut room) = (Vec::new(), memory);
    for (number, table) in tables.iter().enumerate().skip(1) {
        let (mut columns, mut targets) = (Vec::new(), Vec::new());
        for ((_, column), target) in
            sources.iter_mut().zip(&output.columns).filter(|(source, _)| source.0 == number)
        {
            columns.push(std::mem::replace(column, targets.len()));
            targets.push(target);
        }
        let Some(loaded) = load(plan, table, share, (&columns, &targets), room, context)? else {
            return Ok(None);
        };
        room = room.saturating_sub(loaded.bytes());
        rows[number] = loaded.rows().map_or(rows[number], |rows| rows as u64);
        arrays.push(loaded);
    }
    let Some(sizes) = hash_table_sizes(plan, &tables, &rows, memory) else { return Ok(None) };

    let (formats, numbers): (Vec<_>, Vec<_>) =
        tables.iter().map(|table| Numbered::new(plan.inputs[table.input].format.get())).unzip();
    let mut matches = Matches {
        assembly: Assembly::new(output, sources, (main, arrays), sink, &context.resources)?,
        tables: tables.iter().map(|table| table.offset).zip(numbers).collect(),
    };
    let mut share = std::mem::take(share);
    let stats = if let Some(join) = stage.join() {
        let (job, side) = (numbered_join(&join.job), join.method.build_side());
        let stage = HashStage {
            job: &job,
            build: Build { side, expected_bytes: sizes[0], partitioned: false },
            is_broadcast: join.method.copied_side().is_some(),
            memory: MemoryGrant { join: memory, sort: 0 },
            expected_bytes: 0,
        };
        let splits = Sides::new(|side| share.splits.remove(&join.inputs[side]).unwrap_or_default());
        stage.run(
            Sides::new(|it| &formats[usize::from(it == side)] as &dyn Format),
            splits,
            share,
            &mut matches,
            context,
        )?
    } else {
        let job = numbered_enrichment(&stage.enrich().expect("it is no join").job);
        let formats = formats.iter().map(|format| format as &dyn Format).collect();
        let expected_bytes = rows[0] * KEY_BYTES * tables.len() as u64 / share.tasks;
        let stage = EnrichStage { job: &job, formats, table_bytes: sizes, expected_bytes, memory };
        StageStats {
            join: stage.run(Work::All, share, &mut matches, context)?,
            was_partitioned: false,
        }
    };
    let Matches { assembly, .. } = { matches };
    assembly.finish()?;
    sink.finish()?;
    Ok(Some(stats))
}

impl<'a> Lookups<'a> {
    /// None unless each output row is a row of the probe side, and they come in its order.
    fn of_join(join: &'a Join) -> Result<Option<Self>> {
        let (job, how) = (&join.job, join.job.output_options.how);
        let (Method::Hash(Build { side: build, .. })
        | Method::Broadcast(Build { side: build, .. })) = join.method
        else {
            return Ok(None);
        };
        if job.is_ordered() || !how.gives_pairs() || how.ever_keeps_alone(build) {
            return Ok(None);
        }
        let keys = Sides::try_new(|side| job.layouts[side].key_columns())?;
        let source = |source| match source {
            ColumnSource::Cell(side, column) => Some((usize::from(side == build), column)),
            // The output has the left side's key. The right side's serves if it can only be the same.
            ColumnSource::Key(part) => {
                let (left, right) =
                    (job.layouts.left.key_cell_type(part)?, job.layouts.right.key_cell_type(part));
                let is_exact = matches!(
                    left,
                    CellType::Integer { .. }
                        | CellType::Decimal { .. }
                        | CellType::Date
                        | CellType::Timestamp { .. }
                );
                let side = if build == Side::Left && is_exact && right == Some(left) {
                    Side::Right
                } else {
                    Side::Left
                };
                (side != build || !how.ever_keeps_alone(Side::Right))
                    .then(|| (usize::from(side == build), keys[side][part]))
            }
            ColumnSource::Indicator => None,
        };
        let sources: Option<_> =
            columns_of(job)?.into_iter().map(|column| source(column.source)).collect();
        let table = |side: Side| Table {
            input: join.inputs[side],
            layout: &job.layouts[side],
            filters: &job.filters[side],
            offset: side as usize * CELL_BYTES + 1,
        };
        Ok(sources
            .map(|sources| Self { tables: vec![table(build.other()), table(build)], sources }))
    }

    fn of_enrichment(Enrich { job, fits, .. }: &'a Enrich) -> Option<Self> {
        let table = |(input, table): (usize, &'a job::TableJob)| Table {
            input,
            layout: &table.layout,
            filters: &table.filters,
            offset: input * CELL_BYTES,
        };
        let sources = job.columns.iter().map(|(_, it)| (it.table, it.column)).collect();
        (!fits.contains(&false))
            .then(|| Self { tables: job.tables.iter().enumerate().map(table).collect(), sources })
    }
}

/// The size of each look-up's hash table, if the tables have these `rows`. None unless they fit with
/// room to spare, since a join that spills loses the order of its rows.
fn hash_table_sizes(
    plan: &Plan,
    tables: &[Table],
    rows: &[u64],
    memory: usize,
) -> Option<Vec<Option<u64>>> {
    let size = |(table, &rows): (&Table, &u64)| {
        let is_short =
            |part| table.layout.key_cell_type(part).is_some_and(|it| it.key_kind().is_some());
        let parts = table.layout.key_columns().ok()?.len();
        let estimate = plan.inputs[table.input].estimate?;
        let key_bytes = if (0..parts).all(is_short) {
            parts as u64 * KEY_BYTES
        } else {
            estimate.bytes / estimate.rows.max(1)
        };
        Some(table_size(rows * (key_bytes + VALUE_BYTES as u64), rows))
    };
    let sizes: Vec<_> = tables.iter().zip(rows).skip(1).map(size).collect();
    (sizes.iter().copied().sum::<Option<u64>>()? <= table_limit(memory) as u64 / 2).then_some(sizes)
}

/// None unless all of the table's share is in Parquet or ORC.
fn row_groups(plan: &Plan, table: &Table, share: &Share) -> Result<Option<MainTable>> {
    match (plan.inputs[table.input].format.typed(), share.splits.get(&table.input)) {
        (Some(typed), Some(splits)) => MainTable::of(typed, splits),
        _ => Ok(None),
    }
}

/// The `columns` of a look-up table as the output's `targets`. None if they cannot be read twice,
/// or need more than `room`.
fn load(
    plan: &Plan,
    table: &Table,
    share: &Share,
    (columns, targets): (&[usize], &[&Column]),
    room: usize,
    context: &ScanContext,
) -> Result<Option<LookupColumns>> {
    let resources = &context.resources;
    if let Some(groups) = row_groups(plan, table, share)?.filter(|_| table.filters.is_empty()) {
        return LookupColumns::decode(groups, columns, targets, room, resources);
    }
    let again = |split: &Split| {
        if let Split::Range(range) = split { Some(Split::Range(range.clone())) } else { None }
    };
    let Some(splits) =
        share.splits.get(&table.input).and_then(|splits| splits.iter().map(again).collect())
    else {
        return Ok(None);
    };
    let names: Vec<_> = targets.iter().map(|column| column.name.clone()).collect();
    let (encoding, key_options) =
        (CellEncoding::new(OutputFormat::Parquet, &names)?, KeyOptions::default());
    let spec = ScanSpec {
        filters: table.filters,
        payload: Payload::Cells { columns: ranges_of(columns), encoding },
        fills_table: true,
        ..ScanSpec::whole_rows(Side::Left, table.layout, &key_options)?
    };
    // The scan for the keys meets the same malformed rows, and fails with the right words.
    let rejects = Rejects::uncollected(u64::MAX);
    let context = ScanContext::new(resources.clone(), &rejects);
    LookupColumns::parse(
        plan.inputs[table.input].format.get().scan(splits, spec, &context)?,
        targets,
        room,
        resources,
    )
}

/// Its rows are each side's value after a TAB, and a line end.
fn numbered_join(job: &Job) -> Job {
    let output_options = OutputOptions {
        how: job.output_options.how,
        fill: Text::from(&NO_VALUE[..]),
        ..OutputOptions::default()
    };
    Job { output_options, ..job.clone() }
}

/// Its rows are each table's value before a separator.
fn numbered_enrichment(job: &EnrichJob) -> EnrichJob {
    let columns = (0..job.tables.len())
        .map(|table| (Text::from(""), job::Column { table, column: 0 }))
        .collect();
    EnrichJob { columns, has_header: false, fill: Text::from(&NO_VALUE[..]), ..job.clone() }
}

/// Takes the rows of a numbered join or enrichment.
struct Matches<'a> {
    assembly: Assembly<'a>,
    /// For each table, where its value is in a row, and what that means.
    tables: Vec<(usize, Numbers)>,
}

impl Sink for Matches<'_> {
    fn write(&mut self, _: usize, rows: &[u8]) -> Result<()> {
        let width = self.tables.iter().map(|(offset, _)| offset + CELL_BYTES).max().unwrap_or(1);
        ensure!(rows.len().is_multiple_of(width), "the numbers of the rows came in pieces");
        for row in rows.chunks_exact(width) {
            let mut numbers = self
                .tables
                .iter_mut()
                .map(|(offset, numbers)| numbers.of(*row[*offset..].first_chunk()?));
            self.assembly
                .push(numbers.next().flatten().context("a row has lost its number")?, numbers)?;
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

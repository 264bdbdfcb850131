//! From the query of an enrichment to its job.

use std::ffi::OsStr;

use mrjoin_formats::filter::Filter;
use mrjoin_formats::options::{KeyOptions, OutputFormat};
use mrjoin_formats::text::dialect::Shape;
use mrjoin_formats::text::layout::Layout;
use mrjoin_formats::text::options::LayoutOptions;
use mrjoin_formats::text::select::{Selector, matching};
use mrjoin_rows::strings::{Text, printable};
use mrjoin_rows::{Context, ErrorKind, Result, ensure};
use mrjoin_store::refuse_shared_stream;

use super::columns::Columns;
use super::job::{EnrichJob, LookupJob, RangeJob, TableJob};
use super::keys::Tables;
use super::query::{EnrichOptions, Lookup};
use super::ranges;
use crate::column_list::plain_items;
use crate::job::JOB_VERSION;
use crate::opener::{Opener, Table};
use crate::query::{Input, Query, format_by_extension};

pub fn open_enrichment(
    opener: &mut Opener,
    query: &Query,
    input: &Input,
    options: &EnrichOptions,
    output: Option<&OsStr>,
) -> Result<(Vec<Table>, EnrichJob)> {
    let format =
        if options.format.is_some() { options.format } else { format_by_extension(output)? };
    let format = format.unwrap_or(OutputFormat::Csv);
    ensure!(format.is_table(), Usage: "an enrichment writes a table; pass --format csv, tsv or jsonl");
    ensure!(query.key_options.order_by.is_none(), Usage: "an enrichment keeps the order of its input");
    ensure!(!options.lookups.is_empty(), Usage: "name a look-up table with --with");

    let mut listings = vec![opener.list(&input.path, main_options(input, &options.lookups[0]))?];
    for lookup in &options.lookups {
        listings.push(opener.list(&lookup.input.path, lookup_options(lookup))?);
    }
    refuse_shared_stream(listings.iter().flat_map(|listing| &listing.files))
        .map_err(|error| error.with_kind(ErrorKind::Usage))?;
    let mut tables = Tables { sources: Vec::new(), options: Vec::new() };
    for listing in &mut listings {
        tables.sources.push(opener.infer(listing, false)?);
        tables.options.push(listing.options.clone());
    }

    let (mut columns, mut lookups) = (None, Vec::new());
    for (lookup, table) in options.lookups.iter().zip(1..) {
        let job = settle(lookup, table, &query.key_options, &mut tables, &mut columns);
        lookups.push(job.with_context(|| format!("--with {}", printable(&listings[table].name)))?);
    }
    let filters = filters(options, &tables).context("--where")?;
    let main = &mut tables.sources[0].layout;
    let carried =
        main.schema()?.selected.map(|ranges| ranges.iter().flat_map(|it| main.close(it)).collect());
    let (columns, has_header) =
        columns.expect("there is a look-up").into_output(options, carried)?;
    // Each look-up reads its own key from the main table's rows, so theirs may stay as it is written.
    main.key_types.clear();

    let tables: Vec<_> = listings
        .into_iter()
        .zip(tables.sources)
        .map(|(it, source)| it.into_table(source))
        .collect();
    let table_job = |(table, filters): (&Table, _)| TableJob {
        name: table.input.name.clone(),
        layout: Layout { columns: None, ..table.source.layout.clone() },
        filters,
    };
    let job = EnrichJob {
        version: JOB_VERSION,
        tables: tables.iter().zip(filters).map(table_job).collect(),
        lookups,
        columns,
        has_header,
        format,
        fill: options.fill.clone().unwrap_or("".into()),
        max_bad_rows: query.max_bad_rows,
    };
    job.check()?;
    Ok((tables, job))
}

/// The columns that the first look-up names are sure to be the main table's, and so show its header.
fn main_options(input: &Input, first: &Lookup) -> LayoutOptions {
    LayoutOptions {
        key: first.key.clone().or(first.input.layout.key.clone()),
        order_column: first.range.as_ref().map(|range| Selector(range.columns().0.clone())),
        key_kinds: input.layout.key_kinds.clone().filter(|kinds| kinds.len() == 1),
        ..input.layout.clone()
    }
}

fn lookup_options(lookup: &Lookup) -> LayoutOptions {
    let mut options = lookup.input.layout.clone();
    options.key = options.key.or(lookup.key.clone());
    options.order_column = lookup.range.as_ref().map(|range| {
        Selector(Text::from(&bstr::join(",", range.columns().1.into_iter().map(|it| &it[..]))))
    });
    let has_names = options.names.is_some() || matches!(options.shape, Some(Shape::Fixed(_)));
    let mut taken = lookup.take.iter().flat_map(|take| plain_items(take));
    if !has_names && taken.any(|item| Selector(item.into()).names().next().is_some()) {
        options.header.get_or_insert(true);
    }
    options
}

/// Decides all about one look-up, and adds its columns to `columns`.
fn settle(
    lookup: &Lookup,
    table: usize,
    shared: &KeyOptions,
    tables: &mut Tables,
    columns: &mut Option<Columns>,
) -> Result<LookupJob> {
    let has_weak_headers = tables.find_headers(table)?;
    let columns = columns.get_or_insert_with(|| Columns::new(&tables.sources[0].layout));
    let key_options = KeyOptions {
        ignore_case: shared.ignore_case || lookup.key_options.ignore_case,
        ignore_leading_zeros: shared.ignore_leading_zeros
            || lookup.key_options.ignore_leading_zeros,
        nulls_equal: shared.nulls_equal || lookup.key_options.nulls_equal,
        order_by: None,
    };
    let (key, mut used) = tables.choose_key(table, lookup, columns)?;
    let key = tables.match_keys(table, (&key, &used), &key_options, has_weak_headers)?;
    let range = lookup
        .range
        .as_ref()
        .map(|it| ranges::settle(it, table, tables, columns).context(it.flag()));
    let range = range.transpose()?;
    used.extend(range.iter().flat_map(RangeJob::own_columns).map(|(it, _)| it.column));
    columns.add(table, lookup, &tables.sources[table].layout, &used)?;
    Ok(LookupJob {
        key: key.parts,
        key_options,
        range,
        required: lookup.required,
        many: lookup.many,
        max_unmatched: lookup.max_unmatched,
        disputes: key.disputes,
    })
}

/// The filters of each table.
fn filters(options: &EnrichOptions, tables: &Tables) -> Result<Vec<Vec<Filter>>> {
    let mut filters = vec![Vec::new(); tables.sources.len()];
    let conditions =
        [&options.conditions].into_iter().chain(options.lookups.iter().map(|it| &it.conditions));
    for (written_for, conditions) in conditions.enumerate() {
        for condition in conditions {
            let has_name = |table: usize| {
                let names = tables.sources[table].layout.names().unwrap_or_default();
                !matching(&names, &condition.column).is_empty()
            };
            // A `--where` at the end of a command often speaks of the main table.
            let table = if has_name(0) && !has_name(written_for) { 0 } else { written_for };
            let source = &tables.sources[table];
            let column = source.layout.resolve_one(&condition.column).context(source.name())?;
            filters[table].push(condition.filter(source, column)?);
        }
    }
    Ok(filters)
}

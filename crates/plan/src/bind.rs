//! A job with its columns resolved: what to scan of each side, and how to write the output.
//!
//! The scanners turn each row into its finished part of an output row, and the join only puts
//! those parts together by a template. Binding is what makes the parts and the template fit.

use std::iter::repeat;

use mrjoin_formats::options::{KeyOptions, OutputOptions};
use mrjoin_formats::text::layout::Layout;
use mrjoin_formats::text::output::CellEncoding;
use mrjoin_formats::text::parse::{Label, OrderEncoding, Parser, Payload, ScanSpec};
use mrjoin_rows::Result;
use mrjoin_rows::bytes::Buffer;
use mrjoin_rows::schema::{Schema, merge_ranges, ranges_of};
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::template::RowTemplate;

use crate::columns::ColumnNames;
use crate::job::Job;

/// One side of a join, with its schema. A mapper needs no more than this.
pub struct BoundInput<'a> {
    /// For the side's whole rows, each with its key and its order.
    pub spec: ScanSpec<'a>,
    /// The columns that the join reads, if the job is known.
    pub needed: Option<Schema>,
    /// Whether the output is known to need its rows in byte order of the key.
    pub sorted: bool,
}

impl<'a> BoundInput<'a> {
    /// A side of a join about which nothing else is known.
    pub fn new(side: Side, layout: &'a Layout, key_options: &'a KeyOptions) -> Result<Self> {
        let mut spec = ScanSpec::whole_rows(side, layout, key_options)?;
        if side == Side::Right
            && let Some(order_by) = &key_options.order_by
        {
            spec.schema.order = Some(order_by.resolve(layout)?);
        }
        Ok(Self { spec, needed: None, sorted: false })
    }

    /// A side of `job`.
    pub fn of_job(job: &'a Job, side: Side) -> Result<Self> {
        let mut spec = Self::new(side, &job.layouts[side], &job.key_options)?.spec;
        spec.filters = &job.filters[side];
        let mut needed = spec.schema.clone();
        if job.output_options.how.shows(side) {
            spec.fills_table = job.output_options.format.is_table();
        } else {
            needed.selected = Some(Vec::new());
        }
        Ok(Self { spec, needed: Some(needed), sorted: job.sorted })
    }
}

/// A job that is ready to run.
pub struct BoundJob<'a> {
    pub job: &'a Job,
    pub inputs: Sides<BoundInput<'a>>,
    /// Absent if the output is `text`, which has no cells.
    table: Option<TableEncoding>,
    template: RowTemplate,
}

impl<'a> BoundJob<'a> {
    pub fn new(job: &'a Job) -> Result<Self> {
        let options = &job.output_options;
        let inputs = Sides::try_new(|side| BoundInput::of_job(job, side))?;
        let schemas = Sides::new(|side| &inputs[side].spec.schema);
        let table = if options.format.is_table() {
            Some(TableEncoding::new(schemas, options)?)
        } else {
            None
        };
        let template = template(table.as_ref(), options)?;
        Ok(Self { job, inputs, table, template })
    }

    /// The output's first line, or nothing.
    pub fn header(&self) -> &[u8] {
        self.table.as_ref().map_or(b"", |table| table.header.bytes())
    }

    pub fn template(&self) -> &RowTemplate {
        &self.template
    }

    /// For a side's keys, and its part of each output row.
    pub fn scan_spec(&self, side: Side) -> ScanSpec<'a> {
        self.for_output(self.inputs[side].spec.clone())
    }

    /// Gives `spec` the label and the payload that the output needs. It is the spec of one of the
    /// `inputs`, or that of the same rows after a shuffle, when they may have fewer columns.
    pub fn for_output(&self, spec: ScanSpec<'a>) -> ScanSpec<'a> {
        let (kind, side) = (self.job.output_options.how, spec.side);
        // A pair shows the key as the left side spells it, so the right side needs a label only
        // for the rows that it contributes alone.
        let shows_label = match side {
            Side::Left => kind.shows(side),
            Side::Right => kind.ever_keeps_alone(side),
        };
        let label = match &self.table {
            _ if !shows_label => Label::Key,
            None => Label::AsWritten,
            Some(table) => Label::Cells {
                encoding: table.key.clone(),
                is_whole_row: Side::BOTH.iter().all(|&side| table.names.values[side].is_empty()),
            },
        };
        let payload = match &self.table {
            _ if !kind.shows(side) => Payload::Fields(Vec::new()),
            None => text_payload(side, &spec.schema),
            Some(table) => Payload::Cells {
                columns: ranges_of(&spec.schema.value_columns()),
                encoding: table.values[side].clone(),
            },
        };
        ScanSpec { label, payload, ..spec }
    }
}

/// How the cells of a CSV, TSV or JSON output are written.
struct TableEncoding {
    names: ColumnNames,
    header: Buffer,
    key: CellEncoding,
    values: Sides<CellEncoding>,
}

impl TableEncoding {
    fn new(schemas: Sides<&Schema>, options: &OutputOptions) -> Result<Self> {
        let (names, format) = (ColumnNames::new(schemas, options.how), options.format);
        // Names that were all made up are not worth a header.
        let has_header = schemas.left.names.is_some() || schemas.right.names.is_some();
        Ok(Self {
            header: if has_header { format.header(&names.all())? } else { Buffer::default() },
            key: CellEncoding::new(format, &names.key)?.at_row_start(),
            values: Sides::try_new(|side| CellEncoding::new(format, &names.values[side]))?,
            names,
        })
    }
}

/// A side's value in `text` output. Unless columns are selected, that is a left row without its
/// key, or a whole right row.
pub fn text_payload(side: Side, schema: &Schema) -> Payload {
    match (&schema.selected, side) {
        (Some(selected), _) => Payload::Fields(merge_ranges(selected.iter().cloned())),
        (None, Side::Left) => Payload::Fields(schema.all_but_key()),
        (None, Side::Right) => Payload::Row,
    }
}

/// What stands before each side's part of a row, and in its place if the row has no match there.
fn template(table: Option<&TableEncoding>, options: &OutputOptions) -> Result<RowTemplate> {
    let mut template = RowTemplate { end: options.format.row_end().into(), ..Default::default() };
    for side in Side::BOTH {
        let (before, fill) = (&mut template.before[side], &mut template.fill[side]);
        match table {
            Some(table) if !table.names.values[side].is_empty() => {
                before.push_byte(options.format.cell_separator());
                *fill = table.values[side].encode(repeat(&options.fill))?;
            }
            None if options.how.gives_pairs() => {
                before.extend(if side == Side::Left { b"\t" } else { &options.value_separator });
                fill.extend(&options.fill);
            }
            None if options.how.shows(side) => before.push_byte(b'\t'),
            _ => {}
        }
    }
    Ok(template)
}

/// Calls `visit` with the key and the row for each of `rows`, as far as they can be read.
pub fn visit_sample(
    job: &Job,
    side: Side,
    rows: &[u8],
    visit: impl FnMut(&[u8], &[u8]),
) -> Result<()> {
    // The order is checked so that the sample leaves out the rows that the join would reject for it.
    let spec = BoundInput::new(side, &job.layouts[side], &job.key_options)?.spec;
    Parser::new(&ScanSpec { order_encoding: OrderEncoding::CheckOnly, ..spec })?
        .sample(rows, visit);
    Ok(())
}

//! A job with its columns resolved: what to scan of each side, and how to write the output.
//!
//! The scanners turn each row into its finished part of an output row, and the join only puts
//! those parts together by a template. Binding is what makes the parts and the template fit.

use mrjoin_formats::options::{KeyOptions, OutputOptions};
use mrjoin_formats::text::layout::Layout;
use mrjoin_formats::text::parse::{Label, OrderEncoding, Parser, Payload, ScanSpec};
use mrjoin_rows::Result;
use mrjoin_rows::schema::{Schema, merge_ranges};
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::template::RowTemplate;

use crate::job::Job;
use crate::table::TableEncoding;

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
        let (table, template) = if options.format.is_table() {
            let (table, template) = TableEncoding::new(
                schemas,
                Sides::new(|side| job.layouts[side].types.is_some()),
                options,
            )?;
            (Some(table), template)
        } else {
            (None, text_template(options))
        };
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
            Some(table) => table.label.clone(),
        };
        let payload = match &self.table {
            _ if !kind.shows(side) => Payload::Fields(Vec::new()),
            None => text_payload(side, &spec.schema),
            Some(table) => table.payload(side, &spec.schema),
        };
        ScanSpec { label, payload, ..spec }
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

/// What stands before each side's part of a `text` row, and in its place if there is no match.
fn text_template(options: &OutputOptions) -> RowTemplate {
    let mut template = RowTemplate { end: "\n".into(), ..RowTemplate::default() };
    for side in Side::BOTH {
        if options.how.gives_pairs() {
            template.before[side].extend(if side == Side::Left {
                b"\t"
            } else {
                &options.value_separator
            });
            template.fill[side].extend(&options.fill);
        } else if options.how.shows(side) {
            template.before[side].push_byte(b'\t');
        }
    }
    template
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

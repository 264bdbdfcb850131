//! How the rows of a CSV, TSV or JSON output are made from what the scans give.
//!
//! The usual order of columns is the key, the left side's and the right side's. Each of those is
//! then one run of finished cells, which is the fastest to write. Any other order is an
//! [`Arrangement`] of shorter stretches.

use mrjoin_formats::options::{ColumnSource, OutputColumn, OutputFormat, OutputOptions};
use mrjoin_formats::text::output::CellEncoding;
use mrjoin_formats::text::parse::{Label, Payload};
use mrjoin_rows::bytes::Buffer;
use mrjoin_rows::schema::{Schema, ranges_of};
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::strings::Text;
use mrjoin_rows::template::{Arrangement, RowTemplate, Step, StepSource, Stretch};
use mrjoin_rows::{Result, ensure};

use crate::columns::{key_parts, usual_columns};

pub struct TableEncoding {
    pub header: Buffer,
    pub label: Label,
    /// Each side's stretches: how many cells each has, and how they are written.
    stretches: Sides<Vec<(usize, CellEncoding)>>,
    /// Whether a side's selected columns are all written, and not only those outside its key.
    writes_selection: bool,
    is_typed: Sides<bool>,
}

impl TableEncoding {
    pub fn new(
        schemas: Sides<&Schema>,
        is_typed: Sides<bool>,
        options: &OutputOptions,
    ) -> Result<(Self, RowTemplate)> {
        let columns = match &options.columns {
            Some(columns) => check(columns, schemas, options).map(|()| columns.clone())?,
            None => usual_columns(schemas, options.how),
        };
        // Names that were all made up are not worth a header.
        let has_names = Side::BOTH.iter().any(|&side| schemas[side].names.is_some())
            || columns.iter().any(|it| it.is_renamed);
        let mut table = Self {
            header: if has_names {
                options.format.header(&names_of(&columns))?
            } else {
                Buffer::default()
            },
            label: Label::Key,
            stretches: Sides::default(),
            writes_selection: options.columns.is_some(),
            is_typed,
        };
        let mut template =
            RowTemplate { end: options.format.row_end().into(), ..RowTemplate::default() };
        let key_parts = key_parts(schemas);
        if is_in_usual_order(&columns, key_parts) {
            table.lay_out(&columns, key_parts, options, &mut template)?;
        } else {
            template.arrangement = Some(table.arrange(&columns, key_parts, options)?);
        }
        Ok((table, template))
    }

    /// For the rows of `side`, whose columns `schema` describes.
    pub fn payload(&self, side: Side, schema: &Schema) -> Payload {
        let mut columns = match &schema.selected {
            Some(selected) if self.writes_selection => selected.iter().cloned().flatten().collect(),
            _ => schema.value_columns(),
        };
        let mut payloads = Vec::new();
        for (cells, encoding) in &self.stretches[side] {
            let own: Vec<_> = columns.drain(..*cells).collect();
            payloads.push(Payload::Cells { columns: ranges_of(&own), encoding: encoding.clone() });
        }
        if payloads.len() == 1 { payloads.remove(0) } else { Payload::Stretches(payloads) }
    }

    fn lay_out(
        &mut self,
        columns: &[OutputColumn],
        key_parts: usize,
        options: &OutputOptions,
        template: &mut RowTemplate,
    ) -> Result<()> {
        let (key, values) = columns.split_at(key_parts);
        let encoding = CellEncoding::new(options.format, &names_of(key))?.at_row_start();
        self.label = Label::Cells {
            encoding,
            is_whole_row: values.is_empty() && options.format != OutputFormat::Parquet,
        };
        for side in Side::BOTH {
            let own = values.iter().filter(|column| side_of(column) == Some(side));
            let names: Vec<_> = own.map(|column| column.name.clone()).collect();
            let encoding = CellEncoding::new(options.format, &names)?;
            if !names.is_empty() {
                template.before[side].push_byte(options.format.cell_separator());
                template.fill[side] =
                    encoding.encode_missing(&options.fill, self.is_typed[side])?;
            }
            self.stretches[side].push((names.len(), encoding));
        }
        Ok(())
    }

    fn arrange(
        &mut self,
        columns: &[OutputColumn],
        key_parts: usize,
        options: &OutputOptions,
    ) -> Result<Arrangement> {
        let format = options.format;
        let runs: Vec<_> = columns
            .chunk_by(|one, next| side_of(one).is_some() && side_of(one) == side_of(next))
            .collect();
        let mut arrangement = Arrangement::default();
        for run in &runs {
            let mut encoding = CellEncoding::new(format, &names_of(run))?;
            let mut before = Buffer::default();
            if arrangement.steps.is_empty() {
                encoding = encoding.at_row_start();
            } else {
                before.push_byte(format.cell_separator());
            }
            before.extend(encoding.take_first_prefix().bytes());
            let source = match run[0].source {
                ColumnSource::Key(index) => {
                    self.label = Label::Stretches(format);
                    StepSource::Label(Stretch { index, count: key_parts })
                }
                ColumnSource::Cell(side, _) => {
                    let count = runs.iter().filter(|run| side_of(&run[0]) == Some(side)).count();
                    let stretch = Stretch { index: self.stretches[side].len(), count };
                    let fill = encoding.encode_missing(&options.fill, self.is_typed[side])?;
                    self.stretches[side].push((run.len(), encoding));
                    StepSource::Value(side, stretch, fill)
                }
                ColumnSource::Indicator => {
                    let cell = |word: &str| encoding.encode([&Text::from(word)]);
                    StepSource::Indicator {
                        both: cell("both")?,
                        alone: Sides { left: cell("left")?, right: cell("right")? },
                    }
                }
            };
            arrangement.steps.push(Step { before, source });
        }
        // Even a side that shows nothing tells its scan the format, in which its label is written.
        for side in Side::BOTH {
            if self.stretches[side].is_empty() {
                self.stretches[side].push((0, CellEncoding::new(format, &[])?));
            }
        }
        arrangement.blank = format.blank_row().into();
        Ok(arrangement)
    }
}

fn names_of(columns: &[OutputColumn]) -> Vec<Text> {
    columns.iter().map(|column| column.name.clone()).collect()
}

fn side_of(column: &OutputColumn) -> Option<Side> {
    if let ColumnSource::Cell(side, _) = column.source { Some(side) } else { None }
}

fn is_in_usual_order(columns: &[OutputColumn], key_parts: usize) -> bool {
    let Some((key, values)) = columns.split_at_checked(key_parts) else { return false };
    let sides: Option<Vec<_>> =
        values.iter().map(|column| Some(side_of(column)? as usize)).collect();
    key.iter().enumerate().all(|(part, column)| column.source == ColumnSource::Key(part))
        && sides.is_some_and(|sides| sides.is_sorted())
}

/// The columns come from a job file, which may have been edited.
fn check(columns: &[OutputColumn], schemas: Sides<&Schema>, options: &OutputOptions) -> Result<()> {
    const MISFIT: &str =
        "the job's output columns do not fit its layouts; write it again with `mrjoin job`";
    ensure!(!columns.is_empty(), MISFIT);
    let mut selected =
        Sides::new(|side| schemas[side].selected.iter().flatten().cloned().flatten());
    for column in columns {
        match column.source {
            ColumnSource::Key(part) => {
                ensure!(Side::BOTH.iter().all(|&side| part < schemas[side].key.len()), MISFIT)
            }
            ColumnSource::Cell(side, at) => {
                ensure!(options.how.shows(side) && selected[side].next() == Some(at), MISFIT)
            }
            ColumnSource::Indicator => {}
        }
    }
    let is_closed = |side: Side| schemas[side].used_columns().is_some();
    ensure!(is_closed(Side::Left) && is_closed(Side::Right), MISFIT);
    Ok(())
}

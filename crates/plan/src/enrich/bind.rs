//! An enrichment that is ready to run: what to scan of each table, and how the engine uses that.
//!
//! A row's label holds the operands that look-ups need of it, and its value the stretches of
//! finished cells that it adds to the output.

use mrjoin_engine::enrich::{AsOf, EnrichSpec, Field, LookupSpec, RangeSpec, Rule};
use mrjoin_formats::options::KeyOptions;
use mrjoin_formats::text::key::scale::Scale;
use mrjoin_formats::text::output::CellEncoding;
use mrjoin_formats::text::parse::{Label, Operand, Payload, ScanSpec, missing_operands};
use mrjoin_rows::Result;
use mrjoin_rows::bytes::{Buffer, Separator};
use mrjoin_rows::schema::ranges_of;
use mrjoin_rows::side::Side;
use mrjoin_rows::template::{Stretch, push_stretches};

use super::job::{Column, EnrichJob, LookupJob, RangeJob, RangeRule, TableJob};

const AS_WRITTEN: &KeyOptions = &KeyOptions {
    ignore_case: false,
    ignore_leading_zeros: false,
    nulls_equal: false,
    order_by: None,
};

pub struct BoundEnrichment<'a> {
    job: &'a EnrichJob,
    pub spec: EnrichSpec,
    /// The output's first line, or nothing.
    pub header: Buffer,
    /// For each table, what its labels hold, and the stretches of its values.
    operands: Vec<Vec<Operand>>,
    payloads: Vec<Vec<Payload>>,
}

impl<'a> BoundEnrichment<'a> {
    pub fn new(job: &'a EnrichJob) -> Result<Self> {
        let (format, tables) = (job.format, job.tables.len());
        let (mut payloads, mut fills) = (vec![Vec::new(); tables], vec![Vec::new(); tables]);
        let runs: Vec<_> = job.columns.chunk_by(|one, next| one.1.table == next.1.table).collect();
        let mut steps = Vec::new();
        for run in &runs {
            let input = run[0].1.table;
            let (names, columns): (Vec<_>, Vec<_>) =
                run.iter().map(|(name, it)| (name.clone(), it.column)).unzip();
            let mut encoding = CellEncoding::new(format, &names)?;
            if steps.is_empty() {
                encoding = encoding.at_row_start();
            }
            let (separator, is_last) = ([format.cell_separator()], steps.len() + 1 == runs.len());
            let after =
                Separator::new(if is_last { format.row_end().as_bytes() } else { &separator });
            let count = runs.iter().filter(|run| run[0].1.table == input).count();
            let field = Field { input, stretch: Stretch { index: payloads[input].len(), count } };
            steps.push((field, after.expect("it has a byte or two")));
            fills[input].push(
                encoding.encode_missing(&job.fill, job.tables[input].layout.types.is_some())?,
            );
            payloads[input].push(Payload::Cells { columns: ranges_of(&columns), encoding });
        }

        let mut operands = vec![Vec::new(); tables];
        for (table, operand) in job.lookups.iter().flat_map(operands_of) {
            operands[table].push(operand);
        }
        // The operands come again in the same order, and each gets its place in its table's label.
        let (mut placed, mut lookups) = (vec![0; tables], Vec::new());
        for (lookup, table) in job.lookups.iter().zip(1..) {
            let mut fields = operands_of(lookup).into_iter().map(|(input, _)| {
                placed[input] += 1;
                Field {
                    input,
                    stretch: Stretch { index: placed[input] - 1, count: operands[input].len() },
                }
            });
            let key = fields.by_ref().take(lookup.key.len()).collect();
            let range =
                lookup.range.as_ref().map(|range| range_spec(range, &fields.collect::<Vec<_>>()));
            let mut fill = Buffer::default();
            push_stretches(fills[table].iter().map(Buffer::piece), &mut fill);
            let disputes = lookup
                .disputes
                .iter()
                .map(|it| (bstr::join(",", it.key.iter().map(|it| &it[..])), it.message.clone()));
            lookups.push(LookupSpec {
                name: job.tables[table].name.clone(),
                key,
                range: range.transpose()?,
                required: lookup.required,
                many: lookup.many,
                absent: [missing_operands(&operands[table]), fill],
                disputes: disputes.collect(),
            });
        }

        let names: Vec<_> = job.columns.iter().map(|(name, _)| name.clone()).collect();
        let header = if job.has_header { format.header(&names)? } else { Buffer::default() };
        let spec = EnrichSpec { lookups, steps, blank: format.blank_row().into() };
        Ok(Self { job, spec, header, operands, payloads })
    }

    pub fn scan_spec(&self, table: usize) -> Result<ScanSpec<'a>> {
        let TableJob { layout, filters, .. } = &self.job.tables[table];
        let key_options =
            table.checked_sub(1).map_or(AS_WRITTEN, |at| &self.job.lookups[at].key_options);
        Ok(ScanSpec {
            has_sided_flags: false,
            filters,
            label: match &self.operands[table][..] {
                [] => Label::Key,
                operands => Label::Operands(operands.to_vec()),
            },
            payload: match &self.payloads[table][..] {
                [] => Payload::Fields(Vec::new()),
                [only] => only.clone(),
                several => Payload::Stretches(several.to_vec()),
            },
            fills_table: true,
            ..ScanSpec::whole_rows(
                if table == 0 { Side::Right } else { Side::Left },
                layout,
                key_options,
            )?
        })
    }
}

/// All that `lookup` reads, each with its table: the key's parts, the value, and the table's own positions.
fn operands_of(lookup: &LookupJob) -> Vec<(usize, Operand)> {
    let mut operands = Vec::new();
    for (Column { table, column }, key_type) in lookup.key.iter().cloned() {
        let (options, is_composite) = (lookup.key_options.clone(), lookup.key.len() > 1);
        operands.push((table, Operand::KeyPart { column, key_type, options, is_composite }));
    }
    if let Some(range) = &lookup.range {
        for (Column { table, column }, scale) in
            [&range.value].into_iter().chain(range.own_columns()).cloned()
        {
            operands.push((table, Operand::Position { column, scale }));
        }
    }
    operands
}

/// `fields` are where the value and the table's own positions are.
fn range_spec(range: &RangeJob, fields: &[Field]) -> Result<RangeSpec> {
    let scale: Scale = range.value.1.clone();
    let rule = match &range.rule {
        RangeRule::AsOf { direction, tolerance } => {
            let tolerance =
                tolerance.as_ref().map_or(Ok(u128::MAX), |flag| scale.distance(flag))?;
            Rule::AsOf(AsOf { direction: *direction, tolerance })
        }
        RangeRule::Between { .. } => Rule::Between(fields[2].stretch),
    };
    let show = Box::new(move |position| scale.show(position));
    Ok(RangeSpec { position: fields[0], start: fields[1].stretch, rule, show })
}

//! The columns of a Parquet output, and the sink that encodes rows into them.

use std::sync::Arc;

use mrjoin_formats::options::{ColumnSource, OutputColumn};
use mrjoin_formats::types::CellType;
use mrjoin_rows::Result;
use mrjoin_rows::resources::Resources;
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::sink::Sink;
use mrjoin_warehouse::parquet::{Column, ParquetOutput, ParquetSink};

use crate::columns::usual_columns;
use crate::job::Job;
use crate::plan::{Join, Plan, Stage};

/// Calls `write` with a sink for the rows of `stage`, which `write` must finish. That is `sink`
/// itself, unless the rows are to become Parquet.
pub fn with_encoder<T>(
    plan: &Plan,
    stage: &Stage,
    sink: &mut dyn Sink,
    resources: &Resources,
    write: impl FnOnce(&mut dyn Sink) -> Result<T>,
) -> Result<T> {
    let Some(output) = output_of(plan, stage)? else { return write(sink) };
    let written = write(&mut ParquetSink::new(output, sink, resources)?)?;
    sink.finish()?;
    Ok(written)
}

/// None unless `stage` writes Parquet.
pub(super) fn output_of(plan: &Plan, stage: &Stage) -> Result<Option<Arc<ParquetOutput>>> {
    // A stored chunk says whether it may have nulls, so it can be copied only into a column that agrees.
    let is_required = |input: usize, column| {
        plan.inputs[input].format.typed().is_some_and(|it| it.is_required(column))
    };
    let columns = match (stage.join(), stage.enrich()) {
        _ if !stage.writes_parquet() => return Ok(None),
        (Some(Join { job, inputs, method, .. }), _) => {
            let (probe, keys) = (
                method.build_side().other(),
                Sides::try_new(|side| job.layouts[side].key_columns())?,
            );
            let has_probe_row = !job.output_options.how.ever_keeps_alone(probe.other());
            let typed = |OutputColumn { name, source, .. }| {
                let is_required = has_probe_row
                    && match source {
                        ColumnSource::Cell(side, column) => {
                            side == probe && is_required(inputs[side], column)
                        }
                        ColumnSource::Key(part) => Side::BOTH.iter().all(|&side| {
                            keys[side].get(part).is_some_and(|&it| is_required(inputs[side], it))
                        }),
                        ColumnSource::Indicator => false,
                    };
                Column { name, cell_type: type_of(job, source), is_required }
            };
            columns_of(job)?.into_iter().map(typed).collect()
        }
        (_, enrich) => {
            let job = &enrich.expect("only joins and enrichments write tables").job;
            let columns = job.columns.iter().map(|(name, from)| Column {
                name: name.clone(),
                cell_type: job.tables[from.table].layout.cell_type(from.column).cloned(),
                is_required: from.table == 0 && is_required(0, from.column),
            });
            columns.collect()
        }
    };
    ParquetOutput::new(columns, plan.compression).map(Some)
}

pub(super) fn columns_of(job: &Job) -> Result<Vec<OutputColumn>> {
    let schemas = Sides::try_new(|side| job.layouts[side].schema())?;
    let usual = || usual_columns(Sides::new(|side| &schemas[side]), job.output_options.how);
    Ok(job.output_options.columns.clone().unwrap_or_else(usual))
}

/// None for text.
fn type_of(job: &Job, source: ColumnSource) -> Option<CellType> {
    let how = job.output_options.how;
    match source {
        ColumnSource::Cell(side, column) => job.layouts[side].cell_type(column).cloned(),
        ColumnSource::Indicator => Some(CellType::String),
        // A key is the left side's, apart from that of a right row which stands alone.
        ColumnSource::Key(part) => {
            let types = Sides::new(|side| job.layouts[side].key_cell_type(part));
            match (how.shows(Side::Left), how.ever_keeps_alone(Side::Right)) {
                (true, true) => Some(types.left?.widen(types.right?)),
                (true, false) => types.left.cloned(),
                (false, _) => types.right.cloned(),
            }
        }
    }
}

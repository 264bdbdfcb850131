//! Packed rows without the columns that the join has no use for.

use std::collections::BTreeSet;
use std::ops::Range;

use mrjoin_formats::options::{KeyOptions, OrderBy};
use mrjoin_formats::text::layout::Layout;
use mrjoin_formats::text::select::{OPEN, Selector};
use mrjoin_plan::job::Job;
use mrjoin_rows::side::Side;
use mrjoin_rows::{Context, Result, ok};

use crate::wire::splits_again;

/// Each packed line lists its columns, so a longer list would not pay.
const MOST_COLUMNS: usize = 200;

/// The columns that a mapper should keep, rising, or None for whole rows.
pub(crate) fn kept_columns(job: &Job, side: Side) -> Result<Option<Vec<usize>>> {
    let layout = &job.layouts[side];
    let Some(shown) = shown_columns(job, side)?.filter(|_| splits_again(layout)) else {
        return Ok(None);
    };
    // A row goes on starting as it did, since a byte-order mark is special there.
    let mut kept = BTreeSet::from([0]);
    kept.extend(shown.into_iter().chain(layout.key_columns()?).chain(order_column(job, side)?));
    let is_narrower = Some(kept.len()) < layout.width && kept.len() <= MOST_COLUMNS;
    Ok(is_narrower.then(|| kept.into_iter().collect()))
}

/// `columns` with neighbours merged.
pub(crate) fn ranges(columns: &[usize]) -> Vec<Range<usize>> {
    let runs = columns.chunk_by(|one, next| one + 1 == *next);
    runs.map(|run| run[0]..run[0] + run.len()).collect()
}

/// How to read rows of `side` that have only the columns `kept`, or are whole.
pub(crate) fn reading(
    job: &Job,
    side: Side,
    kept: Option<&[usize]>,
) -> Result<(Layout, KeyOptions)> {
    let Some(kept) = kept else { return Ok((job.layouts[side].clone(), job.key_options.clone())) };
    let lacking = || {
        format!(
            "{}-mapper's job file left out columns that this join needs; give every command the same --job",
            side.singular()
        )
    };
    let select = |columns: &[usize]| {
        let number = |column| Some((kept.iter().position(|it| it == column)? + 1).to_string());
        let numbers = columns.iter().map(number).collect::<Option<Vec<_>>>();
        ok(Selector((&numbers.with_context(lacking)?.join(",")).into()))
    };
    let (layout, shown) = (&job.layouts[side], shown_columns(job, side)?.with_context(lacking)?);
    let columns = (!shown.is_empty()).then(|| select(&shown)).transpose()?;
    let layout = layout.narrowed(kept.len(), select(&layout.key_columns()?)?, columns);
    let order_by = job.key_options.order_by.clone().zip(order_column(job, side)?);
    let order_by = order_by.map(|(it, at)| ok(OrderBy { column: select(&[at])?, ..it }));
    Ok((layout, KeyOptions { order_by: order_by.transpose()?, ..job.key_options.clone() }))
}

/// None if the output takes all that a row may have, or all from some column on.
fn shown_columns(job: &Job, side: Side) -> Result<Option<Vec<usize>>> {
    if !job.output_options.how.shows(side) {
        return Ok(Some(Vec::new()));
    }
    let selected = job.layouts[side].selected_columns()?;
    let closed = selected.filter(|ranges| ranges.iter().all(|range| range.end != OPEN));
    Ok(closed.map(|ranges| ranges.into_iter().flatten().collect()))
}

fn order_column(job: &Job, side: Side) -> Result<Option<usize>> {
    let order_by = job.key_options.order_by.as_ref().filter(|_| side == Side::Right);
    order_by.map(|it| it.resolve(&job.layouts.right)).transpose()
}

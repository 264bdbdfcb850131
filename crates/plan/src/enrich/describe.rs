//! A look-up in a few words, for the summary and for `explain`.

use mrjoin_rows::strings::printable;

use super::job::{Column, EnrichJob, RangeRule};
use crate::describe::{describe, describe_column, describe_reading};

/// How a table is read.
pub fn describe_table(job: &EnrichJob, table: usize) -> String {
    let has_key = table.checked_sub(1).is_some_and(|lookup| !job.lookups[lookup].key.is_empty());
    let layout = &job.tables[table].layout;
    if has_key { describe(layout) } else { describe_reading(layout) }
}

/// What the rows are looked up by.
pub fn describe_lookup(job: &EnrichJob, lookup: usize) -> String {
    let name = |Column { table, column }: Column| {
        describe_column(&job.tables[table].layout.names().unwrap_or_default(), column)
    };
    let (lookup, mut parts) = (&job.lookups[lookup], Vec::new());
    for (column, key_type) in &lookup.key {
        let reading =
            if key_type.is_by_value() { format!(" as {key_type}") } else { String::new() };
        parts.push(name(*column) + &reading);
    }
    if let Some(range) = &lookup.range {
        let ((value, scale), (start, own_scale)) = (&range.value, &range.start);
        let rule = match &range.rule {
            RangeRule::AsOf { direction, tolerance } => {
                let within = tolerance
                    .as_ref()
                    .map_or(String::new(), |it| format!(", within {}", printable(&**it)));
                format!("as of {} ({own_scale}, {direction}{within})", name(*start))
            }
            RangeRule::Between { end: (end, end_scale) } => {
                format!("between {} and {} ({end_scale})", name(*start), name(*end))
            }
        };
        parts.push(format!("{} ({scale}) {rule}", name(*value)));
    }
    parts.join(" and ")
}

//! What must hold before the output of an enrichment is committed, and what is worth a note.

use mrjoin_engine::counters::JoinStats;
use mrjoin_engine::enrich::LookupStats;
use mrjoin_formats::options::OutputOptions;
use mrjoin_formats::text::layout::Layout;
use mrjoin_formats::text::select::Selector;
use mrjoin_rows::side::Sides;
use mrjoin_rows::units::{counted, grouped};
use mrjoin_rows::{Context, Result, ensure};

use super::job::EnrichJob;
use crate::checks::{examples, list_keys};
use crate::hints::check_spelling;
use crate::job::Job;

/// Fails if rows were lost between two look-ups, or if too many found no match.
pub fn check_lookups(job: &EnrichJob, stats: &JoinStats) -> Result<()> {
    let looked_up = |stats: &LookupStats| stats.matched + stats.unmatched;
    let taken = stats.lookups[1..].iter().map(looked_up).chain([stats.counters.rows_written]);
    for (((lookup, table), stats), taken) in
        job.lookups.iter().zip(&job.tables[1..]).zip(&stats.lookups).zip(taken)
    {
        ensure!(
            stats.passed == taken,
            "the look-up in {} gave {}, but {} came out. Rows were lost or repeated on the way; run \
             again, and check any program or setting that the tasks were given",
            table.name,
            counted(stats.passed, "row"),
            grouped(taken)
        );
        if let Some(limit) = lookup.max_unmatched {
            ensure!(
                limit.allows(stats.unmatched, looked_up(stats)),
                "{}: {} of {} have no match there, and --max-unmatched allows {limit}{}",
                table.name,
                grouped(stats.unmatched),
                counted(looked_up(stats), "row"),
                examples(&stats.unmatched_keys)
            );
        }
    }
    Ok(())
}

/// Notes on the look-ups that many rows missed. It fails if none matched only because keys are
/// spelled differently. `heads` are the first rows of each table.
pub fn note_misses(
    job: &EnrichJob,
    heads: &[Vec<u8>],
    stats: &JoinStats,
    has_key_types: &[bool],
) -> Result<Vec<String>> {
    let mut notes = Vec::new();
    for (at, found) in stats.lookups.iter().enumerate() {
        let name = &job.tables[at + 1].name;
        if found.matched == 0
            && !has_key_types[at]
            && let Some((partner, join)) = as_join(job, at)?
        {
            let mut stats = JoinStats::default();
            stats.unmatched_keys.right.clone_from(&found.unmatched_keys);
            let heads = Sides { left: &heads[at + 1][..], right: &heads[partner][..] };
            check_spelling(&join, heads, &stats).context(name)?;
        }
        if found.unmatched * 9 >= found.matched && !found.unmatched_keys.is_empty() {
            notes.push(format!(
                "note: keys with no match in {name} include {}",
                list_keys(&found.unmatched_keys)
            ));
        }
    }
    Ok(notes)
}

/// The table that a look-up's whole key is from, if there is one, and the join of the two.
fn as_join(job: &EnrichJob, at: usize) -> Result<Option<(usize, Job)>> {
    let lookup = &job.lookups[at];
    let Some(partner) = lookup.key.first().map(|(column, _)| column.table) else { return Ok(None) };
    if lookup.key.iter().any(|(column, _)| column.table != partner) {
        return Ok(None);
    }
    let (columns, key_types): (Vec<_>, _) =
        lookup.key.iter().map(|(it, key_type)| (it.column, key_type.clone())).unzip();
    let mut right =
        Layout { key: Selector::of(&columns), key_types, ..job.tables[partner].layout.clone() };
    right.guesses.disputes.clear();
    let layouts = Sides { left: job.tables[at + 1].layout.clone(), right };
    Ok(Some((partner, Job::new(layouts, lookup.key_options.clone(), OutputOptions::default())?)))
}

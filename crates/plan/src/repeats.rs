//! Tells from a join's counts whether repeated keys have multiplied its rows.
//!
//! In a healthy join one side is a look-up with each key once, and each row of the other gives one
//! pair at most. The look-up may be either side.

use mrjoin_engine::counters::Counters;
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::units::counted;

use crate::plan::Join;

/// A line for the summary, unless the join is healthy.
pub fn note_repeats(join: &Join, counters: &Counters) -> Option<String> {
    let (kind, counts) = (join.job.output_options.how, counters.sides);
    if !kind.gives_pairs() {
        return None;
    }
    let rows = Sides::new(|side| {
        counts[side].read - counts[side].skipped - counts[side].rejected - counts[side].filtered
    });
    // The matches of a side that tasks have copies of are not counted, but are at most its rows.
    let matched = Sides::new(|side| {
        if join.method.copied_side() == Some(side) { rows[side] } else { counts[side].matched }
    });
    let mut pairs = counters.rows_written;
    for side in Side::BOTH.into_iter().filter(|&side| kind.keeps_alone(side, false)) {
        pairs = pairs.saturating_sub(counts[side].unmatched);
    }

    let look_up = if rows.left <= rows.right { Side::Left } else { Side::Right };
    let facts = look_up.other();
    // A few rows that find their partners in a large table of unique keys are healthy too.
    let facts_are_the_look_up = pairs <= matched[look_up] && matched[facts] * 2 <= rows[facts];
    if pairs <= matched[facts] || facts_are_the_look_up {
        return None;
    }
    let keys = if look_up == Side::Left && join.method.build_side() == Side::Left {
        counted(counters.duplicate_keys, "duplicate station key")
    } else {
        format!("duplicate {} keys", look_up.singular())
    };
    Some(format!(
        "note: {keys} made {} of {}; --validate {} shows such keys",
        counted(pairs, "pair"),
        counted(matched[facts], facts.singular()),
        Sides { left: "1:m", right: "m:1" }[look_up]
    ))
}

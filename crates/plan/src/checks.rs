//! What a user can require of a join's keys, and the failures that show the keys at fault.

use std::fmt;
use std::str::FromStr;

use mrjoin_engine::counters::JoinStats;
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::strings::excerpt;
use mrjoin_rows::units::{counted, grouped};
use mrjoin_rows::{Context, Error, Result, ensure};
use serde::{Deserialize, Serialize};

const SHOWN_KEYS: usize = 3;

/// What must hold for a join to give any output.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Checks {
    /// Whether each key may occur only once on a side. Missing keys do not count, unless they match.
    pub unique: Sides<bool>,
    /// How many rows of a side may be without a partner.
    pub max_unmatched: Sides<Option<RowLimit>>,
}

/// A limit on some of the rows that take part in a join. It parses from `100` or `2.5%`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum RowLimit {
    /// This many rows.
    Rows(u64),
    /// This many in a hundred.
    Percent(f64),
}

impl RowLimit {
    /// Whether `some` of `all` rows are within it.
    pub(crate) fn allows(self, some: u64, all: u64) -> bool {
        match self {
            Self::Rows(most) => some <= most,
            // Dividing gives the very number that a decimal such as 0.7 parses to, where they are equal.
            Self::Percent(most) => some == 0 || (some * 100) as f64 / all as f64 <= most,
        }
    }
}

impl FromStr for RowLimit {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let limit = match text.strip_suffix('%') {
            Some(number) => {
                number.parse().ok().filter(|it| (0.0..=100.0).contains(it)).map(Self::Percent)
            }
            None => text.parse().ok().map(Self::Rows),
        };
        limit.context("give a number of rows, or a share from 0% to 100%")
    }
}

impl fmt::Display for RowLimit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Rows(rows) => write!(f, "{rows}"),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}

/// Fails if `limit` does not allow as many unmatched rows as `side`, which is called `name`, has.
pub(crate) fn check_unmatched(
    side: Side,
    name: &str,
    limit: RowLimit,
    stats: &JoinStats,
) -> Result<()> {
    let counts = stats.counters.sides[side];
    let (unmatched, rows) = (counts.unmatched, counts.matched + counts.unmatched);
    ensure!(
        limit.allows(unmatched, rows),
        "{name}: {} of {} have no {}, and --max-unmatched allows {limit}{}",
        grouped(unmatched),
        counted(rows, side.singular()),
        side.other().singular(),
        examples(&stats.unmatched_keys[side])
    );
    Ok(())
}

/// Fails if the input called `name` has a key twice. `stats` are those of a join that it was the
/// left side of.
pub(crate) fn check_unique(side: Side, name: &str, stats: &JoinStats) -> Result<()> {
    let keys = stats.counters.duplicate_keys;
    ensure!(
        keys == 0,
        "{name}: --validate allows each key once among the {side}, but {} repeated{}",
        counted(keys, "key") + if keys == 1 { " is" } else { " are" },
        examples(&stats.repeated_keys)
    );
    Ok(())
}

/// The first few different ones of `keys`.
pub fn first_keys(keys: &[Vec<u8>]) -> Vec<Vec<u8>> {
    let mut first = Vec::new();
    for key in keys {
        if first.len() < SHOWN_KEYS && !first.contains(key) {
            first.push(key.clone());
        }
    }
    first
}

/// The first few of `keys`, for a message.
pub(crate) fn list_keys(keys: &[Vec<u8>]) -> String {
    let show = |key: &Vec<u8>| {
        if key.trim_ascii().is_empty() { "(empty)".to_owned() } else { excerpt(key) }
    };
    first_keys(keys).iter().map(show).collect::<Vec<_>>().join(", ")
}

pub(crate) fn examples(keys: &[Vec<u8>]) -> String {
    if keys.is_empty() { String::new() } else { format!("; the keys include {}", list_keys(keys)) }
}

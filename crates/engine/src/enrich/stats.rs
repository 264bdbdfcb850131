//! What a look-up found, and what follows from a row's number of matches.

use mrjoin_rows::bytes::Piece;
use mrjoin_rows::counts::RowCounts;
use mrjoin_rows::position::Position;
use mrjoin_rows::strings::{excerpt, printable};
use mrjoin_rows::{Result, bail};
use serde::{Deserialize, Serialize};

use super::spec::LookupSpec;
use crate::counters::MAX_SAMPLED_KEY_BYTES;

const SAMPLED_KEYS: usize = 100;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LookupStats {
    /// The table's own rows, as its scan counted them.
    pub table: RowCounts,
    /// How many of them came to where they could be found.
    pub arrived: u64,
    /// The rows that were looked up, and found a match or none.
    pub matched: u64,
    pub unmatched: u64,
    /// The rows that it handed on.
    pub passed: u64,
    /// Some keys that found nothing.
    pub unmatched_keys: Vec<Vec<u8>>,
    /// Whether the table went through a sorter.
    pub was_sorted: bool,
}

impl LookupStats {
    pub fn absorb(&mut self, mut other: Self) {
        self.table += other.table;
        self.arrived += other.arrived;
        self.matched += other.matched;
        self.unmatched += other.unmatched;
        self.passed += other.passed;
        self.unmatched_keys.append(&mut other.unmatched_keys);
        self.unmatched_keys.truncate(SAMPLED_KEYS);
        self.was_sorted |= other.was_sorted;
    }

    /// Counts a row that has this many `matches`, and fails if it may not. Returns whether the
    /// row goes on alone.
    #[inline(always)]
    pub(super) fn count(
        &mut self,
        spec: &LookupSpec,
        key: Piece,
        position: Option<Position>,
        matches: usize,
    ) -> Result<bool> {
        if matches == 0 {
            return self.count_miss(spec, key.bytes());
        }
        if matches > 1 && !spec.many {
            return second_match(spec, key.bytes(), position);
        }
        self.matched += 1;
        self.passed += matches as u64;
        Ok(false)
    }

    fn count_miss(&mut self, spec: &LookupSpec, key: &[u8]) -> Result<bool> {
        if let Some((_, message)) = spec.disputes.iter().find(|(disputed, _)| disputed == key) {
            bail!("{}", printable(message));
        }
        let keys = &mut self.unmatched_keys;
        if keys.len() < SAMPLED_KEYS
            && key.len() <= MAX_SAMPLED_KEY_BYTES
            && !spec.key.is_empty()
            && keys.last().is_none_or(|last| last != key)
        {
            keys.push(key.to_vec());
        }
        self.unmatched += 1;
        self.passed += u64::from(!spec.required);
        Ok(!spec.required)
    }
}

#[cold]
fn second_match(spec: &LookupSpec, key: &[u8], position: Option<Position>) -> Result<bool> {
    let mut wanted = Vec::new();
    if !spec.key.is_empty() {
        wanted.push(format!("the key {}", excerpt(key)));
    }
    wanted.extend(spec.range.as_ref().zip(position).map(|(range, at)| (range.show)(at)));
    bail!(
        "{}: more than one row matches {}; pass --many to get a row for each match, or tell them \
         apart with --on or --where",
        spec.name,
        wanted.join(" at ")
    )
}

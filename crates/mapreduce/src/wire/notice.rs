//! Lines by which a mapper tells the reducers how it read its side, and whether it got to the end.
//!
//! In a pipe, nothing else joins them: the reducer does not see the mappers' flags or exit codes.

use std::collections::HashSet;

use mrjoin_formats::options::KeyOptions;
use mrjoin_formats::text::layout::Layout;
use mrjoin_plan::plan::MAX_BUCKETS;
use mrjoin_rows::partition::{key_field_hash, of_hash};
use mrjoin_rows::side::Side;
use mrjoin_rows::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

pub(crate) const NOTICE_TAG: u8 = b'!';
/// SOH sorts before any key as a byte. Locales ignore it, but put `¤` before digits and letters.
const NOTICE_KEY: &str = "\x01¤¤ mrjoin";

/// How a mapper read its side.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Declaration {
    pub layout: Layout,
    #[serde(rename = "keying")]
    pub key_options: KeyOptions,
    pub buckets: Option<usize>,
    /// Whether packed rows are to come out sorted, as a line per row would by itself.
    pub sorted: bool,
}

impl Declaration {
    /// Whether this is what a reducer assumes of a side that sends no notice. The mapper then
    /// sends none, so that its output is nothing but `key TAB tag TAB value`.
    pub fn is_implied(&self) -> bool {
        let Layout { dialect, key, columns, pads_from, nulls, is_lenient, .. } = &self.layout;
        let usual = Layout::default();
        // If a key's type changes its spelling, the line carries a label, so the reducer need not
        // know the type. But it must check that both sides match by value if one does.
        (dialect.of_cut_rows(), key, columns) == (usual.dialect, &usual.key, &usual.columns)
            && self.layout.names().is_none()
            && pads_from.is_none()
            && nulls.is_none()
            && !is_lenient
            && !self.layout.has_key_by_value()
            && (&self.key_options, self.buckets, self.sorted)
                == (&KeyOptions::default(), None, false)
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Notice {
    /// If `confirms`, a [`Notice::Done`] follows unless the mapper is killed.
    Start {
        side: Side,
        declaration: Box<Declaration>,
        confirms: bool,
    },
    Done {
        side: Side,
    },
    /// A mapper set `rows` malformed rows aside. All mappers together may set aside `limit`.
    Rejected {
        rows: u64,
        limit: u64,
    },
    Failed {
        side: Side,
        error: String,
    },
}

impl Notice {
    /// One line for each of `reducers` reducers, with a key that the partitioner sends there.
    pub fn lines(&self, reducers: usize) -> Vec<u8> {
        let json = serde_json::to_string(self).expect("a notice has only string keys");
        let (mut reached, mut lines) = (HashSet::new(), Vec::new());
        // Hadoop's hash is a polynomial in 31. So keys that end in consecutive numbers in base 31
        // have consecutive hashes, which reach every reducer in turn.
        for number in 0..reducers * 3 {
            let digits = (0..5)
                .rev()
                .map(|place| char::from(b'A' + (number / 31usize.pow(place) % 31) as u8));
            let key = format!("{NOTICE_KEY} {}", digits.collect::<String>());
            if reached.insert(of_hash(key_field_hash(key.as_bytes()), reducers)) {
                lines.extend(format!("{key}\t{}\t{json}\n", char::from(NOTICE_TAG)).as_bytes());
            }
        }
        lines
    }

    pub fn parse(json: &[u8]) -> Result<Self> {
        let notice = serde_json::from_slice(json)
            .context("a mapper's notice is damaged, or from another version of mrjoin")?;
        if let Self::Start { declaration, .. } = &notice {
            declaration.layout.check()?;
            ensure!(
                declaration.buckets.is_none_or(|count| (1..=MAX_BUCKETS).contains(&count)),
                "bad bucket count"
            );
        }
        Ok(notice)
    }
}

/// The line that makes the reducer fail when a shell has hidden a mapper's failure.
pub fn failure_line(side: Side, error: &str) -> Vec<u8> {
    Notice::Failed { side, error: error.to_owned() }.lines(1)
}

#[cfg(test)]
mod tests {
    use bstr::ByteSlice;

    use super::*;

    #[test]
    fn a_notice_reaches_every_reducer_once() {
        for reducers in [1, 2, 7, 31, 961, 5000] {
            let lines = Notice::Done { side: Side::Right }.lines(reducers);
            let keys = lines.lines().map(|line| line.split_str("\t").next().unwrap());
            let mut reached: Vec<_> =
                keys.map(|key| of_hash(key_field_hash(key), reducers)).collect();
            reached.sort_unstable();
            assert_eq!(reached, (0..reducers).collect::<Vec<_>>());
        }
    }
}

//! The oracle: a join that compares every station with every record.

use std::collections::HashMap;

use mrjoin_rows::side::{JoinKind, Side, Sides};

use crate::oracle::tables::{Case, Key, Row};

/// One row of the result.
pub struct Joined<'a> {
    pub key: Option<Key>,
    pub pair: Sides<Option<&'a Row>>,
}

/// What a join must give, in whatever form it is read and written.
pub struct Answer<'a> {
    pub case: &'a Case,
    pub rows: Vec<Joined<'a>>,
    pub matched: Sides<u64>,
    pub unmatched: Sides<u64>,
    /// The number of keys that several stations have.
    pub duplicate_keys: u64,
}

impl<'a> Answer<'a> {
    pub fn of(case: &'a Case) -> Self {
        use JoinKind::*;

        let how = case.output_options.how;
        let tables = Sides::new(|side| &case.tables[side].rows);
        let keys: Sides<Vec<_>> =
            Sides::new(|side| tables[side].iter().map(|row| case.key(side, row)).collect());
        let mut has_match = Sides::new(|side| vec![false; tables[side].len()]);
        let mut rows = Vec::new();
        for (station, key) in keys.left.iter().enumerate().filter(|(_, key)| key.is_some()) {
            for (record, other) in keys.right.iter().enumerate() {
                if key != other {
                    continue;
                }
                (has_match.left[station], has_match.right[record]) = (true, true);
                if matches!(how, Inner | Left | Right | Full) {
                    let (left, right) = (&tables.left[station], &tables.right[record]);
                    let pair = Sides { left: Some(left), right: Some(right) };
                    rows.push(Joined { key: key.clone(), pair });
                }
            }
        }
        for side in Side::BOTH {
            for (at, row) in tables[side].iter().enumerate() {
                let stands_alone = match (side, has_match[side][at]) {
                    (Side::Left, true) => how == LeftSemi,
                    (Side::Right, true) => how == RightSemi,
                    (Side::Left, false) => matches!(how, Left | Full | LeftAnti),
                    (Side::Right, false) => matches!(how, Right | Full | RightAnti),
                };
                if stands_alone {
                    let pair = Sides::new(|of| (of == side).then_some(row));
                    rows.push(Joined { key: keys[side][at].clone(), pair });
                }
            }
        }

        let count = |side, wanted| has_match[side].iter().filter(|&&it| it == wanted).count();
        let mut uses = HashMap::<_, u64>::new();
        for key in keys.left.iter().flatten() {
            *uses.entry(key).or_default() += 1;
        }
        Self {
            case,
            rows,
            matched: Sides::new(|side| count(side, true) as u64),
            unmatched: Sides::new(|side| count(side, false) as u64),
            duplicate_keys: uses.values().filter(|&&count| count > 1).count() as u64,
        }
    }

    /// Whether some rows match and some are written, so that the case puts a join to the test.
    pub fn has_matches(&self) -> bool {
        self.matched.left > 0 && !self.rows.is_empty()
    }
}

//! Counts the keys that two samples share as written, and only once they are folded.

use std::borrow::Cow;

use foldhash::HashMap;
use mrjoin_formats::text::key::sample::Column;
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::strings::excerpt;

/// How the sides' keys compare once they have been folded.
#[derive(Default)]
pub struct Overlap {
    /// Folded keys that both sides have in some one spelling, and only in different ones.
    pub exact: usize,
    pub near: usize,
    example: Option<Sides<String>>,
    /// Whether two keys of one side fold into one.
    pub collides: bool,
    /// How many different keys each side has.
    pub keys: Sides<usize>,
}

/// The spellings of one folded key.
#[derive(Default)]
struct Group<'a> {
    first: Sides<Option<&'a [u8]>>,
    /// The stations' further ones.
    others: Vec<&'a [u8]>,
    is_exact: bool,
}

impl Overlap {
    /// `fold` gives a cell's spelling for the comparison, and what that folds into.
    pub fn new<'a>(
        cells: &'a Sides<Column>,
        fold: impl Fn(Side, &'a [u8]) -> Option<(&'a [u8], Cow<'a, [u8]>)>,
    ) -> Self {
        let rows = cells.left.len() + cells.right.len();
        let mut groups = HashMap::<_, Group>::with_capacity_and_hasher(rows, Default::default());
        let mut seen = HashMap::with_capacity_and_hasher(rows, Default::default());
        let mut overlap = Self::default();
        for side in Side::BOTH {
            for cell in &cells[side] {
                if seen.insert(&**cell, side) == Some(side) {
                    continue;
                }
                let Some((spelling, folded)) = fold(side, cell) else { continue };
                let group = groups.entry(folded).or_default();
                overlap.keys[side] += 1;
                overlap.collides |= group.first[side].is_some();
                group.first[side].get_or_insert(spelling);
                match side {
                    Side::Left if group.first.left != Some(spelling) => group.others.push(spelling),
                    Side::Left => {}
                    Side::Right => {
                        group.is_exact |=
                            group.first.left == Some(spelling) || group.others.contains(&spelling);
                    }
                }
            }
        }
        overlap.exact = groups.values().filter(|group| group.is_exact).count();
        let near = groups.values().filter(|group| !group.is_exact);
        let near = near.filter_map(|group| group.first.left.zip(group.first.right));
        overlap.near = near.clone().count();
        overlap.example = near
            .min()
            .map(|(station, record)| Sides { left: excerpt(station), right: excerpt(record) });
        overlap
    }

    pub fn shown(&self) -> String {
        let pair = self.example.clone().unwrap_or_default();
        format!("station {}, record {}", pair.left, pair.right)
    }
}

//! Counts the keys that two samples share as written, and only once they are folded.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};
use mrjoin_formats::text::key::sample::Column;
use mrjoin_rows::side::{Side, Sides};

use crate::spelling::show_pair;

/// How the sides' keys compare once they have been folded.
#[derive(Default)]
pub struct Overlap {
    /// Folded keys that both sides have in some one spelling, and only in different ones.
    pub exact: usize,
    pub near: usize,
    /// The smallest of the near keys as each side spells it, for a message.
    pub example: String,
    /// Whether two keys of one side fold into one.
    pub collides: bool,
    /// How many different keys each side has.
    pub keys: Sides<usize>,
}

impl Overlap {
    /// `fold` gives a cell's spelling for the comparison, and what that folds into.
    pub fn new<'a>(
        cells: &'a Sides<Column>,
        fold: impl Fn(Side, &'a [u8]) -> Option<(&'a [u8], Cow<'a, [u8]>)>,
    ) -> Self {
        let mut overlap = Self::default();
        let mut spellings = HashMap::<_, Sides<Vec<_>>>::default();
        spellings.reserve(cells.left.len() + cells.right.len());
        for side in Side::BOTH {
            let mut seen = HashSet::default();
            for cell in cells[side].iter().filter(|&cell| seen.insert(cell)) {
                let Some((spelling, folded)) = fold(side, cell) else { continue };
                spellings.entry(folded).or_default()[side].push(spelling);
                overlap.keys[side] += 1;
            }
        }
        let mut near = Vec::new();
        for Sides { left, right } in spellings.values() {
            overlap.collides |= left.len() > 1 || right.len() > 1;
            if right.iter().any(|spelling| left.contains(spelling)) {
                overlap.exact += 1;
            } else {
                near.extend(left.first().zip(right.first()));
            }
        }
        if let Some(&(&left, &right)) = near.iter().min() {
            overlap.example = show_pair(Sides { left, right });
        }
        Self { near: near.len(), ..overlap }
    }
}

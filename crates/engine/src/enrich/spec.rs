//! What an enrichment is told: where its keys are, what matches, and how a row is written.

use mrjoin_rows::bytes::{Buffer, Piece, Separator};
use mrjoin_rows::position::{Position, read_position};
use mrjoin_rows::template::Stretch;
use serde::{Deserialize, Serialize};

use super::tuples::Pair;

/// The key of all rows in a look-up that has no key. An empty one would match nothing.
pub(super) const ONLY_KEY: &[u8] = b"*";

pub struct EnrichSpec {
    pub lookups: Vec<LookupSpec>,
    /// The stretches of an output row, each with what follows it. They are in the rows' values.
    pub steps: Vec<(Field, Separator)>,
    /// What stands for a row of one empty stretch, which readers would drop.
    pub blank: Buffer,
}

/// A stretch of one input's row. The main table is input 0, and the look-up tables follow.
#[derive(Clone, Copy)]
pub struct Field {
    pub input: usize,
    pub stretch: Stretch,
}

pub struct LookupSpec {
    /// What messages call the table.
    pub name: String,
    /// The parts of the key to look up, in the labels of earlier inputs.
    pub key: Vec<Field>,
    pub range: Option<RangeSpec>,
    /// Whether a row with no match is dropped.
    pub required: bool,
    /// Whether a row may have several matches.
    pub many: bool,
    /// The label and the value that stand in for a match.
    pub absent: [Buffer; 2],
    /// Keys that would show the table's header to be data, each with the error to give.
    pub disputes: Vec<(Vec<u8>, String)>,
}

/// What must hold beside equal keys.
pub struct RangeSpec {
    /// The position to look up, in the label of an earlier input.
    pub position: Field,
    /// The position of a look-up row, or the start of its period, in its label.
    pub start: Stretch,
    pub rule: Rule,
    /// Spells a position for a message.
    pub show: Box<dyn Fn(Position) -> String + Send + Sync>,
}

#[derive(Clone, Copy)]
pub enum Rule {
    AsOf(AsOf),
    /// With the end of a look-up row's period, in its label.
    Between(Stretch),
}

#[derive(Clone, Copy)]
pub struct AsOf {
    pub direction: Direction,
    /// The greatest distance that a match may have.
    pub tolerance: u128,
}

/// Where an as-of match is looked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    /// The latest value at or before the row's.
    #[default]
    Backward,
    /// The earliest value at or after the row's.
    Forward,
    /// The closer of those two, or the earlier if they are as close.
    Nearest,
}

impl std::fmt::Display for Direction {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// One of the two look-up positions around a row's.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Neighbour {
    AtOrBefore,
    After,
}

impl AsOf {
    /// Which neighbour matches a row at `position`, if either does.
    #[inline(always)]
    pub(super) fn choose(
        self,
        position: Position,
        at_or_before: Option<Position>,
        after: impl FnOnce() -> Option<Position>,
    ) -> Option<Neighbour> {
        let distance = |other: Option<Position>| Some(other?.abs_diff(position));
        let back = distance(at_or_before)
            .filter(|&back| back == 0 || self.direction != Direction::Forward);
        let forward = if self.direction == Direction::Backward { None } else { distance(after()) };
        let (distance, neighbour) = match (back, forward) {
            (Some(back), Some(forward)) if forward < back => (forward, Neighbour::After),
            (Some(back), _) => (back, Neighbour::AtOrBefore),
            (None, forward) => (forward?, Neighbour::After),
        };
        (distance <= self.tolerance).then_some(neighbour)
    }
}

impl LookupSpec {
    pub(super) fn absent(&self) -> Pair<'_> {
        self.absent.each_ref().map(Buffer::piece)
    }

    /// The key that one of the table's own rows is found by.
    #[inline(always)]
    pub(super) fn own_key<'a>(&self, key: Piece<'a>) -> Piece<'a> {
        if self.key.is_empty() { Piece::new(ONLY_KEY) } else { key }
    }
}

impl RangeSpec {
    /// Where the look-up row with this `label` starts to count. None if it can match nothing.
    #[inline(always)]
    pub(super) fn start_of(&self, label: Piece) -> Option<Position> {
        let start = read_position(self.start.of(label));
        match self.rule {
            Rule::AsOf(_) => start,
            Rule::Between(_) => start.or(Some(Position::MIN)),
        }
    }
}

/// The end of a period, which is at `end` in its row's `label`.
#[inline(always)]
pub(super) fn end_of(end: Stretch, label: Piece) -> Position {
    read_position(end.of(label)).unwrap_or(Position::MAX)
}

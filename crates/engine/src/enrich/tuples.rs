//! Rows of the main table, each with the matches that it has found so far.

use std::iter::once;

use mrjoin_rows::batch::{Batch, Row};
use mrjoin_rows::bytes::{Buffer, Piece, Span};
use mrjoin_rows::pipeline::Turn;
use mrjoin_rows::position::{Position, read_position};
use mrjoin_rows::template::{Stretch, push_stretches};

use super::spec::{Field, LookupSpec, ONLY_KEY};

/// A row's label, which holds what look-ups need of it, and its value, which holds its cells.
pub type Pair<'a> = [Piece<'a>; 2];

/// Up to a batch of tuples.
pub struct Tuples<'a> {
    /// Bytes that sort as the output must. There are none while the tuples keep their order.
    pub numbers: Vec<Piece<'a>>,
    /// For each input so far, its row in each tuple.
    pub inputs: Vec<Vec<Pair<'a>>>,
}

impl<'a> Tuples<'a> {
    pub fn new(inputs: usize) -> Self {
        Self { numbers: Vec::new(), inputs: vec![Vec::new(); inputs] }
    }

    pub fn len(&self) -> usize {
        self.inputs[0].len()
    }

    /// Appends one tuple as a single value.
    pub fn pack(&self, index: usize, out: &mut Buffer) {
        let pairs = self.inputs.iter().flat_map(|pairs| pairs[index]);
        push_stretches(once(self.numbers[index]).chain(pairs), out);
    }

    /// Adds the rows of a [packed](Self::pack) tuple of this many `inputs`, and returns its number.
    pub fn unpack(&mut self, packed: Piece<'a>, inputs: usize) -> Piece<'a> {
        let stretch = |index| Stretch { index, count: 1 + 2 * inputs }.of(packed);
        for (input, pairs) in self.inputs[..inputs].iter_mut().enumerate() {
            pairs.push([stretch(1 + 2 * input), stretch(2 + 2 * input)]);
        }
        stretch(0)
    }

    #[inline(always)]
    fn operand(&self, field: Field, index: usize) -> Piece<'a> {
        field.stretch.of(self.inputs[field.input][index][0])
    }
}

/// Numbers the rows of one block: a prefix, and then the block's ticket and a count in four bytes each.
pub struct Numbering<'a> {
    pub prefix: Piece<'a>,
    count: u64,
}

impl<'a> Numbering<'a> {
    pub fn of_block(prefix: &'a [u8], turn: Turn) -> Self {
        Self { prefix: Piece::new(prefix), count: turn.ticket() << 32 }
    }

    /// What follows the prefix in the next number.
    pub fn next(&mut self) -> u64 {
        self.count += 1;
        self.count
    }
}

/// The numbers of a batch of tuples.
#[derive(Default)]
pub struct Numbers {
    bytes: Buffer,
    spans: Vec<Span>,
}

impl Numbers {
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.spans.clear();
    }

    /// Adds the number that sorts as `parent` does, and among its siblings by `ordinal`.
    pub fn push(&mut self, parent: Piece, ordinal: Option<u64>) {
        let start = self.bytes.len();
        self.bytes.push([parent]);
        if let Some(ordinal) = ordinal {
            self.bytes.push_after(ordinal.to_be_bytes(), []);
        }
        self.spans.push(self.bytes.since(start));
    }

    pub fn pieces(&self) -> Vec<Piece<'_>> {
        self.spans.iter().map(|span| span.piece(self.bytes.padded())).collect()
    }
}

/// What a batch of tuples asks of one look-up table.
#[derive(Default)]
pub struct Probes {
    keys: Buffer,
    rows: Vec<Row>,
    /// Empty unless the look-up has a range.
    positions: Vec<Option<Position>>,
}

impl Probes {
    #[inline(never)]
    pub fn fill(&mut self, spec: &LookupSpec, tuples: &Tuples) {
        let keys = &mut self.keys;
        keys.clear();
        self.rows.clear();
        self.rows.extend((0..tuples.len()).map(|index| {
            let start = keys.len();
            match spec.key[..] {
                [only] => keys.push([tuples.operand(only, index)]),
                [] => keys.extend(ONLY_KEY),
                // The table's own keys have commas between their parts too.
                ref parts => {
                    let mut is_missing = false;
                    for part in parts.iter().map(|&part| tuples.operand(part, index)) {
                        is_missing |= part.is_empty();
                        keys.push_joined([part], *b",");
                    }
                    keys.truncate(if is_missing { start } else { keys.len() - 1 });
                }
            }
            Row::plain(keys.since(start), Span::default())
        }));
        self.positions.clear();
        if let Some(range) = &spec.range {
            let position = |index| read_position(tuples.operand(range.position, index));
            self.positions.extend((0..tuples.len()).map(position));
        }
    }

    pub fn batch(&self) -> Batch<'_> {
        Batch { keys: self.keys.padded(), values: &[], rows: &self.rows }
    }

    #[inline(always)]
    pub fn key(&self, index: usize) -> Piece<'_> {
        self.rows[index].key.piece(self.keys.padded())
    }

    #[inline(always)]
    pub fn position(&self, index: usize) -> Option<Position> {
        self.positions.get(index).copied().flatten()
    }
}

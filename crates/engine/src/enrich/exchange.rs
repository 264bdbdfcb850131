//! The rows by which a sorter or a shuffle brings tuples to a look-up table that is not in memory.
//!
//! | Row | Key | Order | Value |
//! |---|---|---|---|
//! | Of the table | Its own | Position, 0, the row's number | Its label and its value |
//! | A tuple | The one it looks up | Position, 1 | The packed tuple |
//!
//! So a tuple comes after all of its key's look-up rows that start at its position or before.
//! Without a range there are no positions. A row that can match nothing has the empty key.

use mrjoin_rows::Result;
use mrjoin_rows::batch::Batch;
use mrjoin_rows::bytes::{Buffer, Piece};
use mrjoin_rows::position::Position;
use mrjoin_rows::template::{Stretch, push_stretches};

use super::spec::LookupSpec;
use super::tuples::{Numbering, Pair, Probes, Tuples};
use crate::outlet::RowWriter;

const TABLE_ROW: u8 = 0;
const TUPLE: u8 = 1;

#[derive(Default)]
pub struct Sender {
    order: Buffer,
    value: Buffer,
}

impl Sender {
    /// Sends rows of the table. They need a `numbering` if other tasks send some too.
    pub fn send_rows(
        &mut self,
        spec: &LookupSpec,
        batch: &Batch,
        mut numbering: Option<&mut Numbering>,
        out: &mut RowWriter,
    ) -> Result<()> {
        for row in batch.rows {
            let start = spec.range.as_ref().and_then(|range| range.start_of(batch.label(row)));
            let can_match = self.start_row(spec, start, TABLE_ROW);
            if let Some(numbering) = numbering.as_mut().filter(|_| spec.many) {
                // Several matches come out in the table's order, whichever task has read them.
                self.order.push([numbering.prefix]);
                self.order.push_after(numbering.next().to_be_bytes(), []);
            }
            push_stretches([batch.label(row), batch.value(row)].into_iter(), &mut self.value);
            let key = if can_match { spec.own_key(batch.key(row)) } else { Piece::EMPTY };
            out.push_keyed(key, self.order.piece(), self.value.piece())?;
        }
        Ok(())
    }

    pub fn send_tuples(
        &mut self,
        spec: &LookupSpec,
        tuples: &Tuples,
        probes: &Probes,
        out: &mut RowWriter,
    ) -> Result<()> {
        for index in 0..tuples.len() {
            let can_match = self.start_row(spec, probes.position(index), TUPLE);
            tuples.pack(index, &mut self.value);
            let key = if can_match { probes.key(index) } else { Piece::EMPTY };
            out.push_keyed(key, self.order.piece(), self.value.piece())?;
        }
        Ok(())
    }

    /// False if the row lacks a position that it needs.
    fn start_row(&mut self, spec: &LookupSpec, position: Option<Position>, tag: u8) -> bool {
        self.order.clear();
        self.value.clear();
        if spec.range.is_some() {
            // Flipping the sign bit makes a signed number sort as bytes.
            self.order.push_after((position.unwrap_or(0) ^ Position::MIN).to_be_bytes(), []);
        }
        self.order.push_byte(tag);
        position.is_some() || spec.range.is_none()
    }
}

/// A row's position, which is 0 if the look-up has no range, and whether the row is a tuple.
pub fn read_order(spec: &LookupSpec, order: &[u8]) -> (Position, bool) {
    match order.split_first_chunk().filter(|_| spec.range.is_some()) {
        Some((&position, rest)) => {
            (Position::from_be_bytes(position) ^ Position::MIN, rest[0] == TUPLE)
        }
        None => (0, order[0] == TUPLE),
    }
}

/// The label and the value that a row of the table was sent with.
pub fn read_pair(value: Piece) -> Pair {
    [0, 1].map(|index| Stretch { index, count: 2 }.of(value))
}

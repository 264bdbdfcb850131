//! A list of values that is read many times, and moves to disk if it grows long.

use mrjoin_rows::Result;
use mrjoin_rows::bytes::{Buffer, Piece};
use mrjoin_rows::position::{Position, read_position};
use mrjoin_rows::resources::Resources;
use mrjoin_rows::stored::{load_all, store};

use crate::buckets::Buckets;

/// Values with their positions, in the order they came.
pub struct Spool {
    earlier: Option<Buckets>,
    latest: Buffer,
    pub len: usize,
    resources: Resources,
}

impl Spool {
    /// It holds about a block in memory.
    pub fn new(resources: &Resources) -> Self {
        Self { earlier: None, latest: Buffer::default(), len: 0, resources: resources.clone() }
    }

    pub fn clear(&mut self) {
        (self.earlier, self.len) = (None, 0);
        self.latest.clear();
    }

    pub fn push(&mut self, position: Position, value: Piece) -> Result<()> {
        if self.latest.len() > self.resources.block_size {
            let earlier = match &mut self.earlier {
                Some(earlier) => earlier,
                none => none.insert(Buckets::new(1, self.resources.block_size, &self.resources)?),
            };
            earlier.append(0, self.latest.bytes())?;
            self.latest.clear();
        }
        let position = position.to_le_bytes();
        store(Piece::new(&position), None, Piece::EMPTY, [value], [()], &mut self.latest);
        self.len += 1;
        Ok(())
    }

    pub fn each(&self, mut visit: impl FnMut(Position, Piece) -> Result<()>) -> Result<()> {
        let mut visit =
            |key: Piece, value: Piece| visit(read_position(key).expect("it was stored so"), value);
        if let Some(earlier) = &self.earlier {
            earlier.each_row(0, |batch, row| visit(batch.key(row), batch.value(row)))?;
        }
        let base = self.latest.padded();
        load_all(self.latest.bytes())
            .try_for_each(|row| visit(row.key.piece(base), row.value.piece(base)))
    }
}

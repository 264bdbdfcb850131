//! Where a row stands among numbers or in time, for as-of and interval matches.

use crate::bytes::{Buffer, Piece};

/// A count of very small units. It is exact, where a float would merge close times and long ids.
pub type Position = i128;

/// Appends a position as a stretch of a label. A missing one takes no bytes.
#[inline(always)]
pub fn push_position(position: Option<Position>, out: &mut Buffer) {
    if let Some(position) = position {
        out.push_after(position.to_le_bytes(), []);
    }
}

#[inline(always)]
pub fn read_position(stretch: Piece) -> Option<Position> {
    stretch.bytes().try_into().ok().map(Position::from_le_bytes)
}

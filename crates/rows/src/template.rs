//! The bytes that a join puts around the values of the two sides.

use crate::buffer::Buffer;
use crate::piece::Piece;
use crate::side::{Side, Sides};

/// An output row is the key's label, `before.left`, the left value, `before.right`, the right value
/// and `end`.
#[derive(Default)]
pub struct RowTemplate {
    pub before: Sides<Buffer>,
    /// The value of a side that has no row.
    pub fill: Sides<Buffer>,
    pub end: Buffer,
    /// If present, it takes the place of `before` and `fill`.
    pub arrangement: Option<Arrangement>,
}

/// Puts together an output row whose columns are in any order.
///
/// A label and each value then consist of stretches: runs of finished cells that are neighbours
/// in the output. Where there are several, the end of each but the last follows them as four bytes.
#[derive(Default)]
pub struct Arrangement {
    pub steps: Vec<Step>,
    /// What stands for a row that has no bytes at all, which readers would drop.
    pub blank: Buffer,
}

/// One stretch of the output row, and what stands before it.
pub struct Step {
    pub before: Buffer,
    pub source: StepSource,
}

pub enum StepSource {
    Label(Stretch),
    /// With what stands for it if the side has no row.
    Value(Side, Stretch, Buffer),
    /// For a row that has a match, and for one without from each side.
    Indicator {
        both: Buffer,
        alone: Sides<Buffer>,
    },
}

/// One of the `count` stretches of a label or a value.
#[derive(Clone, Copy)]
pub struct Stretch {
    pub index: usize,
    pub count: usize,
}

impl Stretch {
    #[inline(always)]
    pub fn of(self, whole: Piece) -> Piece {
        if self.count == 1 {
            return whole;
        }
        let len = whole.len() - 4 * (self.count - 1);
        let (ends, _) = whole.bytes()[len..].as_chunks();
        let end =
            |index: usize| ends.get(index).map_or(len, |&end| u32::from_le_bytes(end) as usize);
        whole.slice(self.index.checked_sub(1).map_or(0, end), end(self.index))
    }

    /// Completes a label or a value whose stretches have these ends, counted from its start.
    #[inline(always)]
    pub fn push_ends(ends: &[u32], out: &mut Buffer) {
        for end in &ends[..ends.len() - 1] {
            out.push_after(end.to_le_bytes(), []);
        }
    }
}

/// Appends `stretches` as one label or value.
pub fn push_stretches<'a>(stretches: impl Iterator<Item = Piece<'a>> + Clone, out: &mut Buffer) {
    stretches.clone().for_each(|stretch| out.push([stretch]));
    stretches.map(|stretch| stretch.len() as u32).reduce(|end, len| {
        out.push_after(end.to_le_bytes(), []);
        end + len
    });
}

//! The bytes that a join puts around the values of the two sides.

use crate::buffer::Buffer;
use crate::side::Sides;

/// An output row is the key's label, `before.left`, the left value, `before.right`, the right value
/// and `end`.
#[derive(Default)]
pub struct RowTemplate {
    pub before: Sides<Buffer>,
    /// The value of a side that has no row.
    pub fill: Sides<Buffer>,
    pub end: Buffer,
}

//! Borrowed byte strings, and the buffer that they are appended to.

pub use crate::buffer::{Buffer, Separator, Trailer};
pub use crate::piece::{ByteClass, Controls, Except, NonAscii, Piece, Span};

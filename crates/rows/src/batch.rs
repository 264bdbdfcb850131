//! Keyed rows, in batches of borrowed bytes.

use crate::bytes::{Piece, Span};

/// Few enough rows to stay in the fastest cache, enough to overlap their memory accesses.
pub const BATCH_ROWS: usize = 256;

/// Where the parts of one row are in the bytes of its [`Batch`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Row {
    /// What rows are matched, partitioned and sorted by.
    pub key: Span,
    /// The key as it is shown; often the same span.
    pub label: Span,
    /// Sorts the rows of one key.
    pub order: Span,
    /// What the row adds to an output row.
    pub value: Span,
}

impl Row {
    #[inline(always)]
    pub fn plain(key: Span, value: Span) -> Self {
        Self { key, label: key, order: Span::default(), value }
    }
}

/// Rows, and the bytes that their spans point into.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    /// Holds each row's key, label and order.
    pub keys: &'a [u8],
    pub values: &'a [u8],
    pub rows: &'a [Row],
}

impl<'a> Batch<'a> {
    #[inline(always)]
    pub fn key(&self, row: &Row) -> Piece<'a> {
        row.key.piece(self.keys)
    }

    #[inline(always)]
    pub fn label(&self, row: &Row) -> Piece<'a> {
        row.label.piece(self.keys)
    }

    #[inline(always)]
    pub fn order(&self, row: &Row) -> Piece<'a> {
        row.order.piece(self.keys)
    }

    #[inline(always)]
    pub fn value(&self, row: &Row) -> Piece<'a> {
        row.value.piece(self.values)
    }
}

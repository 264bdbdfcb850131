//! One row as its bytes, apart from the batch or the table that it is in.

use mrjoin_rows::batch::{Batch, Row};
use mrjoin_rows::bytes::Piece;

/// A row of one side, ready for the output.
#[derive(Clone, Copy)]
pub struct RowRef<'a> {
    pub key: Piece<'a>,
    pub label: Piece<'a>,
    pub order: Piece<'a>,
    pub value: Piece<'a>,
}

impl<'a> RowRef<'a> {
    #[inline(always)]
    pub fn of(batch: &Batch<'a>, row: &Row) -> Self {
        Self {
            key: batch.key(row),
            label: batch.label(row),
            order: batch.order(row),
            value: batch.value(row),
        }
    }
}

//! Writes output rows from the rows of the two sides.

use std::iter::once;

use mrjoin_rows::Result;
use mrjoin_rows::batch::{Batch, Row};
use mrjoin_rows::bytes::{Buffer, Piece, Separator};
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::template::RowTemplate;

use crate::outlet::RowWriter;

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

#[derive(Clone, Copy)]
pub(crate) struct Glue<'a> {
    /// What follows each of a row's three pieces, unless one of those is long.
    pub joints: Option<[Separator; 3]>,
    before: Sides<Piece<'a>>,
    fill: Sides<Piece<'a>>,
    end: Piece<'a>,
}

impl<'a> Glue<'a> {
    pub fn new(template: &'a RowTemplate) -> Self {
        let RowTemplate { before, fill, end } = template;
        let joint = |bytes: &Buffer| Separator::new(bytes.bytes());
        let joints = || Some([joint(&before.left)?, joint(&before.right)?, joint(end)?]);
        Self {
            joints: joints(),
            before: Sides::new(|side| before[side].piece()),
            fill: Sides::new(|side| fill[side].piece()),
            end: end.piece(),
        }
    }

    pub fn fill(&self, side: Side) -> Piece<'a> {
        self.fill[side]
    }

    #[inline(always)]
    pub fn pair(&self, station: RowRef, record: RowRef, out: &mut RowWriter) -> Result<()> {
        self.pairs(once((station, record)), out)
    }

    /// Writes at most a batch of stations, each with its record.
    #[inline(always)]
    pub fn pairs<'h>(
        &self,
        mut pairs: impl Iterator<Item = (RowRef<'h>, RowRef<'h>)> + Clone,
        out: &mut RowWriter,
    ) -> Result<()> {
        if let Some(joints) = self.joints {
            let sorting = pairs.clone().map(|(_, record)| (record.key, record.order));
            let rows = pairs.map(|(station, record)| [station.label, station.value, record.value]);
            return out.push_rows(sorting, rows, joints);
        }
        let Sides { left, right } = self.before;
        pairs.try_for_each(|(station, record)| {
            let pieces = [station.label, left, station.value, right, record.value, self.end];
            out.push(record.key, record.order, pieces)
        })
    }

    /// Writes a row of `side` with the fill, or with nothing, for the other side.
    #[inline(never)]
    pub fn alone(&self, side: Side, row: RowRef, out: &mut RowWriter) -> Result<()> {
        let both =
            Sides::new(|of| if of == side { row } else { RowRef { value: self.fill[of], ..row } });
        self.pair(both.left, both.right, out)
    }
}

//! Writes output rows from the rows of the two sides.

use std::iter::once;

use mrjoin_rows::Result;
use mrjoin_rows::bytes::{Buffer, Piece, Separator};
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::template::{Arrangement, RowTemplate, Step, StepSource};

use crate::outlet::RowWriter;
use crate::row_ref::RowRef;

/// A [`RowTemplate`] in the form that is fastest to write.
#[derive(Clone, Copy)]
pub struct Template<'a> {
    /// What follows the label, the left value and the right value, if each fits in a [`Separator`].
    pub separators: Option<[Separator; 3]>,
    before: Sides<Piece<'a>>,
    fill: Sides<Piece<'a>>,
    end: Piece<'a>,
    pub arrangement: Option<&'a Arrangement>,
}

impl<'a> Template<'a> {
    pub fn new(template: &'a RowTemplate) -> Self {
        let RowTemplate { before, fill, end, arrangement } = template;
        let separator = |bytes: &Buffer| Separator::new(bytes.bytes());
        let separators =
            || Some([separator(&before.left)?, separator(&before.right)?, separator(end)?]);
        Self {
            separators: separators().filter(|_| arrangement.is_none()),
            arrangement: arrangement.as_ref(),
            before: Sides::new(|side| before[side].piece()),
            fill: Sides::new(|side| fill[side].piece()),
            end: end.piece(),
        }
    }

    pub fn fill(&self, side: Side) -> Piece<'a> {
        self.fill[side]
    }

    #[inline(always)]
    pub fn pair(&self, left: RowRef, right: RowRef, out: &mut RowWriter) -> Result<()> {
        self.pairs(once((left, right)), out)
    }

    /// Writes at most a batch of left rows, each with its right row.
    #[inline(always)]
    pub fn pairs<'h>(
        &self,
        mut pairs: impl Iterator<Item = (RowRef<'h>, RowRef<'h>)> + Clone,
        out: &mut RowWriter,
    ) -> Result<()> {
        if let Some(separators) = self.separators {
            let sort_keys = pairs.clone().map(|(_, right)| (right.key, right.order));
            let rows = pairs.map(|(left, right)| [left.label, left.value, right.value]);
            return out.push_rows(sort_keys, rows, separators);
        }
        let before = self.before;
        pairs.try_for_each(|(left, right)| {
            let pieces = [left.label, before.left, left.value, before.right, right.value, self.end];
            out.push(right.key, right.order, pieces)
        })
    }

    /// Writes a row by the `arrangement`, from the `rows` that it has. `line` is scratch space.
    #[inline(always)]
    pub fn arranged(
        &self,
        arrangement: &Arrangement,
        rows: Sides<Option<RowRef>>,
        matched: bool,
        line: &mut Buffer,
        out: &mut RowWriter,
    ) -> Result<()> {
        // As in any other row, the left side gives the label and the right side the order.
        let first = rows.left.or(rows.right).expect("a row has a side");
        let (last, side) = rows.right.map_or((first, Side::Left), |row| (row, Side::Right));
        line.clear();
        for Step { before, source } in &arrangement.steps {
            let cells = match source {
                StepSource::Label(stretch) => stretch.of(first.label),
                StepSource::Value(side, stretch, fill) => {
                    rows[*side].map_or(fill.piece(), |row| stretch.of(row.value))
                }
                StepSource::Indicator { both, .. } if matched => both.piece(),
                StepSource::Indicator { alone, .. } => alone[side].piece(),
            };
            line.push([before.piece(), cells]);
        }
        let line = if line.is_empty() { &arrangement.blank } else { &*line };
        out.push(last.key, last.order, [line.piece(), self.end])
    }

    /// Writes a row of `side` with the fill, or with nothing, for the other side.
    #[inline(never)]
    pub fn alone(&self, side: Side, row: RowRef, out: &mut RowWriter) -> Result<()> {
        let both =
            Sides::new(|of| if of == side { row } else { RowRef { value: self.fill[of], ..row } });
        self.pair(both.left, both.right, out)
    }
}

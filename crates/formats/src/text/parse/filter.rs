//! Tests a row's cell against a [`Filter`].

use mrjoin_rows::bytes::Buffer;
use mrjoin_rows::strings::Text;
use mrjoin_rows::{Context, Result};

use super::fault::Fault;
use super::sortable::Decimal;
use crate::filter::{Comparison, Filter};
use crate::text::key::number::Point;
use crate::text::key::{KeyType, date, normal};
use crate::text::layout::Layout;

pub struct CellTest {
    pub column: usize,
    comparison: Comparison,
    cell_type: KeyType,
    nulls: Vec<Text>,
    /// The value, and the cell that is being tested, in spellings that sort as bytes.
    value: Buffer,
    cell: Buffer,
}

impl CellTest {
    pub fn new(filter: &Filter, layout: &Layout) -> Result<Self> {
        let mut value = Buffer::default();
        match filter.cell_type {
            KeyType::Number(_) if !filter.value.is_empty() => {
                Decimal::parse(&filter.value)
                    .context("a filter's value is not a number")?
                    .push(false, &mut value);
            }
            _ => value.extend(&filter.value),
        }
        Ok(Self {
            column: filter.column,
            comparison: filter.comparison,
            cell_type: filter.cell_type.clone(),
            nulls: layout.nulls_in(filter.column, &filter.cell_type),
            value,
            cell: Buffer::default(),
        })
    }

    /// Whether the row with this `cell` is kept. As in SQL, a missing value is neither equal to a
    /// value nor different from it.
    pub(super) fn keeps(&mut self, cell: &[u8]) -> Result<bool, Fault> {
        let cell = normal(cell);
        let is_missing = cell.is_empty() || self.nulls.iter().any(|null| **null == *cell);
        if self.value.is_empty() {
            return Ok(is_missing == (self.comparison == Comparison::Equal));
        }
        if is_missing {
            return Ok(false);
        }
        self.cell.clear();
        match &self.cell_type {
            KeyType::Number(point) => self
                .spell_number(&cell, *point)
                .ok_or(Fault::Incomparable(self.column, "a number"))?,
            KeyType::Date(format) => {
                self.cell.extend(&date::spell(
                    format.parse(&cell).ok_or(Fault::Incomparable(self.column, "a date"))?,
                ));
            }
            _ => self.cell.extend(&cell),
        }
        Ok(self.comparison.holds(self.cell.bytes().cmp(self.value.bytes())))
    }

    /// Whether a row may be kept whose cell lies from `least` to `most`, in the filter's own order.
    pub fn may_keep(&mut self, least: &[u8], most: &[u8]) -> bool {
        let own = self.comparison;
        let mut passes = |cell, comparison| {
            self.comparison = comparison;
            self.keeps(cell).unwrap_or(true)
        };
        let may_keep = match own {
            _ if least == most => passes(least, own),
            Comparison::Less | Comparison::LessOrEqual => passes(least, own),
            Comparison::Greater | Comparison::GreaterOrEqual => passes(most, own),
            Comparison::Equal => {
                passes(least, Comparison::LessOrEqual) && passes(most, Comparison::GreaterOrEqual)
            }
            Comparison::NotEqual => true,
        };
        self.comparison = own;
        may_keep
    }

    fn spell_number(&mut self, cell: &[u8], point: Point) -> Option<()> {
        // Most numbers have no separators of thousands, and can be read where they stand.
        match Decimal::parse(cell).filter(|_| point == Point::Dot) {
            Some(number) => number.push(false, &mut self.cell),
            None => Decimal::parse(&point.shortest(cell)?)?.push(false, &mut self.cell),
        }
        Some(())
    }
}

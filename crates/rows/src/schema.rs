//! The columns of an input, and the part that each plays in a join.
//!
//! Users choose columns by name or by number. Those choices are resolved once, into a [`Schema`],
//! and everything that reads rows afterwards works with its indexes, which count from 0.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use crate::strings::Text;

/// The end of a range of columns that runs to the end of each row, however long the row is.
pub const OPEN: usize = usize::MAX;

/// The columns of one input, whatever its format.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Schema {
    /// What the columns are called, if anything says so.
    pub names: Option<Vec<Text>>,
    /// The number of columns. It is unknown if no row has been seen.
    pub width: Option<usize>,
    /// The column of each part of the key.
    pub key: Vec<usize>,
    /// The columns that the user chose for the output, in that order. A range may be [`OPEN`].
    pub selected: Option<Vec<Range<usize>>>,
    /// What sorts the rows of one key.
    pub order: Option<SortColumn>,
}

/// A column to sort by, and how to compare its cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SortColumn {
    pub column: usize,
    pub numeric: bool,
    pub reversed: bool,
}

impl Schema {
    /// The name of `column`, unless it has none or an empty one.
    pub fn name(&self, column: usize) -> Option<&Text> {
        self.names.as_ref()?.get(column).filter(|name| !name.is_empty())
    }

    /// How many columns a row must have to hold the key, the selection and the order.
    pub fn required_width(&self) -> usize {
        let selected = self.selected.iter().flatten().map(last_required);
        self.key_and_order().chain(selected).max().map_or(0, |last| last + 1)
    }

    /// The columns that follow the key in a table: the selected ones or else all, less the key's.
    pub fn value_columns(&self) -> Vec<usize> {
        let key: HashSet<_> = self.key.iter().collect();
        let mut columns = Vec::new();
        for range in self.selected.as_deref().unwrap_or(std::slice::from_ref(&(0..OPEN))) {
            let end = if range.end == OPEN { self.width.unwrap_or(0) } else { range.end };
            columns.extend((range.start..end).filter(|column| !key.contains(column)));
        }
        columns
    }

    /// Every column but the key's. The last range is [`OPEN`].
    pub fn all_but_key(&self) -> Vec<Range<usize>> {
        let mut key = self.key.clone();
        key.sort_unstable();
        let (mut ranges, mut start) = (Vec::new(), 0);
        for column in key {
            if start < column {
                ranges.push(start..column);
            }
            start = column + 1;
        }
        ranges.push(start..OPEN);
        ranges
    }

    /// The columns of the key, the selection and the order. None if the selection has no end.
    pub fn used_columns(&self) -> Option<BTreeSet<usize>> {
        let mut used = BTreeSet::new();
        used.extend(self.closed_selection()?.chain(self.key_and_order()));
        Some(used)
    }

    /// The schema of nameless rows that have only the columns `kept`, in that order. None if they
    /// lack one of the [used columns](Self::used_columns).
    pub fn project(&self, kept: &[usize]) -> Option<Self> {
        let place = |column: usize| kept.iter().position(|&kept| kept == column);
        let mut selected = Vec::new();
        for column in self.closed_selection()? {
            let column = place(column)?;
            selected.push(column..column + 1);
        }
        let order = match self.order {
            Some(order) => Some(SortColumn { column: place(order.column)?, ..order }),
            None => None,
        };
        Some(Self {
            names: None,
            width: Some(kept.len()),
            key: self.key.iter().map(|&column| place(column)).collect::<Option<_>>()?,
            selected: Some(selected),
            order,
        })
    }

    fn key_and_order(&self) -> impl Iterator<Item = usize> {
        self.key.iter().copied().chain(self.order.map(|order| order.column))
    }

    /// Each selected column, unless the output takes all columns, or all from some column on.
    fn closed_selection(&self) -> Option<impl Iterator<Item = usize>> {
        let ranges = self.selected.as_ref()?;
        let is_closed = ranges.iter().all(|range| range.end != OPEN);
        is_closed.then(|| ranges.iter().cloned().flatten())
    }
}

/// The last column of `range` that every row must have.
pub fn last_required(range: &Range<usize>) -> usize {
    if range.end == OPEN { range.start } else { range.end - 1 }
}

/// Joins each range to the one before if they touch, so that their cells can be copied as one.
pub fn merge_ranges(ranges: impl IntoIterator<Item = Range<usize>>) -> Vec<Range<usize>> {
    let mut merged: Vec<Range<usize>> = Vec::new();
    for range in ranges {
        match merged.last_mut() {
            Some(last) if last.end == range.start => last.end = range.end,
            _ => merged.push(range),
        }
    }
    merged
}

/// `columns` as the fewest ranges that list them in the same order.
pub fn ranges_of(columns: &[usize]) -> Vec<Range<usize>> {
    merge_ranges(columns.iter().map(|&column| column..column + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn schema(selected: Option<Vec<Range<usize>>>) -> Schema {
        let order = Some(SortColumn { column: 5, numeric: true, reversed: false });
        Schema { names: None, width: Some(8), key: vec![3, 1], selected, order }
    }

    #[test]
    fn values_leave_out_the_key() {
        assert_eq!(schema(None).all_but_key(), [0..1, 2..3, 4..OPEN]);
        assert_eq!(ranges_of(&schema(None).value_columns()), [0..1, 2..3, 4..8]);
        assert_eq!(schema(Some(vec![6..OPEN, 0..2])).value_columns(), [6, 7, 0]);
    }

    #[test]
    fn a_projection_renumbers_the_columns_and_needs_all_that_are_used() {
        let whole = schema(Some(vec![7..8, 3..4]));
        assert_eq!(Vec::from_iter(whole.used_columns().unwrap()), [1, 3, 5, 7]);
        let projected = whole.project(&[0, 1, 3, 5, 7]).unwrap();
        assert_eq!((projected.key, projected.order.unwrap().column), (vec![2, 1], 3));
        assert_eq!(projected.selected.unwrap(), [4..5, 2..3]);
        assert_eq!(whole.project(&[0, 1, 3, 7]), None);
        assert_eq!(schema(Some(vec![0..1, 6..OPEN])).used_columns(), None);
    }
}

//! Finds the distinct values of a column as its rows come, so that it can be written as a dictionary.
//!
//! The Parquet library does the same, but also compares and counts every row for its statistics.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, UInt32Array};
use arrow_schema::DataType;
use arrow_select::concat::concat;
use arrow_select::take::take;
use foldhash::HashMap;
use mrjoin_rows::{Context, Result};

use super::dictionary::NO_ROW;
use crate::arrow_types::native_values;

/// A dictionary beyond these sizes misses the cache, and saves little.
const MOST_VALUES: usize = 1 << 15;
const MOST_BYTES: usize = 4 << 20;

#[derive(Default)]
pub(super) struct Distinct {
    /// Each value's number. A column uses one of the two.
    numbers: HashMap<i64, u32>,
    strings: HashMap<Box<[u8]>, u32>,
    /// The values in the order of their numbers, in pieces.
    values: Vec<ArrayRef>,
    count: usize,
    bytes: usize,
    /// The number of each row's value, or [`NO_ROW`] for a null.
    pub rows: Vec<u32>,
}

impl Distinct {
    /// Adds the rows of `array`. False, with nothing added, if a dictionary does not suit the column.
    pub fn add(&mut self, array: &ArrayRef) -> Result<bool> {
        if self.count > MOST_VALUES || self.bytes > MOST_BYTES {
            return Ok(false);
        }
        let firsts = match array.data_type() {
            DataType::Int32 | DataType::Date32 | DataType::Time32(_) => {
                self.add_numbers(array, |value: i32| value.into())
            }
            DataType::Int64 | DataType::Timestamp(..) | DataType::Time64(_) => {
                self.add_numbers(array, |value: i64| value)
            }
            DataType::Decimal128(..=18, _) => self.add_numbers(array, |value: i128| value as i64),
            DataType::Utf8 => {
                let strings = array.as_string::<i32>();
                self.add_each(array, |own, row, next| {
                    let value = strings.value(row).as_bytes();
                    own.strings.get(value).copied().unwrap_or_else(|| {
                        own.bytes += value.len();
                        own.strings.insert(value.into(), next);
                        next
                    })
                })
            }
            _ => return Ok(false),
        };
        if !firsts.is_empty() || self.values.is_empty() {
            self.values
                .push(take(array, &UInt32Array::from(firsts), None).context("a dictionary")?);
        }
        Ok(true)
    }

    fn add_numbers<T: arrow_buffer::ArrowNativeType>(
        &mut self,
        array: &ArrayRef,
        widen: impl Fn(T) -> i64,
    ) -> Vec<u32> {
        let values = native_values::<T>(array);
        self.add_each(array, |own, row, next| {
            *own.numbers.entry(widen(values[row])).or_insert(next)
        })
    }

    /// `number` gives that of a row's value, and takes the next free one for a new value. Returns
    /// the rows that brought one.
    #[inline(always)]
    fn add_each(
        &mut self,
        array: &ArrayRef,
        mut number: impl FnMut(&mut Self, usize, u32) -> u32,
    ) -> Vec<u32> {
        let (mut firsts, nulls) = (Vec::new(), array.nulls().filter(|it| it.null_count() > 0));
        self.rows.reserve(array.len());
        for row in 0..array.len() {
            let next = self.count as u32;
            let found = if nulls.is_some_and(|it| it.is_null(row)) {
                NO_ROW
            } else {
                number(self, row, next)
            };
            if found == next {
                firsts.push(row as u32);
                self.count += 1;
            }
            self.rows.push(found);
        }
        firsts
    }

    /// The values in the order of their numbers. None if no rows have been added.
    pub fn values(&self) -> Result<Option<ArrayRef>> {
        let pieces: Vec<_> = self.values.iter().map(|array| &**array).collect();
        (!pieces.is_empty()).then(|| concat(&pieces).context("a dictionary")).transpose()
    }
}

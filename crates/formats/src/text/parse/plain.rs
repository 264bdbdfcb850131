//! The fast path: rows whose key stands in the block just as it is matched and shown.

use std::ops::Range;

use mrjoin_rows::batch::{BATCH_ROWS, Row};
use mrjoin_rows::bytes::{Controls, Span};

use super::validator::Validator;
use crate::text::scan::{Delimiters, Marks, Rows};

/// Where such a key is.
#[derive(Clone)]
pub enum KeyPlace {
    /// These columns, between one-byte delimiters.
    Columns(Range<usize>),
    /// These bytes of a fixed-width row.
    Bytes(Range<usize>),
}

/// What the fast path may assume of every row in one block.
pub struct PlainKernel {
    pub key_place: KeyPlace,
    /// Whether a key may be quoted, or hold something that the output must escape.
    pub keys_may_be_special: bool,
    /// Whether a key's first and last bytes are enough to show that it has its one spelling.
    pub has_simple_keys: bool,
    /// Whether the finished value is all that follows the key. If not, the loop gives the whole
    /// row as the value, for the value maker to work on.
    pub value_follows_key: bool,
}

/// A [`PlainKernel`] with its block, flat and `Copy` so that a loop can keep it in registers.
#[derive(Clone, Copy)]
pub struct PlainRows<'a> {
    base: &'a [u8],
    delimiters: Delimiters<'a>,
    validator: &'a Validator,
    keys_may_be_special: bool,
    has_simple_keys: bool,
    quotes: bool,
    value_follows_key: bool,
}

type Slots = [Row; BATCH_ROWS];

impl<'a> PlainRows<'a> {
    #[inline(always)]
    pub fn new(
        kernel: &PlainKernel,
        base: &'a [u8],
        marks: &'a Marks,
        validator: &'a Validator,
        quotes: bool,
    ) -> Self {
        let PlainKernel { keys_may_be_special, has_simple_keys, value_follows_key, .. } = *kernel;
        let delimiters = marks.delimiters();
        Self {
            base,
            delimiters,
            validator,
            keys_may_be_special,
            has_simple_keys,
            quotes,
            value_follows_key,
        }
    }

    /// Fills `slots` from `first` on. Returns how many it filled, and the row that it stopped at.
    pub fn take(
        self,
        place: KeyPlace,
        first: Span,
        rows: &mut Rows,
        slots: &mut Slots,
    ) -> (usize, Option<Span>) {
        // Each loop gets its own copies, which it need not load again after writing a slot.
        let (fewest, most) = self.validator.field_counts().into_inner();
        // Finding the key proves that a row has `known` fields, which may be all that is asked.
        let needs_count = |known: usize| fewest > known || most < usize::MAX;
        let has_fields = move |row| (fewest..=most).contains(&(self.delimiters.count(row) + 1));
        let field_at =
            move |start: usize, row: Span| Span::new(start, self.delimiters.next(start, row.end()));
        let is_plain = move |field: Span| {
            self.validator.is_plain_key(field.piece(self.base), self.has_simple_keys)
        };
        match place {
            KeyPlace::Columns(Range { start: 0, end: 1 }) => {
                let needs_count = needs_count(1);
                // The row starts with its key here, and a plain key starts neither as a comment does
                // nor with a byte-order mark. So the start of the row needs no check of its own.
                if self.keys_may_be_special || needs_count {
                    return self.fill(first, rows, slots, move |row| {
                        let field = field_at(row.start(), row);
                        let key = self.part(field).filter(|_| !needs_count || has_fields(row))?;
                        Some((key, field.end()))
                    });
                }
                let first_field = move |row: Span, is_simple| {
                    let field = field_at(row.start(), row);
                    let is_plain = self.validator.is_plain_key(field.piece(self.base), is_simple);
                    is_plain.then_some((field, field.end()))
                };
                // Two loops, so that neither tests the flag for each row.
                if self.has_simple_keys {
                    self.fill(first, rows, slots, move |row| first_field(row, true))
                } else {
                    self.fill(first, rows, slots, move |row| first_field(row, false))
                }
            }
            KeyPlace::Columns(columns) => {
                let needs_count = needs_count(columns.end);
                self.fill(first, rows, slots, move |row| {
                    let next = |field: Span| {
                        (field.end() < row.end()).then(|| field_at(field.end() + 1, row))
                    };
                    let mut field = field_at(row.start(), row);
                    for _ in 0..columns.start {
                        field = next(field)?;
                    }
                    let mut key = self.part(field)?;
                    for _ in columns.start + 1..columns.end {
                        field = next(field).filter(|&field| is_plain(field))?;
                        key = Span::new(key.start(), field.end());
                    }
                    (!self.starts_oddly(row) && (!needs_count || has_fields(row)))
                        .then_some((key, field.end()))
                })
            }
            KeyPlace::Bytes(bytes) => self.fill(first, rows, slots, move |row| {
                let is_whole = row.len() >= bytes.end && !self.starts_oddly(row);
                let field = is_whole
                    .then(|| Span::new(row.start() + bytes.start, row.start() + bytes.end))?;
                Some((self.part(field)?, field.end()))
            }),
        }
    }

    #[inline(always)]
    fn starts_oddly(&self, row: Span) -> bool {
        self.validator.is_odd_start(self.base[row.start()])
    }

    /// The key within `field`, if it is plain once any quotes around it are left out.
    #[inline(always)]
    fn part(&self, mut field: Span) -> Option<Span> {
        if self.keys_may_be_special {
            if self.quotes
                && let [b'"', _, .., b'"'] = field.of(self.base)
            {
                field = Span::new(field.start() + 1, field.end() - 1);
            }
            if field.piece(self.base).holds((Controls, b",\"\\")) {
                return None;
            }
        }
        self.validator.is_plain_key(field.piece(self.base), self.has_simple_keys).then_some(field)
    }

    /// `find` gives a row's key and the end of the key's last field, unless the row is not plain.
    #[inline(never)]
    fn fill(
        self,
        mut row: Span,
        rows: &mut Rows,
        slots: &mut Slots,
        find: impl Fn(Span) -> Option<(Span, usize)>,
    ) -> (usize, Option<Span>) {
        let (mut local, mut filled) = (rows.clone(), BATCH_ROWS);
        for (taken, slot) in slots.iter_mut().enumerate() {
            let Some((key, key_end)) = find(row) else {
                filled = taken;
                break;
            };
            let start =
                if self.value_follows_key { row.end().min(key_end + 1) } else { row.start() };
            *slot = Row::plain(key, Span::new(start, row.end()));
            let Some(next) = local.next() else { return (taken + 1, None) };
            row = next;
        }
        *rows = local;
        (filled, Some(row))
    }
}

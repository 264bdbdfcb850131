//! Turns a block of text into batches of keys and values, as a [`ScanSpec`] describes them.
//!
//! Most rows need little work: the key stands in the block just as it is matched, and so does the
//! value. The parser looks at each block once to choose a `Kernel`, the cheapest loop that is
//! right for it, and leaves the rows that this loop cannot take to the general one.

mod fault;
mod filter;
mod key;
mod operands;
mod order;
mod plain;
mod plain_keys;
mod sortable;
mod validator;
mod value;

pub use self::filter::CellTest;
use mrjoin_rows::batch::{BATCH_ROWS, Batch, Row};
use mrjoin_rows::bytes::{Buffer, Piece, Span};
use mrjoin_rows::counts::RowCounts;
use mrjoin_rows::pipeline::Turn;
use mrjoin_rows::side::Side;
use mrjoin_rows::{Context, Result};

use self::fault::{BadRow, Fault};
use self::key::KeyMaker;
use self::operands::OperandMaker;
use self::order::OrderMaker;
use self::plain::{KeyPlace, PlainKernel, PlainRows};
use self::validator::{Validator, Verdict};
use self::value::ValueMaker;
use super::blocks::Block;
use super::fields::{Splitter, without_bom};
use super::rejects::Rejects;
use super::scan::{Marks, Rows};

pub use self::operands::missing_operands;
pub use super::spec::{Label, Operand, OrderEncoding, Payload, RowSource, ScanSpec};

/// The loop that takes the rows of one block.
enum Kernel {
    /// Points at keys where they stand. A row that it cannot take goes to the general loop.
    Plain(PlainKernel),
    /// Splits each row and copies its key. Only a row that looks odd is validated in full.
    General,
    /// The same, but the block may hide faults from a quick look, so every row is validated in full.
    Validating,
}

/// One thread's parser of an input's blocks.
pub struct Parser {
    /// The side that flags can name, for messages.
    side: Option<Side>,
    /// Where the keys of most rows can be used as they stand.
    key_place: Option<KeyPlace>,
    splitter: Splitter,
    /// How many of a row's fields are looked at.
    field_limit: usize,
    validator: Validator,
    key: KeyMaker,
    value: ValueMaker,
    order: Option<OrderMaker>,
    operands: Option<OperandMaker>,
    tests: Vec<CellTest>,
    marks: Marks,
    fields: Vec<Span>,
    /// The batch that is being made.
    rows: Box<[Row; BATCH_ROWS]>,
    /// How many of `rows` are in use.
    taken: usize,
    /// The batch's keys, labels and orders, unless they stay in the block.
    keys: Buffer,
    /// The block's malformed rows, in the order of the file.
    bad_rows: Vec<BadRow>,
    pub counts: RowCounts,
}

impl Parser {
    pub fn new(spec: &ScanSpec) -> Result<Self> {
        let splitter = spec.splitter()?;
        let key = KeyMaker::new(spec, splitter.clone());
        let validator = Validator::new(spec);
        let filters = if spec.is_shuffled() { &[] } else { spec.filters };
        Ok(Self {
            side: spec.has_sided_flags.then_some(spec.side),
            key_place: key.place(spec.layout),
            field_limit: validator.fields_needed(),
            validator,
            key,
            value: ValueMaker::new(spec, &spec.payload, splitter.clone()),
            order: OrderMaker::new(spec),
            operands: OperandMaker::new(spec, &splitter),
            tests: filters
                .iter()
                .map(|filter| CellTest::new(filter, spec.layout))
                .collect::<Result<_>>()?,
            splitter,
            marks: Marks::default(),
            fields: Vec::new(),
            rows: Box::new([Row::default(); BATCH_ROWS]),
            taken: 0,
            keys: Buffer::default(),
            bad_rows: Vec::new(),
            counts: RowCounts::default(),
        })
    }

    /// Calls `visit` with the key and the value of each of a sample's `rows`. Faults are left for
    /// the real scan to report, since it knows their file and line.
    pub fn sample(mut self, rows: &[u8], mut visit: impl FnMut(&[u8], &[u8])) {
        let mut block = Block::default();
        block.rows.extend(rows);
        self.scan(&block);
        let _ = self.parse_scanned(&block, &Rejects::uncollected(u64::MAX), Turn::ALONE, |batch| {
            for row in batch.rows {
                visit(batch.key(row).bytes(), batch.value(row).bytes());
            }
            Ok(())
        });
    }

    /// Finds the block's delimiters and row ends, unless its reader has had to.
    pub fn scan<'a>(&'a mut self, block: &'a Block) -> &'a Marks {
        block.marks().unwrap_or_else(|| {
            self.marks.scan(block.rows.bytes(), self.splitter.dialect());
            &self.marks
        })
    }

    /// Calls `visit` with the data rows of a block that has just been [scanned](Self::scan), in
    /// order, and gives the malformed ones to `rejects`.
    pub fn parse_scanned(
        &mut self,
        block: &Block,
        rejects: &Rejects,
        turn: Turn,
        mut visit: impl FnMut(&Batch) -> Result<()>,
    ) -> Result<()> {
        self.bad_rows.clear();
        // Taken out so that the methods below can borrow both the marks and the parser.
        let own_marks = std::mem::take(&mut self.marks);
        let (base, marks) = (block.rows.padded(), block.marks().unwrap_or(&own_marks));
        let kernel = self.choose_kernel(block.rows.bytes(), marks);
        let mut rows = marks.rows();
        let mut upcoming = rows.next();
        while let Some(first) = upcoming {
            self.taken = 0;
            if let Kernel::Plain(plain) = &kernel {
                let quotes = self.splitter.dialect().quotes;
                let reader = PlainRows::new(plain, base, marks, &self.validator, quotes);
                (self.taken, upcoming) =
                    reader.take(plain.key_place.clone(), first, &mut rows, &mut self.rows);
            }
            let (mut keys_are_in_block, mut values_are_made) = (false, false);
            match &kernel {
                Kernel::Plain(plain) if self.taken > 0 => {
                    values_are_made = plain.value_follows_key || self.value.is_row_from(0);
                    // A batch has one buffer for keys and orders, so an order moves the key too. So do operands.
                    keys_are_in_block = self.order.is_none()
                        && self.operands.is_none()
                        && !self.key.options.folds();
                    if !keys_are_in_block {
                        self.key.move_plain(block, &mut self.rows[..self.taken], &mut self.keys)?;
                    }
                }
                _ => upcoming = self.take_any(block, marks, first, &mut rows, &kernel)?,
            }
            let first_bad = self.bad_rows.len();
            if !self.tests.is_empty() {
                self.apply_filters(base, marks);
            }
            if self.order.is_some() {
                self.add_orders(base, marks);
            }
            if self.operands.is_some() {
                self.add_operands(block, marks)?;
            }
            // This batch's rows with other faults were listed first. Restore the order of the file.
            if self.bad_rows.len() > first_bad {
                let batch_start = first_bad.saturating_sub(BATCH_ROWS);
                self.bad_rows[batch_start..].sort_by_key(|row| row.span.start());
            }
            // With no malformed row allowed, fail before any later row reaches the output.
            if rejects.limit() == 0 {
                self.hand_over_bad_rows(block, rejects, turn)?;
            }
            self.counts.read += self.taken as u64;
            let rows = &mut self.rows[..self.taken];
            let values =
                if values_are_made { base } else { self.value.make(block, marks, rows)? };
            let keys = if keys_are_in_block { base } else { self.keys.padded() };
            visit(&Batch { keys, values, rows })?;
        }
        self.marks = own_marks;
        self.hand_over_bad_rows(block, rejects, turn)
    }

    fn choose_kernel(&mut self, block: &[u8], marks: &Marks) -> Kernel {
        let needs_no_encoding = self.value.prepare_for(block, marks);
        if self.validator.must_check_every_row(block, marks) {
            return Kernel::Validating;
        }
        let Some(key_place) = self.key_place.clone() else { return Kernel::General };
        let keys_may_be_special =
            marks.has_quotes || marks.has_escapes || marks.has_bare_returns || !needs_no_encoding;
        let mut value_follows_key = false;
        if let KeyPlace::Columns(columns) = &key_place {
            // Without its quotes, a key of several parts would no longer be in one piece.
            if columns.len() > 1 && keys_may_be_special {
                return Kernel::General;
            }
            // Orders, operands and filters read the whole row, which the value must be until then.
            value_follows_key = self.order.is_none()
                && self.operands.is_none()
                && self.tests.is_empty()
                && self.value.is_row_from(columns.end);
        }
        Kernel::Plain(PlainKernel {
            key_place,
            keys_may_be_special,
            has_simple_keys: self.validator.plain.is_simple(block, marks),
            value_follows_key,
        })
    }

    fn hand_over_bad_rows(&self, block: &Block, rejects: &Rejects, turn: Turn) -> Result<()> {
        if self.bad_rows.is_empty() {
            return Ok(());
        }
        let rows: Vec<_> =
            self.bad_rows.iter().map(|row| row.span.of(block.rows.bytes())).collect();
        rejects.take(&rows, &|index| self.bad_rows[index].describe(block, self.side), turn)
    }

    /// The general loop. It takes a batch of rows, or just a few if plain ones are likely to
    /// follow, and returns the row that it stopped at.
    #[inline(never)]
    fn take_any(
        &mut self,
        block: &Block,
        marks: &Marks,
        first: Span,
        rows: &mut Rows,
        kernel: &Kernel,
    ) -> Result<Option<Span>> {
        let count = if matches!(kernel, Kernel::Plain(_)) { BATCH_ROWS / 8 } else { BATCH_ROWS };
        let checks_every_row = matches!(kernel, Kernel::Validating);
        let mut row = first;
        self.keys.clear();
        for _ in 0..count {
            self.take(block.rows.padded(), marks, row, checks_every_row)
                .with_context(|| block.position(row.start()))?;
            match rows.next() {
                Some(next) => row = next,
                None => return Ok(None),
            }
        }
        Ok(Some(row))
    }

    #[inline(always)]
    fn take(&mut self, base: &[u8], marks: &Marks, row: Span, must_check: bool) -> Result<()> {
        let row = if self.validator.has_only_data { row } else { without_bom(base, row) };
        self.splitter.split(base, marks, row, self.field_limit, &mut self.fields);
        let is_usual = !must_check
            && self.validator.is_whole(base, row, &self.fields)
            && self.validator.is_usual_key(self.key.first_part(base, &self.fields));
        if !is_usual && !self.is_data(base, marks, row)? {
            return Ok(());
        }
        let Some((key, label)) = self.key.push(base, &self.fields, &mut self.keys)? else {
            self.reject(row, Fault::NotADate);
            return Ok(());
        };
        self.rows[self.taken] = Row { label, ..Row::plain(key, row) };
        self.taken += 1;
        Ok(())
    }

    /// Drops the rows that were taken but do not meet every filter.
    #[inline(never)]
    fn apply_filters(&mut self, base: &[u8], marks: &Marks) {
        let needed = self.tests.iter().map(|test| test.column + 1).max().unwrap_or(0);
        for index in 0..std::mem::take(&mut self.taken) {
            let row = self.rows[index];
            self.splitter.split(base, marks, row.value, needed, &mut self.fields);
            match self.meets_filters(base, needed) {
                Ok(true) => {
                    self.rows[self.taken] = row;
                    self.taken += 1;
                }
                Ok(false) => {
                    self.counts.read += 1;
                    self.counts.filtered += 1;
                }
                Err(fault) => self.reject(row.value, fault),
            }
        }
    }

    /// Every filter is tried, so that their order does not decide which rows are malformed.
    fn meets_filters(&mut self, base: &[u8], needed: usize) -> Result<bool, Fault> {
        if self.fields.len() < needed {
            return Err(Fault::MissingColumn { needed, found: self.fields.len() });
        }
        let mut is_kept = true;
        for test in &mut self.tests {
            is_kept &= test.keeps(&self.splitter.value(self.fields[test.column].of(base)))?;
        }
        Ok(is_kept)
    }

    /// Gives each row that was taken its order, or rejects it.
    #[inline(never)]
    fn add_orders(&mut self, base: &[u8], marks: &Marks) {
        let Some(maker) = self.order.take() else { return };
        for index in 0..std::mem::take(&mut self.taken) {
            let row = self.rows[index];
            self.splitter.split(base, marks, row.value, maker.column + 1, &mut self.fields);
            let field = self.fields[maker.column].piece(base);
            let order = if marks.has_quotes || marks.has_escapes {
                maker.push(Piece::new(&self.splitter.value(field.bytes())), &mut self.keys)
            } else {
                maker.push(field, &mut self.keys)
            };
            let Some(order) = order else {
                self.reject(row.value, Fault::NotANumber(maker.column));
                continue;
            };
            self.rows[self.taken] = Row { order, ..row };
            self.taken += 1;
        }
        self.order = Some(maker);
    }

    /// Gives each row that was taken its operands as its label, or rejects it.
    #[inline(never)]
    fn add_operands(&mut self, block: &Block, marks: &Marks) -> Result<()> {
        let (base, Some(mut maker)) = (block.rows.padded(), self.operands.take()) else {
            return Ok(());
        };
        for index in 0..std::mem::take(&mut self.taken) {
            let row = self.rows[index];
            self.splitter.split(base, marks, row.value, maker.field_limit, &mut self.fields);
            let label = maker.push(base, &self.fields, &mut self.keys);
            match label.with_context(|| block.position(row.value.start()))? {
                Ok(label) => {
                    self.rows[self.taken] = Row { label, ..row };
                    self.taken += 1;
                }
                Err(fault) => self.reject(row.value, fault),
            }
        }
        self.operands = Some(maker);
        Ok(())
    }

    /// Validates a row in full, and counts it if it is not data.
    #[cold]
    fn is_data(&mut self, base: &[u8], marks: &Marks, row: Span) -> Result<bool> {
        self.splitter.split(base, marks, row, usize::MAX, &mut self.fields);
        match self.validator.judge(base, row, &self.fields, &self.splitter)? {
            Verdict::Data => return Ok(true),
            Verdict::Skip => self.counts.skip(1),
            Verdict::Malformed(fault) => self.reject(row, fault),
        }
        Ok(false)
    }

    fn reject(&mut self, span: Span, fault: Fault) {
        self.bad_rows.push(BadRow { span, fault });
        self.counts.read += 1;
        self.counts.rejected += 1;
    }
}

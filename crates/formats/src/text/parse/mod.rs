//! Turns a block of one side's rows into batches of keys and values.

mod fault;
mod key;
mod order;
mod plain;
mod plain_keys;
mod screen;
mod value;

use std::ops::Range;

use mrjoin_rows::batch::{BATCH_ROWS, Batch, Row};
use mrjoin_rows::bytes::{Buffer, Piece, Span};
use mrjoin_rows::counts::RowCounts;
use mrjoin_rows::pipeline::Turn;
use mrjoin_rows::side::Side;
use mrjoin_rows::{Context, Result};

use self::fault::Fault;
use self::key::KeyMaker;
use self::plain::{KeyPlace, PlainRows};
use self::screen::{Screen, Verdict};
use self::value::ValueMaker;
use super::blocks::Block;
use super::dialect::Dialect;
use super::fields::{Splitter, without_bom};
use super::layout::Layout;
use super::output::Frame;
use super::rejects::Rejects;
use super::scan::{Marks, Rows};
use crate::options::KeyOptions;

pub use self::fault::BadRow;

/// What a row's value is to be.
#[derive(Clone, Copy)]
pub enum Payload<'a> {
    /// The whole row as written.
    Row,
    /// What a reducer will parse again: the whole row, or these columns as a row of their own.
    Packed(Option<&'a [Range<usize>]>),
    /// The side's columns as `text` output has them.
    Text,
    /// The side's part of an output row.
    Output(&'a Frame),
}

#[derive(Clone, Copy)]
pub struct ScanSpec<'a> {
    pub side: Side,
    pub layout: &'a Layout,
    pub key_options: &'a KeyOptions,
    pub carry: Payload<'a>,
    /// Whether the rows' columns will be cells of a table, so that not even nameless rows may be ragged.
    pub fills_table: bool,
    /// Whether a mapper has already dropped the blank rows and headers.
    pub is_shuffled: bool,
}

impl<'a> ScanSpec<'a> {
    pub fn for_output(
        side: Side,
        layout: &'a Layout,
        key_options: &'a KeyOptions,
        frame: &'a Frame,
    ) -> Self {
        Self {
            side,
            layout,
            key_options,
            carry: Payload::Output(frame),
            fills_table: frame.format.is_table() && frame.how.shows(side),
            is_shuffled: false,
        }
    }

    /// For each row's key, and the whole row as its value.
    pub fn whole_rows(side: Side, layout: &'a Layout, key_options: &'a KeyOptions) -> Self {
        let carry = Payload::Row;
        Self { side, layout, key_options, carry, fills_table: false, is_shuffled: false }
    }

    /// The width that every row must have, if there is one.
    fn width(&self) -> Option<usize> {
        (self.fills_table || !self.layout.may_be_ragged()).then(|| self.layout.width.unwrap_or(0))
    }
}

/// Rows of a sample with their keys, as far as they can be read. Faults are left for the real
/// reading to report, since it knows their file and line.
pub fn visit_rows(
    side: Side,
    layout: &Layout,
    key_options: &KeyOptions,
    rows: &[u8],
    mut visit: impl FnMut(&[u8], &[u8]),
) -> Result<()> {
    let recipe = ScanSpec::whole_rows(side, layout, key_options);
    let mut block = Block::unnumbered(&side.to_string());
    block.rows.extend(rows);
    let _ =
        Parser::new(recipe)?.parse(&block, &Rejects::uncollected(u64::MAX), Turn::ALONE, |batch| {
            batch
                .rows
                .iter()
                .for_each(|row| visit(batch.key(row).bytes(), batch.value(row).bytes()));
            Ok(())
        });
    Ok(())
}

pub struct Parser {
    side: Side,
    dialect: Dialect,
    /// Where the keys of most rows can be used as they stand.
    key_place: Option<KeyPlace>,
    splitter: Splitter,
    /// How many of a row's fields are looked at.
    field_limit: usize,
    screen: Screen,
    /// Whether every row of the block needs the screen's full check.
    is_suspect: bool,
    key: KeyMaker,
    value: ValueMaker,
    order: Option<order::OrderMaker>,
    marks: Marks,
    fields: Vec<Span>,
    rows: Box<[Row; BATCH_ROWS]>,
    /// How many of `rows` are in use.
    taken: usize,
    keys: Buffer,

    bad_rows: Vec<BadRow>,
    pub counts: RowCounts,
}

impl Parser {
    pub fn new(recipe: ScanSpec) -> Result<Self> {
        let cut_rows;
        let mut recipe = recipe;
        if recipe.is_shuffled {
            // The mapper has acted on the guesses.
            let (dialect, guesses) = (recipe.layout.dialect.of_cut_rows(), Default::default());
            cut_rows = Layout {
                dialect,
                guesses,
                header: None,
                given_names: recipe.layout.names(),
                ..recipe.layout.clone()
            };
            recipe.layout = &cut_rows;
        }
        let (key, value) = (KeyMaker::new(recipe)?, ValueMaker::new(recipe)?);
        let order = order::OrderMaker::new(recipe)?;
        let screen = Screen::new(recipe, order.as_ref().map(|order| order.column))?;
        // A packed row gets its order in the reducer, so here it is only checked.
        let order = order.filter(|it| it.numeric || !matches!(recipe.carry, Payload::Packed(_)));
        Ok(Self {
            side: recipe.side,
            key_place: key.place(recipe.layout),
            dialect: recipe.layout.dialect.clone(),
            splitter: recipe.layout.splitter()?,
            field_limit: screen.fields_needed(),
            screen,
            is_suspect: false,
            key,
            value,
            order,
            marks: Marks::default(),
            fields: Vec::new(),
            rows: Box::new([Row::default(); BATCH_ROWS]),
            taken: 0,
            keys: Buffer::default(),

            bad_rows: Vec::new(),
            counts: RowCounts::default(),
        })
    }

    /// Calls `visit` with the block's data rows, in order, and gives malformed ones to `rejects`.
    pub fn parse(
        &mut self,
        block: &Block,
        rejects: &Rejects,
        turn: Turn,
        visit: impl FnMut(&Batch) -> Result<()>,
    ) -> Result<()> {
        self.scan(block);
        self.parse_scanned(block, rejects, turn, visit)
    }

    pub fn scan<'a>(&'a mut self, block: &'a Block) -> &'a Marks {
        block.marks().unwrap_or_else(|| {
            self.marks.scan(block.rows.bytes(), &self.dialect);
            &self.marks
        })
    }

    /// [`Self::parse`] for a block that has just been scanned.
    pub fn parse_scanned(
        &mut self,
        block: &Block,
        rejects: &Rejects,
        turn: Turn,
        mut visit: impl FnMut(&Batch) -> Result<()>,
    ) -> Result<()> {
        self.bad_rows.clear();
        let own_marks = std::mem::take(&mut self.marks);
        let (base, marks) = (block.rows.padded(), block.marks().unwrap_or(&own_marks));
        let is_verbatim = self.value.prepare_for(block.rows.bytes(), marks);
        let is_wary =
            marks.has_quotes || marks.has_escapes || marks.has_bare_returns || !is_verbatim;
        self.is_suspect = self.screen.is_suspect(block.rows.bytes(), marks);
        let place = self.key_place.clone().filter(|place| {
            let is_composite = matches!(place, KeyPlace::Columns(columns) if columns.len() > 1);
            !(self.is_suspect || (is_composite && is_wary))
        });
        let value_follows_key = self.order.is_none()
            && matches!(&place, Some(KeyPlace::Columns(key)) if self.value.is_row_from(key.end));
        let is_simple = place.is_some() && self.screen.is_simple(block.rows.bytes(), marks);
        let mut rows = marks.rows();
        let mut upcoming = rows.next();
        while let Some(first) = upcoming {
            self.taken = 0;
            if let Some(place) = place.clone() {
                let (screen, quotes) = (&self.screen, self.dialect.quotes);
                let plain = PlainRows {
                    base,
                    delimiters: marks.delimiters(),
                    screen,
                    is_wary,
                    is_simple,
                    quotes,
                    value_follows_key,
                };
                (self.taken, upcoming) = plain.take(place, first, &mut rows, &mut self.rows);
            }
            let is_plain = self.taken > 0;
            if !is_plain {
                upcoming = self.take_any(block, marks, first, &mut rows, place.is_some())?;
            }
            // Orders lie beside the keys, so those too must then leave the block.
            let keys_stay = is_plain && self.order.is_none() && !self.key.folds();
            if is_plain && !keys_stay {
                self.key.move_plain(block, &mut self.rows[..self.taken], &mut self.keys)?;
            }
            if self.order.is_some() {
                self.add_orders(base, marks);
            }
            if rejects.limit() == 0 {
                rejects.take(block, &self.bad_rows, turn)?;
            }
            self.counts.read += self.taken as u64;
            let rows = &mut self.rows[..self.taken];
            let values = if is_plain && value_follows_key {
                base
            } else {
                self.value.make(block, marks, rows)?
            };
            let keys = if keys_stay { base } else { self.keys.padded() };
            visit(&Batch { keys, values, rows })?;
        }
        self.marks = own_marks;
        rejects.take(block, &self.bad_rows, turn)
    }

    /// Takes rows of any kind: a batch of them, or just a few if plain ones are likely to follow.
    #[inline(never)]
    fn take_any(
        &mut self,
        block: &Block,
        marks: &Marks,
        first: Span,
        rows: &mut Rows,
        few: bool,
    ) -> Result<Option<Span>> {
        let mut row = first;
        self.keys.clear();
        for _ in 0..if few { BATCH_ROWS / 8 } else { BATCH_ROWS } {
            self.take(block.rows.padded(), marks, row)
                .with_context(|| block.position(row.start()))?;
            match rows.next() {
                Some(next) => row = next,
                None => return Ok(None),
            }
        }
        Ok(Some(row))
    }

    #[inline(always)]
    fn take(&mut self, base: &[u8], marks: &Marks, row: Span) -> Result<()> {
        let row = if self.screen.is_shuffled { row } else { without_bom(base, row) };
        self.splitter.split(base, marks, row, self.field_limit, &mut self.fields);
        let is_usual = !self.is_suspect
            && self.screen.is_whole(base, row, &self.fields)
            && self.screen.is_usual_key(self.key.first_part(base, &self.fields));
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

    /// Gives each row that was taken its order, or rejects it.
    #[inline(never)]
    fn add_orders(&mut self, base: &[u8], marks: &Marks) {
        let Some(maker) = self.order.take() else { return };

        let first_bad = self.bad_rows.len();
        for index in 0..std::mem::take(&mut self.taken) {
            let row = self.rows[index];
            self.splitter.split(base, marks, row.value, maker.column + 1, &mut self.fields);
            let field = self.fields[maker.column].piece(base);
            let order = match marks.has_quotes || marks.has_escapes {
                true => maker.push(Piece::new(&self.splitter.value(field.bytes())), &mut self.keys),
                false => maker.push(field, &mut self.keys),
            };
            let Some(order) = order else {
                self.reject(row.value, Fault::NotANumber(maker.column));
                continue;
            };
            self.rows[self.taken] = Row { order, ..row };
            self.taken += 1;
        }
        // Rows with other faults, of this batch only, have been listed first.
        if self.bad_rows.len() > first_bad {
            let batch_start = first_bad.saturating_sub(BATCH_ROWS);
            self.bad_rows[batch_start..].sort_by_key(|row| row.span.start());
        }
        self.order = Some(maker);
    }

    #[cold]
    fn is_data(&mut self, base: &[u8], marks: &Marks, row: Span) -> Result<bool> {
        self.splitter.split(base, marks, row, usize::MAX, &mut self.fields);
        match self.screen.judge(base, row, &self.fields, &self.splitter)? {
            Verdict::Data => return Ok(true),
            Verdict::Skip => self.counts.skip(1),
            Verdict::Malformed(fault) => self.reject(row, fault),
        }
        Ok(false)
    }

    fn reject(&mut self, span: Span, fault: Fault) {
        self.bad_rows.push(BadRow { span, fault, side: self.side });
        self.counts.read += 1;
        self.counts.rejected += 1;
    }
}

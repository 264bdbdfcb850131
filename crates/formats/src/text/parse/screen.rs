//! Tells data from blank rows, comments, repeated headers and malformed rows.
//!
//! The full check is slow, so cheap ones pick out the few rows that need it.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use bstr::ByteSlice;
use mrjoin_rows::bytes::{Piece, Span};
use mrjoin_rows::strings::excerpt;
use mrjoin_rows::{Result, bail};

use super::ScanSpec;
use super::fault::Fault;
use super::plain_keys::{PlainKeys, Sieve};
use crate::text::blocks::UNCLOSED_QUOTE_REMEDY;
use crate::text::cell::may_be_data;
use crate::text::dialect::Shape;
use crate::text::escape::{Escape, look_like_escapes, may_hold_escapes};
use crate::text::fields::{Flaw, Splitter, doubles_its_quotes, is_blank, is_surplus, trim};
use crate::text::layout::{Layout, last_required};
use crate::text::reorder::column_order;
use crate::text::scan::{BOM, Marks};
use crate::text::select::loose;

pub enum Verdict {
    Data,
    Skip,
    Malformed(Fault),
}

pub struct Screen {
    pub is_shuffled: bool,
    layout: Layout,
    key_columns: Vec<usize>,
    min_fields: usize,
    min_bytes: usize,
    width: Option<usize>,
    /// The first byte of a comment, or of what may be an undeclared one.
    comment_start: u8,
    /// The keys that a header or a disputed row would have.
    names: Sieve,
    plain: PlainKeys,
}

impl Screen {
    pub fn new(recipe: ScanSpec, order_column: Option<usize>) -> Result<Self> {
        let layout = recipe.layout;
        let keys = layout.key_columns()?;
        let selected = layout.selected_columns()?.unwrap_or_default();
        let in_use =
            keys.iter().copied().chain(selected.iter().map(last_required)).chain(order_column);
        let mut min_bytes = 0;
        if let Shape::Fixed(columns) = &layout.dialect.shape {
            // Editors strip the padding of whichever column comes last.
            let row_end = columns.iter().map(|column| column.last).max();
            let ends = keys.iter().map(|&key| &columns[key]);
            min_bytes = ends
                .map(|key| if Some(key.last) == row_end { key.first } else { key.last })
                .max()
                .unwrap_or(0);
        }
        let disputed = layout.guesses.disputes.iter().map(|dispute| &dispute.key[0]);
        let names = Sieve::of(layout.header.iter().flatten().chain(disputed).map(|name| &**name));
        let comment_start = layout.dialect.comment.as_ref().map_or(b'#', |mark| mark[0]);
        Ok(Self {
            is_shuffled: recipe.is_shuffled,
            layout: layout.clone(),
            min_fields: in_use.max().map_or(0, |last| last + 1),
            key_columns: keys,
            min_bytes,
            width: recipe.width(),
            comment_start,
            plain: PlainKeys::new(layout, [BOM[0], comment_start])?.except(&names),
            names,
        })
    }

    pub fn fields_needed(&self) -> usize {
        self.min_fields.max(self.width.map_or(0, |width| width + 1))
    }

    /// Whether a block holds something that only [`Self::judge`] can vouch for.
    pub fn is_suspect(&self, block: &[u8], marks: &Marks) -> bool {
        let guesses = &self.layout.guesses;
        let has_checked_escapes = self.layout.dialect.escape == Escape::Everywhere;
        marks.has_quoted_breaks
            || marks.has_text_after_quotes
            || (guesses.has_no_quoting && marks.has_quotes && block.contains_str("\"\""))
            || ((guesses.has_no_escapes || has_checked_escapes) && may_hold_escapes(block))
    }

    /// Whether a row with this first byte may be a comment, or start with a byte-order mark.
    #[inline(always)]
    pub fn is_odd_start(&self, first: u8) -> bool {
        (first == BOM[0]) | (first == self.comment_start)
    }

    /// Whether a first field is its own key, and its row surely data.
    #[inline(always)]
    pub fn is_plain_key(&self, field: Piece, is_simple: bool) -> bool {
        self.plain.has(field, is_simple)
    }

    /// Whether a block's keys can be told plain by their ends alone.
    pub fn is_simple(&self, block: &[u8], marks: &Marks) -> bool {
        self.plain.is_simple(block, marks)
    }

    /// Whether a row with this first part of its key can be neither blank nor a header.
    #[inline(always)]
    pub fn is_usual_key(&self, part: Piece) -> bool {
        part.bytes().first().is_some_and(|&first| !self.names.may_have(first, part.len()))
    }

    /// How many fields a row may have without a closer look.
    #[inline(always)]
    pub fn field_counts(&self) -> RangeInclusive<usize> {
        let fewest = self.width.map_or(0, |width| self.layout.pads_from.unwrap_or(width));
        self.min_fields.max(fewest)..=self.width.unwrap_or(usize::MAX)
    }

    #[inline(always)]
    pub fn is_whole(&self, base: &[u8], row: Span, fields: &[Span]) -> bool {
        fields.len() >= self.min_fields
            && row.len() >= self.min_bytes
            && self.width.is_none_or(|width| fields.len() == width)
            && base[row.start()] != self.comment_start
    }

    pub fn judge(
        &self,
        base: &[u8],
        row: Span,
        fields: &[Span],
        splitter: &Splitter,
    ) -> Result<Verdict> {
        let (line, layout) = (row.of(base), &self.layout);
        let fields = || fields.iter().map(|field| field.of(base));
        let cells: Vec<_> = fields().map(|field| splitter.value(field)).collect();
        if layout.dialect.is_comment(line) {
            let is_doubtful = layout.guesses.has_comments
                && may_be_data(line, &cells, layout.width.unwrap_or(0))
                && !self.is_header(line, &cells)?;
            return Ok(if is_doubtful {
                Verdict::Malformed(Fault::MayBeComment)
            } else {
                Verdict::Skip
            });
        }
        let flawed = fields().filter_map(|field| Some((field, splitter.flaw(field)?)));
        let mut fault = None;
        for (field, flaw) in flawed {
            if flaw == Flaw::TextAfterQuote && self.spans_lines(field) {
                bail!(
                    "unclosed quote: it runs on into the next rows: {}. {UNCLOSED_QUOTE_REMEDY}",
                    excerpt(line)
                );
            }
            fault = fault.or((!layout.is_lenient).then_some(Fault::Flawed(flaw)));
        }
        let is_fixed = matches!(layout.dialect.shape, Shape::Fixed(_));
        let is_blank = if is_fixed { trim(line).is_empty() } else { is_blank(&cells) };
        if !self.is_shuffled && (is_blank || self.is_header(line, &cells)?) {
            return Ok(Verdict::Skip);
        }
        let fault = fault.or_else(|| self.misfit(line, &cells)).or_else(|| self.surprise(&cells));
        if fault.is_none() {
            self.check_disputes(&cells)?;
        }
        Ok(fault.map_or(Verdict::Data, Verdict::Malformed))
    }

    fn spans_lines(&self, field: &[u8]) -> bool {
        field.contains(&b'\n') || (!self.layout.dialect.keeps_returns && field.contains(&b'\r'))
    }

    fn misfit(&self, line: &[u8], cells: &[Cow<[u8]>]) -> Option<Fault> {
        let found = cells.len();
        // Even where rows may be short, such a line is hardly one.
        let is_remark =
            found == 1 && line.starts_with(b"#") && !self.is_shuffled && !self.layout.is_lenient;
        match self.width.or(self.layout.width.filter(|_| is_remark)) {
            _ if found < self.min_fields => {
                Some(Fault::MissingColumn { needed: self.min_fields, found })
            }
            _ if line.len() < self.min_bytes => Some(Fault::ShortRow { needed: self.min_bytes }),
            Some(width) if found < width || !cells[width..].iter().all(|cell| is_surplus(cell)) => {
                Some(Fault::WrongWidth { width, found })
            }
            _ => None,
        }
    }

    /// What would have changed the dialect, had the sample held it.
    fn surprise(&self, cells: &[Cow<[u8]>]) -> Option<Fault> {
        let guesses = &self.layout.guesses;
        let is_quoted = |cell: &[u8]| match cell {
            [b'"', inner @ .., b'"'] => inner.contains(&b'"') && doubles_its_quotes(inner),
            _ => false,
        };
        cells.iter().find_map(|cell| match () {
            () if guesses.has_no_quoting && is_quoted(cell) => Some(Fault::MayBeQuoted),
            () if guesses.has_no_escapes && look_like_escapes(cell) => Some(Fault::MayBeEscaped),
            () => None,
        })
    }

    fn check_disputes(&self, cells: &[Cow<[u8]>]) -> Result<()> {
        let key = || self.key_columns.iter().map(|&column| trim(&cells[column]));
        match self
            .layout
            .guesses
            .disputes
            .iter()
            .find(|it| key().eq(it.key.iter().map(|part| &**part)))
        {
            Some(dispute) => bail!("{}", mrjoin_rows::strings::printable(&dispute.message)),
            None => Ok(()),
        }
    }

    fn is_header(&self, line: &[u8], cells: &[Cow<[u8]>]) -> Result<bool> {
        let Some(header) = &self.layout.header else { return Ok(false) };
        // One cell is too little to go by its letters alone: `ID` is Indonesia.
        if let ([name], [cell, ..]) = (&header[..], cells) {
            return Ok(trim(cell) == &**name);
        }
        let first = loose(&cells[0]);
        let first_is_name = self.names.may_have(*cells[0].first().unwrap_or(&0), cells[0].len());
        if !first_is_name && first != loose(&header[0]) {
            return Ok(false);
        }
        match column_order(header, cells) {
            Some(order) if !order.is_sorted() => bail!(
                "a second header has the columns in another order: {}; give mrjoin the files \
                 apart, in a folder or a glob, and it lines them up by name",
                excerpt(line)
            ),
            order => Ok(order.is_some()),
        }
    }
}

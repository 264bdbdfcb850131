//! Tells data from blank rows, comments, repeated headers and malformed rows.
//!
//! The full check is slow, so cheap ones pick out the few rows that need it.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use bstr::ByteSlice;
use mrjoin_rows::bytes::{Piece, Span};
use mrjoin_rows::strings::{Text, excerpt, printable};
use mrjoin_rows::{Result, bail};

use super::fault::Fault;
use super::plain_keys::{PlainKeys, StringFilter};
use crate::text::blocks::UNCLOSED_QUOTE_REMEDY;
use crate::text::cell::may_be_data;
use crate::text::dialect::{Dialect, Escape, Flaw, Shape};
use crate::text::escape::{look_like_escapes, may_hold_escapes};
use crate::text::fields::{Splitter, doubles_its_quotes, is_blank, is_surplus, trim};
use crate::text::layout::Guesses;
use crate::text::reorder::column_order;
use crate::text::scan::{BOM, Marks};
use crate::text::select::loose;
use crate::text::spec::ScanSpec;

pub enum Verdict {
    Data,
    Skip,
    Malformed(Fault),
}

pub struct Validator {
    /// Whether the rows are typed, or a mapper has already dropped those that are not data.
    pub has_only_data: bool,
    is_lenient: bool,
    dialect: Dialect,
    header: Option<Vec<Text>>,
    guesses: Guesses,
    key_columns: Vec<usize>,
    /// The fields that a row needs to hold every column in use.
    min_fields: usize,
    /// The bytes that a fixed-width row needs to hold its key.
    min_bytes: usize,
    /// The width of the table, if it is known.
    width: Option<usize>,
    /// The same, if every row must have it.
    exact_width: Option<usize>,
    pads_from: Option<usize>,
    /// The first byte of a comment, or of what may be an undeclared one.
    comment_start: u8,
    /// The keys that a header or a disputed row would have.
    names: StringFilter,
    pub plain: PlainKeys,
}

impl Validator {
    pub fn new(spec: &ScanSpec) -> Self {
        let (layout, schema, dialect) = (spec.layout, &spec.schema, spec.dialect());
        // A mapper has dropped the headers, and has checked its rows against the guesses.
        let (header, guesses) = if spec.is_shuffled() {
            (None, Guesses::default())
        } else {
            (layout.header.clone(), layout.guesses.clone())
        };
        let mut min_bytes = 0;
        if let Shape::Fixed(columns) = &dialect.shape {
            let row_end = columns.iter().map(|column| column.last).max();
            for key in schema.key.iter().map(|&column| &columns[column]) {
                // Editors strip the padding of whichever column comes last.
                let needed = if Some(key.last) == row_end { key.first } else { key.last };
                min_bytes = min_bytes.max(needed);
            }
        }
        let disputed = guesses.disputes.iter().map(|dispute| &dispute.key[0]);
        let names: Vec<_> = header.iter().flatten().chain(disputed).cloned().collect();
        let comment_start = dialect.comment.as_ref().map_or(b'#', |mark| mark[0]);
        Self {
            has_only_data: spec.is_shuffled() || layout.types.is_some(),
            is_lenient: layout.is_lenient,
            dialect,
            header,
            guesses,
            key_columns: schema.key.clone(),
            min_fields: schema.required_width(),
            min_bytes,
            width: schema.width,
            exact_width: spec.exact_width(),
            pads_from: spec.pads_from(),
            comment_start,
            plain: PlainKeys::new(spec, &[BOM[0], comment_start], &names),
            names: StringFilter::of(&names),
        }
    }

    /// How many fields to split off a row: one beyond the width, to see whether it has too many.
    pub fn fields_needed(&self) -> usize {
        self.min_fields.max(self.exact_width.map_or(0, |width| width + 1))
    }

    /// Whether a block may hold a fault that the cheap checks would miss, and only [`Self::judge`] finds.
    pub fn must_check_every_row(&self, block: &[u8], marks: &Marks) -> bool {
        let guesses = &self.guesses;
        let has_checked_escapes = self.dialect.escape == Escape::Everywhere;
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

    /// Whether a row with this first part of its key can be neither blank nor a header.
    #[inline(always)]
    pub fn is_usual_key(&self, part: Piece) -> bool {
        part.bytes().first().is_some_and(|&first| !self.names.may_have(first, part.len()))
    }

    /// How many fields a row may have without a closer look.
    #[inline(always)]
    pub fn field_counts(&self) -> RangeInclusive<usize> {
        let fewest = self.exact_width.map_or(0, |width| self.pads_from.unwrap_or(width));
        self.min_fields.max(fewest)..=self.exact_width.unwrap_or(usize::MAX)
    }

    /// Whether a row surely has the fields that it needs, and is not a comment.
    #[inline(always)]
    pub fn is_whole(&self, base: &[u8], row: Span, fields: &[Span]) -> bool {
        fields.len() >= self.min_fields
            && row.len() >= self.min_bytes
            && self.exact_width.is_none_or(|width| fields.len() == width)
            && base[row.start()] != self.comment_start
    }

    /// The full check, given all of a row's fields. It fails if setting the row aside would not help.
    pub fn judge(
        &self,
        base: &[u8],
        row: Span,
        fields: &[Span],
        splitter: &Splitter,
    ) -> Result<Verdict> {
        let line = row.of(base);
        let fields = || fields.iter().map(|field| field.of(base));
        let cells: Vec<_> = fields().map(|field| splitter.value(field)).collect();
        if self.dialect.is_comment(line) {
            let is_doubtful = self.guesses.has_comments
                && may_be_data(line, &cells, self.width.unwrap_or(0))
                && !self.is_header(line, &cells)?;
            let doubt = Verdict::Malformed(Fault::MayBeComment);
            return Ok(if is_doubtful { doubt } else { Verdict::Skip });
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
            if fault.is_none() && !self.is_lenient {
                fault = Some(Fault::Flawed(flaw));
            }
        }
        let is_fixed = matches!(self.dialect.shape, Shape::Fixed(_));
        let is_blank = if is_fixed { trim(line).is_empty() } else { is_blank(&cells) };
        if !self.has_only_data && (is_blank || self.is_header(line, &cells)?) {
            return Ok(Verdict::Skip);
        }
        let fault =
            fault.or_else(|| self.check_width(line, &cells)).or_else(|| self.check_guesses(&cells));
        if fault.is_none() {
            self.check_disputes(&cells)?;
        }
        Ok(fault.map_or(Verdict::Data, Verdict::Malformed))
    }

    fn spans_lines(&self, field: &[u8]) -> bool {
        field.contains(&b'\n') || (!self.dialect.keeps_returns && field.contains(&b'\r'))
    }

    /// Finds a row that is too short for the columns in use, or does not have the table's width.
    fn check_width(&self, line: &[u8], cells: &[Cow<[u8]>]) -> Option<Fault> {
        let found = cells.len();
        if found < self.min_fields {
            return Some(Fault::MissingColumn { needed: self.min_fields, found });
        }
        if line.len() < self.min_bytes {
            return Some(Fault::ShortRow { needed: self.min_bytes });
        }
        // Even where rows may be short, one cell that starts with `#` is more likely a comment.
        let is_remark =
            found == 1 && line.starts_with(b"#") && !self.has_only_data && !self.is_lenient;
        let width = self.exact_width.or(if is_remark { self.width } else { None })?;
        let fits = found >= width && cells[width..].iter().all(|cell| is_surplus(cell));
        if fits { None } else { Some(Fault::WrongWidth { width, found }) }
    }

    /// Finds a cell that would have changed the inferred dialect, had the sample held it.
    fn check_guesses(&self, cells: &[Cow<[u8]>]) -> Option<Fault> {
        let is_quoted = |cell: &[u8]| match cell {
            [b'"', inner @ .., b'"'] => inner.contains(&b'"') && doubles_its_quotes(inner),
            _ => false,
        };
        for cell in cells {
            if self.guesses.has_no_quoting && is_quoted(cell) {
                return Some(Fault::MayBeQuoted);
            }
            if self.guesses.has_no_escapes && look_like_escapes(cell) {
                return Some(Fault::MayBeEscaped);
            }
        }
        None
    }

    /// Fails if the row has the key of a row that the other side skipped as a title or a header.
    fn check_disputes(&self, cells: &[Cow<[u8]>]) -> Result<()> {
        for dispute in &self.guesses.disputes {
            let key = self.key_columns.iter().map(|&column| trim(&cells[column]));
            if key.eq(dispute.key.iter().map(|part| &**part)) {
                bail!("{}", printable(&dispute.message));
            }
        }
        Ok(())
    }

    /// Whether the row repeats the header, as it does where files have been concatenated.
    fn is_header(&self, line: &[u8], cells: &[Cow<[u8]>]) -> Result<bool> {
        let Some(header) = &self.header else { return Ok(false) };
        // A lone cell must match exactly: under the header `id`, the row `ID` is Indonesia.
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

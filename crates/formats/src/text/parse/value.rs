//! Makes rows' values: in place where a row already has the right bytes, else by copying.

use std::ops::Range;

use memchr::memchr;
use mrjoin_rows::batch::Row;
use mrjoin_rows::bytes::{Buffer, Piece, Span};
use mrjoin_rows::side::Side;
use mrjoin_rows::{Context, Result};

use super::{Payload, ScanSpec};
use crate::options::OutputFormat;
use crate::text::blocks::Block;
use crate::text::dialect::Dialect;
use crate::text::fields::{Splitter, doubles_its_quotes};
use crate::text::output::value_columns;
use crate::text::scan::Marks;
use crate::text::select::OPEN;

pub struct ValueMaker {
    dialect: Dialect,
    splitter: Splitter,
    format: OutputFormat,
    is_whole_row: bool,
    columns: Vec<Range<usize>>,
    /// Whether the value runs from some column to the end of any row that fits.
    reaches_row_end: bool,
    /// In a table, each cell's column and what stands before it.
    cells: Vec<(usize, Buffer)>,
    joiner: Buffer,
    field_limit: usize,
    /// Whether this block's fields and delimiters are already as the output has them.
    is_verbatim: bool,
    fields: Vec<Span>,
    copies: Buffer,
}

impl ValueMaker {
    pub fn new(recipe: ScanSpec) -> Result<Self> {
        let ScanSpec { side, layout, .. } = recipe;
        let (format, is_shown, leads) = match recipe.carry {
            Payload::Output(frame) if frame.how.shows(side) => {
                (frame.format, true, &frame.value_leads[side][..])
            }
            Payload::Output(_) => (OutputFormat::Text, false, &[][..]),
            Payload::Row | Payload::Packed(_) | Payload::Text => {
                (OutputFormat::Text, true, &[][..])
            }
        };
        let is_default_record =
            side == Side::Right && layout.columns.is_none() && !format.is_table();
        let (is_whole_row, columns) = match recipe.carry {
            Payload::Packed(Some(columns)) => (false, columns.to_vec()),
            Payload::Row | Payload::Packed(None) => (true, Vec::new()),
            _ if is_shown && !is_default_record => (false, value_columns(side, layout, format)?),
            _ => (is_shown, Vec::new()),
        };
        // Text keeps the empty cells that a row may have after its last column.
        let (row_end, splitter) = (layout.width.filter(|_| recipe.fills_table), layout.splitter()?);
        let runs_on = |range: &Range<usize>| range.end == OPEN && splitter.only_cuts();
        let needed =
            |range: &Range<usize>| if runs_on(range) { range.start + 1 } else { range.end };
        Ok(Self {
            dialect: layout.dialect.clone(),
            format,
            is_whole_row,
            reaches_row_end: matches!(&columns[..], [only] if only.end == OPEN || Some(only.end) == row_end),
            cells: columns.iter().cloned().flatten().zip(leads.iter().cloned()).collect(),
            field_limit: columns.iter().map(needed).max().unwrap_or(0),
            columns,
            splitter,
            joiner: layout.dialect.shape.joiner().into(),
            is_verbatim: false,
            fields: Vec::new(),
            copies: Buffer::default(),
        })
    }

    /// Returns whether the block holds nothing that the output format would have to change.
    pub fn prepare_for(&mut self, block: &[u8], marks: &Marks) -> bool {
        self.is_verbatim = match (self.format, self.dialect.shape.delimiter()) {
            _ if !self.splitter.only_cuts() => false,
            (OutputFormat::Text, _) => true,
            (OutputFormat::Csv, Some(b",")) => marks.has_minimal_quotes,
            (OutputFormat::Tsv, Some(b"\t")) => {
                let is_quoted = self.dialect.quotes && marks.has_quotes;
                !is_quoted && !marks.has_bare_returns && memchr(b'\\', block).is_none()
            }
            _ => false,
        };
        self.is_verbatim || self.format == OutputFormat::Text
    }

    /// Whether the value is all of the row from `column` on, as it stands.
    pub fn is_row_from(&self, column: usize) -> bool {
        self.is_verbatim && self.reaches_row_end && self.columns[0].start == column
    }

    /// Replaces each value, which is a whole row of `block`, and returns the new ones' base.
    pub fn make<'a>(
        &'a mut self,
        block: &'a Block,
        marks: &Marks,
        rows: &mut [Row],
    ) -> Result<&'a [u8]> {
        let base = block.rows.padded();
        self.copies.clear();
        match (self.format, &self.columns[..]) {
            _ if self.is_whole_row => return Ok(base),
            (_, []) => rows.iter_mut().for_each(|row| row.value = Span::default()),
            (_, [only]) if self.is_verbatim => {
                for row in rows {
                    self.splitter.split(base, marks, row.value, self.field_limit, &mut self.fields);
                    row.value = stretch(only, row.value, &self.fields).unwrap_or_default();
                }
                return Ok(base);
            }
            (format, _) if self.is_verbatim || format == OutputFormat::Text => {
                self.join(base, marks, rows)
            }
            // Each gets a loop of its own, with its choices made at compile time.
            (OutputFormat::Csv, _) => self.tabulate(block, marks, rows, || OutputFormat::Csv)?,
            (OutputFormat::Tsv, _) => self.tabulate(block, marks, rows, || OutputFormat::Tsv)?,
            _ => self.tabulate(block, marks, rows, || OutputFormat::Jsonl)?,
        }
        Ok(self.copies.padded())
    }

    fn join(&mut self, base: &[u8], marks: &Marks, rows: &mut [Row]) {
        let (out, fields) = (&mut self.copies, &mut self.fields);
        for row in rows {
            self.splitter.split(base, marks, row.value, self.field_limit, fields);
            let start = out.len();
            let mut push = |span: Span| out.push([span.piece(base), self.joiner.piece()]);
            for range in &self.columns {
                if self.is_verbatim {
                    stretch(range, row.value, fields).into_iter().for_each(&mut push);
                } else {
                    fields.iter().take(range.end).skip(range.start).copied().for_each(&mut push);
                }
            }
            row.value = Span::new(start, out.len().saturating_sub(self.joiner.len()).max(start));
        }
    }

    #[inline(never)]
    fn tabulate(
        &mut self,
        block: &Block,
        marks: &Marks,
        rows: &mut [Row],
        format: impl Fn() -> OutputFormat,
    ) -> Result<()> {
        let (base, out, quotes) = (block.rows.padded(), &mut self.copies, self.dialect.quotes);
        for row in rows {
            self.splitter.split(base, marks, row.value, self.field_limit, &mut self.fields);
            let start = out.len();
            for (column, lead) in &self.cells {
                let field = self.fields[*column];
                let is_escaped = marks.has_escapes && field.piece(base).holds(b"\\");
                let ready = ready_cell(field.piece(base), quotes, format()).filter(|_| !is_escaped);
                match (ready, format()) {
                    (Some(cell), OutputFormat::Jsonl) => {
                        out.push_joined([lead.piece(), cell], *b"\"\"")
                    }
                    (Some(cell), format) => out.push_after([format.cell_separator()], [cell]),
                    (None, format) => {
                        push_any_cell(field.of(base), &self.splitter, format, lead, out)
                            .with_context(|| block.position(field.start()))?
                    }
                }
            }
            // The first cell got a separator too, which is cheaper than asking each time.
            row.value = out.since(start + usize::from(format() != OutputFormat::Jsonl));
        }
        Ok(())
    }
}

/// The bytes of `row` that hold these columns, if it has any of them.
#[inline(always)]
fn stretch(columns: &Range<usize>, row: Span, fields: &[Span]) -> Option<Span> {
    let end = if columns.end == OPEN { row.end() } else { fields[columns.end - 1].end() };
    fields.get(columns.start).map(|first| Span::new(first.start(), end))
}

/// The part of `field` that can stand as a cell, if no byte of it has to change.
#[inline(always)]
fn ready_cell(field: Piece, quotes: bool, format: OutputFormat) -> Option<Piece> {
    let ([b'"', .., b'"'], true) = (field.bytes(), quotes) else {
        let opens_quote = quotes && field.bytes().first() == Some(&b'"');
        return (!opens_quote && format.is_plain(field)).then_some(field);
    };
    let inner = field.slice(1, field.len() - 1);
    if inner.holds(b"\"") {
        return (format == OutputFormat::Csv && doubles_its_quotes(inner.bytes())).then_some(field);
    }
    if format == OutputFormat::Csv {
        // Which fields needed their quotes is too hard to predict for a branch.
        let shed = usize::from(format.is_plain(inner));
        return Some(field.slice(shed, field.len() - shed));
    }
    format.is_plain(inner).then_some(inner)
}

#[inline(never)]
fn push_any_cell(
    field: &[u8],
    splitter: &Splitter,
    format: OutputFormat,
    lead: &Buffer,
    out: &mut Buffer,
) -> Result<()> {
    match format {
        OutputFormat::Jsonl => out.push([lead.piece()]),
        _ => out.push_byte(format.cell_separator()),
    }
    format.push_cell(Piece::new(&splitter.value(field)), out)
}

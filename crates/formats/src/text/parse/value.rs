//! Makes rows' values: in place where a row already has the right bytes, else by copying.

use mrjoin_rows::template::Stretch;
use std::ops::Range;

use memchr::{memchr, memchr_iter};
use mrjoin_rows::batch::Row;
use mrjoin_rows::bytes::{Buffer, Piece, Span};
use mrjoin_rows::schema::OPEN;
use mrjoin_rows::{Context, Result};

use crate::options::OutputFormat;
use crate::text::blocks::Block;
use crate::text::fields::{Splitter, doubles_its_quotes};
use crate::text::scan::Marks;
use crate::text::spec::{Payload, ScanSpec};
use crate::types::CellType;

pub struct ValueMaker {
    splitter: Splitter,
    format: OutputFormat,
    is_whole_row: bool,
    columns: Vec<Range<usize>>,
    /// Whether the value runs from some column to the end of any row that fits.
    reaches_row_end: bool,
    /// In a table, each cell's column and what stands before it.
    cells: Vec<(usize, Buffer)>,
    /// Each column's, if the rows are typed.
    types: Option<Vec<CellType>>,
    joiner: Buffer,
    field_limit: usize,
    /// Whether this block's fields and delimiters are already as the output has them.
    is_verbatim: bool,
    /// Whether they would be, but for some quotes.
    sheds_quotes: bool,
    fields: Vec<Span>,
    copies: Buffer,
    /// If the value has several stretches, a maker for each, with rows of its own to fill in.
    stretches: Vec<(ValueMaker, Vec<Row>)>,
}

impl ValueMaker {
    pub fn new(spec: &ScanSpec, payload: &Payload, splitter: Splitter) -> Self {
        let mut stretches = Vec::new();
        let (format, columns, prefixes) = match payload {
            Payload::Stretches(payloads) => {
                stretches.extend(
                    payloads.iter().map(|it| (Self::new(spec, it, splitter.clone()), Vec::new())),
                );
                (OutputFormat::Text, &[][..], &[][..])
            }
            Payload::Row => (OutputFormat::Text, &[][..], &[][..]),
            Payload::Fields(columns) => (OutputFormat::Text, &columns[..], &[][..]),
            Payload::Cells { columns, encoding } => {
                (encoding.format, &columns[..], &encoding.prefixes[..])
            }
        };
        // Outside a table, a row may go on after its last column, so only an open range is sure
        // to reach its end.
        let row_end = if spec.fills_table { spec.schema.width } else { None };
        // If an open range can be copied in one piece, only its first field has to be found.
        let needed = |range: &Range<usize>| {
            if range.end == OPEN && splitter.only_cuts() { range.start + 1 } else { range.end }
        };
        Self {
            format,
            is_whole_row: matches!(payload, Payload::Row),
            reaches_row_end: matches!(columns, [only] if only.end == OPEN || Some(only.end) == row_end),
            cells: columns.iter().cloned().flatten().zip(prefixes.iter().cloned()).collect(),
            field_limit: columns.iter().map(needed).max().unwrap_or(0),
            columns: columns.to_vec(),
            types: spec.schema_types(),
            joiner: splitter.dialect().shape.joiner().into(),
            splitter,
            is_verbatim: false,
            sheds_quotes: false,
            fields: Vec::new(),
            copies: Buffer::default(),
            stretches,
        }
    }

    /// Call for each block. Returns whether it holds nothing that the output format has to encode.
    pub fn prepare_for(&mut self, block: &[u8], marks: &Marks) -> bool {
        if !self.stretches.is_empty() {
            let mut needs_no_encoding = true;
            for (maker, _) in &mut self.stretches {
                needs_no_encoding &= maker.prepare_for(block, marks);
            }
            return needs_no_encoding;
        }
        let dialect = self.splitter.dialect();
        self.is_verbatim = match (self.format, dialect.shape.delimiter()) {
            _ if !self.splitter.only_cuts() => false,
            (OutputFormat::Text, _) => true,
            (OutputFormat::Csv, Some(b",")) => marks.has_minimal_quotes || self.types.is_some(),
            (OutputFormat::Tsv, Some(b"\t")) => {
                let is_quoted = dialect.quotes && marks.has_quotes;
                !is_quoted && !marks.has_bare_returns && memchr(b'\\', block).is_none()
            }
            _ => false,
        };
        self.sheds_quotes = self.format == OutputFormat::Csv
            && self.splitter.only_cuts()
            && dialect.shape.delimiter() == Some(b",")
            && dialect.quotes
            && !(marks.has_escapes || marks.has_bare_returns)
            && self.quotes_few_cells(block, marks);
        self.is_verbatim || self.format == OutputFormat::Text
    }

    /// Whether the block's first row has so few quoted cells that it pays to search for them.
    fn quotes_few_cells(&self, block: &[u8], marks: &Marks) -> bool {
        marks.rows().next().is_some_and(|row| {
            memchr_iter(b'"', row.of(block)).count() * 2 <= marks.delimiters().count(row)
        })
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
            _ if !self.stretches.is_empty() => self.join_stretches(block, marks, rows)?,
            (_, []) => {
                for row in rows {
                    row.value = Span::default();
                }
            }
            (_, [only]) if self.is_verbatim => {
                for row in rows {
                    self.splitter.split(base, marks, row.value, self.field_limit, &mut self.fields);
                    row.value = span_of(only, row.value, &self.fields).unwrap_or_default();
                }
                return Ok(base);
            }
            (format, _) if self.is_verbatim || format == OutputFormat::Text => {
                self.join(base, marks, rows)
            }
            _ if self.types.is_some() => self.encode_typed(block, marks, rows)?,
            (_, [only]) if self.sheds_quotes => {
                self.shed_quotes(only.clone(), block, marks, rows)?
            }
            // Each gets a loop of its own, with its choices made at compile time.
            (OutputFormat::Csv, _) => {
                self.encode_cells(block, marks, rows, || OutputFormat::Csv)?
            }
            (OutputFormat::Tsv, _) => {
                self.encode_cells(block, marks, rows, || OutputFormat::Tsv)?
            }
            _ => self.encode_cells(block, marks, rows, || OutputFormat::Jsonl)?,
        }
        Ok(self.copies.padded())
    }

    #[inline(never)]
    fn join_stretches(&mut self, block: &Block, marks: &Marks, rows: &mut [Row]) -> Result<()> {
        let mut made = Vec::with_capacity(self.stretches.len());
        for (maker, own_rows) in &mut self.stretches {
            rows.clone_into(own_rows);
            made.push((maker.make(block, marks, own_rows)?, &*own_rows));
        }
        let (out, mut ends) = (&mut self.copies, vec![0; made.len()]);
        for (index, row) in rows.iter_mut().enumerate() {
            let start = out.len();
            for ((base, own_rows), end) in made.iter().zip(&mut ends) {
                out.push([own_rows[index].value.piece(base)]);
                *end = (out.len() - start) as u32;
            }
            Stretch::push_ends(&ends, out);
            row.value = out.since(start);
        }
        Ok(())
    }

    /// Copies the columns as they are written, each followed by the joiner. A value ends before its last.
    fn join(&mut self, base: &[u8], marks: &Marks, rows: &mut [Row]) {
        let (out, fields) = (&mut self.copies, &mut self.fields);
        for row in rows {
            self.splitter.split(base, marks, row.value, self.field_limit, fields);
            let start = out.len();
            let mut push = |span: Span| out.push([span.piece(base), self.joiner.piece()]);
            for range in &self.columns {
                if self.is_verbatim {
                    if let Some(span) = span_of(range, row.value, fields) {
                        push(span);
                    }
                } else {
                    fields.iter().take(range.end).skip(range.start).copied().for_each(&mut push);
                }
            }
            row.value = Span::new(start, out.len().saturating_sub(self.joiner.len()).max(start));
        }
    }

    #[inline(never)]
    fn encode_typed(&mut self, block: &Block, marks: &Marks, rows: &mut [Row]) -> Result<()> {
        let (base, out, types) =
            (block.rows.padded(), &mut self.copies, self.types.as_deref().unwrap_or_default());
        for row in rows {
            self.splitter.split(base, marks, row.value, self.field_limit, &mut self.fields);
            let start = out.len();
            for (column, prefix) in &self.cells {
                out.push([prefix.piece()]);
                self.format.push_typed(self.fields[*column].piece(base), &types[*column], out)?;
            }
            row.value = out.since(start);
        }
        Ok(())
    }

    /// Copies neighbouring CSV cells in runs, and looks only at those that have a quote.
    #[inline(never)]
    fn shed_quotes(
        &mut self,
        columns: Range<usize>,
        block: &Block,
        marks: &Marks,
        rows: &mut [Row],
    ) -> Result<()> {
        let (base, out, delimiters) = (block.rows.padded(), &mut self.copies, marks.delimiters());
        for row in rows {
            let mut rest = row.value;
            if columns.start > 0 || delimiters.count(rest) + 1 != columns.end {
                self.splitter.split(base, marks, rest, self.field_limit, &mut self.fields);
                rest = span_of(&columns, rest, &self.fields).unwrap_or_default();
            }
            let start = out.len();
            while let Some(quote) = memchr(b'"', rest.of(base)) {
                // No comma before the first quote can be a quoted one.
                let plain = rest.of(base)[..quote]
                    .iter()
                    .rposition(|&byte| byte == b',')
                    .map_or(0, |at| at + 1);
                let field = Span::new(
                    rest.start() + plain,
                    delimiters.next(rest.start() + quote, rest.end()),
                );
                out.extend(&rest.of(base)[..plain]);
                match ready_cell(field.piece(base), true, OutputFormat::Csv) {
                    Some(cell) => out.push([cell]),
                    None => OutputFormat::Csv
                        .push_cell(Piece::new(&self.splitter.value(field.of(base))), out)?,
                }
                rest = Span::new(field.end(), rest.end());
            }
            out.push([rest.piece(base)]);
            row.value = out.since(start);
        }
        Ok(())
    }

    /// Copies each column as a cell of the output table.
    #[inline(never)]
    fn encode_cells(
        &mut self,
        block: &Block,
        marks: &Marks,
        rows: &mut [Row],
        format: impl Fn() -> OutputFormat,
    ) -> Result<()> {
        let (base, out, quotes) =
            (block.rows.padded(), &mut self.copies, self.splitter.dialect().quotes);
        for row in rows {
            self.splitter.split(base, marks, row.value, self.field_limit, &mut self.fields);
            let start = out.len();
            for (column, prefix) in &self.cells {
                let field = self.fields[*column];
                let is_escaped = marks.has_escapes && field.piece(base).holds(b"\\");
                let ready = ready_cell(field.piece(base), quotes, format()).filter(|_| !is_escaped);
                match (ready, format()) {
                    (Some(cell), OutputFormat::Jsonl) => {
                        out.push_joined([prefix.piece(), cell], *b"\"\"")
                    }
                    (Some(cell), format) => out.push_after([format.cell_separator()], [cell]),
                    (None, format) => {
                        push_any_cell(field.of(base), &self.splitter, format, prefix, out)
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
fn span_of(columns: &Range<usize>, row: Span, fields: &[Span]) -> Option<Span> {
    let end = if columns.end == OPEN { row.end() } else { fields[columns.end - 1].end() };
    fields.get(columns.start).map(|first| Span::new(first.start(), end))
}

/// The part of `field` that can stand as a cell, if no byte of it has to change.
#[inline(always)]
fn ready_cell(field: Piece, quotes: bool, format: OutputFormat) -> Option<Piece> {
    if !(matches!(field.bytes(), [b'"', .., b'"']) && quotes) {
        let opens_quote = quotes && field.bytes().first() == Some(&b'"');
        return (!opens_quote && format.is_plain(field)).then_some(field);
    }
    let inner = field.slice(1, field.len() - 1);
    if inner.holds(b"\"") {
        return (format == OutputFormat::Csv && doubles_its_quotes(inner.bytes())).then_some(field);
    }
    if format == OutputFormat::Csv {
        // Shed needless quotes without a branch, which the processor could not predict.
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
    prefix: &Buffer,
    out: &mut Buffer,
) -> Result<()> {
    match format {
        OutputFormat::Jsonl => out.push([prefix.piece()]),
        _ => out.push_byte(format.cell_separator()),
    }
    format.push_cell(Piece::new(&splitter.value(field)), out)
}

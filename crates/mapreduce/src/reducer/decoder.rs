//! Turns one side's plain shuffle lines back into rows that are ready for the output.

use std::ops::Range;

use memchr::memchr;
use mrjoin_engine::memory::table_size_bound;
use mrjoin_formats::text::blocks::Block;
use mrjoin_formats::text::output::push_quoted;
use mrjoin_formats::text::parse::{Parser, RowSource, ScanSpec};
use mrjoin_formats::text::rejects::Rejects;
use mrjoin_plan::bind::BoundJob;
use mrjoin_rows::batch::{Batch, Row};
use mrjoin_rows::bytes::{Buffer, Piece, Span};
use mrjoin_rows::escape::unescape;
use mrjoin_rows::pipeline::Turn;
use mrjoin_rows::schema::Schema;
use mrjoin_rows::side::Side;
use mrjoin_rows::strings::excerpt;
use mrjoin_rows::{Context, Result, ensure, ok};

use super::handshake::Agreement;
use super::line::{Kind, Lines};
use crate::wire;

const DAMAGED: &str = "a line of the reducer's input is damaged: it has an unclosed quote, or a \
                       line break outside quotes; give it the mappers' lines unchanged";

/// Reads rows that have been through a mapper.
pub struct Reparser {
    parser: Parser,
    pub block: Block,
}

impl Reparser {
    fn new(bound: &BoundJob, spec: ScanSpec) -> Result<Self> {
        let block = Block::unnumbered(&format!("the {}", spec.side));
        Ok(Self { parser: Parser::new(&bound.for_output(spec))?, block })
    }

    /// For packed rows that have only the columns `kept`, or are whole.
    pub fn for_packed(bound: &BoundJob, side: Side, kept: Option<&[usize]>) -> Result<Self> {
        Self::new(bound, wire::packed_spec(&bound.inputs[side], kept)?)
    }

    /// Parses and then forgets the rows in `block`.
    pub fn parse(&mut self, visit: impl FnMut(&Batch) -> Result<()>) -> Result<()> {
        ensure!(!self.parser.scan(&self.block).ends_in_quotes, DAMAGED);
        self.parser.parse_scanned(&self.block, &Rejects::past_the_mappers(), Turn::ALONE, visit)?;
        self.block.rows.clear();
        Ok(())
    }
}

/// How a side's lines become its part of the output.
enum Route {
    /// The line's label and value are already the output's.
    Direct,
    /// The value is the whole row, which is parsed again.
    Row(Reparser),
    /// The value lacks the key. With this delimiter between them, the two make a row to parse.
    KeyAndValue(Reparser, u8),
}

impl Route {
    fn new(bound: &BoundJob, side: Side) -> Result<Self> {
        let (spec, options) = (&bound.inputs[side].spec, &bound.job.output_options);
        let carries_rows = wire::carries_rows(spec);
        let row_is_value = side == Side::Right && spec.schema.selected.is_none();
        let has_text_value = !carries_rows || (wire::carries_label(spec) && row_is_value);
        if !options.how.shows(side) || (has_text_value && !options.format.is_table()) {
            return Ok(Self::Direct);
        }
        let mut spec = spec.clone();
        if carries_rows {
            spec.source = RowSource::Shuffled;
            // The shuffle has already put the rows in order.
            spec.schema.order = None;
            return Ok(Self::Row(Reparser::new(bound, spec)?));
        }
        let values = spec.schema.value_columns();
        let width = 1 + values.len();
        spec.source = RowSource::Projected([spec.schema.key.clone(), values].concat());
        spec.schema = Schema { width: Some(width), key: vec![0], ..Schema::default() };
        let delimiter = spec.layout.dialect.shape.joiner()[0];
        Ok(Self::KeyAndValue(Reparser::new(bound, spec)?, delimiter))
    }
}

/// Decodes one side's lines in a block.
pub struct Decoder {
    side: Side,
    has_order: bool,
    /// One for each of the side's lines. Each step of decoding points them at its own result.
    lines: Vec<Row>,
    /// Each line's third key field, if the side has one.
    pub orders: Vec<Span>,
    route: Route,
    quotes: bool,
    unescaped: Buffer,
    reparsed: Buffer,
}

impl Decoder {
    pub fn for_side(bound: &BoundJob, agreement: &Agreement, side: Side) -> Result<Self> {
        Ok(Self {
            side,
            has_order: agreement.declarations[side].key_options.order_by.is_some(),
            lines: Vec::new(),
            orders: Vec::new(),
            route: Route::new(bound, side)?,
            quotes: bound.job.layouts[side].dialect.quotes,
            unescaped: Buffer::default(),
            reparsed: Buffer::default(),
        })
    }

    /// Decodes this side's `lines`. It needs no other block, so threads can do it side by side.
    pub fn decode(&mut self, lines: &Lines) -> Result<()> {
        self.lines.clear();
        for (_, rows) in lines.runs().filter(|&(kind, _)| kind == Kind::Rows(self.side)) {
            self.lines.extend(rows);
        }
        self.orders.clear();
        if self.has_order {
            self.split_off_orders(lines.base())?;
        }
        // A label's mark starts with the escape byte, so lines without escapes have no labels.
        if lines.has_escapes {
            self.unescape(lines.base())?;
        }
        self.reparse(lines)
    }

    fn split_off_orders(&mut self, base: &[u8]) -> Result<()> {
        for line in &mut self.lines {
            let tab = memchr(b'\t', line.value.of(base))
                .context("a line lacks the third key field of --order-by")?;
            self.orders.push(Span::new(line.value.start(), line.value.start() + tab));
            line.value = Span::new(line.value.start() + tab + 1, line.value.end());
        }
        Ok(())
    }

    fn unescape(&mut self, base: &[u8]) -> Result<()> {
        self.unescaped.clear();
        for line in &mut self.lines {
            let mut restore = |escaped: &[u8]| {
                let start = self.unescaped.len();
                unescape(escaped, &mut self.unescaped).context("the reducer's input")?;
                ok(self.unescaped.since(start))
            };
            let (label, value) = wire::split_label(line.value.of(base));
            *line = Row::plain(restore(line.key.of(base))?, restore(value)?);
            line.label = label.map_or(Ok(line.key), restore)?;
        }
        Ok(())
    }

    /// Parses the lines' rows for the label and the value that the output needs. The key stays the
    /// line's, since that is what the shuffle grouped by.
    fn reparse(&mut self, lines: &Lines) -> Result<()> {
        let base = if lines.has_escapes { self.unescaped.padded() } else { lines.base() };
        let batch = Batch { keys: base, values: base, rows: &self.lines };
        let rows_have_keys = matches!(self.route, Route::Row(_));
        let reparser = match &mut self.route {
            Route::Direct => return Ok(()),
            Route::Row(reparser) => {
                let rows = batch.rows.iter().map(|line| [batch.value(line)]);
                reparser.block.rows.push_rows(rows, *b"\n");
                reparser
            }
            Route::KeyAndValue(reparser, delimiter) => {
                let rows = &mut reparser.block.rows;
                for line in batch.rows {
                    match batch.label(line) {
                        key if self.quotes && key.holds(&[*delimiter, b'"', b'\r', b'\n']) => {
                            push_quoted(key.bytes(), rows)
                        }
                        key => rows.push([key]),
                    }
                    rows.push_joined([Piece::EMPTY, batch.value(line)], [*delimiter, b'\n']);
                }
                reparser
            }
        };
        self.reparsed.clear();
        let (mut lines, mut previous) = (self.lines.iter_mut(), None);
        reparser.parse(|batch| {
            for row in batch.rows {
                let line = lines.next().context(DAMAGED)?;
                // A mapper sends a label where the key's type changed its spelling. The reducer may not
                // know that type, so it cannot expect to make the same key from the row.
                let has_label = line.label != line.key;
                ensure!(
                    !rows_have_keys || has_label || batch.key(row).equals(line.key.piece(base)),
                    "a line of the reducer's input has the key {}, but its row has {}; give it the \
                     mappers' lines unchanged, and every command the same --job",
                    excerpt(line.key.of(base)),
                    excerpt(batch.key(row).bytes())
                );
                let mut copy = |piece: Piece| {
                    let start = self.reparsed.len();
                    self.reparsed.push([piece]);
                    self.reparsed.since(start)
                };
                // Lines that shared their key's span go on sharing one, and so one look-up.
                let key = match previous {
                    Some((shared, key)) if shared == line.key => key,
                    _ => copy(line.key.piece(base)),
                };
                previous = Some((line.key, key));
                let is_key = row.label == row.key && !has_label;
                let label = if is_key { key } else { copy(batch.label(row)) };
                *line = Row { label, ..Row::plain(key, copy(batch.value(row))) };
            }
            Ok(())
        })?;
        ensure!(lines.next().is_none(), DAMAGED);
        Ok(())
    }

    /// An upper bound on what the decoded rows would add to a hash table.
    pub fn table_size(&self) -> usize {
        table_size_bound(&self.lines)
    }

    /// Some of the decoded rows, counted from this side's first line in `lines`.
    pub fn batch<'a>(&'a self, lines: &'a Lines, rows: Range<usize>) -> Batch<'a> {
        let base = match self.route {
            Route::Direct if lines.has_escapes => self.unescaped.padded(),
            Route::Direct => lines.base(),
            _ => self.reparsed.padded(),
        };
        Batch { keys: base, values: base, rows: &self.lines[rows] }
    }
}

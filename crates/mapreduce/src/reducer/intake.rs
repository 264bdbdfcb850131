//! Turns one side's plain shuffle lines back into rows that are ready for the output.

use std::ops::Range;

use memchr::memchr;
use mrjoin_engine::hash_table::HashTable;
use mrjoin_formats::options::{KeyOptions, OutputFormat};
use mrjoin_formats::text::blocks::Block;
use mrjoin_formats::text::layout::Layout;
use mrjoin_formats::text::output::{Frame, push_quoted, value_columns};
use mrjoin_formats::text::parse::{Parser, ScanSpec};
use mrjoin_formats::text::rejects::Rejects;
use mrjoin_formats::text::select::Selector;
use mrjoin_plan::job::Job;
use mrjoin_rows::batch::{Batch, LONG_HEADER, Row};
use mrjoin_rows::bytes::{Buffer, Piece, Span};
use mrjoin_rows::escape::unescape;
use mrjoin_rows::pipeline::Turn;
use mrjoin_rows::side::Side;
use mrjoin_rows::strings::excerpt;
use mrjoin_rows::{Context, Result, ensure, ok};

use super::agreement::Agreement;
use super::line::{Kind, Lines};
use crate::{narrow, wire};

const DAMAGED: &str = "a line of the reducer's input is damaged: it has an unclosed quote, or a \
                       line break outside quotes; give it the mappers' lines unchanged";

/// Reads rows that have been through a mapper.
pub struct Reparser {
    parser: Parser,
    pub block: Block,
}

impl Reparser {
    /// Rows get their order only if `keying` has one.
    fn new(side: Side, frame: &Frame, layout: &Layout, key_options: &KeyOptions) -> Result<Self> {
        let recipe = ScanSpec {
            is_shuffled: true,
            ..ScanSpec::for_output(side, layout, key_options, frame)
        };
        Ok(Self { parser: Parser::new(recipe)?, block: Block::unnumbered(&format!("the {side}")) })
    }

    /// For packed rows that have only the columns `kept`, or are whole.
    pub fn of_packed(job: &Job, side: Side, frame: &Frame, kept: Option<&[usize]>) -> Result<Self> {
        let (layout, key_options) = narrow::reading(job, side, kept)?;
        Self::new(side, frame, &layout, &key_options)
    }

    /// Parses and then forgets the rows in `block`.
    pub fn parse(&mut self, visit: impl FnMut(&Batch) -> Result<()>) -> Result<()> {
        ensure!(!self.parser.scan(&self.block).ends_in_quotes, DAMAGED);
        self.parser.parse_scanned(&self.block, &Rejects::past_the_mappers(), Turn::ALONE, visit)?;
        self.block.rows.clear();
        Ok(())
    }
}

enum Route {
    /// The line's key and value are the output's.
    Direct,
    /// The value is the row.
    Row(Reparser),
    /// The key and the value, with this delimiter between them, make a row.
    KeyAndValue(Reparser, u8),
}

pub struct Intake {
    side: Side,
    has_order: bool,
    /// One for each of the side's lines in the block.
    lines: Vec<Row>,
    /// Each line's third key field, if the side has one.
    pub orders: Vec<Span>,
    reparsed: Buffer,
    route: Route,
    quotes: bool,
    unescaped: Buffer,
}

impl Intake {
    pub fn new(agreement: &Agreement, side: Side, frame: &Frame) -> Result<Self> {
        let job = &agreement.job;
        let layout = &job.layouts[side];
        let carries_rows = wire::carries_rows(side, layout, &job.key_options)?;
        let key_is_label = layout.key_columns()?.len() == 1 && !job.key_options.folds();
        let row_is_value = side == Side::Right && layout.columns.is_none();
        let is_direct = match frame.format {
            _ if !frame.how.shows(side) => true,
            OutputFormat::Text => !carries_rows || (key_is_label && row_is_value),
            _ => false,
        };
        // The shuffle has already put the rows in order.
        let key_options = &KeyOptions { order_by: None, ..job.key_options.clone() };
        let route = if is_direct {
            Route::Direct
        } else if carries_rows {
            Route::Row(Reparser::new(side, frame, layout, key_options)?)
        } else {
            let width = 1 + value_columns(side, layout, frame.format)?
                .iter()
                .map(|range| range.len())
                .sum::<usize>();
            let rebuilt = layout.narrowed(width, Selector("1".into()), None);
            Route::KeyAndValue(
                Reparser::new(side, frame, &rebuilt, key_options)?,
                layout.dialect.shape.joiner()[0],
            )
        };
        Ok(Self {
            side,
            has_order: agreement.declarations[side].key_options.order_by.is_some(),
            lines: Vec::new(),
            orders: Vec::new(),
            reparsed: Buffer::default(),
            route,
            quotes: layout.dialect.quotes,
            unescaped: Buffer::default(),
        })
    }

    /// Makes ready the lines of this side. It needs no other block, so threads do it side by side.
    pub fn prepare(&mut self, lines: &Lines) -> Result<()> {
        let mut base = lines.base();
        self.lines.clear();
        for (_, rows) in lines.runs().filter(|&(kind, _)| kind == Kind::Rows(self.side)) {
            self.lines.extend(rows);
        }
        self.orders.clear();
        for line in self.lines.iter_mut().take_while(|_| self.has_order) {
            let tab = memchr(b'\t', line.value.of(base))
                .context("a line lacks the third key field of --order-by")?;
            self.orders.push(Span::new(line.value.start(), line.value.start() + tab));
            line.value = Span::new(line.value.start() + tab + 1, line.value.end());
        }
        if lines.has_escapes {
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
            base = self.unescaped.padded();
        }
        let batch = Batch { keys: base, values: base, rows: &self.lines };
        let rows_have_keys = matches!(self.route, Route::Row(_));
        let reparser = match &mut self.route {
            Route::Direct => return Ok(()),
            Route::Row(reparser) => {
                reparser
                    .block
                    .rows
                    .push_rows(batch.rows.iter().map(|line| [batch.value(line)]), *b"\n");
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
                // A mapper that sent a label knew more about the key's type than it had to declare.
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

    /// No less than what the prepared rows would add to a look-up table.
    pub fn table_size(&self) -> usize {
        let stored = |row: &Row| LONG_HEADER + row.key.len() + row.label.len() + row.value.len();
        HashTable::size_of(self.lines.iter().map(stored).sum(), self.lines.len())
    }

    /// Some of the prepared rows, counted from this side's first line in `lines`.
    pub fn batch<'a>(&'a self, lines: &'a Lines, rows: Range<usize>) -> Batch<'a> {
        let base = match self.route {
            Route::Direct if lines.has_escapes => self.unescaped.padded(),
            Route::Direct => lines.base(),
            _ => self.reparsed.padded(),
        };
        Batch { keys: base, values: base, rows: &self.lines[rows] }
    }
}

//! Reads a sample in one dialect, and scores how much like a table it comes out.
//!
//! The score is a product of numbers from 0 to 1: how regular the rows' widths are, how likely their
//! cells are to be real ones, and how soon the table starts. The weights are estimates. The examples
//! in the tests of `dialect.rs` are what they must get right.

use bstr::ByteSlice;
use memchr::memchr_iter;

use super::signs::Signs;
use super::titles::{MAX_TITLE_ROWS, usual};
use crate::text::cell::{is_date, is_figure};
use crate::text::dialect::{Dialect, Shape, is_padding};
use crate::text::fields::{Splitter, trim, without_bom};
use crate::text::key::number;
use crate::text::scan::Marks;

/// How many rows have their cells looked at. The rest are only counted.
const INSPECTED_ROWS: usize = 100;
const INSPECTED_CELL_BYTES: usize = 200;
/// What a row is worth if it has another width than most, or a flawed field.
const MISFIT: f64 = 0.4;
/// What it is worth to leave rows undivided, so a delimiter must divide about half of them.
const ONE_COLUMN: f64 = 0.45;
/// Spaces also stand inside names.
const WHITESPACE: f64 = 0.8;

/// The first bytes of a file.
#[derive(Clone, Copy)]
pub struct Sample<'a> {
    pub text: &'a [u8],
    /// Whether nothing follows.
    pub is_whole: bool,
}

impl Sample<'_> {
    /// Its first few hundred lines, unless quotes may join them.
    pub fn start(self) -> Self {
        match memchr_iter(b'\n', self.text).nth(3 * MAX_TITLE_ROWS + INSPECTED_ROWS) {
            Some(end) if !self.text[..end].contains(&b'"') => {
                Self { text: &self.text[..=end], is_whole: false }
            }
            _ => self,
        }
    }
}

pub struct Trial {
    pub dialect: Dialect,
    pub rows: usize,
    /// The most usual width.
    pub width: usize,
    /// The lines in rows that are flawed or have another width.
    pub misfits: usize,
    /// The share of the rows, titles aside, that have the usual width, unless that is 1.
    pub regularity: f64,
    /// From 0 to 1, for comparing delimiters.
    pub score: f64,
    pub signs: Signs,
}

struct Row {
    width: usize,
    lines: usize,
    is_flawed: bool,
    /// How likely its cells are to be real ones.
    likelihood: Option<f64>,
}

impl Trial {
    pub fn new(sample: Sample, dialect: Dialect) -> Self {
        let (mut rows, signs, unfinished) = read(sample, &dialect);
        let width = usual(rows.iter().map(|row| row.width));
        let fits = |row: &Row| row.width == width && !row.is_flawed;
        let mut misfits = rows.iter().filter(|row| !fits(row)).map(|row| row.lines).sum::<usize>();
        misfits += unfinished;
        // Without quoting, a column that is all in quotes would keep them, so no row really fits.
        if !dialect.quotes && signs.quote_a_column() {
            misfits += rows.len();
        }
        // `lead` is the number of rows above the first that fits.
        let (count, lead) = (rows.len(), rows.iter().take_while(|row| !fits(row)).count());
        // The score for a table of one column. It has none if its first row is very unlikely to be
        // one cell, as when that holds a TAB.
        let is_surely_divided = rows.first().is_some_and(|row| row.likelihood < Some(0.01));
        let undivided =
            if is_surely_divided || width > 1 { 0.0 } else { ONE_COLUMN * likelihood(&rows) };

        // Undivided rows at the top may be titles, which should not count against the delimiter.
        let titles = rows.iter().take_while(|row| row.width == 1).count();
        let mut title_odds = 1.0;
        if titles <= MAX_TITLE_ROWS && titles < count && (count - titles > 1 || titles == 1) {
            // But if the last of them holds another delimiter, it may well be a header, and that
            // delimiter the right one.
            title_odds =
                rows.drain(..titles).next_back().and_then(|row| row.likelihood).unwrap_or(1.0);
        }
        // Shares are of lines, so that a stray quote gains nothing by swallowing many into one row.
        let lines = (rows.iter().map(|row| row.lines).sum::<usize>() + unfinished).max(1) as f64;
        rows.retain(|row| row.width > 1);
        let share = |is_counted: &dyn Fn(&Row) -> bool| {
            rows.iter().filter(|row| is_counted(row)).map(|row| row.lines).sum::<usize>() as f64
                / lines
        };
        let regularity = share(&fits);
        // A wrong delimiter may divide the data but not the header, so a late start costs up to 40%.
        let lateness = 1.0 - 0.6 * lead as f64 / (lead + 1) as f64;
        let mut score = (regularity + MISFIT * share(&|row| !fits(row))) * likelihood(&rows);
        score *= if width > 1 { lateness.max(0.6) * title_odds.sqrt() } else { 1.0 };
        if dialect.shape == Shape::Whitespace {
            score *= if is_spaced_table(sample, &dialect, &signs) { WHITESPACE } else { 0.0 };
        } else if dialect.shape == Shape::comma() {
            score = score.max(undivided);
        }
        Self { dialect, rows: count, width, misfits, regularity, score, signs }
    }
}

/// The rows, their signs, and the lines of a row that should have ended and has not.
fn read(Sample { text, is_whole }: Sample, dialect: &Dialect) -> (Vec<Row>, Signs, usize) {
    let (splitter, marks) = (Splitter::new(dialect, None), Marks::of(text, dialect));
    let (mut rows, mut signs, mut fields, mut end) = (Vec::new(), Signs::default(), Vec::new(), 0);
    let line_feeds = |bytes| memchr_iter(b'\n', bytes).count();
    let joiner = dialect.shape.joiner();
    let has_marks = text.find_byteset(b"\"\\").is_some();
    for row in marks.rows() {
        end = row.end() + 1;
        let row = without_bom(text, row);
        let line = row.of(text);
        if dialect.is_comment(line) || line.iter().all(|it| is_padding(*it) || joiner.contains(it))
        {
            continue;
        }
        let is_inspected = rows.len() < INSPECTED_ROWS;
        let is_marked = has_marks && memchr::memchr2(b'"', b'\\', line).is_some();
        // Beyond the first rows, one without quotes or backslashes can only tell its width.
        let is_counted = !(is_inspected || is_marked || dialect.shape == Shape::Whitespace);
        if is_counted {
            let width = marks.delimiters().count(row) + 1;
            rows.push(Row { width, lines: 1, is_flawed: false, likelihood: None });
            continue;
        }
        splitter.split(text, &marks, row, usize::MAX, &mut fields);
        let cells = || fields.iter().map(|field| field.of(text));
        signs.add_row(cells(), dialect, is_inspected);
        let may_be_flawed = is_marked && (marks.has_text_after_quotes || marks.has_escapes);
        // A row is as likely as its least likely cell. The first counts most: it is usually a key,
        // which seldom holds punctuation.
        let odds =
            |(column, cell)| cell_likelihood(cell, dialect).powi(if column == 0 { 3 } else { 1 });
        rows.push(Row {
            width: fields.len(),
            lines: 1 + if marks.has_quoted_breaks { line_feeds(line) } else { 0 },
            is_flawed: may_be_flawed && cells().any(|cell| splitter.flaw(cell).is_some()),
            likelihood: is_inspected.then(|| cells().enumerate().map(odds).fold(1.0, f64::min)),
        });
    }
    let rest = text.get(end..).unwrap_or_default();
    let rest = rest.strip_prefix(b"\n").unwrap_or(rest);
    // A sample may well be cut within a row, but not after half of it has gone into that row.
    let is_overdue = is_whole || rest.len() > text.len() / 2;
    (rows, signs, if is_overdue { line_feeds(rest) } else { 0 })
}

/// The mean likelihood of the rows that were inspected.
fn likelihood(rows: &[Row]) -> f64 {
    let weigh = |row: &Row| Some(row.likelihood? * if row.is_flawed { MISFIT } else { 1.0 });
    let known: Vec<_> = rows.iter().filter_map(weigh).collect();
    if known.is_empty() { 1.0 } else { known.iter().sum::<f64>() / known.len() as f64 }
}

/// How usual it is for a real cell to hold what this one does, from 0 to 1. A byte that could be the
/// true delimiter lowers it, unless it looks like prose (`a, b`) or a number (`1,5`).
fn cell_likelihood(cell: &[u8], dialect: &Dialect) -> f64 {
    if dialect.quotes && cell.starts_with(b"\"") {
        return 1.0;
    }
    // If the dialect has cut a quoted cell in two, each half is left with one quote.
    let has_odd_quotes = (cell.find_iter("\"").count() - cell.find_iter("\\\"").count()) % 2 == 1;
    let is_half = has_odd_quotes && cell.starts_with(b"\"") != cell.ends_with(b"\"");
    let cell = &cell[..cell.len().min(INSPECTED_CELL_BYTES)];
    let odds = |(at, byte): (usize, &u8)| match (byte, &cell[at + 1..]) {
        (b'\x01', _) => 0.02,
        (b'\t', _) => 0.1,
        (b',' | b';' | b'|', [b'"', ..]) => 0.2,
        (b' ', [b'"', ..]) if has_odd_quotes => 0.4,
        (b',' | b';', [b' ', ..]) => 0.97,
        (b',', _) if number::parse_any(trim(cell)).is_some() => 1.0,
        (b',', _) => 0.4,
        (b';' | b'|', _) | (b':', [b':', ..]) | (0xef, [0xbc, 0x8c, ..]) => 0.5,
        _ => 1.0,
    };
    cell.iter().enumerate().map(odds).fold(if is_half { 0.6 } else { 1.0 }, f64::min)
}

/// Whether spaces make a regular table with a column of numbers or of quoted cells.
fn is_spaced_table(sample: Sample, dialect: &Dialect, signs: &Signs) -> bool {
    let rows = Splitter::new(dialect, None).rows(sample.text, INSPECTED_ROWS);
    let Some((last, cells)) = rows.last() else { return false };
    let (width, body) = (cells.len(), &rows[usize::from(rows.len() > 1)..]);
    let is_quoted = dialect.quotes && signs.quote_a_column();
    // R leaves its row names without a heading.
    let head_fits = rows[0].1.len() == width || (is_quoted && rows[0].1.len() + 1 == width);
    let is_numeric = |column: usize| body.iter().all(|(_, cells)| is_figure(&cells[column]));
    head_fits
        && body.iter().all(|(_, cells)| cells.len() == width)
        && !is_date(last.of(sample.text))
        && (is_quoted || (0..width).any(is_numeric))
}

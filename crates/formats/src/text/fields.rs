//! Splits marked rows into fields, and reads the value of a field.

use std::borrow::Cow;
use std::ops::Range;

use encoding_rs::Encoding;
use memchr::memchr;
use mrjoin_rows::bytes::Span;

use super::cell::Cells;
use super::decode::is_utf16;
use super::dialect::{Dialect, Escape, FixedColumn, Flaw, Shape, is_padding};
use super::escape;
use super::scan::{BOM, Marks, WINDOW};

/// Divides the rows of one dialect into fields.
#[derive(Clone)]
pub struct Splitter {
    dialect: Dialect,
    /// What the rows were converted from: fixed-width positions count the bytes of the file.
    source: Option<&'static Encoding>,
    /// A row whose number of fields is in this range is filled up to its end with empty ones.
    padded: Range<usize>,
    /// Whether leading spaces must be dropped or rows padded, once the fields have been cut.
    adjusts: bool,
}

impl Splitter {
    pub fn new(dialect: &Dialect, source: Option<&'static Encoding>) -> Self {
        Self { dialect: dialect.clone(), source, padded: 0..0, adjusts: dialect.skips_spaces }
    }

    /// Fills rows of at least `from` fields up to `width` with empty ones.
    pub(crate) fn padding(self, from: Option<usize>, width: Option<usize>) -> Self {
        let width = width.unwrap_or(0);
        let padded = from.unwrap_or(width)..width;
        Self { adjusts: self.adjusts || !padded.is_empty(), padded, ..self }
    }

    pub fn dialect(&self) -> &Dialect {
        &self.dialect
    }

    /// Whether the bytes from one field to another are just those fields and their delimiters.
    pub fn only_cuts(&self) -> bool {
        !self.adjusts && self.dialect.shape.delimiter().is_some()
    }

    /// Replaces `fields` with the first `limit` fields of `row`, as they are written.
    #[inline(always)]
    pub fn split(
        &self,
        block: &[u8],
        marks: &Marks,
        row: Span,
        limit: usize,
        fields: &mut Vec<Span>,
    ) {
        fields.clear();
        match &self.dialect.shape {
            Shape::Delimiter(delimiter) => each_field(marks, row, delimiter.len(), |field| {
                fields.push(field);
                fields.len() < limit
            }),
            Shape::Whitespace => each_field(marks, row, 1, |field| {
                if !field.is_empty() {
                    fields.push(field);
                }
                fields.len() < limit
            }),
            Shape::Fixed(columns) => {
                let columns = &columns[..limit.min(columns.len())];
                match self.source {
                    Some(source) if !row.of(block).is_ascii() => {
                        split_converted(block, row, columns, source, fields);
                    }
                    _ => split_fixed(block, row, columns, |at| at, fields),
                }
            }
        }
        if self.adjusts {
            self.adjust(block, row, limit, fields);
        }
    }

    #[inline(never)]
    fn adjust(&self, block: &[u8], row: Span, limit: usize, fields: &mut Vec<Span>) {
        if self.dialect.skips_spaces {
            for field in fields.iter_mut() {
                let spaces = field.of(block).iter().take_while(|&&byte| byte == b' ').count();
                *field = Span::new(field.start() + spaces, field.end());
            }
        }
        if self.padded.contains(&fields.len()) {
            fields.resize(self.padded.end.min(limit), Span::new(row.end(), row.end()));
        }
    }

    /// The values of the first `limit` rows of `text` that are neither blank nor comments, each
    /// with the span of its row.
    pub fn rows(&self, text: &[u8], limit: usize) -> Vec<(Span, Cells)> {
        // A few rows seldom need all of a long text scanned.
        let start = &text[..text.len().min(limit.saturating_mul(256).max(4096))];
        let rows = self.rows_of(start, limit);
        let is_enough = rows.len() == limit || start.len() == text.len();
        if is_enough { rows } else { self.rows_of(text, limit) }
    }

    fn rows_of(&self, text: &[u8], limit: usize) -> Vec<(Span, Cells)> {
        let marks = Marks::of(text, &self.dialect);
        let (mut rows, mut fields) = (Vec::new(), Vec::new());
        for span in marks.rows() {
            if rows.len() == limit {
                break;
            }
            let row = without_bom(text, span);
            self.split(text, &marks, row, usize::MAX, &mut fields);
            let cells: Cells = fields.iter().map(|it| self.value(it.of(text)).into()).collect();
            if !self.dialect.is_comment(row.of(text)) && !is_blank(&cells) {
                rows.push((span, cells));
            }
        }
        rows
    }

    /// What a field holds, once its quotes and escapes are removed.
    pub fn value<'a>(&self, field: &'a [u8]) -> Cow<'a, [u8]> {
        if self.has_escapes(field) {
            escape::read(field, &self.dialect).0.into()
        } else if self.dialect.quotes {
            unquote(field)
        } else {
            field.into()
        }
    }

    pub fn flaw(&self, field: &[u8]) -> Option<Flaw> {
        if self.has_escapes(field) {
            return escape::read(field, &self.dialect).1;
        }
        let is_quoted = self.dialect.quotes && field.starts_with(b"\"");
        (is_quoted && !closes_cleanly(field)).then_some(Flaw::TextAfterQuote)
    }

    #[inline(always)]
    pub fn has_escapes(&self, field: &[u8]) -> bool {
        self.dialect.escape != Escape::None && field.contains(&b'\\')
    }
}

/// Calls `more` with each field of `row`, until it returns false.
#[inline(always)]
fn each_field(marks: &Marks, row: Span, delimiter_len: usize, mut more: impl FnMut(Span) -> bool) {
    let (mut start, mut at) = (row.start(), row.start());
    while at < row.end() {
        let mut window = marks.delimiters().window(at) & ((1 << (row.end() - at).min(WINDOW)) - 1);
        while window != 0 {
            let next = at + window.trailing_zeros() as usize + 1;
            if !more(Span::new(start, start.max(next - delimiter_len))) {
                return;
            }
            start = next;
            window &= window - 1;
        }
        at += WINDOW;
    }
    more(Span::new(start, row.end()));
}

#[inline(always)]
fn split_fixed(
    block: &[u8],
    row: Span,
    columns: &[FixedColumn],
    position: impl Fn(usize) -> usize,
    fields: &mut Vec<Span>,
) {
    fields.extend(columns.iter().map(|column| {
        let at = |offset| row.start() + position(offset).min(row.len());
        trim_span(block, Span::new(at(column.first - 1), at(column.last)))
    }));
}

/// Splits a fixed-width row that is now UTF-8, by positions that count bytes of `source`.
#[cold]
fn split_converted(
    block: &[u8],
    row: Span,
    columns: &[FixedColumn],
    source: &'static Encoding,
    fields: &mut Vec<Span>,
) {
    let text = String::from_utf8_lossy(row.of(block));
    let mut converted_offsets = Vec::with_capacity(text.len());
    for (at, character) in text.char_indices() {
        // ASCII takes one position in UTF-16 too, so there a position is a code unit.
        let width = if is_utf16(source) {
            character.len_utf16()
        } else {
            source.encode(&text[at..at + character.len_utf8()]).0.len()
        };
        converted_offsets.extend(std::iter::repeat_n(at, width));
    }
    let position = |offset| converted_offsets.get(offset).copied().unwrap_or(row.len());
    split_fixed(block, row, columns, position, fields);
}

#[inline(always)]
pub fn trim_span(block: &[u8], span: Span) -> Span {
    let bytes = span.of(block);
    let end = bytes.iter().rposition(|&byte| !is_padding(byte)).map_or(0, |last| last + 1);
    let start = bytes[..end].iter().position(|&byte| !is_padding(byte)).unwrap_or(end);
    Span::new(span.start() + start, span.start() + end)
}

pub fn is_blank(cells: &[impl AsRef<[u8]>]) -> bool {
    cells.iter().all(|cell| trim(cell.as_ref()).is_empty())
}

/// Whether a cell beyond the last column holds nothing that could be lost.
pub fn is_surplus(cell: &[u8]) -> bool {
    crate::text::key::trim(cell).is_empty()
}

/// `bytes` without the spaces and TABs around them.
pub fn trim(bytes: &[u8]) -> &[u8] {
    trim_span(bytes, Span::new(0, bytes.len())).of(bytes)
}

/// Removes every leading byte-order mark, so that a reducer reads the row as the mapper did.
#[inline(always)]
pub fn without_bom(block: &[u8], mut row: Span) -> Span {
    while row.of(block).starts_with(BOM) {
        row = Span::new(row.start() + BOM.len(), row.end());
    }
    row
}

/// Removes a field's quotes and any padding after them. Other text there is a [`Flaw`], and is kept.
pub fn unquote(field: &[u8]) -> Cow<'_, [u8]> {
    let Some(mut rest) = field.strip_prefix(b"\"") else { return field.into() };
    let mut value = Vec::new();
    while let Some(quote) = memchr(b'"', rest) {
        if value.is_empty() && quote + 1 == rest.len() {
            return rest[..quote].into();
        }
        let doubled = rest.get(quote + 1) == Some(&b'"');
        value.extend(&rest[..quote + usize::from(doubled)]);
        rest = &rest[quote + 1 + usize::from(doubled)..];
        if !doubled {
            break;
        }
    }
    if !trim(rest).is_empty() {
        value.extend(rest);
    }
    value.into()
}

/// Whether a quoted field ends at its closing quote.
fn closes_cleanly(field: &[u8]) -> bool {
    let inner = trim(field).strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\""));
    inner.is_some_and(doubles_its_quotes)
}

/// Whether the quotes within a quoted field all stand in pairs.
pub fn doubles_its_quotes(inner: &[u8]) -> bool {
    // A fold without branches. `is_odd` is true after the first quote of a pair, and `is_broken`
    // once anything but a quote has followed one.
    let step = |(is_odd, is_broken): (bool, bool), &byte: &u8| {
        (!is_odd & (byte == b'"'), is_broken | (is_odd & (byte != b'"')))
    };
    inner.iter().fold((false, false), step) == (false, false)
}

#[cfg(test)]
mod tests {
    use bstr::ByteSlice;
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn split(text: &[u8], dialect: &Dialect) -> Vec<Vec<Vec<u8>>> {
        let rows = Splitter::new(dialect, None).rows(text, usize::MAX).into_iter();
        rows.map(|(_, values)| values).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), cases: 3000, ..Default::default()
        })]

        #[test]
        fn agrees_with_the_csv_crate(
            parts in vec(select(vec!["a", "bcdefghij", ",", ",", "\"", "\"", "\n", "\r", " x"]), 0..120),
            quotes: bool,
        ) {
            let dialect = Dialect { keeps_returns: false, ..Dialect::new(Shape::comma(), Some(quotes)) };
            let mut text = parts.concat().into_bytes();
            let mut marks = Marks::default();
            marks.scan(&text, &dialect);
            text.extend(if marks.ends_in_quotes { &b"\"\n"[..] } else { b"\n" });
            let mut builder = csv::ReaderBuilder::new();
            let mut reader = builder.has_headers(false).flexible(true).quoting(quotes).from_reader(&text[..]);
            let records = reader.byte_records().map(|record| record.unwrap().iter().map(Vec::from).collect());
            let records = records.filter(|cells: &Vec<_>| !is_blank(cells));
            prop_assert_eq!(split(&text, &dialect), records.collect::<Vec<_>>());
        }

        #[test]
        fn quotes_are_minimal_when_the_csv_crate_would_write_the_same(
            cells in vec((select(vec!["a", "bcdefghijklmnop", "a,b", "5\"", "\"", "a\nb"]), 0..60u8), 1..30),
        ) {
            let written = |&(cell, style): &(&str, u8)| match style {
                0 if cell == "5\"" => cell.to_owned(),
                1 => format!("\"{}\"x", cell.replace('"', "\"\"")),
                _ if style == 2 || cell.contains([',', '"', '\n']) => format!("\"{}\"", cell.replace('"', "\"\"")),
                _ => cell.to_owned(),
            };
            let text = cells.iter().map(written).collect::<Vec<_>>().join(",") + "\n";
            let (dialect, mut marks) = (Dialect::new(Shape::comma(), None), Marks::default());
            let mut writer = csv::Writer::from_writer(Vec::new());
            writer.write_record(&split(text.as_bytes(), &dialect)[0]).unwrap();
            marks.scan(text.as_bytes(), &dialect);
            prop_assert_eq!(marks.has_minimal_quotes, writer.into_inner().unwrap() == text.as_bytes());
        }

        #[test]
        fn escapes_agree_with_the_csv_crate(
            cells in vec(vec(select(vec!["a", "bcdefghij", ",", "\"", "\\", "\n", "\r"]), 1..9), 1..30),
        ) {
            let cells: Vec<_> = cells.iter().map(|parts| parts.concat().into_bytes()).collect();
            let quoted = cells.iter().map(|cell| cell.replace("\\", "\\\\").replace("\"", "\\\""));
            let text = [b"\"", &bstr::join("\",\"", quoted)[..], b"\"\n"].concat();
            let mut builder = csv::ReaderBuilder::new();
            let mut reader = builder.has_headers(false).escape(Some(b'\\')).from_reader(&text[..]);
            prop_assert_eq!(&reader.byte_records().next().unwrap().unwrap(), &cells[..]);
            for escape in [Escape::InQuotes, Escape::Everywhere] {
                let dialect = Dialect { escape, ..Dialect::new(Shape::comma(), None) };
                prop_assert_eq!(&split(&text, &dialect)[0], &cells);
            }
        }

        #[test]
        fn returns_and_comments_read_alike_at_any_offset(lead in 0..130usize, returns in 1..70usize) {
            let (lead, run) = ("x".repeat(lead), "\r".repeat(returns));
            let text = format!("#{lead},\"\n{lead}a{run}b,\"c\n#d\"{run}\n#,\"\r\ne\n");
            let dialect = Dialect { comment: Some("#".into()), ..Dialect::new(Shape::comma(), None) };
            let first = vec![format!("{lead}a{run}b").into_bytes(), b"c\n#d".to_vec()];
            prop_assert_eq!(split(text.as_bytes(), &dialect), [first, vec![b"e".to_vec()]]);
        }

        #[test]
        fn long_delimiters_split_left_to_right(row in "[a:]{0,75}a[a:]{0,75}") {
            let expected: Vec<Vec<u8>> = row.split("::").map(Vec::from).collect();
            prop_assert_eq!(split(format!("{row}\n").as_bytes(), &Dialect::new(Shape::Delimiter("::".into()), None)), [expected]);
        }
    }

    #[test]
    fn fixed_positions_count_the_bytes_of_the_source_encoding() {
        let dialect = Dialect::new(Shape::parse_fixed("name=1-6,id=7-8").unwrap(), None);
        let rows = Splitter::new(&dialect, Some(encoding_rs::GBK)).rows("北京  42\n".as_bytes(), 1);
        assert_eq!(rows[0].1, ["北京".as_bytes(), b"42"]);
    }

    #[test]
    fn a_quote_after_a_byte_order_mark_is_special() {
        let rows = split(b"x\n\xef\xbb\xbf\"a,b\",c\n", &Dialect::new(Shape::comma(), None));
        assert_eq!(rows[1], [&b"a,b"[..], b"c"]);
    }
}

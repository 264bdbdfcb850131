//! Finds the table among a file's first rows: its titles, its header and its width.

use mrjoin_rows::bytes::Span;
use mrjoin_rows::strings::{Text, printable};
use mrjoin_rows::{Result, bail};

use super::header::{OtherNames, Verdict, Votes, is_subheading, judge};
use super::inference::{Doubt, Inference, Inferrer};
use super::rows::{Rows, SAMPLE_ROWS};
use super::titles;
use crate::text::cell::Cells;
use crate::text::dialect::Shape;
use crate::text::fields::is_surplus;
use crate::text::key;
use crate::text::layout::Layout;
use crate::text::open::lines_before;

impl Inferrer<'_> {
    /// Finds the titles, the header and the width, and notes in `inference` what remains in doubt.
    pub(super) fn read_table(&self, mut rows: Rows, inference: &mut Inference) -> Result<()> {
        let (options, names) = (self.options, self.options.header_names());
        let mut wants_header = options.header.or((!names.is_empty()).then_some(true));
        let is_fixed = matches!(inference.layout.dialect.shape, Shape::Fixed(_));
        let commented = self.commented_header(&rows, &inference.layout.dialect);
        // The row at which the table starts.
        let mut start = 0;
        if let Some(header) = commented.filter(|_| self.infers() || wants_header == Some(true)) {
            rows.cells.insert(0, header);
            rows.spans.insert(0, Span::default());
            wants_header = Some(true);
        } else if self.at_start && options.skip.is_none() && !is_fixed {
            start = titles::row_naming(&rows.cells, &names)
                .unwrap_or_else(|| titles::count_titles(&rows.cells, self.other));
        }
        let table = &rows.cells[start..];
        inference.first_row = table[0].clone();
        inference.verdict = match wants_header {
            Some(true) if self.at_start => Verdict::Header,
            None if self.infers() => judge(table, self.other),
            _ => Verdict::Data,
        };
        if inference.verdict == Verdict::Unknown && options.names.is_some() {
            inference.verdict = Verdict::Data;
        }
        if self.infers() {
            self.check_is_one_table(&rows, start, inference)?;
            inference.doubt = self.doubt(&rows, start, inference, wants_header.is_some());
            inference.looks_like_names = inference.verdict != Verdict::Data
                && Votes::of(&table[0], &table[1..], &OtherNames::default()).names > 0;
            inference.layout.skip += if start > 0 { rows.lines_above(start) } else { 0 };
            let is_guess = inference.verdict == Verdict::Header && wants_header.is_none();
            inference.guessed_away = rows.cells[..start + usize::from(is_guess)].to_vec();
        } else if start > 0 && wants_header == Some(true) {
            // A title must not be taken for the header. Above a table without one it does no
            // harm, as it is read as a key that matches nothing.
            bail!(
                "{}: {} looks like a title above the header; pass --skip {}, or --skip 0 if it is \
                 the header",
                self.file,
                rows.shown(0),
                rows.lines_above(start)
            );
        }
        let has_header = inference.verdict == Verdict::Header;
        // A nameless last column is dropped only if no row at hand fills it.
        let ends_unnamed = has_header && table[0].last().is_some_and(|it| is_surplus(it));
        if ends_unnamed && rows.cells.len() >= SAMPLE_ROWS {
            let all = inference.layout.splitter()?.rows(rows.text, usize::MAX);
            rows.cells.extend(all.into_iter().skip(SAMPLE_ROWS).map(|(_, cells)| cells));
        }
        self.measure(&rows.cells[start..], has_header, &mut inference.layout);
        Ok(())
    }

    /// Fails if the titles are a table of their own, or if another table follows this one.
    fn check_is_one_table(&self, rows: &Rows, start: usize, inference: &Inference) -> Result<()> {
        let follows_gap = |at: usize| {
            let (above, row) = (rows.spans[start + at - 1], rows.spans[start + at]);
            lines_before(&rows.text[above.end()..], row.start() - above.end()) > 1
        };
        let second = if titles::hold_a_table(&rows.cells[..start]) {
            Some(start)
        } else if inference.verdict == Verdict::Header && self.options.skip.is_none() {
            titles::next_table(&rows.cells[start..], follows_gap).map(|at| start + at)
        } else {
            None
        };
        let Some(second) = second else { return Ok(()) };
        let lines = inference.layout.skip + rows.lines_above(second);
        bail!(
            "{}: there seem to be two tables, the second from line {}: {}; save each in a file of \
             its own, or pass {} {lines} to read the second{}",
            self.file,
            lines + 1,
            rows.shown(second),
            self.options.flag("skip"),
            self.options.for_both("--skip")
        )
    }

    /// The row that will be read as data but may not be: a first row that could be a header, or a
    /// second that could be units. `is_told` if the flags or a comment say whether there is a header.
    fn doubt(
        &self,
        rows: &Rows,
        start: usize,
        inference: &Inference,
        is_told: bool,
    ) -> Option<Doubt> {
        let (table, flag) = (&rows.cells[start..], |name| self.options.flag(name));
        let lines_above = |row| inference.layout.skip + rows.lines_above(row);
        let (row, always_matters, question) = match inference.verdict {
            Verdict::Data => return None,
            Verdict::Unknown | Verdict::Conflict => {
                let question = format!(
                    "a header, a title or data; pass {}, {} or {} N{}",
                    flag("header"),
                    flag("no-header"),
                    flag("skip"),
                    self.options.for_both("--header, --no-header, --skip")
                );
                (start, inference.verdict == Verdict::Conflict, question)
            }
            Verdict::Header if self.options.header.is_some() => return None,
            Verdict::Header if table.get(1) == table.first() => return None,
            Verdict::Header if !is_subheading(&table[1..]) => return None,
            Verdict::Header => {
                let names = printable(bstr::join(",", &table[0])).replace('\'', r"'\''");
                let question = format!(
                    "data, units or the header; pass {} if it is data, {} {} {} '{names}' if it is \
                     units, or {1} {} if it is the header{}",
                    flag("header"),
                    flag("skip"),
                    lines_above(start + 1) + 1,
                    flag("names"),
                    lines_above(start + 1),
                    self.options.for_both("--header, --skip, --names")
                );
                let [first, second] =
                    [0, 1].map(|at| Votes::of(&table[at], &table[2..], self.other));
                let is_named = is_told
                    || first.is_shared
                    || (first.usual_names > 0 && second.usual_names == 0);
                (start + 1, !is_named, question)
            }
        };
        let message =
            format!("{}: cannot tell whether {} is {question}", self.file, rows.shown(row));
        Some(Doubt { row: rows.cells[row].clone(), message, always_matters })
    }

    /// Sets the header, the width and the padding.
    fn measure(&self, table: &[Cells], has_header: bool, layout: &mut Layout) {
        let body =
            || table[usize::from(has_header)..].iter().filter(|it| !has_header || **it != table[0]);
        if has_header {
            // Spreadsheets save the empty columns beside a table too.
            let is_used = |&column: &usize| {
                table.iter().any(|cells| cells.get(column).is_some_and(|cell| !is_surplus(cell)))
            };
            let width = (0..table[0].len()).rfind(is_used).map_or(1, |last| last + 1);
            let names = table[0][..width].iter().map(|name| Text::from(key::trim(name)));
            layout.header = Some(names.collect());
        }
        let named = layout.given_names.as_ref().or(layout.header.as_ref()).map(Vec::len);
        let is_fixed = matches!(layout.dialect.shape, Shape::Fixed(_));
        let width = match named.filter(|_| !is_fixed) {
            Some(width) => width,
            None if self.options.pads_rows => table.iter().map(Vec::len).max().unwrap_or(0),
            None => titles::table_width(table),
        };
        layout.width = Some(width);
        // If every row lacks the same last columns of the header, the writer left out empty cells.
        // Such rows are padded, provided that they hold the key.
        let shared_len =
            body().next().map(Vec::len).filter(|&len| body().all(|it| it.len() == len));
        let has_key =
            |len: &usize| layout.key_columns().is_ok_and(|key| key.iter().all(|it| it < len));
        let lacking = shared_len
            .filter(|len| (2..width).contains(len) && layout.given_names.is_none() && has_key(len));
        layout.pads_from = layout.pads_from.or(lacking);
    }
}

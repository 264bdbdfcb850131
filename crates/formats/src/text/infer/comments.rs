//! Tells `#` lines that are comments from rows and from a header.

use bstr::ByteSlice;

use super::header::{Verdict, judge};
use super::inference::Inferrer;
use super::rows::{Rows, SAMPLE_ROWS};
use super::titles;
use crate::text::cell::{Cells, may_be_data};
use crate::text::dialect::Dialect;
use crate::text::fields::{Splitter, without_bom};
use crate::text::open::last_comment;

impl Inferrer<'_> {
    /// Whether the sample's `#` lines are comments. They may also be rows, such as `#fff,white`.
    pub(super) fn are_comments(&self, text: &[u8], dialect: &Dialect) -> bool {
        let rows = Rows::new(text, &Splitter::new(dialect, None));
        if rows.cells.is_empty() {
            return false;
        }
        let width = titles::usual(rows.cells.iter().map(Vec::len));
        let every_line = Splitter::new(&Dialect { comment: None, ..dialect.clone() }, None);
        let like_data = every_line.rows(text, SAMPLE_ROWS).into_iter().filter(|(span, cells)| {
            let line = without_bom(text, *span).of(text);
            dialect.is_comment(line) && may_be_data(line, cells, width)
        });
        let header = self.commented_header(&rows, dialect);
        // A single `#` line may be a header whose first column is called `#` or `# of cases`.
        let is_name = |cells: &Cells| cells[0].is_empty() || cells[0].contains(&b' ');
        let is_lone_line = rows.lead().trim_ascii().lines().count() == 1;
        if is_lone_line && header.as_ref().is_some_and(is_name) {
            return false;
        }
        // No comment may look like a row, except for one that is the header.
        like_data.count() <= usize::from(header.is_some())
    }

    /// The last comment above the table, if it names the columns.
    pub(super) fn commented_header(&self, rows: &Rows, dialect: &Dialect) -> Option<Cells> {
        let cells = last_comment(rows.lead(), dialect)?;
        let names = self.options.header_names();
        let table =
            [std::slice::from_ref(&cells), &rows.cells[..rows.cells.len().min(100)]].concat();
        let is_header = |rows| match &names[..] {
            [] => judge(rows, self.other) == Verdict::Header,
            names => titles::row_naming(rows, names) == Some(0),
        };
        let fits = cells.len() == rows.cells[0].len() && titles::filled(&cells) + 1 >= cells.len();
        // A remark can have the width of a narrow table by chance.
        let is_prose = cells.len() <= 2
            && cells.iter().any(|cell| cell.find_iter(" ").count() > 2 || cell.contains(&b':'))
            || (cells.len() == 1 && names.is_empty());
        if self.options.header == Some(false) || !fits || is_prose || is_header(&rows.cells) {
            return None;
        }
        is_header(&table).then_some(cells)
    }
}

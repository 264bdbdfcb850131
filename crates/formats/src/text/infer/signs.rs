//! What a sample's fields show of the program that wrote them.
//!
//! Dialects that make an equally regular table are told apart by these signs.

use bstr::ByteSlice;

use crate::text::cell::is_missing;
use crate::text::dialect::{Dialect, Escape};
use crate::text::escape::{is_path, look_like_escapes, may_hold_escapes};

#[derive(Default)]
pub struct Signs {
    /// For each column: its cells in quotes, and its others.
    columns: Vec<(usize, usize)>,
    is_first_row_quoted: bool,
    /// Quotes around something that a CSV writer must quote, around a comma, which spreadsheets
    /// quote whatever the delimiter, and around anything else.
    needed_quotes: usize,
    quoted_commas: usize,
    needless_quotes: usize,
    /// Unquoted cells with a quote, and with a comma.
    bare_quotes: usize,
    bare_commas: usize,
    doubled_quotes: usize,
    /// Within quotes: `\\`, and a backslash before anything but a backslash or a quote.
    quoted_pairs: usize,
    quoted_singles: usize,
    /// Cells in which a backslash keeps a delimiter, a line break or a quote from being special.
    shielding: usize,
    /// Unquoted cells with other backslashes, which look like escapes or do not.
    escapes: usize,
    non_escapes: usize,
    /// Cells such as `C:\\dir`, which hardly anyone types.
    doubled_paths: usize,
}

impl Signs {
    /// Counts the signs in a row. `counts_columns` for those that were not picked for their quotes.
    pub fn add_row<'a>(
        &mut self,
        fields: impl Iterator<Item = &'a [u8]> + Clone,
        dialect: &Dialect,
        counts_columns: bool,
    ) {
        let inner = |field: &'a [u8]| field.strip_prefix(b"\"")?.strip_suffix(b"\"");
        if self.columns.is_empty() {
            let filled = || fields.clone().filter(|field| !field.is_empty());
            self.is_first_row_quoted =
                filled().count() > 1 && filled().all(|it| inner(it).is_some());
        }
        for (column, field) in fields.enumerate() {
            self.columns.resize(self.columns.len().max(column + 1), (0, 0));
            let (quoted, others) = &mut self.columns[column];
            if inner(field).is_some() {
                *quoted += usize::from(counts_columns);
                self.add_quoted(field, dialect);
            } else {
                *others += usize::from(counts_columns && !is_missing(field));
                self.add_unquoted(field, dialect);
            }
        }
    }

    fn add_quoted(&mut self, field: &[u8], dialect: &Dialect) {
        let inner = &field[1..field.len() - 1];
        // Spark quotes the empty string.
        let is_needed = inner.is_empty()
            || inner.find_byteset(b"\"\r\n").is_some()
            || inner.contains_str(dialect.shape.joiner());
        if is_needed {
            self.needed_quotes += 1;
        } else if inner.contains(&b',') {
            self.quoted_commas += 1;
        } else {
            self.needless_quotes += 1;
        }
        if !dialect.quotes {
            return self.add_unquoted(field, dialect);
        }
        let mut rest = inner;
        while let Some(at) = rest.find_byteset(b"\\\"") {
            match rest[at..] {
                [b'"', ..] => self.doubled_quotes += 1,
                [_, b'\\', ..] => self.quoted_pairs += 1,
                [_, b'"', ..] => {}
                [_, b'\n', ..] => self.shielding += 1,
                _ => self.quoted_singles += 1,
            }
            rest = rest.get(at + 2..).unwrap_or_default();
        }
    }

    fn add_unquoted(&mut self, field: &[u8], dialect: &Dialect) {
        let before = |at: usize| at.checked_sub(1).map(|at| field[at]);
        let is_special =
            |at: usize| b"\"\r\n".contains(&field[at]) || dialect.shape.joiner() == [field[at]];
        let has_bare_quote = field.find_iter("\"").any(|at| before(at) != Some(b'\\'));
        self.bare_quotes += usize::from(has_bare_quote);
        self.bare_commas += usize::from(field.contains(&b','));
        if !may_hold_escapes(field) {
            return;
        }
        // A row that ends in a backslash and CRLF only seems to escape its CR.
        let end = field.strip_suffix(b"\r").unwrap_or(field).len();
        let shields = (1..end).any(|at| is_special(at) && before(at) == Some(b'\\'));
        if shields && !has_bare_quote && !is_path(field) {
            self.shielding += 1;
        } else if look_like_escapes(field) {
            self.escapes += 1;
            self.doubled_paths +=
                usize::from(field.contains_str(r":\\") || field.starts_with(br"\\\\"));
        } else {
            self.non_escapes += 1;
        }
    }

    /// Whether the first row or some column is all in quotes, which quotes that are data hardly ever are.
    pub fn quote_a_column(&self) -> bool {
        // A heading may lack the quotes of the cells below it.
        let is_quoted =
            |&(quoted, others): &(usize, usize)| others <= 1 && quoted >= 2 + 2 * others;
        self.is_first_row_quoted || self.columns.iter().any(is_quoted)
    }

    /// Whether the quotes look like a writer's: around whole columns, or only where they are needed.
    pub fn show_quoting(&self) -> bool {
        let is_needed = self.needed_quotes > 0 || (self.quoted_commas > 0 && self.bare_commas == 0);
        self.quote_a_column() || (is_needed && self.needless_quotes + self.bare_quotes == 0)
    }

    pub fn has_quoted_cells(&self) -> bool {
        self.needed_quotes + self.quoted_commas + self.needless_quotes > 0
    }

    /// How far the signs favour the dialect's escapes over having none, which scores 0.
    ///
    /// Only the order matters. A positive score wins. A score of 0 ties, which leaves the choice to
    /// the user. A negative one loses, and ranks the kinds of escape for when the rows cannot be
    /// read without any.
    pub fn favour_escapes(&self, dialect: &Dialect) -> i32 {
        let has_quoted_cells = dialect.quotes && self.has_quoted_cells();
        let is_unlike_spark = self.quoted_singles + self.doubled_quotes + self.needless_quotes > 0;
        match dialect.escape {
            Escape::None => 0,
            // Spark's `"a\\b, c"` is also what any other program writes for two backslashes.
            Escape::InQuotes if self.quoted_pairs > 0 && !is_unlike_spark => 0,
            Escape::InQuotes => -2,
            Escape::BeforeQuotes if self.quoted_singles > 0 => -1,
            Escape::BeforeQuotes => -3,
            Escape::Everywhere if self.shielding > 0 => 1,
            Escape::Everywhere if has_quoted_cells || self.non_escapes > 0 => -4,
            Escape::Everywhere if self.escapes > 0 && usually_has_escapes(dialect) => 1,
            Escape::Everywhere if self.doubled_paths > 0 => 0,
            Escape::Everywhere => -4,
        }
    }
}

/// Databases escape what they write between TABs or Ctrl-As. Between commas, `\\` is data.
pub fn usually_has_escapes(dialect: &Dialect) -> bool {
    matches!(dialect.shape.delimiter(), Some(b"\t" | b"\x01"))
}

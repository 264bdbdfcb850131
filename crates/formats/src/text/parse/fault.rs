//! What can be wrong with a row, and what to do about it.

use mrjoin_rows::bytes::Span;
use mrjoin_rows::side::Side;
use mrjoin_rows::strings::excerpt;

use crate::text::blocks::Block;
use crate::text::dialect::Flaw;

#[derive(Clone, Copy)]
pub enum Fault {
    MissingColumn {
        needed: usize,
        found: usize,
    },
    WrongWidth {
        width: usize,
        found: usize,
    },
    ShortRow {
        needed: usize,
    },
    NotANumber(usize),
    NotADate,
    /// A filter needs this column to be "a number" or "a date".
    Incomparable(usize, &'static str),
    /// An as-of or interval match needs this column to be what the words say.
    OffScale(usize, &'static str),
    Flawed(Flaw),
    /// This and the next two: the row contradicts something that was guessed from the sample.
    MayBeQuoted,
    MayBeEscaped,
    MayBeComment,
}

pub struct BadRow {
    pub span: Span,
    pub fault: Fault,
}

impl BadRow {
    pub fn describe(&self, block: &Block, side: Option<Side>) -> String {
        let row = self.span.of(block.rows.bytes());
        let (fault, mut remedy) = self.fault.explain();
        if let (Fault::MissingColumn { .. } | Fault::WrongWidth { .. }, [b'#', ..]) =
            (self.fault, row)
        {
            remedy = "pass --comment '#' if such lines are comments";
        }
        let sided = side.map_or(String::new(), |side| {
            format!(
                " (in mrjoin, a flag with --{}- in front is for this side alone)",
                side.singular()
            )
        });
        format!("{}: {fault}: {}; {remedy}{sided}", block.position(self.span.start()), excerpt(row))
    }
}

impl Fault {
    fn explain(self) -> (String, &'static str) {
        let widths = |width, found| {
            let plural = if width == 1 { "" } else { "s" };
            format!("the table has {width} column{plural}, but the row has {found}")
        };
        match self {
            Self::MissingColumn { needed, found } => (
                format!("column {needed} is in use, but the row has {found}"),
                "check --delimiter and --skip, or pass --pad-rows if rows may lack their last cells",
            ),
            Self::WrongWidth { width, found } if found < width => {
                (widths(width, found), "pass --pad-rows if rows may lack their last cells")
            }
            Self::WrongWidth { width, found } => (
                widths(width, found),
                "a row that is wider than its header needs quotes around a cell with the \
                 delimiter; if a column lacks a name, as R's row names do, pass --header and name \
                 them all with --names",
            ),
            Self::ShortRow { needed } => (
                format!("the row ends before byte {needed} of its key"),
                "check --fixed and --skip",
            ),
            Self::NotANumber(column) => {
                (format!("column {} is not a number", column + 1), "check --order-by and --header")
            }
            Self::NotADate => (
                "the key is not a date as the others are".to_owned(),
                "check --date-format, or give a missing value to --null",
            ),
            Self::Incomparable(column, wanted) => (
                format!("column {} is not {wanted}, as the value of --where is", column + 1),
                "put that value in quotes to compare as text, or give a missing value to --null",
            ),
            Self::OffScale(column, wanted) => (
                format!("column {} is not {wanted}", column + 1),
                "check --date-format and --header, or give a missing value to --null",
            ),
            Self::Flawed(Flaw::TextAfterQuote) => (
                "a cell has text after its closing quote".to_owned(),
                "double the quotes within it, or pass --escape '\\' if a backslash escapes them, \
                 or --no-quotes if quotes are ordinary characters here",
            ),
            Self::Flawed(Flaw::UnknownEscape) => (
                "a backslash starts no known escape".to_owned(),
                "pass --escape none if backslashes are ordinary characters here",
            ),
            Self::MayBeQuoted => (
                "cannot tell whether these quotes are data".to_owned(),
                "pass --no-quotes if they are, or --quotes",
            ),
            Self::MayBeEscaped => (
                "cannot tell whether these backslashes are data".to_owned(),
                "pass --escape none if they are, or --escape '\\'",
            ),
            Self::MayBeComment => (
                "cannot tell whether this is a comment or a row".to_owned(),
                "pass --comment '#' if it is a comment, or --comment none",
            ),
        }
    }
}

//! How a row divides into fields.

use std::fmt;

use mrjoin_rows::strings::{Text, excerpt, printable};
use mrjoin_rows::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::is_default;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dialect {
    pub shape: Shape,
    /// RFC 4180 quoting, where a quote is special only at the start of a field.
    pub quotes: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub escape: Escape,
    /// What the lines that are not rows start with.
    #[serde(default, skip_serializing_if = "is_default")]
    pub comment: Option<Text>,
    /// Whether the spaces that a field starts with are padding, which a quote may follow.
    #[serde(default, skip_serializing_if = "is_default")]
    pub skips_spaces: bool,
    /// Whether a CR that is not part of a CRLF is data. Otherwise it ends a row.
    #[serde(default)]
    pub keeps_returns: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Shape {
    Delimiter(Text),
    /// Fields are separated by runs of spaces and TABs.
    Whitespace,
    Fixed(Vec<FixedColumn>),
}

/// Bytes `first` to `last` of a row, counted from 1.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FixedColumn {
    pub name: String,
    pub first: usize,
    pub last: usize,
}

/// Where a backslash escapes the next byte.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Escape {
    #[default]
    None,
    /// `\"` and `\\` within quotes, as Spark writes them.
    InQuotes,
    /// Only `\"`, as R's `write.table` writes it.
    BeforeQuotes,
    /// Also `\t`, `\n` and the delimiter, as Hive, MySQL, PostgreSQL and `--format tsv` write them.
    Everywhere,
}

/// Why a field has no certain value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    TextAfterQuote,
    UnknownEscape,
}

/// Plain CSV.
impl Default for Dialect {
    fn default() -> Self {
        Self::new(Shape::comma(), None)
    }
}

impl Dialect {
    /// Unless `quotes` says otherwise, only commas and semicolons come with quoting.
    pub fn new(shape: Shape, quotes: Option<bool>) -> Self {
        let quotes = match &shape {
            Shape::Fixed(_) => false,
            shape => quotes.unwrap_or(matches!(shape.joiner(), b"," | b";")),
        };
        Self {
            shape,
            quotes,
            escape: Escape::None,
            comment: None,
            skips_spaces: false,
            keeps_returns: true,
        }
    }

    /// Lines of any ending, each one field.
    pub fn lines() -> Self {
        let line = FixedColumn { name: String::new(), first: 1, last: usize::MAX };
        Self { keeps_returns: false, ..Self::new(Shape::Fixed(vec![line]), None) }
    }

    /// For rows that a mapper has taken from their file: no comment is left, and any CR is data.
    pub fn of_cut_rows(&self) -> Self {
        Self { comment: None, keeps_returns: true, ..self.clone() }
    }

    /// Whether a line break can stand within a row.
    pub fn may_hide_breaks(&self) -> bool {
        self.quotes || self.escape == Escape::Everywhere
    }

    #[inline(always)]
    pub fn is_comment(&self, row: &[u8]) -> bool {
        self.comment.as_ref().is_some_and(|mark| row.starts_with(mark))
    }

    pub(crate) fn check(&self) -> Result<()> {
        ensure!(self.comment.as_ref().is_none_or(|mark| !mark.is_empty()), "--comment is empty");
        ensure!(
            self.escape == Escape::None || !matches!(self.shape, Shape::Fixed(_)),
            "fixed-width columns have no escapes; drop --escape"
        );
        self.shape.check()
    }
}

impl Shape {
    pub fn comma() -> Self {
        Self::Delimiter(",".into())
    }

    /// Parses the value of `--delimiter`.
    pub fn parse_delimiter(flag: &[u8]) -> Result<Self> {
        let shape = match flag.to_ascii_lowercase().as_slice() {
            b"tab" | br"\t" => Self::Delimiter("\t".into()),
            b"space" => Self::Delimiter(" ".into()),
            b"whitespace" => Self::Whitespace,
            code if let Some(byte) = control_byte(code) => Self::Delimiter((&[byte]).into()),
            _ => Self::Delimiter(flag.into()),
        };
        shape.check()?;
        Ok(shape)
    }

    /// Parses the value of `--fixed`.
    pub fn parse_fixed(flag: &str) -> Result<Self> {
        let column = |item: &str| {
            let (name, range) = item.rsplit_once('=')?;
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let (first, last) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
            Some(FixedColumn { name: name.trim().to_owned(), first, last })
        };
        let columns = flag.split(',').map(|item| {
            column(item).with_context(|| format!("{} is not NAME=FIRST-LAST", excerpt(item)))
        });
        let shape = Self::Fixed(columns.collect::<Result<_>>()?);
        shape.check()?;
        Ok(shape)
    }

    fn check(&self) -> Result<()> {
        match self {
            Self::Delimiter(delimiter) => ensure!(
                !delimiter.is_empty() && !delimiter.iter().any(|byte| b"\"\r\n".contains(byte)),
                "a delimiter cannot be empty or hold a quote or a line break"
            ),
            Self::Whitespace => {}
            Self::Fixed(columns) => {
                ensure!(!columns.is_empty(), "a fixed-width layout needs a column");
                for FixedColumn { name, first, last } in columns {
                    ensure!(
                        !name.is_empty() && (1..=*last).contains(first),
                        "column {} needs a name and a range FIRST-LAST of bytes counted from 1",
                        excerpt(name)
                    );
                }
            }
        }
        Ok(())
    }

    /// What stands between several fields of this shape in text output.
    pub fn joiner(&self) -> &[u8] {
        match self {
            Self::Delimiter(delimiter) => delimiter,
            Self::Whitespace => b" ",
            Self::Fixed(_) => b",",
        }
    }

    /// The delimiter's bytes, where it is one exact string.
    pub fn delimiter(&self) -> Option<&[u8]> {
        match self {
            Self::Delimiter(delimiter) => Some(delimiter),
            _ => None,
        }
    }
}

/// Whether `byte` may stand around a value without being part of it.
#[inline(always)]
pub fn is_padding(byte: u8) -> bool {
    byte == b' ' || byte == b'\t'
}

/// An ASCII byte as Hive, a shell, Java or our own messages spell it: `\001`, `\x01`, `\u0001`
/// or `\u{1}`.
fn control_byte(code: &[u8]) -> Option<u8> {
    let (digits, radix) = match code {
        [b'\\', b'u', b'{', digits @ .., b'}'] | [b'\\', b'x' | b'u', digits @ ..] => (digits, 16),
        [b'\\', digits @ ..] => (digits, 8),
        _ => return None,
    };
    u8::from_str_radix(str::from_utf8(digits).ok()?, radix).ok().filter(u8::is_ascii)
}

/// The shape as it would be typed after `--delimiter`.
impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Delimiter(text) if **text == *b"\t" => f.write_str("tab"),
            Self::Delimiter(text) if **text == *b" " => f.write_str("space"),
            Self::Delimiter(text) => write!(f, "'{}'", printable(&**text)),
            Self::Whitespace => f.write_str("whitespace"),
            Self::Fixed(_) => f.write_str("fixed width"),
        }
    }
}

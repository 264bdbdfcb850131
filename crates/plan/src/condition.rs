//! Conditions as users write them, and the filters that they become once the layouts are known.

use bstr::ByteSlice;
use mrjoin_formats::filter::{Comparison, Filter};
use mrjoin_formats::source::Source;
use mrjoin_formats::text::key::date::{self, DateFormat};
use mrjoin_formats::text::key::number::Point;
use mrjoin_formats::text::key::sample::{Column, date_formats, points};
use mrjoin_formats::text::key::{KeyType, normal};
use mrjoin_formats::text::layout::Layout;
use mrjoin_formats::text::select::{list, matching};
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::strings::{Text, excerpt};
use mrjoin_rows::{Context, Result, bail, ensure};

use crate::sample::first_cells;

/// Each longer spelling comes before any that it starts with.
const OPERATORS: [(&str, Comparison); 8] = [
    ("==", Comparison::Equal),
    ("=", Comparison::Equal),
    ("!=", Comparison::NotEqual),
    ("<>", Comparison::NotEqual),
    ("<=", Comparison::LessOrEqual),
    ("<", Comparison::Less),
    (">=", Comparison::GreaterOrEqual),
    (">", Comparison::Greater),
];

/// How many cells show the spelling of a column's numbers or dates.
const SAMPLED_ROWS: usize = 5000;

/// What the rows of one input must meet to take part in a join.
#[derive(Clone, Debug)]
pub struct Condition {
    /// A name that only one side has, or a name or a number after `left.` or `right.`.
    pub column: Text,
    /// How the cell must compare with the value.
    pub comparison: Comparison,
    /// A number or a date such as `2024-01-31` is compared by its value, and anything else as text.
    /// With nothing here, `=` keeps the rows whose cell is missing, and `!=` the others.
    pub value: Text,
    /// Whether to compare as text whatever the value looks like.
    pub is_text: bool,
}

impl Condition {
    /// Parses `COL OP VALUE`. Quotes around the value make it text.
    pub fn parse(flag: &[u8]) -> Result<Self> {
        const FORM: &str = "give COLUMN OP VALUE, where OP is =, !=, <, <=, > or >=";
        // A name in quotes may hold an operator.
        let flag = flag.trim_ascii();
        let name_end = match flag {
            [quote @ (b'"' | b'\''), rest @ ..] => rest.find_byte(*quote).unwrap_or(0),
            _ => 0,
        };
        let operator_at = |at: usize| {
            let found = OPERATORS.iter().find(|(text, _)| flag[at..].starts_with_str(text))?;
            Some((&flag[..at], found.1, &flag[at + found.0.len()..]))
        };
        let (column, comparison, value) =
            (name_end..flag.len()).find_map(operator_at).context(FORM)?;
        let ((column, _), (value, is_text)) = (unquote(column), unquote(value));
        ensure!(!column.is_empty(), FORM);
        let is_equality = matches!(comparison, Comparison::Equal | Comparison::NotEqual);
        ensure!(is_equality || !value.is_empty(), "only = and != can compare with nothing");
        let has_word = |word| value.to_ascii_lowercase().contains_str(word);
        let is_expression =
            value.find_byteset("=<>").is_some() || has_word(" and ") || has_word(" or ");
        ensure!(
            is_text || !is_expression,
            "give one comparison, and repeat --where for others that must hold too; if all of {} is \
             the value, put it in quotes",
            excerpt(value)
        );
        Ok(Self { column: column.into(), comparison, value: value.into(), is_text })
    }

    /// The side that it speaks of, and the filter for that side.
    pub(crate) fn bind(&self, sources: &Sides<Source>) -> Result<(Side, Filter)> {
        let (side, column) = find_column(&self.column, Sides::new(|side| &sources[side].layout))?;
        Ok((side, self.filter(&sources[side], column)?))
    }

    /// The filter that applies it to a `column` of `source`.
    pub(crate) fn filter(&self, source: &Source, column: usize) -> Result<Filter> {
        let (cell_type, value) = self.typed_value(&first_cells(source, column, SAMPLED_ROWS)?)?;
        Ok(Filter { column, comparison: self.comparison, value: (&value).into(), cell_type })
    }

    /// How to read a column that starts with `cells`, and the value in that type's one spelling.
    fn typed_value(&self, cells: &Column) -> Result<(KeyType, Vec<u8>)> {
        let value = normal(&self.value).into_owned();
        if value.is_empty() {
            // The type says only which cells are missing.
            let is_words = KeyType::of(cells) == KeyType::Words;
            return Ok((if is_words { KeyType::Words } else { KeyType::Figures }, value));
        }
        if self.is_text {
            return Ok((KeyType::Words, value));
        }
        if let Some(number) = Point::Dot.shortest(&value) {
            let point = points(cells).first().copied().unwrap_or(Point::Dot);
            return Ok((KeyType::Number(point), number.into_owned()));
        }
        let Some(moment) = DateFormat::Plain.parse(&value) else {
            ensure!(
                date::parse_any(&value).is_none() && Point::Comma.shortest(&value).is_none(),
                "write a date as 2024-01-31 and a number as 1.5, or put {} in quotes to compare it as text",
                excerpt(&value)
            );
            return Ok((KeyType::Words, value));
        };
        let mut formats = date_formats(cells);
        ensure!(
            formats.len() < 2,
            "cannot tell the day from the month in {}; put the value in quotes to compare the column as text",
            excerpt(&cells[0])
        );
        Ok((KeyType::Date(formats.pop().unwrap_or(DateFormat::Plain)), date::spell(moment)))
    }
}

/// `text` without its spaces and quotes, and whether it had quotes.
fn unquote(text: &[u8]) -> (&[u8], bool) {
    match text.trim_ascii() {
        [b'"', inner @ .., b'"'] | [b'\'', inner @ .., b'\''] => (inner, true),
        bare => (bare, false),
    }
}

/// The side and the column that `name` means: `NAME`, `left.COLUMN` or `right.COLUMN`.
fn find_column(name: &[u8], layouts: Sides<&Layout>) -> Result<(Side, usize)> {
    let names = Sides::new(|side| layouts[side].names().unwrap_or_default());
    let (side, column) = match Sides::new(|side| !matching(&names[side], name).is_empty()) {
        Sides { left: true, right: true } => {
            bail!("both sides have {}; put left. or right. in front of it", excerpt(name))
        }
        Sides { left: true, .. } => (Side::Left, name),
        Sides { right: true, .. } => (Side::Right, name),
        _ => match name.split_once_str(".") {
            Some((b"left", column)) => (Side::Left, column),
            Some((b"right", column)) => (Side::Right, column),
            _ => {
                let shown = Sides::new(|side| {
                    if names[side].is_empty() { "no names".to_owned() } else { list(&names[side]) }
                });
                bail!(
                    "no column {}; the stations have {}, and the records have {}. A number needs its side, as in right.3",
                    excerpt(name),
                    shown.left,
                    shown.right
                )
            }
        },
    };
    Ok((side, layouts[side].resolve_one(column)?))
}

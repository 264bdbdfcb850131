//! An enrichment as the user asks for it.

use mrjoin_engine::enrich::Direction;
use mrjoin_formats::options::{KeyOptions, OutputFormat};
use mrjoin_formats::text::select::Selector;
use mrjoin_rows::side::Side;
use mrjoin_rows::strings::Text;

use crate::checks::RowLimit;
use crate::condition::Condition;
use crate::input::Input;

/// What to add to a table, and the form of the result.
#[derive(Clone, Debug, Default)]
pub struct EnrichOptions {
    /// Their columns follow the main table's in this order. There must be at least one.
    pub lookups: Vec<Lookup>,
    /// What the rows of the main table must meet.
    pub conditions: Vec<Condition>,
    /// The output's columns, as [`Selection::select`](crate::selection::Selection::select) lists them.
    pub select: Option<Text>,
    /// The columns to leave out.
    pub drop: Option<Text>,
    /// By default, the extension of the output, or else CSV. It must be a table's.
    pub format: Option<OutputFormat>,
    /// What stands for each cell of a match that is missing. By default, nothing.
    pub fill: Option<Text>,
}

/// One table to take columns from. Its "rows" are those of the main table, with the columns that
/// earlier look-ups have added.
#[derive(Clone, Debug)]
pub struct Lookup {
    /// The table. The key in its layout is its own half of the key.
    pub input: Input,
    /// The rows' half of the key. With neither half, the key is the table's first column, which
    /// the rows must have too. But with a `range` there is then no key.
    pub key: Option<Selector>,
    /// How keys match, beside what the query says for all look-ups.
    pub key_options: KeyOptions,
    /// What must hold beside equal keys.
    pub range: Option<RangeMatch>,
    /// The columns to add, as in `name as airline,lat`. By default, all that it does not match by.
    pub take: Option<Text>,
    /// Goes before the names of the new columns, with `_`.
    pub prefix: Option<Text>,
    /// Whether rows with no match are dropped.
    pub required: bool,
    /// Whether a row may have several matches, and then comes out once for each.
    pub many: bool,
    /// How many rows may be without a match.
    pub max_unmatched: Option<RowLimit>,
    /// What the table's own rows must meet. One on a column that only the main table has is for that.
    pub conditions: Vec<Condition>,
}

/// A match by numbers, dates or times. Columns are names or numbers.
#[derive(Clone, Debug)]
pub enum RangeMatch {
    /// With the table's row whose value is closest to the row's.
    AsOf {
        /// The rows' column.
        column: Text,
        /// The table's column.
        own_column: Text,
        /// On which side of the row's value the match may be.
        direction: Direction,
        /// How far away it may be: a number, or a time such as `3h`.
        tolerance: Option<Text>,
    },
    /// With the table's row whose period holds the row's value. A missing end is open.
    Between {
        /// The rows' column.
        column: Text,
        /// The table's column with the start of the period.
        from: Text,
        /// The table's column with its end, which is included.
        to: Text,
    },
}

impl Lookup {
    /// A look-up that adds all of `input`'s other columns, by the default key.
    pub fn new(input: Input) -> Self {
        Self {
            input,
            key: None,
            key_options: KeyOptions::default(),
            range: None,
            take: None,
            prefix: None,
            required: false,
            many: false,
            max_unmatched: None,
            conditions: Vec::new(),
        }
    }

    /// Names the key as `--on` does: `carrier`, or `dest=faa,year` with the rows' column first.
    pub fn on(mut self, key: impl AsRef<[u8]>) -> Self {
        let key = Selector(key.as_ref().into());
        self.key = Some(key.for_side(Side::Left));
        self.input.layout.key = Some(key.for_side(Side::Right));
        self
    }
}

impl RangeMatch {
    /// The rows' column, and the table's own.
    pub(crate) fn columns(&self) -> (&Text, Vec<&Text>) {
        match self {
            Self::AsOf { column, own_column, .. } => (column, vec![own_column]),
            Self::Between { column, from, to } => (column, vec![from, to]),
        }
    }

    pub(crate) fn flag(&self) -> &'static str {
        if matches!(self, Self::AsOf { .. }) { "--asof" } else { "--between" }
    }
}

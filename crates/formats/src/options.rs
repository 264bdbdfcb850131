//! How keys are made from rows, and what form the output has.

use std::fmt;

use mrjoin_rows::schema::SortColumn;
use mrjoin_rows::side::{JoinKind, Side};
use mrjoin_rows::strings::Text;
use mrjoin_rows::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::text::layout::Layout;
use crate::text::select::Selector;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OutputFormat {
    /// Key, station value and record, as written, between TABs
    #[default]
    Text,
    /// A table with RFC 4180 quoting
    Csv,
    /// A table with \t, \n, \r and \\ escapes
    Tsv,
    /// One JSON object per row
    Jsonl,
    /// A typed table of columns
    Parquet,
}

impl OutputFormat {
    /// Every format that is text.
    pub const ALL: [Self; 4] = [Self::Text, Self::Csv, Self::Tsv, Self::Jsonl];

    /// The format of the cells that scans make for it. A Parquet sink takes rows of CSV.
    pub fn of_cells(self) -> Self {
        if self == Self::Parquet { Self::Csv } else { self }
    }

    pub fn is_table(self) -> bool {
        self != Self::Text
    }
}

impl fmt::Display for OutputFormat {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Text => "text",
            Self::Csv => "csv",
            Self::Tsv => "tsv",
            Self::Jsonl => "jsonl",
            Self::Parquet => "parquet",
        })
    }
}

/// The flags that shape a shuffle key. Both sides must agree on how keys match.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KeyOptions {
    pub ignore_case: bool,
    pub ignore_leading_zeros: bool,
    /// Whether missing values match each other.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub nulls_equal: bool,
    pub order_by: Option<OrderBy>,
}

impl KeyOptions {
    /// Whether a key can differ from its spelling.
    pub fn folds(&self) -> bool {
        self.ignore_case || self.ignore_leading_zeros
    }

    /// For the keys of sorted parts. Those have all rows with a missing value together, under the
    /// empty key, which serves a join whether or not such rows match.
    pub fn for_parts(&self) -> Self {
        Self { nulls_equal: false, order_by: None, ..self.clone() }
    }

    /// How many TAB-separated fields of a shuffle line are sorted on. Packed rows are put in order
    /// by the reducer.
    pub fn key_fields(&self, is_packed: bool) -> usize {
        2 + usize::from(self.order_by.is_some() && !is_packed)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OrderBy {
    pub column: Selector,
    pub numeric: bool,
    pub reversed: bool,
}

impl OrderBy {
    /// Parses `COL[:n][:r]`.
    pub fn parse(mut flag: &[u8]) -> Self {
        let (mut numeric, mut reversed) = (false, false);
        while let Some(colon) = flag.iter().rposition(|&byte| byte == b':')
            && let letters @ (b"n" | b"r" | b"nr" | b"rn") = &flag[colon + 1..]
        {
            numeric |= letters.contains(&b'n');
            reversed |= letters.contains(&b'r');
            flag = &flag[..colon];
        }
        Self { column: Selector(flag.into()), numeric, reversed }
    }

    /// Finds the column in `layout`.
    pub fn resolve(&self, layout: &Layout) -> Result<SortColumn> {
        let ranges = layout.resolve(&self.column).context("--order-by")?;
        ensure!(ranges.len() == 1 && ranges[0].len() == 1, "--order-by takes one column");
        Ok(SortColumn { column: ranges[0].start, numeric: self.numeric, reversed: self.reversed })
    }
}

/// The flags that choose the result's rows and their form.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OutputOptions {
    pub how: JoinKind,
    pub format: OutputFormat,
    pub value_separator: Text,
    pub fill: Text,
    /// A table's columns, unless they are the key, the left side's and the right side's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub columns: Option<Vec<OutputColumn>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OutputColumn {
    pub name: Text,
    /// Whether the user chose the name, which is then worth a header even if no input has one.
    pub is_renamed: bool,
    pub source: ColumnSource,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ColumnSource {
    /// A part of the key, from whichever side the row has.
    Key(usize),
    /// A column of one side. Its layout selects these columns in the same order.
    Cell(Side, usize),
    /// Which sides have the key.
    Indicator,
}

impl Default for OutputOptions {
    fn default() -> Self {
        Self {
            how: JoinKind::Inner,
            format: OutputFormat::Text,
            value_separator: "\t".into(),
            fill: "".into(),
            columns: None,
        }
    }
}

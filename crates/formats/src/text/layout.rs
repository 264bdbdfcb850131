//! Everything needed to read one side, so that any split of it can be read alone.
//!
//! This is the form that job files, manifests and notices store, with columns as the user named
//! them. [`Layout::schema`] resolves those for the code that reads rows.

use std::ops::Range;

use encoding_rs::Encoding;
use mrjoin_rows::schema::{OPEN, Schema, last_required};
use mrjoin_rows::strings::{Text, excerpt};
use mrjoin_rows::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::decode::encoding_for;
use super::dialect::{Dialect, Shape};
use super::fields::Splitter;
use super::is_default;
use super::key::KeyType;
use super::options::LayoutOptions;
use super::select::{MAX_COLUMNS, Selector, list};
use crate::types::CellType;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Layout {
    pub dialect: Dialect,
    pub key: Selector,
    /// The columns for the output, unless they are the default ones.
    pub columns: Option<Selector>,
    pub encoding: Option<String>,
    /// Lines above each file's header or data.
    pub skip: usize,
    /// The row that each file starts with.
    pub header: Option<Vec<Text>>,
    /// The number of columns; unknown if no row was seen.
    pub width: Option<usize>,
    /// What the columns are called, if the file does not say or is overruled.
    #[serde(default, skip_serializing_if = "is_default")]
    pub given_names: Option<Vec<Text>>,
    /// The fewest cells that a row may have. Those that it lacks are empty.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pads_from: Option<usize>,
    /// How each part of the key is read. A part that is not listed holds words.
    #[serde(default, skip_serializing_if = "is_default")]
    pub key_types: Vec<KeyType>,
    /// The missing values, in place of those of the key's types.
    #[serde(default, skip_serializing_if = "is_default")]
    pub nulls: Option<Vec<Text>>,
    /// Each column's type, if the rows are [typed](crate::types).
    #[serde(default, skip_serializing_if = "is_default")]
    pub types: Option<Vec<CellType>>,
    /// Whether the user has said that the files are text, whatever they look like.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_text: bool,
    /// Whether the rows were stored unchecked, and so may be ragged or loosely quoted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_lenient: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub guesses: Guesses,
}

/// What a sample suggested but could not prove. A row that contradicts a guess stops the join.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Guesses {
    /// Quotes are taken as data only because the sample had none.
    pub has_no_quoting: bool,
    /// Backslashes are taken as data only because the sample had none.
    pub has_no_escapes: bool,
    /// Lines that start with `#` are taken as comments because those of the sample looked so.
    pub has_comments: bool,
    pub disputes: Vec<Dispute>,
}

/// A row that the other side skipped as a title or a header. If this side turns out to have its
/// key, that row was probably data, and the join stops with `message`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dispute {
    pub key: Vec<Text>,
    pub message: String,
}

impl Layout {
    /// Checks a layout that came from a file, and so may have been edited.
    pub fn check(&self) -> Result<()> {
        self.dialect.check()?;
        self.splitter()?;
        ensure!(self.width.unwrap_or(0) <= MAX_COLUMNS, "more than {MAX_COLUMNS} columns");
        if let (Some(names), Some(width)) = (self.names(), self.width) {
            ensure!(names.len() == width, "{} column names for {width} columns", names.len());
        }
        ensure!(
            self.types.as_ref().is_none_or(|types| Some(types.len()) == self.width),
            "the types do not fit the columns"
        );
        let parts = self.schema()?.key.len();
        ensure!(
            self.guesses.disputes.iter().all(|dispute| dispute.key.len() == parts),
            "a disputed key does not have the key's {parts} parts"
        );
        Ok(())
    }

    /// Takes the key and the columns from `options`, now that the columns have their names.
    pub fn apply_choices(&mut self, options: &LayoutOptions) -> Result<()> {
        self.key = options.key.clone().unwrap_or_default();
        self.columns.clone_from(&options.columns);
        self.key_types.clear();
        self.check()
    }

    /// Resolves the key and the selection. The schema has no order, since a layout holds none.
    pub fn schema(&self) -> Result<Schema> {
        let key = self.key_columns()?;
        let selected = self.columns.as_ref().map(|columns| self.resolve(columns));
        let selected = selected.transpose().context("--columns")?;
        Ok(Schema { names: self.names(), width: self.width, key, selected, order: None })
    }

    /// What the columns are called, if the file or the flags say.
    pub fn names(&self) -> Option<Vec<Text>> {
        match &self.dialect.shape {
            Shape::Fixed(columns) => {
                Some(columns.iter().map(|column| (&column.name).into()).collect())
            }
            _ => self.given_names.clone().or_else(|| self.header.clone()),
        }
    }

    pub fn key_type(&self, part: usize) -> &KeyType {
        self.key_types.get(part).unwrap_or(&KeyType::Words)
    }

    /// The missing values of one part of the key.
    pub(crate) fn nulls_of(&self, part: usize) -> Vec<Text> {
        let column = self.types.as_ref().and_then(|_| self.key_columns().ok()?.get(part).copied());
        self.nulls_in(column.unwrap_or(0), self.key_type(part))
    }

    /// The missing values of a `column` that is read as `key_type`. A typed column has nulls of its
    /// own, and its strings are all data.
    pub(crate) fn nulls_in(&self, column: usize, key_type: &KeyType) -> Vec<Text> {
        match (&self.nulls, self.cell_type(column)) {
            (None, Some(CellType::Float { .. })) => vec!["nan".into()],
            (None, Some(_)) => Vec::new(),
            (given, _) => key_type.nulls(given.as_deref()),
        }
    }

    pub fn cell_type(&self, column: usize) -> Option<&CellType> {
        self.types.as_ref()?.get(column)
    }

    /// The type of the column of one part of the key, if the rows are typed.
    pub fn key_cell_type(&self, part: usize) -> Option<&CellType> {
        self.types.as_ref()?.get(*self.key_columns().ok()?.get(part)?)
    }

    /// Whether some part of the key matches by value, as a number or a date.
    pub fn has_key_by_value(&self) -> bool {
        self.key_types.iter().any(KeyType::is_by_value)
    }

    pub fn resolve(&self, selector: &Selector) -> Result<Vec<Range<usize>>> {
        let names = self.names();
        let ranges = selector.resolve(names.as_deref().unwrap_or_default())?;
        let count = ranges.iter().map(|range| self.close(range).len()).sum::<usize>();
        ensure!(count <= MAX_COLUMNS, "more than {MAX_COLUMNS} columns are selected");
        if let Some(names) = names {
            let last = ranges.iter().map(last_required).max().unwrap_or(0);
            ensure!(
                last < names.len(),
                "no column {}; the {} columns are {}",
                last + 1,
                names.len(),
                list(&names)
            );
        }
        Ok(ranges)
    }

    /// The one column that a name or a number stands for.
    pub fn resolve_one(&self, column: &[u8]) -> Result<usize> {
        match &self.resolve(&Selector(column.into()))?[..] {
            [only] if only.len() == 1 => Ok(only.start),
            _ => bail!("{} is more than one column", excerpt(column)),
        }
    }

    /// Ends an open range at the table's width.
    pub fn close(&self, range: &Range<usize>) -> Range<usize> {
        match range.end {
            OPEN => range.start..self.width.unwrap_or(0).max(range.start + 1),
            _ => range.clone(),
        }
    }

    /// The key of a layout that may still change. Code that reads rows uses [`Self::schema`].
    pub fn key_columns(&self) -> Result<Vec<usize>> {
        let ranges = self.resolve(&self.key).context("--key")?;
        Ok(ranges.iter().flat_map(|range| self.close(range)).collect())
    }

    /// The encoding that rows are converted from, if they are not read as they stand.
    pub(crate) fn source_encoding(&self) -> Result<Option<&'static Encoding>> {
        self.encoding.as_deref().map(encoding_for).transpose()
    }

    pub fn splitter(&self) -> Result<Splitter> {
        let splitter = Splitter::new(&self.dialect, self.source_encoding()?);
        Ok(splitter.padding(self.pads_from, self.width))
    }
}

//! Everything needed to read one side, settled so that any split can be read alone.

use std::ops::Range;

use mrjoin_rows::strings::Text;
use mrjoin_rows::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::decode::encoding_for;
use super::dialect::{Dialect, Shape};
use super::fields::Splitter;
use super::is_default;
use super::key::KeyType;
use super::select::{MAX_COLUMNS, OPEN, Selector};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Layout {
    pub dialect: Dialect,
    pub key: Selector,
    /// What is carried to the output, where that is not the side's default.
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
    /// Whether the user has said that the files are text, whatever they look like.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_text: bool,
    /// Whether the rows were stored unchecked, and so may be ragged or loosely quoted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_lenient: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub guesses: Guesses,
}

/// What a sample suggested but could not prove. A row that speaks against it stops the join.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Guesses {
    pub has_no_quoting: bool,
    pub has_no_escapes: bool,
    pub has_comments: bool,
    pub disputes: Vec<Dispute>,
}

/// A title or header of the other side, which is data after all if this side has its key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dispute {
    pub key: Vec<Text>,
    pub message: String,
}

impl Default for Layout {
    fn default() -> Self {
        Self {
            dialect: Dialect::new(Shape::comma(), None),
            key: Selector("1".into()),
            columns: None,
            encoding: None,
            skip: 0,
            header: None,
            width: None,
            given_names: None,
            pads_from: None,
            key_types: Vec::new(),
            nulls: None,
            is_text: false,
            is_lenient: false,
            guesses: Guesses::default(),
        }
    }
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
        let parts = self.key_columns()?.len();
        ensure!(
            self.guesses.disputes.iter().all(|dispute| dispute.key.len() == parts),
            "a disputed key does not have the key's {parts} parts"
        );
        self.selected_columns().map(drop)
    }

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

    /// Whether a row's width says nothing about it: no name or selection speaks of its columns.
    pub fn may_be_ragged(&self) -> bool {
        self.is_lenient
            || self.width.is_none()
            || (self.names().is_none() && self.columns.is_none())
    }

    /// For rows made of `width` of this layout's columns, with the key and the selection among them.
    pub fn narrowed(&self, width: usize, key: Selector, columns: Option<Selector>) -> Self {
        let (header, given_names, pads_from) = (None, None, None);
        Self { key, columns, width: Some(width), header, given_names, pads_from, ..self.clone() }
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
                crate::text::select::list(&names)
            );
        }
        Ok(ranges)
    }

    /// Ends an open range at the table's width.
    pub fn close(&self, range: &Range<usize>) -> Range<usize> {
        match range.end {
            OPEN => range.start..self.width.unwrap_or(0).max(range.start + 1),
            _ => range.clone(),
        }
    }

    pub fn key_columns(&self) -> Result<Vec<usize>> {
        let ranges = self.resolve(&self.key).context("--key")?;
        Ok(ranges.iter().flat_map(|range| self.close(range)).collect())
    }

    pub fn selected_columns(&self) -> Result<Option<Vec<Range<usize>>>> {
        self.columns.as_ref().map(|columns| self.resolve(columns).context("--columns")).transpose()
    }

    pub fn splitter(&self) -> Result<Splitter> {
        let source = self.encoding.as_deref().map(encoding_for).transpose()?;
        let width = self.width.unwrap_or(0);
        Ok(Splitter::new(&self.dialect, source).padding(self.pads_from.unwrap_or(width)..width))
    }
}

/// The last column of `range` that every row must have.
pub fn last_required(range: &Range<usize>) -> usize {
    if range.end == OPEN { range.start } else { range.end - 1 }
}

//! What is known about one side before it is read.

use mrjoin_rows::strings::Text;
use serde::{Deserialize, Serialize};

use super::dialect::Shape;
use super::key::date::DateFormat;
use super::select::Selector;

/// What the user said about one side.
#[derive(Clone, Debug, Default)]
pub struct LayoutOptions {
    pub key: Option<Selector>,
    pub columns: Option<Selector>,
    /// Another column in use, whose name also implies a header.
    pub order_column: Option<Selector>,
    pub shape: Option<Shape>,
    pub header: Option<bool>,
    pub names: Option<Vec<Text>>,
    pub skip: Option<usize>,
    pub quotes: Option<bool>,
    pub escapes: Option<bool>,
    /// Empty if the file has no comments.
    pub comment: Option<Text>,
    pub pads_rows: bool,
    pub encoding: Option<String>,
    pub is_text: bool,
    /// The files' format, if they are not text and their contents are not to decide.
    pub typed_format: Option<TypedFormat>,
    /// The sheet of a workbook.
    pub sheet: Option<String>,
    /// Whether `name=value` folders add no columns.
    pub ignores_partitions: bool,
    pub nulls: Option<Vec<Text>>,
    /// One for each part of the key, or one for all.
    pub key_kinds: Option<Vec<KeyKind>>,
    pub date_format: Option<DateFormat>,
    /// Whether the input is a part of a job's output, which has no header if it has no rows.
    pub may_be_empty: bool,
    /// `station` or `record`, if the command has flags for one side.
    pub side: Option<&'static str>,
}

/// A format whose columns have [types](crate::types).
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum TypedFormat {
    Parquet,
    Orc,
    Avro,
    JsonLines,
}

/// A value of `--key-type`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum KeyKind {
    Text,
    Number,
    Date,
}

/// What to do about a choice that no flag made.
#[derive(Clone, Copy, PartialEq)]
pub enum InferMode {
    /// Take the default, and stop if the file plainly needs something else.
    Default,
    /// Take what the first rows show, and stop if they leave it open.
    FromSample,
}

impl LayoutOptions {
    pub(crate) fn selectors(&self) -> impl Iterator<Item = &Selector> {
        [&self.key, &self.columns, &self.order_column].into_iter().flatten()
    }

    /// The names that the flags use, and that only a header can give.
    pub(crate) fn header_names(&self) -> Vec<&[u8]> {
        match (&self.shape, &self.names) {
            (Some(Shape::Fixed(_)), _) | (_, Some(_)) => Vec::new(),
            _ => self.selectors().flat_map(Selector::names).collect(),
        }
    }

    pub fn key_kind(&self, part: usize) -> Option<KeyKind> {
        let kinds = self.key_kinds.as_deref()?;
        kinds.get(part).or(kinds.first()).copied()
    }

    /// The name of a flag, for a remedy. It is this side's own form, since the other side may differ.
    pub fn flag(&self, name: &str) -> String {
        self.side.map_or(format!("--{name}"), |side| format!("--{side}-{name}"))
    }

    /// Ends a message with the usual names of the flags that it offered.
    pub fn for_both(&self, flags: &str) -> String {
        self.side.map_or(String::new(), |_| format!(" (for both sides: {flags})"))
    }
}

//! What inference works from, and what it finds.

use super::header::{OtherNames, Verdict};
use crate::text::cell::Cells;
use crate::text::layout::Layout;
use crate::text::options::{InferMode, LayoutOptions};

/// A layout, and what only the other side or the kind of join can decide about it.
#[derive(Clone, Debug, Default)]
pub struct Inference {
    pub layout: Layout,
    /// The table's first row, and what it seems to be.
    pub first_row: Cells,
    pub verdict: Verdict,
    /// Whether that row looks like a header even without the other side's names to go by.
    pub looks_like_names: bool,
    /// The rows that were taken for titles or a header with no flag to say so.
    pub guessed_away: Vec<Cells>,
    pub doubt: Option<Doubt>,
}

/// A row that is read as data, but may be a header, a title or units.
#[derive(Clone, Debug)]
pub struct Doubt {
    pub row: Cells,
    pub message: String,
    /// Whether it matters even to a join that drops the row if it has no match.
    pub always_matters: bool,
}

/// What is known before the text is looked at. Each step of inference is a method of it.
pub struct Inferrer<'a> {
    pub options: &'a LayoutOptions,
    pub mode: InferMode,
    pub other: &'a OtherNames,
    /// The input's name, for messages.
    pub file: &'a str,
    /// Whether the text starts where its file does, and so may have titles and a header.
    pub at_start: bool,
}

impl Inferrer<'_> {
    /// Whether the sample decides what the flags leave open, and does not merely check the defaults.
    pub fn infers(&self) -> bool {
        self.mode == InferMode::FromSample
    }
}

//! Infers a layout from the flags and the head of a file.
//!
//! First `sample` takes some text, and `dialect` chooses the delimiter, quotes and escapes that make
//! it most like a table: each candidate gets a `trial`, and `signs` break ties. Then `table` reads
//! the first rows in that dialect, to find the `titles`, the `header` and the width. Where the
//! evidence is even, inference does not guess: it fails, or records a [`Doubt`] for the caller.

mod comments;
pub(super) mod dialect;
mod header;
mod inference;
mod rows;
mod sample;
mod signs;
mod table;
mod titles;
mod trial;

use mrjoin_rows::schema::last_required;
use mrjoin_rows::strings::{Text, excerpt};
use mrjoin_rows::{Context, Result, bail, ensure};

use self::dialect::declared_delimiter;
use self::inference::Inferrer;
use self::rows::Rows;
use super::dialect::{Dialect, Shape};
use super::key::sample::own_types;
use super::layout::Layout;
use super::open::TextStream;
use super::options::{InferMode, LayoutOptions};
use super::select::matching;

pub use self::header::{OtherNames, Verdict};
pub use self::inference::{Doubt, Inference};

impl LayoutOptions {
    /// The layout of `input`, read on its own. Its width is unknown if the input has no rows.
    pub fn infer_layout(&self, input: &mut TextStream, mode: InferMode) -> Result<Layout> {
        let Inference { layout, doubt, .. } = self.infer(input, mode, &OtherNames::default())?;
        match doubt {
            Some(Doubt { message, always_matters: true, .. }) => bail!(message),
            _ => Ok(layout),
        }
    }

    /// The layout of `input`, with the evidence that a caller may weigh against the other side.
    pub fn infer(
        &self,
        input: &mut TextStream,
        mode: InferMode,
        other: &OtherNames,
    ) -> Result<Inference> {
        if !self.is_text {
            input.check_is_table()?;
        }
        let (file, at_start) = (input.origin().name.clone(), input.origin().offset() == 0);
        if let Some(name) = self.header_names().first().map(excerpt) {
            ensure!(self.header != Some(false), "column {name} needs a header; drop --no-header");
            ensure!(
                at_start,
                "{file}: this split has no header in which to find {name}; write the job file \
                 with `mrjoin job` and pass --job"
            );
        }
        let inferrer = Inferrer { options: self, mode, other, file: &file, at_start };
        let mut inference = inferrer.infer(input)?;
        inference.layout.check().context(file.clone())?;
        let rows = input.sample(&inference.layout)?;
        inference.layout.key_types =
            own_types(self, &inference.layout, rows, mode).context(file)?;
        Ok(inference)
    }
}

impl Inferrer<'_> {
    fn infer(&self, input: &mut TextStream) -> Result<Inference> {
        let options = self.options;
        let mut layout = Layout {
            key: options.key.clone().unwrap_or_default(),
            columns: options.columns.clone(),
            encoding: input.encoding().map(str::to_owned),
            skip: options.skip.filter(|_| self.at_start).unwrap_or(0),
            given_names: options.names.clone(),
            pads_from: options.pads_rows.then_some(1),
            nulls: options.nulls.clone(),
            is_text: options.is_text,
            ..Layout::default()
        };
        // A later split may start inside quotes, so its text cannot show the delimiter.
        let mut shape = options.shape.clone().or((!self.at_start).then(Shape::comma));
        let declared = declared_delimiter(input.head_after(layout.skip, &Dialect::lines())?);
        if declared.is_some() && self.infers() && options.skip.is_none() {
            (layout.skip, shape) = (1, shape.or(declared));
        }
        self.read_dialect(input, shape, &mut layout)?;
        let text = input.head_after(layout.skip, &layout.dialect)?;
        let rows = Rows::new(text, &layout.splitter()?);
        let mut inference = Inference { layout, ..Inference::default() };
        if rows.cells.is_empty() {
            self.without_rows(&mut inference.layout, text.trim_ascii().is_empty())?;
        } else {
            self.read_table(rows, &mut inference)?;
        }
        Ok(inference)
    }

    /// Gives an input without rows the columns that the flags name, and no others.
    fn without_rows(&self, layout: &mut Layout, is_blank: bool) -> Result<()> {
        let options = self.options;
        let mut names: Vec<Text> = Vec::new();
        for name in options.header_names() {
            ensure!(
                options.may_be_empty || !is_blank,
                "{}: there is no column {}, as the input is empty; did the command that wrote it \
                 fail? If it has no rows, give it its header",
                self.file,
                excerpt(name)
            );
            if matching(&names, name).is_empty() {
                names.push(name.into());
            }
        }
        if !names.is_empty() {
            for selector in options.selectors().chain([&layout.key]) {
                let last = selector.resolve(&names)?.iter().map(last_required).max();
                names.resize(names.len().max(last.unwrap_or(0) + 1), "".into());
            }
            layout.header = Some(names);
        }
        layout.width = layout.given_names.as_ref().map(Vec::len);
        Ok(())
    }
}

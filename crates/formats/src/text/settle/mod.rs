//! Turns flags and the head of a file into a layout.

mod comments;
mod dialect;
mod rows;
mod table;

use mrjoin_rows::strings::{Text, excerpt};
use mrjoin_rows::{Context, Result, bail, ensure};

use self::rows::Rows;
use super::cell::Cells;
use super::dialect::{Dialect, Shape};
use super::key::sample::own_types;
use super::layout::{Layout, last_required};
use super::open::TextStream;
use super::options::{InferMode, LayoutOptions};
use super::select::matching;
use super::sniff;

pub use crate::text::sniff::header::{OtherNames, Verdict};

/// A layout, and what only the other side or the kind of join can decide about it.
#[derive(Clone, Debug)]
pub struct Survey {
    pub layout: Layout,
    /// The table's first row, and what it seems to be.
    pub first_row: Cells,
    pub verdict: Verdict,
    /// Whether anything but the other side's names makes that row look like a header.
    pub looks_like_names: bool,
    /// The rows that only their looks kept from being data.
    pub guessed_away: Vec<Cells>,
    pub doubt: Option<Doubt>,
}

/// A row that is read as data, and may not be.
#[derive(Clone, Debug)]
pub struct Doubt {
    pub row: Cells,
    pub message: String,
    /// Whether it matters even to a join that drops the row if it has no match.
    pub always_matters: bool,
}

impl LayoutOptions {
    /// The layout of `input`, read on its own. Its width is unknown if the input has no rows.
    pub fn settle(&self, input: &mut TextStream, unsaid: InferMode) -> Result<Layout> {
        let Survey { layout, doubt, .. } = self.survey(input, unsaid, &OtherNames::default())?;
        match doubt {
            Some(Doubt { message, always_matters: true, .. }) => bail!(message),
            _ => Ok(layout),
        }
    }

    pub fn survey(
        &self,
        input: &mut TextStream,
        unsaid: InferMode,
        other: &OtherNames,
    ) -> Result<Survey> {
        if !self.is_text {
            input.check_is_table()?;
        }
        let (file, at_start) = (input.origin().name.clone(), input.origin().offset == 0);
        if let Some(name) = self.header_names().first().map(excerpt) {
            ensure!(self.header != Some(false), "column {name} needs a header; drop --no-header");
            ensure!(
                at_start,
                "{file}: this split has no header in which to find {name}; write the job file \
                 with `mrjoin job` and pass --job"
            );
        }
        let surveyor = Surveyor { options: self, unsaid, other, file: &file, at_start };
        let mut survey = surveyor.survey(input)?;
        survey.layout.check().context(file.clone())?;
        let rows = input.sample(&survey.layout)?;
        survey.layout.key_types = own_types(self, &survey.layout, rows, unsaid).context(file)?;
        Ok(survey)
    }
}

struct Surveyor<'a> {
    options: &'a LayoutOptions,
    unsaid: InferMode,
    other: &'a OtherNames,
    file: &'a str,
    at_start: bool,
}

impl Surveyor<'_> {
    fn infers(&self) -> bool {
        self.unsaid == InferMode::FromSample
    }

    fn survey(&self, input: &mut TextStream) -> Result<Survey> {
        let options = self.options;
        let mut layout = Layout {
            key: options.key.clone().unwrap_or(Layout::default().key),
            columns: options.columns.clone(),
            encoding: input.encoding().map(str::to_owned),
            skip: options.skip.filter(|_| self.at_start).unwrap_or(0),
            given_names: options.names.clone(),
            pads_from: options.pads_rows.then_some(1),
            nulls: options.nulls.clone(),
            is_text: options.is_text,
            ..Layout::default()
        };
        let mut shape = options.shape.clone().or((!self.at_start).then(Shape::comma));
        let declared = sniff::declared(input.head_after(layout.skip, &Dialect::lines())?);
        if declared.is_some() && self.infers() && options.skip.is_none() {
            (layout.skip, shape) = (1, shape.or(declared));
        }
        self.read_dialect(input, shape, &mut layout)?;
        let text = input.head_after(layout.skip, &layout.dialect)?;
        let rows = Rows::new(text, &layout.splitter()?);
        let mut survey = Survey {
            layout,
            first_row: Vec::new(),
            verdict: Verdict::Data,
            looks_like_names: false,
            guessed_away: Vec::new(),
            doubt: None,
        };
        if rows.cells.is_empty() {
            self.without_rows(&mut survey.layout, text.trim_ascii().is_empty())?;
        } else {
            self.read_table(rows, &mut survey)?;
        }
        Ok(survey)
    }

    /// An empty part has whatever columns the flags name, and no others.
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

//! Takes a sample of a file, and infers its dialect.

use bstr::ByteSlice;
use mrjoin_rows::strings::Text;
use mrjoin_rows::{Context, Result, bail};

use super::dialect::{DialectChooser, other_delimiter};
use super::inference::Inferrer;
use super::signs::usually_has_escapes;
use super::trial::Sample;
use crate::text::blocks::HEAD_BYTES;
use crate::text::dialect::{Dialect, Escape, Shape};
use crate::text::escape::may_hold_escapes;
use crate::text::fields::Splitter;
use crate::text::layout::{Guesses, Layout};
use crate::text::open::TextStream;
use crate::text::scan::BOM;

/// If rows are long, the sample grows up to this size to hold a dozen of them.
const LONG_SAMPLE_BYTES: usize = 4 << 20;
/// It grows up to this size to hold two. That is well below the limit on a row, so that a row
/// which never ends is not held in full both here and by the block reader that reports it.
const LONGEST_SAMPLE_BYTES: usize = 8 << 20;

impl Inferrer<'_> {
    /// Sets the dialect of `layout` and the guesses about it. `shape` is the delimiter, if known.
    pub(super) fn read_dialect(
        &self,
        input: &mut TextStream,
        shape: Option<Shape>,
        layout: &mut Layout,
    ) -> Result<()> {
        let (options, skip) = (self.options, layout.skip);
        let text = input.head_after(skip, &Dialect::lines())?;
        let starts_with_hash =
            text.strip_prefix(BOM).unwrap_or(text).trim_ascii_start().starts_with(b"#");
        let choose = |sample: Sample, comment| {
            DialectChooser { sample, options, comment, mode: self.mode }.dialect(shape.clone())
        };
        let mut comment = options.comment.clone().filter(|mark| !mark.is_empty());
        if self.infers() && options.comment.is_none() && starts_with_hash {
            let hash = Some(Text::from("#"));
            let sample = sample(input, skip, hash.clone(), shape.is_none())?;
            if choose(sample, hash.clone()).is_ok_and(|it| self.are_comments(sample.text, &it)) {
                (comment, layout.guesses.has_comments) = (hash, true);
            }
        }
        let sample = sample(input, skip, comment.clone(), shape.is_none())?;
        let dialect = choose(sample, comment).context(self.file.to_owned())?;
        if options.shape.is_some()
            && options.columns.is_none()
            && self.at_start
            && let Some(found) = other_delimiter(&dialect, sample.text)
        {
            bail!(
                "{}: the delimiter {} is not in the file, but {found} is in every row; pass \
                 --delimiter {found}, or --columns 1 if each row is one column",
                self.file,
                dialect.shape
            );
        }
        if self.infers() && dialect.shape.delimiter().is_some() {
            let Guesses { has_no_quoting, has_no_escapes, .. } = &mut layout.guesses;
            *has_no_quoting =
                options.quotes.is_none() && !dialect.quotes && !sample.text.contains(&b'"');
            *has_no_escapes = options.escapes.is_none()
                && dialect.escape == Escape::None
                && usually_has_escapes(&dialect)
                && !may_hold_escapes(sample.text);
        }
        layout.dialect = dialect;
        Ok(())
    }
}

/// The text to score dialects on. It is short, unless rows are long or the first quote or
/// backslash comes late.
fn sample<'a>(
    input: &'a mut TextStream,
    skip: usize,
    comment: Option<Text>,
    may_be_csv: bool,
) -> Result<Sample<'a>> {
    let lines = Dialect { comment: comment.clone(), ..Dialect::lines() };
    let csv =
        Dialect { comment, keeps_returns: false, ..Dialect::new(Shape::comma(), Some(may_be_csv)) };
    input.head_with(2, skip, &csv, LONGEST_SAMPLE_BYTES)?;
    input.head_with(12, skip, &lines, LONG_SAMPLE_BYTES)?;
    let is_complete = input.is_complete();
    let head = input.head_after(skip, &lines)?;
    let (early, late) = head.split_at(head.len().min(HEAD_BYTES));
    let comes_late = |byte| early.find_byte(byte).is_none() && late.find_byte(byte).is_some();
    let is_enough = late.is_empty() || Splitter::new(&csv, None).rows(early, 12).len() == 12;
    let text = if is_enough && !comes_late(b'"') && !comes_late(b'\\') { early } else { head };
    Ok(Sample { text, is_whole: is_complete && text.len() == head.len() })
}

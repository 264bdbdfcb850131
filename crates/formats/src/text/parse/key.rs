//! Makes a row's key, which matches, and its label, which is shown.
//!
//! A label is its part without quotes or padding, and a key is the one spelling of that. The parts
//! of a composite key are joined by commas, and quoted where they could run together. A key with a
//! missing part is empty: it matches nothing.

use mrjoin_rows::batch::Row;
use mrjoin_rows::bytes::{Buffer, NonAscii, Piece, Span};
use mrjoin_rows::side::{JoinKind, Side};
use mrjoin_rows::strings::{Text, excerpt};
use mrjoin_rows::{Context, Result, error};
use unicase::UniCase;

use super::plain::KeyPlace;
use super::plain_keys::PlainKeys;
use super::{Payload, ScanSpec};
use crate::options::OutputFormat;
use crate::text::blocks::Block;
use crate::text::dialect::Shape;
use crate::text::fields::{Splitter, is_padding, trim, trim_span};
use crate::text::key::{KeyType, normal};
use crate::text::layout::Layout;
use crate::text::output::push_quoted;

pub struct KeyMaker {
    columns: Vec<usize>,
    /// Each part's type and missing values.
    rules: Vec<(KeyType, Vec<Text>)>,
    plain: PlainKeys,
    splitter: Splitter,
    ignore_case: bool,
    ignore_leading_zeros: bool,
    label: Option<Labelling>,
    unquoted: Buffer,
    respelled: Buffer,
    folded: Buffer,
}

struct Labelling {
    format: OutputFormat,
    /// What stands before each part.
    leads: Vec<Buffer>,
    /// Whether the key as it is written is the label, as long as it holds nothing to escape.
    may_be_key: bool,
    /// Whether an empty label would make a blank CSV line, which readers drop.
    is_whole_line: bool,
}

impl KeyMaker {
    pub fn new(recipe: ScanSpec) -> Result<Self> {
        let columns = recipe.layout.key_columns()?;
        // A pair shows the station's spelling.
        let shows_label = |how: JoinKind| match recipe.side {
            Side::Left => how.shows(Side::Left),
            Side::Right => how.ever_keeps_alone(Side::Right),
        };
        let label = match recipe.carry {
            Payload::Output(frame) if shows_label(frame.how) => {
                let joiner = recipe.layout.dialect.shape.joiner();
                let text_leads = || {
                    (0..columns.len())
                        .map(|part| if part == 0 { Buffer::default() } else { joiner.into() })
                };
                let leads: Vec<_> = if frame.format.is_table() {
                    frame.key_leads.clone()
                } else {
                    text_leads().collect()
                };
                let joins_like_key =
                    leads[0].is_empty() && leads[1..].iter().all(|lead| lead.bytes() == b",");
                let is_whole_line = frame.format == OutputFormat::Csv
                    && leads.len() == 1
                    && Side::BOTH.iter().all(|&side| frame.value_leads[side].is_empty());
                Some(Labelling {
                    is_whole_line,
                    format: frame.format,
                    may_be_key: joins_like_key,
                    leads,
                })
            }
            // The reducer may have nothing else to make the label from.
            Payload::Row | Payload::Text if columns.len() == 1 && !recipe.key_options.folds() => {
                let leads = vec![Buffer::default()];
                Some(Labelling {
                    format: OutputFormat::Text,
                    leads,
                    may_be_key: true,
                    is_whole_line: false,
                })
            }
            _ => None,
        };
        let layout = recipe.layout;
        let rule = |part| {
            (layout.key_type(part).clone(), layout.key_type(part).nulls(layout.nulls.as_deref()))
        };
        Ok(Self {
            rules: (0..columns.len()).map(rule).collect(),
            columns,
            plain: PlainKeys::new(layout, [])?,
            splitter: layout.splitter()?,
            respelled: Buffer::default(),
            ignore_case: recipe.key_options.ignore_case,
            ignore_leading_zeros: recipe.key_options.ignore_leading_zeros,
            label,
            unquoted: Buffer::default(),
            folded: Buffer::default(),
        })
    }

    pub fn folds(&self) -> bool {
        self.ignore_case || self.ignore_leading_zeros
    }

    /// Where a plainly written key is also its own label and in one piece, if it ever is.
    pub fn place(&self, layout: &Layout) -> Option<KeyPlace> {
        let folds_parts = self.folds() && self.columns.len() > 1;
        let is_by_value = self.rules.iter().any(|(key_type, _)| key_type.is_by_value());
        if folds_parts || is_by_value || self.label.as_ref().is_some_and(|label| !label.may_be_key)
        {
            return None;
        }
        let columns = self.columns[0]..self.columns[0] + self.columns.len();
        match (&layout.dialect.shape, columns.len()) {
            (Shape::Fixed(fixed), 1) if layout.encoding.is_none() => {
                Some(KeyPlace::Bytes(fixed[columns.start].first - 1..fixed[columns.start].last))
            }
            (Shape::Delimiter(delimiter), 1) if delimiter.len() == 1 => {
                Some(KeyPlace::Columns(columns))
            }
            (Shape::Delimiter(delimiter), _)
                if **delimiter == *b"," && columns.clone().eq(self.columns.iter().copied()) =>
            {
                Some(KeyPlace::Columns(columns))
            }
            _ => None,
        }
    }

    /// Replaces what `out` holds with the plain keys of `rows`, folded, and their labels.
    #[inline(never)]
    pub fn move_plain(&mut self, block: &Block, rows: &mut [Row], out: &mut Buffer) -> Result<()> {
        let base = block.rows.padded();
        out.clear();
        for row in rows.iter_mut() {
            let (start, mut key) = (out.len(), row.key.piece(base));
            if self.ignore_leading_zeros {
                key = without_leading_zeros(key);
            }
            if self.ignore_case && key.holds(NonAscii) {
                key = fold_case(key, &mut self.folded)
                    .with_context(|| block.position(row.key.start()))?;
            }
            out.push([key]);
            row.key = out.since(start);
        }
        if self.ignore_case {
            // All at once, it is done a vector at a time.
            out.bytes_mut().make_ascii_lowercase();
        }
        let has_labels = self.label.is_some() && self.folds();
        for row in rows {
            let start = out.len();
            if has_labels {
                out.push([row.label.piece(base)]);
            }
            row.label = if has_labels { out.since(start) } else { row.key };
        }
        Ok(())
    }

    #[inline(always)]
    pub fn first_part<'a>(&'a mut self, base: &'a [u8], fields: &[Span]) -> Piece<'a> {
        part(base, fields[self.columns[0]], &self.splitter, &mut self.unquoted)
    }

    /// Appends the key and the label to `out`, and returns their spans. None if a date is not one.
    #[inline(always)]
    pub fn push(
        &mut self,
        base: &[u8],
        fields: &[Span],
        out: &mut Buffer,
    ) -> Result<Option<(Span, Span)>> {
        let (start, is_composite) = (out.len(), self.columns.len() > 1);
        let format = self.label.as_ref().map_or(OutputFormat::Text, |label| label.format);
        let (mut is_null, mut is_plain) = (false, true);
        for (index, &column) in self.columns.iter().enumerate() {
            let mut part = part(base, fields[column], &self.splitter, &mut self.unquoted);
            is_plain &= format.is_plain(part);
            let (key_type, nulls) = &self.rules[index];
            if key_type.is_by_value() || !self.plain.has(part, false) {
                let Some(spelled) = respell(part.bytes(), key_type, nulls, &mut self.respelled)
                else {
                    return Ok(None);
                };
                is_plain &= spelled.equals(part);
                part = spelled;
            }
            is_null |= part.is_empty();
            if self.ignore_leading_zeros {
                part = without_leading_zeros(part);
            }
            if self.ignore_case {
                part = fold_case(part, &mut self.folded)?;
            }
            if index > 0 {
                out.push_byte(b',');
            }
            push_part(part, is_composite, out);
        }
        let spelled = out.since(start);
        let key = if is_null { Span::new(start, start) } else { spelled };
        match &self.label {
            None => Ok(Some((key, key))),
            Some(label) if label.may_be_key && !self.folds() && is_plain && !spelled.is_empty() => {
                Ok(Some((key, spelled)))
            }
            Some(label) => {
                let start = out.len();
                for (lead, &column) in label.leads.iter().zip(&self.columns) {
                    let part = part(base, fields[column], &self.splitter, &mut self.unquoted);
                    out.push([lead.piece()]);
                    match label.format {
                        OutputFormat::Text => {
                            push_part(part, is_composite && label.leads[1].bytes() == b",", out)
                        }
                        _ if label.is_whole_line && part.is_empty() => push_quoted(b"", out),
                        format => format.push_cell(part, out)?,
                    }
                }
                Ok(Some((key, out.since(start))))
            }
        }
    }
}

/// The one spelling of `part`, which is empty for a missing value.
#[inline(never)]
fn respell<'a>(
    part: &[u8],
    key_type: &KeyType,
    nulls: &[Text],
    out: &'a mut Buffer,
) -> Option<Piece<'a>> {
    out.clear();
    let part = normal(part);
    if !nulls.iter().any(|null| **null == *part) {
        out.extend(&key_type.spell(&part)?);
    }
    Some(out.piece())
}

#[inline(always)]
fn push_part(part: Piece, among_commas: bool, out: &mut Buffer) {
    if among_commas && part.holds(b",\"") {
        push_quoted(part.bytes(), out);
    } else {
        out.push([part]);
    }
}

/// A field without its quotes and padding.
#[inline(always)]
fn part<'a>(
    base: &'a [u8],
    mut field: Span,
    splitter: &Splitter,
    unquoted: &'a mut Buffer,
) -> Piece<'a> {
    let mut must_copy = splitter.has_escapes(field.of(base));
    if splitter.dialect().quotes && base[field.start()] == b'"' && !must_copy {
        let inner = Span::new(field.start() + 1, (field.end() - 1).max(field.start() + 1));
        must_copy = inner.piece(base).holds(b"\"") || base[inner.end()] != b'"';
        field = if must_copy { field } else { inner };
    }
    if must_copy {
        unquoted.clear();
        unquoted.extend(trim(&splitter.value(field.of(base))));
        return unquoted.piece();
    }
    if is_padding(base[field.start()]) | is_padding(base[field.end().max(1) - 1]) {
        field = trim_span(base, field);
    }
    field.piece(base)
}

#[inline(always)]
fn without_leading_zeros(part: Piece) -> Piece {
    let kept = crate::text::key::without_leading_zeros(part.bytes()).len();
    part.slice(part.len() - kept, part.len())
}

fn fold_case<'a>(part: Piece, folded: &'a mut Buffer) -> Result<Piece<'a>> {
    folded.clear();
    if part.holds(NonAscii) {
        let text = str::from_utf8(part.bytes()).map_err(|_| {
            error!(
                "the key {} is not UTF-8, which --ignore-case needs; name the file's encoding with --encoding",
                excerpt(part.bytes())
            )
        })?;
        folded.extend(UniCase::unicode(text).to_folded_case().as_bytes());
    } else {
        folded.push([part]);
        folded.bytes_mut().make_ascii_lowercase();
    }
    Ok(folded.piece())
}

//! Makes a row's key, which matches, and its label, which is shown.
//!
//! A label is its part without quotes or padding, and a key is the one spelling of that. The parts
//! of a composite key are joined by commas, and quoted where they could run together. A key with a
//! missing part is empty, and so matches nothing, unless missing values are equal.

use mrjoin_rows::batch::Row;
use mrjoin_rows::bytes::{Buffer, NonAscii, Piece, Span};
use mrjoin_rows::strings::{Text, excerpt};
use mrjoin_rows::template::Stretch;
use mrjoin_rows::{Context, Result, error};

use super::plain::KeyPlace;
use super::plain_keys::PlainKeys;
use crate::options::{KeyOptions, OutputFormat};
use crate::text::blocks::Block;
use crate::text::dialect::{Shape, is_padding};
use crate::text::fields::{Splitter, trim, trim_span};
use crate::text::key::{KeyType, case_folded, normal};
use crate::text::layout::Layout;
use crate::text::output::push_quoted;
use crate::text::spec::{Label, ScanSpec};
use crate::types::CellType;

/// Stands for a missing value that is to match others. No other part is a space, as keys are trimmed.
pub const NULL_KEY: &[u8] = b" ";

pub struct KeyMaker {
    columns: Vec<usize>,
    /// Whether the key has several parts, of which this may make only one.
    is_composite: bool,
    /// Whether the plain keys match just as they are written.
    keeps_spelling: bool,
    /// Each part's type and missing values.
    rules: Vec<(KeyType, Vec<Text>)>,
    plain: PlainKeys,
    splitter: Splitter,
    pub options: KeyOptions,
    label: Option<LabelEncoding>,
    /// Each column's, if the rows are typed and the label is cells. Those are never trimmed.
    types: Option<Vec<CellType>>,
    unquoted: Buffer,
    respelled: Buffer,
    folded: Buffer,
    /// Where each part of a label ends.
    ends: Vec<u32>,
}

/// A [`Label`] that is not simply the key.
struct LabelEncoding {
    format: OutputFormat,
    /// What stands before each part.
    prefixes: Vec<Buffer>,
    /// Whether the key as it is written is the label, as long as it holds nothing to escape.
    may_be_key: bool,
    /// Whether an empty label would make a blank CSV line, which readers drop.
    is_whole_line: bool,
    /// Whether each part is a stretch of its own.
    has_stretches: bool,
}

impl LabelEncoding {
    fn new(spec: &ScanSpec) -> Option<Self> {
        let (format, prefixes, is_whole_row) = match &spec.label {
            Label::Key | Label::Operands(_) => return None,
            Label::AsWritten => {
                let joiner = Buffer::from(spec.layout.dialect.shape.joiner());
                let mut prefixes = vec![joiner; spec.schema.key.len()];
                prefixes[0].clear();
                (OutputFormat::Text, prefixes, false)
            }
            Label::Stretches(format) => {
                (format.of_cells(), vec![Buffer::default(); spec.schema.key.len()], false)
            }
            Label::Cells { encoding, is_whole_row } => {
                (encoding.format, encoding.prefixes.clone(), *is_whole_row)
            }
        };
        Some(Self {
            format,
            // JSON puts every cell in quotes.
            may_be_key: format != OutputFormat::Jsonl
                && prefixes[0].is_empty()
                && prefixes[1..].iter().all(|prefix| prefix.bytes() == b","),
            is_whole_line: is_whole_row && format == OutputFormat::Csv && prefixes.len() == 1,
            has_stretches: matches!(spec.label, Label::Stretches(_)),
            prefixes,
        })
    }
}

impl KeyMaker {
    pub fn new(spec: &ScanSpec, splitter: Splitter) -> Self {
        let rule = |part| (spec.layout.key_type(part).clone(), spec.layout.nulls_of(part));
        Self {
            columns: spec.schema.key.clone(),
            is_composite: spec.schema.key.len() > 1,
            keeps_spelling: !spec.key_options.folds() && !spec.layout.has_key_by_value(),
            rules: (0..spec.schema.key.len()).map(rule).collect(),
            plain: PlainKeys::new(spec, &[], &[]),
            splitter,
            options: spec.key_options.clone(),
            label: LabelEncoding::new(spec),
            types: spec
                .schema_types()
                .filter(|_| matches!(spec.label, Label::Cells { .. } | Label::Stretches(_))),
            unquoted: Buffer::default(),
            respelled: Buffer::default(),
            folded: Buffer::default(),
            ends: vec![0; spec.schema.key.len()],
        }
    }

    /// For one part of a key that is put together later. `spec` has that part as its key.
    pub fn for_part(spec: &ScanSpec, splitter: Splitter, is_composite: bool) -> Self {
        Self { is_composite, ..Self::new(spec, splitter) }
    }

    /// For such a maker: the part, if its field is just that.
    #[inline(always)]
    pub fn plain_part<'a>(&self, base: &'a [u8], fields: &[Span]) -> Option<Piece<'a>> {
        let field = fields[self.columns[0]].piece(base);
        (self.keeps_spelling && self.plain.has(field, true) && !field.holds((NonAscii, b".,\"\\")))
            .then_some(field)
    }

    /// Where the fast path can find the key, if a plainly written one is a single stretch of the row
    /// that serves as both key and label. Several parts are so only if they are neighbours with
    /// commas between them.
    pub fn place(&self, layout: &Layout) -> Option<KeyPlace> {
        let folds_parts = self.options.folds() && self.columns.len() > 1;
        let is_by_value = layout.has_key_by_value();
        let needs_own_label = self.label.as_ref().is_some_and(|label| !label.may_be_key);
        if folds_parts || is_by_value || needs_own_label {
            return None;
        }
        let columns = self.columns[0]..self.columns[0] + self.columns.len();
        let are_neighbours = columns.clone().eq(self.columns.iter().copied());
        match (&layout.dialect.shape, layout.dialect.shape.delimiter(), columns.len()) {
            (Shape::Fixed(fixed), _, 1) if layout.encoding.is_none() => {
                Some(KeyPlace::Bytes(fixed[columns.start].first - 1..fixed[columns.start].last))
            }
            (_, Some([_]), 1) => Some(KeyPlace::Columns(columns)),
            (_, Some(b","), _) if are_neighbours => Some(KeyPlace::Columns(columns)),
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
            if self.options.ignore_leading_zeros {
                key = without_leading_zeros(key);
            }
            if self.options.ignore_case && key.holds(NonAscii) {
                key = fold_case(key, &mut self.folded)
                    .with_context(|| block.position(row.key.start()))?;
            }
            out.push([key]);
            row.key = out.since(start);
        }
        if self.options.ignore_case {
            // Lowering the whole batch at once lets the compiler use vector instructions.
            out.bytes_mut().make_ascii_lowercase();
        }
        let has_labels = self.label.is_some() && self.options.folds();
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
        let (start, is_composite) = (out.len(), self.is_composite);
        let format = self.label.as_ref().map_or(OutputFormat::Text, |label| label.format);
        // `is_plain` stays true while the key has the very bytes that its label would have.
        let (mut is_null, mut is_plain) = (false, true);
        for (index, &column) in self.columns.iter().enumerate() {
            let mut part = part(base, fields[column], &self.splitter, &mut self.unquoted);
            is_plain &= format.is_plain(part)
                && (self.types.is_none() || part.len() == fields[column].len());
            let (key_type, nulls) = &self.rules[index];
            if key_type.is_by_value() || !self.plain.has(part, false) {
                let Some(spelled) = respell(part.bytes(), key_type, nulls, &mut self.respelled)
                else {
                    return Ok(None);
                };
                is_plain &= spelled.equals(part);
                part = spelled;
            }
            if part.is_empty() && self.options.nulls_equal {
                (part, is_plain) = (Piece::new(NULL_KEY), false);
            }
            is_null |= part.is_empty();
            if self.options.ignore_leading_zeros {
                part = without_leading_zeros(part);
            }
            if self.options.ignore_case {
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
            Some(label)
                if label.may_be_key && !self.options.folds() && is_plain && !spelled.is_empty() =>
            {
                Ok(Some((key, spelled)))
            }
            Some(label) => {
                let start = out.len();
                for ((prefix, &column), end) in
                    label.prefixes.iter().zip(&self.columns).zip(&mut self.ends)
                {
                    let part = part(base, fields[column], &self.splitter, &mut self.unquoted);
                    out.push([prefix.piece()]);
                    match label.format {
                        OutputFormat::Text => {
                            push_part(part, is_composite && label.prefixes[1].bytes() == b",", out)
                        }
                        _ if label.is_whole_line && part.is_empty() => push_quoted(b"", out),
                        format if let Some(types) = &self.types => {
                            format.push_typed(fields[column].piece(base), &types[column], out)?
                        }
                        format => format.push_cell(part, out)?,
                    }
                    *end = (out.len() - start) as u32;
                }
                if label.has_stretches {
                    Stretch::push_ends(&self.ends, out);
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

/// Appends one part of a key, quoted if it could be taken for several.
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
pub fn part<'a>(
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
        folded.extend(case_folded(text).as_bytes());
    } else {
        folded.push([part]);
        folded.bytes_mut().make_ascii_lowercase();
    }
    Ok(folded.piece())
}

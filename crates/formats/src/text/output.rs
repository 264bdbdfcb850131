//! The output formats: which columns they have, and how a cell and a row are written.

use std::collections::{HashMap, HashSet};
use std::iter::once;
use std::ops::Range;

use mrjoin_rows::bytes::{Buffer, Controls, NonAscii, Piece};
use mrjoin_rows::side::{JoinKind, Side, Sides};
use mrjoin_rows::strings::{Text, excerpt};
use mrjoin_rows::template::RowTemplate;
use mrjoin_rows::{Result, error};

use super::layout::Layout;
use super::select::OPEN;
use crate::options::{OutputFormat, OutputOptions};

impl OutputFormat {
    /// Whether `value` can stand in a cell as it is.
    #[inline(always)]
    pub(crate) fn is_plain(self, value: Piece) -> bool {
        !match self {
            Self::Text => false,
            Self::Csv => value.holds(b",\"\r\n"),
            Self::Tsv => value.holds(b"\t\\\r\n"),
            Self::Jsonl => value.holds(((Controls, NonAscii), b"\"\\")),
        }
    }

    /// Appends `value` as a cell.
    #[inline(always)]
    pub(crate) fn push_cell(self, value: Piece, out: &mut Buffer) -> Result<()> {
        if !self.is_plain(value) {
            return self.push_escaped(value.bytes(), out);
        }
        if self == Self::Jsonl {
            out.push_joined([Piece::EMPTY, value], *b"\"\"");
        } else {
            out.push([value]);
        }
        Ok(())
    }

    #[inline(never)]
    fn push_escaped(self, value: &[u8], out: &mut Buffer) -> Result<()> {
        match self {
            Self::Text => out.extend(value),
            Self::Csv => push_quoted(value, out),
            Self::Tsv => value.iter().for_each(|&byte| match byte {
                b'\t' => out.push_after(*br"\t", []),
                b'\n' => out.push_after(*br"\n", []),
                b'\r' => out.push_after(*br"\r", []),
                b'\\' => out.push_after(*br"\\", []),
                _ => out.push_byte(byte),
            }),
            Self::Jsonl => {
                let text = str::from_utf8(value).map_err(|_| {
                    error!("{} is not UTF-8, which jsonl needs; name the file's encoding with --encoding", excerpt(value))
                })?;
                serde_json::to_writer(out, text)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn cell_separator(self) -> u8 {
        if self == Self::Tsv { b'\t' } else { b',' }
    }

    /// What stands before each of a run of cells called `names`.
    fn leads(self, names: &[Text]) -> Result<Vec<Buffer>> {
        let lead = |(index, name): (usize, &Text)| {
            let mut lead = Buffer::from(&[self.cell_separator()][..index.min(1)]);
            if self == Self::Jsonl {
                self.push_cell(Piece::new(name), &mut lead)?;
                lead.push_byte(b':');
            }
            Ok(lead)
        };
        names.iter().enumerate().map(lead).collect()
    }
}

pub fn push_quoted(value: &[u8], out: &mut Buffer) {
    out.push_byte(b'"');
    for part in value.split_inclusive(|&byte| byte == b'"') {
        out.extend(part);
        if part.ends_with(b"\"") {
            out.push_byte(b'"');
        }
    }
    out.push_byte(b'"');
}

/// The columns that a side's value is made of, with neighbours merged. A table's leave out the
/// key, and only `text` has open ranges.
pub fn value_columns(
    side: Side,
    layout: &Layout,
    format: OutputFormat,
) -> Result<Vec<Range<usize>>> {
    let keys: HashSet<_> = layout.key_columns()?.into_iter().collect();
    let selected = layout.selected_columns()?;
    let drops_keys = format.is_table() || (side == Side::Left && selected.is_none());
    let after_keys = keys.iter().max().map_or(0, |last| last + 1);
    let mut merged: Vec<Range<usize>> = Vec::new();
    let mut add = |range: Range<usize>| match merged.last_mut() {
        Some(last) if last.end == range.start => last.end = range.end,
        _ => merged.push(range),
    };
    for range in selected.unwrap_or_else(|| once(0..OPEN).collect()) {
        let stays_open = range.end == OPEN && !format.is_table();
        let end = match range.end {
            _ if stays_open => after_keys.max(range.start),
            OPEN => layout.width.unwrap_or(0),
            end => end,
        };
        let columns = (range.start..end).filter(|column| !(drops_keys && keys.contains(column)));
        columns.for_each(|column| add(column..column + 1));
        if stays_open {
            add(end..OPEN);
        }
    }
    Ok(merged)
}

/// Everything about an output row but its cells.
pub struct Frame {
    pub how: JoinKind,
    pub format: OutputFormat,
    /// The header line, or nothing.
    pub header: Buffer,
    /// In a table, what stands before each cell of the key and of each side.
    pub key_leads: Vec<Buffer>,
    pub value_leads: Sides<Vec<Buffer>>,
    pub template: RowTemplate,
}

impl Frame {
    pub fn new(layouts: &Sides<Layout>, output_options: &OutputOptions) -> Result<Self> {
        let (how, format) = (output_options.how, output_options.format);
        let mut frame = Self {
            how,
            format,
            header: Buffer::default(),
            key_leads: Vec::new(),
            value_leads: Sides::default(),
            template: RowTemplate {
                end: if format == OutputFormat::Jsonl { "}\n" } else { "\n" }.into(),
                ..RowTemplate::default()
            },
        };
        if format.is_table() {
            frame.lay_out_table(layouts, output_options)?;
        } else if how.gives_pairs() {
            frame.template.before =
                Sides { left: "\t".into(), right: Buffer::from(&*output_options.value_separator) };
            frame.template.fill = Sides::new(|_| Buffer::from(&*output_options.fill));
        } else {
            frame.template.before =
                Sides::new(|side| if how.shows(side) { "\t" } else { "" }.into());
        }
        Ok(frame)
    }

    fn lay_out_table(
        &mut self,
        layouts: &Sides<Layout>,
        output_options: &OutputOptions,
    ) -> Result<()> {
        let (format, (key_names, value_names)) =
            (self.format, column_names(layouts, output_options)?);
        self.key_leads = format.leads(&key_names)?;
        if format == OutputFormat::Jsonl {
            self.key_leads[0] = Buffer::from(&[b"{", self.key_leads[0].bytes()].concat());
        }
        for side in Side::BOTH {
            self.value_leads[side] = format.leads(&value_names[side])?;
            for lead in &self.value_leads[side] {
                self.template.before[side] = Buffer::from(&[format.cell_separator()]);
                self.template.fill[side].push([lead.piece()]);
                format
                    .push_cell(Piece::new(&output_options.fill), &mut self.template.fill[side])?;
            }
        }
        let has_names = Side::BOTH.iter().any(|&side| layouts[side].names().is_some());
        if has_names && format != OutputFormat::Jsonl {
            let names = [key_names, value_names.left, value_names.right].concat();
            for (lead, name) in format.leads(&names)?.iter().zip(&names) {
                self.header.push([lead.piece()]);
                format.push_cell(Piece::new(name), &mut self.header)?;
            }
            self.header.push_byte(b'\n');
        }
        Ok(())
    }
}

/// Distinct names for the key's columns and for each side's.
fn column_names(
    layouts: &Sides<Layout>,
    output_options: &OutputOptions,
) -> Result<(Vec<Text>, Sides<Vec<Text>>)> {
    let names = Sides::new(|side| layouts[side].names().unwrap_or_default());
    let name = |side: Side, column: usize| {
        names[side].get(column).filter(|name| !name.is_empty()).cloned()
    };
    let keys = Sides::try_new(|side| layouts[side].key_columns())?;
    let parts = keys.left.len().max(keys.right.len());
    let key_name = |part: usize| {
        let given = Side::BOTH.into_iter().find_map(|side| name(side, *keys[side].get(part)?));
        given.unwrap_or_else(|| {
            if parts == 1 { "key".into() } else { (&format!("key_{}", part + 1)).into() }
        })
    };
    let mut key_names: Vec<_> = (0..parts).map(key_name).collect();
    let mut value_names = Sides::try_new(|side| {
        let columns =
            value_columns(side, &layouts[side], output_options.format)?.into_iter().flatten();
        let nameless = |column: usize| Text::from(&format!("{}_{}", side.singular(), column + 1));
        let shown = columns.filter(|_| output_options.how.shows(side));
        Ok(shown
            .map(|column| name(side, column).unwrap_or_else(|| nameless(column)))
            .collect::<Vec<_>>())
    })?;
    let elsewhere = Sides::new(|side| {
        key_names
            .iter()
            .chain(&value_names[side.other()])
            .map(|name| name.to_vec())
            .collect::<HashSet<_>>()
    });
    for side in Side::BOTH {
        for name in value_names[side].iter_mut().filter(|name| elsewhere[side].contains(&name[..]))
        {
            *name = Text::from(&[side.singular().as_bytes(), b"_", name].concat());
        }
    }
    let mut uses = HashMap::new();
    for name in key_names.iter_mut().chain(&mut value_names.left).chain(&mut value_names.right) {
        while let Some(count) = uses.get_mut(&name[..]) {
            *count += 1;
            *name = Text::from(&[name, format!("_{count}").as_bytes()].concat());
        }
        uses.insert(name.to_vec(), 1);
    }
    Ok((key_names, value_names))
}

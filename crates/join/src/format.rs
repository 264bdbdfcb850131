//! The output formats: which columns they have, and how a cell and a row are written.

use std::collections::{HashMap, HashSet};
use std::iter::once;
use std::ops::Range;

use anyhow::{Result, anyhow};
use mrjoin_shuffle::outlet::Outlet;
use mrjoin_table::bytes::{Buffer, Controls, Joint, NonAscii, Piece};
use mrjoin_table::layout::Layout;
use mrjoin_table::select::OPEN;
use mrjoin_table::text::{Text, excerpt};

use crate::job::{Format, How, Job, Side, Sides};

impl Format {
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
                    anyhow!("{} is not UTF-8, which jsonl needs; name the file's encoding with --encoding", excerpt(value))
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

pub(crate) fn push_quoted(value: &[u8], out: &mut Buffer) {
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
pub(crate) fn value_columns(
    side: Side,
    layout: &Layout,
    format: Format,
) -> Result<Vec<Range<usize>>> {
    let keys: HashSet<_> = layout.key_columns()?.into_iter().collect();
    let selected = layout.selected_columns()?;
    let drops_keys = format.is_table() || (side == Side::Stations && selected.is_none());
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
pub(crate) struct Frame {
    pub how: How,
    pub format: Format,
    /// The header line, or nothing.
    pub header: Buffer,
    /// In a table, what stands before each cell of the key and of each side.
    pub key_leads: Vec<Buffer>,
    pub value_leads: Sides<Vec<Buffer>>,
    before: Sides<Buffer>,
    fill: Sides<Buffer>,
    end: Buffer,
}

impl Frame {
    pub fn new(job: &Job) -> Result<Self> {
        let (how, format) = (job.shaping.how, job.shaping.format);
        let mut frame = Self {
            how,
            format,
            header: Buffer::default(),
            key_leads: Vec::new(),
            value_leads: Sides::default(),
            before: Sides::default(),
            fill: Sides::default(),
            end: if format == Format::Jsonl { "}\n" } else { "\n" }.into(),
        };
        if format.is_table() {
            frame.lay_out_table(job)?;
        } else if how.gives_pairs() {
            frame.before = Sides {
                stations: "\t".into(),
                records: Buffer::from(&*job.shaping.value_separator),
            };
            frame.fill = Sides::new(|_| Buffer::from(&*job.shaping.fill));
        } else {
            frame.before = Sides::new(|side| if how.shows(side) { "\t" } else { "" }.into());
        }
        Ok(frame)
    }

    fn lay_out_table(&mut self, job: &Job) -> Result<()> {
        let (format, (key_names, value_names)) = (self.format, column_names(job)?);
        self.key_leads = format.leads(&key_names)?;
        if format == Format::Jsonl {
            self.key_leads[0] = Buffer::from(&[b"{", self.key_leads[0].bytes()].concat());
        }
        for side in Side::BOTH {
            self.value_leads[side] = format.leads(&value_names[side])?;
            for lead in &self.value_leads[side] {
                self.before[side] = Buffer::from(&[format.cell_separator()]);
                self.fill[side].push([lead.piece()]);
                format.push_cell(Piece::new(&job.shaping.fill), &mut self.fill[side])?;
            }
        }
        let has_names = Side::BOTH.iter().any(|&side| job.layouts[side].names().is_some());
        if has_names && format != Format::Jsonl {
            let names = [key_names, value_names.stations, value_names.records].concat();
            for (lead, name) in format.leads(&names)?.iter().zip(&names) {
                self.header.push([lead.piece()]);
                format.push_cell(Piece::new(name), &mut self.header)?;
            }
            self.header.push_byte(b'\n');
        }
        Ok(())
    }

    /// The frame's fixed parts, looked up once for many rows.
    #[inline(always)]
    pub fn glue(&self) -> Glue<'_> {
        let joint = |bytes: &Buffer| Joint::new(bytes.bytes());
        let joints = || {
            Some([joint(&self.before.stations)?, joint(&self.before.records)?, joint(&self.end)?])
        };
        Glue {
            joints: joints(),
            before: Sides::new(|side| self.before[side].piece()),
            fill: Sides::new(|side| self.fill[side].piece()),
            end: self.end.piece(),
        }
    }
}

/// A row of one side, ready for the output.
#[derive(Clone, Copy)]
pub(crate) struct Half<'a> {
    pub key: Piece<'a>,
    pub label: Piece<'a>,
    pub order: Piece<'a>,
    pub value: Piece<'a>,
}

impl<'a> Half<'a> {
    #[inline(always)]
    pub fn of(batch: &mrjoin_shuffle::rows::Batch<'a>, row: &mrjoin_shuffle::rows::Row) -> Self {
        Self {
            key: batch.key(row),
            label: batch.label(row),
            order: batch.order(row),
            value: batch.value(row),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Glue<'a> {
    /// What follows each of a row's three pieces, unless one of those is long.
    pub joints: Option<[Joint; 3]>,
    before: Sides<Piece<'a>>,
    fill: Sides<Piece<'a>>,
    end: Piece<'a>,
}

impl<'a> Glue<'a> {
    pub fn fill(&self, side: Side) -> Piece<'a> {
        self.fill[side]
    }

    #[inline(always)]
    pub fn pair(&self, station: Half, record: Half, out: &mut Outlet) -> Result<()> {
        self.pairs(once((station, record)), out)
    }

    /// Writes at most a batch of stations, each with its record.
    #[inline(always)]
    pub fn pairs<'h>(
        &self,
        mut pairs: impl Iterator<Item = (Half<'h>, Half<'h>)> + Clone,
        out: &mut Outlet,
    ) -> Result<()> {
        if let Some(joints) = self.joints {
            let sorting = pairs.clone().map(|(_, record)| (record.key, record.order));
            let rows = pairs.map(|(station, record)| [station.label, station.value, record.value]);
            return out.push_rows(sorting, rows, joints);
        }
        let Sides { stations, records } = self.before;
        pairs.try_for_each(|(station, record)| {
            let pieces = [station.label, stations, station.value, records, record.value, self.end];
            out.push(record.key, record.order, pieces)
        })
    }

    /// Writes a row of `side` with the fill, or with nothing, for the other side.
    #[inline(never)]
    pub fn alone(&self, side: Side, row: Half, out: &mut Outlet) -> Result<()> {
        let both =
            Sides::new(|of| if of == side { row } else { Half { value: self.fill[of], ..row } });
        self.pair(both.stations, both.records, out)
    }
}

/// Distinct names for the key's columns and for each side's.
fn column_names(job: &Job) -> Result<(Vec<Text>, Sides<Vec<Text>>)> {
    let names = Sides::new(|side| job.layouts[side].names().unwrap_or_default());
    let name = |side: Side, column: usize| {
        names[side].get(column).filter(|name| !name.is_empty()).cloned()
    };
    let keys = Sides::try_new(|side| job.layouts[side].key_columns())?;
    let parts = keys.stations.len().max(keys.records.len());
    let key_name = |part: usize| {
        let given = Side::BOTH.into_iter().find_map(|side| name(side, *keys[side].get(part)?));
        given.unwrap_or_else(|| {
            if parts == 1 { "key".into() } else { (&format!("key_{}", part + 1)).into() }
        })
    };
    let mut key_names: Vec<_> = (0..parts).map(key_name).collect();
    let mut value_names = Sides::try_new(|side| {
        let columns =
            value_columns(side, &job.layouts[side], job.shaping.format)?.into_iter().flatten();
        let nameless = |column: usize| Text::from(&format!("{}_{}", side.singular(), column + 1));
        let shown = columns.filter(|_| job.shaping.how.shows(side));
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
    for name in
        key_names.iter_mut().chain(&mut value_names.stations).chain(&mut value_names.records)
    {
        while let Some(count) = uses.get_mut(&name[..]) {
            *count += 1;
            *name = Text::from(&[name, format!("_{count}").as_bytes()].concat());
        }
        uses.insert(name.to_vec(), 1);
    }
    Ok((key_names, value_names))
}

//! The oracle's rows in each output format, and their comparison with an output.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use bstr::{BString, ByteSlice};
use mrjoin_formats::options::OutputFormat;
use mrjoin_rows::side::{JoinKind, Side};

use crate::oracle::dialect::quoted;
use crate::oracle::nested_loop::{Answer, Joined};
use crate::oracle::tables::{Case, Row, Table};

/// The parts in a directory, or a file as the only part.
pub fn read_parts(path: &Path) -> Vec<Vec<u8>> {
    if path.is_file() {
        return vec![fs::read(path).unwrap()];
    }
    assert!(path.join("_SUCCESS").exists());
    let mut files: Vec<_> = fs::read_dir(path).unwrap().map(|it| it.unwrap().path()).collect();
    files.retain(|file| !file.ends_with("_SUCCESS"));
    files.sort();
    files.iter().map(|file| fs::read(file).unwrap()).collect()
}

/// The columns of a table format.
fn carried(table: &Table) -> Vec<usize> {
    let known = if table.rows.is_empty() && !table.dialect.has_header { 0 } else { table.width };
    let columns = table.columns.clone().unwrap_or((0..known).collect());
    columns.into_iter().filter(|column| !table.key.contains(column)).collect()
}

/// What stands between a side's cells in the text format.
fn separator(table: &Table) -> &str {
    if table.dialect.is_fixed() { "," } else { table.dialect.delimiter }
}

fn text_key(table: &Table, row: &Row) -> Vec<u8> {
    let among_commas = table.key.len() > 1 && separator(table) == ",";
    let spell = |part: BString| {
        if among_commas && part.find_byteset(",\"").is_some() { quoted(&part) } else { part }
    };
    bstr::join(separator(table), table.key_cells(row).into_iter().map(spell))
}

fn text_value(table: &Table, side: Side, row: &Row) -> Vec<u8> {
    if table.columns.is_none() && side == Side::Right {
        return table.dialect.line(row);
    }
    let columns = table.columns.clone().unwrap_or_else(|| carried(table));
    bstr::join(separator(table), columns.iter().map(|&at| table.dialect.written(&row[at])))
}

/// A joined row as its cells, or in the text format as one cell for each of its lines.
fn render(case: &Case, Joined { pair, .. }: &Joined) -> Vec<Row> {
    let (tables, options) = (&case.tables, &case.output_options);
    let shown: &[Side] = match options.how {
        JoinKind::LeftSemi | JoinKind::LeftAnti => &[Side::Left],
        JoinKind::RightSemi | JoinKind::RightAnti => &[Side::Right],
        _ => &Side::BOTH,
    };
    let (first, row) = Side::BOTH.into_iter().find_map(|side| Some((side, pair[side]?))).unwrap();
    if options.format == OutputFormat::Text {
        let value = |&side: &Side| match pair[side] {
            Some(row) => text_value(&tables[side], side, row),
            None => options.fill.to_vec(),
        };
        let values = bstr::join(&options.value_separator[..], shown.iter().map(value));
        let text = [text_key(&tables[first], row), values].join(&b'\t');
        return text.split_str("\n").map(|line| vec![line.into()]).collect();
    }
    let mut cells = tables[first].key_cells(row);
    for &side in shown {
        for column in carried(&tables[side]) {
            cells.push(pair[side].map_or(options.fill[..].into(), |row| row[column].clone()));
        }
    }
    vec![cells]
}

/// The rows of one part, in the form that [`render`] gives.
fn parse(case: &Case, part: &[u8]) -> Vec<Row> {
    let lines = part.lines_with_terminator().map(|line| line.strip_suffix(b"\n").unwrap());
    let has_header = Side::BOTH.iter().any(|&side| {
        let dialect = &case.tables[side].dialect;
        dialect.has_header || dialect.is_fixed()
    });
    let unescape = |cell: &[u8]| {
        let parts = cell
            .split_str(r"\\")
            .map(|part| part.replace(r"\t", "\t").replace(r"\n", "\n").replace(r"\r", "\r"));
        BString::from(bstr::join("\\", parts))
    };
    match case.output_options.format {
        OutputFormat::Parquet => unreachable!("the warehouse tests read it with other tools"),
        OutputFormat::Text => lines.map(|line| vec![line.into()]).collect(),
        OutputFormat::Tsv => lines
            .skip(has_header.into())
            .map(|line| line.split_str("\t").map(unescape).collect())
            .collect(),
        OutputFormat::Csv => {
            let mut reader = csv::ReaderBuilder::new().has_headers(has_header).from_reader(part);
            reader
                .byte_records()
                .map(|record| record.unwrap().iter().map(BString::from).collect())
                .collect()
        }
        OutputFormat::Jsonl => {
            let cells = |line: &[u8]| {
                let object: HashMap<String, String> = serde_json::from_slice(line).unwrap();
                let mut members: Vec<_> = object.into_iter().collect();
                members.sort_by_key(|(name, _)| line.find(format!("\"{name}\":\"")));
                members.into_iter().map(|(_, value)| value.into()).collect()
            };
            lines.map(cells).collect()
        }
    }
}

/// The rows that an output must have, in order of their bytes, each with where it came from.
pub struct Expected<'a> {
    case: &'a Case,
    rows: Vec<(Row, &'a Joined<'a>)>,
}

impl<'a> Expected<'a> {
    pub fn new(answer: &'a Answer) -> Self {
        let mut rows = Vec::new();
        for joined in &answer.rows {
            rows.extend(render(answer.case, joined).into_iter().map(|row| (row, joined)));
        }
        rows.sort_by(|one, other| one.0.cmp(&other.0));
        Self { case: answer.case, rows }
    }

    /// Whether the output has a CR that is not escaped.
    pub fn has_carriage_return(&self) -> bool {
        matches!(self.case.output_options.format, OutputFormat::Text | OutputFormat::Csv)
            && self.rows.iter().flat_map(|(row, _)| row).any(|cell| cell.contains(&b'\r'))
    }

    /// Asserts that `parts` together have just these rows, in any order. Returns the joined rows
    /// of each part in the order in which they were written.
    ///
    /// A row of text with a line break is several lines, and a line that rows of different keys
    /// share cannot be traced, so it is left out.
    #[track_caller]
    pub fn check(&self, parts: &[impl AsRef<[u8]>], context: &str) -> Vec<Vec<&'a Joined<'a>>> {
        let mut rows = Vec::new();
        for (part, bytes) in parts.iter().enumerate() {
            let parsed = parse(self.case, bytes.as_ref());
            rows.extend(parsed.into_iter().enumerate().map(|(at, row)| (row, part, at)));
        }
        rows.sort();
        for at in 0..rows.len().max(self.rows.len()) {
            let (actual, expected) = (rows.get(at), self.rows.get(at));
            assert_eq!(actual.map(|it| &it.0), expected.map(|it| &it.0), "row {at} of {context}");
        }

        let (mut traced, mut places) = (Vec::new(), rows.iter().map(|it| (it.1, it.2)));
        for equal in self.rows.chunk_by(|one, other| one.0 == other.0) {
            let has_one_key = equal.iter().all(|it| it.1.key == equal[0].1.key);
            for (_, joined) in equal {
                let place = places.next().unwrap();
                if has_one_key {
                    traced.push((place, *joined));
                }
            }
        }
        traced.sort_by_key(|(place, _)| *place);
        let mut by_part = vec![Vec::new(); parts.len()];
        for ((part, _), joined) in traced {
            by_part[part].push(joined);
        }
        by_part
    }
}

#[track_caller]
pub fn assert_each_key_in_one_part(parts: &[Vec<&Joined>], context: &str) {
    let mut homes = HashMap::new();
    for (part, rows) in parts.iter().enumerate() {
        for key in rows.iter().filter_map(|row| row.key.as_ref()) {
            assert_eq!(*homes.entry(key).or_insert(part), part, "the part of {key:?}: {context}");
        }
    }
}

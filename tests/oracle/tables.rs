//! Random tables, their files, and what joining them must give.

use std::collections::HashMap;

use bstr::{BString, ByteSlice};
use mrjoin_engine::counters::Counters;
use mrjoin_formats::options::{KeyOptions, OutputFormat, OutputOptions};
use mrjoin_formats::text::dialect::Shape;
use mrjoin_formats::text::options::LayoutOptions;
use mrjoin_formats::text::select::Selector;
use mrjoin_rows::resources::Resources;
use mrjoin_rows::side::{JoinKind, Side, Sides};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

type Row = Vec<BString>;

const FIXED_WIDTH: usize = 320;
const FILL: &str = "N,\"A";

#[derive(Clone, Debug)]
pub struct Table {
    /// Empty for fixed width.
    delimiter: &'static str,
    quotes: bool,
    quotes_all: bool,
    line_end: &'static str,
    has_header: bool,
    has_bom: bool,
    has_blank_rows: bool,
    width: usize,
    key: Vec<usize>,
    columns: Option<Vec<usize>>,
    rows: Vec<Row>,
}

#[derive(Clone, Debug)]
pub struct Case {
    pub tables: Sides<Table>,
    pub key_options: KeyOptions,
    pub output_options: OutputOptions,
}

pub fn resources() -> impl Strategy<Value = Resources> {
    (select(vec![64, 700, 1 << 26]), 1..4usize, 1..300usize).prop_map(
        |(memory, threads, block_size)| Resources { block_size, ..Resources::new(memory, threads) },
    )
}

fn table(key_parts: usize, is_utf8: bool) -> impl Strategy<Value = Table> {
    let long = "x".repeat(290);
    let keys = vec![
        "1", "1", "11", "01", "a", "A", "é", "É", " a ", "", "1,1", "a\tb", "\"", "a\nb", "\x1f",
        &long,
    ];
    let keys: Vec<_> = keys.into_iter().map(BString::from).collect();
    let mut pieces: Vec<BString> =
        ["v", "北京", " ", ",", ";", ":", "\"", "\\", "\t", "\r", "\n", "\x1e", "\x1f", "\0"]
            .map(Into::into)
            .into();
    pieces.extend((!is_utf8).then(|| b"\xb1\xff".into()));
    let value = prop_oneof![3 => "[v-z]{0,3}".prop_map(BString::from), 1 => vec(select(pieces), 0..4).prop_map(|it| it.concat().into())];
    let key = prop_oneof![2 => select(keys[..4].to_vec()), 1 => select(keys)];
    let dialect = (
        select(vec![",", ",", ",", ";", "\t", "::", " ", ""]),
        prop::bool::weighted(0.8),
        prop::bool::weighted(0.2),
    );
    let looks = (select(vec!["\n", "\n", "\r\n", "\r"]), any::<[bool; 3]>());
    let order = (key_parts..key_parts + 3).prop_flat_map(|width| {
        let plain: Vec<_> = (0..width).collect();
        (
            prop_oneof![Just(plain.clone()), Just(plain).prop_shuffle()],
            prop::option::weighted(0.3, vec(0..width, 1..4)),
        )
    });
    (dialect, looks, order, vec((vec(key, key_parts), vec(value, 4)), 0..14)).prop_map(
        move |(
            (delimiter, quotes, quotes_all),
            (line_end, [has_header, has_bom, has_blank_rows]),
            (order, columns),
            rows,
        )| {
            let (width, key, quotes) =
                (order.len(), order[..key_parts].to_vec(), quotes && !delimiter.is_empty());
            let mut table = Table {
                delimiter,
                quotes,
                quotes_all,
                line_end,
                has_header,
                has_bom,
                has_blank_rows,
                width,
                key,
                columns,
                rows: Vec::new(),
            };
            for (parts, mut row) in rows {
                row.truncate(width);
                table.key.iter().zip(parts).for_each(|(&column, part)| row[column] = part);
                let row: Row = row.iter().map(|cell| table.holdable(cell)).collect();
                table.rows.extend(row.iter().any(|cell| !trim(cell).is_empty()).then_some(row));
            }
            table
        },
    )
}

pub fn cases() -> impl Strategy<Value = Case> {
    let choices = (
        select(&JoinKind::ALL[..]),
        select(&OutputFormat::ALL[..]),
        prop_oneof![3 => Just(1), 1 => Just(2)],
    );
    (choices, prop::bool::weighted(0.2), prop::bool::weighted(0.2)).prop_flat_map(
        |((how, format, parts), ignore_case, ignore_leading_zeros)| {
            let is_utf8 = format == OutputFormat::Jsonl;
            (table(parts, is_utf8), table(parts, is_utf8)).prop_map(move |(left, right)| Case {
                tables: Sides { left, right },
                key_options: KeyOptions { ignore_case, ignore_leading_zeros, order_by: None },
                output_options: OutputOptions {
                    how,
                    format,
                    value_separator: "|".into(),
                    fill: FILL.into(),
                },
            })
        },
    )
}

fn trim(cell: &[u8]) -> &[u8] {
    cell.trim_with(|character| character == ' ' || character == '\t')
}

fn quoted(cell: &[u8]) -> BString {
    [b"\"", &cell.replace("\"", "\"\"")[..], b"\""].concat().into()
}

impl Table {
    /// `cell` without what this dialect cannot hold.
    fn holdable(&self, cell: &[u8]) -> BString {
        let allowed = |byte: &&u8| {
            self.quotes || !(b"\r\n".contains(byte) || self.delimiter.as_bytes().contains(byte))
        };
        let mut cell: Vec<u8> = cell.iter().filter(allowed).copied().collect();
        // A TAB in every row of one column is refused, as the likely delimiter.
        cell.retain(|&byte| byte != b'\t' || self.width > 1);
        if self.delimiter.is_empty() { trim(&cell).into() } else { cell.into() }
    }

    fn written(&self, cell: &BString) -> BString {
        let is_special = cell.starts_with(b"\"")
            || cell.find_byteset(["\r\n", self.delimiter].concat()).is_some();
        if self.quotes && (self.quotes_all || is_special) { quoted(cell) } else { cell.clone() }
    }

    fn joiner(&self) -> &str {
        if self.delimiter.is_empty() { "," } else { self.delimiter }
    }

    fn line(&self, row: &Row) -> Vec<u8> {
        let cells = row.iter().map(|cell| self.written(cell).to_vec());
        let padded = |cell: Vec<u8>| [&cell[..], &vec![b' '; FIXED_WIDTH - cell.len()]].concat();
        if self.delimiter.is_empty() {
            cells.flat_map(padded).collect()
        } else {
            bstr::join(self.delimiter, cells)
        }
    }

    fn header(&self) -> Option<Row> {
        self.has_header
            .then(|| (0..self.width).map(|column| format!("name{column}").into()).collect())
    }

    /// The file, as `cat` would make it from two halves.
    pub fn file(&self) -> Vec<u8> {
        let (first, second) = self.rows.split_at(self.rows.len() / 2);
        let mut file = Vec::new();
        for half in [first, second] {
            file.extend(if self.has_bom { "\u{feff}" } else { "" }.bytes());
            for row in self.header().iter().chain(half) {
                file.extend([&self.line(row), self.line_end.as_bytes()].concat());
            }
            if self.has_blank_rows || (half.is_empty() && !self.has_header) {
                file.extend([self.delimiter, self.line_end].concat().bytes());
            }
        }
        file
    }

    pub fn options(&self) -> LayoutOptions {
        let selector = |columns: &Vec<usize>| {
            Selector((&bstr::join(",", columns.iter().map(|it| (it + 1).to_string()))).into())
        };
        let fixed = (0..self.width)
            .map(|at| format!("name{at}={}-{}", at * FIXED_WIDTH + 1, (at + 1) * FIXED_WIDTH));
        let shape = match self.delimiter {
            "" => Shape::parse_fixed(&fixed.collect::<Vec<_>>().join(",")),
            delimiter => Shape::parse_delimiter(delimiter.as_bytes()),
        };
        LayoutOptions {
            key: Some(selector(&self.key)),
            columns: self.columns.as_ref().map(selector),
            shape: Some(shape.unwrap()),
            header: Some(self.has_header),
            skip: Some(0),
            quotes: Some(self.quotes),
            ..LayoutOptions::default()
        }
    }

    fn parts(&self, row: &Row) -> Row {
        self.key.iter().map(|&column| trim(&row[column]).into()).collect()
    }

    /// The columns of a table format.
    fn carried(&self) -> Vec<usize> {
        let known = if self.rows.is_empty() && !self.has_header { 0 } else { self.width };
        let columns = self.columns.clone().unwrap_or((0..known).collect());
        columns.into_iter().filter(|column| !self.key.contains(column)).collect()
    }

    fn text_label(&self, row: &Row) -> Vec<u8> {
        let among_commas = self.key.len() > 1 && self.joiner() == ",";
        let spell = |part: BString| {
            if among_commas && part.find_byteset(",\"").is_some() { quoted(&part) } else { part }
        };
        bstr::join(self.joiner(), self.parts(row).into_iter().map(spell))
    }

    fn text_value(&self, side: Side, row: &Row) -> Vec<u8> {
        match (&self.columns, side) {
            (None, Side::Right) => self.line(row),
            (columns, _) => {
                let columns = columns.clone().unwrap_or_else(|| self.carried());
                bstr::join(self.joiner(), columns.iter().map(|&column| self.written(&row[column])))
            }
        }
    }
}

impl Case {
    /// Whether a reducer with no job file can tell how wide both sides are.
    pub fn reveals_its_widths(&self) -> bool {
        Side::BOTH.iter().all(|&side| {
            let table = &self.tables[side];
            table.rows.iter().any(|row| table.width != 2 || !row[1].is_empty())
        })
    }

    fn key(&self, side: Side, row: &Row) -> Option<Vec<String>> {
        let fold = |part: &BString| {
            let text = if self.key_options.ignore_case {
                part.to_string().to_lowercase()
            } else {
                part.to_string()
            };
            if self.key_options.ignore_leading_zeros {
                text.trim_start_matches('0').to_owned()
            } else {
                text
            }
        };
        let parts = self.tables[side].parts(row);
        parts.iter().all(|part| !part.is_empty()).then(|| parts.iter().map(fold).collect())
    }

    fn partners(&self, side: Side, row: &Row) -> Vec<&Row> {
        let (key, others) = (self.key(side, row), self.tables[side.other()].rows.iter());
        others.filter(|other| key.is_some() && self.key(side.other(), other) == key).collect()
    }

    fn joined(&self) -> Vec<Sides<Option<&Row>>> {
        let how = self.output_options.how;
        let mut joined = Vec::new();
        for station in &self.tables.left.rows {
            let (right, left) = (self.partners(Side::Left, station), Some(station));
            match (how, right.is_empty()) {
                (JoinKind::Left | JoinKind::Full | JoinKind::LeftAnti, true)
                | (JoinKind::LeftSemi, false) => joined.push(Sides { left, right: None }),
                (JoinKind::Inner | JoinKind::Left | JoinKind::Right | JoinKind::Full, _) => {
                    joined.extend(
                        right.into_iter().map(|record| Sides { left, right: Some(record) }),
                    );
                }
                _ => {}
            }
        }
        for record in &self.tables.right.rows {
            let is_alone = self.partners(Side::Right, record).is_empty();
            if let (JoinKind::Right | JoinKind::Full | JoinKind::RightAnti, true)
            | (JoinKind::RightSemi, false) = (how, is_alone)
            {
                joined.push(Sides { left: None, right: Some(record) });
            }
        }
        joined
    }

    fn shown_sides(&self) -> &'static [Side] {
        match self.output_options.how {
            JoinKind::LeftSemi | JoinKind::LeftAnti => &[Side::Left],
            JoinKind::RightSemi | JoinKind::RightAnti => &[Side::Right],
            _ => &Side::BOTH,
        }
    }

    /// The expected rows as cells, or for text as single lines.
    fn expected(&self) -> Vec<Row> {
        let mut rows = Vec::new();
        for pair in self.joined() {
            let (side, row) =
                Side::BOTH.into_iter().find_map(|side| Some((side, pair[side]?))).unwrap();
            if self.output_options.format == OutputFormat::Text {
                let value = |&side: &Side| {
                    pair[side].map_or(FILL.into(), |row| self.tables[side].text_value(side, row))
                };
                let values = bstr::join("|", self.shown_sides().iter().map(value));
                let text = [self.tables[side].text_label(row), values].join(&b'\t');
                rows.extend(text.split_str("\n").map(|line| vec![line.into()]));
            } else {
                let mut cells = self.tables[side].parts(row);
                for &side in self.shown_sides() {
                    let cell =
                        |column: usize| pair[side].map_or(FILL.into(), |row| row[column].clone());
                    cells.extend(self.tables[side].carried().into_iter().map(cell));
                }
                rows.push(cells);
            }
        }
        rows
    }

    fn read(&self, output: &[u8]) -> Vec<Row> {
        let lines = output
            .split_inclusive(|&byte| byte == b'\n')
            .map(|line| line.strip_suffix(b"\n").unwrap());
        let has_header = Side::BOTH
            .iter()
            .any(|&side| self.tables[side].has_header || self.tables[side].delimiter.is_empty());
        let unescape = |cell: &[u8]| {
            let parts = cell
                .split_str(r"\\")
                .map(|part| part.replace(r"\t", "\t").replace(r"\n", "\n").replace(r"\r", "\r"));
            BString::from(bstr::join("\\", parts))
        };
        match self.output_options.format {
            OutputFormat::Text => lines.map(|line| vec![line.into()]).collect(),
            OutputFormat::Tsv => lines
                .skip(has_header.into())
                .map(|line| line.split_str("\t").map(unescape).collect())
                .collect(),
            OutputFormat::Csv => {
                let mut reader =
                    csv::ReaderBuilder::new().has_headers(has_header).from_reader(output);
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

    pub fn check(&self, output: &[u8], counters: Counters, knows_duplicates: bool) {
        let (mut rows, mut expected) = (self.read(output), self.expected());
        rows.sort();
        expected.sort();
        assert_eq!(rows, expected);
        assert_eq!(counters.rows_written, self.joined().len() as u64);
        for side in Side::BOTH {
            let (counts, rows) = (counters.sides[side], &self.tables[side].rows);
            let matched = rows.iter().filter(|row| !self.partners(side, row).is_empty()).count();
            assert_eq!(
                (counts.matched, counts.unmatched),
                (matched as u64, (rows.len() - matched) as u64),
                "{side}"
            );
            assert_eq!(counts.read, rows.len() as u64 + counts.skipped, "{side}");
        }
        let mut uses = HashMap::<_, u64>::new();
        self.tables
            .left
            .rows
            .iter()
            .filter_map(|row| self.key(Side::Left, row))
            .for_each(|key| *uses.entry(key).or_default() += 1);
        if knows_duplicates {
            assert_eq!(
                counters.duplicate_keys,
                uses.values().filter(|&&count| count > 1).count() as u64
            );
        }
    }
}

//! Random tables, and random joins of two of them.
//!
//! A table is rows of cells. Only its `dialect` is about text files, which `files.rs` writes.

use bstr::BString;
use mrjoin_formats::options::{KeyOptions, OutputFormat, OutputOptions};
use mrjoin_rows::side::{JoinKind, Side, Sides};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::oracle::dialect::{Dialect, dialects, trim};

pub type Row = Vec<BString>;

/// The parts of a key, as they are matched.
pub type Key = Vec<String>;

#[derive(Clone, Debug)]
pub struct Table {
    pub dialect: Dialect,
    pub width: usize,
    pub key: Vec<usize>,
    /// What `--columns` asks for.
    pub columns: Option<Vec<usize>>,
    pub rows: Vec<Row>,
}

#[derive(Clone, Debug)]
pub struct Case {
    pub tables: Sides<Table>,
    pub key_options: KeyOptions,
    pub output_options: OutputOptions,
}

fn table(key_parts: usize, is_utf8: bool) -> impl Strategy<Value = Table> {
    let long = "x".repeat(290);
    let keys = vec![
        "1", "1", "11", "01", "a", "A", "é", "É", " a ", "", "1,1", "a\tb", "\"", "a\nb", "\x1f",
        &long,
    ];
    let keys: Vec<_> = keys.into_iter().map(BString::from).collect();
    let key = prop_oneof![2 => select(keys[..4].to_vec()), 1 => select(keys)];
    let mut pieces: Vec<BString> =
        ["v", "北京", " ", ",", ";", ":", "\"", "\\", "\t", "\r", "\n", "\x1e", "\x1f", "\0"]
            .map(Into::into)
            .into();
    pieces.extend((!is_utf8).then(|| b"\xb1\xff".into()));
    let value = prop_oneof![
        3 => "[v-z]{0,3}".prop_map(BString::from),
        1 => vec(select(pieces), 0..4).prop_map(|it| it.concat().into()),
    ];
    let order = (key_parts..key_parts + 3).prop_flat_map(|width| {
        let plain: Vec<_> = (0..width).collect();
        (
            prop_oneof![Just(plain.clone()), Just(plain).prop_shuffle()],
            prop::option::weighted(0.3, vec(0..width, 1..4)),
        )
    });
    let drafts = vec((vec(key, key_parts), vec(value, 4)), 0..14);
    (dialects(), order, drafts).prop_map(move |(dialect, (order, columns), drafts)| {
        let (width, key) = (order.len(), order[..key_parts].to_vec());
        let mut rows = Vec::new();
        for (parts, mut row) in drafts {
            row.truncate(width);
            for (&column, part) in key.iter().zip(parts) {
                row[column] = part;
            }
            let row: Row = row.iter().map(|cell| dialect.holdable(cell, width)).collect();
            if row.iter().any(|cell| !trim(cell).is_empty()) {
                rows.push(row);
            }
        }
        Table { dialect, width, key, columns, rows }
    })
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
                key_options: KeyOptions {
                    ignore_case,
                    ignore_leading_zeros,
                    ..KeyOptions::default()
                },
                output_options: OutputOptions {
                    columns: None,
                    how,
                    format,
                    value_separator: "|".into(),
                    fill: "N,\"A".into(),
                },
            })
        },
    )
}

impl Table {
    /// The key's cells, as the output spells them.
    pub fn key_cells(&self, row: &Row) -> Row {
        self.key.iter().map(|&column| trim(&row[column]).into()).collect()
    }
}

impl Case {
    /// `None` if a part of the key is missing.
    pub fn key(&self, side: Side, row: &Row) -> Option<Key> {
        let mut key = Vec::new();
        for cell in self.tables[side].key_cells(row) {
            let mut part = cell.to_string();
            if part.is_empty() {
                return None;
            }
            if self.key_options.ignore_case {
                part = part.to_lowercase();
            }
            if self.key_options.ignore_leading_zeros {
                part = part.trim_start_matches('0').to_owned();
            }
            key.push(part);
        }
        Some(key)
    }

    /// Whether a reducer with no job file can tell how wide both sides are.
    pub fn reveals_its_widths(&self) -> bool {
        Side::BOTH.iter().all(|&side| {
            let table = &self.tables[side];
            table.rows.iter().any(|row| table.width != 2 || !row[1].is_empty())
        })
    }
}

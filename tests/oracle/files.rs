//! A table as text files, and the flags and options that say how to read and join them.

use mrjoin_formats::options::OutputFormat;
use mrjoin_formats::text::dialect::Shape;
use mrjoin_formats::text::options::LayoutOptions;
use mrjoin_formats::text::select::Selector;
use mrjoin_rows::side::Side;

use crate::oracle::dialect::FIXED_WIDTH;
use crate::oracle::tables::{Case, Row, Table};

pub struct TextFile {
    pub bytes: Vec<u8>,
    /// The number of headers and blank rows.
    pub skipped: u64,
}

/// Columns as a flag names them.
fn numbers(columns: &[usize]) -> String {
    columns.iter().map(|column| (column + 1).to_string()).collect::<Vec<_>>().join(",")
}

fn flag(name: &str, value: &str) -> String {
    format!(" --{name}={}", shlex::try_quote(value).unwrap())
}

impl Table {
    /// A file that holds `rows`, which are some of this table's.
    pub fn file_of(&self, rows: &[Row]) -> TextFile {
        let dialect = &self.dialect;
        let mut lines = Vec::new();
        if dialect.has_header {
            let names: Row = (0..self.width).map(|at| format!("name{at}").into()).collect();
            lines.push(dialect.line(&names));
        }
        lines.extend(rows.iter().map(|row| dialect.line(row)));
        if dialect.has_blank_rows || lines.is_empty() {
            lines.push(dialect.delimiter.into());
        }
        let mut bytes = Vec::from(if dialect.has_bom { "\u{feff}" } else { "" });
        for line in &lines {
            bytes.extend_from_slice(line);
            bytes.extend_from_slice(dialect.line_end.as_bytes());
        }
        TextFile { bytes, skipped: (lines.len() - rows.len()) as u64 }
    }

    pub fn halves(&self) -> [TextFile; 2] {
        let (first, second) = self.rows.split_at(self.rows.len() / 2);
        [self.file_of(first), self.file_of(second)]
    }

    /// The file, as `cat` would make it from two halves.
    pub fn file(&self) -> Vec<u8> {
        self.halves().map(|half| half.bytes).concat()
    }

    fn fixed_columns(&self) -> String {
        let column = |at| format!("name{at}={}-{}", at * FIXED_WIDTH + 1, (at + 1) * FIXED_WIDTH);
        (0..self.width).map(column).collect::<Vec<_>>().join(",")
    }

    pub fn options(&self) -> LayoutOptions {
        let selector = |columns: &[usize]| Selector(numbers(columns).as_bytes().into());
        let shape = if self.dialect.is_fixed() {
            Shape::parse_fixed(&self.fixed_columns())
        } else {
            Shape::parse_delimiter(self.dialect.delimiter.as_bytes())
        };
        LayoutOptions {
            key: Some(selector(&self.key)),
            columns: self.columns.as_deref().map(selector),
            shape: Some(shape.unwrap()),
            header: Some(self.dialect.has_header),
            skip: Some(0),
            quotes: Some(self.dialect.quotes),
            ..LayoutOptions::default()
        }
    }

    /// The flags that leave nothing to be inferred. Each name starts with `prefix`.
    pub fn layout_flags(&self, prefix: &str) -> String {
        let dialect = &self.dialect;
        let mut flags = String::new();
        let shape = if dialect.is_fixed() {
            ("fixed", self.fixed_columns())
        } else {
            ("delimiter", dialect.delimiter.to_owned())
        };
        for (name, value) in [shape, ("key", numbers(&self.key)), ("skip", "0".into())] {
            flags += &flag(&format!("{prefix}{name}"), &value);
        }
        for (name, is_on) in [("header", dialect.has_header), ("quotes", dialect.quotes)] {
            flags += &format!(" --{prefix}{}{name}", if is_on { "" } else { "no-" });
        }
        flags + &format!(" --{prefix}escape=none --{prefix}input-format=text")
    }
}

impl Case {
    /// Keys are text, since `1` and `01` would otherwise match by value or stop the join.
    pub fn key_flags(&self) -> String {
        let mut flags = " --key-type=text".to_owned();
        if self.key_options.ignore_case {
            flags += " --ignore-case";
        }
        if self.key_options.ignore_leading_zeros {
            flags += " --ignore-leading-zeros";
        }
        flags
    }

    pub fn layout_flags(&self, side: Side) -> String {
        self.tables[side].layout_flags(&format!("{}-", side.singular()))
    }

    /// Every flag but those of the layouts, which a prepared side has in its manifest.
    pub fn join_flags(&self) -> String {
        let options = &self.output_options;
        let text = |bytes: &[u8]| String::from_utf8(bytes.to_vec()).unwrap();
        let mut flags = format!("--how={} --format={}", options.how, options.format);
        flags += &flag("fill", &text(&options.fill));
        if options.format == OutputFormat::Text {
            flags += &flag("value-separator", &text(&options.value_separator));
        }
        for side in Side::BOTH {
            if let Some(columns) = &self.tables[side].columns {
                flags += &flag(&format!("{}-columns", side.singular()), &numbers(columns));
            }
        }
        flags + &self.key_flags()
    }

    /// The flags for a join of two text files.
    pub fn flags(&self) -> String {
        self.join_flags() + &self.layout_flags(Side::Left) + &self.layout_flags(Side::Right)
    }
}

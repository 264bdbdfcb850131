//! The flags that the commands share, each defined once.

pub mod layout;

use clap::Args;
use clap::builder::{OsStringValueParser, PossibleValue, PossibleValuesParser, TypedValueParser};

use crate::{JoinKind, JoinOptions, KeyOptions, Limits, OrderBy, OutputFormat, Text};
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;

const KINDS: [(JoinKind, &str); 8] = [
    (JoinKind::Inner, "Every pair of a station and a record with the same key"),
    (JoinKind::Left, "The pairs, and stations that have no record"),
    (JoinKind::Right, "The pairs, and records that have no station"),
    (JoinKind::Full, "The pairs, and unmatched rows of both sides"),
    (JoinKind::LeftSemi, "Stations that have a record"),
    (JoinKind::LeftAnti, "Stations that have no record"),
    (JoinKind::RightSemi, "Records that have a station"),
    (JoinKind::RightAnti, "Records that have no station"),
];

pub const FORMATS: [(OutputFormat, &str); 5] = [
    (OutputFormat::Text, "Key, station value and record, as written, between TABs"),
    (OutputFormat::Csv, "A table with RFC 4180 quoting"),
    (OutputFormat::Tsv, r"A table with \t, \n, \r and \\ escapes"),
    (OutputFormat::Jsonl, "One JSON object per row"),
    (OutputFormat::Parquet, "Typed columns; only mrjoin writes them"),
];

/// A flag that takes any bytes.
pub fn text() -> impl TypedValueParser<Value = Text> {
    OsStringValueParser::new().map(|flag| Text::from(flag.as_encoded_bytes()))
}

/// A flag that takes one of the library's `values` by name. Each comes with its help.
pub fn choice<T>(values: &'static [(T, &'static str)]) -> impl TypedValueParser<Value = T>
where
    T: Copy + ToString + Send + Sync,
{
    let describe = |(value, help): &(T, &'static str)| {
        let name = value.to_string();
        PossibleValue::new(&name).aliases((name == "full").then_some("outer")).help(help)
    };
    PossibleValuesParser::new(values.iter().map(describe)).map(move |name| {
        let found = values.iter().find(|it| describe(it).matches(&name, true));
        found.expect("clap has checked the name").0
    })
}

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Keys")]
#[group(id = "keying")]
pub struct KeyFlags {
    /// Match keys whatever their letter case; a join's output has the station's spelling
    #[arg(long)]
    ignore_case: bool,
    /// Match 00042 with 42; a join's output has the station's spelling
    #[arg(long)]
    ignore_leading_zeros: bool,
    /// Match missing keys with each other
    #[arg(long)]
    nulls_equal: bool,
    /// Sort each key's records by one of their columns (n: as numbers, r: reversed)
    #[arg(long, value_name = "COL[:n][:r]")]
    order_by: Option<OsString>,
}

impl KeyFlags {
    pub fn options(&self) -> KeyOptions {
        KeyOptions {
            ignore_case: self.ignore_case,
            ignore_leading_zeros: self.ignore_leading_zeros,
            nulls_equal: self.nulls_equal,
            order_by: self.order_by.as_ref().map(|flag| OrderBy::parse(flag.as_encoded_bytes())),
        }
    }
}

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Join")]
#[group(id = "shaping")]
pub struct OutputFlags {
    /// Which rows to keep; stations are the left side
    #[arg(long, value_name = "KIND", value_parser = choice(&KINDS), default_value_t, ignore_case = true)]
    how: JoinKind,
    /// The form of the output [default: text; in mrjoin, the extension of -o, or csv if an input has column names]
    #[arg(long, value_parser = choice(&FORMATS), ignore_case = true)]
    format: Option<OutputFormat>,
    /// In text output, what stands between the station's value and the record [default: TAB]
    #[arg(long, value_name = "STR", allow_hyphen_values = true, value_parser = text())]
    value_separator: Option<Text>,
    /// What stands for the missing side of an outer join [default: nothing]
    #[arg(long, value_name = "STR", allow_hyphen_values = true, value_parser = text())]
    fill: Option<Text>,
}

impl OutputFlags {
    pub fn options(&self) -> JoinOptions {
        JoinOptions {
            kind: self.how,
            format: self.format,
            value_separator: self.value_separator.clone(),
            fill: self.fill.clone(),
            ..JoinOptions::default()
        }
    }
}

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Bad rows")]
pub struct RejectFlags {
    /// Set aside up to N malformed rows in the whole job, rather than stop [default: 0]
    #[arg(long, value_name = "N")]
    pub max_bad_rows: Option<u64>,
    /// The file for rows that are set aside; an output directory holds them in _rejects
    #[arg(long, value_name = "PATH")]
    pub rejects: Option<PathBuf>,
}

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Resources")]
pub struct ResourceFlags {
    /// Memory to use before spilling to disk, such as 512M or 4G
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    pub memory: Option<usize>,
    /// Threads to use
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// Where to spill [default: $TMPDIR or /tmp]
    #[arg(long, value_name = "DIR")]
    pub temp_dir: Option<PathBuf>,
}

impl ResourceFlags {
    pub fn limits(&self) -> Limits {
        let threads = self.threads.and_then(|count| NonZeroUsize::new(count.into()));
        Limits { memory: self.memory, threads, temp_dir: self.temp_dir.clone() }
    }
}

fn parse_size(flag: &str) -> Result<usize, &'static str> {
    let flag = flag.to_ascii_uppercase();
    let flag = flag.trim_end_matches('B').trim_end_matches('I');
    let number = flag.trim_end_matches(['K', 'M', 'G', 'T']);
    let power = ["", "K", "M", "G", "T"].iter().position(|&unit| unit == &flag[number.len()..]);
    let bytes = number
        .trim()
        .parse::<f64>()
        .ok()
        .zip(power)
        .map(|(number, power)| number * 1024f64.powi(power as i32));
    let bytes = bytes.filter(|bytes| (1024.0..=(1u64 << 40) as f64).contains(bytes));
    bytes.map(|bytes| bytes as usize).ok_or("give a size from 1K to 1T, such as 512M or 4G")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_the_usual_spellings() {
        for flag in ["256M", "256mb", "256MiB", "0.25G", "268435456"] {
            assert_eq!(parse_size(flag), Ok(256 << 20), "{flag}");
        }
        for flag in ["256", "M", "-1G", "1MM", "nan", "9999T"] {
            assert!(parse_size(flag).is_err(), "{flag}");
        }
    }
}

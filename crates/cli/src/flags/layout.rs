//! The layout flags, and their `--station-` and `--record-` forms.

use std::ffi::OsString;

use bstr::ByteSlice;
use clap::builder::{OsStringValueParser, PossibleValuesParser, TypedValueParser};
use clap::{Arg, ArgAction, ArgGroup, ArgMatches, Args, Command, FromArgMatches, value_parser};

use super::text;
use crate::layout::{
    DateFormat, KeyKind, LayoutOptions, Selector, Shape, TypedFormat, encoding_for,
};
use crate::{Side, Sides, Text};

pub const GROUP: &str = "layout";
/// The flags that speak of the stations alone.
pub const STATION_GROUP: &str = "station-layout";

/// With `SIDED`, each flag also has a form for each side.
#[derive(Clone, Debug)]
pub struct LayoutFlags<const SIDED: bool>(Sides<LayoutOptions>);

impl<const SIDED: bool> LayoutFlags<SIDED> {
    pub fn options(&self, side: Side) -> LayoutOptions {
        LayoutOptions { side: SIDED.then(|| side.singular()), ..self.0[side].clone() }
    }
}

fn id(side: Option<Side>, flag: &str) -> String {
    side.map_or(flag.to_owned(), |side| format!("{}-{flag}", side.singular()))
}

fn definitions(side: Option<Side>) -> Vec<Arg> {
    let flag = |name: &str, help: &'static str| {
        let arg = Arg::new(id(side, name)).long(id(side, name));
        match side {
            None => arg.help(help).help_heading("Layout"),
            Some(side) => arg
                .alias(format!("{}-{name}", ["left", "right"][side as usize]))
                .help(format!("--{name}, for the {side} alone"))
                .help_heading("Layout of one side")
                .hide_short_help(name != "key"),
        }
    };
    let selector =
        || OsStringValueParser::new().try_map(|flag| Selector::parse(flag.as_encoded_bytes()));
    let delimiter = OsStringValueParser::new()
        .try_map(|flag: OsString| Shape::parse_delimiter(flag.as_encoded_bytes()));
    let switch = |name, opposite, help| {
        flag(name, help).action(ArgAction::SetTrue).overrides_with(id(side, opposite))
    };
    let key_kind = PossibleValuesParser::new(["text", "number", "date"]).map(|kind| match &*kind {
        "number" => KeyKind::Number,
        "date" => KeyKind::Date,
        _ => KeyKind::Text,
    });
    let escape = |flag: &str| match flag {
        r"\" | r"\\" => Ok(true),
        "none" | "\"" => Ok(false),
        _ => Err(r"give '\' or none"),
    };
    vec![
        flag("key", "The key: numbers from 1, ranges (2-4, 2-) or header names; LEFT=RIGHT where the sides differ [default: a first column that both headers name, or 1]")
            .visible_aliases(side.is_none().then_some("on"))
            .value_name("COLS")
            .value_parser(selector()),
        flag("key-type", "How each part of the key matches; text is as written [default: read off the keys]")
            .value_name("TYPE,...")
            .value_delimiter(',')
            .value_parser(key_kind),
        flag("date-format", "How dates in the key, or in --asof and --between, are written: strftime, such as %d/%m/%Y, or serial")
            .value_name("FMT")
            .value_parser(DateFormat::from_flag),
        flag("null", r"A missing key, which matches nothing; may be repeated [default: \N, and NA, N/A, NULL and NaN among numbers or dates]")
            .value_name("STR")
            .action(ArgAction::Append)
            .allow_hyphen_values(true)
            .value_parser(text()),
        flag("columns", "What is carried to the output [default: stations, all but the key; records, the whole row]")
            .value_name("COLS")
            .value_parser(selector()),
        flag("delimiter", "Any string, tab, space, whitespace or a code such as \\001 [default: mrjoin reads it off the file; the mappers take ',']")
            .value_name("STR")
            .allow_hyphen_values(true)
            .value_parser(delimiter),
        flag("fixed", "Fixed-width columns, in bytes from 1")
            .value_name("NAME=A-B,...")
            .conflicts_with(id(side, "delimiter"))
            .value_parser(Shape::parse_fixed),
        switch("header", "no-header", "Each file starts with a header, as a column's name in a flag implies"),
        switch("no-header", "header", "The first row is data"),
        flag("names", "The columns' names; with --header, in place of the file's")
            .value_name("NAME,...")
            .conflicts_with(id(side, "fixed"))
            .value_parser(text()),
        flag("comment", "What the lines to skip start with, or none [default: # in a file that starts with such lines]")
            .value_name("STR")
            .allow_hyphen_values(true)
            .value_parser(text()),
        flag("pad-rows", "Rows may lack their last cells").action(ArgAction::SetTrue),
        flag("skip", "Lines above each file's header or data").value_name("N").value_parser(value_parser!(u32)),
        switch("quotes", "no-quotes", "Read RFC 4180 quotes [default: with ',' and ';', or where mrjoin sees them]"),
        switch("no-quotes", "quotes", "Quotes are ordinary characters"),
        flag("escape", r"'\' for backslash escapes, or none [default: mrjoin reads it off the file]")
            .value_name("CHAR")
            .value_parser(escape),
        flag("input-format", "What the input is, whatever it looks like; csv and tsv also give the delimiter")
            .value_name("FORMAT")
            .value_parser(["text", "csv", "tsv", "jsonl", "parquet", "orc", "avro"]),
        flag("sheet", "The sheet of an xlsx workbook [default: the only one with data]")
            .value_name("NAME"),
        flag("no-partitions", "Take no columns from name=value folders").action(ArgAction::SetTrue),
        flag("encoding", "Convert from this encoding to UTF-8 [default: bytes pass through]")
            .value_name("LABEL")
            .value_parser(|label: &str| encoding_for(label).map(|_| label.to_owned())),
    ]
}

fn read(matches: &ArgMatches, side: Option<Side>, shared: LayoutOptions) -> LayoutOptions {
    let selector = |name| matches.get_one::<Selector>(&id(side, name)).cloned();
    let shape = |name| matches.get_one::<Shape>(&id(side, name)).cloned();
    let switch = |on: &str, off: &str| {
        [(on, true), (off, false)]
            .into_iter()
            .find(|(name, _)| matches.get_flag(&id(side, name)))
            .map(|(_, value)| value)
    };
    let text = |name| matches.get_one::<Text>(&id(side, name));
    let format = matches.get_one::<String>(&id(side, "input-format")).map(String::as_str);
    let format_shape = match format {
        Some("csv") => Some(Shape::comma()),
        Some("tsv") => Some(Shape::Delimiter("\t".into())),
        _ => None,
    };
    let typed_format = match format {
        Some("jsonl") => Some(TypedFormat::JsonLines),
        Some("parquet") => Some(TypedFormat::Parquet),
        Some("orc") => Some(TypedFormat::Orc),
        Some("avro") => Some(TypedFormat::Avro),
        Some(_) => None,
        None => shared.typed_format,
    };
    let names = |list: &Text| list.split_str(",").map(|name| name.trim_ascii().into()).collect();
    let mark = |mark: &Text| if **mark == *b"none" { "".into() } else { mark.clone() };
    let (nulls, kinds) =
        (matches.get_many(&id(side, "null")), matches.get_many(&id(side, "key-type")));
    LayoutOptions {
        names: text("names").map(names).or(shared.names),
        escapes: matches.get_one(&id(side, "escape")).copied().or(shared.escapes),
        comment: text("comment").map(mark).or(shared.comment),
        pads_rows: matches.get_flag(&id(side, "pad-rows")) || shared.pads_rows,
        is_text: typed_format.is_none() && (format.is_some() || shared.is_text),
        typed_format,
        sheet: matches.get_one::<String>(&id(side, "sheet")).cloned().or(shared.sheet),
        ignores_partitions: matches.get_flag(&id(side, "no-partitions"))
            || shared.ignores_partitions,
        nulls: nulls.map(|nulls| nulls.cloned().collect()).or(shared.nulls),
        key_kinds: kinds.map(|kinds| kinds.copied().collect()).or(shared.key_kinds),
        date_format: matches.get_one(&id(side, "date-format")).cloned().or(shared.date_format),
        key: selector("key").or(shared.key),
        columns: selector("columns").or(shared.columns),
        shape: shape("delimiter").or(shape("fixed")).or(format_shape).or(shared.shape),
        header: switch("header", "no-header").or(shared.header),
        skip: matches
            .get_one::<u32>(&id(side, "skip"))
            .map(|&lines| lines as usize)
            .or(shared.skip),
        quotes: switch("quotes", "no-quotes").or(shared.quotes),
        encoding: matches.get_one::<String>(&id(side, "encoding")).cloned().or(shared.encoding),
        ..shared
    }
}

impl<const SIDED: bool> FromArgMatches for LayoutFlags<SIDED> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let shared = read(matches, None, LayoutOptions::default());
        let sides = Sides::new(|side| {
            let key = shared.key.as_ref().map(|key| key.for_side(side));
            let shared = LayoutOptions { key, ..shared.clone() };
            if SIDED { read(matches, Some(side), shared) } else { shared }
        });
        Ok(Self(sides))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

impl<const SIDED: bool> Args for LayoutFlags<SIDED> {
    fn augment_args(mut command: Command) -> Command {
        let ids = |args: &[Arg]| args.iter().map(|arg| arg.get_id().clone()).collect::<Vec<_>>();
        let mut args = definitions(None);
        if SIDED {
            let station_args = definitions(Some(Side::Left));
            command =
                command.group(ArgGroup::new(STATION_GROUP).multiple(true).args(ids(&station_args)));
            args.extend(station_args.into_iter().chain(definitions(Some(Side::Right))));
        }
        command.group(ArgGroup::new(GROUP).multiple(true).args(ids(&args))).args(args)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

//! The flags of `mrjoin enrich`. Those after a `--with` belong to its table.
//!
//! Clap has no such scopes. So the words are cut before each `--with`, and each piece is parsed for
//! its table's flags. The flags of the whole command are gathered from all pieces, and parsed again.

use std::ffi::OsString;

use bstr::ByteSlice;
use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command, FromArgMatches};

use super::flags::{RunFlags, condition, strategy};
use crate::cli::flags::layout::LayoutFlags;
use crate::cli::flags::{KeyFlags, RejectFlags, choice, text};
use crate::{
    Condition, Direction, EnrichOptions, Input, Lookup, Options, OutputFormat, Query, RangeMatch,
    RowLimit, Side, Strategy, Text,
};

pub const EXAMPLES: &str = "\
Example:
  mrjoin enrich flights.csv -o out.csv \\
      --with airlines.csv --on carrier --take 'name as airline' \\
      --with airports.csv --on dest=faa --as dest --take name,lat,lon \\
      --with weather.csv --on origin --asof time_hour --tolerance 3h --take temp

Layout flags and --where belong to the table before them. Key flags before the first --with are for all look-ups.";

const DIRECTIONS: [(Direction, &str); 3] = [
    (Direction::Backward, "The latest value at or before the row's"),
    (Direction::Forward, "The earliest value at or after the row's"),
    (Direction::Nearest, "The closer of those two, or the earlier if they are as close"),
];

/// The flags that only a look-up can have.
const LOOKUP_GROUP: &str = "lookup";

// One piece of the command line. It also gives the help.
#[derive(Args)]
pub struct Piece {
    #[command(flatten)]
    table: TableFlags,
    #[command(flatten)]
    whole: WholeFlags,
}

#[derive(Args)]
#[command(mut_arg("order_by", |flag| flag.hide(true)))]
#[command(mut_arg("columns", |flag| flag.hide(true)))]
#[command(mut_arg("key", |flag| flag.requires("with").help_heading("Look-up").help(
    "The key: names or numbers, each as COL or as COL=TABLE_COL [default: the table's first column; none with --asof or --between]"
)))]
struct TableFlags {
    /// A table to take columns from; may be repeated
    #[arg(long, value_name = "PATH", help_heading = "Look-up")]
    with: Option<OsString>,
    #[command(flatten)]
    lookup: LookupFlags,
    /// Keep only this table's rows with COL =, !=, <, <=, > or >= VALUE; may be repeated
    #[arg(long = "where", value_name = "'COL OP VALUE'", value_parser = condition())]
    conditions: Vec<Condition>,
    #[command(flatten)]
    key_options: KeyFlags,
    #[command(flatten)]
    layout: LayoutFlags<false>,
}

#[derive(Args)]
#[command(next_help_heading = "Look-up")]
#[group(id = LOOKUP_GROUP, requires = "with")]
struct LookupFlags {
    /// The columns to add, as in 'name as airline,lat' [default: all that the table is not matched by]
    #[arg(long, value_name = "LIST", value_parser = text())]
    take: Option<Text>,
    /// Put NAME_ before the new columns [default: the file's stem, before names that clash]
    #[arg(long = "as", value_name = "NAME", value_parser = text())]
    prefix: Option<Text>,
    /// Drop the rows that have no match
    #[arg(long)]
    required: bool,
    /// Write a row for each match, rather than fail at a second one
    #[arg(long)]
    many: bool,
    /// Fail if more rows have no match: a number, or a share such as 2.5%
    #[arg(long, value_name = "N|P%")]
    max_unmatched: Option<RowLimit>,
    /// Match the table's row with the closest number, date or time
    #[arg(long, value_name = "COL[=TABLE_COL]", value_parser = text())]
    asof: Option<Text>,
    /// Where --asof looks [default: backward]
    #[arg(long, requires = "asof", value_parser = choice(&DIRECTIONS), ignore_case = true)]
    direction: Option<Direction>,
    /// How far --asof looks: a number, or a time such as 90s, 15m, 3h or 2d
    #[arg(long, requires = "asof", value_name = "DISTANCE", value_parser = text())]
    tolerance: Option<Text>,
    /// Match the table's row whose period holds the value, ends included; a missing end is open
    #[arg(long, value_name = "COL=FROM..TO", conflicts_with = "asof")]
    #[arg(value_parser = OsStringValueParser::new().try_map(|flag| between(flag.as_encoded_bytes())))]
    between: Option<RangeMatch>,
}

#[derive(Args)]
pub struct WholeFlags {
    /// The table whose rows get the columns: a file, directory, glob, hdfs:// path or -
    #[arg(required = true, help_heading = None)]
    input: Option<OsString>,
    /// The output's columns, in order, as in 'flight,airline as name,dep_*'
    #[arg(long, value_name = "LIST", value_parser = text(), help_heading = "Output")]
    select: Option<Text>,
    /// Columns to leave out of the output
    #[arg(long, value_name = "LIST", value_parser = text(), help_heading = "Output")]
    drop: Option<Text>,
    /// The form of the output [default: the extension of -o, or csv]
    #[arg(long, value_parser = choice(&crate::cli::flags::FORMATS[1..]), ignore_case = true, help_heading = "Output")]
    format: Option<OutputFormat>,
    /// What stands in the new columns of a row with no match [default: nothing]
    #[arg(long, value_name = "STR", value_parser = text(), allow_hyphen_values = true, help_heading = "Output")]
    fill: Option<Text>,
    /// A file, compressed by its extension; a directory of parts with --reducers or another runner [default: stdout]
    #[arg(short, long, value_name = "PATH", help_heading = "Output")]
    pub output: Option<OsString>,
    /// broadcast keeps every look-up table in memory, and reduce none
    #[arg(long, value_parser = strategy(), default_value_t, hide_possible_values = true, help_heading = "Run")]
    strategy: Strategy,
    #[command(flatten)]
    pub rejects: RejectFlags,
    #[command(flatten)]
    pub run: RunFlags,
}

pub struct EnrichFlags {
    pub whole: WholeFlags,
    /// The main table's, and then each look-up's.
    tables: Vec<TableFlags>,
}

pub fn starts_lookup(word: &OsString) -> bool {
    word == "--with" || word.as_encoded_bytes().starts_with(b"--with=")
}

impl EnrichFlags {
    /// `words` follow the subcommand.
    pub fn parse(words: &[OsString]) -> Result<Self, clap::Error> {
        let command = || {
            Command::new("mrjoin enrich")
                .before_help(EXAMPLES)
                .override_usage(USAGE)
                .no_binary_name(true)
        };
        let whole_command = WholeFlags::augment_args(command());
        let mut piece_command =
            Piece::augment_args(command()).mut_arg("input", |it| it.required(false));
        let (mut tables, mut whole_words, mut inputs) = (Vec::new(), Vec::new(), Vec::new());
        // The main table has a piece even if it has no words.
        let first = words.first().is_some_and(starts_lookup).then_some(&[][..]);
        for piece in first.into_iter().chain(words.chunk_by(|_, next| !starts_lookup(next))) {
            let matches = piece_command.try_get_matches_from_mut(piece)?;
            tables.push(TableFlags::from_arg_matches(&matches)?);
            whole_words.extend(flags_given(&whole_command, &matches));
            inputs.extend(matches.get_one::<OsString>("input").cloned());
        }
        let matches = whole_command
            .try_get_matches_from([whole_words, vec!["--".into()], inputs].concat())?;
        Ok(Self { whole: WholeFlags::from_arg_matches(&matches)?, tables })
    }

    pub fn query(&self) -> Query {
        let (whole, main) = (&self.whole, &self.tables[0]);
        let options = EnrichOptions {
            lookups: self.tables[1..].iter().map(TableFlags::lookup).collect(),
            conditions: main.conditions.clone(),
            select: whole.select.clone(),
            drop: whole.drop.clone(),
            format: whole.format,
            fill: whole.fill.clone(),
        };
        let input = Input {
            path: whole.input.clone().unwrap_or_default(),
            layout: main.layout.options(Side::Left),
        };
        Query {
            key_options: main.key_options.options(),
            max_bad_rows: whole.rejects.max_bad_rows.unwrap_or(0),
            ..Query::enrich(input, options)
        }
    }

    pub fn options(&self) -> Options {
        Options { strategy: self.whole.strategy, ..self.whole.run.options() }
    }
}

pub const USAGE: &str =
    "mrjoin enrich [OPTIONS] <INPUT> --with <PATH> [LOOK-UP OPTIONS] [--with <PATH> ...]";

/// The flags of `command` that `matches` got from the user, as words again.
fn flags_given(command: &Command, matches: &ArgMatches) -> Vec<OsString> {
    let mut words = Vec::new();
    for flag in command.get_arguments().filter(|flag| !flag.is_positional()) {
        let id = flag.get_id().as_str();
        if matches.value_source(id) != Some(ValueSource::CommandLine) {
            continue;
        }
        let name = flag.get_long().map_or_else(
            || format!("-{}", flag.get_short().unwrap_or('-')),
            |long| format!("--{long}"),
        );
        for value in matches.get_raw(id).into_iter().flatten() {
            let mut word = OsString::from(&name);
            if flag.get_action().takes_values() {
                word.extend(["=".as_ref(), value]);
            }
            words.push(word);
        }
    }
    words
}

impl TableFlags {
    fn lookup(&self) -> Lookup {
        let flags = &self.lookup;
        let as_of = flags.asof.as_ref().map(|flag| {
            let (column, own_column) = flag.split_once_str("=").unwrap_or((flag, flag));
            RangeMatch::AsOf {
                column: column.into(),
                own_column: own_column.into(),
                direction: flags.direction.unwrap_or_default(),
                tolerance: flags.tolerance.clone(),
            }
        });
        Lookup {
            input: Input {
                path: self.with.clone().unwrap_or_default(),
                layout: self.layout.options(Side::Right),
            },
            key: self.layout.options(Side::Left).key,
            key_options: self.key_options.options(),
            range: as_of.or(flags.between.clone()),
            take: flags.take.clone(),
            prefix: flags.prefix.clone(),
            required: flags.required,
            many: flags.many,
            max_unmatched: flags.max_unmatched,
            conditions: self.conditions.clone(),
        }
    }
}

fn between(flag: &[u8]) -> Result<RangeMatch, &'static str> {
    let parts = flag
        .split_once_str("=")
        .and_then(|(column, ends)| Some((column, ends.split_once_str("..")?)));
    let parts =
        parts.filter(|(column, (from, to))| [column, from, to].iter().all(|it| !it.is_empty()));
    let (column, (from, to)) =
        parts.ok_or("give COL=FROM..TO, such as day=valid_from..valid_to")?;
    Ok(RangeMatch::Between { column: column.into(), from: from.into(), to: to.into() })
}

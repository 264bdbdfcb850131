//! A job's arguments, checked once and turned into what its tasks need.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, iter};

use mrjoin_rows::{Context, Result, bail, ensure};
use mrjoin_store::Codec;

use super::input::InputFormat;
use super::order::Order;
use super::paths;
use super::program::ProgramRules;
use super::records::{LineFormat, LineParser};
use super::refusals::{self, NEEDS_JAVA, refusal};
use super::task_log::LogRules;
use crate::args::StreamingJob;
use crate::codecs::{CODEC, COMPRESS, GZIP_CLASS, codec_of};
use crate::key_fields::KeySpec;
use crate::partition::Partitioner;
use crate::settings::{
    COMPARATOR, COMPARATOR_OPTIONS, GROUPING_COMPARATOR, KEY_FIELD_PARTITIONER,
    KEY_FIELD_SEPARATOR, PARTITIONER, PARTITIONER_FIELDS, PARTITIONER_OPTIONS, Settings,
    TEXT_COMPARATOR, is_key_field_comparator,
};

const IDENTITY_REDUCER: &str = "org.apache.hadoop.mapred.lib.IdentityReducer";
/// Part names have five digits.
const MAX_REDUCERS: usize = 100_000;

pub struct JobConfig {
    /// With settings as tasks see them, and without commands that would never run.
    pub args: StreamingJob,
    pub input_format: InputFormat,
    pub output: PathBuf,
    pub output_codec: Codec,
    pub reducers: usize,
    pub partitioner: Partitioner,
    pub order: Order,
    pub shuffle_seed: Option<u64>,
    pub map_output: LineParser,
    /// This and `reduce_output` apply to the combiner as well.
    pub reduce_input: LineFormat,
    pub reduce_output: LineParser,
    /// What stands between key and value in a part file.
    pub output_separator: Vec<u8>,
    pub program_rules: ProgramRules,
}

impl JobConfig {
    pub fn new(mut args: StreamingJob) -> Result<Self> {
        args.settings = as_tasks_see(&args.settings);
        refusals::check(&args)?;
        let reducers = args.reducers()?;
        ensure!(reducers <= MAX_REDUCERS, "{reducers} reducers is more than {MAX_REDUCERS}");
        drop_unused_commands(&mut args, reducers)?;
        if let Some(class) = args.output_format.as_deref() {
            let is_text = class == "org.apache.hadoop.mapred.TextOutputFormat";
            ensure!(is_text, refusal(format_args!("-outputformat {class:?}"), NEEDS_JAVA));
        }

        let settings = &args.settings;
        let (map_output, reduce_output) =
            (line_parser(settings, "map")?, line_parser(settings, "reduce")?);
        let reduce_input = line_format(settings, "reduce")?;
        ensure!(
            args.combiner.is_none()
                || map_output != LineParser::KeyOnly && reduce_output != LineParser::KeyOnly,
            refusal("-combiner with keyonlytext", "a combiner's output is read as a reducer's")
        );
        Ok(Self {
            input_format: InputFormat::new(&args, line_format(settings, "map")?)?,
            output: paths::local(&args.output)?,
            output_codec: output_codec(settings)?,
            reducers,
            partitioner: partitioner(settings)?,
            order: order(settings)?,
            shuffle_seed: settings.number("mrjoin.shuffle.seed")?,
            map_output,
            reduce_input,
            reduce_output,
            output_separator: separator(settings, "mapreduce.output.textoutputformat.separator"),
            program_rules: program_rules(settings)?,
            args,
        })
    }
}

/// Settings reach tasks through a file that drops empty values, and `${name}` is then expanded.
fn as_tasks_see(given: &Settings) -> Settings {
    const MAX_SUBSTITUTIONS: usize = 20;
    let look_up = |name: &str| match name.strip_prefix("env.") {
        Some(variable) => env::var(variable).ok(),
        None if name == "user.name" => env::var("USER").ok(),
        None => given.get(name).map(String::from),
    };
    let substitute_first = |value: &String| {
        let (before, rest) = value.split_once("${")?;
        let (name, after) = rest.split_once('}')?;
        Some(format!("{before}{}{after}", look_up(name)?))
    };
    let mut settings = Settings::default();
    for (name, value) in given.iter().filter(|(_, value)| !value.is_empty()) {
        let steps = iter::successors(Some(value.to_owned()), substitute_first);
        settings.set(name, steps.take(MAX_SUBSTITUTIONS).last().unwrap_or_default());
    }
    settings
}

fn drop_unused_commands(args: &mut StreamingJob, reducers: usize) -> Result<()> {
    ensure!(
        args.mapper.is_some(),
        refusal("a job without -mapper", "add -mapper cat to pass lines on")
    );
    if reducers == 0 {
        (args.combiner, args.reducer) = (None, None);
    }
    args.reducer.take_if(|reducer| reducer == IDENTITY_REDUCER);
    if args.reducer.as_ref().is_some_and(|reducer| reducer.eq_ignore_ascii_case("aggregate")) {
        bail!(refusal("-reducer aggregate", NEEDS_JAVA));
    }
    Ok(())
}

fn separator(settings: &Settings, name: &str) -> Vec<u8> {
    settings.get(name).unwrap_or("\t").into()
}

/// Whether a direction such as `map.output` is `keyonlytext` rather than `text`.
fn is_key_only(settings: &Settings, direction: &str) -> Result<bool> {
    let name = format!("stream.{direction}");
    match settings.get(&name).map(str::to_ascii_lowercase).as_deref() {
        Some(kind @ ("rawbytes" | "typedbytes")) => {
            Err(refusal(format_args!("{kind} ({name} or -io)"), "use text or keyonlytext"))
        }
        kind => Ok(kind == Some("keyonlytext")),
    }
}

fn line_parser(settings: &Settings, phase: &str) -> Result<LineParser> {
    if is_key_only(settings, &format!("{phase}.output"))? {
        return Ok(LineParser::KeyOnly);
    }
    let count = settings.number(&format!("stream.num.{phase}.output.key.fields"))?;
    let separator = separator(settings, &format!("stream.{phase}.output.field.separator"));
    Ok(LineParser::Fields { count: count.unwrap_or(1).max(1), separator })
}

fn line_format(settings: &Settings, phase: &str) -> Result<LineFormat> {
    if is_key_only(settings, &format!("{phase}.input"))? {
        return Ok(LineFormat::KeyOnly);
    }
    Ok(LineFormat::Separator(separator(settings, &format!("stream.{phase}.input.field.separator"))))
}

fn key_field_separator(settings: &Settings) -> Result<u8> {
    match separator(settings, KEY_FIELD_SEPARATOR)[..] {
        [byte] => Ok(byte),
        _ => Err(refusal(
            format_args!("a {KEY_FIELD_SEPARATOR} of several bytes"),
            "Hadoop misplaces the fields after one, so use a single byte",
        )),
    }
}

fn key_specs(settings: &Settings, name: &'static str) -> Result<Vec<KeySpec>> {
    KeySpec::parse_all(settings.get(name).unwrap_or("")).context(name)
}

fn partitioner(settings: &Settings) -> Result<Partitioner> {
    match settings.get(PARTITIONER).map(str::trim) {
        None | Some("org.apache.hadoop.mapred.lib.HashPartitioner") => Ok(Partitioner::WholeKey),
        Some(KEY_FIELD_PARTITIONER) => {
            let specs = match settings.number(PARTITIONER_FIELDS)? {
                Some(0) => Vec::new(),
                Some(fields) => vec![KeySpec::fields(1, fields)],
                None => key_specs(settings, PARTITIONER_OPTIONS)?,
            };
            Ok(Partitioner::KeyFields { specs, separator: key_field_separator(settings)? })
        }
        Some(class) => Err(refusal(
            format_args!("-partitioner {class:?}"),
            &format!("it has the default and {KEY_FIELD_PARTITIONER}"),
        )),
    }
}

fn order(settings: &Settings) -> Result<Order> {
    // As a grouping comparator either of these compares whole keys, which changes nothing.
    for name in [COMPARATOR, GROUPING_COMPARATOR] {
        if let Some(class) = settings.get(name) {
            ensure!(
                class.trim() == TEXT_COMPARATOR || is_key_field_comparator(class),
                refusal(format_args!("-D {name}={class:?}"), NEEDS_JAVA)
            );
        }
    }
    let has_key_fields = settings.get(COMPARATOR).is_some_and(is_key_field_comparator);
    let specs = if has_key_fields { key_specs(settings, COMPARATOR_OPTIONS)? } else { Vec::new() };
    if specs.is_empty() {
        return Ok(Order::Bytes);
    }
    Ok(Order::KeyFields { specs, separator: key_field_separator(settings)? })
}

fn output_codec(settings: &Settings) -> Result<Codec> {
    if settings.flag(COMPRESS)? != Some(true) {
        return Ok(Codec::Plain);
    }
    let class = settings.get(CODEC).map_or("DefaultCodec", str::trim);
    codec_of(class).ok_or_else(|| {
        refusal(
            format_args!("output compressed by {class:?}"),
            &format!("set {CODEC} to {GZIP_CLASS}, BZip2Codec or ZStandardCodec"),
        )
    })
}

fn program_rules(settings: &Settings) -> Result<ProgramRules> {
    let timeout = settings.number("mapreduce.task.timeout")?.unwrap_or(600_000);
    let prefix = settings.get("stream.stderr.reporter.prefix").unwrap_or("reporter:");
    let max_counters = settings.number("mapreduce.job.counters.max")?.unwrap_or(120);
    Ok(ProgramRules {
        log: LogRules { reporter_prefix: prefix.into(), max_counters },
        timeout: (timeout > 0).then(|| Duration::from_millis(timeout)),
        failing_exit_fails: settings.flag("stream.non.zero.exit.is.failure")?.unwrap_or(true),
    })
}

//! The argument list of `hadoop jar hadoop-streaming.jar`, read as the jar reads it.

use std::ffi::OsStr;
use std::iter::Peekable;

use mrjoin_rows::{Context, Result, bail, ensure};

use crate::settings::{PARTITIONER, REDUCERS, Settings};

const GENERIC: [&str; 8] =
    ["D", "files", "archives", "libjars", "conf", "fs", "jt", "tokenCacheFile"];
const WITH_VALUES: [&str; 4] = ["input", "file", "cacheFile", "cacheArchive"];
#[rustfmt::skip]
const WITH_ONE_VALUE: [&str; 16] = [
    "output", "mapper", "combiner", "reducer", "numReduceTasks", "partitioner", "inputformat",
    "outputformat", "inputreader", "io", "cmdenv", "jobconf", "dfs", "additionalconfspec",
    "mapdebug", "reducedebug",
];
const SWITCHES: [&str; 4] = ["lazyOutput", "verbose", "debug", "background"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StreamingJob {
    /// From `-D`, and from the options that stand for one, such as `-numReduceTasks`.
    pub settings: Settings,
    /// Paths or globs, with comma-separated lists taken apart.
    pub inputs: Vec<String>,
    pub output: String,
    pub mapper: Option<String>,
    pub combiner: Option<String>,
    pub reducer: Option<String>,
    pub input_format: Option<String>,
    pub output_format: Option<String>,
    pub lazy_output: bool,
    /// From `-cmdenv`.
    pub environment: Vec<(String, String)>,
    pub files: Vec<Shipped>,
    pub archives: Vec<Shipped>,
    /// From the old `-file`, which also shortens a command that names the file.
    pub packaged_files: Vec<String>,
    /// The remaining options, by name without the dash, with their values.
    pub others: Vec<(String, String)>,
    /// What Hadoop would silently drop from these arguments.
    pub warnings: Vec<String>,
}

/// A file or archive that appears in each task's working directory.
#[derive(Clone, Debug, PartialEq)]
pub struct Shipped {
    /// A URI or path, with its percent-escapes still in place.
    pub uri: String,
    /// The `#fragment`, if any. Otherwise the file keeps its own name.
    pub link: Option<String>,
}

impl StreamingJob {
    pub fn parse(args: &[impl AsRef<OsStr>]) -> Result<Self> {
        let words = args.iter().map(|arg| {
            let arg = arg.as_ref();
            arg.to_str().with_context(|| format!("{arg:?} is not UTF-8, so Java cannot pass it on"))
        });
        let mut words = words.collect::<Result<Vec<_>>>()?.into_iter().peekable();
        let mut job = Self::default();
        let mut options = generic_options(&mut words)?;
        options.extend(streaming_options(&mut words)?);
        // These three override any -D or -jobconf, so the stable sort moves them to the end.
        options.sort_by_key(|(name, _)| matches!(*name, "numReduceTasks" | "partitioner" | "io"));

        let mut seen = Vec::new();
        for (name, value) in options {
            let repeats = WITH_VALUES.contains(&name)
                || SWITCHES.contains(&name)
                || matches!(name, "D" | "conf" | "cmdenv" | "jobconf");
            if repeats || !seen.contains(&name) {
                job.apply(name, without_quotes(value))?;
                seen.push(name);
            } else {
                job.warnings.push(format!("only the first -{name} counts; {value:?} is dropped"));
            }
        }
        ensure!(!job.inputs.is_empty(), "-input is required");
        ensure!(!job.output.is_empty(), "-output is required");
        if job.reducer.as_deref() == Some("NONE") {
            job.reducer = None;
            job.settings.set(REDUCERS, 0);
        }
        job.reducers()?;
        Ok(job)
    }

    pub fn reducers(&self) -> Result<usize> {
        Ok(self.settings.number::<u32>(REDUCERS)?.unwrap_or(1) as usize)
    }

    fn apply(&mut self, name: &str, value: &str) -> Result<()> {
        match name {
            "D" | "jobconf" => match value.split_once('=') {
                Some((name, value)) => self.settings.set(name.trim(), value),
                None => self.warnings.push(format!("-{name} {value:?} has no = and is dropped")),
            },
            "cmdenv" => {
                for word in value.split(' ').filter(|word| !word.is_empty()) {
                    match word.split_once('=') {
                        Some((name, value)) => self.environment.push((name.into(), value.into())),
                        None => self.warnings.push(format!(
                            "a space ends a -cmdenv value, so {word:?} is dropped from {value:?}"
                        )),
                    }
                }
            }
            "input" => {
                for path in split_paths(value) {
                    ensure!(!path.is_empty(), "-input {value:?} holds an empty path");
                    self.inputs.push(path.into());
                }
            }
            "files" | "cacheFile" => self.files.extend(shipped(name, value)?),
            "archives" | "cacheArchive" => self.archives.extend(shipped(name, value)?),
            "file" => self.packaged_files.push(value.into()),
            "output" => self.output = value.into(),
            "mapper" => self.mapper = Some(value.into()),
            "combiner" => self.combiner = Some(value.into()),
            "reducer" => self.reducer = Some(value.into()),
            "inputformat" => self.input_format = Some(value.into()),
            "outputformat" => self.output_format = Some(value.into()),
            "lazyOutput" => self.lazy_output = true,
            "numReduceTasks" => self.settings.set(REDUCERS, value),
            "partitioner" => self.settings.set(PARTITIONER, value),
            "fs" | "dfs" => self.settings.set("fs.defaultFS", value),
            "io" => {
                for direction in ["map.input", "map.output", "reduce.input", "reduce.output"] {
                    self.settings.set(&format!("stream.{direction}"), value);
                }
            }
            _ => self.others.push((name.into(), value.into())),
        }
        Ok(())
    }
}

type Words<'a> = Peekable<std::vec::IntoIter<&'a str>>;

/// The leading options, which every Hadoop tool takes. The first other word ends them.
fn generic_options<'a>(words: &mut Words<'a>) -> Result<Vec<(&'a str, &'a str)>> {
    let mut options = Vec::new();
    while let Some((name, attached)) = words.peek().and_then(|word| as_generic(word)) {
        words.next();
        let value = attached.or_else(|| words.next_if(|word| as_generic(word).is_none()));
        options.push((name, value.with_context(|| format!("-{name} needs a value"))?));
    }
    Ok(options)
}

/// A generic option's name, and its value if that is part of the same word.
fn as_generic(word: &str) -> Option<(&str, Option<&str>)> {
    let text = option_name(word)?;
    match text.split_once('=') {
        None if GENERIC.contains(&text) => Some((text, None)),
        Some((name, value)) if GENERIC.contains(&name) => Some((name, Some(value))),
        _ => Some(("D", Some(word.strip_prefix("-D")?))),
    }
}

fn streaming_options<'a>(words: &mut Words<'a>) -> Result<Vec<(&'a str, &'a str)>> {
    let known = |word: &'a str| {
        let lists = [&WITH_VALUES[..], &WITH_ONE_VALUE, &SWITCHES];
        option_name(word).filter(|name| lists.iter().any(|list| list.contains(name)))
    };
    let mut options = Vec::new();
    while let Some(word) = words.next() {
        let Some(name) = known(word) else {
            match as_generic(word) {
                Some((name, _)) => bail!("-{name} is a generic option: put it before the others"),
                None if word.starts_with('-') => bail!("{word:?} is not a Streaming option"),
                None => bail!("{word:?} belongs to no option; quote a command that has spaces"),
            }
        };
        if SWITCHES.contains(&name) {
            options.push((name, ""));
            continue;
        }
        let value = words.next_if(|word| known(word).is_none());
        options.push((name, value.with_context(|| format!("-{name} needs a value"))?));
        if WITH_VALUES.contains(&name) {
            while let Some(value) = words.next_if(|word| !word.starts_with('-')) {
                options.push((name, value));
            }
        }
    }
    Ok(options)
}

fn option_name(word: &str) -> Option<&str> {
    word.strip_prefix("--").or_else(|| word.strip_prefix('-'))
}

/// The jar's option parser takes one pair of double quotes off a value that has no others.
fn without_quotes(value: &str) -> &str {
    let inner = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    inner.filter(|inner| !inner.contains('"')).unwrap_or(value)
}

/// Splits at commas, except those of a glob's `{a,b}`.
fn split_paths(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0i32;
    list.split(move |c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c == ',' && depth <= 0
    })
}

fn shipped(option: &str, list: &str) -> Result<Vec<Shipped>> {
    let entries = list.trim_end_matches(',').split(',').map(|entry| {
        let (uri, link) = entry.split_once('#').map_or((entry, None), |(a, b)| (a, Some(b)));
        ensure!(!uri.is_empty(), "-{option} {list:?} holds an empty name");
        let illegal = |c: char| c.is_control() || " \"<>[]\\^`{|}".contains(c);
        if let Some(c) = entry.chars().find(|&c| illegal(c)) {
            bail!("-{option} takes URIs: write the {c:?} in {entry:?} as %{:02X}", u32::from(c));
        }
        Ok(Shipped { uri: uri.into(), link: link.map(Into::into) })
    });
    entries.collect()
}

/// Splits a task's command into words as Hadoop does. There is no shell and no backslash: spaces
/// separate, quotes group, and each quote also ends a word.
pub fn split_command(command: &str) -> Vec<&str> {
    let mut open_quote = None;
    let ends_word = |c: char| match (open_quote, c) {
        (None, '\'' | '"') => open_quote.replace(c).is_none(),
        (None, ' ') => true,
        _ => open_quote.take_if(|quote| *quote == c).is_some(),
    };
    command.split(ends_word).filter(|word| !word.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn parse(line: &str) -> Result<StreamingJob> {
        let words: Vec<_> = line.split(' ').map(|word| word.replace('␣', " ")).collect();
        StreamingJob::parse(&words)
    }

    #[test]
    fn reads_a_full_job() {
        let job = parse(
            "-D mapred.reduce.tasks=9 -Da=b=c -files x,/y/z#w -input a,b{1,2} c --input d \
             -output o -numReduceTasks 3 -jobconf mapreduce.job.reduces=5 -mapper \"m␣-x\" \
             -lazyOutput -cmdenv K=v",
        )
        .unwrap();
        assert_eq!(job.inputs, ["a", "b{1,2}", "c", "d"]);
        assert_eq!(job.reducers().unwrap(), 3);
        assert_eq!(job.settings.get("a"), Some("b=c"));
        assert_eq!(job.files[1], Shipped { uri: "/y/z".into(), link: Some("w".into()) });
        assert_eq!(job.mapper.unwrap(), "m -x");
        assert_eq!(job.environment, [("K".into(), "v".into())]);
        assert!(job.lazy_output && job.warnings.is_empty());
    }

    #[test]
    fn warns_of_what_hadoop_drops() {
        let job = parse("-D bare -files a -files b -input i -output o -cmdenv K=v␣w").unwrap();
        assert_eq!((job.warnings.len(), job.files.len()), (3, 1));
        assert_eq!(job.environment, [("K".into(), "v".into())]);
    }

    #[test]
    fn refuses_what_the_jar_refuses() {
        for (line, cause) in [
            ("-input i -D a=b -output o", "put it before"),
            ("-input i -output o -mapper wc -l", "\"-l\" is not"),
            ("-input i -output o -mapper head 3", "quote a command"),
            ("-input -output o", "-input needs a value"),
            ("-input i", "-output is required"),
            ("-input i,,j -output o", "empty path"),
            ("-files a␣b -input i -output o", "%20"),
            ("-input i -output o -numReduceTasks -1", "whole number"),
        ] {
            let message = parse(line).unwrap_err().to_string();
            assert!(message.contains(cause), "{line}: {message}");
        }
    }

    #[test]
    fn each_quote_ends_a_word() {
        assert_eq!(split_command("a  --x='b c' '' \"d'e\"f"), ["a", "--x=", "b c", "d'e", "f"]);
        assert_eq!(split_command("a\tb c\\ d 'e f"), ["a\tb", "c\\", "d", "e f"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(5),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_arguments_give_a_whole_job_or_an_error(
            before in prop::collection::vec("-D|-files|-D?[a=,#é\" ]{0,4}", 0..3),
            after in prop::collection::vec("-(input|cmdenv|io|file)|[-a=,{}é\"' ]{0,5}", 0..4),
        ) {
            let required = ["-input", "i", "-output", "o"].map(String::from).to_vec();
            if let Ok(job) = StreamingJob::parse(&[before, required, after].concat()) {
                prop_assert_eq!((job.inputs[0].as_str(), job.output.as_str()), ("i", "o"));
                prop_assert!(job.inputs.iter().all(|input| !input.is_empty()));
            }
        }
    }
}

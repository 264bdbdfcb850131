//! A task's inputs and outputs, whether they pass through Java or not.

use std::io::{self, Seek, Write};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use mrjoin_formats::text::blocks::Origin;
use mrjoin_formats::text::feed::TextInput;
use mrjoin_formats::text::open::TextStream;
use mrjoin_plan::job::Job;
use mrjoin_rows::side::Side;
use mrjoin_rows::strings::printable;
use mrjoin_rows::{Context, Error, Result, bail};
use mrjoin_store::reach::through_shell;
use mrjoin_store::stdio::widen;
use mrjoin_store::url::Url;
use mrjoin_store::{InputFile, Kind, Location, PartFile, Prefetch, Reader, Status, part_name};
use mrjoin_streaming::task::Task;

use super::spec::{FileRef, REJECTS_PREFIX, Spec};
use crate::output::ThroughHadoop;
use crate::prepared::open_rows;

/// Everything that a task knows.
pub(super) struct Setting {
    pub spec: Spec,
    pub job: Job,
    pub task: Task,
}

impl Setting {
    fn locate(&self, url: &str) -> Result<Location> {
        match Url::parse(url) {
            Some(url) if self.spec.through_shell.contains(&url.prefix()) => through_shell(url),
            _ => mrjoin_store::hdfs::locate(url.as_ref()),
        }
    }

    pub fn input(&self, file: &FileRef) -> Result<InputFile> {
        let location = self.locate(&file.url)?;
        let status = match file.size {
            Some(size) => Status { kind: Kind::File, size },
            None => location.stat()?.with_context(|| format!("{location} is missing"))?,
        };
        InputFile::new(location, status)
    }

    /// The rows in `bytes`, which are those of `side` from `origin`.
    pub fn rows(&self, side: Side, bytes: Reader, origin: Origin) -> Result<TextStream<'static>> {
        if self.spec.is_prepared[side] {
            return open_rows(bytes, origin.name.to_string());
        }
        TextStream::new(bytes, origin, self.job.layouts[side].encoding.as_deref())
    }

    /// The rows in some ranges of a side's files.
    pub fn feed(&self, side: Side, ranges: Vec<(usize, Range<u64>)>) -> TextInput<'_> {
        let pieces = ranges.into_iter().map(move |(index, range)| {
            let file = self.spec.files[side].get(index).context("the task's list names no file")?;
            let is_whole = range.start == 0 && file.size.is_none_or(|size| range.end >= size);
            let piece = match is_whole {
                true => (0..u64::MAX, Origin::file(&file.name)),
                false => (range.clone(), Origin::split(&file.name, range.start)),
            };
            Ok((self.input(file)?, piece))
        });
        let lead = Prefetch::new(self.spec.threads, self.spec.memory);
        let opened = lead.open_all(pieces, |input, (range, _)| input.open_lines(range.clone()));
        let rows = move |(_, (_, origin), bytes)| self.rows(side, bytes, origin);
        TextInput::new(&self.job.layouts[side], opened.map(move |next| next.and_then(rows)))
    }

    pub fn whole_side(&self, side: Side) -> TextInput<'_> {
        self.feed(
            side,
            (0..self.spec.files[side].len()).map(|index| (index, 0..u64::MAX)).collect(),
        )
    }

    /// Which of a side's files Hadoop is giving this mapper, if any.
    pub fn index_of_split(&self, side: Side) -> Result<Option<usize>> {
        let file =
            self.task.input_file().context("Hadoop did not name this mapper's input file")?;
        let all = Side::BOTH.iter().flat_map(|&side| &self.spec.files[side]);
        let url = best_match(file, all.map(|it| it.url.as_str()))?;
        Ok(self.spec.files[side].iter().position(|it| it.url == url))
    }

    pub fn origin_of_split(&self, side: Side, index: usize) -> Origin {
        Origin::split(&self.spec.files[side][index].name, self.task.split_start())
    }

    pub fn partition(&self) -> Result<usize> {
        let number = self.task.setting("mapreduce.task.partition").and_then(|it| it.parse().ok());
        number.context("Hadoop did not give this task a number")
    }

    /// A file that appears in the job's output if, and only if, Hadoop commits this attempt.
    fn attempt_file(&self, name: &str) -> Result<PartFile> {
        let directory = self.task.setting("mapreduce.task.output.dir");
        let directory =
            directory.context("Hadoop did not give this task a directory for its output")?;
        // Java may have replaced the non-ASCII characters of the output's own path.
        let directory = match directory.rmatch_indices("/_temporary/").nth(1) {
            Some((at, _)) if directory.contains('?') => {
                format!("{}{}", self.spec.output, &directory[at..])
            }
            _ => directory.to_owned(),
        };
        let directory = self.locate(&directory)?;
        directory.create_dir()?;
        PartFile::create(&directory.join(name))
    }

    /// The first message stays, and the task's stderr has this one whatever happens here.
    pub fn leave_last_words(&self, error: &Error) {
        if let Some(Ok(file)) = self.spec.last_words.as_ref().map(|url| self.locate(url)) {
            let _ = file.write(format!("{error}").as_bytes());
        }
    }

    /// Where this task's finished rows go.
    pub fn part(&self, number: usize) -> Result<Part> {
        if self.spec.is_direct {
            return Ok(Part::File(self.attempt_file(&(part_name(number) + &self.spec.extension))?));
        }
        Ok(Part::Stdout(ThroughHadoop::new(stdout()?, &self.task, &self.job.output_options)?))
    }
}

/// Unbuffered: the standard library's own stdout searches each write for a line end.
pub(super) fn stdout() -> Result<Box<dyn Write + Send>> {
    widen(io::stdout());
    let stream = Location::local("-");
    Ok(stream.file_system.create(&stream.path)?)
}

pub(super) enum Part {
    File(PartFile),
    Stdout(ThroughHadoop<Box<dyn Write + Send>>),
}

impl Part {
    pub fn writer(&mut self) -> &mut (dyn Write + Send) {
        match self {
            Self::File(file) => file,
            Self::Stdout(stdout) => stdout,
        }
    }

    pub fn finish(self) -> Result<()> {
        if let Self::File(file) = self { file.finish() } else { Ok(()) }
    }
}

/// Holds a task's malformed rows until it ends. Most tasks have none, and make no file.
#[derive(Default)]
pub(super) struct RejectedRows {
    spool: std::sync::OnceLock<std::fs::File>,
    /// Set while reading rows that another task accounts for.
    pub is_muted: AtomicBool,
}

impl Write for &RejectedRows {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.is_muted.load(Ordering::Relaxed) {
            return Ok(bytes.len());
        }
        match self.spool.get() {
            Some(mut spool) => spool.write(bytes),
            None => {
                tempfile::tempfile().and_then(|file| self.spool.get_or_init(|| file).write(bytes))
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl RejectedRows {
    pub fn publish(&self, setting: &Setting) -> Result<()> {
        let Some(mut spool) = self.spool.get() else { return Ok(()) };
        let mut file =
            setting.attempt_file(&format!("{REJECTS_PREFIX}{:05}", setting.partition()?))?;
        spool.rewind()?;
        io::copy(&mut spool, &mut file)?;
        file.finish()
    }
}

/// The one of `urls` that Hadoop's `file` names.
fn best_match<'a>(file: &str, urls: impl Iterator<Item = &'a str>) -> Result<&'a str> {
    let wanted = Url::parse(file).with_context(|| format!("{} is not a URL", printable(file)))?;
    let mut candidates: Vec<(&str, Url)> =
        urls.filter_map(|url| Some((url, Url::parse(url)?))).collect();
    // Outside a UTF-8 locale, Java hands over `?` for each character that is not ASCII.
    let degraded = |path: &str| path.replace(|character: char| !character.is_ascii(), "?");
    let is_exact = candidates.iter().any(|(_, url)| url.path == wanted.path);
    candidates.retain(|(_, url)| {
        url.path == wanted.path || (!is_exact && degraded(&url.path) == wanted.path)
    });
    candidates.dedup_by_key(|(text, _)| *text);
    // Hadoop may spell the authority its own way, so that counts only where paths are alike.
    if candidates.len() > 1 {
        candidates.retain(|(_, url)| url.prefix() == wanted.prefix());
    }
    match candidates[..] {
        [(url, _)] => Ok(url),
        [] => bail!(
            "{} is not one of the job's inputs; did a file appear after it began?",
            printable(file)
        ),
        _ => bail!(
            "cannot tell which input {} is; set a UTF-8 LANG on the nodes, or use --io direct",
            printable(file)
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_split_is_matched_by_its_whole_path() {
        let urls = ["file:///station_study/s", "hdfs://a/北京", "hdfs://a/r", "hdfs://b/r"];
        let matched = |file| best_match(file, urls.into_iter()).ok();
        assert_eq!(matched("file:/station_study/s"), Some(urls[0]));
        assert_eq!(matched("hdfs://a:8020/??"), Some(urls[1]));
        assert_eq!(matched("hdfs://b/r"), Some(urls[3]));
        assert_eq!(matched("file:/station_study/s2"), None);
        assert!(best_match("file:/??", ["file:///北京", "file:///天津"].into_iter()).is_err());
    }
}

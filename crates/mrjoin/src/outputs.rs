//! Everything that a run writes: its rows, `--rejects` and `--stats`.
//!
//! Runners only fill drafts. What may be replaced, and when, is decided here for all of them.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::path::PathBuf;

use mrjoin_plan::plan::Plan;
use mrjoin_plan::query::Runner;
use mrjoin_rows::{Context, Result, ensure};
use mrjoin_store::stdio::{Stdout, close_stdout};
use mrjoin_store::{
    FileKind, InputFile, Location, OutputDir, OutputFile, Overwrite, PartFile, REJECTS_FOLDER,
    Status, commit, outputs_collide, part_name, refuse_overlap,
};

use crate::options::Options;

/// Far more than any file of `--stats` holds.
const MOST_STATS_BYTES: u64 = 1 << 20;

/// Where the rows of a query go, and the files that go with them.
pub struct Output<'a> {
    /// The place for the rows.
    pub rows: Target<'a>,
    /// Whether an earlier output may be replaced, once the new one is complete.
    pub overwrite: bool,
    /// A file for the malformed rows. Without it, an output directory keeps them in `_rejects`.
    pub rejects: Option<PathBuf>,
    /// A file for [`Report::to_json`](crate::Report::to_json).
    pub stats: Option<PathBuf>,
}

/// A place for rows.
pub enum Target<'a> {
    /// A file, compressed by its extension, or `-` for stdout. It is a directory of parts for a
    /// prepared table, with [`Options::reducers`], and under any runner but the local one.
    Path(OsString),
    /// Any writer. It gets the rows in large pieces, and so needs no buffer.
    Writer(&'a mut (dyn Write + Send)),
}

impl<'a> Output<'a> {
    /// Writes the rows to a path or URL at which there is nothing yet.
    pub fn path(path: impl Into<OsString>) -> Self {
        Self { rows: Target::Path(path.into()), overwrite: false, rejects: None, stats: None }
    }

    /// Writes the rows to `writer`.
    pub fn writer(writer: &'a mut (dyn Write + Send)) -> Self {
        Self { rows: Target::Writer(writer), ..Self::path("") }
    }
}

impl Target<'_> {
    pub(crate) fn path(&self) -> Option<&OsStr> {
        if let Self::Path(path) = self { Some(path) } else { None }
    }
}

pub(crate) enum Rows<'a> {
    Stdout(Stdout),
    Writer(&'a mut (dyn Write + Send)),
    File(OutputFile),
    Directory(OutputDir),
}

/// [`Rows`] as a runner sees them.
pub(crate) enum Place<'a> {
    Stream(&'a mut (dyn Write + Send)),
    Directory(&'a OutputDir),
}

impl Rows<'_> {
    pub fn directory(&self) -> Option<&OutputDir> {
        if let Self::Directory(directory) = self { Some(directory) } else { None }
    }

    pub fn place(&mut self) -> Place<'_> {
        match self {
            Self::Stdout(stdout) => Place::Stream(stdout),
            Self::Writer(writer) => Place::Stream(*writer),
            Self::File(file) => Place::Stream(file),
            Self::Directory(directory) => Place::Directory(directory),
        }
    }
}

pub(crate) struct Outputs<'a> {
    pub rows: Rows<'a>,
    stats: Option<(Location, OutputFile)>,
    /// The file of `--rejects`.
    named_rejects: Option<OutputFile>,
    /// Without that flag, the file for malformed rows in an output directory.
    kept_rejects: Option<PartFile>,
    allows_rejects: bool,
    overwrite: bool,
}

impl<'a> Outputs<'a> {
    /// Fails if one of them would replace an input, another of them, or what no job wrote.
    /// `location` is that of the rows, unless they go to a stream.
    pub fn create(
        output: Output<'a>,
        location: Option<&Location>,
        plan: &Plan,
        options: &Options,
        inputs: &[InputFile],
    ) -> Result<Self> {
        let (is_table, is_local) =
            (plan.last().output_options().is_some(), options.runner == Runner::Local);
        if location.is_none() {
            ensure!(is_table, Usage: "a prepared dataset is a directory of parts; name it with -o");
            ensure!(!is_local || options.reducers.is_none(), Usage: "--reducers writes a directory of parts; name it with -o");
        }
        let locate = |path: &Option<PathBuf>| {
            path.as_ref().map(|path| mrjoin_store::locate(path.as_os_str())).transpose()
        };
        let (stats, rejects) = (locate(&output.stats)?, locate(&output.rejects)?);
        let stdout = Location::local("-");
        let rows = output.rows.path().map(|_| location.unwrap_or(&stdout));
        check_places(rows, [("--stats", &stats), ("--rejects", &rejects)], inputs)?;
        let overwrite = output.overwrite;

        let mut stats_file = None;
        if let Some(location) = stats {
            check_stats(&location, overwrite)?;
            let file = OutputFile::create(&location, Overwrite::File)?;
            stats_file = Some((location, file));
        }
        let may_replace = if overwrite { Overwrite::File } else { Overwrite::Nothing };
        let named_rejects = rejects.map(|it| OutputFile::create(&it, may_replace)).transpose()?;
        let rows = match (output.rows, location) {
            (Target::Writer(writer), _) => Rows::Writer(writer),
            (_, None) => Rows::Stdout(Stdout::open()),
            // Hadoop insists on making a job's directory itself.
            (_, Some(location)) if !is_local => {
                Rows::Directory(OutputDir::reserve(location, overwrite)?)
            }
            (_, Some(location)) if is_table && options.reducers.is_none() => {
                Rows::File(OutputFile::create(location, overwrite)?)
            }
            (_, Some(location)) => Rows::Directory(OutputDir::create(location, overwrite)?),
        };
        Ok(Self {
            rows,
            stats: stats_file,
            named_rejects,
            kept_rejects: None,
            allows_rejects: plan.max_bad_rows > 0,
            overwrite,
        })
    }

    /// Where the rows go, and where the malformed ones do. Call it once, and after any Streaming job.
    pub fn writers(&mut self) -> Result<(&mut Rows<'a>, Box<dyn Write + Send + '_>)> {
        let rejects: Box<dyn Write + Send> = match (&mut self.named_rejects, &self.rows) {
            (Some(file), _) => Box::new(file),
            (None, Rows::Directory(directory)) if self.allows_rejects => {
                let file = directory.create_file(&format!("{REJECTS_FOLDER}/{}", part_name(0)))?;
                Box::new(self.kept_rejects.insert(file))
            }
            (None, _) => Box::new(io::sink()),
        };
        Ok((&mut self.rows, rejects))
    }

    /// Completes every file, and only then puts the first in its place.
    pub fn commit(self, stats: &str) -> Result<()> {
        if let Some(file) = self.kept_rejects {
            file.finish()?;
        }
        // The rows come first, so that a run which loses the race for them leaves no side file.
        let mut drafts = Vec::new();
        match self.rows {
            Rows::Stdout(_) => close_stdout()?,
            Rows::Writer(writer) => writer.flush().context("cannot write the output")?,
            Rows::File(file) => drafts.extend(file.finish()?),
            Rows::Directory(directory) => drafts.push(directory.finish()?),
        }
        if let Some(file) = self.named_rejects {
            drafts.extend(file.finish()?);
        }
        if let Some((location, mut file)) = self.stats {
            check_stats(&location, self.overwrite)?;
            file.write_all(stats.as_bytes())?;
            drafts.extend(file.finish()?);
        }
        commit(drafts)
    }
}

/// Fails unless each output has a place of its own, apart from the inputs and from the others.
fn check_places(
    rows: Option<&Location>,
    side_files: [(&str, &Option<Location>); 2],
    inputs: &[InputFile],
) -> Result<()> {
    let mut taken = Vec::new();
    match rows {
        Some(stdout) if stdout.is_standard_stream() => taken.push(("stdout", stdout)),
        Some(location) => {
            refuse_overlap(location, inputs)?;
            taken.push(("-o", location));
        }
        None => {}
    }
    for (flag, location) in side_files {
        let Some(location) = location else { continue };
        refuse_overlap(location, inputs)?;
        for &(other_flag, other) in &taken {
            // `--stats -` asks for the counters to follow the rows.
            let follows_rows = other_flag == "stdout" && location.is_standard_stream();
            ensure!(
                follows_rows || !outputs_collide(location, other)?,
                Usage: "one place cannot take more than one output, and {flag} and {other_flag} are \
                 the same or one inside the other; choose another path for {flag}"
            );
        }
        let is_directory =
            location.stat()?.is_some_and(|status| status.kind == FileKind::Directory);
        ensure!(!is_directory, "{flag} {location} is a directory; name a file");
        taken.push((flag, location));
    }
    Ok(())
}

/// Counters can be made again, so they replace earlier counters without `--overwrite`.
fn check_stats(location: &Location, overwrite: bool) -> Result<()> {
    if let Some(status @ Status { kind: FileKind::File, size: 1.. }) = location.stat()? {
        ensure!(
            overwrite || holds_stats(location, status).unwrap_or(false),
            "--stats {location} already exists, and does not hold a join's counters; choose another \
             file or add --overwrite"
        );
    }
    Ok(())
}

fn holds_stats(location: &Location, status: Status) -> Result<bool> {
    let mut json = Vec::new();
    InputFile::new(location.clone(), status)?
        .open()?
        .take(MOST_STATS_BYTES)
        .read_to_end(&mut json)?;
    let stats: serde_json::Value = serde_json::from_slice(&json)?;
    // Of `join`, and of the other commands.
    let has_counts = stats["records"]["read"].is_u64() || stats["read"].is_u64();
    Ok(has_counts && stats["rows_written"].is_u64())
}

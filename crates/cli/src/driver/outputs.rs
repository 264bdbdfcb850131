//! Everything that a run writes: its rows, `--rejects` and `--stats`.
//!
//! Runners only fill drafts. What may be replaced, and when, is decided here for all of them.

use std::io::{self, Read, Write};
use std::path::PathBuf;

use mrjoin_mapreduce::Sink;
use mrjoin_rows::{Result, ensure};
use mrjoin_store::stdio::{Stdout, close_stdout};
use mrjoin_store::{
    InputFile, Kind, Location, OutputDir, OutputFile, Overwrite, PartFile, REJECTS_FOLDER, Status,
    commit, outputs_collide, part_name, refuse_overlap,
};

use super::flags::{RunFlags, Runner};
use crate::cli::exit::usage_error;
use crate::cli::flags::RejectFlags;

/// Far more than any file of `--stats` holds.
const MOST_STATS_BYTES: u64 = 1 << 20;

/// Where the user wants the rows.
#[derive(Clone, Copy)]
pub enum Target<'a> {
    Stdout,
    File(&'a Location),
    Directory(&'a Location),
}

pub enum Rows {
    Stdout(Stdout),
    File(OutputFile),
    Directory(OutputDir),
}

impl Rows {
    pub fn directory(&self) -> Option<&OutputDir> {
        if let Self::Directory(directory) = self { Some(directory) } else { None }
    }

    pub fn sink(&mut self) -> Sink<'_> {
        match self {
            Self::Stdout(stdout) => Sink::Stream(stdout),
            Self::File(file) => Sink::Stream(file),
            Self::Directory(directory) => Sink::Directory(directory),
        }
    }
}

pub struct Outputs {
    pub rows: Rows,
    stats: Option<(Location, OutputFile)>,
    /// The file of `--rejects`.
    named_rejects: Option<OutputFile>,
    /// Without that flag, the file for malformed rows in an output directory.
    kept_rejects: Option<PartFile>,
    allows_rejects: bool,
    overwrite: bool,
}

impl Outputs {
    /// Fails if one of them would replace an input, another of them, or what no job wrote.
    pub fn create(
        target: Target,
        run: &RunFlags,
        reject_flags: &RejectFlags,
        inputs: &[InputFile],
    ) -> Result<Self> {
        let locate = |path: &Option<PathBuf>| {
            path.as_ref().map(|path| mrjoin_store::locate(path.as_os_str())).transpose()
        };
        let (stats, rejects) = (locate(&run.stats)?, locate(&reject_flags.rejects)?);
        check_places(target, [("--stats", &stats), ("--rejects", &rejects)], inputs)?;
        let overwrite = run.overwrite;

        let mut stats_file = None;
        if let Some(location) = stats {
            check_stats(&location, overwrite)?;
            let file = OutputFile::create(&location, Overwrite::File)?;
            stats_file = Some((location, file));
        }
        let may_replace = if overwrite { Overwrite::File } else { Overwrite::Nothing };
        let named_rejects = rejects.map(|it| OutputFile::create(&it, may_replace)).transpose()?;
        let rows = match target {
            Target::Stdout => Rows::Stdout(Stdout::open()?),
            Target::File(location) => Rows::File(OutputFile::create(location, overwrite)?),
            Target::Directory(location) if run.runner == Runner::Local => {
                Rows::Directory(OutputDir::create(location, overwrite)?)
            }
            // Hadoop insists on making a job's directory itself.
            Target::Directory(location) => {
                Rows::Directory(OutputDir::reserve(location, overwrite)?)
            }
        };
        Ok(Self {
            rows,
            stats: stats_file,
            named_rejects,
            kept_rejects: None,
            allows_rejects: reject_flags.max_bad_rows.is_some_and(|limit| limit > 0),
            overwrite,
        })
    }

    /// Where the rows go, and where the malformed ones do. Call it once, and after any Streaming job.
    pub fn writers(&mut self) -> Result<(&mut Rows, Box<dyn Write + Send + '_>)> {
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
    target: Target,
    side_files: [(&str, &Option<Location>); 2],
    inputs: &[InputFile],
) -> Result<()> {
    let stdout = Location::local("-");
    let mut taken = match target {
        Target::Stdout => vec![("stdout", &stdout)],
        Target::File(location) | Target::Directory(location) => {
            refuse_overlap(location, inputs)?;
            vec![("-o", location)]
        }
    };
    for (flag, location) in side_files {
        let Some(location) = location else { continue };
        refuse_overlap(location, inputs)?;
        for &(other_flag, other) in &taken {
            // `--stats -` asks for the counters to follow the rows.
            let follows_rows = other_flag == "stdout" && location.is_standard_stream();
            if !follows_rows && outputs_collide(location, other)? {
                return Err(usage_error(format!(
                    "one place cannot take more than one output, and {flag} and {other_flag} are \
                     the same or one inside the other; choose another path for {flag}"
                )));
            }
        }
        let is_directory = location.stat()?.is_some_and(|status| status.kind == Kind::Directory);
        ensure!(!is_directory, "{flag} {location} is a directory; name a file");
        taken.push((flag, location));
    }
    Ok(())
}

/// Counters can be made again, so they replace earlier counters without `--overwrite`.
fn check_stats(location: &Location, overwrite: bool) -> Result<()> {
    if let Some(status @ Status { kind: Kind::File, size: 1.. }) = location.stat()? {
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
    // Of `join` and of `prepare`.
    let has_counts = stats["records"]["read"].is_u64() || stats["read"].is_u64();
    Ok(has_counts && stats["rows_written"].is_u64())
}

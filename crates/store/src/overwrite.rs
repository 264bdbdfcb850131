//! What an output may take the place of.

use std::ffi::OsStr;

use mrjoin_rows::{Result, bail, ensure};

use crate::unfinished::TEMPORARY;
use crate::{Codec, InputFile, Kind, Location, SUCCESS_MARKER, Status};

/// The folder of an output that holds its malformed rows.
pub const REJECTS_FOLDER: &str = "_rejects";
/// The file in which a prepared dataset describes itself.
const MANIFEST: &str = "_manifest.json";

/// What Hadoop, Spark and this program put after a part's number: formats, and then codecs.
const PART_EXTENSIONS: [&str; 21] = [
    "c000",
    "txt",
    "csv",
    "tsv",
    "json",
    "jsonl",
    "parquet",
    "orc",
    "avro",
    "gz",
    "bz2",
    "zst",
    "zstd",
    "zlib",
    "snappy",
    "lz4",
    "lzo",
    "lzo_deflate",
    "deflate",
    "xz",
    "br",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overwrite {
    Nothing,
    /// A file that a job could have written.
    File,
    /// Such a file, or a directory that holds nothing but a job's files.
    Output,
}

/// From `--overwrite`, for the main output.
impl From<bool> for Overwrite {
    fn from(is_allowed: bool) -> Self {
        if is_allowed { Self::Output } else { Self::Nothing }
    }
}

impl Overwrite {
    /// What is at `location` now, or an error if an output may not take its place.
    pub(crate) fn check(self, location: &Location) -> Result<Option<Kind>> {
        let Some(status) = location.stat()? else { return Ok(None) };
        match (status.kind, self) {
            (Kind::Stream, _) => bail!("{location} is a pipe or a device, not a directory"),
            (_, Self::Nothing) => {
                bail!("{location} already exists; choose another output or add --overwrite")
            }
            (Kind::File, _) => check_file(location, status)?,
            (Kind::Directory, Self::File) => bail!("{location} is a directory; name a file"),
            (Kind::Directory, Self::Output) => {
                if let Some(stranger) = find_stranger(location, false)? {
                    bail!(
                        "{location} is not the output of a job, since it holds {stranger}; \
                         --overwrite will not remove it. Choose another output"
                    );
                }
            }
        }
        Ok(Some(status.kind))
    }
}

/// Rows can be any bytes, so only a format that no job writes shows a file to be someone else's.
fn check_file(location: &Location, status: Status) -> Result<()> {
    // A file that cannot be read shows nothing, and its directory still lets it be replaced.
    let codec = InputFile::new(location.clone(), status).map(|file| file.codec);
    if let Ok(Codec::Foreign(format)) = codec {
        ensure!(
            location.file_system.is_slow(),
            "{location} is not the output of a job, since it is in the {format} format; \
             --overwrite will not replace it. Choose another output"
        );
    }
    Ok(())
}

/// Anything below `directory` that no job wrote. `is_temporary` inside a failed job's leftovers.
fn find_stranger(directory: &Location, is_temporary: bool) -> Result<Option<Location>> {
    let entries = directory.list()?;
    let has_parts = entries.iter().any(|(name, _)| name == SUCCESS_MARKER || is_part(name));
    for (name, status) in entries {
        let entry = directory.join(&name);
        let stranger = match status.map(|status| status.kind) {
            Some(Kind::File) if is_job_file(&name) || (name == MANIFEST && has_parts) => None,
            Some(Kind::Directory) if name == REJECTS_FOLDER => find_stranger(&entry, false)?,
            // Below it, the folders are named for attempts and tasks.
            Some(Kind::Directory) if name == TEMPORARY || is_temporary => {
                find_stranger(&entry, true)?
            }
            _ => Some(entry),
        };
        if stranger.is_some() {
            return Ok(stranger);
        }
    }
    Ok(None)
}

fn is_job_file(name: &OsStr) -> bool {
    let text = name.to_str().unwrap_or_default();
    // Hadoop's local file system keeps a checksum beside each file.
    if let Some(checked) = text.strip_prefix('.').and_then(|rest| rest.strip_suffix(".crc")) {
        return checked == MANIFEST || is_job_file(checked.as_ref());
    }
    text == SUCCESS_MARKER || is_part(name)
}

/// `part-00000`, `part-r-00000.gz`, or Spark's `part-00000-UUID-c000.csv`.
fn is_part(name: &OsStr) -> bool {
    let text = name.to_str().unwrap_or_default();
    let prefixes = ["part-r-", "part-m-", "part-"];
    let Some(rest) = prefixes.iter().find_map(|prefix| text.strip_prefix(prefix)) else {
        return false;
    };
    let mut pieces = rest.split('.');
    let stem = pieces.next().unwrap_or_default();
    let (number, job_id) = stem.split_once('-').unwrap_or((stem, ""));
    let is_uuid =
        job_id.len() >= 36 && job_id.chars().all(|it| it == '-' || it.is_ascii_hexdigit());
    number.len() == 5
        && number.chars().all(|it| it.is_ascii_digit())
        && (stem == number || is_uuid)
        && pieces.all(|extension| PART_EXTENSIONS.contains(&extension))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jobs_files_are_known_by_their_whole_names() {
        for name in [
            "part-00000",
            "part-r-00012.gz",
            "part-00003-0b1c2d3e-aaaa-4bbb-8ccc-0123456789ab-c000.snappy.parquet",
            ".part-00000.crc",
            "._SUCCESS.crc",
        ] {
            assert!(is_job_file(name.as_ref()), "{name}");
        }
        for name in
            ["part-1", "part-20240101.csv", "part-00000.bak", "part-00000-old", "_notes", "a.crc"]
        {
            assert!(!is_job_file(name.as_ref()), "{name}");
        }
    }
}

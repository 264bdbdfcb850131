//! What an output may take the place of.

use mrjoin_rows::{Result, bail};

use crate::job_files::{MANIFEST, REJECTS_FOLDER, SUCCESS_MARKER, TEMPORARY, is_job_file, is_part};
use crate::{Codec, FileKind, InputFile, Location, Status};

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
    pub(crate) fn check(self, location: &Location) -> Result<Option<FileKind>> {
        let Some(status) = location.stat()? else { return Ok(None) };
        match (status.kind, self) {
            (FileKind::Stream, _) => bail!("{location} is a pipe or a device, not a directory"),
            (_, Self::Nothing) => {
                bail!("{location} already exists; choose another output or add --overwrite")
            }
            (FileKind::File, _) => check_file(location, status)?,
            (FileKind::Directory, Self::File) => bail!("{location} is a directory; name a file"),
            (FileKind::Directory, Self::Output) => {
                if let Some(unknown) = find_unknown_entry(location, false)? {
                    bail!(
                        "{location} is not the output of a job, since it holds {unknown}; \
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
    // Without a look at its first bytes, the format is only a guess from the name.
    if !location.capabilities().cheap_requests {
        return Ok(());
    }
    // An unreadable file may still be replaced, as that needs only the rights to its directory.
    let format = match InputFile::new(location.clone(), status).map(|file| file.codec) {
        Ok(Codec::ReadOnly(packing)) => packing.name(),
        Ok(Codec::Foreign(format)) => format,
        _ => return Ok(()),
    };
    bail!(
        "{location} is not the output of a job, since it is in the {format} format; \
         --overwrite will not replace it. Choose another output"
    )
}

/// The first entry below `directory` that no job wrote. `is_temporary` is set inside `_temporary`,
/// which a failed job leaves behind.
fn find_unknown_entry(directory: &Location, is_temporary: bool) -> Result<Option<Location>> {
    let entries = directory.list()?;
    let has_parts = entries.iter().any(|(name, _)| name == SUCCESS_MARKER || is_part(name));
    for (name, status) in entries {
        let entry = directory.join(&name);
        let unknown = match status.map(|status| status.kind) {
            Some(FileKind::File) if is_job_file(&name) || (name == MANIFEST && has_parts) => None,
            Some(FileKind::Directory) if name == REJECTS_FOLDER => {
                find_unknown_entry(&entry, false)?
            }
            // Below it, the folders are named for attempts and tasks.
            Some(FileKind::Directory) if name == TEMPORARY || is_temporary => {
                find_unknown_entry(&entry, true)?
            }
            _ => Some(entry),
        };
        if unknown.is_some() {
            return Ok(unknown);
        }
    }
    Ok(None)
}

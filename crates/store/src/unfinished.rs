//! Recognises data that is still being written, by the marker files that its writers leave.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use mrjoin_rows::{Result, ensure};

use crate::job_files::TEMPORARY;
use crate::{Entries, Location, SUCCESS_MARKER};

/// What `hadoop fs -put`, Chrome and WinSCP add to a file's name until they have written all of it.
const PARTIAL_SUFFIXES: [&str; 3] = ["._COPYING_", ".crdownload", ".filepart"];

/// The name that a file will have once it is whole, if it is still being copied.
pub(crate) fn name_when_copied(name: &OsStr) -> Option<&OsStr> {
    let strip = |suffix: &&str| name.as_bytes().strip_suffix(suffix.as_bytes());
    PARTIAL_SUFFIXES.iter().find_map(strip).map(OsStr::from_bytes)
}

pub(crate) fn refuse_partial_copy(file: &Location) -> Result<()> {
    ensure!(
        file.path.file_name().and_then(name_when_copied).is_none(),
        "{file} is half written: its copy has not finished. Wait for the copy, or remove the file \
         if the copy has failed"
    );
    Ok(())
}

/// Remembers, of the directories that have been looked into, which a job is still writing.
#[derive(Default)]
pub(crate) struct UnfinishedJobs {
    is_unfinished: BTreeMap<PathBuf, bool>,
}

impl UnfinishedJobs {
    /// Lists a directory, and remembers whether a job is still writing it.
    pub fn list(&mut self, directory: &Location) -> Result<Entries> {
        let entries = directory.list()?;
        let holds = |wanted: &str| entries.iter().any(|(name, _)| name == wanted);
        let is_unfinished = holds(TEMPORARY) && !holds(SUCCESS_MARKER);
        self.is_unfinished.insert(directory.path.clone(), is_unfinished);
        Ok(entries)
    }

    /// Fails if a job may still add files to `directory`.
    ///
    /// A job leaves its markers at the top of its output. So besides `directory`, this looks at
    /// those above it that have been listed, and at the parent of each partition (`day=1`).
    pub fn refuse_files_in(&mut self, directory: &Location) -> Result<()> {
        let (mut directory, mut must_look) = (directory.clone(), true);
        loop {
            if must_look && !self.is_unfinished.contains_key(&directory.path) {
                let is_unfinished = directory.join(TEMPORARY).stat()?.is_some()
                    && directory.join(SUCCESS_MARKER).stat()?.is_none();
                self.is_unfinished.insert(directory.path.clone(), is_unfinished);
            }
            ensure!(
                self.is_unfinished.get(&directory.path) != Some(&true),
                "{directory} is the output of a job that has not finished: it holds {TEMPORARY} \
                 and no {SUCCESS_MARKER}. Wait for the job, or run it again if it has failed"
            );
            let Some(name) = directory.path.file_name() else { return Ok(()) };
            must_look = name.as_bytes().contains(&b'=');
            directory = directory.parent();
        }
    }
}

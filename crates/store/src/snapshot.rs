//! Notices an input that is replaced, cut or rewritten while it is in use.
//!
//! An input is opened many times: for its layout, for samples, and by each task. Rather than guard
//! each reading, a run takes a snapshot before the first and checks it after the last.

use std::collections::BTreeMap;

use mrjoin_rows::{Context, Result, ensure};

use crate::{InputFile, Location, Version};

/// The versions that some inputs had at one time.
#[derive(Clone, Default)]
pub struct Snapshot {
    versions: Vec<(Location, Option<Version>)>,
}

impl Snapshot {
    /// Take it before any of `inputs` is read.
    pub fn take(inputs: &[InputFile]) -> Result<Self> {
        let mut snapshot = Self::default();
        for InputFile { location, size, .. } in inputs {
            let version = if location.capabilities().cheap_requests {
                version_of(location)?
            } else {
                size.map(Version::of_size)
            };
            // The listing came earlier, and the ranges of the tasks are cut from its sizes.
            let is_as_listed = size.is_none() || *size == version.map(|it| it.size);
            ensure!(is_as_listed, changed(location));
            snapshot.versions.push((location.clone(), version));
        }
        Ok(snapshot)
    }

    pub fn extend(&mut self, other: Self) {
        self.versions.extend(other.versions);
    }

    /// Fails if an input is not what it was.
    pub fn check(&self) -> Result<()> {
        // Where asking about each file is costly, one listing answers for a whole directory.
        let mut listings = BTreeMap::new();
        for (file, earlier) in &self.versions {
            let version = if file.capabilities().cheap_requests {
                version_of(file)?
            } else {
                let directory = file.parent();
                let key = directory.to_string();
                if !listings.contains_key(&key) {
                    listings.insert(key.clone(), BTreeMap::from_iter(directory.list()?));
                }
                let listed = listings[&key].get(file.path.file_name().unwrap_or_default());
                listed.copied().flatten().map(|status| Version::of_size(status.size))
            };
            ensure!(version == *earlier, changed(file));
        }
        Ok(())
    }

    /// Passes on the outcome of reading the inputs, unless one has changed. A change comes first,
    /// since it is the likely cause of any other error.
    pub fn check_after<T>(&self, outcome: Result<T>) -> Result<T> {
        match (self.check(), outcome) {
            (Err(unreachable), Err(error)) if unreachable.io_kind().is_some() => Err(error),
            (checked, outcome) => checked.and(outcome),
        }
    }
}

fn version_of(file: &Location) -> Result<Option<Version>> {
    file.store.version(&file.path).with_context(|| format!("cannot reach {file}"))
}

fn changed(file: &Location) -> String {
    format!(
        "{file} changed while it was being read, so its rows may be of two versions; run again \
         when nothing is writing to it, or on a copy"
    )
}

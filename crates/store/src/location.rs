//! A path together with the store that it is in.

use std::fmt;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mrjoin_rows::strings::printable;
use mrjoin_rows::{Context, Result};

use crate::local::LocalStore;
use crate::{Capabilities, Entries, FileId, FileKind, Status, Store};

#[derive(Clone)]
pub struct Location {
    pub store: Arc<dyn Store>,
    pub path: PathBuf,
}

impl Location {
    pub fn new(store: Arc<dyn Store>, path: impl Into<PathBuf>) -> Self {
        Self { store, path: path.into() }
    }

    pub fn local(path: impl Into<PathBuf>) -> Self {
        Self::new(Arc::new(LocalStore), path)
    }

    pub fn is_local(&self) -> bool {
        self.store.url_prefix().is_empty()
    }

    pub fn capabilities(&self) -> Capabilities {
        self.store.capabilities()
    }

    /// What all the names of this file share, if it exists and its store can tell. `-` is stdin.
    pub fn identity(&self) -> Option<FileId> {
        self.store.identity(&self.path)
    }

    /// Whether this is `-`: stdin as an input, stdout as an output.
    pub fn is_standard_stream(&self) -> bool {
        self.is_local() && self.path.as_os_str() == "-"
    }

    /// Another path in the same store.
    pub fn with_path(&self, path: impl Into<PathBuf>) -> Self {
        Self::new(Arc::clone(&self.store), path)
    }

    pub fn join(&self, name: impl AsRef<Path>) -> Self {
        self.with_path(self.path.join(name))
    }

    /// The directory that holds this; the root is its own parent.
    pub fn parent(&self) -> Self {
        match self.path.parent() {
            Some(parent) if parent.as_os_str().is_empty() => self.with_path("."),
            parent => self.with_path(parent.unwrap_or(&self.path)),
        }
    }

    /// The same place by its absolute path, with every link followed.
    pub fn resolve(&self) -> Result<Self> {
        let path = self.store.resolve(&self.path);
        Ok(self.with_path(path.with_context(|| format!("cannot reach {self}"))?))
    }

    /// `None` if nothing is there.
    pub fn stat(&self) -> Result<Option<Status>> {
        self.store.stat(&self.path).with_context(|| format!("cannot reach {self}"))
    }

    /// Whether a pipe or a device is there.
    pub(crate) fn is_stream(&self) -> Result<bool> {
        Ok(self.stat()?.is_some_and(|status| status.kind == FileKind::Stream))
    }

    /// The entries of a directory, in byte order of their names.
    pub fn list(&self) -> Result<Entries> {
        let entries = self.store.list(&self.path);
        let mut entries = entries.with_context(|| format!("cannot list {self}"))?;
        entries.sort_by(|left, right| left.0.cmp(&right.0));
        Ok(entries)
    }

    /// All the stored bytes of a small file.
    pub fn read(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let file = self.store.open(&self.path, 0);
        file.and_then(|mut file| file.read_to_end(&mut bytes))
            .with_context(|| format!("cannot read {self}"))?;
        Ok(bytes)
    }

    /// Stores a small new file, uncompressed whatever its name.
    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        let file = self.store.create(&self.path);
        file.and_then(|mut file| file.write_all(bytes).and_then(|()| file.close()))
            .with_context(|| format!("cannot write {self}"))
    }

    pub fn create_dir(&self) -> Result<()> {
        self.store.create_dir(&self.path).with_context(|| format!("cannot create {self}"))
    }

    /// Moves this to a free name in the same store.
    pub fn rename(&self, to: &Self) -> Result<()> {
        let moved = self.store.rename(&self.path, &to.path);
        moved.with_context(|| format!("cannot move {self} to {to}"))
    }

    pub fn remove(&self) -> Result<()> {
        self.store.remove(&self.path).with_context(|| format!("cannot remove {self}"))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_standard_stream() {
            return formatter.pad("stdin");
        }
        let url = format!("{}{}", self.store.url_prefix(), self.path.display());
        formatter.pad(&printable(&url))
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl PartialEq for Location {
    fn eq(&self, other: &Self) -> bool {
        self.path == other.path && self.store.url_prefix() == other.store.url_prefix()
    }
}

impl Eq for Location {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_start_a_line_or_an_escape() {
        let shown = Location::local("北京\nreporter:status:x\x1b[2J").to_string();
        assert_eq!(shown, "北京\\nreporter:status:x\\u{1b}[2J");
    }
}

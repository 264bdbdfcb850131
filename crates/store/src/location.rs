//! A path together with the file system that it is on.

use std::ffi::OsString;
use std::fmt;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mrjoin_rows::strings::printable;
use mrjoin_rows::{Context, Result};

use crate::local::LocalFileSystem;
use crate::{FileSystem, Status};

#[derive(Clone)]
pub struct Location {
    pub file_system: Arc<dyn FileSystem>,
    pub path: PathBuf,
}

impl Location {
    pub fn new(file_system: Arc<dyn FileSystem>, path: impl Into<PathBuf>) -> Self {
        Self { file_system, path: path.into() }
    }

    pub fn local(path: impl Into<PathBuf>) -> Self {
        Self::new(Arc::new(LocalFileSystem), path)
    }

    pub fn is_local(&self) -> bool {
        self.file_system.url_prefix().is_empty()
    }

    /// Whether this is `-`: stdin as an input, stdout as an output.
    pub fn is_standard_stream(&self) -> bool {
        self.is_local() && self.path.as_os_str() == "-"
    }

    /// Another path on the same file system.
    pub fn with_path(&self, path: impl Into<PathBuf>) -> Self {
        Self::new(Arc::clone(&self.file_system), path)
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
        let path = self.file_system.resolve(&self.path);
        Ok(self.with_path(path.with_context(|| format!("cannot reach {self}"))?))
    }

    /// `None` if nothing is there.
    pub fn stat(&self) -> Result<Option<Status>> {
        self.file_system.stat(&self.path).with_context(|| format!("cannot reach {self}"))
    }

    /// The entries of a directory, in byte order of their names.
    pub fn list(&self) -> Result<Vec<(OsString, Option<Status>)>> {
        let entries = self.file_system.list(&self.path);
        let mut entries = entries.with_context(|| format!("cannot list {self}"))?;
        entries.sort_by(|left, right| left.0.cmp(&right.0));
        Ok(entries)
    }

    /// All the stored bytes of a small file.
    pub fn read(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let file = self.file_system.open(&self.path, 0);
        file.and_then(|mut file| file.read_to_end(&mut bytes))
            .with_context(|| format!("cannot read {self}"))?;
        Ok(bytes)
    }

    /// Stores a small new file, uncompressed whatever its name.
    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        let file = self.file_system.create(&self.path);
        file.and_then(|mut file| file.write_all(bytes).and_then(|()| file.close()))
            .with_context(|| format!("cannot write {self}"))
    }

    pub fn create_dir(&self) -> Result<()> {
        self.file_system.create_dir(&self.path).with_context(|| format!("cannot create {self}"))
    }

    /// Moves this to a free name on the same file system.
    pub fn rename(&self, to: &Self) -> Result<()> {
        let moved = self.file_system.rename(&self.path, &to.path);
        moved.with_context(|| format!("cannot move {self} to {to}"))
    }

    pub fn remove(&self) -> Result<()> {
        self.file_system.remove(&self.path).with_context(|| format!("cannot remove {self}"))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_standard_stream() {
            return formatter.pad("stdin");
        }
        let url = format!("{}{}", self.file_system.url_prefix(), self.path.display());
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
        self.path == other.path && self.file_system.url_prefix() == other.file_system.url_prefix()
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

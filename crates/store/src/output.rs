//! Outputs that appear whole or not at all.
//!
//! Each is written as a [`Draft`], which takes the destination's place when it is committed.

use std::io::{self, BufWriter, Write};

use mrjoin_rows::{Context, Result};

use crate::{Codec, Draft, FileKind, FileWriter, Location, Overwrite, SUCCESS_MARKER, commit};

/// Gathers small writes; larger ones pass straight through.
const BUFFER_SIZE: usize = 32 * 1024;

/// The codec of the parts in an output directory, which the directory's own name asks for.
pub fn codec_of_parts(directory: &Location) -> Codec {
    match Codec::from_extension(&directory.path) {
        Codec::ReadOnly(_) | Codec::Foreign(_) => Codec::Plain,
        codec => codec,
    }
}

/// A new file, compressed by its extension, and complete once `finish` has succeeded.
pub struct PartFile {
    file: BufWriter<Box<dyn FileWriter>>,
    shown_as: Location,
}

impl PartFile {
    /// Writes at `location` itself, for callers whose whole directory is committed later.
    pub fn create(location: &Location) -> Result<Self> {
        Self::new(location.store.create(&location.path), location.clone())
    }

    fn new(file: io::Result<Box<dyn FileWriter>>, shown_as: Location) -> Result<Self> {
        let file = file.and_then(|file| Codec::from_extension(&shown_as.path).encode(file));
        let file = file.with_context(|| format!("cannot write {shown_as}"))?;
        Ok(Self { file: BufWriter::with_capacity(BUFFER_SIZE, file), shown_as })
    }

    pub fn finish(self) -> Result<()> {
        let file = self.file.into_inner().map_err(io::IntoInnerError::into_error);
        Ok(file.and_then(|file| file.close()).map_err(|error| named(&self.shown_as, error))?)
    }
}

fn named(location: &Location, error: io::Error) -> io::Error {
    let name = if location.is_standard_stream() { "stdout".into() } else { location.to_string() };
    io::Error::new(error.kind(), format!("cannot write {name}: {error}"))
}

impl Write for PartFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes).map_err(|error| named(&self.shown_as, error))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush().map_err(|error| named(&self.shown_as, error))
    }
}

/// One output file, compressed by its extension. `-`, devices and pipes are written in place.
pub struct OutputFile {
    file: PartFile,
    draft: Option<Draft>,
}

impl OutputFile {
    pub fn create(location: &Location, overwrite: impl Into<Overwrite>) -> Result<Self> {
        if location.is_stream()? {
            return Ok(Self { file: PartFile::create(location)?, draft: None });
        }
        let draft = Draft::create(location, overwrite.into(), FileKind::File)?;
        let file = PartFile::new(draft.start_file(&draft.location), location.clone())?;
        Ok(Self { file, draft: Some(draft) })
    }

    /// Completes the file. A stream leaves nothing to commit.
    pub fn finish(self) -> Result<Option<Draft>> {
        self.file.finish().map(|()| self.draft)
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// A directory of parts.
pub struct OutputDir {
    draft: Draft,
}

impl OutputDir {
    pub fn create(location: &Location, overwrite: bool) -> Result<Self> {
        let output = Self::reserve(location, overwrite)?;
        output.draft().create_dir()?;
        Ok(output)
    }

    /// Like `create`, but leaves it to a job to make the directory [`draft`](Self::draft).
    pub fn reserve(location: &Location, overwrite: bool) -> Result<Self> {
        Ok(Self { draft: Draft::create(location, overwrite.into(), FileKind::Directory)? })
    }

    pub fn destination(&self) -> &Location {
        &self.draft.destination
    }

    /// Where the files are until the commit.
    pub fn draft(&self) -> &Location {
        &self.draft.location
    }

    /// A private directory beside the output, which goes when the output is committed or dropped.
    pub fn scratch(&self) -> &Location {
        self.draft.scratch.location()
    }

    /// Starts a file, which must be finished before the commit. `name` may hold a `/`.
    pub fn create_file(&self, name: &str) -> Result<PartFile> {
        let file = self.draft().join(name);
        if name.contains('/') {
            file.parent().create_dir()?;
        }
        PartFile::new(self.draft.start_file(&file), self.destination().join(name))
    }

    /// Marks the directory as complete.
    pub fn finish(self) -> Result<Draft> {
        let marker = self.draft().join(SUCCESS_MARKER);
        if marker.stat()?.is_none() {
            marker.write(b"")?;
        }
        Ok(self.draft)
    }

    pub fn commit(self) -> Result<()> {
        commit(vec![self.finish()?])
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::{PermissionsExt, symlink};
    use std::path::Path;

    use super::*;
    use crate::part_name;

    fn names(folder: &Path) -> Vec<String> {
        let entries = Location::local(folder).list().unwrap();
        entries.into_iter().map(|(name, _)| name.into_string().unwrap()).collect()
    }

    fn started(path: &Path, text: &str) -> OutputFile {
        let mut file = OutputFile::create(&Location::local(path), true).unwrap();
        file.write_all(text.as_bytes()).unwrap();
        file.flush().unwrap();
        file
    }

    fn committed(file: OutputFile) {
        commit(Vec::from_iter(file.finish().unwrap())).unwrap();
    }

    #[test]
    fn an_earlier_file_is_untouched_until_the_commit() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        fs::write(&path, "old").unwrap();
        assert!(OutputFile::create(&Location::local(&path), false).is_err());
        drop(started(&path, "abandoned"));
        assert_eq!(fs::read(&path).unwrap(), b"old");
        committed(started(&path, "new"));
        assert_eq!(fs::read(&path).unwrap(), b"new");
        assert_eq!(names(folder.path()), ["out"]);
    }

    #[test]
    fn links_and_permissions_survive_an_overwrite() {
        let folder = tempfile::tempdir().unwrap();
        let (link, target) = (folder.path().join("link"), folder.path().join("target"));
        symlink("target", &link).unwrap();
        committed(started(&link, "first"));
        fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
        committed(started(&link, "second"));
        assert!(link.is_symlink());
        assert_eq!(fs::read(&target).unwrap(), b"second");
        assert_eq!(fs::metadata(&target).unwrap().permissions().mode() & 0o777, 0o640);
    }

    #[test]
    fn only_a_directory_that_a_job_wrote_is_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let location = Location::local(folder.path().join("out"));
        for part in [part_name(7), part_name(0)] {
            let output = OutputDir::create(&location, true).unwrap();
            output.create_file(&part).unwrap().finish().unwrap();
            output.commit().unwrap();
            assert_eq!(names(&location.path), [SUCCESS_MARKER, &part]);
        }
        assert_eq!(names(folder.path()), ["out"]);
        fs::write(location.path.join("thesis.tex"), "").unwrap();
        let refusal = OutputDir::create(&location, true).err().unwrap();
        assert!(refusal.to_string().contains("thesis.tex"));
    }
}

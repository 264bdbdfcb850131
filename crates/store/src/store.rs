//! What the rest of the program needs from a place that holds files.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

pub type Reader = Box<dyn Read + Send>;

/// The names in a directory. A link that leads nowhere has no status.
pub type Entries = Vec<(OsString, Option<Status>)>;

/// A value that all the names of one file, pipe or device share: its device and inode numbers.
pub type FileId = (u64, u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    File,
    Directory,
    /// A pipe or a device: read once from its start, and written in place.
    Stream,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    pub kind: FileKind,
    pub size: u64,
}

/// Tells apart the contents that a path has at different times. Only equality has a meaning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Version {
    pub size: u64,
    /// Differs when another file takes the name.
    pub file_id: u64,
    /// When the contents last changed, in any unit.
    pub modified: i128,
    /// When anything about the file last changed. Unlike `modified`, `cp -p` cannot set it back.
    pub changed: i128,
}

impl Version {
    /// All that a listing tells.
    pub(crate) fn of_size(size: u64) -> Self {
        Self { size, ..Self::default() }
    }
}

/// A file being written. Its bytes are stored only once `close` has succeeded, which needs no flush
/// before it.
pub trait FileWriter: Write + Send {
    fn close(self: Box<Self>) -> io::Result<()>;
}

/// What a store can do, so that callers can avoid what it does slowly or not at all. The default
/// is none of these.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Capabilities {
    /// A request about one file costs little, so each file can be asked for its version, or opened
    /// just for a look at its first bytes.
    pub cheap_requests: bool,
    /// Reading from an offset does not read the bytes before it.
    pub ranged_reads: bool,
    /// A directory is renamed in a single step. Object stores copy it file by file.
    pub atomic_rename: bool,
    /// This program reaches the store by itself, so a task can use it without starting a JVM.
    pub native_client: bool,
}

impl Capabilities {
    pub const ALL: Self =
        Self { cheap_requests: true, ranged_reads: true, atomic_rename: true, native_client: true };
}

/// A place that holds files. To add one, implement this and register its scheme in `locate.rs`.
///
/// An error of the kind [`Unsupported`](io::ErrorKind::Unsupported) says that the store's client is
/// at fault rather than the request, so that another client may succeed.
pub trait Store: Send + Sync {
    /// What precedes a path in a URL, such as `hdfs://namenode:8020`. Empty for local files.
    fn url_prefix(&self) -> &str;

    fn capabilities(&self) -> Capabilities;

    /// `None` if nothing is there. Links are followed.
    fn stat(&self, path: &Path) -> io::Result<Option<Status>>;

    /// The names in a directory, in any order.
    fn list(&self, path: &Path) -> io::Result<Entries>;

    /// The stored bytes from `offset` to the end. A failure is an error, never an early end.
    fn open(&self, path: &Path, offset: u64) -> io::Result<Reader>;

    /// Starts a file that does not exist yet, or opens a stream.
    fn create(&self, path: &Path) -> io::Result<Box<dyn FileWriter>>;

    /// Starts a file that does not exist yet, and that will be [synced](Self::sync).
    fn create_for_sync(&self, path: &Path) -> io::Result<Box<dyn FileWriter>> {
        self.create(path)
    }

    /// Makes a directory and its missing parents.
    fn create_dir(&self, path: &Path) -> io::Result<()>;

    /// Makes a directory that only its owner can enter.
    fn create_private_dir(&self, path: &Path) -> io::Result<()>;

    /// Moves a file or directory to a name that is free. If the name is taken, and renames are
    /// atomic, it fails.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// Removes a file or a whole directory. It is no error if nothing is there.
    fn remove(&self, path: &Path) -> io::Result<()>;

    /// Puts one file in another's place in a single step; `false` if there is no such step.
    fn replace_file(&self, _from: &Path, _to: &Path) -> io::Result<bool> {
        Ok(false)
    }

    /// Swaps two files or directories in a single step; `false` if there is no such step.
    fn exchange(&self, _one: &Path, _other: &Path) -> io::Result<bool> {
        Ok(false)
    }

    /// Gives `to` the access rights of `from`, whose place it is to take.
    fn copy_permissions(&self, _from: &Path, _to: &Path) -> io::Result<()> {
        Ok(())
    }

    /// Makes a file, or a directory with all that it holds, survive a power cut.
    fn sync(&self, _path: &Path) -> io::Result<()> {
        Ok(())
    }

    /// Makes the names in a directory survive a power cut.
    fn sync_names(&self, _directory: &Path) -> io::Result<()> {
        Ok(())
    }

    /// `None` if nothing is there, or if it is a pipe or a device.
    fn version(&self, path: &Path) -> io::Result<Option<Version>> {
        Ok(self.stat(path)?.map(|status| Version::of_size(status.size)))
    }

    /// The absolute path with every link followed. The file need not exist.
    fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(path.to_owned())
    }

    /// `None` if nothing is there, or if the store cannot tell when two names are one file.
    fn identity(&self, _path: &Path) -> Option<FileId> {
        None
    }

    /// The contents of a file whose codec this crate lacks, if the store can decode it.
    fn open_decoded(&self, _path: &Path) -> Option<io::Result<Reader>> {
        None
    }
}

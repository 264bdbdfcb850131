//! This machine's files. The path `-` is stdin when read and stdout when written.

use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, ErrorKind, Seek, SeekFrom};
use std::os::fd::AsFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, chown};
use std::path::{self, Path, PathBuf};

use rustix::fs::{Access, CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

use crate::stdout::Stdout;
use crate::{Capabilities, Entries, FileId, FileKind, FileWriter, Reader, Status, Store, Version};

/// Each sync waits for the disk, so beyond this it is quicker to sync the whole file system once.
#[cfg(target_os = "linux")]
const MAX_FILES_TO_SYNC: usize = 256;

pub(crate) struct LocalStore;

impl FileWriter for File {
    fn close(self: Box<Self>) -> io::Result<()> {
        // NFS and quotas may report a failed write only now, and a drop would ignore that.
        Ok(nix::unistd::close(*self)?)
    }
}

fn status(metadata: Metadata) -> Status {
    let kind = match metadata.file_type() {
        kind if kind.is_file() => FileKind::File,
        kind if kind.is_dir() => FileKind::Directory,
        _ => FileKind::Stream,
    };
    Status { kind, size: metadata.len() }
}

/// Whether the path names an open descriptor, which may lead to a file that a shell has opened.
fn is_descriptor(path: &Path) -> bool {
    ["-", "/dev/stdin", "/dev/stdout", "/dev/stderr"].iter().any(|name| path.as_os_str() == *name)
        || ["/dev/fd", "/proc/self/fd"].iter().any(|folder| path.parent() == Some(folder.as_ref()))
}

pub(crate) fn duplicate(descriptor: impl AsFd) -> io::Result<File> {
    Ok(descriptor.as_fd().try_clone_to_owned()?.into())
}

pub(crate) fn file_id(metadata: &Metadata) -> FileId {
    (metadata.dev(), metadata.ino())
}

fn metadata_of_input(path: &Path) -> io::Result<Metadata> {
    match path.to_str() {
        Some("-" | "/dev/stdin") => duplicate(io::stdin())?.metadata(),
        _ => fs::metadata(path),
    }
}

/// `false` if the kernel or the file system lacks the flag, as NFS does.
fn rename_with(from: &Path, to: &Path, flag: RenameFlags) -> io::Result<bool> {
    match renameat_with(CWD, from, CWD, to, flag) {
        Ok(()) => Ok(true),
        // Old container runtimes answer an unknown system call with EPERM.
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP | Errno::PERM) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

/// Some file systems have no way to sync, which is no reason to refuse them an output.
fn unless_unsupported(synced: io::Result<()>) -> io::Result<()> {
    match synced.as_ref().map_err(io::Error::kind) {
        Err(ErrorKind::InvalidInput | ErrorKind::Unsupported) => Ok(()),
        _ => synced,
    }
}

impl Store for LocalStore {
    fn url_prefix(&self) -> &str {
        ""
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::ALL
    }

    fn stat(&self, path: &Path) -> io::Result<Option<Status>> {
        if is_descriptor(path) {
            return Ok(Some(Status { kind: FileKind::Stream, size: 0 }));
        }
        match fs::metadata(path) {
            Ok(metadata) => Ok(Some(status(metadata))),
            Err(error) => match error.kind() {
                ErrorKind::NotFound | ErrorKind::NotADirectory => Ok(None),
                _ => Err(error),
            },
        }
    }

    fn list(&self, path: &Path) -> io::Result<Entries> {
        let describe = |entry: fs::DirEntry| Ok((entry.file_name(), self.stat(&entry.path())?));
        fs::read_dir(path)?.map(|entry| describe(entry?)).collect()
    }

    fn open(&self, path: &Path, offset: u64) -> io::Result<Reader> {
        let mut file = match path.to_str() {
            Some("-" | "/dev/stdin") => duplicate(io::stdin())?,
            _ => File::open(path)?,
        };
        if offset > 0 {
            file.seek(SeekFrom::Start(offset))?;
        }
        Ok(Box::new(file))
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn FileWriter>> {
        let is_stream = self.stat(path)?.is_some_and(|status| status.kind == FileKind::Stream);
        Ok(Box::new(match path.to_str() {
            Some("-") => return Ok(Box::new(Stdout::open())),
            Some("/dev/stdout") => duplicate(io::stdout())?,
            Some("/dev/stderr") => duplicate(io::stderr())?,
            _ if is_stream => File::options().append(true).open(path)?,
            _ => File::create_new(path)?,
        }))
    }

    #[cfg(target_os = "linux")]
    fn create_for_sync(&self, path: &Path) -> io::Result<Box<dyn FileWriter>> {
        Ok(Box::new(crate::write_back::EarlyWriteBack::new(File::create_new(path)?)))
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        fs::create_dir_all(path)
    }

    fn create_private_dir(&self, path: &Path) -> io::Result<()> {
        DirBuilder::new().mode(0o700).create(path)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        if rename_with(from, to, RenameFlags::NOREPLACE)? {
            return Ok(());
        }
        // Without that flag, a hard link is the other call that fails if the name is taken. A
        // directory cannot be linked, but renaming one can replace only an empty directory.
        match fs::hard_link(from, to) {
            Ok(()) => fs::remove_file(from),
            Err(_) if fs::symlink_metadata(to).is_ok() => Err(ErrorKind::AlreadyExists.into()),
            Err(_) => fs::rename(from, to),
        }
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        match fs::symlink_metadata(path) {
            Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path),
            Ok(_) => fs::remove_file(path),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            Err(error) => Err(error),
        }
    }

    fn replace_file(&self, from: &Path, to: &Path) -> io::Result<bool> {
        fs::rename(from, to).map(|()| true)
    }

    fn exchange(&self, one: &Path, other: &Path) -> io::Result<bool> {
        rename_with(one, other, RenameFlags::EXCHANGE)
    }

    fn copy_permissions(&self, from: &Path, to: &Path) -> io::Result<()> {
        let metadata = fs::metadata(from)?;
        if metadata.is_dir() {
            // With such a mode, neither directory could be moved or emptied.
            rustix::fs::access(from, Access::WRITE_OK)?;
        }
        // Only a member may give a file to a group, and only root to another owner.
        let _ = chown(to, None, Some(metadata.gid()));
        fs::set_permissions(to, metadata.permissions())?;
        let _ = chown(to, Some(metadata.uid()), None);
        Ok(())
    }

    fn sync(&self, path: &Path) -> io::Result<()> {
        if !path.is_dir() {
            return unless_unsupported(File::open(path)?.sync_all());
        }
        let entries = fs::read_dir(path)?.collect::<io::Result<Vec<_>>>()?;
        #[cfg(target_os = "linux")]
        if entries.len() > MAX_FILES_TO_SYNC {
            return Ok(rustix::fs::syncfs(File::open(path)?)?);
        }
        for entry in entries {
            self.sync(&entry.path())?;
        }
        self.sync_names(path)
    }

    fn sync_names(&self, directory: &Path) -> io::Result<()> {
        match File::open(directory) {
            // A directory can be open to writers and not to readers.
            Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(()),
            opened => unless_unsupported(opened?.sync_all()),
        }
    }

    fn version(&self, path: &Path) -> io::Result<Option<Version>> {
        let metadata = match metadata_of_input(path) {
            Ok(metadata) if metadata.is_file() => metadata,
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => return Ok(None),
        };
        let time = |seconds, nanoseconds| i128::from(seconds) << 32 | i128::from(nanoseconds);
        // Removing the name of an open file updates its ctime, though its rows stay the same.
        let changed =
            if is_descriptor(path) { 0 } else { time(metadata.ctime(), metadata.ctime_nsec()) };
        Ok(Some(Version {
            size: metadata.len(),
            file_id: metadata.ino(),
            modified: time(metadata.mtime(), metadata.mtime_nsec()),
            changed,
        }))
    }

    fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        let path = path::absolute(path)?;
        match (fs::canonicalize(&path), path.parent(), path.file_name()) {
            (Err(error), Some(parent), Some(name)) if error.kind() == ErrorKind::NotFound => {
                match fs::read_link(&path) {
                    Ok(target) => self.resolve(&parent.join(target)),
                    Err(_) => Ok(self.resolve(parent)?.join(name)),
                }
            }
            (resolved, ..) => resolved,
        }
    }

    fn identity(&self, path: &Path) -> Option<FileId> {
        Some(file_id(&metadata_of_input(path).ok()?))
    }
}

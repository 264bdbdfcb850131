//! The standard streams, without the standard library's line buffering.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use mrjoin_rows::{Context, Result, ensure, error};

use crate::{InputFile, Location, Snapshot};

/// A larger pipe means fewer switches between its two processes. Other files refuse this.
pub fn widen(_stream: impl AsFd) {
    #[cfg(target_os = "linux")]
    let _ = rustix::pipe::fcntl_setpipe_size(_stream, 1 << 20);
}

/// It owns no descriptor, since closing one would use up the error that [`close_stdout`] is for.
pub struct Stdout(io::Stdout);

impl Stdout {
    pub fn open() -> Result<Self> {
        widen(io::stdout());
        Ok(Self(io::stdout()))
    }
}

/// Fails if the file behind stdout has lost a write, which NFS and quotas may tell only on a close.
pub fn close_stdout() -> Result<()> {
    let stdout = Location::local("-");
    let copy = stdout.file_system.create(&stdout.path);
    copy.and_then(|copy| copy.close()).context("cannot write to stdout")
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        rustix::io::write(&self.0, bytes).map_err(|error| match error.kind() {
            ErrorKind::BrokenPipe => error!(ClosedPipe: "stdout was closed").into(),
            _ => error.into(),
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct Stdin {
    file: File,
    /// For a file that the shell has opened, which can change like any other.
    snapshot: Snapshot,
    pub progress: Arc<AtomicU64>,
}

impl Stdin {
    pub fn open() -> Result<Self> {
        refuse_reading(io::stdout(), "stdout", &[InputFile::stdin()])?;
        widen(io::stdin());
        Ok(Self {
            file: io::stdin().as_fd().try_clone_to_owned().context("cannot open stdin")?.into(),
            snapshot: Snapshot::take(&[InputFile::stdin()])?,
            progress: Arc::default(),
        })
    }
}

impl Read for Stdin {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.file.read(buffer)?;
        if read == 0 {
            self.snapshot.check()?;
        }
        self.progress.fetch_add(read as u64, Ordering::Relaxed);
        Ok(read)
    }
}

/// Fails if the open file `output` is among `inputs`, where it would feed on its own rows.
pub fn refuse_reading(output: impl AsFd, name: &str, inputs: &[InputFile]) -> Result<()> {
    let identity = |file: io::Result<Metadata>| {
        file.ok().filter(Metadata::is_file).map(|file| (file.dev(), file.ino()))
    };
    let of_open = |file: BorrowedFd| {
        identity(file.try_clone_to_owned().and_then(|file| File::from(file).metadata()))
    };
    let Some(output) = of_open(output.as_fd()) else { return Ok(()) };
    for input in inputs.iter().filter(|input| input.location.is_local()) {
        let file = match input.location.is_standard_stream() {
            true => of_open(io::stdin().as_fd()),
            false => identity(input.location.path.metadata()),
        };
        ensure!(
            file != Some(output),
            "{name} is the same file as the input {}; choose another output",
            input.location
        );
    }
    Ok(())
}

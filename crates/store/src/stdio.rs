//! The standard streams, without the standard library's buffering.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use mrjoin_rows::{Context, Result, ensure};

use crate::local::{duplicate, file_id};
use crate::pipe::widen;
use crate::{InputFile, Snapshot};

pub use crate::stdout::{Stdout, close_stdout};

pub struct Stdin {
    file: File,
    /// For a file that the shell has opened, which can change like any other.
    snapshot: Snapshot,
    /// The bytes read so far.
    pub progress: Arc<AtomicU64>,
}

impl Stdin {
    pub fn open() -> Result<Self> {
        refuse_reading(io::stdout(), "stdout", &[InputFile::stdin()])?;
        widen(io::stdin());
        Ok(Self {
            file: duplicate(io::stdin()).context("cannot open stdin")?,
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
    // A terminal or a socket can be both read and written, so only a regular file is refused.
    let output = match duplicate(output).and_then(|file| file.metadata()) {
        Ok(metadata) if metadata.is_file() => file_id(&metadata),
        _ => return Ok(()),
    };
    for input in inputs {
        ensure!(
            input.location.identity() != Some(output),
            "{name} is the same file as the input {}; choose another output",
            input.location
        );
    }
    Ok(())
}

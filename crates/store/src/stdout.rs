//! Stdout, without the standard library's line buffering.

use std::io::{self, Write};
use std::os::fd::AsFd;

use mrjoin_rows::{Context, Error, ErrorKind, Result};
use rustix::io::Errno;

use crate::FileWriter;
use crate::pipe::widen;

/// An unbuffered writer, which is also what the local store gives for `-`. Once its reader has
/// gone, a write fails with [`ErrorKind::ClosedPipe`].
///
/// It owns no descriptor, since closing one would use up the error that [`close_stdout`] is for.
pub struct Stdout(io::Stdout);

impl Stdout {
    pub fn open() -> Self {
        widen(io::stdout());
        Self(io::stdout())
    }
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        rustix::io::write(&self.0, bytes).map_err(|errno| match errno {
            Errno::PIPE => {
                Error::from(io::Error::from(errno)).with_kind(ErrorKind::ClosedPipe).into()
            }
            _ => errno.into(),
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl FileWriter for Stdout {
    /// Closes a copy of the descriptor, which reports the same errors and leaves stdout open.
    fn close(self: Box<Self>) -> io::Result<()> {
        Ok(nix::unistd::close(self.0.as_fd().try_clone_to_owned()?)?)
    }
}

/// Fails if the file behind stdout has lost a write, which NFS and quotas may tell only on a close.
pub fn close_stdout() -> Result<()> {
    Box::new(Stdout(io::stdout())).close().context("cannot write to stdout")
}

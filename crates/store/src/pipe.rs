//! Helpers for the pipes between processes.

use std::io::ErrorKind;
use std::os::fd::AsFd;

use mrjoin_rows::Error;

/// The most that Linux grants an ordinary user by default.
const LARGEST_CAPACITY: usize = 1 << 20;

/// Makes a pipe as large as it can be, so that its two processes switch less often.
pub fn widen(stream: impl AsFd) {
    set_capacity(stream, LARGEST_CAPACITY);
}

/// It does nothing if `stream` is not a pipe, or if the system refuses.
pub fn set_capacity(_stream: impl AsFd, _bytes: usize) {
    #[cfg(target_os = "linux")]
    let _ = rustix::pipe::fcntl_setpipe_size(_stream, _bytes);
}

/// Whether a write failed because the pipe's reader had gone.
pub fn is_broken_pipe(error: &Error) -> bool {
    error.io_kind() == Some(ErrorKind::BrokenPipe)
}

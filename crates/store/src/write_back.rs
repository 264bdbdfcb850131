//! Sends a file to the disk while it is being written, so that a later sync has little to wait for.

use std::fs::File;
use std::io::{self, Write};
use std::num::NonZeroU64;

use rustix::fs::{Advice, fadvise};

use crate::FileWriter;

const STEP_BYTES: u64 = 16 << 20;

pub(crate) struct EarlyWriteBack {
    file: File,
    /// The bytes before this offset are on their way to the disk.
    sent: u64,
    written: u64,
}

impl EarlyWriteBack {
    pub fn new(file: File) -> Self {
        Self { file, sent: 0, written: 0 }
    }
}

impl Write for EarlyWriteBack {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = self.file.write(bytes)?;
        self.written += length as u64;
        let waiting = self.written - self.sent;
        if waiting >= STEP_BYTES {
            // On this advice Linux starts to write dirty pages, and does not wait for them. The
            // sync reports any failure.
            let _ = fadvise(&self.file, self.sent, NonZeroU64::new(waiting), Advice::DontNeed);
            self.sent = self.written;
        }
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl FileWriter for EarlyWriteBack {
    fn close(self: Box<Self>) -> io::Result<()> {
        Box::new(self.file).close()
    }
}

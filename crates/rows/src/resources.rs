//! The memory, threads and disk that a piece of work may use.

use std::path::PathBuf;

use crate::cancel::Cancel;

/// What a piece of work may use.
#[derive(Clone, Debug)]
pub struct Resources {
    pub memory: usize,
    pub threads: usize,
    pub temp_dir: PathBuf,
    /// How much input is handled at a time.
    pub block_size: usize,
    pub cancel: Cancel,
}

impl Resources {
    pub fn new(memory: usize, threads: usize) -> Self {
        Self {
            memory,
            threads,
            temp_dir: std::env::temp_dir(),
            // A block, its rows and their output stay in a core's own cache.
            block_size: 256 << 10,
            cancel: Cancel::default(),
        }
    }

    /// How many of the threads can each hold `bytes`; at least one.
    pub fn threads_holding(&self, bytes: usize) -> usize {
        (self.memory / bytes.max(1)).clamp(1, self.threads)
    }
}

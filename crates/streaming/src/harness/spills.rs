//! Map output on disk, waiting for its reducer.

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use mrjoin_rows::pipeline::lock;
use mrjoin_rows::{Context, Result};

use super::lines::BLOCK_SIZE;

/// One nameless file serves every map task and partition, so their number costs no descriptors,
/// and even SIGKILL leaves none of it behind.
pub struct Spills {
    file: File,
    directory: PathBuf,
    length: AtomicU64,
    partitions: Mutex<HashMap<usize, Partition>>,
}

/// Where one partition's lines are.
#[derive(Default)]
pub struct Partition {
    segments: Vec<Range<u64>>,
    pub bytes: u64,
    pub records: u64,
}

/// One partition's share of a spill.
#[derive(Clone, Copy, Default)]
pub struct SpillShare {
    pub bytes: usize,
    pub records: u64,
}

impl Spills {
    pub fn create(directory: &Path) -> Result<Self> {
        let file = tempfile::tempfile_in(directory)
            .with_context(|| format!("cannot make a temporary file in {directory:?}"))?;
        let (length, partitions) = Default::default();
        Ok(Self { file, directory: directory.into(), length, partitions })
    }

    /// Stores `lines`, which hold the share of each partition in turn.
    pub fn add(&self, lines: &[u8], shares: &[SpillShare]) -> Result<()> {
        let mut offset = self.length.fetch_add(lines.len() as u64, Ordering::Relaxed);
        self.file
            .write_all_at(lines, offset)
            .with_context(|| format!("cannot write map output in {:?}", self.directory))?;
        let mut partitions = lock(&self.partitions);
        for (number, share) in shares.iter().enumerate().filter(|(_, share)| share.bytes > 0) {
            let partition = partitions.entry(number).or_default();
            let end = offset + share.bytes as u64;
            partition.segments.push(offset..end);
            partition.bytes += share.bytes as u64;
            partition.records += share.records;
            offset = end;
        }
        Ok(())
    }

    /// `None` if the partition got no record.
    pub fn take(&self, partition: usize) -> Option<Partition> {
        lock(&self.partitions).remove(&partition)
    }

    pub fn copy(&self, partition: &Partition, to: &mut impl Write) -> Result<()> {
        let mut buffer = vec![0; BLOCK_SIZE];
        for segment in &partition.segments {
            for offset in segment.clone().step_by(BLOCK_SIZE) {
                let block = &mut buffer[..(segment.end - offset).min(BLOCK_SIZE as u64) as usize];
                self.file
                    .read_exact_at(block, offset)
                    .with_context(|| format!("cannot read map output in {:?}", self.directory))?;
                to.write_all(block)?;
            }
        }
        Ok(())
    }
}

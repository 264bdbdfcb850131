//! What a run says about itself while it works.

/// A step that a run has made.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Progress<'a> {
    /// The local runner has read this much of its inputs. It says so ten times a second.
    Read {
        /// Bytes as they are stored, before any decompression.
        bytes: u64,
        /// Absent if an input is a pipe.
        total: Option<u64>,
    },
    /// A Streaming job is about to start.
    Starting {
        /// What it does.
        title: &'a str,
        /// Its place among the jobs, from 1.
        number: usize,
        /// How many jobs there are.
        count: usize,
    },
    /// Hadoop has accepted the job under this id.
    Submitted(&'a str),
    /// Hadoop's own measure of the job.
    Advanced {
        /// The percentage of the map phase that is done.
        map: u8,
        /// The percentage of the reduce phase that is done.
        reduce: u8,
    },
    /// The last job has ended. Its rows have yet to be checked and delivered.
    JobsDone,
    /// The jobs failed, and will be run again in a more careful way for this reason.
    Retrying(&'a str),
}

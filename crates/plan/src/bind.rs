//! A job with its columns resolved: what to scan of each side, and how to write the output.

use mrjoin_formats::text::output::Frame;
use mrjoin_formats::text::parse::{ScanSpec, visit_rows};
use mrjoin_rows::Result;
use mrjoin_rows::side::Side;
use mrjoin_rows::template::RowTemplate;

use crate::job::Job;

pub struct BoundJob<'a> {
    pub job: &'a Job,
    pub frame: Frame,
}

impl<'a> BoundJob<'a> {
    pub fn new(job: &'a Job) -> Result<Self> {
        Ok(Self { job, frame: Frame::new(&job.layouts, &job.output_options)? })
    }

    /// The output's first line, or nothing.
    pub fn header(&self) -> &[u8] {
        self.frame.header.bytes()
    }

    pub fn template(&self) -> &RowTemplate {
        &self.frame.template
    }

    /// For a side's keys, and its part of each output row.
    pub fn scan_spec(&self, side: Side) -> ScanSpec<'_> {
        ScanSpec::for_output(side, &self.job.layouts[side], &self.job.key_options, &self.frame)
    }
}

/// Calls `visit` with the key and the row for each of `rows`, as far as they can be read.
pub fn visit_sample(
    job: &Job,
    side: Side,
    rows: &[u8],
    visit: impl FnMut(&[u8], &[u8]),
) -> Result<()> {
    visit_rows(side, &job.layouts[side], &job.key_options, rows, visit)
}

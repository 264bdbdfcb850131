//! The lines of an enrichment, each with many of the engine's stored rows.
//!
//! Those rows mean something only under one job file, so their checksum depends on it. The reducer
//! sorts the rows itself, and takes the lines in any order.

use std::io::Write;

use bstr::ByteSlice;
use mrjoin_engine::memory;
use mrjoin_engine::partitions::bucket_of;
use mrjoin_plan::enrich::job::EnrichJob;
use mrjoin_rows::bytes::Buffer;
use mrjoin_rows::escape::{escape_value, unescape};
use mrjoin_rows::resources::Resources;
use mrjoin_rows::side::Side;
use mrjoin_rows::sink::Sink;
use mrjoin_rows::stored::load_all;
use mrjoin_rows::{Context, Result, ensure};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::packed::{PACKED_LINE_BYTES, STORED_MARK, bucket_digits};
use super::plain::tag;

/// Goes up with any change to the form of stored rows, tuples or labels.
const VERSION: u64 = 1;

/// Makes and checks the checksums of one job's lines.
#[derive(Clone, Copy)]
pub struct Seal(u64);

impl Seal {
    pub fn of(job: &EnrichJob) -> Self {
        Self(xxh3_64_with_seed(
            &serde_json::to_vec(job).expect("a job has only string keys"),
            VERSION,
        ))
    }

    fn checksum(self, rows: &[u8]) -> String {
        format!("{:016x}", xxh3_64_with_seed(rows, self.0))
    }

    /// Replaces what `rows` holds with the stored rows in the `value` of a line.
    pub(crate) fn open(self, value: &[u8], rows: &mut Buffer) -> Result<()> {
        const MISFIT: &str = "the line is damaged, or not of this enrichment; give every command the \
                              same --job, and use one version of them";
        let parts = value.strip_prefix(STORED_MARK).and_then(|rest| rest.split_once_str(":"));
        let (checksum, escaped) = parts.context(MISFIT)?;
        rows.clear();
        unescape(escaped, rows).context(MISFIT)?;
        ensure!(checksum == self.checksum(rows.bytes()).as_bytes(), MISFIT);
        Ok(())
    }
}

/// Takes stored rows, and writes them as lines.
pub struct StoredLines<W> {
    seal: Seal,
    side: Side,
    buckets: Vec<Vec<u8>>,
    line_bytes: usize,
    /// How many lines have been made.
    count: usize,
    lines: Buffer,
    output: W,
}

impl<W: Write> StoredLines<W> {
    pub fn new(seal: Seal, side: Side, buckets: usize, output: W, resources: &Resources) -> Self {
        let line_bytes = PACKED_LINE_BYTES.min(memory::spool(resources.memory) * 4 / buckets);
        Self {
            seal,
            side,
            buckets: vec![Vec::new(); buckets],
            line_bytes,
            count: 0,
            lines: Buffer::default(),
            output,
        }
    }

    fn push_line(&mut self, bucket: usize) -> Result<()> {
        let (digits, tag) = (bucket_digits(self.buckets.len()), char::from(tag(self.side)));
        let (rows, mark) = (&mut self.buckets[bucket], STORED_MARK.as_bstr());
        write!(self.lines, "{bucket:0digits$}\t{tag}\t{mark}{}:", self.seal.checksum(rows))?;
        escape_value(rows, &mut self.lines);
        self.lines.push_byte(b'\n');
        rows.clear();
        rows.shrink_to(2 * self.line_bytes);
        self.count += 1;
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.output.write_all(self.lines.bytes()).context("cannot write the output")?;
        self.lines.clear();
        Ok(())
    }
}

impl<W: Write + Send> Sink for StoredLines<W> {
    fn write(&mut self, _: usize, stored: &[u8]) -> Result<()> {
        let mut start = 0;
        for row in load_all(stored) {
            // Rows that can match nothing may go anywhere, and there may be very many.
            let bucket = match row.key.of(stored) {
                [] => self.count % self.buckets.len(),
                key => bucket_of(key, 0, self.buckets.len()),
            };
            self.buckets[bucket].extend(&stored[start..row.value.end()]);
            start = row.value.end();
            if self.buckets[bucket].len() >= self.line_bytes {
                self.push_line(bucket)?;
            }
        }
        self.flush()
    }

    fn finish(&mut self) -> Result<()> {
        for bucket in 0..self.buckets.len() {
            if !self.buckets[bucket].is_empty() {
                self.push_line(bucket)?;
                self.flush()?;
            }
        }
        Ok(())
    }
}

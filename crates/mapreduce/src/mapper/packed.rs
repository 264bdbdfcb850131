//! Packs rows into a few long lines for each bucket.
//!
//! Each thread scatters a block's rows into buckets of its own. It then waits for its turn and adds
//! them to the shared packer, so that a bucket's rows keep the order of the input.

use std::sync::Mutex;

use mrjoin_engine::memory;
use mrjoin_engine::partitions::HashPartitioner;
use mrjoin_engine::scatter::Scatter;
use mrjoin_formats::text::parse::{OrderEncoding, Payload, ScanSpec};
use mrjoin_plan::bind::BoundInput;
use mrjoin_rows::Result;
use mrjoin_rows::batch::Batch;
use mrjoin_rows::bytes::Buffer;
use mrjoin_rows::counts::RowCounts;
use mrjoin_rows::pipeline::lock;
use mrjoin_rows::resources::Resources;
use mrjoin_rows::scan::{Scanners, scan_in_parallel};
use mrjoin_rows::schema::ranges_of;
use mrjoin_rows::sink::Sink;

use crate::wire::{PACKED_LINE_BYTES, Packing, kept_columns};

/// What all buckets may hold together; many buckets get shorter lines.
const PACKING_BYTES: usize = 48 << 20;

pub fn write_lines<'a, 's>(
    input: &BoundInput<'a>,
    scan: impl FnOnce(ScanSpec<'a>) -> Result<Scanners<'s>>,
    buckets: usize,
    sink: &mut dyn Sink,
    resources: &Resources,
) -> Result<RowCounts> {
    let kept = kept_columns(input);
    let scanners = scan(ScanSpec {
        payload: kept.as_ref().map_or(Payload::Row, |kept| Payload::Fields(ranges_of(kept))),
        order_encoding: OrderEncoding::CheckOnly,
        ..input.spec.clone()
    })?;
    let packing_bytes = PACKING_BYTES.min(memory::packing(resources));
    let packer = Mutex::new(Packer {
        packing: Packing::new(input.spec.side, buckets, kept.as_deref()),
        line_bytes: PACKED_LINE_BYTES.min(packing_bytes / buckets).min(resources.block_size),
        buckets: vec![Vec::new(); buckets],
        lines: Buffer::default(),
        sink,
    });
    let mut workers: Vec<_> = (0..resources.threads).map(|_| Scatter::new(buckets)).collect();
    let counts =
        scan_in_parallel(scanners, &mut workers, &resources.cancel, |scatter, scanner, turn| {
            scanner.decode(turn, &mut |batch| {
                scatter_rows(batch, buckets, scatter);
                Ok(())
            })?;
            turn.wait()?;
            let packer = &mut *lock(&packer);
            scatter.drain(|bucket, rows| packer.add(bucket, rows))
        })?;
    lock(&packer).finish()?;
    Ok(counts)
}

#[inline(never)]
fn scatter_rows(&batch: &Batch, buckets: usize, scatter: &mut Scatter) {
    let partitioner = HashPartitioner { seed: 0, count: buckets };
    scatter.add_batch(
        &partitioner,
        &batch,
        #[inline(always)]
        |row, into| into.push_joined([batch.value(row)], *b"\n"),
    );
}

/// Holds each bucket's rows until they fill a line.
struct Packer<'a> {
    packing: Packing,
    line_bytes: usize,
    buckets: Vec<Vec<u8>>,
    lines: Buffer,
    sink: &'a mut dyn Sink,
}

impl Packer<'_> {
    /// Adds whole rows.
    fn add(&mut self, bucket: usize, rows: &[u8]) -> Result<()> {
        if self.buckets[bucket].len() + rows.len() > self.line_bytes {
            self.empty(bucket)?;
        }
        if rows.len() > self.line_bytes {
            return self.packing.push_line(bucket, rows, &mut self.lines);
        }
        let waiting = &mut self.buckets[bucket];
        if waiting.len() + rows.len() > waiting.capacity() {
            // Doubling would overshoot the line's size, in every bucket at once.
            waiting.reserve_exact(
                (waiting.len() * 2 + rows.len()).min(self.line_bytes) - waiting.len(),
            );
        }
        waiting.extend(rows);
        Ok(())
    }

    /// Makes a line of a bucket's rows, and writes the lines so far if they are many.
    fn empty(&mut self, bucket: usize) -> Result<()> {
        if !self.buckets[bucket].is_empty() {
            self.packing.push_line(bucket, &self.buckets[bucket], &mut self.lines)?;
            self.buckets[bucket].clear();
        }
        if self.lines.len() >= PACKED_LINE_BYTES * 8 {
            self.sink.write(0, self.lines.bytes())?;
            self.lines.clear();
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        for bucket in 0..self.buckets.len() {
            self.empty(bucket)?;
        }
        self.sink.write(0, self.lines.bytes())
    }
}

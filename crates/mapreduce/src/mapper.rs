//! One side's rows to shuffle lines: a line per row, or packed into buckets.

use std::io::Write;
use std::sync::Mutex;

use mrjoin_engine::buckets::Scatter;
use mrjoin_engine::counters::Counters;
use mrjoin_engine::outlet::{Destination, OutputBuffer, RowWriter};
use mrjoin_engine::partitions::buckets_of;
use mrjoin_formats::options::KeyOptions;
use mrjoin_formats::text::layout::Layout;
use mrjoin_formats::text::parse::{Payload, ScanSpec};
use mrjoin_formats::text::rejects::Rejects;
use mrjoin_plan::job::Job;
use mrjoin_plan::plan::MAX_BUCKETS;
use mrjoin_rows::batch::{Batch, Row};
use mrjoin_rows::bytes::{Buffer, Separator};
use mrjoin_rows::counts::RowCounts;
use mrjoin_rows::escape::{escape_key, escape_value, is_plain_key, is_plain_value};
use mrjoin_rows::pipeline::lock;
use mrjoin_rows::resources::Resources;
use mrjoin_rows::scan::{Scanners, scan_in_parallel};
use mrjoin_rows::side::Side;
use mrjoin_rows::{Context, Result, ensure};

use crate::narrow;
use crate::wire::{self, Declaration, Notice, Packing};

pub const DEFAULT_BUCKETS: usize = 512;
/// Long enough that the shuffle's cost per line no longer counts.
const PACKED_LINE_BYTES: usize = 32 << 10;
/// What all buckets may hold together; many buckets get shorter lines.
const PACKING_BYTES: usize = 48 << 20;

pub struct Mapper<'a> {
    pub side: Side,
    pub layout: &'a Layout,
    pub key_options: &'a KeyOptions,
    pub buckets: Option<usize>,
    /// If known, it tells whether rows must all be as wide, and which columns they can do without.
    pub job: Option<&'a Job>,
    /// The number of reducers, where a framework runs the mapper and notices if it dies.
    pub reducers: Option<usize>,
}

/// Whether a line carries its key's spelling, where that is not the key.
#[derive(Clone, Copy, PartialEq)]
pub enum Labels {
    Sent,
    /// For lines whose rows will be parsed again in any case.
    Dropped,
}

impl<'a> Mapper<'a> {
    pub fn for_job(
        job: &'a Job,
        side: Side,
        buckets: Option<usize>,
        reducers: Option<usize>,
    ) -> Self {
        Self {
            side,
            layout: &job.layouts[side],
            key_options: &job.key_options,
            buckets,
            job: Some(job),
            reducers,
        }
    }

    pub fn run<'s>(
        &self,
        scan: impl FnOnce(ScanSpec) -> Result<Scanners<'s>>,
        mut output: impl Write + Send,
        rejects: &Rejects,
        resources: &Resources,
    ) -> Result<RowCounts> {
        ensure!(
            self.buckets.is_none_or(|count| (1..=MAX_BUCKETS).contains(&count)),
            "--pack takes 1 to {MAX_BUCKETS} buckets"
        );
        let (side, confirms) = (self.side, self.reducers.is_none());
        let declaration = Declaration {
            layout: self.layout.clone(),
            key_options: self.key_options.clone(),
            buckets: self.buckets,
            sorted: self.job.is_some_and(|job| job.sorted),
        };
        let needs_saying = !declaration.goes_without_saying();
        let start = Notice::Start { side, declaration: Box::new(declaration), confirms };
        let start = start.lines(self.reducers.unwrap_or(1).max(1));
        let mut declares = needs_saying && self.layout.width.is_some();
        if declares {
            write(&mut output, &start)?;
        }
        let counters = match self.buckets {
            Some(buckets) => self.pack(buckets, scan, &mut output, rejects, resources)?,
            None => {
                let destination = Destination::stream(&mut output);
                self.map_rows(scan, Labels::Sent, &destination, rejects, resources)?
            }
        };
        // A layout that was settled on an empty file counts once rows are read by it.
        if needs_saying && !declares && counters.sides[side].has_data() {
            write(&mut output, &start)?;
            declares = true;
        }
        // All such notices go to one reducer, which applies the limit to their sum.
        if let rows @ 1.. = counters.sides[side].rejected {
            write(&mut output, &Notice::Rejected { rows, limit: rejects.limit() }.lines(1))?;
        }
        if declares && confirms {
            write(&mut output, &Notice::Done { side }.lines(1))?;
        }
        Ok(counters.sides[side])
    }

    fn recipe<'r>(&'r self, carry: Payload<'r>) -> ScanSpec<'r> {
        let Self { side, layout, key_options, job, .. } = *self;
        let fills_table = job.is_some_and(|job| {
            job.output_options.format.is_table() && job.output_options.how.shows(side)
        });
        ScanSpec { side, layout, key_options, carry, fills_table, is_shuffled: false }
    }

    /// A line per row and no notices. A sorter as the `destination` gets each line with its key.
    pub fn map_rows<'s>(
        &self,
        scan: impl FnOnce(ScanSpec) -> Result<Scanners<'s>>,
        labels: Labels,
        destination: &Destination,
        rejects: &Rejects,
        resources: &Resources,
    ) -> Result<Counters> {
        let carry = if wire::carries_rows(self.side, self.layout, self.key_options)? {
            Payload::Row
        } else {
            Payload::Text
        };
        let tag = [b'\t', wire::tag(self.side), b'\t'];
        let has_order = self.key_options.order_by.is_some();
        let staging = || OutputBuffer::new(destination, resources.block_size * 8);
        let mut workers: Vec<_> =
            (0..resources.threads).map(|_| (staging(), Buffer::default())).collect();
        let counts = scan_in_parallel(
            scan(self.recipe(carry))?,
            &mut workers,
            &resources.cancel,
            |(staging, line), scanner, turn| {
                let mut out = RowWriter::new(destination, staging, turn);

                let is_tame = scanner.needs_no_escapes();
                scanner.decode(turn, &mut |batch| {
                    // Keys that are still in the block are their own labels.
                    let has_labels = labels == Labels::Sent
                        && !std::ptr::eq(batch.keys, batch.values)
                        && batch.rows.iter().any(|row| has_own_label(batch, row));
                    if !has_labels && (is_tame || needs_no_escapes(batch)) {
                        return write_plain_lines(batch, tag, has_order, &mut out);
                    }
                    batch.rows.iter().try_for_each(|row| {
                        let has_label = has_labels && has_own_label(batch, row);
                        write_any_line(batch, row, tag, has_order, has_label, line);
                        out.push(batch.key(row), batch.order(row), [line.piece()])
                    })
                })?;
                out.flush()
            },
        )?;
        Ok(self.counters(counts))
    }

    fn pack<'s>(
        &self,
        buckets: usize,
        scan: impl FnOnce(ScanSpec) -> Result<Scanners<'s>>,
        output: impl Write + Send,
        rejects: &Rejects,
        resources: &Resources,
    ) -> Result<Counters> {
        let kept = self.job.map_or(Ok(None), |job| narrow::kept_columns(job, self.side))?;
        let ranges = kept.as_deref().map(narrow::ranges);
        let packing_bytes = PACKING_BYTES.min(resources.working_set(2));
        let packer = Mutex::new(Packer {
            packing: Packing::new(self.side, buckets, kept.as_deref()),
            line_bytes: PACKED_LINE_BYTES.min(packing_bytes / buckets).min(resources.block_size),
            buckets: vec![Vec::new(); buckets],
            lines: Buffer::default(),
            output,
        });
        let mut workers: Vec<_> = (0..resources.threads).map(|_| Scatter::new(buckets)).collect();

        let counts = scan_in_parallel(
            scan(self.recipe(Payload::Packed(ranges.as_deref())))?,
            &mut workers,
            &resources.cancel,
            |scatter, scanner, turn| {
                scanner.decode(turn, &mut |batch| {
                    scatter_rows(batch, buckets, scatter);
                    Ok(())
                })?;
                turn.wait()?;
                let packer = &mut *lock(&packer);
                scatter.drain(|bucket, rows| packer.add(bucket, rows))
            },
        )?;
        lock(&packer).finish()?;
        Ok(self.counters(counts))
    }

    fn counters(&self, counts: RowCounts) -> Counters {
        let mut counters = Counters::default();
        counters.sides[self.side] = counts;
        counters
    }
}

#[inline(never)]
fn needs_no_escapes(&batch: &Batch) -> bool {
    batch.rows.iter().all(|row| is_plain_key(batch.key(row)) && is_plain_value(batch.value(row)))
}

#[inline(never)]
fn write_plain_lines(
    &batch: &Batch,
    tag: [u8; 3],
    has_order: bool,
    out: &mut RowWriter,
) -> Result<()> {
    let [tag, tab, end] =
        [&tag[..], b"\t", b"\n"].map(|bytes| Separator::new(bytes).expect("each is short"));
    let rows = batch.rows.iter();
    let sorting = rows.clone().map(|row| (batch.key(row), batch.order(row)));
    if has_order {
        return out.push_rows(
            sorting,
            rows.map(|row| [batch.key(row), batch.order(row), batch.value(row)]),
            [tag, tab, end],
        );
    }
    out.push_rows(sorting, rows.map(|row| [batch.key(row), batch.value(row)]), [tag, end])
}

#[inline(never)]
fn scatter_rows(&batch: &Batch, buckets: usize, scatter: &mut Scatter) {
    for (row, bucket) in batch.rows.iter().zip(buckets_of(&batch, 0, buckets)) {
        scatter.bucket(bucket as usize).push_joined([batch.value(row)], *b"\n");
    }
}

fn has_own_label(batch: &Batch, row: &Row) -> bool {
    row.label != row.key && !batch.label(row).equals(batch.key(row))
}

fn write_any_line(
    batch: &Batch,
    row: &Row,
    tag: [u8; 3],
    has_order: bool,
    has_label: bool,
    line: &mut Buffer,
) {
    line.clear();
    escape_key(batch.key(row).bytes(), line);
    line.push_after(tag, [batch.order(row)]);
    if has_order {
        line.push_byte(b'\t');
    }
    if has_label {
        line.extend(wire::LABEL_MARK);
        escape_key(batch.label(row).bytes(), line);
        line.push_byte(b'\t');
    }
    escape_value(batch.value(row).bytes(), line);
    line.push_byte(b'\n');
}

fn write(output: &mut impl Write, lines: &[u8]) -> Result<()> {
    output.write_all(lines).context("cannot write the output")
}

struct Packer<W> {
    packing: Packing,
    line_bytes: usize,
    buckets: Vec<Vec<u8>>,
    lines: Buffer,
    output: W,
}

impl<W: Write> Packer<W> {
    /// Adds whole rows.
    fn add(&mut self, bucket: usize, rows: &[u8]) -> Result<()> {
        if self.buckets[bucket].len() + rows.len() > self.line_bytes {
            self.empty(bucket)?;
        }
        if rows.len() > self.line_bytes {
            return self.emit(bucket, rows);
        }
        let held = &mut self.buckets[bucket];
        if held.len() + rows.len() > held.capacity() {
            // Doubling would overshoot the line's size, in every bucket at once.
            held.reserve_exact((held.len() * 2 + rows.len()).min(self.line_bytes) - held.len());
        }
        held.extend(rows);
        Ok(())
    }

    fn empty(&mut self, bucket: usize) -> Result<()> {
        let mut rows = std::mem::take(&mut self.buckets[bucket]);
        if !rows.is_empty() {
            self.emit(bucket, &rows)?;
        }
        rows.clear();
        self.buckets[bucket] = rows;
        Ok(())
    }

    fn emit(&mut self, bucket: usize, rows: &[u8]) -> Result<()> {
        self.packing.push_line(bucket, rows, &mut self.lines)?;
        if self.lines.len() >= PACKED_LINE_BYTES * 8 { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        write(&mut self.output, self.lines.bytes())?;
        self.lines.clear();
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        (0..self.buckets.len()).try_for_each(|bucket| self.empty(bucket))?;
        self.flush()
    }
}

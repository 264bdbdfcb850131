//! Sorted shuffle lines to joined rows.

mod agreement;
mod intake;
mod line;
mod packed;
mod plain;
mod sample;

use std::io::{Read, Write};
use std::sync::Mutex;

use mrjoin_engine::buckets::{BucketReader, Buckets};
use mrjoin_engine::counters::Counters;
use mrjoin_engine::outlet::{Destination, OutputBuffer, RowWriter};
use mrjoin_formats::options::OutputOptions;
use mrjoin_formats::sinks::StreamSink;
use mrjoin_formats::text::blocks::{BlockReader, MAX_ROW_BYTES, Origin};
use mrjoin_formats::text::dialect::Dialect;
use mrjoin_plan::bind::BoundJob;
use mrjoin_plan::job::Job;
use mrjoin_rows::Result;
use mrjoin_rows::pipeline::{Turn, lock, run_in_order};
use mrjoin_rows::resources::Resources;
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::sink::Sink;

use self::agreement::{Agreement, Hearing};
use self::intake::Intake;
use self::line::Lines;

pub struct Reducer<'a> {
    /// Without one, the layouts are what the mappers declare.
    pub job: Option<&'a Job>,
    /// Unused if there is a job.
    pub output_options: OutputOptions,
    /// Whether a framework has sorted the input by bytes and collects the output as one part.
    pub is_task: bool,
}

impl Reducer<'_> {
    pub fn run(
        &self,
        input: impl Read + Send,
        output: impl Write + Send,
        resources: &Resources,
    ) -> Result<Counters> {
        let mut hearing = Hearing::new(
            self.job,
            self.job.map_or(&self.output_options, |job| &job.output_options),
        );
        let mut reader = lines_of(input);
        let mut lines = Lines::default();
        // Nothing can be written until both layouts are known, so the lines that reveal them are kept.
        let mut kept = Buckets::new(1, &resources.share(1, 64))?;
        while !hearing.is_complete() && reader.read(&mut lines.block, resources.block_size)? {
            lines.divide()?;
            lines.each().try_for_each(|(_, line)| hearing.hear(lines.base(), line))?;
            kept.append(0, lines.block.rows.bytes())?;
        }
        drop(lines);
        let mut agreement = hearing.conclude(self.is_task)?;
        // A shuffle of packed lines sorts buckets, which leaves their rows to be sorted here.
        let must_sort = agreement.buckets.is_some() && agreement.job.is_ordered();
        let arrangement = must_sort
            .then(|| sample::arrangement(&agreement.job, &mut kept, &mut reader, resources))
            .transpose()?;
        let reader = lines_of(BucketReader::new(kept, 0).chain(reader.into_rest()));
        let header = BoundJob::new(&agreement.job)?.header().to_vec();
        let mut sink = if self.is_task {
            StreamSink::part(output, &header)
        } else {
            StreamSink::whole(output, &header)
        };
        let counters = match arrangement {
            Some(arrangement) => {
                let half = &resources.share(1, 2);
                let join = |sorter: &Destination| self.join(reader, &mut agreement, sorter, half);
                arrangement.arrange(half, join, |part, rows| sink.write(part, rows))
            }
            None => self.join(
                reader,
                &mut agreement,
                &Destination::calling(|rows| sink.write(0, rows)),
                resources,
            ),
        }?;
        sink.finish()?;
        Ok(counters)
    }

    fn join(
        &self,
        mut reader: BlockReader,
        agreement: &mut Agreement,
        destination: &Destination,
        resources: &Resources,
    ) -> Result<Counters> {
        let job = agreement.job.clone();
        let frame = BoundJob::new(&job)?.frame;
        let grouping: Box<dyn Grouping + Send> = match agreement.buckets {
            Some(_) => Box::new(packed::Buckets::new(&job, &frame, resources)?),
            None => Box::new(plain::Keys::new(&job, &frame, self.is_task, resources)?),
        };
        // One thread can join while a second writes and a third reads.
        let worker = |_| {
            let intakes = Sides::try_new(|side| Intake::new(agreement, side, &frame))?;
            Ok((
                Lines::default(),
                intakes,
                OutputBuffer::new(destination, resources.block_size * 4),
            ))
        };
        let mut workers = (0..resources.threads.min(3)).map(worker).collect::<Result<Vec<_>>>()?;
        let is_plain = agreement.buckets.is_none();
        let state = Mutex::new((grouping, agreement));
        run_in_order(
            &mut workers,
            |(lines, ..)| Ok(reader.read(&mut lines.block, resources.block_size)?.then_some(())),
            |(lines, intakes, staging), (), turn| {
                lines.divide()?;
                let prepared = Side::BOTH
                    .into_iter()
                    .filter(|_| is_plain)
                    .try_for_each(|side| intakes[side].prepare(lines));
                turn.wait()?;
                let mut out = RowWriter::new(destination, staging, turn);
                {
                    let (grouping, agreement) = &mut *lock(&state);
                    // Sides that disagree are the likelier cause of lines that cannot be prepared.
                    agreement.check(lines).and(prepared)?;
                    grouping.take(Prepared { lines, intakes }, &mut out)?;
                }
                out.finish()
            },
        )?;
        let (grouping, agreement) = &mut *lock(&state);
        agreement.check_all_done()?;
        let mut out = RowWriter::new(destination, &mut workers[0].2, Turn::ALONE);
        let counters = grouping.finish(&mut out)?;
        out.finish().map(|()| counters)
    }
}

/// A block that has been checked, and if it is plain, made ready for the output.
#[derive(Clone, Copy)]
struct Prepared<'a> {
    lines: &'a Lines,
    intakes: &'a Sides<Intake>,
}

/// A way of bringing the stations and records of a key together.
trait Grouping {
    fn take(&mut self, block: Prepared, out: &mut RowWriter) -> Result<()>;
    fn finish(&mut self, out: &mut RowWriter) -> Result<Counters>;
}

fn lines_of<'a>(input: impl Read + Send + 'a) -> BlockReader<'a> {
    // The key and the value may each be a whole row, and escapes may double them.
    BlockReader::new(input, Origin::file("the reducer's input"), &Dialect::lines())
        .with_row_limit(4 * MAX_ROW_BYTES + 64)
}

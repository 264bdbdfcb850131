//! Sorted shuffle lines to joined rows.

mod decoder;
mod enrich;
mod grouping;
mod handshake;
mod late_stations;
mod line;
mod order;
mod packed;
mod plain;
mod roll_call;
mod sample;

use std::io::{Read, Write};
use std::sync::Mutex;

use mrjoin_engine::buckets::Buckets;
use mrjoin_engine::counters::JoinStats;
use mrjoin_engine::memory::{self, MemoryGrant};
use mrjoin_engine::outlet::{Destination, OutputBuffer, RowWriter};
use mrjoin_engine::spilling_join::SpillingJoin;
use mrjoin_formats::options::OutputOptions;
use mrjoin_formats::sinks::StreamSink;
use mrjoin_formats::text::blocks::BlockReader;
use mrjoin_plan::bind::BoundJob;
use mrjoin_plan::job::Job;
use mrjoin_rows::Result;
use mrjoin_rows::pipeline::{Turn, lock, run_in_order};
use mrjoin_rows::resources::Resources;
use mrjoin_rows::side::Sides;
use mrjoin_rows::sink::Sink;

use self::decoder::Decoder;
pub use self::enrich::receive;
use self::grouping::{DecodedBlock, Grouping};
use self::handshake::{Agreement, Handshake};
use self::line::{Lines, lines_of};

pub struct Reducer<'a> {
    /// Without one, the layouts are what the mappers declare.
    pub job: Option<&'a Job>,
    /// Those of the job, if there is one.
    pub output_options: OutputOptions,
    /// Whether a framework has sorted the input by bytes and collects the output as one part.
    pub is_task: bool,
}

impl Reducer<'_> {
    pub fn run(
        &self,
        input: impl Read + Send,
        output: &mut (dyn Write + Send),
        resources: &Resources,
    ) -> Result<JoinStats> {
        let open = if self.is_task { StreamSink::part } else { StreamSink::whole };
        self.run_into(input, |header| open(output, header), resources)
    }

    /// The same into the sink that `open` makes for the output's header.
    pub fn run_into<S: Sink>(
        &self,
        input: impl Read + Send,
        open: impl FnOnce(&[u8]) -> S,
        resources: &Resources,
    ) -> Result<JoinStats> {
        let mut handshake = Handshake::new(self.job, &self.output_options);
        let mut reader = lines_of(input);
        let mut lines = Lines::default();
        // Nothing can be written until both layouts are known, so the lines that reveal them are kept.
        let mut kept = Buckets::new(1, memory::spool(resources.memory), resources)?;
        while !handshake.is_complete() && reader.read(&mut lines.block, resources.block_size)? {
            resources.cancel.check()?;
            lines.divide()?;
            lines.each().try_for_each(|(kind, _, value)| handshake.read_line(kind, value))?;
            kept.append(0, lines.block.rows.bytes())?;
        }
        drop(lines);
        let mut agreement = handshake.conclude(self.is_task)?;
        // A shuffle of packed lines sorts buckets, which leaves their rows to be sorted here.
        let must_sort = agreement.buckets.is_some() && agreement.job.is_ordered();
        let sort = must_sort
            .then(|| sample::sort_spec(&agreement.job, &mut kept, &mut reader, resources))
            .transpose()?;
        let reader = lines_of(kept.reader(0).chain(reader.into_rest()));
        let mut sink = open(BoundJob::new(&agreement.job)?.header());
        let stats = match sort {
            Some(sort) => {
                let grant = MemoryGrant::new(resources.memory, true);
                let for_join = Resources { memory: grant.join, ..resources.clone() };
                let for_sort = Resources { memory: grant.sort, ..resources.clone() };
                let join =
                    |sorter: &Destination| self.join(reader, &mut agreement, sorter, &for_join);
                sort.arrange(&for_sort, join, &mut sink)
            }
            None => self.join(reader, &mut agreement, &Destination::new(&mut sink), resources),
        }?;
        sink.finish()?;
        Ok(stats)
    }

    fn join(
        &self,
        mut reader: BlockReader,
        agreement: &mut Agreement,
        destination: &Destination,
        resources: &Resources,
    ) -> Result<JoinStats> {
        let job = agreement.job.clone();
        let bound = BoundJob::new(&job)?;
        let join = SpillingJoin::new(job.output_options.how, bound.template(), resources)?;
        let grouping: Box<dyn Grouping + Send> = match agreement.buckets {
            Some(_) => Box::new(packed::PackedBuckets::new(&bound, join)?),
            None => Box::new(plain::Keys::new(&job, join, self.is_task, resources)?),
        };
        // One thread can join while a second writes and a third reads.
        let worker = |_| {
            let decoders = Sides::try_new(|side| Decoder::for_side(&bound, agreement, side))?;
            let buffer = OutputBuffer::new(resources.block_size * 4, &resources.cancel);
            Ok((Lines::default(), decoders, buffer))
        };
        let mut workers = (0..resources.threads.min(3)).map(worker).collect::<Result<Vec<_>>>()?;
        let is_plain = agreement.buckets.is_none();
        let state = Mutex::new((grouping, agreement));
        run_in_order(
            &mut workers,
            |(lines, ..)| Ok(reader.read(&mut lines.block, resources.block_size)?.then_some(())),
            |(lines, decoders, buffer), (), turn| {
                lines.divide()?;
                let mut decoded = Ok(());
                if is_plain {
                    decoded =
                        decoders.left.decode(lines).and_then(|()| decoders.right.decode(lines));
                }
                turn.wait()?;
                let mut out = RowWriter::new(destination, buffer, turn);
                {
                    let (grouping, agreement) = &mut *lock(&state);
                    // If the mappers disagree, that is reported first: it is the likely reason for
                    // any line that could not be decoded.
                    agreement.check(lines).and(decoded)?;
                    grouping.take(DecodedBlock { lines, decoders }, &mut out)?;
                }
                out.finish()
            },
        )?;
        let (grouping, agreement) = &mut *lock(&state);
        agreement.roll_call.check_all_done()?;
        let mut out = RowWriter::new(destination, &mut workers[0].2, Turn::ALONE);
        let stats = grouping.finish(&mut out)?;
        out.finish()?;
        Ok(stats)
    }
}

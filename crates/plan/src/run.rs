//! Runs a plan in this process.

use std::io::Write;

use mrjoin_engine::counters::JoinStats;
use mrjoin_engine::outlet::Destination;
use mrjoin_engine::sort::{Partitioner, SortSpec, whole};
use mrjoin_formats::text::feed::TextInput;
use mrjoin_formats::text::rejects::Rejects;
use mrjoin_rows::partition::partition_of;
use mrjoin_rows::resources::Resources;
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::{Context, Result, ok};
use mrjoin_store::{OutputDir, PartFile, codec_of_parts, part_name};

use crate::bind::visit_sample;
use crate::job::Job;
use crate::output::Headed;
use crate::plan::{Plan, strategy_name};
use crate::report::Report;
use crate::shim::Loaded;

const SAMPLED_KEYS: usize = 8192;

pub enum Output<'a> {
    Whole(&'a mut (dyn Write + Send)),
    /// One of many outputs, which has a header only if it has rows.
    Part(&'a mut (dyn Write + Send)),
    /// A directory of this many parts, divided as Hadoop would divide them.
    Parts(&'a OutputDir, usize),
}

/// A join's rows, before any has been made.
pub struct Rows<'a, 'f> {
    /// Keys from all over the held side, which help to sort the rows.
    pub sample: Vec<Vec<u8>>,
    pub producer: Producer<'a, 'f>,
}

pub enum Producer<'a, 'f> {
    /// With the side that it has yet to read.
    Loaded(Box<(Loaded<'a>, TextInput<'f>)>),
    Function(Box<Produce<'a>>),
}

type Produce<'a> = dyn FnOnce(&Destination) -> Result<JoinStats> + 'a;

pub struct Run<'a> {
    pub job: &'a Job,
    pub plan: &'a Plan,
    /// Each side's first rows.
    pub heads: Sides<&'a [u8]>,
    pub rejects: &'a Rejects<'a>,
    pub resources: &'a Resources,
}

impl Run<'_> {
    pub fn join(&self, feeds: Sides<TextInput>, output: Output) -> Result<Report> {
        let side = self.plan.holding.side;
        let (held, streamed) = match side {
            Side::Left => (feeds.left, feeds.right),
            Side::Right => (feeds.right, feeds.left),
        };
        let resources = Resources { memory: self.plan.join_memory, ..self.resources.clone() };
        let engine = Loaded::load(self.job, self.plan.holding, held, self.rejects, &resources)?;
        let strategy = strategy_name(engine.is_partitioned());
        let is_arranged = self.job.is_ordered() || matches!(output, Output::Parts(..));
        let sample = if is_arranged { engine.sample_keys(SAMPLED_KEYS)? } else { Vec::new() };
        let producer = Producer::Loaded(Box::new((engine, streamed)));
        self.write(Rows { sample, producer }, strategy, output)
    }

    /// Writes rows in the order and the parts that the job and `output` ask for.
    pub fn write(&self, rows: Rows, strategy: &'static str, output: Output) -> Result<Report> {
        let findings = match output {
            Output::Whole(writer) => {
                let mut writer = Headed::new(writer, self.job)?;
                let findings = self.write_one(rows, &mut writer)?;
                writer.write_header().context("cannot write the output")?;
                findings
            }
            Output::Part(writer) => self.write_one(rows, &mut Headed::new(writer, self.job)?)?,
            Output::Parts(directory, count) => self.write_parts(rows, directory, count)?,
        };
        let mut report = Report::new(findings.counters, strategy);
        report.knows_duplicate_keys = self.plan.holding.side == Side::Left;
        report.unmatched_keys = Some(findings.unmatched_keys);
        report.first_rejected = self.rejects.first();
        Ok(report)
    }

    fn write_one(&self, rows: Rows, writer: &mut (dyn Write + Send)) -> Result<JoinStats> {
        match rows.producer {
            _ if self.job.is_ordered() => self.arrange(rows, None, whole(writer)),
            Producer::Loaded(it) => it.0.complete(it.1, &Destination::stream(writer)),
            Producer::Function(produce) => produce(&Destination::stream(writer)),
        }
    }

    fn write_parts(&self, rows: Rows, directory: &OutputDir, count: usize) -> Result<JoinStats> {
        let (mut open, mut started) = (None::<Headed<PartFile>>, 0);
        let extension = codec_of_parts(directory.destination()).extension();
        // Parts come in order, so one file is open at a time.
        let mut advance_to = |end: usize, open: &mut Option<Headed<PartFile>>| {
            while started < end {
                open.take().map_or(Ok(()), |part| part.into_inner().finish())?;
                let file = directory.create_file(&(part_name(started) + extension))?;
                *open = Some(Headed::new(file, self.job)?);
                started += 1;
            }
            ok(())
        };
        let parts =
            Some((count, Box::new(move |key: &[u8]| partition_of(key, count)) as Partitioner));
        let findings = self.arrange(rows, parts, |part, rows| {
            advance_to(part + 1, &mut open)?;
            Ok(open.iter_mut().try_for_each(|file| file.write_all(rows))?)
        })?;
        advance_to(count, &mut open)?;
        open.map_or(Ok(()), |part| part.into_inner().finish())?;
        Ok(findings)
    }

    fn arrange(
        &self,
        rows: Rows,
        parts: Option<(usize, Partitioner)>,
        write: impl FnMut(usize, &[u8]) -> Result<()> + Send,
    ) -> Result<JoinStats> {
        // The held side shows the whole range of keys, and the other's head shows which are heavy.
        let (side, mut sample) = (self.plan.holding.side.other(), rows.sample);
        let wanted = sample.len() + SAMPLED_KEYS / 4;
        visit_sample(self.job, side, self.heads[side], |key, _| {
            if sample.len() < wanted && !key.is_empty() {
                sample.push(key.to_vec());
            }
        })?;
        let arrangement = SortSpec {
            parts,
            sorted: self.job.is_ordered(),
            sample,
            expected_bytes: self.plan.output_bytes,
        };
        let resources = &Resources { memory: self.plan.sort_memory, ..self.resources.clone() };
        match rows.producer {
            Producer::Loaded(it) => it.0.complete_arranged(it.1, arrangement, resources, write),
            Producer::Function(produce) => arrangement.arrange(resources, produce, write),
        }
    }
}

//! The engine under its callers' present signatures.

use mrjoin_engine::counters::JoinStats;
use mrjoin_engine::hash_join::{HashJoin, JoinSpec};
use mrjoin_engine::outlet::Destination;
use mrjoin_engine::sort::SortSpec;
use mrjoin_formats::text::feed::TextInput;
use mrjoin_formats::text::rejects::Rejects;
use mrjoin_formats::text::scanner::scan_text;
use mrjoin_rows::Result;
use mrjoin_rows::resources::Resources;
use mrjoin_rows::side::{Side, Sides};

use crate::bind::BoundJob;
use crate::job::Job;

#[derive(Clone, Copy, Debug)]
pub struct Holding {
    pub side: Side,
    pub expected_bytes: Option<u64>,
    pub partitioned: bool,
}

pub struct Loaded<'a> {
    pub join: HashJoin<'a>,
    bound: &'a BoundJob<'a>,
    side: Side,
    rejects: &'a Rejects<'a>,
    resources: Resources,
}

impl<'a> Loaded<'a> {
    pub fn load(
        job: &'a Job,
        holding: Holding,
        feed: TextInput,
        rejects: &'a Rejects<'a>,
        resources: &Resources,
    ) -> Result<Self> {
        let bound = &*Box::leak(Box::new(BoundJob::new(job)?));
        let Holding { side, expected_bytes, partitioned } = holding;
        let spec = JoinSpec {
            kind: job.output_options.how,
            template: bound.template(),
            build: side,
            expected_bytes,
            partitioned,
        };
        let join = HashJoin::build(
            spec,
            scan_text(feed, bound.scan_spec(side), rejects, resources)?,
            resources,
        )?;
        Ok(Self { join, bound, side: side.other(), rejects, resources: resources.clone() })
    }
    pub fn is_partitioned(&self) -> bool {
        self.join.is_partitioned()
    }
    pub fn sample_keys(&self, count: usize) -> Result<Vec<Vec<u8>>> {
        self.join.sample_keys(count)
    }
    pub fn complete(self, feed: TextInput, destination: &Destination) -> Result<JoinStats> {
        let stats = self.join.probe(
            scan_text(feed, self.bound.scan_spec(self.side), self.rejects, &self.resources)?,
            destination,
        )?;
        self.bound
            .job
            .check_key_sizes(Sides::new(|side| stats.counters.sides[side].has_data()))
            .map(|()| stats)
    }
    pub fn complete_arranged(
        self,
        feed: TextInput,
        sort: SortSpec,
        resources: &Resources,
        write: impl FnMut(usize, &[u8]) -> Result<()> + Send,
    ) -> Result<JoinStats> {
        let stats = self.join.probe_sorted(
            scan_text(feed, self.bound.scan_spec(self.side), self.rejects, &self.resources)?,
            sort,
            resources,
            write,
        )?;
        self.bound
            .job
            .check_key_sizes(Sides::new(|side| stats.counters.sides[side].has_data()))
            .map(|()| stats)
    }
}

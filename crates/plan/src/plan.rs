//! A plan: the stages that answer a query, as data that any runner can run.

use std::fmt;
use std::iter::once;

use mrjoin_engine::memory::{MemoryGrant, table_size};
use mrjoin_formats::filter::Filter;
use mrjoin_formats::options::{KeyOptions, OutputFormat, OutputOptions};
use mrjoin_formats::prepared::{KeyHash, Manifest};
use mrjoin_formats::source::Estimate;
use mrjoin_formats::text::layout::Layout;
use mrjoin_rows::Result;
use mrjoin_rows::side::{Side, Sides};
use mrjoin_store::Codec;
use mrjoin_warehouse::parquet::Compression;
use mrjoin_warehouse::registry::InputFormat;
use serde::{Deserialize, Serialize};

use crate::bind::BoundJob;
use crate::checks::RowLimit;
use crate::enrich::bind::BoundEnrichment;
use crate::enrich::job::EnrichJob;
use crate::job::Job;

/// What is assumed of a pipe that is too long to be measured beforehand.
pub(crate) const UNKNOWN_BYTES: u64 = 256 << 20;

/// The most buckets that a shuffle may have.
pub const MAX_BUCKETS: usize = 1 << 16;

/// The stages that answer a query. It does not say where the inputs' files are, since a runner may
/// give its tasks copies of them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    /// The query's inputs, and after them those that stages write for later stages.
    pub inputs: Vec<PlanInput>,
    /// They run in this order, and the last writes the result.
    pub stages: Vec<Stage>,
    pub max_bad_rows: u64,
    /// Of the columns that are encoded for a Parquet output.
    pub compression: Compression,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlanInput {
    /// What messages call it.
    pub name: String,
    pub format: InputFormat,
    /// Absent for a long pipe.
    pub estimate: Option<Estimate>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stage {
    pub operator: Operator,
    /// The input that its rows become, if a later stage reads them.
    pub output: Option<usize>,
    /// For each process that runs a share of it.
    pub memory: MemoryGrant,
    /// Why the planner chose it.
    pub reason: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Operator {
    Join(Box<Join>),
    Enrich(Box<Enrich>),
    Prepare(Box<Prepare>),
    /// Fails if the input of this side of a later join has a key twice. The input is the left side
    /// of a join with no rows on the right, which counts such keys however large it is.
    CheckUnique(Side, Box<Join>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Join {
    pub inputs: Sides<usize>,
    pub job: Job,
    pub method: Method,
    pub max_unmatched: Sides<Option<RowLimit>>,
}

/// All of an enrichment, or the look-ups around one shuffle. Its tables are the plan's first inputs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Enrich {
    pub job: EnrichJob,
    /// For each look-up, whether its table is expected to fit in memory.
    pub fits: Vec<bool>,
    pub shuffle: Option<LookupShuffle>,
}

/// Brings a look-up table that does not fit in a task together with the rows that look it up.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LookupShuffle {
    pub lookup: usize,
    /// The input in which an earlier stage has left the rows, ready for this shuffle. Without one,
    /// the mappers read the main table and do the look-ups before this one.
    pub rows: Option<usize>,
    /// The reducers go on with the look-ups before this one.
    pub end: usize,
    pub reducers: usize,
    pub buckets: usize,
}

/// Partitions and sorts the rows of an input into the parts that `manifest` describes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Prepare {
    pub input: usize,
    pub layout: Layout,
    pub key_options: KeyOptions,
    /// Those of a join that follows. Here a malformed row still has its own file and line.
    pub filters: Vec<Filter>,
    pub manifest: Manifest,
}

/// How the rows of a key are brought together.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Method {
    /// One process reads all of both sides.
    Hash(Build),
    /// Each task reads all of the build side, and a share of the other.
    Broadcast(Build),
    /// Mappers hash both sides into buckets, and each reducer joins some of the buckets.
    Shuffle { reducers: usize, buckets: usize },
    /// Both sides are in sorted parts, and the parts with the same number are merged.
    Merge { partitions: usize, hash: KeyHash },
}

/// The side that goes into the hash table.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Build {
    pub side: Side,
    /// A guess at the hash table's size.
    pub expected_bytes: Option<u64>,
    /// Whether to partition both sides from the start, and not only if the table overflows.
    pub partitioned: bool,
}

/// The methods of a join, as users name them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Strategy {
    /// Leaves the choice to the planner. No report has it.
    #[default]
    Auto,
    /// Partitions both sides by key.
    Reduce,
    /// Holds one side in memory.
    Broadcast,
    /// Pairs the sorted parts of both sides, preparing them first if need be.
    Merge,
}

impl Plan {
    /// The stage that writes the result.
    pub fn last(&self) -> &Stage {
        self.stages.last().expect("a plan has a stage")
    }

    /// The stage that writes `input`, and the input that it reads, unless it is one of the query's.
    pub fn maker_of(&self, input: usize) -> Option<(usize, usize)> {
        let stage = self.stages.iter().position(|stage| stage.output == Some(input))?;
        Some((stage, self.stages[stage].inputs()[0].1))
    }

    /// The query's input that the rows of `input` come from.
    pub fn origin_of(&self, input: usize) -> usize {
        self.maker_of(input).map_or(input, |(_, earlier)| self.origin_of(earlier))
    }

    /// In an enrichment, a guess at the size of the main table with the matches of its first `lookups`.
    pub fn enriched_bytes(&self, lookups: usize) -> u64 {
        let rows = self.inputs[0].estimate.map_or(0, |it| it.rows);
        let tables = self.inputs[1..=lookups].iter().filter_map(|table| table.estimate);
        self.inputs[0].bytes() + tables.map(|it| it.bytes / it.rows.max(1) * rows).sum::<u64>()
    }

    /// What a stage does, in a few words.
    pub fn title(&self, stage: &Stage) -> String {
        match &stage.operator {
            Operator::Join(join) => format!("{} join", join.method.strategy()),
            Operator::CheckUnique(_, join) => {
                format!("check the keys of {}", self.inputs[join.inputs.left].name)
            }
            Operator::Enrich(enrich) => match enrich.shuffle {
                Some(shuffle) => {
                    format!("enrich, shuffling {}", self.inputs[shuffle.lookup + 1].name)
                }
                None => "enrich".to_owned(),
            },
            Operator::Prepare(prepare) => format!("prepare {}", self.inputs[prepare.input].name),
        }
    }
}

impl PlanInput {
    /// About how many bytes its rows take, uncompressed.
    pub fn bytes(&self) -> u64 {
        self.estimate.map_or(UNKNOWN_BYTES, |it| it.bytes)
    }

    /// About how much memory a hash table of it takes.
    pub fn table_bytes(&self) -> Option<u64> {
        self.estimate.map(|it| table_size(it.bytes, it.rows))
    }
}

impl Stage {
    /// The inputs that it reads, each with the side that its rows are counted under.
    pub fn inputs(&self) -> Vec<(Side, usize)> {
        match &self.operator {
            Operator::Join(join) => Side::BOTH.map(|side| (side, join.inputs[side])).into(),
            Operator::CheckUnique(_, join) => vec![(Side::Left, join.inputs.left)],
            Operator::Enrich(enrich) => {
                let (rows, lookups) = match enrich.shuffle {
                    Some(LookupShuffle { rows: Some(rows), lookup, end, .. }) => {
                        (rows, lookup..end)
                    }
                    Some(LookupShuffle { end, .. }) => (0, 0..end),
                    None => (0, 0..enrich.fits.len()),
                };
                once((Side::Right, rows))
                    .chain(lookups.map(|lookup| (Side::Left, lookup + 1)))
                    .collect()
            }
            Operator::Prepare(prepare) => vec![(Prepare::SIDE, prepare.input)],
        }
    }

    /// The join that it runs, for its rows or for a check.
    pub fn join(&self) -> Option<&Join> {
        match &self.operator {
            Operator::Join(join) | Operator::CheckUnique(_, join) => Some(join),
            Operator::Enrich(_) | Operator::Prepare(_) => None,
        }
    }

    pub fn enrich(&self) -> Option<&Enrich> {
        if let Operator::Enrich(enrich) = &self.operator { Some(enrich) } else { None }
    }

    /// If it is an enrichment with a shuffle, those two.
    pub fn lookup_shuffle(&self) -> Option<(&Enrich, LookupShuffle)> {
        self.enrich().and_then(|enrich| Some((enrich, enrich.shuffle?)))
    }

    /// The number of its reducers, if it shuffles rows to match them.
    pub fn reducers(&self) -> Option<usize> {
        match self.method() {
            Some(Method::Shuffle { reducers, .. }) => Some(reducers),
            _ => self.lookup_shuffle().map(|(_, shuffle)| shuffle.reducers),
        }
    }

    /// The form of its rows, unless they are the lines of prepared parts.
    pub fn output_options(&self) -> Option<OutputOptions> {
        let of_enrichment = self.enrich().map(|it| it.job.output_options());
        self.join().map(|join| join.job.output_options.clone()).or(of_enrichment)
    }

    /// Whether it writes the result, and that is Parquet.
    pub fn writes_parquet(&self) -> bool {
        self.output.is_none()
            && self.output_options().is_some_and(|it| it.format == OutputFormat::Parquet)
    }

    /// How the names of its parts end, if text is to have this `codec`.
    pub fn part_extension(&self, codec: Codec) -> &'static str {
        if self.writes_parquet() { ".parquet" } else { codec.extension() }
    }

    /// Whether each task that needs one of its [inputs](Self::inputs) reads all of it.
    pub fn copies(&self, (side, input): (Side, usize)) -> bool {
        match self.enrich() {
            Some(enrich) => {
                side == Side::Left && enrich.shuffle.is_none_or(|it| it.lookup + 1 != input)
            }
            None => self.method().is_some_and(|method| method.copied_side() == Some(side)),
        }
    }

    /// Whether it only checks an input. It leaves malformed rows for the real join to report.
    pub fn is_check(&self) -> bool {
        matches!(self.operator, Operator::CheckUnique(..))
    }

    /// Whether it limits the unmatched rows, which are known only once the rest have been written.
    pub fn limits_unmatched(&self) -> bool {
        self.join().is_some_and(|join| join.max_unmatched != Sides::default())
            || self
                .enrich()
                .is_some_and(|it| it.job.lookups.iter().any(|it| it.max_unmatched.is_some()))
    }

    /// Whether its tasks have more to tell than Hadoop's counters can carry.
    pub fn has_findings(&self) -> bool {
        self.is_check() || self.limits_unmatched() || self.enrich().is_some()
    }

    pub fn method(&self) -> Option<Method> {
        self.join().map(|join| join.method)
    }

    /// How one of its [inputs](Self::inputs) is read. None for the shuffle lines of an earlier stage.
    pub fn layout(&self, (side, input): (Side, usize)) -> Option<&Layout> {
        match &self.operator {
            Operator::Join(join) | Operator::CheckUnique(_, join) => Some(&join.job.layouts[side]),
            Operator::Enrich(enrich) => enrich.job.tables.get(input).map(|table| &table.layout),
            Operator::Prepare(prepare) => Some(&prepare.layout),
        }
    }

    /// The line that its output, or each part that has rows, starts with.
    pub fn header(&self) -> Result<Vec<u8>> {
        Ok(match &self.operator {
            Operator::Join(join) | Operator::CheckUnique(_, join) => {
                BoundJob::new(&join.job)?.header().to_vec()
            }
            Operator::Enrich(enrich) if self.output.is_none() => {
                BoundEnrichment::new(&enrich.job)?.header.bytes().to_vec()
            }
            Operator::Enrich(_) | Operator::Prepare(_) => Vec::new(),
        })
    }
}

impl Prepare {
    /// Hadoop's counters have a name for each side, and one input alone counts as the records.
    pub const SIDE: Side = Side::Right;
}

impl Method {
    pub fn strategy(self) -> Strategy {
        match self {
            Self::Hash(Build { partitioned: true, .. }) | Self::Shuffle { .. } => Strategy::Reduce,
            Self::Hash(_) | Self::Broadcast(_) => Strategy::Broadcast,
            Self::Merge { .. } => Strategy::Merge,
        }
    }

    /// The side whose rows are found by key.
    pub fn build_side(self) -> Side {
        match self {
            Self::Hash(build) | Self::Broadcast(build) => build.side,
            Self::Shuffle { .. } | Self::Merge { .. } => Side::Left,
        }
    }

    /// The side that every task has a copy of, so that none can count its matches.
    pub fn copied_side(self) -> Option<Side> {
        if let Self::Broadcast(build) = self { Some(build.side) } else { None }
    }
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(["auto", "reduce", "broadcast", "merge"][*self as usize])
    }
}

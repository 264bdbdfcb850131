//! From a goal to the files and the Streaming jobs that reach it. Nothing here runs or writes.

mod codecs;
pub(crate) mod io;
mod job;
pub(crate) mod places;
mod site;
pub(crate) mod step;
pub(crate) mod tuning;

use mrjoin_plan::job::Job;
use mrjoin_rows::Result;
use mrjoin_rows::side::{Side, Sides};
use mrjoin_store::{Codec, InputFile, Location};

use self::places::Places;
use self::step::Step;
use self::tuning::Tuning;
use crate::dataset::Dataset;
use crate::options::{Io, Options, class_of};
use crate::prepared::{Manifest, keying_job, part_file};
use crate::strategy::Method;
use crate::task::spec::Work;

#[derive(Clone, Copy)]
pub enum Goal<'a> {
    Join {
        job: &'a Job,
        data: &'a Sides<Dataset>,
        method: Method,
    },
    /// The rows are those of the job's record side.
    Prepare {
        job: &'a Job,
        data: &'a Dataset,
        partitions: usize,
    },
}

impl<'a> Goal<'a> {
    pub(crate) fn job(&self) -> &'a Job {
        let (Self::Join { job, .. } | Self::Prepare { job, .. }) = self;
        job
    }

    pub(crate) fn data(&self, side: Side) -> Option<&'a Dataset> {
        match *self {
            Self::Join { data, .. } => Some(&data[side]),
            Self::Prepare { data, .. } => (side == Side::Right).then_some(data),
        }
    }

    pub(crate) fn inputs(&self) -> impl Iterator<Item = &'a InputFile> {
        Side::BOTH.into_iter().filter_map(|side| self.data(side)).flat_map(|data| &data.inputs)
    }
}

/// What a failed attempt has shown to be needed.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Caution {
    /// A row has a line break inside quotes.
    pub whole_files: bool,
    /// An output row has a CR.
    pub direct: bool,
    /// A task died in uber mode, which has no second attempts.
    pub own_containers: bool,
}

pub(crate) struct Plan {
    pub io: Io,
    pub io_reason: String,
    /// Local files, and where they are copied for Hadoop to reach.
    pub uploads: Vec<(Location, Location)>,
    /// Small files to write before the first job.
    pub texts: Vec<(Location, String)>,
    /// Each job, and the side that it prepares if it is not the last.
    pub steps: Vec<(Step, Option<Side>)>,
    /// Of a packed shuffle.
    pub buckets: Option<usize>,
}

struct Planner<'a> {
    options: &'a Options,
    places: &'a Places,
    caution: Caution,
    tuning: Tuning<'a>,
    plan: Plan,
}

/// One job to add to the plan.
struct Outline<'a> {
    title: String,
    job: &'a Job,
    work: Work,
    data: &'a Sides<Dataset>,
    reducers: usize,
    output: Location,
    codec_class: Option<&'a str>,
}

impl Plan {
    pub(crate) fn new(
        goal: &Goal,
        options: &Options,
        places: &Places,
        caution: Caution,
    ) -> Result<Self> {
        let attempt = |io, io_reason| {
            let plan = Self {
                io,
                io_reason,
                uploads: Vec::new(),
                texts: Vec::new(),
                steps: Vec::new(),
                buckets: None,
            };
            let tuning = Tuning::new(options, !caution.own_containers);
            let mut planner = Planner { options, places, caution, tuning, plan };
            planner.add_goal(goal)?;
            Ok(planner.plan)
        };
        io::choose(goal, options, places, caution, attempt)
    }
}

impl Planner<'_> {
    fn add_goal(&mut self, goal: &Goal) -> Result<()> {
        let (job, target) = (goal.job(), self.places.target.clone());
        let mut data = Sides::new(|side| goal.data(side).cloned().unwrap_or_default());
        let method = match *goal {
            Goal::Prepare { partitions, .. } => {
                return self.add_prepare(job, Side::Right, data.right, partitions, target);
            }
            Goal::Join { method, .. } => method,
        };
        let (work, reducers) = match method {
            Method::Reduce => {
                let reducers = self.tuning.reducers(data.left.bytes + data.right.bytes);
                let buckets = self.tuning.buckets(data.left.table_bytes(), reducers);
                self.plan.buckets = Some(buckets);
                (Work::Shuffle { buckets }, reducers)
            }
            Method::Alone { .. } => {
                (Work::Alone { sizes: Sides::new(|side| data[side].estimate()) }, 0)
            }
            Method::Broadcast { held } => (Work::Broadcast { held }, 0),
            Method::Merge(pairing) => {
                for side in Side::BOTH.into_iter().filter(|&side| pairing.needs_preparing[side]) {
                    let directory = self.places.shared.join(format!("prepared-{side}"));
                    let prepared =
                        as_prepared(job, side, &data[side], pairing.partitions, &directory)?;
                    let rows = std::mem::replace(&mut data[side], prepared);
                    self.add_prepare(job, side, rows, pairing.partitions, directory)?;
                    self.plan
                        .steps
                        .last_mut()
                        .into_iter()
                        .for_each(|(_, prepares)| *prepares = Some(side));
                }
                (Work::Merge { hash: pairing.hash }, 0)
            }
        };
        let (title, codec_class) =
            (format!("{} join", method.name()), self.options.codec_class.as_deref());
        self.add(Outline { title, job, work, data: &data, reducers, output: target, codec_class })
    }

    fn add_prepare(
        &mut self,
        job: &Job,
        side: Side,
        rows: Dataset,
        reducers: usize,
        output: Location,
    ) -> Result<()> {
        self.add(Outline {
            title: format!("prepare {}", rows.name),
            job: &keying_job(&job.layouts[side], &job.key_options, job.max_bad_rows)?,
            work: Work::Prepare,
            data: &Sides { left: Dataset::default(), right: rows },
            reducers,
            output,
            codec_class: class_of(Codec::Gzip),
        })
    }
}

/// What `data` will be once it has been prepared into `directory`.
pub(crate) fn as_prepared(
    job: &Job,
    side: Side,
    data: &Dataset,
    partitions: usize,
    directory: &Location,
) -> Result<Dataset> {
    let part = |partition| InputFile {
        location: directory.join(part_file(partition)),
        size: None,
        codec: Codec::Gzip,
    };
    Ok(Dataset {
        inputs: (0..partitions).map(part).collect(),
        manifest: Some(Manifest::new(
            &job.layouts[side],
            &job.key_options,
            partitions,
            data.bytes,
        )?),
        ..data.clone()
    })
}

//! Which way to bring the sides together, and why.

use mrjoin_formats::text::blocks::Origin;
use mrjoin_formats::text::open::TextStream;
use mrjoin_plan::bind::visit_sample;
use mrjoin_plan::job::Job;
use mrjoin_plan::plan::{Plan, strategy_name};
use mrjoin_plan::shim::Holding;
use mrjoin_plan::source::Estimate;
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::units::{counted, size};
use mrjoin_rows::{Result, bail, ensure};
use mrjoin_store::{InputFile, Location};

use crate::dataset::Dataset;
use crate::options::{Io, Options};
use crate::plan::Goal;
use crate::plan::io::obstacle_to_direct;
use crate::plan::places::remote_parent;
use crate::plan::tuning::Tuning;
use crate::prepared::KeyHash;

/// Both sides of a merge need the same number, so the default cannot depend on a side's size.
pub const DEFAULT_PARTITIONS: usize = 4;
const SAMPLED_PARTS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Strategy {
    Reduce,
    Broadcast,
    Merge,
}

#[derive(Clone, Copy, Debug)]
pub enum Method {
    Reduce,
    Broadcast {
        held: Side,
    },
    Merge(Pairing),
    /// One task does the whole join, as the local runner would.
    Alone {
        held: Side,
        partitioned: bool,
    },
}

/// How the parts of a merge pair up.
#[derive(Clone, Copy, Debug)]
pub struct Pairing {
    pub partitions: usize,
    pub(crate) hash: KeyHash,
    pub(crate) needs_preparing: Sides<bool>,
}

#[derive(Clone, Debug)]
pub struct Choice {
    pub method: Method,
    pub reason: String,
}

impl Method {
    pub fn name(self) -> &'static str {
        match self {
            Self::Reduce => "reduce",
            Self::Broadcast { .. } => "broadcast",
            Self::Merge(_) => "merge",
            Self::Alone { partitioned, .. } => strategy_name(partitioned),
        }
    }
}

/// For Streaming jobs. With no `output`, the parts will be written one after another to stdout.
pub fn choose(
    job: &Job,
    data: &Sides<Dataset>,
    wanted: Option<Strategy>,
    options: &Options,
    output: Option<&Location>,
) -> Result<Choice> {
    let asked = |method, detail: &str| {
        Ok(Choice { method, reason: format!("--strategy asks for it{detail}") })
    };
    let needs_one_part = job.sorted && output.is_none();
    ensure!(
        !needs_one_part || options.reducers.is_none_or(|count| count == 1),
        "--sorted orders each part, and stdout would get several; name a directory with -o"
    );
    let broadcast = |held| broadcast(job, data, held, options, needs_one_part);
    let merge = |choice: Choice| match choice.method {
        Method::Merge(Pairing { partitions: 2.., .. }) if needs_one_part => {
            bail!(
                "--sorted orders each part of a merge, and stdout would get several; name a directory with -o"
            )
        }
        _ => Ok(choice),
    };
    // `--reducers` promises that many parts, with each key in one, as the local runner writes them.
    let parts = options.reducers.filter(|_| output.is_some());
    let shuffle_instead = |of: &str| {
        let reason = format!("--reducers asks for parts that the tasks of a {of} cannot write");
        Ok(Choice { method: Method::Reduce, reason })
    };
    match wanted {
        Some(Strategy::Reduce) => asked(Method::Reduce, ""),
        Some(Strategy::Merge) => {
            let choice =
                merge_as_asked(job, data, options.reducers.or(needs_one_part.then_some(1)))?;
            match (choice.method, parts) {
                (Method::Merge(pairing), Some(parts)) if pairing.partitions != parts => {
                    shuffle_instead("merge")
                }
                _ => merge(choice),
            }
        }
        Some(Strategy::Broadcast) if parts.is_some() => shuffle_instead("broadcast"),
        Some(Strategy::Broadcast) => match broadcast(Side::Left) {
            Ok(choice) => asked(choice.method, &format!("; {}", choice.reason)),
            Err(obstacle) => bail!("cannot broadcast: {obstacle}; use --strategy reduce or auto"),
        },
        None if options.reducers.is_some() => {
            Ok(Choice { method: Method::Reduce, reason: "--reducers asks for reducers".into() })
        }
        None => {
            if let Some(Ok(choice)) = merge_if_ready(job, data).map(merge) {
                return Ok(choice);
            }
            let left = broadcast(Side::Left);
            let may_swap = data.right.bytes < data.left.bytes;
            let chosen = left.or_else(|obstacle| {
                if may_swap { broadcast(Side::Right).or(Err(obstacle)) } else { Err(obstacle) }
            });
            chosen.or_else(|obstacle| {
                let reduce = Choice { method: Method::Reduce, reason: obstacle.to_string() };
                Ok(alone(job, data, options, output)?.unwrap_or(reduce))
            })
        }
    }
}

/// A task that sees every row can do any join, and up to some size it is done before a shuffle.
fn alone(
    job: &Job,
    data: &Sides<Dataset>,
    options: &Options,
    output: Option<&Location>,
) -> Result<Option<Choice>> {
    let plan = plan_alone(job, Sides::new(|side| data[side].estimate()), options.task_memory);
    let Holding { side: held, partitioned, .. } = plan.holding;
    // Rows that are partitioned or sorted are written and read once more.
    let passes = 1 + u64::from(partitioned || job.is_ordered());
    let bytes = data.left.bytes + data.right.bytes;
    if options.io == Some(Io::Streaming)
        || !Tuning::new(options, true).suits_one_task(bytes * passes)?
    {
        return Ok(None);
    }
    let method = Method::Alone { held, partitioned };
    let goal = Goal::Join { job, data, method };
    let shared = remote_parent(&goal, options, output)?;
    let reason =
        format!("one task joins {} sooner than a shuffle would; {}", size(bytes), plan.reason);
    let obstacle = obstacle_to_direct(&goal, options, output.into_iter().chain(&shared));
    Ok(obstacle.is_none().then_some(Choice { method, reason }))
}

pub(crate) fn plan_alone(job: &Job, sizes: Sides<Estimate>, memory: usize) -> Plan {
    Plan::new(job, Sides::new(|side| Some(sizes[side])), None, job.is_ordered(), memory)
}

fn broadcast(
    job: &Job,
    data: &Sides<Dataset>,
    held: Side,
    options: &Options,
    needs_one_part: bool,
) -> Result<Choice> {
    let how = job.output_options.how;
    ensure!(
        !how.ever_keeps_alone(held),
        "--how {how} needs to know whether a {} matches anywhere, which a task with a copy of the {held} cannot",
        held.singular()
    );
    ensure!(
        job.key_options.order_by.is_none(),
        "--order-by needs all the records of a key in one task"
    );
    ensure!(!needs_one_part, "--sorted to stdout needs all the rows in one task");
    // A task that sorts keeps half of its memory for that.
    let (needed, limit) =
        (data[held].table_bytes(), options.task_limit() / if job.sorted { 2 } else { 1 });
    let (needed_text, limit_text) = (size(needed), size(limit));
    ensure!(
        needed <= limit,
        "the {held} need about {needed_text}, more than the {limit_text} that a task's look-up table may take (see --memory)"
    );
    let reason = format!(
        "the {held} need about {needed_text} of the {limit_text} that a task's look-up table may take"
    );
    Ok(Choice { method: Method::Broadcast { held }, reason })
}

/// A merge, if both sides have been prepared to fit this join and each other.
pub fn merge_if_ready(job: &Job, data: &Sides<Dataset>) -> Option<Choice> {
    sorted_parts(job, Side::Left, &data.left).and(sorted_parts(job, Side::Right, &data.right))?;
    merge_as_asked(job, data, None).ok()
}

/// A merge, preparing what has to be, in `partitions` parts unless a side has its own number.
pub fn merge_as_asked(
    job: &Job,
    data: &Sides<Dataset>,
    partitions: Option<usize>,
) -> Result<Choice> {
    Side::BOTH.into_iter().try_for_each(|side| check_key_rules(job, side, &data[side]))?;
    let prepared = Sides::new(|side| sorted_parts(job, side, &data[side]));
    if let Sides { left: Some(left), right: Some(right) } = prepared {
        ensure!(
            left == right,
            "cannot merge: the stations have {left} partitions and the records have {right}; \
             prepare both with the same --reducers"
        );
    }
    let hashes = Sides::try_new(|side| possible_hashes(job, side, &data[side]))?;
    let shared = hashes.left.iter().find(|hash| hashes.right.contains(hash));
    let (pairing, reason) =
        match shared.filter(|_| data.left.inputs.len() == data.right.inputs.len()) {
            Some(&hash) => {
                let partitions = data.right.inputs.len();
                let how = if prepared.left.and(prepared.right).is_some() {
                    "prepared"
                } else {
                    "sorted, judging by their first rows,"
                };
                let reason = format!(
                    "both sides are {how} in the same {}",
                    counted(partitions as u64, "partition")
                );
                (Pairing { partitions, hash, needs_preparing: Sides::default() }, reason)
            }
            None => {
                let stored = |side: Side| data[side].manifest.as_ref().map(|it| it.partitions);
                let partitions = (prepared.left.or(prepared.right).or(partitions))
                    .or(stored(Side::Left).or(stored(Side::Right)))
                    .unwrap_or(DEFAULT_PARTITIONS);
                let needs_preparing = Sides::new(|side| prepared[side].is_none());
                let sides: Vec<_> = Side::BOTH
                    .iter()
                    .filter(|&&side| needs_preparing[side])
                    .map(Side::to_string)
                    .collect();
                let reason = format!(
                    "--strategy asks for it; the {} are first prepared in {}",
                    sides.join(" and the "),
                    counted(partitions as u64, "partition")
                );
                (Pairing { partitions, hash: KeyHash::KeyField, needs_preparing }, reason)
            }
        };
    Ok(Choice { method: Method::Merge(pairing), reason })
}

/// The number of a side's prepared parts, if they are in the order of this join's keys.
fn sorted_parts(job: &Job, side: Side, data: &Dataset) -> Option<usize> {
    let manifest = data.manifest.as_ref().filter(|it| it.spells_keys_as(&job.layouts[side]))?;
    Some(manifest.partitions)
}

fn check_key_rules(job: &Job, side: Side, data: &Dataset) -> Result<()> {
    let Some(manifest) = &data.manifest else { return Ok(()) };
    for (flag, prepared, wanted) in [
        ("--ignore-case", manifest.ignore_case, job.key_options.ignore_case),
        (
            "--ignore-leading-zeros",
            manifest.ignore_leading_zeros,
            job.key_options.ignore_leading_zeros,
        ),
    ] {
        let with = |has_flag| if has_flag { "with" } else { "without" };
        ensure!(
            prepared == wanted,
            "cannot merge: the key rules differ. {} was prepared {} {flag}, and this join is {} it; \
             prepare both sides alike",
            data.name,
            with(prepared),
            with(wanted)
        );
    }
    ensure!(
        manifest.layout.key_columns()? == job.layouts[side].key_columns()?,
        "cannot merge: {} was prepared with another --key; prepare it again, or use --strategy reduce",
        data.name
    );
    Ok(())
}

/// The partitioners that may have made a side's parts: none unless they look like sorted parts.
///
/// One hash must hold for the whole job. If each task accepted either, a key could be in one part
/// of the stations and in another of the records.
fn possible_hashes(job: &Job, side: Side, data: &Dataset) -> Result<Vec<KeyHash>> {
    if data.manifest.is_some() {
        return Ok(sorted_parts(job, side, data).map(|_| KeyHash::KeyField).into_iter().collect());
    }
    let parts = &data.inputs;
    if parts.is_empty()
        || !parts.iter().enumerate().all(|(index, part)| part_number(part) == Some(index))
    {
        return Ok(Vec::new());
    }
    let (layout, mut hashes) = (&job.layouts[side], vec![KeyHash::KeyField, KeyHash::Text]);
    for (index, part) in parts.iter().enumerate().take(SAMPLED_PARTS) {
        let mut head = TextStream::new(
            part.open()?,
            Origin::file(&part.location),
            layout.encoding.as_deref(),
        )?;
        let mut last = Vec::new();
        visit_sample(job, side, head.sample(layout)?, |key, _| {
            hashes.retain(|hash| *key >= *last && hash.partition(key, parts.len()) == index);
            key.clone_into(&mut last);
        })?;
    }
    Ok(hashes)
}

/// The number in `part-00003`, `part-r-00003` or `part-00003.gz`.
fn part_number(part: &InputFile) -> Option<usize> {
    let name = part.location.path.file_name()?.to_str()?.strip_prefix("part-")?;
    name.trim_start_matches(['r', 'm', '-']).split(['.', '-']).next()?.parse().ok()
}

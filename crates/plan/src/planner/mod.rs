//! The planner: which stages answer a query within what a runner has to offer, and why.

mod capacity;
mod enrich;
mod hash;
mod merge;
mod tasks;

pub use capacity::{Capacity, Cluster};
pub(crate) use hash::choose_build;
pub use merge::DEFAULT_PARTITIONS;
pub use tasks::check_broadcast;

use mrjoin_engine::memory::MemoryGrant;
use mrjoin_formats::options::{KeyOptions, OutputOptions};
use mrjoin_formats::prepared::Manifest;
use mrjoin_formats::text::layout::Layout;
use mrjoin_rows::Result;
use mrjoin_rows::side::{JoinKind, Side, Sides};
use mrjoin_warehouse::registry::InputFormat;

use self::capacity::Choice;
use crate::job::Job;
use crate::open::{Goal, OpenQuery, Table};
use crate::plan::{Join, Method, Operator, Plan, PlanInput, Prepare, Stage, Strategy};

/// Plans `query`. A join is done by `strategy`, if that is not [`Strategy::Auto`].
pub fn plan(query: &OpenQuery, strategy: Strategy, capacity: &Capacity) -> Result<Plan> {
    let inputs = query.tables.iter().map(|table| table.input.clone()).collect();
    let mut plan = Plan {
        inputs,
        stages: Vec::new(),
        max_bad_rows: query.max_bad_rows,
        compression: Default::default(),
    };
    let (job, checks) = match &query.goal {
        Goal::Join(job, checks) => (&**job, checks),
        Goal::Enrich(job) => {
            return enrich::add_stages(&mut plan, job, strategy, capacity).map(|()| plan);
        }
        Goal::Prepare { key_options, key_is_given } => {
            let partitions = capacity.parts.unwrap_or(DEFAULT_PARTITIONS);
            let mut prepare = prepare(query, 0, key_options, partitions)?;
            prepare.manifest.key_is_given = Some(*key_is_given);
            plan.stages.push(prepare_stage(prepare, None, "the query asks for it", capacity));
            return Ok(plan);
        }
    };

    let tables = Sides { left: &query.tables[0], right: &query.tables[1] };
    for (input, side) in Side::BOTH.into_iter().enumerate() {
        if checks.unique[side] {
            plan.stages.push(check_stage(job, side, input, tables[side], capacity)?);
        }
    }
    let Choice { method, reason, needs_preparing } = match &capacity.cluster {
        Some(cluster) => tasks::choose(job, checks, tables, strategy, capacity, cluster)?,
        None => choose_for_one_process(job, tables, strategy, capacity)?,
    };
    let mut inputs = Sides { left: 0, right: 1 };
    for side in Side::BOTH {
        if let Method::Merge { partitions, .. } = method
            && needs_preparing[side]
        {
            let mut prepare = prepare(query, inputs[side], &job.key_options, partitions)?;
            prepare.filters.clone_from(&job.filters[side]);
            let format = InputFormat::Prepared(Box::new(prepare.manifest.clone()));
            inputs[side] = plan.inputs.len();
            plan.inputs.push(PlanInput { format, ..tables[side].input.clone() });
            let reason = format!("the {side} are not in sorted parts that fit this merge");
            plan.stages.push(prepare_stage(prepare, Some(inputs[side]), &reason, capacity));
        }
    }
    let operator = Operator::Join(Box::new(Join {
        inputs,
        job: job.clone(),
        method,
        max_unmatched: checks.max_unmatched,
    }));
    plan.stages.push(Stage {
        operator,
        output: None,
        memory: grant(job, method, capacity),
        reason,
    });
    Ok(plan)
}

fn grant(job: &Job, method: Method, capacity: &Capacity) -> MemoryGrant {
    if capacity.cluster.is_none() || matches!(method, Method::Hash(_)) {
        MemoryGrant::beside_files(capacity.memory, job.is_ordered() || capacity.parts.is_some())
    } else {
        MemoryGrant::new(capacity.memory, job.is_ordered())
    }
}

/// It runs before the join, so that a failure leaves no rows even on a stream.
fn check_stage(
    job: &Job,
    side: Side,
    input: usize,
    table: &Table,
    capacity: &Capacity,
) -> Result<Stage> {
    // This kind of join shows nothing of the left side, and so keeps only its keys.
    let keys_only = OutputOptions { how: JoinKind::RightSemi, ..OutputOptions::default() };
    let key_options = KeyOptions { order_by: None, ..job.key_options.clone() };
    let mut check = Job::new(Sides::new(|_| job.layouts[side].clone()), key_options, keys_only)?;
    check.filters.left.clone_from(&job.filters[side]);

    let (tables, capacity) = (Sides::new(|_| table), &Capacity { parts: None, ..*capacity });
    let method = match &capacity.cluster {
        Some(cluster) => tasks::without_copies(&check, tables, capacity, cluster),
        None => {
            let memory = MemoryGrant::beside_files(capacity.memory, false);
            Method::Hash(
                choose_build(
                    &check,
                    Sides::new(|_| table.input.table_bytes()),
                    Strategy::Auto,
                    memory,
                )
                .0,
            )
        }
    };
    let memory = grant(&check, method, capacity);
    let join =
        Join { inputs: Sides::new(|_| input), job: check, method, max_unmatched: Sides::default() };
    let reason = "--validate asks for it".to_owned();
    Ok(Stage {
        operator: Operator::CheckUnique(side, Box::new(join)),
        output: None,
        memory,
        reason,
    })
}

fn choose_for_one_process(
    job: &Job,
    tables: Sides<&Table>,
    strategy: Strategy,
    capacity: &Capacity,
) -> Result<Choice> {
    match strategy {
        Strategy::Merge => return merge::choose(job, tables, None),
        Strategy::Auto => {
            if let Some(choice) = merge::if_prepared(job, tables) {
                return Ok(choice);
            }
        }
        Strategy::Reduce | Strategy::Broadcast => {}
    }
    let memory =
        MemoryGrant::beside_files(capacity.memory, job.is_ordered() || capacity.parts.is_some());
    let (build, reason) =
        choose_build(job, Sides::new(|side| tables[side].input.table_bytes()), strategy, memory);
    Ok(Choice::new(Method::Hash(build), reason))
}

fn prepare(
    query: &OpenQuery,
    input: usize,
    key_options: &KeyOptions,
    partitions: usize,
) -> Result<Prepare> {
    let table = &query.tables[input];
    let layout = table.source.layout.clone();
    let key_options = key_options.for_parts();
    let manifest = Manifest::new(&layout, &key_options, partitions, table.input.bytes())?;
    // The parts hold whole rows, whichever columns a join takes from them.
    Ok(Prepare {
        input,
        layout: Layout { columns: None, ..layout },
        key_options,
        filters: Vec::new(),
        manifest,
    })
}

fn prepare_stage(
    prepare: Prepare,
    output: Option<usize>,
    reason: &str,
    capacity: &Capacity,
) -> Stage {
    Stage {
        operator: Operator::Prepare(Box::new(prepare)),
        output,
        memory: MemoryGrant { join: 0, sort: capacity.memory },
        reason: reason.to_owned(),
    }
}

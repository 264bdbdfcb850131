//! Which tables of an enrichment stay in memory, and the stages that the others need.

use mrjoin_engine::memory::{MemoryGrant, RANGE_BYTES_PER_ROW, table_limit};
use mrjoin_formats::source::Estimate;
use mrjoin_formats::text::format::TextFormat;
use mrjoin_rows::units::size;
use mrjoin_rows::{Result, bail, ensure};
use mrjoin_warehouse::registry::InputFormat;

use super::capacity::{Capacity, Cluster};
use crate::enrich::job::EnrichJob;
use crate::plan::{Enrich, LookupShuffle, MAX_BUCKETS, Operator, Plan, PlanInput, Stage, Strategy};

/// Adds the stages of `job` to a `plan` that has only its inputs.
pub(super) fn add_stages(
    plan: &mut Plan,
    job: &EnrichJob,
    strategy: Strategy,
    capacity: &Capacity,
) -> Result<()> {
    let memory = match capacity.cluster {
        Some(_) => MemoryGrant::new(capacity.memory, false),
        None => MemoryGrant::beside_files(capacity.memory, false),
    };
    let (mut fits, mut reason) =
        choose_tables(plan, job, strategy, table_limit(memory.join) as u64)?;
    let stage = |fits: &[bool], shuffle, output, reason: &str| Stage {
        operator: Operator::Enrich(Box::new(Enrich {
            job: job.clone(),
            fits: fits.to_vec(),
            shuffle,
        })),
        output,
        memory,
        reason: reason.to_owned(),
    };
    let Some(cluster) = &capacity.cluster else {
        plan.stages.push(stage(&fits, None, None, &reason));
        return Ok(());
    };
    if capacity.parts.is_some() && capacity.writes_directory && !fits.contains(&false) {
        *fits.last_mut().expect("there is a look-up") = false;
        reason = "--reducers asks for reducers".to_owned();
    }
    let shuffled: Vec<_> = (0..fits.len()).filter(|&lookup| !fits[lookup]).collect();
    if shuffled.is_empty() {
        plan.stages.push(stage(&fits, None, None, &reason));
    }
    let mut rows = None;
    for (at, &lookup) in shuffled.iter().enumerate() {
        let (next, bytes) = (shuffled.get(at + 1).copied(), plan.enriched_bytes(lookup));
        // Parts that follow one another on a stream would not be in the input's order.
        let must_be_one = next.is_none() && !capacity.writes_directory;
        let reducers = if must_be_one { Some(1) } else { capacity.parts };
        let shuffle = shuffle(cluster, bytes + plan.inputs[lookup + 1].bytes(), reducers);
        let output = next.map(|next| {
            let estimate = Some(Estimate { bytes: plan.enriched_bytes(next), rows: 0 });
            let name = format!("the rows on their way to {}", plan.inputs[next + 1].name);
            plan.inputs.push(PlanInput {
                name,
                format: InputFormat::Text(TextFormat::default()),
                estimate,
            });
            plan.inputs.len() - 1
        });
        let shuffle = LookupShuffle {
            lookup,
            rows,
            end: next.unwrap_or(fits.len()),
            reducers: shuffle.0,
            buckets: shuffle.1,
        };
        plan.stages.push(stage(&fits, Some(shuffle), output, &reason));
        rows = output;
    }
    Ok(())
}

/// The numbers of reducers and of buckets.
fn shuffle(cluster: &Cluster, bytes: u64, reducers: Option<usize>) -> (usize, usize) {
    let reducers = reducers.unwrap_or_else(|| cluster.reducers_for(bytes));
    (reducers, (reducers * 16).min(MAX_BUCKETS))
}

/// Whether each look-up's table gets some of the `limit`, the smallest first, and why.
fn choose_tables(
    plan: &Plan,
    job: &EnrichJob,
    strategy: Strategy,
    limit: u64,
) -> Result<(Vec<bool>, String)> {
    let need = |lookup: usize| {
        let (input, has_range) = (&plan.inputs[lookup + 1], job.lookups[lookup].range.is_some());
        let ranges = input
            .estimate
            .filter(|_| has_range)
            .map_or(0, |it| it.rows * RANGE_BYTES_PER_ROW as u64);
        // A pipe of unknown size starts in memory, and moves to disk if it must.
        input.table_bytes().unwrap_or(0) + ranges
    };
    let mut order: Vec<_> = (0..job.lookups.len()).collect();
    order.sort_by_key(|&lookup| need(lookup));
    let (mut fits, mut total, mut misfits) = (vec![false; order.len()], 0, Vec::new());
    for lookup in order {
        total += need(lookup);
        fits[lookup] = total <= limit;
        misfits.extend((total > limit).then(|| plan.inputs[lookup + 1].name.as_str()));
    }
    let mut reason = format!(
        "the look-up tables need about {} of the {} that they may take",
        size(total),
        size(limit)
    );
    if !misfits.is_empty() {
        ensure!(
            strategy != Strategy::Broadcast,
            "cannot broadcast: {reason} (see --memory); use --strategy reduce or auto"
        );
        reason += &format!(", which leaves no room for {}", misfits.join(" or "));
    }
    match strategy {
        Strategy::Merge => {
            bail!(Usage: "an enrichment cannot merge; use --strategy broadcast, reduce or auto")
        }
        Strategy::Reduce => Ok((vec![false; fits.len()], "--strategy asks for it".to_owned())),
        Strategy::Auto | Strategy::Broadcast => Ok((fits, reason)),
    }
}

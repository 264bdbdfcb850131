//! `mrjoin explain`.

use mrjoin_formats::text::select::list;
use mrjoin_mapreduce::strategy::Choice;
use mrjoin_mapreduce::wire::packed_partition_of;
use mrjoin_mapreduce::{Dataset, Explanation, Goal, Options, Runner};
use mrjoin_plan::plan::strategy_name;
use mrjoin_plan::report::describe;
use mrjoin_plan::skew::Skew;
use mrjoin_plan::source::Source;
use mrjoin_rows::Result;
use mrjoin_rows::partition::partition_of;
use mrjoin_rows::side::Side;
use mrjoin_rows::strings::printable;
use mrjoin_rows::units::{counted, size};
use mrjoin_store::Access;

use super::cluster;
use super::flags::JoinFlags;
use super::join::output_of;
use super::settled::Settled;

pub fn run(flags: &JoinFlags) -> Result<()> {
    let options = cluster::options(&flags.run)?;
    let settled = Settled::new(&flags.job, Some(flags))?;
    let mut sections = Vec::new();
    for side in Side::BOTH {
        sections.push(explain_side(side, &settled.sources[side], &settled.data[side])?);
    }
    let skew = Skew::sample(&settled.job, Side::Right, &settled.sources.right)?;
    sections.extend(match options {
        Some(options) => explain_jobs(flags, &settled, options, &skew)?,
        None => explain_local(flags, &settled, &skew)?,
    });
    let sections: Vec<_> = sections.iter().map(|lines| lines.join("\n") + "\n").collect();
    crate::cli::stdio::print(sections.join("\n"))
}

fn heading(strategy: &str, reason: &str, runner: &str, settled: &Settled) -> Vec<String> {
    vec![
        format!(
            "Strategy: {strategy}, with the {runner} runner ({} join)",
            settled.job.output_options.how
        ),
        format!("  because {reason}"),
    ]
}

fn explain_local(flags: &JoinFlags, settled: &Settled, skew: &Skew) -> Result<Vec<Vec<String>>> {
    let resources = flags.run.resources();
    let plan = settled.local_plan(flags, resources.memory);
    let mut lines = match settled.local_merge(flags)? {
        Some(merge) => heading(merge.method.name(), &merge.reason, "local", settled),
        None => heading(strategy_name(plan.holding.partitioned), &plan.reason, "local", settled),
    };
    lines.push(format!(
        "  within {} of memory, on {}",
        size(resources.memory as u64),
        counted(resources.threads as u64, "thread")
    ));
    let reducers = flags.run.reducers.map_or(resources.threads, |count| count as usize);
    Ok(vec![
        lines,
        skew.heaviest_keys(),
        skew.load_chart(reducers, |key| partition_of(key, reducers)),
    ])
}

fn explain_jobs(
    flags: &JoinFlags,
    settled: &Settled,
    mut options: Options,
    skew: &Skew,
) -> Result<Vec<Vec<String>>> {
    let output = output_of(flags, Access::Look)?;
    let Choice { method, reason } = cluster::choose(flags, settled, &mut options, output.as_ref())?;
    let goal = Goal::Join { job: &settled.job, data: &settled.data, method };
    let Explanation { io, io_reason, reducers, buckets, commands } =
        mrjoin_mapreduce::explain(&goal, &options, output.as_ref())?;
    let runner = if options.runner == Runner::Sort { "sort" } else { "hadoop" };
    let mut lines = heading(method.name(), &reason, runner, settled);
    lines.extend([format!("I/O: {}", io.name()), format!("  because {io_reason}")]);
    let mut sections = vec![lines, skew.heaviest_keys()];
    let reducer_of = |key: &[u8]| match buckets {
        Some(buckets) => packed_partition_of(key, buckets, reducers),
        None => partition_of(key, reducers),
    };
    sections.extend((reducers > 0).then(|| skew.load_chart(reducers, reducer_of)));
    sections.push([vec!["Commands, for bash:".to_owned()], commands].concat());
    Ok(sections)
}

fn explain_side(side: Side, source: &Source, data: &Dataset) -> Result<Vec<String>> {
    let layout = &source.layout;
    let files = match &source.inputs[..] {
        [only] => only.location.to_string(),
        inputs => counted(inputs.len() as u64, "file"),
    };
    let estimate = source.estimate().map(|_| data.estimate());
    let amount = estimate.map_or("size unknown".to_owned(), |it| {
        format!(
            "{}{} in {}",
            if source.is_all_in_head() { "" } else { "about " },
            counted(it.rows, "row"),
            size(it.bytes)
        )
    });
    let names = layout.names();
    let column = |&column: &usize| match &names {
        Some(names) => format!("{} ({})", column + 1, printable(&*names[column])),
        None => (column + 1).to_string(),
    };
    let key: Vec<_> = layout.key_columns()?.iter().map(column).collect();
    let mut lines = vec![
        format!("The {side}: {files}, {amount}"),
        format!("  layout:  {}", describe(layout)),
        format!(
            "  columns: {}",
            names.as_deref().map_or(layout.width.unwrap_or(0).to_string(), list)
        ),
        format!("  key:     {}", key.join(", ")),
    ];
    lines.extend(
        layout.columns.iter().map(|columns| format!("  carried: {}", printable(&*columns.0))),
    );
    lines.extend(
        data.manifest
            .iter()
            .map(|it| format!("  prepared in {}", counted(it.partitions as u64, "partition"))),
    );
    Ok(lines)
}

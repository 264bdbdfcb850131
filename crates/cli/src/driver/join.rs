//! `mrjoin join`.

use mrjoin_formats::text::rejects::Rejects;
use mrjoin_mapreduce::in_process;
use mrjoin_mapreduce::strategy::Method;
use mrjoin_plan::hints::{check_spelling, hints};
use mrjoin_plan::report::Report;
use mrjoin_plan::run::{Output, Run};
use mrjoin_rows::Result;
use mrjoin_rows::resources::Resources;
use mrjoin_rows::side::Sides;
use mrjoin_store::Access;
use mrjoin_store::{Location, allow_long_windows, memory_beside_windows};

use super::audit::audit_join;
use super::cluster;
use super::flags::JoinFlags;
use super::outputs::{Outputs, Rows, Target};
use super::progress::Progress;
use super::settled::{Settled, locate};
use crate::cli::exit::usage_error;
use crate::cli::stdio::note;

pub fn run(flags: &JoinFlags) -> Result<()> {
    let options = cluster::options(&flags.run)?;
    let resources = flags.run.resources();
    allow_long_windows(resources.memory);
    let settled = Settled::new(&flags.job, Some(flags))?;
    let output = output_of(flags, Access::Write)?;
    let target = match &output {
        Some(location) if options.is_some() || flags.run.reducers.is_some() => {
            Target::Directory(location)
        }
        Some(location) => Target::File(location),
        None if options.is_none() && flags.run.reducers.is_some() => {
            return Err(usage_error("--reducers writes a directory of parts; name it with -o"));
        }
        None => Target::Stdout,
    };
    let mut outputs = Outputs::create(target, &flags.run, &flags.job.rejects, &settled.inputs())?;

    let (job, data, snapshot) =
        (settled.job.clone(), settled.data.clone(), settled.snapshot.clone());
    let has_key_types = settled.has_key_types;
    let heads = Sides::new(|side| settled.sources[side].head().to_vec());
    let heads = Sides::new(|side| &heads[side][..]);
    let (report, finished) = snapshot.vouch_for(match options {
        Some(options) => cluster::join(flags, settled, options, outputs.rows.directory())
            .map(|(report, finished)| (report, Some(finished))),
        None => {
            run_locally(flags, settled, heads, resources, &mut outputs).map(|report| (report, None))
        }
    })?;
    audit_join(&job, &data, &report)?;
    if !has_key_types {
        check_spelling(&job, heads, &report)?;
    }
    if let Some(finished) = finished {
        cluster::deliver(finished, &mut outputs)?;
    }

    // Nothing may fail once an earlier output has been replaced.
    let inputs = Sides::new(|side| data[side].name.as_str());
    let summary = [report.summary(&job, inputs), hints(&job, heads, &report)?].concat().join("\n");
    outputs.commit(&report.to_json())?;
    note(summary);
    Ok(())
}

/// `None` for stdout.
pub fn output_of(flags: &JoinFlags, access: Access) -> Result<Option<Location>> {
    let output = flags.output.as_deref().map(|path| locate(path, Some(&flags.run), access));
    Ok(output.transpose()?.filter(|location| !location.is_standard_stream()))
}

fn run_locally(
    flags: &JoinFlags,
    settled: Settled,
    heads: Sides<&[u8]>,
    mut resources: Resources,
    outputs: &mut Outputs,
) -> Result<Report> {
    resources.memory = memory_beside_windows(resources.memory);
    let plan = settled.local_plan(flags, resources.memory);
    let merge = settled.local_merge(flags)?.map(|choice| choice.method);
    let (rows, rejects) = outputs.writers()?;
    let writes_stdout = matches!(rows, Rows::Stdout(_));
    let _progress = Progress::start(&settled.inputs(), &settled.progress, writes_stdout);
    let output = match rows {
        Rows::Stdout(stdout) => Output::Whole(stdout),
        Rows::File(file) => Output::Whole(file),
        Rows::Directory(directory) => {
            Output::Parts(directory, flags.run.reducers.map_or(1, |count| count as usize))
        }
    };

    let Settled { job, sources, data, progress, .. } = settled;
    let rejects = &Rejects::new(job.max_bad_rows, rejects);
    let run = Run { job: &job, plan: &plan, heads, rejects, resources: &resources };
    if let Some(Method::Merge(pairing)) = merge {
        return in_process::merge(&run, sources, data, pairing, &progress, output);
    }
    let feeds = Sides {
        left: sources.left.into_feed(&resources),
        right: sources.right.into_feed(&resources),
    };
    run.join(feeds, output)
}

//! `mrjoin prepare`.

use std::ffi::OsString;
use std::sync::Arc;

use clap::Args;
use mrjoin_formats::options::OutputOptions;
use mrjoin_formats::text::rejects::Rejects;
use mrjoin_mapreduce::strategy::DEFAULT_PARTITIONS;
use mrjoin_mapreduce::{Goal, in_process};
use mrjoin_plan::job::Job;
use mrjoin_plan::pairing::settle_alone;
use mrjoin_plan::report::describe;
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::units::{counted, grouped};
use mrjoin_rows::{Context, Result};
use mrjoin_store::Access;
use mrjoin_store::{allow_long_windows, memory_beside_windows, refuse_shared_stream};

use super::audit::audit_prepare;
use super::cluster;
use super::flags::RunFlags;
use super::outputs::{Outputs, Target};
use super::progress::Progress;
use super::settled::{Listing, locate};
use crate::cli::exit::usage_error;
use crate::cli::flags::layout::LayoutFlags;
use crate::cli::flags::{KeyFlags, RejectFlags};
use crate::cli::stdio::note;

#[derive(Args)]
#[command(mut_arg("order_by", |flag| flag.hide(true)))]
#[command(mut_arg("reducers", |flag| flag.visible_alias("partitions").help(format!(
    "The number of parts, which both sides of a merge must share [default: {DEFAULT_PARTITIONS}]"
))))]
pub struct PrepareFlags {
    /// Either side: a file, directory, glob, hdfs:// path or -; plain, gzip, bzip2 or zstd
    input: OsString,
    /// The directory for the parts and their manifest
    #[arg(short, long, value_name = "DIR")]
    output: OsString,
    #[command(flatten)]
    layout: LayoutFlags<false>,
    #[command(flatten)]
    key_options: KeyFlags,
    #[command(flatten)]
    rejects: RejectFlags,
    #[command(flatten)]
    run: RunFlags,
}

pub fn run(flags: &PrepareFlags) -> Result<()> {
    let (key_options, options) = (flags.key_options.key_options(), cluster::options(&flags.run)?);
    if key_options.order_by.is_some() {
        return Err(usage_error(
            "parts are sorted by their key alone; give --order-by to the join",
        ));
    }
    let mut resources = flags.run.resources();
    allow_long_windows(resources.memory);
    let output = locate(&flags.output, Some(&flags.run), Access::Write)?;
    let (mut listing, progress) = (Listing::new(&flags.input, Some(&flags.run))?, Arc::default());
    refuse_shared_stream(&listing.inputs)?;
    let target = Target::Directory(&output);
    let mut outputs = Outputs::create(target, &flags.run, &flags.rejects, &listing.inputs)?;
    let layout_options = listing.options(flags.layout.options(Side::Right, &key_options));
    let _spools = listing.spool_pipes(Some(&flags.run))?;
    let mut source = listing.open(&layout_options, &progress)?;
    settle_alone(&mut source, &layout_options)?;
    let data = listing.describe(&source);
    let mut job =
        Job::new(Sides::new(|_| source.layout.clone()), key_options, OutputOptions::default())?;
    job.max_bad_rows = flags.rejects.max_bad_rows.unwrap_or(0);

    let reducers =
        options.as_ref().map_or(flags.run.reducers.map(|count| count as usize), |it| it.reducers);
    let partitions = reducers.unwrap_or(DEFAULT_PARTITIONS);
    let (counters, finished) = listing.snapshot.vouch_for(if let Some(options) = options {
        let goal = Goal::Prepare { job: &job, data: &data, partitions };
        cluster::run(&goal, &options, outputs.rows.directory())
            .map(|finished| (finished.counters, Some(finished)))
    } else {
        let _bar = Progress::start(&listing.inputs, &progress, false);
        let (rows, rejects) = outputs.writers()?;
        let draft = rows.directory().context("the output is not a directory")?.draft();
        let rejects = Rejects::new(job.max_bad_rows, rejects);
        resources.memory = memory_beside_windows(resources.memory);
        in_process::prepare(&job, Side::Right, source, partitions, draft, &rejects, &resources)
            .map(|counters| (counters, None))
    })?;
    audit_prepare(&job, &data, counters)?;
    if let Some(finished) = finished {
        cluster::deliver(finished, &mut outputs)?;
    }

    let (counts, written) = (counters.sides.right, counters.rows_written);
    let stats = serde_json::json!({
        "read": counts.read,
        "rejected": counts.rejected,
        "skipped": counts.skipped,
        "rows_written": written,
        "partitions": partitions,
    });
    outputs.commit(&format!("{stats:#}\n"))?;
    note(format!(
        "input:  {} read, {} rejected, {} skipped ({}: {})\noutput: {} in {}",
        grouped(counts.read),
        grouped(counts.rejected),
        grouped(counts.skipped),
        data.name,
        describe(&job.layouts.right),
        counted(written, "row"),
        counted(partitions as u64, "part")
    ));
    Ok(())
}

//! `mrjoin join`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use mrjoin_cluster::strategy::Method;
use mrjoin_cluster::{Access, in_process};
use mrjoin_join::job::{Side, Sides};
use mrjoin_join::rejects::Rejects;
use mrjoin_local::hints::hints;
use mrjoin_local::report::Report;
use mrjoin_local::run::{Output, Run};
use mrjoin_storage::{Input, Location, OutputDir, OutputFile, part_name, refuse_overlap};

use super::cluster;
use super::flags::{JoinFlags, RunFlags};
use super::progress::Progress;
use super::settled::{Settled, locate};
use crate::exit::usage_error;
use crate::flags::RejectFlags;
use crate::stdio::{Stdout, note};

pub fn run(flags: &JoinFlags) -> Result<()> {
    let options = cluster::options(&flags.run)?;
    let settled = Settled::new(&flags.job, Some(&flags.run))?;
    let (job, output) = (settled.job.clone(), output_of(flags, Access::Write)?);
    let mut files =
        SideFiles::create(&flags.run, &flags.job.rejects, output.as_ref(), &settled.inputs())?;

    let heads = Sides::new(|side| settled.sources[side].head().to_vec());
    let heads = Sides::new(|side| &heads[side][..]);
    let report = match options {
        Some(options) => {
            cluster::join(flags, settled, options, output.as_ref(), files.rejects.as_mut())?
        }
        None => run_locally(flags, settled, heads, output.as_ref(), &mut files.rejects)?,
    };

    files.commit(&report.to_json())?;
    note([report.summary(&job), hints(&job, heads, &report)?].concat().join("\n"));
    Ok(())
}

/// `None` for stdout.
pub fn output_of(flags: &JoinFlags, access: Access) -> Result<Option<Location>> {
    let output = flags.output.as_deref().map(|path| locate(path, Some(&flags.run), access));
    Ok(output.transpose()?.filter(|location| !location.is_standard_stream()))
}

/// The files of `--stats` and `--rejects`, which appear only after the output.
pub struct SideFiles {
    stats: Option<OutputFile>,
    pub rejects: Option<OutputFile>,
}

impl SideFiles {
    /// Fails if either, or the output, would replace an input or another of them.
    pub fn create(
        run: &RunFlags,
        rejects: &RejectFlags,
        output: Option<&Location>,
        inputs: &[Input],
    ) -> Result<Self> {
        let locate = |path: &Option<PathBuf>| {
            path.as_ref().map(|path| mrjoin_hdfs::locate(path.as_os_str())).transpose()
        };
        let (stats, rejects) = (locate(&run.stats)?, locate(&rejects.rejects)?);
        check_outputs(output.into_iter().chain(&stats).chain(&rejects).cloned().collect(), inputs)?;
        let create = |file: Option<Location>, overwrite| {
            file.map(|file| OutputFile::create(&file, overwrite)).transpose()
        };
        // The counters can be made again, so they need no --overwrite.
        Ok(Self { stats: create(stats, true)?, rejects: create(rejects, run.overwrite)? })
    }

    pub fn commit(self, stats: &str) -> Result<()> {
        self.rejects.map_or(Ok(()), OutputFile::commit)?;
        let Some(mut file) = self.stats else { return Ok(()) };
        file.write_all(stats.as_bytes())?;
        file.commit()
    }
}

fn check_outputs(outputs: Vec<Location>, inputs: &[Input]) -> Result<()> {
    for (index, output) in outputs.iter().enumerate() {
        refuse_overlap(output, inputs)?;
        if outputs[..index].contains(output) {
            return Err(usage_error(format!(
                "{output} cannot be more than one of -o, --stats and --rejects"
            )));
        }
    }
    Ok(())
}

fn run_locally(
    flags: &JoinFlags,
    settled: Settled,
    heads: Sides<&[u8]>,
    output: Option<&Location>,
    rejects: &mut Option<OutputFile>,
) -> Result<Report> {
    let resources = flags.run.resources();
    let plan = settled.local_plan(flags, resources.memory);
    let merge = settled.local_merge(flags)?.map(|choice| choice.method);
    let _progress = Progress::start(&settled.inputs(), &settled.progress, output.is_none());
    let Settled { job, sources, data, progress, .. } = settled;
    let join = {
        let (job, named) = (&job, rejects.as_mut());
        move |output: Output, in_directory: Option<&mut (dyn Write + Send)>| {
            let mut sink = io::sink();
            let sink = named
                .map(|file| file as &mut (dyn Write + Send))
                .or(in_directory.map(|it| it as _))
                .unwrap_or(&mut sink);
            let rejects = &Rejects::new(job.max_bad_rows, sink);
            let run = Run { job, plan: &plan, heads, rejects, resources: &resources };
            let report = if let Some(Method::Merge(pairing)) = merge {
                in_process::merge(&run, sources, data.clone(), pairing, &progress, output)?
            } else {
                let Sides { stations, records } = sources;
                run.join(
                    Sides {
                        stations: stations.into_feed(&resources),
                        records: records.into_feed(&resources),
                    },
                    output,
                )?
            };
            Side::BOTH
                .into_iter()
                .try_for_each(|side| data[side].check_rows(report.counters.sides[side].read))?;
            Ok(report)
        }
    };
    match (output, flags.run.reducers) {
        (None, None) => join(Output::Whole(&mut Stdout::open()?), None),
        (None, Some(_)) => {
            Err(usage_error("--reducers writes a directory of parts; name it with -o"))
        }
        (Some(location), None) => {
            let mut file = OutputFile::create(location, flags.run.overwrite)?;
            let report = join(Output::Whole(&mut file), None)?;
            file.commit().map(|()| report)
        }
        (Some(location), Some(parts)) => {
            let directory = OutputDir::create(location, flags.run.overwrite)?;
            let keeps_rejects = job.max_bad_rows > 0 && flags.job.rejects.rejects.is_none();
            let mut rejects = keeps_rejects
                .then(|| directory.create_file(&format!("_rejects/{}", part_name(0))))
                .transpose()?;
            let report = join(
                Output::Parts(&directory, parts as usize),
                rejects.as_mut().map(|file| file as _),
            )?;
            rejects.map_or(Ok(()), |file| file.finish())?;
            directory.commit().map(|()| report)
        }
    }
}

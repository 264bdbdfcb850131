//! Runs a plan, again with more care where a failure shows how.

use std::ffi::OsString;

use mrjoin_plan::audit::audit_stage;
use mrjoin_plan::plan::Plan;
use mrjoin_plan::progress::Progress;
use mrjoin_plan::query::Runner;
use mrjoin_plan::stage::StageStats;
use mrjoin_rows::{ErrorKind, Result, ensure};
use mrjoin_store::hadoop::Installation;
use mrjoin_store::{Location, ScratchDir};
use mrjoin_streaming::counters::FRAMEWORK;
use mrjoin_streaming::harness;

use super::compile::{Precautions, Workflow, compile};
use super::gather::{Finished, copy};
use super::options::{Io, JobOptions};
use super::places::{Places, shipping_parent};
use super::step::Step;
use super::submission::Submission;
use super::submit::submit;
use crate::counters::read_counters;
use crate::task::{findings, last_words};

/// A job of this size is run again on a mere suspicion.
const WORTH_A_SECOND_READING: u64 = 4 << 30;

/// Runs `plan`, and returns what each stage found. The last job writes into `draft`, if there is
/// one and the tasks can reach it.
pub fn run_jobs(
    submission: &Submission,
    plan: &Plan,
    draft: Option<&Location>,
    report: &dyn Fn(Progress),
) -> Result<(Vec<StageStats>, Finished)> {
    let options = &submission.options;
    let installation = (options.runner == Runner::Hadoop).then(Installation::find).transpose()?;
    if let Some(installation) = &installation {
        installation.streaming_jar()?;
    }
    let temporary = Location::local(std::path::absolute(&options.resources.temp_dir)?);
    let mut precautions = Precautions::default();
    loop {
        let local = ScratchDir::create(&shipping_parent(&temporary))?;
        let scratch = ScratchDir::create(submission.remote.as_ref().unwrap_or(&temporary))?;
        let places = Places::new(local.location().clone(), scratch.location().clone(), draft);
        let workflow = compile(submission, plan, &places, precautions)?;
        let execution =
            Execution { options, installation: installation.as_ref(), places: &places, report };
        let error = match execution.run(plan, &workflow) {
            Ok(stats) => {
                let directories = workflow.steps.into_iter().map(|step| step.output).collect();
                return Ok((stats, Finished { directories, _scratch: scratch }));
            }
            Err(error) => error,
        };
        let tried = precautions;
        match take_precaution(error.kind(), plan, options.io, workflow.io, &mut precautions) {
            Some(reason) if precautions != tried => report(Progress::Retrying(reason)),
            _ => return Err(error),
        }
        places.target.remove()?;
    }
}

/// Adds the precaution that would avoid a failure of this kind, if there is one, and says why.
fn take_precaution(
    failure: ErrorKind,
    plan: &Plan,
    asked: Io,
    used: Io,
    precautions: &mut Precautions,
) -> Option<&'static str> {
    let last = plan.last();
    let bytes: u64 = last.inputs().iter().map(|&(_, input)| plan.inputs[input].bytes()).sum();
    let has_quotes = plan
        .stages
        .iter()
        .flat_map(|stage| stage.inputs().into_iter().filter_map(|input| stage.layout(input)))
        .any(|layout| layout.dialect.may_hide_breaks());
    match failure {
        ErrorKind::CutInsideRow => {
            precautions.whole_files = true;
            Some("a quote is open where a file was cut; reading each file whole")
        }
        // The task after a cut within quotes sees nonsense, and may be the first to fail.
        ErrorKind::MalformedAfterCut if has_quotes && bytes <= WORTH_A_SECOND_READING => {
            precautions.whole_files = true;
            Some(
                "a row looks malformed after a cut, which may be within quotes; reading each file whole",
            )
        }
        // Only a task that opens a file itself knows that it has all of it.
        ErrorKind::ReorderedColumns if asked != Io::Streaming => {
            (precautions.whole_files, precautions.direct) = (true, true);
            Some("a file has its columns in another order; reading each file whole")
        }
        ErrorKind::CarriageReturn if asked == Io::Auto && used == Io::Streaming => {
            precautions.direct = true;
            Some("a row holds a CR; letting the tasks write the output themselves")
        }
        ErrorKind::TaskDied => {
            precautions.own_containers = true;
            Some("a task died inside the job's master; giving each task its own container")
        }
        _ => None,
    }
}

struct Execution<'a> {
    options: &'a JobOptions,
    /// Absent for the harness.
    installation: Option<&'a Installation>,
    places: &'a Places,
    report: &'a dyn Fn(Progress),
}

impl Execution<'_> {
    fn run(&self, plan: &Plan, workflow: &Workflow) -> Result<Vec<StageStats>> {
        let cancel = &self.options.resources.cancel;
        for siblings in workflow.uploads.chunk_by(|one, other| one.1.parent() == other.1.parent()) {
            siblings[0].1.parent().create_dir()?;
            for (original, upload) in siblings {
                cancel.check()?;
                copy(original, upload)?;
            }
        }
        for (file, text) in &workflow.texts {
            file.write(text.as_bytes())?;
        }
        let (mut stats, count) = (Vec::new(), workflow.steps.len());
        for ((step, stage), number) in workflow.steps.iter().zip(&plan.stages).zip(1..) {
            (self.report)(Progress::Starting { title: &step.title, number, count });
            cancel.check()?;
            let mut found = self.run_step(step)?;
            if stage.has_findings() {
                findings::gather(&step.output, &mut found.join)?;
            }
            audit_stage(plan, stage, &found)?;
            stats.push(found);
        }
        Ok(stats)
    }

    fn run_step(&self, step: &Step) -> Result<StageStats> {
        let (arguments, resources) = (step.arguments()?, &self.options.resources);
        let last_words = self.places.last_words();
        let totals = match self.installation {
            Some(installation) => {
                let folder = ScratchDir::create(&self.places.local)?;
                let folder = &folder.location().path;
                submit(
                    installation,
                    &arguments,
                    folder,
                    last_words.as_ref(),
                    &resources.cancel,
                    self.report,
                )?
            }
            None => {
                let defaults = harness::Options::default();
                let options = harness::Options {
                    parallel_tasks: resources.threads,
                    memory: (resources.memory / 2).min(defaults.memory),
                    temp_dir: self.places.shared.path.clone(),
                    quiet: true,
                    links_programs: true,
                    cancel: resources.cancel.clone(),
                };
                let arguments: Vec<_> = arguments.into_iter().map(OsString::from).collect();
                // The harness's message names the task, and the task's own error has the kind.
                harness::run(&arguments, &options).map_err(|error| {
                    match last_words.as_ref().and_then(last_words::in_file) {
                        Some(cause) => error.with_kind(cause.kind()),
                        None => error,
                    }
                })?
            }
        };
        ensure!(
            !totals.is_empty(),
            "Hadoop's client printed no counters, so no row can be accounted for; let it log at level INFO"
        );
        let mut counters = read_counters(&totals);
        if step.reducers > 0 && !step.runs_reducer {
            // No program of ours sees these lines after the shuffle.
            counters.rows_written =
                totals.get(FRAMEWORK, "Reduce output records").unwrap_or(0).unsigned_abs();
        }
        Ok(counters.into())
    }
}

//! Runs a plan, and adds up its counters.

use std::ffi::OsString;

use mrjoin_engine::counters::Counters;
use mrjoin_rows::side::Side;
use mrjoin_rows::{Context, Error, ErrorKind, Result, ensure};
use mrjoin_store::hadoop::Installation;
use mrjoin_store::{Location, OutputDir, ScratchDir};
use mrjoin_streaming::counters::FRAMEWORK;

use crate::counters::read_counters;
use crate::gather::{self, Finished};
use crate::hadoop::submit;
use crate::options::{Io, Options, Runner};
use crate::plan::places::{Places, remote_parent, shipping_parent};
use crate::plan::step::Step;
use crate::plan::{Caution, Goal, Plan};

/// A job of this size is run again on a mere suspicion.
const WORTH_A_SECOND_READING: u64 = 4 << 30;

pub enum Progress<'a> {
    Starting {
        title: &'a str,
        number: usize,
        count: usize,
    },
    Submitted(&'a str),
    /// Percentages.
    Advanced {
        map: u8,
        reduce: u8,
    },
    /// The plan failed, and a more careful one will be tried for this reason.
    Retrying(&'a str),
}

/// The jobs write into the draft of `output`, if there is one and the tasks can reach it.
pub fn run(
    goal: &Goal,
    options: &Options,
    output: Option<&OutputDir>,
    report: &dyn Fn(Progress),
) -> Result<Finished> {
    let installation = (options.runner == Runner::Hadoop).then(Installation::find).transpose()?;
    installation.iter().try_for_each(|found| found.streaming_jar().map(drop))?;
    let remote = remote_parent(goal, options, output.map(OutputDir::destination))?;
    let mut caution = Caution::default();
    loop {
        let temporary = Location::local(std::path::absolute(&options.resources.temp_dir)?);
        let local = ScratchDir::create(&shipping_parent(&temporary))?;
        let scratch = ScratchDir::create(remote.as_ref().unwrap_or(&temporary))?;
        let shared = scratch.location();
        let draft = output.map(OutputDir::draft);
        let target = draft.filter(|draft| shared.is_local() || !draft.is_local()).cloned();
        let target = target.unwrap_or_else(|| shared.join("output"));
        let places = Places { local: local.location().clone(), shared: shared.clone(), target };

        let plan = Plan::new(goal, options, &places, caution)?;
        let execution =
            Execution { options, installation: installation.as_ref(), places: &places, report };
        let counters = match execution.run(&plan) {
            Ok(counters) => counters,
            Err(error) => {
                let reason = learn(&error, goal, &plan, options, &mut caution).ok_or(error)?;
                report(Progress::Retrying(reason));
                places.target.remove()?;
                continue;
            }
        };
        return Finished::new(goal, &plan, total(&plan, &counters)?, scratch);
    }
}

/// Raises `caution` if that would avoid `error`, and says why.
fn learn(
    error: &Error,
    goal: &Goal,
    plan: &Plan,
    options: &Options,
    caution: &mut Caution,
) -> Option<&'static str> {
    let message = format!("{error}");
    let bytes: u64 =
        Side::BOTH.into_iter().filter_map(|side| goal.data(side)).map(|it| it.bytes).sum();
    let has_quotes =
        Side::BOTH.iter().any(|&side| goal.job().layouts[side].dialect.may_hide_breaks());
    let (flag, reason) = if message.contains("at the end of the split") {
        (&mut caution.whole_files, "a quote is open where a file was cut; reading each file whole")
    } else if message.contains("columns are in another order") && options.io != Some(Io::Streaming)
    {
        // Only a task that opens a file itself knows that it has all of it.
        caution.whole_files = true;
        (&mut caution.direct, "a file has its columns in another order; reading each file whole")
    } else if message.contains(" after byte ") && has_quotes && bytes <= WORTH_A_SECOND_READING {
        // The task after a cut within quotes sees nonsense, and may be the first to fail.
        (
            &mut caution.whole_files,
            "a row looks malformed after a cut, which may be within quotes; reading each file whole",
        )
    } else if message.contains("carriage return (CR)")
        && options.io.is_none()
        && plan.io == Io::Streaming
    {
        (&mut caution.direct, "a row holds a CR; letting the tasks write the output themselves")
    } else if error.kind() == ErrorKind::TaskDied {
        (
            &mut caution.own_containers,
            "a task died inside the job's master; giving each task its own container",
        )
    } else {
        return None;
    };
    (!std::mem::replace(flag, true)).then_some(reason)
}

struct Execution<'a> {
    options: &'a Options,
    /// Absent for the harness.
    installation: Option<&'a Installation>,
    places: &'a Places,
    report: &'a dyn Fn(Progress),
}

impl Execution<'_> {
    /// Returns the counters of each step.
    fn run(&self, plan: &Plan) -> Result<Vec<Counters>> {
        for siblings in plan.uploads.chunk_by(|one, other| one.1.parent() == other.1.parent()) {
            siblings[0].1.parent().create_dir()?;
            siblings.iter().try_for_each(|(original, copy)| gather::copy(original, copy))?;
        }
        plan.texts.iter().try_for_each(|(file, text)| file.write(text.as_bytes()))?;
        let count = plan.steps.len();
        let run_step = |((step, _), number): (&(Step, _), usize)| {
            (self.report)(Progress::Starting { title: &step.title, number, count });
            self.run_step(step)
        };
        plan.steps.iter().zip(1..).map(run_step).collect()
    }

    fn run_step(&self, step: &Step) -> Result<Counters> {
        let (arguments, resources) = (step.arguments()?, &self.options.resources);
        let totals = match self.installation {
            Some(installation) => {
                let folder = ScratchDir::create(&self.places.local)?;
                let (folder, last_words) = (&folder.location().path, self.places.last_words());
                submit(installation, &arguments, folder, last_words.as_ref(), self.report)?
            }
            None => {
                let options = mrjoin_streaming::harness::Options {
                    parallel_tasks: resources.threads,
                    memory: (resources.memory / 2)
                        .min(mrjoin_streaming::harness::Options::default().memory),
                    temp_dir: self.places.shared.path.clone(),
                    quiet: true,
                    links_programs: true,
                    cancel: Default::default(),
                };
                mrjoin_streaming::harness::run(
                    &arguments.into_iter().map(OsString::from).collect::<Vec<_>>(),
                    &options,
                )?
            }
        };
        ensure!(
            !totals.is_empty(),
            "Hadoop's client printed no counters, so no row can be accounted for; let it log at level INFO"
        );
        let count = |group, name: &str| totals.get(group, name).unwrap_or(0).unsigned_abs();
        let mut counters = read_counters(&totals);
        if step.reducers > 0 && step.reducer.is_none() {
            // No program of ours sees these lines after the shuffle.
            counters.rows_written = count(FRAMEWORK, "Reduce output records");
        }
        Ok(counters)
    }
}

/// The counters of the whole plan.
fn total(plan: &Plan, steps: &[Counters]) -> Result<Counters> {
    let mut total = *steps.last().context("the plan has no job")?;
    for ((_, prepares), counters) in plan.steps.iter().zip(steps) {
        if let Some(side) = *prepares {
            total.sides[side].continue_from(counters.sides.right);
        }
    }
    Ok(total)
}

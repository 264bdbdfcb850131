//! Runs one job through `hadoop jar` and follows the client's log.

use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Stdio;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use bstr::ByteSlice;
use mrjoin_plan::progress::Progress;
use mrjoin_rows::cancel::Cancel;
use mrjoin_rows::{Context, Result};
use mrjoin_store::hadoop::Installation;
use mrjoin_store::{Location, cleanup};
use mrjoin_streaming::counters::{FRAMEWORK, HadoopCounters};

use super::cause::{self, application_of};

/// How long an interrupted client may take to name a job that it is just submitting.
const SUBMISSION_GRACE: Duration = Duration::from_secs(10);
const CANCEL_POLL: Duration = Duration::from_millis(100);

#[derive(Clone, Debug, Default, PartialEq)]
enum Phase {
    #[default]
    Starting,
    /// The cluster may have the job, though the client has not said so.
    Submitting(String),
    Submitted(String),
    Ended,
}

#[derive(Default)]
struct Shared {
    phase: Mutex<Phase>,
    changed: Condvar,
}

impl Shared {
    fn set(&self, phase: Phase) {
        *self.phase.lock().unwrap_or_else(PoisonError::into_inner) = phase;
        self.changed.notify_all();
    }

    fn phase_within(&self, patience: Duration) -> Phase {
        let phase = self.phase.lock().unwrap_or_else(PoisonError::into_inner);
        let is_unsettled = |phase: &mut Phase| matches!(phase, Phase::Submitting(_));
        let waited = self.changed.wait_timeout_while(phase, patience, is_unsettled);
        waited.unwrap_or_else(PoisonError::into_inner).0.clone()
    }
}

/// Submits a Streaming job and waits for it. `folder` is the client's own, for what it unpacks.
pub(crate) fn submit(
    installation: &Installation,
    arguments: &[String],
    folder: &Path,
    last_words: Option<&Location>,
    cancel: &Cancel,
    report: &dyn Fn(Progress),
) -> Result<HadoopCounters> {
    let (log, log_writer) = io::pipe()?;
    let mut command = installation.command("hadoop");
    command.arg("jar").arg(std::path::absolute(installation.streaming_jar()?)?).args(arguments);
    // In its own group the client outlives Ctrl-C for long enough to name the job.
    command.stdout(log_writer.try_clone()?).stderr(log_writer).process_group(0).current_dir(folder);
    let shared = Arc::new(Shared::default());
    let started = cleanup::uninterrupted(|| {
        let client = command.spawn()?;
        let (installation, shared, leader) =
            (installation.clone(), Arc::clone(&shared), client.id());
        io::Result::Ok((client, cleanup::on_signal(move || stop(&installation, &shared, leader))))
    });
    drop(command);
    let (mut client, _on_signal) =
        started.with_context(|| format!("cannot run {:?}", installation.hadoop))?;

    let (running, ended) = mpsc::channel::<()>();
    let (leader, shared) = (client.id(), &*shared);
    let followed = thread::scope(|scope| {
        scope.spawn(move || {
            while ended.recv_timeout(CANCEL_POLL) == Err(RecvTimeoutError::Timeout) {
                if cancel.check().is_err() {
                    return stop(installation, shared, leader);
                }
            }
        });
        let _running = running;
        follow(log, shared, report).inspect_err(|_| stop(installation, shared, leader))
    });
    let status = client.wait()?;
    cleanup::checkpoint();
    cancel.check()?;
    let (output, job) = followed?;
    if !status.success() && !output.contains("Job not successful") {
        // The client died by itself, and must not leave its job running unwatched.
        kill_job(installation, job.as_deref());
    }
    shared.set(Phase::Ended);
    let counters = HadoopCounters::parse(&output);
    if status.success() && !has_lost_a_phase(&counters) {
        return Ok(counters);
    }
    let cause = cause::diagnose(installation, job.as_deref(), &output, last_words, status);
    if status.success() {
        return Err(cause.context(
            "Hadoop reports success though every task failed; have \
             mapreduce.map.failures.maxpercent and mapreduce.reduce.failures.maxpercent set to 0 \
             in the nodes' own files",
        ));
    }
    Err(cause)
}

/// Reads the client's log to its end. Returns it, and the job's id if it names one.
fn follow(
    log: impl Read,
    shared: &Shared,
    report: &dyn Fn(Progress),
) -> Result<(String, Option<String>)> {
    let (mut output, mut job) = (String::new(), None);
    for line in BufReader::new(log).split(b'\n') {
        let line = line?;
        let line = line.to_str_lossy();
        if let Some(id) = word_after(&line, "Submitting tokens for job: ") {
            job = Some(id.to_owned());
            shared.set(Phase::Submitting(id.to_owned()));
        } else if let Some(id) = word_after(&line, "Running job: ") {
            job = Some(id.to_owned());
            shared.set(Phase::Submitted(id.to_owned()));
            report(Progress::Submitted(id));
        } else if let Some((map, reduce)) = percentages(&line) {
            report(Progress::Advanced { map, reduce });
        }
        output.push_str(&line);
        output.push('\n');
    }
    Ok((output, job))
}

/// Every task refuses a node's setting that tolerates failures, but one of 100% tolerates that too.
fn has_lost_a_phase(counters: &HadoopCounters) -> bool {
    let phases = [
        ("Failed map tasks", "Map input records"),
        ("Failed reduce tasks", "Reduce input records"),
    ];
    phases.into_iter().any(|(failed, read)| {
        counters.get("Job Counters", failed).is_some() && counters.get(FRAMEWORK, read).is_none()
    })
}

fn stop(installation: &Installation, shared: &Shared, client: u32) {
    let phase = shared.phase_within(SUBMISSION_GRACE);
    if phase != Phase::Ended {
        cleanup::kill_group(client);
    }
    if let Phase::Submitting(job) | Phase::Submitted(job) = phase {
        kill_job(installation, Some(&job));
    }
}

fn kill_job(installation: &Installation, job: Option<&str>) {
    let Some(application) = job.and_then(application_of) else { return };
    log::warn!("Killing {application}");
    let mut command = installation.command("yarn");
    command.args(["application", "-kill", &application]).process_group(0);
    let status = command.stdout(Stdio::null()).stderr(Stdio::null()).status();
    if !status.is_ok_and(|status| status.success()) {
        log::warn!("warning: it may still be running; try `yarn application -kill {application}`");
    }
}

fn word_after<'a>(line: &'a str, phrase: &str) -> Option<&'a str> {
    line.split_once(phrase)?.1.split_whitespace().next()
}

fn percentages(line: &str) -> Option<(u8, u8)> {
    let percent = |phase| word_after(line, phase)?.strip_suffix('%')?.parse().ok();
    Some((percent(" map ")?, percent(" reduce ")?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn progress_and_ids_are_read_from_the_log() {
        assert_eq!(percentages("09:15 INFO mapreduce.Job:  map 100% reduce 7%"), Some((100, 7)));
        assert_eq!(percentages("INFO Launched map tasks=1"), None);
        assert_eq!(application_of("job_17_0002").unwrap(), "application_17_0002");
        assert_eq!(application_of("job_local17_0001"), None);
    }
}

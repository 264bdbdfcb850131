//! The probable cause of a failed job. Hadoop's client shows only Java's side of it.

use std::process::{ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use mrjoin_rows::strings::printable;
use mrjoin_rows::{Error, error};
use mrjoin_store::Location;
use mrjoin_store::hadoop::Installation;

use super::step::PROGRAM;
use crate::task::last_words;

/// YARN gathers the logs some seconds after a job has ended.
const LOG_PATIENCE: Duration = Duration::from_secs(30);

pub(super) fn diagnose(
    installation: &Installation,
    job: Option<&str>,
    client_output: &str,
    last_words: Option<&Location>,
    status: ExitStatus,
) -> Error {
    let application = job.and_then(application_of);
    let in_log = |log: &str| last_words::in_log(log).or_else(|| Some(error!(in_task_log(log)?)));
    // Under Hadoop's local runner the tasks write to the client's stderr.
    let from_tasks =
        last_words.and_then(last_words::in_file).or_else(|| in_log(client_output)).or_else(|| {
            let application =
                application.as_ref().filter(|_| client_output.contains("Task failed"))?;
            in_log(&fetch_logs(installation, application)?)
        });
    let name = printable(job.unwrap_or("the job"));
    if let Some(cause) = from_tasks {
        return Error::new(cause.kind(), format!("{cause} (in a task of {name})"));
    }
    let cause = in_client_log(client_output).unwrap_or(format!("hadoop jar ended with {status}"));
    let logs = application.map(|id| format!("; see `yarn logs -applicationId {id}`"));
    let message = format!("{name} failed: {cause}{}", logs.unwrap_or_default());
    if client_output.contains("NUM_FAILED_UBERTASKS") {
        error!(TaskDied: "{message}")
    } else {
        error!(message)
    }
}

/// YARN's name for a job. A job of Hadoop's local runner has none.
pub(super) fn application_of(job: &str) -> Option<String> {
    let number = job.strip_prefix("job_")?;
    let is_numeric = number.bytes().all(|byte| byte.is_ascii_digit() || byte == b'_');
    is_numeric.then(|| format!("application_{number}"))
}

fn fetch_logs(installation: &Installation, application: &str) -> Option<String> {
    let deadline = Instant::now() + LOG_PATIENCE;
    while Instant::now() < deadline {
        let mut command = installation.command("yarn");
        command.args(["logs", "-applicationId", application, "-log_files", "stderr"]);
        let output = command.args(["-size", "-16384"]).stderr(Stdio::null()).output().ok()?;
        let logs = String::from_utf8_lossy(&output.stdout);
        if output.status.success() && logs.contains("LogType") {
            return Some(logs.into_owned());
        }
        thread::sleep(Duration::from_secs(1));
    }
    None
}

/// The first message of one of our programs, or of the loader that could not start one.
fn in_task_log(log: &str) -> Option<String> {
    const REBUILD: &str = "ship static binaries (streaming-scripts/build-static.sh)";
    log.lines().find_map(|line| {
        if line.contains("GLIBC_") && line.contains("not found") {
            let loader = printable(line.split_once(": ").map_or(line, |(_, rest)| rest));
            return Some(format!(
                "the binaries are too new for the node's glibc ({loader}); {REBUILD}"
            ));
        }
        if line.contains("Exec format error") || line.contains("cannot execute binary file") {
            return Some(
                "the binaries were built for another system or processor than the node's".into(),
            );
        }
        if line.contains("error while loading shared libraries") {
            return Some(format!("{}; {REBUILD}", printable(line)));
        }
        let (program, message) = line.split_once(": ")?;
        (program == PROGRAM && !message.starts_with("warning")).then(|| printable(message))
    })
}

/// The most telling line of the client's log, without a stack trace.
fn in_client_log(log: &str) -> Option<String> {
    const SIGNS: [&str; 8] = [
        "is running beyond",
        "Timed out after",
        "Error Launching job : ",
        "Error launching job",
        "Error: ",
        "due to: ",
        "Exception: ",
        "ERROR ",
    ];
    SIGNS.iter().find_map(|sign| {
        let line = log.lines().find(|line| line.contains(sign))?;
        let after_logger = line.split_once("Job: ").map_or(line, |(_, message)| message);
        Some(printable(after_logger.trim()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn our_own_message_is_picked_from_among_javas() {
        let log = "LogType:stderr\nlog4j:WARN No appenders\nmrjoin: r.csv: line 7: no column 3\n";
        assert_eq!(in_task_log(log).unwrap(), "r.csv: line 7: no column 3");
        assert_eq!(in_task_log("LogType:stderr\nSLF4J: Defaulting\n"), None);
    }

    #[test]
    fn an_old_glibc_is_explained() {
        let log = "/x/./mrjoin: /lib64/libc.so.6: version `GLIBC_2.34' not found (required by /x/./mrjoin)";
        let cause = in_task_log(log).unwrap();
        assert!(cause.contains("GLIBC_2.34") && cause.contains("static"), "{cause}");
    }

    #[test]
    fn a_refused_submission_gives_its_reason_and_no_trace() {
        let log = "09:15 ERROR streaming.StreamJob: Error Launching job : no queue q\n\tat org.X\n";
        assert_eq!(in_client_log(log).unwrap(), "Error Launching job : no queue q");
    }
}

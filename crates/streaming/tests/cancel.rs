//! A cancelled job stops its tasks and leaves nothing behind.

use std::ffi::OsString;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, thread};

use mrjoin_rows::ErrorKind;
use mrjoin_streaming::harness::{self, Options};
use rustix::process::{Pid, test_kill_process};

/// Far longer than cancelling takes, and far shorter than the task would sleep.
const DEADLINE: Duration = Duration::from_secs(60);

/// Runs a job in which `STUCK` stands for a program that never ends, and cancels it once that runs.
fn cancel_job(flags: &str) {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    fs::write(at("in"), "a\n").unwrap();
    fs::create_dir(at("tmp")).unwrap();
    let stuck = format!("sh -c 'cat; echo $$ > \"{}\"; exec sleep 600'", at("pid").display());
    let mut args: Vec<OsString> =
        flags.split(' ').map(|word| word.replace("STUCK", &stuck).into()).collect();
    args.extend(["-input".into(), at("in").into(), "-output".into(), at("out").into()]);
    let options =
        Options { parallel_tasks: 1, temp_dir: at("tmp"), quiet: true, ..Options::default() };

    let start = Instant::now();
    let (task, outcome) = thread::scope(|scope| {
        let job = scope.spawn(|| harness::run(&args, &options));
        let task = wait_for_pid(&at("pid"));
        options.cancel.cancel();
        (task, job.join().unwrap())
    });

    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Cancelled);
    assert!(start.elapsed() < DEADLINE);
    assert!(test_kill_process(task).is_err(), "the task is still running");
    assert_eq!(names(folder.path()), ["in", "pid", "tmp"]);
    assert!(names(&at("tmp")).is_empty());
}

fn wait_for_pid(file: &Path) -> Pid {
    let start = Instant::now();
    loop {
        if let Ok(pid) = fs::read_to_string(file).unwrap_or_default().trim().parse() {
            return Pid::from_raw(pid).unwrap();
        }
        assert!(start.elapsed() < DEADLINE, "the task did not start");
        thread::sleep(Duration::from_millis(10));
    }
}

fn names(folder: &Path) -> Vec<OsString> {
    let mut names: Vec<_> =
        fs::read_dir(folder).unwrap().map(|it| it.unwrap().file_name()).collect();
    names.sort();
    names
}

#[test]
fn a_job_is_cancelled_in_either_phase() {
    cancel_job("-mapper STUCK");
    cancel_job("-mapper cat -reducer STUCK");
}

#[test]
fn a_job_that_ignores_exit_codes_commits_nothing_either() {
    cancel_job("-D stream.non.zero.exit.is.failure=false -mapper cat -reducer STUCK");
}

//! One run of a mapper, combiner or reducer.
//!
//! Four threads serve the child: one feeds its stdin, one consumes its stdout, one reads its
//! stderr and one watches for silence. Whichever meets an error kills the child, which closes the
//! pipes and so releases the others. The calling thread waits for the exit.

use std::ffi::OsString;
use std::io::{self, PipeReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::{self, ScopedJoinHandle};
use std::time::Duration;

use mrjoin_rows::strings::printable;
use mrjoin_rows::{Context, Result, bail, ensure};
use mrjoin_store::pipe::is_broken_pipe;
use rustix::io::Errno;

use super::process::{Process, Processes, SUCCESS, wide_pipe};
use super::task_log::{LogRules, TaskLog};

/// Hadoop buffers this much of a program's input, and overlooks a failure to deliver the last of it.
const TOLERATED_UNREAD: u64 = 128 * 1024;

#[derive(Clone, Debug)]
pub struct Program {
    /// As the user wrote it.
    pub name: String,
    pub path: PathBuf,
    pub args: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct ProgramRules {
    pub log: LogRules,
    pub timeout: Option<Duration>,
    pub failing_exit_fails: bool,
}

/// What the programs of one task have in common.
pub struct TaskContext<'a> {
    pub processes: &'a Processes,
    pub rules: &'a ProgramRules,
    pub directory: &'a Path,
    pub environment: Vec<(String, OsString)>,
    pub log: TaskLog,
}

impl Program {
    pub fn run<F: Send, C: Send>(
        &self,
        context: &mut TaskContext,
        feed: impl FnOnce(&mut dyn Write) -> Result<F> + Send,
        consume: impl FnOnce(&mut dyn Read) -> Result<C> + Send,
    ) -> Result<(F, C)> {
        let (rules, name) = (context.rules, printable(&self.name));
        // We keep a copy of the child's end, to learn how much it left unread.
        let (unread_input, stdin) = wide_pipe()?;
        let (process, stdout, stderr) =
            self.spawn(context, &unread_input).with_context(|| format!("cannot start {name}"))?;
        let (process, progress, log) = (&process, &AtomicBool::new(false), &mut context.log);

        let (exit, unread, fed, consumed, logged, timed_out) = thread::scope(|scope| {
            let feeder = scope.spawn(move || {
                // On a failure the child is killed before its stdin closes, or it would take what it
                // has been given for the whole input.
                let mut stdin = Watched(stdin, progress);
                feed(&mut stdin).inspect_err(|_| process.kill())
            });
            let consumer = scope.spawn(move || {
                consume(&mut Watched(stdout, progress)).inspect_err(|_| process.kill())
            });
            let logger = scope.spawn(|| {
                log.read(Watched(stderr, progress), &rules.log).inspect_err(|_| process.kill())
            });
            let (running, finished) = mpsc::channel();
            let watchdog = scope.spawn(move || watch(process, progress, rules.timeout, &finished));

            let exit = process.wait();
            // After a success, what the child started may still be writing its output.
            if !matches!(exit, Ok(SUCCESS)) {
                process.kill();
            }
            let consumed = joined(consumer);
            process.kill();
            drop(running);
            let unread = io::copy(&mut unread_input.take(TOLERATED_UNREAD + 1), &mut io::sink());
            (exit, unread, joined(feeder), consumed, joined(logger), joined(watchdog))
        });

        // A broken pipe is only the effect of a fault that is reported below.
        let fed = match fed {
            Err(error) if !is_broken_pipe(&error) => return Err(error),
            fed => fed,
        };
        let consumed = consumed?;
        logged?;
        let (exit, unread) = (exit?, unread?);
        if timed_out && let Some(timeout) = rules.timeout {
            bail!(
                "{name} did not read, write or report for {timeout:?}; \
                 write reporter:status: lines to stderr, or raise mapreduce.task.timeout"
            );
        }
        ensure!(exit == SUCCESS || !rules.failing_exit_fails, "{name} {exit}");
        ensure!(unread <= TOLERATED_UNREAD, "{name} {exit} before it had read all of its input");
        if unread > 0 {
            log.note(&format!("{name} left {unread} bytes unread; on more input Hadoop will fail"));
        }
        Ok((fed?, consumed))
    }

    fn spawn<'a>(
        &self,
        context: &TaskContext<'a>,
        stdin: &PipeReader,
    ) -> io::Result<(Process<'a>, PipeReader, PipeReader)> {
        let attempt = |mut command: Command| {
            let (stdout, child_stdout) = wide_pipe()?;
            let (stderr, child_stderr) = io::pipe()?;
            command.args(&self.args).current_dir(context.directory);
            command.envs(context.environment.iter().map(|(name, value)| (name, value)));
            command.stdin(stdin.try_clone()?).stdout(child_stdout).stderr(child_stderr);
            io::Result::Ok((context.processes.spawn(command)?, stdout, stderr))
        };
        let path = context.directory.join(&self.path);
        attempt(Command::new(&path)).or_else(|error| match Errno::from_io_error(&error) {
            // Java gives a script that has no `#!` line to the shell.
            Some(Errno::NOEXEC) => {
                let mut shell = Command::new("/bin/sh");
                shell.arg(&path);
                attempt(shell)
            }
            // The program itself was found when the job began, so something else is missing.
            Some(Errno::NOENT) => Err(io::Error::other(
                "its interpreter is missing; check its #! line, and that no CR ends that line",
            )),
            _ => Err(error),
        })
    }
}

/// Kills a child that makes no progress for `timeout`, and says whether it did.
///
/// It counts quiet intervals, not time, so that suspending the whole job is harmless.
fn watch(
    process: &Process,
    progress: &AtomicBool,
    timeout: Option<Duration>,
    finished: &Receiver<()>,
) -> bool {
    const INTERVALS: u32 = 8;
    let Some(timeout) = timeout else { return false };
    let mut quiet = 0;
    while finished.recv_timeout(timeout / INTERVALS) == Err(RecvTimeoutError::Timeout) {
        quiet = if progress.swap(false, Ordering::Relaxed) { 0 } else { quiet + 1 };
        if quiet == INTERVALS {
            process.kill();
            return true;
        }
    }
    false
}

fn joined<T>(thread: ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// A pipe whose traffic counts as progress.
struct Watched<'a, P>(P, &'a AtomicBool);

impl<P: Read> Read for Watched<'_, P> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|_| self.1.store(true, Ordering::Relaxed))
    }
}

impl<P: Write> Write for Watched<'_, P> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect(|_| self.1.store(true, Ordering::Relaxed))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

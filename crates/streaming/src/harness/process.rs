//! Child processes that never outlive their job.

use std::collections::HashSet;
use std::fmt;
use std::io::{self, PipeReader, PipeWriter};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::Mutex;

use mrjoin_rows::pipeline::lock;
use mrjoin_store::{cleanup, pipe};
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

use super::lines::BLOCK_SIZE;

/// A pipe that holds a whole block, where the system allows that.
pub fn wide_pipe() -> io::Result<(PipeReader, PipeWriter)> {
    let (reader, writer) = io::pipe()?;
    pipe::set_capacity(&writer, BLOCK_SIZE);
    Ok((reader, writer))
}

/// A job's running children. Each leads a process group, so that ending it ends what it started.
#[derive(Default)]
pub struct Processes(Mutex<State>);

#[derive(Default)]
struct State {
    stopped: bool,
    leaders: HashSet<u32>,
}

impl Processes {
    /// Consumes `command`, which would otherwise keep the child's ends of its pipes open.
    pub fn spawn(&self, mut command: Command) -> io::Result<Process<'_>> {
        let (child, on_signal) = cleanup::uninterrupted(|| {
            let child = command.process_group(0).spawn()?;
            let leader = child.id();
            let on_signal = cleanup::on_signal(move || cleanup::kill_group(leader));
            io::Result::Ok((child, on_signal))
        })?;
        let process = Process { child, owner: self, on_signal: Some(on_signal) };
        let mut state = lock(&self.0);
        state.leaders.insert(process.child.id());
        if state.stopped {
            process.kill();
        }
        Ok(process)
    }

    /// Kills every child, and any that is started later.
    pub fn stop(&self) {
        let mut state = lock(&self.0);
        state.stopped = true;
        for &leader in &state.leaders {
            cleanup::kill_group(leader);
        }
    }
}

pub struct Process<'a> {
    child: Child,
    owner: &'a Processes,
    on_signal: Option<cleanup::Guard>,
}

impl Process<'_> {
    /// Waits for the exit but does not reap the child, so that no other process can be given the
    /// group's id while we may still kill it.
    pub fn wait(&self) -> io::Result<Exit> {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        let pid = Pid::from_child(&self.child);
        let status = rustix::io::retry_on_intr(|| waitid(WaitId::Pid(pid), options))?;
        let status = status.ok_or_else(|| io::Error::other("a child left no exit status"))?;
        Ok(match status.exit_status() {
            Some(code) => Exit::Code(code),
            None => Exit::Signal(status.terminating_signal().unwrap_or_default()),
        })
    }

    pub fn kill(&self) {
        cleanup::kill_group(self.child.id());
    }
}

impl Drop for Process<'_> {
    fn drop(&mut self) {
        self.kill();
        self.on_signal = None;
        lock(&self.owner.0).leaders.remove(&self.child.id());
        let _ = self.child.wait();
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Code(i32),
    Signal(i32),
}

pub const SUCCESS: Exit = Exit::Code(0);

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exited with code {code}"),
            Self::Signal(signal) => write!(f, "was killed by signal {signal}"),
        }
    }
}

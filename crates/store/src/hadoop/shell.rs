//! Any file system that Hadoop has, through `hadoop fs`. Every call starts a JVM.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Stdio};

use mrjoin_rows::strings::printable;

use super::Installation;
use crate::glob::escape_glob;
use crate::url::percent_encode;
use crate::{Capabilities, Entries, FileKind, FileWriter, Reader, Status, Store};

/// Type, size and name. The fields are divided by `/`, the only character that a name cannot hold.
const STATUS_FORMAT: &str = "%F/%b/%n/";

pub(crate) struct ShellStore {
    pub installation: Installation,
    pub prefix: String,
}

impl ShellStore {
    fn url(&self, path: &Path) -> String {
        format!("{}{}", self.prefix, path.display())
    }

    /// For the arguments that `hadoop fs` expands, which are those that must exist.
    fn glob(&self, path: &Path) -> String {
        format!("{}{}", self.prefix, escape_glob(&path.to_string_lossy()))
    }

    fn start(&self, arguments: &[&str], stdin: Stdio) -> io::Result<Running> {
        // A file, unlike a pipe, cannot fill up and block the child.
        let stderr = tempfile::tempfile()?;
        let mut command = self.installation.command("hadoop");
        command.arg("fs").args(arguments).stdin(stdin).stdout(Stdio::piped());
        let mut child = command.stderr(stderr.try_clone()?).spawn()?;
        let stdout = child.stdout.take().expect("stdout is piped");
        Ok(Running { stdin: child.stdin.take(), stdout, child, stderr })
    }

    fn run(&self, arguments: &[&str]) -> io::Result<String> {
        io::read_to_string(self.start(arguments, Stdio::null())?)
    }

    fn statuses(&self, glob: &str) -> io::Result<Entries> {
        match self.run(&["-stat", STATUS_FORMAT, glob]) {
            Ok(lines) => lines.split_terminator("/\n").map(parse_status).collect(),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            Err(error) => Err(error),
        }
    }
}

fn parse_status(line: &str) -> io::Result<(OsString, Option<Status>)> {
    let unexpected = || io::Error::other(format!("`hadoop fs -stat` printed {line:?}"));
    let [kind, size, name] = line.split('/').collect::<Vec<_>>()[..] else {
        return Err(unexpected());
    };
    let kind = if kind.ends_with("directory") { FileKind::Directory } else { FileKind::File };
    Ok((name.into(), Some(Status { kind, size: size.parse().map_err(|_| unexpected())? })))
}

impl Store for ShellStore {
    fn url_prefix(&self) -> &str {
        &self.prefix
    }

    /// `hadoop fs` may be in front of an object store, so not even a rename is taken to be atomic.
    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
    }

    fn stat(&self, path: &Path) -> io::Result<Option<Status>> {
        Ok(self.statuses(&self.glob(path))?.pop().and_then(|(_, status)| status))
    }

    fn list(&self, path: &Path) -> io::Result<Entries> {
        self.statuses(&format!("{}/*", self.glob(path)))
    }

    fn open(&self, path: &Path, offset: u64) -> io::Result<Reader> {
        let mut contents = self.start(&["-cat", &self.glob(path)], Stdio::null())?;
        io::copy(&mut (&mut contents).take(offset), &mut io::sink())?;
        Ok(Box::new(contents))
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn FileWriter>> {
        // Unlike the other commands, `-put` reads its destination as a URI first.
        let uri = format!("{}{}", self.prefix, percent_encode(&path.to_string_lossy()));
        Ok(Box::new(self.start(&["-put", "-", &uri], Stdio::piped())?))
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        self.run(&["-mkdir", "-p", &self.url(path)]).map(drop)
    }

    fn create_private_dir(&self, path: &Path) -> io::Result<()> {
        self.create_dir(path)?;
        self.run(&["-chmod", "700", &self.glob(path)]).map(drop)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.run(&["-mv", &self.glob(from), &self.url(to)]).map(drop)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.run(&["-rm", "-r", "-f", "-skipTrash", &self.glob(path)]).map(drop)
    }

    fn open_decoded(&self, path: &Path) -> Option<io::Result<Reader>> {
        if path.extension()? != "lzo" {
            return None;
        }
        let contents = self.start(&["-text", &self.glob(path)], Stdio::null());
        Some(contents.map(|contents| Box::new(contents) as Reader))
    }
}

/// A `hadoop fs` command. Reading gives its output, and then its failure if it failed.
struct Running {
    child: Child,
    stdin: Option<ChildStdin>,
    stdout: ChildStdout,
    stderr: File,
}

impl Running {
    fn wait(&mut self) -> io::Result<()> {
        self.stdin = None;
        let status = self.child.wait()?;
        if status.success() {
            return Ok(());
        }
        let mut stderr = Vec::new();
        self.stderr.rewind()?;
        self.stderr.read_to_end(&mut stderr)?;
        let stderr = String::from_utf8_lossy(&stderr);
        // Its own message starts with the command, as in `mv: `. Other lines are Java's logging.
        let is_message = |line: &&str| {
            line.split_once(": ").is_some_and(|(word, _)| !word.contains([' ', '\t']))
        };
        let message = stderr.lines().find(is_message).or(stderr.lines().last());
        let message = message.map_or(status.to_string(), printable);
        // Every failure has the same exit code, so only the text shows that a file is missing.
        let is_missing = message.ends_with("No such file or directory");
        let kind = if is_missing { ErrorKind::NotFound } else { ErrorKind::Other };
        Err(io::Error::new(kind, format!("hadoop fs: {message}")))
    }
}

impl Read for Running {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.stdout.read(buffer)? {
            0 if !buffer.is_empty() => self.wait().map(|()| 0),
            length => Ok(length),
        }
    }
}

impl Write for Running {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.stdin.as_mut().map(|stdin| stdin.write(bytes)) {
            Some(Ok(length)) => Ok(length),
            _ => self.wait().and(Err(io::Error::other("hadoop fs -put stopped reading"))),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl FileWriter for Running {
    fn close(mut self: Box<Self>) -> io::Result<()> {
        self.wait()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // It has usually ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

//! Any file system that Hadoop has, through `hadoop fs`. Every call starts a JVM.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Stdio};

use mrjoin_rows::strings::printable;

use super::Installation;
use crate::url::percent_encode;
use crate::{FileSystem, FileWriter, Kind, Reader, Status};

/// A name cannot hold a `/`, so that divides the fields; it can hold a line break.
const STATUS_FORMAT: &str = "%F/%b/%n/";

pub struct ShellFileSystem {
    installation: Installation,
    prefix: String,
}

/// The path as a glob that matches only itself.
pub fn escape_glob(path: &str) -> String {
    let mut glob = String::with_capacity(path.len());
    for character in path.chars() {
        if "\\*?[]{}".contains(character) {
            glob.push('\\');
        }
        glob.push(character);
    }
    glob
}

impl ShellFileSystem {
    pub fn new(installation: Installation, prefix: String) -> Self {
        Self { installation, prefix }
    }

    fn url(&self, path: &Path) -> String {
        format!("{}{}", self.prefix, path.display())
    }

    /// For the arguments that `hadoop fs` expands, which are those that must exist.
    fn glob(&self, path: &Path) -> String {
        format!("{}{}", self.prefix, escape_glob(&path.to_string_lossy()))
    }

    fn start(&self, arguments: &[&str], stdin: Stdio) -> io::Result<Running> {
        // A file, unlike a pipe, cannot fill up and block the child.
        let complaints = tempfile::tempfile()?;
        let mut command = self.installation.command("hadoop");
        command.arg("fs").args(arguments).stdin(stdin).stdout(Stdio::piped());
        let mut child = command.stderr(complaints.try_clone()?).spawn()?;
        let stdout = child.stdout.take().expect("stdout is piped");
        Ok(Running { stdin: child.stdin.take(), stdout, child, complaints })
    }

    fn run(&self, arguments: &[&str]) -> io::Result<String> {
        io::read_to_string(self.start(arguments, Stdio::null())?)
    }

    fn statuses(&self, glob: &str) -> io::Result<Vec<(OsString, Option<Status>)>> {
        match self.run(&["-stat", STATUS_FORMAT, glob]) {
            Ok(lines) => lines.split_terminator("/\n").map(parse_status).collect(),
            Err(error) if error.to_string().ends_with("No such file or directory") => {
                Ok(Vec::new())
            }
            Err(error) => Err(error),
        }
    }
}

fn parse_status(line: &str) -> io::Result<(OsString, Option<Status>)> {
    let unexpected = || io::Error::other(format!("`hadoop fs -stat` printed {line:?}"));
    let [kind, size, name] = line.split('/').collect::<Vec<_>>()[..] else {
        return Err(unexpected());
    };
    let kind = if kind.ends_with("directory") { Kind::Directory } else { Kind::File };
    Ok((name.into(), Some(Status { kind, size: size.parse().map_err(|_| unexpected())? })))
}

impl FileSystem for ShellFileSystem {
    fn url_prefix(&self) -> &str {
        &self.prefix
    }

    fn stat(&self, path: &Path) -> io::Result<Option<Status>> {
        Ok(self.statuses(&self.glob(path))?.pop().and_then(|(_, status)| status))
    }

    fn list(&self, path: &Path) -> io::Result<Vec<(OsString, Option<Status>)>> {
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

    fn is_slow(&self) -> bool {
        true
    }

    fn open_decoded(&self, path: &Path) -> Option<io::Result<Reader>> {
        let has_codec =
            ["snappy", "lz4", "lzo", "deflate"].map(AsRef::as_ref).contains(&path.extension()?);
        let start =
            || Ok(Box::new(self.start(&["-text", &self.glob(path)], Stdio::null())?) as Reader);
        has_codec.then(start)
    }
}

/// A `hadoop fs` command. Reading gives its output, and then its failure if it failed.
struct Running {
    child: Child,
    stdin: Option<ChildStdin>,
    stdout: ChildStdout,
    complaints: File,
}

impl Running {
    fn wait(&mut self) -> io::Result<()> {
        self.stdin = None;
        let status = self.child.wait()?;
        if status.success() {
            return Ok(());
        }
        let mut complaints = Vec::new();
        self.complaints.rewind()?;
        self.complaints.read_to_end(&mut complaints)?;
        let complaints = String::from_utf8_lossy(&complaints);
        let is_message = |line: &&str| {
            line.split_once(": ").is_some_and(|(word, _)| !word.contains([' ', '\t']))
        };
        let message = complaints.lines().find(is_message).or(complaints.lines().last());
        let message = message.map_or(status.to_string(), printable);
        Err(io::Error::other(format!("hadoop fs: {message}")))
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

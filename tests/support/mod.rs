//! A scratch folder in which tests write files and run shell commands, as a user would.

pub mod cases;
pub mod cluster;
pub mod routes;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use bstr::{BString, ByteSlice};

/// The checkout's top folder.
pub const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

pub struct Sandbox {
    folder: tempfile::TempDir,
}

impl Sandbox {
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap() }
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
        self
    }

    pub fn read(&self, name: impl AsRef<Path>) -> BString {
        fs::read(self.path(name)).unwrap().into()
    }

    /// A bash command in this folder, with `$PROJECT` set. It has the built binaries on `PATH`, or
    /// those in `$MRJOIN_TEST_BIN`.
    pub fn command(&self, script: &str) -> Command {
        let built = Path::new(env!("CARGO_BIN_EXE_mrjoin")).parent().unwrap();
        let binaries = env::var_os("MRJOIN_TEST_BIN").map_or(built.to_owned(), PathBuf::from);
        let inherited = env::var_os("PATH").unwrap();
        let path = env::join_paths([binaries].into_iter().chain(env::split_paths(&inherited)));
        let mut command = Command::new("bash");
        command.args(["-c", script]).current_dir(self.folder.path());
        command.env("PATH", path.unwrap()).env("PROJECT", PROJECT).env_remove("RUST_BACKTRACE");
        command
    }

    pub fn run(&self, script: &str) -> Outcome {
        let output = self.command(script).output().unwrap();
        Outcome {
            script: script.to_owned(),
            code: output.status.code(),
            stdout: output.stdout.into(),
            stderr: output.stderr.into(),
        }
    }
}

#[derive(Debug)]
pub struct Outcome {
    pub script: String,
    pub code: Option<i32>,
    pub stdout: BString,
    pub stderr: BString,
}

impl Outcome {
    #[track_caller]
    pub fn succeeds(self) -> Self {
        assert_eq!(self.code, Some(0), "`{}` failed:\n{}", self.script, self.stderr);
        self
    }

    /// Asserts a non-zero exit whose message holds each of `phrases`.
    #[track_caller]
    pub fn fails_naming(self, phrases: &[&str]) -> Self {
        assert_ne!(self.code, Some(0), "should have failed: {self:#?}");
        for phrase in phrases {
            assert!(self.stderr.contains_str(phrase), "no {phrase:?} in: {self:#?}");
        }
        self
    }

    /// The lines of a successful command's output, sorted, to compare as a multiset.
    #[track_caller]
    pub fn rows(self) -> Vec<BString> {
        sorted_lines(&self.succeeds().stdout)
    }
}

pub fn sorted_lines(text: impl AsRef<[u8]>) -> Vec<BString> {
    let lines = text.as_ref().lines_with_terminator();
    let mut lines: Vec<BString> =
        lines.map(|line| line.strip_suffix(b"\n").unwrap_or(line).into()).collect();
    lines.sort();
    lines
}

//! A task's rows and malformed rows, whether they pass through Java or not.

use std::fs::File;
use std::io::{self, Seek, Write};

use mrjoin_rows::{Context, Result};
use mrjoin_store::stdio::Stdout;
use mrjoin_store::{PartFile, part_name};

use super::setting::Setting;
use super::spec::REJECTS_PREFIX;
use crate::output::ThroughHadoop;

/// Calls `write` with the place for the part with this number, and then completes the part.
pub(super) fn write_part<T>(
    setting: &Setting,
    number: usize,
    write: impl FnOnce(&mut (dyn Write + Send)) -> Result<T>,
) -> Result<T> {
    if let (Some(options), false) = (setting.stage().output_options(), setting.spec.is_direct) {
        return write(&mut ThroughHadoop::new(Stdout::open(), &setting.task, &options)?);
    }
    let mut file = attempt_file(setting, &(part_name(number) + &setting.spec.extension))?;
    let written = write(&mut file)?;
    file.finish()?;
    Ok(written)
}

/// A file that appears in the job's output if, and only if, Hadoop commits this attempt.
pub(super) fn attempt_file(setting: &Setting, name: &str) -> Result<PartFile> {
    let directory = setting.task.setting("mapreduce.task.output.dir");
    let directory =
        directory.context("Hadoop did not give this task a directory for its output")?;
    // Java may have replaced the non-ASCII characters of the output's own path.
    let directory = match directory.rmatch_indices("/_temporary/").nth(1) {
        Some((at, _)) if directory.contains('?') => {
            format!("{}{}", setting.spec.output, &directory[at..])
        }
        _ => directory.to_owned(),
    };
    let directory = setting.locate(&directory)?;
    directory.create_dir()?;
    PartFile::create(&directory.join(name))
}

/// Holds a task's malformed rows until it ends. Most tasks have none, and make no file.
#[derive(Default)]
pub(super) struct RejectedRows(Option<File>);

impl Write for RejectedRows {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.0 {
            Some(spool) => spool.write(bytes),
            None => self.0.insert(tempfile::tempfile()?).write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl RejectedRows {
    pub fn publish(self, setting: &Setting) -> Result<()> {
        let Some(mut spool) = self.0 else { return Ok(()) };
        let mut file = attempt_file(setting, &setting.own_name(REJECTS_PREFIX)?)?;
        spool.rewind()?;
        io::copy(&mut spool, &mut file)?;
        file.finish()
    }
}

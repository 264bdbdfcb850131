//! The last steps before joined rows leave the process.

use std::io::{self, Write};

use mrjoin_formats::options::{OutputFormat, OutputOptions};
use mrjoin_rows::{Result, ensure, error};
use mrjoin_streaming::task::Task;

/// A task's standard output, which Hadoop reads line by line and may rewrite.
pub struct ThroughHadoop<W>(W);

impl<W: Write> ThroughHadoop<W> {
    /// Fails if the job's settings would alter rows of this shape.
    pub fn new(writer: W, task: &Task, output_options: &OutputOptions) -> Result<Self> {
        let stage = if task.is_map() { "map" } else { "reduce" };
        let setting = |name: String| task.setting(&name).map(str::trim);
        let is_verbatim = setting(format!("stream.{stage}.output"))
            .is_some_and(|it| it.eq_ignore_ascii_case("keyonlytext"));
        let cuts_at_first_tab =
            setting(format!("stream.num.{stage}.output.key.fields")).is_none_or(|it| it == "1");
        let always_has_tab = output_options.format == OutputFormat::Text
            && !output_options.value_separator.contains(&b'\n');
        ensure!(
            is_verbatim || (cuts_at_first_tab && always_has_tab),
            "Hadoop would add a TAB to rows of this format: add -D stream.{stage}.output=keyonlytext before -input"
        );
        Ok(Self(writer))
    }
}

impl<W: Write> Write for ThroughHadoop<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Some(at) = memchr::memchr(b'\r', bytes) {
            let row = &bytes[memchr::memrchr(b'\n', &bytes[..at]).map_or(0, |end| end + 1)..];
            return Err(io::Error::other(error!(CarriageReturn:
                "a row holds a carriage return (CR), which Hadoop would turn into a line end: {}; \
                 pass --format tsv or jsonl, which escape it",
                mrjoin_rows::strings::excerpt(row)
            )));
        }
        self.0.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

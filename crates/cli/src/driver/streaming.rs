//! `mrjoin streaming`: any Hadoop Streaming job, run on this machine.

use std::ffi::OsString;

use crate::cli::stdio::{note, print};
use crate::{Error, ErrorKind, Result};

const HELP: &str = "\
Runs a Hadoop Streaming job on this machine, with sort as the shuffle. Write `mrjoin streaming`
where you would write `hadoop jar hadoop-streaming.jar`.

Examples:
  mrjoin streaming -input books -output counts -mapper 'fmt -w 1' -reducer 'uniq -c'

  mrjoin streaming -files mapper.py,reducer.py -input 'logs/*.gz' -output out \\
      -mapper mapper.py -reducer reducer.py -numReduceTasks 3

Usage: mrjoin streaming [GENERIC OPTIONS] -input PATH -output DIR -mapper COMMAND [OPTIONS]

Generic options, which come first:
  -D NAME=VALUE        A job setting, by its current or deprecated name
  -files A,B#NAME      Files to link into each task's directory
  -archives A,B#NAME   Archives to unpack there

Options:
  -input PATH          A file, directory, glob or comma-separated list; may be repeated
  -output DIR          Gets part-NNNNN and _SUCCESS; must not exist
  -mapper COMMAND      Split into words by Hadoop's rules; there is no shell
  -combiner COMMAND    Run on each partition of each map task's output
  -reducer COMMAND     Without one, sorted map output is written as it is
  -numReduceTasks N    1 by default; 0 for a map-only job
  -partitioner CLASS   org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner
  -inputformat CLASS   TextInputFormat or org.apache.hadoop.mapred.lib.NLineInputFormat
  -cmdenv NAME=VALUE   A variable for every task
  -file PATH           The older form of -files
  -lazyOutput          Write no empty parts

Settings of the harness, which Hadoop ignores:
  -D mrjoin.shuffle.seed=N     Shuffle the values of each key, to expose a job that needs an order
  -D mrjoin.parallel.tasks=N   Tasks at once; one per core by default
  -D mrjoin.memory.mb=N        Memory for the shuffle; up to 1024 by default

An option that needs Java is refused by name. Temporary files go under $TMPDIR.
";

/// `args` are the words after `streaming`.
pub fn run(args: &[OsString]) -> Result<()> {
    if args.iter().any(|arg| ["--help", "-help", "-h", "-info"].iter().any(|help| arg == help)) {
        return print(HELP);
    }
    note(crate::streaming::run_job(args).map_err(|error| match error.kind() {
        ErrorKind::Usage => Error::new(
            ErrorKind::Usage,
            format!("{error}\n\nFor more information, try 'mrjoin streaming --help'."),
        ),
        _ => error,
    })?);
    Ok(())
}

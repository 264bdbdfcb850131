//! Whether Java or our own tasks read and write the files.

use mrjoin_plan::plan::{Method, Plan};
use mrjoin_plan::query::Runner;
use mrjoin_rows::{Result, bail};

use super::options::Io;
use super::shares::check_streamable;
use super::submission::Submission;
use crate::task::spec::shared_inputs;

/// Java starts a mapper for each file.
const MOST_FILES_TO_STREAM: usize = 256;

/// The mode that was asked for, or else the best that works, and the reason for it.
/// `prefers_direct` once a job has shown that Java would spoil its rows.
pub(super) fn choose_io(
    submission: &Submission,
    plan: &Plan,
    prefers_direct: bool,
) -> Result<(Io, String)> {
    let options = &submission.options;
    let direct = |reason: &str| Ok((Io::Direct, reason.to_owned()));
    match (options.io, submission.obstacle_to_direct()) {
        (Io::Direct, Some(obstacle)) => bail!("cannot use --io direct: {obstacle}"),
        (Io::Direct | Io::Streaming, _) => return Ok((options.io, "--io asks for it".into())),
        (Io::Auto, Some(obstacle)) => return Ok((Io::Streaming, obstacle)),
        (Io::Auto, None) => {}
    }
    if plan.stages.iter().any(|stage| matches!(stage.method(), Some(Method::Hash(_)))) {
        return direct("the one task reads both sides");
    }
    if plan.last().writes_parquet() || plan.inputs.iter().any(|it| it.format.typed().is_some()) {
        return direct("Java reads and writes only lines");
    }
    if prefers_direct {
        return direct("the rows hold carriage returns");
    }
    if options.runner == Runner::Hadoop {
        return direct("the native client reaches the inputs and the output");
    }
    if submission.files.iter().flatten().count() > MOST_FILES_TO_STREAM {
        return direct("small files can share a task");
    }
    // The inputs that stages write are always fit for Java.
    for stage in &plan.stages {
        if shared_inputs(stage).iter().all(|&(_, input)| input < submission.files.len())
            && let Err(obstacle) = check_streamable(plan, stage, &submission.files)
        {
            return direct(&obstacle.to_string());
        }
    }
    Ok((Io::Streaming, "the sort runner feeds its tasks as Hadoop would".into()))
}

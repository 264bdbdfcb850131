//! Divides the inputs of a stage among its map tasks.

use std::collections::BTreeSet;

use mrjoin_formats::text::format::is_utf16;
use mrjoin_plan::plan::{Method, Plan, PlanInput, Stage};
use mrjoin_rows::side::Side;
use mrjoin_rows::{Result, ensure};
use mrjoin_store::url::url_of;
use mrjoin_store::{Codec, InputFile};
use mrjoin_warehouse::registry::InputFormat;

use super::ranges::{Extent, divide};
use super::step::input_globs;
use crate::task::spec::{Assignment, shared_inputs};

/// Title lines must all fall in a file's first split.
const TITLE_MARGIN: u64 = 1 << 20;

/// The fewest bytes that the first split of a file may have.
fn margin(stage: &Stage) -> u64 {
    let has_titles = shared_inputs(stage)
        .into_iter()
        .filter_map(|input| stage.layout(input))
        .any(|layout| layout.skip > 0);
    if has_titles { TITLE_MARGIN } else { 1 }
}

/// About how many bytes of rows the map tasks share among them.
pub(super) fn shared_bytes(plan: &Plan, stage: &Stage) -> u64 {
    let inputs = match stage.method() {
        // Each part of the right side brings a part of the left with it.
        Some(Method::Merge { .. }) => stage.inputs(),
        _ => shared_inputs(stage),
    };
    inputs.iter().map(|&(_, input)| plan.inputs[input].bytes()).sum()
}

/// What each of at most `tasks` tasks reads by itself. `files` are those of each input.
pub(super) fn assign_ranges(
    plan: &Plan,
    stage: &Stage,
    files: &[Vec<InputFile>],
    tasks: u64,
    may_split: bool,
) -> Vec<Assignment> {
    let (mut owners, mut extents) = (Vec::new(), Vec::new());
    for (_, input) in shared_inputs(stage) {
        let stored_bytes: u64 = files[input].iter().filter_map(|file| file.size).sum();
        let expansion = (plan.inputs[input].bytes() / stored_bytes.max(1)).max(1);
        for (index, file) in files[input].iter().enumerate() {
            owners.push((input, index));
            extents.push(match stage.method() {
                // Even an empty part has a partner whose rows must be accounted for.
                Some(Method::Merge { .. }) => Extent { size: 1, splittable: false, expansion: 1 },
                _ => Extent {
                    // The parts that an earlier job has yet to write will be about equal.
                    size: file
                        .size
                        .unwrap_or((plan.inputs[input].bytes() / files[input].len() as u64).max(1)),
                    splittable: may_split && plan.inputs[input].format.get().can_split(file),
                    expansion: if file.codec == Codec::Plain
                        && plan.inputs[input].format.typed().is_none()
                    {
                        1
                    } else {
                        expansion
                    },
                },
            });
        }
    }
    let mut assignments = Vec::new();
    for (task, run) in divide(&extents, tasks, margin(stage)).into_iter().enumerate() {
        let ranges =
            run.into_iter().map(|(extent, range)| (owners[extent].0, owners[extent].1, range));
        assignments.push(Assignment { task, ranges: ranges.collect() });
    }
    assignments
}

/// The files that Java reads for a stage. A file of two inputs is read once, and mapped as both.
pub(super) fn streamed_files(stage: &Stage, files: &[Vec<InputFile>]) -> Result<Vec<InputFile>> {
    let (mut streamed, mut known) = (Vec::new(), BTreeSet::new());
    for (_, input) in shared_inputs(stage) {
        for file in &files[input] {
            if known.insert(url_of(&file.location)?) {
                streamed.push(file.clone());
            }
        }
    }
    Ok(streamed)
}

/// The `-input` values for a stage. Fails if Java would not read its files as they are.
pub(super) fn check_streamable(
    plan: &Plan,
    stage: &Stage,
    files: &[Vec<InputFile>],
) -> Result<Vec<String>> {
    ensure!(!stage.writes_parquet(), "Java would write lines, and the output is Parquet");
    for (side, input) in shared_inputs(stage) {
        let PlanInput { name, format, .. } = &plan.inputs[input];
        ensure!(format.typed().is_none(), "Java would read lines, and {name} has typed columns");
        ensure!(
            format.manifest().is_some() || !stage.layout((side, input)).is_some_and(is_utf16),
            "Hadoop would cut {name}, which is UTF-16, inside its characters"
        );
    }
    let files = streamed_files(stage, files)?;
    ensure!(!files.is_empty(), "Hadoop cannot run a job that has no input files");
    input_globs(&files)
}

/// The fewest bytes that Java may put in a split of `files`.
pub(super) fn least_split(plan: &Plan, stage: &Stage, files: &[InputFile], may_split: bool) -> u64 {
    const WHOLE_FILE: u64 = i64::MAX as u64;
    let is_line_based = |&(side, input): &(Side, usize)| match &plan.inputs[input].format {
        InputFormat::Text(text) => text.is_line_based() || stage.layout((side, input)).is_none(),
        InputFormat::Prepared(_) => true,
        InputFormat::Typed(_) => false,
    };
    let is_merge = matches!(stage.method(), Some(Method::Merge { .. }));
    if !may_split || is_merge || !shared_inputs(stage).iter().all(is_line_based) {
        return WHOLE_FILE;
    }
    // Releases without HADOOP-18321 and HADOOP-18400 lose or double rows where they cut bzip2.
    let bzip2 = files.iter().filter(|file| file.codec == Codec::Bzip2);
    bzip2.map(|file| file.size.unwrap_or(WHOLE_FILE)).fold(margin(stage), u64::max)
}

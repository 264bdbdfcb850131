//! A map task's share of its stage, whether Java reads it or the task does.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

use mrjoin_formats::split::{FileRange, Split};
use mrjoin_formats::text::blocks::Origin;
use mrjoin_plan::plan::{Join, Method};
use mrjoin_plan::stage::{Share, place};
use mrjoin_rows::strings::printable;
use mrjoin_rows::{Context, Result, bail};
use mrjoin_store::pipe::widen;
use mrjoin_store::url::Url;
use mrjoin_store::{FileKind, InputFile, Reader, Status};

use super::setting::Setting;
use super::spec::{Assignment, FileRef, shared_inputs};

/// The shares of a direct task, each with the number of the part that it writes.
pub(super) fn assigned_shares(
    setting: &Setting,
    assignment: Assignment,
) -> Result<Vec<(usize, Share)>> {
    let is_merge = matches!(setting.stage().method(), Some(Method::Merge { .. }));
    let (mut shares, mut splits) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for (input, index, range) in assignment.ranges {
        if is_merge {
            let splits = [(input, vec![split(setting, input, index, WHOLE)?])];
            shares.push((index, complete(setting, splits.into(), index, index == 0)?));
        } else {
            splits.entry(input).or_default().push(split(setting, input, index, range)?);
        }
    }
    if !is_merge {
        let share = complete(setting, splits, 0, assignment.task == 0)?;
        shares.push((assignment.task, Share { place: place(assignment.task, 0), ..share }));
    }
    Ok(shares)
}

/// The share of a task to which Java gives the lines of one split on stdin.
pub(super) fn streamed_share(setting: &Setting) -> Result<Share> {
    let (spec, start) = (&setting.spec, setting.task.split_start());
    let file = setting.task.input_file().context("Hadoop did not name this mapper's input file")?;
    let url = best_match(file, spec.files.values().flatten().map(|it| it.url.as_str()))?;
    let mut owners = Vec::new();
    for (_, input) in shared_inputs(setting.stage()) {
        if let Some(index) = spec.files[&input].iter().position(|it| it.url == url) {
            owners.push((input, index));
        }
    }
    let &(_, index) = owners.first().context("this split is not of an input that tasks share")?;

    // The same file may be on both sides, and stdin can be read only once.
    let mut streams = vec![stdin()?];
    if owners.len() > 1 {
        let mut copy = tempfile::NamedTempFile::new()?;
        io::copy(&mut streams[0], &mut copy).context("cannot keep a copy of the split")?;
        streams = vec![Box::new(copy.reopen()?), Box::new(copy.reopen()?)];
    }
    let mut splits = BTreeMap::new();
    for ((input, index), bytes) in owners.into_iter().zip(streams) {
        let origin = Origin::split(&spec.files[&input][index].name, start);
        splits.insert(input, vec![Split::Stream(bytes, origin)]);
    }
    let share = complete(setting, splits, index, index == 0 && start == 0)?;
    Ok(Share { place: place(index, start), ..share })
}

pub(super) fn stdin() -> Result<Reader> {
    widen(io::stdin());
    let stream = InputFile::stdin().location;
    Ok(stream.store.open(&stream.path, 0)?)
}

const WHOLE: Range<u64> = 0..u64::MAX;

/// Adds what a task reads of the inputs that are not shared. `part` is its part in a merge.
fn complete(
    setting: &Setting,
    mut splits: BTreeMap<usize, Vec<Split>>,
    part: usize,
    is_first: bool,
) -> Result<Share> {
    splits.append(&mut copied_splits(setting)?);
    if let Some(Join { inputs, method: Method::Merge { .. }, .. }) = setting.stage().join() {
        splits.entry(inputs.left).or_default().push(split(setting, inputs.left, part, WHOLE)?);
    }
    Ok(Share {
        splits,
        first_partition: part,
        is_first,
        tasks: setting.spec.maps,
        ..Share::default()
    })
}

/// All of each input that every task has a copy of.
pub(super) fn copied_splits(setting: &Setting) -> Result<BTreeMap<usize, Vec<Split>>> {
    let (stage, mut splits) = (setting.stage(), BTreeMap::new());
    for (_, input) in stage.inputs().into_iter().filter(|&input| stage.copies(input)) {
        let files = 0..setting.spec.files[&input].len();
        splits.insert(
            input,
            files.map(|index| split(setting, input, index, WHOLE)).collect::<Result<_>>()?,
        );
    }
    Ok(splits)
}

fn split(setting: &Setting, input: usize, index: usize, range: Range<u64>) -> Result<Split> {
    let file = setting.spec.files.get(&input).and_then(|files| files.get(index));
    let FileRef { url, name, size } = file.context("the task's list names no file")?;
    let location = setting.locate(url)?;
    let status = match *size {
        Some(size) => Status { kind: FileKind::File, size },
        None => location.stat()?.with_context(|| format!("{location} is missing"))?,
    };
    // The driver could not cut a file that was yet to be written.
    let range = if size.is_some() { range } else { WHOLE };
    Ok(Split::Range(FileRange {
        file: InputFile::new(location, status)?,
        name: name.clone(),
        range,
    }))
}

/// The one of `urls` that Hadoop's `file` names.
fn best_match<'a>(file: &str, urls: impl Iterator<Item = &'a str>) -> Result<&'a str> {
    let wanted = Url::parse(file).with_context(|| format!("{} is not a URL", printable(file)))?;
    let mut candidates: Vec<(&str, Url)> =
        urls.filter_map(|url| Some((url, Url::parse(url)?))).collect();
    // Outside a UTF-8 locale, Java hands over `?` for each character that is not ASCII.
    let degraded = |path: &str| path.replace(|character: char| !character.is_ascii(), "?");
    let is_exact = candidates.iter().any(|(_, url)| url.path == wanted.path);
    candidates.retain(|(_, url)| {
        url.path == wanted.path || (!is_exact && degraded(&url.path) == wanted.path)
    });
    candidates.dedup_by_key(|(text, _)| *text);
    // Hadoop may spell the authority its own way, so that counts only where paths are alike.
    if candidates.len() > 1 {
        candidates.retain(|(_, url)| url.prefix() == wanted.prefix());
    }
    match candidates[..] {
        [(url, _)] => Ok(url),
        [] => bail!(
            "{} is not one of the job's inputs; did a file appear after it began?",
            printable(file)
        ),
        _ => bail!(
            "cannot tell which input {} is; set a UTF-8 LANG on the nodes, or use --io direct",
            printable(file)
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_split_is_matched_by_its_whole_path() {
        let urls = ["file:///station_study/s", "hdfs://a/北京", "hdfs://a/r", "hdfs://b/r"];
        let matched = |file| best_match(file, urls.into_iter()).ok();
        assert_eq!(matched("file:/station_study/s"), Some(urls[0]));
        assert_eq!(matched("hdfs://a:8020/??"), Some(urls[1]));
        assert_eq!(matched("hdfs://b/r"), Some(urls[3]));
        assert_eq!(matched("file:/station_study/s2"), None);
        assert!(best_match("file:/??", ["file:///北京", "file:///天津"].into_iter()).is_err());
    }
}

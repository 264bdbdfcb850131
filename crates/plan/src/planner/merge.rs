//! Whether the sides of a join are in parts that can be merged, or how they must be prepared.

use mrjoin_formats::prepared::KeyHash;
use mrjoin_formats::split::Split;
use mrjoin_formats::text::parse::ScanSpec;
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::units::counted;
use mrjoin_rows::{Result, ensure};
use mrjoin_store::InputFile;

use super::capacity::Choice;
use crate::job::Job;
use crate::open::Table;
use crate::plan::Method;
use crate::sample::visit_first_keys;

/// Both sides of a merge need the same number, so the default cannot depend on a side's size.
pub const DEFAULT_PARTITIONS: usize = 4;
const SAMPLED_PARTS: usize = 8;

/// A merge, if both sides have been prepared to fit this join and each other.
pub(super) fn if_prepared(job: &Job, tables: Sides<&Table>) -> Option<Choice> {
    for side in Side::BOTH {
        sorted_parts(job, side, tables[side])?;
    }
    choose(job, tables, None).ok()
}

/// A merge, preparing what has to be, in `partitions` parts unless a side has its own number.
pub(super) fn choose(
    job: &Job,
    tables: Sides<&Table>,
    partitions: Option<usize>,
) -> Result<Choice> {
    for side in Side::BOTH {
        check_key_rules(job, side, tables[side])?;
    }
    let prepared = Sides::new(|side| sorted_parts(job, side, tables[side]));
    let mut evidence = "sorted, judging by their first rows,";
    if let Sides { left: Some(left), right: Some(right) } = prepared {
        ensure!(
            left == right,
            "cannot merge: the stations have {left} partitions and the records have {right}; \
             prepare both with the same --reducers"
        );
        evidence = "prepared";
    }

    let hashes = Sides::try_new(|side| possible_hashes(job, side, tables[side]))?;
    let parts = Sides::new(|side| tables[side].source.files.len());
    if parts.left == parts.right
        && let Some(&hash) = hashes.left.iter().find(|hash| hashes.right.contains(hash))
    {
        let reason = format!(
            "both sides are {evidence} in the same {}",
            counted(parts.left as u64, "partition")
        );
        return Ok(Choice::new(Method::Merge { partitions: parts.left, hash }, reason));
    }

    let stored = Sides::new(|side| tables[side].input.format.manifest().map(|it| it.partitions));
    let candidates = [prepared.left, prepared.right, partitions, stored.left, stored.right];
    let partitions = candidates.into_iter().flatten().next().unwrap_or(DEFAULT_PARTITIONS);
    let needs_preparing = Sides::new(|side| prepared[side].is_none());
    let sides: Vec<_> =
        Side::BOTH.iter().filter(|&&side| needs_preparing[side]).map(Side::to_string).collect();
    let reason = format!(
        "--strategy asks for it; the {} are first prepared in {}",
        sides.join(" and the "),
        counted(partitions as u64, "partition")
    );
    Ok(Choice {
        method: Method::Merge { partitions, hash: KeyHash::KeyField },
        reason,
        needs_preparing,
    })
}

/// The number of a side's prepared parts, if they are in the order of this join's keys.
fn sorted_parts(job: &Job, side: Side, table: &Table) -> Option<usize> {
    let manifest =
        table.input.format.manifest().filter(|it| it.spells_keys_as(&job.layouts[side]))?;
    Some(manifest.partitions)
}

fn check_key_rules(job: &Job, side: Side, table: &Table) -> Result<()> {
    let Some(manifest) = table.input.format.manifest() else { return Ok(()) };
    for (flag, prepared, wanted) in [
        ("--ignore-case", manifest.ignore_case, job.key_options.ignore_case),
        (
            "--ignore-leading-zeros",
            manifest.ignore_leading_zeros,
            job.key_options.ignore_leading_zeros,
        ),
    ] {
        let with = |has_flag| if has_flag { "with" } else { "without" };
        ensure!(
            prepared == wanted,
            "cannot merge: the key rules differ. {} was prepared {} {flag}, and this join is {} it; \
             prepare both sides alike",
            table.input.name,
            with(prepared),
            with(wanted)
        );
    }
    ensure!(
        manifest.layout.key_columns()? == job.layouts[side].key_columns()?,
        "cannot merge: {} was prepared with another --key; prepare it again, or use --strategy reduce",
        table.input.name
    );
    Ok(())
}

/// The partitioners that may have made a side's parts: none unless they look like sorted parts.
///
/// One hash must hold for the whole job. If each task accepted either, a key could be in one part
/// of the stations and in another of the records.
fn possible_hashes(job: &Job, side: Side, table: &Table) -> Result<Vec<KeyHash>> {
    if table.input.format.manifest().is_some() {
        return Ok(sorted_parts(job, side, table).map(|_| KeyHash::KeyField).into_iter().collect());
    }
    let parts = &table.source.files;
    if parts.is_empty()
        || !parts.iter().enumerate().all(|(index, part)| part_number(part) == Some(index))
    {
        return Ok(Vec::new());
    }
    let key_options = job.key_options.for_parts();
    let spec = ScanSpec::whole_rows(side, &job.layouts[side], &key_options)?;
    let mut hashes = vec![KeyHash::KeyField, KeyHash::Text];
    for (index, part) in parts.iter().enumerate().take(SAMPLED_PARTS) {
        let mut last = Vec::new();
        visit_first_keys(table, Split::whole(part), spec.clone(), &mut |key| {
            hashes.retain(|hash| *key >= *last && hash.partition(key, parts.len()) == index);
            key.clone_into(&mut last);
        })?;
    }
    Ok(hashes)
}

/// The number in `part-00003`, `part-r-00003` or `part-00003.gz`.
fn part_number(part: &InputFile) -> Option<usize> {
    let name = part.location.path.file_name()?.to_str()?.strip_prefix("part-")?;
    name.trim_start_matches(['r', 'm', '-']).split(['.', '-']).next()?.parse().ok()
}

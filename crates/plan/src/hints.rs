//! Why rows went unmatched, as far as samples can show.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use foldhash::{HashMap, HashSet};
use mrjoin_engine::counters::JoinStats;
use mrjoin_formats::text::dialect::Shape;
use mrjoin_formats::text::fields::trim;
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::strings::excerpt;
use mrjoin_rows::{Result, bail};

use crate::bind::visit_sample;
use crate::checks::list_keys;
use crate::job::Job;
use crate::spelling::{Difference, essence, show_pair};

/// How many of each side's unmatched keys are examined, where the heads must supply them.
const UNMATCHED_KEYS: usize = 4000;
/// How many rows of each side are tried for a better key column.
const TRIED_ROWS: Sides<usize> = Sides { left: 5000, right: 500 };
const TRIED_COLUMNS: usize = 40;

type Keys = Sides<Vec<Vec<u8>>>;

/// Lines for the summary. `heads` are each side's first rows.
pub fn hints(job: &Job, heads: Sides<&[u8]>, stats: &JoinStats) -> Result<Vec<String>> {
    let counts = stats.counters.sides;
    if counts.left.unmatched + counts.right.unmatched == 0 {
        return Ok(Vec::new());
    }
    let unmatched = unmatched_keys(job, heads, stats)?;
    let mut lines = Vec::new();
    let matched_share =
        counts.right.matched as f64 / (counts.right.matched + counts.right.unmatched).max(1) as f64;
    let many_are_unmatched = counts.right.unmatched > 0 && matched_share <= 0.9;
    if many_are_unmatched && has_keys(stats) {
        lines.extend(Side::BOTH.into_iter().filter_map(|side| show_keys(side, &unmatched[side])));
    }
    let mut advice = spelling_differences(job, heads, &unmatched)?;
    for side in Side::BOTH {
        advice.extend(missed_delimiter(job, side, &unmatched));
    }
    advice.extend(Side::BOTH.into_iter().find_map(|side| missed_encoding(side, &unmatched)));
    lines.extend(advice.iter().map(|advice| format!("hint: {advice}")));
    if many_are_unmatched {
        if !has_keys(stats)
            && let Some(line) = show_keys(Side::Right, &unmatched.right)
        {
            lines.push(format!("{line} (judging by the first rows)"));
        }
        lines.extend(better_columns(job, heads, matched_share)?);
    }
    Ok(lines)
}

/// Fails if nothing matched only because the sides spell their keys differently. The first rows
/// of two large files may have no key in common that would have shown it sooner.
pub fn check_spelling(job: &Job, heads: Sides<&[u8]>, stats: &JoinStats) -> Result<()> {
    let Sides { left, right } = stats.counters.sides;
    if left.matched + right.matched > 0 {
        return Ok(());
    }
    let unmatched = unmatched_keys(job, heads, stats)?;
    for side in Side::BOTH {
        if let Some(advice) = missed_delimiter(job, side, &unmatched) {
            bail!("no key matched, but {advice}. If each row is one key, pass --key-type text");
        }
    }
    if let Some(advice) = spelling_differences(job, heads, &unmatched)?.first() {
        bail!("no key matched, but {advice}. If they are different keys, pass --key-type text");
    }
    Ok(())
}

/// Tasks send back only their counts, and then the first rows must stand in for the keys.
fn has_keys(stats: &JoinStats) -> bool {
    Side::BOTH.iter().any(|&side| !stats.unmatched_keys[side].is_empty())
}

fn unmatched_keys(job: &Job, heads: Sides<&[u8]>, stats: &JoinStats) -> Result<Keys> {
    if has_keys(stats) {
        return Ok(stats.unmatched_keys.clone());
    }
    let keys = Sides::try_new(|side| {
        let mut keys = Vec::new();
        visit_sample(job, side, heads[side], |key, _| keys.push(key.to_vec()))?;
        Ok(keys)
    })?;
    Ok(Sides::new(|side| {
        let others: HashSet<_> = keys[side.other()].iter().collect();
        let unmatched = keys[side].iter().filter(|key| !others.contains(key));
        unmatched.take(UNMATCHED_KEYS).cloned().collect()
    }))
}

fn show_keys(side: Side, keys: &[Vec<u8>]) -> Option<String> {
    (!keys.is_empty())
        .then(|| format!("note: unmatched {} keys include {}", side.singular(), list_keys(keys)))
}

/// Each way in which unmatched keys differ from the other side's, with advice and an example.
fn spelling_differences(job: &Job, heads: Sides<&[u8]>, unmatched: &Keys) -> Result<Vec<String>> {
    let part_count = job.layouts.left.key_columns()?.len();
    let distil = |key: &[u8], out: &mut Vec<u8>| {
        out.clear();
        for part in key.splitn_str(part_count, ",") {
            essence(part, out);
            out.push(0);
        }
    };
    let (mut lines, mut scratch) = (BTreeMap::new(), Vec::new());
    for side in Side::BOTH.into_iter().filter(|&side| !unmatched[side].is_empty()) {
        let mut by_essence = HashMap::default();
        for key in unmatched[side].iter().filter(|key| !key.is_empty()) {
            distil(key, &mut scratch);
            by_essence.entry(scratch.clone()).or_insert(key);
        }
        let mut compare = |other: &[u8]| {
            distil(other, &mut scratch);
            let Some(&key) = by_essence.get(&scratch).filter(|_| !other.is_empty()) else { return };
            let parts = key.splitn_str(part_count, ",").zip(other.splitn_str(part_count, ","));
            let pair = Sides::new(|of| if of == side { key } else { other });
            for (one, other) in parts.filter(|(one, other)| one != other) {
                let difference = Difference::between(one, other);
                let line = || format!("{} ({})", difference.advice(), show_pair(pair));
                lines.entry(difference).or_insert_with(line);
            }
        };
        unmatched[side.other()].iter().for_each(|key| compare(key));
        visit_sample(job, side.other(), heads[side.other()], |key, _| compare(key))?;
    }
    Ok(lines.into_values().collect())
}

/// A side whose keys are not UTF-8, while the other's are, and have accents.
fn missed_encoding(side: Side, unmatched: &Keys) -> Option<String> {
    let is_utf8 = |side| unmatched[side].iter().all(|key: &Vec<u8>| key.is_utf8());
    let has_accents = unmatched[side.other()].iter().any(|key| !key.is_ascii());
    let flag = format!("--{}-encoding", side.singular());
    (!is_utf8(side) && is_utf8(side.other()) && has_accents)
        .then(|| format!("the keys of the {side} are not UTF-8, and the others are; pass {flag}"))
}

/// A side that was read as one column, whose rows start with keys of the other side.
fn missed_delimiter(job: &Job, side: Side, unmatched: &Keys) -> Option<String> {
    if job.layouts[side].width != Some(1) {
        return None;
    }
    // Where both sides were read so, the other's keys need cutting too.
    let cuts_others = job.layouts[side.other()].width == Some(1);
    let is_gap = |byte: &u8| *byte == b' ' || b":~^#@=".contains(byte);
    let others: HashSet<_> = unmatched[side.other()]
        .iter()
        .filter_map(|key| key.split(|byte| cuts_others && is_gap(byte)).next())
        .collect();
    let gap = unmatched[side].iter().find_map(|row| {
        let at = row.iter().position(is_gap).filter(|&at| at > 0)?;
        others.contains(&row[..at]).then(|| Shape::Delimiter((&row[at..=at]).into()))
    })?;
    Some(format!(
        "the {side} were read as one column; --{}-delimiter {gap} would match some",
        side.singular()
    ))
}

/// The pair of columns that would match the most records, if it clearly beats the key.
fn better_columns(job: &Job, heads: Sides<&[u8]>, matched_share: f64) -> Result<Option<String>> {
    let keys = Sides::try_new(|side| job.layouts[side].key_columns())?;
    if keys.left.len() != 1 {
        return Ok(None);
    }
    let rows = Sides::try_new(|side| {
        Ok(job.layouts[side].splitter()?.rows(heads[side], TRIED_ROWS[side]))
    })?;
    let columns = |side: Side| 0..job.layouts[side].width.unwrap_or(0).min(TRIED_COLUMNS);
    let cells = |side: Side, column: usize| {
        let cells = rows[side].iter().filter_map(move |(_, cells)| cells.get(column));
        cells.map(|cell| trim(cell)).filter(|cell| !cell.is_empty())
    };
    let mut best = None;
    for station_column in columns(Side::Left) {
        let values: HashSet<_> = cells(Side::Left, station_column).collect();
        // A column of a few repeated values matches a lot and identifies nothing.
        if values.len() * 2 <= rows.left.len() && station_column != keys.left[0] {
            continue;
        }
        for record_column in columns(Side::Right) {
            let hits =
                cells(Side::Right, record_column).filter(|cell| values.contains(cell)).count();
            if best.is_none_or(|(most, _)| hits > most) {
                best = Some((hits, Sides { left: station_column, right: record_column }));
            }
        }
    }
    let Some((hits, chosen)) = best else { return Ok(None) };
    let share = hits as f64 / rows.right.len().max(1) as f64;
    let mut flags = Vec::new();
    for side in Side::BOTH.into_iter().filter(|&side| keys[side] != [chosen[side]]) {
        let names = job.layouts[side].names();
        let name = names.map(|names| format!(" (column {})", excerpt(&*names[chosen[side]])));
        let (number, name) = (chosen[side] + 1, name.unwrap_or_default());
        flags.push(format!("--{}-key {number}{name}", side.singular()));
    }
    if flags.is_empty() || share < 0.1 || share < matched_share * 2.0 {
        return Ok(None);
    }
    let (flags, percent) = (flags.join(" with "), share * 100.0);
    Ok(Some(format!("hint: {flags} would match {percent:.0}% of the first records")))
}

//! Looks ahead in packed lines for keys, by which to divide the sorting of the joined rows.

use std::collections::BTreeSet;

use mrjoin_engine::buckets::Buckets;
use mrjoin_engine::sort::SortSpec;
use mrjoin_formats::text::blocks::BlockReader;
use mrjoin_formats::text::parse::visit_rows;
use mrjoin_plan::job::Job;
use mrjoin_rows::Result;
use mrjoin_rows::bytes::Buffer;
use mrjoin_rows::resources::Resources;
use mrjoin_rows::side::Side;

use super::line::{Kind, Lines};
use super::lines_of;
use crate::narrow;
use crate::wire::Packed;

const WANTED_KEYS: usize = 4096;
const KEY_BYTES: usize = 256;
/// With few keys, or few to a bucket, the search ends here.
const MOST_BYTES: usize = 32 << 20;
/// A bucket's records mostly repeat its stations' keys.
const RECORD_BYTES_PER_LINE: usize = 512;

/// Adds the lines that it reads to `kept`. Buckets go by a hash, so the first have a fair sample.
pub fn arrangement(
    job: &Job,
    kept: &mut Buckets,
    reader: &mut BlockReader,
    resources: &Resources,
) -> Result<SortSpec> {
    let (mut keys, mut lines) = (BTreeSet::new(), Lines::default());
    let mut heard = lines_of(kept.reader(0));
    while keys.len() < WANTED_KEYS && heard.read(&mut lines.block, resources.block_size)? {
        add_keys(job, &mut lines, &mut keys)?;
    }
    drop(heard);
    let mut has_more = true;
    while has_more && keys.len() < WANTED_KEYS && kept.len(0) < MOST_BYTES {
        has_more = reader.read(&mut lines.block, resources.block_size)?;
        add_keys(job, &mut lines, &mut keys)?;
        kept.append(0, lines.block.rows.bytes())?;
    }
    let expected_bytes = if has_more { u64::MAX } else { 2 * kept.len(0) as u64 };
    let sample = keys.into_iter().collect();
    Ok(SortSpec { parts: None, sorted: true, sample, expected_bytes })
}

/// Damaged lines are left for the join to report.
fn add_keys(job: &Job, lines: &mut Lines, keys: &mut BTreeSet<Vec<u8>>) -> Result<()> {
    lines.divide()?;
    let mut rows = Buffer::default();
    for (_, line) in lines.each() {
        rows.clear();
        if let Kind::Rows(side) = line.kind
            && let Ok(Some(packed)) = Packed::parse(line.value.of(lines.base()))
            && packed.unpack(&mut rows).is_ok()
        {
            if side == Side::Right {
                rows.truncate(RECORD_BYTES_PER_LINE);
            }
            let (layout, key_options) = narrow::reading(job, side, packed.kept.as_deref())?;
            visit_rows(side, &layout, &key_options, rows.bytes(), |key, _| {
                keys.insert(key[..key.len().min(KEY_BYTES)].to_vec());
            })?;
        }
    }
    Ok(())
}

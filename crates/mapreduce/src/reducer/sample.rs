//! Looks ahead in packed lines for keys, by which to divide the sorting of the joined rows.

use std::collections::BTreeSet;

use mrjoin_engine::buckets::Buckets;
use mrjoin_engine::sort::SortSpec;
use mrjoin_formats::text::blocks::BlockReader;
use mrjoin_formats::text::parse::Parser;
use mrjoin_plan::bind::BoundInput;
use mrjoin_plan::job::Job;
use mrjoin_rows::Result;
use mrjoin_rows::bytes::Buffer;
use mrjoin_rows::resources::Resources;
use mrjoin_rows::side::{Side, Sides};

use super::line::{Kind, Lines, lines_of};
use crate::wire::{Packed, packed_spec};

const WANTED_KEYS: usize = 4096;
const KEY_BYTES: usize = 256;
/// How far to read ahead, if there are too few keys to fill the sample.
const MOST_BYTES: usize = 32 << 20;
/// Records mostly repeat the keys of their bucket's stations, so a few from each line will do.
const RECORD_BYTES_PER_LINE: usize = 512;

/// Samples the lines in `kept`, and then those of `reader`, which it adds to `kept` for the join.
/// Keys go to buckets by their hash, so the first buckets hold a fair sample of all keys.
pub fn sort_spec(
    job: &Job,
    kept: &mut Buckets,
    reader: &mut BlockReader,
    resources: &Resources,
) -> Result<SortSpec> {
    let inputs = Sides::try_new(|side| BoundInput::of_job(job, side))?;
    let (mut keys, mut lines) = (BTreeSet::new(), Lines::default());
    let mut earlier = lines_of(kept.reader(0));
    while keys.len() < WANTED_KEYS && earlier.read(&mut lines.block, resources.block_size)? {
        add_keys(&inputs, &mut lines, &mut keys)?;
    }
    drop(earlier);
    let mut has_more = true;
    while has_more && keys.len() < WANTED_KEYS && kept.len(0) < MOST_BYTES {
        has_more = reader.read(&mut lines.block, resources.block_size)?;
        add_keys(&inputs, &mut lines, &mut keys)?;
        kept.append(0, lines.block.rows.bytes())?;
    }
    let expected_bytes = if has_more { u64::MAX } else { 2 * kept.len(0) as u64 };
    let sample = keys.into_iter().collect();
    Ok(SortSpec { parts: None, sorted: true, sample, expected_bytes })
}

/// Damaged lines are left for the join to report.
fn add_keys(
    inputs: &Sides<BoundInput>,
    lines: &mut Lines,
    keys: &mut BTreeSet<Vec<u8>>,
) -> Result<()> {
    lines.divide()?;
    let mut rows = Buffer::default();
    for (kind, _, value) in lines.each() {
        rows.clear();
        if let Kind::Rows(side) = kind
            && let Ok(Some(packed)) = Packed::parse(value)
            && packed.unpack(&mut rows).is_ok()
        {
            if side == Side::Right {
                rows.truncate(RECORD_BYTES_PER_LINE);
            }
            let mut spec = packed_spec(&inputs[side], packed.kept.as_deref())?;
            spec.schema.order = None;
            Parser::new(&spec)?.sample(rows.bytes(), |key, _| {
                keys.insert(key[..key.len().min(KEY_BYTES)].to_vec());
            });
        }
    }
    Ok(())
}

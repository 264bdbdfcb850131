//! Samples of an input's keys, for the planner, the sorter and `explain`.

use mrjoin_formats::format::ScanContext;
use mrjoin_formats::options::KeyOptions;
use mrjoin_formats::source::Source;
use mrjoin_formats::split::Split;
use mrjoin_formats::text::key::sample::{Column, key_columns};
use mrjoin_formats::text::layout::Layout;
use mrjoin_formats::text::parse::{Parser, ScanSpec};
use mrjoin_formats::text::rejects::Rejects;
use mrjoin_formats::text::select::Selector;
use mrjoin_rows::Result;
use mrjoin_rows::pipeline::Turn;
use mrjoin_rows::resources::Resources;
use mrjoin_rows::side::Side;

use crate::opener::Table;

const SPREAD_PIECES: u64 = 32;
const PIECE_BYTES: u64 = 32 << 10;

/// The cells of one column in the first `limit` rows of `source`, without the missing ones.
pub(crate) fn first_cells(source: &Source, column: usize, limit: usize) -> Result<Column<'_>> {
    let layout = Layout { key: Selector::of(&[column]), ..source.layout.clone() };
    Ok(key_columns(&layout, source.head(), limit)?.remove(0))
}

/// Calls `visit` with the keys of the first rows of `split`, as far as they can be read. Faults are
/// left for the real reading to report, and a range may well start among line breaks in quotes.
pub(crate) fn visit_first_keys(
    table: &Table,
    split: Split,
    spec: ScanSpec,
    visit: &mut dyn FnMut(&[u8]),
) -> Result<()> {
    let rejects = Rejects::uncollected(u64::MAX);
    let resources = Resources { block_size: PIECE_BYTES as usize, ..Resources::new(0, 1) };
    let context = ScanContext::new(resources, &rejects);
    let mut scanner = table.input.format.get().scan(vec![split], spec, &context)?.remove(0);
    if let Ok(true) = scanner.read() {
        let _ = scanner.decode(Turn::ALONE, &mut |batch| {
            for row in batch.rows {
                visit(batch.key(row).bytes());
            }
            Ok(())
        });
    }
    Ok(())
}

/// Calls `visit` with keys from all over `table`, as far as its files can be read out of order.
pub fn visit_spread_keys(
    table: &Table,
    key_options: &KeyOptions,
    visit: &mut dyn FnMut(&[u8]),
) -> Result<()> {
    let source = &table.source;
    let total: u64 = source.files.iter().filter_map(|file| file.size).sum();
    let is_dear = source.files.iter().any(|file| !file.location.capabilities().ranged_reads);
    let spec = ScanSpec::whole_rows(Side::Right, &source.layout, key_options)?;
    // A row group is too large a piece to decode for a few of its keys.
    if source.is_all_in_head() || total == 0 || is_dear || table.input.format.typed().is_some() {
        Parser::new(&spec)?.sample(source.head(), |key, _| visit(key));
        return Ok(());
    }
    let step = (total / SPREAD_PIECES).max(PIECE_BYTES);
    // The pieces start `step` apart, as if the files were one.
    let mut start = 0;
    for file in &source.files {
        let end = start + file.size.unwrap_or(0);
        for mark in (start.next_multiple_of(step)..end).step_by(step as usize) {
            if !file.is_splittable() || source.layout.encoding.is_some() {
                visit_first_keys(table, Split::whole(file), spec.clone(), visit)?;
                break;
            }
            let offset = mark - start;
            let end = if offset == 0 { u64::MAX } else { offset + PIECE_BYTES };
            visit_first_keys(table, Split::range(file, offset..end), spec.clone(), visit)?;
        }
        start = end;
    }
    Ok(())
}

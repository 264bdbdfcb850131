//! Writes a shuffle line for each row.

use mrjoin_engine::outlet::{Destination, OutputBuffer, RowWriter};
use mrjoin_formats::text::parse::{Label, OrderEncoding, ScanSpec};
use mrjoin_plan::bind::{BoundInput, text_payload};
use mrjoin_rows::Result;
use mrjoin_rows::batch::{Batch, Row};
use mrjoin_rows::bytes::{Buffer, Separator};
use mrjoin_rows::counts::RowCounts;
use mrjoin_rows::escape::{escape_key, escape_value, is_plain_key, is_plain_value};
use mrjoin_rows::resources::Resources;
use mrjoin_rows::scan::{Scanners, scan_in_parallel};
use mrjoin_rows::side::Side;

use crate::wire;

/// For the key, label, order and value that the lines of `input` hold.
pub fn scan_spec<'a>(input: &BoundInput<'a>) -> ScanSpec<'a> {
    let mut spec = ScanSpec { order_encoding: OrderEncoding::Printable, ..input.spec.clone() };
    if !wire::carries_rows(&spec) {
        spec.payload = text_payload(spec.side, &spec.schema);
    }
    // The reducer may use such a line without parsing it, so it must be sent the key's spelling.
    // Other keys always come with their whole row, which it parses again.
    if spec.schema.key.len() == 1 && !spec.key_options.folds() {
        spec.label = Label::AsWritten;
    }
    spec
}

/// If `has_order`, each line gets a third key field, which is empty for a row without an order.
pub fn write_lines(
    scanners: Scanners,
    side: Side,
    has_order: bool,
    destination: &Destination,
    resources: &Resources,
) -> Result<RowCounts> {
    let tag = [b'\t', wire::tag(side), b'\t'];
    let worker = |_| {
        (
            OutputBuffer::new(destination, resources.block_size * 8).stopped_by(&resources.cancel),
            Buffer::default(),
        )
    };
    let mut workers: Vec<_> = (0..resources.threads).map(worker).collect();
    scan_in_parallel(scanners, &mut workers, &resources.cancel, |(buffer, line), scanner, turn| {
        let mut out = RowWriter::new(destination, buffer, turn);
        let block_needs_no_escapes = scanner.needs_no_escapes();
        scanner.decode(turn, &mut |batch| {
            // Keys that are still in the block are their own labels.
            let has_labels = !std::ptr::eq(batch.keys, batch.values)
                && batch.rows.iter().any(|row| has_own_label(batch, row));
            if !has_labels && (block_needs_no_escapes || needs_no_escapes(batch)) {
                return write_plain_lines(batch, tag, has_order, &mut out);
            }
            for row in batch.rows {
                let has_label = has_labels && has_own_label(batch, row);
                write_any_line(batch, row, tag, has_order, has_label, line);
                out.push(batch.key(row), batch.order(row), [line.piece()])?;
            }
            Ok(())
        })?;
        out.flush()
    })
}

#[inline(never)]
fn needs_no_escapes(&batch: &Batch) -> bool {
    batch.rows.iter().all(|row| is_plain_key(batch.key(row)) && is_plain_value(batch.value(row)))
}

/// The fast loop, for rows that need neither escapes nor labels.
#[inline(never)]
fn write_plain_lines(
    &batch: &Batch,
    tag: [u8; 3],
    has_order: bool,
    out: &mut RowWriter,
) -> Result<()> {
    let [tag, tab, end] =
        [&tag[..], b"\t", b"\n"].map(|bytes| Separator::new(bytes).expect("each is short"));
    let rows = batch.rows.iter();
    let sorting = rows.clone().map(|row| (batch.key(row), batch.order(row)));
    if has_order {
        return out.push_rows(
            sorting,
            rows.map(|row| [batch.key(row), batch.order(row), batch.value(row)]),
            [tag, tab, end],
        );
    }
    out.push_rows(sorting, rows.map(|row| [batch.key(row), batch.value(row)]), [tag, end])
}

fn has_own_label(batch: &Batch, row: &Row) -> bool {
    row.label != row.key && !batch.label(row).equals(batch.key(row))
}

fn write_any_line(
    batch: &Batch,
    row: &Row,
    tag: [u8; 3],
    has_order: bool,
    has_label: bool,
    line: &mut Buffer,
) {
    line.clear();
    escape_key(batch.key(row).bytes(), line);
    line.push_after(tag, [batch.order(row)]);
    if has_order {
        line.push_byte(b'\t');
    }
    if has_label {
        line.extend(wire::LABEL_MARK);
        escape_key(batch.label(row).bytes(), line);
        line.push_byte(b'\t');
    }
    escape_value(batch.value(row).bytes(), line);
    line.push_byte(b'\n');
}

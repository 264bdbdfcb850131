//! Writes a shuffle line for each row.

use mrjoin_engine::outlet::{Destination, RowWriter};
use mrjoin_formats::text::parse::{Label, OrderEncoding, ScanSpec};
use mrjoin_plan::bind::{BoundInput, text_payload};
use mrjoin_rows::Result;
use mrjoin_rows::batch::{Batch, Row};
use mrjoin_rows::bytes::{Buffer, Separator};
use mrjoin_rows::counts::RowCounts;
use mrjoin_rows::escape::{escape_key, escape_value, is_plain_key, is_plain_value};
use mrjoin_rows::resources::Resources;
use mrjoin_rows::scan::Scanners;
use mrjoin_rows::sink::Sink;

use crate::wire;

/// For the key, label, order and value that the lines of `input` hold.
fn scan_spec<'a>(input: &BoundInput<'a>) -> ScanSpec<'a> {
    let mut spec = ScanSpec { order_encoding: OrderEncoding::Printable, ..input.spec.clone() };
    if !wire::carries_rows(&spec) {
        spec.payload = text_payload(spec.side, &spec.schema);
    }
    if wire::carries_label(&spec) {
        spec.label = Label::AsWritten;
    }
    spec
}

pub fn write_lines<'a, 's>(
    input: &BoundInput<'a>,
    scan: impl FnOnce(ScanSpec<'a>) -> Result<Scanners<'s>>,
    sink: &mut dyn Sink,
    resources: &Resources,
) -> Result<RowCounts> {
    let tag = [b'\t', wire::tag(input.spec.side), b'\t'];
    // If so, each line gets a third key field, which is empty for a row without an order.
    let has_order = input.spec.key_options.order_by.is_some();
    let (rows, limit) = (scan(scan_spec(input))?, resources.block_size * 8);
    let mut lines = vec![Buffer::default(); resources.threads];
    Destination::new(sink).scan(rows, &mut lines, limit, &resources.cancel, |line, scanner, out| {
        let block_needs_no_escapes = scanner.needs_no_escapes();
        scanner.decode(out.turn, &mut |batch| {
            // Keys that are still in the block are their own labels.
            let has_labels = !std::ptr::eq(batch.keys, batch.values)
                && batch.rows.iter().any(|row| has_own_label(batch, row));
            if !has_labels && (block_needs_no_escapes || needs_no_escapes(batch)) {
                return write_plain_lines(batch, tag, has_order, out);
            }
            for row in batch.rows {
                let has_label = has_labels && has_own_label(batch, row);
                write_any_line(batch, row, tag, has_order, has_label, line);
                out.push(batch.key(row), batch.order(row), [line.piece()])?;
            }
            Ok(())
        })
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

//! The lines of an enrichment back to its stored rows.

use std::io::Read;

use mrjoin_engine::enrich::Receive;
use mrjoin_rows::bytes::Buffer;
use mrjoin_rows::resources::Resources;
use mrjoin_rows::side::Side;
use mrjoin_rows::stored::BatchReader;
use mrjoin_rows::{Context, ensure};

use super::line::{Kind, Lines, lines_of};
use super::roll_call::RollCall;
use crate::wire::{Notice, Seal};

/// The rows in the lines of `input`. `is_task` if a framework sees to it that all mappers have run.
pub fn receive<'a>(
    input: impl Read + Send + 'a,
    seal: Seal,
    is_task: bool,
    resources: &Resources,
) -> Receive<'a> {
    let Resources { block_size, cancel, .. } = resources.clone();
    Box::new(move |visit| {
        let (mut reader, mut lines, mut roll_call) =
            (lines_of(input), Lines::default(), RollCall::default());
        let (mut rows, mut batches) = (Buffer::default(), BatchReader::default());
        while reader.read(&mut lines.block, block_size)? {
            cancel.check()?;
            lines.divide()?;
            for (kind, _, value) in lines.each() {
                if kind == Kind::Notice {
                    roll_call.take(&Notice::parse(value)?)?;
                } else {
                    seal.open(value, &mut rows).context("the reducer's input")?;
                    batches.each_batch(rows.bytes(), &mut *visit)?;
                }
            }
        }
        for side in Side::BOTH {
            let name = side.singular();
            ensure!(
                is_task || roll_call.has_started[side],
                "the input has no lines from {name}-mapper"
            );
        }
        roll_call.check_all_done()
    })
}

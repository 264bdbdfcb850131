//! What the reducers of plain and of packed lines have in common.

use mrjoin_engine::counters::JoinStats;
use mrjoin_engine::outlet::RowWriter;
use mrjoin_rows::Result;
use mrjoin_rows::side::Sides;

use super::decoder::Decoder;
use super::line::Lines;

/// A block of lines that has been checked.
#[derive(Clone, Copy)]
pub struct DecodedBlock<'a> {
    pub lines: &'a Lines,
    /// If the lines are plain, each side's rows, ready for the join.
    pub decoders: &'a Sides<Decoder>,
}

/// A way of bringing the stations and records of a key together. It takes the blocks in order.
pub trait Grouping {
    fn take(&mut self, block: DecodedBlock, out: &mut RowWriter) -> Result<()>;
    fn finish(&mut self, out: &mut RowWriter) -> Result<JoinStats>;
}

//! Scans whose values are the numbers of the rows, so that a join tells only which rows meet.
//!
//! Threads decode blocks side by side, so none knows how many rows came before its own. A value is
//! therefore a row's block and its place there, and becomes a number once the join has written it.

use std::sync::Arc;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;

use mrjoin_formats::format::{Format, ScanContext};
use mrjoin_formats::source::Source;
use mrjoin_formats::split::Split;
use mrjoin_formats::text::options::LayoutOptions;
use mrjoin_formats::text::parse::{Label, Payload, ScanSpec};
use mrjoin_rows::Result;
use mrjoin_rows::batch::{Batch, Row};
use mrjoin_rows::bytes::{Buffer, Span};
use mrjoin_rows::counts::RowCounts;
use mrjoin_rows::pipeline::{Turn, lock};
use mrjoin_rows::scan::{Scanner, Scanners};
use mrjoin_store::InputFile;

pub const VALUE_BYTES: usize = 8;
/// The value in place of a row that is missing.
pub const NO_VALUE: [u8; VALUE_BYTES] = [0xff; VALUE_BYTES];

/// How many rows each block has given.
type BlockRows = Arc<Mutex<Vec<u32>>>;

pub struct Numbered<'a> {
    format: &'a dyn Format,
    block_rows: BlockRows,
}

impl<'a> Numbered<'a> {
    /// For one scan of `format`.
    pub fn new(format: &'a dyn Format) -> (Self, Numbers) {
        let block_rows = BlockRows::default();
        (
            Self { format, block_rows: Arc::clone(&block_rows) },
            Numbers { block_rows, starts: vec![0] },
        )
    }
}

impl Format for Numbered<'_> {
    fn infer(
        &mut self,
        _: Vec<InputFile>,
        _: &LayoutOptions,
        _: &Arc<AtomicU64>,
    ) -> Result<Source> {
        unreachable!("a stage infers nothing")
    }

    fn can_split(&self, file: &InputFile) -> bool {
        self.format.can_split(file)
    }

    fn scan<'a>(
        &self,
        splits: Vec<Split>,
        mut spec: ScanSpec,
        context: &ScanContext<'a>,
    ) -> Result<Scanners<'a>> {
        let keeps_labels = matches!(spec.label, Label::Operands(_));
        (spec.payload, spec.fills_table) = (Payload::Fields(Vec::new()), true);
        if !keeps_labels {
            spec.label = Label::Key;
        }
        let number = |rows| -> Box<dyn Scanner> {
            let block_rows = Arc::clone(&self.block_rows);
            Box::new(Numbering {
                rows,
                keeps_labels,
                block_rows,
                numbered: Vec::new(),
                values: Buffer::default(),
            })
        };
        Ok(self.format.scan(splits, spec, context)?.into_iter().map(number).collect())
    }
}

struct Numbering<'a> {
    rows: Box<dyn Scanner + 'a>,
    /// A join would write its labels, but an enrichment looks them up.
    keeps_labels: bool,
    block_rows: BlockRows,
    numbered: Vec<Row>,
    values: Buffer,
}

impl Scanner for Numbering<'_> {
    fn read(&mut self) -> Result<bool> {
        self.rows.read()
    }

    fn decode(&mut self, turn: Turn, visit: &mut dyn FnMut(&Batch) -> Result<()>) -> Result<()> {
        let (block, mut count) = (turn.ticket(), 0u32);
        self.rows.decode(turn, &mut |batch| {
            self.numbered.clear();
            self.values.clear();
            for (row, at) in batch.rows.iter().zip(0..) {
                self.values.push_after((block << 32 | u64::from(count)).to_le_bytes(), []);
                let label = if self.keeps_labels { row.label } else { Span::default() };
                self.numbered.push(Row {
                    label,
                    value: Span::new(at * VALUE_BYTES, (at + 1) * VALUE_BYTES),
                    ..*row
                });
                count += 1;
            }
            visit(&Batch { keys: batch.keys, values: self.values.padded(), rows: &self.numbered })
        })?;
        let mut block_rows = lock(&self.block_rows);
        let blocks = block_rows.len().max(block as usize + 1);
        block_rows.resize(blocks, 0);
        block_rows[block as usize] = count;
        Ok(())
    }

    fn counts(&self) -> RowCounts {
        self.rows.counts()
    }
}

/// Turns the values of a [`Numbered`] scan into the numbers of their rows.
pub struct Numbers {
    block_rows: BlockRows,
    /// The number of each block's first row.
    starts: Vec<u64>,
}

impl Numbers {
    /// None for a row that is missing. All blocks before that of `value` must have been decoded.
    #[inline(always)]
    pub fn of(&mut self, value: [u8; VALUE_BYTES]) -> Option<u64> {
        let value = u64::from_le_bytes(Some(value).filter(|&it| it != NO_VALUE)?);
        let block = (value >> 32) as usize;
        if block >= self.starts.len() {
            self.reach(block);
        }
        Some(self.starts[block] + u64::from(value as u32))
    }

    #[cold]
    fn reach(&mut self, block: usize) {
        for &rows in &lock(&self.block_rows)[self.starts.len() - 1..block] {
            self.starts.push(self.starts[self.starts.len() - 1] + u64::from(rows));
        }
    }
}

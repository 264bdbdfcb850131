//! Text as batches: blocks are cut under a lock, and parsed on each thread.

use std::sync::{Arc, Mutex};

use mrjoin_rows::Result;
use mrjoin_rows::batch::Batch;
use mrjoin_rows::bytes::{Controls, Except, Piece};
use mrjoin_rows::counts::RowCounts;
use mrjoin_rows::pipeline::{Turn, lock};
use mrjoin_rows::resources::Resources;
use mrjoin_rows::scan::{Scanner, Scanners};

use super::blocks::Block;
use super::dialect::{Dialect, Escape};
use super::input::TextInput;
use super::parse::{Parser, ScanSpec};
use super::rejects::Rejects;

/// A scanner of `input` for each thread, whose batches `spec` describes. Malformed rows go to `rejects`.
pub fn scan_text<'a, 'i: 'a>(
    input: TextInput<'i>,
    spec: ScanSpec,
    rejects: &'a Rejects<'a>,
    resources: &Resources,
) -> Result<Scanners<'a>> {
    let input = Arc::new(Mutex::new(input));
    let mut scanners = Scanners::new();
    for _ in 0..resources.threads {
        scanners.push(Box::new(TextScanner {
            input: Arc::clone(&input),
            block_size: resources.block_size,
            block: Block::default(),
            is_scanned: false,
            parser: Parser::new(&spec)?,
            dialect: spec.layout.dialect.clone(),
            rejects,
        }));
    }
    Ok(scanners)
}

struct TextScanner<'a, 'i> {
    input: Arc<Mutex<TextInput<'i>>>,
    block_size: usize,
    block: Block,
    /// Whether the parser has found the block's delimiters and line ends.
    is_scanned: bool,
    parser: Parser,
    dialect: Dialect,
    rejects: &'a Rejects<'a>,
}

impl Scanner for TextScanner<'_, '_> {
    fn read(&mut self) -> Result<bool> {
        let input = &mut *lock(&self.input);
        let skipped = input.skipped();
        let has_rows = input.read(&mut self.block, self.block_size);
        self.parser.counts.skip(input.skipped() - skipped);
        self.is_scanned = false;
        has_rows.map_err(|error| self.block.blame_cut(error))
    }

    fn decode(&mut self, turn: Turn, visit: &mut dyn FnMut(&Batch) -> Result<()>) -> Result<()> {
        if !self.is_scanned {
            self.parser.scan(&self.block);
        }
        let parsed = self.parser.parse_scanned(&self.block, self.rejects, turn, visit);
        parsed.map_err(|error| self.block.blame_cut(error))
    }

    fn needs_no_escapes(&mut self) -> bool {
        self.is_scanned = true;
        !self.parser.scan(&self.block).has_breaks_in_fields()
            && has_only_harmless_controls(self.block.rows.piece(), &self.dialect)
    }

    fn counts(&self) -> RowCounts {
        self.parser.counts
    }
}

/// Whether the only control bytes in `rows` are line ends, and TABs that no key can hold.
fn has_only_harmless_controls(rows: Piece, dialect: &Dialect) -> bool {
    let hides_tabs = dialect.quotes || dialect.escape != Escape::None;
    let tab_only_divides = !hides_tabs && dialect.shape.delimiter() == Some(b"\t");
    !rows.holds(Except(Controls, &[b'\n', b'\r', if tab_only_divides { b'\t' } else { b'\n' }]))
}

//! How the engine reads an input, whatever its format.

use crate::batch::Batch;
use crate::cancel::Cancel;
use crate::counts::RowCounts;
use crate::error::Result;
use crate::pipeline::{Turn, run_in_order};

/// One thread's reader of an input.
///
/// The scanners of an input share its files. They take turns to read a block, which is quick, and
/// then decode their blocks side by side.
pub trait Scanner: Send {
    /// Takes the input's next block. False at the end.
    fn read(&mut self) -> Result<bool>;

    /// Calls `visit` with the block's rows, in order. Malformed rows are reported in `turn`.
    fn decode(&mut self, turn: Turn, visit: &mut dyn FnMut(&Batch) -> Result<()>) -> Result<()>;

    /// Whether a quick look shows that no row of the block needs an [escape](crate::escape).
    fn needs_no_escapes(&mut self) -> bool {
        false
    }

    /// The rows that this scanner has read, rejected and skipped.
    fn counts(&self) -> RowCounts;
}

/// A scanner of one input for each thread.
pub type Scanners<'a> = Vec<Box<dyn Scanner + 'a>>;

/// Calls `work` on each block of an input, with a thread for each of `workers`.
pub fn scan_in_parallel<W: Send>(
    mut scanners: Scanners,
    workers: &mut [W],
    cancel: &Cancel,
    work: impl Fn(&mut W, &mut dyn Scanner, Turn) -> Result<()> + Sync,
) -> Result<RowCounts> {
    let mut workers: Vec<_> = workers.iter_mut().zip(&mut scanners).collect();
    run_in_order(
        &mut workers,
        |(_, scanner)| {
            cancel.check()?;
            Ok(scanner.read()?.then_some(()))
        },
        |(worker, scanner), (), turn| work(worker, scanner.as_mut(), turn),
    )?;
    let mut counts = RowCounts::default();
    for scanner in scanners {
        counts += scanner.counts();
    }
    Ok(counts)
}

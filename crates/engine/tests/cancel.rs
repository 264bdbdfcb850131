//! A cancelled run stops soon, whatever the engine is doing.

use mrjoin_engine::hash_join::{HashJoin, JoinSpec};
use mrjoin_engine::outlet::Destination;
use mrjoin_engine::sort::SortSpec;
use mrjoin_rows::batch::{BATCH_ROWS, Batch, Row};
use mrjoin_rows::bytes::Span;
use mrjoin_rows::cancel::Cancel;
use mrjoin_rows::counts::RowCounts;
use mrjoin_rows::pipeline::Turn;
use mrjoin_rows::resources::Resources;
use mrjoin_rows::scan::{Scanner, Scanners};
use mrjoin_rows::side::{JoinKind, Side};
use mrjoin_rows::sink::Sink;
use mrjoin_rows::template::RowTemplate;
use mrjoin_rows::{ErrorKind, Result};

/// All its rows are in one block, so the check between blocks cannot be what stops a run.
struct OneBlock {
    keys: Vec<u8>,
    is_read: bool,
}

impl Scanner for OneBlock {
    fn read(&mut self) -> Result<bool> {
        Ok(!std::mem::replace(&mut self.is_read, true))
    }

    fn decode(&mut self, _: Turn, visit: &mut dyn FnMut(&Batch) -> Result<()>) -> Result<()> {
        let spans = (0..self.keys.len()).step_by(4).map(|at| Span::new(at, at + 4));
        let rows: Vec<_> = spans.map(|span| Row::plain(span, span)).collect();
        let keys = &self.keys;
        rows.chunks(BATCH_ROWS).try_for_each(|rows| visit(&Batch { keys, values: keys, rows }))
    }

    fn counts(&self) -> RowCounts {
        RowCounts::default()
    }
}

fn rows(count: u32, distinct: u32) -> Scanners<'static> {
    let keys = (0..count).flat_map(|number| (number % distinct).to_be_bytes()).collect();
    vec![Box::new(OneBlock { keys, is_read: false })]
}

/// Cancels the run as soon as it is written to.
struct Cancelling<'a> {
    cancel: &'a Cancel,
    writes: usize,
}

impl Sink for Cancelling<'_> {
    fn write(&mut self, _: usize, _: &[u8]) -> Result<()> {
        self.cancel.cancel();
        self.writes += 1;
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

#[test]
fn nothing_is_written_after_a_run_is_cancelled() {
    let template = RowTemplate::default();
    for (what, count, distinct, memory, partitioned, sorted) in [
        ("many pairs from one block", 1000, 1, 1 << 20, false, false),
        ("partitions", 20_000, 20_000, 1 << 20, true, false),
        ("partitions of partitions", 20_000, 20_000, 1 << 14, false, false),
        ("a heavy key", 1000, 1, 1 << 14, false, false),
        ("sorting before the join", 20_000, 20_000, 1 << 20, false, true),
        ("sorting after the join", 20_000, 20_000, 1 << 20, true, true),
    ] {
        let resources = Resources { block_size: 1 << 10, ..Resources::new(memory, 1) };
        let spec = JoinSpec {
            kind: JoinKind::Inner,
            template: &template,
            build: Side::Left,
            expected_bytes: None,
            partitioned,
        };
        let join = HashJoin::build(spec, rows(count, distinct), &resources).unwrap();
        let mut output = Cancelling { cancel: &resources.cancel, writes: 0 };
        let outcome = if sorted {
            let sort = SortSpec { sorted, ..SortSpec::default() };
            join.probe_sorted(rows(count, distinct), sort, &resources, &mut output)
        } else {
            join.probe(rows(count, distinct), &Destination::new(&mut output))
        };
        assert!(outcome.is_err_and(|error| error.kind() == ErrorKind::Cancelled), "{what}");
        assert_eq!(output.writes, 1, "{what}");
    }
}

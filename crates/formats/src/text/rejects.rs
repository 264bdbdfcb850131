//! Malformed rows: set aside whole while the user allows it, fatal after that.

use std::io::{self, Write};
use std::sync::Mutex;

use mrjoin_rows::pipeline::{Turn, lock};
use mrjoin_rows::{Context, Result, ensure};

/// Takes the malformed rows of all of a run's scanners.
pub struct Rejects<'a> {
    limit: u64,
    /// What to suggest when no malformed row is allowed.
    remedy: &'static str,
    /// A closure with its own lock: a writer within `state` would make this type invariant in `'a`.
    sink: Box<Sink<'a>>,
    state: Mutex<State>,
}

type Sink<'a> = dyn Fn(&[u8]) -> io::Result<()> + Send + Sync + 'a;

#[derive(Default)]
struct State {
    count: u64,
    first: Option<String>,
}

impl<'a> Rejects<'a> {
    /// Allows `limit` malformed rows, and writes them to `sink`.
    pub fn new(limit: u64, sink: impl Write + Send + 'a) -> Self {
        let remedy = "To set such rows aside, pass --max-bad-rows N and --rejects PATH";
        let sink = Mutex::new(sink);
        Self {
            limit,
            remedy,
            sink: Box::new(move |rows| {
                // Rows that cannot be kept must fail the job before its output is complete.
                let sink = &mut *lock(&sink);
                sink.write_all(rows).and_then(|()| sink.flush())
            }),
            state: Mutex::default(),
        }
    }

    /// Counts up to `limit` malformed rows without keeping them.
    pub fn uncollected(limit: u64) -> Self {
        Self::new(limit, io::sink())
    }

    /// For rows that only a reducer could find malformed, when it is too late to set them aside.
    pub fn past_the_mappers() -> Self {
        Self {
            remedy: "With --job, the mappers find such rows, name their lines and can set them aside",
            ..Self::uncollected(0)
        }
    }

    pub fn limit(&self) -> u64 {
        self.limit
    }

    /// The position and fault of the first row that was set aside.
    pub fn first(&self) -> Option<String> {
        lock(&self.state).first.clone()
    }

    /// Sets `rows` aside, or fails at the first that is over the limit. `describe` gives the position
    /// and fault of the row with that index. Waiting for `turn` keeps rows in the order of the input.
    pub(crate) fn take(
        &self,
        rows: &[&[u8]],
        describe: &dyn Fn(usize) -> String,
        turn: Turn,
    ) -> Result<()> {
        turn.wait()?;
        let state = &mut *lock(&self.state);
        let mut lines = Vec::new();
        for (index, &row) in rows.iter().enumerate() {
            state.count += 1;
            let limit = self.limit;
            ensure!(limit > 0, "{}. {}", describe(index), self.remedy);
            ensure!(
                state.count <= limit,
                "{}. That is more malformed rows than --max-bad-rows {limit}",
                describe(index)
            );
            state.first.get_or_insert_with(|| describe(index));
            lines.extend(row);
            lines.push(b'\n');
        }
        (self.sink)(&lines).context("cannot write the rejected rows")
    }
}

//! Matches tuples with a look-up table's rows when both come sorted by key and position.
//!
//! It keeps only the rows that a later tuple could still match, and those in [`Spool`]s. So a key
//! may have any number of rows on either side.

use mrjoin_rows::Result;
use mrjoin_rows::batch::{BATCH_ROWS, Batch};
use mrjoin_rows::bytes::{Buffer, Piece, Span};
use mrjoin_rows::pipeline::Turn;
use mrjoin_rows::position::Position;
use mrjoin_rows::resources::Resources;

use super::chain::Chain;
use super::exchange::{read_order, read_pair};
use super::spec::{AsOf, Direction, LookupSpec, Neighbour, Rule, end_of};
use super::spool::Spool;
use super::tuples::{Numbers, Tuples};
use crate::counters::JoinStats;
use crate::outlet::{Destination, OutputBuffer, RowWriter};
use crate::sort::Consumer;

/// With no range, all rows of a key are at one position.
const EXACT: Rule = Rule::AsOf(AsOf { direction: Direction::Backward, tolerance: 0 });

pub struct Sweep<'a, 'd> {
    spec: &'a LookupSpec,
    rule: Rule,
    key: Buffer,
    /// The look-up rows at the last position that is complete. Among periods: all that have
    /// started, each under its end, apart from some that have ended.
    behind: Spool,
    behind_at: Option<Position>,
    /// The look-up rows at the position that is being read.
    ahead: Spool,
    ahead_at: Option<Position>,
    /// Tuples between those two, which may match either.
    waiting: Spool,
    /// Holds the periods that remain when those that have ended are dropped.
    spare: Spool,
    matched: Matched<'a, 'd>,
}

impl<'a, 'd> Sweep<'a, 'd> {
    /// Does the look-up with the number `lookup`. Its tuples go on through `chain` to `destination`.
    pub fn new(
        lookup: usize,
        chain: Chain<'a>,
        destination: &'a Destination<'d>,
        resources: &Resources,
    ) -> Self {
        let spec = &chain.spec.lookups[lookup];
        Self {
            spec,
            rule: spec.range.as_ref().map_or(EXACT, |range| range.rule),
            key: Buffer::default(),
            behind: Spool::new(resources),
            behind_at: None,
            ahead: Spool::new(resources),
            ahead_at: None,
            waiting: Spool::new(resources),
            spare: Spool::new(resources),
            matched: Matched {
                lookup,
                chain,
                bytes: Buffer::default(),
                spans: Vec::new(),
                limit: resources.block_size,
                buffer: OutputBuffer::new(resources.block_size, &resources.cancel),
                destination,
            },
        }
    }

    pub fn finish(mut self) -> Result<JoinStats> {
        self.end_key()?;
        self.matched.flush()?;
        Ok(self.matched.chain.stats)
    }

    fn end_key(&mut self) -> Result<()> {
        self.advance()?;
        self.behind.clear();
        Ok(())
    }

    /// Matches the waiting tuples, now that no more rows come at the position ahead.
    fn advance(&mut self) -> Result<()> {
        let Rule::AsOf(rule) = self.rule else { return Ok(()) };
        self.waiting.each(|position, tuple| {
            let rows = rule.choose(position, self.behind_at, || self.ahead_at);
            let rows =
                rows.map(|it| if it == Neighbour::After { &self.ahead } else { &self.behind });
            self.matched.add(self.key.piece(), position, tuple, rows)
        })?;
        self.waiting.clear();
        std::mem::swap(&mut self.behind, &mut self.ahead);
        self.behind_at = self.ahead_at.take();
        self.ahead.clear();
        Ok(())
    }

    fn take_row(&mut self, position: Position, row: Piece) -> Result<()> {
        self.matched.chain.stats.lookups[self.matched.lookup].arrived += 1;
        match self.rule {
            _ if self.key.is_empty() => Ok(()),
            Rule::Between(end) => self.behind.push(end_of(end, read_pair(row)[0]), row),
            Rule::AsOf(_) => {
                if self.ahead_at.is_some_and(|ahead| ahead != position) {
                    self.advance()?;
                }
                self.ahead_at = Some(position);
                self.ahead.push(position, row)
            }
        }
    }

    fn take_tuple(&mut self, position: Position, tuple: Piece) -> Result<()> {
        if self.ahead_at.is_some() {
            self.advance()?;
        }
        let rows = match self.rule {
            _ if self.key.is_empty() => None,
            Rule::AsOf(rule) if rule.direction == Direction::Backward => {
                rule.choose(position, self.behind_at, || None).map(|_| &self.behind)
            }
            Rule::AsOf(_) => return self.waiting.push(position, tuple),
            Rule::Between(_) => {
                // Each period that stays is a match, so this costs no more than writing those.
                let spare = &mut self.spare;
                self.behind
                    .each(|end, row| if end < position { Ok(()) } else { spare.push(end, row) })?;
                std::mem::swap(&mut self.behind, spare);
                spare.clear();
                Some(&self.behind)
            }
        };
        self.matched.add(self.key.piece(), position, tuple, rows)
    }
}

/// The tuples go to a destination of the sweep's own, in no order, so the sorter's output gets none.
impl Consumer for Sweep<'_, '_> {
    fn take(&mut self, batch: &Batch, _: &mut RowWriter) -> Result<()> {
        for row in batch.rows {
            if !batch.key(row).equals(self.key.piece()) {
                self.end_key()?;
                self.behind_at = None;
                self.key.clear();
                self.key.push([batch.key(row)]);
            }
            match read_order(self.spec, batch.order(row).bytes()) {
                (position, true) => self.take_tuple(position, batch.value(row))?,
                (position, false) => self.take_row(position, batch.value(row))?,
            }
        }
        Ok(())
    }
}

/// Gathers tuples with their matches into batches for the rest of the chain.
struct Matched<'a, 'd> {
    lookup: usize,
    chain: Chain<'a>,
    bytes: Buffer,
    /// Each is a packed tuple, its match if it has one, and which of its matches that is.
    spans: Vec<(Span, Option<Span>, u64)>,
    limit: usize,
    buffer: OutputBuffer,
    destination: &'a Destination<'d>,
}

impl Matched<'_, '_> {
    fn add(&mut self, key: Piece, at: Position, tuple: Piece, rows: Option<&Spool>) -> Result<()> {
        let (spec, matches) = (&self.chain.spec.lookups[self.lookup], rows.map_or(0, |it| it.len));
        if self.chain.stats.lookups[self.lookup].count(spec, key, Some(at), matches)? {
            return self.push(tuple, None, 0);
        }
        let mut ordinal = 0;
        rows.map_or(Ok(()), |rows| {
            rows.each(|_, row| {
                ordinal += 1;
                self.push(tuple, Some(row), ordinal)
            })
        })
    }

    fn push(&mut self, tuple: Piece, row: Option<Piece>, ordinal: u64) -> Result<()> {
        let mut copy = |piece: Piece| {
            let start = self.bytes.len();
            self.bytes.push([piece]);
            self.bytes.since(start)
        };
        self.spans.push((copy(tuple), row.map(copy), ordinal));
        let is_full = self.spans.len() == BATCH_ROWS || self.bytes.len() > self.limit;
        if is_full { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let (spec, inputs) = (&self.chain.spec.lookups[self.lookup], self.lookup + 1);
        let (mut tuples, mut numbers) = (Tuples::new(inputs + 1), Numbers::default());
        let base = self.bytes.padded();
        for &(tuple, row, ordinal) in &self.spans {
            numbers.push(tuples.unpack(tuple.piece(base), inputs), spec.many.then_some(ordinal));
            tuples.inputs[inputs].push(row.map_or(spec.absent(), |row| read_pair(row.piece(base))));
        }
        tuples.numbers = numbers.pieces();
        let mut out = RowWriter::new(self.destination, &mut self.buffer, Turn::ALONE);
        self.chain.extend(tuples, &mut out)?;
        self.spans.clear();
        self.bytes.clear();
        out.flush()
    }
}

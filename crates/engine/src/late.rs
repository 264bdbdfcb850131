//! A sorted join that sorts the streamed rows first and joins them afterwards. There are then fewer
//! bytes to sort, and the rows of a key share one look-up.

use mrjoin_rows::Result;
use mrjoin_rows::batch::{BATCH_ROWS, Batch, Row};
use mrjoin_rows::side::JoinKind;

use crate::hash_table::{HashTable, Hit};
use crate::matcher::Matcher;
use crate::outlet::RowWriter;
use crate::sort::Consumer;

/// While most rows match, one batch in this many shows whether they still do.
const BATCHES_PER_TRIAL: usize = 32;

pub struct LateJoiner<'a> {
    pub matcher: Matcher<'a>,
    lookup: &'a HashTable,
    drops_unmatched: bool,
    batches_to_trial: usize,
    hits: Vec<Hit>,
    matched: Vec<Row>,
}

impl<'a> LateJoiner<'a> {
    pub fn new(matcher: Matcher<'a>, lookup: &'a HashTable, how: JoinKind) -> Self {
        let drops_unmatched = !how.keeps_alone(matcher.held.other(), false);
        let (hits, matched) = (vec![Hit::default(); BATCH_ROWS], Vec::new());
        Self { matcher, lookup, drops_unmatched, batches_to_trial: 0, hits, matched }
    }

    /// Sends rows to the sorter. Where many would be dropped after it, they are dropped before.
    pub fn defer(&mut self, batch: &Batch, out: &mut RowWriter) -> Result<()> {
        if !self.drops_unmatched || self.batches_to_trial > 0 {
            self.batches_to_trial = self.batches_to_trial.saturating_sub(1);
            return out.push_batch(batch);
        }
        self.lookup.find_all(batch, &mut self.hits);
        if self.matcher.count_misses(batch, &self.hits) * 4 >= batch.rows.len() * 3 {
            self.batches_to_trial = BATCHES_PER_TRIAL;
        }
        let found = batch.rows.iter().zip(&self.hits).filter(|(_, hit)| hit.slot.is_some());
        self.matched.clear();
        self.matched.extend(found.map(|(row, _)| row));
        out.push_batch(&Batch { rows: &self.matched, ..*batch })
    }
}

impl Consumer for LateJoiner<'_> {
    fn take(&mut self, batch: &Batch, out: &mut RowWriter) -> Result<()> {
        self.matcher.probe(self.lookup, batch, out)
    }
}

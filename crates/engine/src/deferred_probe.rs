//! A sorted join that sorts the probe rows first and joins them afterwards. There are then fewer
//! bytes to sort, and the rows of a key share one look-up.

use mrjoin_rows::Result;
use mrjoin_rows::batch::{BATCH_ROWS, Batch, Row};

use crate::hash_table::{HashTable, Hit};
use crate::matcher::Matcher;
use crate::outlet::RowWriter;
use crate::sort::Consumer;

/// While most rows match, one batch in this many shows whether they still do.
const BATCHES_PER_CHECK: usize = 32;

/// One thread's work on either side of the sorter.
pub struct DeferredProbe<'a> {
    pub matcher: Matcher<'a>,
    table: &'a HashTable,
    drops_unmatched: bool,
    /// How many more batches go to the sorter without a look at the table.
    batches_to_check: usize,
    hits: Vec<Hit>,
    matched: Vec<Row>,
}

impl<'a> DeferredProbe<'a> {
    pub fn new(matcher: Matcher<'a>, table: &'a HashTable) -> Self {
        let drops_unmatched = !matcher.kind.keeps_alone(matcher.build.other(), false);
        let (hits, matched) = (vec![Hit::default(); BATCH_ROWS], Vec::new());
        Self { matcher, table, drops_unmatched, batches_to_check: 0, hits, matched }
    }

    /// Sends rows to the sorter. If the join drops unmatched rows, and more than a quarter are, it
    /// pays to look them up twice and drop them here.
    pub fn defer(&mut self, batch: &Batch, out: &mut RowWriter) -> Result<()> {
        if !self.drops_unmatched || self.batches_to_check > 0 {
            self.batches_to_check = self.batches_to_check.saturating_sub(1);
            return out.push_batch(batch);
        }
        self.table.find_all(batch, &mut self.hits);
        if self.matcher.count_misses(batch, &self.hits) * 4 >= batch.rows.len() * 3 {
            self.batches_to_check = BATCHES_PER_CHECK;
        }
        let found = batch.rows.iter().zip(&self.hits).filter(|(_, hit)| hit.slot.is_some());
        self.matched.clear();
        self.matched.extend(found.map(|(row, _)| row));
        out.push_batch(&Batch { rows: &self.matched, ..*batch })
    }
}

impl Consumer for DeferredProbe<'_> {
    fn take(&mut self, batch: &Batch, out: &mut RowWriter) -> Result<()> {
        self.matcher.probe(self.table, batch, out, |_| {})
    }
}

//! SQL's semantics: which rows a match, or the lack of one, puts in the output.

use mrjoin_rows::Result;
use mrjoin_rows::batch::{BATCH_ROWS, Batch, store_head};
use mrjoin_rows::bytes::{Buffer, Piece, Separator, Span};
use mrjoin_rows::side::{JoinKind, Side, Sides};
use mrjoin_rows::template::RowTemplate;

use crate::counters::Counters;
use crate::hash_table::{HashTable, Hit, SHORT_ROW_BYTES};
use crate::index::Slot;
use crate::outlet::RowWriter;
use crate::template::{Glue, RowRef};

/// From this many rows on, one look-up for all beats a batch of them.
const MIN_RUN: usize = 16;
const SAMPLED_KEYS: usize = 2000;
const MAX_SAMPLED_KEY_BYTES: usize = 256;

/// What a join found, beside its rows.
#[derive(Default)]
pub struct JoinStats {
    pub counters: Counters,
    /// Some keys that matched nothing.
    pub unmatched_keys: Sides<Vec<Vec<u8>>>,
}

impl JoinStats {
    pub fn absorb(&mut self, mut other: Self) {
        self.counters += other.counters;
        for side in Side::BOTH {
            self.unmatched_keys[side].append(&mut other.unmatched_keys[side]);
        }
    }

    fn wants_keys(&self, side: Side) -> bool {
        self.unmatched_keys[side].len() < SAMPLED_KEYS
    }

    fn note_unmatched(&mut self, side: Side, key: &[u8]) {
        let is_new = || self.unmatched_keys[side].last().is_none_or(|last| last != key);
        if self.wants_keys(side) && key.len() <= MAX_SAMPLED_KEY_BYTES && is_new() {
            self.unmatched_keys[side].push(key.to_vec());
        }
    }
}

// Each thread has one in a shared list, and two must not share a cache line.
#[repr(align(128))]
pub struct Matcher<'a> {
    kind: JoinKind,
    glue: Glue<'a>,
    hits: Vec<Hit>,
    /// Where some of one key's held rows are.
    partners: Vec<usize>,
    /// The side that is in the look-up table.
    pub held: Side,
    pub findings: JoinStats,
    /// If present, gathers the streamed side's unmatched keys, as stored rows.
    pub misses: Option<Buffer>,
}

impl<'a> Matcher<'a> {
    pub fn new(kind: JoinKind, template: &'a RowTemplate, held: Side) -> Self {
        Self {
            kind,
            hits: Vec::new(),
            partners: Vec::new(),
            glue: Glue::new(template),
            held,
            findings: JoinStats::default(),
            misses: None,
        }
    }

    /// Joins rows of the streamed side with those in `lookup`.
    pub fn probe(&mut self, lookup: &HashTable, batch: &Batch, out: &mut RowWriter) -> Result<()> {
        let mut hits = std::mem::take(&mut self.hits);
        hits.resize(BATCH_ROWS, Hit::default());
        let mut rest = batch.rows;
        while let Some(first) = rest.first() {
            // A reducer's rows come in runs that share one span as their key.
            let run = rest.iter().take(BATCH_ROWS).take_while(|row| row.key == first.key).count();
            let len = if run >= MIN_RUN { run } else { rest.len().min(BATCH_ROWS) };
            let batch = Batch { rows: rest.split_off(..len).unwrap_or_default(), ..*batch };
            if run >= MIN_RUN {
                lookup.find_all(&Batch { rows: &batch.rows[..1], ..batch }, &mut hits);
                let hit = hits[0];
                hits[..run].fill(hit);
            } else {
                lookup.find_all(&batch, &mut hits);
            }
            self.join_found(lookup, &batch, &hits, out)?;
        }
        self.hits = hits;
        Ok(())
    }

    /// Counts and notes the streamed rows that found nothing. Returns how many others there are.
    #[inline(always)]
    pub fn count_misses(&mut self, batch: &Batch, hits: &[Hit]) -> usize {
        let (streamed, found) = (self.held.other(), batch.rows.iter().zip(hits));
        let missing = found.filter(|(_, hit)| hit.slot.is_none()).map(|(row, _)| row);
        let count = missing.clone().count();
        self.findings.counters.sides[streamed].unmatched += count as u64;
        if count > 0 && (self.misses.is_some() || self.findings.wants_keys(streamed)) {
            let mut previous = Span::default();
            for row in missing {
                self.findings.note_unmatched(streamed, batch.key(row).bytes());
                if let Some(misses) =
                    self.misses.as_mut().filter(|_| !row.key.is_empty() && row.key != previous)
                {
                    store_head(batch.key(row), None, Piece::EMPTY, 0, misses);
                }
                previous = row.key;
            }
        }
        batch.rows.len() - count
    }

    fn join_found(
        &mut self,
        lookup: &HashTable,
        batch: &Batch,
        hits: &[Hit],
        out: &mut RowWriter,
    ) -> Result<()> {
        let (how, matched) = (self.kind, self.count_misses(batch, hits));
        self.findings.counters.sides[self.held.other()].matched += matched as u64;
        // The rows of a stretch each give one short row or none, so it is written in one pass.
        let pads_long = self.glue.fill(self.held).len() > SHORT_ROW_BYTES
            && how.keeps_alone(self.held.other(), false);
        let is_plain =
            |hit: &&Hit| hit.is_simple || (hit.slot.is_none() && !pads_long) || !how.gives_pairs();
        let mut done = 0;
        while done < batch.rows.len() {
            let (rows, hits) = (&batch.rows[done..], &hits[done..batch.rows.len()]);
            let len = self.glue.joints.map_or(0, |_| hits.iter().take_while(is_plain).count());
            let stretch = Batch { rows: &rows[..len], ..*batch };
            match self.glue.joints.filter(|_| len > 0) {
                Some(joints) if how.gives_pairs() && matched == batch.rows.len() => {
                    self.write_pairs(lookup, &stretch, hits, joints, out)?
                }
                Some(joints) => self.write_kept(lookup, &stretch, hits, joints, out)?,
                None => self.write_one(lookup, RowRef::of(batch, &rows[0]), hits[0].slot, out)?,
            }
            done += len.max(1);
        }
        Ok(())
    }

    /// The usual case, for rows that each match one short row.
    #[inline(never)]
    fn write_pairs(
        &mut self,
        lookup: &HashTable,
        &batch: &Batch,
        hits: &[Hit],
        joints: [Separator; 3],
        out: &mut RowWriter,
    ) -> Result<()> {
        self.findings.counters.rows_written += batch.rows.len() as u64;
        let sorting = batch.rows.iter().map(|row| (batch.key(row), batch.order(row)));
        let pairs = batch.rows.iter().zip(hits).map(|(row, hit)| (row, lookup.shown(hit)));
        match self.held {
            Side::Left => out.push_rows(
                sorting,
                pairs.map(|(row, [label, value])| [label, value, batch.value(row)]),
                joints,
            ),
            Side::Right => out.push_rows(
                sorting,
                pairs.map(|(row, [_, value])| [batch.label(row), batch.value(row), value]),
                joints,
            ),
        }
    }

    /// For a stretch in which some rows are dropped or stand alone.
    #[inline(never)]
    fn write_kept(
        &mut self,
        lookup: &HashTable,
        &batch: &Batch,
        hits: &[Hit],
        joints: [Separator; 3],
        out: &mut RowWriter,
    ) -> Result<()> {
        let (gives_pairs, held, fill) = (self.gives_pairs(), self.held, self.glue.fill(self.held));
        let is_alone = |matched| self.kind.keeps_alone(held.other(), matched);
        let keeps = [is_alone(false), is_alone(true) || gives_pairs];
        // Listed without a branch, since which rows match is hard to predict.
        let (mut kept, mut count) = ([0; BATCH_ROWS], 0);
        for (index, hit) in hits[..batch.rows.len()].iter().enumerate() {
            kept[count] = index;
            count += usize::from(keeps[usize::from(hit.slot.is_some())]);
        }
        self.findings.counters.rows_written += count as u64;
        let rows = kept[..count].iter().map(|&index| (&batch.rows[index], &hits[index]));
        let pieces = rows.clone().map(|(row, hit)| {
            let [label, value] = if gives_pairs && hit.is_simple {
                lookup.shown(hit)
            } else {
                [batch.label(row), fill]
            };
            match held {
                Side::Left => [label, value, batch.value(row)],
                Side::Right => [batch.label(row), batch.value(row), value],
            }
        });
        out.push_rows(rows.map(|(row, _)| (batch.key(row), batch.order(row))), pieces, joints)
    }

    fn write_one(
        &mut self,
        lookup: &HashTable,
        row: RowRef,
        slot: Option<Slot>,
        out: &mut RowWriter,
    ) -> Result<()> {
        if let Some(slot) = slot.filter(|_| self.gives_pairs()) {
            return self.pair_with_each(lookup, slot, row, out);
        }
        self.write_if_kept(self.held.other(), row, slot.is_some(), out)
    }

    #[inline(never)]
    fn pair_with_each(
        &mut self,
        lookup: &HashTable,
        slot: Slot,
        row: RowRef,
        out: &mut RowWriter,
    ) -> Result<()> {
        let mut partners = lookup.rows_of(slot);
        let row_bytes = row.key.len() + row.label.len() + row.order.len() + row.value.len();
        if row_bytes > SHORT_ROW_BYTES || !lookup.has_only_short_rows() {
            return partners.try_for_each(|at| self.pair(lookup.row(at), row, out));
        }
        loop {
            self.partners.clear();
            self.partners.extend(partners.by_ref().take(BATCH_ROWS));
            self.findings.counters.rows_written += self.partners.len() as u64;
            let held = self.partners.iter().map(|&at| lookup.row(at));
            match self.held {
                Side::Left => self.glue.pairs(held.map(|held| (held, row)), out),
                Side::Right => self.glue.pairs(held.map(|held| (row, held)), out),
            }?;
            if self.partners.len() < BATCH_ROWS {
                return Ok(());
            }
        }
    }

    #[inline]
    pub fn pair(&mut self, held: RowRef, streamed: RowRef, out: &mut RowWriter) -> Result<()> {
        self.findings.counters.rows_written += 1;
        match self.held {
            Side::Left => self.glue.pair(held, streamed, out),
            Side::Right => self.glue.pair(streamed, held, out),
        }
    }

    pub fn gives_pairs(&self) -> bool {
        self.kind.gives_pairs()
    }

    /// Counts a row whose fate is known, and writes it if the join keeps it on its own.
    pub fn settle(
        &mut self,
        side: Side,
        row: RowRef,
        matched: bool,
        out: &mut RowWriter,
    ) -> Result<()> {
        self.findings.counters.count_matches(side, u64::from(matched), 1);
        if !matched {
            self.findings.note_unmatched(side, row.key.bytes());
        }
        self.write_if_kept(side, row, matched, out)
    }

    fn write_if_kept(
        &mut self,
        side: Side,
        row: RowRef,
        matched: bool,
        out: &mut RowWriter,
    ) -> Result<()> {
        if self.kind.keeps_alone(side, matched) {
            self.findings.counters.rows_written += 1;
            self.glue.alone(side, row, out)?;
        }
        Ok(())
    }

    /// Settles the rows in `lookup` once all that could match them has been probed, apart from
    /// those with the key `spared`.
    pub fn finish(
        &mut self,
        lookup: &HashTable,
        spared: Option<Piece>,
        out: &mut RowWriter,
    ) -> Result<()> {
        let held = self.held;
        let is_spared = |key: Piece| spared.is_some_and(|spared| spared.equals(key));
        let spared_duplicates =
            spared.and_then(|key| lookup.find(key)).is_some_and(Slot::has_several);
        self.count_duplicate_keys(lookup.duplicate_keys() - u64::from(spared_duplicates));
        let (mut matched, mut rows) = (lookup.matched_count(), lookup.row_count());
        let visits_all = self.kind.ever_keeps_alone(held) || spared.is_some();
        for at in lookup.offsets() {
            if !visits_all && (matched == rows || !self.findings.wants_keys(held)) {
                break;
            }
            let (row, is_matched) = (lookup.row(at), lookup.is_matched(at));
            (matched, rows) = (matched - u64::from(is_matched), rows - 1);
            if !is_spared(row.key) {
                self.settle(held, row, is_matched, out)?;
            }
        }
        self.findings.counters.count_matches(held, matched, rows);
        Ok(())
    }

    pub fn count_duplicate_keys(&mut self, keys: u64) {
        if self.held == Side::Left {
            self.findings.counters.duplicate_keys += keys;
        }
    }
}

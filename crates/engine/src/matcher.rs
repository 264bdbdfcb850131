//! SQL's semantics: which rows a match, or the lack of one, puts in the output.

use mrjoin_rows::Result;
use mrjoin_rows::batch::{BATCH_ROWS, Batch, Row};
use mrjoin_rows::bytes::{Buffer, Piece, Separator};
use mrjoin_rows::side::{JoinKind, Side, Sides};
use mrjoin_rows::template::RowTemplate;

use crate::counters::JoinStats;
use crate::hash_table::{HashTable, Hit, SHORT_ROW_BYTES};
use crate::index::Slot;
use crate::outlet::RowWriter;
use crate::row_ref::RowRef;
use crate::template::Template;

/// From this many rows on, one look-up for all beats a batch of them.
const MIN_RUN: usize = 16;

/// Probes a hash table and writes the rows that the kind of join keeps.
// Each thread has one in a shared list, and two must not share a cache line.
#[repr(align(128))]
pub struct Matcher<'a> {
    pub kind: JoinKind,
    /// The side that is in the hash table.
    pub build: Side,
    pub stats: JoinStats,
    template: Template<'a>,
    hits: Vec<Hit>,
    /// Where some of one key's build rows are.
    partners: Vec<usize>,
    /// An output row that is being arranged.
    line: Buffer,
}

impl<'a> Matcher<'a> {
    pub fn new(kind: JoinKind, template: &'a RowTemplate, build: Side) -> Self {
        let (stats, hits, partners, line) = Default::default();
        Self { kind, build, stats, template: Template::new(template), hits, partners, line }
    }

    /// Another matcher for the same join, which has counted nothing yet.
    pub fn fork(&self) -> Self {
        let (stats, hits, partners, line) = Default::default();
        Self { stats, hits, partners, line, ..*self }
    }

    /// Joins probe rows with those in `table`, and calls `on_miss` with each that finds none.
    pub fn probe(
        &mut self,
        table: &HashTable,
        batch: &Batch,
        out: &mut RowWriter,
        mut on_miss: impl FnMut(&Row),
    ) -> Result<()> {
        let mut hits = std::mem::take(&mut self.hits);
        hits.resize(BATCH_ROWS, Hit::default());
        let mut rest = batch.rows;
        while let Some(first) = rest.first() {
            // Sorted rows come in runs that share one span as their key, and so one look-up.
            let run = rest.iter().take(BATCH_ROWS).take_while(|row| row.key == first.key).count();
            let len = if run >= MIN_RUN { run } else { rest.len().min(BATCH_ROWS) };
            let batch = Batch { rows: rest.split_off(..len).unwrap_or_default(), ..*batch };
            if run >= MIN_RUN {
                table.find_all(&Batch { rows: &batch.rows[..1], ..batch }, &mut hits);
                let hit = hits[0];
                hits[..run].fill(hit);
            } else {
                table.find_all(&batch, &mut hits);
            }
            if self.join_found(table, &batch, &hits, out)? < batch.rows.len() {
                misses(&batch, &hits).for_each(&mut on_miss);
            }
        }
        self.hits = hits;
        Ok(())
    }

    /// Counts and samples the probe rows that found nothing. Returns how many others there are.
    #[inline(always)]
    pub fn count_misses(&mut self, batch: &Batch, hits: &[Hit]) -> usize {
        let (probe, count) = (self.build.other(), misses(batch, hits).count());
        self.stats.counters.sides[probe].unmatched += count as u64;
        if count > 0 && self.stats.wants_keys(probe) {
            for row in misses(batch, hits) {
                self.stats.note_unmatched(probe, batch.key(row).bytes());
            }
        }
        batch.rows.len() - count
    }

    /// Writes what a batch of probe rows gives, in their order. Returns how many of them matched.
    fn join_found(
        &mut self,
        table: &HashTable,
        batch: &Batch,
        hits: &[Hit],
        out: &mut RowWriter,
    ) -> Result<usize> {
        let (kind, matched) = (self.kind, self.count_misses(batch, hits));
        self.stats.counters.sides[self.build.other()].matched += matched as u64;
        // A plain row gives at most one short output row. A stretch of such rows is written in one
        // pass, with no look at how full the output is. Any other row is written on its own.
        let has_long_fill = self.template.fill(self.build).len() > SHORT_ROW_BYTES
            && kind.keeps_alone(self.build.other(), false);
        let is_plain = |hit: &&Hit| {
            hit.is_simple || (hit.slot.is_none() && !has_long_fill) || !kind.gives_pairs()
        };
        let mut done = 0;
        while done < batch.rows.len() {
            let (rows, hits) = (&batch.rows[done..], &hits[done..batch.rows.len()]);
            if let Some(separators) = self.template.separators
                && let len @ 1.. = hits.iter().take_while(is_plain).count()
            {
                let stretch = Batch { rows: &rows[..len], ..*batch };
                if kind.gives_pairs() && matched == batch.rows.len() {
                    self.write_pairs(table, &stretch, hits, separators, out)?;
                } else {
                    self.write_kept(table, &stretch, hits, separators, out)?;
                }
                done += len;
            } else {
                self.write_one(table, RowRef::of(batch, &rows[0]), hits[0].slot, out)?;
                done += 1;
            }
        }
        Ok(matched)
    }

    /// The usual case, for rows that each match one short row.
    #[inline(never)]
    fn write_pairs(
        &mut self,
        table: &HashTable,
        &batch: &Batch,
        hits: &[Hit],
        separators: [Separator; 3],
        out: &mut RowWriter,
    ) -> Result<()> {
        self.stats.counters.rows_written += batch.rows.len() as u64;
        let sort_keys = batch.rows.iter().map(|row| (batch.key(row), batch.order(row)));
        let pairs = batch.rows.iter().zip(hits).map(|(row, hit)| (row, table.label_and_value(hit)));
        match self.build {
            Side::Left => out.push_rows(
                sort_keys,
                pairs.map(|(row, [label, value])| [label, value, batch.value(row)]),
                separators,
            ),
            Side::Right => out.push_rows(
                sort_keys,
                pairs.map(|(row, [_, value])| [batch.label(row), batch.value(row), value]),
                separators,
            ),
        }
    }

    /// For a stretch in which some rows are dropped or stand alone.
    #[inline(never)]
    fn write_kept(
        &mut self,
        table: &HashTable,
        &batch: &Batch,
        hits: &[Hit],
        separators: [Separator; 3],
        out: &mut RowWriter,
    ) -> Result<()> {
        let (gives_pairs, build, fill) =
            (self.kind.gives_pairs(), self.build, self.template.fill(self.build));
        let is_alone = |matched| self.kind.keeps_alone(build.other(), matched);
        // Whether a row is written if it is unmatched, and if it is matched.
        let keeps = [is_alone(false), is_alone(true) || gives_pairs];
        // Listed without a branch, since which rows match is hard to predict.
        let (mut kept, mut count) = ([0; BATCH_ROWS], 0);
        for (index, hit) in hits[..batch.rows.len()].iter().enumerate() {
            kept[count] = index;
            count += usize::from(keeps[usize::from(hit.slot.is_some())]);
        }
        self.stats.counters.rows_written += count as u64;
        let rows = kept[..count].iter().map(|&index| (&batch.rows[index], &hits[index]));
        let pieces = rows.clone().map(|(row, hit)| {
            let [label, value] = if gives_pairs && hit.is_simple {
                table.label_and_value(hit)
            } else {
                [batch.label(row), fill]
            };
            match build {
                Side::Left => [label, value, batch.value(row)],
                Side::Right => [batch.label(row), batch.value(row), value],
            }
        });
        out.push_rows(rows.map(|(row, _)| (batch.key(row), batch.order(row))), pieces, separators)
    }

    fn write_one(
        &mut self,
        table: &HashTable,
        row: RowRef,
        slot: Option<Slot>,
        out: &mut RowWriter,
    ) -> Result<()> {
        let Some(slot) = slot.filter(|_| self.kind.gives_pairs()) else {
            return self.write_if_kept(self.build.other(), row, slot.is_some(), out);
        };
        let row_bytes = row.key.len() + row.label.len() + row.order.len() + row.value.len();
        let are_short = row_bytes <= SHORT_ROW_BYTES && table.has_only_short_rows();
        if are_short && self.template.arrangement.is_none() {
            self.pair_with_each(table, slot, row, out)
        } else {
            self.pair_one_by_one(table, slot, row, out)
        }
    }

    /// [`Self::pair_with_each`] for arranged rows, and for long ones, of which a batch of pairs could
    /// outgrow the memory. It is a function of its own to keep a second copy of the writing out of that one's loop.
    #[inline(never)]
    fn pair_one_by_one(
        &mut self,
        table: &HashTable,
        slot: Slot,
        row: RowRef,
        out: &mut RowWriter,
    ) -> Result<()> {
        for at in table.rows_of(slot) {
            self.pair(table.row(at), row, out)?;
        }
        Ok(())
    }

    /// Pairs a probe row with all the build rows of its key, a batch at a time.
    #[inline(never)]
    fn pair_with_each(
        &mut self,
        table: &HashTable,
        slot: Slot,
        row: RowRef,
        out: &mut RowWriter,
    ) -> Result<()> {
        let mut partners = table.rows_of(slot);
        loop {
            self.partners.clear();
            self.partners.extend(partners.by_ref().take(BATCH_ROWS));
            self.stats.counters.rows_written += self.partners.len() as u64;
            let build = self.partners.iter().map(|&at| table.row(at));
            match self.build {
                Side::Left => self.template.pairs(build.map(|build| (build, row)), out),
                Side::Right => self.template.pairs(build.map(|build| (row, build)), out),
            }?;
            if self.partners.len() < BATCH_ROWS {
                return Ok(());
            }
        }
    }

    #[inline]
    pub fn pair(&mut self, build: RowRef, probe: RowRef, out: &mut RowWriter) -> Result<()> {
        self.stats.counters.rows_written += 1;
        let (left, right) = if self.build == Side::Left { (build, probe) } else { (probe, build) };
        let Some(arrangement) = self.template.arrangement else {
            return self.template.pair(left, right, out);
        };
        let rows = Sides { left: Some(left), right: Some(right) };
        self.template.arranged(arrangement, rows, true, &mut self.line, out)
    }

    /// Counts a row whose fate is known, and writes it if the join keeps it on its own.
    pub fn finish_row(
        &mut self,
        side: Side,
        row: RowRef,
        matched: bool,
        out: &mut RowWriter,
    ) -> Result<()> {
        self.stats.counters.count_matches(side, u64::from(matched), 1);
        if !matched {
            self.stats.note_unmatched(side, row.key.bytes());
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
        if !self.kind.keeps_alone(side, matched) {
            return Ok(());
        }
        self.stats.counters.rows_written += 1;
        let Some(arrangement) = self.template.arrangement else {
            return self.template.alone(side, row, out);
        };
        let rows = Sides::new(|of| (of == side).then_some(row));
        self.template.arranged(arrangement, rows, matched, &mut self.line, out)
    }

    /// Counts the rows of `table` once nothing more can match them, and writes those that the join
    /// keeps on their own. Rows with the key `except` are left out.
    pub fn finish(
        &mut self,
        table: &HashTable,
        except: Option<Piece>,
        out: &mut RowWriter,
    ) -> Result<()> {
        let build = self.build;
        let is_excepted = |key: Piece| except.is_some_and(|except| except.equals(key));
        let excepted_duplicates =
            except.and_then(|key| table.find(key)).is_some_and(Slot::has_several);
        self.count_duplicate_keys(
            table.duplicate_keys - u64::from(excepted_duplicates),
            table.repeated_keys(),
        );
        // Rows are visited only while they may have to be written, left out or sampled. `matched`
        // and `rows` count those not yet visited, which are added up in one step at the end.
        let (mut matched, mut rows) = (table.matched_count(), table.rows as u64);
        let visits_all = self.kind.ever_keeps_alone(build) || except.is_some();
        for at in table.offsets() {
            if !visits_all && (matched == rows || !self.stats.wants_keys(build)) {
                break;
            }
            let (row, is_matched) = (table.row(at), table.is_matched(at));
            (matched, rows) = (matched - u64::from(is_matched), rows - 1);
            if !is_excepted(row.key) {
                self.finish_row(build, row, is_matched, out)?;
            }
        }
        self.stats.counters.count_matches(build, matched, rows);
        Ok(())
    }

    /// Only the left side's duplicates are reported, and they are seen only if it is the build side.
    pub fn count_duplicate_keys<'k>(&mut self, count: u64, keys: impl Iterator<Item = &'k [u8]>) {
        if self.build == Side::Left && count > 0 {
            self.stats.counters.duplicate_keys += count;
            self.stats.note_repeated(keys);
        }
    }
}

/// The rows of `batch` whose keys were not found.
#[inline(always)]
fn misses<'b>(batch: &Batch<'b>, hits: &[Hit]) -> impl Iterator<Item = &'b Row> {
    batch.rows.iter().zip(hits).filter(|(_, hit)| hit.slot.is_none()).map(|(row, _)| row)
}

//! A reducer's join: stations and then records are pushed in, a group of keys at a time.

use mrjoin_rows::batch::{Batch, store};
use mrjoin_rows::bytes::{Buffer, Piece};
use mrjoin_rows::resources::Resources;
use mrjoin_rows::side::{JoinKind, Side};
use mrjoin_rows::strings::excerpt;
use mrjoin_rows::template::RowTemplate;
use mrjoin_rows::{Error, Result, bail, error};

use crate::hash_table::HashTable;
use crate::matcher::Matcher;
use crate::outlet::RowWriter;
use crate::partitions::{BucketJoiner, Partitions};

const SPILL_BUCKETS: usize = 64;

pub const SORT_REMEDY: &str =
    "Sort with `LC_ALL=C sort`; on Hadoop, add -D stream.num.map.output.key.fields=2";

pub fn station_after_record(key: &[u8]) -> Error {
    error!(
        "the input is out of order: a station with the key {} comes after a record with it. {SORT_REMEDY}",
        excerpt(key)
    )
}

pub struct Joiner<'a> {
    pub matcher: Matcher<'a>,
    pub lookup: HashTable,
    /// Takes over from `lookup` when a group's stations outgrow it.
    spilled: Option<Partitions>,
    /// Once a row in `lookup` may have matched, it cannot move.
    pub has_probed: bool,
    stored: Buffer,
    resources: Resources,
}

impl<'a> Joiner<'a> {
    pub fn new(kind: JoinKind, template: &'a RowTemplate, resources: &Resources) -> Result<Self> {
        Ok(Self {
            matcher: Matcher::new(kind, template, Side::Left),
            lookup: HashTable::new(resources.memory / 2)?,
            spilled: None,
            has_probed: false,
            stored: Buffer::default(),
            resources: resources.clone(),
        })
    }

    /// What the look-up table may hold before it spills.
    pub fn capacity(&self) -> usize {
        self.resources.memory / 2
    }

    pub fn is_spilled(&self) -> bool {
        self.spilled.is_some()
    }

    pub fn add(&mut self, side: Side, batch: &Batch, out: &mut RowWriter) -> Result<()> {
        match (&mut self.spilled, side) {
            (Some(partitions), _) => partitions.add(side, batch),
            (None, Side::Left) => {
                self.stored.clear();
                batch.rows.iter().for_each(|row| batch.store(row, &mut self.stored));
                self.lookup.append(self.stored.bytes(), batch.rows.len())?;
                self.spill_if_full()
            }
            (None, Side::Right) => {
                self.index()?;
                self.has_probed = true;
                self.matcher.probe(&self.lookup, batch, out)
            }
        }
    }

    fn spill_if_full(&mut self) -> Result<()> {
        if self.lookup.size() > self.capacity() && !self.has_probed {
            let mut partitions = Partitions::new(SPILL_BUCKETS, &self.resources.share(1, 4))?;
            partitions.add_stored(Side::Left, self.lookup.stored())?;
            self.lookup = HashTable::new(self.capacity())?;
            self.spilled = Some(partitions);
        }
        Ok(())
    }

    pub fn index(&mut self) -> Result<()> {
        match self.lookup.index()? {
            Some(late) => bail!(station_after_record(self.lookup.row(late).key.bytes())),
            None => Ok(()),
        }
    }

    /// Ends the group.
    pub fn finish(&mut self, out: &mut RowWriter) -> Result<()> {
        if let Some(partitions) = self.spilled.take() {
            let mut joiner = BucketJoiner::new(self.resources.share(3, 4))?;
            return (0..partitions.count())
                .try_for_each(|bucket| joiner.join(&partitions, bucket, &mut self.matcher, out));
        }
        self.index()?;
        self.matcher.finish(&self.lookup, None, out)?;
        self.lookup.clear();
        self.has_probed = false;
        Ok(())
    }

    /// Ends the group for every key but `spared`, of which more rows may come.
    pub fn finish_all_but(&mut self, spared: Piece, out: &mut RowWriter) -> Result<()> {
        self.index()?;
        self.matcher.finish(&self.lookup, Some(spared), out)?;
        let (slot, mut kept, mut rows) = (self.lookup.find(spared), Buffer::default(), 0);
        self.has_probed =
            slot.is_some_and(|slot| self.lookup.is_matched(self.lookup.first_row(slot)));
        for at in slot.into_iter().flat_map(|slot| self.lookup.rows_of(slot)) {
            let row = self.lookup.row(at);
            store(row.key, Some(row.label), row.order, [row.value], [()], &mut kept);
            rows += 1;
        }
        self.lookup.clear();
        self.lookup.append(kept.bytes(), rows)?;
        self.index()?;
        if let Some(slot) = self.lookup.find(spared).filter(|_| self.has_probed) {
            self.lookup.mark(slot);
        }
        self.spill_if_full()
    }
}

//! Takes tuples through the look-up tables that are in memory, and hands them on.

use mrjoin_rows::Result;
use mrjoin_rows::batch::{BATCH_ROWS, Batch};
use mrjoin_rows::bytes::{Buffer, Piece};

use super::exchange::Sender;
use super::spec::{EnrichSpec, LookupSpec};
use super::stats::LookupStats;
use super::table::{Found, LookupTable};
use super::tuples::{Numbers, Pair, Probes, Tuples};
use crate::counters::JoinStats;
use crate::outlet::RowWriter;

/// One thread's work. At the first table that it lacks, it sends its tuples to be sorted. After the
/// last table it writes them as rows, under their numbers if they have any.
// Each thread has one in a shared list, and two must not share a cache line.
#[repr(align(128))]
pub struct Chain<'a> {
    pub spec: &'a EnrichSpec,
    tables: &'a [Option<LookupTable>],
    pub stats: JoinStats,
    /// One for each look-up.
    probes: Vec<Probes>,
    sender: Sender,
    line: Buffer,
}

/// A tuple, which of its several matches this is, and the match.
type Pick<'a> = (usize, u64, Pair<'a>);

impl<'a> Chain<'a> {
    pub fn new(spec: &'a EnrichSpec, tables: &'a [Option<LookupTable>]) -> Self {
        let lookups = vec![LookupStats::default(); tables.len()];
        Self {
            spec,
            tables,
            stats: JoinStats { lookups, ..JoinStats::default() },
            probes: tables.iter().map(|_| Probes::default()).collect(),
            sender: Sender::default(),
            line: Buffer::default(),
        }
    }

    /// Takes rows of the main table, with their `numbers` if their order will be lost.
    pub fn start(&mut self, batch: &Batch, numbers: &Numbers, out: &mut RowWriter) -> Result<()> {
        let rows = batch.rows.iter().map(|row| [batch.label(row), batch.value(row)]).collect();
        self.extend(Tuples { numbers: numbers.pieces(), inputs: vec![rows] }, out)
    }

    /// Adds the remaining matches to `tuples`.
    pub fn extend<'t>(&mut self, mut tuples: Tuples<'t>, out: &mut RowWriter) -> Result<()>
    where
        'a: 't,
    {
        while let Some(spec) = self.spec.lookups.get(tuples.inputs.len() - 1) {
            let at = tuples.inputs.len() - 1;
            self.probes[at].fill(spec, &tuples);
            let Some(table) = &self.tables[at] else {
                return self.sender.send_tuples(spec, &tuples, &self.probes[at], out);
            };
            let found = &mut [Found::None; BATCH_ROWS][..tuples.len()];
            let pairs = table.find_all(&self.probes[at], spec.absent(), found);
            if found.contains(&Found::Several) || (spec.required && found.contains(&Found::None)) {
                return self.extend_unevenly(&tuples, table, found, &pairs, out);
            }
            let (stats, probes) = (&mut self.stats.lookups[at], &self.probes[at]);
            for (index, &found) in found.iter().enumerate() {
                stats.count(spec, probes.key(index), None, usize::from(found == Found::One))?;
            }
            tuples.inputs.push(pairs);
        }
        self.write(&tuples, out)
    }

    /// For a batch in which some tuples are dropped or repeated.
    fn extend_unevenly(
        &mut self,
        tuples: &Tuples,
        table: &LookupTable,
        found: &[Found],
        pairs: &[Pair],
        out: &mut RowWriter,
    ) -> Result<()> {
        let at = tuples.inputs.len() - 1;
        let (spec, mut picks) = (&self.spec.lookups[at], Vec::with_capacity(BATCH_ROWS));
        for (index, &found) in found.iter().enumerate() {
            let probes = &self.probes[at];
            let several =
                if found == Found::Several { table.all_matches(probes, index) } else { Vec::new() };
            let matches = several.len() + usize::from(found == Found::One);
            let stats = &mut self.stats.lookups[at];
            let is_alone = stats.count(spec, probes.key(index), probes.position(index), matches)?;
            let only = (is_alone || found == Found::One).then(|| pairs[index]);
            let all = only.into_iter().chain(several.iter().map(|&row| table.pair(row)));
            for (ordinal, pair) in (0..).zip(all) {
                picks.push((index, ordinal, pair));
                if picks.len() == BATCH_ROWS {
                    self.extend_picks(spec, tuples, &picks, out)?;
                    picks.clear();
                }
            }
        }
        self.extend_picks(spec, tuples, &picks, out)
    }

    fn extend_picks(
        &mut self,
        spec: &LookupSpec,
        tuples: &Tuples,
        picks: &[Pick],
        out: &mut RowWriter,
    ) -> Result<()> {
        let mut numbers = Numbers::default();
        if !tuples.numbers.is_empty() {
            for &(index, ordinal, _) in picks {
                numbers.push(tuples.numbers[index], spec.many.then_some(ordinal));
            }
        }
        let mut inputs: Vec<Vec<_>> = Vec::new();
        for pairs in &tuples.inputs {
            inputs.push(picks.iter().map(|&(index, ..)| pairs[index]).collect());
        }
        inputs.push(picks.iter().map(|&(.., pair)| pair).collect());
        self.extend(Tuples { numbers: numbers.pieces(), inputs }, out)
    }

    #[inline(never)]
    fn write(&mut self, tuples: &Tuples, out: &mut RowWriter) -> Result<()> {
        let EnrichSpec { steps, blank, .. } = self.spec;
        let blank = if steps.len() == 1 { blank.piece() } else { Piece::EMPTY };
        let steps: Vec<_> = steps
            .iter()
            .map(|&(field, after)| (&tuples.inputs[field.input][..], field.stretch, after))
            .collect();
        let row = |index: usize| {
            steps.iter().map(move |&(pairs, stretch, after)| {
                let cells = stretch.of(pairs[index][1]);
                (if !blank.is_empty() && cells.is_empty() { blank } else { cells }, after)
            })
        };
        self.stats.counters.rows_written += tuples.len() as u64;
        if tuples.numbers.is_empty() {
            return (0..tuples.len())
                .try_for_each(|index| out.push_made(|line| line.push_stretches(row(index))));
        }
        for (index, &number) in tuples.numbers.iter().enumerate() {
            self.line.clear();
            self.line.push_stretches(row(index));
            out.push(number, Piece::EMPTY, [self.line.piece()])?;
        }
        Ok(())
    }
}

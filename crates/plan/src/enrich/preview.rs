//! An enrichment of the main table's first rows, for `explain`.

use mrjoin_formats::format::ScanContext;
use mrjoin_formats::text::rejects::Rejects;
use mrjoin_rows::Result;
use mrjoin_rows::resources::Resources;
use mrjoin_rows::sink::Sink;

use super::bind::BoundEnrichment;
use crate::open::Table;
use crate::plan::{Enrich, Plan};
use crate::preview::{SHOWN_ROWS, is_read_whole, show_lines, show_rate, splits_of};
use crate::stage::{EnrichStage, Share, Work};

pub struct EnrichPreview {
    /// For each look-up, how many rows find a match.
    pub match_rates: Vec<String>,
    /// The output's header, if it has one, and its first rows.
    pub first_lines: Vec<String>,
    /// The look-up tables of which only the first rows were read. The real rows may differ in their columns.
    pub partial_tables: Vec<String>,
}

impl EnrichPreview {
    pub fn new(
        plan: &Plan,
        enrich: &Enrich,
        tables: &[Table],
        resources: &Resources,
    ) -> Result<Self> {
        let mut is_whole: Vec<_> = tables.iter().map(is_read_whole).collect();
        is_whole[0] = tables[0].source.is_all_in_head();
        let mut share = Share::default();
        for (number, table) in tables.iter().enumerate() {
            share.splits.insert(number, splits_of(table, is_whole[number])?);
        }
        let enrich = Enrich { fits: vec![true; enrich.fits.len()], ..enrich.clone() };
        let header = BoundEnrichment::new(&enrich.job)?.header;
        let (mut lines, rejects) =
            (FirstLines(header.bytes().to_vec()), Rejects::uncollected(u64::MAX));
        let context = ScanContext::new(resources.clone(), &rejects);
        let stage = EnrichStage {
            expected_bytes: 0,
            ..EnrichStage::of_plan(plan, &enrich, resources.memory, 1)
        };
        let stats = stage.run(Work::All, share, &mut lines, &context)?;

        let rates = stats.lookups.iter().zip(&is_whole[1..]);
        let partial = tables.iter().zip(&is_whole).skip(1).filter(|(_, is_whole)| !**is_whole);
        Ok(Self {
            match_rates: rates
                .map(|(it, &is_exact)| {
                    show_rate(it.matched, it.matched + it.unmatched, is_whole[0], is_exact)
                })
                .collect(),
            first_lines: show_lines(&lines.0, SHOWN_ROWS + usize::from(!header.is_empty())),
            partial_tables: partial.map(|(table, _)| table.input.name.clone()).collect(),
        })
    }
}

/// Keeps rows until it has enough to show. The rest are needed only for their counts.
struct FirstLines(Vec<u8>);

impl Sink for FirstLines {
    fn write(&mut self, _: usize, rows: &[u8]) -> Result<()> {
        if memchr::memchr_iter(b'\n', &self.0).nth(SHOWN_ROWS).is_none() {
            self.0.extend(rows);
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

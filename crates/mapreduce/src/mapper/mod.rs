//! One side's rows to shuffle lines, with the notices that the reducer needs around them.

mod enrich;
mod packed;
mod plain;

use std::io::Write;

use mrjoin_formats::sinks::StreamSink;
use mrjoin_formats::text::parse::ScanSpec;
use mrjoin_plan::bind::BoundInput;
use mrjoin_plan::plan::MAX_BUCKETS;
use mrjoin_rows::counts::RowCounts;
use mrjoin_rows::resources::Resources;
use mrjoin_rows::scan::Scanners;
use mrjoin_rows::sink::Sink;
use mrjoin_rows::{Result, ensure};

pub use self::enrich::map_for_lookup;
use crate::wire::{Declaration, Notice};

pub const DEFAULT_BUCKETS: usize = 512;

pub struct Mapper<'a> {
    pub input: BoundInput<'a>,
    /// If present, each line holds many rows, under the number of the bucket that their keys hash to.
    pub buckets: Option<usize>,
    /// The number of reducers under Hadoop or the harness, which fail the job if a mapper dies. In a
    /// pipe the one reducer cannot see that, so the mapper says when it is done.
    pub reducers: Option<usize>,
}

impl<'a> Mapper<'a> {
    /// Writes the lines for the rows that `scan` gives. `max_bad_rows` is how many malformed rows
    /// all of the job's mappers together may set aside.
    pub fn run<'s>(
        &self,
        scan: impl FnOnce(ScanSpec<'a>) -> Result<Scanners<'s>>,
        output: impl Write + Send,
        max_bad_rows: u64,
        resources: &Resources,
    ) -> Result<RowCounts> {
        let ScanSpec { side, layout, .. } = self.input.spec;
        let mut sink = StreamSink::part(output, b"");
        let start = self.start_notice()?;
        // A layout that was inferred from an empty input says nothing, unless rows follow after all.
        let starts_early = layout.width.is_some();
        if starts_early {
            sink.write(0, &start)?;
        }
        let counts = match self.buckets {
            None => plain::write_lines(&self.input, scan, &mut sink, resources)?,
            Some(buckets) => packed::write_lines(&self.input, scan, buckets, &mut sink, resources)?,
        };
        if !starts_early && counts.has_data() {
            sink.write(0, &start)?;
        }
        if counts.rejected > 0 {
            // All such notices go to one reducer, which applies the limit to their sum.
            let rejected = Notice::Rejected { rows: counts.rejected, limit: max_bad_rows };
            sink.write(0, &rejected.lines(1))?;
        }
        let has_started = !start.is_empty() && (starts_early || counts.has_data());
        if has_started && self.reducers.is_none() {
            sink.write(0, &Notice::Done { side }.lines(1))?;
        }
        Ok(counts)
    }

    /// The lines that tell every reducer how this side is read; none if they can assume it.
    fn start_notice(&self) -> Result<Vec<u8>> {
        let ScanSpec { side, layout, key_options, .. } = self.input.spec;
        let buckets = self.buckets;
        ensure!(
            buckets.is_none_or(|count| (1..=MAX_BUCKETS).contains(&count)),
            "--pack takes 1 to {MAX_BUCKETS} buckets"
        );
        let declaration = Box::new(Declaration {
            layout: layout.clone(),
            key_options: key_options.clone(),
            buckets,
            sorted: self.input.sorted,
        });
        if declaration.is_implied() {
            return Ok(Vec::new());
        }
        let (confirms, reducers) = (self.reducers.is_none(), self.reducers.unwrap_or(1).max(1));
        Ok(Notice::Start { side, declaration, confirms }.lines(reducers))
    }
}

//! The merge join of one part of the stations with the same part of the records.
//!
//! Both parts are walked in key order. The stations are taken a few megabytes at a time, always to
//! the end of a key, and each such stretch is joined with the records up to the same key.

use std::io::{self, Read};
use std::thread;

use mrjoin_engine::matcher::JoinStats;
use mrjoin_formats::text::blocks::Origin;
use mrjoin_formats::text::feed::TextInput;
use mrjoin_formats::text::open::TextStream;
use mrjoin_formats::text::rejects::Rejects;
use mrjoin_plan::job::Job;
use mrjoin_plan::shim::{Holding, Loaded};
use mrjoin_rows::counts::RowCounts;
use mrjoin_rows::resources::Resources;
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::{Error, Result, ok};
use mrjoin_store::Reader;

use crate::prepared::{Bound, PartReader, Placement, keying_job, write_lines};

/// A look-up table for this many bytes of stations stays in cache.
const STRETCH_BYTES: usize = 1 << 20;

/// One side's part: its decompressed bytes, which are prepared lines or another job's rows.
pub(crate) struct Part {
    pub contents: Reader,
    pub name: String,
    pub is_prepared: bool,
}

pub(crate) struct Merger<'a> {
    pub job: &'a Job,
    pub rejects: &'a Rejects<'a>,
    pub resources: &'a Resources,
}

/// Given a loaded engine and the records for it, writes their join.
pub(crate) type Emit<'e> = dyn FnMut(Loaded, TextInput) -> Result<JoinStats> + 'e;

impl Merger<'_> {
    pub(crate) fn join(
        &self,
        parts: Sides<Part>,
        placement: Placement,
        emit: &mut Emit,
    ) -> Result<JoinStats> {
        thread::scope(|scope| {
            let mut keyers = Vec::new();
            let mut lines_of = |side: Side, part: Part| {
                if part.is_prepared {
                    return ok(PartReader::new(part.contents, part.name, Some(placement)));
                }
                let ((lines, writer), name) = (io::pipe()?, part.name.clone());
                keyers.push((side, scope.spawn(move || self.add_keys(side, part, writer))));
                Ok(PartReader::new(Box::new(lines) as Reader, name, Some(placement)))
            };
            let left = lines_of(Side::Left, parts.left)?;
            let right = lines_of(Side::Right, parts.right)?;
            let mut outcome = self.walk(left, right, emit);
            for (side, keyer) in keyers {
                // A keyer that fails ends its lines early, so its error comes first. A walk that
                // fails closes the pipes, which is no news.
                match keyer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)) {
                    Err(error) if outcome.is_ok() || !is_closed_pipe(&error) => return Err(error),
                    Err(_) => {}
                    Ok(first) => outcome
                        .iter_mut()
                        .for_each(|found| found.counters.sides[side].continue_from(first)),
                }
            }
            outcome
        })
    }

    /// Rewrites another job's rows as prepared lines.
    fn add_keys(&self, side: Side, part: Part, lines: io::PipeWriter) -> Result<RowCounts> {
        let layout = &self.job.layouts[side];
        let job = keying_job(layout, &self.job.key_options, 0)?;
        let rows =
            TextStream::new(part.contents, Origin::file(part.name), layout.encoding.as_deref())?;
        let alone = Resources { threads: 1, ..self.resources.clone() };
        Ok(write_lines(&job, TextInput::of_one(layout, rows), lines, self.rejects, &alone)?
            .sides
            .right)
    }

    fn walk<R: Read + Send>(
        &self,
        mut left: PartReader<R>,
        mut right: PartReader<R>,
        emit: &mut Emit,
    ) -> Result<JoinStats> {
        let holding = Holding { side: Side::Left, expected_bytes: None, partitioned: false };
        let (layouts, mut findings) = (&self.job.layouts, JoinStats::default());
        while !left.is_exhausted() {
            let held = TextInput::of_one(&layouts.left, left.stretch(Bound::Bytes(STRETCH_BYTES))?);
            let engine = Loaded::load(self.job, holding, held, self.rejects, self.resources)?;
            let bound =
                if left.is_exhausted() { Bound::End } else { Bound::Through(left.last_key()) };
            absorb(
                &mut findings,
                emit(engine, TextInput::of_one(&layouts.right, right.stretch(bound)?))?,
            );
        }
        Ok(findings)
    }
}

/// Adds up the counts, and keeps enough unmatched keys for the summary's advice.
pub(crate) fn absorb(total: &mut JoinStats, found: JoinStats) {
    const KEPT_KEYS: usize = 4000;
    total.counters += found.counters;
    for side in Side::BOTH {
        let room = KEPT_KEYS.saturating_sub(total.unmatched_keys[side].len());
        total.unmatched_keys[side].extend(found.unmatched_keys[side].iter().take(room).cloned());
    }
}

fn is_closed_pipe(error: &Error) -> bool {
    error.io_kind() == Some(io::ErrorKind::BrokenPipe)
}

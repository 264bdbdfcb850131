//! A join of the inputs' first rows, for `explain`.
//!
//! A small input is read whole, so that the first rows of the other find all their partners.

use std::io;

use mrjoin_engine::memory::MemoryGrant;
use mrjoin_formats::format::{Format, ScanContext};
use mrjoin_formats::options::OutputOptions;
use mrjoin_formats::split::Split;
use mrjoin_formats::text::blocks::Origin;
use mrjoin_formats::text::open::TextStream;
use mrjoin_formats::text::rejects::Rejects;
use mrjoin_rows::resources::Resources;
use mrjoin_rows::side::{JoinKind, Side, Sides};
use mrjoin_rows::sink::{Discard, Sink};
use mrjoin_rows::strings::printable;
use mrjoin_rows::units::counted;
use mrjoin_rows::{ErrorKind, Result, bail};
use mrjoin_store::InputFile;

use crate::bind::BoundJob;
use crate::job::Job;
use crate::open::Table;
use crate::plan::Strategy;
use crate::planner::choose_build;
use crate::stage::{HashStage, Share, StageStats};

/// Up to this size an input is read in a fraction of a second.
const SMALL_BYTES: u64 = 64 << 20;
pub(crate) const SHOWN_ROWS: usize = 5;

pub struct Preview<'a> {
    job: &'a Job,
    tables: Sides<&'a Table>,
    resources: &'a Resources,
    /// Whether all of a side's rows take part.
    is_whole: Sides<bool>,
}

impl<'a> Preview<'a> {
    pub fn new(job: &'a Job, tables: Sides<&'a Table>, resources: &'a Resources) -> Self {
        let is_whole = Sides::new(|side| is_read_whole(tables[side]));
        Self { job, tables, resources, is_whole }
    }

    /// For each side, how many of its rows match.
    pub fn match_rates(&self) -> Result<Sides<String>> {
        // A semi join counts the matches of both sides, and writes no pairs however many there are.
        let mut job = self.job.clone();
        job.output_options = OutputOptions { how: JoinKind::RightSemi, ..OutputOptions::default() };
        let counts = self.join(job, &mut Discard)?.join.counters.sides;
        Ok(Sides::new(|side| {
            let rows = counts[side].matched + counts[side].unmatched;
            show_rate(counts[side].matched, rows, self.is_whole[side], self.is_whole[side.other()])
        }))
    }

    /// The output's header, if it has one, and some of its rows.
    pub fn first_lines(&self) -> Result<Vec<String>> {
        let mut job = self.job.clone();
        let mut bytes = BoundJob::new(&job)?.header().to_vec();
        let wanted = SHOWN_ROWS + usize::from(!bytes.is_empty());
        if let Some(kind) = self.sure_kind() {
            job.output_options.how = kind;
            match self.join(job, &mut FirstRows(&mut bytes)) {
                Err(error) if error.kind() != ErrorKind::Cancelled => return Err(error),
                _ => self.resources.cancel.check()?,
            }
        }
        Ok(show_lines(&bytes, wanted))
    }

    /// The kind of join that gives only rows of the real one. A row is sure to be unmatched only
    /// if all of the other side has been seen.
    fn sure_kind(&self) -> Option<JoinKind> {
        let kind = self.job.output_options.how;
        let is_sure = |side: Side| kind.keeps_alone(side, false) && self.is_whole[side.other()];
        match (is_sure(Side::Left), is_sure(Side::Right)) {
            (false, false) if matches!(kind, JoinKind::LeftAnti | JoinKind::RightAnti) => None,
            _ if !kind.gives_pairs() => Some(kind),
            (true, true) => Some(JoinKind::Full),
            (true, false) => Some(JoinKind::Left),
            (false, true) => Some(JoinKind::Right),
            (false, false) => Some(JoinKind::Inner),
        }
    }

    fn join(&self, mut job: Job, sink: &mut dyn Sink) -> Result<StageStats> {
        (job.sorted, job.key_options.order_by) = (false, None);
        let splits = Sides::try_new(|side| splits_of(self.tables[side], self.is_whole[side]))?;
        let memory = MemoryGrant::beside_files(self.resources.memory, false);
        let sizes =
            Sides::new(|side| self.tables[side].input.table_bytes().map(|it| it.min(SMALL_BYTES)));
        let (build, _) = choose_build(&job, sizes, Strategy::Auto, memory);
        let stage = HashStage { job: &job, build, is_broadcast: false, memory, expected_bytes: 0 };
        let rejects = Rejects::uncollected(u64::MAX);
        let context = ScanContext::new(self.resources.clone(), &rejects);
        let formats = Sides::new(|side| -> &dyn Format { self.tables[side].input.format.get() });
        stage.run(formats, splits, Share::default(), sink, &context)
    }
}

pub(crate) fn is_read_whole(Table { input, source }: &Table) -> bool {
    let is_cheap =
        |file: &InputFile| file.size.is_some() && file.location.capabilities().native_client;
    source.is_all_in_head() || (input.bytes() <= SMALL_BYTES && source.files.iter().all(is_cheap))
}

/// All of `table`, or its first rows.
pub(crate) fn splits_of(Table { source, .. }: &Table, is_whole: bool) -> Result<Vec<Split>> {
    if is_whole && !source.is_all_in_head() {
        return Ok(source.files.iter().map(Split::whole).collect());
    }
    let head = io::Cursor::new(source.head().to_vec());
    Ok(vec![Split::Peeked(TextStream::new(head, Origin::rows(source.name(), 0), None)?)])
}

/// The starts of the first `count` lines of `bytes`.
pub(crate) fn show_lines(bytes: &[u8], count: usize) -> Vec<String> {
    let lines = bytes.split_inclusive(|&byte| byte == b'\n').take(count);
    lines.map(|line| printable(&line[..line.len().min(401) - 1])).collect()
}

/// Such as `at least 97.5% of the first 2,000 rows`.
pub(crate) fn show_rate(matched: u64, rows: u64, are_all_rows: bool, is_exact: bool) -> String {
    format!(
        "{}{:.1}% of {}{}",
        if is_exact { "" } else { "at least " },
        matched as f64 * 100.0 / rows.max(1) as f64,
        if are_all_rows { "" } else { "the first " },
        counted(rows, "row")
    )
}

/// Stops the join once it has some rows.
struct FirstRows<'a>(&'a mut Vec<u8>);

impl Sink for FirstRows<'_> {
    fn write(&mut self, _: usize, rows: &[u8]) -> Result<()> {
        self.0.extend(rows);
        if memchr::memchr_iter(b'\n', self.0).count() > SHOWN_ROWS {
            bail!(Cancelled: "there are enough rows");
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

//! Finds the files of a query, and infers how to read them.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use mrjoin_formats::options::{KeyOptions, OutputFormat};
use mrjoin_formats::text::options::LayoutOptions;
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::{Context, ErrorKind, Result, ensure};
use mrjoin_store::{InputFile, ScratchDir, Snapshot, refuse_shared_stream};

use crate::checks::Checks;
use crate::enrich::job::EnrichJob;
use crate::enrich::open::open_enrichment;
use crate::infer::{Pairing, infer_alone};
use crate::job::Job;
use crate::opener::Opener;
pub use crate::opener::Table;
use crate::query::{Input, JoinOptions, Operation, Query, Runner, with_order};
use crate::selection::Selection;

/// A query whose inputs have been opened, and whose layouts are final.
pub struct OpenQuery {
    /// In the order of the query's inputs.
    pub tables: Vec<Table>,
    pub goal: Goal,
    pub max_bad_rows: u64,
    /// The versions that the files had before any row was read.
    pub snapshot: Snapshot,
    /// The stored bytes that have been read from all inputs.
    pub bytes_read: Arc<AtomicU64>,
    /// Copies of pipes, which go when these are dropped.
    pub spools: Vec<ScratchDir>,
}

pub enum Goal {
    Join(Box<Job>, Checks),
    Enrich(Box<EnrichJob>),
    Prepare { key_options: KeyOptions, key_is_given: bool },
}

impl OpenQuery {
    /// `output` is the path of the result, whose extension may choose its format.
    pub fn new(
        query: &Query,
        output: Option<&OsStr>,
        runner: Runner,
        temp_dir: &Path,
    ) -> Result<Self> {
        let mut opener = Opener {
            runner,
            temp_dir,
            snapshot: Snapshot::default(),
            bytes_read: Arc::default(),
            spools: Vec::new(),
        };
        let (tables, goal) = match &query.operation {
            Operation::Join(inputs, options) => opener.open_join(query, inputs, options, output)?,
            Operation::Enrich(input, options) => {
                let (tables, job) = open_enrichment(&mut opener, query, input, options, output)?;
                (tables, Goal::Enrich(Box::new(job)))
            }
            Operation::Prepare(input) => opener.open_alone(query, input)?,
        };
        let Opener { snapshot, bytes_read, spools, .. } = opener;
        Ok(Self { tables, goal, max_bad_rows: query.max_bad_rows, snapshot, bytes_read, spools })
    }

    /// The files of each input.
    pub fn files(&self) -> Vec<Vec<InputFile>> {
        self.tables.iter().map(|table| table.source.files.clone()).collect()
    }
}

impl Opener<'_> {
    fn open_join(
        &mut self,
        query: &Query,
        inputs: &Sides<Input>,
        options: &JoinOptions,
        output: Option<&OsStr>,
    ) -> Result<(Vec<Table>, Goal)> {
        let mut format = options.format_for(output)?;
        let selects = options.selection != Selection::default();
        if selects {
            ensure!(
                format.get_or_insert(OutputFormat::Csv).is_table(),
                Usage: "--select, --drop and --indicator need a table; pass --format csv, tsv or jsonl"
            );
        }
        let mut listings = Sides::try_new(|side| {
            let layout = with_order(&inputs[side].layout, side, &query.key_options);
            self.list(&inputs[side].path, LayoutOptions { side: Some(side.singular()), ..layout })
        })?;
        refuse_shared_stream(listings.left.files.iter().chain(&listings.right.files))
            .map_err(|error| error.with_kind(ErrorKind::Usage))?;

        // Prepared sides bring their key rules with them, as far as they agree.
        let mut key_options = query.key_options.clone();
        let manifests: Vec<_> =
            Side::BOTH.iter().filter_map(|&side| listings[side].format.manifest()).collect();
        if !manifests.is_empty() {
            key_options.ignore_case |= manifests.iter().all(|it| it.ignore_case);
            key_options.ignore_leading_zeros |= manifests.iter().all(|it| it.ignore_leading_zeros);
        }

        let mut sources =
            Sides::try_new(|side| self.infer(&mut listings[side], options.checks.unique[side]))?;
        let layout_options = Sides::new(|side| listings[side].options.clone());
        let manifest = |side: Side| listings[side].format.manifest();
        let has_key = Sides::new(|side| {
            manifest(side).is_some_and(|it| it.keeps_key(manifest(side.other())))
        });
        let pairing = Pairing {
            has_key,
            options: &layout_options,
            key_options: &key_options,
            how: options.kind,
            format,
        };
        let format =
            pairing.infer(&mut Sides { left: &mut sources.left, right: &mut sources.right })?;

        let layouts = Sides::new(|side| sources[side].layout.clone());
        let mut job = Job::new(layouts, key_options, options.resolve(format))?;
        job.max_bad_rows = query.max_bad_rows;
        job.sorted = options.sorted;
        for condition in &options.conditions {
            let (side, filter) = condition.bind(&sources).context("--where")?;
            job.filters[side].push(filter);
        }
        if selects {
            options.selection.apply(&mut job)?;
        }
        let tables =
            vec![listings.left.into_table(sources.left), listings.right.into_table(sources.right)];
        Ok((tables, Goal::Join(Box::new(job), options.checks)))
    }

    fn open_alone(&mut self, query: &Query, input: &Input) -> Result<(Vec<Table>, Goal)> {
        ensure!(
            query.key_options.order_by.is_none(),
            Usage: "parts are sorted by their key alone; give --order-by to the join"
        );
        let mut listing = self.list(&input.path, input.layout.clone())?;
        refuse_shared_stream(&listing.files)?;
        let mut source = self.infer(&mut listing, false)?;
        infer_alone(&mut source, &listing.options)?;
        let key_is_given = input.layout.key.is_some()
            || listing.format.manifest().is_some_and(|it| it.keeps_key(None));
        let key_options = query.key_options.clone();
        Ok((vec![listing.into_table(source)], Goal::Prepare { key_options, key_is_given }))
    }
}

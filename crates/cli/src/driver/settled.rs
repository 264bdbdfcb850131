//! From flags and files to a job.

use std::ffi::OsStr;
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use mrjoin_formats::options::OutputOptions;
use mrjoin_formats::text::options::{InferMode, LayoutOptions};
use mrjoin_mapreduce::Dataset;
use mrjoin_mapreduce::prepared::{Manifest, open_rows};
use mrjoin_mapreduce::strategy::{Choice, merge_as_asked, merge_if_ready};
use mrjoin_plan::job::Job;
use mrjoin_plan::pairing::Pairing;
use mrjoin_plan::plan::Plan;
use mrjoin_plan::source::{Source, are_parts};
use mrjoin_rows::Result;
use mrjoin_rows::side::{Side, Sides};
use mrjoin_store::{Access, locate_with_fallback};
use mrjoin_store::{
    InputFile, Location, PartFile, ScratchDir, Snapshot, expand, refuse_shared_stream,
};

use super::flags::{JobFlags, JoinFlags, RunFlags, Runner, Strategy};
use crate::cli::exit::usage_error;

pub struct Settled {
    pub job: Job,
    pub sources: Sides<Source>,
    pub data: Sides<Dataset>,
    /// The stored bytes that have been read from both sides.
    pub progress: Arc<AtomicU64>,
    pub spools: Vec<ScratchDir>,
    pub snapshot: Snapshot,
    /// Whether the user has said how keys match.
    pub has_key_types: bool,
}

impl Settled {
    pub fn new(flags: &JobFlags, join: Option<&JoinFlags>) -> Result<Self> {
        let run = join.map(|join| &join.run);
        let format = flags.output_options.format(join.and_then(|join| join.output.as_deref()))?;
        let paths = Sides { left: &flags.stations, right: &flags.records };
        let mut listings = Sides::try_new(|side| Listing::new(paths[side], run))?;
        refuse_shared_stream(listings.left.inputs.iter().chain(&listings.right.inputs))
            .map_err(usage_error)?;
        let mut snapshot = listings.left.snapshot.clone();
        snapshot.extend(listings.right.snapshot.clone());
        // Prepared sides bring their key rules with them, as far as they agree.
        let manifests: Vec<_> =
            Side::BOTH.iter().filter_map(|&side| listings[side].manifest.as_ref()).collect();
        let all_have = |rule: fn(&Manifest) -> bool| {
            !manifests.is_empty() && manifests.iter().all(|it| rule(it))
        };
        let mut key_options = flags.key_options.key_options();
        key_options.ignore_case |= all_have(|it| it.ignore_case);
        key_options.ignore_leading_zeros |= all_have(|it| it.ignore_leading_zeros);

        let (progress, mut spools) = (Arc::<AtomicU64>::default(), Vec::new());
        let options =
            Sides::new(|side| listings[side].options(flags.layout.options(side, &key_options)));
        let mut sources = Sides::try_new(|side| {
            spools.extend(listings[side].spool_pipes(run)?);
            listings[side].open(&options[side], &progress)
        })?;
        let output_options = flags.output_options.output_options();
        let pairing = Pairing {
            options: &options,
            key_options: &key_options,
            how: output_options.how,
            format,
        };
        let format = pairing.settle(&mut sources)?;
        let data = Sides::new(|side| listings[side].describe(&sources[side]));
        let layouts = Sides::new(|side| sources[side].layout.clone());
        let mut job = Job::new(layouts, key_options, OutputOptions { format, ..output_options })?;
        job.max_bad_rows = flags.rejects.max_bad_rows.unwrap_or(0);
        job.sorted = flags.sorted;
        let has_key_types = Side::BOTH.iter().any(|&side| options[side].key_kinds.is_some());
        Ok(Self { job, sources, data, progress, spools, snapshot, has_key_types })
    }

    pub fn inputs(&self) -> Vec<InputFile> {
        [&self.sources.left.inputs[..], &self.sources.right.inputs].concat()
    }

    pub fn local_plan(&self, flags: &JoinFlags, memory: usize) -> Plan {
        let partitioned = match flags.strategy {
            Strategy::Auto | Strategy::Merge => None,
            strategy => Some(strategy == Strategy::Reduce),
        };
        let is_arranged = self.job.is_ordered() || flags.run.reducers.is_some();
        let estimates = Sides::new(|side| self.sources[side].estimate());
        Plan::new(&self.job, estimates, partitioned, is_arranged, memory)
    }

    /// The merge that the local runner does in place of its plan's join, if any.
    pub fn local_merge(&self, flags: &JoinFlags) -> Result<Option<Choice>> {
        match flags.strategy {
            Strategy::Merge => merge_as_asked(&self.job, &self.data, None).map(Some),
            Strategy::Auto => Ok(merge_if_ready(&self.job, &self.data)),
            Strategy::Reduce | Strategy::Broadcast => Ok(None),
        }
    }
}

/// Only Hadoop's runner can fall back on `hadoop fs`.
pub fn locate(path: &OsStr, run: Option<&RunFlags>, access: Access) -> Result<Location> {
    match run.map(|run| run.runner) {
        Some(Runner::Hadoop) => locate_with_fallback(path, access),
        _ => mrjoin_store::locate(path),
    }
}

/// The files of one side.
pub struct Listing {
    location: Location,
    pub inputs: Vec<InputFile>,
    /// Taken before any row was read.
    pub snapshot: Snapshot,
    manifest: Option<Manifest>,
}

impl Listing {
    pub fn new(path: &OsStr, run: Option<&RunFlags>) -> Result<Self> {
        let location = locate(path, run, Access::Read)?;
        let inputs = expand(&location)?;
        let snapshot = Snapshot::take(&inputs)?;
        let manifest = Manifest::find(&location, &inputs)?;
        Ok(Self { location, inputs, snapshot, manifest })
    }

    /// Tasks cannot share a pipe, so for Streaming jobs each is first copied to a file.
    pub fn spool_pipes(&mut self, run: Option<&RunFlags>) -> Result<Vec<ScratchDir>> {
        let Some(run) = run.filter(|run| run.runner != Runner::Local) else {
            return Ok(Vec::new());
        };
        let spool = |pipe: &mut InputFile| {
            let directory = ScratchDir::create(&Location::local(run.resources().temp_dir))?;
            let copy = directory.location().join("stdin");
            let mut file = PartFile::create(&copy)?;
            io::copy(&mut pipe.open()?, &mut file)?;
            file.finish()?;
            *pipe = expand(&copy)?.remove(0);
            Ok(directory)
        };
        self.inputs.iter_mut().filter(|input| input.size.is_none()).map(spool).collect()
    }

    /// Call before any pipe is spooled.
    pub fn options(&self, flags: LayoutOptions) -> LayoutOptions {
        LayoutOptions { may_be_empty: are_parts(&self.location, &self.inputs), ..flags }
    }

    pub fn open(&self, options: &LayoutOptions, progress: &Arc<AtomicU64>) -> Result<Source> {
        let (inputs, progress) = (self.inputs.clone(), Arc::clone(progress));
        match &self.manifest {
            Some(manifest) => {
                Source::with_decoder(inputs, &manifest.layout_for(options)?, open_rows, progress)
            }
            None => Source::open(inputs, options, InferMode::FromSample, progress),
        }
    }

    pub fn describe(&self, source: &Source) -> Dataset {
        Dataset::new(self.location.to_string(), source, self.manifest.clone())
    }
}

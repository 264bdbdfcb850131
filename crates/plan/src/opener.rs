//! Finds the files of one input, and reads their start.

use std::ffi::OsStr;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use mrjoin_formats::registry::InputFormat;
use mrjoin_formats::source::{Estimate, Source, are_parts};
use mrjoin_formats::text::options::LayoutOptions;
use mrjoin_rows::Result;
use mrjoin_store::{Access, InputFile, Location, PartFile, ScratchDir, Snapshot, expand};

use crate::plan::PlanInput;
use crate::query::Runner;

/// An open input: what a plan knows of it, and its files.
pub struct Table {
    pub input: PlanInput,
    pub source: Source,
}

pub(crate) struct Opener<'a> {
    pub runner: Runner,
    pub temp_dir: &'a Path,
    pub snapshot: Snapshot,
    pub bytes_read: Arc<AtomicU64>,
    pub spools: Vec<ScratchDir>,
}

/// An input whose files are known, but have not been read.
pub(crate) struct Listing {
    pub name: String,
    pub files: Vec<InputFile>,
    pub format: InputFormat,
    pub options: LayoutOptions,
}

impl Opener<'_> {
    pub fn list(&mut self, path: &OsStr, options: LayoutOptions) -> Result<Listing> {
        let location = self.runner.locate(path, Access::Read)?;
        let files = expand(&location)?;
        self.snapshot.extend(Snapshot::take(&files)?);
        Ok(Listing {
            name: location.to_string(),
            format: InputFormat::detect(&location, &files)?,
            options: LayoutOptions { may_be_empty: are_parts(&location, &files), ..options },
            files,
        })
    }

    pub fn infer(&mut self, listing: &mut Listing, is_read_twice: bool) -> Result<Source> {
        let mut files = std::mem::take(&mut listing.files);
        for file in &mut files {
            // A pipe can be read only once, and by one process.
            if file.size.is_none() && (is_read_twice || self.runner != Runner::Local) {
                *file = self.spool(file)?;
            }
        }
        listing.format.get_mut().infer(files, &listing.options, &self.bytes_read)
    }

    fn spool(&mut self, pipe: &InputFile) -> Result<InputFile> {
        let directory = ScratchDir::create(&Location::local(self.temp_dir))?;
        let copy = directory.location().join("stdin");
        let mut file = PartFile::create(&copy)?;
        io::copy(&mut pipe.open()?, &mut file)?;
        file.finish()?;
        self.spools.push(directory);
        Ok(expand(&copy)?.remove(0))
    }
}

impl Listing {
    pub fn into_table(self, source: Source) -> Table {
        let estimate = match self.format.manifest() {
            Some(manifest) if !source.is_all_in_head() => {
                Some(Estimate { bytes: manifest.bytes, rows: manifest.rows })
            }
            _ => source.estimate(),
        };
        Table { input: PlanInput { name: self.name, format: self.format, estimate }, source }
    }
}

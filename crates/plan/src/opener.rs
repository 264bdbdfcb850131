//! Finds the files of one input, and reads their start.

use std::ffi::OsStr;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use mrjoin_formats::source::{Estimate, Source, are_parts};
use mrjoin_formats::text::dialect::Shape;
use mrjoin_formats::text::options::LayoutOptions;
use mrjoin_rows::Result;
use mrjoin_store::{Access, InputFile, Location, PartFile, ScratchDir, Snapshot, expand};
use mrjoin_warehouse::registry::InputFormat;
use mrjoin_warehouse::workbook::{is_workbook, write_sheet};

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
    location: Location,
    pub name: String,
    pub files: Vec<InputFile>,
    pub format: InputFormat,
    pub options: LayoutOptions,
}

impl Opener<'_> {
    pub fn list(&mut self, path: &OsStr, mut options: LayoutOptions) -> Result<Listing> {
        let location = self.runner.locate(path, Access::Read)?;
        let mut files = expand(&location)?;
        self.snapshot.extend(Snapshot::take(&files)?);
        options.may_be_empty = are_parts(&location, &files);
        if !files.is_empty() && files.iter().all(is_workbook) {
            for file in &mut files {
                let name =
                    format!("{}.csv", file.location.path.file_name().unwrap_or_default().display());
                *file =
                    self.spool(&name, |copy| write_sheet(file, options.sheet.as_deref(), copy))?;
            }
            options = LayoutOptions {
                shape: Some(Shape::comma()),
                quotes: Some(true),
                escapes: Some(false),
                encoding: None,
                is_text: true,
                typed_format: None,
                ignores_partitions: true,
                ..options
            };
        }
        let format = InputFormat::detect(&location, &files, &options)?;
        Ok(Listing { name: location.to_string(), location, format, options, files })
    }

    pub fn infer(&mut self, listing: &mut Listing, is_read_twice: bool) -> Result<Source> {
        let mut files = std::mem::take(&mut listing.files);
        for file in &mut files {
            // A pipe can be read only once, and by one process.
            if file.size.is_none()
                && (is_read_twice
                    || listing.format.typed().is_some()
                    || self.runner != Runner::Local)
            {
                *file =
                    self.spool("stdin", |copy| Ok(io::copy(&mut file.open()?, copy).map(drop)?))?;
            }
        }
        listing.format.infer(&listing.location, files, &listing.options, &self.bytes_read)
    }

    /// A temporary file with this `name`, which `write` fills.
    fn spool(
        &mut self,
        name: &str,
        write: impl FnOnce(&mut PartFile) -> Result<()>,
    ) -> Result<InputFile> {
        let directory = ScratchDir::create(&Location::local(self.temp_dir))?;
        let copy = directory.location().join(name);
        let mut file = PartFile::create(&copy)?;
        write(&mut file)?;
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

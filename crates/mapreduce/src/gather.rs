//! Brings what the jobs wrote to where the user wants it.

use std::io::{self, BufReader, Read, Write};

use mrjoin_engine::counters::Counters;
use mrjoin_plan::output::Headed;
use mrjoin_rows::{Context, Result};
use mrjoin_store::{Location, OutputDir, ScratchDir, expand};

use crate::plan::{Goal, Plan};
use crate::prepared::Manifest;
use crate::task::spec::REJECTS_PREFIX;

const BUFFER_BYTES: usize = 256 << 10;

/// Where the result goes.
pub enum Sink<'a> {
    Directory(&'a OutputDir),
    /// The parts, one after another.
    Stream(&'a mut dyn Write),
}

/// Jobs that have run, and whose rows no user has seen yet.
pub struct Finished {
    pub counters: Counters,
    /// The output of each job.
    directories: Vec<Location>,
    header: Vec<u8>,
    /// For the output of `prepare`.
    manifest: Option<Manifest>,
    /// Holds every job's output that is not in a draft.
    _scratch: ScratchDir,
}

impl Finished {
    pub(crate) fn new(
        goal: &Goal,
        plan: &Plan,
        counters: Counters,
        scratch: ScratchDir,
    ) -> Result<Self> {
        let (mut header, mut manifest) = (Vec::new(), None);
        match *goal {
            Goal::Join { job, .. } => Headed::new(&mut header, job)?.write_header()?,
            Goal::Prepare { job, data, partitions } => {
                manifest = Some(Manifest::new(
                    &job.layouts.right,
                    &job.key_options,
                    partitions,
                    data.bytes,
                )?);
            }
        }
        let directories = plan.steps.iter().map(|(step, _)| step.output.clone()).collect();
        Ok(Self { counters, directories, header, manifest, _scratch: scratch })
    }

    pub fn deliver(self, sink: Sink, rejects: &mut dyn Write) -> Result<()> {
        let sides = self.counters.sides;
        if sides.left.rejected + sides.right.rejected > 0 {
            move_rejects(&self.directories, rejects)?;
        }
        let parts = self.directories.last().context("the plan has no job")?;
        let draft = match sink {
            Sink::Stream(stream) => return concatenate(&self.header, parts, stream),
            Sink::Directory(output) => output.draft(),
        };
        if draft != parts {
            draft.create_dir()?;
            for (name, _) in parts.list()? {
                if name.as_encoded_bytes().starts_with(b"part-") {
                    copy(&parts.join(&name), &draft.join(&name))?;
                }
            }
        }
        self.manifest.map_or(Ok(()), |manifest| manifest.write(draft, sides.right))
    }
}

/// Copies a file's stored bytes.
pub(crate) fn copy(from: &Location, to: &Location) -> Result<()> {
    let copied = from.store.open(&from.path, 0).and_then(|source| {
        let mut file = to.store.create(&to.path)?;
        io::copy(&mut BufReader::with_capacity(BUFFER_BYTES, source), &mut file)?;
        file.close()
    });
    copied.with_context(|| format!("cannot copy {from} to {to}"))
}

/// Writes the parts as one table, with one header.
fn concatenate(header: &[u8], directory: &Location, stream: &mut dyn Write) -> Result<()> {
    stream.write_all(header)?;
    // Joined rows may start with any bytes, so here a part's name alone says how it is compressed.
    for mut part in expand(directory)?.into_iter().filter(|part| part.size != Some(0)) {
        part.codec = mrjoin_store::Codec::from_extension(&part.location.path);
        let mut rows = BufReader::with_capacity(BUFFER_BYTES, part.open()?);
        io::copy(&mut (&mut rows).take(header.len() as u64), &mut io::sink())?;
        io::copy(&mut rows, stream)?;
    }
    Ok(())
}

/// Only committed attempts have left files, so each malformed row is in exactly one.
fn move_rejects(directories: &[Location], rejects: &mut dyn Write) -> Result<()> {
    for directory in directories {
        for (name, _) in directory.list()? {
            if name.as_encoded_bytes().starts_with(REJECTS_PREFIX.as_bytes()) {
                let file = directory.join(name);
                let copied = file
                    .store
                    .open(&file.path, 0)
                    .and_then(|mut rows| io::copy(&mut rows, rejects));
                copied.context("cannot gather the rejected rows")?;
                file.remove()?;
            }
        }
    }
    Ok(())
}

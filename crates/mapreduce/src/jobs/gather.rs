//! Brings what the jobs wrote to where the user wants it.

use std::io::{self, BufReader, Read, Write};

use mrjoin_rows::{Context, Result};
use mrjoin_store::{Location, ScratchDir, expand};

use crate::task::spec::REJECTS_PREFIX;

const BUFFER_BYTES: usize = 256 << 10;

/// Jobs that have run, and whose rows no user has seen yet.
pub struct Finished {
    /// The output of each job.
    pub(super) directories: Vec<Location>,
    /// Holds every job's output that is not in a draft.
    pub(super) _scratch: ScratchDir,
}

impl Finished {
    fn parts(&self) -> &Location {
        self.directories.last().expect("a plan has a stage")
    }

    /// Puts the parts into `draft`, unless the tasks have written them there.
    pub fn deliver_parts(&self, draft: &Location) -> Result<()> {
        if draft == self.parts() {
            return Ok(());
        }
        draft.create_dir()?;
        for (name, _) in self.parts().list()? {
            if name.as_encoded_bytes().starts_with(b"part-") {
                copy(&self.parts().join(&name), &draft.join(&name))?;
            }
        }
        Ok(())
    }

    /// Writes the parts as one table. Each that has rows starts with `header`, which is written once.
    pub fn deliver_table(&self, header: &[u8], stream: &mut dyn Write) -> Result<()> {
        stream.write_all(header)?;
        // Joined rows may start with any bytes, so here a part's name alone says how it is compressed.
        for mut part in expand(self.parts())?.into_iter().filter(|part| part.size != Some(0)) {
            part.codec = mrjoin_store::Codec::from_extension(&part.location.path);
            let mut rows = BufReader::with_capacity(BUFFER_BYTES, part.open()?);
            io::copy(&mut (&mut rows).take(header.len() as u64), &mut io::sink())?;
            io::copy(&mut rows, stream)?;
        }
        Ok(())
    }

    /// Only committed attempts have left files, so each malformed row is in exactly one.
    pub fn deliver_rejects(&self, rejects: &mut dyn Write) -> Result<()> {
        for directory in &self.directories {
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

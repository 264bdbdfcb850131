//! A temporary directory in any store.

use mrjoin_rows::{Context, Result};

use crate::{Location, cleanup};

/// A private, hidden directory that is removed when this is dropped or a signal ends the program.
pub struct ScratchDir {
    location: Location,
    _on_signal: cleanup::Guard,
}

impl ScratchDir {
    pub fn create(parent: &Location) -> Result<Self> {
        let location = parent.join(format!(".mrjoin-{:016x}", fastrand::u64(..)));
        let created = cleanup::uninterrupted(|| {
            let created = location.store.create_private_dir(&location.path);
            created.map(|()| cleanup::remove_on_signal(location.clone()))
        });
        let _on_signal = created.with_context(|| format!("cannot write in {parent}"))?;
        Ok(Self { location, _on_signal })
    }

    pub fn location(&self) -> &Location {
        &self.location
    }
}

impl Drop for ScratchDir {
    fn drop(&mut self) {
        if let Err(error) = self.location.remove() {
            log::warn!("warning: {error}");
        }
    }
}

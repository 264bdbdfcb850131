//! Puts finished outputs in their places.

use std::io;

use mrjoin_rows::{Context, Result, bail};

use crate::{FileKind, FileWriter, Location, Overwrite, SUCCESS_MARKER, ScratchDir, cleanup};

/// An output in a private directory beside its destination. It is removed if it is dropped.
pub struct Draft {
    pub(crate) scratch: ScratchDir,
    pub(crate) location: Location,
    kind: FileKind,
    /// As the user named it.
    pub(crate) destination: Location,
    /// Where the destination's links lead, so that a link is written through and not replaced.
    target: Location,
    overwrite: Overwrite,
    /// Whether the destination was taken when the draft was begun.
    replaces: bool,
}

/// Moves the drafts of one run to their destinations, in order. The first is the main output.
///
/// Whatever can fail for want of space or permission is done for all of them before any is moved.
/// Syncing can take longer than a join, so it is done only if an earlier output would be lost.
pub fn commit(drafts: Vec<Draft>) -> Result<()> {
    // What each destination holds now.
    let mut earlier = Vec::new();
    for draft in &drafts {
        earlier.push(draft.overwrite.check(&draft.target)?);
    }
    for (draft, &kind) in drafts.iter().zip(&earlier) {
        if kind.is_some() || earlier[0].is_some() {
            draft.prepare_to_replace(kind)?;
        }
    }
    cleanup::uninterrupted(|| {
        for (draft, earlier) in drafts.iter().zip(earlier) {
            draft.publish(earlier)?;
        }
        Ok(())
    })
}

impl Draft {
    pub(crate) fn create(
        destination: &Location,
        overwrite: Overwrite,
        kind: FileKind,
    ) -> Result<Self> {
        let replaces = overwrite.check(destination)?.is_some();
        let target = destination.resolve()?;
        if kind == FileKind::Directory {
            target.parent().create_dir()?;
        }
        let scratch = ScratchDir::create(&target.parent())
            .with_context(|| format!("cannot write {destination}"))?;
        let location = scratch.location().join("output");
        let destination = destination.clone();
        Ok(Self { scratch, location, kind, destination, target, overwrite, replaces })
    }

    /// Starts `file`, which is the draft or lies in it.
    pub(crate) fn start_file(&self, file: &Location) -> io::Result<Box<dyn FileWriter>> {
        let Location { store, path } = file;
        if self.replaces { store.create_for_sync(path) } else { store.create(path) }
    }

    /// Makes the draft as durable and as private as the `earlier` output.
    fn prepare_to_replace(&self, earlier: Option<FileKind>) -> Result<()> {
        let Location { store, path } = &self.location;
        store.sync(path).with_context(|| format!("cannot write {}", self.destination))?;
        if earlier == Some(self.kind) {
            let copied = store.copy_permissions(&self.target.path, path);
            copied.with_context(|| format!("cannot replace {}", self.destination))?;
        }
        Ok(())
    }

    fn publish(&self, earlier: Option<FileKind>) -> Result<()> {
        if let Some(earlier) = earlier {
            return self.replace(earlier);
        }
        let Err(error) = self.relocate(&self.location, &self.target, self.kind) else {
            return Ok(());
        };
        // Another run may have taken the name in the meantime. Where renames are not atomic, what
        // is there may also be half of this draft.
        if self.location.capabilities().atomic_rename
            && let Some(earlier) = self.overwrite.check(&self.target)?
        {
            self.prepare_to_replace(Some(earlier))?;
            return self.replace(earlier);
        }
        Err(error)
    }

    /// Puts the draft in the place of an earlier output. If that fails, the earlier one is kept.
    fn replace(&self, earlier_kind: FileKind) -> Result<()> {
        let Self { location, target, .. } = self;
        let store = &location.store;
        let failure = || format!("cannot replace {}", self.destination);
        let in_one_step = if (self.kind, earlier_kind) == (FileKind::File, FileKind::File) {
            store.replace_file(&location.path, &target.path)
        } else {
            // This leaves the earlier output in the scratch directory, to be removed with it.
            store.exchange(&location.path, &target.path)
        };
        // The new name must be on the disk before the earlier output leaves it.
        let sync_name = || store.sync_names(&target.parent().path).with_context(failure);
        if in_one_step.with_context(failure)? {
            return sync_name();
        }
        // Otherwise the earlier output is moved aside first. It goes outside the scratch directory,
        // so that no clean-up can remove it before the draft is in place.
        let earlier = location.with_path(self.scratch.location().path.with_extension("earlier"));
        self.relocate(target, &earlier, earlier_kind)?;
        if let Err(error) = self.relocate(location, target, self.kind) {
            let restore = || {
                if !store.capabilities().atomic_rename {
                    target.remove()?;
                }
                self.relocate(&earlier, target, earlier_kind)
            };
            restore().with_context(|| format!("{error}; the earlier output is in {earlier}"))?;
            return Err(error);
        }
        sync_name()?;
        earlier.remove()
    }

    /// Moves an output to a free name, so that neither name ever shows `_SUCCESS` without all parts.
    fn relocate(&self, from: &Location, to: &Location, kind: FileKind) -> Result<()> {
        if kind == FileKind::File || from.capabilities().atomic_rename {
            return from.rename(to);
        }
        // An object store copies files in name order, in which `_SUCCESS` comes before the parts.
        // So the marker is taken out, and moved in last.
        let marker = from.join(SUCCESS_MARKER);
        let held_back = self.scratch.location().join(format!("marker-{:x}", fastrand::u64(..)));
        let has_marker = marker.stat()?.is_some();
        if has_marker {
            marker.rename(&held_back)?;
        }
        if let Err(error) = from.rename(to) {
            // If nothing was copied, the source is whole and gets its marker back. A failure to do
            // so is ignored: it would hide the first error, and a missing marker misleads nobody.
            if has_marker && to.stat().is_ok_and(|copied| copied.is_none()) {
                let _ = held_back.rename(&marker);
            }
            return Err(error);
        }
        // `hadoop fs -mv` does not fail on a directory that has appeared, but moves into it.
        let nested = to.join(from.path.file_name().unwrap_or_default());
        if from == &self.location && nested.stat()?.is_some() {
            nested.remove()?;
            bail!("{} already exists; another run has written it", self.destination);
        }
        if has_marker {
            held_back.rename(&to.join(SUCCESS_MARKER))?;
        }
        Ok(())
    }
}

//! Paths that environment variables name.

use std::env;
use std::path::{Path, PathBuf};

/// `None` if the variable is unset or empty.
pub(crate) fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The files called `name` in the directories of `PATH`, in the order in which a shell tries them.
pub fn files_on_path(name: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    let candidates = match env::var_os("PATH") {
        Some(path) => env::split_paths(&path).map(|directory| directory.join(&name)).collect(),
        None => Vec::new(),
    };
    candidates.into_iter().filter(|candidate| candidate.is_file())
}

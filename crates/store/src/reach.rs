//! Finds a way to the paths of a Hadoop job: the native client if it works, or else `hadoop fs`.

use std::ffi::OsStr;
use std::io;
use std::sync::Arc;

use mrjoin_rows::{Context, Error, Result};

use crate::hadoop::{Installation, ShellFileSystem};
use crate::url::Url;
use crate::{Codec, Location, ScratchDir, cleanup, expand};

/// What is to be done with a path.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
    /// Planning an output, with nothing written.
    Look,
}

/// Like `crate::hdfs::locate`, for any file system that Hadoop has.
pub fn reach(path: &OsStr, access: Access) -> Result<Location> {
    let url = match path.to_str().and_then(Url::parse) {
        Some(url) if matches!(url.scheme.as_str(), "hdfs" | "viewfs") => url,
        Some(url) if url.scheme != "file" => return through_shell(url),
        _ => return crate::hdfs::locate(path),
    };
    match crate::hdfs::locate(path).and_then(|location| Ok((probe(&location, access)?, location))) {
        Ok((true, location)) => Ok(location),
        Ok((false, _)) => through_shell(url),
        Err(error) => {
            cleanup::note(format!("note: {error}; trying `hadoop fs`"));
            through_shell(url)
        }
    }
}

/// Whether the native client has the codecs; an error if it cannot do the work. Faults that
/// `hadoop fs` would meet too are left for the caller to find.
fn probe(location: &Location, access: Access) -> Result<bool> {
    let outcome = match access {
        Access::Read => expand(location)
            .map(|inputs| !inputs.iter().any(|it| matches!(it.codec, Codec::Foreign(_)))),
        Access::Write => ScratchDir::create(&location.parent())
            .and_then(|scratch| scratch.location().join("probe").write(b"\n"))
            .map(|()| true),
        Access::Look => location.stat().map(|_| true),
    };
    let is_clients_fault = |error: &Error| error.io_kind() == Some(io::ErrorKind::Other);
    outcome.or_else(|error| if is_clients_fault(&error) { Err(error) } else { Ok(true) })
}

pub fn through_shell(url: Url) -> Result<Location> {
    let file_system = ShellFileSystem::new(Installation::find()?, url.prefix());
    Ok(Location::new(Arc::new(file_system), url.path))
}

/// How Hadoop and the tasks name a place.
pub fn url_of(location: &Location) -> Result<String> {
    let prefix = if location.is_local() { "file://" } else { location.file_system.url_prefix() };
    let path = std::path::absolute(&location.path)?;
    // Hadoop would take `..` out by name, which goes wrong after a link.
    let has_dots = path.components().any(|it| it == std::path::Component::ParentDir);
    let path = if has_dots {
        location.parent().resolve()?.path.join(path.file_name().unwrap_or_default())
    } else {
        path
    };
    let path = path
        .to_str()
        .with_context(|| format!("{location} is not UTF-8, so Java cannot name it"))?;
    Ok(format!("{prefix}{path}"))
}

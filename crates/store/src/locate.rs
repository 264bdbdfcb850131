//! From a path or a URL to a [`Location`]: the one place that knows which store serves a scheme.
//!
//! Whatever calls these functions links every store's client. The mappers and the reducer stay
//! small by using only [`Location::local`].

use std::ffi::OsStr;
use std::io;
use std::sync::Arc;

use mrjoin_rows::strings::printable;
use mrjoin_rows::{Context, Result, bail, ensure};

use crate::hadoop::{Installation, ShellStore};
use crate::url::Url;
use crate::{Codec, Location, ScratchDir, Store, expand, hdfs};

type Connect = fn(&Url) -> Result<Arc<dyn Store>>;

/// The remote schemes that have a client in this program. Any other needs `hadoop fs`.
const NATIVE_SCHEMES: [(&str, Connect); 2] = [("hdfs", hdfs::connect), ("viewfs", hdfs::connect)];

/// What is to be done with a path.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
    /// Planning an output, with nothing written.
    Look,
}

/// The place that a local path, a `file:` URL or a URL of a native scheme names.
pub fn locate(path: &OsStr) -> Result<Location> {
    let Some(url) = path.to_str().and_then(Url::parse) else { return Ok(Location::local(path)) };
    let shown = printable(path.as_encoded_bytes());
    if url.scheme == "file" {
        ensure!(
            matches!(url.authority.as_str(), "" | "localhost"),
            "{shown} names a host; write file:///path for a local file"
        );
        return Ok(Location::local(url.path));
    }
    let Some(connect) = native_client(&url) else {
        bail!("cannot reach {shown}: only --runner hadoop can use {}:// paths", url.scheme);
    };
    let store = connect(&url).with_context(|| format!("cannot reach {shown}"))?;
    Ok(Location::new(store, url.path))
}

/// Like [`locate`], but goes through `hadoop fs` if no native client can give this `access`.
pub fn locate_with_fallback(path: &OsStr, access: Access) -> Result<Location> {
    let remote = path.to_str().and_then(Url::parse).filter(|url| url.scheme != "file");
    let Some(url) = remote else { return locate(path) };
    if native_client(&url).is_some() {
        match try_native(path, access) {
            Ok(Some(location)) => return Ok(location),
            Ok(None) => {}
            Err(error) => log::info!("note: {error}; trying `hadoop fs`"),
        }
    }
    through_shell(url)
}

/// The place that `url` names, reached through `hadoop fs` whatever its scheme.
pub fn through_shell(url: Url) -> Result<Location> {
    let store = ShellStore { installation: Installation::find()?, prefix: url.prefix() };
    Ok(Location::new(Arc::new(store), url.path))
}

fn native_client(url: &Url) -> Option<Connect> {
    NATIVE_SCHEMES.iter().find(|(scheme, _)| *scheme == url.scheme).map(|&(_, connect)| connect)
}

/// Fails if the native client cannot give this access. `None` if a file needs one of Java's codecs.
fn try_native(path: &OsStr, access: Access) -> Result<Option<Location>> {
    let location = locate(path)?;
    match try_access(&location, access) {
        Ok(has_codecs) => Ok(has_codecs.then_some(location)),
        Err(error) if error.io_kind() == Some(io::ErrorKind::Unsupported) => Err(error),
        // `hadoop fs` would meet this fault too, so it is left for the caller to find and report.
        Err(_) => Ok(Some(location)),
    }
}

/// Makes one access of this kind, and returns whether the files that it met can all be decoded.
fn try_access(location: &Location, access: Access) -> Result<bool> {
    match access {
        Access::Read => {
            let inputs = expand(location)?;
            Ok(!inputs.iter().any(|input| matches!(input.codec, Codec::Foreign(_))))
        }
        Access::Write => {
            let scratch = ScratchDir::create(&location.parent())?;
            scratch.location().join("probe").write(b"\n")?;
            Ok(true)
        }
        Access::Look => location.stat().map(|_| true),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn local_paths_and_file_urls_need_no_cluster() {
        for (text, path) in [("a:b", "a:b"), ("file:/a b", "/a b"), ("file:///a%20", "/a%20")] {
            assert_eq!(locate(text.as_ref()).unwrap(), Location::local(path));
        }
    }

    #[test]
    fn another_scheme_is_refused_with_the_remedy() {
        let error = locate("s3a://bucket/rows".as_ref()).unwrap_err();
        assert!(error.to_string().contains("--runner hadoop"));
    }
}

//! Between the paths in a job's arguments and this machine's.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{self, Component, Path, PathBuf};

use mrjoin_rows::{Context, Result, bail};
use mrjoin_store::url::{percent_decode, split_scheme};

/// The absolute path that `text` names. Like Hadoop, it resolves `..` by name and keeps links.
pub fn local(text: &str) -> Result<PathBuf> {
    absolute(without_scheme(text)?.as_ref())
}

/// As [`local`], for a URI with percent-escapes.
pub fn local_uri(uri: &str) -> Result<PathBuf> {
    let bytes = percent_decode(without_scheme(uri)?);
    let bytes = bytes.with_context(|| format!("{uri:?} is a URI: write a % as %25"))?;
    absolute(OsString::from_vec(bytes).as_ref())
}

/// A path as tasks see it in their environment.
pub fn qualified(path: &Path) -> String {
    format!("file:{}", path.display())
}

fn without_scheme(text: &str) -> Result<&str> {
    match split_scheme(text) {
        Some(("file", path)) => Ok(path),
        Some(_) => {
            bail!("{text:?} is not a local path, and the harness reads and writes no others")
        }
        None => Ok(text.strip_prefix("file:").unwrap_or(text)),
    }
}

fn absolute(path: &Path) -> Result<PathBuf> {
    let mut resolved = PathBuf::new();
    for component in
        path::absolute(path).with_context(|| format!("bad path {path:?}"))?.components()
    {
        match component {
            Component::ParentDir => {
                resolved.pop();
            }
            _ => resolved.push(component),
        }
    }
    Ok(resolved)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_path() {
        for text in ["/a/b c", "file:/a/b c", "file:///a/./x/../b c/"] {
            assert_eq!(local(text).unwrap(), Path::new("/a/b c"));
        }
        assert_eq!(local_uri("file:/a/b%20c%25").unwrap(), Path::new("/a/b c%"));
        assert!(local_uri("/a/100%").is_err());
        assert!(local("hdfs://namenode/a").is_err());
    }
}

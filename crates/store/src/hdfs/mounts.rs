//! ViewFS's mount points. The native client follows them, but leaves them out of its listings.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use hadoop_native::config::Configuration;
use mrjoin_rows::{Result, ensure};

#[derive(Default)]
pub(crate) struct Mounts(Vec<PathBuf>);

impl Mounts {
    /// The mount points of the file system at `prefix`. Fails if the client would miss a link, as
    /// it would then look for that link's files somewhere else.
    pub(crate) fn of(prefix: &str, settings: &Configuration) -> Result<Self> {
        let (scheme, authority) = prefix.split_once("://").unwrap_or((prefix, ""));
        let class = settings.get(&format!("fs.{scheme}.impl")).unwrap_or_default();
        // ViewFileSystemOverloadScheme and ViewDistributedFileSystem mount under hdfs://.
        if scheme != "viewfs" && !class.contains(".View") {
            return Ok(Self::default());
        }
        let table = authority.split(':').next().unwrap_or(authority);
        let link_prefix = format!("fs.viewfs.mounttable.{table}.link");
        let mut points = Vec::new();
        for (name, target) in settings.iter() {
            let Some(kind) = name.strip_prefix(&link_prefix) else { continue };
            let point = kind.strip_prefix('.');
            ensure!(
                scheme == "viewfs"
                    && (point.is_some() || kind == "Fallback")
                    && !target.contains("${"),
                "only Hadoop's own client follows the link {name:?}; use --runner hadoop"
            );
            points.extend(point.map(PathBuf::from));
        }
        Ok(Self(points))
    }

    /// The names in `directory` that are mount points or lead to one.
    pub(crate) fn names_in(&self, directory: &Path) -> BTreeSet<&OsStr> {
        self.0
            .iter()
            .filter_map(|point| point.strip_prefix(directory).ok()?.iter().next())
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `entries` are a mount table's, each with its target after `=` if that matters.
    fn mounts(prefix: &str, entries: &[&str]) -> Result<Mounts> {
        let setting = |entry: &&str| {
            let (name, target) = entry.split_once('=').unwrap_or((entry, "hdfs://nn/x"));
            (format!("fs.viewfs.mounttable.{name}"), target.to_owned())
        };
        let class = "org.apache.hadoop.hdfs.ViewDistributedFileSystem";
        let settings = entries.iter().map(setting).chain([("fs.hdfs.impl".into(), class.into())]);
        let no_files = tempfile::tempdir()?;
        let directory = no_files.path().display().to_string();
        Mounts::of(prefix, &Configuration::new(Some(directory), Some(settings.collect())).unwrap())
    }

    #[test]
    fn a_directory_holds_the_first_step_to_each_mount_below_it() {
        let entries =
            ["lake.link./d/2018", "lake.link./d/old/2017/", "lake.link./data", "sea.link./d/x"];
        let mounts = mounts("viewfs://lake", &entries).unwrap();
        let names = |path: &str| Vec::from_iter(mounts.names_in(path.as_ref()));
        assert_eq!(names("/"), ["d", "data"]);
        assert_eq!(names("/d"), ["2018", "old"]);
        assert!(names("/d/2018").is_empty());
    }

    #[test]
    fn links_that_the_client_would_ignore_are_refused() {
        assert!(mounts("viewfs://lake", &["lake.linkFallback", "lake.homedir"]).is_ok());
        for link in ["lake.linkRegex.^/d/(.*)", "lake.linkMergeSlash", "lake.link./d=${nn}/d"] {
            assert!(mounts("viewfs://lake", &[link]).is_err(), "{link}");
        }
        assert!(mounts("hdfs://lake", &["lake.link./d"]).is_err());
        assert!(mounts("hdfs://nn:8020", &["lake.link./d"]).is_ok());
    }
}

//! HDFS behind the storage interface, with no Java.

mod blocks;
mod configuration;
mod file_system;
mod mounts;
mod site;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::sync::{Arc, Mutex, PoisonError};

use mrjoin_rows::strings::printable;
use mrjoin_rows::{Context, Result, bail};

use self::file_system::Hdfs;
use crate::Location;
use crate::url::Url;

pub use configuration::{find_on_path, setting, site_properties, use_job_configuration};
pub use site::Property;

/// The place that a local path, or a `file:`, `hdfs:` or `viewfs:` URL, names.
pub fn locate(path: &OsStr) -> Result<Location> {
    let Some(url) = path.to_str().and_then(Url::parse) else { return Ok(Location::local(path)) };
    let shown = printable(path.as_encoded_bytes());
    match url.scheme.as_str() {
        "file" if matches!(url.authority.as_str(), "" | "localhost") => {
            Ok(Location::local(url.path))
        }
        "file" => bail!("{shown} names a host; write file:///path for a local file"),
        "hdfs" | "viewfs" => {
            let file_system = connect(&url).with_context(|| format!("cannot reach {shown}"))?;
            Ok(Location::new(file_system, url.path))
        }
        scheme => bail!("cannot reach {shown}: only --runner hadoop can use {scheme}:// paths"),
    }
}

/// One client for each cluster, however many paths name it.
fn connect(url: &Url) -> Result<Arc<Hdfs>> {
    static CLIENTS: Mutex<BTreeMap<String, Arc<Hdfs>>> = Mutex::new(BTreeMap::new());
    let prefix = if url.authority.is_empty() { default_prefix(&url.scheme)? } else { url.prefix() };
    let mut clients = CLIENTS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(client) = clients.get(&prefix) {
        return Ok(Arc::clone(client));
    }
    let client = Arc::new(Hdfs::connect(prefix.clone())?);
    clients.insert(prefix, Arc::clone(&client));
    Ok(client)
}

/// The file system that Hadoop's configuration names as its default, if it names one.
pub fn default_file_system() -> Result<Option<Url>> {
    let name = setting("fs.defaultFS")?.or(setting("fs.default.name")?);
    Ok(name.and_then(Url::parse))
}

fn default_prefix(scheme: &str) -> Result<String> {
    match default_file_system()? {
        Some(default) if default.scheme == scheme => Ok(default.prefix()),
        _ => bail!(
            "it names no NameNode and fs.defaultFS is not set to one; write \
             {scheme}://HOST:PORT/path or set HADOOP_CONF_DIR"
        ),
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

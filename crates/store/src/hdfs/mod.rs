//! HDFS and ViewFS through a native client, with no Java.

mod blocks;
mod configuration;
mod error;
mod mounts;
mod site;
mod store;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use mrjoin_rows::pipeline::lock;
use mrjoin_rows::{Result, bail};

use self::store::HdfsStore;
use crate::Store;
use crate::url::Url;

pub use configuration::{setting, site_properties, use_job_configuration};
pub use site::Property;

/// The store of an `hdfs:` or `viewfs:` URL. A cluster has one client, however many paths name it.
pub(crate) fn connect(url: &Url) -> Result<Arc<dyn Store>> {
    static CLIENTS: Mutex<BTreeMap<String, Arc<dyn Store>>> = Mutex::new(BTreeMap::new());
    let prefix = if url.authority.is_empty() { default_prefix(&url.scheme)? } else { url.prefix() };
    let mut clients = lock(&CLIENTS);
    if let Some(client) = clients.get(&prefix) {
        return Ok(Arc::clone(client));
    }
    let client: Arc<dyn Store> = Arc::new(HdfsStore::connect(prefix.clone())?);
    clients.insert(prefix, Arc::clone(&client));
    Ok(client)
}

/// The cluster that a URL without a host means, as in `hdfs:///path`.
fn default_prefix(scheme: &str) -> Result<String> {
    let default = setting("fs.defaultFS")?.or(setting("fs.default.name")?);
    match default.and_then(Url::parse) {
        Some(default) if default.scheme == scheme => Ok(default.prefix()),
        _ => bail!(
            "it names no NameNode and fs.defaultFS is not set to one; write \
             {scheme}://HOST:PORT/path or set HADOOP_CONF_DIR"
        ),
    }
}

//! Hadoop's settings, found where its own clients find them.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::sync::OnceLock;

use hadoop_native::config::Configuration;
use mrjoin_rows::{Context, Result};

use super::site::{self, Property};
use crate::hadoop::configuration_directory;

struct Loaded {
    properties: Vec<Property>,
    configuration: Configuration,
}

static LOADED: OnceLock<Loaded> = OnceLock::new();

fn loaded() -> Result<&'static Loaded> {
    match LOADED.get() {
        Some(loaded) => Ok(loaded),
        None => load(configuration_directory().as_deref()),
    }
}

fn load(directory: Option<&Path>) -> Result<&'static Loaded> {
    const FAILURE: &str = "cannot read Hadoop's configuration";
    let properties = directory.map(site::read).transpose().context(FAILURE)?.unwrap_or_default();
    // The last value wins, unless an earlier one is final.
    let finals = properties.iter().rev().filter(|property| property.is_final);
    let values = properties.iter().chain(finals).map(|it| (it.name.clone(), it.value.clone()));
    let directory = directory.map(|directory| directory.to_string_lossy().into_owned());
    let configuration = Configuration::new(directory, Some(values.collect())).context(FAILURE)?;
    Ok(LOADED.get_or_init(|| Loaded { properties, configuration }))
}

pub(crate) fn configuration() -> Result<&'static Configuration> {
    Ok(&loaded()?.configuration)
}

/// Everything in the `*-site.xml` files, under the names that it has there.
pub fn site_properties() -> Result<&'static [Property]> {
    Ok(&loaded()?.properties)
}

/// A setting from the `*-site.xml` files. Hadoop's built-in defaults are not known here.
pub fn setting(name: &str) -> Result<Option<&'static str>> {
    Ok(configuration()?.get(name).map(str::trim))
}

/// Makes a task use its job's settings, which hold the submitter's name services and every `-D`.
/// It has no effect once a setting has been read.
pub fn use_job_configuration(job_xml: &Path) -> Result<()> {
    // The parser reads only files with the usual names.
    let directory = tempfile::tempdir().context("cannot make a temporary directory")?;
    symlink(job_xml.canonicalize()?, directory.path().join("core-site.xml"))?;
    load(Some(directory.path())).map(drop)
}

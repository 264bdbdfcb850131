//! Hadoop's settings, found where its own clients find them.

use std::env;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use hadoop_native::config::Configuration;
use mrjoin_rows::{Context, Result};

use super::site::{self, Property};

struct Loaded {
    properties: Vec<Property>,
    configuration: Configuration,
}

static LOADED: OnceLock<Loaded> = OnceLock::new();

fn loaded() -> Result<&'static Loaded> {
    match LOADED.get() {
        Some(loaded) => Ok(loaded),
        None => load(directory().as_deref()),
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

fn directory() -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let beside_command =
        || Some(find_on_path("hadoop")?.canonicalize().ok()?.parent()?.parent()?.into());
    variable("HADOOP_CONF_DIR").or_else(|| {
        let home: Option<PathBuf> = variable("HADOOP_HOME").or_else(beside_command);
        let candidates = home.map(|home| home.join("etc/hadoop")).into_iter();
        candidates.chain(["/etc/hadoop/conf".into()]).find(|directory| directory.is_dir())
    })
}

/// The first file of this name in a directory of `PATH`.
pub fn find_on_path(command: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    env::split_paths(&path).map(|directory| directory.join(command)).find(|file| file.is_file())
}

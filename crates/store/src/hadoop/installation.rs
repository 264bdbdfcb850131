//! Where `hadoop`, its sister commands, the streaming jar and the configuration are.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use mrjoin_rows::{Context, Result, ensure};

use crate::environment::{files_on_path, variable};

const JAR_VARIABLE: &str = "HADOOP_STREAMING_JAR";

/// Where Apache's tarball and the vendors' packages keep the jar, from the installation's top.
const JAR_FOLDERS: [&str; 5] = [
    "share/hadoop/tools/lib",
    ".",
    "../hadoop-mapreduce",
    "lib/hadoop-mapreduce",
    "libexec/share/hadoop/tools/lib",
];

#[derive(Clone, Debug)]
pub struct Installation {
    pub hadoop: PathBuf,
}

/// The directory of the `*-site.xml` files, found as the `hadoop` command finds it.
pub(crate) fn configuration_directory() -> Option<PathBuf> {
    if let Some(directory) = variable("HADOOP_CONF_DIR") {
        return Some(directory);
    }
    let home = variable("HADOOP_HOME").or_else(|| home_of(&files_on_path("hadoop").next()?));
    let candidates = [home.map(|home| home.join("etc/hadoop")), Some("/etc/hadoop/conf".into())];
    candidates.into_iter().flatten().find(|directory| directory.is_dir())
}

/// The top of the installation whose `bin` holds this command, which is often reached by a link.
fn home_of(command: &Path) -> Option<PathBuf> {
    Some(command.canonicalize().ok()?.parent()?.parent()?.to_owned())
}

impl Installation {
    pub fn find() -> Result<Self> {
        let in_home = variable("HADOOP_HOME").map(|home| home.join("bin/hadoop"));
        let hadoop =
            in_home.filter(|hadoop| hadoop.is_file()).or_else(|| files_on_path("hadoop").next());
        let hadoop = hadoop.context(
            "cannot find `hadoop`: put it on PATH or set HADOOP_HOME (--runner sort needs no Hadoop)",
        )?;
        Ok(Self { hadoop })
    }

    pub fn streaming_jar(&self) -> Result<PathBuf> {
        if let Some(jar) = variable(JAR_VARIABLE) {
            ensure!(jar.is_file(), "{JAR_VARIABLE} names {jar:?}, which is not a file");
            return Ok(jar);
        }
        let homes =
            [variable("HADOOP_HOME"), variable("HADOOP_MAPRED_HOME"), home_of(&self.hadoop)];
        let mut folders =
            homes.iter().flatten().flat_map(|home| JAR_FOLDERS.map(|folder| home.join(folder)));
        folders.find_map(|folder| jar_in(&folder)).with_context(|| {
            format!("cannot find hadoop-streaming*.jar near {:?}: set {JAR_VARIABLE}", self.hadoop)
        })
    }

    /// `hadoop`, `yarn` or `mapred`, with nothing on its stdin.
    pub fn command(&self, name: &str) -> Command {
        let sister = self.hadoop.with_file_name(name);
        let mut command = Command::new(if sister.is_file() { sister } else { name.into() });
        // In any other locale Java turns the non-ASCII characters of its arguments into `?`.
        let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(variable);
        let locale = locale.unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        if !locale.ends_with("utf-8") && !locale.ends_with("utf8") {
            command.env("LC_ALL", "C.UTF-8");
        }
        command.stdin(Stdio::null());
        command
    }
}

fn jar_in(folder: &Path) -> Option<PathBuf> {
    let names = fs::read_dir(folder).ok()?.flatten().map(|entry| entry.file_name());
    let is_jar = |name: &String| {
        name.starts_with("hadoop-streaming")
            && name.ends_with(".jar")
            && !["sources", "test"].iter().any(|variant| name.contains(variant))
    };
    Some(folder.join(names.filter_map(|name| name.into_string().ok()).filter(is_jar).max()?))
}

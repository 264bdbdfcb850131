//! Where a plan keeps its files.

use std::env;
use std::path::PathBuf;

use mrjoin_plan::query::Runner;
use mrjoin_rows::{Result, bail, ensure};
use mrjoin_store::url::Url;
use mrjoin_store::{Access, InputFile, Location, locate_with_fallback, through_shell};

use super::options::JobOptions;
use super::step::{PROGRAM, is_shippable};

/// Lets a machine submit binaries that were built for the nodes.
const BINARIES_VARIABLE: &str = "MRJOIN_TASK_BINARIES";

pub(crate) struct Places {
    /// On this machine, for the files that are shipped.
    pub local: Location,
    /// For files that tasks open. If it is not local, neither can any input or output be.
    pub shared: Location,
    /// The last job's output.
    pub target: Location,
}

impl Places {
    /// The last job writes to `output` itself if the tasks can reach that.
    pub(crate) fn new(local: Location, shared: Location, output: Option<&Location>) -> Self {
        let target = match output {
            Some(output) if shared.is_local() || !output.is_local() => output.clone(),
            _ => shared.join("output"),
        };
        Self { local, shared, target }
    }

    /// The file in which the first task to fail says why, unless writing it would take a JVM.
    pub(crate) fn last_words(&self) -> Option<Location> {
        self.shared.capabilities().native_client.then(|| self.shared.join("failure"))
    }
}

/// The directory in which to make [`Places::local`].
pub(crate) fn shipping_parent(preferred: &Location) -> Location {
    if is_shippable(preferred) { preferred.clone() } else { Location::local("/tmp") }
}

/// The directory in which to make [`Places::shared`], unless tasks can see this machine's files.
pub(crate) fn remote_parent(
    files: &[InputFile],
    options: &JobOptions,
    output: Option<&Location>,
) -> Result<Option<Location>> {
    if options.runner == Runner::Sort {
        let remote =
            files.iter().map(|input| &input.location).chain(output).find(|it| !it.is_local());
        if let Some(remote) = remote {
            bail!("--runner sort takes only local files, not {remote}");
        }
        return Ok(None);
    }
    let output = output.filter(|output| !output.is_local());
    if let Some(output) = output.filter(|output| output.capabilities().native_client) {
        return Ok(Some(output.parent()));
    }
    let default =
        options.setting("fs.defaultFS").and_then(Url::parse).filter(|url| url.scheme != "file");
    if let Some(default) = default {
        // What keeps the native client from writing the output, such as XOR parity, may hold here.
        let scheme = format!("{}:", default.scheme);
        if output.is_some_and(|output| output.store.url_prefix().starts_with(&scheme)) {
            return Ok(Some(through_shell(default)?.with_path("/tmp")));
        }
        return locate_with_fallback(format!("{}/tmp/x", default.prefix()).as_ref(), Access::Look)
            .map(|it| Some(it.parent()));
    }
    let input = files.iter().find(|input| !input.location.is_local());
    Ok(output.map(Location::parent).or(input.map(|input| input.location.with_path("/tmp"))))
}

/// The program that the tasks run, as it is to be shipped.
pub(crate) fn task_program(options: &JobOptions) -> Result<Location> {
    let path = match env::var_os(BINARIES_VARIABLE) {
        Some(directory) => PathBuf::from(directory).join(PROGRAM),
        None => options.program.clone(),
    };
    ensure!(
        path.is_file(),
        "cannot find {path:?} to ship; set {BINARIES_VARIABLE} to the folder that holds {PROGRAM}"
    );
    Ok(Location::local(path))
}

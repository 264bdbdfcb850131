//! Shipped files, and the search for a task's program. As on a cluster, a task starts in a
//! directory that holds only links to read-only copies of what the job shipped.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};

use mrjoin_rows::{Context, Error, Result, bail, ensure, error, ok};
use mrjoin_store::files_on_path;
use rustix::fs::{Access, access};

use super::paths;
use super::process::{Processes, SUCCESS};
use super::program::Program;
use super::refusals::{NEEDS_JAVA, refusal};
use crate::args::{Shipped, StreamingJob, split_command};

pub struct ShippedFiles {
    /// A link's name, and the copy that it leads to.
    links: BTreeMap<OsString, PathBuf>,
    /// The real paths of what `-file` named.
    packaged: Vec<PathBuf>,
}

impl ShippedFiles {
    /// Copies the job's files into `cache`, each into a directory of its own.
    pub fn gather(
        job: &StreamingJob,
        cache: &Path,
        links_programs: bool,
        processes: &Processes,
    ) -> Result<Self> {
        let mut shipped = Self { links: BTreeMap::new(), packaged: Vec::new() };
        let mut wanted = Vec::new();
        for (list, unpack) in [(&job.files, false), (&job.archives, true)] {
            for Shipped { uri, link } in list {
                wanted.push((paths::local_uri(uri)?, link.as_deref(), unpack));
            }
        }
        for file in &job.packaged_files {
            let source = paths::local(file)?;
            shipped.packaged.extend(fs::canonicalize(&source));
            wanted.push((source, None, false));
        }

        let mut sources = BTreeMap::new();
        for (number, (source, link, unpack)) in wanted.iter().enumerate() {
            let own_name = source.file_name().context("cannot ship the root directory")?;
            let link = link.map_or(own_name, AsRef::as_ref);
            let mut parts = Path::new(link).components();
            ensure!(
                matches!((parts.next(), parts.next()), (Some(Component::Normal(_)), None)),
                "the name after # must be a plain file name, not {link:?}"
            );
            match sources.insert(link, source) {
                Some(earlier) if earlier == source => continue,
                Some(earlier) => bail!(
                    "{earlier:?} and {source:?} are both shipped as {link:?}; rename one with #NAME"
                ),
                None => {}
            }
            if links_programs && !unpack && is_program(source) {
                shipped.links.insert(link.into(), std::path::absolute(source)?);
                continue;
            }
            let folder = cache.join(format!("shipped-{number}"));
            let copy = folder.join(own_name);
            let ship = || {
                fs::create_dir(&folder)?;
                if *unpack {
                    extract(source, &copy, processes)?
                } else {
                    copy_tree(source, &copy)?
                }
                ok(make_read_only(&copy)?)
            };
            ship().with_context(|| format!("cannot ship {source:?}"))?;
            shipped.links.insert(link.into(), copy);
        }
        Ok(shipped)
    }

    pub fn link_into(&self, directory: &Path) -> io::Result<()> {
        for (name, copy) in &self.links {
            symlink(copy, directory.join(name))?;
        }
        Ok(())
    }

    /// Finds a command's program: by its absolute path, among the shipped files, or on `PATH`.
    /// A shipped program's path is relative to the task's directory.
    pub fn program(&self, option: &str, command: &str) -> Result<Program> {
        let words = split_command(command);
        let (&name, args) = words.split_first().with_context(|| format!("{option} is empty"))?;
        let mut path = Path::new(name);
        if fs::canonicalize(path).is_ok_and(|real| self.packaged.contains(&real)) {
            path = path.file_name().map_or(path, Path::new);
        }
        let found = if path.is_absolute() {
            path.is_file().then(|| path.into())
        } else if self.holds(path) {
            Some(path.into())
        } else {
            // A relative directory in `PATH` would mean another place once the task has started.
            files_on_path(path).find(|file| file.is_absolute())
        };
        let Some(path) = found else { return Err(not_found(option, name)) };
        Ok(Program { name: name.into(), path, args: args.iter().map(|&arg| arg.into()).collect() })
    }

    fn holds(&self, path: &Path) -> bool {
        let mut parts = path.strip_prefix(".").unwrap_or(path).iter();
        let copy = parts.next().and_then(|link| self.links.get(link));
        copy.is_some_and(|copy| parts.fold(copy.clone(), |path, part| path.join(part)).is_file())
    }
}

fn not_found(option: &str, name: &str) -> Error {
    let is_class = !name.contains('/')
        && name
            .rsplit_once('.')
            .is_some_and(|(_, last)| last.len() > 1 && last.starts_with(char::is_uppercase));
    if Path::new(name).is_file() {
        error!(
            "{option} {name:?} is not in a task's directory: ship it with -files, \
             and call it by its file name alone"
        )
    } else if is_class {
        refusal(format_args!("the Java class in {option} {name:?}"), NEEDS_JAVA)
    } else {
        error!("{option} {name:?} is neither shipped with -files nor on PATH")
    }
}

fn is_program(path: &Path) -> bool {
    path.is_file() && access(path, Access::EXEC_OK).is_ok()
}

fn copy_tree(source: &Path, copy: &Path) -> Result<()> {
    if !source.is_dir() {
        fs::copy(source, copy)?;
        return Ok(());
    }
    ensure!(!copy.starts_with(fs::canonicalize(source)?), "it holds the temporary directory");
    fs::create_dir(copy)?;
    for entry in fs::read_dir(source)? {
        let name = entry?.file_name();
        copy_tree(&source.join(&name), &copy.join(&name))?;
    }
    Ok(())
}

fn extract(archive: &Path, directory: &Path, processes: &Processes) -> Result<()> {
    let name = archive.to_string_lossy().to_ascii_lowercase();
    let is_any = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    let (tool, flags) = if is_any(&[".zip", ".jar"]) {
        ("unzip", "-q")
    } else if is_any(&[".tar", ".tgz", ".tar.gz"]) {
        ("tar", "-xf")
    } else {
        bail!("an archive's name must end in .zip, .jar, .tar, .tgz or .tar.gz");
    };
    fs::create_dir(directory)?;
    let mut command = Command::new(tool);
    command.arg(flags).arg(archive).current_dir(directory);
    command.stdin(Stdio::null()).stdout(Stdio::null());
    let exit = processes.spawn(command).with_context(|| format!("cannot start {tool}"))?.wait()?;
    ensure!(exit == SUCCESS, "{tool} {exit}");
    Ok(())
}

/// Makes files executable and read-only. Directories stay writable, so that they can be removed.
fn make_read_only(path: &Path) -> io::Result<()> {
    let kind = fs::symlink_metadata(path)?.file_type();
    if kind.is_dir() {
        fs::set_permissions(path, Permissions::from_mode(0o700))?;
        for entry in fs::read_dir(path)? {
            make_read_only(&entry?.path())?;
        }
    } else if kind.is_file() {
        fs::set_permissions(path, Permissions::from_mode(0o500))?;
    }
    Ok(())
}

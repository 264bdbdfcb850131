//! Globs and hidden names. A pattern is matched against a store one component at a time.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use globset::GlobBuilder;
use mrjoin_rows::strings::printable;
use mrjoin_rows::{Context, Result, bail, ensure, error};

use crate::unfinished::{UnfinishedJobs, name_when_copied};
use crate::{Entries, FileKind, Location, Status};

/// What a glob matches by Hadoop's rules, in which `**` is `*`. Directories are left as they are.
pub fn hadoop_glob(pattern: &Location) -> Result<Vec<(Location, Status)>> {
    Globber { uses_hadoop_rules: true, jobs: &mut UnfinishedJobs::default() }.matches(pattern)
}

/// Whether `text` has a wildcard or an alternative.
pub fn is_glob(text: &str) -> bool {
    text.contains(['*', '?', '[', '{'])
}

/// The path as a glob that matches only itself.
pub fn escape_glob(path: &str) -> String {
    let mut glob = String::with_capacity(path.len());
    for character in path.chars() {
        if "\\*?[]{}".contains(character) {
            glob.push('\\');
        }
        glob.push(character);
    }
    glob
}

/// The path that a pattern without wildcards matches: each backslash escapes what follows it.
pub fn unescape_glob(pattern: &str) -> String {
    let pieces: Vec<_> = pattern.split(r"\\").map(|piece| piece.replace('\\', "")).collect();
    pieces.join(r"\")
}

/// Whether Hadoop leaves a file or directory of this name out of a job's input.
pub fn is_hidden_from_hadoop(name: &OsStr) -> bool {
    matches!(name.as_encoded_bytes(), [b'_' | b'.', ..])
}

/// Whether our own listings leave a name out. They follow Spark, which differs from Hadoop only in
/// reading a partition such as `_c0=1`.
pub(crate) fn is_hidden(name: &OsStr) -> bool {
    let bytes = name.as_encoded_bytes();
    let is_partition = bytes.starts_with(b"_") && bytes.contains(&b'=');
    is_hidden_from_hadoop(name) && !is_partition
}

/// A place that matches a pattern so far, with its status if a listing gave one.
type Candidate = (Location, Option<Status>);

pub(crate) struct Globber<'a> {
    /// Without them, `**` is any number of directories, as with bash's `globstar`, and a file that
    /// is being copied matches by the name that it will have.
    pub uses_hadoop_rules: bool,
    pub jobs: &'a mut UnfinishedJobs,
}

impl Globber<'_> {
    pub fn matches(&mut self, pattern: &Location) -> Result<Vec<(Location, Status)>> {
        let Some(text) = pattern.path.to_str().filter(|text| is_glob(text)) else {
            bail!("cannot read {pattern}: no such file or directory");
        };
        let mut matches = Vec::new();
        for alternative in alternatives(text) {
            let mut found = vec![(pattern.with_path(""), None)];
            for component in Path::new(&alternative).components() {
                let next = if component.as_os_str() == "**" && !self.uses_hadoop_rules {
                    self.all_directories(found)
                } else {
                    self.descend(found, component)
                };
                found = next.with_context(|| format!("cannot expand {pattern}"))?;
            }
            for (location, listed) in found {
                let location = or_current(&location);
                let status = if listed.is_some() { listed } else { location.stat()? };
                matches.extend(status.map(|status| (location, status)));
            }
        }
        ensure!(!matches.is_empty(), "no file matches {pattern}");
        Ok(matches)
    }

    /// The children of `parents` that match one component of a pattern.
    fn descend(&mut self, parents: Vec<Candidate>, component: Component) -> Result<Vec<Candidate>> {
        let pattern = component.as_os_str().to_string_lossy();
        if !pattern.contains(['*', '?', '[', '\\']) {
            return Ok(parents.iter().map(|(parent, _)| (parent.join(component), None)).collect());
        }
        // The whole error would repeat the pattern, control characters and all.
        let glob = GlobBuilder::new(&pattern).backslash_escape(true).build();
        let matcher =
            glob.map_err(|error| error!(printable(error.kind().to_string())))?.compile_matcher();
        let wants_hidden = pattern.starts_with(['_', '.']);
        let mut children = Vec::new();
        for parent in parents {
            for (name, status) in self.entries(&parent)?.unwrap_or_default() {
                let will_match = !self.uses_hadoop_rules
                    && name_when_copied(&name).is_some_and(|name| matcher.is_match(name));
                let is_match = will_match || matcher.is_match(&name);
                if is_match && (wants_hidden || !is_hidden(&name)) {
                    let child = parent.0.join(name);
                    ensure!(status.is_some(), "{child} is a link that leads nowhere");
                    children.push((child, status));
                }
            }
        }
        Ok(children)
    }

    /// The directories among `roots`, and all that are below them.
    fn all_directories(&mut self, roots: Vec<Candidate>) -> Result<Vec<Candidate>> {
        let (mut visited, mut found) = (Visited::default(), Vec::new());
        for root in roots {
            self.add_directories(root, &mut visited, &mut found)?;
        }
        Ok(found)
    }

    fn add_directories(
        &mut self,
        root: Candidate,
        visited: &mut Visited,
        found: &mut Vec<Candidate>,
    ) -> Result<()> {
        let Some(entries) = self.entries(&root)? else { return Ok(()) };
        if !visited.enter(&or_current(&root.0))? {
            return Ok(());
        }
        for (name, status) in entries {
            if status.is_some_and(|it| it.kind == FileKind::Directory) && !is_hidden(&name) {
                self.add_directories((root.0.join(name), status), visited, found)?;
            }
        }
        visited.leave();
        found.push(root);
        Ok(())
    }

    /// `None` unless the candidate is a directory.
    fn entries(&mut self, (location, listed): &Candidate) -> Result<Option<Entries>> {
        let directory = or_current(location);
        let status = if listed.is_some() { *listed } else { directory.stat()? };
        if status.is_none_or(|status| status.kind != FileKind::Directory) {
            return Ok(None);
        }
        self.jobs.list(&directory).map(Some)
    }
}

/// A relative pattern starts from the empty path, so that its matches have no `./` in front.
fn or_current(location: &Location) -> Location {
    if location.path.as_os_str().is_empty() { location.with_path(".") } else { location.clone() }
}

/// Keeps a walk that follows links from seeing a directory twice, or climbing out of its root.
#[derive(Default)]
pub(crate) struct Visited {
    all: BTreeSet<PathBuf>,
    /// The directories that the walk is in, outermost first, with their links followed.
    open: Vec<PathBuf>,
}

impl Visited {
    /// Whether to walk `directory`. If so, [`leave`](Self::leave) must follow.
    pub fn enter(&mut self, directory: &Location) -> Result<bool> {
        let resolved = directory.resolve()?.path;
        let leads_back = self.open.iter().any(|open| open.starts_with(&resolved));
        if leads_back || !self.all.insert(resolved.clone()) {
            return Ok(false);
        }
        self.open.push(resolved);
        Ok(true)
    }

    pub fn leave(&mut self) {
        self.open.pop();
    }
}

/// Multiplies out `{a,b}`. Hadoop lets an alternative hold a `/`, so this precedes the walk.
fn alternatives(pattern: &str) -> Vec<String> {
    let mut depth = 0;
    // The positions of the first outermost `{`, of its own commas, and at last of its `}`.
    let mut marks = Vec::new();
    let mut bytes = pattern.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match (byte, depth) {
            (b'\\', _) => {
                bytes.next();
            }
            (b'{', 0) => {
                depth = 1;
                marks.push(at);
            }
            (b'{', _) => depth += 1,
            (b',', 1) => marks.push(at),
            (b'}', 1) => {
                marks.push(at);
                let (before, after) = (&pattern[..marks[0]], &pattern[at + 1..]);
                let choices = marks.windows(2).map(|pair| &pattern[pair[0] + 1..pair[1]]);
                return choices
                    .flat_map(|choice| alternatives(&format!("{before}{choice}{after}")))
                    .collect();
            }
            (b'}', 2..) => depth -= 1,
            _ => {}
        }
    }
    vec![pattern.to_owned()]
}

//! Matches a pattern against a file system, one component at a time.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::{Component, Path, PathBuf};

use globset::GlobBuilder;
use mrjoin_rows::strings::printable;
use mrjoin_rows::{Context, Result, bail, ensure, error};

use crate::unfinished::{UnfinishedJobs, name_when_copied};
use crate::{Kind, Location, Status};

/// What a glob matches by Hadoop's rules, in which `**` is `*`. Directories are left as they are.
pub fn glob(pattern: &Location) -> Result<Vec<(Location, Status)>> {
    Globber { is_hadoops: true, jobs: &mut UnfinishedJobs::default() }.matches(pattern)
}

/// What a glob for an input matches. `**` is any number of directories, as with bash's `globstar`,
/// and a file that is being copied matches by the name that it will have.
pub(crate) fn input_glob(
    pattern: &Location,
    jobs: &mut UnfinishedJobs,
) -> Result<Vec<(Location, Status)>> {
    Globber { is_hadoops: false, jobs }.matches(pattern)
}

/// Spark's rule. With a `=`, a name such as `_c0=1` is that of a partition.
pub(crate) fn is_hidden(name: &OsStr) -> bool {
    match name.as_encoded_bytes() {
        [b'.', ..] => true,
        [b'_', rest @ ..] => !rest.contains(&b'='),
        _ => false,
    }
}

/// A place that matches a pattern so far, with its status if a listing gave one.
type Candidate = (Location, Option<Status>);

struct Globber<'a> {
    is_hadoops: bool,
    jobs: &'a mut UnfinishedJobs,
}

impl Globber<'_> {
    fn matches(&mut self, pattern: &Location) -> Result<Vec<(Location, Status)>> {
        let Some(text) = pattern.path.to_str().filter(|text| text.contains(['*', '?', '[', '{']))
        else {
            bail!("cannot read {pattern}: no such file or directory");
        };
        let mut matches = Vec::new();
        for alternative in alternatives(text) {
            let mut found = vec![(pattern.with_path(""), None)];
            for component in Path::new(&alternative).components() {
                let next = if component.as_os_str() == "**" && !self.is_hadoops {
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
                let final_name = name_when_copied(&name).filter(|_| !self.is_hadoops);
                let is_match = matcher.is_match(&name)
                    || final_name.is_some_and(|name| matcher.is_match(name));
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
            if status.is_some_and(|it| it.kind == Kind::Directory) && !is_hidden(&name) {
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
        if status.is_none_or(|status| status.kind != Kind::Directory) {
            return Ok(None);
        }
        self.jobs.list(&directory).map(Some)
    }
}

pub(crate) type Entries = Vec<(OsString, Option<Status>)>;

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
    let (mut depth, mut marks) = (0, Vec::new());
    let mut bytes = pattern.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match (byte, depth) {
            (b'\\', _) => drop(bytes.next()),
            (b'{', 0) => (depth, marks) = (1, vec![at]),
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

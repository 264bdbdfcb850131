//! From what a user typed to the files that it means.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use mrjoin_rows::{Context, Result, ensure};

use crate::glob::{Globber, Visited, is_hidden};
use crate::unfinished::{UnfinishedJobs, refuse_partial_copy};
use crate::{FileKind, InputFile, Location, SUCCESS_MARKER, Status};

/// The inputs that a file, `-`, pipe, directory or glob names, in name order. A directory stands
/// for the files at every depth below it.
///
/// The list is empty only for the finished output of a job that wrote no part.
pub fn expand(location: &Location) -> Result<Vec<InputFile>> {
    let mut walk = Walk::default();
    let matches = match location.stat()? {
        Some(status) if status.kind != FileKind::Directory => {
            refuse_partial_copy(location)?;
            return Ok(vec![InputFile::new(location.clone(), status)?]);
        }
        Some(status) => vec![(location.clone(), status)],
        None => Globber { uses_hadoop_rules: false, jobs: &mut walk.jobs }.matches(location)?,
    };
    for (found, status) in matches {
        walk.add(found, status)?;
    }
    ensure!(!walk.files.is_empty() || walk.saw_success, "{location} holds no files to read");

    let (mut inputs, mut seen) = (Vec::new(), BTreeSet::new());
    let mut real_directories = BTreeMap::new();
    for (path, status) in walk.files {
        let file = location.with_path(path);
        let directory = file.parent();
        refuse_partial_copy(&file)?;
        if !real_directories.contains_key(&directory.path) {
            walk.jobs.refuse_files_in(&directory)?;
            real_directories.insert(directory.path.clone(), directory.resolve()?.path);
        }
        // A glob can reach one file both by its own directory and by a link to that.
        let name = file.path.file_name().unwrap_or_default();
        if seen.insert(real_directories[&directory.path].join(name)) {
            inputs.push(InputFile::new(file, status)?);
        }
    }
    Ok(inputs)
}

#[derive(Default)]
struct Walk {
    files: BTreeMap<PathBuf, Status>,
    visited: Visited,
    jobs: UnfinishedJobs,
    saw_success: bool,
}

impl Walk {
    fn add(&mut self, location: Location, status: Status) -> Result<()> {
        if status.kind != FileKind::Directory {
            self.files.insert(location.path, status);
            return Ok(());
        }
        if !self.visited.enter(&location)? {
            return Ok(());
        }
        let entries = self.jobs.list(&location)?;
        self.jobs.refuse_files_in(&location)?;
        for (name, status) in entries {
            self.saw_success |= name == SUCCESS_MARKER;
            if !is_hidden(&name) {
                let entry = location.join(name);
                let status =
                    status.with_context(|| format!("{entry} is a link that leads nowhere"))?;
                self.add(entry, status)?;
            }
        }
        self.visited.leave();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn expanded(files: &[&str], pattern: &str) -> Result<Vec<String>> {
        let folder = tempfile::tempdir()?;
        for file in files {
            let path = folder.path().join(file);
            fs::create_dir_all(path.parent().unwrap())?;
            fs::write(path, "1,a\n")?;
        }
        let inputs = expand(&Location::local(folder.path().join(pattern)))?;
        let name = |input: &InputFile| {
            input.location.path.strip_prefix(folder.path()).unwrap().display().to_string()
        };
        Ok(inputs.iter().map(name).collect())
    }

    #[test]
    fn a_directory_gives_its_visible_files_in_name_order() {
        let files = ["d/part-1", "d/part-0", "d/_SUCCESS", "d/.part-0.crc", "d/_rejects/part-0"];
        assert_eq!(expanded(&files, "d").unwrap(), ["d/part-0", "d/part-1"]);
        assert_eq!(expanded(&files, "d/*").unwrap(), ["d/part-0", "d/part-1"]);
        assert!(expanded(&["d/_SUCCESS"], "d").unwrap().is_empty());
    }

    #[test]
    fn globs_have_nested_alternatives_and_name_each_file_once() {
        let files = ["2018/a.csv", "2018/b.csv", "2019/a.csv", "2020/a.csv"];
        let found = expanded(&files, "{2018/{a,?}.csv,20[1]9}").unwrap();
        assert_eq!(found, ["2018/a.csv", "2018/b.csv", "2019/a.csv"]);
    }

    #[test]
    fn a_literal_path_wins_over_a_glob() {
        assert_eq!(expanded(&["a[1]", "a1"], "a[1]").unwrap(), ["a[1]"]);
    }

    #[test]
    fn what_would_lose_rows_is_refused() {
        let refusal = |files, pattern| expanded(files, pattern).unwrap_err().to_string();
        assert!(refusal(&["a"], "b").contains("no such file"));
        assert!(refusal(&["a"], "b*").contains("no file matches"));
        assert!(refusal(&["d/a", "d/_temporary/0"], "d").contains("not finished"));
        assert!(refusal(&["d/.a"], "d").contains("holds no files"));
    }
}

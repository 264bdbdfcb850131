//! The steps of a commit, on local files that are watched, made to fail, or moved as S3 moves them.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{fs, mem};

use mrjoin_store::{
    Capabilities, FileWriter, Location, OutputDir, OutputFile, Reader, Status, Store, commit,
};

#[derive(Default)]
struct Watched {
    is_object_store: bool,
    /// `close` or `sync`.
    failing: &'static str,
    /// Another run writes this file just before ours is moved.
    rival: Mutex<Option<PathBuf>>,
    events: Mutex<Vec<String>>,
}

fn local() -> Arc<dyn Store> {
    Location::local("").store
}

impl Watched {
    fn note(&self, event: &str) {
        self.events.lock().unwrap().push(event.to_owned());
    }

    fn take_events(&self) -> Vec<String> {
        mem::take(&mut self.events.lock().unwrap())
    }

    /// Notes each file that enters or leaves the directory `out`.
    fn move_object(&self, from: &Path, to: &Path) -> io::Result<()> {
        for (path, verb) in [(from, "take"), (to, "put")] {
            if path.parent().unwrap().ends_with("out") {
                self.note(&format!("{verb} {}", path.file_name().unwrap().display()));
            }
        }
        fs::rename(from, to)
    }
}

struct Unclosable;

impl Write for Unclosable {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl FileWriter for Unclosable {
    fn close(self: Box<Self>) -> io::Result<()> {
        Err(io::Error::other("close failed"))
    }
}

impl Store for Watched {
    fn url_prefix(&self) -> &str {
        ""
    }

    fn stat(&self, path: &Path) -> io::Result<Option<Status>> {
        local().stat(path)
    }

    fn list(&self, path: &Path) -> io::Result<Vec<(OsString, Option<Status>)>> {
        local().list(path)
    }

    fn open(&self, path: &Path, offset: u64) -> io::Result<Reader> {
        local().open(path, offset)
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn FileWriter>> {
        if self.failing == "close" { Ok(Box::new(Unclosable)) } else { local().create(path) }
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        local().create_dir(path)
    }

    fn create_private_dir(&self, path: &Path) -> io::Result<()> {
        local().create_private_dir(path)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        if let Some(rival) = self.rival.lock().unwrap().take() {
            fs::create_dir_all(rival.parent().unwrap())?;
            fs::write(rival, "rival")?;
        }
        if !self.is_object_store {
            self.note("rename");
            return local().rename(from, to);
        }
        if from.is_file() {
            return self.move_object(from, to);
        }
        let to = if to.is_dir() { to.join(from.file_name().unwrap()) } else { to.to_owned() };
        fs::create_dir(&to)?;
        for (name, _) in Location::local(from).list().unwrap() {
            self.move_object(&from.join(&name), &to.join(&name))?;
        }
        fs::remove_dir(from)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        local().remove(path)
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities { atomic_rename: !self.is_object_store, ..Capabilities::ALL }
    }

    fn sync(&self, path: &Path) -> io::Result<()> {
        self.note("sync");
        if self.failing == "sync" {
            Err(io::Error::other("sync failed"))
        } else {
            local().sync(path)
        }
    }

    fn sync_names(&self, directory: &Path) -> io::Result<()> {
        self.note("sync names");
        local().sync_names(directory)
    }
}

fn write_file(location: &Location, text: &str, overwrite: bool) -> mrjoin_rows::Result<()> {
    let mut file = OutputFile::create(location, overwrite)?;
    file.write_all(text.as_bytes())?;
    commit(Vec::from_iter(file.finish()?))
}

fn write_parts(location: &Location, text: &str, overwrite: bool) -> mrjoin_rows::Result<()> {
    let directory = OutputDir::create(location, overwrite)?;
    let mut part = directory.create_file("part-00000")?;
    part.write_all(text.as_bytes())?;
    part.finish()?;
    directory.commit()
}

type Writer = fn(&Location, &str, bool) -> mrjoin_rows::Result<()>;

/// Each kind of output, and the file that then has its rows.
const KINDS: [(Writer, &str); 2] = [(write_file, "out"), (write_parts, "out/part-00000")];

#[test]
fn only_an_output_that_replaces_another_is_synced_and_before_it_moves() {
    for (write, rows) in KINDS {
        let (folder, watched) = (tempfile::tempdir().unwrap(), Arc::new(Watched::default()));
        let out = Location::new(watched.clone(), folder.path().join("out"));
        write(&out, "old", true).unwrap();
        assert_eq!(watched.take_events(), ["rename"]);
        write(&out, "new", true).unwrap();
        assert_eq!(watched.take_events(), ["sync", "rename", "rename", "sync names"]);
        assert_eq!(fs::read(folder.path().join(rows)).unwrap(), b"new");
    }
}

#[test]
fn a_failed_close_or_sync_leaves_the_earlier_output() {
    for (write, rows) in KINDS {
        for failing in ["close", "sync"] {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("out");
            write(&Location::local(&path), "old", false).unwrap();
            let out = Location::new(Arc::new(Watched { failing, ..Watched::default() }), path);
            let error = write(&out, "new", true).unwrap_err();
            assert!(format!("{error}").contains(&format!("{failing} failed")), "{error}");
            assert_eq!(fs::read(folder.path().join(rows)).unwrap(), b"old");
            assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
        }
    }
}

#[test]
fn no_draft_moves_until_all_are_synced() {
    let folder = tempfile::tempdir().unwrap();
    let out = Location::local(folder.path().join("out"));
    write_file(&out, "old", false).unwrap();
    let failing = Arc::new(Watched { failing: "sync", ..Watched::default() });
    let side = Location::new(failing, folder.path().join("side"));
    let draft = |location| OutputFile::create(location, true).unwrap().finish().unwrap().unwrap();
    assert!(commit(vec![draft(&out), draft(&side)]).is_err());
    assert_eq!(out.read().unwrap(), b"old");
}

#[test]
fn a_name_that_is_taken_at_the_last_moment_needs_overwrite() {
    for (write, rows) in KINDS {
        for (overwrite, kept) in [(false, "rival"), (true, "ours")] {
            let folder = tempfile::tempdir().unwrap();
            let rows = folder.path().join(rows);
            let watched = Watched { rival: Some(rows.clone()).into(), ..Watched::default() };
            let out = Location::new(Arc::new(watched), folder.path().join("out"));
            assert_eq!(write(&out, "ours", overwrite).is_ok(), overwrite);
            assert_eq!(fs::read_to_string(rows).unwrap(), kept);
        }
    }
}

#[test]
fn on_an_object_store_the_marker_goes_first_and_comes_last() {
    let folder = tempfile::tempdir().unwrap();
    let store = Arc::new(Watched { is_object_store: true, ..Watched::default() });
    let out = Location::new(store.clone(), folder.path().join("out"));
    write_parts(&out, "old", false).unwrap();
    assert_eq!(store.take_events(), ["put part-00000", "put _SUCCESS"]);
    write_parts(&out, "new", true).unwrap();
    assert_eq!(
        store.take_events(),
        [
            "sync",
            "take _SUCCESS",
            "take part-00000",
            "put part-00000",
            "put _SUCCESS",
            "sync names"
        ]
    );
    assert_eq!(out.join("part-00000").read().unwrap(), b"new");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn on_an_object_store_a_late_run_does_not_move_into_its_rival() {
    let folder = tempfile::tempdir().unwrap();
    let rival = Some(folder.path().join("out/part-00000")).into();
    let store = Watched { is_object_store: true, rival, ..Watched::default() };
    let out = Location::new(Arc::new(store), folder.path().join("out"));
    assert!(write_parts(&out, "ours", false).unwrap_err().to_string().contains("already exists"));
    assert_eq!(out.list().unwrap().len(), 1);
    assert_eq!(out.join("part-00000").read().unwrap(), b"rival");
}

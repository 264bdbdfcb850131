//! The registry of things to undo. It is shared by a whole process, so this test has its own.

use std::sync::mpsc;

use mrjoin_store::{Location, ScratchDir, cleanup};

#[test]
fn registered_actions_run_newest_first_and_no_thread_is_stopped() {
    let folder = tempfile::tempdir().unwrap();
    let parent = Location::local(folder.path());
    let scratch = ScratchDir::create(&parent).unwrap();
    let (sender, ran) = mpsc::channel();
    let [_first, forgotten, _last] = ["first", "forgotten", "last"].map(|name| {
        let sender = sender.clone();
        cleanup::on_signal(move || sender.send(name).unwrap())
    });
    drop(forgotten);

    drop(cleanup::undo_all());

    assert_eq!(ran.try_iter().collect::<Vec<_>>(), ["last", "first"]);
    assert!(parent.list().unwrap().is_empty());
    drop(scratch);
    ScratchDir::create(&parent).unwrap();
}

//! The `mrjoin` crate, called as a Rust program would call it.

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};

use mrjoin::{
    Cancel, ErrorKind, Input, JoinKind, JoinOptions, Limits, Options, Outcome, Output, Progress,
    Query, Runner, Strategy,
};

use crate::support::{Sandbox, sorted_lines};

const JOINED: &str = "id,name,temp\n1,Oslo,4\n1,Oslo,5\n2,Rome,\n";

fn tables() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("cities.csv", "id,name\n1,Oslo\n2,Rome\n");
    sandbox.write("weather.csv", "temp;id\n4;1\n5;1\n9;3\n");
    sandbox
}

fn left_join(sandbox: &Sandbox, left: &str, right: &str) -> Query {
    let input = |name| Input::new(sandbox.path(name)).with_key("id");
    Query::join(
        input(left),
        input(right),
        JoinOptions { kind: JoinKind::Left, ..JoinOptions::default() },
    )
}

fn under(runner: Runner) -> Options {
    Options { runner, program: Some(env!("CARGO_BIN_EXE_mrjoin").into()), ..Options::default() }
}

fn files_in(sandbox: &Sandbox) -> usize {
    std::fs::read_dir(sandbox.path("")).unwrap().count()
}

#[test]
fn a_query_gives_its_rows_and_a_report_under_each_runner() {
    let sandbox = tables();
    for runner in [Runner::Local, Runner::Sort] {
        let (query, mut rows) = (left_join(&sandbox, "cities.csv", "weather.csv"), Vec::new());
        let options = Options { strategy: Strategy::Reduce, ..under(runner) };
        let report = mrjoin::run(&query, Output::writer(&mut rows), &options).unwrap();
        assert_eq!(sorted_lines(rows), sorted_lines(JOINED));
        let fates: Vec<_> =
            report.inputs.iter().map(|it| (it.counts.matched, it.counts.unmatched)).collect();
        assert_eq!((report.rows_written, &fates[..]), (3, &[(1, 1), (2, 1)][..]));
    }
}

#[test]
fn prepared_tables_are_explained_and_run_as_a_merge() {
    let (sandbox, options) = (tables(), Options::default());
    for name in ["cities", "weather"] {
        let query = Query::prepare(Input::new(sandbox.path(format!("{name}.csv"))).with_key("id"));
        mrjoin::run(&query, Output::path(sandbox.path(name)), &options).unwrap();
    }
    let query = left_join(&sandbox, "cities", "weather");
    assert_eq!(mrjoin::explain(&query, None, &options).unwrap().strategy(), Some(Strategy::Merge));
    let report = mrjoin::run(&query, Output::path(sandbox.path("out.csv")), &options).unwrap();
    assert!(matches!(report.outcome, Outcome::Join { strategy: Strategy::Merge, .. }), "{report}");
    assert_eq!(sorted_lines(sandbox.read("out.csv")), sorted_lines(JOINED));
}

#[test]
fn a_plan_has_an_input_for_each_table_that_a_stage_writes() {
    let sandbox = tables();
    let options = Options { strategy: Strategy::Merge, ..Options::default() };
    let explanation =
        mrjoin::explain(&left_join(&sandbox, "cities.csv", "weather.csv"), None, &options).unwrap();
    let plan: mrjoin_plan::plan::Plan = serde_json::from_str(&explanation.to_json()).unwrap();
    let outputs: Vec<_> = plan.stages.iter().map(|stage| stage.output).collect();
    assert_eq!((plan.inputs.len(), &outputs[..]), (4, &[Some(2), Some(3), None][..]));
    assert_eq!(explanation.to_string().matches("Stage: prepare ").count(), 2, "{explanation}");
}

#[test]
fn an_error_has_a_kind_even_from_a_task() {
    let sandbox = tables();
    sandbox.write("ragged.csv", "id,temp\n1,4\n1,5,6\n2,7\n");
    let kind = |right, options: &Options| {
        let query = left_join(&sandbox, "cities.csv", right);
        mrjoin::run(&query, Output::writer(&mut io::sink()), options).unwrap_err().kind()
    };
    assert_eq!(kind("ragged.csv", &under(Runner::Local)), ErrorKind::Invalid);
    assert_eq!(kind("ragged.csv", &under(Runner::Sort)), ErrorKind::Invalid);
    let parts = Options { reducers: NonZeroUsize::new(2), ..Options::default() };
    assert_eq!(kind("weather.csv", &parts), ErrorKind::Usage);
}

#[test]
fn progress_ends_with_all_bytes_read() {
    let (sandbox, last) = (tables(), Arc::new(Mutex::new(None)));
    let seen = Arc::clone(&last);
    let note = move |progress: Progress| {
        if let Progress::Read { bytes, total } = progress {
            *seen.lock().unwrap() = Some((bytes, total));
        }
    };
    let options = Options { on_progress: Some(Arc::new(note)), ..Options::default() };
    let query = left_join(&sandbox, "cities.csv", "weather.csv");
    mrjoin::run(&query, Output::writer(&mut io::sink()), &options).unwrap();
    let size = (sandbox.read("cities.csv").len() + sandbox.read("weather.csv").len()) as u64;
    assert_eq!(*last.lock().unwrap(), Some((size, Some(size))));
}

#[test]
fn a_cancelled_run_leaves_nothing_behind() {
    let sandbox = tables();
    let files = files_in(&sandbox);
    for runner in [Runner::Local, Runner::Sort] {
        let limits = Limits { temp_dir: Some(sandbox.path("")), ..Limits::default() };
        let mut options = Options { limits, ..under(runner) };
        let cancel = options.cancel.clone();
        options.on_progress = Some(Arc::new(move |_| cancel.cancel()));
        let query = left_join(&sandbox, "cities.csv", "weather.csv");
        let error = mrjoin::run(&query, Output::path(sandbox.path("out")), &options).unwrap_err();
        assert_eq!((error.kind(), files_in(&sandbox)), (ErrorKind::Cancelled, files), "{error}");
    }
}

/// Cancels the run when it is first written to.
struct Impatient {
    cancel: Cancel,
    bytes: usize,
}

impl Write for Impatient {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.cancel.cancel();
        self.bytes += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_run_stops_in_the_middle_of_one_keys_billion_rows() {
    let (sandbox, options) = (Sandbox::new(), Options::default());
    sandbox.write("same.csv", format!("id,n\n{}", "1,2\n".repeat(32_000)));
    let mut writer = Impatient { cancel: options.cancel.clone(), bytes: 0 };
    let query = left_join(&sandbox, "same.csv", "same.csv");
    let error = mrjoin::run(&query, Output::writer(&mut writer), &options).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Cancelled, "{error}");
    assert!(writer.bytes < 32 << 20, "{} bytes were written", writer.bytes);
}

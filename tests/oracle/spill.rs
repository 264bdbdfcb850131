//! `--sorted` and `--order-by` on tables that do not fit in `--memory`.

use std::cmp::Ordering;
use std::collections::HashMap;

use bstr::{BString, ByteSlice};
use mrjoin_formats::options::{KeyOptions, OutputOptions};
use mrjoin_rows::side::{JoinKind, Sides};

use crate::oracle::dialect::Dialect;
use crate::oracle::nested_loop::{Answer, Joined};
use crate::oracle::output::{Expected, assert_each_key_in_one_part, read_parts};
use crate::oracle::tables::{Case, Table};
use crate::runners::wrap_programs;
use crate::support::{Outcome, Sandbox};

/// Shell commands after which a program cannot spill.
const NO_DISK: &str = "export TMPDIR=missing";

/// A reducer that is short of memory also spills the lines that it looks ahead at, so its failure
/// with no disk would prove nothing. It gets temporary files of 320 KB, which hold those lines.
const LITTLE_DISK: &str = "trap '' XFSZ; ulimit -f 320";

/// The flags, and how they order the cells of the records' second column.
struct Order {
    flags: &'static str,
    compare: Option<fn(&BString, &BString) -> Ordering>,
}

const SORTED: Order = Order { flags: "--sorted", compare: None };
const BY_NUMBER: Order =
    Order { flags: "--sorted --order-by=2:n:r", compare: Some(descending_numbers) };
const BY_BYTES: Order = Order { flags: "--order-by=2", compare: Some(BString::cmp) };

/// `NA` comes last, even in reverse.
fn descending_numbers(one: &BString, other: &BString) -> Ordering {
    let number = |cell: &BString| cell.to_str().unwrap().parse::<i32>().ok();
    number(other).cmp(&number(one))
}

/// For each of `groups`, a key with that many rows and bytes in each, and `others` short rows
/// with random keys. Wide rows fill the memory while they are still few enough for a nested loop.
fn table(seed: u64, groups: &[(&str, usize, usize)], others: usize) -> Table {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut drafts = Vec::new();
    for &(key, count, bytes) in groups {
        drafts.extend(vec![(key.to_owned(), bytes); count]);
    }
    // Byte order differs from a locale's and from that of numbers, and a long prefix from a
    // comparison of the first few bytes.
    let prefixes = ["", "B", "a", "é", "a long prefix "];
    for _ in 0..others {
        drafts.push((format!("{}{}", random.choice(prefixes).unwrap(), random.usize(..60)), 0));
    }
    let mut rows = Vec::new();
    for (number, (key, bytes)) in drafts.into_iter().enumerate() {
        let order = if number % 10 == 9 { "NA".into() } else { random.i32(-99..99).to_string() };
        rows.push(vec![key.into(), order.into(), format!("{number:x<bytes$}").into()]);
    }
    random.shuffle(&mut rows);
    Table { dialect: Dialect::CSV, width: 3, key: vec![0], columns: None, rows }
}

fn case(how: JoinKind, left: Table, right: Table) -> Case {
    let output_options = OutputOptions { how, ..OutputOptions::default() };
    Case { tables: Sides { left, right }, key_options: KeyOptions::default(), output_options }
}

/// One key has more stations than the hash table holds, and another has many records.
fn many_stations() -> Case {
    let stations = table(1, &[("a5 stations", 400, 1000), ("a5 records", 1, 0), ("", 5, 0)], 250);
    let records = table(2, &[("a5 stations", 2, 0), ("a5 records", 200, 0), ("", 5, 0)], 250);
    // The order of the heavy key's records can be wrong only if they differ.
    let heavy: Vec<_> = records.rows.iter().filter(|row| row[0] == "a5 stations").collect();
    assert_ne!(heavy[0][1], heavy[1][1]);
    case(JoinKind::Full, stations, records)
}

/// The stations fit in memory and the records in [`LITTLE_DISK`], but one key's pairs take 500 KB.
fn many_pairs() -> Case {
    let stations = table(3, &[("a5 records", 2, 0)], 50);
    case(JoinKind::Right, stations, table(4, &[("a5 records", 250, 1000), ("", 5, 0)], 100))
}

/// A join of `S` and `R` into `out`, given `$FLAGS`.
struct Route {
    setup: String,
    /// What spills, in 128 KB of memory.
    command: String,
    /// What makes `command` fail if its hash join or its sorter spills.
    limit: &'static str,
}

impl Route {
    fn join(flags: &str) -> Self {
        let command = format!("mrjoin join S R $FLAGS --memory=128K -o out {flags}");
        Self { setup: String::new(), command, limit: NO_DISK }
    }

    fn shuffle(flags: &str) -> Self {
        let flags = format!("--runner=sort --strategy=reduce {flags}");
        Self { limit: LITTLE_DISK, ..Self::join(&flags) }
    }

    /// The sides are prepared beforehand, since that needs a temporary directory in any memory.
    fn merge(flags: &str) -> Self {
        let setup = "for side in S R; do [ -e $side.prepared ] || \
            mrjoin prepare $side -o $side.prepared --header --key-type=text --reducers=2; done";
        let command = format!(
            "mrjoin join S.prepared R.prepared $FLAGS --strategy=merge --memory=128K -o out {flags}"
        );
        Self { setup: setup.into(), command, limit: NO_DISK }
    }

    fn reducer(pack: &str) -> Self {
        let setup = format!(
            "mrjoin job S R $FLAGS > job\n{{ station-mapper --job=job {pack} < S; \
             record-mapper --job=job {pack} < R; }} | LC_ALL=C sort > lines"
        );
        // Only `cat` writes a file of the output's size, and it is under no limit.
        let command = "join-reducer --job=job --memory=128K < lines | cat > out".into();
        Self { setup, command, limit: LITTLE_DISK }
    }
}

struct Trial<'a> {
    how: JoinKind,
    expected: Expected<'a>,
    sandbox: Sandbox,
}

impl<'a> Trial<'a> {
    fn new(answer: &'a Answer) -> Self {
        assert!(answer.has_matches());
        let Case { tables, output_options, .. } = answer.case;
        let sandbox = Sandbox::with_sides(tables.left.file(), tables.right.file());
        wrap_programs(&sandbox, r#". "$here/limit"; real"#);
        Self { how: output_options.how, expected: Expected::new(answer), sandbox }
    }

    fn run(&self, setup: &str, command: &str, order: &str) -> Outcome {
        let flags = format!("--how={} --header --key=1 --key-type=text --format=text", self.how);
        let start = format!("set -eo pipefail; rm -rf out; FLAGS='{flags} {order}'");
        self.sandbox.run(&format!("{start}\n{setup}\n{command}"))
    }

    /// Whether the join needs more disk than the route's limit leaves it.
    fn spills(&self, route: &Route, order: &str) -> bool {
        // The sort runner has temporary files of its own, so there only the tasks are limited.
        let is_job = route.command.contains("--runner=sort");
        let prefix = if is_job { "MRJOIN_TASK_BINARIES=wrapped " } else { "wrapped/" };
        self.sandbox.write("limit", route.limit);
        let outcome = self.run(&route.setup, &format!("{prefix}{}", route.command), order);
        if outcome.code == Some(0) {
            return false;
        }
        outcome.fails_naming(&["cannot write a temporary file"]);
        true
    }

    /// Asserts that the join gives the oracle's rows in order, and returns its parts.
    fn check(&self, route: &Route, order: &Order) -> Vec<Vec<u8>> {
        let script = self.run(&route.setup, &route.command, order.flags).succeeds().script;
        let bytes = read_parts(&self.sandbox.path("out"));
        let parts = self.expected.check(&bytes, &script);
        assert_each_key_in_one_part(&parts, &script);
        for part in &parts {
            assert_ordered(part, order, &script);
        }
        bytes
    }
}

fn assert_ordered(rows: &[&Joined], order: &Order, script: &str) {
    if order.flags.contains("--sorted") {
        for pair in rows.windows(2) {
            let (first, second) = (&pair[0].key, &pair[1].key);
            assert!(first <= second, "{first:?} is before {second:?}: {script}");
        }
    }
    let Some(compare) = order.compare else { return };
    let mut last_cells = HashMap::new();
    for row in rows {
        if let (Some(key), Some(record)) = (&row.key, row.pair.right)
            && let Some(last) = last_cells.insert(key, &record[1])
        {
            let cell = &record[1];
            assert!(compare(last, cell).is_le(), "{last} is before {cell} in {key:?}: {script}");
        }
    }
}

fn check_with_a_spilling_hash_join(routes: &[(Route, &[Order])]) {
    let case = many_stations();
    let answer = Answer::of(&case);
    let trial = Trial::new(&answer);
    for (route, orders) in routes {
        // With no order there is no sorter, and a sorter only takes memory from the hash join.
        assert!(trial.spills(route, ""), "{}", route.command);
        for order in *orders {
            trial.check(route, order);
        }
    }
}

#[test]
fn the_local_runner_orders_a_join_that_spills() {
    check_with_a_spilling_hash_join(&[
        (Route::join("--strategy=broadcast"), &[SORTED, BY_BYTES]),
        (Route::join("--strategy=reduce --reducers=3"), &[BY_NUMBER]),
        (Route::merge(""), &[BY_NUMBER]),
    ]);
}

#[test]
fn the_sort_runner_orders_a_join_that_spills() {
    check_with_a_spilling_hash_join(&[
        (Route::join("--runner=sort"), &[BY_NUMBER]),
        (Route::shuffle("--io=streaming --reducers=2"), &[BY_NUMBER]),
        (Route::shuffle("--io=direct"), &[SORTED]),
        (Route::merge("--runner=sort"), &[BY_BYTES]),
    ]);
}

#[test]
fn the_plain_and_the_packed_reducer_order_a_join_that_spills() {
    check_with_a_spilling_hash_join(&[
        (Route::reducer(""), &[SORTED, BY_NUMBER]),
        (Route::reducer("--pack=3"), &[BY_NUMBER]),
    ]);
}

/// Without this, it might be the lines of a large input that exceed [`LITTLE_DISK`].
#[test]
fn a_reducer_does_not_spill_large_records() {
    let stations = table(5, &[("a5 stations", 1, 0)], 0);
    let case = case(JoinKind::LeftSemi, stations, many_stations().tables.left);
    let answer = Answer::of(&case);
    let trial = Trial::new(&answer);
    for route in [Route::reducer(""), Route::reducer("--pack=3"), Route::shuffle("--io=direct")] {
        assert!(!trial.spills(&route, ""), "{}", route.command);
    }
}

/// The plain reducer is absent since it has no sorter: its lines come in order.
#[test]
fn the_sorter_spills_where_the_hash_join_does_not() {
    let case = many_pairs();
    let answer = Answer::of(&case);
    let trial = Trial::new(&answer);
    for (route, order) in [
        (Route::join(""), BY_NUMBER),
        (Route::merge(""), BY_BYTES),
        (Route::join("--runner=sort --strategy=broadcast"), SORTED),
        (Route::shuffle("--io=streaming"), BY_BYTES),
        (Route::merge("--runner=sort"), BY_NUMBER),
        (Route::reducer("--pack=3"), BY_NUMBER),
    ] {
        assert!(!trial.spills(&route, ""), "{}", route.command);
        assert!(trial.spills(&route, order.flags), "{}", route.command);
        trial.check(&route, &order);
    }
}

/// This is all that the docs promise about the order of rows that compare equal.
#[test]
fn ties_fall_alike_on_any_number_of_threads() {
    let case = many_stations();
    let answer = Answer::of(&case);
    let trial = Trial::new(&answer);
    let [one, four] = [1, 4].map(|threads| Route::join(&format!("--threads={threads}")));
    assert!(trial.spills(&four, ""));
    assert!(trial.check(&one, &BY_NUMBER) == trial.check(&four, &BY_NUMBER));
}

#[test]
fn orders_that_streaming_jobs_cannot_give_are_refused() {
    let sandbox = Sandbox::with_sides("1,a\n", "1,b\n");
    sandbox.run("mrjoin prepare S -o s && mrjoin prepare R -o r").succeeds();
    for (arguments, phrase) in [
        ("S R --strategy=broadcast --order-by=2 -o out", "cannot broadcast: --order-by"),
        ("S R --strategy=broadcast --sorted", "cannot broadcast: --sorted to stdout"),
        ("S R --reducers=2 --sorted", "stdout would get several"),
        ("s r --strategy=merge --sorted", "stdout would get several"),
    ] {
        sandbox.each_fails(&[format!("mrjoin join {arguments} --runner=sort")], &[phrase]);
    }
}

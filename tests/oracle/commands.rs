//! One way to run `mrjoin join`, and what the docs say that it does with a case.

use mrjoin_rows::side::{JoinKind, Side, Sides};
use serde_json::{Value, json};

use crate::oracle::nested_loop::Answer;
use crate::oracle::output::{Expected, assert_each_key_in_one_part, read_parts};
use crate::oracle::tables::Case;
use crate::support::{Outcome, Sandbox};

/// The number of parts of a prepared side, and of another job's output.
pub const PARTITIONS: usize = 3;

pub const CANNOT_BROADCAST: &str = "cannot broadcast: --how";
pub const CARRIAGE_RETURN: &str = "a row holds a carriage return (CR)";

/// Where Streaming jobs run, and how files get there and back.
pub struct Site {
    pub runner: &'static str,
    /// A folder that does not exist yet, for the inputs and the output.
    pub folder: String,
    pub put: &'static str,
    pub get: &'static str,
}

impl Site {
    pub fn this_machine() -> Self {
        Self { runner: "sort", folder: "site".into(), put: "mv", get: "mv" }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Runner {
    Local,
    /// Streaming jobs under the site's runner, with `--io auto`. One task may do the whole join.
    AutoIo,
    /// Streaming jobs of several map tasks, with `--io streaming`.
    StreamingIo,
    /// The same with `--io direct`.
    DirectIo,
}

impl Runner {
    fn flags(self, site: &Site) -> String {
        let io = match self {
            Self::Local => return "--runner=local".into(),
            Self::AutoIo => "--io=auto",
            Self::StreamingIo => "--io=streaming -D mapreduce.job.maps=3",
            Self::DirectIo => "--io=direct -D mapreduce.job.maps=3",
        };
        format!("--runner={} {io}", site.runner)
    }
}

/// How a side is stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Input {
    File,
    /// A directory of two files.
    Files,
    /// By `mrjoin prepare` under this runner.
    Prepared(Runner),
    /// Another job's sorted parts. Hadoop's hash of a key starts from 1 in `HashPartitioner`, and
    /// from 0 in `KeyFieldBasedPartitioner`.
    SortedParts {
        hash_start: i32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sink {
    Stdout,
    /// `-o`: a file under the local runner, and otherwise a directory with a part for each task.
    Path,
    /// `-o` and `--reducers`.
    Parts(usize),
}

#[derive(Clone, Copy, Debug)]
pub struct Join {
    pub runner: Runner,
    pub strategy: &'static str,
    pub inputs: Sides<Input>,
    pub sink: Sink,
}

/// Whether a task with a copy of the stations can do this kind of join.
fn allows_copied_stations(how: JoinKind) -> bool {
    matches!(how, JoinKind::Inner | JoinKind::Right | JoinKind::RightSemi | JoinKind::RightAnti)
}

impl Join {
    /// A phrase of the message with which this join must stop, if it must.
    pub fn refusal(&self, answer: &Answer) -> Option<&'static str> {
        let copies_stations = self.runner != Runner::Local
            && self.strategy == "broadcast"
            && !matches!(self.sink, Sink::Parts(_));
        if copies_stations && !allows_copied_stations(answer.case.output_options.how) {
            Some(CANNOT_BROADCAST)
        } else if self.runner == Runner::StreamingIo && Expected::new(answer).has_carriage_return()
        {
            Some(CARRIAGE_RETURN)
        } else {
            None
        }
    }

    /// Runs the join, and asserts that it gives the oracle's rows and counts or the due refusal.
    pub fn check(&self, answer: &Answer, site: &Site) {
        let (case, sandbox, folder) = (answer.case, Sandbox::new(), &site.folder);
        let skipped = Sides::new(|side| write_side(&sandbox, case, side, self.inputs[side]));
        let mut script = format!("set -e\n{} data {folder}\n", site.put);
        let (mut paths, mut flags) = (String::new(), case.join_flags());
        for side in Side::BOTH {
            if let Input::Prepared(runner) = self.inputs[side] {
                let flags = runner.flags(site) + &case.tables[side].layout_flags("");
                script += &format!(
                    "mrjoin prepare {folder}/{side} -o {folder}/{side}.prepared \
                     --reducers={PARTITIONS} {flags}{}\n",
                    case.key_flags()
                );
                paths += &format!(" {folder}/{side}.prepared");
            } else {
                paths += &format!(" {folder}/{side}");
                flags += &case.layout_flags(side);
            }
        }
        let sink = match self.sink {
            Sink::Stdout => String::new(),
            Sink::Path => format!("-o {folder}/out"),
            Sink::Parts(count) => format!("-o {folder}/out --reducers={count}"),
        };
        let (runner, strategy) = (self.runner.flags(site), self.strategy);
        let arguments = format!("{paths} {runner} --strategy={strategy} {sink} {flags}");
        if matches!(self.inputs.left, Input::SortedParts { .. }) {
            // Parts that seem unsorted are prepared anew, which would give the same rows.
            script += &format!("mrjoin explain {arguments} > plan\n");
            script += "grep -q 'both sides are sorted' plan || { cat plan >&2; exit 1; }\n";
        }
        script += &format!("mrjoin join {arguments} --stats=stats.json\n");
        if self.sink != Sink::Stdout {
            script += &format!("{} {folder}/out out\n", site.get);
        }

        let outcome = sandbox.run(&script);
        if let Some(phrase) = self.refusal(answer) {
            assert!(outcome.fails_naming(&[phrase]).exits_with(1).stdout.is_empty(), "{script}");
        } else {
            self.check_rows(answer, &sandbox, outcome.succeeds());
            let stats = serde_json::from_slice(&sandbox.read("stats.json")).unwrap();
            self.check_stats(answer, skipped, &stats, &script);
        }
    }

    fn check_rows(&self, answer: &Answer, sandbox: &Sandbox, outcome: Outcome) {
        let Outcome { script, stdout, .. } = outcome;
        let parts = if self.sink == Sink::Stdout {
            vec![stdout.into()]
        } else {
            let is_file = self.sink == Sink::Path && self.runner == Runner::Local;
            assert!(stdout.is_empty() && sandbox.path("out").is_file() == is_file, "{script}");
            read_parts(&sandbox.path("out"))
        };
        let parts = Expected::new(answer).check(&parts, &script);
        if let Sink::Parts(count) = self.sink {
            assert_eq!(parts.len(), count, "{script}");
            assert_each_key_in_one_part(&parts, &script);
        }
    }

    fn check_stats(&self, answer: &Answer, skipped: Sides<u64>, stats: &Value, script: &str) {
        let how = answer.case.output_options.how;
        let strategy = stats["strategy"].as_str().unwrap();
        assert!(self.strategies(how).contains(&strategy), "the strategy is {strategy}: {script}");

        // No task can count the matches of a side that every task has a copy of.
        let mut is_copied = Sides::default();
        if self.runner != Runner::Local && strategy == "broadcast" {
            is_copied.left = allows_copied_stations(how);
            // Whether the records are copied, or one task does the join, depends on their size.
            is_copied.right =
                !is_copied.left && how != JoinKind::Full && stats["records"]["matched"].is_null();
        }
        let counts = |side: Side| {
            let known = |count: u64| (!is_copied[side]).then_some(count);
            json!({
                "read": answer.case.tables[side].rows.len() as u64 + skipped[side],
                "matched": known(answer.matched[side]),
                "unmatched": known(answer.unmatched[side]),
                "rejected": 0,
                "skipped": skipped[side],
            })
        };
        let expected = json!({
            "stations": counts(Side::Left),
            "records": counts(Side::Right),
            "duplicate_station_keys": (!is_copied.right).then_some(answer.duplicate_keys),
            "rows_written": answer.rows.len(),
            "strategy": strategy,
        });
        assert!(*stats == expected, "{script}\ncounted {stats}\nand not {expected}");
    }

    /// The strategies that docs/strategies.md allows for tables that fit in memory.
    fn strategies(&self, how: JoinKind) -> Vec<&'static str> {
        let is_prepared = Sides::new(|side| matches!(self.inputs[side], Input::Prepared(_)));
        let is_local = self.runner == Runner::Local;
        if let (Sink::Parts(count), false) = (self.sink, is_local) {
            let fits = count == PARTITIONS || !(is_prepared.left || is_prepared.right);
            return vec![if self.strategy == "merge" && fits { "merge" } else { "reduce" }];
        }
        if self.strategy != "auto" {
            vec![self.strategy]
        } else if is_prepared.left && is_prepared.right {
            vec!["merge"]
        } else if is_local || self.runner == Runner::AutoIo || allows_copied_stations(how) {
            vec!["broadcast"]
        } else if how == JoinKind::Full {
            vec!["reduce"]
        } else {
            // The records are broadcast if they are the smaller side.
            vec!["broadcast", "reduce"]
        }
    }
}

/// Writes `data/stations` or `data/records`, and returns how many rows the join will skip.
fn write_side(sandbox: &Sandbox, case: &Case, side: Side, input: Input) -> u64 {
    let table = &case.tables[side];
    let files: Vec<_> = match input {
        Input::SortedParts { hash_start } => {
            let key = |row: &_| case.key(side, row).unwrap_or_default().concat();
            let mut parts = vec![Vec::new(); PARTITIONS];
            for row in &table.rows {
                parts[hadoop_hash(hash_start, &key(row)) % PARTITIONS].push(row.clone());
            }
            for part in &mut parts {
                part.sort_by_key(key);
            }
            parts.iter().map(|rows| table.file_of(rows)).collect()
        }
        _ => table.halves().into(),
    };
    if matches!(input, Input::File | Input::Prepared(_)) {
        sandbox.write(format!("data/{side}"), table.file());
    } else {
        let stem = if input == Input::Files { "half" } else { "part-r" };
        for (number, file) in files.iter().enumerate() {
            sandbox.write(format!("data/{side}/{stem}-{number:05}"), &file.bytes);
        }
    }
    match input {
        Input::Prepared(_) => 0,
        _ => files.iter().map(|file| file.skipped).sum(),
    }
}

/// Java's bytes are signed, and its partitioners drop the sign of the hash.
fn hadoop_hash(start: i32, key: &str) -> usize {
    let mut hash = start;
    for byte in key.bytes() {
        hash = hash.wrapping_mul(31).wrapping_add((byte as i8).into());
    }
    (hash & i32::MAX) as usize
}

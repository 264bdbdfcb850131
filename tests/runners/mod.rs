//! `--runner sort`, merge joins, and what `--runner hadoop` says to Hadoop's commands.

mod equivalence;
mod faults;
mod prepared;
mod submission;

use std::fmt::Write;
use std::fs;
use std::os::unix::fs::PermissionsExt;

use bstr::BString;
use serde_json::Value;

use crate::support::Sandbox;

/// `s.csv` and `r.csv`: headed, CRLF, with multi-byte characters and repeated, empty and unmatched
/// keys on both sides.
pub fn with_tables() -> Sandbox {
    let (mut stations, mut records) =
        ("id,name,height\r\n,ghost,0\r\n".to_owned(), "id,day,t\r\n,0,0\r\n".to_owned());
    for row in 0..120 {
        write!(stations, "站{},\"北京, {row}\",{row}\r\n", row % 100 * 2).unwrap();
    }
    for row in 0..900 {
        write!(records, "站{},{},{}°\r\n", row * 7 % 150, 900 - row, row % 30).unwrap();
    }
    let sandbox = Sandbox::new();
    sandbox.write("s.csv", stations).write("r.csv", records);
    sandbox
}

pub fn stats(sandbox: &Sandbox) -> Value {
    serde_json::from_slice(&sandbox.read("stats.json")).unwrap()
}

/// The rows and counters of `mrjoin join ARGUMENTS`.
#[track_caller]
pub fn joined(sandbox: &Sandbox, arguments: &str) -> (Vec<BString>, Value) {
    (sandbox.run(&format!("mrjoin join {arguments} --stats stats.json")).rows(), stats(sandbox))
}

/// Asserts that every count that `actual` knows is the expected one.
#[track_caller]
pub fn assert_same_counts(actual: &Value, expected: &Value, context: &str) {
    for side in ["stations", "records"] {
        for count in ["read", "matched", "unmatched", "rejected", "skipped"] {
            let may_be_unknown = actual["strategy"] == "broadcast" && count.ends_with("matched");
            if !(may_be_unknown && actual[side][count].is_null()) {
                assert_eq!(actual[side][count], expected[side][count], "{side} {count}: {context}");
            }
        }
    }
    assert_eq!(actual["rows_written"], expected["rows_written"], "{context}");
}

pub fn write_script(sandbox: &Sandbox, name: &str, body: &str) {
    sandbox.write(name, format!("#!/bin/bash\n{body}\n"));
    fs::set_permissions(sandbox.path(name), fs::Permissions::from_mode(0o755)).unwrap();
}

/// Makes `wrapped/`, which also serves for MRJOIN_TASK_BINARIES. Each program there runs `body`, in
/// which `real` is the program itself and `$here` the sandbox.
pub fn wrap_programs(sandbox: &Sandbox, body: &str) {
    let built = std::path::Path::new(env!("CARGO_BIN_EXE_mrjoin")).parent().unwrap();
    for program in ["mrjoin", "join-reducer"] {
        let (here, real) = (sandbox.path(""), built.join(program));
        let setup =
            format!("here={here:?} words=(\"$@\")\nreal() {{ {real:?} \"${{words[@]}}\"; }}");
        write_script(sandbox, &format!("wrapped/{program}"), &format!("{setup}\n{body}"));
    }
}

/// Asserts that no scratch directory is left in the sandbox.
#[track_caller]
pub fn assert_tidy(sandbox: &Sandbox) {
    assert_eq!(sandbox.run("find . -name '.mrjoin*'").rows(), Vec::<BString>::new());
}

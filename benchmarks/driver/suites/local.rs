//! `mrjoin join` on one machine: against the engines, and at ten times the size.

use super::{
    COMPOSITE, ENGINES, LONG_ROWS, QUOTED, SIX_ROWS, against_engines, engine, local_join, mrjoin,
};
use crate::case::Target::{Faster, Mebibytes, Milliseconds, TimeOfBaseline};
use crate::case::{Case, Check, Contender};
use crate::data::{DEFAULT, Data, LARGE, Storage};
use crate::digest::Order;
use crate::rows::{Draw, Key};

/// The name, the data, the flags, and the lead wanted over the best engine.
const JOINS: [(&str, Data, &str, f64); 11] = [
    ("default", DEFAULT, "", 2.0),
    ("default-sorted", DEFAULT, "--sorted", 6.0),
    ("large", LARGE, "", 2.0),
    ("large-sorted", LARGE, "--sorted", 3.0),
    ("skewed", DEFAULT.draw(Draw::HalfOnOneKey), "", 2.0),
    ("long-rows", LONG_ROWS, "", 2.0),
    ("quoted", QUOTED, "--format csv", 2.0),
    ("composite-key", COMPOSITE, "--key 1,2", 2.0),
    ("full-outer", DEFAULT.draw(Draw::Overlapping), "--how full", 2.0),
    ("long-prefix", DEFAULT.records(6_000_000).key(Key::LongPrefix), "", 2.0),
    ("gzip", DEFAULT.stored(Storage::Gzip), "", 1.0),
];

pub fn cases() -> Vec<Case> {
    let joins = JOINS.map(|(name, data, flags, lead)| {
        against_engines(name, local_join(data, flags), flags).target(Faster(lead))
    });
    let six_rows = Case::new("six-rows", local_join(SIX_ROWS, ""), Check::Generator)
        .target(Milliseconds(10.0));
    joins.into_iter().chain([big_file_first(), six_rows, bounded_memory()]).collect()
}

fn big_file_first() -> Case {
    let (stations, records) = DEFAULT.rows.widths();
    Case::new("big-file-first", mrjoin(DEFAULT, "mrjoin join $R $S -o $OUT"), Check::Peers)
        .against(ENGINES.map(|label| engine(label, DEFAULT, (records, stations), "$R $S")))
        .baseline(local_join(DEFAULT, ""))
        .target(TimeOfBaseline(1.5))
}

/// The inputs are ten times the budget.
fn bounded_memory() -> Case {
    let data = LARGE.size(30_500_000, 61_000_000);
    Case::new("memory-256m", local_join(data, "--memory 256M"), Check::Generator)
        .against([engine("DuckDB", data, data.rows.widths(), "$S $R --memory 256M")])
        .target(Faster(1.0))
        .target(Mebibytes(1.25 * 256.0))
}

pub fn scale() -> Vec<Case> {
    let (many_records, larger) =
        (DEFAULT.records(200_000_000), LARGE.size(50_000_000, 100_000_000));
    let mut cases = Vec::new();
    for (name, small, big, flag, order) in [
        ("default", DEFAULT, many_records, "", Order::Any),
        ("default-sorted", DEFAULT, many_records, "--sorted", Order::Key),
        ("large", LARGE, larger, "", Order::Any),
    ] {
        let tenfold = |name, ours, check, baseline| {
            Case { order, ..Case::new(name, ours, check) }
                .baseline(baseline)
                .target(TimeOfBaseline(12.0))
                .target(Mebibytes(1024.0))
        };
        let written = |data| local_join(data, &format!("--memory 1G {flag}"));
        cases.push(tenfold(name.into(), written(big), Check::Generator, written(small)));
        // With memory in proportion, both sizes spill the same share of their rows.
        let discarded = |data, memory| {
            mrjoin(data, format!("mrjoin join $S $R --memory {memory} {flag} -o /dev/null"))
        };
        let (ours, baseline) = (discarded(big, "1000M"), discarded(small, "100M"));
        cases.push(tenfold(format!("{name}-discarded"), ours, Check::Nothing, baseline));
    }
    // How the machine itself grows, on about as many bytes as `default` writes.
    let copy = |data| Contender::new("cat", data, "cat $R $R >$OUT");
    let control = Case::new("cat", copy(many_records), Check::Nothing).baseline(copy(DEFAULT));
    cases.push(control.target(TimeOfBaseline(12.0)));
    cases
}

//! `mrjoin enrich` against the engines, and what the flags for a join's result cost.

use super::{ENGINES, local_join, mrjoin};
use crate::case::Target::{Faster, TimeOfBaseline};
use crate::case::{Case, Check, Contender};
use crate::data::{DEFAULT, Data, Storage};
use crate::rows::{Key, Shape};

pub const TPCH: Data = DEFAULT.size(1, 6_000_000).stored(Storage::Tpch);
const READINGS: Data = DEFAULT
    .size(2_000_000, 10_000_000)
    .stations_per_key(1000)
    .key(Key::Digits(4))
    .shape(Shape::Readings);

/// The name, the data, our words, and the lead wanted over the best engine.
const WORK: [(&str, Data, &str, f64); 3] = [
    (
        "tpch",
        TPCH,
        "lineitem.csv --with supplier.csv --on l_suppkey=s_suppkey --with part.csv --on \
         l_partkey=p_partkey --with orders.csv --on l_orderkey=o_orderkey",
        3.0,
    ),
    ("as-of", READINGS, "$R --with $S --on 1 --asof 2", 2.5),
    ("interval", READINGS.shape(Shape::Periods), "$R --with $S --on 1 --between 2=2..3", 2.5),
];

/// The engines differ in which cells they quote.
const UNQUOTED: &str = "tr -d '\"' <$OUT";

pub fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for (name, data, words, lead) in WORK {
        let ours = |flags: &str| {
            mrjoin(data, format!("mrjoin enrich {words} {flags} -o $OUT")).read_by(UNQUOTED)
        };
        let peer = |label| {
            Contender::new(label, data, format!("enrich.py {label} {name} $OUT")).read_by(UNQUOTED)
        };
        cases.push(
            Case::new(name, ours(""), Check::Peers).against(ENGINES.map(peer)).target(Faster(lead)),
        );
        let spilled = Case::new(format!("{name}-spilled"), ours("--memory 200M"), Check::Peers);
        cases.push(spilled.against(ENGINES.map(peer)).baseline(ours("")));
    }
    for (name, flags) in [
        ("join-select", "--select right.3,left.2,right.2,key"),
        ("join-where", "--where 'right.3>=0'"),
        ("join-indicator", "--indicator"),
        ("join-validate", "--validate 1:m"),
    ] {
        let case =
            Case::new(name, local_join(DEFAULT, &format!("--format csv {flags}")), Check::Nothing);
        cases.push(case.baseline(local_join(DEFAULT, "--format csv")).target(TimeOfBaseline(2.0)));
    }
    cases
}

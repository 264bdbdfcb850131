//! The cases, and the contenders that several suites share.

mod binaries;
mod enrich;
mod hadoop;
mod local;
mod parquet;
mod streaming;
mod wide;

use crate::case::{Case, Check, Contender};
use crate::data::{DEFAULT, Data};
use crate::digest::Order;
use crate::rows::{Key, Shape};

/// Every case, under its `SUITE/CASE` name.
pub fn all() -> Vec<(String, Case)> {
    let suites = [
        ("binaries", binaries::cases()),
        ("pipe", streaming::pipe()),
        ("harness", streaming::harness()),
        ("local", local::cases()),
        ("enrich", enrich::cases()),
        ("parquet", parquet::cases()),
        ("scale", local::scale()),
        ("wide", wide::cases()),
        ("hadoop", hadoop::cases()),
        ("hadoop-wide", wide::on_hadoop()),
    ];
    let named = |(suite, cases): (&'static str, Vec<Case>)| {
        cases.into_iter().map(move |case| (format!("{suite}/{}", case.name), case))
    };
    suites.into_iter().flat_map(named).collect()
}

const SIX_ROWS: Data = DEFAULT.size(3, 6);
const FEW_KEYS: Data = DEFAULT.stations(100);
/// A tenth of the rows, so about as many bytes as the default.
const LONG_ROWS: Data = DEFAULT.records(2_000_000).shape(Shape::Long);
const QUOTED: Data = DEFAULT.records(10_000_000).shape(Shape::Quoted);
const COMPOSITE: Data = DEFAULT.records(10_000_000).key(Key::Composite);

const SHAPES: [(&str, Data); 3] =
    [("default", DEFAULT), ("few-keys", FEW_KEYS), ("long-rows", LONG_ROWS)];

/// Every `sort`, ours or a peer's. Its buffer holds any input here, and run.sh sets `LC_ALL=C`.
const SORT: &str = "sort -S 4G";

const PARTS: &str = "cat $OUT/part-*";

fn mrjoin(data: Data, command: impl Into<String>) -> Contender {
    Contender::new("mrjoin", data, command)
}

fn local_join(data: Data, flags: &str) -> Contender {
    mrjoin(data, format!("mrjoin join $S $R {flags} -o $OUT"))
}

/// `arguments` are the two inputs and any flags, which the peers take as `mrjoin join` does.
fn engine(
    label: &'static str,
    data: Data,
    (left, right): (usize, usize),
    arguments: &str,
) -> Contender {
    Contender::new(
        label,
        data,
        format!("engines.py {label} {arguments} --widths {left} {right} -o $OUT"),
    )
}

const ENGINES: [&str; 3] = ["DuckDB", "Polars", "ClickHouse"];

/// Our command against the three engines doing the join that `flags` describe.
fn against_engines(name: impl Into<String>, ours: Contender, flags: &str) -> Case {
    let data = ours.data;
    let peers =
        ENGINES.map(|label| engine(label, data, data.rows.widths(), &format!("$S $R {flags}")));
    against(name, ours, peers, flags)
}

/// Our command against `peers`, all doing the join that `flags` describe.
fn against(
    name: impl Into<String>,
    ours: Contender,
    peers: impl IntoIterator<Item = Contender>,
    flags: &str,
) -> Case {
    let generator_knows = ["", "--sorted", "--key 1,2", "--ignore-case", "--sorted --order-by 2"];
    let check = if generator_knows.contains(&flags) { Check::Generator } else { Check::Peers };
    let order = match (flags.contains("--sorted"), flags.contains("--order-by 2")) {
        (true, true) => Order::KeyThenDate,
        (true, false) => Order::Key,
        (false, _) => Order::Any,
    };
    Case { order, ..Case::new(name, ours, check).against(peers) }
}

//! Look-ups in TPC-H from Parquet and to it.

use super::enrich::TPCH;
use super::{ENGINES, mrjoin};
use crate::case::Target::Faster;
use crate::case::{Case, Check, Contender};

const SUPPLIER: &str = "--with supplier.parquet --on l_suppkey=s_suppkey";
const PART: &str = "--with part.parquet --on l_partkey=p_partkey";
const ORDERS: &str = "--with orders.parquet --on l_orderkey=o_orderkey";

pub fn cases() -> Vec<Case> {
    let with = |words: &str| format!("lineitem.parquet {words}");
    let work = [
        ("supplier", with(SUPPLIER), 8.0),
        ("orders", with(ORDERS), 3.0),
        ("three", with(&[SUPPLIER, PART, ORDERS].join(" ")), 3.0),
        ("half", with(SUPPLIER) + " --required --where 's_suppkey<=5000'", 1.5),
        ("text-keys", with(SUPPLIER).replace(".parquet", "-coded.parquet"), 1.5),
        ("to-csv", with(SUPPLIER), 1.5),
        ("from-csv", with(SUPPLIER).replace(".parquet", ".csv"), 1.5),
    ];
    let case = |(name, words, lead): (&str, String, f64)| {
        let checked = |contender: Contender| {
            contender
                .after("parquet_join.py tables")
                .read_by(format!("parquet_join.py digest {name} $OUT"))
        };
        let format = if name == "to-csv" { "csv" } else { "parquet" };
        let ours = mrjoin(TPCH, format!("mrjoin enrich {words} --format {format} -o $OUT"));
        let peer = |label| {
            checked(Contender::new(label, TPCH, format!("parquet_join.py {label} {name} $OUT")))
        };
        Case::new(format!("tpch-{name}"), checked(ours), Check::Peers)
            .against(ENGINES.into_iter().chain(["DataFusion"]).map(peer))
            .target(Faster(lead))
    };
    work.map(case).into()
}

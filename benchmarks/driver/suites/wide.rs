//! Shapes and features that have no target, through each interface, to find the worst gaps.

use super::{PARTS, SORT, against, against_engines, hadoop, local_join, mrjoin};
use crate::case::{Case, Contender};
use crate::data::{DEFAULT, Data, Storage};
use crate::rows::{Draw, Key, Shape};

const BASE: Data = DEFAULT.records(4_000_000);
const UNMATCHED: Data = BASE.stations(10_000).draw(Draw::MostlyUnmatched);

const JOINS: [(&str, Data, &str); 15] = [
    (
        "few-of-40-columns",
        BASE.records(1_000_000).shape(Shape::FortyColumns),
        "--record-columns 2,20,39",
    ),
    ("jsonl", BASE, "--format jsonl"),
    ("tsv", BASE, "--format tsv"),
    ("ignore-case", BASE.key(Key::MixedCase), "--ignore-case"),
    ("order-by", BASE, "--sorted --order-by 2"),
    ("right-semi", BASE.draw(Draw::Overlapping), "--how right-semi"),
    ("right-anti", UNMATCHED, "--how right-anti"),
    ("left-anti", BASE.draw(Draw::Overlapping), "--how left-anti"),
    ("many-to-many", BASE.records(1_000_000).stations_per_key(10), ""),
    ("mostly-unmatched", UNMATCHED, ""),
    ("crlf", BASE.shape(Shape::Crlf), ""),
    ("zstd", BASE.stored(Storage::Zstd), ""),
    ("gzip-parts", BASE.stored(Storage::GzipParts), ""),
    ("uuid", BASE.size(1_000_000, 2_000_000).key(Key::Uuid), ""),
    ("small", BASE.size(1_000, 10_000), ""),
];

pub fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for (name, data, flags) in JOINS {
        // One reducer gives one order of all the rows, as the peers do.
        let reducers = if flags.contains("--sorted") { "--reducers 1" } else { "" };
        let sort = local_join(data, &format!("{flags} --runner sort {reducers}")).read_by(PARTS);
        for (interface, ours) in
            [("pipe", pipe(data, flags)), ("local", local_join(data, flags)), ("sort", sort)]
        {
            cases.push(against_engines(format!("{name}-{interface}"), ours, flags));
        }
    }
    cases
}

pub fn on_hadoop() -> Vec<Case> {
    let case = |(name, data, flags): (&str, Data, &str)| {
        let ours = hadoop::join(data, &format!("{flags} --runner hadoop"));
        against(name, ours, [hadoop::spark(data, flags)], flags)
    };
    JOINS.map(case).into()
}

fn pipe(data: Data, flags: &str) -> Contender {
    let records = match data.storage {
        Storage::Plain | Storage::Tpch => "<$R",
        Storage::Gzip => "gzip -dc $R |",
        Storage::Zstd => "zstd -dc $R |",
        Storage::GzipParts => "gzip -dc $R/* |",
    };
    let job = "--job $WORK/job";
    mrjoin(
        data,
        format!(
            "mrjoin job $S $R {flags} >$WORK/job; \
             {{ station-mapper {job} --pack <$S; {records} record-mapper {job} --pack; }} \
             | {SORT} | join-reducer {job} >$OUT"
        ),
    )
}

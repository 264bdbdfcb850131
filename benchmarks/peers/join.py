"""The join that an engine is asked for, in the flags of `mrjoin join`."""

import argparse
import os
from dataclasses import dataclass
from pathlib import Path

THREADS = len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Side:
    """One input. Its columns are `s1`, `s2`… or `r1`, `r2`…, and the key's come first."""

    alias: str
    path: Path
    columns: list[str]
    keys: list[str]
    # What the output carries: nothing for the side that a semi or anti join drops.
    values: list[str]

    @property
    def pattern(self) -> str:
        return str(self.path / "part-*.gz" if self.path.is_dir() else self.path)

    @property
    def size(self) -> int:
        files = self.path.iterdir() if self.path.is_dir() else [self.path]
        return sum(file.stat().st_size for file in files)


@dataclass(frozen=True)
class Join:
    engine: str
    stations: Side
    records: Side
    # The same two sides. The hash table is built from the smaller.
    probe: Side
    build: Side
    how: str
    format: str
    ignore_case: bool
    sorted: bool
    order_by: str | None
    memory: str | None
    crlf: bool
    # The folder on HDFS that has copies of both sides.
    copies: str | None
    output: str

    @property
    def kept(self) -> list[Side]:
        """The sides in the output. The first gives the key's spelling."""
        return [side for side in (self.stations, self.records) if side.values]

    @property
    def quoted(self) -> bool:
        """Only the CSV case has quotes, so elsewhere no engine pays for looking for them."""
        return self.format == "csv"

    @property
    def whole_lines(self) -> bool:
        """Whether a line need only be cut after its key."""
        whole_records = self.records.values in (self.records.columns, [])
        return self.format == "text" and whole_records and not self.order_by

    @property
    def names(self) -> list[str]:
        """Of a table's columns, for a key of one part."""
        stations = [f"station_{column[1:]}" for column in self.stations.values]
        return ["key", *stations, *(f"record_{column[1:]}" for column in self.records.values)]


def parse_arguments() -> Join:
    parser = argparse.ArgumentParser()
    parser.add_argument("engine", choices=["DuckDB", "Polars", "ClickHouse", "Spark"])
    parser.add_argument("stations", type=Path)
    parser.add_argument("records", type=Path)
    parser.add_argument("--widths", type=int, nargs=2, required=True, help="columns of each side")
    parser.add_argument("--key", choices=["1", "1,2"], default="1")
    parser.add_argument("--record-columns")
    kinds = ["inner", "full", "right-semi", "right-anti", "left-anti"]
    parser.add_argument("--how", choices=kinds, default="inner")
    parser.add_argument("--format", choices=["text", "csv", "tsv", "jsonl"], default="text")
    parser.add_argument("--ignore-case", action="store_true")
    parser.add_argument("--sorted", action="store_true")
    parser.add_argument("--order-by", type=int)
    parser.add_argument("--memory", help="such as 256M; for DuckDB")
    parser.add_argument("--copies", help="a folder on HDFS; for Spark")
    parser.add_argument("-o", dest="output", required=True)
    flags = parser.parse_args()

    key_width = len(flags.key.split(","))
    left = [f"s{number + 1}" for number in range(flags.widths[0])]
    right = [f"r{number + 1}" for number in range(flags.widths[1])]
    station_values = [] if flags.how.startswith("right-") else left[key_width:]
    if flags.how.startswith("left-"):
        record_values = []
    elif flags.record_columns:
        record_values = [f"r{number}" for number in flags.record_columns.split(",")]
    else:
        record_values = right if flags.format == "text" else right[key_width:]
    stations = Side("s", flags.stations, left, left[:key_width], station_values)
    records = Side("r", flags.records, right, right[:key_width], record_values)
    swap = flags.how == "inner" and stations.size > records.size
    with stations.path.open("rb") as file:
        crlf = file.readline().endswith(b"\r\n")
    return Join(
        engine=flags.engine,
        stations=stations,
        records=records,
        probe=stations if swap else records,
        build=records if swap else stations,
        how=flags.how,
        format=flags.format,
        ignore_case=flags.ignore_case,
        sorted=flags.sorted,
        order_by=flags.order_by and f"r{flags.order_by}",
        memory=flags.memory,
        crlf=crlf,
        copies=flags.copies,
        output=flags.output,
    )

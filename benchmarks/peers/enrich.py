#!/usr/bin/env python3
"""Runs one case of the `enrich` suite in one engine: enrich.py ENGINE CASE OUTPUT.

Only keys and times are typed, and rows may come out in any order. The periods do not overlap, so
an interval match is an as-of join and a test of the end. That is far faster than a range join.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from clock import counted
from join import THREADS

type Run = Callable[[], object]

# Each look-up table of TPC-H, with its key and the column of lineitem that holds that.
TPCH = {
    "supplier": ("s_suppkey", "l_suppkey"),
    "part": ("p_partkey", "l_partkey"),
    "orders": ("o_orderkey", "l_orderkey"),
}


@dataclass(frozen=True)
class Table:
    name: str
    # Each column's type: `key`, `time` or `text`.
    columns: dict[str, str]

    def typed[T](self, key: T, time: T, text: T) -> dict[str, T]:
        types = {"key": key, "time": time, "text": text}
        return {column: types[kind] for column, kind in self.columns.items()}


def tables(case: str) -> list[Table]:
    """The main table, and then the look-up tables."""
    if case != "tpch":
        ends = {"finish": "time"} if case == "interval" else {}
        return [
            Table("records", {"id": "text", "moment": "time", "amount": "text"}),
            Table("stations", {"station": "text", "start": "time", **ends, "name": "text"}),
        ]
    keys = {column for pair in TPCH.values() for column in pair}
    found = []
    for name in ["lineitem", *TPCH]:
        with Path(f"{name}.csv").open() as file:
            header = file.readline().strip().split(",")
        found.append(Table(name, {it: "key" if it in keys else "text" for it in header}))
    return found


def sql(case: str, source: Callable[[Table], str]) -> str:
    main, *lookups = tables(case)
    if case != "tpch":
        name = "CASE WHEN moment <= finish THEN name END" if case == "interval" else "name"
        return (
            f"SELECT id, moment, amount, {name} FROM {source(main)} "
            f"ASOF LEFT JOIN {source(lookups[0])} ON id = station AND moment >= start"
        )
    added = [it for table in lookups for it, kind in table.columns.items() if kind == "text"]
    joins = [f"LEFT JOIN {source(it)} ON {' = '.join(TPCH[it.name])}" for it in lookups]
    return f"SELECT {', '.join([*main.columns, *added])} FROM {source(main)} {' '.join(joins)}"


def duckdb(case: str, output: str) -> Run:
    import duckdb

    header = case == "tpch"
    connection = duckdb.connect()
    connection.execute(f"SET threads = {THREADS}")
    connection.execute("SET preserve_insertion_order = false")
    connection.execute("SET enable_progress_bar = false")
    # It would take a CSV file for a small table, and choose a nested loop.
    connection.execute("SET asof_loop_join_threshold = 0")

    def source(table: Table) -> str:
        columns = table.typed("INTEGER", "TIMESTAMP", "VARCHAR")
        options = f"columns = {columns}, header = {header}, auto_detect = false"
        return f"read_csv('{table.name}.csv', {options}) {table.name}"

    return lambda: connection.execute(f"COPY ({sql(case, source)}) TO '{output}' (HEADER {header})")


def clickhouse(case: str, output: str) -> Run:
    from chdb.session import Session

    form = "CSVWithNames" if case == "tpch" else "CSV"
    session = Session()
    for setting in [
        f"max_threads = {THREADS}",
        "join_algorithm = 'parallel_hash'",
        "query_plan_join_swap_table = 'false'",
        "input_format_csv_detect_header = 0",
        "input_format_csv_trim_whitespaces = 0",
        "date_time_input_format = 'basic'",
        "format_csv_null_representation = ''",
    ]:
        session.query(f"SET {setting}")

    def source(table: Table) -> str:
        columns = table.typed("Int32", "DateTime", "String")
        structure = ", ".join(f"{column} {kind}" for column, kind in columns.items())
        return f"file('{table.name}.csv', {form}, '{structure}') {table.name}"

    return lambda: session.query(f"{sql(case, source)} INTO OUTFILE '{output}' FORMAT {form}")


def polars(case: str, output: str) -> Run:
    import polars as pl

    header = case == "tpch"

    def source(table: Table) -> pl.LazyFrame:
        schema = table.typed(pl.Int32(), pl.String(), pl.String())
        return pl.scan_csv(f"{table.name}.csv", has_header=header, schema=schema)

    def time(column: str) -> pl.Expr:
        return pl.col(column).str.to_datetime("%Y-%m-%d %H:%M:%S", cache=False)

    main, *lookups = tables(case)
    frame = source(main)
    if case == "tpch":
        for table in lookups:
            own, other = TPCH[table.name]
            frame = frame.join(source(table), left_on=other, right_on=own, how="left")
    else:
        # Keeping the time as it is written is faster than formatting it again.
        events = frame.with_columns(at=time("moment")).sort("at")
        readings = source(lookups[0]).with_columns(at=time("start")).drop("start").sort("at")
        frame = events.join_asof(
            readings, on="at", by_left="id", by_right="station", check_sortedness=False
        )
        name = pl.col("name")
        if case == "interval":
            name = pl.when(pl.col("moment") <= pl.col("finish")).then(name)
        frame = frame.select("id", "moment", "amount", name)
    return lambda: frame.sink_csv(
        output, include_header=header, maintain_order=False, engine="streaming"
    )


def main() -> None:
    engine, case, output = sys.argv[1:]
    run = {"DuckDB": duckdb, "Polars": polars, "ClickHouse": clickhouse}[engine](case, output)
    with counted():
        run()


if __name__ == "__main__":
    main()

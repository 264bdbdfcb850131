#!/usr/bin/env python3
"""The `parquet` suite's peers, in the folder of TPC-H as CSV.

parquet_join.py tables               writes the tables as Parquet, unless they are there
parquet_join.py ENGINE CASE OUTPUT   runs one case, with Snappy; rows may come out in any order
parquet_join.py digest CASE OUTPUT   prints the number of rows and a hash of their values
"""

import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from clock import counted
from enrich import TPCH, Run
from join import THREADS

KEYS = {column for pair in TPCH.values() for column in pair}


@dataclass(frozen=True)
class Case:
    lookups: list[str] = field(default_factory=lambda: ["supplier"])
    # How the names of the input files end.
    ending: str = ".parquet"
    # The greatest supplier that takes part, in an inner join.
    last_supplier: int | None = None
    writes_csv: bool = False


CASES = {
    "supplier": Case(),
    "orders": Case(["orders"]),
    "three": Case(list(TPCH)),
    "half": Case(last_supplier=5000),
    "text-keys": Case(ending="-coded.parquet"),
    "to-csv": Case(writes_csv=True),
    "from-csv": Case(ending=".csv"),
}


def columns(table: str) -> list[str]:
    with Path(f"{table}.csv").open() as file:
        return file.readline().strip().split(",")


def typed[T](table: str, key: T, text: T) -> dict[str, T]:
    """The types of a CSV file's columns."""
    return {column: key if column in KEYS else text for column in columns(table)}


def output_columns(case: Case) -> list[str]:
    added = [it for table in case.lookups for it in columns(table) if it != TPCH[table][0]]
    return columns("lineitem") + added


def sql(case: Case, sources: dict[str, str]) -> str:
    kind = "JOIN" if case.last_supplier else "LEFT JOIN"
    joins = [f"{kind} {sources[it]} AS {it} ON {' = '.join(TPCH[it])}" for it in case.lookups]
    where = f"WHERE s_suppkey <= {case.last_supplier}" if case.last_supplier else ""
    selected = ", ".join(output_columns(case))
    return f"SELECT {selected} FROM {sources['lineitem']} AS lineitem {' '.join(joins)} {where}"


def duckdb(case: Case, output: str) -> Run:
    import duckdb

    connection = duckdb.connect()
    connection.execute(f"SET threads = {THREADS}")
    connection.execute("SET preserve_insertion_order = false")
    connection.execute("SET enable_progress_bar = false")
    sources = {it: f"'{it}{case.ending}'" for it in ["lineitem", *case.lookups]}
    if case.ending == ".csv":
        for table, path in sources.items():
            types = typed(table, "INTEGER", "VARCHAR")
            sources[table] = f"read_csv({path}, columns = {types}, header = 1, auto_detect = 0)"
    form = "FORMAT csv" if case.writes_csv else "FORMAT parquet, COMPRESSION snappy"
    return lambda: connection.execute(f"COPY ({sql(case, sources)}) TO '{output}' ({form})")


def clickhouse(case: Case, output: str) -> Run:
    from chdb.session import Session

    session = Session()
    for setting in [
        f"max_threads = {THREADS}",
        "join_algorithm = 'parallel_hash'",
        "query_plan_join_swap_table = 'false'",
        "input_format_csv_trim_whitespaces = 0",
        "output_format_parquet_compression_method = 'snappy'",
        "output_format_parquet_write_bloom_filter = 0",
    ]:
        session.query(f"SET {setting}")
    sources = {it: f"file('{it}{case.ending}')" for it in ["lineitem", *case.lookups]}
    if case.ending == ".csv":
        for table in sources:
            structure = ", ".join(map(" ".join, typed(table, "Int32", "String").items()))
            sources[table] = f"file('{table}.csv', CSVWithNames, '{structure}')"
    form = "CSVWithNames" if case.writes_csv else "Parquet"
    return lambda: session.query(f"{sql(case, sources)} INTO OUTFILE '{output}' FORMAT {form}")


def datafusion(case: Case, output: str) -> Run:
    import pyarrow as pa
    from datafusion import SessionConfig, SessionContext

    context = SessionContext(SessionConfig().with_target_partitions(THREADS))
    names = ["lineitem", *case.lookups]
    for table in names:
        if case.ending == ".csv":
            schema = pa.schema(typed(table, pa.int32(), pa.string()))
            context.register_csv(table, f"{table}.csv", schema=schema)
        else:
            context.register_parquet(table, table + case.ending)
    form = "CSV" if case.writes_csv else "PARQUET OPTIONS ('format.compression' 'snappy')"
    query = f"COPY ({sql(case, {it: it for it in names})}) TO '{output}' STORED AS {form}"
    return lambda: context.sql(query).collect()


def polars(case: Case, output: str) -> Run:
    import polars as pl

    def source(table: str) -> pl.LazyFrame:
        if case.ending == ".csv":
            return pl.scan_csv(f"{table}.csv", schema=typed(table, pl.Int32(), pl.String()))
        return pl.scan_parquet(table + case.ending)

    frame = source("lineitem")
    for table in case.lookups:
        (own, other), rows = TPCH[table], source(table)
        if case.last_supplier:
            rows = rows.filter(pl.col(own) <= case.last_supplier)
        frame = frame.join(
            rows, left_on=other, right_on=own, how="inner" if case.last_supplier else "left"
        )
    if case.writes_csv:
        return lambda: frame.sink_csv(output, maintain_order=False, engine="streaming")
    return lambda: frame.sink_parquet(
        output, compression="snappy", maintain_order=False, engine="streaming"
    )


def tables() -> None:
    import duckdb

    if Path("supplier-coded.parquet").exists():
        return
    scale = (Path("supplier.csv").read_text().count("\n") - 1) / 10_000
    names = ",".join(["lineitem", *TPCH])
    subprocess.run(
        ["tpchgen-cli", "parquet", f"--tables={names}", "--quiet", f"-s{scale}"], check=True
    )
    for table, key in [("lineitem", "l_suppkey"), ("supplier", "s_suppkey")]:
        rows = f"SELECT * REPLACE ('Supplier#' || {key} AS {key}) FROM '{table}.parquet'"
        duckdb.execute(f"COPY ({rows}) TO '{table}-coded.parquet'")


def digest(case: Case, output: str) -> None:
    """Each value is cast to its type in TPC-H, as the engines spell and store them differently."""
    import duckdb

    duckdb.execute("SET enable_progress_bar = false")
    ending = case.ending.replace(".csv", ".parquet")
    types: dict[str, object] = {}
    for table in ["lineitem", *case.lookups]:
        rows = duckdb.read_parquet(table + ending)
        types |= dict(zip(rows.columns, rows.types, strict=True))
    files = f"{output}/*" if Path(output).is_dir() else output
    source = (
        f"read_csv('{files}', all_varchar = 1)" if case.writes_csv else f"read_parquet('{files}')"
    )
    values = ", ".join(f"{it}::{types[it]}" for it in output_columns(case))
    print(duckdb.execute(f"SELECT count(*), sum(hash({values})) FROM {source}").fetchone())


def main() -> None:
    match sys.argv[1:]:
        case ["tables"]:
            tables()
        case ["digest", case, output]:
            digest(CASES[case], output)
        case [engine, case, output]:
            engines = {
                "DuckDB": duckdb,
                "Polars": polars,
                "ClickHouse": clickhouse,
                "DataFusion": datafusion,
            }
            run = engines[engine](CASES[case], output)
            with counted():
                run()
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()

"""Spark, from HDFS to HDFS. Cutting whole lines is much faster than its CSV reader and writer."""

import tempfile
from collections.abc import Callable

from join import Join, Side
from pyspark.sql import SparkSession
from pyspark.sql.functions import concat_ws
from sql import Table, select

CLAUSES = {
    "inner": "{probe} JOIN {build}",
    "right-semi": "{probe} SEMI JOIN {build}",
    "right-anti": "{probe} ANTI JOIN {build}",
    # Spark cannot broadcast the side that it keeps, but it can the records' few distinct keys.
    "left-anti": "{build} ANTI JOIN (SELECT DISTINCT r_key FROM {probe}) r",
}
BROADCAST_BYTES = 16 << 20
SETTINGS = {
    "spark.master": "local[2]",
    "spark.driver.memory": "4g",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.extraJavaOptions": "-XX:+UseParallelGC",
    "spark.local.dir": tempfile.gettempdir(),
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.shuffle.partitions": "32",
    "spark.sql.ansi.doubleQuotedIdentifiers": "true",
    "spark.sql.adaptive.enabled": "false",
    "spark.shuffle.compress": "false",
    "spark.shuffle.file.buffer": "1m",
    "spark.hadoop.io.file.buffer.size": "131072",
    "spark.hadoop.mapreduce.fileoutputcommitter.algorithm.version": "2",
}


def lines(join: Join, side: Side) -> Table:
    key, value = f"{side.alias}_key", f"{side.alias}_value"
    rest = "value" if side is join.records else "substring_index(value, ',', -1)"
    columns = f"substring_index(value, ',', 1) AS {key}, {rest} AS {value}"
    return Table(f"(SELECT {columns} FROM {file(join, side)}) {side.alias}", [key], [value])


def columns(join: Join, side: Side) -> Table:
    cells = ", ".join(f"cells[{at}] AS {column}" for at, column in enumerate(side.columns))
    rows = f"(SELECT split(value, ',') AS cells FROM {file(join, side)})"
    return Table(f"(SELECT {cells} FROM {rows}) {side.alias}", side.keys, side.values)


def file(join: Join, side: Side) -> str:
    return f"text.`{join.copies}/{side.path}`"


def prepare(join: Join) -> Callable[[], object]:
    read = lines if join.whole_lines else columns
    query = select(join, lambda side: read(join, side), CLAUSES[join.how], "")
    method = "BROADCAST" if join.build.size <= BROADCAST_BYTES else "SHUFFLE_HASH"
    held = join.probe if join.how == "left-anti" else join.build
    query = query.replace("SELECT", f"SELECT /*+ {method}({held.alias}) */", 1)

    def run() -> None:
        """Starts the session too, as a Hadoop job's time includes its submission."""
        rows = SparkSession.builder.config(map=dict(SETTINGS)).getOrCreate().sql(query)
        if join.format == "jsonl":
            rows.write.json(join.output)
        else:
            rows.select(concat_ws("\t", "*")).write.text(join.output)

    return run

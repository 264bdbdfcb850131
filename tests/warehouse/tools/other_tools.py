#!/usr/bin/env python3
"""Writes tables with other libraries, and checks what PyArrow and DuckDB read in mrjoin's output.

other_tools.py tables SEED            main.* and look.*, at random, in every typed format
other_tools.py unusual                rare types, encodings and containers
other_tools.py joined OUT HOW         OUT is the join of look with main, by a nested loop
other_tools.py same OUT FILE [ROWS]   OUT has FILE's rows, in order, in FILE's columns
other_tools.py as-text OUT FILE       the same, as DuckDB reads the CSV file OUT
other_tools.py codecs OUT             prints the codec of each column of OUT
"""

import datetime as dt
import json
import lzma
import random
import sys
import uuid
import zipfile
from collections import Counter
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import fastavro
import openpyxl
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq

WORDS = [
    "",
    " ",
    "a",
    " a ",
    "NA",
    "null",
    "\\N",
    "#",
    'say "hi"',
    "a,b",
    "a\nb",
    "\r",
    "\t",
    "北京",
]
NUMBERS = [0.0, -0.0, 0.1, 1e300, -2.5e-7, 3.0, float("inf")]


def columns(draw: random.Random) -> dict[str, tuple[Any, Any, Callable[[], Any]]]:
    """Each column's type in Arrow and in Avro, and a maker of its values."""

    def word() -> str:
        return draw.choice(WORDS)

    def small() -> int:
        return draw.randint(-99_999, 99_999)

    def maybe[T](value: T) -> T | None:
        return draw.choice([value, value, None])

    pair = [{"name": "a", "type": ["null", "long"]}, {"name": "b", "type": ["null", "string"]}]
    return {
        "long": (pa.int64(), "long", lambda: draw.randint(-(2**63), 2**63 - 1)),
        "int": (pa.int32(), "int", small),
        "double": (pa.float64(), "double", lambda: draw.choice(NUMBERS)),
        "flag": (pa.bool_(), "boolean", lambda: draw.random() < 0.5),
        "word": (pa.string(), "string", word),
        "blob": (pa.binary(), "bytes", lambda: draw.randbytes(draw.randint(0, 4))),
        "day": (
            pa.date32(),
            {"type": "int", "logicalType": "date"},
            lambda: dt.date(1970, 1, 1) + dt.timedelta(days=small()),
        ),
        "price": (
            pa.decimal128(12, 2),
            {"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 2},
            lambda: Decimal(small()).scaleb(-2),
        ),
        "moment": (
            pa.timestamp("us", "UTC"),
            {"type": "long", "logicalType": "timestamp-micros"},
            lambda: dt.datetime(2020, 1, 1, tzinfo=dt.UTC) + dt.timedelta(seconds=small() * 7.001),
        ),
        "list": (
            pa.list_(pa.string()),
            {"type": "array", "items": ["null", "string"]},
            lambda: [maybe(word()) for _ in range(draw.randint(0, 3))],
        ),
        "pair": (
            pa.struct([("a", pa.int64()), ("b", pa.string())]),
            {"type": "record", "name": "Pair", "fields": pair},
            lambda: {"a": maybe(small()), "b": maybe(word())},
        ),
    }


def tables(seed: str) -> None:
    draw = random.Random(seed)
    for name, count, keys in [("main", 3000, 400), ("look", 300, 300)]:
        made = {f"{name}_{column}": it for column, it in columns(draw).items()}
        # With an even seed no key of look is repeated, so each row of main comes out once.
        repeats = name == "main" or int(seed) % 2
        ids = draw.choices(range(keys), k=count) if repeats else draw.sample(range(keys), count)
        made = {"id": (pa.int64(), "long", iter(ids).__next__), **made}
        rows = [
            {column: None if draw.random() < 0.1 else it[2]() for column, it in made.items()}
            for _ in range(count)
        ]
        table = pa.Table.from_pylist(
            rows, pa.schema({column: it[0] for column, it in made.items()})
        )
        pq.write_table(
            table,
            f"{name}.parquet",
            compression="gzip",
            row_group_size=draw.randint(100, 1500),
            data_page_size=2000,
            data_page_version=draw.choice(["1.0", "2.0"]),
            use_dictionary=draw.random() < 0.5,
            store_decimal_as_integer=True,
            write_page_checksum=True,
        )
        pyarrow.orc.write_table(table, f"{name}.orc", stripe_size=30_000, compression="zlib")
        fields = [{"name": column, "type": ["null", it[1]]} for column, it in made.items()]
        with Path(f"{name}.avro").open("wb") as file:
            schema = {"type": "record", "name": "Row", "fields": fields}
            fastavro.writer(file, schema, rows, codec="deflate")


def unusual() -> None:
    moments = [-1, 1_700_000_000_123, None]
    table = pa.table(
        {
            "id": pa.array([1, 2, 3], pa.uint8()),
            "huge": pa.array([2**64 - 1, 0, None], pa.uint64()),
            "tiny": pa.array([-128, 127, None], pa.int8()),
            "single": pa.array([0.1, float("nan"), None], pa.float32()),
            "wide": pa.array(
                [Decimal("9" * 30 + ".5"), Decimal("-0.01"), None], pa.decimal128(38, 4)
            ),
            "millis": pa.array(moments, pa.timestamp("ms")),
            "nanos": pa.array(moments, pa.timestamp("ns")),
            "time": pa.array([0, 86_399_999_999, None], pa.time64("us")),
            "uuid": pa.array([uuid.UUID(int=7).bytes, bytes(16), None], pa.uuid()),
            "category": pa.array(["a", "", None]).dictionary_encode(),
            "large": pa.array(["x" * 100_000, "", None], pa.large_string()),
            "map": pa.array([[(1, "a"), (2, None)], [], None], pa.map_(pa.int32(), pa.string())),
            "deep": pa.array([[[dt.date(2024, 2, 29)], None, []], [], None]),
        }
    )
    table = table.cast(table.schema.set(0, table.schema[0].with_nullable(False)))
    pq.write_table(table, "unusual.parquet", compression="brotli")
    pq.write_table(table.drop_columns(["map", "deep", "category"]), "flat.parquet")

    book = openpyxl.Workbook()
    sheet = book.create_sheet("Days")
    for row in [["Days of the year"], [], ["id", "day", "note"], [1, dt.date(2024, 2, 29), "a, b"]]:
        sheet.append(row)
    sheet.append([2.0, dt.datetime(2024, 3, 1, 9, 30), None])
    book.save("one.xlsx")
    book.create_sheet("Notes").append(["nothing"])
    book.save("two.xlsx")

    text = b"id,name\n1,Oslo\n"
    Path("names.csv.xz").write_bytes(lzma.compress(text))
    for name, members in [("names.zip", ["a.csv"]), ("several.zip", ["a.csv", "b.csv"])]:
        with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
            for member in members:
                archive.writestr(member, text)


def comparable(table: pa.Table) -> list[dict[str, Any]]:
    """The rows, with times as numbers, since Python's own have no nanoseconds."""
    for at, field in enumerate(table.schema):
        if pa.types.is_timestamp(field.type):
            scale = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}[field.type.unit]
            ticks = table[at].cast(pa.int64()).to_pylist()
            table = table.set_column(
                at, field.name, [[None if it is None else str(it * scale) for it in ticks]]
            )
    rows: list[dict[str, Any]] = table.to_pylist()
    return rows


def spell(row: dict[str, Any]) -> str:
    return json.dumps(row, default=repr, sort_keys=True)


def read_output(path: str) -> pa.Table:
    """What PyArrow reads, once DuckDB and the statistics have agreed with it."""
    files = sorted(map(str, Path(path).glob("part-*.parquet"))) if Path(path).is_dir() else [path]
    table = pa.concat_tables(pq.read_table(file) for file in files)
    for file in map(pq.ParquetFile, files):
        for number in range(file.num_row_groups):
            group, metadata = file.read_row_group(number), file.metadata.row_group(number)
            for chunk in map(metadata.column, range(metadata.num_columns)):
                if chunk.path_in_schema.endswith(("id", "_long", "_word", "_day", "_price")):
                    check_statistics(chunk.statistics, group[chunk.path_in_schema])
    theirs = duckdb.read_parquet(files)
    assert theirs.except_(duckdb.from_arrow(table)).fetchall() == []
    assert len(theirs) == len(table)
    return table


def check_statistics(statistics: Any, column: pa.ChunkedArray) -> None:
    if statistics is not None and (
        pa.types.is_primitive(column.type) or column.type == pa.string()
    ):
        values = column.drop_null().to_pylist()
        assert statistics.null_count == column.null_count
        assert not values or statistics.min <= min(values) <= max(values) <= statistics.max


def joined(path: str, how: str) -> None:
    main, look = (pq.read_table(f"{name}.parquet") for name in ["main", "look"])
    output = read_output(path)
    for field in [*main.schema, *look.schema]:
        own = output.schema.field(field.name).type
        assert own == field.type or pa.types.is_timestamp(own), (field, own)
    lefts, rights = comparable(look), comparable(main)
    expected, met = [], set()
    for right in rights:
        found = [at for at, it in enumerate(lefts) if it["id"] == right["id"] is not None]
        met.update(found)
        expected += [lefts[at] | right for at in found]
        if not found and how in ("right", "full"):
            expected.append(dict.fromkeys(look.column_names) | right)
    if how == "full":
        alone = (left for at, left in enumerate(lefts) if at not in met)
        expected += [dict.fromkeys(main.column_names) | left for left in alone]
    wanted, got = (Counter(map(spell, rows)) for rows in [expected, comparable(output)])
    assert wanted == got, (list(wanted - got)[:1], list(got - wanted)[:1])


def compare(got: pa.Table, wanted: pa.Table) -> None:
    got = got.select(wanted.column_names)
    for own, theirs in zip(comparable(got), comparable(wanted), strict=True):
        assert spell(own) == spell(theirs), (own, theirs)


def same(path: str, original: str, rows: str = "") -> None:
    first = slice(int(rows) if rows else None)
    wanted = pq.read_table(original, coerce_int96_timestamp_unit="us")
    compare(read_output(path)[first], wanted[first])


def as_text(path: str, original: str) -> None:
    wanted = duckdb.read_parquet(original)
    types = dict(zip(wanted.columns, map(str, wanted.types), strict=True))
    got = duckdb.read_csv(path, header=True, dtype=types, allow_quoted_nulls=False)
    compare(got.to_arrow_table(), wanted.to_arrow_table())


def codecs(path: str) -> None:
    group = pq.read_metadata(path).row_group(0)
    for chunk in map(group.column, range(group.num_columns)):
        print(chunk.path_in_schema, chunk.compression)


if __name__ == "__main__":
    commands: list[Callable[..., None]] = [tables, unusual, joined, same, as_text, codecs]
    {it.__name__.replace("_", "-"): it for it in commands}[sys.argv[1]](*sys.argv[2:])

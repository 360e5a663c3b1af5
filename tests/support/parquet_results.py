"""parquet_results.py DATA: checks, with pyarrow and DuckDB, the results that parquet.bats has saved there."""

import os
import sys
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import pyarrow.parquet as pq

os.chdir(sys.argv[1])


def row(i):
    price = Decimal("1.25") * (i % 5) or None
    seen = datetime(1960, 1, 1) + timedelta(seconds=1.5 * i)
    kind, items = f"k{i % 3}" if i % 3 else None, [i, None] if i % 4 else None
    return (i, i % 3 == 0, price, i * 10**30, i / 8, date(2024, 1, 1) + timedelta(i % 9), seen, time(1, 2, 3, 500000),
            f"é{i}", kind, '{"a": 1}', None, items, [["a"], []], 0)  # fmt: skip


expected = [row(i) for i in range(1, 3001)]
table = pq.read_table("all.parquet", page_checksum_verification=True)
assert [tuple(r.values()) for r in table.drop_columns(["instant", "span"]).to_pylist()] == expected
assert duckdb.sql("select * exclude (instant, span) from 'all.parquet'").fetchall() == expected
assert table["instant"].type.tz == "UTC" and table["instant"][0].value == 1704103200 * 10**6
assert table.column_names[-1] == "i_2"
spans = duckdb.sql("select span::interval from 'all.parquet' where i = 2").fetchall()
assert spans == [(timedelta(microseconds=-2000002),)]

group = pq.read_metadata("all.parquet").row_group(0)
chunks = {chunk.path_in_schema: chunk for chunk in map(group.column, range(group.num_columns))}
bounds = {name: (chunks[name].statistics.min, chunks[name].statistics.max) for name in ["i", "wide", "memo", "flag"]}
assert bounds == {"i": (1, 3000), "wide": (10**30, 3000 * 10**30), "memo": ("é1", "é999"), "flag": (False, True)}
assert chunks["price"].statistics.null_count == 600 and chunks["i"].compression == "SNAPPY"
assert chunks["kind"].has_dictionary_page and not chunks["memo"].has_dictionary_page

# Columns of few possible values, and text, with NULLs and over several pages.
few = [(i % 300 - 150 if i % 11 else None, "k" * (i % 40) if i % 7 else None, i % 20000) for i in range(70000)]
assert duckdb.sql("from 'few.parquet'").fetchall() == few
assert [tuple(r.values()) for r in pq.read_table("few.parquet").to_pylist()] == few
group = pq.read_metadata("few.parquet").row_group(0)
statistics = [group.column(i).statistics for i in range(2)]
assert [(s.min, s.max) for s in statistics] == [(-150, 149), ("", "k" * 39)]

assert pq.read_table("none.parquet").shape == (0, 1) and duckdb.sql("from 'none.parquet'").fetchall() == []
assert pq.read_metadata("long.parquet").num_row_groups == 3
assert pq.read_table("long.parquet").to_pydict() == {"id": [*range(250000)], "few": [i % 7 for i in range(250000)]}
assert duckdb.sql("select sum(few) from 'long.parquet' where id >= 249993").fetchall() == [(21,)]

"""From never-seen Parquet files to an answer, and from a table to a Parquet file."""

import math
import tempfile
from functools import partial
from pathlib import Path
from types import SimpleNamespace

from bench import THREADS
from files import best_of, cells, from_cold, seconds
from mount import Timing
from peers import connect_duckdb
from report import print_head, print_row, times


def convert(suite):
    """DuckDB writes the files, as it does by default. They are kept beside the CSV files."""
    folder = suite.data.with_name("parquet")
    folder.mkdir(exist_ok=True)
    with connect_duckdb(":memory:", THREADS) as db:
        for table in suite.tables.values():
            if not (path := folder / f"{table.name}.parquet").exists():
                db.execute(f"copy (from read_csv('{table.path}', columns = {table.types})) to '{path}'")
    return folder


def time_export(bench, db, folder):
    def export():
        (mount.root / "queries/bench.sql").write_text("table lineitem")
        path.write_bytes(mount.result.with_suffix(".parquet").read_bytes())

    digest = "select count(*), sum(hash(line::text)) from {} line"
    with tempfile.TemporaryDirectory(dir=bench.scratch) as scratch, bench.mounted(folder) as mount:
        path = Path(scratch, "ours.parquet")
        theirs = partial(db.execute, f"copy (from lineitem) to '{scratch}/theirs.parquet'")
        best = best_of(3, partial(seconds, theirs), lambda: Timing(seconds(export), mount.serial_share()))
        if db.sql(digest.format(f"'{path}'")).fetchall() != db.sql(digest.format("lineitem")).fetchall():
            raise SystemExit("queryfs: the exported rows are not the file's")
        return best


def time_parquet(bench):
    suite = bench.suite("tpch")
    folder, speedups = convert(suite), []
    print_head("Work", "DuckDB, ms", "queryfs, ms", "Speed-up", "Serial share")
    with connect_duckdb(":memory:", THREADS) as db:
        for name in suite.tables:
            db.execute(f"create view {name} as from '{folder}/{name}.parquet'")
        for name, sql in suite.queries.items():
            cold = partial(from_cold, bench, SimpleNamespace(data=folder), sql, suite.answers[name])
            theirs, ours = best_of(3, partial(seconds, lambda sql: db.execute(sql).fetchall(), sql), cold)
            speedups.append(theirs / ours.seconds)
            print_row(name, *cells(theirs, ours))
        print_row("Geometric mean", "", "", times(math.prod(speedups) ** (1 / len(speedups))), "")
        print_row("Writing lineitem as Parquet", *cells(*time_export(bench, db, folder)))

"""The answer after a small append to a large file. DuckDB reads the same file, as it must to see the new rows."""

import tempfile
import time
from pathlib import Path
from statistics import median

from answers import as_text, check
from bench import THREADS
from peers import connect_duckdb
from report import print_head, print_row, times

ROWS_AT_SCALE_1 = 10_000_000
APPENDED_ROWS = 1000
APPENDS = 9
PAUSE = 0.05  # between an append and the question, so that the file's clock has ticked
SQL = "select page, count(*), sum(millis), max(id) from log group by 1 order by 1"
SETTINGS = {"Old rows checked by checksum": [], "`append_only = yes`": ["table.log.append_only=yes"]}


def append_rows(db, path, first, count):
    rows = f"""select n as id, '/page/' || hash(n, 1) % 200 as page, 200 + 100 * (hash(n, 2) % 4) as status,
                      hash(n, 3) % 100000 as millis from range({first}, {first + count}) numbers(n)"""
    if first == 0:
        db.execute(f"copy ({rows}) to '{path}'")
        return
    with path.open("a") as file:
        file.writelines(",".join(row) + "\n" for row in as_text(db.execute(rows).fetchall()))


def time_appends(bench, rows, settings):
    """The median seconds of DuckDB and of queryfs, and the median serial share."""
    with tempfile.TemporaryDirectory(dir=bench.scratch) as folder, connect_duckdb(":memory:", THREADS) as db:
        path, theirs, ours, serial = Path(folder, "log.csv"), [], [], []
        append_rows(db, path, 0, rows)
        db.execute(f"create view log as from '{path}'")
        with bench.mounted(path.parent, "engine.reuse=on", *settings) as mount:
            mount.run(SQL)
            for number in range(APPENDS):
                append_rows(db, path, rows + number * APPENDED_ROWS, APPENDED_ROWS)
                time.sleep(PAUSE)
                began = time.perf_counter()
                mount.result.read_bytes()
                ours.append(time.perf_counter() - began)
                serial.append(mount.serial_share())
                began = time.perf_counter()
                expected = db.execute(SQL).fetchall()
                theirs.append(time.perf_counter() - began)
                check("after an append", mount.result, as_text(expected))
    return median(theirs), median(ours), median(serial)


def time_live(bench):
    rows = round(ROWS_AT_SCALE_1 * bench.scale)
    print_head(f"{APPENDED_ROWS:,} rows added to {rows:,}", "DuckDB, ms", "queryfs, ms", "Speed-up", "Serial share")
    for name, settings in SETTINGS.items():
        theirs, ours, serial = time_appends(bench, rows, settings)
        print_row(name, theirs, ours, times(theirs / ours), f"{serial:.1%}")

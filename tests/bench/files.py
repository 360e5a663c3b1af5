"""From a CSV or JSON Lines file to an answer, from a table to a CSV file, and one small question."""

import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import duckdb_cli
from answers import as_text, check
from bench import THREADS
from isolated import Isolated, PeerError
from mount import Timing
from peers import DuckDB, Polars, connect_duckdb
from report import print_head, print_row, times

SMALL_QUESTION = "select s_nationkey, count(*), avg(s_acctbal) from {} group by 1 order by 1"
JSON_QUESTION = "select o_orderpriority, count(*), round(sum(o_totalprice), 2) from orders group by 1 order by 1"


def seconds(action, *arguments):
    began = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - began


def best_of(runs, theirs, ours):
    """Theirs returns seconds, and ours a Timing. They take turns, so that a busy spell on the machine costs both."""
    return tuple(map(min, zip(*[(theirs(), ours()) for _ in range(runs)], strict=True)))


def cells(theirs, ours):
    return theirs, ours.seconds, times(theirs / ours.seconds), f"{ours.serial_share:.1%}"


def ask_file(table, sql):
    """On a new connection."""
    with connect_duckdb(":memory:", THREADS) as db:
        return as_text(db.execute(f"with {table.name} as (from '{table.path}') {sql}").fetchall())


def from_cold(bench, suite, sql, expected):
    began = time.perf_counter()
    with bench.mounted(suite.data) as mount:
        mount.run(sql)
        timing = Timing(time.perf_counter() - began, mount.serial_share())
        check("from cold", mount.result, expected)
    return timing


def first_answer(bench, suite):
    sql = suite.queries["Q1"]
    theirs = partial(seconds, ask_file, suite.tables["lineitem"], sql)
    return best_of(3, theirs, partial(from_cold, bench, suite, sql, suite.answers["Q1"]))


def first_json_answer(bench, suite):
    """DuckDB writes the file, which is kept beside the CSV files."""
    table, folder = suite.tables["orders"], suite.data.with_name("json")
    orders = SimpleNamespace(name="orders", path=folder / "orders.jsonl")
    if not orders.path.exists():
        folder.mkdir(exist_ok=True)
        with connect_duckdb(":memory:", THREADS) as db:
            db.execute(f"copy (from read_csv('{table.path}', columns = {table.types})) to '{orders.path}'")
    ours = partial(from_cold, bench, SimpleNamespace(data=folder), JSON_QUESTION, ask_file(table, JSON_QUESTION))
    return best_of(3, partial(seconds, ask_file, orders, JSON_QUESTION), ours)


def load(bench, suite):
    def read_csv():
        with Isolated(Polars, bench.scratch) as polars:  # which would otherwise keep the memory that it freed
            return polars.call("read_csv", table.path)[0]

    table = suite.tables["lineitem"]
    sql = table.touching_every_column()
    return best_of(3, read_csv, partial(from_cold, bench, suite, sql, ask_file(table, sql)))


def export(bench, suite):
    table, sql = suite.tables["lineitem"], "select * from lineitem"
    digest = "select count(*), sum(hash(line)) from read_csv('{}', all_varchar = true) line"
    with tempfile.TemporaryDirectory(dir=bench.scratch) as folder, bench.mounted(suite.data) as mount:
        peer = DuckDB(Path(folder), THREADS)
        peer.load(table)
        if peer.ask(digest.format(mount.run(sql))) != peer.ask(digest.format(table.path)):
            raise SystemExit("queryfs: the exported rows are not the file's")
        copy = f"copy lineitem to '{folder}/export.csv'"
        return best_of(3, partial(seconds, peer.ask, copy), partial(mount.timing, sql))


def small_question(bench, suite):
    table, sql = suite.tables["supplier"], SMALL_QUESTION.format("supplier")
    command = Path(duckdb_cli.__file__).with_name("duckdb")  # the program itself, not its Python launcher
    arguments = [command, "-csv", "-c", SMALL_QUESTION.format(f"'{table.path}'")]
    run_command = partial(subprocess.run, arguments, check=True, capture_output=True)
    with bench.mounted(suite.data) as mount:
        check("the small question", mount.run(sql), ask_file(table, sql))
        return best_of(15, partial(seconds, run_command), partial(mount.timing, sql))


def time_files(bench):
    suite = bench.suite("tpch")
    lineitem, supplier = suite.tables["lineitem"], suite.tables["supplier"]
    print_head("Work", "Peer", "Peer, ms", "queryfs, ms", "Speed-up", "Serial share", text_columns=2)
    for work, peer, measure in [
        (f"A never-seen {lineitem.path.stat().st_size / 1e6:,.0f} MB CSV to Q1's answer", "DuckDB", first_answer),
        ("Loading all its columns", "Polars `read_csv`", load),
        (f"Writing its {lineitem.rows:,} rows as CSV", "DuckDB `COPY TO`", export),
        ("Never-seen JSON Lines of `orders` to a group-by's answer", "DuckDB", first_json_answer),
        (f"One question on {supplier.rows:,} rows", "the `duckdb` command", small_question),
    ]:
        try:
            theirs, ours = measure(bench, suite)
            print_row(work, peer, *cells(theirs, ours))
        except PeerError as error:
            print_row(work, peer, f"failed: {error}", "", "", "")

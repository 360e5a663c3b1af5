"""Times queryfs beside other engines, and prints Markdown. docs/benchmarks.md gives the method."""

import argparse
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import duckdb
import duckdb_cli
import polars
from answers import as_text, check, check_mount, read_rows
from memory import time_memory
from mount import mounted

# Polars takes the same number by itself. Run under taskset for fewer.
THREADS = len(os.sched_getaffinity(0))
SMALL_QUESTION = "select s_nationkey, count(*), avg(s_acctbal) from {} group by 1 order by 1"


def seconds(action, *arguments):
    began = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - began


def best_of(runs, theirs, ours):
    """Both return seconds. They take turns, so that a busy spell on the machine costs both."""
    return tuple(map(min, zip(*[(theirs(), ours()) for _ in range(runs)], strict=True)))


def print_row(*cells):
    print("|", " | ".join(f"{cell * 1e3:,.1f}" if isinstance(cell, float) else cell for cell in cells), "|", flush=True)


def times(ratio):
    return f"{ratio:.2f}x"


class Bench:
    def __init__(self, program, suite, scratch):
        self.suite, self.scratch = suite, scratch
        self.data = suite / "data"
        self.lineitem = self.data / "lineitem.csv"
        self.mounted = partial(mounted, program, scratch, THREADS, data=self.data)
        self.queries = {path.stem: path.read_text() for path in sorted(suite.glob("queries/*.sql"))}
        self.peer = duckdb.connect(scratch / "peer.duckdb", config={"threads": THREADS})
        self.peer.execute((suite / "schema.sql").read_text())
        self.tables = [path.stem for path in self.data.iterdir()]
        for table in self.tables:
            self.peer.execute(f"copy {table} from '{self.data}/{table}.csv' (header)")
        self.peer.execute("checkpoint")

    def ask_peer(self, sql):
        return self.peer.execute(sql).fetchall()

    def expected(self, number):
        return read_rows(self.suite / f"answers/{number}.csv", header=False)

    def touching_all_of(self, table):
        return f"select {', '.join(f'max({column})' for column in self.peer.table(table).columns)} from {table}"

    def check_tpch(self):
        with self.mounted() as mount:
            for number, sql in self.queries.items():
                check(f"DuckDB, Q{number}", as_text(self.ask_peer(sql)), self.expected(number))
                mount.run(sql)
                check_mount(f"Q{number}", mount, self.expected(number))

    def time_tpch(self):
        print("| Query | DuckDB, ms | First run, ms | Speed-up | Repeated, ms | Speed-up |\n|---|--:|--:|--:|--:|--:|")
        first_ratios, ratios = [], []
        with self.mounted() as mount:
            for table in self.tables:
                mount.run(self.touching_all_of(table))
            for number, sql in self.queries.items():
                first = seconds(mount.run, sql)
                theirs, ours = best_of(5, partial(seconds, self.ask_peer, sql), partial(seconds, mount.run, sql))
                first_ratios.append(theirs / first)
                ratios.append(theirs / ours)
                print_row(f"Q{int(number)}", theirs, first, times(theirs / first), ours, times(theirs / ours))
        print_row("Geometric mean", "", "", times(geometric_mean(first_ratios)), "", times(geometric_mean(ratios)))

    def from_cold(self, sql, expected):
        began = time.perf_counter()
        with self.mounted() as mount:
            mount.run(sql)
            elapsed = time.perf_counter() - began
            check_mount("from cold", mount, expected)
        return elapsed

    def first_answer(self):
        def from_csv():
            with duckdb.connect(config={"threads": THREADS}) as db:
                db.execute(f"with lineitem as (from '{self.lineitem}') {self.queries['01']}").fetchall()

        return best_of(3, partial(seconds, from_csv), partial(self.from_cold, self.queries["01"], self.expected("01")))

    def load(self):
        sql = self.touching_all_of("lineitem")
        read_csv = partial(polars.read_csv, self.lineitem, try_parse_dates=True)
        return best_of(3, partial(seconds, read_csv), partial(self.from_cold, sql, as_text(self.ask_peer(sql))))

    def export(self):
        sql = "select * from lineitem"
        digest = "select count(*), sum(hash(line)) from read_csv('{}', all_varchar = true) line"
        with self.mounted() as mount:
            mount.run(sql)
            check("export", *(as_text(self.ask_peer(digest.format(path))) for path in (mount.result, self.lineitem)))
            copy = f"copy lineitem to '{self.scratch}/export.csv'"
            return best_of(3, partial(seconds, self.ask_peer, copy), partial(seconds, mount.run, sql))

    def small_question(self):
        sql = SMALL_QUESTION.format("supplier")
        command = Path(duckdb_cli.__file__).with_name("duckdb")  # the program itself, not its Python launcher
        arguments = [command, "-csv", "-c", SMALL_QUESTION.format(f"'{self.data}/supplier.csv'")]
        run_command = partial(subprocess.run, arguments, check=True, capture_output=True)
        with self.mounted() as mount:
            mount.run(sql)
            check_mount("the small question", mount, as_text(self.ask_peer(sql)))
            return best_of(15, partial(seconds, run_command), partial(seconds, mount.run, sql))

    def time_files(self):
        megabytes = self.lineitem.stat().st_size / 1e6
        rows, suppliers = (len(self.peer.table(table)) for table in ("lineitem", "supplier"))
        print("| Work | Peer | Peer, ms | queryfs, ms | Speed-up |\n|---|---|--:|--:|--:|")
        for work, peer, measure in [
            (f"A never-seen {megabytes:,.0f} MB CSV to Q1's answer", "DuckDB on the CSV", self.first_answer),
            ("Loading all its columns", "Polars `read_csv`", self.load),
            (f"Writing its {rows:,} rows as CSV", "DuckDB `COPY TO`", self.export),
            (f"One question on {suppliers:,} rows", "the `duckdb` command", self.small_question),
        ]:
            theirs, ours = measure()
            print_row(work, peer, theirs, ours, times(theirs / ours))


PARTS = {"tpch": Bench.time_tpch, "files": Bench.time_files, "memory": time_memory}


def describe_run(program, scale):
    version = subprocess.run([program, "--version"], check=True, capture_output=True, text=True).stdout.splitlines()[0]
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"`make bench SCALE={scale}`: {version}, DuckDB {duckdb.__version__} and Polars {polars.__version__}, with "
        f"{THREADS} threads of {model[1] if model else platform.machine()} and {memory:.0f} GiB of memory."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("folder", type=Path, help="holds the generator's environment, and keeps the data")
    parser.add_argument("--scale", default="1")
    parser.add_argument("--parts", default=" ".join(PARTS), help="some of: %(default)s")
    arguments = parser.parse_args()
    program, folder = arguments.program.resolve(), arguments.folder.resolve()

    suite = folder / f"tpch-{arguments.scale}"
    if not suite.exists():
        print(f"Generating {suite}", file=sys.stderr)
        generate = Path(__file__).with_name("generate.py")
        subprocess.run([folder / "generator/bin/python", generate, arguments.scale, suite], check=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        bench = Bench(program, suite, Path(scratch))
        bench.check_tpch()
        print(describe_run(program, arguments.scale), end="\n\n")
        for part in arguments.parts.split():
            PARTS[part](bench)
            print()


if __name__ == "__main__":
    main()

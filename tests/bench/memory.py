"""The curve of time against memory.limit, for six queries that each hold most of lineitem at once."""

import math
import resource
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import geometric_mean, mean

import duckdb
from answers import as_text, check
from bench import THREADS
from peers import DuckDB
from report import print_head, print_row

LIMITS_MIB = [None, 1024, 256, 64]
AT_ONCE, AT_ONCE_LIMIT_MIB = 32, 256
QUERIES = {
    "group by": """select count(*), max(n) from
        (select l_comment, l_partkey, l_orderkey, count(*) n from lineitem group by 1, 2, 3)""",
    "distinct": "select count(distinct l_comment) from lineitem",
    "self-join": """select count(*), min(x.l_comment), min(y.l_comment) from lineitem x join lineitem y
        on x.l_partkey = y.l_partkey and x.l_extendedprice = y.l_extendedprice and x.l_commitdate = y.l_shipdate""",
    "row_number": "select sum(n) from (select row_number() over (partition by l_suppkey, l_comment) n from lineitem)",
    "ordered window": """select sum(n % 97 * l_linenumber) from (select l_linenumber, row_number() over
        (partition by l_returnflag order by l_comment, l_orderkey, l_linenumber) n from lineitem)""",
    "sort": "select l_comment from lineitem order by l_comment limit 3 offset {most}",
}


def own_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_utime + usage.ru_stime


def timed(action, sql, cpu_seconds):
    """Wall and CPU seconds."""
    began, cpu = time.perf_counter(), cpu_seconds()
    action(sql)
    return time.perf_counter() - began, cpu_seconds() - cpu


def summary(times):
    finished = [pair for pair in times if pair]
    if len(finished) < len(times):
        return f"{len(times) - len(finished)} of {len(times)} out of memory"
    wall, cpu = map(geometric_mean, zip(*finished, strict=True))
    return f"{wall:.2f} / {cpu:.2f}"


def peer_times(bench, table, queries):
    """Returns DuckDB's answers, and its times under each limit."""
    answers, times = {}, {limit: [] for limit in LIMITS_MIB}
    with tempfile.TemporaryDirectory(dir=bench.scratch) as folder:
        peer = DuckDB(Path(folder), THREADS)
        peer.load(table)
        for name, sql in queries.items():
            answers[name] = as_text(peer.ask(sql))
        for limit in LIMITS_MIB:
            if limit:
                peer.ask(f"set memory_limit = '{limit}MiB'")
            for sql in queries.values():
                try:
                    times[limit].append(timed(peer.ask, sql, own_cpu_seconds))
                except duckdb.OutOfMemoryException:
                    times[limit].append(None)
    return answers, times


def mounted(bench, data, limit):
    return bench.mounted(data, *([f"memory.limit={limit}M"] if limit else []))


def print_curve(bench, table, queries, expected, theirs):
    times = "DuckDB, wall / CPU s", "queryfs, wall / CPU s"
    print_head("Limit", *times, "Spilled, MB", "Peak resident, MiB", "Mean serial share")
    for limit in LIMITS_MIB:
        label, ours, serial = f"{limit}M" if limit else "ample", [], []
        with mounted(bench, table.path.parent, limit) as mount:
            table.warm(mount)
            for name, sql in queries.items():
                ours.append(timed(mount.run, sql, mount.cpu_seconds))
                serial.append(mount.serial_share())
                check(f"{name}, {label}", mount.result, expected[name])
            spilled, peak = int(mount.stat("spill.written_bytes")) / 1e6, mount.peak_mib()
        figures = f"{spilled:,.0f}", f"{peak:,.0f}", f"{mean(serial):.1%}"
        print_row(label, summary(theirs[limit]), summary(ours), *figures)


def print_crowd(bench, table, queries, expected):
    names = [list(queries)[number % len(queries)] for number in range(AT_ONCE)]
    with mounted(bench, table.path.parent, AT_ONCE_LIMIT_MIB) as mount, ThreadPoolExecutor(AT_ONCE) as shells:
        table.warm(mount)
        began = time.perf_counter()
        results = list(shells.map(lambda job: mount.run(queries[job[1]], f"job{job[0]}"), enumerate(names)))
        seconds = time.perf_counter() - began
        for name, result in zip(names, results, strict=True):
            check(f"{name}, in a crowd", result, expected[name])
        print(
            f"- {AT_ONCE} of these written at once under {AT_ONCE_LIMIT_MIB}M all finish, right, in {seconds:.1f} s, "
            f"with {mount.peak_mib():.0f} MiB resident at most.",
            flush=True,
        )


def write_copies(source, target, copies):
    with open(source, "rb") as rows, open(target, "wb") as file:
        header = rows.readline()
        file.write(header)
        for _ in range(copies):
            rows.seek(len(header))
            shutil.copyfileobj(rows, file, 1 << 20)


def print_large_file(bench, table, expected):
    """Copies of each row have the same distinct comments, so the answer is known."""
    limit = LIMITS_MIB[-1]
    with tempfile.TemporaryDirectory(dir=bench.scratch) as data:
        path = Path(data, table.path.name)
        write_copies(table.path, path, math.ceil(10 / max(bench.scale, 1)))
        with mounted(bench, data, limit) as mount:
            loading = mount.timing("select count(*) from lineitem")
            wall, cpu = timed(mount.run, QUERIES["distinct"], mount.cpu_seconds)
            check("the large file", mount.result, expected)
            print(
                f"- On one file of {path.stat().st_size / 1e9:.1f} GB under {limit}M, loading takes "
                f"{loading.seconds:.1f} s ({loading.serial_share:.1%} serial) and the distinct count {wall:.1f} s "
                f"({cpu:.1f} s of CPU), with {mount.peak_mib():.0f} MiB resident at most."
            )


def time_memory(bench):
    table = bench.suite("tpch").tables["lineitem"]
    queries = {name: sql.format(most=table.rows * 5 // 6) for name, sql in QUERIES.items()}
    expected, theirs = peer_times(bench, table, queries)
    print_curve(bench, table, queries, expected, theirs)
    print()
    print_crowd(bench, table, queries, expected)
    print_large_file(bench, table, expected["distinct"])

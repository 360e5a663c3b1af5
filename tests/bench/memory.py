"""The curve of time against memory.limit, for six queries that each hold most of lineitem at once."""

import resource
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import geometric_mean

import duckdb
from answers import as_text, check, check_mount, read_rows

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


def peer_times(bench, queries, limit):
    bench.peer.execute(f"set memory_limit = '{limit}MiB'" if limit else "reset memory_limit")
    times = []
    for sql in queries.values():
        try:
            times.append(timed(bench.ask_peer, sql, own_cpu_seconds))
        except duckdb.OutOfMemoryException:
            times.append(None)
    bench.peer.execute("reset memory_limit")
    return times


def settings(limit):
    return [f"memory.limit={limit}M"] if limit else []


def print_curve(bench, queries, expected):
    print("| Limit | DuckDB, wall / CPU s | queryfs, wall / CPU s | Spilled, MB | Peak resident, MiB |")
    print("|---|--:|--:|--:|--:|")
    for limit in LIMITS_MIB:
        with bench.mounted(*settings(limit)) as mount:
            mount.run(bench.touching_all_of("lineitem"))
            ours = []
            for name, sql in queries.items():
                ours.append(timed(mount.run, sql, mount.cpu_seconds))
                check_mount(f"{name} under {limit}M", mount, expected[name])
            spilled, peak = int(mount.stat("spill.written_bytes")) / 1e6, mount.peak_mib()
        theirs = peer_times(bench, queries, limit)
        label = f"{limit}M" if limit else "ample"
        print(f"| {label} | {summary(theirs)} | {summary(ours)} | {spilled:,.0f} | {peak:,.0f} |", flush=True)


def print_crowd(bench, queries, expected):
    names = [list(queries)[number % len(queries)] for number in range(AT_ONCE)]
    with bench.mounted(*settings(AT_ONCE_LIMIT_MIB)) as mount, ThreadPoolExecutor(AT_ONCE) as shells:
        mount.run(bench.touching_all_of("lineitem"))
        began = time.perf_counter()
        results = list(shells.map(lambda job: mount.run(queries[job[1]], f"job{job[0]}"), enumerate(names)))
        seconds = time.perf_counter() - began
        for name, result in zip(names, results, strict=True):
            check(f"{name}, in a crowd", read_rows(result, header=True), expected[name])
        print(
            f"{AT_ONCE} of these written at once under {AT_ONCE_LIMIT_MIB}M all finish, right, in {seconds:.0f} s, "
            f"with {mount.peak_mib():.0f} MiB resident at most."
        )


def print_tenfold(bench, expected):
    """Ten copies of each row have the same distinct comments, so the answer is known."""
    data = bench.scratch / "tenfold"
    data.mkdir()
    header, _, rows = bench.lineitem.read_bytes().partition(b"\n")
    with open(data / "lineitem.csv", "wb") as file:
        file.writelines([header, b"\n", *[rows] * 10])
    limit = LIMITS_MIB[-1]
    with bench.mounted(*settings(limit), data=data) as mount:
        loading, _ = timed(mount.run, "select count(*) from lineitem", mount.cpu_seconds)
        wall, cpu = timed(mount.run, QUERIES["distinct"], mount.cpu_seconds)
        check_mount("ten times the file", mount, expected)
        print(
            f"On one file of {10 * len(rows) / 1e9:.1f} GB under {limit}M, loading takes {loading:.0f} s and the "
            f"distinct count {wall:.1f} s ({cpu:.1f} s of CPU), with {mount.peak_mib():.0f} MiB resident at most."
        )
    (data / "lineitem.csv").unlink()


def time_memory(bench):
    most = len(bench.peer.table("lineitem")) * 5 // 6
    queries = {name: sql.format(most=most) for name, sql in QUERIES.items()}
    expected = {name: as_text(bench.ask_peer(sql)) for name, sql in queries.items()}
    print_curve(bench, queries, expected)
    print()
    print_crowd(bench, queries, expected)
    print_tenfold(bench, expected["distinct"])

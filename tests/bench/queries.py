"""A suite's queries on loaded tables, in queryfs and then in each peer. One engine is in memory at a time."""

import re
import sys
import textwrap
from collections import defaultdict
from functools import partial
from statistics import geometric_mean

from answers import check, difference
from isolated import Isolated, PeerError
from report import print_head, print_row, times

MOST_RUNS, ENOUGH_SECONDS = 5, 1


def best_time(run):
    """A slow query is run fewer times, by one rule for all engines."""
    seconds = []
    while len(seconds) < MOST_RUNS and sum(seconds) < ENOUGH_SECONDS:
        seconds.append(run())
    return min(seconds)


def time_queryfs(bench, suite):
    """Returns each query's first time, its best, and its serial share when repeated."""
    first, best, serial = {}, {}, {}
    with bench.mounted(suite.data) as mount:
        for table in suite.tables.values():
            table.warm(mount)
        for name, sql in suite.queries.items():
            first[name] = mount.seconds(sql)
            check(name, mount.result, suite.answers[name])
            best[name] = best_time(partial(mount.seconds, sql))
            serial[name] = mount.serial_share()
    return first, best, serial


def time_query(peer, sql, expected, patience):
    _, rows = peer.call("ask", sql, patience=patience)
    if fault := difference(rows, expected, short_quotients=True):
        raise PeerError(f"wrong answer: {fault}")
    return best_time(lambda: peer.call("ask", sql, patience=patience)[0])


def time_peer(bench, suite, kind):
    """Returns each query's best time, or a PeerError. A peer that dies is loaded again for the queries left."""
    words = set(re.findall(r"\w+", " ".join(suite.queries.values())))
    patience = 10 + 10 * bench.scale
    results, left = {}, list(suite.queries)
    try:
        while left:
            with Isolated(kind, bench.scratch) as peer:
                for table in suite.tables.values():
                    peer.call("load", table, [column for column in table.types if column in words])
                while left and peer.process.is_alive():
                    name = left.pop(0)
                    try:
                        results[name] = time_query(peer, suite.queries[name], suite.answers[name], patience)
                    except PeerError as error:
                        results[name] = error
    except PeerError as error:
        results |= dict.fromkeys(left, PeerError(f"not loaded: {error}"))
    return results


def speed_ups(theirs, ours):
    """Over the queries that both answered."""
    return [theirs[name] / ours[name] for name in ours if {type(theirs[name]), type(ours[name])} == {float}]


def summary(theirs, ours):
    ratios = speed_ups(theirs, ours)
    if not ratios:
        return "none"
    return times(geometric_mean(ratios)) + (f" on {len(ratios)}" if len(ratios) < len(ours) else "")


def print_table(first, best, serial, peers):
    duckdb = peers["DuckDB"]
    print_head("Query, in ms", "First run", "queryfs", *peers, "Over DuckDB", "Serial share")
    for name, ours in best.items():
        cells = [results[name] if isinstance(results[name], float) else "failed" for results in peers.values()]
        print_row(name, first[name], ours, *cells, summary(duckdb, {name: ours}), f"{serial[name]:.1%}")
    print_row("Speed-up, repeated", "", "", *(summary(results, best) for results in peers.values()), "", "")
    print_row("Speed-up, first run", "", "", *(summary(results, first) for results in peers.values()), "", "")


def print_failures(peers):
    failures = defaultdict(list)
    for peer, results in peers.items():
        for name, result in results.items():
            if isinstance(result, PeerError):
                failures[peer, textwrap.shorten(str(result), 200)].append(name)
    if failures:
        print()
    for (peer, cause), names in failures.items():
        print(f"- {peer}, {'every query' if len(names) == len(peers[peer]) else '; '.join(names)}: `{cause}`")


def time_suite(bench, name):
    """Prints the table, and returns each engine's speed-ups over DuckDB."""
    suite = bench.suite(name)
    first, best, serial = time_queryfs(bench, suite)
    peers = {}
    for kind in bench.peers:
        print(f"Timing {kind.__name__}", file=sys.stderr)
        peers[kind.__name__] = time_peer(bench, suite, kind)
    print_table(first, best, serial, peers)
    print_failures(peers)
    return {engine: speed_ups(peers["DuckDB"], results) for engine, results in ({"queryfs": best} | peers).items()}

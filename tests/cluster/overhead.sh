#!/usr/bin/env bash
# Measures what a cluster adds to a query: the same small ones through a mount, with their shards
# run locally and on the nodes of sealed.sh. `make bench-cluster` runs it.
set -euo pipefail
ROUNDS=101
DATA=$CLUSTER_SCRATCH/data MNT=$CLUSTER_SCRATCH/mnt
mkdir "$DATA" "$MNT"
# shellcheck source=tests/shards.bash
source "$(dirname "$0")/../shards.bash"
make_sales

median_ms() {
    for ((round = 0; round < ROUNDS; round++)); do
        echo "$1" > "$MNT/queries/q.sql"
        cat "$MNT/results/q.csv" > /dev/null
        awk '$1 == "wall_ms" { print $2 }' "$MNT/results/q.stats"
    done | sort -n | sed -n "$((ROUNDS / 2 + 1))p"
}

# The means over the shards of the last query.
traffic() {
    awk '/ bytes sent, / { sent += $(NF - 4); received += $(NF - 1); shards++ }
         END { if (shards) printf "%6d %9d", sent / shards, received / shards }' "$MNT/results/q.plan"
}

printf '%-8s %6s %-7s %10s %6s %9s\n' where shards query median_ms sent received
for address in none "$CLUSTER_ADDRESS"; do
    for shards in 2 16 100; do
        "$QUERYFS" "$DATA" "$MNT" -o "storage.dir=$CLUSTER_SCRATCH/storage,engine.shards=$shards" \
            -o "cluster.address=$address,cluster.python=$CLUSTER_PYTHON"
        while IFS=: read -r name sql; do
            milliseconds=$(median_ms "$sql")
            printf '%-8s %6d %-7s %10s %s\n' "$([[ $address == none ]] && echo local || echo cluster)" \
                "$shards" "$name" "$milliseconds" "$(traffic)"
        done << 'QUERIES'
sum:select sum(price) from ledger
groups:select shop, count(*), sum(price), stddev(weight) from ledger group by 1
QUERIES
        fusermount3 -u "$MNT"
    done
done

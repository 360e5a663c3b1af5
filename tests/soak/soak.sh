#!/usr/bin/env bash
# Many shells use one mount at once, in rounds. After each round it prints what the daemon holds.
# It fails on a wrong answer, or if the later rounds hold more than the earlier ones.
#
#   soak.sh QUERYFS SHELLS QUERIES
set -euo pipefail
shells=$2 queries=$3
here=$(dirname "$(realpath "$0")")
ROUNDS=20

# shellcheck source=tests/soak/mount.bash
source "$here/mount.bash"
mount_events "$1" memory.limit=256M,debug.refusals=5

stat_of() {
    awk -v key="$1" '$1 == key { print $2 }' "$work/mnt/stats"
}

# What storage holds, with the files that are open and have no name.
disk_kib() {
    {
        find "$work/storage" -type f -printf '%k\n'
        find -L "/proc/$daemon/fd" -maxdepth 1 -type f -links 0 -printf '%k\n'
    } | awk '{ sum += $1 } END { print sum + 0 }'
}

report() {
    while (($(stat_of queries.running) + $(stat_of queries.waiting))); do sleep 0.1; done
    sleep 0.2 # results are closed in the background
    local descriptors threads=("/proc/$daemon/task"/*)
    # But for pipes, which libfuse makes for each of its threads: ten at most.
    descriptors=$(find -L "/proc/$daemon/fd" -mindepth 1 -maxdepth 1 ! -type p | wc -l)
    printf '%8s %8s %11s %11s %8s %8s\n' "$1" "$SECONDS" "$(awk '/^RssAnon/ { print $2 }' "/proc/$daemon/status")" \
        "$descriptors" "$(disk_kib)" "${#threads[@]}"
}

each=$(((queries + ROUNDS * shells - 1) / (ROUNDS * shells)))
printf '%8s %8s %11s %11s %8s %8s\n' queries seconds memory_KiB descriptors disk_KiB threads | tee "$work/table"
for ((round = 1; round <= ROUNDS; round++)); do
    users=()
    for ((shell = 1; shell <= shells; shell++)); do
        "$here/user.sh" "$work/data" "$work/mnt" $((round * shells + shell)) "$each" &
        users+=($!)
    done
    failures=0
    for user in "${users[@]}"; do
        wait "$user" || failures=$((failures + 1))
    done
    ((failures == 0))
    report $((round * shells * each)) | tee -a "$work/table"
done
grep -E '^(queries|spill|code_cache)\.' "$work/mnt/stats"
fusermount3 -u "$work/mnt"
wait "$daemon"

# The first quarter of the rounds fills the caches. The last may pass the second by a tenth, and by the
# descriptor or two that vary between rounds.
awk -v quarter=$((ROUNDS / 4)) '
    NR == 1 { split($0, names); next }
    { for (i = 3; i <= 5; i++) if ($i > most[int((NR - 2) / quarter), i]) most[int((NR - 2) / quarter), i] = $i }
    END {
        for (i = 3; i <= 5; i++)
            if (most[3, i] > 1.1 * most[1, i] + 2) { print names[i] " grew from " most[1, i] " to " most[3, i]; grew = 1 }
        exit grew
    }' "$work/table"
echo 'no wrong answer, and nothing grew'

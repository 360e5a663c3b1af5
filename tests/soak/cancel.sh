#!/usr/bin/env bash
# Removes queries while they spill, and prints how long each took to stop running.
#
#   cancel.sh QUERYFS [SPILLED_MIB]
set -euo pipefail
here=$(dirname "$(realpath "$0")") spilled=$((${2:-1024} << 20))
# shellcheck source=tests/soak/mount.bash
source "$here/mount.bash"
mount_events "$1" memory.limit=256M

# With no new process, which would add to what is measured.
read_stat() {
    [[ $(< "$work/mnt/stats") =~ $1\ ([0-9]+) ]]
    value=${BASH_REMATCH[1]}
}

pairs='(select a.id * 20000 + b.id as n, a.note || b.note as s from events a, events b)'
while read -r step sql; do
    printf '%-8s' "$step"
    for _ in 1 2 3; do
        echo "$sql" > "$work/mnt/queries/q.sql"
        until read_stat spill.used_bytes && ((value >= spilled)); do sleep 0.01; done
        began=${EPOCHREALTIME/./}
        rm "$work/mnt/queries/q.sql"
        until read_stat queries.running && ((value == 0)); do sleep 0.001; done
        printf ' %5d ms' $(((${EPOCHREALTIME/./} - began) / 1000))
    done
    echo
done << END
group select count(distinct s) from $pairs
join select count(*) from $pairs x join $pairs y using (s)
sort select s from $pairs order by s
window select max(r) from (select rank() over (partition by s order by n) r from $pairs)
END

#!/usr/bin/env bash
# Mounts the made-up ferry data beside this script, asks it a question, and unmounts.
#
#   run.sh PROGRAM
set -euo pipefail
queryfs=$(realpath "$1")
demo=$(dirname "$(realpath "$0")")
scratch=$(mktemp -d)
mkdir "$scratch/db"

clean_up() {
    cd /
    if mountpoint -q "$scratch/db"; then
        fusermount3 -u "$scratch/db"
        printf '\nUnmounted.\n'
    fi
    rm -rf --one-file-system "$scratch"
}
trap clean_up EXIT

# Prints a command as if it had been typed, and runs it.
show() {
    printf '\n$ %s\n' "$1"
    eval "$1"
}

echo "Mounting $demo/data on $scratch/db"
"$queryfs" "$demo/data" "$scratch/db" -o "storage.dir=$scratch/storage"
cd "$scratch/db"

show 'ls tables'
show 'cat tables/sailings/schema.csv'
show "echo 'select destination, count(*) as sailings, sum(passengers) as passengers,
       sum(passengers * fare) as takings, max(minutes_late) as worst_delay
  from sailings join routes using (route)
  group by destination order by takings desc' > queries/takings.sql"
show 'cat results/takings.txt || { cat results/takings.err; false; }'
show 'grep ^tier stats'

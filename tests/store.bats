#!/usr/bin/env bats
# The column cache, through whole processes. tests/unit/store_cache.c has its finer points.

load helpers

SQL='select count(*), sum(n), count(distinct word), max(line) from t'
ANSWER='200000,20000100000,7,line 99999'

setup() {
    make_folders
    seq 200000 | awk 'BEGIN { print "n,word,line" } { print $1 ",w" $1 % 7 ",line " $1 }' > "$DATA/t.csv"
}

segments() {
    find "$STORAGE/cache" -type f
}

mounted_answer() {
    answer "$SQL" | tail -n 1
}

@test "a remount reuses the cache, which is private" {
    mount_data
    same "$(stat_of "$MNT/tables/t/stats" loaded)" no
    same "$(mounted_answer)" "$ANSWER"
    same "$(stat_of "$MNT/stats" tier.disk.misses)" 1
    same "$(stat_of "$MNT/stats" tier.disk.used_bytes)" "$(stat -c %s "$(segments)")"
    unmount_data
    mount_data
    same "$(mounted_answer)" "$ANSWER"
    same "$(stat_of "$MNT/stats" tier.disk.misses)" 0
    same "$(find "$STORAGE/cache" ! -type l -perm /077)" ''
}

@test "a truncated, emptied or bit-flipped cache is rebuilt" {
    same "$(query "$SQL" --no-header)" "$ANSWER"
    local size place
    size=$(stat -c %s "$(segments)")
    for place in 0 $((size / 2)) $((size - 1)); do
        printf '\x5a\xa5' | dd of="$(segments)" bs=1 seek="$place" conv=notrunc status=none
        same "$(query "$SQL" --no-header)" "$ANSWER"
        truncate -s "$place" "$(segments)"
        same "$(query "$SQL" --no-header)" "$ANSWER"
    done
}

@test "a whole segment made under another key is never read, whatever its name" {
    same "$(query "$SQL" --no-header)" "$ANSWER"
    local wanted
    wanted=$(segments)
    # The format is one part of a segment's key, as this setting is.
    same "$(query 'select count(distinct word) from t' --no-header -o table.t.nulls=w0)" 6
    cp "$(segments)" "$wanted"
    same "$(segments | wc -l)" 2
    same "$(query "$SQL" --no-header)" "$ANSWER"
    same "$(segments)" "$wanted"
}

@test "a changed file replaces its cache, and what a killed load left is removed" {
    same "$(query "$SQL" --no-header)" "$ANSWER"
    local old
    old=$(segments)
    cp "$old" "$(dirname "$old")/draft-killed"
    printf 'n,word,line\n1,a,b\n' > "$DATA/t.csv"
    same "$(query "$SQL" --no-header)" 1,1,1,b
    same "$(segments | wc -l)" 1
    [[ ! -e $old ]]
}

@test "several processes load one table into one cache at once" {
    local run runs=()
    for run in 1 2 3 4; do
        query "$SQL" --no-header > "$SCRATCH/$run" 3>&- &
        runs+=($!)
    done
    for run in "${runs[@]}"; do
        wait "$run"
    done
    same "$(cat "$SCRATCH"/{1,2,3,4} | uniq)" "$ANSWER"
    same "$(segments | wc -l)" 1
}

@test "a table larger than storage.cache_limit is answered, and then let go" {
    same "$(query "$SQL" --no-header -o storage.cache_limit=1M)" "$ANSWER"
    same "$(segments)" ''
}

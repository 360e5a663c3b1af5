#!/usr/bin/env bats
# A join's index finds the same rows whether its keys came sorted, almost sorted or in no order.

load ../../support/mount

ROWS=30000

# agrees KEY: joins every integer up to a limit with a table whose row n has that awk expression as its key.
agrees() {
    awk -v rows="$ROWS" "BEGIN { print \"id,k\"; for (n = 0; n < rows; n++) print n \",\" ($1) }" > "$DATA/built.csv"
    local expected settings
    expected=$(awk -F, 'NR > 1 && $2 != "" && $2 % 3 { n++; sum += $1 * ($2 % 7) } END { printf "%d,%d", n, sum }' \
        "$DATA/built.csv")
    for settings in engine.threads=1 engine.threads=4 engine.threads=4,debug.page_bytes=4096; do
        same "$1 $(query 'select count(*), sum(id * (p % 7)) from probes join built on k = p' -o "$settings" | tail -1)" \
            "$1 $expected"
    done
}

@test "sorted keys may repeat, leave gaps, and share a word of the bitmap across pages" {
    make_folders
    { echo p; seq 0 160000 | awk '$1 % 3'; } > "$DATA/probes.csv"
    agrees 'n'
    agrees 'n * 5'
    agrees 'int(n / 7) * 3 + 1'
    agrees 'int(n / 9000) * 40 + 1'
    agrees 'n < 20000 ? 1 : n * 5'
}

@test "one key out of order or NULL does not lose its row" {
    make_folders
    { echo p; seq 0 160000 | awk '$1 % 3'; } > "$DATA/probes.csv"
    agrees 'n == 12345 ? 1 : n * 2'
    agrees 'n == 12345 ? 59999 : n * 2'
    agrees 'n == 12345 ? n - 2 : n'
    agrees 'n % 1001 == 5 ? "" : n'
    agrees 'n * 7919 % 20011'
}

@test "long chains are packed, with their text, whether ranked or hashed" {
    make_folders
    awk 'BEGIN { print "id,k,far,note"
                 for (n = 0; n < 60000; n++) print n "," n % 6000 "," n % 6000 "000000007,note " n }' > "$DATA/t.csv"
    mount_data -o engine.threads=4
    for key in k far; do
        same "$(answer "select count(*), count(distinct a.note || b.note), sum(b.id - a.id) from t a join t b
                        on a.$key = b.$key and a.id <> b.id and b.id - a.id >= 48000" | tail -1)" 18000,18000,900000000
        contains "$(cat "$MNT/results/answer.plan")" 'packed by key'
    done
}

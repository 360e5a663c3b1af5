#!/usr/bin/env bats
# Fragments and zones are skipped by their ranges, and no answer changes for it.

load ../../support/mount

setup() {
    make_folders
    awk 'BEGIN { print "id,day,level"
                 for (n = 1; n <= 20000; n++) print n "," int(n / 700) "," (n % 5000 ? int(n / 100) : "") }' > "$DATA/log.csv"
    mount_data -o engine.fragment_rows=1000,engine.threads=2
}

@test "a filter skips fragments" {
    same "$(answer 'select count(*) from log where day = 20')" $'count\n700'
    contains "$(cat "$MNT/results/answer.plan")" '2000 of 20000 rows'
}

@test "a join skips the fragments that have none of its keys" {
    printf '%s\n' id,note 1,first 14500,wanted 20000,last > "$DATA/marks.csv"
    same "$(answer "select day from log join marks using (id) where note = 'wanted'")" $'day\n20'
    contains "$(cat "$MNT/results/answer.plan")" '1000 of 20000 rows'
    same "$(answer "select count(*) from log left join marks using (id)")" $'count\n20000'
}

@test "a scan skips the zones of a fragment, also in a share of the rows" {
    awk 'BEGIN { print "id,day,note"
                 for (n = 0; n < 60000; n++) printf "%d,%d,%090d\n", n, n / 2000, n }' > "$DATA/wide.csv"
    printf '%s\n' day 1 14 29 > "$DATA/days.csv"
    unmount_data
    mount_data -o engine.threads=2
    local sql='select count(*), sum(id) from wide join days using (day)' scanned
    same "$(answer "$sql")" $'count,sum\n6000,181997000'
    same "$(query "$sql" -o engine.shards=7)" $'count,sum\n6000,181997000'
    same "$(answer 'select count(*), min(id) from wide where day = 3 or id >= 45000 and id < 45010')" $'count,min\n2010,6000'
    scanned=$(grep -o '[0-9]* of 60000' "$MNT/results/answer.plan")
    ((${scanned%% *} < 25000))
}

@test "a top-k that starts from the end keeps the earliest of the rows that tie" {
    same "$(answer 'select id from log order by day desc limit 2')" $'id\n19600\n19601'
    same "$(answer 'select id from log order by day desc limit 2 offset 401')" $'id\n18900\n18901'
}

@test "a top-k finds the NULLs of any fragment" {
    same "$(answer 'select id from log order by level nulls first limit 5')" $'id\n5000\n10000\n15000\n20000\n1'
    same "$(answer 'select id from log order by level desc nulls last limit 1')" $'id\n19900'
}

@test "percentiles are selected beside a distinct count, over a partition, and under round" {
    local sql
    for sql in 'select median(id), count(distinct day) from log' \
        'select max(id - middle) from (select id, median(id) over () as middle from log) t' \
        'select round(median(id / (id % 7 + 1)), 2) from log'; do
        same "$(answer "$sql")" "$(query "$sql" -o engine.disabled_passes=percentiles+join_totals)"
        contains "$(cat "$MNT/results/answer.plan")" 'percentiles selected'
    done
}

@test "percentiles are selected in memory, and sorted where they spill" {
    local sql='select sum(m) from (select median(id * 7919 % 20011) as m from log group by day) t' selected
    selected=$(answer "$sql")
    contains "$(cat "$MNT/results/answer.plan")" 'percentiles selected'
    same "$selected" "$(query "$sql" -o engine.disabled_passes=percentiles)"
    same "$selected" "$(query "$sql" -o debug.page_bytes=512,debug.refusals=100)"
}

@test "a join's bitmap may go before a large scan's filter" {
    awk 'BEGIN { print "item,level"
                 for (n = 1; n <= 270000; n++) print (n % 501 ? n % 1000 : "") "," (n % 13 ? n % 7 : "") }' > "$DATA/sales.csv"
    printf '%s\n' item,weight 3,1 500,10 500,100 998,1000 > "$DATA/items.csv"
    local expected
    expected=$(awk -F, 'NR > 1 && $2 > 2 { sum += $1 == 3 ? 1 : $1 == 500 ? 110 : $1 == 998 ? 1000 : 0 }
                        END { print sum }' "$DATA/sales.csv")
    same "$(answer 'select sum(weight) from sales join items using (item) where level > 2')" "sum"$'\n'"$expected"
}

@test "a search through a scan's text passes no NULL, and no match across two rows" {
    awk 'BEGIN { print "id,note"
                 for (n = 1; n <= 100000; n++) print n "," (n % 10 ? "b" n (n % 4 ? "" : "ab") "a" : "") }' > "$DATA/notes.csv"
    same "$(answer "select count(*) from notes where note like '%ab%'")" $'count\n20000'
    same "$(answer "select count(*) from notes where note not like '%ab%'")" $'count\n70000'
    same "$(answer "select count(*) from notes where note like 'b%77%ba' and note not like '%1%'")" \
        "count"$'\n'"$(cut -d, -f2 "$DATA/notes.csv" | grep '^b.*77.*ba$' | grep -vc 1)"
}

@test "the query that loads a large table caches no plain text, and the next one does" {
    awk 'BEGIN { print "id,note"; for (n = 1; n <= 40000; n++) printf "%d,%0100d\n", n, n }' > "$DATA/notes.csv"
    local sql='select max(note)::int + sum(id) as n from notes'
    same "$(answer "$sql")" $'n\n800060000'
    (($(stat_of "$MNT/tables/notes/stats" tier.cpu.used_bytes) < 1000000))
    same "$(answer "$sql where id > 0")" $'n\n800060000'
    (($(stat_of "$MNT/tables/notes/stats" tier.cpu.used_bytes) > 2000000))
}

@test "ties keep the order of the file, on several workers" {
    awk 'BEGIN { print "id,level"; for (n = 1; n <= 100000; n++) print n "," n * 7919 % 101 }' > "$DATA/levels.csv"
    local expected
    expected=$(tail -n +2 "$DATA/levels.csv" | sort -s -t, -k2,2nr | cksum)
    same "$(answer 'select * from levels order by level desc' | tail -n +2 | cksum)" "$expected"
    same "$(answer 'select * from levels order by row_number() over (order by level desc)' | tail -n +2 | cksum)" "$expected"
}

#!/usr/bin/env bats
# Joins by ranges, by an OR of keys and by "the latest before" are searched, and give the rows that a comparison of
# every pair gives.

load ../../support/helpers

LOOPS=engine.disabled_passes=bands+or_joins+as_of
SEARCHES=engine.disabled_passes=weigh

# make_tables ROWS: points and ranges with three keys, ties and NULLs. The last few ranges have no end.
make_tables() {
    awk -v OFS=, -v rows="$1" -v data="$DATA" 'function some(value, every) { return n % every ? value : "" }
    BEGIN {
        print "id,k,t,x,s,a,b" > (data "/p.csv")
        print "id,k,lo,hi,x,s,a,b" > (data "/r.csv")
        for (n = 1; n <= rows; n++) {
            t = n * 7919 % rows * 3
            print n, some("k" n % 3, 41), some(t, 37), t "e-1", sprintf("text %07d", t),
                some(n * 31 % rows, 11), some(n * 17 % rows, 13) > (data "/p.csv")
            lo = n * 101 % rows * 3
            lo -= lo % 2 * 3
            print n, some("k" n % 4, 43), some(lo, 29), (lo > rows * 3 - 60 && n % 3 ? "" : lo + n % 9), lo "e-1",
                sprintf("text %07d", lo), some(n * 37 % rows, 7), some(n * 17 % rows, 19) > (data "/r.csv")
        }
    }'
}

conditions() {
    cat << 'CONDITIONS'
p.k = r.k and t between lo and hi
t / 2 between lo / 2 and hi / 2
t >= lo and (t < hi or hi is null)
p.k is not distinct from r.k and lo <= t and t <= coalesce(hi, t)
t > lo and coalesce(t <= hi, true)
p.id < r.id and t <= hi and t + 4 >= lo
abs(p.x - r.x) < 0.45
t >= 0 and lo < hi and greatest(t, lo) < least(t + 2, hi)
(t, t + 2) overlaps (lo, hi)
t - lo between 0 and 4
p.s >= r.s and p.s <= r.s || 'z'
t between substr(r.s, 6)::int and substr(r.s, 6)::int + 3
p.a = r.a or p.b = r.b
p.k = r.k and (p.a in (r.a, r.b) or t between lo and hi)
(p.a = r.a or r.id < 3) and (p.b = r.b or p.id = 2 or p.id = r.id)
CONDITIONS
}

kinds() {
    local totals='count(*), sum(p.id), sum(r.id), sum(p.id * r.id % 1000)'
    echo "select $totals from p join r on @"
    echo "select $totals from p left join r on @"
    echo "select $totals from p right join r on @"
    echo "select $totals from p full join r on @"
    echo 'select count(*), sum(id) from p semi join r on @'
    echo 'select count(*), sum(id) from r where id % 5 = 0 and not exists (select from p where @)'
    echo 'select id, exists (select from r where @) from p'
}

subqueries() {
    cat << 'SUBQUERIES'
select p.id, x.id from p, lateral (select id from r where r.k = p.k and lo <= t order by lo desc limit 1) x order by 1
select id, (select s from r where lo > t and lo < t + 5 order by lo, id desc limit 1) from p
select id, (select id from r where r.k = p.k and lo < t order by lo, id limit 1) from p
select p.id, x.id from p left join lateral (select id from r where r.x < t / 10 order by r.x desc, id limit 2 offset 1) x on true order by 1, 2
select id, (select id from r where lo <= t and r.k <> p.k order by lo desc, id limit 1) from p
select id, (select id from r where r.k = p.k and t < lo and p.a % 2 <> r.a % 2 order by lo, id desc limit 1) from p
select id, (select id from r where lo < t and r.b % 3 <> p.b % 3 order by lo, id limit 1) from p
select id, (select max(lo) from r where r.k = p.k and lo <= t) from p
select count(*), sum(r.id) from p join r on p.k = r.k and lo = (select max(lo) from r where r.k = p.k and lo <= t)
select p.id, n, total from p, lateral (select count(*) as n, sum(b) as total from r where r.s > p.s) x order by 1
select id, (a, b) in (select a, b from r), (a, b, k) not in (select a, b, k from r where id % 2 = 0) from p
select count(*), sum(id) from p where (id, b) not in (select a, b from r where a is not null or b is not null)
select count(*), sum(id) from p where exists (select from r where lo > t + 100)
SUBQUERIES
}

# Writes the queries to $SCRATCH/q*.sql: each condition in one kind of join, or in a long run in all kinds.
make_queries() {
    local -a shapes
    local turn=0 condition sql
    mapfile -t shapes < <(kinds)
    while read -r condition; do
        for i in "${!shapes[@]}"; do
            [[ -n ${QUERYFS_TEST_LONG:-} ]] || ((i == turn % ${#shapes[@]})) || continue
            echo "${shapes[i]/@/"$condition"}" > "$SCRATCH/q$turn-$i.sql"
        done
        turn=$((turn + 1))
    done < <(conditions)
    while read -r sql; do
        echo "$sql" > "$SCRATCH/q$turn.sql"
        turn=$((turn + 1))
    done < <(subqueries)
}

setup() {
    make_folders
    make_queries
}

audit() {
    "$QUERYFS" audit "$DATA" "$SCRATCH"/q*.sql -o "storage.dir=$STORAGE,$1" --against "$2"
}

@test "searching gives the rows that looping does" {
    make_tables 400
    audit "$SEARCHES" "$LOOPS"
}

@test "so it does when the tables spill, in shards, and on a device" {
    make_tables 400
    audit "$SEARCHES" "$SEARCHES,debug.refusals=100,debug.page_bytes=512,engine.shards=3"
    [[ -n ${QUERYFS_TEST_LONG:-} ]] || return 0
    audit "$SEARCHES" "$SEARCHES,debug.refusals=50,debug.page_bytes=512"
    audit "$SEARCHES" "$SEARCHES,engine.shards=3"
    audit "$SEARCHES" "$SEARCHES,engine.device=emulated"
}

@test "on large tables none of these joins compares every pair" {
    make_tables 20000
    for file in "$SCRATCH"/q*.sql; do
        run -0 "$QUERYFS" explain "$DATA" -o "storage.dir=$STORAGE" - < "$file"
        cat "$file"
        [[ $output =~ range\ join || $(grep -c 'hash join' <<< "$output") -ge 2 ]]
    done
}

@test "a join above a union is done in each arm, before the union stores its rows" {
    make_tables 60
    local sql='select r.k, count(*) from (select t, x from p union all select lo, x from r union all select a, x from p) u
               join r on u.t = r.id group by 1'
    run -0 "$QUERYFS" explain "$DATA" -o "storage.dir=$STORAGE,$SEARCHES" "$sql"
    same "$(grep -c 'inner hash join' <<< "$output")" 3
    same "$(query "$sql order by 1" -o "$SEARCHES")" "$(query "$sql order by 1" -o engine.disabled_passes=join_arms)"
}

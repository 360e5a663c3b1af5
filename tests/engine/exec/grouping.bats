#!/usr/bin/env bats
# Each way to group gives the groups that a hash table of text keys gives.

load ../../support/helpers

CALLS='count(*) n, count(gap) g, sum(gap) s, min(gap) lo, max(gap) hi, sum(id * 1e0) r, arg_max(gap, id) a'
SMALL=engine.threads=3,engine.fragment_rows=1000,debug.page_bytes=256

# `ticket` rises, but for some late rows. `back` falls. `gap` is NULL in whole tickets.
setup() {
    make_folders
    awk 'BEGIN { print "id,ticket,back,side,gap"
                 for (n = 1; n <= 12000; n++)
                     print n "," int(n / 3) * 2 - (n % 50 ? 0 : 14) "," int((12000 - n) / 7) - 900 "," \
                           (n % 5 ? n % 2 : "") "," (int(n / 3) % 4 ? n * 37 % 255 - 127 : "") }' > "$DATA/sales.csv"
}

# agrees KEYS SETTINGS [CALLS]
agrees() {
    local calls=${3:-$CALLS}
    same "$(query "select concat_ws('/', $1) k, * exclude ($1) from (select $1, $calls from sales group by $1) order by 1" -o "$2")" \
        "$(query "select concat_ws('/', $1) k, $calls from sales group by 1 order by 1" -o engine.disabled_passes=group_inputs)"
}

@test "in whole arrays" {
    agrees gap,side "$SMALL" 'count(*) n, min(id) lo, max(id) hi'
    agrees side,ticket "$SMALL"
    agrees side,back "$SMALL,debug.refusals=100,engine.compiler=llvm" 'min(gap) lo'
}

@test "a vector of rows at a time" {
    local compiler calls='count(*) n, count(gap) g, sum(gap) s, min(gap) lo, max(gap) hi, bool_or(gap > 126) b,
        sum(id * 700000000000000) wide, min(back) filter (where gap > 127) no, sum(if(gap < 0, ticket, -back)) c'
    for compiler in baseline llvm; do
        agrees side "$SMALL,engine.compiler=$compiler" "$calls"
        same "$(query "select $calls from sales where id > 70" -o "$SMALL,engine.compiler=$compiler")" \
            "$(query "select $calls from sales where abs(id) > 70")"
    done
}

@test "in an array for each fragment of a clustered table" {
    mount_data -o "$SMALL"
    same "$(answer 'select count(*), sum(n) from (select count(*) n from sales group by ticket)')" $'count,sum\n4000,12000'
    contains "$(< "$MNT/results/answer.plan")" 'real 4000 rows' 'in an array for each fragment'
    agrees ticket "$SMALL"
    agrees back,side "$SMALL,engine.compiler=llvm" 'sum(gap) s'
    agrees ticket "$SMALL,debug.refusals=100"
}

@test "by a column of a join table, in the range that its filter leaves" {
    printf '%s\n' gap,year,kind -127,1,b 5,1999,a 6,,a 7,2003,a 127,2000000000,b > "$DATA/years.csv"
    local from="from sales left join (select * from years where kind = 'a') y using (gap)"
    same "$(query "select year::text y, side, n from (select year, side, count(*) n $from group by 1, 2) order by 1, 2" -o "$SMALL")" \
        "$(query "select year::text y, side, count(*) n $from group by 1, 2 order by 1, 2" -o engine.disabled_passes=group_inputs)"
}

@test "past the hash table, where few keys repeat" {
    local sql='select count(*), sum(n), max(n), sum(length(t)) from
               (select count(*) n, min(i::text) t from range(150000) r(i) group by i * i % 1000000007 % 100003 * 1e0)'
    same "$(query "$sql" -o engine.threads=1)" "$(query "${sql/' * 1e0'/}" -o engine.threads=1)"
}

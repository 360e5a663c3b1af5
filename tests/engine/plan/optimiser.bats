#!/usr/bin/env bats
# Each optimiser pass changes the plan in the way that it is there for. tests/engine/sql/sql.bats shows that none
# changes an answer.

load ../../support/helpers

setup() {
    make_folders
    awk 'BEGIN { print "sale,shop,item,units"
                 for (n = 1; n <= 40000; n++) print n "," n % 400 + 1 "," n % 4000 + 1 "," n % 7 }' > "$DATA/sales.csv"
    awk 'BEGIN { print "shop,city,rent"; for (n = 1; n <= 500; n++) print n ",x" n % 50 "y" n % 5 "," n * 3 }' > "$DATA/shops.csv"
    awk 'BEGIN { print "item,kind"; for (n = 1; n <= 4000; n++) print n "," n % 200 }' > "$DATA/items.csv"
}

# plan SQL [PASS]: the DAG on one line, without its estimates, and without that pass.
plan() {
    "$QUERYFS" explain "$DATA" -o "storage.dir=$STORAGE,engine.disabled_passes=${2:-none}" "$1" |
        sed -E 's/ +\[[^[]*\]$//' | tr -s ' \n' ' '
}

# brings PASS SQL PATTERN: the plan matches with the pass, and not without it.
brings() {
    local with without
    with=$(plan "$2") without=$(plan "$2" "$1")
    echo "with: $with"$'\n'"without: $without"
    [[ $with =~ $3 && $without == step* && ! $without =~ $3 ]]
}

# removes PASS SQL PATTERN: the other way round.
removes() {
    local with without
    with=$(plan "$2") without=$(plan "$2" "$1")
    echo "with: $with"$'\n'"without: $without"
    [[ $with == step* && ! $with =~ $3 && $without =~ $3 ]]
}

@test "a CTE is inlined if it is used once, and runs once if it is used twice" {
    local cte='with totals as (select shop, sum(units) as n from sales group by shop)'
    removes inline "$cte select * from totals" 'collect totals'
    same "$(plan "$cte select * from totals a, totals b where a.n = b.shop" | grep -o 'scan sales')" 'scan sales'
}

@test "a join that multiplies its rows runs again for each reader, who can then filter it" {
    local sql='with pairs as (select a.item from sales a join sales b on a.item = b.item and a.units <> b.units)
        select count(*), sum(item) from items where kind = 3 and item in (select item from pairs)
            and item in (select shop from shops, pairs where shop = pairs.item)'
    removes inline "$sql" 'collect pairs'
    same "$(query "$sql")" $'count,sum\n3,609'
}

@test "a filter that repeats another does not lower the estimate again" {
    contains "$("$QUERYFS" explain "$DATA" -o "storage.dir=$STORAGE" \
        'select * from items where item between 1 and 400 and (item < 100 or item > 3900) and (item < 100 or item > 3900 or item = 7)')" \
        'estimated 197 rows'
}

@test "folding computes constants and drops what has no rows" {
    brings fold 'select sale from sales where units * 2 < 3 + 4' 'filter units < 4'
    removes fold 'select count(*) from sales where sale is null' 'scan sales'
}

@test "an equality that is in every branch of an OR becomes a join key" {
    removes factor 'select sale from sales s, shops h
        where (s.shop = h.shop and units = 1 and rent = 3) or (s.shop = h.shop and units = 2)' '(loop join|collect)'
}

@test "an OR over two tables filters each" {
    brings imply 'select sale from sales join shops using (shop)
        where (units = 1 and rent = 3) or (units = 2 and rent = 6)' 'filter \(rent = 3\) or \(rent = 6\)'
}

@test "a call that can fail filters before a join too, where failing counts as true" {
    brings imply "select sale from sales join shops using (shop) where cast(right(city, 1) as integer) = 3" \
        'scan shops \([^)]*\) filter coalesce'
}

@test "an outer join whose NULLs are filtered out is an inner join" {
    removes outer_joins 'select sale from sales left join shops using (shop) where rent > 9' 'left hash join'
}

@test "conditions go below groupings, and across equalities" {
    local sql='select * from (select shop, count(*) from sales group by shop) s join shops using (shop) where s.shop = 7'
    brings pushdown "$sql" 'scan sales \(shop\) filter shop = 7'
    brings pushdown "$sql" 'scan shops \([^)]*\) filter shop = 7'
}

@test "EXISTS and NOT IN in WHERE are semi and anti joins" {
    brings semi_joins 'select sale from sales where exists (select 1 from shops where rent = sale)' 'semi hash join'
    brings semi_joins 'select sale from sales where shop not in (select rent from shops)' 'anti hash join'
}

@test "a left join that keeps only the rows with no match is an anti join" {
    brings semi_joins 'select rent from shops left join sales using (shop) where sale is null' 'anti hash join'
}

@test "a CTE computes only the rows that one of its readers wants" {
    brings share_filters 'with totals as (select shop, item, sum(units) as n from sales group by 1, 2)
        select * from totals a join totals b using (n) where a.shop = 1 and b.shop = 2' \
        'scan sales \([^)]*\) filter \(shop = 1\) or \(shop = 2\)'
}

@test "an outer join to a unique key is dropped if nothing reads it" {
    removes prune 'select sale from sales left join shops using (shop)' 'scan shops'
}

@test "a subquery that is correlated by equalities needs no domain" {
    removes lift 'select (select count(*) from sales where sales.shop = shops.shop) from shops' 'collect domain'
}

@test "joins avoid cross products, and build the smaller side" {
    removes join_order 'select count(*) from shops h, items i, sales s where s.shop = h.shop and s.item = i.item' \
        'loop join|build a join table scan sales'
    brings join_order 'select count(*) from shops where rent < 30 and shop in (select shop from sales)' \
        'build a join table scan shops'
}

@test "a grouping is restricted to the keys that a selective side wants" {
    brings restrict 'select count(*) from items
        where kind = 3 and item < (select sum(units) from sales where sales.item = items.item)' \
        'scan sales \([^)]*\) semi hash join'
}

@test "a subquery that must be built, to keep the file's order, is restricted too" {
    brings restrict 'select shop from shops where rent < 30 and shop in (select shop from sales)' \
        'scan sales \(shop\) semi hash join'
}

@test "a key that follows from another is computed after the grouping" {
    removes ungroup 'select shop, shop + 1, count(*) from sales group by 1, 2' 'aggregate by shop, '
}

@test "the large side of an outer join is grouped before it" {
    local sql='select shops.shop, count(sale) from shops left join sales on sales.shop = shops.shop group by 1'
    brings group_early "$sql" 'aggregate by shop scan sales \([^)]*\) step'
    removes ungroup "$sql" 'aggregate.*aggregate'
}

@test "a side is grouped before the join if the other only chooses among its values" {
    brings group_early 'select city, sum(units) filter (where rent > 30), count(*) filter (where rent > 60)
        from sales join shops using (shop) group by 1' 'aggregate by shop scan sales \([^)]*\) step'
}

@test "a grouping moves below a join that only adds columns to its groups" {
    local sql='select item, kind, sum(units) from sales join items using (item) group by 1, 2'
    brings group_early "$sql" 'aggregate by item scan sales \([^)]*\) step'
    [[ ! $(plan "$sql") =~ aggregate.*aggregate ]]
}

@test "texts that a unique key determines are fetched after the grouping" {
    awk 'BEGIN { print "sale,note"; for (n = 1; n <= 70000; n++) print n ",n" n "x" n }' > "$DATA/notes.csv"
    local sql='select n.sale, note, sum(units + n.sale) as total from sales s
        join (select * from notes where sale <= 4000) n on s.item = n.sale group by 1, 2'
    removes fetch_late "$sql" 'aggregate by sale, note'
    same "$(query "$sql order by 1 limit 2")" $'sale,note,total\n1,n1x1,42\n2,n2x2,46'
}

@test "a window of which only the first ranks are wanted is told so" {
    brings leaders 'select * from (select sale, rank() over (partition by shop order by units) as n from sales) s
        where n <= 3' 'for the first 3 of each'
}

@test "an unknown pass is refused, with the names that there are" {
    run -2 query 'select 1' -o engine.disabled_passes=fold+flod
    contains "$output" '"flod"' 'pushdown'
}

@test "a key that can fail is still hashed behind its guard" {
    [[ $(plan 'select city from sales left join shops on units <> 0 and sale // units = rent') == *'left hash join'* ]]
}

@test "binding and folding heed the timeout" {
    local slow list
    slow=$(yes ", levenshtein(repeat('a', 999), repeat('b', 999))" | head -n 20000)
    for list in 'select 0 in' 'select concat'; do
        run -1 timeout 30 "$QUERYFS" explain "$DATA" -o "storage.dir=$STORAGE,engine.timeout=1" - <<< "$list(0 $slow)"
        contains "$output" engine.timeout
    done
}

@test "a join by a range searches, and one by an OR of keys is expanded" {
    brings bands 'select count(*) from sales join shops on sale between shops.shop and rent' 'inner range join'
    removes or_joins 'select count(*) from sales join items on sale = kind or units = items.item' 'loop join'
}

@test "a join on membership of an array is hashed, whichever side has the array" {
    local on='on list_contains([sale, units], items.item)'
    removes array_joins "select count(*) from sales left join items $on" 'loop join'
    removes array_joins "select count(*) from items left join sales $on" 'loop join'
}

@test "a subquery for the latest row before another matches one row" {
    brings as_of 'select (select rent from shops where shop <= sale order by shop desc limit 1) from sales' \
        'range join .*neighbour'
}

@test "percentiles of two values, and other calls, are grouped apart and joined" {
    brings percentiles 'select shop, count(*), median(sale), median(sale * item) from sales group by 1' 'join.*join'
}

@test "the extremes of a large table are known without a scan" {
    { echo n,m && seq -f '%.0f,2' 300000; } > "$DATA/numbers.csv"
    removes from_statistics 'select count(*), max(n) from numbers' 'scan numbers'
    brings from_statistics 'select count(*), max(n), sum(m) from numbers' 'scan numbers \(m\)'
    same "$(query 'select count(*), max(n), sum(m), min(n) + 1 from numbers' --no-header)" 300000,300000,600000,2
    same "$(query 'select count(*), min(n), max(n) from numbers' --no-header)" 300000,1,300000
}

@test "the name of a day is made once for each day and hour" {
    awk 'BEGIN { print "seen"
                 for (n = 0; n < 40000; n++) printf "2024-01-%02d %02d:%02d:%02d\n", n % 7 + 1, n % 24, n % 59, n % 53 }' \
        > "$DATA/calls.csv"
    brings group_inputs 'select count(*) from calls group by dayname(seen), hour(seen)' 'aggregate by date_of'
}

@test "text that is made from a date or a coded text comes from a table, unless it is long or fails" {
    awk 'BEGIN { print "id,day,word"
                 for (n = 0; n < 270000; n++) print n "," (n % 9 ? "2024-0" n % 3 + 1 "-1" n % 10 : "") "," substr("abcde", 1, n % 5) }' \
        > "$DATA/notes.csv"
    local sql="select max(strftime(day, '%B')), count(repeat(word, 20)), max(repeat(word, 20)) = repeat('abcd', 20),
               min(upper(word)) from notes" device
    contains "$(plan "$sql")" 'evaluate over a range' 'evaluate over a dictionary'
    for device in cpu emulated; do
        same "$(query "$sql" --no-header -o engine.device=$device)" March,216000,true,A
    done
    run ! query 'select max(chr(length(word) - 1)), max(word::int::text) from notes'
}

@test "a median sorts each value once" {
    brings tally 'select median(units) from sales' 'aggregate by units'
}

@test "the arms of a union are grouped before they are stored" {
    brings group_arms 'select k, count(*) from (select units as k from sales union all select kind from items) group by k' \
        'aggregate by units'
}

@test "a precise sum of quotients divides once for each divisor, or once in all" {
    brings group_divisors 'select round(avg(sale / (units + 1)), 2) from sales' 'aggregate by units \+ 1'
    contains "$(plan 'select shop from sales group by 1 having sum(sale / 12) > 5')" 'precise_ratio(sum, 0, 12, 0)'
}

@test "max(x, n) keeps only the first rows of each group, also beside other calls" {
    brings percentiles 'select units, max_by(shop, sale, 3), count(*) from sales group by 1' 'for the first 3 of each'
}

@test "a key of computed text is computed for each group of its inputs" {
    local labels='(select shop, left(city, 2) as label from shops) s'
    brings group_inputs "select label, count(distinct units), sum(sale) from sales join $labels using (shop) group by 1" \
        'aggregate by city'
    same "$(query "select label, count(*) from sales left join $labels on s.shop = sale group by 1 order by 2 desc, 1 limit 2")" \
        $'label,count\n,39500\nx1,110'
    brings group_inputs "select 'u' || units, sum(sale) from sales group by 1" 'aggregate by units'
}

@test "a function of few integers is looked up, and fails only for the rows that need it" {
    awk 'BEGIN { print "n,day"; for (n = 0; n < 420000; n++) print n % 5 - 1 "," (n % 3 ? "2024-02-2" n % 10 : "") }' \
        > "$DATA/many.csv"
    local sql='select sum(day(day + 5)) as days, count(month(day)) as dated, sum(sqrt(n * 1.00) * (n % 2)) > 0 as x
               from many where n >= 0'
    contains "$(plan "$sql")" 'evaluate over a range'
    same "$(query "$sql")" $'days,dated,x\n3472000,224000,true'
    run -1 query 'select sum(sqrt(n)) from many'
    contains "$output" negative
}

@test "a total over a whole partition stores no rows" {
    removes join_totals 'select sale / sum(sale) over (partition by units) from sales' 'window'
}

@test "a window sees only the partitions that a join wants" {
    brings restrict 'select sum(n) from (select shop, rank() over (partition by shop order by item) as n from sales)
        join shops using (shop) where rent < 30' 'window by shop in order of item scan sales \([a-z, ]*\) semi'
}

@test "a subquery that might have two rows still filters its own table" {
    brings outer_joins 'select count(*) from sales join items using (item)
        where kind = (select shop from shops where rent < 4)' 'scan items \([a-z, ]*\) inner hash join[^:]*: aggregate'
}

@test "a filter on a calendar is taken to ask for days that have rows" {
    awk 'BEGIN { print "day,month"; for (n = -20000; n < 20000; n++) print n "," int(n / 40) }' > "$DATA/days.csv"
    run -0 "$QUERYFS" explain "$DATA" -o "storage.dir=$STORAGE" 'select sale from sales join days on shop = day where month = 2'
    [[ $output =~ 'on shop = day  [estimated '[345][0-9]{3}' rows' ]]
}

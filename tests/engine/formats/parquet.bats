#!/usr/bin/env bats
# Parquet files as tables, and results as Parquet. support/parquet_files.py writes the files.

load ../../support/helpers
load ../../support/files
load ../../support/shards

setup_file() {
    mkdir "$BATS_FILE_TMPDIR"/{data,expected}
    "$QUERYFS_TEST_PYTHON" -B "$ROOT/tests/support/parquet_files.py" "$BATS_FILE_TMPDIR"/{data,expected}
}

setup() {
    make_folders
    cp -rl "$BATS_FILE_TMPDIR/data/." "$DATA"
    EXPECTED=$BATS_FILE_TMPDIR/expected
}

@test "every codec, encoding and page version gives the same rows, however they are sliced" {
    local rows
    for rows in 65536 100; do
        query 'table ways' --no-header -o "engine.fragment_rows=$rows" | cmp - "$EXPECTED/ways.csv"
    done
}

@test "old codecs and encodings, ALP, and decimals of any length" {
    gives 'table old_encodings' 7,7,7,1,1500,0.1 7,7,7,,0.1,-0.1 7,7,7,,2500,12.8 7,7,7,4,333.5,-12.3
}

@test "numbers keep their values" {
    local nines=9999999999999999999999999999.9999999999
    gives 'table numbers' \
        "-128,-2147483648,-9223372036854775808,0,1,-1.5,1.1,,-$nines,1.5" \
        127,2147483647,9223372036854775807,4294967295,18446744073709551615,65504,3.4e+38,-Infinity,,-0.25
    gives 'select a from int128' 256 -1267650600228229401496703205376
    refuses 'select b from int128' 'column "b"' '38 digits'
    gives 'select count(nan), count(*) filter (where f32 = 1.1) from numbers' 1,1
    gives 'select count(*), count(*) filter (where value = shortest) from floats' 3080,3080
}

@test "dates, times and timestamps, in every unit" {
    gives 'table moments' \
        '0001-01-01,0001-01-01 00:00:00,1969-12-31 23:59:59.999999,1970-01-01 00:00:00,00:00:01.005,23:59:59.999999' \
        '9999-12-31,9999-12-31 23:59:59,1970-01-01 00:00:00.000001,,,00:00:00'
    gives "select utc at time zone 'Asia/Tokyo' from moments limit 1" '1970-01-01 09:00:00'
    gives 'table int96' '0001-01-01 00:00:00' '9999-12-31 23:59:59.999999'
    gives 'table durations' '{a},48:00:00,1,-00:25:00,-00:00:01.5,-00:00:00.0015,-00:00:00.000001' '{},,,,,,'
    gives 'table spans' '1 year 2 mons 3 days 00:00:01.5'
}

@test "a period of pandas is its start, and one of business days is refused" {
    gives 'select * exclude ("B") from periods' \
        '2023-07-01,2024-04-01,2024-04-01,2024-05-01,2024-05-13,2024-05-15,2024-05-15,2024-05-15 10:00:00,2024-05-15 10:30:00'
    refuses 'table periods' 'column "B"' 'periods of pandas' to_timestamp
}

@test "a bool8 is a boolean" {
    gives 'select count(*) filter (b), count(*) filter (not b), count(b) from bool8' 2,1,3
    gives 'select b from bool8 where b = false' false
}

@test "a variant is json, however it is shredded" {
    local row=('1,x,-2.5,' 'text,,,' ',,,{}' ',,,"[[],false]"' ',,,"""é"""' ',,,') rows
    for rows in 65536 1; do
        same "$(query "select v ->> 'a', v -> 'l' ->> 1, v -> 'more' -> 'b' -> 0, case when v -> 'a' is null then v end
            from variants" --no-header -o engine.fragment_rows=$rows)" "$(printf '%s\n' "${row[@]}" "${row[@]}")"
    done
    same "$(query 'table variant_scalars' --format jsonl)" \
        '{"v":[-3,300,-9223372036854775808,1.25,12e-30,1.1,"2024-02-03","04:05:06","2024-02-03 04:05:06","'"$(printf 'x%.0s' {1..70})"'","0000abc0-0000-0000-0000-000000000005"]}'
}

@test "bytes, UUIDs, JSON, unused dictionary entries and columns of no type" {
    gives 'table strings' 'café,ab,0000abc0-0000-0000-0000-000000000005,"{""a"": 1}",used,' \
        '\xff0061,\x8062,,,used,'
    gives 'select kind, count(*) from strings group by 1' used,2
}

@test "a value that fits no type fails only the queries that read it" {
    gives 'select n from unfit' 1
    refuses 'select fine from unfit' 'unfit.parquet: column "fine"' 'decimal(38,20) does not fit'
    refuses 'select huge from unfit' 'column "huge"' 'decimal(50,0) does not fit'
    refuses 'select far from unfit' 'column "far"' 'outside the years 1 to 9999'
}

@test "structs are dotted columns, lists of scalars are arrays, and the rest is json" {
    local rows
    for rows in 65536 16; do
        query 'table nested' --format jsonl -o "engine.fragment_rows=$rows" | cmp - "$EXPECTED/nested.jsonl"
    done
    local field
    field=$(query 'select sum("user.home.zip") from nested' --no-header)
    gives 'select sum(t.user.home.zip), (select sum(nested.user.home.zip) from nested) from nested t' "$field,$field"
    gives 'select home.zip from (select 7 as "home.zip")' 7
    refuses 'select t.user.nam from nested t' 'no column "user.nam" in t' user.name
}

@test "the older layouts of lists and maps" {
    same "$(query 'table old_lists' --format jsonl -o engine.fragment_rows=1)" \
        '{"bare":[1,2],"two":[1,2],"avro":[{"n":1},{"n":2}],"thrift":[{"n":1},{"n":2}],"hive":[1,2],"pairs":[{"n":1,"m":1},{"n":2,"m":2}],"map":{"1":1,"2":2},"deep":[[1,2]]}
{"bare":[],"two":[],"avro":[],"thrift":[],"hive":[],"pairs":[],"map":{},"deep":[]}'
}

@test "statistics count only where they are sound, and false ones are found out" {
    gives 'select n from unsound where n > 6 order by 1' 7 800 900 4294967295
    gives 'select count(n), max(n) from nan' 1,2.5
    refuses 'select sum(n) from false_range' "contradict the file's statistics" 'statistics = no'
    refuses 'select sum(n) from false_nulls' "contradict the file's statistics"
    save queryfs.conf '[table false_range]\nstatistics = no\n[table false_nulls]\nstatistics = no\n'
    gives 'select sum(n), count(n) from (table false_range union all table false_nulls)' 302,3
}

@test "only the columns and row groups that a query needs are read" {
    refuses 'select count(big), sum(big) from flipped' \
        'flipped.parquet: column "big", row group 4, page at byte' "the page's checksum is wrong"
    local sql='select sum(id), max(memo) from @ union all select sum(big), null from @ where id >= 400'
    same "$(query "${sql//@/flipped}" -o engine.fragment_rows=100)" "$(query "${sql//@/single}")"
}

@test "a damaged, foreign or outsize file is refused with its cause" {
    local name cause
    while IFS=: read -r name cause; do
        refuses "table \"$name\"" "$name.parquet: " "$cause"
    done << 'FAULTS'
cut:cut short: it ends at byte 1000 with no footer
hollow:outside the file
text:not a Parquet file
locked:encrypted
locked_columns:encrypted
endless:past the limit of 10000 values for each byte
short:too few
deep:nested deeper than the limit of 100
disagreeing:contradict each other
FAULTS
}

@test "a column takes the type that holds every file's values" {
    gives 'table drift' '1.00,2,2024-01-02 00:00:00,7,{1},' '1.25,0.5,2024-01-03 04:00:00,a,{0.5},' ',,,,{},true'
    gives "select count(*), max(n) + 1 from drift_none" 0,
    save drift/6.jsonl '{"n": 100.125, "late": false, "at": null}\n'
    gives 'select sum(n), count(late), count(at) from drift' 102.375,2,2
    save queryfs.conf '[table drift]\ntype.n = text\ntype.at = text\n'
    gives "select string_agg(n, ' '), min(at) from drift" '1 1.25 100.125,2024-01-02'
}

@test "a row group may be larger than memory, and so may a result" {
    query 'table large' --format parquet -o memory.limit=24M,engine.threads=2 > "$DATA/copy.parquet"
    same "$(query "select count(*), sum(id), sum(length(label)) from copy where label = 'row ' || id" \
        --no-header -o memory.limit=24M)" 1200000,719999400000,12088890
}

@test "so may a page" {
    local sql='select count(n), sum(length(memo)), min(right(memo, 32)), max(left(memo, 6)) from large_pages'
    same "$(query "$sql" -o memory.limit=16M,engine.threads=1)" "$(query "$sql")"
}

@test "tables/ describes a file, and answers follow it" {
    mount_data
    same "$(answer 'select sum(id) as n from single')" $'n\n244650'
    contains "$(< "$MNT/tables/single/schema.csv")" $'id,integer,\nbig,integer,\nflag,boolean,\nreal,double,'
    same "$(stat_of "$MNT/tables/single/stats" row_groups)" 7
    query 'select 5 as id' --format parquet > "$SCRATCH/new"
    mv "$SCRATCH/new" "$DATA/single.parquet"
    same "$(< "$MNT/results/answer.csv")" $'n\n5'
    query 'select 6 as id' --format parquet | dd of="$DATA/single.parquet" conv=notrunc status=none
    same "$(< "$MNT/results/answer.csv")" $'n\n6'
}

@test "shards, a worker and a device give the same answers" {
    local sql="select city, count(day), sum(price), max(memo), sum(real), (select sum(big) from single)
        from ways where memo like '%1%' group by 1 order by 1"
    local expected
    expected=$(query "$sql")
    same "$(query "$sql" -o engine.shards=3)" "$expected"
    same "$(through_worker query "$sql")" "$expected"
    same "$(query "$sql" -o engine.device=emulated)" "$expected"
}

@test "lists of each kind of element read back across batches" {
    local sql="select if(i % 5 > 0, list_transform(range(i % 7), j -> nullif((i - 999) * j * j * j, 0)), null) as whole,
        list_transform(range(i % 4), j -> nullif(j, 1) / -8::double) as real,
        list_transform(range(if(i = 70, 5000, i % 3)), j -> repeat('é', nullif(j + i % 30, 4))) as word
        from generate_series(1, 3000) g(i)"
    query "$sql" --format parquet > "$DATA/lists.parquet"
    cmp <(query 'table lists' --format jsonl) <(query "$sql" --format jsonl)
}

@test "a long coded text is written once, though the other rows all differ" {
    { printf 'n,text\n0,x%020000d\n' 0; seq 3000 | sed 's/.*/&,t&/'; } > "$DATA/texts.csv"
    query 'select text from range(5000) r(i) join texts on n = if(i > 3000, 0, i)' --format parquet \
        -o memory.limit=32M > "$DATA/joined.parquet"
    gives 'select count(*), count(distinct text), max(length(text)) from joined' 5000,3001,20001
    (($(stat -c %s "$DATA/joined.parquet") < 100000))
}

@test "results of every type read back exactly, here and in pyarrow and DuckDB" {
    local sql="select i, i % 3 = 0 as flag, nullif(i % 5, 0) * 1.25 as price, i * 1e30::decimal(38,2) as wide,
        i / 8::double as real, date '2024-01-01' + i % 9 as day, timestamp '1960-01-01' + i * interval '1.5 s' as seen,
        timestamptz '2024-01-01 12:00+02' as instant, time '01:02:03.5' as clock, i * interval '-1.000001 s' as span,
        'é' || i as memo, nullif('k' || i % 3, 'k0') as kind, '{\"a\": 1}'::json as doc, null as nothing,
        case when i % 4 > 0 then array[i, null] end as list, array[array['a'], array[]::text[]] as grid, 0 as i
        from generate_series(1, 3000) g(i)"
    query "$sql" --format parquet -o engine.time_zone=Asia/Tokyo > "$DATA/all.parquet"
    cmp <(query 'table "all"' --format jsonl) <(query "$sql" --format jsonl)
    gives 'select sum(span) from "all" where i = 2' -00:00:02.000002
    query 'select 1 as n where false' --format parquet > "$DATA/none.parquet"
    query 'select id, id % 7 as few from large where id < 250000' --format parquet > "$DATA/long.parquet"
    query "select if(id % 11 > 0, id % 300 - 150, null) as n, if(id % 7 > 0, repeat('k', id % 40), null) as k,
        id % 20000 as cycle from large where id < 70000" --format parquet > "$DATA/few.parquet"
    "$QUERYFS_TEST_PYTHON" -B "$ROOT/tests/support/parquet_results.py" "$DATA"
}

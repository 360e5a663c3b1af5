#!/usr/bin/env bats
# JSON and JSON Lines, asked about as a user would.
# shellcheck disable=SC2154 # `gives` sets $notes

load ../../support/helpers
load ../../support/files

# events FIRST LAST: objects of about 60 bytes, one a line.
events() {
    seq "$1" "$2" | sed 's/.*/{"id":&,"user":{"name":"u&","ok":true},"note":"a},{\\"b"}/'
}

@test "objects on lines, indented, in an array or in a wrapper are the same table" {
    local file
    for file in '{"k":"saw","n":12}\n{"n":7,"k":"awl"}\n' \
        '\xef\xbb\xbf{"k":"saw","n":12}\r\n\r\n{"k":"awl","n":7}' \
        '{\n "k": "saw",\n "n": 12\n}{"k":"awl","n":7}' \
        ' [ {"k":"saw","n":12},\n{"k":"awl","n":7} ]\n' \
        '{"ids":[1],"rows":[{"k":"saw","n":12},{"k":"awl","n":7}],"next":{"a":[{}]}}'; do
        save t.json "$file"
        gives 'table t' saw,12 awl,7
    done
    contains "$notes" 't.json:1' 'unwrap = no'
    save queryfs.conf '[table t]\nunwrap = no\n'
    gives "select ids[1], rows -> 1 ->> 'k' from t" 1,awl
}

@test "an object with an array is a row if it has two such arrays, company, or the ending .jsonl" {
    save a.json '{"x":[{"n":1},{"n":2}],"y":[{"n":3}]}'
    save b.json '{"x":[{"n":1},{"n":2}]}\n{"x":[{"n":3},{"n":4}]}'
    save c.jsonl '{"x":[{"n":1},{"n":2}]}\n'
    save d.json '[1,null,3]'
    save e.json '[{},{}]'
    gives 'select (select count(*) from a), (select count(*) from b), (select count(*) from c),
        (select sum(value) from d), (select count(*) from e)' 1,2,1,4,2
}

@test "a folder whose objects are wrappers only in part is an error, until a setting settles it" {
    save pages/1.json '{"data":[{"n":1},{"n":2}],"next":2}'
    save pages/2.json '{"data":[],"next":null}'
    refuses 'select count(*) from pages' 'pages/2.json:1' pages/1.json 'unwrap = yes'
    save queryfs.conf '[table pages]\nunwrap = yes\n'
    gives 'select count(*), sum(n) from pages' 2,3
    save queryfs.conf '[table pages]\nunwrap = no\n'
    gives 'select count(*), sum(next) from pages' 2,2
}

@test "spacing may change from row to row, and a key may have several spellings" {
    save t.jsonl '{"a":1,"u":{"b":2}}\n{"a":  3 ,"u": {"b":\t4} }\n{ "a" :5,"u":{"b":6},"\\u0075":null}\n{"a":"x\\\\","u":{ }}\n'
    gives 'select a, "u.b" from t' 1,2 3,4 5, 'x\,'
}

@test "nested objects are dotted columns, and of a repeated key the last counts" {
    save t.jsonl '{"u":null,"n":1,"n":2}\n{"u":{"a":1,"A":{"b":2}},"u":{"\\u0061":3}}\n{"u.a":4,"u":{}}\n'
    same "$(query 'table t')" $'n,u.a,u.A.b\n2,,\n,3,\n,4,'
    gives 'select sum(t.u.a) from t' 7
    save queryfs.conf '[table t]\ntype.u = json\n'
    gives 'select u from t limit 2' '' '"{""\u0061"":3}"'
}

@test "types are JSON's: digits in a string stay text, and no integer is rounded" {
    save t.jsonl '{"s":"007","d":"2025-01-31","z":"2025-01-31T10:00:00+01:00","big":123456789012345678901234567890,"v":1.1,"x":NaN,"e":"a\\n\\ud83d\\ude00"}
{"s":"12","d":null,"z":"","big":1,"v":1.10,"x":-Infinity,"e":""}\n'
    gives "select max(s), max(d) + 1, max(z), sum(big), count(distinct v), count(x), sum(length(e)), typeof(max(s)) from t" \
        '12,2025-02-01,2025-01-31 09:00:00,123456789012345678901234567891,1,1,3,text'
    same "$notes" ''
}

@test "escapes stand for their characters, in runs and alone" {
    save t.jsonl '{"e":"\\u0041\\u00e9\\u00C9 \\u65e5x\\/yz\\uFFFC\\ud83d\\uDE00\\udc00.\\\\"}\n'
    gives 'table t' $'AéÉ 日x/yz\xef\xbf\xbc😀\xef\xbf\xbd.\\'
}

@test "a key with numbers and strings is text with no order, until a setting settles it" {
    save t.jsonl '{"n":9}\n{"n":"N/A"}\n{"n":10}\n'
    local rows
    for rows in 1 100; do
        run -1 query 'select max(n) from t' -o engine.fragment_rows=$rows
        contains "$output" 't.jsonl:2: "N/A"' 'nulls = N/A'
    done
    gives 'table t' 9 N/A 10
    save queryfs.conf '[table t]\nnulls = N/A\n'
    gives 'select max(n) from t' 10
}

@test "lists of scalars are arrays of the type that holds all, and other lists are json" {
    save t.jsonl '{"a":[],"b":[1],"c":["x\\"",null],"d":[1],"e":"s","f":[9007199254740993]}
{"a":[true],"b":[2.5,NaN],"c":null,"d":["1"],"e":[ 1, NaN ],"f":[0.5]}\n'
    local rows
    for rows in 1 100; do
        same "$(query 'table t' --format jsonl -o engine.fragment_rows=$rows)" \
            '{"a":[],"b":[1],"c":["x\"",null],"d":[1],"e":"s","f":[9007199254740993]}
{"a":[true],"b":[2.5,null],"c":null,"d":["1"],"e":[1,null],"f":[0.5]}'
    done
    gives 'select typeof(a), typeof(b), typeof(c), typeof(d), typeof(e), typeof(f) from t limit 1' \
        'boolean[],double[],text[],json,json,json'
}

@test "bad JSON is an error that names its line" {
    local bad
    for bad in '{"n":01}' '{"n":1,}' '{"n":tru}' "{'n':1}" '{"n":"a\\q"}' '{"n":"a' '{"n":[1}' \
        '{"n":"\xff"}' '{"n":1},' '5' '{"n":1.}' '{"n" 1}'; do
        save t.jsonl '{"n":1}\n\n'"$bad"'\n{"n":2}\n'
        refuses 'select count(*) from t' 't.jsonl:3:'
    done
    save u.json '[{"n":1},\n{"n":2},\n'
    refuses 'table u' 'u.json:2' 'cut short'
    save u.json '[{"n":1}]\n[{"n":2}]'
    refuses 'table u' 'u.json:2' 'the end of the file'
}

@test "nesting, keys and their length have limits" {
    printf '{"a":%s' "$(printf '[%.0s' {1..1100})" > "$DATA/deep.json"
    refuses 'table deep' 'deep.json:1' 'limit of 1024 levels'
    printf '{"%s":1}' "$(printf 'k%.0s' {1..1100})" > "$DATA/long.json"
    refuses 'table long' 'long.json:1' 'limit of 1024 bytes'
    seq 10001 | sed 's/.*/{"by":{"&":1}}/' > "$DATA/wide.jsonl"
    refuses 'select count(*) from wide' 'limit of 10000 columns' 'type.KEY = json'
    save queryfs.conf '[table wide]\ntype.by = json\n'
    gives 'select count(by) from wide' 10001
}

@test "a long file has the keys and types of all its rows, in any layout, and packed" {
    { events 1 20000 && echo '{"id":0.5,"late":"x"}'; } > "$DATA/lines.jsonl"
    { echo '{"rows":[' && sed '$!s/$/,/' "$DATA/lines.jsonl" | tr -d '\n' && echo ']}'; } | gzip -1 > "$DATA/wrapped.json.gz"
    local table
    for table in lines wrapped; do
        gives "select count(*), sum(id), count(late), max(note), count(distinct \"user.name\") from $table" \
            '20001,200010000.5,1,"a},{""b",20000'
    done
    echo '{"id":}' >> "$DATA/lines.jsonl"
    refuses 'select count(*) from lines' 'lines.jsonl:20002:'
}

@test "a folder's keys and types may drift, also over shards" {
    save days/1.ndjson '{"n":1,"day":"2025-01-01"}\n'
    save days/2.jsonl '{"n":2.5,"day":"2025-01-02T10:00:00","tags":[1]}\n'
    save days/3.json '[]'
    save days/4.json '[{"n":null,"tags":[0.5]}]'
    local shards
    for shards in 1 3; do
        same "$(query 'select sum(n), max(day), sum(tags[1]) from days' --no-header -o engine.shards=$shards 2> /dev/null)" \
            '3.5,2025-01-02 10:00:00,1.5'
    done
}

@test "appended lines are read alone, unless they bring a key, and tables/ lists that key" {
    events 1 5000 > "$DATA/t.jsonl"
    mount_data
    same "$(answer 'select count(*) as n from t')" $'n\n5000'
    events 5001 5002 >> "$DATA/t.jsonl"
    same "$(answer 'select max(id) as n from t')" $'n\n5002'
    same "$(stat_of "$MNT/tables/t/stats" segments)" 2
    echo '{"late":7}' >> "$DATA/t.jsonl"
    same "$(answer 'select count(*) as n, sum(late) as late from t')" $'n,late\n5003,7'
    same "$(tail -n 1 "$MNT/tables/t/columns/late")" 7
}

# 17 MB, mostly in one column.
write_large() {
    seq -f "{\"id\":%g,\"User\":{\"age\":1},\"day\":\"2025-01-01\",\"geo\":null,\"pad\":\"$(printf '%02000d' 0)\"}" 8500 > "$DATA/t.jsonl"
}

@test "the first query of a large file loads only the columns that it names, and any other all" {
    write_large
    echo '{"id":0.5,"late":7,"other":1}' >> "$DATA/t.jsonl"
    mount_data
    local sql='select sum(id) as n, sum(t.user.age) as a, max(late) as l from t'
    same "$(answer "$sql")" $'n,a,l\n36129250.5,8500,7'
    echo '{"id":1,"pad":"z","more":2}' >> "$DATA/t.jsonl"
    same "$(answer "$sql")" $'n,a,l\n36129251.5,8500,7'
    same "$(stat_of "$MNT/tables/t/stats" loaded)" no
    same "$(answer 'select max(pad) as pad, max(day) as day, max(more) as n from t')" $'pad,day,n\nz,2025-01-01,2'
    same "$(stat_of "$MNT/tables/t/stats" loaded)" yes
}

@test "a first query has the columns that it reaches without their names, and checks the others" {
    write_large
    local sql
    for sql in 'select c from t x (a, b, c)' "select to_json(t) ->> 'day' from t" "select columns('da.') from t" \
        'select d from (table t) x (a, b, d)'; do
        rm -rf "$STORAGE"
        gives "$sql limit 1" 2025-01-01
    done
    rm -rf "$STORAGE"
    save macros.sql 'create macro dated() as table select day as d from t;'
    gives 'select d from t, dated() where id = 1 limit 1' 2025-01-01
    rm -r "$STORAGE" "$DATA/macros.sql"
    echo '{"geo":{"x":1}}' >> "$DATA/t.jsonl"
    refuses 'select count(geo) from t' 'no column "geo"'
    rm -r "$STORAGE"
    echo '{"id":1,"pad":tru}' >> "$DATA/t.jsonl"
    refuses 'select sum(id) from t' t.jsonl:8502:
}

@test "an object that is still being written is held back" {
    exec {writer}> "$DATA/t.json"
    printf '[\n{"n":1},\n{\n"n":2\n' >&"$writer"
    gives 'select sum(n) from t' 1
    exec {writer}>&-
    refuses 'select sum(n) from t' 'cut short'
}

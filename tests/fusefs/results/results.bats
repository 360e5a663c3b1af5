#!/usr/bin/env bats
# Reading results: waiting, failure, ordinary files, and following the data.

load ../../support/mount

setup() {
    make_data
    enter_mount
}

@test "every format opens, and only the CSV is listed" {
    ask q "select fruit, kilos from crates where fruit = 'fig'"
    same "$(cat results/q.csv)" $'fruit,kilos\nfig,1'
    same "$(cat results/q.tsv)" $'fruit\tkilos\nfig\t1'
    same "$(tr -d ' ' < results/q.jsonl)" '{"fruit":"fig","kilos":1}'
    grep -q 'fig .* 1' results/q.txt
    grep -q crates results/q.plan
    same "$(echo results/*)" 'results/q.csv results/q.plan results/q.stats'
    ask q 'select 2 as n'
    same "$(cat results/q.tsv)" $'n\n2'
}

@test "a failed query gives EIO, and .err the place, the cause and the nearest name" {
    ask q $'select\n  kilso from crates'
    for format in csv tsv jsonl txt; do
        run ! cat "results/q.$format"
        contains "$output" 'Input/output error'
    done
    contains "$(cat results/q.err)" queries/q.sql:2:3 kilso '^' '"kilos"'
    has_stat results/q.stats state failed
    ask q 'select kilos from crates'
    run ! cat results/q.err
    contains "$output" 'No such file'
    [[ ! -e results/q.err ]]
}

@test "queries with the same text report errors under their own names" {
    local sql='select * from "no/such"'
    ask q "$sql"
    contains "$(cat results/q.err)" queries/q.sql:1:15 'no/such'
    ask r "$sql"
    same "$(cat results/r.err)" "$(sed 's/q\.sql/r.sql/' results/q.err)"
}

@test "results on both sides of the size that is kept in memory are whole" {
    for size in 16383 16384 16385 50000; do
        ask q "select repeat('x', $size - 3) as t"
        same "$(wc -c < results/q.csv) $(tr -d x < results/q.csv)" "$size t"
    done
}

@test "a query that fails on its last row gives no part of its answer" {
    ask q 'select 1 / (id - 20000) from ids'
    run --separate-stderr cat results/q.csv
    same "$status $output" '1 '
    contains "$(cat results/q.err)" zero
}

@test "notes appear only where a table deserves a look" {
    printf '%s\n' a,b 1,2 3 > "$DATA/short.csv"
    ask clean 'select count(*) from crates'
    ask short 'select count(*) from short'
    contains "$(cat results/short.notes)" short.csv
    run ! cat results/clean.notes
    same "$(echo results/*.notes)" results/short.notes
}

@test "a pending result is listed as empty, has an .err, and makes no listing wait" {
    ask slow "$ENDLESS"
    same "$(find results -name slow.csv -printf '%s %m')" '0 640'
    same "$(echo results/*)" 'results/slow.csv results/slow.err results/slow.plan results/slow.stats'
    timeout 10 sh -c 'ls -lR . && find . -size +1 && du -s . && df . && cat results/slow.stats'
    same "$(stat_of tables/crates/stats loaded)" no
}

@test "many waiting readers hold up nobody, and a signal ends a wait" {
    ask slow "$ENDLESS"
    readers=()
    for name in slow.{csv,err}{,,,,,,,,,,,}; do
        cat "results/$name" &
        readers+=($!)
    done
    for reader in "${readers[@]}"; do
        eventually is_parked "$reader"
    done
    same "$(answer 'select 5 as n')" $'n\n5'
    kill -TERM "${readers[@]:1}"
    kill -KILL "${readers[0]}"
    for reader in "${readers[@]}"; do
        eventually has_ended "$reader"
    done
    has_stat results/slow.stats state running
}

@test "the very first open of a result sees its true size, however it reads" {
    for rows in 3 20000; do
        head -n $((rows + 1)) "$DATA/ids.csv" > "$SCRATCH/expected"
        for reading in \
            'os.sendfile(1, fd, 0, 1 << 20)' \
            'sys.stdout.buffer.write(mmap.mmap(fd, 0, prot=mmap.PROT_READ))' \
            'os.write(1, os.pread(fd, os.lseek(fd, 0, os.SEEK_END), 0))'; do
            in_python "query = open('queries/q.sql', 'w'); query.write(sys.argv[1]); query.flush()
import threading; threading.Timer(0.02, query.close).start()
fd = os.open('results/q.csv', os.O_RDONLY); $reading" \
                "select id from ids where id <= $rows" > "$SCRATCH/got"
            cmp "$SCRATCH/got" "$SCRATCH/expected"
        done
    done
}

@test "tar, tac and cp read results that have not run yet" {
    tar -cf - -C tables/ids data.csv | tar -xOf - | cmp - "$DATA/ids.csv"
    tac tables/ids/columns/id | cmp - <(seq 20000 -1 1)
    cp tables/crates/data.csv "$SCRATCH/copy"
    cmp "$SCRATCH/copy" "$DATA/crates.csv"
}

@test "rsync copies queries in and results out" {
    command -v rsync || skip 'rsync is not installed'
    echo 'select id from ids' > "$SCRATCH/q.sql"
    rsync -a "$SCRATCH/q.sql" queries/
    rsync -a results/q.csv tables/crates "$SCRATCH/"
    cmp "$SCRATCH/q.csv" "$DATA/ids.csv"
    cmp "$SCRATCH/crates/data.csv" "$DATA/crates.csv"
}

@test "handles and mappings keep their bytes through a rewrite and a removal" {
    ask q 'select id from ids'
    exec 4< results/q.csv
    in_python 'file = open("results/q.csv"); view = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
file.close()
with open("queries/q.sql", "w") as query: query.write("select 1 as n")
assert open("results/q.csv").read() == "n\n1\n"
sys.stdout.buffer.write(view)' | cmp - "$DATA/ids.csv"
    rm queries/q.sql
    cmp - "$DATA/ids.csv" <&4
    exec 4<&-
}

holds_no_result_file() {
    ! find "/proc/$DAEMON/fd" -lname '*/unfinished/*' 2> /dev/null | grep -q .
}

@test "a removed result gives its disk space back" {
    ask q 'select id from ids'
    cmp results/q.csv "$DATA/ids.csv"
    run ! holds_no_result_file
    rm queries/q.sql
    eventually holds_no_result_file
}

@test "a result is pending again once its source changes" {
    ask q 'select sum(kilos) from crates'
    same "$(last q)" 8
    keys=$(cut -d' ' -f1 results/q.stats)
    echo plum,10 >> "$DATA/crates.csv"
    same "$(listed_size q.csv)" 0
    has_stat results/q.stats state waiting
    same "$(cut -d' ' -f1 results/q.stats)" "$keys"
    same "$(last q)" 18
    mv "$DATA/crates.csv" "$SCRATCH/"
    run ! cat results/q.csv
    mv "$SCRATCH/crates.csv" "$DATA/"
    same "$(last q)" 18
}

@test "a result is as new as its newest input, so make rebuilds exactly when it should" {
    touch -d @1200000000 "$DATA/crates.csv"
    ask q 'select sum(kilos) from crates'
    touch -d @1100000000 queries/q.sql
    same "$(last q) $(stat -c %Y results/q.csv)" '8 1200000000'

    printf 'report: %s\n\ttail -n 1 $< > $@\n' "$MNT/results/q.csv" > "$SCRATCH/Makefile"
    cd "$SCRATCH"
    make -s
    make -q
    echo plum,10 >> "$DATA/crates.csv"
    make -s
    same "$(cat report)" 18
    sleep 0.02 # file times move in ticks, and make rebuilds nothing for a tie
    ask q 'select 1'
    make -s
    same "$(cat report)" 1
}

@test "make sees a changed setting, and a file that arrives with an old time" {
    ask q 'select max(kilos) from crates'
    printf 'report: %s\n\ttail -n 1 $< > $@\n' "$MNT/results/q.csv" > "$SCRATCH/Makefile"
    cd "$SCRATCH"
    make -s
    { cat "$DATA/crates.csv" && echo plum,10; } > new.csv
    touch -d '1 minute ago' new.csv
    mv new.csv "$DATA/crates.csv"
    make -s
    same "$(cat report)" 10
    printf '%s\n' '[table crates]' 'nulls = 10' > "$DATA/queryfs.conf"
    make -s
    same "$(cat report)" 5
}

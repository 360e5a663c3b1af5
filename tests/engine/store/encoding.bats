#!/usr/bin/env bats
# Large dictionaries, which a mount builds for text that repeats. No answer changes for them.

load ../../support/mount

# 70,000 visits to 20,000 pages: too much text to be coded as it is loaded. Some pages start with
# others, one is empty and one is no number.
setup() {
    make_folders
    awk 'BEGIN { print "id,page,spent"
                 for (n = 1; n <= 70000; n++) {
                     p = n * 7919 % 20000
                     page = "https://a-long-name-that-all-share.example/" p % 7 "/é/index/item=" p
                     print n "," (n == 5 ? "\"\"" : n == 69999 ? "item=x" : n % 11 ? page : "") "," n % 13 "e0" } }' \
        > "$DATA/visits.csv"
    printf '%s\n' page,tag 'https://a-long-name-that-all-share.example/1/é/index/item=8,eight' absent,none ,null \
        > "$DATA/tags.csv"
}

# Loads the table, and repeats a question that gains by the dictionary, which then waits for it.
ask_twice() {
    answer 'select count(*) from visits' > /dev/null
    same "$(answer "select count(*) from visits where page like '%=8'")" $'count\n4'
    same "$(answer "select count(*) from visits where page like '%=8'")" $'count\n4'
}

has_dictionary() {
    [[ $(< "$MNT/results/answer.plan") == *'evaluate over a dictionary'* ]]
}

# A question that is new each time never waits.
finds_dictionary() {
    answer "select count(*) from visits where page like '%=$((++asked))x'" > /dev/null && has_dictionary
}

# `queryfs run` asks one question, so it reads the plain text.
agrees() {
    same "$(answer "$1")" "$(query "$1")"
}

@test "groups, sorts, joins and functions agree with those of plain text" {
    mount_data -o engine.threads=3,engine.fragment_rows=8192
    ask_twice
    has_dictionary
    agrees "select md5(string_agg(coalesce(page, '-') || n, ',' order by page desc)), min(page), max(page)
            from (select page, count(*) as n from visits group by 1) t"
    agrees "select split_part(page, '/', 4) as part, count(*), sum(spent), min(page), max(page || id), arg_max(page, id),
            round(stddev(spent), 6) from visits group by 1 order by 1"
    agrees "select count(distinct lower(page)), count(distinct page) filter (where id < 99),
            count(distinct coalesce(page, '')), count(*) filter (where page > 'https://b' or page = '') from visits"
    agrees "select tag, count(id), min(page) from tags left join visits using (page) group by 1 order by 1"
    agrees "select count(*) from visits v join tags t on v.page is not distinct from t.page"
}

@test "a Parquet file need not say that its text repeats" {
    query 'select id, page from visits' --format parquet > "$SCRATCH/visits.parquet"
    rm "$DATA/visits.csv"
    mv "$SCRATCH/visits.parquet" "$DATA"
    mount_data
    ask_twice
    has_dictionary
    agrees "select page, count(*), sum(id) from visits where page like '%=19_' group by 1 order by 1"
}

@test "a device reads the codes and the dictionary" {
    mount_data -o engine.device=emulated
    ask_twice
    agrees "select page, count(*), sum(id) from visits where page like '%=19_' group by 1 order by 1"
    agrees "select split_part(page, '/', 4) as part, count(*), max(page), median(id) from visits group by 1 order by 1"
    agrees "select tag, sum(length(page || tag)) from visits join tags using (page) group by 1"
}

@test "a key fails only if a row has the text on which it fails" {
    mount_data
    ask_twice
    local sql="select count(*) from (select (split_part(page, '=', 2)::int % 3)::text from visits
               where page <> '' and id <> LEFT_OUT group by 1) t"
    same "$(answer "${sql/LEFT_OUT/69999}")" $'count\n3'
    run ! answer "${sql/LEFT_OUT/69998}"
    contains "$(< "$MNT/results/answer.err")" '"x"'
    run ! answer "select chr(length(page) - 6) from visits where page <> '' group by 1"
    same "$(answer "select count(*) from (select chr(length(page) - 6) from visits where page < 'i' and id > 5 group by 1) t")" \
        $'count\n5'
}

@test "one is built after a question, but not the first nor a LIMIT, and an append leaves it behind" {
    mount_data
    answer "select count(*) from visits where page like '%=8'"
    run ! has_dictionary
    answer "select page from visits where page like '%=9' limit 1"
    run ! has_dictionary
    answer "select count(*) from visits where page like '%=7'"
    run ! has_dictionary
    eventually finds_dictionary
    echo '70001,new=8,1' >> "$DATA/visits.csv"
    same "$(answer "select count(*) from visits where page like '%=8'")" $'count\n5'
}

@test "a query that would decode every row reads the plain column" {
    mount_data
    ask_twice
    same "$(answer "select count(page || id) as n from visits where page not like '%=8'")" $'n\n63633'
    run ! has_dictionary
}

@test "none is built without room for it" {
    mount_data -o memory.limit=12M,engine.threads=1
    ask_twice
    run ! has_dictionary
}

#!/usr/bin/env bats
# What a close of a query file promises: the text survives the daemon, reaches other mounts, and is
# synced.

# Each test sets DAEMON for its own teardown.
# shellcheck disable=SC2030,SC2031

load ../../support/mount

setup() {
    make_data
}

teardown() {
    [[ -z ${OTHER_DAEMON:-} ]] || MNT=$OTHER DAEMON=$OTHER_DAEMON unmount_data
    unmount_data
}

mount_twice() {
    OTHER=$SCRATCH/other
    mkdir "$OTHER"
    MNT=$OTHER mount_data
    OTHER_DAEMON=$DAEMON
    mount_data
}

# The copy of the descriptor stands for a release that the kernel has yet to send.
@test "a closed query survives SIGTERM and kill -9, and an unclosed one changes nothing" {
    for signal in TERM KILL; do
        mount_data
        ask cut 'select 1'
        in_python 'closed = os.open(sys.argv[1] + "/closed.sql", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
cut = os.open(sys.argv[1] + "/cut.sql", os.O_WRONLY | os.O_TRUNC)
os.close(os.dup(cut)); os.write(cut, b"sel")
os.write(closed, sys.argv[3].encode()); os.close(os.dup(closed))
import select, signal; daemon = os.pidfd_open(int(sys.argv[2]))
signal.pidfd_send_signal(daemon, signal.Signals["SIG" + sys.argv[3]]); select.select([daemon], [], [])' \
            "$MNT/queries" "$DAEMON" "$signal"
        wait "$DAEMON" || true
        DAEMON=
        same "$(cat "$STORAGE"/queries/{cut,closed}.sql)" $'select 1\n'"$signal"
    done
}

@test "a text that is written in pieces is saved at each close, and runs after the last" {
    enter_mount
    ask q 'select 0'
    same "$(last q)" 0
    exec 4> queries/q.sql
    same "$(cat "$STORAGE/queries/q.sql")" 'select 0'
    printf 'select 1' >&4
    printf 2 >&4
    same "$(cat "$STORAGE/queries/q.sql")" 'select 12'
    mv queries/q.sql queries/r.sql
    printf 3 >&4
    has_stat results/r.stats state waiting
    exec 4>&-
    same "$(last r) $(ls queries)" '123 r.sql'
    has_stat stats queries.done 2
}

@test "saving the same text again replaces no file, but runs the query and moves its time" {
    enter_mount
    local saved=$STORAGE/queries/q.sql inode
    ask q 'select 12'
    same "$(last q)" 12
    touch -d 2020-01-01 "$saved"
    inode=$(stat -c %i "$saved")
    ask q 'select 12'
    same "$(last q) $(stat -c %i "$saved")" "12 $inode"
    has_stat stats queries.done 2
    [[ $(date -r "$saved" +%Y) != 2020 ]]
}

@test "a text that starts as the saved one does is saved whole" {
    enter_mount
    printf 'select 12' > queries/q.sql
    printf 'select 1' > queries/q.sql
    same "$(last q)" 1
    in_python 'fd = os.open("queries/q.sql", os.O_WRONLY | os.O_TRUNC)
for piece in b"select ", b"1", b"23": os.write(fd, piece)
os.close(fd)'
    same "$(last q)" 123
    in_python 'fd = os.open("queries/q.sql", os.O_WRONLY | os.O_TRUNC); os.write(fd, b"select 123")
with open(sys.argv[1], "w") as saved: saved.write("select 456")
os.close(fd)' "$STORAGE/queries/q.sql"
    same "$(last q)" 123
}

@test "another mount of the storage answers every closed text" {
    mount_twice
    for i in {100..299}; do
        ask q 'select 999'
        ask q "select $i"
        { read -r _ && read -r got; } < "$OTHER/results/q.csv"
        same "$got" "$i"
    done
    rm "$MNT/queries/q.sql"
    [[ ! -e $OTHER/results/q.csv ]]
}

@test "another mount gives up its run of a text that has been replaced" {
    mount_twice
    MNT=$OTHER ask q "$ENDLESS"
    eventually has_stat "$OTHER/stats" queries.running 1
    ask q 'select 7'
    same "$(timeout 20 tail -n 1 "$OTHER/results/q.csv")" 7
}

# has_synced PATH...: these were the last to be synced, in this order.
has_synced() {
    [[ $(sed -nE "s|.*fsync\([0-9]+<$STORAGE/(.*)>.*|\1|p" "$SCRATCH/trace" | tail -n $# | xargs) == "$*" ]]
}

@test "saving, renaming and removing are synced soon after, unasked" {
    strace -o /dev/null true || skip 'needs strace'
    enter_mount
    strace -fy -e trace=fsync -o "$SCRATCH/trace" -p "$DAEMON" 2> "$SCRATCH/said" 3>&- &
    tracer=$!
    eventually grep -q attached "$SCRATCH/said"
    ask q 'select 1'
    eventually has_synced queries/q.sql queries
    mv queries/q.sql queries/r.sql
    eventually has_synced queries/r.sql queries
    rm queries/r.sql
    eventually has_synced queries queries
    kill "$tracer"
    wait "$tracer" || true
}

@test "fsync saves the text of a file that stays open" {
    enter_mount
    in_python 'fd = os.open("queries/q.sql", os.O_WRONLY | os.O_CREAT); os.write(fd, b"select 1"); os.fsync(fd)
assert open(sys.argv[1]).read() == "select 1"' "$STORAGE/queries/q.sql"
}

@test "a close that cannot save fails" {
    enter_mount
    mkdir "$STORAGE/queries/q.sql"
    run ! in_python 'fd = os.open("queries/q.sql", os.O_WRONLY | os.O_CREAT); os.write(fd, b"select 1"); os.close(fd)'
    contains "$output" 'Is a directory'
}

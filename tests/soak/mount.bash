# The mount that the scripts of this folder measure: $work/mnt, served by $daemon until they end.

# mount_events QUERYFS SETTINGS
mount_events() {
    work=$(mktemp -d)
    export XDG_CONFIG_HOME=$work/config
    mkdir "$work/data" "$work/mnt"
    seq 20000 | awk 'BEGIN { print "id,kind,note" } { print $1 "," $1 % 7 ",note " $1 % 5000 }' > "$work/data/events.csv"
    "$1" "$work/data" "$work/mnt" -f -o "storage.dir=$work/storage,$2" &
    daemon=$!
    trap 'fusermount3 -uqz "$work/mnt" || true; rm -rf --one-file-system "$work"' EXIT
    until mountpoint -q "$work/mnt"; do
        kill -0 "$daemon"
        sleep 0.01
    done
}

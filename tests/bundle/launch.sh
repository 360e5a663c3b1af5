#!/bin/sh
# Runs the bundle's program that has the name of the link to this script. The machine's own C
# library is used if it is new enough, since the NVIDIA driver was chosen to go with that.
here=$(dirname "$(readlink -f "$0")")
name=$(basename "$0")
export LD_LIBRARY_PATH="$here/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
if "$here/programs" queryfs --version > /dev/null 2>&1; then
    exec "$here/programs" "$name" "$@"
fi
exec "$here/glibc/ld-linux-x86-64.so.2" --library-path "$here/glibc:$LD_LIBRARY_PATH" \
    "$here/programs" "$name" "$@"

#!/usr/bin/env bash
# Runs each fuzz target in turn. Its corpus grows beside the program, where any crashing input is
# saved too. Seeds are read from tests/fuzz/NAME/, and a dictionary from tests/fuzz/NAME.dict.
#
#   fuzz.sh SECONDS PROGRAM...
set -euo pipefail
seconds=$1
shift
export G_SLICE=always-malloc

for program; do
    source=tests/fuzz/${program##*/}
    arguments=("$program.corpus")
    [[ ! -d $source ]] || arguments+=("$source")
    [[ ! -f $source.dict ]] || arguments+=("-dict=$source.dict")
    mkdir -p "$program.corpus"
    echo "FUZZ $program for $seconds s"
    if ! "$program" "-max_total_time=$seconds" -timeout=20 "-artifact_prefix=$program." \
        "${arguments[@]}" 2> "$program.log"; then
        tail -n 80 "$program.log"
        exit 1
    fi
    tail -n 1 "$program.log"
done

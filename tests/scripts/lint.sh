#!/usr/bin/env bash
# Every check of `make lint` but clang-tidy, which needs the compiler's flags. Runs them all, and
# fails if any did.
#
#   lint.sh VENV
set -uo pipefail
venv=$1
status=0

# check PATTERN COMMAND...: runs the command on the project's files whose paths match.
check() {
    echo "LINT ${2##*/}"
    find .ci config docs engine fusefs gpu man mem spill tests -type f -regextype posix-extended \
        -regex "$1" -print0 2> /dev/null > "$files"
    xargs -0r -a "$files" "${@:2}" || status=1
}

files=$(mktemp)
trap 'rm -f "$files"' EXIT

check '.*\.[ch]' clang-format-19 --dry-run --Werror
check '.*\.[ch]' awk -f tests/scripts/layers.awk
check '.*\.(sh|bash|bats)|\.ci/run' shellcheck --external-sources
check '.*\.py' "$venv/bin/ruff" check --quiet --no-cache
check 'engine/.*\.py' "$venv/bin/mypy" --strict --no-error-summary --cache-dir="$venv/mypy-cache"
check 'man/.*\.[0-9]' tests/scripts/mandoc.sh
exit $status

#!/usr/bin/env bash
# Fails on any message of `mandoc -Tlint`, but for those on which pages the machine has installed.
#
#   mandoc.sh PAGE...
! mandoc -Tlint "$@" 2>&1 | grep -vE 'referenced manual not found|outdated mandoc\.db'

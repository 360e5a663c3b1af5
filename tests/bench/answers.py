"""Compares answers. Nothing is timed until its answer has been found right."""

import csv
import math
from decimal import Decimal, InvalidOperation
from itertools import zip_longest

# Sums of prices and their products have up to six places, and must be exact. Longer numbers are quotients.
EXACT_PLACES = 6


def read_rows(path, header):
    with open(path, newline="") as file:
        return [row or [""] for row in csv.reader(file)][header:]


def as_text(rows):
    return [["" if value is None else str(value) for value in row] for row in rows]


def same_value(got, expected):
    try:
        numbers = Decimal(got), Decimal(expected)
    except InvalidOperation:
        return got.strip() == expected.strip()  # the reference answers are trimmed
    if all(-number.as_tuple().exponent <= EXACT_PLACES for number in numbers):
        return numbers[0] == numbers[1]
    return math.isclose(*numbers, rel_tol=1e-9)


def check(label, got, expected):
    for number, (row, wanted) in enumerate(zip_longest(got, expected, fillvalue=[]), 1):
        if len(row) != len(wanted) or not all(map(same_value, row, wanted)):
            raise SystemExit(f"{label}: row {number} is {row}, and should be {wanted}")


def check_mount(label, mount, expected):
    """Checks the result of the mount's last query."""
    check(f"queryfs, {label}", read_rows(mount.result, header=True), expected)

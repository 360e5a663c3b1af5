"""Compares answers. No time counts until its answer has been found right."""

import csv
import math
from decimal import Decimal, InvalidOperation
from itertools import zip_longest

# Sums of prices and their products have up to six places, and must be exact. Longer numbers are quotients.
EXACT_PLACES = 6


def read_rows(path):
    with open(path, newline="") as file:
        return [row or [""] for row in csv.reader(file)][1:]


def as_text(rows):
    return [["" if value is None else str(value) for value in row] for row in rows]


def places(number):
    return -number.as_tuple().exponent


def same_value(got, expected, short_quotients):
    try:
        got_number, number = Decimal(got), Decimal(expected)
    except InvalidOperation:
        return got.strip() == expected.strip()  # the reference answers are trimmed
    if max(places(got_number), places(number)) <= EXACT_PLACES:
        return got_number == number
    last_place = 10.0 ** -max(places(got_number), 2) if short_quotients and places(number) > EXACT_PLACES else 0
    return math.isclose(got_number, number, rel_tol=1e-9, abs_tol=last_place)


def difference(got, expected, short_quotients=False):
    """Describes the first wrong row, if there is one. SQL leaves a quotient's places to the engine, and
    `short_quotients` accepts as few as two."""
    for number, (row, wanted) in enumerate(zip_longest(got, expected, fillvalue=[]), 1):
        pairs = zip(row, wanted, strict=True)
        if len(row) != len(wanted) or not all(same_value(*pair, short_quotients) for pair in pairs):
            return f"row {number} is {row}, and should be {wanted}"
    return None


def check(label, result, expected):
    """Ends the run unless the file that queryfs wrote is right."""
    if fault := difference(read_rows(result), expected):
        raise SystemExit(f"queryfs, {label}: {fault}")

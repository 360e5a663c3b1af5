/* Writes a rational expression as one quotient of exact integers: `x / (1 + y / 100)` is
 * `100 * x / (100 + y)`. That can be rounded and summed in integer arithmetic. */
#pragma once

#include "engine/plan/logical/expr.h"

/* Both terms are DECIMALs of scale 0. The quotient is NULL if either is. */
typedef struct {
    Expr *numerator, *denominator;
    Place place; /* to blame if the denominator is zero */
} ExactFraction;

/* Takes arithmetic, CASE and COALESCE over exact values. False for anything else, and unless the
 * columns' ranges show that no term overflows. */
bool exact_fraction_of(Arena *arena, Expr *expr, ExactFraction *fraction);

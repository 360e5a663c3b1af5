/* Computes a rational expression as one division. Whole numbers are exact as doubles, so the result
 * is rounded once: 0.3 / 0.1 is 3, and 57 / 100 * 100 is 57. */
#pragma once

#include "engine/plan/logical/expr.h"

/* The exact value of which `expr` is the conversion to double, or NULL. */
Expr *fraction_exact_operand(const Expr *expr);
/* Whether fraction_rewrite makes all of `expr` one division, or one conversion. */
bool fraction_covers(Arena *arena, Expr *expr);
/* Whether, by the columns' ranges, that division has exact terms within MAX_FRACTION_PRODUCT, so
 * that its double tells which fraction it is. */
bool fraction_is_recoverable(Arena *arena, Expr *expr);
Expr *fraction_rewrite(Arena *arena, Expr *expr);

/* Derives the double-double value (runtime/precise.h) of an expression marked `rational`. A
 * column's precise value is added to its defining node on first use, so a plan pays only for what
 * it rounds. */
#pragma once

#include "engine/plan/analysis/rewrite.h"

typedef struct {
    Arena *arena;
    IdentityMap definitions; /* by column */
    /* Set last, once only values to print are still asked for. Those of aggregates are then
     * recovered from their doubles, which adds no call for each row. */
    bool is_printing;
} Precision;

static inline bool precise_is_call(const Expr *expr, RtFunc *function)
{
    return expr->kind == EXPR_CALL && expr->function->call == function;
}

/* Records the columns that `node` defines. Its own expressions must already be settled. */
void precise_learn(Precision *precision, Node *node);
/* Arrays and recursions keep only the nearest double, from which the quotient is recovered. */
Expr *precise_of(Precision *precision, Expr *expr);
/* The double nearest to a precise value. */
Expr *precise_nearest(Arena *arena, Expr *precise);
/* The same for a quotient of two exact values. */
Expr *precise_quotient(Arena *arena, Place place, Expr *dividend, Expr *divisor);
/* Whether the double of `expr` is already the nearest to its value. */
bool precise_is_nearest(Precision *precision, Expr *expr);
/* The same macro, but with precise values in place of its rational arguments. */
Expr *precise_macro(Precision *precision, Expr *macro);
/* Gives a SHARED node the columns that its plan has gained. */
void precise_widen_reader(Arena *arena, Node *reader);

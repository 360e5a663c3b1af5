/* Turns "the nearest row that meets an inequality" into a range condition, for ASOF JOIN and for
 * subqueries that ask the same.
 *
 * In the order of the compared value, the rows that meet the inequality lie at one end. The nearest
 * is the one that meets it while its neighbour does not. A window gives each row its neighbour's
 * value, so that the latest quote at or before t is the one for which
 *
 *   seen <= t AND (next_seen > t OR next_seen IS NULL) */
#pragma once

#include "engine/plan/logical/identity_map.h"
#include "engine/plan/logical/node.h"

typedef struct {
    Expr *comparison;
    int side;         /* the argument that reads the rows */
    Expr *value;      /* that argument */
    bool wants_least; /* the rows that meet it are those with the lesser values */
} Inequality;

/* Whether `condition` is <, <=, > or >=, between an expression of `columns` alone and one that
 * reads none of them. */
bool as_of_inequality(Expr *condition, const IdentityMap *columns, Inequality *inequality);
/* The same for <>. */
bool as_of_exclusion(Expr *condition, const IdentityMap *columns, Inequality *inequality);
/* True if `value` is NULL, or does not meet the inequality. */
Expr *as_of_fails(Arena *arena, Inequality inequality, Expr *value);

/* These three add a call to `window`, for the row that is `distance` ahead in its order, or behind
 * if that is negative. The order must put NULL values at the end to which `distance` points. */

Expr *as_of_neighbour(Arena *arena, Node *window, Expr *value, int64_t distance);
/* The inequality, applied to that row. It is NULL if there is none. */
Expr *as_of_neighbour_meets(Arena *arena, Node *window, Inequality inequality, int64_t distance);
/* True if there is no such row, or it does not meet the inequality. */
Expr *as_of_neighbour_fails(Arena *arena, Node *window, Inequality inequality, int64_t distance);

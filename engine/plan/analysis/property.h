/* Properties of expressions and plan nodes. Each answer is conservative: in doubt, it is the one
 * that forbids a rewrite. */
#pragma once

#include "engine/plan/logical/identity_map.h"
#include "engine/plan/logical/node.h"

/* The first node from `node` down that is neither a MAP nor a FILTER. */
Node *property_below_row_nodes(const Node *node);

/* Whether `expr` reads any of `columns`, and whether it reads no others. */
bool property_reads(const Expr *expr, const IdentityMap *columns);
bool property_reads_only(const Expr *expr, const IdentityMap *columns);
/* Whether an expression of the node itself, or of its whole tree, reads any of them. */
bool property_node_reads(const Node *node, const IdentityMap *columns);
bool property_tree_reads(const Node *node, const IdentityMap *columns);

bool property_offers(const Node *node, const Column *column);
/* Whether it offers any of a set of columns. */
bool property_offers_any(const Node *node, const IdentityMap *columns);
/* Whether the inputs of `node` offer all that `expr` reads; if not, `expr` is correlated. */
bool property_is_local(const Node *node, const Expr *expr);
/* The columns that a tree reads but does not define. */
ColumnList property_free_columns(Arena *arena, const Node *node);
/* The columns of a join's left that its right reads. */
ColumnList property_outer_columns(Arena *arena, const Node *join);

/* Whether `condition` is an equality between an expression of `columns` alone and one that reads
 * none of them. If so, those two are put in `*inside` and `*outside`. */
bool property_is_key(const Expr *condition, const IdentityMap *columns, Expr **inside,
                     Expr **outside);

/* Proved from the tables' value ranges (bounds.h), by which most arithmetic is safe. */
bool property_can_fail(const Expr *expr);

/* From the least likely way to fail to the most. */
typedef enum {
    FAILURE_NONE,
    FAILURE_AT_LIMITS, /* it overflows only at the very ends of the integers, as n + 1 does */
    FAILURE_OVERFLOW,
    FAILURE_REJECTION, /* of ordinary values, as by a division or a cast of text */
} Failure;

Failure property_failure(const Expr *expr);

static inline bool property_can_reject(const Expr *expr)
{
    return property_failure(expr) == FAILURE_REJECTION;
}

bool property_node_can_fail(const Node *node);

/* Whether `expr` is NULL, and whether `condition` is not true, whenever all of `columns` are
 * NULL. */
bool property_is_null_with(const Expr *expr, const IdentityMap *columns);
bool property_rejects_nulls(const Expr *condition, const IdentityMap *columns);

/* Whether no two rows have the same `keys`, counting NULLs as equal. */
bool property_is_unique(Arena *arena, const Node *node, ColumnList keys);
/* Whether no left row can match two right rows. */
bool property_matches_once(Arena *arena, const Node *join);
/* Whether a value of the keys may have several rows on both sides. */
bool property_is_many_to_many(Arena *arena, const Node *join);
/* Whether it only scans a table and does a little arithmetic, and so is cheap to run twice. */
bool property_is_cheap(const Node *node);
/* Whether it is an AGGREGATE with no keys, which has a row even if its input has none. */
bool property_is_total(const Node *node);
bool property_has_one_row(const Node *node);

/* Whether the row order of an input can affect the answer. `shown` says whether the node's own
 * order can. */
bool property_shows_order(const Node *node, int input, bool shown);
/* Whether users expect a join to keep the row order of its left, where that order affects the
 * answer. */
bool property_keeps_order(const Node *join);
/* The keys by which its rows are sorted; none if they are not. */
SortKeyList property_sort_keys(const Node *node);

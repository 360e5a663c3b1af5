/* Helpers for rewriting plans: substitution, constructors, copying, renaming and sharing. */
#pragma once

#include "engine/plan/logical/identity_map.h"
#include "engine/plan/logical/node.h"

/* Substituting definitions for columns can double an expression at each level. Passes do not
 * substitute where the result could have more nodes than this. */
enum { REWRITE_MAX_SIZE = 4096 };

#define REWRITE_BOOLEAN ((Type){.kind = TYPE_BOOLEAN})
#define REWRITE_INTEGER ((Type){.kind = TYPE_INTEGER})

/* A new column with the name, type and origin of `column`. */
Column *rewrite_twin(Arena *arena, const Column *column);

/* `definitions` maps columns to expressions. Returns `expr` itself if it reads none of them. */
Expr *rewrite_substitute(Arena *arena, Expr *expr, const IdentityMap *definitions);
/* The same for each expression of one node, or of a whole tree. */
void rewrite_substitute_node(Arena *arena, Node *node, const IdentityMap *definitions);
void rewrite_substitute_tree(Arena *arena, Node *node, const IdentityMap *definitions);
/* The columns of a MAP or the keys of an AGGREGATE, as definitions. */
IdentityMap rewrite_definitions(Arena *arena, const Node *node);
/* Definitions that replace each column of `from` by the corresponding one of `to`. */
IdentityMap rewrite_renaming(Arena *arena, ColumnList from, ColumnList to);
/* By what factor, at most, substituting a MAP's definitions makes an expression larger. */
double rewrite_growth(const Node *map);

/* Calls `visit` with the address of each of a node's own expressions, until it returns true. */
typedef bool ExprVisit(Expr **slot, void *context);
bool rewrite_visit(const Node *node, ExprVisit *visit, void *context);

/* A copy of `expr` with one argument replaced. */
Expr *rewrite_with_arg(Arena *arena, const Expr *expr, int index, Expr *arg);
Expr *rewrite_compare(Arena *arena, ExprKind kind, Expr *a, Expr *b);
Expr *rewrite_not(Arena *arena, Expr *condition);
Expr *rewrite_is_null(Arena *arena, Expr *value);
Expr *rewrite_is_not_null(Arena *arena, Expr *value);
/* `condition`, with false in place of NULL. */
Expr *rewrite_is_true(Arena *arena, Expr *condition);
/* `value` where the condition is true, and NULL elsewhere. */
Expr *rewrite_only_if(Arena *arena, Expr *condition, Expr *value);
/* A condition that cannot fail, and holds wherever this one holds or fails; or NULL. */
Expr *rewrite_weakened(Arena *arena, Expr *condition);
/* The AND or the OR of any number of terms. */
Expr *rewrite_connect(Arena *arena, ExprKind kind, ExprList terms);
/* Appends the terms of `expr` if it is of this kind, else `expr` itself. */
void rewrite_add_operands(Arena *arena, ExprKind kind, Expr *expr, ExprList *terms);
ExprList rewrite_as_exprs(Arena *arena, ColumnList columns);
/* IS NOT DISTINCT FROM conditions between the corresponding columns of two lists. */
ExprList rewrite_match(Arena *arena, ColumnList left, ColumnList right);
/* Both give a new list. */
ColumnList rewrite_copy_columns(Arena *arena, ColumnList columns);
ExprList rewrite_concat(Arena *arena, ExprList first, ExprList second);

/* Both return `input` itself if there is nothing to do. */
Node *rewrite_filter(Arena *arena, Node *input, ExprList conditions);
Node *rewrite_map(Arena *arena, Node *input, ColumnList columns, ExprList exprs);
/* One row of no columns. */
Node *rewrite_one_row(Arena *arena);
/* A MAP that defines `columns` as NULL. */
Node *rewrite_nulls(Arena *arena, Node *input, ColumnList columns);
Node *rewrite_join(Arena *arena, JoinKind kind, Node *left, Node *right, ExprList conditions);
/* Adds a column to a MAP, or a key to an AGGREGATE. */
void rewrite_define(Arena *arena, Node *node, Column *column, Expr *expr);
/* The column of the key `expr` of an AGGREGATE, which is added unless it is there. */
Column *rewrite_group_by(Arena *arena, Node *aggregate, Expr *expr);
/* A WINDOW whose one call numbers the rows of each partition from 1. */
Node *rewrite_number_rows(Arena *arena, Node *input, ExprList partition, SortKeyList order);
/* A LIMIT applied to each partition of its input, as a filter on row_number. */
Node *rewrite_limit_each(Arena *arena, const Node *limit, ExprList partition);
/* Avoids the COUNT bug, for an AGGREGATE that is about to become the right of a LEFT join. Gives
 * its calls new result columns, and returns a MAP over `input` that defines the old ones, with 0
 * for a NULL count. */
Node *rewrite_restore_counts(Arena *arena, Node *aggregate, Node *input);

/* A copy of one node, with lists of its own but the same inputs and columns. */
Node *rewrite_copy(Arena *arena, const Node *node);
/* A copy of an AGGREGATE or a SORT, with the MAPs below it substituted in and bypassed. */
Node *rewrite_without_maps(Arena *arena, const Node *node);
/* Gives the columns that `node` offers new identities, in its whole tree. Returns them, in the
 * order of node_columns. */
ColumnList rewrite_rename(Arena *arena, Node *node);
/* Moves `node`, which reads no outer column, to a SharedPlan. Returns a reader that takes its
 * place, with its columns. */
Node *rewrite_share(Arena *arena, Node *node, const char *name);
/* Another reader of `shared`, with new columns. */
Node *rewrite_read(Arena *arena, SharedPlan *shared);

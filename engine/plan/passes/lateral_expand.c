/* Turns `t, unnest(t.a)` from a dependent join into an EXPAND of t's rows. That needs no join
 * table, stores nothing, and keeps the rows in order. What this leaves is decorrelated as usual.
 *
 * Preconditions: the join's right reads outer columns, and is a chain of nodes over one empty row.
 * For an inner join, those treat each input row alone, and one is an EXPAND. For a LEFT join they
 * are MAPs over one EXPAND, and the join has no condition. */
#include "engine/plan/passes/pass.h"

static bool is_one_empty_row(const Node *node)
{
    return node->kind == NODE_VALUES && node->row_count == 1 && node->columns.count == 0;
}

static bool treats_rows_alone(const Node *node)
{
    return node->kind == NODE_MAP || node->kind == NODE_FILTER || node->kind == NODE_EXPAND ||
           (node->kind == NODE_JOIN && node->join != JOIN_FULL);
}

static Node *stack_inner(Arena *arena, Node *join)
{
    Node **bottom = &join->inputs.items[1];
    while (treats_rows_alone(*bottom))
        bottom = &(*bottom)->inputs.items[0];
    if (!is_one_empty_row(*bottom))
        return join;
    *bottom = join->inputs.items[0];
    return rewrite_filter(arena, join->inputs.items[1], join->conditions);
}

static Node *stack_outer(Arena *arena, Node *join)
{
    ARRAY_EACH (condition, join->conditions)
        if ((*condition)->kind != EXPR_CONSTANT || (*condition)->constant.null ||
            !(*condition)->constant.as.exact)
            return join;
    Node *top = join->inputs.items[1], *expand = top;
    while (expand->kind == NODE_MAP)
        expand = expand->inputs.items[0];
    if (expand->kind != NODE_EXPAND || expand->keeps_empty ||
        !is_one_empty_row(expand->inputs.items[0]))
        return join;
    expand->inputs.items[0] = join->inputs.items[0];
    expand->keeps_empty = true;
    Expr *matched = rewrite_is_not_null(arena, expr_column(arena, expand->columns.items[0]));
    for (Node *map = top; map != expand; map = map->inputs.items[0])
        ARRAY_EACH (expr, map->exprs)
            *expr = rewrite_only_if(arena, matched, *expr);
    return top;
}

static bool has_expand(const Node *node)
{
    return node->kind == NODE_EXPAND ||
           (treats_rows_alone(node) && has_expand(node->inputs.items[0]));
}

static Node *stack_on_left(const Optimiser *optimiser, Node *join)
{
    if (join->kind != NODE_JOIN || (join->join != JOIN_INNER && join->join != JOIN_LEFT) ||
        !has_expand(join->inputs.items[1]) ||
        property_free_columns(optimiser->arena, join->inputs.items[1]).count == 0)
        return join;
    return (join->join == JOIN_INNER ? stack_inner : stack_outer)(optimiser->arena, join);
}

void pass_lateral_expand(Optimiser *optimiser)
{
    optimiser_rewrite(optimiser, stack_on_left);
}

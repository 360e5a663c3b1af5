/* Replaces a grouping whose every group is one row by a MAP.
 *
 * Preconditions: the input is provably unique in the keys, and every call has two stages. */
#include "engine/plan/passes/pass.h"
#include "engine/plan/passes/stages.h"

static Expr *over_one_row(Arena *arena, const AggregateCall *call)
{
    if (call->args.count == 0)
        return expr_integer(arena, 1);
    Expr *value = call->args.items[0];
    if (call->kind == AGGREGATE_COUNT)
        value =
            rewrite_not(arena, EXPR_NEW(arena, EXPR_IS_NULL, REWRITE_BOOLEAN, call->place, value));
    return type_equal(value->type, call->result->type)
               ? value
               : EXPR_NEW(arena, EXPR_CAST, call->result->type, call->place, value);
}

static Node *ungroup(const Optimiser *optimiser, Node *node)
{
    Arena *arena = optimiser->arena;
    if (node->kind != NODE_AGGREGATE || node->columns.count == 0)
        return node;
    ColumnList keys = {0};
    ARRAY_EACH (key, node->exprs)
        if ((*key)->kind == EXPR_COLUMN)
            ARRAY_PUSH(arena, keys, (*key)->column);
    ARRAY_EACH (call, node->aggregates)
        if (!stages_can_split(call))
            return node;
    if (!property_is_unique(arena, node->inputs.items[0], keys))
        return node;
    Node *map = rewrite_map(arena, node->inputs.items[0], node->columns, node->exprs);
    ARRAY_EACH (call, node->aggregates)
        rewrite_define(arena, map, call->result, over_one_row(arena, call));
    return map;
}

void pass_ungroup(Optimiser *optimiser)
{
    optimiser_rewrite(optimiser, ungroup);
}

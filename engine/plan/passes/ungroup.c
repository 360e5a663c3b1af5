/* Removes group keys that are computed from other keys. Replaces a grouping by a MAP if every group
 * has one row.
 *
 * Preconditions, for the latter: the input is provably unique in the keys, and every call can be
 * split (partial_aggregates.h). */
#include "engine/plan/passes/partial_aggregates.h"
#include "engine/plan/passes/pass.h"

static Expr *over_one_row(Arena *arena, const AggregateCall *call)
{
    if (call->args.count == 0)
        return expr_integer(arena, 1);
    Expr *value = call->args.items[0];
    if (call->kind == AGGREGATE_COUNT)
        value = rewrite_is_not_null(arena, value);
    return type_equal(value->type, call->result->type)
               ? value
               : EXPR_NEW(arena, EXPR_CAST, call->result->type, call->place, value);
}

/* At least one key is a plain column, and so stays. */
static Node *compute_keys_above(Arena *arena, Node *aggregate)
{
    Node *map = node_new(arena, NODE_MAP, aggregate, NULL), grouped = {0};
    IdentityMap renaming = {0};
    for (int i = 0; i < aggregate->exprs.count; i++)
        if (aggregate->exprs.items[i]->column)
            identity_put(arena, &renaming, aggregate->exprs.items[i]->column,
                         expr_column(arena, aggregate->columns.items[i]));
    for (int i = 0; i < aggregate->exprs.count; i++) {
        Expr *key = aggregate->exprs.items[i];
        if (!key->column && property_reads_only(key, &renaming))
            rewrite_define(arena, map, aggregate->columns.items[i],
                           rewrite_substitute(arena, key, &renaming));
        else
            rewrite_define(arena, &grouped, aggregate->columns.items[i], key);
    }
    aggregate->columns = grouped.columns;
    aggregate->exprs = grouped.exprs;
    return map->columns.count ? map : aggregate;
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
    if (!partial_can_split_all(node) || !property_is_unique(arena, node->inputs.items[0], keys))
        return keys.count > 0 ? compute_keys_above(arena, node) : node;
    Node *map = rewrite_map(arena, node->inputs.items[0], node->columns, node->exprs);
    ARRAY_EACH (call, node->aggregates)
        rewrite_define(arena, map, call->result, over_one_row(arena, call));
    return map;
}

void pass_ungroup(Optimiser *optimiser)
{
    optimiser_rewrite(optimiser, ungroup);
}

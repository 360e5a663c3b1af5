/* Where a grouping stands on a join and aggregates only one side's values, groups that side first,
 * by the columns that the join and the grouping read. The join then stores and matches groups, not
 * rows.
 *
 * Preconditions: nodes are estimated; the join is INNER, or LEFT with that side on the right; every
 * call has two stages and cannot fail; and it saves clearly more than it costs. */
#include "engine/plan/passes/estimate.h"
#include "engine/plan/passes/pass.h"
#include "engine/plan/passes/stages.h"

static bool can_group_side(const Node *aggregate, const Node *join, const IdentityMap *side)
{
    ARRAY_EACH (call, aggregate->aggregates) {
        if (!stages_can_split(call))
            return false;
        ARRAY_EACH (arg, call->args)
            if (!property_reads_only(*arg, side) || property_can_fail(*arg) ||
                (join->join == JOIN_LEFT && !property_is_null_with(*arg, side)))
                return false;
    }
    return true;
}

static bool pays(const Optimiser *optimiser, const Node *join, int side, const Node *early)
{
    double rows = join->inputs.items[side]->estimated_rows, groups = early->estimated_rows;
    double stored = side == 1 ? rows * COST_BUILD : 0;
    double saving =
        (1 - groups / rows) * (stored + join->estimated_rows * (COST_MATCH + COST_GROUP));
    return optimiser_is_worthwhile(optimiser, saving, rows * COST_GROUP + groups * COST_BUILD);
}

/* The grouping of one side, as yet with no calls, or NULL. `keys` receives what it groups by. */
static Node *plan_side(const Optimiser *optimiser, const Node *aggregate, const Node *join,
                       int side, ColumnList *keys)
{
    Arena *arena = optimiser->arena;
    Node *input = join->inputs.items[side];
    IdentityMap columns = identity_set(arena, node_columns(arena, input));
    if (!can_group_side(aggregate, join, &columns))
        return NULL;
    ColumnList read = {0};
    ExprList readers = rewrite_concat(arena, join->conditions, aggregate->exprs);
    ARRAY_EACH (reader, readers)
        expr_add_columns(arena, *reader, &read);
    Node *early = node_new(arena, NODE_AGGREGATE, input, NULL);
    *keys = (ColumnList){0};
    ARRAY_EACH (column, read) {
        if (identity_get(&columns, *column)) {
            ARRAY_PUSH(arena, *keys, *column);
            rewrite_group_by(arena, early, expr_column(arena, *column));
        }
    }
    estimate_node(arena, early);
    return keys->count > 0 && pays(optimiser, join, side, early) ? early : NULL;
}

/* A copy of `aggregate` that reads what lies below the MAPs under it. */
static Node *without_maps(Arena *arena, const Node *aggregate)
{
    Node *copy = rewrite_copy(arena, aggregate), **input = &copy->inputs.items[0];
    for (double growth = 1; (*input)->kind == NODE_MAP; *input = (*input)->inputs.items[0]) {
        growth *= rewrite_growth(*input);
        if (growth > REWRITE_MAX_SIZE)
            break;
        IdentityMap definitions = rewrite_definitions(arena, *input);
        rewrite_substitute_node(arena, copy, &definitions);
    }
    return copy;
}

static Node *split_grouping(Arena *arena, Node *aggregate, Node *early, ColumnList keys)
{
    Node *map = node_new(arena, NODE_MAP, aggregate, NULL);
    AggregateList calls = aggregate->aggregates;
    aggregate->aggregates = (AggregateList){0};
    ARRAY_EACH (call, calls)
        stages_split(arena, *call, early, aggregate, map);
    IdentityMap renaming = rewrite_renaming(arena, keys, early->columns);
    rewrite_substitute_node(arena, aggregate, &renaming);
    rewrite_substitute_node(arena, aggregate->inputs.items[0], &renaming);
    return map->columns.count ? map : aggregate;
}

static Node *group_early(const Optimiser *optimiser, Node *node)
{
    Arena *arena = optimiser->arena;
    if (node->kind != NODE_AGGREGATE)
        return node;
    Node *aggregate = without_maps(arena, node), *join = aggregate->inputs.items[0];
    if (join->kind != NODE_JOIN || join->join > JOIN_LEFT)
        return node;
    for (int side = 1; side >= (join->join == JOIN_LEFT); side--) {
        ColumnList keys;
        Node *early = plan_side(optimiser, aggregate, join, side, &keys);
        if (early) {
            join->inputs.items[side] = early;
            return optimiser_reorder(optimiser, split_grouping(arena, aggregate, early, keys),
                                     false);
        }
    }
    return node;
}

void pass_group_early(Optimiser *optimiser)
{
    optimiser_rewrite(optimiser, group_early);
}

/* Where a grouping is joined by its keys to a side that has few of them, groups only the rows with
 * those keys: that side is shared, and restricts the grouping's input through a semi join.
 *
 * Preconditions: nodes are estimated; groups with no match are of no account to the join; the keys
 * cannot fail; and it saves clearly more than it costs. */
#include "engine/plan/passes/estimate.h"
#include "engine/plan/passes/pass.h"

/* The join's equalities on the grouping's keys, in the terms of its input. */
static ExprList find_restrictions(Arena *arena, const Node *join, const Node *grouping,
                                  const Node *other)
{
    IdentityMap keys = rewrite_definitions(arena, grouping);
    IdentityMap others = identity_set(arena, node_columns(arena, other));
    ExprList restrictions = {0};
    ARRAY_EACH (condition, join->conditions) {
        Expr *key, *value;
        if (!property_is_key(*condition, &others, &value, &key) || !property_reads(key, &keys) ||
            !property_reads_only(key, &keys))
            continue;
        Expr *restriction = rewrite_substitute(arena, *condition, &keys);
        if (!property_can_fail(restriction))
            ARRAY_PUSH(arena, restrictions, restriction);
    }
    return restrictions;
}

static bool pays(const Optimiser *optimiser, const Node *semi, const Node *grouping)
{
    double rows = semi->inputs.items[0]->estimated_rows;
    double saving = (1 - semi->estimated_rows / rows) *
                    (rows * COST_GROUP + grouping->estimated_rows * 2 * COST_BUILD);
    double cost = semi->inputs.items[1]->estimated_rows * 2 * COST_BUILD + rows * COST_MISS +
                  semi->estimated_rows * COST_MATCH;
    return optimiser_is_worthwhile(optimiser, saving, cost);
}

static bool restrict_side(const Optimiser *optimiser, Node *join, int side)
{
    Arena *arena = optimiser->arena;
    Node *grouping = property_below_row_nodes(join->inputs.items[side]);
    Node **other = &join->inputs.items[!side];
    if (grouping->kind != NODE_AGGREGATE)
        return false;
    Node *semi = rewrite_join(arena, JOIN_SEMI, grouping->inputs.items[0], *other,
                              find_restrictions(arena, join, grouping, *other));
    estimate_node(arena, semi);
    if (semi->conditions.count == 0 || !pays(optimiser, semi, grouping))
        return false;
    if ((*other)->kind != NODE_SHARED)
        *other = rewrite_share(arena, *other, "wanted keys");
    Node *reader = semi->inputs.items[1] = rewrite_read(arena, (*other)->shared);
    IdentityMap renaming = rewrite_renaming(arena, (*other)->columns, reader->columns);
    rewrite_substitute_node(arena, semi, &renaming);
    semi->is_subquery = true;
    /* Estimates above stay as they are: the join would have dropped these rows anyway. */
    grouping->inputs.items[0] =
        optimiser_reorder(optimiser, semi, property_shows_order(grouping, 0, false));
    estimate_node(arena, grouping);
    return true;
}

static Node *restrict_join(const Optimiser *optimiser, Node *join)
{
    if (join->kind != NODE_JOIN || join->join == JOIN_FULL || restrict_side(optimiser, join, 1))
        return join;
    if (join->join == JOIN_INNER || join->join == JOIN_SEMI)
        restrict_side(optimiser, join, 0);
    return join;
}

void pass_restrict(Optimiser *optimiser)
{
    optimiser_rewrite(optimiser, restrict_join);
}

/* Computes aggregates over whole partitions, as in `x / sum(x) OVER (PARTITION BY k)`, by a
 * grouping and a join. The rows are then read twice, and never stored. The ranks of a percentile
 * move under the grouping with it, where percentiles.c can then select.
 *
 * Preconditions: nodes are estimated; the window has no order and no other calls; its input is
 * cheap enough for pass_inline to copy; and it saves clearly more than it costs. */
#include "engine/plan/passes/estimate.h"
#include "engine/plan/passes/pass.h"
#include "engine/plan/passes/percentiles.h"

static bool has_only_totals(const Node *window)
{
    ARRAY_EACH (call, window->windows)
        if (call->kind != WINDOW_AGGREGATE || call->start.kind != BOUND_UNBOUNDED ||
            call->end.kind != BOUND_UNBOUNDED || call->exclusion != EXCLUDE_NONE)
            return false;
    return window->order.count == 0;
}

/* The window's input, if that ranks the rows for one of its percentiles; else NULL. */
static Node *ranking_below(Arena *arena, const Node *window)
{
    Node *input = window->inputs.items[0];
    ColumnList ranks = {0};
    if (percentiles_is_ranking(input))
        node_add_own_columns(arena, input, &ranks);
    IdentityMap results = identity_set(arena, ranks);
    return property_node_reads(window, &results) ? input : NULL;
}

/* `window` over `input`, with new results. The rows' own copy is pruned unless others read it. */
static Node *copy_over(Arena *arena, const Node *window, Node *input, IdentityMap *renaming)
{
    Node *copy = rewrite_copy(arena, window);
    copy->inputs.items[0] = input;
    rewrite_substitute_node(arena, copy, renaming);
    ARRAY_EACH (call, copy->windows) {
        Column *twin = rewrite_twin(arena, call->result);
        identity_put(arena, renaming, call->result, expr_column(arena, twin));
        call->result = twin;
    }
    return copy;
}

static Node *join_totals(const Optimiser *optimiser, Node *window)
{
    Arena *arena = optimiser->arena;
    if (window->kind != NODE_WINDOW || !has_only_totals(window))
        return window;
    Node *ranking = ranking_below(arena, window);
    Node **input = (ranking ? ranking : window)->inputs.items;
    if (!property_is_cheap(*input) ||
        !optimiser_is_worthwhile(optimiser, window->estimated_rows * COST_BUILD,
                                 window->estimated_partitions * 4 * COST_BUILD))
        return window;
    *input = rewrite_share(arena, *input, "partitioned rows");
    Node *again = rewrite_read(arena, (*input)->shared);
    IdentityMap renaming = rewrite_renaming(arena, (*input)->columns, again->columns);
    Node *totals = node_new(arena, NODE_AGGREGATE,
                            ranking ? copy_over(arena, ranking, again, &renaming) : again, NULL);
    Node *join = rewrite_join(arena, JOIN_INNER, window->inputs.items[0], totals, (ExprList){0});
    ARRAY_EACH (key, window->exprs) {
        Expr *group = expr_column(arena, rewrite_group_by(arena, totals, *key));
        ARRAY_PUSH(arena, join->conditions, rewrite_compare(arena, EXPR_NOT_DISTINCT, *key, group));
    }
    ARRAY_EACH (call, window->windows)
        ARRAY_PUSH(arena, totals->aggregates,
                   (AggregateCall){.kind = call->aggregate,
                                   .args = call->args,
                                   .result = call->result,
                                   .place = call->place});
    rewrite_substitute_node(arena, totals, &renaming);
    join->is_subquery = true;
    join->estimated_rows = window->estimated_rows;
    return join;
}

void pass_join_totals(Optimiser *optimiser)
{
    optimiser_rewrite(optimiser, join_totals);
}

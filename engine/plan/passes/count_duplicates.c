/* Pre-aggregates duplicates under a percentile or a mode, which the binder builds as a grouping
 * over windows. Equal rows are counted first, so the windows sort each value once and weight it by
 * its count.
 *
 * Preconditions: nodes are estimated; the windows compute only ranks, and counts, minima and maxima
 * over whole peer groups; each aggregate that reads a window is a MIN or a MAX, and the others can
 * be split (partial_aggregates.h); and it saves clearly more than it costs. */
#include "engine/plan/passes/estimate.h"
#include "engine/plan/passes/partial_aggregates.h"
#include "engine/plan/passes/pass.h"

typedef struct {
    Arena *arena;
    NodeList windows; /* from the top down */
    IdentityMap results;
    ColumnList read; /* the columns read, including the windows' results */
} DuplicateCounts;

static bool is_extreme(AggregateKind kind)
{
    return kind == AGGREGATE_MIN || kind == AGGREGATE_MAX;
}

static bool can_weigh(const WindowCall *call)
{
    return call->kind == WINDOW_RANK ||
           (call->kind == WINDOW_AGGREGATE && call->start.kind != BOUND_ROWS &&
            call->end.kind != BOUND_ROWS && call->exclusion == EXCLUDE_NONE &&
            (call->aggregate == AGGREGATE_COUNT || is_extreme(call->aggregate)));
}

static bool note_read(Expr **slot, void *context)
{
    DuplicateCounts *counts = context;
    expr_add_columns(counts->arena, *slot, &counts->read);
    return false;
}

static bool reads_windows(const DuplicateCounts *counts, const AggregateCall *call)
{
    ARRAY_EACH (arg, call->args)
        if (property_reads(*arg, &counts->results))
            return true;
    return false;
}

static bool survey(DuplicateCounts *counts, const Node *aggregate)
{
    for (Node *node = aggregate->inputs.items[0]; node->kind == NODE_WINDOW;
         node = node->inputs.items[0]) {
        ARRAY_PUSH(counts->arena, counts->windows, node);
        rewrite_visit(node, note_read, counts);
        ARRAY_EACH (call, node->windows) {
            if (!can_weigh(call))
                return false;
            identity_add(counts->arena, &counts->results, call->result);
        }
    }
    ARRAY_EACH (key, aggregate->exprs)
        note_read(key, counts);
    ARRAY_EACH (call, aggregate->aggregates) {
        if (!reads_windows(counts, call) ? !partial_can_split(call) : !is_extreme(call->kind))
            return false;
        if (reads_windows(counts, call))
            note_read(&call->args.items[0], counts);
    }
    return counts->windows.count > 0;
}

/* A count becomes the sum of `count`, and a rank becomes one more than that sum over the earlier
 * peer groups. Returns a MAP over the window that defines the old results. */
static Node *weigh_calls(Arena *arena, Node *window, Expr *count)
{
    Node *map = node_new(arena, NODE_MAP, window, NULL);
    ARRAY_EACH (call, window->windows) {
        bool is_rank = call->kind == WINDOW_RANK;
        if (!is_rank && call->aggregate != AGGREGATE_COUNT)
            continue;
        Expr *weight = count;
        if (!is_rank && call->args.count)
            weight = rewrite_only_if(arena, rewrite_is_not_null(arena, call->args.items[0]), count);
        Column *result = call->result;
        call->kind = WINDOW_AGGREGATE;
        call->aggregate = AGGREGATE_SUM;
        call->args = rewrite_concat(arena, (ExprList){&weight, 1}, (ExprList){0});
        call->result = column_new(arena, result->name, (Type){.kind = TYPE_DECIMAL});
        if (is_rank)
            call->end = (FrameBound){.kind = BOUND_PEERS, .offset = -1};
        Expr *sum = EXPR_NEW(arena, EXPR_ADD, REWRITE_INTEGER, call->place,
                             expr_column(arena, call->result), expr_integer(arena, is_rank));
        rewrite_define(arena, map, result,
                       EXPR_NEW(arena, EXPR_COALESCE, REWRITE_INTEGER, call->place, sum,
                                expr_integer(arena, is_rank)));
    }
    window->estimated_rows = 0;
    return map->columns.count ? map : window;
}

static Node *group_counted_rows(const DuplicateCounts *counts, Node *aggregate, Node *alike,
                                ColumnList keys)
{
    Arena *arena = counts->arena;
    Node *map = node_new(arena, NODE_MAP, aggregate, NULL), *input = alike;
    AggregateList calls = aggregate->aggregates;
    aggregate->aggregates = (AggregateList){0};
    ARRAY_EACH (call, calls) {
        if (reads_windows(counts, call))
            ARRAY_PUSH(arena, aggregate->aggregates, *call);
        else
            partial_split(arena, *call, alike, aggregate, map);
    }
    Column *count = column_new(arena, "count", REWRITE_INTEGER);
    ARRAY_PUSH(arena, alike->aggregates, (AggregateCall){.kind = AGGREGATE_COUNT, .result = count});

    IdentityMap renaming = rewrite_renaming(arena, keys, alike->columns);
    for (int i = counts->windows.count - 1; i >= 0; i--) {
        Node *window = counts->windows.items[i];
        window->inputs.items[0] = input;
        rewrite_substitute_node(arena, window, &renaming);
        input = weigh_calls(arena, window, expr_column(arena, count));
    }
    aggregate->inputs.items[0] = input;
    rewrite_substitute_node(arena, aggregate, &renaming);
    return map->columns.count ? map : aggregate;
}

static Node *count_duplicates(const Optimiser *optimiser, Node *aggregate)
{
    Arena *arena = optimiser->arena;
    DuplicateCounts counts = {.arena = arena};
    if (aggregate->kind != NODE_AGGREGATE || !survey(&counts, aggregate))
        return aggregate;
    Node *input = counts.windows.items[counts.windows.count - 1]->inputs.items[0];
    Node *alike = node_new(arena, NODE_AGGREGATE, input, NULL);
    ColumnList keys = {0};
    ARRAY_EACH (column, counts.read) {
        if (!identity_get(&counts.results, *column)) {
            ARRAY_PUSH(arena, keys, *column);
            rewrite_group_by(arena, alike, expr_column(arena, *column));
        }
    }
    estimate_node(arena, alike);
    double rows = input->estimated_rows, groups = alike->estimated_rows;
    bool selects = window_is_for_percentile(counts.windows.items[0]->windows.items);
    bool pays = optimiser_is_worthwhile(
        optimiser, rows * (selects ? COST_SELECT : COST_SORT) - groups * COST_SORT,
        rows * COST_GROUP + groups * COST_BUILD);
    return keys.count > 0 && pays ? group_counted_rows(&counts, aggregate, alike, keys) : aggregate;
}

void pass_count_duplicates(Optimiser *optimiser)
{
    optimiser_rewrite(optimiser, count_duplicates);
}

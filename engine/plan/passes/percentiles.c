/* Lets percentiles be found by selection. The binder ranks a group's rows in a window, and picks
 * the values at the right ranks in a grouping above. That reads only a few rows of each partition,
 * so the window may drop the others, and need not sort.
 *
 * In the same way max(x, n) numbers the rows, and reads only the first n, so its window may keep
 * just a top-N of each partition.
 *
 * Other calls need every row. They get a grouping of their own, as does each further window, and
 * the results are joined on the keys.
 *
 * Preconditions: nodes are estimated; the windows serve percentiles alone; no group is only a part
 * of a partition; no call depends on the order of the rows; and if the grouping must be split, that
 * saves clearly more than it costs. */
#include "engine/plan/passes/percentiles.h"

#include "engine/plan/passes/estimate.h"
#include "engine/plan/passes/pass.h"

typedef struct {
    Arena *arena;
    Node *aggregate;
    NodeList windows;     /* from the top down */
    AggregateList *calls; /* those that read each window, and then those that read none */
} Percentiles;

bool percentiles_is_ranking(const Node *node)
{
    bool has_fraction = false;
    ARRAY_EACH (call, node->windows) {
        bool is_size = call->kind == WINDOW_AGGREGATE && call->aggregate == AGGREGATE_COUNT &&
                       call->start.kind == BOUND_UNBOUNDED && call->end.kind == BOUND_UNBOUNDED &&
                       call->exclusion == EXCLUDE_NONE && call->args.count == 1 &&
                       node->order.count == 1 &&
                       expr_equal(call->args.items[0], node->order.items->expr);
        if (!is_size && !window_is_for_percentile(call))
            return false;
        has_fraction |= !is_size;
    }
    return has_fraction;
}

/* How many rows of each partition are read, if the window numbers them only for calls such as
 * max(x, n), which give n as the argument of its row_number. Else 0. */
static int64_t top_rows_read(const Node *window)
{
    int64_t most = 0;
    ARRAY_EACH (call, window->windows) {
        if (call->kind != WINDOW_ROW_NUMBER || call->args.count == 0)
            return 0;
        most = MAX(most, (int64_t)call->args.items[0]->constant.as.exact);
    }
    return most;
}

static IdentityMap results_of(Arena *arena, const Node *window)
{
    ColumnList results = {0};
    node_add_own_columns(arena, window, &results);
    return identity_set(arena, results);
}

static void find_windows(Percentiles *plan)
{
    for (Node *node = plan->aggregate->inputs.items[0];
         percentiles_is_ranking(node) || top_rows_read(node); node = node->inputs.items[0]) {
        IdentityMap results = results_of(plan->arena, node);
        ARRAY_EACH (above, plan->windows)
            if (property_node_reads(*above, &results))
                return;
        ARRAY_PUSH(plan->arena, plan->windows, node);
    }
}

static bool deal_calls(Percentiles *plan)
{
    int count = plan->windows.count;
    plan->calls = ARENA_ARRAY(plan->arena, AggregateList, count + 1);
    IdentityMap *results = ARENA_ARRAY(plan->arena, IdentityMap, count);
    for (int i = 0; i < count; i++)
        results[i] = results_of(plan->arena, plan->windows.items[i]);
    ARRAY_EACH (call, plan->aggregate->aggregates) {
        int index = 0;
        while (index < count &&
               !property_node_reads(&(Node){.aggregates = {call, 1}}, &results[index]))
            index++;
        if (call->kind == AGGREGATE_CONCAT && index == count)
            return false;
        ARRAY_PUSH(plan->arena, plan->calls[index], *call);
    }
    return true;
}

typedef struct {
    Arena *arena;
    Node *map; /* computes the window's keys and its value */
} Naming;

static Expr *by_name(void *context, Expr *expr)
{
    const Naming *naming = context;
    for (int i = 0; expr->kind != EXPR_CONSTANT && i < naming->map->exprs.count; i++)
        if (expr_equal(expr, naming->map->exprs.items[i]))
            return expr_column(naming->arena, naming->map->columns.items[i]);
    return expr_map_args(naming->arena, expr, by_name, context);
}

static bool use_names(Expr **slot, void *naming)
{
    *slot = by_name(naming, *slot);
    return false;
}

static bool reads_other(Expr **slot, void *columns)
{
    return !property_reads_only(*slot, columns);
}

static void add_name(Naming *naming, Expr *expr)
{
    Column *column = expr->column ? rewrite_twin(naming->arena, expr->column)
                                  : column_new(naming->arena, "key", expr->type);
    rewrite_define(naming->arena, naming->map, column, expr);
}

/* Names the columns that the calls read from below `window`. */
static void add_inputs(Naming *naming, AggregateList calls, const Node *window)
{
    IdentityMap results = results_of(naming->arena, window);
    ColumnList read = {0};
    ARRAY_EACH (call, calls)
        ARRAY_EACH (arg, call->args)
            expr_add_columns(naming->arena, *arg, &read);
    ARRAY_EACH (column, read)
        if (!identity_get(&results, *column))
            add_name(naming, expr_column(naming->arena, *column));
}

/* A copy of the grouping with only `calls`, and with new key columns. */
static Node *copy_with_calls(Arena *arena, const Node *aggregate, AggregateList calls)
{
    Node part = *aggregate;
    part.aggregates = calls;
    Node *copy = rewrite_copy(arena, &part);
    ARRAY_EACH (key, copy->columns)
        *key = rewrite_twin(arena, *key);
    return copy;
}

/* A grouping over a window over a MAP, whose input is not yet set. NULL unless the grouping reads
 * nothing but the window's keys, value and results, or a top-N's other columns. */
static Node *select_alone(const Percentiles *plan, int index)
{
    Arena *arena = plan->arena;
    Node *window = rewrite_copy(arena, plan->windows.items[index]);
    Node *aggregate = copy_with_calls(arena, plan->aggregate, plan->calls[index]);
    Naming naming = {arena, node_new(arena, NODE_MAP, window->inputs.items[0], NULL)};
    ARRAY_EACH (key, window->exprs)
        add_name(&naming, *key);
    add_name(&naming, window->order.items->expr);
    if (top_rows_read(window))
        add_inputs(&naming, aggregate->aggregates, window);
    rewrite_visit(window, use_names, &naming);
    rewrite_visit(aggregate, use_names, &naming);
    window->inputs.items[0] = naming.map;
    aggregate->inputs.items[0] = window;
    /* DISTINCT makes a grouping by the value too, which needs a row of each. */
    ColumnList keys = {naming.map->columns.items, window->exprs.count};
    ARRAY_EACH (key, aggregate->exprs)
        if (!expr_reads_only(*key, keys))
            return NULL;
    IdentityMap offered = results_of(arena, window);
    ARRAY_EACH (column, naming.map->columns)
        identity_add(arena, &offered, *column);
    return rewrite_visit(aggregate, reads_other, &offered) ? NULL : aggregate;
}

/* Makes `rows`, or another reader of it, the input of the part's lowest node. */
static void attach(Arena *arena, Node *part, Node *rows, bool is_shared)
{
    Node *lowest = part->inputs.items[0] ? part->inputs.items[0]->inputs.items[0] : part;
    lowest->inputs.items[0] = is_shared ? rewrite_read(arena, rows->shared) : rows;
    if (is_shared) {
        IdentityMap renaming =
            rewrite_renaming(arena, rows->columns, lowest->inputs.items[0]->columns);
        rewrite_substitute_node(arena, lowest, &renaming);
    }
}

static Node *join_parts(const Percentiles *plan, NodeList parts, Node *rows)
{
    Arena *arena = plan->arena;
    if (parts.count > 1)
        rows = rewrite_share(arena, rows, "aggregated rows");
    Node *joined = NULL;
    ColumnList keys = parts.items[0]->columns;
    ARRAY_EACH (part, parts) {
        attach(arena, *part, rows, parts.count > 1);
        joined = joined ? rewrite_join(arena, JOIN_INNER, joined, *part,
                                       rewrite_match(arena, keys, (*part)->columns))
                        : *part;
        joined->estimated_rows = plan->aggregate->estimated_rows;
    }
    return rewrite_map(arena, joined, plan->aggregate->columns, rewrite_as_exprs(arena, keys));
}

/* The groupings, without their input. None if the percentiles cannot stand alone. */
static NodeList make_parts(Percentiles *plan)
{
    Arena *arena = plan->arena;
    NodeList parts = {0};
    if (plan->aggregate->kind == NODE_AGGREGATE)
        find_windows(plan);
    int count = plan->windows.count;
    if (count == 0 || !deal_calls(plan))
        return parts;
    for (int i = 0; i < count; i++) {
        ARRAY_PUSH(arena, parts, select_alone(plan, i));
        if (!parts.items[i])
            return (NodeList){0};
    }
    if (plan->calls[count].count) {
        ARRAY_PUSH(arena, parts, copy_with_calls(arena, plan->aggregate, plan->calls[count]));
        parts.items[count]->inputs.items[0] = NULL;
    }
    return parts;
}

static Node *rows_of(const Percentiles *plan)
{
    return plan->windows.items[plan->windows.count - 1]->inputs.items[0];
}

Node *percentiles_split(Arena *arena, Node *aggregate)
{
    Percentiles plan = {.arena = arena, .aggregate = aggregate};
    NodeList parts = make_parts(&plan);
    return parts.count > 1 ? join_parts(&plan, parts, rows_of(&plan)) : NULL;
}

static void allow_dropping(const Optimiser *optimiser, Node *window)
{
    int64_t count = top_rows_read(window);
    window->is_selection = count == 0;
    if (count > 0 && count <= MAX_TOP_N &&
        optimiser_is_worthwhile(optimiser, window->estimated_rows,
                                window->estimated_partitions * (double)count))
        window->top_n = (PartitionTopN){(int)count, WINDOW_ROW_NUMBER};
}

static Node *select_percentiles(const Optimiser *optimiser, Node *node)
{
    Percentiles plan = {.arena = optimiser->arena, .aggregate = node};
    NodeList parts = make_parts(&plan);
    if (parts.count == 0)
        return node;
    int count = plan.windows.count;
    for (int i = 0; i < count; i++)
        allow_dropping(optimiser, parts.items[i]->inputs.items[0]);
    Node *rows = rows_of(&plan);
    bool pays = parts.count == 1 ||
                optimiser_is_worthwhile(optimiser, rows->estimated_rows * count * COST_SORT,
                                        node->estimated_rows * parts.count * 2 * COST_BUILD);
    return pays ? join_parts(&plan, parts, rows) : node;
}

void pass_percentiles(Optimiser *optimiser)
{
    optimiser_rewrite(optimiser, select_percentiles);
}

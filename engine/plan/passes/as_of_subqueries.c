/* Rewrites a subquery that takes the first rows, or a total, of those that meet a correlated
 * inequality, so that it matches only a few rows for each outer row (see as_of.h):
 *
 *   SELECT rate FROM rates WHERE currency = p.currency AND day <= p.day ORDER BY day DESC LIMIT 1
 *   SELECT sum(amount) FROM sales WHERE day <= p.day
 *
 * The first keeps a row only if the row LIMIT places before it fails the inequality. The second
 * computes running totals, and keeps that of the last row to meet it.
 *
 * Preconditions: the LIMIT and its SORT, or the aggregate, stand on a filter with only MAPs
 * between, as pushdown leaves them. The filter relates the rows to outer columns by equalities and
 * inequalities alone, and under LIMIT 1 perhaps by one <>. Nothing that the window computes can
 * fail, since it sees all the rows. */
#include "engine/plan/analysis/as_of.h"
#include "engine/plan/analysis/range_condition.h"
#include "engine/plan/passes/pass.h"

typedef struct {
    Arena *arena;
    Node *filter;
    Node *window; /* over the filter's input, partitioned by the equalities */
    ARRAY(Inequality) inequalities;
    Inequality exclusion; /* a <>, if its comparison is not NULL */
} AsOfFilter;

static bool window_can_compute(const AsOfFilter *as_of, const Expr *expr)
{
    return property_is_local(as_of->filter, expr) && !property_can_fail(expr);
}

/* False unless `filter` meets the preconditions, and has a correlated inequality. */
static bool analyse_filter(Arena *arena, Node *filter, AsOfFilter *as_of)
{
    if (filter->kind != NODE_FILTER)
        return false;
    Node *rows = filter->inputs.items[0];
    IdentityMap columns = identity_set(arena, node_columns(arena, rows));
    *as_of = (AsOfFilter){arena, filter, .window = node_new(arena, NODE_WINDOW, rows, NULL)};
    bool is_correlated = false;
    ARRAY_EACH (condition, filter->conditions) {
        Expr *key, *outer;
        Inequality inequality;
        if (property_is_key(*condition, &columns, &key, &outer) && !property_can_fail(key)) {
            ARRAY_PUSH(arena, as_of->window->exprs, key);
        } else if (as_of_inequality(*condition, &columns, &inequality) &&
                   !property_can_fail(inequality.value)) {
            ARRAY_PUSH(arena, as_of->inequalities, inequality);
            is_correlated |= !property_is_local(filter, *condition);
        } else if (!as_of->exclusion.comparison &&
                   as_of_exclusion(*condition, &columns, &inequality) &&
                   !property_can_fail(*condition)) {
            as_of->exclusion = inequality;
        } else if (property_reads(*condition, &columns)) {
            return false;
        }
    }
    return is_correlated;
}

static void apply(const AsOfFilter *as_of, Expr *condition)
{
    as_of->filter->inputs.items[0] = as_of->window;
    ARRAY_PUSH(as_of->arena, as_of->filter->conditions, condition);
}

/* Whether `value` never falls as `key` rises, and is NULL exactly where `key` is. */
static bool rises_with(const Expr *value, const Expr *key)
{
    if (expr_equal(value, key))
        return true;
    if (value->args.count == 0 || range_direction(value, 0) <= 0)
        return false;
    const Expr *second = value->args.count > 1 ? value->args.items[1] : NULL;
    return (!second || (second->kind == EXPR_CONSTANT && !second->constant.null)) &&
           rises_with(value->args.items[0], key);
}

/* An inequality that drops rows from the end of the order commutes with the limit. There may be one
 * other, which decides where the rows start, and is put in `*start`. */
static bool find_start(const AsOfFilter *as_of, SortKey first, const Inequality **start)
{
    *start = NULL;
    ARRAY_EACH (inequality, as_of->inequalities) {
        bool drops_first_rows = inequality->wants_least == first.descending;
        if (!rises_with(inequality->value, first.expr) || (drops_first_rows && *start))
            return false;
        *start = drops_first_rows ? inequality : *start;
    }
    return true;
}

/* Whether no earlier row meets `inequality`, given its value in the nearest that could. Unless it
 * decides where the rows start, all earlier rows do. */
static Expr *none_before(Arena *arena, Inequality inequality, bool is_start, Expr *earlier)
{
    return is_start ? as_of_fails(arena, inequality, earlier) : rewrite_is_null(arena, earlier);
}

/* Keeps the first row with `x <> outer`. Rows with equal x form runs. That row either has none
 * before it that meets the inequality, or starts a run, and has only the previous run before it,
 * whose x is the outer one. A second window finds the value that precedes the previous run. */
static void skip_excluded_run(const AsOfFilter *as_of, Inequality inequality, bool is_start)
{
    Arena *arena = as_of->arena;
    Inequality exclusion = as_of->exclusion;
    Node *first = as_of->window, *second = node_new(arena, NODE_WINDOW, first, NULL);
    Expr *has_x = rewrite_is_not_null(arena, exclusion.value);
    first->inputs.items[0] = rewrite_filter(arena, first->inputs.items[0], (ExprList){&has_x, 1});
    Expr *previous = as_of_neighbour(arena, first, inequality.value, -1);
    Expr *previous_x = as_of_neighbour(arena, first, exclusion.value, -1);
    Expr *starts_run = rewrite_compare(arena, EXPR_NOT_EQUAL, previous_x, exclusion.value);
    WindowCall number = {.kind = WINDOW_ROW_NUMBER,
                         .result = column_new(arena, "row_number", REWRITE_INTEGER)};
    ARRAY_PUSH(arena, first->windows, number);

    WindowCall latest = {.kind = WINDOW_AGGREGATE,
                         .aggregate =
                             first->order.items[0].descending ? AGGREGATE_MIN : AGGREGATE_MAX,
                         .end = {BOUND_ROWS, .offset = -1},
                         .result = column_new(arena, "before_run", previous->type),
                         .place = previous->place};
    ARRAY_PUSH(arena, latest.args, rewrite_only_if(arena, starts_run, previous));
    ARRAY_PUSH(arena, second->windows, latest);
    ARRAY_PUSH(arena, second->order, (SortKey){.expr = expr_column(arena, number.result)});
    second->exprs = rewrite_concat(arena, first->exprs, (ExprList){0});
    Node *map = node_new(arena, NODE_MAP, second, NULL);
    Column *reach = column_new(arena, "neighbour", previous->type);
    rewrite_define(arena, map, reach,
                   EXPR_NEW(arena, EXPR_CASE, previous->type, previous->place, starts_run,
                            expr_column(arena, latest.result), previous));

    Expr *either[] = {none_before(arena, inequality, is_start, previous),
                      rewrite_not(arena, rewrite_with_arg(arena, exclusion.comparison,
                                                          exclusion.side, previous_x))};
    ExprList *conditions = &as_of->filter->conditions;
    as_of->filter->inputs.items[0] = map;
    ARRAY_PUSH(arena, *conditions,
               none_before(arena, inequality, is_start, expr_column(arena, reach)));
    ARRAY_PUSH(arena, *conditions, rewrite_connect(arena, EXPR_OR, (ExprList){either, 2}));
}

static Node *rewrite_limit(Arena *arena, Node *limit)
{
    Node *sort = limit->inputs.items[0];
    int64_t end;
    if (sort->kind != NODE_SORT || sort->order.count == 0 || limit->limit <= 0 ||
        __builtin_add_overflow(limit->offset, limit->limit, &end))
        return limit;
    Node *flat = rewrite_without_maps(arena, sort);
    AsOfFilter as_of;
    const Inequality *start;
    if (!analyse_filter(arena, flat->inputs.items[0], &as_of) ||
        !find_start(&as_of, flat->order.items[0], &start) || (!start && limit->offset) ||
        (as_of.exclusion.comparison && end > 1))
        return limit;
    ARRAY_EACH (key, flat->order)
        if (!window_can_compute(&as_of, key->expr))
            return limit;
    Node *window = as_of.window;
    window->order = flat->order;
    window->order.items[0].nulls_first = true;
    if (as_of.exclusion.comparison) {
        skip_excluded_run(&as_of, start ? *start : as_of.inequalities.items[0], start);
        return sort;
    }
    if (!start) {
        Expr *earlier = as_of_neighbour(arena, window, as_of.inequalities.items[0].value, -end);
        apply(&as_of, rewrite_is_null(arena, earlier));
        return sort;
    }
    apply(&as_of, as_of_neighbour_fails(arena, window, *start, -end));
    if (limit->offset)
        apply(&as_of, as_of_neighbour_meets(arena, window, *start, -limit->offset));
    return sort;
}

static bool has_running_form(const AsOfFilter *as_of, const AggregateCall *call)
{
    ARRAY_EACH (arg, call->args)
        if (!window_can_compute(as_of, *arg))
            return false;
    return call->kind <= AGGREGATE_ARG_MAX && !call->distinct;
}

/* Adds a call to the window that gives the result of `call` so far. Returns it as the value of the
 * aggregate, for the last row to meet the inequality or for a row of NULLs. */
static Expr *running_result(const AsOfFilter *as_of, const AggregateCall *call)
{
    Arena *arena = as_of->arena;
    WindowCall running = {.kind = WINDOW_AGGREGATE,
                          .aggregate = call->kind,
                          .args = call->args,
                          .end.kind = BOUND_ROWS,
                          .result = rewrite_twin(arena, call->result),
                          .place = call->place};
    ARRAY_PUSH(arena, as_of->window->windows, running);
    Expr *value = expr_column(arena, running.result);
    return call->kind == AGGREGATE_COUNT ? EXPR_NEW(arena, EXPR_COALESCE, value->type, call->place,
                                                    value, expr_integer(arena, 0))
                                         : value;
}

/* The left of `join` gains the row with the running results, through a LEFT join. The aggregate at
 * `*total`, in the right, becomes one row that reads them. */
static void rewrite_total(Arena *arena, Node *join, Node **total)
{
    Node *flat = rewrite_without_maps(arena, *total);
    AsOfFilter as_of;
    if (!analyse_filter(arena, flat->inputs.items[0], &as_of) || as_of.inequalities.count > 1 ||
        as_of.exclusion.comparison)
        return;
    ARRAY_EACH (call, flat->aggregates)
        if (!has_running_form(&as_of, call))
            return;
    Inequality inequality = as_of.inequalities.items[0];
    ARRAY_PUSH(arena, as_of.window->order,
               (SortKey){.expr = inequality.value, .descending = !inequality.wants_least});
    apply(&as_of, as_of_neighbour_fails(arena, as_of.window, inequality, 1));
    *total = node_new(arena, NODE_MAP, rewrite_one_row(arena), NULL);
    ARRAY_EACH (call, flat->aggregates)
        rewrite_define(arena, *total, call->result, running_result(&as_of, call));
    Node **left = &join->inputs.items[0];
    *left = rewrite_join(arena, JOIN_LEFT, *left, as_of.filter, (ExprList){0});
    (*left)->is_subquery = true;
}

static Node *rewrite_subquery(const Optimiser *optimiser, Node *node)
{
    if (node->kind == NODE_LIMIT)
        return rewrite_limit(optimiser->arena, node);
    if (node->kind != NODE_JOIN || node->join == JOIN_FULL)
        return node;
    Node **right = &node->inputs.items[1];
    while ((*right)->kind == NODE_MAP || (*right)->kind == NODE_FILTER)
        right = &(*right)->inputs.items[0];
    if (property_is_total(*right) && (*right)->aggregates.count)
        rewrite_total(optimiser->arena, node, right);
    return node;
}

void pass_as_of_subqueries(Optimiser *optimiser)
{
    optimiser_rewrite(optimiser, rewrite_subquery);
}

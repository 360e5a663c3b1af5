/* Binds a call of an aggregate, with its DISTINCT, ORDER BY, FILTER and OVER. */
#include "engine/sql/bind/aggregate.h"

/* The row after `row` in all the tables, or the first if it is NULL; NULL after the last. */
static const Aggregate *next_row(const Aggregate *row, size_t *table)
{
    static const Aggregate *const TABLES[] = {AGGREGATES, NESTED_AGGREGATES};
    if (row && row[1].names)
        return row + 1;
    *table += row != NULL;
    return *table < G_N_ELEMENTS(TABLES) ? TABLES[*table] : NULL;
}

bool aggregate_exists(const char *name)
{
    size_t table = 0;
    for (const Aggregate *row = NULL; (row = next_row(row, &table));)
        if (name_among(name, row->names))
            return true;
    return false;
}

void aggregate_add_names(Arena *arena, NameList *names)
{
    size_t table = 0;
    for (const Aggregate *row = NULL; (row = next_row(row, &table));)
        names_add_words(arena, names, row->names);
}

Expr *aggregation_filtered(const Aggregation *aggregation, Expr *value)
{
    bool is_filtered = value->kind == EXPR_CASE && value->args.count == 3 &&
                       value->args.items[0] == aggregation->filter &&
                       is_null_constant(value->args.items[2]);
    return aggregation->filter && !is_filtered
               ? make_if(aggregation->site, aggregation->filter, value, NULL)
               : value;
}

static Type result_type(AggregateKind kind, ExprList args)
{
    if (kind == AGGREGATE_COUNT)
        return TYPE(INTEGER);
    g_assert(args.count > 0);
    return kind == AGGREGATE_SUM && args.items[0]->type.kind == TYPE_INTEGER ? DECIMAL(0)
                                                                             : args.items[0]->type;
}

static _Noreturn void refuse_distinct(const Aggregation *aggregation)
{
    Site site = aggregation->site;
    bind_unsupported(
        site,
        arena_printf(site.binder->arena, "%s(DISTINCT ...) over this frame", aggregation->name),
        "count, sum, avg, string_agg and array_agg take DISTINCT over any frame; the others need "
        "one that starts at UNBOUNDED PRECEDING, and has neither ROWS nor EXCLUDE");
}

static Expr *add_window_part(const Aggregation *aggregation, AggregateCall call, Type type)
{
    WindowCall window = {.kind = WINDOW_AGGREGATE, .aggregate = call.kind, .args = call.args};
    if (call.kind == AGGREGATE_CONCAT)
        window.kind = WINDOW_CONCAT;
    else if (call.distinct && call.kind == AGGREGATE_SUM)
        window.kind = WINDOW_SUM_DISTINCT;
    else if (call.distinct && call.kind == AGGREGATE_COUNT)
        window.kind = WINDOW_COUNT_DISTINCT;
    else if (call.distinct)
        refuse_distinct(aggregation);
    if (window.kind == WINDOW_COUNT_DISTINCT)
        ARRAY_EACH (arg, window.args)
            *arg = comparison_key(aggregation->site, *arg);
    return window_add(aggregation->site, aggregation->chain, *aggregation->window, window, type);
}

static Expr *add_part(const Aggregation *aggregation, AggregateKind kind, ExprList args)
{
    Site site = aggregation->site;
    Arena *arena = site.binder->arena;
    AggregateCall call = {.kind = kind, .place = site.place};
    call.distinct = aggregation->distinct && kind != AGGREGATE_MIN && kind != AGGREGATE_MAX;
    if (args.count == 0 && aggregation->filter)
        ARRAY_PUSH(arena, call.args, aggregation_filtered(aggregation, make_integer(site, 1)));
    for (int i = 0; i < args.count; i++) {
        Expr *arg = settle(site, args.items[i]);
        ARRAY_PUSH(arena, call.args,
                   kind == AGGREGATE_CONCAT && i == 1 && arg->args.count == 0
                       ? arg
                       : aggregation_filtered(aggregation, arg));
        bind_charge(site, call.args.items[i]->size);
    }
    Type type = result_type(kind, call.args);
    if (aggregation->window)
        return add_window_part(aggregation, call, type);

    AggregateList *calls = &aggregation->select->aggregate->aggregates;
    bind_charge_search(site, calls->count);
    ARRAY_EACH (other, *calls)
        if (other->kind == kind && other->distinct == call.distinct &&
            exprs_equal(other->args, call.args))
            return make_column(site, other->result);
    call.result = column_new(arena, aggregation->name, type);
    ARRAY_PUSH(arena, *calls, call);
    return make_column(site, call.result);
}

Expr *aggregation_part(const Aggregation *aggregation, AggregateKind kind, ExprList args)
{
    Expr *result = add_part(aggregation, kind, args);
    bool picks_value = kind >= AGGREGATE_MIN && kind <= AGGREGATE_ARG_MAX;
    return picks_value || kind == AGGREGATE_SUM ? expr_inherit(result, args.items[0]) : result;
}

Expr *aggregation_helper(const Aggregation *aggregation, ExprList keys, SortKeyList order,
                         WindowCall call)
{
    Window group = {.order = order};
    for (int i = 0; aggregation->window && i < aggregation->window->partition.count; i++)
        ARRAY_PUSH(aggregation->site.binder->arena, group.partition,
                   aggregation->window->partition.items[i]);
    ARRAY_EACH (key, keys)
        ARRAY_PUSH(aggregation->site.binder->arena, group.partition, *key);
    return window_add(aggregation->site, aggregation->chain, group, call, TYPE(INTEGER));
}

bool aggregation_has_moving_frame(const Aggregation *aggregation)
{
    const Window *window = aggregation->window;
    return window && (window->start.kind != BOUND_UNBOUNDED ||
                      window->end.kind != BOUND_UNBOUNDED || window->exclusion != EXCLUDE_NONE);
}

/* Whether each frame is a prefix of the partition that ends with a group of peers. */
static bool frames_are_prefixes(const Window *window)
{
    return window->start.kind == BOUND_UNBOUNDED && window->end.kind != BOUND_ROWS &&
           window->exclusion == EXCLUDE_NONE;
}

/* Turns DISTINCT into a filter that keeps the first row of each value. That serves a frame too, if
 * it starts with the partition and ends with a group of peers. */
static void filter_first_of_each(Aggregation *aggregation, ExprList values)
{
    Site site = aggregation->site;
    const Window *window = aggregation->window;
    if (window && !frames_are_prefixes(window))
        refuse_distinct(aggregation);
    ExprList keys = {0};
    ARRAY_EACH (value, values)
        ARRAY_PUSH(site.binder->arena, keys,
                   aggregation_filtered(aggregation, settle(site, *value)));
    if (aggregation->filter)
        ARRAY_PUSH(site.binder->arena, keys, aggregation->filter);
    Expr *number =
        aggregation_helper(aggregation, keys, window ? window->order : aggregation->order,
                           (WindowCall){.kind = WINDOW_ROW_NUMBER});
    Expr *first = compare(site, EXPR_EQUAL, number, make_integer(site, 1));
    aggregation->filter = aggregation->filter
                              ? make_junction(site, EXPR_AND, EXPRS(aggregation->filter, first))
                              : first;
    aggregation->distinct = false;
}

/* Whether the aggregate's own parts apply DISTINCT, in place of filter_first_of_each. The precise
 * sum of quotients has two parts, which are not distinct where the quotients are. */
static bool leaves_distinct_to(const Aggregate *row, const Aggregation *aggregation)
{
    const Window *window = aggregation->window;
    if (!window)
        return row->of_one_value &&
               !(*row->parameters == 'n' && aggregation->args.items[0]->rational);
    return !frames_are_prefixes(window) && (row->of_one_value || row->collects_frames);
}

static const Aggregate *choose_row(const Aggregation *aggregation, bool within_group)
{
    Site site = aggregation->site;
    const Aggregate *best = NULL;
    const char *usage = NULL;
    int least = 0;
    size_t table = 0;
    for (const Aggregate *row = NULL; (row = next_row(row, &table));) {
        if (!name_among(aggregation->name, row->names))
            continue;
        if (within_group && !row->within_group)
            bind_fail(site, NULL, "%s takes no WITHIN GROUP", aggregation->name);
        int cost = parameters_cost(site, row->parameters, aggregation->args);
        if (cost >= 0 && (!best || cost < least)) {
            best = row;
            least = cost;
        }
        usage =
            parameters_usage(site.binder->arena, usage, aggregation->name, row->parameters, false);
    }
    if (!best)
        parameters_fail(site, aggregation->name, aggregation->args, usage);
    return best;
}

static void bind_inputs(const Scope *scope, const PgQuery__FuncCall *syntax,
                        Aggregation *aggregation)
{
    aggregation->order = bind_sort_keys(scope, syntax->agg_order, syntax->n_agg_order);
    if (syntax->agg_within_group && !name_among(aggregation->name, "listagg string_agg")) {
        if (aggregation->order.count != 1)
            bind_fail(aggregation->site, NULL, "WITHIN GROUP must order by one value");
        ARRAY_PUSH(scope->binder->arena, aggregation->args, aggregation->order.items[0].expr);
    }
    bool counts_rows = syntax->n_args == 1 && syntax->args[0]->node_case == SYNTAX(ROW_EXPR) &&
                       names_match(aggregation->name, "count");
    ExprList args = counts_rows ? bind_row(scope, syntax->args[0])
                                : bind_arguments(scope, aggregation->name, syntax);
    ARRAY_EACH (arg, args)
        ARRAY_PUSH(scope->binder->arena, aggregation->args, *arg);
    if (syntax->agg_filter)
        aggregation->filter =
            as_condition(aggregation->site, bind_expr(scope, syntax->agg_filter), "FILTER");
}

/* An aggregate belongs to the innermost query whose columns it reads. */
static void bind_over_groups(const Scope *scope, const PgQuery__FuncCall *syntax,
                             Aggregation *aggregation)
{
    NodeList joins = {0};
    Scope inner = scope_clause(scope, "another aggregate", &joins);
    int64_t began = scope->binder->work;
    bind_inputs(&inner, syntax, aggregation);
    const Scope *owner = scope;
    while (owner && !(owner->select && owner->select->last_read > began))
        owner = owner->outer;
    owner = owner ? owner : scope;
    if (!owner->allows_aggregates)
        bind_fail(aggregation->site,
                  name_among(owner->clause, "where") ? "HAVING filters groups" : NULL,
                  "an aggregate cannot stand in %s", owner->clause);
    Select *select = owner->select;
    g_assert(select);
    ARRAY_EACH (join, joins)
        ARRAY_PUSH(scope->binder->arena, select->below, *join);
    select->is_grouped = true;

    aggregation->select = select;
    aggregation->chain = &select->helpers;
}

Expr *bind_aggregate(const Scope *scope, const char *name, const PgQuery__FuncCall *syntax)
{
    Site site = site_at(scope, syntax->location);
    Aggregation aggregation = {.site = site, .name = name, .distinct = syntax->agg_distinct};
    Window window;
    if (syntax->over) {
        Scope inner = scope_of_window(scope, site);
        bind_inputs(&inner, syntax, &aggregation);
        window = bind_window(&inner, syntax->over);
        aggregation.window = &window;
        aggregation.chain = scope->chain;
    } else {
        bind_over_groups(scope, syntax, &aggregation);
    }
    /* count((a, b)) counts rows, NULLs and all. */
    ExprList values = aggregation.args;
    bool counts_rows = syntax->n_args == 1 && syntax->args[0]->node_case == SYNTAX(ROW_EXPR) &&
                       names_match(name, "count");
    if (counts_rows)
        aggregation.args = (ExprList){0};
    const Aggregate *row = choose_row(&aggregation, syntax->agg_within_group);
    aggregation.args = parameters_convert(site, row->parameters, aggregation.args);
    if (aggregation.distinct && !leaves_distinct_to(row, &aggregation))
        filter_first_of_each(&aggregation, values);
    if (*row->parameters == 'a' && values.count > 0 && values.items[0]->type.kind == TYPE_NULL &&
        !names_match(name, "count") && !row->keeps_nulls)
        return values.items[0];
    return row->build(&aggregation, row->variant);
}

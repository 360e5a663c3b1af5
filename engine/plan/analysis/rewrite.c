/* Substitutes in expressions, and builds, copies, renames and shares nodes. */
#include "engine/plan/analysis/rewrite.h"

#include "engine/plan/analysis/property.h"

Column *rewrite_twin(Arena *arena, const Column *column)
{
    return arena_copy(arena, column, sizeof *column);
}

/* A new column to hold the values of `expr`. */
static Column *column_for(Arena *arena, const Expr *expr)
{
    return expr->kind == EXPR_COLUMN ? rewrite_twin(arena, expr->column)
                                     : column_new(arena, "key", expr->type);
}

Expr *rewrite_substitute(Arena *arena, Expr *expr, const IdentityMap *definitions)
{
    if (expr->kind == EXPR_COLUMN) {
        Expr *definition = identity_get(definitions, expr->column);
        return definition ? definition : expr;
    }
    Expr **args = NULL;
    for (int i = 0; i < expr->args.count; i++) {
        Expr *arg = rewrite_substitute(arena, expr->args.items[i], definitions);
        if (!args && arg != expr->args.items[i])
            args = rewrite_concat(arena, expr->args, (ExprList){0}).items;
        if (args)
            args[i] = arg;
    }
    return args ? expr_with_args(arena, expr, args) : expr;
}

typedef struct {
    Arena *arena;
    const IdentityMap *definitions;
} Substitution;

static bool substitute_slot(Expr **slot, void *context)
{
    Substitution *substitution = context;
    *slot = rewrite_substitute(substitution->arena, *slot, substitution->definitions);
    return false;
}

void rewrite_substitute_node(Arena *arena, Node *node, const IdentityMap *definitions)
{
    rewrite_visit(node, substitute_slot, &(Substitution){arena, definitions});
}

void rewrite_substitute_tree(Arena *arena, Node *node, const IdentityMap *definitions)
{
    rewrite_substitute_node(arena, node, definitions);
    ARRAY_EACH (input, node->inputs)
        rewrite_substitute_tree(arena, *input, definitions);
}

IdentityMap rewrite_definitions(Arena *arena, const Node *node)
{
    IdentityMap definitions = {0};
    for (int i = 0; i < node->columns.count; i++)
        identity_put(arena, &definitions, node->columns.items[i], node->exprs.items[i]);
    return definitions;
}

IdentityMap rewrite_renaming(Arena *arena, ColumnList from, ColumnList to)
{
    IdentityMap definitions = {0};
    g_assert(from.count == to.count);
    for (int i = 0; i < from.count; i++)
        identity_put(arena, &definitions, from.items[i], expr_column(arena, to.items[i]));
    return definitions;
}

double rewrite_growth(const Node *map)
{
    int largest = 1;
    ARRAY_EACH (expr, map->exprs)
        largest = MAX(largest, (*expr)->size);
    return largest;
}

static bool visit_list(ExprList list, ExprVisit *visit, void *context)
{
    ARRAY_EACH (slot, list)
        if (visit(slot, context))
            return true;
    return false;
}

static bool visit_bound(FrameBound *bound, ExprVisit *visit, void *context)
{
    return bound->kind == BOUND_VALUE && visit(&bound->value, context);
}

bool rewrite_visit(const Node *node, ExprVisit *visit, void *context)
{
    if (visit_list(node->exprs, visit, context) || visit_list(node->conditions, visit, context))
        return true;
    ARRAY_EACH (call, node->aggregates)
        if (visit_list(call->args, visit, context))
            return true;
    ARRAY_EACH (call, node->windows)
        if (visit_list(call->args, visit, context) || visit_bound(&call->start, visit, context) ||
            visit_bound(&call->end, visit, context))
            return true;
    ARRAY_EACH (key, node->order)
        if (visit(&key->expr, context))
            return true;
    return false;
}

Expr *rewrite_with_arg(Arena *arena, const Expr *expr, int index, Expr *arg)
{
    ExprList args = rewrite_concat(arena, expr->args, (ExprList){0});
    args.items[index] = arg;
    return expr_with_args(arena, expr, args.items);
}

Expr *rewrite_compare(Arena *arena, ExprKind kind, Expr *a, Expr *b)
{
    return EXPR_NEW(arena, kind, REWRITE_BOOLEAN, a->place, a, b);
}

Expr *rewrite_not(Arena *arena, Expr *condition)
{
    return EXPR_NEW(arena, EXPR_NOT, REWRITE_BOOLEAN, condition->place, condition);
}

Expr *rewrite_is_null(Arena *arena, Expr *value)
{
    return EXPR_NEW(arena, EXPR_IS_NULL, REWRITE_BOOLEAN, value->place, value);
}

Expr *rewrite_is_not_null(Arena *arena, Expr *value)
{
    return rewrite_not(arena, rewrite_is_null(arena, value));
}

Expr *rewrite_is_true(Arena *arena, Expr *condition)
{
    return rewrite_compare(arena, EXPR_COALESCE, condition, expr_boolean(arena, false));
}

Expr *rewrite_only_if(Arena *arena, Expr *condition, Expr *value)
{
    return EXPR_NEW(arena, EXPR_CASE, value->type, value->place, condition, value,
                    expr_null(arena, value->type));
}

/* `expr` with NULL in place of its calls' failures; or NULL, if that could make it false. */
static Expr *leniently(Arena *arena, Expr *expr)
{
    if (!property_can_fail(expr))
        return expr;
    if (expr->kind == EXPR_IS_NULL || expr->kind == EXPR_NOT_DISTINCT || expr->kind == EXPR_CASE ||
        expr->kind == EXPR_COALESCE || expr->kind == EXPR_MACRO || expr_is_loop(expr))
        return NULL;
    ExprList args = {0};
    ARRAY_EACH (arg, expr->args) {
        Expr *lenient = leniently(arena, *arg);
        if (!lenient)
            return NULL;
        ARRAY_PUSH(arena, args, lenient);
    }
    Expr *copy = expr_with_args(arena, expr, args.items);
    copy->lenient = expr->kind == EXPR_CALL;
    return property_can_fail(copy) ? NULL : copy;
}

Expr *rewrite_weakened(Arena *arena, Expr *condition)
{
    Expr *lenient = condition->size <= REWRITE_MAX_SIZE ? leniently(arena, condition) : NULL;
    if (!lenient || lenient == condition)
        return lenient;
    return rewrite_compare(arena, EXPR_COALESCE, lenient, expr_boolean(arena, true));
}

Expr *rewrite_connect(Arena *arena, ExprKind kind, ExprList terms)
{
    if (terms.count == 0)
        return expr_boolean(arena, kind == EXPR_AND);
    if (terms.count == 1)
        return terms.items[0];
    return expr_new(arena, kind, REWRITE_BOOLEAN, terms.items[0]->place, terms.count, terms.items);
}

void rewrite_add_operands(Arena *arena, ExprKind kind, Expr *expr, ExprList *terms)
{
    if (expr->kind != kind) {
        ARRAY_PUSH(arena, *terms, expr);
        return;
    }
    ARRAY_EACH (arg, expr->args)
        rewrite_add_operands(arena, kind, *arg, terms);
}

ExprList rewrite_as_exprs(Arena *arena, ColumnList columns)
{
    ExprList exprs = {0};
    ARRAY_EACH (column, columns)
        ARRAY_PUSH(arena, exprs, expr_column(arena, *column));
    return exprs;
}

ExprList rewrite_match(Arena *arena, ColumnList left, ColumnList right)
{
    ExprList matches = {0};
    for (int i = 0; i < left.count && i < right.count; i++)
        ARRAY_PUSH(arena, matches,
                   rewrite_compare(arena, EXPR_NOT_DISTINCT, expr_column(arena, left.items[i]),
                                   expr_column(arena, right.items[i])));
    return matches;
}

/* Appends the items of one array to another of its kind. */
#define APPEND_ALL(arena, to, from)                                                                \
    ARRAY_EACH (appended, from)                                                                    \
    ARRAY_PUSH(arena, to, *appended)

ExprList rewrite_concat(Arena *arena, ExprList first, ExprList second)
{
    ExprList both = {0};
    APPEND_ALL(arena, both, first);
    APPEND_ALL(arena, both, second);
    return both;
}

static ExprList copy_exprs(Arena *arena, ExprList exprs)
{
    return rewrite_concat(arena, exprs, (ExprList){0});
}

ColumnList rewrite_copy_columns(Arena *arena, ColumnList columns)
{
    ColumnList copy = {0};
    APPEND_ALL(arena, copy, columns);
    return copy;
}

Node *rewrite_filter(Arena *arena, Node *input, ExprList conditions)
{
    if (conditions.count == 0)
        return input;
    Node *filter = node_new(arena, NODE_FILTER, input, NULL);
    filter->conditions = copy_exprs(arena, conditions);
    return filter;
}

Node *rewrite_map(Arena *arena, Node *input, ColumnList columns, ExprList exprs)
{
    if (columns.count == 0)
        return input;
    Node *map = node_new(arena, NODE_MAP, input, NULL);
    map->columns = rewrite_copy_columns(arena, columns);
    map->exprs = copy_exprs(arena, exprs);
    return map;
}

Node *rewrite_one_row(Arena *arena)
{
    Node *row = node_new(arena, NODE_VALUES, NULL, NULL);
    row->row_count = 1;
    return row;
}

Node *rewrite_nulls(Arena *arena, Node *input, ColumnList columns)
{
    Node *map = node_new(arena, NODE_MAP, input, NULL);
    ARRAY_EACH (column, columns) {
        (*column)->origin = NULL;
        rewrite_define(arena, map, *column, expr_null(arena, (*column)->type));
    }
    return map;
}

Node *rewrite_join(Arena *arena, JoinKind kind, Node *left, Node *right, ExprList conditions)
{
    Node *join = node_new(arena, NODE_JOIN, left, right);
    join->join = kind;
    join->conditions = copy_exprs(arena, conditions);
    return join;
}

void rewrite_define(Arena *arena, Node *node, Column *column, Expr *expr)
{
    ARRAY_PUSH(arena, node->columns, column);
    ARRAY_PUSH(arena, node->exprs, expr);
}

Column *rewrite_group_by(Arena *arena, Node *aggregate, Expr *expr)
{
    for (int i = 0; i < aggregate->exprs.count; i++)
        if (expr_equal(aggregate->exprs.items[i], expr))
            return aggregate->columns.items[i];
    Column *key = column_for(arena, expr);
    rewrite_define(arena, aggregate, key, expr);
    return key;
}

Node *rewrite_number_rows(Arena *arena, Node *input, ExprList partition, SortKeyList order)
{
    Node *window = node_new(arena, NODE_WINDOW, input, NULL);
    window->exprs = copy_exprs(arena, partition);
    APPEND_ALL(arena, window->order, order);
    Column *number = column_new(arena, "row_number", REWRITE_INTEGER);
    ARRAY_PUSH(arena, window->windows, (WindowCall){.kind = WINDOW_ROW_NUMBER, .result = number});
    return window;
}

Node *rewrite_limit_each(Arena *arena, const Node *limit, ExprList partition)
{
    Node *input = limit->inputs.items[0];
    SortKeyList order = property_sort_keys(input);
    Node *window = rewrite_number_rows(arena, input, partition, order);
    Expr *number = expr_column(arena, window->windows.items[0].result);
    ExprList bounds = {0};
    int64_t last;
    if (limit->offset > 0)
        ARRAY_PUSH(
            arena, bounds,
            rewrite_compare(arena, EXPR_GREATER, number, expr_integer(arena, limit->offset)));
    if (limit->limit >= 0 && !__builtin_add_overflow(limit->offset, limit->limit, &last))
        ARRAY_PUSH(arena, bounds,
                   rewrite_compare(arena, EXPR_LESS_EQUAL, number, expr_integer(arena, last)));
    Node *kept = rewrite_filter(arena, window, bounds);
    if (order.count == 0)
        return kept;
    Node *sort = node_new(arena, NODE_SORT, kept, NULL);
    APPEND_ALL(arena, sort->order, order);
    return sort;
}

Node *rewrite_restore_counts(Arena *arena, Node *aggregate, Node *input)
{
    Node *map = node_new(arena, NODE_MAP, input, NULL);
    ARRAY_EACH (call, aggregate->aggregates) {
        Column *result = call->result;
        call->result = rewrite_twin(arena, result);
        Expr *value = expr_column(arena, call->result);
        if (call->kind == AGGREGATE_COUNT)
            value = EXPR_NEW(arena, EXPR_COALESCE, result->type, call->place, value,
                             expr_integer(arena, 0));
        rewrite_define(arena, map, result, value);
    }
    return map;
}

static void copy_calls(Arena *arena, const Node *node, Node *copy)
{
    copy->aggregates = (AggregateList){0};
    copy->windows = (WindowList){0};
    APPEND_ALL(arena, copy->aggregates, node->aggregates);
    APPEND_ALL(arena, copy->windows, node->windows);
    ARRAY_EACH (call, copy->aggregates)
        call->args = copy_exprs(arena, call->args);
    ARRAY_EACH (call, copy->windows)
        call->args = copy_exprs(arena, call->args);
}

Node *rewrite_copy(Arena *arena, const Node *node)
{
    Node *copy = arena_copy(arena, node, sizeof *node);
    copy->inputs = (NodeList){0};
    copy->order = (SortKeyList){0};
    APPEND_ALL(arena, copy->inputs, node->inputs);
    APPEND_ALL(arena, copy->order, node->order);
    copy->columns = rewrite_copy_columns(arena, node->columns);
    copy->exprs = copy_exprs(arena, node->exprs);
    copy->conditions = copy_exprs(arena, node->conditions);
    copy_calls(arena, node, copy);
    if (node->kind == NODE_UNION_ALL) {
        copy->sources = ARENA_ARRAY(arena, ColumnList, node->inputs.count);
        for (int i = 0; i < node->inputs.count; i++)
            copy->sources[i] = rewrite_copy_columns(arena, node->sources[i]);
    }
    return copy;
}

Node *rewrite_without_maps(Arena *arena, const Node *node)
{
    Node *copy = rewrite_copy(arena, node), *input = node->inputs.items[0];
    for (double growth = 1; input->kind == NODE_MAP; input = input->inputs.items[0]) {
        growth *= rewrite_growth(input);
        if (growth > REWRITE_MAX_SIZE)
            break;
        IdentityMap definitions = rewrite_definitions(arena, input);
        rewrite_substitute_node(arena, copy, &definitions);
    }
    copy->inputs = (NodeList){0};
    ARRAY_PUSH(arena, copy->inputs, input);
    return copy;
}

static void rename_column(Column **column, const IdentityMap *renaming)
{
    const Expr *renamed = identity_get(renaming, *column);
    if (renamed)
        *column = renamed->column;
}

static void rename_definitions(Node *node, const IdentityMap *renaming)
{
    ARRAY_EACH (column, node->columns)
        rename_column(column, renaming);
    ARRAY_EACH (call, node->aggregates)
        rename_column(&call->result, renaming);
    ARRAY_EACH (call, node->windows)
        rename_column(&call->result, renaming);
    rename_column(&node->mark, renaming);
    for (int i = 0; i < node_passed_inputs(node); i++)
        rename_definitions(node->inputs.items[i], renaming);
}

ColumnList rewrite_rename(Arena *arena, Node *node)
{
    ColumnList columns = node_columns(arena, node), twins = {0};
    ARRAY_EACH (column, columns)
        ARRAY_PUSH(arena, twins, rewrite_twin(arena, *column));
    IdentityMap renaming = rewrite_renaming(arena, columns, twins);
    rename_definitions(node, &renaming);
    rewrite_substitute_tree(arena, node, &renaming);
    return twins;
}

Node *rewrite_share(Arena *arena, Node *node, const char *name)
{
    Node *reader = node_new(arena, NODE_SHARED, NULL, NULL);
    reader->columns = node_columns(arena, node);
    reader->estimated_rows = node->estimated_rows;
    reader->shared = ARENA_NEW(arena, SharedPlan);
    *reader->shared =
        (SharedPlan){.name = name, .root = node, .columns = rewrite_rename(arena, node)};
    return reader;
}

Node *rewrite_read(Arena *arena, SharedPlan *shared)
{
    Node *reader = node_new(arena, NODE_SHARED, NULL, NULL);
    reader->shared = shared;
    reader->estimated_rows = shared->root->estimated_rows;
    ARRAY_EACH (column, shared->columns)
        ARRAY_PUSH(arena, reader->columns, rewrite_twin(arena, *column));
    return reader;
}

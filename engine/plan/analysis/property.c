/* Proves which columns are offered and read, what can fail, which conditions reject NULLs, which
 * keys are unique, and where row order matters. */
#include "engine/plan/analysis/property.h"

#include "engine/plan/analysis/bounds.h"
#include "engine/plan/analysis/rewrite.h"

Node *property_below_row_nodes(const Node *node)
{
    while (node->kind == NODE_MAP || node->kind == NODE_FILTER)
        node = node->inputs.items[0];
    return (Node *)node;
}

bool property_reads(const Expr *expr, const IdentityMap *columns)
{
    if (expr->kind == EXPR_COLUMN)
        return identity_get(columns, expr->column);
    ARRAY_EACH (arg, expr->args)
        if (property_reads(*arg, columns))
            return true;
    return false;
}

bool property_reads_only(const Expr *expr, const IdentityMap *columns)
{
    if (expr->kind == EXPR_COLUMN)
        return identity_get(columns, expr->column);
    ARRAY_EACH (arg, expr->args)
        if (!property_reads_only(*arg, columns))
            return false;
    return true;
}

static bool slot_reads(Expr **slot, void *columns)
{
    return property_reads(*slot, columns);
}

bool property_node_reads(const Node *node, const IdentityMap *columns)
{
    return rewrite_visit(node, slot_reads, (void *)columns);
}

bool property_tree_reads(const Node *node, const IdentityMap *columns)
{
    if (property_node_reads(node, columns))
        return true;
    ARRAY_EACH (input, node->inputs)
        if (property_tree_reads(*input, columns))
            return true;
    return false;
}

typedef bool ColumnTest(const Column *column, const void *context);

static bool offers_such(const Node *node, ColumnTest *test, const void *context)
{
    ARRAY_EACH (column, node->columns)
        if (test(*column, context))
            return true;
    ARRAY_EACH (call, node->aggregates)
        if (test(call->result, context))
            return true;
    ARRAY_EACH (call, node->windows)
        if (test(call->result, context))
            return true;
    if (node->mark && test(node->mark, context))
        return true;
    for (int i = node_passed_inputs(node) - 1; i >= 0; i--)
        if (offers_such(node->inputs.items[i], test, context))
            return true;
    return false;
}

static bool is_same(const Column *column, const void *other)
{
    return column == other;
}

static bool is_member(const Column *column, const void *columns)
{
    return identity_get(columns, column);
}

bool property_offers(const Node *node, const Column *column)
{
    return offers_such(node, is_same, column);
}

bool property_offers_any(const Node *node, const IdentityMap *columns)
{
    return offers_such(node, is_member, columns);
}

bool property_is_local(const Node *node, const Expr *expr)
{
    if (expr->kind == EXPR_COLUMN) {
        for (int i = node->inputs.count - 1; i >= 0; i--)
            if (property_offers(node->inputs.items[i], expr->column))
                return true;
        return false;
    }
    ARRAY_EACH (arg, expr->args)
        if (!property_is_local(node, *arg))
            return false;
    return true;
}

typedef struct {
    Arena *arena;
    IdentityMap seen;
    ColumnList free;
} FreeColumns;

static bool note_free(Expr **slot, void *context)
{
    FreeColumns *search = context;
    Column *column = (*slot)->column;
    if ((*slot)->kind == EXPR_COLUMN && !identity_get(&search->seen, column)) {
        identity_add(search->arena, &search->seen, column);
        ARRAY_PUSH(search->arena, search->free, column);
    }
    ARRAY_EACH (arg, (*slot)->args)
        note_free(arg, search);
    return false;
}

/* Inputs come first, left before right, so a column is seen where it is defined before it is read.
 */
static void find_free(FreeColumns *search, const Node *node)
{
    ARRAY_EACH (input, node->inputs)
        find_free(search, *input);
    rewrite_visit(node, note_free, search);
    ColumnList own = {0};
    node_add_own_columns(search->arena, node, &own);
    ARRAY_EACH (column, own)
        identity_add(search->arena, &search->seen, *column);
}

ColumnList property_free_columns(Arena *arena, const Node *node)
{
    FreeColumns search = {.arena = arena};
    find_free(&search, node);
    return search.free;
}

ColumnList property_outer_columns(Arena *arena, const Node *join)
{
    ColumnList free = property_free_columns(arena, join->inputs.items[1]), outer = {0};
    ARRAY_EACH (column, free)
        if (property_offers(join->inputs.items[0], *column))
            ARRAY_PUSH(arena, outer, *column);
    return outer;
}

bool property_is_key(const Expr *condition, const IdentityMap *columns, Expr **inside,
                     Expr **outside)
{
    if (condition->kind != EXPR_EQUAL && condition->kind != EXPR_NOT_DISTINCT)
        return false;
    bool second = property_reads(condition->args.items[1], columns);
    *inside = condition->args.items[second];
    *outside = condition->args.items[!second];
    return property_reads(*inside, columns) && property_reads_only(*inside, columns) &&
           !property_reads(*outside, columns);
}

bool property_can_fail(const Expr *expr)
{
    return bounds_of_expr(expr, NULL, NULL).can_fail;
}

static bool is_small(const Expr *integer)
{
    enum { LIMIT = 1 << 16 };
    Range range = bounds_of_expr(integer, NULL, NULL).exact;
    return range.min > -LIMIT && range.max < LIMIT;
}

/* For an expression that can fail, perhaps only in an argument. */
static Failure own_failure(const Expr *expr)
{
    Expr **args = expr->args.items;
    switch (expr->kind) {
    case EXPR_ADD:
    case EXPR_SUBTRACT:
        return expr->type.kind == TYPE_INTEGER && (is_small(args[0]) || is_small(args[1]))
                   ? FAILURE_AT_LIMITS
                   : FAILURE_OVERFLOW;
    case EXPR_DIVIDE:
    case EXPR_REMAINDER:
    case EXPR_MACRO:
        return FAILURE_REJECTION;
    case EXPR_CALL:
        return expr->args.count > 0 && type_widenings(TYPE_TIMESTAMP, args[0]->type.kind) < 0
                   ? FAILURE_REJECTION
                   : FAILURE_OVERFLOW;
    case EXPR_EQUAL ... EXPR_COALESCE:
        return FAILURE_NONE;
    default:
        return FAILURE_OVERFLOW;
    }
}

Failure property_failure(const Expr *expr)
{
    if (!property_can_fail(expr))
        return FAILURE_NONE;
    Failure worst = own_failure(expr);
    for (int i = 0; worst < FAILURE_REJECTION && i < expr->args.count; i++) {
        Failure failure = property_failure(expr->args.items[i]);
        worst = MAX(worst, failure);
    }
    return worst;
}

static bool slot_can_fail(Expr **slot, G_GNUC_UNUSED void *context)
{
    return property_can_fail(*slot);
}

bool property_node_can_fail(const Node *node)
{
    return (node->kind == NODE_JOIN && node->join == JOIN_SINGLE) ||
           rewrite_visit(node, slot_can_fail, NULL);
}

typedef bool NullTest(const Expr *expr, const IdentityMap *columns);

static int count_args(const Expr *expr, NullTest *test, const IdentityMap *columns)
{
    int count = 0;
    ARRAY_EACH (arg, expr->args)
        count += test(*arg, columns);
    return count;
}

/* Whether `test` holds for every result of a CASE that can be reached. */
static bool holds_for_results(const Expr *expr, NullTest *test, const IdentityMap *columns)
{
    Expr **args = expr->args.items;
    for (int i = 0; i + 1 < expr->args.count; i += 2)
        if (!test(args[i + 1], columns) && !property_rejects_nulls(args[i], columns))
            return false;
    return test(args[expr->args.count - 1], columns);
}

bool property_is_null_with(const Expr *expr, const IdentityMap *columns)
{
    switch (expr->kind) {
    case EXPR_COLUMN:
        return identity_get(columns, expr->column);
    case EXPR_CONSTANT:
        return expr->constant.null;
    case EXPR_NOT_DISTINCT:
    case EXPR_IS_NULL:
    case EXPR_MACRO:
        return false;
    case EXPR_AND:
    case EXPR_OR:
    case EXPR_COALESCE:
        return count_args(expr, property_is_null_with, columns) == expr->args.count;
    case EXPR_CASE:
        return holds_for_results(expr, property_is_null_with, columns);
    default:
        return count_args(expr, property_is_null_with, columns) > 0;
    }
}

bool property_rejects_nulls(const Expr *condition, const IdentityMap *columns)
{
    if (condition->kind == EXPR_AND)
        return count_args(condition, property_rejects_nulls, columns) > 0;
    if (condition->kind == EXPR_OR)
        return count_args(condition, property_rejects_nulls, columns) == condition->args.count;
    if (condition->kind == EXPR_NOT && condition->args.items[0]->kind == EXPR_IS_NULL)
        return property_is_null_with(condition->args.items[0]->args.items[0], columns);
    return property_is_null_with(condition, columns);
}

/* Shared plans form a DAG with exponentially many paths, so a proof follows only a few levels. */
enum { MAX_SHARED_DEPTH = 3 };

/* The columns of `node` that `conditions` equate with values from outside it. */
static ColumnList fixed_columns(Arena *arena, const Node *node, ExprList conditions)
{
    IdentityMap offered = identity_set(arena, node_columns(arena, node));
    ColumnList fixed = {0};
    Expr *inside, *outside;
    ARRAY_EACH (condition, conditions)
        if (property_is_key(*condition, &offered, &inside, &outside) && inside->kind == EXPR_COLUMN)
            ARRAY_PUSH(arena, fixed, inside->column);
    return fixed;
}

static bool is_unique(Arena *arena, const Node *node, ColumnList keys, int depth);

/* Whether a row of the other input matches at most one of this. */
static bool matches_once(Arena *arena, const Node *join, int input, int depth)
{
    const Node *node = join->inputs.items[input];
    return is_unique(arena, node, fixed_columns(arena, node, join->conditions), depth);
}

static bool join_is_unique(Arena *arena, const Node *join, ColumnList keys, int depth)
{
    if (join->join == JOIN_FULL)
        return false;
    /* Only one side is tried, which keeps the proof linear in the number of joins. */
    IdentityMap key_set = identity_set(arena, keys);
    int side = join->join == JOIN_INNER && !property_offers_any(join->inputs.items[0], &key_set) &&
               property_outer_columns(arena, join).count == 0;
    return is_unique(arena, join->inputs.items[side], keys, depth) &&
           (join->join >= JOIN_SINGLE || matches_once(arena, join, !side, depth));
}

static bool shared_is_unique(Arena *arena, const Node *reader, ColumnList keys, int depth)
{
    ColumnList inner = {0};
    for (int i = 0; i < reader->columns.count; i++)
        if (column_list_find(keys, reader->columns.items[i]) >= 0)
            ARRAY_PUSH(arena, inner, reader->shared->columns.items[i]);
    return depth < MAX_SHARED_DEPTH && is_unique(arena, reader->shared->root, inner, depth + 1);
}

static bool filter_is_unique(Arena *arena, const Node *filter, ColumnList keys, int depth)
{
    ColumnList fixed = fixed_columns(arena, filter, filter->conditions);
    ARRAY_EACH (key, keys)
        ARRAY_PUSH(arena, fixed, *key);
    return is_unique(arena, filter->inputs.items[0], fixed, depth);
}

static bool is_unique(Arena *arena, const Node *node, ColumnList keys, int depth)
{
    switch (node->kind) {
    case NODE_SCAN:
        ARRAY_EACH (key, keys)
            if (column_list_find(node->columns, *key) >= 0 && (*key)->origin->unique &&
                (*key)->origin->null_count <= 1)
                return true;
        return node->table->row_count <= 1;
    case NODE_VALUES:
        return node->row_count <= 1;
    case NODE_AGGREGATE:
        ARRAY_EACH (column, node->columns)
            if (column_list_find(keys, *column) < 0)
                return false;
        return true;
    case NODE_EXPAND:
        return column_list_find(keys, node->columns.items[0]) >= 0 &&
               is_unique(arena, node->inputs.items[0], keys, depth);
    case NODE_FILTER:
        return filter_is_unique(arena, node, keys, depth);
    case NODE_JOIN:
        return join_is_unique(arena, node, keys, depth);
    case NODE_SHARED:
        return shared_is_unique(arena, node, keys, depth);
    case NODE_UNION_ALL:
    case NODE_RECURSE:
    case NODE_WORKING:
        return false;
    default:
        return (node->kind == NODE_LIMIT && (node->limit == 0 || node->limit == 1)) ||
               is_unique(arena, node->inputs.items[0], keys, depth);
    }
}

bool property_is_unique(Arena *arena, const Node *node, ColumnList keys)
{
    return is_unique(arena, node, keys, 0);
}

bool property_matches_once(Arena *arena, const Node *join)
{
    return matches_once(arena, join, 1, 0);
}

bool property_is_many_to_many(Arena *arena, const Node *join)
{
    return !matches_once(arena, join, 0, 0) && !matches_once(arena, join, 1, 0);
}

enum { MAX_COPIED_NODES = 8 };

static bool has_call(Expr **slot, G_GNUC_UNUSED void *context)
{
    ARRAY_EACH (arg, (*slot)->args)
        if (has_call(arg, NULL))
            return true;
    return (*slot)->kind == EXPR_CALL;
}

bool property_is_cheap(const Node *node)
{
    for (int i = 0; i < MAX_COPIED_NODES; i++, node = node->inputs.items[0])
        if ((node->kind != NODE_MAP && node->kind != NODE_FILTER) ||
            rewrite_visit(node, has_call, NULL))
            return node->kind == NODE_SCAN;
    return false;
}

bool property_is_total(const Node *node)
{
    return node->kind == NODE_AGGREGATE && node->columns.count == 0;
}

bool property_has_one_row(const Node *node)
{
    if (node->kind == NODE_MAP || (node->kind == NODE_JOIN && node->join == JOIN_SINGLE))
        return property_has_one_row(node->inputs.items[0]);
    if (node->kind == NODE_SHARED)
        return property_has_one_row(node->shared->root);
    return property_is_total(node) || (node->kind == NODE_VALUES && node->row_count == 1);
}

bool property_shows_order(const Node *node, int input, bool shown)
{
    switch (node->kind) {
    case NODE_LIMIT:
        return true;
    case NODE_SORT:
        return false;
    case NODE_WINDOW:
        return node->order.count == 0;
    case NODE_AGGREGATE:
        ARRAY_EACH (call, node->aggregates)
            if (call->kind == AGGREGATE_CONCAT)
                return true;
        return false;
    case NODE_JOIN:
        return shown && input == 0;
    default:
        return shown;
    }
}

typedef enum { ORDER_NONE, ORDER_AS_READ, ORDER_SORTED } RowOrder;

static RowOrder row_order(const Node *node)
{
    switch (node->kind) {
    case NODE_SORT:
        return ORDER_SORTED;
    case NODE_SCAN:
    case NODE_VALUES:
    case NODE_UNION_ALL:
    case NODE_RECURSE:
    case NODE_WORKING:
        return ORDER_AS_READ;
    case NODE_AGGREGATE:
    case NODE_WINDOW:
        return ORDER_NONE;
    case NODE_SHARED:
        return row_order(node->shared->root);
    default: {
        /* Users do not see a subquery as a join, so they expect it to keep the file's order. */
        RowOrder order = row_order(node->inputs.items[0]);
        bool is_join = node->kind == NODE_JOIN && !node->is_subquery;
        return is_join && (order != ORDER_SORTED || node->join == JOIN_FULL) ? ORDER_NONE : order;
    }
    }
}

bool property_keeps_order(const Node *join)
{
    return row_order(join) != ORDER_NONE;
}

SortKeyList property_sort_keys(const Node *node)
{
    if (node->kind == NODE_SORT)
        return node->order;
    bool passes_order = node_passed_inputs(node) > 0 && node->kind != NODE_WINDOW &&
                        (node->kind != NODE_JOIN || node->is_subquery);
    return passes_order ? property_sort_keys(node->inputs.items[0]) : (SortKeyList){0};
}

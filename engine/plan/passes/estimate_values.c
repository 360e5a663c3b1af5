/* Estimates the distinct values and range of an expression, and from those the selectivity of
 * conditions. */
#include "engine/plan/passes/estimate.h"

#include "engine/plan/analysis/evaluate.h"

#include <math.h>

/* Default selectivities, for when the statistics say nothing. */
static const double UNKNOWN_SHARE = 0.1, UNKNOWN_BOUND_SHARE = 0.4, COMPUTED_EQUAL_SHARE = 0.02;
/* Lower limits for estimated selectivities. */
static const double LEAST_RANGE_SHARE = 0.03, LEAST_UNEQUAL_SHARE = 0.1;
/* If a smaller share of a range's values occur, outliers may have stretched it. */
static const double EVEN_DENSITY = 0.1;
/* A filter is analysed again for each use of a column above it, so huge conditions are skipped. */
enum { MAX_NARROWING_SIZE = 500 };

/* Where the estimates of columns come from. If `only` is set, it is used for every column. */
typedef struct {
    NodeList nodes;
    const ValueEstimate *only;
} ColumnSources;

static ValueEstimate value_in(ColumnSources scope, const Expr *expr);
static double share_of_all(ColumnSources scope, ExprList conditions, const Column *column);

static double clamp(double value, double least, double greatest)
{
    return fmin(fmax(value, least), greatest);
}

static double as_double(Type type, Datum datum)
{
    return type.kind == TYPE_DOUBLE ? datum.real : (double)datum.exact;
}

static ValueEstimate unknown_value(double rows)
{
    rows = fmax(rows, 1);
    return (ValueEstimate){.domain = rows, .distinct = rows, .source_rows = rows};
}

static ValueEstimate stored_value(const Table *table, const TableColumn *column)
{
    ValueEstimate value = unknown_value((double)table->row_count);
    value.domain = value.distinct = clamp((double)column->distinct, 1, value.source_rows);
    value.null_share = (double)column->null_count / value.source_rows;
    if (column->ptype.type.kind == TYPE_DOUBLE) {
        bool bounded = isfinite(column->real_max - column->real_min);
        value.min = bounded ? column->real_min : 0;
        value.max = bounded ? column->real_max : 0;
    } else if (type_is_exact(column->ptype.type)) {
        value.min = (double)column->ptype.range.min;
        value.max = (double)column->ptype.range.max;
        value.is_even = value.distinct >= EVEN_DENSITY * (value.max - value.min);
    }
    return value;
}

/* Counts and sums are assumed to range from zero to twice their mean. */
static ValueEstimate aggregated_value(const Node *aggregate, const AggregateCall *call)
{
    ValueEstimate value = unknown_value(aggregate->estimated_rows);
    double group_rows = aggregate->inputs.items[0]->estimated_rows / value.source_rows;
    if (call->kind == AGGREGATE_COUNT) {
        value.max = 2 * group_rows;
        value.domain = value.distinct = clamp(value.max, 1, value.domain);
    } else if (call->kind == AGGREGATE_SUM) {
        ValueEstimate term = estimate_value(aggregate->inputs, call->args.items[0]);
        value.max = term.min >= 0 ? group_rows * (term.min + term.max) : 0;
    } else if (call->kind == AGGREGATE_MIN || call->kind == AGGREGATE_MAX) {
        value.domain = estimate_value(aggregate->inputs, call->args.items[0]).domain;
        value.distinct = fmin(value.distinct, value.domain);
    }
    return value;
}

static bool find_value(const Node *node, const Column *column, ValueEstimate *value);

/* Arms are assumed to draw on the same values, unless each has one of its own, as a label is. */
static ValueEstimate united_value(const Node *node, int index)
{
    enum { MAX_SAMPLED_ARMS = 4 };
    ValueEstimate value = unknown_value(node->estimated_rows);
    for (int i = 0; i < MIN(node->inputs.count, MAX_SAMPLED_ARMS); i++) {
        ValueEstimate arm = value;
        find_value(node->inputs.items[i], node->sources[i].items[index], &arm);
        if (i == 0)
            value = arm;
        value.domain = fmax(value.domain, arm.domain);
        value.distinct = fmax(value.distinct, arm.distinct);
        value.source_rows = fmax(node->estimated_rows, value.source_rows);
        bool has_range = value.min < value.max && arm.min < arm.max;
        value.min = has_range ? fmin(value.min, arm.min) : 0;
        value.max = has_range ? fmax(value.max, arm.max) : 0;
        value.is_even &= arm.is_even;
    }
    if (node->inputs.count > MAX_SAMPLED_ARMS)
        value.min = value.max = 0;
    if (value.domain == 1)
        value.domain = value.distinct = node->inputs.count;
    return value;
}

static ValueEstimate defined_value(const Node *node, int index)
{
    ValueEstimate value = unknown_value(node->estimated_rows);
    if (node->kind == NODE_SCAN)
        return stored_value(node->table, node->columns.items[index]->origin);
    if (node->kind == NODE_SHARED)
        find_value(node->shared->root, node->shared->columns.items[index], &value);
    if (node->kind == NODE_MAP || node->kind == NODE_AGGREGATE)
        value = estimate_value(node->inputs, node->exprs.items[index]);
    if (node->kind == NODE_AGGREGATE)
        value.source_rows = fmax(node->estimated_rows, value.domain);
    if (node->kind == NODE_UNION_ALL)
        return united_value(node, index);
    return value;
}

static bool find_own_value(const Node *node, const Column *column, ValueEstimate *value)
{
    int index = column_list_find(node->columns, column);
    if (index >= 0) {
        *value = defined_value(node, index);
        return true;
    }
    ARRAY_EACH (call, node->aggregates) {
        if (call->result == column) {
            *value = aggregated_value(node, call);
            return true;
        }
    }
    ARRAY_EACH (call, node->windows) {
        if (call->result == column && call->kind <= WINDOW_DENSE_RANK) {
            /* Ranks start again in each partition. */
            *value = unknown_value(node->estimated_rows);
            value->domain = value->distinct =
                fmax(node->estimated_rows / fmax(node->estimated_partitions, 1), 1);
            return true;
        }
    }
    return false;
}

/* After an inner or semi join, a key has at most as many values as the smaller side has rows. */
static double most_values(const Node *node, const Column *column)
{
    double rows = node->estimated_rows;
    if (node->kind != NODE_JOIN || (node->join != JOIN_INNER && node->join != JOIN_SEMI))
        return rows;
    ARRAY_EACH (condition, node->conditions) {
        Expr **args = (*condition)->args.items;
        if ((*condition)->kind == EXPR_EQUAL &&
            (args[0]->column == column || args[1]->column == column))
            ARRAY_EACH (input, node->inputs)
                rows = fmin(rows, (*input)->estimated_rows);
    }
    return rows;
}

static bool find_value(const Node *node, const Column *column, ValueEstimate *value)
{
    bool found = find_own_value(node, column, value);
    for (int i = node_passed_inputs(node) - 1; !found && i >= 0; i--)
        found = find_value(node->inputs.items[i], column, value);
    if (!found)
        return false;
    if (node->kind == NODE_FILTER) {
        double share = share_of_all((ColumnSources){.only = value}, node->conditions, column);
        /* Dropping NULLs takes no values away. */
        if (share < 1 - value->null_share)
            value->domain = fmax(value->domain * share / (1 - value->null_share), 1);
    }
    value->distinct =
        fmax(fmin(value->distinct, fmin(value->domain, most_values(node, column))), 1);
    return true;
}

/* Whether it is an exact value that is monotonic in its first argument, with any second one
 * constant. */
static bool keeps_order(const Expr *expr)
{
    Expr **args = expr->args.items;
    bool has_constant =
        expr->args.count == 2 && args[1]->kind == EXPR_CONSTANT && !args[1]->constant.null;
    if (!type_is_exact(expr->type) || !(has_constant || expr->args.count == 1) ||
        !type_is_exact(args[0]->type))
        return false;
    return expr->kind == EXPR_CALL
               ? expr->function->keeps_order
               : expr->kind == EXPR_CAST || (expr->kind >= EXPR_ADD && expr->kind <= EXPR_DIVIDE);
}

/* Maps the range of the first argument through `expr`, or else marks the range unknown. */
static void compute_range(const Expr *expr, ValueEstimate *value)
{
    double ends[] = {value->min, value->max};
    value->min = value->max = 0;
    if (ends[0] >= ends[1] || fmax(-ends[0], ends[1]) >= (double)INT64_MAX || !keeps_order(expr))
        return;
    Datum args[] = {{0}, expr->args.items[expr->args.count - 1]->constant.as};
    for (int i = 0; i < 2; i++) {
        Value result;
        args[0].exact = (Int128)ends[i];
        if (!evaluate_with(NULL, expr, args, &result) || result.null)
            return;
        ends[i] = (double)result.as.exact;
    }
    value->min = fmin(ends[0], ends[1]);
    value->max = fmax(ends[0], ends[1]);
    value->domain = fmin(value->domain, value->max - value->min + 1);
    value->is_even = value->domain >= EVEN_DENSITY * (value->max - value->min);
}

static ValueEstimate value_in(ColumnSources scope, const Expr *expr)
{
    double rows = scope.only ? scope.only->domain : 1;
    ARRAY_EACH (node, scope.nodes)
        rows = fmax(rows, (*node)->estimated_rows);
    ValueEstimate value = unknown_value(expr->kind == EXPR_CONSTANT ? 1 : rows);
    if (expr->kind == EXPR_COLUMN) {
        ARRAY_EACH (node, scope.nodes)
            if (find_value(*node, expr->column, &value))
                break;
        return scope.only ? *scope.only : value;
    }
    const Expr *variable = NULL;
    int variables = 0;
    for (int i = 0; i < expr->args.count; i++) {
        if (expr->args.items[i]->kind != EXPR_CONSTANT && !expr_is_when(expr, i)) {
            variable = expr->args.items[i];
            variables++;
        }
    }
    if (variables == 1)
        value = value_in(scope, variable);
    if (variables == 0 && expr->kind == EXPR_CASE)
        value.domain = (expr->args.count + 1) / 2.0;
    compute_range(expr, &value);
    if (expr->kind == EXPR_CALL && expr->type.kind == TYPE_TIME && value.min >= value.max)
        value.max = (double)(MICROS_PER_DAY - 1); /* so that its hours are few */
    if (expr->type.kind == TYPE_BOOLEAN)
        value.domain = 2;
    if (expr->kind == EXPR_CALL && expr->function->min < expr->function->max)
        value.domain =
            fmin(value.domain, (double)expr->function->max - (double)expr->function->min + 1);
    value.distinct = fmin(value.distinct, value.domain);
    return value;
}

ValueEstimate estimate_value(NodeList scope, const Expr *expr)
{
    return value_in((ColumnSources){.nodes = scope}, expr);
}

static bool is_bound(const Expr *condition)
{
    return condition->kind >= EXPR_LESS && condition->kind <= EXPR_GREATER_EQUAL &&
           condition->args.items[0]->kind == EXPR_COLUMN &&
           condition->args.items[1]->kind == EXPR_CONSTANT;
}

/* The joint selectivity of all the inequalities in `conditions` on the column of the first. */
static double share_of_range(ColumnSources scope, ExprList conditions)
{
    const Expr *column = conditions.items[0]->args.items[0];
    ValueEstimate value = value_in(scope, column);
    double low = value.min, high = value.max, unknown = 1;
    double step = column->type.kind == TYPE_DOUBLE ? 0 : 1;
    ARRAY_EACH (condition, conditions) {
        if (!is_bound(*condition) || (*condition)->args.items[0]->column != column->column)
            continue;
        ExprKind kind = (*condition)->kind;
        double limit = as_double(column->type, (*condition)->args.items[1]->constant.as);
        if (kind == EXPR_LESS || kind == EXPR_LESS_EQUAL)
            high = fmin(high, limit - (kind == EXPR_LESS ? step : 0));
        else
            low = fmax(low, limit + (kind == EXPR_GREATER ? step : 0));
        unknown *= UNKNOWN_BOUND_SHARE;
    }
    if (value.min >= value.max)
        return unknown;
    double share = (high - low + step) / (value.max - value.min + step);
    return clamp(share, value.is_even ? 1 / value.domain : LEAST_RANGE_SHARE, 1) *
           (1 - value.null_share);
}

/* The selectivity of an equality between the first two arguments. */
static double share_of_equality(ColumnSources scope, const Expr *condition)
{
    Expr **args = condition->args.items;
    ValueEstimate a = value_in(scope, args[0]), b = value_in(scope, args[1]);
    double share = (1 - a.null_share) * (1 - b.null_share) / fmax(a.domain, b.domain);
    bool is_computed = args[0]->kind != EXPR_COLUMN && args[1]->kind == EXPR_CONSTANT;
    return is_computed ? fmax(share, COMPUTED_EQUAL_SHARE) : share;
}

static double share_of(ColumnSources scope, const Expr *condition)
{
    double rejected = 1;
    switch (condition->kind) {
    case EXPR_CONSTANT:
        return !condition->constant.null && condition->constant.as.exact;
    case EXPR_EQUAL:
    case EXPR_NOT_DISTINCT:
    case EXPR_IN:
        return fmin((condition->args.count - 1) * share_of_equality(scope, condition), 1);
    case EXPR_NOT_EQUAL:
        return fmax(1 - share_of_equality(scope, condition) -
                        value_in(scope, condition->args.items[0]).null_share,
                    LEAST_UNEQUAL_SHARE);
    case EXPR_IS_NULL:
        return clamp(value_in(scope, condition->args.items[0]).null_share, COMPUTED_EQUAL_SHARE, 1);
    case EXPR_NOT:
        return fmax(1 - share_of(scope, condition->args.items[0]), LEAST_RANGE_SHARE);
    case EXPR_AND:
        return share_of_all(scope, condition->args, NULL);
    case EXPR_OR:
        ARRAY_EACH (arg, condition->args)
            rejected *= 1 - share_of_all(scope, (ExprList){arg, 1}, NULL);
        return 1 - rejected;
    case EXPR_COALESCE:
        return share_of_all(scope, (ExprList){condition->args.items, 1}, NULL);
    case EXPR_CALL:
        return UNKNOWN_SHARE;
    default:
        return UNKNOWN_BOUND_SHARE;
    }
}

static bool has_earlier_bound(ExprList conditions, int index)
{
    const Column *column = conditions.items[index]->args.items[0]->column;
    for (int i = index - 1; i >= 0; i--)
        if (is_bound(conditions.items[i]) && conditions.items[i]->args.items[0]->column == column)
            return true;
    return false;
}

/* The column that the condition compares with constants, in any combination; or NULL. */
static const Column *compared_column(const Expr *condition)
{
    if (condition->size > MAX_NARROWING_SIZE)
        return NULL;
    bool connects = condition->kind == EXPR_AND || condition->kind == EXPR_OR;
    if (!connects && (condition->kind < EXPR_EQUAL || condition->kind > EXPR_IN))
        return NULL;
    const Column *column = NULL;
    ARRAY_EACH (arg, condition->args) {
        if (!connects && (*arg)->kind == EXPR_CONSTANT)
            continue;
        const Column *own = connects ? compared_column(*arg) : (*arg)->column;
        if (!own || (column && own != column))
            return NULL;
        column = own;
    }
    return column;
}

/* Comparisons of one column are far from independent: a derived filter often repeats a written one.
 * So only the most selective counts. */
typedef struct {
    const Column *column;
    double share;
} ColumnShare;

enum { MAX_COMPARED_COLUMNS = 16 };

/* Returns the factor by which this condition lowers the selectivity of those before it. */
static double further_share(ColumnShare *known, const Expr *condition, double share)
{
    const Column *column = condition->kind == EXPR_NOT_EQUAL ? NULL : compared_column(condition);
    for (int i = 0; column && i < MAX_COMPARED_COLUMNS; i++) {
        if (!known[i].column)
            known[i] = (ColumnShare){column, 1};
        if (known[i].column != column)
            continue;
        double before = known[i].share;
        known[i].share = fmin(before, share);
        return share < before ? share / before : 1;
    }
    return share;
}

/* The selectivity of the conditions that read only `column`, or of all of them if it is NULL. */
static double share_of_all(ColumnSources scope, ExprList conditions, const Column *column)
{
    double share = 1;
    ColumnShare known[MAX_COMPARED_COLUMNS] = {0};
    for (int i = 0; i < conditions.count; i++) {
        const Expr *condition = conditions.items[i];
        if (column && (condition->size > MAX_NARROWING_SIZE ||
                       !expr_reads_only(condition, (ColumnList){(Column **)&column, 1})))
            continue;
        if (!is_bound(condition))
            share *= further_share(known, condition, share_of(scope, condition));
        else if (!has_earlier_bound(conditions, i))
            share *= further_share(
                known, condition,
                share_of_range(scope, (ExprList){conditions.items + i, conditions.count - i}));
    }
    return share;
}

double estimate_share(NodeList scope, ExprList conditions)
{
    return share_of_all((ColumnSources){.nodes = scope}, conditions, NULL);
}

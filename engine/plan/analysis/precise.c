/* Builds the expressions and companion columns that carry precise values through a plan. */
#include "engine/plan/analysis/precise.h"

#include "engine/plan/analysis/bounds.h"
#include "engine/plan/analysis/exact_fraction.h"
#include "engine/plan/analysis/fraction.h"
#include "engine/runtime/precise.h"

static const Type PRECISE = {TYPE_DECIMAL, 0};

static const RtFunction OF_DOUBLE = RT_FUNCTION(rt_precise),
                        NEAREST = RT_FUNCTION(rt_precise_nearest),
                        RATIO = RT_FUNCTION(rt_precise_ratio, .can_fail = true),
                        SAFE_RATIO = RT_FUNCTION(rt_precise_ratio),
                        OF_FRACTION = RT_FUNCTION(rt_precise_fraction),
                        COARSE = RT_FUNCTION(rt_precise_coarse, .can_fail = true),
                        FINE = RT_FUNCTION(rt_precise_fine, .can_fail = true),
                        TOTAL = RT_FUNCTION(rt_precise_total),
                        NEAR = RT_FUNCTION(rt_precise_near, .can_fail = true);

static const RtFunction ARITHMETIC[] = {
    [EXPR_ADD] = RT_FUNCTION(rt_precise_add, .can_fail = true),
    [EXPR_SUBTRACT] = RT_FUNCTION(rt_precise_subtract, .can_fail = true),
    [EXPR_MULTIPLY] = RT_FUNCTION(rt_precise_multiply, .can_fail = true),
    [EXPR_DIVIDE] = RT_FUNCTION(rt_precise_divide, .can_fail = true),
};

#define CALL(arena, function, place, ...)                                                          \
    expr_call(arena, function, PRECISE, place,                                                     \
              (int)(sizeof((Expr *[]){__VA_ARGS__}) / sizeof(Expr *)), (Expr *[]){__VA_ARGS__})

/* Where a column of doubles is defined. */
typedef struct {
    Node *node;
    int index; /* in the node's columns or, if `is_call`, in its aggregates or windows */
    bool is_call;
    bool is_nearest;
    Expr *precise; /* NULL until it is asked for */
    bool is_recoverable;
} Definition;

static Expr *ratio(Arena *arena, Place place, Expr *dividend, Expr *divisor)
{
    bool is_safe = divisor->kind == EXPR_CONSTANT && divisor->constant.as.exact != 0;
    return CALL(arena, is_safe ? &SAFE_RATIO : &RATIO, place, dividend,
                expr_integer(arena, dividend->type.scale), divisor,
                expr_integer(arena, divisor->type.scale));
}

Expr *precise_nearest(Arena *arena, Expr *precise)
{
    Expr *nearest = expr_call(arena, &NEAREST, (Type){TYPE_DOUBLE, 0}, precise->place, 1, &precise);
    nearest->rational = true;
    return nearest;
}

Expr *precise_quotient(Arena *arena, Place place, Expr *dividend, Expr *divisor)
{
    return precise_nearest(arena, ratio(arena, place, dividend, divisor));
}

static Column *new_column(Arena *arena)
{
    return column_new(arena, "precise", PRECISE);
}

/* Adds a call like that at `index` to an AGGREGATE or a WINDOW, with `first` for its first
 * argument.
 */
static Expr *add_call(Precision *precision, Node *node, int index, Expr *first)
{
    Arena *arena = precision->arena;
    Column *result = column_new(arena, "precise", first->type);
    if (node->kind == NODE_AGGREGATE) {
        AggregateCall call = node->aggregates.items[index];
        call.args = rewrite_concat(arena, call.args, (ExprList){0});
        call.args.items[0] = first;
        call.result = result;
        ARRAY_PUSH(arena, node->aggregates, call);
    } else {
        WindowCall call = node->windows.items[index];
        call.args = rewrite_concat(arena, call.args, (ExprList){0});
        call.args.items[0] = first;
        call.kind = call.kind == WINDOW_SUM_DISTINCT ? WINDOW_AGGREGATE : call.kind; /* a bound */
        if (call.kind == WINDOW_LEAD)
            call.args.items[2] = precise_of(precision, call.args.items[2]);
        call.result = result;
        ARRAY_PUSH(arena, node->windows, call);
    }
    return expr_column(arena, result);
}

static Expr *add_count(Arena *arena, Node *window, WindowCall call)
{
    call.result = column_new(arena, "window", REWRITE_INTEGER);
    ARRAY_PUSH(arena, window->windows, call);
    return expr_column(arena, call.result);
}

/* The precise value of percent_rank or cume_dist, as a ratio of counts. */
static Expr *of_share(Arena *arena, Node *window, WindowCall share)
{
    Place place = share.place;
    WindowCall count = {.kind = WINDOW_AGGREGATE, .aggregate = AGGREGATE_COUNT, .place = place};
    Expr *all = add_count(arena, window, count), *one = expr_integer(arena, 1);
    if (share.kind == WINDOW_CUME_DIST) {
        count.end.kind = window->order.count > 0 ? BOUND_PEERS : BOUND_UNBOUNDED;
        return ratio(arena, place, add_count(arena, window, count), all);
    }
    Expr *rank = add_count(arena, window, (WindowCall){.kind = WINDOW_RANK, .place = place});
    Expr *others = EXPR_NEW(arena, EXPR_CASE, REWRITE_INTEGER, place,
                            rewrite_compare(arena, EXPR_EQUAL, all, one), one,
                            EXPR_NEW(arena, EXPR_SUBTRACT, REWRITE_INTEGER, place, all, one));
    return ratio(arena, place, EXPR_NEW(arena, EXPR_SUBTRACT, REWRITE_INTEGER, place, rank, one),
                 others);
}

/* A call of an AGGREGATE or a WINDOW, in the form of a WindowCall. */
static WindowCall call_at(const Node *node, int index)
{
    if (node->kind == NODE_WINDOW)
        return node->windows.items[index];
    const AggregateCall *call = &node->aggregates.items[index];
    return (WindowCall){.kind = WINDOW_AGGREGATE,
                        .aggregate = call->kind,
                        .args = call->args,
                        .result = call->result,
                        .place = call->place};
}

static bool is_sum(WindowCall call)
{
    return call.kind == WINDOW_SUM_DISTINCT ||
           (call.kind == WINDOW_AGGREGATE && call.aggregate == AGGREGATE_SUM);
}

/* What the rounding error of a double is in proportion to: its size, had no terms cancelled. */
static Expr *size_of_terms(Precision *precision, Expr *expr)
{
    enum { MAX_SIZE = 64 };
    Arena *arena = precision->arena;
    Expr **args = expr->args.items, *zero = expr_constant(arena, expr->type, (Value){0});
    if (expr_is_arithmetic(expr) && expr->kind != EXPR_DIVIDE && expr->size <= MAX_SIZE &&
        !precise_is_nearest(precision, expr))
        return EXPR_NEW(arena, expr->kind == EXPR_MULTIPLY ? EXPR_MULTIPLY : EXPR_ADD, expr->type,
                        expr->place, size_of_terms(precision, args[0]),
                        size_of_terms(precision, args[1]));
    if (bounds_of_expr(expr, NULL, NULL).real.min >= 0)
        return expr;
    return EXPR_NEW(arena, EXPR_CASE, expr->type, expr->place,
                    rewrite_compare(arena, EXPR_LESS, expr, zero),
                    EXPR_NEW(arena, EXPR_SUBTRACT, expr->type, expr->place, zero, expr), expr);
}

/* The precise value of a sum, or of an AGGREGATE's pick, from its double. Another call finds the
 * bound on its error. */
static Expr *recover_call(Precision *precision, Node *node, int index)
{
    Arena *arena = precision->arena;
    WindowCall call = call_at(node, index);
    Expr *value = call.args.items[0], *result = expr_column(arena, call.result);
    if (!is_sum(call) && precise_is_nearest(precision, value))
        return CALL(arena, &OF_DOUBLE, call.place, result);
    Expr *size = size_of_terms(precision, value);
    if (expr_equal(size, value)) /* nothing can cancel */
        return CALL(arena, &NEAR, call.place, result, result);
    size = add_call(precision, node, index, size);
    if (call.aggregate == AGGREGATE_MIN || call.aggregate == AGGREGATE_MAX) {
        AggregateCall *added = &node->aggregates.items[node->aggregates.count - 1];
        added->kind = call.aggregate == AGGREGATE_MIN ? AGGREGATE_ARG_MIN : AGGREGATE_ARG_MAX;
        ARRAY_PUSH(arena, added->args, value);
    }
    return CALL(arena, &NEAR, call.place, result, size);
}

/* Whether the double of `expr` tells its precise value. */
static bool is_recoverable(Precision *precision, Expr *expr)
{
    const Definition *definition =
        expr->column ? identity_get(&precision->definitions, expr->column) : NULL;
    if (definition)
        return definition->is_recoverable;
    if (expr->kind != EXPR_CASE && expr->kind != EXPR_COALESCE)
        return expr->kind == EXPR_CONSTANT ? expr->constant.null || expr->constant.as.real == 0
                                           : fraction_is_recoverable(precision->arena, expr);
    for (int i = 0; i < expr->args.count; i++)
        if (!expr_is_when(expr, i) && !is_recoverable(precision, expr->args.items[i]))
            return false;
    return true;
}

/* Sums are accumulated in fixed point, so they do not depend on row order or on shards. Any other
 * call picks one of its input values. */
static Expr *of_call(Precision *precision, Node *node, int index)
{
    Arena *arena = precision->arena;
    WindowCall call = call_at(node, index);
    if (call.args.count == 0)
        return of_share(arena, node, call);
    if (call.kind == WINDOW_SUM_DISTINCT ||
        (precision->is_printing && (is_sum(call) || node->kind == NODE_AGGREGATE)))
        return recover_call(precision, node, index);
    if (!is_sum(call) && node->kind == NODE_AGGREGATE &&
        is_recoverable(precision, call.args.items[0]))
        return CALL(arena, &OF_FRACTION, call.place, expr_column(arena, call.result));
    Expr *value = precise_of(precision, call.args.items[0]);
    if (!is_sum(call))
        return add_call(precision, node, index, value);
    Expr *coarse = add_call(precision, node, index, CALL(arena, &COARSE, call.place, value));
    return CALL(arena, &TOTAL, call.place, coarse,
                add_call(precision, node, index, CALL(arena, &FINE, call.place, value)));
}

/* Adds the precise value of `column` to `*input`, as another column. */
static Column *offer(Precision *precision, Node **input, Column *column)
{
    Expr *precise = precise_of(precision, expr_column(precision->arena, column));
    *input = node_new(precision->arena, NODE_MAP, *input, NULL);
    rewrite_define(precision->arena, *input, new_column(precision->arena), precise);
    return (*input)->columns.items[0];
}

void precise_widen_reader(Arena *arena, Node *reader)
{
    while (reader->columns.count < reader->shared->columns.count)
        ARRAY_PUSH(arena, reader->columns, new_column(arena));
}

static void add_to_values(Precision *precision, Node *values, int index)
{
    Arena *arena = precision->arena;
    ExprList exprs = {0};
    int width = values->columns.count;
    for (int at = 0; at < values->exprs.count; at++) {
        ARRAY_PUSH(arena, exprs, values->exprs.items[at]);
        if (at % width == width - 1)
            ARRAY_PUSH(arena, exprs,
                       expr_fold(arena, precise_of(precision,
                                                   values->exprs.items[at - at % width + index])));
    }
    values->exprs = exprs;
}

static Expr *of_own_column(Precision *precision, Node *node, int index)
{
    Arena *arena = precision->arena;
    Column *column = new_column(arena);
    if (node->kind == NODE_AGGREGATE) { /* a key */
        AggregateCall call = {.kind = AGGREGATE_MIN, .result = column, .place = node->place};
        Expr *precise = precise_of(precision, node->exprs.items[index]);
        ARRAY_PUSH(arena, call.args, precise);
        ARRAY_PUSH(arena, node->aggregates, call);
        return expr_column(arena, column);
    }
    if (node->kind == NODE_MAP) {
        Expr *precise = precise_of(precision, node->exprs.items[index]);
        ARRAY_PUSH(arena, node->exprs, precise);
    } else if (node->kind == NODE_VALUES) {
        add_to_values(precision, node, index);
    } else if (node->kind == NODE_SHARED) {
        SharedPlan *shared = node->shared;
        precise_widen_reader(arena, node);
        Column *offered = offer(precision, &shared->root, shared->columns.items[index]);
        ARRAY_PUSH(arena, shared->columns, offered);
    }
    for (int i = 0; node->kind == NODE_UNION_ALL && i < node->inputs.count; i++) {
        Column *offered = offer(precision, &node->inputs.items[i], node->sources[i].items[index]);
        ARRAY_PUSH(arena, node->sources[i], offered);
    }
    ARRAY_PUSH(arena, node->columns, column);
    return expr_column(arena, column);
}

Expr *precise_macro(Precision *precision, Expr *macro)
{
    Arena *arena = precision->arena;
    ExprList args = {0}, uses = {0};
    ARRAY_EACH (arg, macro->args) {
        bool rational = (*arg)->rational;
        Expr *passed = rational ? precise_of(precision, *arg) : *arg;
        Expr *use = expr_argument(arena, passed, args.count);
        ARRAY_PUSH(arena, args, passed);
        ARRAY_PUSH(arena, uses, rational ? precise_nearest(arena, use) : use);
    }
    return expr_macro(arena, expr_expand(arena, macro->body, uses.items), args);
}

static Expr *of_choice(Precision *precision, const Expr *choice)
{
    Expr **args = ARENA_ARRAY(precision->arena, Expr *, choice->args.count);
    for (int i = 0; i < choice->args.count; i++)
        args[i] = expr_is_when(choice, i) ? choice->args.items[i]
                                          : precise_of(precision, choice->args.items[i]);
    return expr_new(precision->arena, choice->kind, PRECISE, choice->place, choice->args.count,
                    args);
}

Expr *precise_of(Precision *precision, Expr *expr)
{
    Arena *arena = precision->arena;
    expr = expr->unfolded ? expr->unfolded : expr;
    Expr **args = expr->args.items;
    Definition *definition =
        expr->column ? identity_get(&precision->definitions, expr->column) : NULL;
    if (definition) {
        if (!definition->precise)
            definition->precise = (definition->is_call ? of_call : of_own_column)(
                precision, definition->node, definition->index);
        return definition->precise;
    }
    if (expr->kind == EXPR_CAST)
        return ratio(arena, expr->place, args[0], expr_integer(arena, 1));
    if (expr->kind == EXPR_DIVIDE && fraction_exact_operand(args[0]) &&
        fraction_exact_operand(args[1]))
        return ratio(arena, expr->place, fraction_exact_operand(args[0]),
                     fraction_exact_operand(args[1]));
    ExactFraction fraction;
    if (expr->args.count > 0 && exact_fraction_of(arena, expr, &fraction))
        return ratio(arena, fraction.place, fraction.numerator, fraction.denominator);
    if (expr_is_arithmetic(expr)) {
        Expr *left = precise_of(precision, args[0]);
        return CALL(arena, &ARITHMETIC[expr->kind], expr->place, left,
                    precise_of(precision, args[1]));
    }
    if (expr->kind == EXPR_CASE || expr->kind == EXPR_COALESCE)
        return of_choice(precision, expr);
    if (expr->kind == EXPR_MACRO) {
        expr = precise_macro(precision, expr);
        return expr_macro(arena, precise_of(precision, expr->body), expr->args);
    }
    return expr->function == &NEAREST ? args[0] : CALL(arena, &OF_DOUBLE, expr->place, expr);
}

bool precise_is_nearest(Precision *precision, Expr *expr)
{
    if (expr->kind == EXPR_COLUMN) {
        const Definition *definition = identity_get(&precision->definitions, expr->column);
        return !definition || definition->is_nearest;
    }
    if (expr->kind == EXPR_CASE || expr->kind == EXPR_COALESCE) {
        for (int i = 0; i < expr->args.count; i++)
            if (!expr_is_when(expr, i) && !precise_is_nearest(precision, expr->args.items[i]))
                return false;
        return true;
    }
    if (expr->kind == EXPR_MACRO)
        return precise_is_nearest(precision, expr->body);
    return !expr_is_arithmetic(expr) || !expr->rational || fraction_covers(precision->arena, expr);
}

static bool column_is_nearest(Precision *precision, Column *column)
{
    return precise_is_nearest(precision, expr_column(precision->arena, column));
}

static void define(Precision *precision, Column *column, Definition definition)
{
    identity_put(precision->arena, &precision->definitions, column,
                 arena_copy(precision->arena, &definition, sizeof definition));
}

static void learn_call(Precision *precision, Node *node, int index)
{
    WindowCall call = call_at(node, index);
    bool is_distinct = node->kind == NODE_AGGREGATE && node->aggregates.items[index].distinct;
    if (call.result->type.kind != TYPE_DOUBLE || is_distinct ||
        (call.kind == WINDOW_AGGREGATE && call.aggregate == AGGREGATE_COMOMENT))
        return;
    bool is_nearest = !is_sum(call);
    ARRAY_EACH (arg, call.args)
        is_nearest &= precise_is_nearest(precision, *arg);
    define(precision, call.result, (Definition){node, index, true, is_nearest, NULL, false});
}

void precise_learn(Precision *precision, Node *node)
{
    if (node->kind == NODE_SCAN || node->kind == NODE_RECURSE || node->kind == NODE_WORKING)
        return;
    for (int index = 0; index < node->columns.count; index++) {
        if (node->columns.items[index]->type.kind != TYPE_DOUBLE)
            continue;
        bool is_nearest = node->kind != NODE_SHARED ||
                          column_is_nearest(precision, node->shared->columns.items[index]);
        for (int at = index; at < node->exprs.count; at += node->columns.count)
            is_nearest &= precise_is_nearest(precision, node->exprs.items[at]);
        for (int i = 0; node->kind == NODE_UNION_ALL && i < node->inputs.count; i++)
            is_nearest &= column_is_nearest(precision, node->sources[i].items[index]);
        bool recoverable =
            node->kind == NODE_MAP && is_recoverable(precision, node->exprs.items[index]);
        define(precision, node->columns.items[index],
               (Definition){node, index, false, is_nearest, NULL, recoverable});
    }
    for (int index = 0; index < node->aggregates.count + node->windows.count; index++)
        learn_call(precision, node, index);
}

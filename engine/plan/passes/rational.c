/* Makes quotients of exact numbers round and compare as on paper, by applying quotients.h to every
 * expression of the plan.
 *
 * Preconditions: the plan is as bound, since no other pass keeps Expr.rational. */
#include "engine/plan/analysis/bounds.h"
#include "engine/plan/analysis/exact_fraction.h"
#include "engine/plan/analysis/fraction.h"
#include "engine/plan/analysis/quotients.h"
#include "engine/plan/passes/pass.h"
#include "engine/runtime/precise.h"

static bool settle_slot(Expr **slot, void *precision)
{
    *slot = quotients_settle(precision, *slot);
    return false;
}

/* Quotients that are equal on paper must be one key, and a recursion keeps only their doubles.
 * The ties of a sort's last key are left to chance in any case. */
static void settle_keys(Precision *precision, Node *node)
{
    if (node->kind == NODE_AGGREGATE || node->kind == NODE_WINDOW || node->kind == NODE_RECURSE)
        ARRAY_EACH (key, node->exprs)
            *key = quotients_nearest(precision, *key);
    for (int i = 0; i < node->order.count - (node->kind != NODE_WINDOW); i++)
        node->order.items[i].expr = quotients_nearest(precision, node->order.items[i].expr);
    ARRAY_EACH (call, node->aggregates)
        if (call->distinct)
            call->args.items[0] = quotients_nearest(precision, call->args.items[0]);
    ARRAY_EACH (call, node->windows) {
        if (call->kind == WINDOW_COUNT_DISTINCT || call->kind == WINDOW_SUM_DISTINCT ||
            call->kind == WINDOW_MODE)
            call->args.items[0] = quotients_nearest(precision, call->args.items[0]);
        if (call->start.kind == BOUND_VALUE)
            call->start.value = quotients_nearest(precision, call->start.value);
        if (call->end.kind == BOUND_VALUE)
            call->end.value = quotients_nearest(precision, call->end.value);
    }
}

/* A sum of quotients with one constant divisor is an exact sum, divided once. If the sum with that
 * argument and result is such a one, changes both, and defines the old result in `map`. */
static void divide_after_sum(Arena *arena, Node *map, Expr **arg, Column **result)
{
    ExactFraction fraction;
    if (!(*arg)->rational || !exact_fraction_of(arena, *arg, &fraction) ||
        fraction.denominator->kind != EXPR_CONSTANT || fraction.denominator->constant.null)
        return;
    Range range = bounds_of_expr(fraction.numerator, NULL, NULL).exact;
    if (range_magnitude(range) > INT64_MAX) /* the sum could overflow */
        return;
    Column *sum = column_new(arena, (*result)->name, fraction.numerator->type);
    rewrite_define(
        arena, map, *result,
        precise_quotient(arena, fraction.place, expr_column(arena, sum), fraction.denominator));
    *arg = fraction.numerator;
    *result = sum;
}

/* A right input may read the columns of the left, so the left goes first. */
static Node *settle_tree(Precision *precision, Node *node)
{
    ARRAY_EACH (input, node->inputs)
        *input = settle_tree(precision, *input);
    rewrite_visit(node, settle_slot, precision);
    settle_keys(precision, node);
    if (node->guard)
        settle_slot(&node->guard, precision);
    Node *map = node_new(precision->arena, NODE_MAP, node, NULL);
    ARRAY_EACH (call, node->aggregates)
        if (call->kind == AGGREGATE_SUM && !call->distinct)
            divide_after_sum(precision->arena, map, call->args.items, &call->result);
    ARRAY_EACH (call, node->windows)
        if (call->kind == WINDOW_AGGREGATE && call->aggregate == AGGREGATE_SUM)
            divide_after_sum(precision->arena, map, call->args.items, &call->result);
    precise_learn(precision, node);
    precise_learn(precision, map);
    return map->columns.count ? map : node;
}

/* The binder puts these calls in the MAP at the root. */
static void settle_printed(Precision *precision, Node *root)
{
    precision->is_printing = true;
    for (int i = 0; root->kind == NODE_MAP && i < root->exprs.count; i++) {
        const Expr *expr = root->exprs.items[i];
        if (precise_is_call(expr, rt_precise_shown))
            root->exprs.items[i] = quotients_nearest(precision, expr->args.items[0]);
    }
}

static bool divide_slot(Expr **slot, void *arena)
{
    *slot = fraction_rewrite(arena, *slot);
    return false;
}

static Node *finish_node(const Optimiser *optimiser, Node *node)
{
    rewrite_visit(node, divide_slot, optimiser->arena);
    if (node->guard)
        divide_slot(&node->guard, optimiser->arena);
    if (node->kind == NODE_SHARED)
        precise_widen_reader(optimiser->arena, node);
    return node;
}

void pass_rational(Optimiser *optimiser)
{
    Precision precision = {.arena = optimiser->arena};
    ARRAY_EACH (plan, optimiser->plans)
        (*plan)->root = settle_tree(&precision, (*plan)->root);
    settle_printed(&precision, optimiser->plans.items[optimiser->plans.count - 1]->root);
    optimiser_rewrite(optimiser, finish_node);
}

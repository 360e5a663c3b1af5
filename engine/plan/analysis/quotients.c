/* Makes quotients of exact numbers round and compare as they do on paper.
 *
 * A quotient is a double that the binder marks as `rational`. Most are computed as one division
 * (fraction.h), and then compare correctly. In these cases the value is computed again in
 * double-double precision (precise.h):
 *
 *   - under a call of rt_precise, which the binder puts around whatever it rounds;
 *   - where a quotient that has been rounded more than once is compared, used as a key, made text
 *     or printed, or is stored in an array or a recursion;
 *   - where an operand has so many places that its digits are not exact as a double. */
#include "engine/plan/analysis/quotients.h"

#include "engine/plan/analysis/fraction.h"
#include "engine/runtime/precise.h"

/* The test for a near tie repeats its operands, so it is used only on small comparisons. */
enum { MAX_TESTED_SIZE = 64 };
/* Doubles that differ by more than a millionth compare as their precise values do. */
static const double NEARNESS_SQUARED = 1e-12;

static const RtFunction ROUND_RATIO = RT_FUNCTION(rt_round_ratio, .can_fail = true);

static Expr *nearest(void *context, Expr *expr)
{
    Precision *precision = context;
    return expr->rational && !precise_is_nearest(precision, expr)
               ? precise_nearest(precision->arena, precise_of(precision, expr))
               : expr;
}

static Expr *are_far_apart(Arena *arena, Place place, Expr *a, Expr *b)
{
    Type type = a->type;
    Expr *gap = EXPR_NEW(arena, EXPR_SUBTRACT, type, place, a, b);
    Expr *size =
        EXPR_NEW(arena, EXPR_ADD, type, place, EXPR_NEW(arena, EXPR_MULTIPLY, type, place, b, b),
                 expr_constant(arena, type, (Value){.as.real = 1}));
    return rewrite_compare(
        arena, EXPR_GREATER, EXPR_NEW(arena, EXPR_MULTIPLY, type, place, gap, gap),
        EXPR_NEW(arena, EXPR_MULTIPLY, type, place, size,
                 expr_constant(arena, type, (Value){.as.real = NEARNESS_SQUARED})));
}

/* Only near ties are compared precisely. An equality that could be a join key is always precise, so
 * that it stays an equality. */
static Expr *settle_comparison(Precision *precision, Expr *comparison)
{
    Expr *a = comparison->args.items[0], *b = comparison->args.items[1];
    if (!expr_is_rational(a) || !expr_is_rational(b))
        return comparison;
    Expr *precise = expr_map_args(precision->arena, comparison, nearest, precision);
    bool may_be_key = comparison->kind == EXPR_EQUAL && b->kind != EXPR_CONSTANT;
    if (precise == comparison || may_be_key || comparison->kind >= EXPR_NOT_DISTINCT ||
        comparison->size > MAX_TESTED_SIZE)
        return precise;
    return EXPR_NEW(precision->arena, EXPR_CASE, comparison->type, comparison->place,
                    are_far_apart(precision->arena, comparison->place, a, b), comparison, precise);
}

/* Rounds a single quotient in one step, and to any number of digits. */
static Expr *round_ratio(Arena *arena, const Expr *round)
{
    const Expr *ratio = round->args.items[0];
    ExprList args = rewrite_concat(arena, ratio->args, (ExprList){round->args.items + 1, 2});
    Expr *call = expr_call(arena, &ROUND_RATIO, round->type, ratio->place, args.count, args.items);
    call->lenient = round->lenient;
    return call;
}

static bool has_long_operand(const Expr *expr)
{
    for (int i = 0; i < 2; i++) {
        const Expr *arg = expr->args.items[i], *exact = fraction_exact_operand(arg);
        if (exact && exact->type.scale == DECIMAL_MAX_SCALE)
            return true;
    }
    return false;
}

static Expr *settle(void *context, Expr *expr)
{
    Precision *precision = context;
    Arena *arena = precision->arena;
    if (expr->unfolded) {
        expr = arena_copy(arena, expr, sizeof *expr);
        expr->unfolded = settle(precision, expr->unfolded);
    }
    expr = expr_map_args(arena, expr, settle, precision);
    Expr **args = expr->args.items;
    if (expr->kind == EXPR_MACRO) {
        expr = precise_macro(precision, expr);
        return expr_macro(arena, settle(precision, expr->body), expr->args);
    }
    if (expr->kind >= EXPR_EQUAL && expr->kind <= EXPR_IN)
        return settle_comparison(precision, expr);
    if (precise_is_call(expr, rt_precise))
        return precise_of(precision, args[0]);
    if (precise_is_call(expr, rt_precise_round) && precise_is_call(args[0], rt_precise_ratio) &&
        !expr->lenient)
        return round_ratio(arena, expr);
    if (expr->kind == EXPR_CALL && type_is_string(expr->type))
        return expr_map_args(arena, expr, nearest, precision);
    if (expr->rational && expr_is_arithmetic(expr) && has_long_operand(expr))
        return precise_nearest(arena, precise_of(precision, expr));
    return expr;
}

Expr *quotients_settle(Precision *precision, Expr *expr)
{
    return settle(precision, expr);
}

Expr *quotients_nearest(Precision *precision, Expr *expr)
{
    return nearest(precision, expr);
}

Expr *quotients_settle_constant(Arena *arena, Expr *expr)
{
    Precision precision = {.arena = arena};
    return fraction_rewrite(arena, nearest(&precision, settle(&precision, expr)));
}

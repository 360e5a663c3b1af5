/* Collects the operands of a rational expression into one numerator and one denominator. */
#include "engine/plan/analysis/fraction.h"

#include "engine/plan/analysis/bounds.h"
#include "engine/runtime/precise.h"

#include <math.h>

/* With more operands, the products could pass the range of a double. A sum repeats its denominator,
 * so that must be small. */
enum { MAX_OPERANDS = 6, MAX_REPEATED_SIZE = 32 };

static const Type DOUBLE = {TYPE_DOUBLE, 0}, WHOLE = {TYPE_DECIMAL, 0};

/* numerator / denominator / 10^scale, where both are doubles with whole values. A NULL pointer
 * stands for 1. */
typedef struct {
    Expr *numerator, *denominator;
    int scale;
} Fraction;

typedef struct {
    Arena *arena;
    int operands;
} Builder;

Expr *fraction_exact_operand(const Expr *expr)
{
    expr = expr->unfolded ? expr->unfolded : expr;
    return expr->kind == EXPR_CAST && expr->type.kind == TYPE_DOUBLE ? expr->args.items[0] : NULL;
}

static Expr *times(Arena *arena, Place place, Expr *a, Expr *b)
{
    return a && b ? EXPR_NEW(arena, EXPR_MULTIPLY, DOUBLE, place, a, b) : a ? a : b;
}

static Expr *shifted(Arena *arena, Place place, Expr *whole, int places)
{
    if (places <= 0)
        return whole;
    return times(arena, place, whole,
                 expr_constant(arena, DOUBLE, (Value){.as.real = pow(10, places)}));
}

static Fraction of_exact(Arena *arena, Expr *exact)
{
    Expr *stored = exact->type.scale > 0 ? EXPR_NEW(arena, EXPR_ADD, WHOLE, exact->place, exact,
                                                    expr_integer(arena, 0))
                                         : exact;
    return (Fraction){EXPR_NEW(arena, EXPR_CAST, DOUBLE, exact->place, stored), NULL,
                      exact->type.scale};
}

static bool combine(Arena *arena, const Expr *expr, Fraction a, Fraction b, Fraction *result)
{
    Place place = expr->place;
    Expr *denominator = times(arena, place, a.denominator, b.denominator);
    if (expr->kind == EXPR_MULTIPLY) {
        *result = (Fraction){times(arena, place, a.numerator, b.numerator), denominator,
                             a.scale + b.scale};
        return true;
    }
    if (expr->kind == EXPR_DIVIDE) {
        *result = (Fraction){a.numerator, times(arena, place, a.denominator, b.numerator),
                             a.scale - b.scale};
        return !b.denominator; /* which could be zero */
    }
    int scale = MAX(a.scale, b.scale);
    Expr *left =
        times(arena, place, shifted(arena, place, a.numerator, scale - a.scale), b.denominator);
    Expr *right =
        times(arena, place, shifted(arena, place, b.numerator, scale - b.scale), a.denominator);
    *result =
        (Fraction){EXPR_NEW(arena, expr->kind, DOUBLE, place, left, right), denominator, scale};
    return !(a.denominator && b.denominator) &&
           (!denominator || denominator->size <= MAX_REPEATED_SIZE);
}

static bool as_fraction(Builder *builder, Expr *expr, Fraction *result)
{
    expr = expr->unfolded ? expr->unfolded : expr;
    if (expr->kind == EXPR_CONSTANT) { /* the zero of a negation */
        *result = (Fraction){expr, NULL, 0};
        return expr_is_rational(expr);
    }
    if (expr->kind == EXPR_CAST) {
        *result = of_exact(builder->arena, expr->args.items[0]);
        return true;
    }
    Fraction a, b;
    return expr_is_arithmetic(expr) && ++builder->operands <= MAX_OPERANDS &&
           as_fraction(builder, expr->args.items[0], &a) &&
           as_fraction(builder, expr->args.items[1], &b) &&
           combine(builder->arena, expr, a, b, result);
}

bool fraction_covers(Arena *arena, Expr *expr)
{
    return expr->rational && as_fraction(&(Builder){arena, 1}, expr, &(Fraction){0});
}

/* The greatest size of a term, or of a value on the way to it. */
static double size_of(const Expr *term)
{
    if (!term)
        return 1;
    RealRange range = bounds_of_expr(term, NULL, NULL).real;
    double size = fmax(-range.min, range.max);
    for (int i = 0; expr_is_arithmetic(term) && i < 2; i++)
        size = fmax(size, size_of(term->args.items[i]));
    return size;
}

bool fraction_is_recoverable(Arena *arena, Expr *expr)
{
    Fraction fraction;
    if (!expr->rational || !expr_is_arithmetic(expr) ||
        !as_fraction(&(Builder){arena, 1}, expr, &fraction))
        return false;
    double top = size_of(shifted(arena, expr->place, fraction.numerator, -fraction.scale));
    double bottom = size_of(shifted(arena, expr->place, fraction.denominator, fraction.scale));
    return (top + 1) * bottom < MAX_FRACTION_PRODUCT;
}

/* Division by zero is reported at the division, where there is one. */
static Place place_of_division(const Expr *expr)
{
    for (int i = 0; expr->kind != EXPR_DIVIDE && expr_is_arithmetic(expr) && i < 2; i++) {
        Place place = place_of_division(expr->args.items[i]);
        if (place.source)
            return place;
    }
    return expr->kind == EXPR_DIVIDE ? expr->place : (Place){0};
}

static Expr *rewrite(void *arena, Expr *expr)
{
    Fraction fraction;
    if (expr->rational && expr_is_arithmetic(expr) &&
        as_fraction(&(Builder){arena, 1}, expr, &fraction)) {
        Place place = fraction.denominator ? place_of_division(expr) : expr->place;
        Expr *top = shifted(arena, place, fraction.numerator, -fraction.scale);
        Expr *bottom = shifted(arena, place, fraction.denominator, fraction.scale);
        expr = bottom ? EXPR_NEW(arena, EXPR_DIVIDE, DOUBLE, place, top, bottom) : top;
    }
    expr = expr_map_args(arena, expr, rewrite, arena);
    return expr->body ? expr_macro(arena, rewrite(arena, expr->body), expr->args) : expr;
}

Expr *fraction_rewrite(Arena *arena, Expr *expr)
{
    return rewrite(arena, expr);
}

/* Builds exact fractions bottom-up. Constants and powers of ten are kept apart, in lowest terms, so
 * that they cancel before any row is multiplied by them. */
#include "engine/plan/analysis/exact_fraction.h"

#include "engine/plan/analysis/bounds.h"
#include "engine/plan/analysis/rewrite.h"

/* Terms repeat parts of the expression, so both are limited. */
enum { MAX_SIZE = 256, MAX_TERM_SIZE = 1024 };

static const Type WHOLE = {TYPE_DECIMAL, 0};

/* numerator / denominator * top / bottom. A NULL pointer stands for 1, and `bottom` is positive. */
typedef struct {
    Expr *numerator, *denominator;
    int64_t top, bottom;
    Place place;
} Terms;

typedef struct {
    Arena *arena;
    bool failed; /* what is built from then on is valid, but meaningless */
} Builder;

static Int128 gcd(Int128 a, Int128 b)
{
    return b ? gcd(b, a % b) : MAX(ABS(a), 1);
}

static int64_t narrowed(Builder *builder, Int128 value)
{
    builder->failed |= ABS(value) > INT64_MAX;
    return builder->failed ? 1 : (int64_t)value;
}

static int64_t lcm(Builder *builder, int64_t a, int64_t b)
{
    return narrowed(builder, a / gcd(a, b) * b);
}

static Terms with_factor(Builder *builder, Terms terms, Int128 top, Int128 bottom)
{
    Int128 common = bottom < 0 ? -gcd(top, bottom) : gcd(top, bottom);
    terms.top = narrowed(builder, top / common);
    terms.bottom = narrowed(builder, bottom / common);
    return terms;
}

static Expr *constant(Builder *builder, int64_t value)
{
    return expr_constant(builder->arena, WHOLE, (Value){.as.exact = value});
}

static Expr *operate(Builder *builder, ExprKind kind, Expr *a, Expr *b)
{
    Overflow overflow = {.checked = true};
    if (!builder->failed && a->size + b->size <= MAX_TERM_SIZE)
        bounds_arithmetic(kind, WHOLE, bounds_of_expr(a, NULL, NULL), bounds_of_expr(b, NULL, NULL),
                          &overflow);
    builder->failed = overflow.checked;
    return EXPR_NEW(builder->arena, kind, WHOLE, a->place, a, b);
}

static Expr *times(Builder *builder, Expr *a, Expr *b)
{
    return a && b ? operate(builder, EXPR_MULTIPLY, a, b) : a ? a : b;
}

/* The stored integer of `term`, times `factor`, as a WHOLE. */
static Expr *multiple(Builder *builder, Expr *term, int64_t factor)
{
    if (!term)
        return constant(builder, factor);
    return factor == 1 && type_equal(term->type, WHOLE)
               ? term
               : times(builder, term, constant(builder, factor));
}

/* What the numerator is multiplied by, to bring the terms over a multiple of their `bottom`. */
static int64_t top_over(Builder *builder, Terms terms, int64_t bottom)
{
    return narrowed(builder, (Int128)terms.top * (bottom / terms.bottom));
}

/* One denominator has the place of its division, and several that of the expression around them. */
static Place place_of_both(const Expr *expr, Terms a, Terms b)
{
    return a.denominator && b.denominator ? expr->place : a.denominator ? a.place : b.place;
}

static Terms of_product(Builder *builder, const Expr *expr, Terms a, Terms b)
{
    Terms product = {.numerator = times(builder, a.numerator, b.numerator),
                     .denominator = times(builder, a.denominator, b.denominator),
                     .place = place_of_both(expr, a, b)};
    return with_factor(builder, product, (Int128)a.top * b.top, (Int128)a.bottom * b.bottom);
}

/* A divisor's own denominator would go on top, where a zero is no error. */
static Terms of_quotient(Builder *builder, const Expr *expr, Terms a, Terms b)
{
    builder->failed |= b.denominator || b.top == 0;
    Terms inverse = {.denominator = b.numerator, .place = expr->place};
    return of_product(builder, expr, a, with_factor(builder, inverse, b.bottom, b.top ? b.top : 1));
}

static Terms of_sum(Builder *builder, const Expr *expr, Terms a, Terms b)
{
    Terms sum = {.place = place_of_both(expr, a, b)};
    if (a.denominator && b.denominator && expr_equal(a.denominator, b.denominator)) {
        sum = (Terms){.denominator = a.denominator, .place = a.place};
    } else {
        sum.denominator = times(builder, a.denominator, b.denominator);
        a.numerator = times(builder, a.numerator, b.denominator);
        b.numerator = times(builder, b.numerator, a.denominator);
    }
    int64_t bottom = lcm(builder, a.bottom, b.bottom);
    int64_t left = top_over(builder, a, bottom), right = top_over(builder, b, bottom);
    if (!a.numerator && !b.numerator)
        return with_factor(builder, sum,
                           expr->kind == EXPR_ADD ? (Int128)left + right : (Int128)left - right,
                           bottom);
    int64_t common = (int64_t)gcd(left, right);
    sum.numerator = operate(builder, expr->kind, multiple(builder, a.numerator, left / common),
                            multiple(builder, b.numerator, right / common));
    return with_factor(builder, sum, common, bottom);
}

static Expr *has_value(Builder *builder, Terms terms)
{
    Arena *arena = builder->arena;
    ExprList tests = {0};
    if (terms.numerator)
        ARRAY_PUSH(arena, tests, rewrite_is_not_null(arena, terms.numerator));
    if (terms.denominator)
        ARRAY_PUSH(arena, tests, rewrite_is_not_null(arena, terms.denominator));
    return rewrite_connect(arena, EXPR_AND, tests);
}

static Terms terms_of(Builder *builder, Expr *expr);

/* Each term is a CASE of its own, with the same conditions. */
static Terms of_choice(Builder *builder, const Expr *choice)
{
    Arena *arena = builder->arena;
    int count = choice->args.count;
    Terms *arms = ARENA_ARRAY(arena, Terms, count), all = {.top = 1, .bottom = 1};
    for (int i = 0; i < count; i++) {
        if (expr_is_when(choice, i))
            continue;
        arms[i] = terms_of(builder, choice->args.items[i]);
        all.bottom = lcm(builder, all.bottom, arms[i].bottom);
        all.place = place_of_both(choice, all, arms[i]);
        all.denominator = all.denominator ? all.denominator : arms[i].denominator;
    }
    ExprList above = {0}, below = {0};
    for (int i = 0; i < count; i++) {
        if (expr_is_when(choice, i))
            continue;
        if (i < count - 1) {
            Expr *when =
                choice->kind == EXPR_CASE ? choice->args.items[i - 1] : has_value(builder, arms[i]);
            ARRAY_PUSH(arena, above, when);
            ARRAY_PUSH(arena, below, when);
        }
        ARRAY_PUSH(arena, above,
                   multiple(builder, arms[i].numerator, top_over(builder, arms[i], all.bottom)));
        ARRAY_PUSH(arena, below, multiple(builder, arms[i].denominator, 1));
    }
    all.numerator = expr_new(arena, EXPR_CASE, WHOLE, choice->place, above.count, above.items);
    if (all.denominator)
        all.denominator =
            expr_new(arena, EXPR_CASE, WHOLE, choice->place, below.count, below.items);
    builder->failed |= all.numerator->size > MAX_TERM_SIZE;
    return all;
}

static Terms of_exact(Builder *builder, Expr *exact)
{
    builder->failed |= exact->type.kind != TYPE_INTEGER && exact->type.kind != TYPE_DECIMAL;
    bool is_known = exact->kind == EXPR_CONSTANT && !exact->constant.null;
    return with_factor(builder, (Terms){.numerator = is_known ? NULL : exact},
                       is_known ? exact->constant.as.exact : 1,
                       builder->failed ? 1 : power_of_ten(exact->type.scale));
}

static Terms terms_of(Builder *builder, Expr *expr)
{
    expr = expr->unfolded ? expr->unfolded : expr;
    builder->failed |= expr->size > MAX_SIZE;
    if (builder->failed)
        return (Terms){.top = 1, .bottom = 1};
    if (expr->kind == EXPR_CAST)
        return of_exact(builder, expr->args.items[0]);
    if (expr->kind == EXPR_CASE || expr->kind == EXPR_COALESCE)
        return of_choice(builder, expr);
    if (expr_is_arithmetic(expr)) {
        Terms a = terms_of(builder, expr->args.items[0]);
        Terms b = terms_of(builder, expr->args.items[1]);
        return (expr->kind == EXPR_MULTIPLY ? of_product
                : expr->kind == EXPR_DIVIDE ? of_quotient
                                            : of_sum)(builder, expr, a, b);
    }
    if (expr->kind == EXPR_CONSTANT && expr->constant.null)
        return (Terms){.numerator = expr_null(builder->arena, WHOLE), .top = 1, .bottom = 1};
    builder->failed = expr->kind != EXPR_CONSTANT || expr->constant.as.real != 0;
    return (Terms){.bottom = 1};
}

bool exact_fraction_of(Arena *arena, Expr *expr, ExactFraction *fraction)
{
    Builder builder = {.arena = arena};
    Terms terms = terms_of(&builder, expr);
    fraction->numerator = multiple(&builder, terms.numerator, terms.top);
    fraction->denominator = multiple(&builder, terms.denominator, terms.bottom);
    fraction->place = terms.denominator ? terms.place : expr->place;
    return !builder.failed;
}

/* The transfer rules of interval analysis, and the walk that applies them to a logical expression.
 */
#include "engine/plan/analysis/bounds.h"

#include <float.h>
#include <math.h>

static const RealRange ANY_REAL = {-INFINITY, INFINITY};
static const Type WHOLE = {TYPE_DECIMAL, 0};

Bounds bounds_of_type(Type type, bool nullable)
{
    return (Bounds){type_range(type), ANY_REAL, nullable, false};
}

Bounds bounds_of_constant(Type type, Value value)
{
    Bounds bounds = {.nullable = value.null};
    if (!value.null && type_is_exact(type))
        bounds.exact = (Range){value.as.exact, value.as.exact};
    if (!value.null && type.kind == TYPE_DOUBLE)
        bounds.real = (RealRange){value.as.real, value.as.real};
    return bounds;
}

Bounds bounds_of_stored(const TableColumn *column)
{
    return (Bounds){
        column->ptype.range, {column->real_min, column->real_max}, column->ptype.nullable, false};
}

Bounds bounds_union(Bounds a, Bounds b)
{
    return (Bounds){{MIN(a.exact.min, b.exact.min), MAX(a.exact.max, b.exact.max)},
                    {fmin(a.real.min, b.real.min), fmax(a.real.max, b.real.max)},
                    a.nullable || b.nullable,
                    a.can_fail || b.can_fail};
}

static bool holds_zero(Range range)
{
    return range.min <= 0 && range.max >= 0;
}

/* False if a result may not fit in 128 bits. */
static bool exact_results(ExprKind op, Range a, Range b, Range *results)
{
    if (op == EXPR_REMAINDER) {
        Int128 limit = MAX(range_magnitude(b) - 1, 0);
        *results = (Range){CLAMP(a.min, -limit, 0), CLAMP(a.max, 0, limit)};
        return true;
    }
    if (op == EXPR_DIVIDE && holds_zero(b)) {
        *results = (Range){-range_magnitude(a), range_magnitude(a)};
        return true;
    }
    /* The others are monotonic in each argument, so their extremes lie at the corners. */
    for (int corner = 0; corner < 4; corner++) {
        Int128 x = corner & 1 ? a.max : a.min, y = corner & 2 ? b.max : b.min, z = 0;
        if (op == EXPR_DIVIDE)
            z = x / y;
        else if (op == EXPR_ADD        ? __builtin_add_overflow(x, y, &z)
                 : op == EXPR_SUBTRACT ? __builtin_sub_overflow(x, y, &z)
                                       : __builtin_mul_overflow(x, y, &z))
            return false;
        *results = corner ? (Range){MIN(results->min, z), MAX(results->max, z)} : (Range){z, z};
    }
    return true;
}

/* Of finite ranges; false if a result may overflow or be undefined. Rounding is monotonic, so the
 * rounded corners bound the rounded results. */
static bool finite_results(ExprKind op, RealRange a, RealRange b, RealRange *results)
{
    if (op == EXPR_DIVIDE && b.min <= 0 && b.max >= 0)
        return false;
    for (int corner = 0; corner < 4; corner++) {
        double x = corner & 1 ? a.max : a.min, y = corner & 2 ? b.max : b.min;
        double z = op == EXPR_ADD        ? x + y
                   : op == EXPR_SUBTRACT ? x - y
                   : op == EXPR_MULTIPLY ? x * y
                                         : x / y;
        if (!isfinite(z))
            return false;
        *results =
            corner ? (RealRange){fmin(results->min, z), fmax(results->max, z)} : (RealRange){z, z};
    }
    return true;
}

static RealRange finite_part(RealRange range)
{
    return (RealRange){CLAMP(range.min, -DBL_MAX, DBL_MAX), CLAMP(range.max, -DBL_MAX, DBL_MAX)};
}

/* False if the operation may fail: finite operands overflow, or infinite ones give no value, as in
 * inf - inf, inf * 0 and inf / inf. */
static bool real_results(ExprKind op, RealRange a, RealRange b, RealRange *results)
{
    bool infinite_a = real_may_be_infinite(a), infinite_b = real_may_be_infinite(b);
    bool safe = finite_results(op, finite_part(a), finite_part(b), results);
    if (!infinite_a && !infinite_b) {
        *results = safe ? *results : finite_part(ANY_REAL);
        return safe;
    }
    *results = ANY_REAL;
    RealRange other = infinite_a ? b : a;
    return safe && !(infinite_a && infinite_b) &&
           !(op == EXPR_MULTIPLY && other.min <= 0 && other.max >= 0);
}

Bounds bounds_arithmetic(ExprKind op, Type type, Bounds a, Bounds b, Overflow *overflow)
{
    Bounds result = {.nullable = a.nullable || b.nullable, .can_fail = a.can_fail || b.can_fail};
    *overflow = (Overflow){0};
    if (type.kind == TYPE_DOUBLE) {
        overflow->checked = !real_results(op, a.real, b.real, &result.real);
    } else {
        Range limit = type_range(type), *range = &overflow->unchecked;
        overflow->wraps = !exact_results(op, a.exact, b.exact, range);
        if (overflow->wraps)
            *range = type_range(WHOLE);
        overflow->checked = overflow->wraps || range->min < limit.min || range->max > limit.max;
        result.exact = (Range){CLAMP(range->min, limit.min, limit.max),
                               CLAMP(range->max, limit.min, limit.max)};
        result.can_fail |= (op == EXPR_DIVIDE || op == EXPR_REMAINDER) && holds_zero(b.exact);
    }
    result.can_fail |= overflow->checked;
    return result;
}

/* A kernel may round once where this rounds twice, so the ends are moved out by a few units in the
 * last place. */
Bounds bounds_to_double(Type from, Bounds exact)
{
    const double SLACK = 4 * DBL_EPSILON;
    double unit = (double)power_of_ten(from.scale);
    double min = (double)exact.exact.min / unit, max = (double)exact.exact.max / unit;
    return (Bounds){.real = {min - fabs(min) * SLACK, max + fabs(max) * SLACK},
                    .nullable = exact.nullable,
                    .can_fail = exact.can_fail};
}

Bounds bounds_predicate(ExprKind kind, Bounds args)
{
    return (Bounds){.exact = {0, 1},
                    .nullable = args.nullable && kind != EXPR_IS_NULL && kind != EXPR_NOT_DISTINCT,
                    .can_fail = args.can_fail};
}

Bounds bounds_loop(Type type, Bounds array, Bounds body)
{
    Bounds bounds = bounds_of_type(type, array.nullable);
    bounds.can_fail = array.can_fail || body.can_fail;
    return bounds;
}

/* The one variable that is exact is the index. */
Bounds bounds_of_variable(Type type)
{
    return type_is_exact(type) ? (Bounds){.exact = {1, INT32_MAX}} : bounds_of_type(type, false);
}

Bounds bounds_call(const RtFunction *function, Type type, bool lenient, Bounds args)
{
    Bounds result = bounds_of_type(type, args.nullable || function->can_be_null ||
                                             (lenient && function->can_fail));
    if (function->min < function->max)
        result.exact = (Range){function->min, function->max};
    result.can_fail = args.can_fail || (function->can_fail && !lenient);
    return result;
}

Bounds bounds_monotonic(const RtFunction *function, Bounds call, Range first, Datum second)
{
    RtContext context = {0};
    Datum least, greatest;
    if (first.min <= first.max &&
        function->call(&context, &least, (Datum[]){{.exact = first.min}, second}) == RT_OK &&
        function->call(&context, &greatest, (Datum[]){{.exact = first.max}, second}) == RT_OK)
        call.exact = (Range){least.exact, greatest.exact};
    return call;
}

typedef struct {
    NeverNull *is_never_null;
    const void *context;
    const Bounds *arguments; /* of the macro whose body is being walked */
} Walk;

static Bounds walk_expr(const Walk *walk, const Expr *expr);

static Bounds of_column(const Walk *walk, const Column *column)
{
    Bounds bounds =
        column->origin ? bounds_of_stored(column->origin) : bounds_of_type(column->type, true);
    /* The origin does not settle this, since an outer join may have added NULLs. */
    bounds.nullable = !walk->is_never_null || !walk->is_never_null(walk->context, column);
    return bounds;
}

static Bounds of_args(const Walk *walk, const Expr *expr)
{
    Bounds all = {0};
    ARRAY_EACH (arg, expr->args)
        all = bounds_union(all, walk_expr(walk, *arg));
    return all;
}

/* A cast between exact types multiplies by a power of ten, or divides by one and rounds. */
static Bounds of_cast(Type from, Type to, Bounds value)
{
    if (to.kind == TYPE_DOUBLE)
        return from.kind == TYPE_DOUBLE ? value : bounds_to_double(from, value);
    Overflow overflow;
    Int128 power = power_of_ten(ABS(to.scale - from.scale));
    Bounds factor = {.exact = {power, power}}, rounding = {.exact = {-1, 1}};
    if (to.scale >= from.scale)
        return bounds_arithmetic(EXPR_MULTIPLY, to, value, factor, &overflow);
    value = bounds_arithmetic(EXPR_DIVIDE, WHOLE, value, factor, &overflow);
    return bounds_arithmetic(EXPR_ADD, to, value, rounding, &overflow);
}

/* CASE or COALESCE. */
static Bounds of_choice(const Walk *walk, const Expr *choice)
{
    Bounds all = walk_expr(walk, choice->args.items[choice->args.count - 1]);
    bool each_nullable = all.nullable;
    for (int i = 0; i < choice->args.count - 1; i++) {
        Bounds arg = walk_expr(walk, choice->args.items[i]);
        each_nullable &= arg.nullable;
        if (expr_is_when(choice, i))
            all.can_fail |= arg.can_fail;
        else
            all = bounds_union(all, arg);
    }
    if (choice->kind == EXPR_COALESCE)
        all.nullable = each_nullable;
    return all;
}

static Bounds of_macro(const Walk *walk, const Expr *macro)
{
    g_autofree Bounds *arguments = g_new(Bounds, macro->args.count);
    for (int i = 0; i < macro->args.count; i++)
        arguments[i] = walk_expr(walk, macro->args.items[i]);
    return walk_expr(&(Walk){.arguments = arguments}, macro->body);
}

static Bounds walk_expr(const Walk *walk, const Expr *expr)
{
    Expr **args = expr->args.items;
    switch (expr->kind) {
    case EXPR_COLUMN:
        return of_column(walk, expr->column);
    case EXPR_CONSTANT:
        return bounds_of_constant(expr->type, expr->constant);
    case EXPR_ADD ... EXPR_REMAINDER:
        return bounds_arithmetic(expr->kind, expr->type, walk_expr(walk, args[0]),
                                 walk_expr(walk, args[1]), &(Overflow){0});
    case EXPR_EQUAL ... EXPR_OR:
        return bounds_predicate(expr->kind, of_args(walk, expr));
    case EXPR_CASE:
    case EXPR_COALESCE:
        return of_choice(walk, expr);
    case EXPR_CAST:
        return of_cast(args[0]->type, expr->type, walk_expr(walk, args[0]));
    case EXPR_CALL:
        return bounds_call(expr->function, expr->type, expr->lenient, of_args(walk, expr));
    case EXPR_MACRO:
        return of_macro(walk, expr);
    case EXPR_FLAT_MAP:
    case EXPR_FOLD:
        return bounds_loop(expr->type, walk_expr(walk, args[0]), walk_expr(walk, args[1]));
    case EXPR_VARIABLE:
        return bounds_of_variable(expr->type);
    case EXPR_ARGUMENT:
        return walk->arguments ? walk->arguments[expr->constant.as.exact]
                               : bounds_of_type(expr->type, true);
    }
    g_assert_not_reached();
}

Bounds bounds_of_expr(const Expr *expr, NeverNull *is_never_null, const void *context)
{
    return walk_expr(&(Walk){is_never_null, context, NULL}, expr);
}

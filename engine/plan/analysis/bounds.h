/* Interval analysis: which values an expression can take, whether it can be NULL, and whether it
 * can fail.
 *
 * The transfer rules below are the only ones. The binder and the optimiser apply them to an Expr
 * tree, and lowering applies them to each PhysicalExpr as it is built. Kernels leave out the NULL
 * tests, overflow checks and upper bits that the rules exclude, so a rule must never be too narrow.
 */
#pragma once

#include "engine/plan/logical/expr.h"

/* The greatest absolute value in the range. */
static inline Int128 range_magnitude(Range range)
{
    return MAX(-range.min, range.max);
}

/* Both ends are included. */
typedef struct {
    double min, max;
} RealRange;

static inline bool real_may_be_infinite(RealRange range)
{
    return __builtin_isinf(range.min) || __builtin_isinf(range.max);
}

typedef struct {
    Range exact;    /* of an exact type, as stored integers */
    RealRange real; /* of a DOUBLE */
    bool nullable;
    bool can_fail; /* in this operation or in an argument */
} Bounds;

/* The checks that one arithmetic operation needs. */
typedef struct {
    Range unchecked; /* the exact results, before they are checked against the type's range */
    bool wraps;      /* an exact result may pass 128 bits */
    bool checked;    /* the result may lie outside its type, or a double be divided by zero */
} Overflow;

/* The transfer rules. */

/* Any value of the type. */
Bounds bounds_of_type(Type type, bool nullable);
Bounds bounds_of_constant(Type type, Value value);
Bounds bounds_of_stored(const TableColumn *column);
/* The values of either, as for the results of a CASE. */
Bounds bounds_union(Bounds a, Bounds b);
/* `op` is from EXPR_ADD to EXPR_REMAINDER, and `type` is that of the result. */
Bounds bounds_arithmetic(ExprKind op, Type type, Bounds a, Bounds b, Overflow *overflow);
Bounds bounds_to_double(Type from, Bounds exact);
/* A comparison, test or connective, of any kind from EXPR_EQUAL to EXPR_OR. Here and for a call,
 * `args` is the union of the arguments. */
Bounds bounds_predicate(ExprKind kind, Bounds args);
Bounds bounds_call(const RtFunction *function, Type type, bool lenient, Bounds args);
/* Narrows `call`, the bounds of a function that keeps_order, by the range of its first argument.
 * Any second one is the constant `second`. */
Bounds bounds_monotonic(const RtFunction *function, Bounds call, Range first, Datum second);
Bounds bounds_loop(Type type, Bounds array, Bounds body);
Bounds bounds_of_variable(Type type);

/* The rules applied to a whole expression. A column has the range of its `origin`, if it has one.
 */

typedef bool NeverNull(const void *context, const Column *column);

/* `is_never_null` says which columns hold no NULL. If it is NULL, any column may hold one. */
Bounds bounds_of_expr(const Expr *expr, NeverNull *is_never_null, const void *context);

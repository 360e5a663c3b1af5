#include "engine/sql/typing/quotients.h"

#include "engine/plan/analysis/precise.h"
#include "engine/sql/typing/operators.h"

static const RtFunction *const PRECISE = RT(rt_precise);
static const RtFunction *const ROUND_PRECISE = RT_CHECKED(rt_precise_round);
static const RtFunction *const ROUND_PRECISE_DOUBLE = RT_CHECKED(rt_precise_round_double);
static const RtFunction *const SHOWN = RT(rt_precise_shown);
static const RtFunction *const LOGARITHM = RT(rt_precise_logarithm);
static const RtFunction *const PRODUCT = RT_CHECKED(rt_precise_product);

Expr *round_precisely(Site site, Expr *quotient, Expr *places, Rounding rounding)
{
    bool is_decimal = places->kind == EXPR_CONSTANT && !places->constant.null &&
                      places->constant.as.exact <= DECIMAL_MAX_SCALE;
    return make_call(site, is_decimal ? ROUND_PRECISE : ROUND_PRECISE_DOUBLE,
                     is_decimal ? DECIMAL((int)MAX(places->constant.as.exact, 0)) : TYPE(DOUBLE),
                     EXPRS(make_call(site, PRECISE, DECIMAL(0), EXPRS(quotient)), places,
                           make_integer(site, rounding)));
}

Expr *round_quotient(Site site, Expr *quotient, int places, bool lenient)
{
    Expr *rounded = round_precisely(site, quotient, make_integer(site, places), ROUNDING_NEAREST);
    rounded->lenient = lenient;
    return rounded;
}

/* The subtraction cancels the leading digits, so it is always made precisely. */
Expr *remainder_of_quotients(Site site, ExprList args)
{
    Expr *times = round_precisely(site, make(site, EXPR_DIVIDE, TYPE(DOUBLE), args),
                                  make_integer(site, 0), ROUNDING_TRUNCATE);
    Expr *rest = arithmetic(site, EXPR_SUBTRACT, args.items[0],
                            arithmetic(site, EXPR_MULTIPLY, times, args.items[1]));
    rest = share_operands(site, rest, args);
    return precise_nearest(site.binder->arena, make_call(site, PRECISE, DECIMAL(0), EXPRS(rest)));
}

Expr *printed_quotient(Site site, Expr *quotient)
{
    return make_call(site, SHOWN, TYPE(DOUBLE), EXPRS(quotient));
}

Expr *logarithm_of_quotient(Site site, Expr *quotient)
{
    return make_call(site, LOGARITHM, DECIMAL(0),
                     EXPRS(make_call(site, PRECISE, DECIMAL(0), EXPRS(quotient))));
}

Expr *product_of_quotients(Site site, Expr *logarithms, Expr *negatives)
{
    return precise_nearest(site.binder->arena,
                           make_call(site, PRODUCT, DECIMAL(0), EXPRS(logarithms, negatives)));
}

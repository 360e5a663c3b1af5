/* A quotient is rounded by one integer division. For a sum it is expanded to fixed point by long
 * division, in which each digit is estimated with the divisor's reciprocal. The remainders are
 * exact, so each digit makes up for the error of the one before. */
#include "engine/plan/physical/lower_quotients.h"

#include "engine/runtime/precise.h"

static const Type WHOLE = {TYPE_DECIMAL, 0}, DOUBLE = {TYPE_DOUBLE, 0};
/* The sum of two terms of this size still fits in 64 bits. */
static const Int128 MAX_TERM = (Int128)1 << 61;

typedef struct {
    PhysicalExprPool *pexprs;
    Place place;
    PhysicalExpr *dividend, *divisor; /* as integers of one scale */
} Division;

static bool is_known(const PhysicalExpr *pexpr)
{
    return pexpr->kind == PEXPR_CONSTANT && !pexpr->constant.null;
}

static PhysicalExpr *operate(const Division *division, PhysicalExprKind kind, PhysicalExpr *a,
                             PhysicalExpr *b)
{
    return pexpr_arithmetic(division->pexprs, kind, WHOLE, division->place, a, b);
}

static PhysicalExpr *whole(const Division *division, Int128 value)
{
    return pexpr_fixed(division->pexprs, WHOLE, (Value){.as.exact = value});
}

/* `term` times ten to that power, or NULL if that may pass MAX_TERM. A constant becomes a fixed
 * one, by which a kernel divides with a multiplication. */
static PhysicalExpr *shifted(const Division *division, PhysicalExpr *term, Int128 places)
{
    if (places > DECIMAL_MAX_SCALE)
        return NULL;
    Int128 power = power_of_ten((int)MAX(places, 0));
    if (range_magnitude(term->ptype.range) > MAX_TERM / power ||
        term->ptype.type.kind == TYPE_BOOLEAN)
        return NULL;
    if (is_known(term))
        return whole(division, term->constant.as.exact * power);
    return power > 1 ? operate(division, PEXPR_MULTIPLY, term, whole(division, power)) : term;
}

/* Sets the terms to those of a ratio, in units of its last of `places`. */
static bool take_terms(Division *division, PhysicalExpr **ratio, Int128 places)
{
    Int128 shift = places + ratio[RATIO_DIVISOR_SCALE]->constant.as.exact -
                   ratio[RATIO_DIVIDEND_SCALE]->constant.as.exact;
    division->dividend = shifted(division, ratio[RATIO_DIVIDEND], shift);
    division->divisor = shifted(division, ratio[RATIO_DIVISOR], -shift);
    return division->dividend && division->divisor;
}

/* Chooses by the sign of `term`, with no test if its range decides that. */
static PhysicalExpr *if_negative(const Division *division, PhysicalExpr *term, PhysicalExpr *then,
                                 PhysicalExpr *otherwise)
{
    if (term->ptype.range.min >= 0 || term->ptype.range.max < 0 || then == otherwise)
        return term->ptype.range.min < 0 ? then : otherwise;
    return pexpr_if(division->pexprs,
                    pexpr_compare(division->pexprs, PEXPR_LESS, term, whole(division, 0)), then,
                    otherwise);
}

/* An integer division cuts towards zero, so the dividend is first moved away from it: by half the
 * divisor to round to the nearest, and by one less than the divisor to round the size up. */
static PhysicalExpr *rounded(const Division *division, Type type, Rounding rounding)
{
    PhysicalExpr *dividend = division->dividend, *divisor = division->divisor;
    PhysicalExpr *zero = whole(division, 0), *of_positive = zero, *of_negative = zero;
    PhysicalExpr *size =
        if_negative(division, divisor, operate(division, PEXPR_SUBTRACT, zero, divisor),
                    operate(division, PEXPR_ADD, zero, divisor));
    if (rounding == ROUNDING_NEAREST) {
        of_positive = of_negative = operate(division, PEXPR_DIVIDE, size, whole(division, 2));
    } else if (rounding != ROUNDING_TRUNCATE) {
        PhysicalExpr *up = operate(division, PEXPR_SUBTRACT, size, whole(division, 1));
        PhysicalExpr *if_above = rounding == ROUNDING_CEILING ? up : zero;
        PhysicalExpr *if_below = rounding == ROUNDING_FLOOR ? up : zero;
        of_positive = if_negative(division, divisor, if_below, if_above);
        of_negative = if_negative(division, divisor, if_above, if_below);
    }
    PhysicalExpr *push = if_negative(
        division, dividend, operate(division, PEXPR_SUBTRACT, zero, of_negative), of_positive);
    return pexpr_arithmetic(division->pexprs, PEXPR_DIVIDE, type, division->place,
                            operate(division, PEXPR_ADD, dividend, push), divisor);
}

/* `how` is the places and the Rounding. */
static PhysicalExpr *lower_round(Division *division, Type type, PhysicalExpr **ratio,
                                 PhysicalExpr **how)
{
    Int128 places = how[0]->constant.as.exact;
    if (!is_known(how[0]) || ABS(places) > DECIMAL_MAX_SCALE ||
        !take_terms(division, ratio, places))
        return NULL;
    PhysicalExpr *units = rounded(division, type, (Rounding)how[1]->constant.as.exact);
    return places < 0 ? operate(division, PEXPR_MULTIPLY, units,
                                whole(division, power_of_ten((int)-places)))
                      : units;
}

/* The reciprocal of the divisor. Zero is an error only if the dividend is not NULL. */
static PhysicalExpr *reciprocal(const Division *division)
{
    PhysicalExprPool *pexprs = division->pexprs;
    PhysicalExpr *one = pexpr_fixed(pexprs, DOUBLE, (Value){.as.real = 1});
    if (division->dividend->ptype.nullable)
        one = pexpr_if(pexprs, pexpr_is_null(pexprs, division->dividend),
                       pexpr_null(pexprs, DOUBLE), one);
    PhysicalExpr *divisor = operate(division, PEXPR_ADD, division->divisor, whole(division, 0));
    return pexpr_arithmetic(pexprs, PEXPR_DIVIDE, DOUBLE, division->place, one,
                            pexpr_to_double(pexprs, divisor));
}

/* Appends a digit of so many bits to `digits`, which may be NULL, and leaves the remainder as the
 * dividend. `size` bounds the dividend over the divisor. */
static PhysicalExpr *append_digit(Division *division, PhysicalExpr *digits, PhysicalExpr *inverse,
                                  Int128 size, int bits)
{
    PhysicalExpr *radix = whole(division, (Int128)1 << bits);
    PhysicalExpr *digit =
        pexpr_digit(division->pexprs, division->dividend, radix, inverse, (size << bits) + 1);
    division->dividend =
        pexpr_rest(division->pexprs, division->dividend, radix, digit, division->divisor);
    return digits ? operate(division, PEXPR_ADD, operate(division, PEXPR_MULTIPLY, digits, radix),
                            digit)
                  : digit;
}

/* The two parts share their digits, since equal expressions are computed once. */
static PhysicalExpr *lower_part(Division *division, PhysicalExpr **ratio, bool is_fine)
{
    if (!take_terms(division, ratio, 0) ||
        range_magnitude(division->dividend->ptype.range) >= MAX_DIGIT)
        return NULL;
    PhysicalExpr *inverse = reciprocal(division), *coarse = NULL;
    Int128 size = range_magnitude(division->dividend->ptype.range);
    if (size << PRECISE_COARSE_BITS >= MAX_DIGIT) {
        coarse = append_digit(division, NULL, inverse, size, 0);
        size = 1;
    }
    coarse = append_digit(division, coarse, inverse, size, PRECISE_COARSE_BITS);
    if (!is_fine)
        return coarse;
    PhysicalExpr *fine = append_digit(division, NULL, inverse, 1, PRECISE_FINE_BITS / 2);
    return append_digit(division, fine, inverse, 1, PRECISE_FINE_BITS / 2);
}

PhysicalExpr *lower_quotient_call(PhysicalExprPool *pexprs, const Expr *call, PhysicalExpr **args)
{
    RtFunc *function = call->function->call;
    Division division = {.pexprs = pexprs, .place = call->place};
    if (function == rt_round_ratio && !call->lenient)
        return lower_round(&division, call->type, args, args + RATIO_ARGS);
    if (call->args.count == 0 || args[0]->kind != PEXPR_CALL ||
        args[0]->function->call != rt_precise_ratio)
        return NULL;
    division.place = args[0]->place;
    if (function == rt_precise_round)
        return lower_round(&division, call->type, args[0]->args.items, args + 1);
    return function == rt_precise_coarse || function == rt_precise_fine
               ? lower_part(&division, args[0]->args.items, function == rt_precise_fine)
               : NULL;
}

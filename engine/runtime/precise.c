/* Makes precise values from doubles and ratios, and does their arithmetic, sums and products. */
#include "engine/runtime/double_double.h"

/* Finds a fraction whose double is within `error` of `size`, among the convergents of its continued
 * fraction. The product of its terms is below `limit`. */
static bool recover_fraction(double size, double error, double limit, Pair *fraction)
{
    double top = __builtin_floor(size), bottom = 1, last_top = 1, last_bottom = 0;
    while ((top + 1) * bottom < limit) {
        if (__builtin_fabs(top / bottom - size) <= error) {
            *fraction = divide((Pair){top, 0}, (Pair){bottom, 0});
            return true;
        }
        double term = __builtin_floor(__builtin_fabs(__builtin_fma(size, last_bottom, -last_top) /
                                                     __builtin_fma(size, bottom, -top)));
        term = term < 1 ? 1 : term;
        double next_top = term * top + last_top, next_bottom = term * bottom + last_bottom;
        last_top = top;
        last_bottom = bottom;
        top = next_top;
        bottom = next_bottom;
    }
    return false;
}

/* The decimal with digits below `limit` whose double is within `error` of `size`, or else `size`.
 */
static Pair recover_decimal(double size, double error, double limit)
{
    static const double MAX_EXACT_POWER = 1e22;
    double power = 1;
    while (power < MAX_EXACT_POWER && size * power * 10 < limit)
        power *= 10;
    double digits = __builtin_rint(size * power);
    return __builtin_fabs(digits / power - size) <= error
               ? divide((Pair){digits, 0}, (Pair){power, 0})
               : (Pair){size, 0};
}

static Pair recover(double value, double error, double max_product, double max_digits)
{
    double size = __builtin_fabs(value);
    Pair x;
    if (!recover_fraction(size, error, max_product, &x))
        x = recover_decimal(size, error, max_digits);
    return value < 0 ? negated(x) : x;
}

/* No two fractions or decimals within these limits share a double. */
RT_DEFINE(rt_precise)
{
    return give(context, result, recover(args[0].real, 0, 0x1p48, 1e15));
}

RT_DEFINE(rt_precise_fraction)
{
    return give(context, result, recover(args[0].real, 0, MAX_FRACTION_PRODUCT, 1e15));
}

/* The limits are so low that a value seldom lies that near to such a number by chance. They fall
 * with the digits that have cancelled. The error is capped, since large terms may cancel exactly
 * and leave a true result that is smaller than their rounding error could have been. */
RT_DEFINE(rt_precise_near)
{
    static const double MAX_ERROR = 1e-9, MAX_RELATIVE_ERROR = 1e-12;
    double size = __builtin_fabs(args[0].real), error = args[1].real * 0x1p-51;
    double cap = size * MAX_RELATIVE_ERROR > MAX_ERROR ? size * MAX_RELATIVE_ERROR : MAX_ERROR;
    error = error < cap ? error : cap;
    if (size <= error)
        return give(context, result, (Pair){0, 0});
    double kept = size / args[1].real;
    return give(context, result, recover(args[0].real, error, 0x1p40 * kept, 1e13 * kept));
}

RT_DEFINE(rt_precise_shown)
{
    *result = args[0];
    return RT_OK;
}

RT_DEFINE(rt_precise_ratio)
{
    return args[2].exact == 0 ? by_zero(context) : give(context, result, ratio(args, 0));
}

RT_DEFINE(rt_precise_nearest)
{
    result->real = unpack(args[0].exact).high;
    return RT_OK;
}

/* When the operands cancel, what remains is only their rounding error, so the sum is zero. */
static RtStatus give_sum(RtContext *context, Datum *result, Pair a, Pair b)
{
    Pair sum = add(a, b);
    bool cancels = __builtin_fabs(sum.high) <= RELATIVE_ERROR * __builtin_fabs(a.high);
    return give(context, result, cancels ? (Pair){0, 0} : sum);
}

RT_DEFINE(rt_precise_add)
{
    return give_sum(context, result, unpack(args[0].exact), unpack(args[1].exact));
}

RT_DEFINE(rt_precise_subtract)
{
    return give_sum(context, result, unpack(args[0].exact), unpack(-args[1].exact));
}

RT_DEFINE(rt_precise_multiply)
{
    return give(context, result, multiply(unpack(args[0].exact), unpack(args[1].exact)));
}

RT_DEFINE(rt_precise_divide)
{
    return args[1].exact == 0
               ? by_zero(context)
               : give(context, result, divide(unpack(args[0].exact), unpack(args[1].exact)));
}

/* The packed form is an integer of 114 bits and an exponent, so both parts come by shifts. */
static inline RtStatus give_part(RtContext *context, Datum *result, Int128 packed, bool fine)
{
    enum { FRACTION_BITS = 52, BIAS = 1023, DIGIT_BITS = 113 };
    const int64_t IMPLICIT_BIT = INT64_C(1) << FRACTION_BITS;
    int64_t low, bits = split_packed(packed < 0 ? -packed : packed, &low);
    if ((DoubleBits){.bits = bits}.real >= MAX_DECIMAL / (1 << PRECISE_COARSE_BITS))
        return out_of_range(context);
    Int128 high = (bits & (IMPLICIT_BIT - 1)) | IMPLICIT_BIT;
    UInt128 size = (UInt128)((high << (DIGIT_BITS - FRACTION_BITS)) + low);
    int shift = (int)(bits >> FRACTION_BITS) - BIAS - DIGIT_BITS + PRECISE_COARSE_BITS +
                PRECISE_FINE_BITS; /* to fine units */
    if (shift < 0) {
        size = shift < -DIGIT_BITS - 1 ? 0 : ((size >> (-shift - 1)) + 1) >> 1;
        shift = 0;
    }
    if (fine)
        size = size << shift & (((UInt128)1 << PRECISE_FINE_BITS) - 1);
    else if (shift < PRECISE_FINE_BITS)
        size >>= PRECISE_FINE_BITS - shift;
    else
        size <<= shift - PRECISE_FINE_BITS;
    result->exact = packed < 0 ? -(Int128)size : (Int128)size;
    return RT_OK;
}

RT_DEFINE(rt_precise_coarse)
{
    return give_part(context, result, args[0].exact, false);
}

RT_DEFINE(rt_precise_fine)
{
    return give_part(context, result, args[0].exact, true);
}

RT_DEFINE(rt_precise_total)
{
    const double COARSE_UNITS = 1 << PRECISE_COARSE_BITS;
    const double FINE_UNITS = (double)((Int128)1 << PRECISE_FINE_BITS);
    Pair units =
        add(from_integer(args[0].exact), scaled(from_integer(args[1].exact), 1 / FINE_UNITS));
    Pair total = scaled(units, 1 / COARSE_UNITS);
    return give(context, result,
                __builtin_fabs(total.high) < ABSOLUTE_ERROR ? (Pair){0, 0} : total);
}

static const Pair ONE = {1, 0}, LN_2 = {0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56};
static const double LOGARITHM_UNITS = 0x1p96;

/* For a value that is not negative. */
static int exponent_of(double value)
{
    return (int)((DoubleBits){value}.bits >> 52) - 1023;
}

/* With x = m * 2^e and m near 1, ln m is 2 artanh z, where z = (m - 1) / (m + 1). The later terms
 * of that series are so small that doubles will do. */
RT_DEFINE(rt_precise_logarithm)
{
    enum { BITS = 102, DOUBLE_BITS = 53 };
    static const double ROOT_OF_HALF = 0.7071;
    Pair x = unpack(args[0].exact < 0 ? -args[0].exact : args[0].exact);
    double unit = binade(x.high * ROOT_OF_HALF) * 2;
    result->exact = 0;
    if (unit == 0)
        return RT_OK;
    Pair m = {x.high / unit, x.low / unit}, z = divide(add(m, negated(ONE)), add(m, ONE));
    Pair square = multiply(z, z), series = {0, 0};
    /* Each term is smaller than the last by so many bits. */
    int bits = -1 - exponent_of(__builtin_fabs(square.high));
    int precise_terms = (BITS - DOUBLE_BITS) / bits + 1;
    for (int term = BITS / bits; term >= precise_terms; term--)
        series.high = series.high * square.high + 1.0 / (2 * term + 1);
    for (int term = precise_terms - 1; term >= 0; term--)
        series = add(multiply(series, square), divide(ONE, (Pair){2 * term + 1, 0}));
    Pair exponent = {exponent_of(unit), 0};
    Pair units =
        scaled(add(scaled(multiply(z, series), 2), multiply(exponent, LN_2)), LOGARITHM_UNITS);
    result->exact = take_whole(&units);
    return RT_OK;
}

/* The decimal of 21 digits that is within the error of a product, or else `x`. */
static Pair without_error(Pair x)
{
    static const double MAX_DIGITS = 1e21, PRODUCT_ERROR = 0x1p-84, MIN_SIZE = 1e-18;
    if (x.high <= MIN_SIZE || x.high >= MAX_ROUNDED)
        return x;
    int places = 0;
    for (double size = x.high; size * 10 < MAX_DIGITS; size *= 10)
        places++;
    Pair rest = shifted(x, places);
    double error = rest.high * PRODUCT_ERROR;
    Int128 digits = take_whole(&rest);
    return __builtin_fabs(rest.high) <= error ? shifted(from_integer(digits), -places) : x;
}

RT_DEFINE(rt_precise_product)
{
    enum { TERMS = 24, MAX_EXPONENT = 1023 };
    Pair logarithm = scaled(from_integer(args[0].exact), 1 / LOGARITHM_UNITS), x = ONE;
    double exponent = __builtin_rint(logarithm.high / LN_2.high);
    if (exponent > MAX_EXPONENT + 1)
        return rt_fail(context, "overflow: the product is too large for a double", NO_CULPRIT);
    Pair rest = add(logarithm, multiply((Pair){-exponent, 0}, LN_2));
    for (int term = TERMS; term > 0; term--)
        x = add(ONE, multiply(x, divide(rest, (Pair){term, 0})));
    /* 2^exponent may be no double, but half of it is one unless the product underflows. */
    int64_t biased = exponent <= -MAX_EXPONENT ? 0 : (int64_t)exponent - 1 + MAX_EXPONENT;
    x = without_error(scaled(scaled(x, 2), (DoubleBits){.bits = biased << 52}.real));
    return give(context, result, args[1].exact % 2 ? negated(x) : x);
}

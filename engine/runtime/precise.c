/* Double-double arithmetic (Dekker, 1971), and rounding that allows for its error. */
#include "engine/runtime/precise.h"

#include "engine/runtime/text.h"

/* A double-double: the value is high + low, and `high` is the double nearest to it. */
typedef struct {
    double high, low;
} Pair;

typedef union {
    double real;
    int64_t bits;
} DoubleBits;

/* A value this near to a whole or a half is taken to be one. The absolute bound is for the error
 * that a difference inherits from larger operands; no fraction of 64-bit integers comes so near. */
static const double RELATIVE_ERROR = 0x1p-100, ABSOLUTE_ERROR = 0x1p-66;
static const double MAX_ROUNDED = 1e28, MAX_DECIMAL = 1e38;

static inline Pair two_sum(double a, double b)
{
    double sum = a + b, share = sum - a;
    return (Pair){sum, (a - (sum - share)) + (b - share)};
}

static Pair negated(Pair x)
{
    return (Pair){-x.high, -x.low};
}

static inline Pair add(Pair a, Pair b)
{
    Pair high = two_sum(a.high, b.high), low = two_sum(a.low, b.low);
    high = two_sum(high.high, high.low + low.high);
    return two_sum(high.high, high.low + low.low);
}

static inline Pair multiply(Pair a, Pair b)
{
    double product = a.high * b.high;
    return two_sum(product,
                   __builtin_fma(a.high, b.high, -product) + (a.high * b.low + a.low * b.high));
}

static inline Pair divide(Pair a, Pair b)
{
    double first = a.high / b.high;
    double rest = __builtin_fma(-first, b.high, a.high) + (a.low - first * b.low);
    return two_sum(first, rest / b.high);
}

static Pair scaled(Pair x, double power_of_two)
{
    return (Pair){x.high * power_of_two, x.low * power_of_two};
}

/* `x` times ten to that power. */
static Pair shifted(Pair x, int64_t places)
{
    enum { MAX_STEP = 18 };
    for (int64_t left = places < 0 ? -places : places; left > 0; left -= MAX_STEP) {
        Pair power = {(double)(int64_t)power_of_ten(left < MAX_STEP ? (int)left : MAX_STEP), 0};
        x = places < 0 ? divide(x, power) : multiply(x, power);
    }
    return x;
}

static Pair from_integer(Int128 value)
{
    enum { BITS = 43 };
    if (value > -((Int128)1 << 53) && value < (Int128)1 << 53)
        return (Pair){(double)(int64_t)value, 0};
    int64_t mask = (INT64_C(1) << BITS) - 1;
    Pair top = two_sum((double)(int64_t)(value >> 2 * BITS) * 0x1p86,
                       (double)(int64_t)(value >> BITS & mask) * 0x1p43);
    return add(top, (Pair){(double)(int64_t)(value & mask), 0});
}

/* `whole` is below 2^127 in size. */
static Int128 to_integer(double whole)
{
    if (__builtin_fabs(whole) < 0x1p63)
        return (int64_t)whole;
    double size = __builtin_fabs(whole), top = __builtin_trunc(size * 0x1p-64);
    Int128 value = (Int128)(int64_t)top << 64 | (uint64_t)(size - top * 0x1p64);
    return whole < 0 ? -value : value;
}

/* Returns the nearest integer, and leaves the rest in `x`. */
static Int128 take_whole(Pair *x)
{
    double first = __builtin_rint(x->high);
    Pair rest = two_sum(x->high - first, x->low);
    double second = __builtin_rint(rest.high);
    *x = two_sum(rest.high - second, rest.low);
    return to_integer(first) + to_integer(second);
}

/* The packed form has the bits of `high` on top. Below them is `low` in fixed point, as a fraction
 * of the largest power of two that `high` reaches. */
enum { LOW_BITS = 62 };
static const double LOW_UNITS = 0x1p113;

static double binade(double value)
{
    return (DoubleBits){.bits = (DoubleBits){value}.bits & INT64_C(0x7ff0000000000000)}.real;
}

/* The bits of `high`, from the size of a packed value. */
static int64_t split_packed(Int128 size, int64_t *low)
{
    int64_t bits = (int64_t)((size + ((Int128)1 << (LOW_BITS - 1))) >> LOW_BITS);
    *low = (int64_t)(size - ((Int128)bits << LOW_BITS));
    return bits;
}

static Pair unpack(Int128 packed)
{
    int64_t low;
    double high = (DoubleBits){.bits = split_packed(packed < 0 ? -packed : packed, &low)}.real;
    Pair x = {high, (double)low / LOW_UNITS * binade(high)};
    return packed < 0 ? negated(x) : x;
}

static RtStatus out_of_range(RtContext *context)
{
    return rt_fail(context, "overflow: the number is out of range for its type", NO_CULPRIT);
}

static RtStatus by_zero(RtContext *context)
{
    return rt_fail(context, "division by zero", NO_CULPRIT);
}

static RtStatus give(RtContext *context, Datum *result, Pair x)
{
    if (!__builtin_isfinite(x.high))
        return out_of_range(context);
    Pair size = x.high < 0 ? negated(x) : x;
    double unit = binade(size.high);
    Int128 packed = unit == 0 ? 0
                              : ((Int128)(DoubleBits){size.high}.bits << LOW_BITS) +
                                    (int64_t)(size.low / unit * LOW_UNITS);
    result->exact = x.high < 0 ? -packed : packed;
    return RT_OK;
}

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

/* Brings the terms of a ratio to one scale, where they are then exact as doubles. */
static inline bool short_terms(const Datum *args, int64_t places, int64_t terms[2])
{
    const int64_t LIMIT = INT64_C(1) << 53;
    for (int i = 0; i < 2; i++, args += 2) {
        if (args->exact <= -LIMIT || args->exact >= LIMIT)
            return false;
        terms[i] = (int64_t)args->exact;
        places += i ? (int64_t)args[1].exact : -(int64_t)args[1].exact;
    }
    int64_t term = places < 0 ? terms[1] : terms[0];
    for (int64_t left = places < 0 ? -places : places; left > 0; left--) {
        term *= 10;
        if (term <= -LIMIT || term >= LIMIT)
            return false;
    }
    terms[0] = places < 0 ? terms[0] : term;
    terms[1] = places < 0 ? term : terms[1];
    return true;
}

static Pair ratio(const Datum *args, int64_t places)
{
    int64_t terms[2];
    if (short_terms(args, places, terms))
        return divide((Pair){(double)terms[0], 0}, (Pair){(double)terms[1], 0});
    return shifted(divide(from_integer(args[0].exact), from_integer(args[2].exact)),
                   (int64_t)(args[3].exact - args[1].exact) + places);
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

/* Whether a magnitude with a fraction is rounded up. */
static bool rounds_up(Rounding rounding, bool negative, bool has_half)
{
    return rounding == ROUNDING_NEAREST
               ? has_half
               : rounding == (negative ? ROUNDING_FLOOR : ROUNDING_CEILING);
}

/* `x` is below MAX_ROUNDED in size. */
static Int128 round_to_whole(Pair x, Rounding rounding)
{
    bool negative = x.high < 0;
    Pair rest = negative ? negated(x) : x;
    double error = ABSOLUTE_ERROR + RELATIVE_ERROR * rest.high;
    Int128 size = take_whole(&rest);
    if (rest.high < -error) {
        size--;
        rest = add(rest, (Pair){1, 0});
    }
    if (rest.high > error)
        size += rounds_up(rounding, negative, rest.high - 0.5 + rest.low >= -error);
    return negative ? -size : size;
}

/* `units` are those of the last place that is kept. */
static RtStatus give_decimal(RtContext *context, Datum *result, Int128 units, int64_t places)
{
    for (; places < 0 && units != 0; places++, units *= 10)
        if (__builtin_fabs(from_integer(units).high) > MAX_DECIMAL / 10)
            return out_of_range(context);
    result->exact = units;
    return units >= -DECIMAL_MAX && units <= DECIMAL_MAX ? RT_OK : out_of_range(context);
}

/* Clamps a number of places to the range in which a double can have digits. */
static int64_t places_in(Datum places)
{
    enum { MAX_PLACES = 400 };
    return places.exact > MAX_PLACES    ? MAX_PLACES
           : places.exact < -MAX_PLACES ? -MAX_PLACES
                                        : (int64_t)places.exact;
}

static RtStatus give_rounded(RtContext *context, Datum *result, Pair units, int64_t places,
                             Rounding rounding)
{
    if (!(__builtin_fabs(units.high) < MAX_ROUNDED))
        return rt_fail(context, "overflow: a computed quotient is rounded to 28 digits at most",
                       NO_CULPRIT);
    return give_decimal(context, result, round_to_whole(units, rounding), places);
}

RT_DEFINE(rt_precise_round)
{
    int64_t places = places_in(args[1]);
    return give_rounded(context, result, shifted(unpack(args[0].exact), places), places,
                        (Rounding)args[2].exact);
}

RT_DEFINE(rt_precise_round_double)
{
    int64_t places = places_in(args[1]);
    Pair x = unpack(args[0].exact), units = shifted(x, places);
    if (__builtin_fabs(units.high) < MAX_ROUNDED)
        x = shifted(from_integer(round_to_whole(units, (Rounding)args[2].exact)), -places);
    result->real = x.high + 0.0;
    return __builtin_isfinite(x.high) ? RT_OK : out_of_range(context);
}

/* The magnitude times a power of ten, modulo 2^128. */
static UInt128 shifted_size(Int128 value, int64_t places)
{
    UInt128 size = (UInt128)(value < 0 ? -value : value);
    for (; places > 0; places--)
        size *= 10;
    return size;
}

static double size_of(Int128 value, int64_t places)
{
    double size = __builtin_fabs(from_integer(value).high);
    for (; places > 0; places--)
        size *= 10;
    return size;
}

/* The quotient is estimated, and then corrected by its remainder. That is small, so it is right
 * even where the dividend has wrapped. */
RT_DEFINE(rt_round_ratio)
{
    if (args[2].exact == 0)
        return by_zero(context);
    int64_t places = places_in(args[4]), shift = (int64_t)(args[3].exact - args[1].exact) + places;
    Rounding rounding = (Rounding)args[5].exact;
    double top = size_of(args[0].exact, shift), bottom = size_of(args[2].exact, -shift);
    bool negative = (args[0].exact < 0) != (args[2].exact < 0);
    if (top < bottom / 4) { /* well below a half, however long the divisor is */
        int size = top > 0 && rounds_up(rounding, negative, false);
        return give_decimal(context, result, negative ? -size : size, places);
    }
    /* With such a divisor the remainder of an estimate could wrap. If the dividend fits, the
     * quotient is below 8, and is found by subtraction alone. */
    bool is_long = bottom >= 0x1p124;
    if (top >= 0x1p220 || (is_long && (top >= 0x1.fp126 || bottom >= 0x1.fp126)))
        return give_rounded(context, result, ratio(args, places), places, rounding);
    if (top / bottom >= 1.5 * MAX_DECIMAL)
        return out_of_range(context);

    UInt128 dividend = shifted_size(args[0].exact, shift);
    Int128 divisor = (Int128)shifted_size(args[2].exact, -shift), size;
    if (is_long) {
        size = 0;
    } else if (top < 0x1p52) {
        size = (int64_t)(top / bottom);
    } else {
        Pair estimate = negative ? negated(ratio(args, places)) : ratio(args, places);
        size = take_whole(&estimate);
        Int128 missed = (Int128)(dividend - (UInt128)size * (UInt128)divisor);
        size += (int64_t)(from_integer(missed).high / bottom);
    }
    Int128 rest = (Int128)(dividend - (UInt128)size * (UInt128)divisor);
    for (; rest < 0; rest += divisor)
        size--;
    for (; rest >= divisor; rest -= divisor)
        size++;
    size += rest > 0 && rounds_up(rounding, negative, rest >= divisor - rest);
    return give_decimal(context, result, negative ? -size : size, places);
}

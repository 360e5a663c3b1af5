/* Rounds precise values and ratios, allowing for the error of double-double arithmetic. */
#include "engine/runtime/double_double.h"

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

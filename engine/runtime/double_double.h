/* Double-double arithmetic (Dekker, 1971), and the packed form that a precise value has in a row.
 * For the files that implement precise.h. */
#pragma once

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

static inline Pair negated(Pair x)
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

static inline Pair scaled(Pair x, double power_of_two)
{
    return (Pair){x.high * power_of_two, x.low * power_of_two};
}

/* `x` times ten to that power. */
static inline Pair shifted(Pair x, int64_t places)
{
    enum { MAX_STEP = 18 };
    for (int64_t left = places < 0 ? -places : places; left > 0; left -= MAX_STEP) {
        Pair power = {(double)(int64_t)power_of_ten(left < MAX_STEP ? (int)left : MAX_STEP), 0};
        x = places < 0 ? divide(x, power) : multiply(x, power);
    }
    return x;
}

static inline Pair from_integer(Int128 value)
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
static inline Int128 to_integer(double whole)
{
    if (__builtin_fabs(whole) < 0x1p63)
        return (int64_t)whole;
    double size = __builtin_fabs(whole), top = __builtin_trunc(size * 0x1p-64);
    Int128 value = (Int128)(int64_t)top << 64 | (uint64_t)(size - top * 0x1p64);
    return whole < 0 ? -value : value;
}

/* Returns the nearest integer, and leaves the rest in `x`. */
static inline Int128 take_whole(Pair *x)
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

static inline double binade(double value)
{
    return (DoubleBits){.bits = (DoubleBits){value}.bits & INT64_C(0x7ff0000000000000)}.real;
}

/* The bits of `high`, from the size of a packed value. */
static inline int64_t split_packed(Int128 size, int64_t *low)
{
    int64_t bits = (int64_t)((size + ((Int128)1 << (LOW_BITS - 1))) >> LOW_BITS);
    *low = (int64_t)(size - ((Int128)bits << LOW_BITS));
    return bits;
}

static inline Pair unpack(Int128 packed)
{
    int64_t low;
    double high = (DoubleBits){.bits = split_packed(packed < 0 ? -packed : packed, &low)}.real;
    Pair x = {high, (double)low / LOW_UNITS * binade(high)};
    return packed < 0 ? negated(x) : x;
}

static inline RtStatus out_of_range(RtContext *context)
{
    return rt_fail(context, "overflow: the number is out of range for its type", NO_CULPRIT);
}

static inline RtStatus by_zero(RtContext *context)
{
    return rt_fail(context, "division by zero", NO_CULPRIT);
}

static inline RtStatus give(RtContext *context, Datum *result, Pair x)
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

static inline Pair ratio(const Datum *args, int64_t places)
{
    int64_t terms[2];
    if (short_terms(args, places, terms))
        return divide((Pair){(double)terms[0], 0}, (Pair){(double)terms[1], 0});
    return shifted(divide(from_integer(args[0].exact), from_integer(args[2].exact)),
                   (int64_t)(args[3].exact - args[1].exact) + places);
}

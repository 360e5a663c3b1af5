/* The shortest decimal of a float usually comes from a few roundings in double arithmetic. Where
 * those would not be exact, the float is printed and parsed, which is several times slower. */
#include "engine/formats/parquet/floats.h"

#include "engine/base/vector.h"
#include "engine/types/charconv.h"

#include <float.h>
#include <math.h>

typedef double Reals __attribute__((vector_size(VECTOR_BYTES)));
typedef float Floats __attribute__((vector_size(VECTOR_BYTES / 2)));

static float half_to_float(uint16_t bits)
{
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    float magnitude = exponent == 31  ? (fraction ? NAN : INFINITY)
                      : exponent == 0 ? ldexpf((float)fraction, -24)
                                      : ldexpf((float)(fraction + 1024), exponent - 25);
    return bits >> 15 ? -magnitude : magnitude;
}

static void load_slowly(const char *bytes, int width, size_t count, float *out)
{
    if (width == sizeof(float))
        memcpy(out, bytes, count * sizeof(float));
    for (size_t i = 0; width != sizeof(float) && i < count; i++) {
        uint16_t half;
        memcpy(&half, bytes + i * sizeof half, sizeof half);
        out[i] = half_to_float(half);
    }
}

static double print_and_parse(float value)
{
    char text[32];
    double parsed;
    char *end = float_to_chars(text, text + sizeof text, value, CHARS_SCIENTIFIC).end;
    double_from_chars(text, end, &parsed, CHARS_GENERAL);
    return parsed;
}

VECTOR_INLINE Reals choose(Lanes where, Reals chosen, Reals otherwise)
{
    return (Reals)lanes_choose(where, (Lanes)chosen, (Lanes)otherwise);
}

/* A float has 24 bits, so its product with a power of ten up to 10^12 is exact in a double. At most
 * one decimal of 6 digits reads back as a given float, so the search starts at that many, and 9
 * always do. A lane that it cannot settle is 0 in `*found`. */
VECTOR_INLINE Reals shortest_decimals(Floats floats, Lanes *found)
{
    static const double STEPS[] = {1e8, 1e4, 1e2, 1e1};
    const double rounder = 0x1p52;
    Reals exact = __builtin_convertvector(floats, Reals);
    Lanes sign = (Lanes)exact & INT64_MIN;
    Reals magnitude = (Reals)((Lanes)exact ^ sign), power = (Reals){0} + 1;
#pragma GCC unroll 4
    for (size_t i = 0; i < sizeof STEPS / sizeof *STEPS; i++)
        power = choose((Lanes)(magnitude * power * STEPS[i] < 1e6), power * STEPS[i], power);
    /* A decimal reads back as the float if it is within half a unit of the last place. Below a
     * power of two the unit is half as large, and a tie goes to the even float. */
    Lanes fraction = (Lanes)magnitude & ((INT64_C(1) << 52) - 1);
    Reals above = (Reals)((Lanes)magnitude ^ fraction) * 0x1p-24 + DBL_MIN * 4; /* no denormal */
    above = (Reals)((Lanes)above + (~fraction >> 29 & 1));
    Reals below = choose(fraction == 0, above / 2, above), digits = magnitude, scale = power;
    Lanes settled = {0};
#pragma GCC unroll 4
    for (int count = 6; count <= 9; count++, power *= 10) {
        Reals scaled = magnitude * power, rounded = scaled + rounder - rounder;
        Lanes fits = (Lanes)(rounded - scaled < above * power) &
                     (Lanes)(scaled - rounded < below * power) & ~settled;
        digits = choose(fits, rounded, digits);
        scale = choose(fits, power, scale);
        settled |= fits;
    }
    /* Below 2^24, no two whole numbers are the same float. */
    settled &= (Lanes)(scale <= 1e12) & (Lanes)(magnitude < 0x1p24) & (Lanes)(magnitude >= FLT_MIN);
    *found = settled | (Lanes)(magnitude == 0) | ~(Lanes)(magnitude < INFINITY);
    return choose(settled, (Reals)((Lanes)(digits / scale) | sign), exact);
}

VECTOR_INLINE void widen_group(const char *floats, double *out)
{
    Floats group;
    Lanes found;
    memcpy(&group, floats, sizeof group);
    lanes_store(out, (Lanes)shortest_decimals(group, &found));
    for (uint64_t left = lanes_mask(~found); left; left &= left - 1) {
        float value;
        memcpy(&value, floats + (size_t)__builtin_ctzll(left) * sizeof value, sizeof value);
        out[__builtin_ctzll(left)] = print_and_parse(value);
    }
}

void SIMD_NAME(floats_widen)(const char *bytes, int width, size_t count, double *out)
{
    size_t at = 0;
    for (; width == sizeof(float) && at + LANES <= count; at += LANES)
        widen_group(bytes + at * sizeof(float), out + at);
    for (; at < count; at += LANES) {
        size_t lanes = count - at < LANES ? count - at : LANES;
        float floats[LANES] = {0};
        double decimals[LANES];
        load_slowly(bytes + at * (size_t)width, width, lanes, floats);
        widen_group((const char *)floats, decimals);
        memcpy(out + at, decimals, lanes * sizeof *out);
    }
}

/* Plain loops, which the C compiler vectorises. */
#include "engine/codegen/baseline/lanes_simd.h"

#include "engine/base/vector.h"
#include "engine/runtime/kernel.h"

#define EACH_LANE for (int i = 0; i < VECTOR_LANES; i++)

#define COMPARISON(name, Lane, holds)                                                              \
    static uint64_t name(const Lane *a, const Lane *b)                                             \
    {                                                                                              \
        char results[VECTOR_LANES];                                                                \
        EACH_LANE                                                                                  \
            results[i] = (char)-(holds);                                                           \
        return mask_beyond_ascii(results);                                                         \
    }

#define ELEMENTWISE(name, Lane, result)                                                            \
    static void name(Lane *restrict out, const Lane *restrict a, const Lane *restrict b)           \
    {                                                                                              \
        EACH_LANE                                                                                  \
            out[i] = (Lane)(result);                                                               \
    }

#define RESIZE(from, to)                                                                           \
    static void resize_##from##_to_##to(int##to##_t *restrict out,                                 \
                                        const int##from##_t *restrict a)                           \
    {                                                                                              \
        EACH_LANE                                                                                  \
            out[i] = (int##to##_t)a[i];                                                            \
    }

VECTOR_INLINE void blend(void *out, uint64_t mask, const void *then, const void *otherwise,
                         int step, int width)
{
#pragma GCC unroll 8
    for (int at = 0; at < VECTOR_LANES * width; at += VECTOR_BYTES)
        lanes_store((char *)out + at,
                    lanes_blend(mask >> (at / width), lanes_load((const char *)then + at),
                                lanes_load((const char *)otherwise + at * step), width));
}

/* The lanes outside the mask take the operation's identity. */
#define REDUCTION(name, Lane, identity, combined)                                                  \
    static uint64_t name(uint64_t first, const Lane *lanes, uint64_t mask)                         \
    {                                                                                              \
        typedef Lane Vector __attribute__((vector_size(VECTOR_BYTES)));                            \
        Vector identities = (Vector){0} + (Lane)(identity);                                        \
        Lane kept[VECTOR_LANES], total = (Lane)first;                                              \
        if (~mask) {                                                                               \
            blend(kept, mask, lanes, &identities, 0, sizeof(Lane));                                \
            lanes = kept;                                                                          \
        }                                                                                          \
        EACH_LANE                                                                                  \
            total = (Lane)(combined);                                                              \
        return (uint64_t)total;                                                                    \
    }

#define DEFINE_INTEGERS(bits)                                                                      \
    COMPARISON(equal_##bits, int##bits##_t, a[i] == b[i])                                          \
    COMPARISON(greater_##bits, int##bits##_t, a[i] > b[i])                                         \
    ELEMENTWISE(add_##bits, uint##bits##_t, a[i] + b[i])                                           \
    ELEMENTWISE(subtract_##bits, uint##bits##_t, a[i] - b[i])                                      \
    ELEMENTWISE(multiply_##bits, uint##bits##_t, 1U * a[i] * b[i])                                 \
    ELEMENTWISE(and_##bits, uint##bits##_t, a[i] & b[i])                                           \
    ELEMENTWISE(shift_right_##bits, int##bits##_t, a[i] >> b[i])                                   \
    REDUCTION(sum_##bits, uint##bits##_t, 0, total + lanes[i])                                     \
    REDUCTION(least_##bits, int##bits##_t, INT##bits##_MAX, MIN(total, lanes[i]))                  \
    REDUCTION(greatest_##bits, int##bits##_t, INT##bits##_MIN, MAX(total, lanes[i]))               \
    static void blend_##bits(void *out, uint64_t mask, const void *then, const void *otherwise)    \
    {                                                                                              \
        blend(out, mask, then, otherwise, 1, (bits) / 8);                                          \
    }                                                                                              \
    RESIZE(bits, 8)                                                                                \
    RESIZE(bits, 16)                                                                               \
    RESIZE(bits, 32)                                                                               \
    RESIZE(bits, 64)                                                                               \
    static void fill_##bits(uint##bits##_t *out, uint64_t value)                                   \
    {                                                                                              \
        EACH_LANE                                                                                  \
            out[i] = (uint##bits##_t)value;                                                        \
    }

#define LIST_INTEGERS(bits)                                                                        \
    {                                                                                              \
        equal_##bits, greater_##bits, add_##bits, subtract_##bits, multiply_##bits, and_##bits,    \
            shift_right_##bits, fill_##bits, blend_##bits, sum_##bits, least_##bits,               \
            greatest_##bits,                                                                       \
        {                                                                                          \
            resize_##bits##_to_8, resize_##bits##_to_16, resize_##bits##_to_32,                    \
                resize_##bits##_to_64                                                              \
        }                                                                                          \
    }

DEFINE_INTEGERS(8) /* NOLINT(bugprone-signed-char-misuse): the lanes are signed numbers */
DEFINE_INTEGERS(16)
DEFINE_INTEGERS(32)
DEFINE_INTEGERS(64)
COMPARISON(equal_reals, double, a[i] == b[i])
COMPARISON(unequal_reals, double, a[i] != b[i])
COMPARISON(less_reals, double, a[i] < b[i])
COMPARISON(less_equal_reals, double, a[i] <= b[i])
COMPARISON(unordered_reals, double, __builtin_isunordered(a[i], b[i]))
ELEMENTWISE(add_reals, double, a[i] + b[i])
ELEMENTWISE(subtract_reals, double, a[i] - b[i])
ELEMENTWISE(multiply_reals, double, a[i] * b[i])

static void spread_mask(uint8_t *out, uint64_t mask)
{
    EACH_LANE
        out[i] = mask >> i & 1;
}

const LaneFunctions *SIMD_NAME(lane_functions)(void)
{
    static const LaneFunctions FUNCTIONS = {
        .integers = {LIST_INTEGERS(8), LIST_INTEGERS(16), LIST_INTEGERS(32), LIST_INTEGERS(64)},
        .compare_reals = {[REAL_EQUAL] = equal_reals,
                          [REAL_NOT_EQUAL] = unequal_reals,
                          [REAL_LESS] = less_reals,
                          [REAL_LESS_EQUAL] = less_equal_reals,
                          [REAL_UNORDERED] = unordered_reals},
        .add_reals = add_reals,
        .subtract_reals = subtract_reals,
        .multiply_reals = multiply_reals,
        .spread_mask = spread_mask,
    };
    return &FUNCTIONS;
}

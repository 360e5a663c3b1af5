/* Vectors as wide as the file is compiled for: 16 bytes, or up to 64 in a file of simd.h.
 *
 * C's operators work on these types lane by lane, and a comparison gives a *condition*: a lane of
 * ones or of zeroes. The functions are what the operators lack, each for x86, for NEON and in plain
 * C. No other file uses an architecture's intrinsics. Little-endian only. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#if defined(__AVX512VBMI2__) && defined(__AVX512BW__) && defined(__AVX512DQ__)
#include <immintrin.h>
#define VECTOR_BYTES 64
#define X86(operation) _mm512_##operation
typedef __m512i X86Vector;
#elif defined(__AVX2__)
#include <immintrin.h>
#define VECTOR_BYTES 32
#define X86(operation) _mm256_##operation
typedef __m256i X86Vector;
#elif defined(__SSE2__)
#include <emmintrin.h>
#define VECTOR_BYTES 16
#define X86(operation) _mm_##operation
typedef __m128i X86Vector;
#elif defined(__aarch64__)
#include <arm_neon.h>
#define VECTOR_BYTES 16
#else
#define VECTOR_BYTES 16
#endif

#define X86_APPLY(operation, a, b) X86(operation)((X86Vector)(a), (X86Vector)(b))
#define VECTOR_INLINE static inline __attribute__((always_inline))

/* A block is 16 bytes of a vector. */
enum { LANES = VECTOR_BYTES / 8, LANES32 = VECTOR_BYTES / 4, VECTOR_BLOCKS = VECTOR_BYTES / 16 };

typedef int64_t Lanes __attribute__((vector_size(VECTOR_BYTES)));
typedef uint64_t UnsignedLanes __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t Lanes32 __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t SignedLanes32 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t Lanes16 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint8_t Lanes8 __attribute__((vector_size(VECTOR_BYTES)));

/* ---- Loads and stores. None needs alignment. */

VECTOR_INLINE Lanes lanes_all(int64_t value)
{
    return (Lanes){0} + value;
}

VECTOR_INLINE Lanes lanes_load(const void *from)
{
    Lanes lanes;
    memcpy(&lanes, from, sizeof lanes);
    return lanes;
}

/* Reads no more than `count` values, and puts `filler` in any other lanes. */
VECTOR_INLINE Lanes lanes_load_some(const void *from, int count, int64_t filler)
{
    if (__builtin_expect(count >= LANES, 1))
        return lanes_load(from);
    int64_t padded[LANES];
    for (int lane = 0; lane < LANES; lane++)
        padded[lane] = filler;
    return lanes_load(memcpy(padded, from, (size_t)count * sizeof filler));
}

VECTOR_INLINE void lanes_store(void *to, Lanes lanes)
{
    memcpy(to, &lanes, sizeof lanes);
}

/* Stores the low `width` bytes of each lane, side by side. `width` is 1, 2 or 4. */
VECTOR_INLINE void lanes_store_narrow(void *to, Lanes lanes, int width)
{
#if VECTOR_BYTES == 32
    __m128i low = _mm256_castsi256_si128(
        _mm256_permutevar8x32_epi32((__m256i)lanes, _mm256_setr_epi32(0, 2, 4, 6, 0, 0, 0, 0)));
    if (width < 4)
        low = _mm_shuffle_epi8(low, _mm_set1_epi64x(width == 1 ? 0x0c080400 : 0x0d0c090805040100));
    memcpy(to, &low, (size_t)(LANES * width));
#else
    typedef int8_t Of1 __attribute__((vector_size(LANES)));
    typedef int16_t Of2 __attribute__((vector_size(LANES * 2)));
    typedef int32_t Of4 __attribute__((vector_size(LANES * 4)));
    Of1 of1 = __builtin_convertvector(lanes, Of1);
    Of2 of2 = __builtin_convertvector(lanes, Of2);
    Of4 of4 = __builtin_convertvector(lanes, Of4);
    if (width == 1)
        memcpy(to, &of1, sizeof of1);
    else if (width == 2)
        memcpy(to, &of2, sizeof of2);
    else
        memcpy(to, &of4, sizeof of4);
#endif
}

/* Block n comes from at[n * step]. */
VECTOR_INLINE Lanes lanes_load_blocks(const char *const *at, int step)
{
#define BLOCK(n) _mm_loadu_si128((const __m128i *)at[(n) * step])
#if VECTOR_BYTES == 64
    __m256i half = _mm256_inserti128_si256(_mm256_castsi128_si256(BLOCK(0)), BLOCK(1), 1);
    return (Lanes)_mm512_inserti32x4(_mm512_inserti32x4(_mm512_castsi256_si512(half), BLOCK(2), 2),
                                     BLOCK(3), 3);
#elif VECTOR_BYTES == 32
    return (Lanes)_mm256_inserti128_si256(_mm256_castsi128_si256(BLOCK(0)), BLOCK(1), 1);
#else
    (void)step;
    return lanes_load(*at);
#endif
#undef BLOCK
}

typedef struct {
    Lanes first, second;
} LanePair;

/* For each lane, the two words at its address. A gather instruction is slower on most CPUs. */
VECTOR_INLINE LanePair lanes_gather(const char *const at[LANES])
{
    Lanes even = lanes_load_blocks(at, 2), odd = lanes_load_blocks(at + 1, 2);
#ifdef X86
    return (LanePair){(Lanes)X86_APPLY(unpacklo_epi64, even, odd),
                      (Lanes)X86_APPLY(unpackhi_epi64, even, odd)};
#else
    return (LanePair){{even[0], odd[0]}, {even[1], odd[1]}};
#endif
}

/* ---- Lanes of 64 bits. */

/* Bit by bit. */
VECTOR_INLINE Lanes lanes_choose(Lanes where, Lanes chosen, Lanes otherwise)
{
    return (where & chosen) | (~where & otherwise);
}

VECTOR_INLINE Lanes lanes_if_zero(Lanes tested, Lanes chosen, Lanes otherwise)
{
#if VECTOR_BYTES == 64
    __mmask8 zeroes = X86_APPLY(testn_epi64_mask, tested, tested);
    return (Lanes)_mm512_mask_mov_epi64((__m512i)otherwise, zeroes, (__m512i)chosen);
#else
    return lanes_choose(tested == 0, chosen, otherwise);
#endif
}

/* A bit for each lane that is negative, as a true condition is. */
VECTOR_INLINE uint64_t lanes_mask(Lanes condition)
{
#if VECTOR_BYTES == 64
    return _mm512_movepi64_mask((__m512i)condition);
#elif VECTOR_BYTES == 32
    return (uint64_t)_mm256_movemask_pd((__m256d)condition);
#else
    return (uint64_t)condition[0] >> 63 | (uint64_t)condition[1] >> 63 << 1;
#endif
}

VECTOR_INLINE Lanes lanes_max(Lanes a, Lanes b)
{
#if VECTOR_BYTES == 64
    return (Lanes)X86_APPLY(max_epi64, a, b);
#else
    return lanes_choose(a > b, a, b);
#endif
}

/* The shifts bring in zeroes, and give 0 for a count outside 0 to 63. */
VECTOR_INLINE Lanes lanes_left(Lanes lanes, Lanes count)
{
#if VECTOR_BYTES > 16
    return (Lanes)X86_APPLY(sllv_epi64, lanes, count);
#else
    return (Lanes)((UnsignedLanes)lanes << (UnsignedLanes)(count & 63)) & ((count & ~63) == 0);
#endif
}

VECTOR_INLINE Lanes lanes_right(Lanes lanes, Lanes count)
{
#if VECTOR_BYTES > 16
    return (Lanes)X86_APPLY(srlv_epi64, lanes, count);
#else
    return (Lanes)((UnsignedLanes)lanes >> (UnsignedLanes)(count & 63)) & ((count & ~63) == 0);
#endif
}

VECTOR_INLINE Lanes lanes_down(Lanes lanes, int count)
{
    return (Lanes)((UnsignedLanes)lanes >> count);
}

/* The product of the low 32 bits of each, with their signs. */
VECTOR_INLINE Lanes lanes_multiply(Lanes a, Lanes b)
{
#if VECTOR_BYTES > 16
    return (Lanes)X86_APPLY(mul_epi32, a, b);
#elif defined(__aarch64__)
    return (Lanes)vmull_s32(vmovn_s64((int64x2_t)a), vmovn_s64((int64x2_t)b));
#else
    return (Lanes){(int64_t)(int32_t)a[0] * (int32_t)b[0], (int64_t)(int32_t)a[1] * (int32_t)b[1]};
#endif
}

VECTOR_INLINE Lanes lanes_times(Lanes lanes, int32_t factor)
{
    return lanes_multiply(lanes, lanes_all(factor));
}

/* Wraps round. */
VECTOR_INLINE uint64_t lanes_sum(Lanes lanes)
{
#if VECTOR_BYTES == 64
    lanes = (Lanes)X86_APPLY(add_epi64, lanes,
                             _mm512_shuffle_i64x2((__m512i)lanes, (__m512i)lanes, 0x4e));
    __m256i half = _mm512_castsi512_si256((__m512i)lanes);
#elif VECTOR_BYTES == 32
    __m256i half = (__m256i)lanes;
#endif
#if VECTOR_BYTES > 16
    __m128i two = _mm_add_epi64(_mm256_castsi256_si128(half), _mm256_extracti128_si256(half, 1));
    return (uint64_t)two[0] + (uint64_t)two[1];
#else
    return (uint64_t)lanes[0] + (uint64_t)lanes[1];
#endif
}

VECTOR_INLINE uint64_t lanes_union(Lanes lanes)
{
    uint64_t bits = 0;
    for (int lane = 0; lane < LANES; lane++)
        bits |= (uint64_t)lanes[lane];
    return bits;
}

VECTOR_INLINE int64_t lanes_greatest(Lanes lanes)
{
    int64_t greatest = lanes[0];
    for (int lane = 1; lane < LANES; lane++)
        greatest = lanes[lane] > greatest ? lanes[lane] : greatest;
    return greatest;
}

/* For lanes of `width` bytes: each comes from `then` if its bit is set, lowest first. */
VECTOR_INLINE Lanes lanes_blend(uint64_t bits, Lanes then, Lanes otherwise, int width)
{
#if VECTOR_BYTES == 64
    __m512i a = (__m512i)otherwise, b = (__m512i)then;
    return (Lanes)(width == 1   ? _mm512_mask_blend_epi8(bits, a, b)
                   : width == 2 ? _mm512_mask_blend_epi16((__mmask32)bits, a, b)
                   : width == 4 ? _mm512_mask_blend_epi32((__mmask16)bits, a, b)
                                : _mm512_mask_blend_epi64((__mmask8)bits, a, b));
#else
    const uint64_t each_byte = UINT64_C(0x0101010101010101);
    uint64_t own_bits = width == 1   ? UINT64_C(0x8040201008040201)
                        : width == 2 ? UINT64_C(0x0808040402020101)
                        : width == 4 ? UINT64_C(0x0202020201010101)
                                     : each_byte;
    UnsignedLanes spread = {0};
    for (int lane = 0; lane < LANES; lane++)
        spread[lane] = (bits >> (lane * 8 / width) & 0xff) * each_byte;
    return lanes_choose((Lanes)((Lanes8)(spread & own_bits) != 0), then, otherwise);
#endif
}

/* ---- Lanes of 32 bits. */

VECTOR_INLINE Lanes32 lanes32_max(Lanes32 a, Lanes32 b)
{
#if VECTOR_BYTES > 16
    return (Lanes32)X86_APPLY(max_epu32, a, b);
#else
    return (Lanes32)lanes_choose((Lanes)(a > b), (Lanes)a, (Lanes)b);
#endif
}

VECTOR_INLINE Lanes32 lanes32_min(Lanes32 a, Lanes32 b)
{
#if VECTOR_BYTES > 16
    return (Lanes32)X86_APPLY(min_epu32, a, b);
#else
    return (Lanes32)lanes_choose((Lanes)(a < b), (Lanes)a, (Lanes)b);
#endif
}

/* A bit for each lane. */
VECTOR_INLINE uint32_t lanes32_unequal(Lanes32 a, Lanes32 b)
{
#if VECTOR_BYTES == 64
    return X86_APPLY(cmpneq_epi32_mask, a, b);
#else
    uint32_t mask = 0;
    for (int lane = 0; lane < LANES32; lane++)
        mask |= (uint32_t)(a[lane] != b[lane]) << lane;
    return mask;
#endif
}

/* Extends the signs of values of 1, 2 or 4 bytes. */
VECTOR_INLINE Lanes32 lanes32_load_signed(const void *from, int width)
{
    if (width == 4)
        return (Lanes32)lanes_load(from);
#if VECTOR_BYTES == 64
    return (Lanes32)(width == 1 ? _mm512_cvtepi8_epi32(_mm_loadu_si128(from))
                                : _mm512_cvtepi16_epi32(_mm256_loadu_si256(from)));
#else
    SignedLanes32 lanes = {0};
    for (int lane = 0; lane < LANES32; lane++)
        lanes[lane] = width == 1 ? ((const int8_t *)from)[lane] : ((const int16_t *)from)[lane];
    return (Lanes32)lanes;
#endif
}

VECTOR_INLINE Lanes32 lanes32_load_low_halves(const uint64_t *from)
{
#if VECTOR_BYTES == 64
    __m512i even = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
    return (Lanes32)_mm512_permutex2var_epi32((__m512i)lanes_load(from), even,
                                              (__m512i)lanes_load(from + LANES));
#else
    Lanes32 lanes = {0};
    for (int lane = 0; lane < LANES32; lane++)
        lanes[lane] = (uint32_t)from[lane];
    return lanes;
#endif
}

/* The offsets are in bytes, and below 2 GiB. */
VECTOR_INLINE Lanes32 lanes32_gather(const void *base, Lanes32 offsets)
{
#if VECTOR_BYTES == 64
    return (Lanes32)_mm512_i32gather_epi32((__m512i)offsets, base, 1);
#else
    uint32_t values[LANES32];
    for (int lane = 0; lane < LANES32; lane++)
        memcpy(&values[lane], (const char *)base + offsets[lane], sizeof *values);
    return (Lanes32)lanes_load(values);
#endif
}

/* Each of `places` picks a lane of the two vectors. */
VECTOR_INLINE Lanes32 lanes32_look_up(const Lanes32 table[2], Lanes32 places)
{
#if VECTOR_BYTES == 64
    return (Lanes32)_mm512_permutex2var_epi32((__m512i)table[0], (__m512i)places,
                                              (__m512i)table[1]);
#else
    return lanes32_gather(table, places * 4);
#endif
}

/* Widens the lanes whose bits are in `kept`, and writes rubbish after them, up to a whole vector.
 */
VECTOR_INLINE void lanes32_store_kept(uint64_t *out, Lanes32 lanes, uint32_t kept)
{
#if VECTOR_BYTES == 64
    __m512i packed = _mm512_maskz_compress_epi32((__mmask16)kept, (__m512i)lanes);
    _mm512_storeu_si512(out, _mm512_cvtepu32_epi64(_mm512_castsi512_si256(packed)));
    _mm512_storeu_si512(out + LANES, _mm512_cvtepu32_epi64(_mm512_extracti64x4_epi64(packed, 1)));
#else
    for (int lane = 0; lane < LANES32; lane++) {
        *out = lanes[lane];
        out += kept >> lane & 1;
    }
#endif
}

/* ---- The bytes within lanes. */

/* A condition for each byte. */
VECTOR_INLINE Lanes bytes_equal(Lanes bytes, uint8_t wanted)
{
    return (Lanes)((Lanes8)bytes == wanted);
}

/* A bit for each byte whose top bit is set. */
VECTOR_INLINE uint64_t bytes_mask(Lanes bytes)
{
#if VECTOR_BYTES == 64
    return _mm512_movepi8_mask((__m512i)bytes);
#elif defined(X86)
    return (uint32_t)X86(movemask_epi8)((X86Vector)bytes);
#else
    const uint64_t tops = UINT64_C(0x8080808080808080), gather = UINT64_C(0x0002040810204081);
    return ((uint64_t)bytes[0] & tops) * gather >> 56 |
           ((uint64_t)bytes[1] & tops) * gather >> 56 << 8;
#endif
}

/* How far each byte is above its limit, or 0. */
VECTOR_INLINE Lanes bytes_excess(Lanes bytes, Lanes limits)
{
#ifdef X86
    return (Lanes)X86_APPLY(subs_epu8, bytes, limits);
#elif defined(__aarch64__)
    return (Lanes)vqsubq_u8((uint8x16_t)bytes, (uint8x16_t)limits);
#else
    return (Lanes)((Lanes8)bytes - (Lanes8)limits) & (Lanes)((Lanes8)bytes > (Lanes8)limits);
#endif
}

/* The sum of each lane's bytes. */
VECTOR_INLINE Lanes bytes_sum(Lanes bytes)
{
#ifdef X86
    return (Lanes)X86_APPLY(sad_epu8, bytes, lanes_all(0));
#elif defined(__aarch64__)
    return (Lanes)vpaddlq_u32(vpaddlq_u16(vpaddlq_u8((uint8x16_t)bytes)));
#else
    Lanes16 pairs = ((Lanes16)bytes & 0xff) + ((Lanes16)bytes >> 8);
    return (Lanes)((UnsignedLanes)pairs * UINT64_C(0x0001000100010001) >> 48);
#endif
}

/* Each byte of `places` picks one from the same block of `table`. Above 15 it picks any value. */
VECTOR_INLINE Lanes bytes_look_up(Lanes table, Lanes places)
{
#if VECTOR_BYTES > 16
    return (Lanes)X86_APPLY(shuffle_epi8, table, places);
#elif defined(__aarch64__)
    return (Lanes)vqtbl1q_u8((uint8x16_t)table, (uint8x16_t)places);
#else
    Lanes8 picked = {0};
    for (int at = 0; at < VECTOR_BYTES; at++)
        picked[at] = ((Lanes8)table)[((Lanes8)places)[at] % VECTOR_BYTES];
    return (Lanes)picked;
#endif
}

/* Takes bytes for decimal digits, the lower one first. Gives the value of each two, in 16 bits. */
VECTOR_INLINE Lanes bytes_join_pairs(Lanes digits)
{
#if VECTOR_BYTES > 16
    return (Lanes)X86_APPLY(maddubs_epi16, digits, (Lanes16){0} + (10 + (1 << 8)));
#else
    return (Lanes)(((Lanes16)digits & 0xff) * 10 + ((Lanes16)digits >> 8));
#endif
}

/* The same for each four, in 32 bits. */
VECTOR_INLINE Lanes bytes_join_fours(Lanes digits)
{
    Lanes32 pairs = (Lanes32)bytes_join_pairs(digits);
#ifdef X86
    return (Lanes)X86_APPLY(madd_epi16, pairs, (Lanes32){0} + (100 + (1 << 16)));
#else
    return (Lanes)((pairs & 0xffff) * 100 + (pairs >> 16));
#endif
}

/* ---- Masks of 64 bytes of text, in which bit i stands for byte i. */

#ifdef __aarch64__
/* Each byte keeps the bit of its place, and three rounds of pairwise sums bring those together. */
VECTOR_INLINE uint64_t neon_mask(uint8x16_t a, uint8x16_t b, uint8x16_t c, uint8x16_t d)
{
    uint8x16_t bits = (uint8x16_t)vdupq_n_u64(UINT64_C(0x8040201008040201));
    uint8x16_t sums = vpaddq_u8(vpaddq_u8(a & bits, b & bits), vpaddq_u8(c & bits, d & bits));
    return vgetq_lane_u64((uint64x2_t)vpaddq_u8(sums, sums), 0);
}
#endif

VECTOR_INLINE uint64_t mask_of_byte(const char *text, char wanted)
{
#if VECTOR_BYTES == 64
    return _mm512_cmpeq_epi8_mask((__m512i)lanes_load(text), _mm512_set1_epi8(wanted));
#elif defined(__aarch64__)
#define EQUAL(at) (uint8x16_t) bytes_equal(lanes_load(text + (at)), (uint8_t)wanted)
    return neon_mask(EQUAL(0), EQUAL(16), EQUAL(32), EQUAL(48));
#undef EQUAL
#else
    uint64_t mask = 0;
#pragma GCC unroll 4
    for (int at = 0; at < 64; at += VECTOR_BYTES)
        mask |= bytes_mask(bytes_equal(lanes_load(text + at), (uint8_t)wanted)) << at;
    return mask;
#endif
}

VECTOR_INLINE uint64_t mask_beyond_ascii(const char *text)
{
#ifdef __aarch64__
#define HIGH(at) vcltzq_s8((int8x16_t)lanes_load(text + (at)))
    return neon_mask(HIGH(0), HIGH(16), HIGH(32), HIGH(48));
#undef HIGH
#else
    uint64_t mask = 0;
#pragma GCC unroll 4
    for (int at = 0; at < 64; at += VECTOR_BYTES)
        mask |= bytes_mask(lanes_load(text + at)) << at;
    return mask;
#endif
}

/* The first `count` bytes, or all if there are 64 or more. */
VECTOR_INLINE uint64_t mask_of_first(size_t count)
{
    return count < 64 ? (UINT64_C(1) << count) - 1 : UINT64_MAX;
}

/* Bit i is the parity of bits 0 to i. */
VECTOR_INLINE uint64_t mask_parity(uint64_t mask)
{
#if VECTOR_BYTES > 16 && defined(__PCLMUL__)
    __m128i product = _mm_clmulepi64_si128(_mm_cvtsi64_si128((int64_t)mask), _mm_set1_epi8(-1), 0);
    return (uint64_t)_mm_cvtsi128_si64(product);
#else
#pragma GCC unroll 6
    for (int shift = 1; shift < 64; shift *= 2)
        mask ^= mask << shift;
    return mask;
#endif
}

#if VECTOR_BYTES == 64
/* A byte for each bit that is set. */
VECTOR_INLINE __m512i places_of_bits(uint64_t mask)
{
    const __m512i counting = _mm512_set_epi64(
        0x3f3e3d3c3b3a3938, 0x3736353433323130, 0x2f2e2d2c2b2a2928, 0x2726252423222120,
        0x1f1e1d1c1b1a1918, 0x1716151413121110, 0x0f0e0d0c0b0a0908, 0x0706050403020100);
    return _mm512_maskz_compress_epi8(mask, counting);
}
#endif

/* Copies the bytes whose bits are set, and no more. `out` may overlap, if it is no later than
 * `text`. Returns the end of the copy. */
VECTOR_INLINE char *mask_keep_bytes(char *out, const char *text, uint64_t kept)
{
#if VECTOR_BYTES == 64
    int count = __builtin_popcountll(kept);
    _mm512_mask_storeu_epi8(out, _bzhi_u64(UINT64_MAX, (unsigned)count),
                            _mm512_maskz_compress_epi8(kept, (__m512i)lanes_load(text)));
    return out + count;
#else
    for (uint64_t rest; kept; kept = rest) {
        rest = kept & (kept + (kept & -kept)); /* without the lowest run of bits */
        size_t count = (size_t)__builtin_popcountll(kept ^ rest);
        out = (char *)memmove(out, text + __builtin_ctzll(kept), count) + count;
    }
    return out;
#endif
}

/* Writes `base` plus the place of each bit, and up to 16 entries of rubbish after them. */
VECTOR_INLINE void mask_flatten(uint32_t *out, uint32_t base, uint64_t mask)
{
#if VECTOR_BYTES == 64
    __m512i places = places_of_bits(mask);
    int done = 0;
    do {
        __m512i sixteen = _mm512_cvtepu8_epi32(_mm512_castsi512_si128(places));
        _mm512_storeu_si512(out + done, _mm512_add_epi32(sixteen, _mm512_set1_epi32((int)base)));
        places = _mm512_alignr_epi32(places, places, 4);
        done += 16;
    } while (done < __builtin_popcountll(mask));
#else
    enum { UNROLLED = 12 };
    volatile uint32_t *next = out; /* or GCC gathers the stores into vectors, which is slower */
    do {
#pragma GCC unroll UNROLLED
        for (int i = 0; i < UNROLLED; i++) {
            *next++ = base + (uint32_t)__builtin_ctzll(mask | UINT64_C(1) << 63);
            mask &= mask - 1;
        }
    } while (mask);
#endif
}

/* The same in 64 bits, with up to 8 entries of rubbish. */
VECTOR_INLINE void mask_flatten_wide(uint64_t *out, uint64_t base, uint64_t mask)
{
#if VECTOR_BYTES == 64
    __m512i places = places_of_bits(mask);
    int done = 0;
    do {
        Lanes eight = (Lanes)_mm512_cvtepu8_epi64(_mm512_castsi512_si128(places));
        lanes_store(out + done, eight + (int64_t)base);
        places = _mm512_alignr_epi64(places, places, 1);
        done += LANES;
    } while (done < __builtin_popcountll(mask));
#else
    for (; mask; mask &= mask - 1)
        *out++ = base + (uint64_t)__builtin_ctzll(mask);
#endif
}

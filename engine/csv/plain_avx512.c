/* Plain numbers and dates, on eight cells at once, one in each 64-bit lane. A number is taken as
 * its last eight bytes, where the decimal mark must be, and up to eight before them. If any cell of
 * a group is not so, the whole group is left to plain.c. */
#include "engine/csv/plain.h"

#ifdef __x86_64__
#include "engine/types/calendar.h"

#include <immintrin.h>

#define AVX512 __attribute__((target("avx512bw,avx512cd,popcnt")))

typedef uint64_t Lanes __attribute__((vector_size(64)));
typedef __mmask8 LaneSet;

#define ALL(value) ((Lanes)_mm512_set1_epi64(value))
#define EQUAL(a, b) _mm512_cmpeq_epu64_mask((__m512i)(a), (__m512i)(b))
#define ABOVE(a, b) _mm512_cmpgt_epu64_mask((__m512i)(a), (__m512i)(b))
#define NONZERO(a) _mm512_test_epi64_mask((__m512i)(a), (__m512i)(a))
#define CHOOSE(set, a, b) ((Lanes)_mm512_mask_blend_epi64(set, (__m512i)(b), (__m512i)(a)))
/* Unlike <<, gives 0 for a count above 63. */
#define SHIFT_LEFT(a, count) ((Lanes)_mm512_sllv_epi64((__m512i)(a), (__m512i)(count)))
/* Of the low 32 bits of each. */
#define MULTIPLY(a, b) ((Lanes)_mm512_mul_epi32((__m512i)(a), (__m512i)(b)))

typedef struct {
    Lanes begin, length;
    LaneSet nulls;
} Group;

AVX512 static inline Group load_group(Cells cells, int row)
{
    Lanes both = (Lanes)_mm512_loadu_si512(cells.cells + row);
    return (Group){both & UINT32_MAX, both >> 32, ABOVE(both, ALL(INT64_MAX))};
}

/* Eight bytes from each place in `set`; elsewhere, those of `rest`. */
AVX512 static inline Lanes load_words(Cells cells, Lanes places, LaneSet set, Lanes rest)
{
    return (Lanes)_mm512_mask_i64gather_epi64((__m512i)rest, set, (__m512i)places, cells.bytes, 1);
}

AVX512 static inline bool all_digits(Lanes digits)
{
    return !_mm512_cmpgt_epu8_mask((__m512i)digits, _mm512_set1_epi8(9));
}

AVX512 static inline Lanes join_digits(Lanes digits)
{
    __m512i pairs = _mm512_maddubs_epi16((__m512i)digits, _mm512_set1_epi16(10 + (1 << 8)));
    Lanes fours = (Lanes)_mm512_madd_epi16(pairs, _mm512_set1_epi32(100 + (1 << 16)));
    return MULTIPLY(fours, ALL(10000)) + (fours >> 32);
}

AVX512 int plain_numbers_avx512(Cells cells, int row, char mark, PlainRun *run)
{
    Lanes wholes_seen = ALL(0), scales_seen = ALL(0);
    for (; row + PLAIN_GROUP <= cells.count; row += PLAIN_GROUP) {
        Group group = load_group(cells, row);
        /* A NULL is read as "0", and replaced at the end. */
        Lanes length = CHOOSE(group.nulls, ALL(1), group.length);
        Lanes head = load_words(cells, group.begin, ~group.nulls, ALL('0'));
        Lanes low = SHIFT_LEFT(head, 64 - length * 8);
        LaneSet longer = ABOVE(length, ALL(8));
        if (longer)
            low = load_words(cells, group.begin + length - 8, longer, low);
        LaneSet negative = EQUAL(head & 0xff, ALL('-'));
        LaneSet zero = EQUAL(CHOOSE(negative, head >> 8, head) & 0xff, ALL('0'));
        Lanes count = CHOOSE(negative, length - 1, length);
        low = (low ^ EACH_BYTE('0')) & CHOOSE(longer, ALL(-1), SHIFT_LEFT(ALL(-1), 64 - count * 8));
        Lanes high = SHIFT_LEFT(head ^ EACH_BYTE('0'), 128 - length * 8) &
                     SHIFT_LEFT(ALL(-1), 128 - count * 8);

        __mmask64 marks =
            _mm512_cmpeq_epi8_mask((__m512i)low, _mm512_set1_epi8((char)(mark ^ '0')));
        Lanes point = (Lanes)_mm512_maskz_set1_epi8(marks, 1), before = point - 1;
        LaneSet marked = NONZERO(point);
        Lanes scale = (Lanes)_mm512_lzcnt_epi64((__m512i)point) >> 3 & 7;
        low = CHOOSE(marked, (low & before) << 8 | (low & ~before << 8), low);
        Lanes whole = CHOOSE(marked, count - scale - 1, count);
        LaneSet refused = ABOVE(length, ALL(16)) | ABOVE(whole - 1, ALL(PLAIN_WHOLE_DIGITS - 1)) |
                          (marked & ~NONZERO(scale)) | (zero & ABOVE(whole, ALL(1)));
        if (refused || NONZERO(point & before) || !all_digits(low) || !all_digits(high))
            break;

        Lanes value = join_digits(low) +
                      MULTIPLY(join_digits(high), CHOOSE(marked, ALL(10000000), ALL(100000000)));
        value = CHOOSE(group.nulls, ALL(VALUE_NULL), CHOOSE(negative, -value, value));
        _mm512_storeu_si512(run->values + row, (__m512i)value);
        _mm512_mask_cvtepi64_storeu_epi8(run->scales + row, 0xff, (__m512i)scale);
        wholes_seen |= SHIFT_LEFT(ALL(1), CHOOSE(zero, ALL(0), whole));
        scales_seen |= CHOOSE(group.nulls, ALL(0), SHIFT_LEFT(ALL(1), scale));
        run->nulls += __builtin_popcount(group.nulls);
    }
    run->wholes_seen |= (uint32_t)_mm512_reduce_or_epi64((__m512i)wholes_seen);
    run->scales_seen |= (uint32_t)_mm512_reduce_or_epi64((__m512i)scales_seen);
    return row;
}

AVX512 static inline Lanes look_up(Lanes month, __m512i table)
{
    return (Lanes)_mm512_maskz_permutexvar_epi32(0x5555, (__m512i)month, table);
}

/* The 29th of February is left to plain_date. */
AVX512 int plain_dates_avx512(Cells cells, int row, PlainRun *run)
{
    enum { DAY_SHIFT = 13 }; /* the rest of a day's microseconds fits in 32 bits */
    const __m512i lengths =
        _mm512_setr_epi32(0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31, 0, 0, 0);
    const __m512i from_march =
        _mm512_setr_epi32(0, 306, 337, 0, 31, 61, 92, 122, 153, 184, 214, 245, 275, 0, 0, 0);
    for (; row + PLAIN_GROUP <= cells.count; row += PLAIN_GROUP) {
        Group group = load_group(cells, row);
        LaneSet dated = EQUAL(group.length, ALL(10));
        if ((dated | group.nulls) != 0xff)
            break;
        Lanes head = load_words(cells, group.begin, dated, ALL(DATE_PATTERN)) ^ DATE_PATTERN;
        Lanes tail =
            (load_words(cells, group.begin + 2, dated, ALL(EACH_BYTE('0'))) ^ EACH_BYTE('0')) >> 48;
        if (NONZERO(head & DATE_DASHES) || !all_digits(head) || !all_digits(tail))
            break;
        Lanes digits = (head & UINT32_MAX) | (head >> 40 & 0xffff) << 32 | tail << 48;
        Lanes pairs =
            (Lanes)_mm512_maddubs_epi16((__m512i)digits, _mm512_set1_epi16(10 + (1 << 8)));
        Lanes year = MULTIPLY(pairs & 0xffff, ALL(100)) + (pairs >> 16 & 0xffff);
        Lanes month = pairs >> 32 & 0xffff, day = pairs >> 48;
        LaneSet valid =
            NONZERO(year) & ABOVE(ALL(13), month) & ABOVE(look_up(month, lengths), day - 1);
        if (valid != dated)
            break;
        year = CHOOSE(ABOVE(month, ALL(2)), year, year - 1);
        Lanes centuries = MULTIPLY(year, ALL(5243)) >> 19;
        Lanes days = MULTIPLY(year, ALL(365)) + (year >> 2) - centuries + (centuries >> 2) +
                     look_up(month, from_march) + day - (1 + DAYS_BEFORE_EPOCH);
        Lanes micros = MULTIPLY(days, ALL(MICROS_PER_DAY >> DAY_SHIFT)) << DAY_SHIFT;
        _mm512_storeu_si512(run->values + row, (__m512i)CHOOSE(dated, micros, ALL(VALUE_NULL)));
        run->nulls += __builtin_popcount(group.nulls);
    }
    return row;
}
#endif

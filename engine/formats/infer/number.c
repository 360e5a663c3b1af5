/* Reads a number in three parts: the whole digits with their grouping, the fraction, the exponent.
 * If that fails, it strips the affixes and tries once more. */
#include "engine/formats/infer/number.h"

#include "engine/formats/infer/classify.h"
#include "engine/formats/infer/digits.h"
#include "engine/runtime/decimal.h"
#include "engine/types/parse.h"
#include "engine/types/print.h"

#include <float.h>
#include <glib.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define POWERS_FROM(first)                                                                         \
    (first), (first) * 10, (first) * 100, (first) * 1000, (first) * 10000, (first) * 100000

const int64_t number_powers_of_ten[] = {1, POWERS_FROM(INT64_C(10)), POWERS_FROM(INT64_C(10000000)),
                                        POWERS_FROM(INT64_C(10000000000000))};

enum {
    LONGEST_NUMBER = 400, /* any double, written out in full */
    KEPT_DIGITS = 19,     /* always fit in 64 unsigned bits */
    TELEPHONE_DIGITS = 9,
};

typedef struct {
    const char *at, *end;
    uint64_t digits;
    int significant; /* `digits` means nothing once this is above KEPT_DIGITS */
} DigitCursor;

static inline bool is_digit(char byte)
{
    return (unsigned char)(byte - '0') < 10;
}

static inline bool take(DigitCursor *cursor, const char *wanted)
{
    size_t length = strlen(wanted);
    bool found =
        (size_t)(cursor->end - cursor->at) >= length && memcmp(cursor->at, wanted, length) == 0;
    cursor->at += found ? length : 0;
    return found;
}

/* Returns how many there were. */
static inline int take_digits(DigitCursor *cursor)
{
    const char *begin = cursor->at, *at = begin;
    while (cursor->significant == 0 && at < cursor->end && *at == '0')
        at++;
    const char *first = at;
    uint64_t digits = cursor->digits;
    for (; cursor->end - at >= 8; at += 8) {
        uint64_t eight = digits_load(at) ^ EACH_BYTE('0');
        if (digits_strays(eight))
            break;
        digits = digits * 100000000 + digits_join(eight);
    }
    for (; at < cursor->end && is_digit(*at); at++)
        digits = digits * 10 + (uint64_t)(*at - '0');
    *cursor = (DigitCursor){at, cursor->end, digits, cursor->significant + (int)(at - first)};
    return (int)(at - begin);
}

/* The thousands separator at the cursor, which is taken, or NULL. */
static const char *take_separator(DigitCursor *cursor, char mark)
{
    static const char *const separators[] = {",", ".", " ", "'", "\u00a0", "\u202f", "\u2009", "’"};
    for (size_t i = 0; i < G_N_ELEMENTS(separators); i++) {
        if (*separators[i] != mark && take(cursor, separators[i]))
            return separators[i];
    }
    return NULL;
}

static bool could_be_address(uint64_t groups)
{
    for (; groups; groups /= 1000) {
        if (groups % 1000 > UINT8_MAX)
            return false;
    }
    return true;
}

/* After the first group, of `first` digits. Groups have three digits; in India, all but the last
 * have two. */
static bool take_groups(DigitCursor *cursor, char mark, int first, Number *number)
{
    const char *separator = take_separator(cursor, mark);
    if (!separator || first > 3 || cursor->significant != first)
        return false;
    int groups = 1, pairs = 0, last;
    do {
        last = take_digits(cursor);
        groups++;
        pairs += last == 2;
    } while ((last == 2 || last == 3) && take(cursor, separator));
    bool indian = *separator == ',' && first <= 2 && pairs == groups - 2;
    number->grouped = true;
    number->marked = *separator == ',' || *separator == '.';
    number->maybe_code = cursor->at == cursor->end &&
                         ((*separator == ' ' && cursor->significant == TELEPHONE_DIGITS) ||
                          (*separator == '.' && groups == 4 && could_be_address(cursor->digits)));
    return last == 3 && (pairs == 0 || indian);
}

static bool take_exponent(DigitCursor *cursor, int *exponent)
{
    DigitCursor power = {.at = cursor->at, .end = cursor->end};
    bool negative = !take(&power, "+") && take(&power, "-");
    if (take_digits(&power) == 0 || power.significant > 4)
        return false;
    *exponent = negative ? -(int)power.digits : (int)power.digits;
    cursor->at = power.at;
    return true;
}

/* Infinite if the value is too large or too small for a double. */
static double parse_real(const char *digits, size_t count, int exponent)
{
    char plain[LONGEST_NUMBER + PRINT_MAX_BYTES];
    char *end = mempcpy(plain, digits, count);
    *end++ = 'e';
    end = datum_print((Type){.kind = TYPE_INTEGER}, (Datum){.exact = exponent}, end);
    Datum datum;
    return datum_parse((Type){.kind = TYPE_DOUBLE}, (Text){plain, end - plain}, &datum) ? datum.real
                                                                                        : INFINITY;
}

static double round_slowly(uint64_t digits, int exponent)
{
    /* One operation on two exact doubles rounds correctly. */
    if (ABS(exponent) <= NUMBER_MAX_DIGITS && digits >> DBL_MANT_DIG == 0) {
        double power = (double)number_powers_of_ten[ABS(exponent)];
        return exponent < 0 ? (double)digits / power : (double)digits * power;
    }
    char plain[PRINT_MAX_BYTES];
    const char *end = datum_print((Type){.kind = TYPE_DECIMAL}, (Datum){.exact = digits}, plain);
    return parse_real(plain, (size_t)(end - plain), exponent);
}

/* 1 / 5^n lies above bits * 2^-shift, by at most one in the last of the 64 bits. */
#define INVERSE_SHIFT(power) (127 - __builtin_clzll(power))
#define INVERSE(power)                                                                             \
    {(uint64_t)((((UInt128)1 << INVERSE_SHIFT(power)) - 1) / (uint64_t)(power)),                   \
     INVERSE_SHIFT(power)}
#define INVERSES_FROM(first)                                                                       \
    INVERSE(first), INVERSE((first) * 5), INVERSE((first) * 25), INVERSE((first) * 125),           \
        INVERSE((first) * 625), INVERSE((first) * 3125), INVERSE((first) * 15625)

static const struct {
    uint64_t bits;
    int shift;
} inverse_fives[] = {INVERSES_FROM(UINT64_C(1)), INVERSES_FROM(UINT64_C(78125)),
                     INVERSES_FROM(UINT64_C(6103515625)), INVERSES_FROM(UINT64_C(476837158203125))};

/* The nearest double to top * 2^shift / 10^scale, or NaN if this cannot tell. `top` is 0, or the
 * leading 64 bits of the digits.
 *
 * A product with the inverse puts the quotient between two close integers of over 60 bits. Nearly
 * always both round to the same double, and then so does all that lies between them. */
static inline double divide_quickly(uint64_t top, int shift, int scale)
{
    enum { DROPPED_BITS = 66, EXPONENT_BIAS = DBL_MAX_EXP - 1 };
    if (scale < 0 || scale >= (int)G_N_ELEMENTS(inverse_fives))
        return NAN;
    UInt128 product = (UInt128)top * inverse_fives[scale].bits;
    int64_t below = (int64_t)(product >> DROPPED_BITS), above = below + (top ? 2 : 0);
    if ((double)below != (double)above)
        return NAN;
    int power = DROPPED_BITS + shift - inverse_fives[scale].shift - scale;
    uint64_t bits = (uint64_t)(power + EXPONENT_BIAS) << (DBL_MANT_DIG - 1);
    double factor;
    memcpy(&factor, &bits, sizeof factor);
    return (double)below * factor;
}

static inline double nearest_real(uint64_t digits, int exponent)
{
    int zeros = __builtin_clzll(digits | 1);
    double real = divide_quickly(digits << zeros, -zeros, -exponent);
    return isnan(real) ? round_slowly(digits, exponent) : real;
}

double number_times_power(uint64_t digits, int exponent)
{
    return nearest_real(digits, exponent);
}

static inline double signed_real(int64_t digits, int scale)
{
    return copysign(nearest_real((uint64_t)llabs(digits), -scale), (double)digits);
}

double number_to_real(Int128 digits, int scale)
{
    if (digits >= -INT64_MAX && digits <= INT64_MAX)
        return signed_real((int64_t)digits, scale);
    UInt128 size = digits < 0 ? -(UInt128)digits : (UInt128)digits;
    int shift = size >> 64 ? 64 - __builtin_clzll((uint64_t)(size >> 64)) : 0;
    double real = divide_quickly((uint64_t)(size >> shift), shift, scale);
    return isnan(real) ? decimal_to_double(digits, scale)
                       : copysign(real, (double)(int64_t)(digits >> 64));
}

void numbers_to_reals(int64_t *values, const int8_t *scales, int count)
{
    for (int row = 0; row < count; row++) {
        if (scales[row] == SCALE_OF_REAL)
            continue;
        double real = values[row] == INT64_MIN ? NAN : signed_real(values[row], scales[row]);
        memcpy(&values[row], &real, sizeof real);
    }
}

/* These two are for more digits than a DigitCursor keeps. */
static double long_real(const char *at, const char *end, int exponent)
{
    char plain[LONGEST_NUMBER];
    size_t length = 0;
    for (; at < end; at++) {
        if (is_digit(*at))
            plain[length++] = *at;
    }
    return parse_real(plain, length, exponent);
}

static Int128 long_digits(const char *at, const char *end)
{
    Int128 digits = 0;
    for (; at < end; at++)
        digits = is_digit(*at) ? digits * 10 + (*at - '0') : digits;
    return digits;
}

static bool read_infinity(Text text, bool negative, Number *number)
{
    *number =
        (Number){.real = negative ? -INFINITY : INFINITY, .is_real = true, .maybe_code = true};
    return is_word(text, "inf") || is_word(text, "infinity") ||
           (text.length == strlen("∞") && !memcmp(text.bytes, "∞", strlen("∞")));
}

static bool read_unsigned(Text text, char mark, bool negative, Number *number)
{
    *number = (Number){0};
    DigitCursor cursor = {.at = text.bytes, .end = text.bytes + text.length};
    int first = take_digits(&cursor);
    number->code = first > 1 && cursor.significant < first;
    if (first && cursor.at < cursor.end && *cursor.at != mark && (*cursor.at | ' ') != 'e' &&
        !take_groups(&cursor, mark, first, number))
        return false;
    number->whole_digits = cursor.significant;
    bool has_fraction = cursor.at < cursor.end && *cursor.at == mark;
    if (has_fraction) {
        cursor.at++;
        number->scale = take_digits(&cursor);
        number->marked = true;
    }
    if (first + number->scale == 0)
        return read_infinity(text, negative, number);
    const char *digits_end = cursor.at;
    int exponent = 0;
    bool has_exponent = take(&cursor, "e") || take(&cursor, "E");
    if ((has_exponent && !take_exponent(&cursor, &exponent)) || cursor.at != cursor.end)
        return false;

    number->is_real = has_exponent || cursor.significant > DECIMAL_MAX_DIGITS ||
                      number->scale > DECIMAL_MAX_SCALE;
    bool kept = cursor.significant <= KEPT_DIGITS;
    if (!has_fraction && !has_exponent && !number->grouped)
        number->code |= !kept || cursor.digits > (uint64_t)INT64_MAX + negative;
    if (!number->is_real) {
        Int128 digits = kept ? cursor.digits : long_digits(text.bytes, digits_end);
        number->digits = negative ? -digits : digits;
        return true;
    }
    number->code_exponent = has_exponent && !has_fraction && !negative && !number->grouped &&
                            is_digit(digits_end[1]) && (first > 1 || *digits_end == 'E');
    exponent -= number->scale;
    double real =
        kept ? nearest_real(cursor.digits, exponent) : long_real(text.bytes, digits_end, exponent);
    number->real = negative && real != 0 ? -real : real;
    return isfinite(real);
}

static bool read_with_affixes(Text text, char mark, Number *number)
{
    Affixes affixes;
    if (!affixes_strip(text, &affixes))
        return false;
    /* A spreadsheet's accounting format writes zero as "$ -". */
    bool dash = affixes.unit && affixes.negative && affixes.inner.length == 0;
    if (!read_unsigned(dash ? (Text){"0", 1} : affixes.inner, mark, affixes.negative, number))
        return false;
    number->unit = affixes.unit;
    number->unusual_sign = affixes.unusual_sign;
    number->code_exponent = false;
    if (affixes.unit)
        number->maybe_code = dash;
    else
        number->maybe_code |= affixes.unusual_sign && !number->marked;
    return true;
}

bool number_read(Text text, char mark, Number *number)
{
    if (text.length < 1 || text.length > LONGEST_NUMBER)
        return false;
    bool plus = *text.bytes == '+', negative = *text.bytes == '-', sign = plus || negative;
    if (!read_unsigned((Text){text.bytes + sign, text.length - sign}, mark, negative, number))
        return read_with_affixes(text, mark, number);
    number->code |=
        plus && !number->is_real && number->scale == 0 && number->whole_digits > TELEPHONE_DIGITS;
    return true;
}

/* A sign, a symbol or a currency's three capitals; not the start of A17, #17, X-1 or Room 5. */
static bool is_currency(const char *begin, const char *end)
{
    int capitals = 0;
    for (const char *at = begin; at < end; at++) {
        if (g_ascii_islower(*at) || *at == '#' || *at == '_')
            return false;
        capitals += g_ascii_isupper(*at);
    }
    return capitals == 0 || end[-1] == '$' || (capitals == 3 && end[-1] == ' ');
}

/* One word; not the end of 7B, 5-LOW or 12 Elm St. */
static bool is_unit(const char *begin, const char *end)
{
    if (end - begin > 1 && (*begin == '-' || *begin == '_') && g_ascii_isalpha(begin[1]))
        return false;
    return end - begin == 1 ? !g_ascii_isupper(*begin)
                            : begin == end || !memchr(begin + 1, ' ', (size_t)(end - begin - 1));
}

bool number_has_unit(Text text)
{
    enum { LONGEST_UNIT = 8, LONGEST_CURRENCY = 5 };
    const char *begin = text.bytes, *end = begin + text.length, *from = begin, *to = end;
    while (from < end && from - begin < LONGEST_CURRENCY && !is_digit(*from))
        from++;
    while (to > from && end - to < LONGEST_UNIT && !is_digit(to[-1]))
        to--;
    Text inner = {from, to - from};
    Number number;
    return inner.length < text.length && is_currency(begin, from) && is_unit(to, end) &&
           (number_read(inner, '.', &number) || number_read(inner, ',', &number)) && !number.code;
}

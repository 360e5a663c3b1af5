/* Reads a cell eight bytes at a time, within one register. Where the CPU can, groups of cells are
 * first offered to plain_avx512.c. */
#include "engine/csv/plain.h"

#include "engine/csv/number.h"
#include "engine/types/calendar.h"

#include <string.h>

static inline uint64_t load_word(const char *at)
{
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return GUINT64_FROM_LE(word);
}

/* The top bit of each byte above 9. A byte above 137 may also mark the next. */
static inline uint64_t non_digits(uint64_t digits)
{
    return ((digits + EACH_BYTE(0x76)) | digits) & EACH_BYTE(0x80);
}

static inline uint64_t join_digits(uint64_t digits)
{
    digits = (digits * (1 + (10 << 8)) >> 8) & UINT64_C(0x00ff00ff00ff00ff);
    digits = (digits * (1 + (100 << 16)) >> 16) & UINT64_C(0x0000ffff0000ffff);
    return digits * (1 + (UINT64_C(10000) << 32)) >> 32;
}

/* Appends the digits at `at` to `value`, which may overflow, and returns their end. */
static inline const char *take_digits(const char *at, const char *end, uint64_t *value)
{
    for (int count = 8; count == 8; at += count) {
        uint64_t digits = load_word(at) ^ EACH_BYTE('0'), others = non_digits(digits);
        count = (int)MIN(others ? __builtin_ctzll(others) / 8 : 8, end - at);
        /* In two shifts, since they may come to 64. */
        digits = digits << (32 - 4 * count) << (32 - 4 * count);
        *value = *value * (uint64_t)csv_powers_of_ten[count] + join_digits(digits);
    }
    return at;
}

/* Digits with no leading zero, after an optional minus, with `mark` between two of them or nowhere.
 */
static inline bool plain_number(Text text, char mark, int64_t *digits, int *whole_digits,
                                int *scale)
{
    if (text.length < 1)
        return false;
    bool negative = *text.bytes == '-';
    const char *begin = text.bytes + negative, *end = text.bytes + text.length;
    uint64_t value = 0;
    const char *point = take_digits(begin, end, &value);
    if (point == begin || (point < end && (*point != mark || point + 1 == end ||
                                           take_digits(point + 1, end, &value) < end)))
        return false;
    *digits = (int64_t)(negative ? -value : value);
    *whole_digits = (int)(point - begin) - (*begin == '0');
    *scale = point < end ? (int)(end - point - 1) : 0;
    return *whole_digits <= (*begin == '0' ? 0 : PLAIN_WHOLE_DIGITS) &&
           *whole_digits + *scale <= NUMBER_MAX_DIGITS;
}

/* The ten bytes of 2024-02-03. */
static inline bool plain_date(const char *at, int64_t *micros)
{
    uint64_t head = load_word(at) ^ DATE_PATTERN;
    uint64_t day = (load_word(at + 2) ^ EACH_BYTE('0')) >> 48;
    if ((head & DATE_DASHES) | non_digits(head) | non_digits(day))
        return false;
    uint64_t pairs = head * 10 + (head >> 8);
    CivilDate date = {(int32_t)((pairs & 0xff) * 100 + (pairs >> 16 & 0xff)),
                      (int32_t)(pairs >> 40 & 0xff), (int32_t)((day & 0xff) * 10 + (day >> 8))};
    /* By table, since a branch on the month could not be predicted. */
    static const uint8_t lengths[100] = {0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    if ((date.year == 0 || (uint32_t)date.day - 1 >= lengths[date.month]) && !civil_is_valid(date))
        return false;
    *micros = date_from_civil(date) * MICROS_PER_DAY;
    return true;
}

/* The nine bytes that follow a date in 2024-02-03 04:05:06, or with a T. Adds to `micros`. */
static inline bool plain_time(const char *at, int64_t *micros)
{
    const uint64_t colons = UINT64_C(0x0000ff0000ff0000);
    uint64_t time = load_word(at + 1) ^ UINT64_C(0x30303a30303a3030); /* 00:00:00 */
    uint64_t pairs = time * 10 + (time >> 8);
    int64_t hour = (uint8_t)pairs, minute = (uint8_t)(pairs >> 24), second = (uint8_t)(pairs >> 48);
    *micros += ((hour * 60 + minute) * 60 + second) * MICROS_PER_SECOND;
    return (*at == ' ' || *at == 'T') && !((time & colons) | non_digits(time)) && hour < 24 &&
           minute < 60 && second < 60;
}

/* What may follow the seconds: up to six places, and a Z. Adds to `micros`. */
static inline bool plain_fraction(const char *at, const char *end, int64_t *micros)
{
    end -= end[-1] == 'Z';
    if (at == end)
        return true;
    uint64_t fraction = 0;
    int64_t places = end - at - 1;
    if (*at != '.' || places < 1 || places > 6 || take_digits(at + 1, end, &fraction) < end)
        return false;
    *micros += (int64_t)fraction * csv_powers_of_ten[6 - places];
    return true;
}

/* Takes whole groups while it can, and returns the row at which to offer more, after the one that
 * was refused. */
static int take_groups(Cells cells, int *row, char mark, PlainRun *run)
{
#ifdef __x86_64__
    if (cells.scanner == SCANNER_AVX512) {
        *row = mark ? plain_numbers_avx512(cells, *row, mark, run)
                    : plain_dates_avx512(cells, *row, run);
        return MIN(*row + PLAIN_GROUP, cells.count);
    }
#endif
    return cells.count;
}

int plain_numbers(Cells cells, int row, char mark, PlainRun *run)
{
    int64_t *restrict values = run->values;
    int8_t *restrict scales = run->scales;
    for (int end = row; row == end && row < cells.count;) {
        end = take_groups(cells, &row, mark, run);
        uint32_t wholes_seen = 0, scales_seen = 0;
        for (int whole, scale; row < end; row++) {
            if (!plain_number(cells_text(cells, row), mark, &values[row], &whole, &scale))
                break;
            scales[row] = (int8_t)scale;
            wholes_seen |= 1U << whole;
            scales_seen |= 1U << scale;
        }
        run->wholes_seen |= wholes_seen;
        run->scales_seen |= scales_seen;
    }
    return row;
}

int plain_dates(Cells cells, int row, PlainRun *run)
{
    enum { DATE_BYTES = 10, TIMESTAMP_BYTES = 19 };
    int64_t *restrict values = run->values;
    while (row < cells.count) {
        for (int end = take_groups(cells, &row, 0, run); row < end; row++) {
            Text text = cells_text(cells, row);
            bool timed = text.length >= TIMESTAMP_BYTES;
            if ((text.length != DATE_BYTES && !timed) || !plain_date(text.bytes, &values[row]) ||
                (timed && !(plain_time(text.bytes + DATE_BYTES, &values[row]) &&
                            plain_fraction(text.bytes + TIMESTAMP_BYTES, text.bytes + text.length,
                                           &values[row]))))
                return row;
            run->timed |= timed;
        }
    }
    return row;
}

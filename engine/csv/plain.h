/* The inner loops of values.c, for the commonest spellings: -12.5, 2024-02-03 and
 * 2024-02-03T04:05:06.7Z. Whatever they refuse goes to number.h and date.h, which read these alike.
 */
#pragma once

#include "engine/csv/values.h"

/* Any whole number this long is exact as a double too. */
enum { PLAIN_WHOLE_DIGITS = 15 };

typedef struct {
    int64_t *values; /* a number's digits, or microseconds */
    int8_t *scales;
    /* The counts of digits before and after the mark that have been met, a bit for each. */
    uint32_t wholes_seen, scales_seen;
    int nulls;
    bool timed;
} PlainRun;

/* Both take cells from `row` on for as long as they can, and return the next row. */
int plain_numbers(Cells cells, int row, char mark, PlainRun *run);
int plain_dates(Cells cells, int row, PlainRun *run);

/* The rest is for plain.c. These take whole groups only. */
enum { PLAIN_GROUP = 8 };

int plain_numbers_avx512(Cells cells, int row, char mark, PlainRun *run);
int plain_dates_avx512(Cells cells, int row, PlainRun *run);

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))
#define DATE_PATTERN UINT64_C(0x2d30302d30303030) /* 0000-00- */
#define DATE_DASHES UINT64_C(0xff0000ff00000000)

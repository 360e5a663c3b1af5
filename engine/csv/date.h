/* Dates and times as people write them in files. No function skips spaces around the value. */
#pragma once

#include "engine/types/type.h"

typedef struct {
    int64_t micros; /* as a TIMESTAMP has them */
    bool has_time, has_offset;
    bool truncated; /* it was finer than a microsecond */
    bool ordered;   /* it depends on whether the day or the month comes first */
} Moment;

/* The order in which to take 03/02/2024. */
typedef enum { ORDER_DAY_FIRST, ORDER_MONTH_FIRST, ORDER_NEITHER } DateOrder;

bool csv_date_read(Text text, DateOrder order, Moment *moment);
/* By a strptime format. If that has no time of day, one in the usual spellings may follow. */
bool csv_date_read_format(Text text, const char *format, Moment *moment);
/* Whether it would be a date, but for a year of two digits. */
bool csv_date_has_short_year(Text text);

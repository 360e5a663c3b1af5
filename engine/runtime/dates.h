/* Weeks, for the date functions and for formats. Freestanding. */
#pragma once

#include "engine/types/calendar.h"

/* Monday is 1, as was the first day of the year 1. */
static inline int32_t date_iso_day_of_week(int32_t date)
{
    return (date - DATE_MIN) % 7 + 1;
}

static inline int32_t date_day_of_year(int32_t date)
{
    return date - date_from_civil((CivilDate){date_to_civil(date).year, 1, 1}) + 1;
}

/* An ISO week belongs to the year of its Thursday. */
static inline int32_t date_thursday(int32_t date)
{
    return date + 4 - date_iso_day_of_week(date);
}

static inline int32_t date_iso_week(int32_t date)
{
    return (date_day_of_year(date_thursday(date)) + 6) / 7;
}

/* Microseconds since midnight. */
static inline int64_t timestamp_time(int64_t timestamp)
{
    return timestamp - timestamp_date(timestamp) * MICROS_PER_DAY;
}

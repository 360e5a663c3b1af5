/* A date is three parts, each a number or a month's name, after an optional weekday. A time of day
 * and an offset may follow it. */
#include "engine/csv/date.h"

#include "engine/types/calendar.h"

#include <glib.h>
#include <string.h>
#include <time.h>

enum { SHORTEST_DATE = 6, LONGEST_DATE = 80 };

typedef struct {
    const char *at, *end;
} Cursor;

typedef struct {
    int value;
    int digits; /* 0 for a month's name */
} Part;

static inline char peek(const Cursor *cursor)
{
    return cursor->at < cursor->end ? *cursor->at : '\0';
}

static inline bool take(Cursor *cursor, char wanted)
{
    bool found = peek(cursor) == wanted;
    cursor->at += found;
    return found;
}

static bool take_word(Cursor *cursor, const char *word)
{
    size_t length = strlen(word);
    bool found = (size_t)(cursor->end - cursor->at) >= length &&
                 g_ascii_strncasecmp(cursor->at, word, length) == 0;
    cursor->at += found ? length : 0;
    return found;
}

static inline Part take_number(Cursor *cursor, int most_digits)
{
    Part part = {0};
    for (; part.digits < most_digits && (unsigned char)(peek(cursor) - '0') < 10; part.digits++)
        part.value = part.value * 10 + (*cursor->at++ - '0');
    return part;
}

/* Takes three or more letters that start one of the names, and returns its place from 1, or 0. */
static int take_name(Cursor *cursor, const char *const *names, int count)
{
    size_t length = 0;
    while (cursor->at + length < cursor->end && g_ascii_isalpha(cursor->at[length]))
        length++;
    for (int i = 0; length >= 3 && i < count; i++) {
        if ((*cursor->at | ' ') == *names[i] &&
            !g_ascii_strncasecmp(cursor->at, names[i], length)) {
            cursor->at += length;
            take(cursor, '.');
            return i + 1;
        }
    }
    return 0;
}

static inline bool take_part(Cursor *cursor, Part *part)
{
    static const char *const months[] = {"january",   "february", "march",    "april",
                                         "may",       "june",     "july",     "august",
                                         "september", "october",  "november", "december"};
    *part = take_number(cursor, 4);
    if (part->digits == 0)
        part->value = take_name(cursor, months, G_N_ELEMENTS(months));
    else if (part->digits <= 2 && peek(cursor) >= 'd')
        (void)(take_word(cursor, "st") || take_word(cursor, "nd") || take_word(cursor, "rd") ||
               take_word(cursor, "th"));
    return part->value > 0 || part->digits > 0;
}

/* Returns the separator's first byte, or 0 if there is none. */
static inline char take_separator(Cursor *cursor)
{
    char first = peek(cursor);
    if (first != '-' && first != '/' && first != '.' && first != ',' && first != ' ')
        return 0;
    cursor->at++;
    while (take(cursor, ' '))
        continue;
    return first;
}

static inline bool take_parts(Cursor *cursor, Part parts[3])
{
    static const char *const weekdays[] = {"monday", "tuesday",  "wednesday", "thursday",
                                           "friday", "saturday", "sunday"};
    if (peek(cursor) >= 'A' && take_name(cursor, weekdays, G_N_ELEMENTS(weekdays)))
        take_separator(cursor);
    if (!take_part(cursor, &parts[0]))
        return false;
    char first = take_separator(cursor);
    if (!take_part(cursor, &parts[1]))
        return false;
    char second = take_separator(cursor);
    if (!take_part(cursor, &parts[2]) || parts[2].digits == 0)
        return false;
    if (parts[0].digits == 0 || parts[1].digits == 0)
        return parts[0].digits + parts[1].digits > 0;
    /* 2024.1.5 is how versions are numbered. */
    bool version = first == '.' && parts[0].digits == 4 && parts[1].digits + parts[2].digits < 4;
    return first == second && (first == '-' || first == '/' || first == '.') && !version;
}

static inline bool arrange(const Part parts[3], DateOrder order, CivilDate *date, bool *ordered)
{
    const Part *year = &parts[2], *month = &parts[1], *day = &parts[0];
    if (parts[0].digits == 4) {
        year = &parts[0];
        day = &parts[2];
    } else if (parts[1].digits) {
        *ordered = parts[0].digits && parts[0].value != parts[1].value;
        if (parts[0].digits && order == ORDER_NEITHER)
            return false;
        if (parts[0].digits == 0 || order == ORDER_MONTH_FIRST) {
            month = &parts[0];
            day = &parts[1];
        }
    }
    *date = (CivilDate){year->value, month->value, day->value};
    return year->digits == 4 && month->digits <= 2 && day->digits <= 2;
}

static bool take_offset(Cursor *cursor, Moment *moment)
{
    (void)(take_word(cursor, "z") || take_word(cursor, "utc") || take_word(cursor, "gmt"));
    bool west = take(cursor, '-');
    if (!west && !take(cursor, '+'))
        return true;
    Part hours = take_number(cursor, 2);
    bool colon = take(cursor, ':');
    Part minutes = take_number(cursor, 2);
    int64_t offset = (hours.value * 60 + minutes.value) * (60 * MICROS_PER_SECOND);
    moment->micros += west ? offset : -offset;
    moment->has_offset = offset != 0;
    return hours.digits && hours.value <= 15 && minutes.value < 60 &&
           (minutes.digits == 2 || (minutes.digits == 0 && !colon));
}

static bool take_fraction(Cursor *cursor, Moment *moment)
{
    if (!take(cursor, '.') && !take(cursor, ','))
        return true;
    Part fraction = take_number(cursor, 6);
    for (int place = fraction.digits; place < 6; place++)
        fraction.value *= 10;
    moment->micros += fraction.value;
    moment->truncated = take_number(cursor, 6).value != 0;
    return fraction.digits > 0;
}

static bool take_time(Cursor *cursor, Moment *moment)
{
    if (!take(cursor, 'T') && !take(cursor, ':') && !take_separator(cursor))
        return false;
    Part hour = take_number(cursor, 2), second = {.digits = 2};
    if (!hour.digits || !take(cursor, ':'))
        return false;
    Part minute = take_number(cursor, 2);
    if (take(cursor, ':')) {
        second = take_number(cursor, 2);
        if (!take_fraction(cursor, moment))
            return false;
    }
    if (cursor->at < cursor->end) {
        (void)(take(cursor, ' ') || take_word(cursor, "\u202f"));
        bool afternoon = take_word(cursor, "pm");
        if (afternoon || take_word(cursor, "am")) {
            if (hour.value < 1 || hour.value > 12)
                return false;
            hour.value = hour.value % 12 + (afternoon ? 12 : 0);
            take(cursor, ' ');
        }
        if (!take_offset(cursor, moment))
            return false;
    }
    moment->has_time = true;
    moment->micros += ((hour.value * 60 + minute.value) * 60 + second.value) * MICROS_PER_SECOND;
    return minute.digits == 2 && second.digits == 2 && hour.value < 24 && minute.value < 60 &&
           second.value < 60;
}

static bool finish(const Cursor *cursor, CivilDate date, Moment *moment)
{
    if (cursor->at != cursor->end || !civil_is_valid(date))
        return false;
    moment->micros += date_from_civil(date) * MICROS_PER_DAY;
    return moment->micros >= DATE_MIN * MICROS_PER_DAY &&
           moment->micros < (DATE_MAX + 1) * MICROS_PER_DAY;
}

bool csv_date_read(Text text, DateOrder order, Moment *moment)
{
    Cursor cursor = {text.bytes, text.bytes + text.length};
    Part parts[3];
    CivilDate date;
    *moment = (Moment){0};
    return text.length >= SHORTEST_DATE && text.length <= LONGEST_DATE &&
           take_parts(&cursor, parts) && arrange(parts, order, &date, &moment->ordered) &&
           (cursor.at == cursor.end || take_time(&cursor, moment)) && finish(&cursor, date, moment);
}

/* strptime takes fewer digits than a part has: 24 for a year, or 202411 for %Y%m%d. */
static bool is_spelled_in_full(const char *text, const char *format, const struct tm *parts)
{
    char printed[LONGEST_DATE + 1];
    size_t length = strlen(text);
    return parts->tm_year + 1900 >= 1000 &&
           (strspn(text, "0123456789") < length ||
            strftime(printed, sizeof printed, format, parts) == length);
}

bool csv_date_read_format(Text text, const char *format, Moment *moment)
{
    char terminated[LONGEST_DATE + 1];
    if (text.length > LONGEST_DATE)
        return false;
    memcpy(terminated, text.bytes, (size_t)text.length);
    terminated[text.length] = '\0';
    struct tm parts = {.tm_mday = 1, .tm_year = -1900};
    Cursor cursor = {strptime(terminated, format, &parts), terminated + text.length};
    if (!cursor.at || parts.tm_sec >= 60 || !is_spelled_in_full(terminated, format, &parts))
        return false;
    int64_t seconds = (parts.tm_hour * 60 + parts.tm_min) * 60 + parts.tm_sec - parts.tm_gmtoff;
    *moment = (Moment){.micros = seconds * MICROS_PER_SECOND, .has_offset = parts.tm_gmtoff != 0};
    for (const char *at = strchr(format, '%'); at && at[1]; at = strchr(at + 2, '%'))
        moment->has_time |= strchr("HIklMSTRrcXs", at[1]) != NULL;
    bool rest_fits = moment->has_time
                         ? take_fraction(&cursor, moment) &&
                               (cursor.at == cursor.end || take_offset(&cursor, moment))
                         : cursor.at == cursor.end || take_time(&cursor, moment);
    CivilDate date = {parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday};
    return rest_fits && finish(&cursor, date, moment);
}

bool csv_date_has_short_year(Text text)
{
    Cursor cursor = {text.bytes, text.bytes + text.length};
    Part parts[3];
    Moment moment = {0};
    if (text.length < SHORTEST_DATE || !take_parts(&cursor, parts))
        return false;
    bool dotted = memchr(text.bytes, '.', (size_t)(cursor.at - text.bytes));
    int digits = parts[0].digits + parts[1].digits + parts[2].digits;
    return parts[0].digits <= 2 && parts[1].value >= 1 && parts[1].value <= 31 &&
           parts[2].digits == 2 && (!dotted || digits == 6) &&
           (cursor.at == cursor.end || take_time(&cursor, &moment));
}

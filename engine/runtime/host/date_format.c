/* Timestamps to and from text, by PostgreSQL's templates ("YYYY-MM-DD") or by strftime's formats
 * ("%Y-%m-%d"). Each is read as a series of the same fields. Names are English, whatever the
 * locale. */
#include "engine/runtime/dates.h"
#include "engine/runtime/text.h"

#include <glib.h>
#include <string.h>

typedef enum {
    PART_NONE, /* text that stands for itself */
    PART_YEAR,
    PART_SHORT_YEAR,
    PART_MONTH,
    PART_DAY,
    PART_DAY_OF_YEAR,
    PART_HOUR,
    PART_HOUR_OF_12,
    PART_AFTERNOON,
    PART_MINUTE,
    PART_SECOND,
    PART_FRACTION,
    PART_OFFSET,
    PART_WEEKDAY, /* Sunday is 0 */
    /* The rest cannot be read. */
    PART_WEEKDAY_FROM_1,
    PART_ISO_WEEKDAY,
    PART_ISO_YEAR,
    PART_ISO_WEEK,
    PART_WEEK,
    PART_WEEK_OF_MONTH,
    PART_SUNDAY_WEEK,
    PART_MONDAY_WEEK,
    PART_QUARTER,
    PART_UNKNOWN,
} Part;

typedef struct {
    const char *template; /* either may be missing */
    char letter;
    Part part;
    int width;
    const char *const *names; /* by value; cut to the width */
} FieldSpelling;

static const char *const MONTHS[] = {"",        "January",  "February", "March",  "April",
                                     "May",     "June",     "July",     "August", "September",
                                     "October", "November", "December", NULL};
static const char *const WEEKDAYS[] = {"Sunday",   "Monday", "Tuesday",  "Wednesday",
                                       "Thursday", "Friday", "Saturday", NULL};
static const char *const HALVES[] = {"AM", "PM", NULL};

/* A template comes before those that are its prefixes. */
static const FieldSpelling FIELDS[] = {
    {"YYYY", 'Y', PART_YEAR, 4, NULL},
    {"YY", 'y', PART_SHORT_YEAR, 2, NULL},
    {"MONTH", 'B', PART_MONTH, 9, MONTHS},
    {"MON", 'b', PART_MONTH, 3, MONTHS},
    {"MM", 'm', PART_MONTH, 2, NULL},
    {"DAY", 'A', PART_WEEKDAY, 9, WEEKDAYS},
    {"DY", 'a', PART_WEEKDAY, 3, WEEKDAYS},
    {"DDD", 'j', PART_DAY_OF_YEAR, 3, NULL},
    {"DD", 'd', PART_DAY, 2, NULL},
    {"D", 0, PART_WEEKDAY_FROM_1, 1, NULL},
    {"HH24", 'H', PART_HOUR, 2, NULL},
    {"HH12", 'I', PART_HOUR_OF_12, 2, NULL},
    {"HH", 0, PART_HOUR_OF_12, 2, NULL},
    {"AM", 'p', PART_AFTERNOON, 2, HALVES},
    {"PM", 0, PART_AFTERNOON, 2, HALVES},
    {"MI", 'M', PART_MINUTE, 2, NULL},
    {"SSSS", 0, PART_UNKNOWN, 0, NULL},
    {"SS", 'S', PART_SECOND, 2, NULL},
    {"MS", 'g', PART_FRACTION, 3, NULL},
    {"US", 'f', PART_FRACTION, 6, NULL},
    {"OF", 'z', PART_OFFSET, 2, NULL},
    {"IYYY", 'G', PART_ISO_YEAR, 4, NULL},
    {"IW", 'V', PART_ISO_WEEK, 2, NULL},
    {"ID", 'u', PART_ISO_WEEKDAY, 1, NULL},
    {"WW", 0, PART_WEEK, 2, NULL},
    {"W", 0, PART_WEEK_OF_MONTH, 1, NULL},
    {"Q", 0, PART_QUARTER, 1, NULL},
    {NULL, 'w', PART_WEEKDAY, 1, NULL},
    {NULL, 'U', PART_SUNDAY_WEEK, 2, NULL},
    {NULL, 'W', PART_MONDAY_WEEK, 2, NULL},
    /* PostgreSQL gives these a meaning, so they must not pass for plain text. */
    {"TH", 0, PART_UNKNOWN, 0, NULL},
    {"TZ", 0, PART_UNKNOWN, 0, NULL},
    {"TM", 0, PART_UNKNOWN, 0, NULL},
    {"FF", 0, PART_UNKNOWN, 0, NULL},
    {"FX", 0, PART_UNKNOWN, 0, NULL},
    {"CC", 0, PART_UNKNOWN, 0, NULL},
    {"RM", 0, PART_UNKNOWN, 0, NULL},
    {"Y", 0, PART_UNKNOWN, 0, NULL},
    {"J", 0, PART_UNKNOWN, 0, NULL},
};

typedef struct {
    Text rest;
    Text resumed; /* what follows %F or %T, while their fields are being read */
    bool is_template, in_quotes;
} Format;

typedef struct {
    FieldSpelling field;
    Text written;
    bool padded;
} Piece;

static Text take(Text *text, int64_t length)
{
    Text taken = text_slice(*text, 0, length);
    *text = text_slice(*text, length, text->length);
    return taken;
}

static bool take_word(Text *text, const char *word, size_t length)
{
    bool found =
        (int64_t)length <= text->length && g_ascii_strncasecmp(text->bytes, word, length) == 0;
    take(text, found ? (int64_t)length : 0);
    return found;
}

static bool take_mark(Text *text, char mark)
{
    bool found = text->length > 0 && *text->bytes == mark;
    take(text, found);
    return found;
}

static Piece take_literal(Format *format)
{
    return (Piece){.written = take(&format->rest, text_advance(format->rest, 0, 1))};
}

static Piece take_template_piece(Format *format)
{
    if (take_mark(&format->rest, '"')) {
        format->in_quotes = !format->in_quotes;
        return (Piece){0};
    }
    if (format->in_quotes)
        return take_literal(format);
    bool padded = !take_word(&format->rest, "FM", 2);
    int first = format->rest.length ? g_ascii_toupper(*format->rest.bytes) : 0;
    for (const FieldSpelling *field = FIELDS; field < FIELDS + G_N_ELEMENTS(FIELDS); field++) {
        Text written = format->rest;
        if (field->template && *field->template == first &&
            take_word(&format->rest, field->template, strlen(field->template)))
            return (Piece){*field, {written.bytes, written.length - format->rest.length}, padded};
    }
    return take_literal(format);
}

static Piece take_percent_piece(Format *format)
{
    const char *start = format->rest.bytes;
    if (!take_mark(&format->rest, '%'))
        return take_literal(format);
    bool padded = !take_mark(&format->rest, '-');
    Piece piece = take_literal(format);
    int letter = piece.written.length > 0 ? *piece.written.bytes : 0;
    if (letter == '%')
        return piece;
    if (letter == 'F' || letter == 'T') {
        format->resumed = format->rest;
        format->rest = (Text){letter == 'F' ? "%Y-%m-%d" : "%H:%M:%S", 8};
        return (Piece){0};
    }
    Text written = {start, format->rest.bytes - start};
    for (const FieldSpelling *field = FIELDS; field < FIELDS + G_N_ELEMENTS(FIELDS); field++)
        if (letter && field->letter == letter)
            return (Piece){*field, written, padded};
    return (Piece){{.part = PART_UNKNOWN}, written, padded};
}

static bool format_next(Format *format, Piece *piece)
{
    if (format->rest.length == 0 && format->resumed.length > 0)
        format->rest = take(&format->resumed, format->resumed.length);
    if (format->rest.length == 0)
        return false;
    *piece = format->is_template ? take_template_piece(format) : take_percent_piece(format);
    return true;
}

static void write_name(TextWriter *writer, const Piece *piece, int value, bool is_template)
{
    const char *name = piece->field.names[value];
    int length = MIN((int)strlen(name), piece->field.width);
    for (int i = 0; i < (is_template && piece->padded ? piece->field.width : length); i++) {
        char letter = (char)(i < length ? name[i] : ' ');
        if (is_template) /* Month, MONTH or month */
            letter = (g_ascii_isupper(piece->written.bytes[i > 0]) ? g_ascii_toupper
                                                                   : g_ascii_tolower)(letter);
        text_write(writer, (Text){&letter, 1});
    }
}

static void write_number(TextWriter *writer, const Piece *piece, int value)
{
    char digits[8], *end = digits + sizeof digits, *start = end;
    bool padded = piece->padded || piece->field.part == PART_FRACTION;
    for (; value > 0 || end - start < (padded ? piece->field.width : 1); value /= 10)
        *--start = (char)('0' + value % 10);
    if (piece->field.part == PART_OFFSET)
        *--start = '+';
    text_write(writer, (Text){start, piece->field.part == PART_FRACTION ? piece->field.width
                                                                        : end - start});
}

static RtStatus write_timestamp(RtContext *context, Datum *result, const Datum *args,
                                bool is_template)
{
    int32_t date = timestamp_date((int64_t)args[0].exact), weekday = date_iso_day_of_week(date);
    int64_t time = timestamp_time((int64_t)args[0].exact);
    int second = (int)(time / MICROS_PER_SECOND), hour = second / 3600,
        day = date_day_of_year(date);
    CivilDate civil = date_to_civil(date);
    const int values[PART_UNKNOWN] = {
        [PART_YEAR] = civil.year,
        [PART_SHORT_YEAR] = civil.year % 100,
        [PART_MONTH] = civil.month,
        [PART_DAY] = civil.day,
        [PART_DAY_OF_YEAR] = day,
        [PART_HOUR] = hour,
        [PART_HOUR_OF_12] = (hour + 11) % 12 + 1,
        [PART_AFTERNOON] = hour >= 12,
        [PART_MINUTE] = second / 60 % 60,
        [PART_SECOND] = second % 60,
        [PART_FRACTION] = (int)(time % MICROS_PER_SECOND),
        [PART_WEEKDAY] = weekday % 7,
        [PART_WEEKDAY_FROM_1] = weekday % 7 + 1,
        [PART_ISO_WEEKDAY] = weekday,
        [PART_ISO_YEAR] = date_to_civil(date_thursday(date)).year,
        [PART_ISO_WEEK] = date_iso_week(date),
        [PART_WEEK] = (day + 6) / 7,
        [PART_WEEK_OF_MONTH] = (civil.day + 6) / 7,
        [PART_SUNDAY_WEEK] = (day + 6 - weekday % 7) / 7,
        [PART_MONDAY_WEEK] = (day + 7 - weekday) / 7,
        [PART_QUARTER] = (civil.month + 2) / 3,
    };
    TextWriter writer = {context, 0};
    Format format = {.rest = args[1].text, .is_template = is_template};
    for (Piece piece; format_next(&format, &piece);) {
        Part part = piece.field.part;
        if (part == PART_UNKNOWN)
            return rt_fail(context, "the format has a field that is not supported", piece.written);
        if (part == PART_NONE)
            text_write(&writer, piece.written);
        else if (piece.field.names)
            write_name(&writer, &piece, values[part], is_template);
        else
            write_number(&writer, &piece,
                         part == PART_FRACTION && piece.field.width == 3 ? values[part] / 1000
                                                                         : values[part]);
    }
    return text_finish(&writer, result);
}

static void skip_spaces(Text *text)
{
    while (text->length > 0 && g_ascii_isspace(*text->bytes))
        take(text, 1);
}

/* Returns the number of digits. */
static int read_number(Text *text, int max_digits, int *value)
{
    int digits = 0;
    for (*value = 0; digits < max_digits && text->length > 0 && g_ascii_isdigit(*text->bytes);
         digits++)
        *value = *value * 10 + (*take(text, 1).bytes - '0');
    return digits;
}

/* In minutes. */
static bool read_offset(Text *text, int *value)
{
    if (take_word(text, "Z", 1))
        return true;
    int sign = take_word(text, "+", 1) ? 1 : -take_word(text, "-", 1), hours, minutes;
    if (!sign || !read_number(text, 2, &hours))
        return false;
    take_word(text, ":", 1);
    read_number(text, 2, &minutes);
    *value = sign * (hours * 60 + minutes);
    return hours < 24 && minutes < 60;
}

/* In a template, any mark stands for any other. */
static bool read_literal(Text *text, Text written, bool is_template)
{
    if (written.length == 0 || g_ascii_isspace(*written.bytes))
        return true;
    if (is_template && g_ascii_ispunct(*written.bytes) && text->length > 0 &&
        g_ascii_ispunct(*text->bytes))
        written = text_character(*text, 0);
    return take_word(text, written.bytes, (size_t)written.length);
}

static bool read_field(Text *text, const FieldSpelling *field, int *value)
{
    if (field->part == PART_OFFSET)
        return read_offset(text, value);
    if (field->names) {
        for (*value = field->part == PART_MONTH; field->names[*value]; ++*value)
            if (take_word(text, field->names[*value],
                          MIN(strlen(field->names[*value]), (size_t)field->width)))
                return true;
        return false;
    }
    int digits = read_number(text, field->width, value);
    if (field->part == PART_FRACTION)
        *value *= (int)power_of_ten(6 - digits);
    /* A year of two digits read as YYYY would be in the first century, which nobody means. */
    return digits >= (field->part == PART_YEAR ? 4 : 1);
}

/* `values` has -1 for a year, day of the year or hour of 12 that was not given. */
static bool assemble(const int *values, Datum *result)
{
    int year = values[PART_SHORT_YEAR], hour = values[PART_HOUR_OF_12],
        day = values[PART_DAY_OF_YEAR];
    CivilDate civil = {year < 0 ? values[PART_YEAR] : year + (year < 69 ? 2000 : 1900),
                       values[PART_MONTH], values[PART_DAY]};
    if (!civil_is_valid(civil) || hour == 0 || hour > 12 || values[PART_HOUR] > 23 ||
        values[PART_MINUTE] > 59 || values[PART_SECOND] > 59)
        return false;
    int32_t date =
        day < 0 ? date_from_civil(civil) : date_from_civil((CivilDate){civil.year, 1, 1}) + day - 1;
    hour = hour < 0 ? values[PART_HOUR] : hour % 12;
    hour += values[PART_AFTERNOON] && hour < 12 ? 12 : 0;
    int64_t seconds =
        (hour * 60 + values[PART_MINUTE] - values[PART_OFFSET]) * 60 + values[PART_SECOND];
    result->exact = date * MICROS_PER_DAY + seconds * MICROS_PER_SECOND + values[PART_FRACTION];
    Range range = type_range((Type){TYPE_TIMESTAMP, 0});
    return date_to_civil(date).year == civil.year && result->exact >= range.min &&
           result->exact <= range.max;
}

static RtStatus read_timestamp(RtContext *context, Datum *result, const Datum *args,
                               bool is_template)
{
    int values[PART_UNKNOWN] = {[PART_YEAR] = is_template ? 1 : 1900,
                                [PART_SHORT_YEAR] = -1,
                                [PART_MONTH] = 1,
                                [PART_DAY] = 1,
                                [PART_DAY_OF_YEAR] = -1,
                                [PART_HOUR_OF_12] = -1};
    Text text = args[0].text;
    Format format = {.rest = args[1].text, .is_template = is_template};
    bool fits = true;
    for (Piece piece; fits && format_next(&format, &piece);) {
        Part part = piece.field.part;
        if (part > PART_WEEKDAY)
            return rt_fail(context, "the format has a field that cannot be read", piece.written);
        skip_spaces(&text);
        fits = part == PART_NONE ? read_literal(&text, piece.written, is_template)
                                 : read_field(&text, &piece.field, &values[part]);
    }
    /* A template may stop short of the text, as when only the date of a timestamp is wanted. */
    bool stops_short = is_template && text.length > 0 && (*text.bytes == ' ' || *text.bytes == 'T');
    skip_spaces(&text);
    if (!fits || (text.length > 0 && !stops_short))
        return rt_fail(context, "the text does not fit the format", args[0].text);
    return assemble(values, result)
               ? RT_OK
               : rt_fail(context, "there is no such date or time", args[0].text);
}

RT_DEFINE(rt_to_char)
{
    return write_timestamp(context, result, args, true);
}

RT_DEFINE(rt_strftime)
{
    return write_timestamp(context, result, args, false);
}

RT_DEFINE(rt_to_timestamp)
{
    return read_timestamp(context, result, args, true);
}

RT_DEFINE(rt_strptime)
{
    return read_timestamp(context, result, args, false);
}

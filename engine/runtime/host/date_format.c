/* Timestamps to and from text, and intervals to text, by PostgreSQL's templates or by strftime's
 * formats. */
#include "engine/types/date_format.h"

#include "engine/runtime/host/zones.h"
#include "engine/runtime/text.h"
#include "engine/types/calendar.h"
#include "engine/types/zone.h"

/* In a template the field's letter case is the name's: Month, MONTH or month. */
static void write_name(TextWriter *writer, const DatePiece *piece, const char *name,
                       bool is_template)
{
    int length = MIN((int)strlen(name), piece->width);
    const char *model = piece->written.bytes;
    for (int i = 0; i < (piece->padding ? piece->width : length); i++) {
        char letter = (char)(i < length ? name[i] : ' ');
        if (is_template)
            letter = (g_ascii_islower(model[i > 0 && model[1] != '.']) ? g_ascii_tolower
                                                                       : g_ascii_toupper)(letter);
        text_write(writer, (Text){&letter, 1});
    }
}

static void write_number(TextWriter *writer, const DatePiece *piece, int64_t value)
{
    char digits[24], *end = digits + sizeof digits, *start = end;
    int width = piece->padding || piece->has_comma ? piece->width : 1;
    /* As in PostgreSQL, the sign of these takes the place of a digit. */
    width -= value < 0 && (piece->field == FIELD_DAY || piece->field == FIELD_DAY_OF_YEAR ||
                           piece->field == FIELD_FRACTION);
    for (int64_t rest = ABS(value), count = 0; rest > 0 || count < width; rest /= 10, count++) {
        if (piece->has_comma && count == 3)
            *--start = ',';
        *--start = (char)(rest == 0 && count > 0 && piece->padding == ' ' ? ' ' : '0' + rest % 10);
    }
    if (value < 0)
        *--start = '-';
    text_write(writer, (Text){start, end - start});
    for (const char *at = piece->ordinal ? ordinal_suffix(value) : ""; *at; at++)
        text_write(writer, (Text){&(char){piece->ordinal == 'T' ? g_ascii_toupper(*at) : *at}, 1});
}

static void write_piece(TextWriter *writer, const DatePiece *piece, int64_t value, bool is_template)
{
    if (piece->field == FIELD_TEXT)
        text_write(writer, piece->written);
    else if (piece->names)
        write_name(writer, piece, piece->names[value - (piece->field == FIELD_MONTH)], is_template);
    else
        write_number(writer, piece, value);
}

/* Writes the fields that tell of the zone, and returns false for any other. */
static bool write_zone(TextWriter *writer, DatePiece piece, const ZonePeriod *period,
                       bool is_template)
{
    int minutes = ABS(period->offset) / 60;
    if (piece.field == FIELD_ZONE) {
        piece.width = (int)strlen(period->abbreviation);
        write_name(writer, &piece, period->abbreviation,
                   is_template && g_ascii_islower(*piece.written.bytes));
    } else if (piece.field == FIELD_OFFSET_MINUTES) {
        write_number(writer, &piece, minutes % 60);
    } else if (piece.field == FIELD_OFFSET || piece.field == FIELD_OFFSET_HOURS) {
        text_write(writer, (Text){period->offset < 0 ? "-" : "+", 1});
        write_number(writer, &piece, minutes / 60);
        if (piece.field == FIELD_OFFSET && minutes % 60) {
            text_write(writer, (Text){":", 1});
            write_number(writer, &(DatePiece){.width = 2, .padding = '0'}, minutes % 60);
        }
    } else {
        return false;
    }
    return true;
}

static inline char *put_two_digits(char *out, uint32_t value)
{
    out[0] = (char)('0' + value / 10);
    out[1] = (char)('0' + value % 10);
    return out + 2;
}

/* The fast path of strftime. Writes plain text, %Y, %m, %d, %H, %M and %S, up to any other field.
 * None of them is over twice as long as it is in the format. */
static inline void write_plain(TextWriter *writer, Cursor *format, CivilDate civil, uint32_t second)
{
    const RtContext *context = writer->context;
    const char *at = format->at, *end = format->end;
    int64_t used = context->scratch_used + writer->length;
    if (2 * (end - at) >= context->scratch_size - used)
        return;
    char *begin = context->scratch + used, *out = begin;
    for (; at < end; at++) {
        char letter = (char)(*at == '%' && at + 1 < end ? at[1] : 0);
        if (*at != '%')
            *out++ = *at;
        else if (letter == 'Y')
            out = put_two_digits(put_two_digits(out, (uint32_t)civil.year / 100),
                                 (uint32_t)civil.year % 100);
        else if (letter == 'm' || letter == 'd')
            out = put_two_digits(out, (uint32_t)(letter == 'm' ? civil.month : civil.day));
        else if (letter == 'H')
            out = put_two_digits(out, second / 3600);
        else if (letter == 'M' || letter == 'S')
            out = put_two_digits(out, (letter == 'M' ? second / 60 : second) % 60);
        else
            break;
        at += letter != 0;
    }
    format->at = at;
    writer->length += out - begin;
}

/* A TIMESTAMP is written as that instant in UTC would be. */
static RtStatus write_timestamp(RtContext *context, Datum *result, const Datum *args,
                                DateDialect dialect, Text zone)
{
    static const ZonePeriod UTC = {.abbreviation = "UTC"};
    const ZonePeriod *period =
        zone_is_utc(zone) ? &UTC : zone_period(zone, (int64_t)args[0].exact, false);
    Datum local = {.exact = (int64_t)args[0].exact};
    if (period != &UTC && rt_to_local(context, &local, (Datum[]){args[0], {.text = zone}}) != RT_OK)
        return RT_FAILED;
    int32_t date = timestamp_date((int64_t)local.exact);
    int64_t time = timestamp_time((int64_t)local.exact);
    TextWriter writer = {context, 0};
    DateFormat format = date_format_open(args[1].text, dialect);
    CivilDate civil = date_to_civil(date);
    for (DatePiece piece;;) {
        if (dialect == DATE_STRFTIME && cursor_at_end(&format.expansion))
            write_plain(&writer, &format.rest, civil, (uint32_t)(time / MICROS_PER_SECOND));
        if (!date_format_next(&format, &piece))
            break;
        if (piece.field == FIELD_UNKNOWN)
            return rt_fail(context, "the format has a field that is not supported", piece.written);
        if (write_zone(&writer, piece, period, dialect == DATE_TEMPLATE))
            continue;
        int64_t value = piece.field ? date_field_value(piece.field, piece.width, date, time) : 0;
        value -= piece.field == FIELD_EPOCH ? period->offset : 0;
        write_piece(&writer, &piece, value, dialect == DATE_TEMPLATE);
    }
    return text_finish(&writer, result);
}

/* False for a field that only a date has. */
static bool interval_field(Interval interval, const DatePiece *piece, int64_t *value)
{
    switch (piece->field) {
    case FIELD_YEAR:
        *value = interval.months / 12;
        return true;
    case FIELD_YEAR_DIGITS:
        *value = interval.months / 12 % (int)power_of_ten(piece->width);
        return true;
    case FIELD_MONTH:
        *value = interval.months % 12;
        return !piece->names;
    case FIELD_DAY:
        *value = interval.days;
        return true;
    case FIELD_DAY_OF_YEAR:
        *value = (int64_t)interval.months * DAYS_PER_MONTH + interval.days;
        return true;
    default:
        *value = date_field_value(piece->field, piece->width, 0, interval.micros);
        return piece->field == FIELD_TEXT ||
               (piece->field >= FIELD_HOUR && piece->field <= FIELD_FRACTION);
    }
}

static RtStatus write_interval(RtContext *context, Datum *result, const Datum *args,
                               DateDialect dialect)
{
    TextWriter writer = {context, 0};
    DateFormat format = date_format_open(args[1].text, dialect);
    for (DatePiece piece; date_format_next(&format, &piece);) {
        int64_t value;
        if (!interval_field(interval_unpack(args[0].exact), &piece, &value))
            return rt_fail(context, "an interval has no such field", piece.written);
        write_piece(&writer, &piece, value, dialect == DATE_TEMPLATE);
    }
    return text_finish(&writer, result);
}

/* A fault of the format is an error even where a text that does not fit gives NULL. */
static RtStatus read_moment(RtContext *context, const Datum *args, DateDialect dialect,
                            bool lenient, Moment *moment)
{
    DateReading reading = date_format_parse(args[0].text, args[1].text, dialect, moment);
    if (reading == DATE_READ)
        return RT_OK;
    Text culprit;
    const char *fault = date_format_fault(args[1].text, dialect, &culprit);
    if (fault)
        return rt_fail(context, fault, culprit);
    if (lenient)
        return RT_NULL;
    return rt_fail(context,
                   reading == DATE_MISFIT ? "the text does not fit the format"
                                          : "there is no such date or time",
                   args[0].text);
}

static RtStatus read_timestamp(RtContext *context, Datum *result, const Datum *args,
                               DateDialect dialect, bool lenient)
{
    Moment moment;
    RtStatus status = read_moment(context, args, dialect, lenient, &moment);
    TypeKind kind = dialect == DATE_TEMPLATE ? TYPE_TIMESTAMPTZ : (TypeKind)args[3].exact;
    return status == RT_OK ? give_moment(context, result, &moment, args[2].text, kind) : status;
}

RT_DEFINE(rt_to_char)
{
    return write_timestamp(context, result, args, DATE_TEMPLATE, ZONE_UTC);
}

RT_DEFINE(rt_strftime)
{
    return write_timestamp(context, result, args, DATE_STRFTIME, ZONE_UTC);
}

RT_DEFINE(rt_instant_to_char)
{
    return write_timestamp(context, result, args, DATE_TEMPLATE, args[2].text);
}

RT_DEFINE(rt_instant_strftime)
{
    return write_timestamp(context, result, args, DATE_STRFTIME, args[2].text);
}

RT_DEFINE(rt_interval_to_char)
{
    return write_interval(context, result, args, DATE_TEMPLATE);
}

RT_DEFINE(rt_interval_strftime)
{
    return write_interval(context, result, args, DATE_STRFTIME);
}

RT_DEFINE(rt_to_date)
{
    Moment moment;
    RtStatus status = read_moment(context, args, DATE_TEMPLATE, false, &moment);
    result->exact = moment.date;
    return status;
}

RT_DEFINE(rt_to_timestamp)
{
    return read_timestamp(context, result, args, DATE_TEMPLATE, false);
}

RT_DEFINE(rt_strptime)
{
    return read_timestamp(context, result, args, DATE_STRFTIME, false);
}

RT_DEFINE(rt_try_strptime)
{
    return read_timestamp(context, result, args, DATE_STRFTIME, true);
}

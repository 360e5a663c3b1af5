#include "engine/types/json.h"

#include "engine/types/cursor.h"

#include <stdio.h>

/* The short escapes, and the characters that they stand for. */
static const char ESCAPES[] = "\"\\bfnrt/", ESCAPED[] = "\"\\\b\f\n\r\t/";

static bool is_space(char byte)
{
    return byte == ' ' || byte == '\n' || byte == '\t' || byte == '\r';
}

static const char *skip_spaces(const char *at, const char *end)
{
    while (at < end && is_space(*at))
        at++;
    return at;
}

static bool take_token(Cursor *cursor, char token)
{
    cursor->at = skip_spaces(cursor->at, cursor->end);
    return cursor_take(cursor, token);
}

static bool take_literal(Cursor *cursor, const char *word)
{
    while (*word && cursor_take(cursor, *word))
        word++;
    return !*word;
}

static bool check_escape(Cursor *cursor)
{
    if (!cursor_take(cursor, 'u'))
        return !cursor_at_end(cursor) && memchr(ESCAPES, *cursor->at++, sizeof ESCAPES - 1);
    for (int i = 0; i < 4; i++, cursor->at++)
        if (!g_ascii_isxdigit(cursor_peek(cursor)))
            return false;
    return true;
}

/* The opening quote has been taken. */
static bool check_string(Cursor *cursor)
{
    while (!cursor_at_end(cursor)) {
        uint8_t byte = (uint8_t)*cursor->at++;
        if (byte == '"')
            return true;
        if (byte < ' ' || (byte == '\\' && !check_escape(cursor)))
            return false;
    }
    return false;
}

static bool take_digits(Cursor *cursor)
{
    return cursor_take_run(cursor, G_ASCII_DIGIT).length > 0;
}

static bool check_number(Cursor *cursor)
{
    cursor_take(cursor, '-');
    if ((!cursor_take(cursor, '0') && !take_digits(cursor)) ||
        (cursor_take(cursor, '.') && !take_digits(cursor)))
        return false;
    if (!cursor_take(cursor, 'e') && !cursor_take(cursor, 'E'))
        return true;
    cursor_take_sign(cursor);
    return take_digits(cursor);
}

static bool check_value(Cursor *cursor, int depth);

static bool check_members(Cursor *cursor, int depth)
{
    char close = *cursor->at++ == '{' ? '}' : ']';
    if (take_token(cursor, close))
        return true;
    do {
        if (close == '}' &&
            !(take_token(cursor, '"') && check_string(cursor) && take_token(cursor, ':')))
            return false;
        if (!check_value(cursor, depth + 1))
            return false;
    } while (take_token(cursor, ','));
    return cursor_take(cursor, close);
}

static bool check_value(Cursor *cursor, int depth)
{
    if (take_token(cursor, '"'))
        return check_string(cursor);
    switch (cursor_peek(cursor)) {
    case '{':
    case '[':
        return depth < JSON_MAX_DEPTH && check_members(cursor, depth);
    case 't':
        return take_literal(cursor, "true");
    case 'f':
        return take_literal(cursor, "false");
    case 'n':
        return take_literal(cursor, "null");
    default:
        return check_number(cursor);
    }
}

bool json_parse(Text text, Text *json)
{
    if (text.length == 0)
        return false;
    const char *end = text.bytes + text.length, *begin = skip_spaces(text.bytes, end);
    Cursor cursor = {begin, end};
    if (!check_value(&cursor, 0) || skip_spaces(cursor.at, end) != end)
        return false;
    *json = (Text){begin, cursor.at - begin};
    return true;
}

JsonKind json_kind(Text json)
{
    switch (json.bytes[0]) {
    case '{':
        return JSON_OBJECT;
    case '[':
        return JSON_ARRAY;
    case '"':
        return JSON_STRING;
    case 'n':
        return JSON_NULL;
    case 't':
    case 'f':
        return JSON_BOOLEAN;
    default:
        return JSON_NUMBER;
    }
}

static const char *string_end(const char *at)
{
    for (at++; *at != '"'; at++)
        at += *at == '\\';
    return at + 1;
}

/* Of a value that lies within an array or an object, so that something follows it. */
static const char *value_end(const char *at)
{
    if (*at == '"')
        return string_end(at);
    if (*at != '{' && *at != '[') {
        while (*at != ',' && *at != '}' && *at != ']' && !is_space(*at))
            at++;
        return at;
    }
    int depth = 0;
    do {
        depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
        at = *at == '"' ? string_end(at) : at + 1;
    } while (depth > 0);
    return at;
}

JsonIterator json_iterate(Text json)
{
    JsonKind kind = json_kind(json);
    if (kind < JSON_ARRAY)
        return (JsonIterator){json.bytes, json.bytes, false};
    return (JsonIterator){json.bytes + 1, json.bytes + json.length - 1, kind == JSON_OBJECT};
}

/* Takes the next key or value, and the colon or comma that follows it. */
static Text take_value(JsonIterator *iterator)
{
    const char *begin = skip_spaces(iterator->at, iterator->end), *end = value_end(begin);
    iterator->at = skip_spaces(end, iterator->end);
    iterator->at += iterator->at < iterator->end;
    return (Text){begin, end - begin};
}

bool json_next(JsonIterator *iterator, JsonMember *member)
{
    iterator->at = skip_spaces(iterator->at, iterator->end);
    if (iterator->at == iterator->end)
        return false;
    member->key = iterator->has_keys ? take_value(iterator) : (Text){iterator->at, 0};
    member->value = take_value(iterator);
    return true;
}

/* Four hexadecimal digits, all at once. Only letters have the bit 0x40. */
static inline gunichar read_code_unit(const char *digits)
{
    uint32_t bytes;
    memcpy(&bytes, digits, sizeof bytes);
    bytes = GUINT32_FROM_BE(bytes);
    uint32_t values = (bytes & 0x0f0f0f0f) + (bytes >> 6 & 0x01010101) * 9;
    uint32_t pairs = values | values >> 4;
    return (pairs >> 8 & 0xff00) | (pairs & 0xff);
}

/* Reads the escape whose backslash is at `*at`. */
G_ALWAYS_INLINE static inline gunichar read_escape(const char **at)
{
    enum { HIGH_SURROGATE = 0xD800, LOW_SURROGATE = 0xDC00, SURROGATE_BITS = 0x3FF };
    char letter = (*at)[1];
    *at += 2;
    if (letter != 'u')
        return (gunichar)ESCAPED[strchr(ESCAPES, letter) - ESCAPES];
    gunichar unit = read_code_unit(*at);
    *at += 4;
    if (G_LIKELY(unit < HIGH_SURROGATE))
        return unit;
    if ((unit & ~SURROGATE_BITS) == HIGH_SURROGATE && (*at)[0] == '\\' && (*at)[1] == 'u') {
        gunichar low = read_code_unit(*at + 2);
        if ((low & ~SURROGATE_BITS) == LOW_SURROGATE) {
            *at += 6;
            return 0x10000 + ((unit & SURROGATE_BITS) << 10 | (low & SURROGATE_BITS));
        }
    }
    return g_unichar_validate(unit) ? unit : 0xFFFD;
}

/* The next piece of a string's text: a run with no escape, or one escape decoded into `buffer`.
 * `end` is the closing quote. */
static inline Text next_piece(const char **at, const char *end, char buffer[static 6])
{
    if (**at == '\\')
        return (Text){buffer, g_unichar_to_utf8(read_escape(at), buffer)};
    const char *begin = *at, *backslash = memchr(begin, '\\', (size_t)(end - begin));
    *at = backslash ? backslash : end;
    return (Text){begin, *at - begin};
}

/* Where every letter outside ASCII is escaped, the pieces are too short for memchr and memcpy. */
void json_unquote(ByteSink *sink, Text string)
{
    enum { LONGEST_CHARACTER = 4 };
    char buffer[6];
    ByteSink own = *sink; /* so that it can stay in registers */
    for (const char *at = string.bytes + 1, *end = string.bytes + string.length - 1; at < end;) {
        if (*at == '\\' && own.room - own.length >= LONGEST_CHARACTER)
            own.length += g_unichar_to_utf8(read_escape(&at), own.bytes + own.length);
        else if (*at != '\\' && at[1] == '\\')
            sink_put_byte(&own, *at++);
        else
            sink_put(&own, next_piece(&at, end, buffer));
    }
    sink->length = own.length;
}

bool json_string_is(Text string, Text text)
{
    char buffer[6];
    int64_t matched = 0;
    for (const char *at = string.bytes + 1, *end = string.bytes + string.length - 1; at < end;) {
        Text piece = next_piece(&at, end, buffer);
        if (piece.length > text.length - matched ||
            memcmp(piece.bytes, text.bytes + matched, (size_t)piece.length) != 0)
            return false;
        matched += piece.length;
    }
    return matched == text.length;
}

void json_quote(ByteSink *sink, Text text)
{
    sink_put_byte(sink, '"');
    for (int64_t i = 0; i < text.length; i++) {
        uint8_t byte = (uint8_t)text.bytes[i];
        if (byte >= ' ' && byte != '"' && byte != '\\') {
            sink_put_byte(sink, byte);
            continue;
        }
        const char *known = byte ? strchr(ESCAPED, byte) : NULL;
        char escape[sizeof "\\u0000"];
        sink_put(sink, (Text){escape, known ? sprintf(escape, "\\%c", ESCAPES[known - ESCAPED])
                                            : sprintf(escape, "\\u%04x", byte)});
    }
    sink_put_byte(sink, '"');
}

void json_minify(ByteSink *sink, Text json)
{
    for (const char *at = json.bytes, *next; at < json.bytes + json.length; at = next) {
        next = *at == '"' ? string_end(at) : at + 1;
        if (!is_space(*at))
            sink_put(sink, (Text){at, next - at});
    }
}

/* Validates UTF-8. A vectorised test passes the bulk of the text. GLib, which goes a byte at a
 * time, checks the two ends and finds the exact place of a fault. */
#include "engine/formats/source/encoding.h"

#include "engine/formats/source/source.h"

#include <string.h>

/* GLib stops at a NUL, which is a character like any other here. */
static const char *validate_bytewise(const char *at, const char *end)
{
    while (!g_utf8_validate_len(at, (size_t)(end - at), &at) && *at == '\0')
        at++;
    return at;
}

static const char *first_invalid(Text text)
{
    enum { HEAD_BYTES = 16 };
    const char *end = text.bytes + text.length;
    const char *from = validate_bytewise(text.bytes, text.bytes + MIN(text.length, HEAD_BYTES)),
               *at = from;
    if (from - text.bytes >= UTF8_LONGEST_TAIL) /* the narrowest vectors leave the least over */
        at = utf8_pass_baseline(SIMD_AT(simd_best_level(), utf8_pass)(at, end), end);
    /* The last character that was passed may be unfinished. */
    return validate_bytewise(at > from ? g_utf8_find_prev_char(from, at) : at, end);
}

bool text_is_utf8(Text text)
{
    return first_invalid(text) == text.bytes + text.length;
}

bool source_check_encoding(const SourceFile *source, Text text, int64_t line, GError **error)
{
    enum { CONTEXT_BYTES = 24 };
    const char *end = text.bytes + text.length, *bad = first_invalid(text);
    if (bad == end)
        return true;
    const char *from = text.bytes, *to = bad;
    for (const char *at = text.bytes; at < bad; at++) {
        if (is_line_end(at)) {
            line++;
            from = at + 1;
        }
    }
    while (bad - from > CONTEXT_BYTES)
        from = g_utf8_next_char(from);
    while (to < end && *to != '\n' && *to != '\r')
        to++;
    const char *encoding = source->settings->encoding;
    source_fail(source, line, error, "the text is not valid %s: \"%s\"",
                encoding ? encoding : "UTF-8", excerpt_of((Text){from, to - from}).text);
    return add_setting_hint(error, source->table,
                            "name the file's encoding, such as encoding = windows-1252 or UTF-16,");
}

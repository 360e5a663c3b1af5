/* Functions that measure a text or give a part of it. */
#include "engine/runtime/text.h"

RT_DEFINE(rt_length)
{
    result->exact = text_characters(args[0].text);
    return RT_OK;
}

RT_DEFINE(rt_octet_length)
{
    result->exact = args[0].text.length;
    return RT_OK;
}

RT_DEFINE(rt_ascii)
{
    int32_t code = 0;
    if (args[0].text.length > 0) {
        Text first = text_character(args[0].text, 0);
        code = first.bytes[0] & (first.length == 1 ? 0x7F : 0x7F >> first.length);
        for (int i = 1; i < first.length; i++)
            code = code << 6 | (first.bytes[i] & 0x3F);
    }
    result->exact = code;
    return RT_OK;
}

RT_DEFINE(rt_strpos)
{
    int64_t at = text_find(args[0].text, 0, args[1].text);
    result->exact = at < 0 ? 0 : text_characters(text_slice(args[0].text, 0, at)) + 1;
    return RT_OK;
}

RT_DEFINE(rt_substring_from)
{
    Text text = args[0].text;
    result->text = text_slice(text, text_advance(text, 0, (int64_t)args[1].exact - 1), text.length);
    return RT_OK;
}

RT_DEFINE(rt_substring)
{
    int64_t start = (int64_t)args[1].exact, count = (int64_t)args[2].exact;
    if (count < 0)
        return rt_fail(context, "a substring cannot have a negative length", NO_CULPRIT);
    int64_t from = text_advance(args[0].text, 0, start - 1);
    result->text =
        text_slice(args[0].text, from,
                   text_advance(args[0].text, from, start < 1 ? count + (start - 1) : count));
    return RT_OK;
}

RT_DEFINE(rt_left)
{
    Text text = args[0].text;
    int64_t count = (int64_t)args[1].exact;
    result->text = text_slice(
        text, 0, text_advance(text, 0, count < 0 ? text_characters(text) + count : count));
    return RT_OK;
}

RT_DEFINE(rt_right)
{
    Text text = args[0].text;
    int64_t count = (int64_t)args[1].exact;
    int64_t from = text_advance(text, 0, count < 0 ? -count : text_characters(text) - count);
    result->text = text_slice(text, from, text.length);
    return RT_OK;
}

static Text trim_start(Text text, Text characters)
{
    while (text.length > 0 && text_find(characters, 0, text_character(text, 0)) >= 0)
        text = text_slice(text, utf8_width(*text.bytes), text.length);
    return text;
}

static Text trim_end(Text text, Text characters)
{
    while (text.length > 0) {
        int64_t last = text.length - 1;
        while (utf8_continues(text.bytes[last]))
            last--;
        if (text_find(characters, 0, text_character(text, last)) < 0)
            break;
        text.length = last;
    }
    return text;
}

RT_DEFINE(rt_ltrim)
{
    result->text = trim_start(args[0].text, args[1].text);
    return RT_OK;
}

RT_DEFINE(rt_rtrim)
{
    result->text = trim_end(args[0].text, args[1].text);
    return RT_OK;
}

RT_DEFINE(rt_btrim)
{
    result->text = trim_end(trim_start(args[0].text, args[1].text), args[1].text);
    return RT_OK;
}

/* Where the field that starts at `from` ends; -1 for the last one. */
static int64_t field_end(Text text, int64_t from, Text separator)
{
    return separator.length > 0 ? text_find(text, from, separator) : -1;
}

RT_DEFINE(rt_split_part)
{
    Text text = args[0].text, separator = args[1].text;
    int64_t n = (int64_t)args[2].exact;
    if (n == 0)
        return rt_fail(context, "fields are counted from 1, or backwards from -1", NO_CULPRIT);
    if (n < 0) {
        n += 2;
        for (int64_t at = 0; (at = field_end(text, at, separator)) >= 0; at += separator.length)
            n++;
    }
    int64_t from = 0, to = field_end(text, 0, separator);
    for (; n > 1 && to >= 0; n--) {
        from = to + separator.length;
        to = field_end(text, from, separator);
    }
    result->text =
        n == 1 ? text_slice(text, from, to < 0 ? text.length : to) : text_slice(text, 0, 0);
    return RT_OK;
}

#include "engine/types/array.h"

#include "engine/types/parse.h"
#include "engine/types/value_print.h"

#define SIGN_BIT (UINT64_C(1) << 63)

static UInt128 get_big_endian(Text item, UInt128 fill)
{
    for (int64_t i = 1; i < item.length; i++)
        fill = fill << 8 | (uint8_t)item.bytes[i];
    return fill;
}

void array_put_exact(ByteSink *sink, Int128 value)
{
    if (value == (int64_t)value && sink->room - sink->length >= ARRAY_ITEM_ROOM) {
        sink->length =
            array_write_integer(sink->bytes + sink->length, (int64_t)value) - sink->bytes;
        return;
    }
    Int128 rest = value < 0 ? ~value : value;
    uint64_t high = (uint64_t)(rest >> 64), low = (uint64_t)rest;
    int count = high ? 16 - __builtin_clzll(high) / 8 : low ? 8 - __builtin_clzll(low) / 8 : 0;
    sink_put_byte(sink, value < 0 ? ARRAY_TAG_MINUS_ONE - count : ARRAY_TAG_ZERO + count);
    while (count-- > 0)
        sink_put_byte(sink, (uint8_t)((UInt128)value >> 8 * count));
}

void array_put_double(ByteSink *sink, double value)
{
    char item[1 + sizeof value];
    array_write_double(item, value);
    sink_put(sink, (Text){item, sizeof item});
}

void array_open_element(ByteSink *sink, Type element)
{
    sink_put_byte(sink, element.kind == TYPE_ARRAY ? ARRAY_TAG_ARRAY : ARRAY_TAG_TEXT);
}

void array_close_element(ByteSink *sink, Type element)
{
    sink_put_byte(sink, ARRAY_TAG_END);
    if (element.kind != TYPE_ARRAY)
        sink_put_byte(sink, ARRAY_TEXT_LAST_BYTE);
}

void array_put(ByteSink *sink, Type element, Value value)
{
    if (value.null) {
        sink_put_byte(sink, ARRAY_TAG_NULL);
    } else if (type_is_string(element)) {
        array_open_element(sink, element);
        sink_put(sink, value.as.text);
        array_close_element(sink, element);
    } else if (element.kind == TYPE_DOUBLE) {
        array_put_double(sink, value.as.real);
    } else {
        array_put_exact(sink, value.as.exact);
    }
}

static const char *nested_end(const char *at, const char *end);

static inline const char *text_end(const char *at, const char *end)
{
    const uint64_t ones = UINT64_C(0x0101010101010101);
    for (int words = 0; words < 2 && end - at >= 8; words++, at += 8) { /* most are short */
        uint64_t word;
        memcpy(&word, at, sizeof word);
        uint64_t last = (~word - ones) & word & ones << 7;
        if (last)
            return at + __builtin_ctzll(last) / 8 + 1;
    }
    return (const char *)memchr(at, ARRAY_TEXT_LAST_BYTE, (size_t)(end - at)) + 1;
}

/* `end` only bounds the search; every item is complete. */
static inline const char *item_end(const char *at, const char *end)
{
    int tag = (uint8_t)*at++;
    if (tag > ARRAY_TAG_ARRAY && tag != ARRAY_TAG_NULL)
        return at + (tag >= ARRAY_TAG_ZERO ? tag - ARRAY_TAG_ZERO : ARRAY_TAG_MINUS_ONE - tag);
    return tag == ARRAY_TAG_DOUBLE  ? at + sizeof(double)
           : tag == ARRAY_TAG_TEXT  ? text_end(at, end)
           : tag == ARRAY_TAG_ARRAY ? nested_end(at, end)
                                    : at;
}

static const char *nested_end(const char *at, const char *end)
{
    while (*at != ARRAY_TAG_END)
        at = item_end(at, end);
    return at + 1;
}

bool array_next(Text *rest, Text *item)
{
    if (rest->length == 0)
        return false;
    *item = (Text){rest->bytes, item_end(rest->bytes, rest->bytes + rest->length) - rest->bytes};
    *rest = (Text){rest->bytes + item->length, rest->length - item->length};
    return true;
}

Value array_item_value(Text item)
{
    int tag = (uint8_t)item.bytes[0];
    Value value = {.null = tag == ARRAY_TAG_NULL};
    if (tag == ARRAY_TAG_TEXT || tag == ARRAY_TAG_ARRAY) {
        value.as.text = (Text){item.bytes + 1, item.length - (tag == ARRAY_TAG_TEXT ? 3 : 2)};
    } else if (tag == ARRAY_TAG_DOUBLE) {
        uint64_t bits = (uint64_t)get_big_endian(item, 0);
        bits = bits & SIGN_BIT ? bits ^ SIGN_BIT : ~bits;
        memcpy(&value.as.real, &bits, sizeof bits);
    } else if (!value.null) {
        value.as.exact = (Int128)get_big_endian(item, tag < ARRAY_TAG_ZERO ? ~(UInt128)0 : 0);
    }
    return value;
}

int64_t array_length(Text array)
{
    int64_t count = 0;
    for (const char *at = array.bytes; at - array.bytes < array.length; count++)
        at = item_end(at, array.bytes + array.length);
    return count;
}

/* A scalar is converted by printing and parsing it, which is exact wherever the new type is. */
static bool widen_element(ByteSink *sink, Type from, Type to, Value value)
{
    if (value.null) {
        array_put(sink, to, value);
        return true;
    }
    if (!type_is_string(to)) {
        char printed[PRINT_MAX_BYTES];
        if (type_is_string(from) ||
            !datum_parse(to, (Text){printed, datum_print(from, value.as, printed) - printed},
                         &value.as))
            return false;
        array_put(sink, to, value);
        return true;
    }
    bool fits = true;
    array_open_element(sink, to);
    if (to.kind == TYPE_ARRAY)
        fits = from.kind == TYPE_ARRAY &&
               array_widen(sink, type_element(from), type_element(to), value.as.text);
    else if (to.kind == TYPE_JSON)
        value_print_json(sink, from, value);
    else
        value_print(sink, from, value.as);
    array_close_element(sink, to);
    return fits;
}

bool array_widen(ByteSink *sink, Type from, Type to, Text array)
{
    ARRAY_ITEMS (item, array)
        if (!widen_element(sink, from, to, array_item_value(item)))
            return false;
    return true;
}

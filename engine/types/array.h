/* The stored form of an array: its encoded elements, one after another, with no header.
 *
 * The encoding is order-preserving, and each value has exactly one. Arrays therefore compare, hash
 * and sort as plain bytes do, in PostgreSQL's order: element by element, with NULL last. (The one
 * exception is the order of text that holds U+0000, which PostgreSQL cannot store.) Concatenating
 * two arrays concatenates their bytes, and the empty array has none.
 *
 * An element starts with a tag, so it can be read or skipped without knowing its type:
 *
 *   exact        0x80 + n, or 0x7F - n if negative; then n bytes, big-endian, as few as possible
 *   double       0x01; then 8 bytes, big-endian, with bits flipped so that they sort
 *   text, json   0x02; the bytes; 0x00 0xFF. No byte of UTF-8 is 0xFF, so nothing is escaped.
 *   array        0x03; its elements; 0x00
 *   NULL         0xFF
 *
 * An "item" is one encoded element, and so is itself an array of length 1. */
#pragma once

#include "engine/types/sink.h"

enum {
    ARRAY_TAG_END = 0x00,
    ARRAY_TAG_DOUBLE = 0x01,
    ARRAY_TAG_TEXT = 0x02,
    ARRAY_TAG_ARRAY = 0x03,
    ARRAY_TAG_MINUS_ONE = 0x7F,
    ARRAY_TAG_ZERO = 0x80,
    ARRAY_TAG_NULL = 0xFF,
    ARRAY_TEXT_LAST_BYTE = 0xFF,
};

#define ARRAY_NULL_ITEM ((Text){"\xFF", 1})

/* Room for any item, not counting the bytes of a text, a json value or a nested array. */
enum { ARRAY_ITEM_ROOM = 1 + sizeof(Int128) };

/* Appends one element. Text must be valid UTF-8. */
void array_put(ByteSink *sink, Type element, Value value);
/* The same for a number that is not NULL, in loops that have looked at the type. */
void array_put_exact(ByteSink *sink, Int128 value);
void array_put_double(ByteSink *sink, double value);

/* For tight loops that have made ARRAY_ITEM_ROOM. They return where the item ends. */

static inline char *array_write_integer(char *out, int64_t value)
{
    uint64_t sign = (uint64_t)(value >> 63), rest = (uint64_t)value ^ sign;
    unsigned count = (unsigned)(70 - __builtin_clzll(rest << 1 | 1)) / 8;
    uint64_t word = __builtin_bswap64((uint64_t)value << (-8 * count & 63));
    *out = (char)((ARRAY_TAG_ZERO + count) ^ sign);
    memcpy(out + 1, &word, sizeof word);
    return out + 1 + count;
}

/* Minus zero equals zero, so it gets the same bytes. */
static inline char *array_write_double(char *out, double value)
{
    int64_t bits;
    memcpy(&bits, &(double){value + 0.0}, sizeof bits);
    uint64_t word = __builtin_bswap64((uint64_t)(bits ^ (bits >> 63 | INT64_MIN)));
    *out = ARRAY_TAG_DOUBLE;
    memcpy(out + 1, &word, sizeof word);
    return out + 1 + sizeof word;
}

/* For an element that is written piece by piece: its bytes go between these two calls. */
void array_open_element(ByteSink *sink, Type element);
void array_close_element(ByteSink *sink, Type element);

/* Takes the first item off `*rest`. False if that is empty. */
bool array_next(Text *rest, Text *item);
/* Decodes an item. The bytes of a text, a json value or a nested array are not copied. */
Value array_item_value(Text item);
int64_t array_length(Text array);

static inline bool array_item_is_null(Text item)
{
    return item.bytes[0] == ARRAY_NULL_ITEM.bytes[0];
}

/* Loops over the items of an array, as in `ARRAY_ITEMS (item, array) use(item);`. */
#define ARRAY_ITEMS(item, array)                                                                   \
    for (Text item, item##_rest = (array); array_next(&item##_rest, &item);)

/* Appends the elements of `array`, converted from the element type `from` to the wider one `to`.
 * False if one does not fit. */
bool array_widen(ByteSink *sink, Type from, Type to, Text array);

/* Reads PostgreSQL's {1,"a b",NULL} or DuckDB's [1, 'a b', NULL], which includes JSON's arrays of
 * scalars. False if the text is neither, or if an element is not of the type. */
bool array_parse(ByteSink *sink, Type element, Text text);

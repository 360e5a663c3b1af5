/* What the text functions share. Freestanding. */
#pragma once

#include "engine/runtime/functions.h"

#if __STDC_HOSTED__
#include "engine/base/vector.h"
#endif

#define NO_CULPRIT ((Text){NULL, 0})
enum { TEXT_GROWN_MAX_BYTES = 1 << 28 };

static inline bool utf8_continues(char byte)
{
    return (byte & 0xC0) == 0x80;
}

/* The bytes in the character that starts with `lead`. */
static inline int utf8_width(char lead)
{
    uint8_t byte = (uint8_t)lead;
    return 1 + (byte >= 0xC0) + (byte >= 0xE0) + (byte >= 0xF0);
}

static inline Text text_slice(Text text, int64_t from, int64_t to)
{
    return (Text){text.bytes + from, to - from};
}

/* The character that starts at byte `at`. */
static inline Text text_character(Text text, int64_t at)
{
    return (Text){text.bytes + at, utf8_width(text.bytes[at])};
}

/* The top bit of each byte that continues a character. */
static inline uint64_t utf8_continuations(uint64_t word)
{
    return word & ~(word << 1) & UINT64_C(0x8080808080808080);
}

static inline int64_t text_characters(Text text)
{
    const uint64_t ONES = UINT64_C(0x0101010101010101);
    int64_t count = text.length, at = 0;
    uint64_t words[4];
    for (; at + (int64_t)sizeof words <= text.length; at += sizeof words) {
        __builtin_memcpy(words, text.bytes + at, sizeof words);
        if (!((words[0] | words[1] | words[2] | words[3]) & ONES << 7))
            continue;
        uint64_t sums = 0;
        for (int i = 0; i < 4; i++)
            sums += utf8_continuations(words[i]) >> 7;
        count -= (int64_t)(sums * ONES >> 56);
    }
    if (text.length < 8) {
        for (; at < text.length; at++)
            count -= utf8_continues(text.bytes[at]);
        return count;
    }
    /* Always four words, so that no branch depends on the length. One that would pass the end is
     * moved back, and loses the bytes that were counted. */
    uint64_t sums = 0;
    for (int i = 0; i < 4; i++, at += 8) {
        int64_t from = at < text.length - 8 ? at : text.length - 8;
        int counted = at - from < 8 ? (int)(at - from) : 8;
        __builtin_memcpy(words, text.bytes + from, 8);
        sums += utf8_continuations(words[0]) >> 7 >> 4 * counted >> 4 * counted;
    }
    return count - (int64_t)(sums * ONES >> 56);
}

/* The byte that is `count` characters after byte `at`, or the end. */
static inline int64_t text_advance(Text text, int64_t at, int64_t count)
{
    if (count >= text.length - at)
        return text.length;
    for (uint64_t word; count >= 8 && at + 8 <= text.length; count -= 8, at += 8) {
        __builtin_memcpy(&word, text.bytes + at, sizeof word);
        if (word & UINT64_C(0x8080808080808080))
            break;
    }
    for (; count > 0 && at < text.length; count--)
        at += utf8_width(text.bytes[at]);
    return at;
}

/* The caller has checked that `part` fits. */
static inline bool text_has_at(Text text, int64_t at, Text part)
{
    for (int64_t i = 0; i < part.length; i++)
        if (text.bytes[at + i] != part.bytes[i])
            return false;
    return true;
}

/* The first byte from `at` on where `part` starts, or -1. */
static inline int64_t text_find(Text text, int64_t at, Text part)
{
    int64_t starts = text.length - part.length + 1;
#if __STDC_HOSTED__
    /* The loops below may compare the whole part at each start. memmem takes linear time. */
    enum { LONG_PART = 16 };
    if (part.length > LONG_PART && at < starts) {
        const char *found =
            memmem(text.bytes + at, (size_t)(text.length - at), part.bytes, (size_t)part.length);
        return found ? found - text.bytes : -1;
    }
    /* Tries a vector of starts at once, by the part's first and last bytes. The last round overlaps
     * the one before, so that nothing is read past the text. */
    while (part.length > 0 && starts >= VECTOR_BYTES && at < starts) {
        int64_t base = at + VECTOR_BYTES <= starts ? at : starts - VECTOR_BYTES;
        const char *first = text.bytes + base, *last = first + part.length - 1;
        uint64_t hits =
            bytes_mask(bytes_equal(lanes_load(first), (uint8_t)part.bytes[0]) &
                       bytes_equal(lanes_load(last), (uint8_t)part.bytes[part.length - 1]));
        for (hits >>= at - base; hits; hits &= hits - 1)
            if (text_has_at(text, at + __builtin_ctzll(hits), part))
                return at + __builtin_ctzll(hits);
        at = base + VECTOR_BYTES;
    }
#endif
    for (; at < starts; at++)
        if (text_has_at(text, at, part))
            return at;
    return -1;
}

/* Returns the end of the copy. */
static inline char *text_copy(char *out, Text text)
{
    if (text.length > 0)
        __builtin_memcpy(out, text.bytes, (size_t)text.length);
    return out + text.length;
}

/* Writes backwards from `end`, and returns the start. `radix` is from 2 to 36. Host only. */
static inline char *radix_digits(UInt128 value, int radix, bool in_upper_case, char *end)
{
    do {
        int digit = (int)(value % (unsigned)radix);
        *--end = (char)(digit < 10 ? '0' + digit : (in_upper_case ? 'A' : 'a') + digit - 10);
    } while (value /= (unsigned)radix);
    return end;
}

/* Makes `result` a text of `length` bytes, which the caller writes at *out. */
static inline RtStatus text_reserve(RtContext *context, Datum *result, int64_t length, char **out)
{
    *out = rt_scratch(context, length > 0 ? length : 1);
    result->text = (Text){*out, length};
    return *out ? RT_OK : RT_NEED_SCRATCH;
}

/* The same, for a function whose result can be many times the size of its arguments. */
static inline RtStatus text_reserve_within_limit(RtContext *context, Datum *result, Int128 length,
                                                 char **out)
{
    if (length > TEXT_GROWN_MAX_BYTES)
        return rt_fail(context, "the text would be longer than the limit of 256 MiB", NO_CULPRIT);
    return text_reserve(context, result, (int64_t)length, out);
}

/* Writes a text of unknown length into what is left of the scratch. Once that is full it only
 * counts, so that text_finish asks for the right amount. */
typedef struct {
    RtContext *context;
    int64_t length;
} TextWriter;

static inline void text_write(TextWriter *writer, Text text)
{
    RtContext *context = writer->context;
    int64_t at = context->scratch_used + writer->length;
    if (text.length > 0 && text.length <= context->scratch_size - at)
        text_copy(context->scratch + at, text);
    writer->length += text.length;
}

static inline RtStatus text_finish(const TextWriter *writer, Datum *result)
{
    char *out;
    return text_reserve(writer->context, result, writer->length, &out);
}

static inline RtStatus text_finish_within_limit(const TextWriter *writer, Datum *result)
{
    char *out;
    return text_reserve_within_limit(writer->context, result, writer->length, &out);
}

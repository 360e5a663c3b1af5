/* Finds where the tokens of JSON end. The text must be followed by CELL_PADDING zeroes. */
#pragma once

#include "engine/base/vector.h"
#include "engine/formats/infer/digits.h"

static inline bool is_json_space(char byte)
{
    return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

static inline const char *json_skip_spaces(const char *at)
{
    while ((uint8_t)*at <= ' ' && is_json_space(*at))
        at++;
    return at;
}

/* The XOR moves the quote next to the control characters, so that one comparison finds them all. */
static inline uint64_t json_string_stops(const char *at)
{
    Lanes8 bytes = (Lanes8)lanes_load(at);
    return bytes_mask((Lanes)(((bytes ^ ('"' ^ ' ')) <= ' ') | (bytes == '\\')));
}

/* The next quote, backslash or control character. */
static inline const char *json_next_stop(const char *at)
{
    uint64_t stops = json_string_stops(at);
    if (stops)
        return at + __builtin_ctzll(stops);
    for (at += VECTOR_BYTES;; at += 64) {
#pragma GCC unroll 4
        for (int step = 0; step < 64; step += VECTOR_BYTES)
            stops |= json_string_stops(at + step) << step;
        if (stops)
            return at + __builtin_ctzll(stops);
    }
}

/* What follows the escape at `backslash`; NULL if it is no escape. */
static inline const char *json_skip_escape(const char *backslash)
{
    static const bool IS_SHORT[UINT8_MAX + 1] = {
        ['"'] = 1, ['\\'] = 1, ['/'] = 1, ['b'] = 1, ['f'] = 1, ['n'] = 1, ['r'] = 1, ['t'] = 1};
    const char *at = backslash + 1;
    if (*at != 'u')
        return IS_SHORT[(uint8_t)*at] ? at + 1 : NULL;
    const uint8_t *digits = (const uint8_t *)at + 1;
    return g_ascii_table[digits[0]] & g_ascii_table[digits[1]] & g_ascii_table[digits[2]] &
                   g_ascii_table[digits[3]] & G_ASCII_XDIGIT
               ? at + 5
               : NULL;
}

/* Eight bytes at a time, since a branch on each digit could not be predicted. */
static inline const char *json_skip_digits(const char *at)
{
    for (;; at += 8) {
        uint64_t strays = digits_strays(digits_load(at) ^ EACH_BYTE('0'));
        if (strays)
            return at + __builtin_ctzll(strays) / 8;
    }
}

/* What follows the number at `at`; NULL if it is no number. */
G_ALWAYS_INLINE static inline const char *json_skip_number(const char *at)
{
    const char *whole = at;
    at = json_skip_digits(whole);
    if (G_UNLIKELY(at == whole)) {
        whole += *at == '-';
        if ((at = json_skip_digits(whole)) == whole)
            return NULL;
    }
    if ((*whole == '0') & (at - whole > 1))
        return NULL;
    if (*at == '.' && (at = json_skip_digits(at + 1))[-1] == '.')
        return NULL;
    if (G_LIKELY((*at | ' ') != 'e'))
        return at;
    const char *power = at + 1 + (at[1] == '+' || at[1] == '-');
    return (at = json_skip_digits(power)) == power ? NULL : at;
}

/* What the wording of a cell suggests: that it names a column, or that it is a value. A word is
 * only ever one piece of evidence, and an unknown word proves nothing. */
#pragma once

#include "engine/formats/structure/raw_row.h"

/* Such as "City", "Unit price" or "user_id". */
bool cell_is_common_name(Text text);
/* Such as "nights": in a column of numbers, it tells what is counted. */
bool cell_is_plural(Text text);
/* Such as "wing_span", "wingSpan" or "Span (cm)", whatever its words are. */
bool cell_is_spelt_as_name(Text text);
/* For a word in a column of numbers: whether it is such as "absent", "B" or "about 5", or is listed
 * in the setting nulls. */
bool cell_is_odd_value(const TableSettings *settings, Text text);

/* A Bloom filter that passes over nearly all cells which neither start nor end with one of some
 * words, by four bytes at either end. */
typedef struct {
    uint64_t bits[(1 << 16) / 64];
} WordScreen;

/* `words` are as for cell_is_among. Those of under three bytes are not screened for. */
void word_screen_init(WordScreen *screen, const char *words);
void word_screen_init_for_names(WordScreen *screen);

static inline unsigned word_screen_slot(const char bytes[4])
{
    uint32_t four;
    memcpy(&four, bytes, sizeof four);
    return (four | 0x20202020) * 0x9e3779b1U >> 16;
}

/* `bytes` are the first four of a cell, or its last four. They may reach beyond a shorter one. */
static inline bool word_screen_stops(const WordScreen *screen, const char bytes[4])
{
    unsigned slot = word_screen_slot(bytes);
    return screen->bits[slot / 64] >> slot % 64 & 1;
}

/* The closer look, at one whole word. */
bool word_screen_holds(const WordScreen *screen, Text word);

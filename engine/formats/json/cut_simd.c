/* Finds the commas between an array's elements, 64 bytes at a time. The parity of the quotes gives
 * the bytes within strings, and only the brackets outside those are visited one by one. */
#include "engine/base/vector.h"
#include "engine/formats/json/layout.h"

enum { WORD_BYTES = 64 };

/* What one word leaves for the next. */
typedef struct {
    uint64_t inside;  /* all ones within a string */
    uint64_t escaped; /* 1 after a backslash */
} StringState;

static inline uint64_t find_strings(const char *word, uint64_t valid, StringState *state)
{
    uint64_t escaped = state->escaped;
    state->escaped = 0;
    for (uint64_t left = mask_of_byte(word, '\\') & ~escaped; left;) {
        uint64_t backslash = left & -left;
        escaped |= backslash << 1;
        state->escaped = backslash >> 63;
        left &= ~(backslash | backslash << 1);
    }
    uint64_t inside = mask_parity(mask_of_byte(word, '"') & valid & ~escaped) ^ state->inside;
    /* No string has a line break, so a stray quote cannot hide the rest of the file. */
    for (uint64_t feeds = mask_of_byte(word, '\n') & valid, stray; (stray = feeds & inside);)
        inside ^= -(stray & -stray);
    state->inside = -(inside >> 63);
    return inside;
}

JsonCut SIMD_NAME(json_cut_array)(Text text, bool between_elements)
{
    StringState state = {0};
    JsonCut cut = {0};
    int64_t depth = 0;
    for (size_t at = 0; at < (size_t)text.length && !cut.end; at += WORD_BYTES) {
        const char *word = text.bytes + at;
        uint64_t valid = mask_of_first((size_t)text.length - at);
        uint64_t outside = valid & ~find_strings(word, valid, &state);
        uint64_t opens = (mask_of_byte(word, '{') | mask_of_byte(word, '[')) & outside;
        uint64_t closes = (mask_of_byte(word, '}') | mask_of_byte(word, ']')) & outside;
        uint64_t nested = depth ? UINT64_MAX : 0;
        for (uint64_t left = opens | closes; left && !cut.end; left &= left - 1) {
            uint64_t bracket = left & -left;
            depth += bracket & opens ? 1 : -1;
            nested = depth ? nested | -bracket : nested & (bracket - 1);
            if (depth < 0 && between_elements) {
                cut.end = at + (size_t)__builtin_ctzll(bracket) + 1;
            } else if (depth < 0) { /* all commas so far were on an inner level */
                cut.closed++;
                cut.comma = 0;
                depth = 0;
                nested = bracket - 1;
            }
        }
        uint64_t commas = mask_of_byte(word, ',') & outside & ~nested;
        cut.comma = commas ? at + WORD_BYTES - (size_t)__builtin_clzll(commas) : cut.comma;
    }
    cut.depth = depth;
    cut.in_string = state.inside;
    return cut;
}

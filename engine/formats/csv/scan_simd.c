/* Turns each word of 64 bytes into bit masks, and finds which bytes are in quotes from the running
 * parity of the quotes' mask, as simdjson does. */
#include "engine/base/vector.h"
#include "engine/formats/csv/scan.h"

enum { WORD_BYTES = 64 };

/* Bit i stands for byte i. */
typedef struct {
    uint64_t delimiters, feeds, returns, quotes, high;
} Masks;

/* What one word leaves for the next, and what all of them have shown. */
typedef struct {
    uint64_t inside;   /* all ones within quotes */
    uint64_t may_open; /* 1 if a quote in the next byte would open */
    uint64_t closed;   /* 1 if the last byte was a closing quote */
    uint64_t inner_quotes, returns, high;
} ScanState;

typedef struct {
    uint64_t field_ends, record_ends;
    uint64_t opens; /* the quotes that open */
} ScannedWord;

static bool follows_spaced_delimiter(char delimiter, const char *bytes, size_t at)
{
    size_t before = at;
    while (before > 0 && bytes[before - 1] == ' ')
        before--;
    return before > 0 && before < at && bytes[before - 1] == delimiter;
}

/* Strikes the escaped quotes from those of the word at `at`. */
static uint64_t without_escaped(const char *bytes, size_t at, uint64_t quotes)
{
    for (uint64_t left = quotes; left; left &= left - 1) {
        size_t quote = at + (size_t)__builtin_ctzll(left), before = quote;
        while (before > 0 && bytes[before - 1] == '\\')
            before--;
        quotes ^= (quote - before) % 2 ? left & -left : 0;
    }
    return quotes;
}

/* The bytes within quotes, opening quotes included. Parity is right as long as every quote that it
 * takes to open is at the start of a field. The first that is not is an ordinary character, so it
 * is struck from `quotes`, and parity is taken again. */
VECTOR_INLINE uint64_t find_quoted(const CsvSyntax *syntax, const char *bytes, size_t at,
                                   uint64_t breaks, uint64_t *quotes, const ScanState *state)
{
    uint64_t starts = breaks << 1 | state->may_open;
    for (;;) {
        uint64_t inside = mask_parity(*quotes) ^ state->inside;
        uint64_t strays = *quotes & inside & ~(starts | (*quotes & ~inside) << 1);
        if (!strays)
            return inside;
        size_t stray = at + (size_t)__builtin_ctzll(strays);
        if (syntax->spaced && follows_spaced_delimiter(syntax->delimiter, bytes, stray))
            starts |= strays & -strays;
        else
            *quotes ^= strays & -strays;
    }
}

/* The CRs that end a line by themselves. `next` is the byte after the word. */
VECTOR_INLINE uint64_t lone_returns(Masks masks, const char *next)
{
    uint64_t joined = masks.returns & (masks.feeds >> 1 | (uint64_t)(next[0] == '\n') << 63);
    joined |= joined >> 1 | (uint64_t)((next[0] == '\r') & (next[1] == '\n')) << 63;
    return masks.returns & ~joined;
}

/* The bytes of the word at `at` that are in the text. */
VECTOR_INLINE uint64_t mask_within(Text text, size_t at)
{
    size_t left = (size_t)text.length - at;
    return left < WORD_BYTES ? (UINT64_C(1) << left) - 1 : UINT64_MAX;
}

VECTOR_INLINE ScannedWord scan_word(const CsvSyntax *syntax, Text text, size_t at, ScanState *state)
{
    const char *word = text.bytes + at;
    Masks masks = {mask_of_byte(word, syntax->delimiter), mask_of_byte(word, '\n'),
                   mask_of_byte(word, '\r'), mask_of_byte(word, '"'), mask_beyond_ascii(word)};
    uint64_t valid = mask_within(text, at);
    uint64_t line_ends = masks.feeds & valid;
    if (masks.returns) {
        line_ends |= lone_returns(masks, word + WORD_BYTES) & valid;
        state->returns |= masks.returns;
    }
    uint64_t breaks = line_ends | (masks.delimiters & valid), quotes = masks.quotes & valid;
    state->high |= masks.high & valid;
    if (!(quotes | state->inside | state->closed)) {
        state->may_open = breaks >> 63;
        return (ScannedWord){breaks, line_ends, 0};
    }
    if (G_UNLIKELY(syntax->backslashes))
        quotes = without_escaped(text.bytes, at, quotes);
    uint64_t inside = find_quoted(syntax, text.bytes, at, breaks, &quotes, state);
    uint64_t closes = quotes & ~inside;
    state->inner_quotes |= (closes << 1 | state->closed) & ~(breaks | masks.returns) & valid;
    state->inside = -(inside >> 63);
    state->closed = closes >> 63;
    state->may_open = ((breaks & ~inside) | closes) >> 63;
    return (ScannedWord){breaks & ~inside, line_ends & ~inside, quotes & inside};
}

/* ---- The extent. Lines are counted whatever their quotes, and only the text's end is scanned. */

typedef struct {
    int64_t lines;
    uint64_t returns;
    size_t quotes_end; /* no quote lies beyond it */
} LineSurvey;

VECTOR_INLINE void survey_word(LineSurvey *survey, Text text, size_t at, uint64_t valid)
{
    const char *word = text.bytes + at;
    survey->lines += __builtin_popcountll(mask_of_byte(word, '\n') & valid);
    survey->returns |= mask_of_byte(word, '\r');
    survey->quotes_end = mask_of_byte(word, '"') ? at + WORD_BYTES : survey->quotes_end;
}

static LineSurvey survey_lines(Text text)
{
    LineSurvey survey = {0};
    size_t at = 0;
    for (; at + WORD_BYTES <= (size_t)text.length; at += WORD_BYTES)
        survey_word(&survey, text, at, UINT64_MAX);
    if (at < (size_t)text.length)
        survey_word(&survey, text, at, mask_within(text, at));
    for (at = 0; survey.returns && at < (size_t)text.length; at += WORD_BYTES) {
        const char *word = text.bytes + at;
        Masks masks = {.feeds = mask_of_byte(word, '\n'), .returns = mask_of_byte(word, '\r')};
        survey.lines +=
            __builtin_popcountll(lone_returns(masks, word + WORD_BYTES) & mask_within(text, at));
    }
    return survey;
}

/* An anchor is a single quote that follows an ordinary byte. Either it closes a field or it is an
 * ordinary byte too, so what follows it is outside quotes, whatever came before. Returns the place
 * after the last anchor below `end`, or 0. */
static size_t after_last_anchor(const CsvSyntax *syntax, const char *bytes, size_t end)
{
    for (; end > WORD_BYTES; end -= WORD_BYTES) {
        const char *word = bytes + end - WORD_BYTES, *before = word - 1;
        uint64_t special = mask_of_byte(before, '"') | mask_of_byte(before, syntax->delimiter) |
                           mask_of_byte(before, '\n') | mask_of_byte(before, '\r') |
                           mask_of_byte(before, '\\') |
                           (syntax->spaced ? mask_of_byte(before, ' ') : 0);
        uint64_t anchors = mask_of_byte(word, '"') & ~special & ~mask_of_byte(word + 1, '"');
        if (anchors)
            return end - (size_t)__builtin_clzll(anchors);
    }
    return 0;
}

/* The end of the last record that ends after `from`, which is 0 or follows an anchor; or 0. */
static size_t last_record_end(const CsvSyntax *syntax, Text text, size_t from, size_t quotes_end)
{
    ScanState state = {.may_open = from == 0};
    size_t end = 0, at = from;
    for (; at < quotes_end; at += WORD_BYTES) {
        uint64_t ends = scan_word(syntax, text, at, &state).record_ends;
        end = ends ? at + WORD_BYTES - (size_t)__builtin_clzll(ends) : end;
    }
    for (size_t back = (size_t)text.length; !state.inside && back > at; back--) {
        if (is_line_end(text.bytes + back - 1))
            return back;
    }
    return end;
}

CsvExtent SIMD_NAME(csv_scan_extent)(CsvSyntax syntax, Text text)
{
    enum { FIRST_REACH = 256, REACH_GROWTH = 4 };
    LineSurvey all = survey_lines(text);
    size_t length = (size_t)text.length, quotes_end = MIN(all.quotes_end, length);
    size_t end = 0, from = length;
    for (size_t reach = FIRST_REACH; !end && from; reach = (length - from) * REACH_GROWTH) {
        from = after_last_anchor(&syntax, text.bytes, MIN(quotes_end, length - MIN(reach, length)));
        end = last_record_end(&syntax, text, from, quotes_end);
    }
    LineSurvey rest = survey_lines((Text){text.bytes + end, (int64_t)(length - end)});
    return (CsvExtent){end, all.lines - rest.lines, all.lines};
}

/* ---- The index. */

/* A plain word is whole, outside quotes, and has no quote and no lone CR. After a few of them, the
 * scan goes into a loop that takes only those, and is twice as fast. */
enum { PLAIN_WORDS_BEFORE_LOOP = 3 };

VECTOR_INLINE int count_plain(int before, ScannedWord word, const ScanState *state)
{
    return word.opens | state->inside | state->closed ? 0 : before + 1;
}

VECTOR_INLINE bool is_plain(const char *word, uint64_t returns)
{
    return !mask_of_byte(word, '"') && (!returns || !(returns & ~mask_of_byte(word + 1, '\n')));
}

/* For the state after plain words. */
VECTOR_INLINE bool ends_field(const CsvSyntax *syntax, char byte)
{
    return byte == '\n' || byte == syntax->delimiter;
}

/* The columns in which the word opens quotes. It starts in this field and record. */
VECTOR_INLINE uint64_t columns_opened(ScannedWord word, uint32_t field,
                                      const uint32_t *record_start)
{
    uint64_t columns = 0;
    for (uint64_t opens = word.opens; opens; opens &= opens - 1) {
        uint64_t before = opens ^ (opens - 1);
        uint32_t column = field + (uint32_t)__builtin_popcountll(word.field_ends & before) -
                          record_start[__builtin_popcountll(word.record_ends & before)];
        columns |= UINT64_C(1) << column % 64;
    }
    return columns;
}

/* How far an index is filled. */
typedef struct {
    size_t at;
    uint32_t fields, records;
} IndexCursor;

VECTOR_INLINE bool has_room(const CsvIndex *index, IndexCursor cursor)
{
    return cursor.fields < index->field_capacity && cursor.records < index->record_capacity;
}

VECTOR_INLINE void index_word(const CsvIndex *index, IndexCursor *cursor, uint64_t field_ends,
                              uint64_t record_ends)
{
    mask_flatten(index->field_ends + cursor->fields + 1, (uint32_t)cursor->at, field_ends);
    do { /* once even if there is none, which saves a branch */
        uint64_t through = field_ends & (record_ends ^ (record_ends - 1));
        index->record_starts[(size_t)cursor->records + 1] =
            cursor->fields + (uint32_t)__builtin_popcountll(through);
        cursor->records += record_ends != 0;
        record_ends &= record_ends - 1;
    } while (record_ends);
    cursor->fields += (uint32_t)__builtin_popcountll(field_ends);
    cursor->at += WORD_BYTES;
}

/* Not inlined, so that its loop has the registers to itself. */
static G_GNUC_NO_INLINE IndexCursor index_plain_words(Text text, char delimiter,
                                                      const CsvIndex *index, IndexCursor cursor,
                                                      ScanState *state)
{
    const CsvIndex room = *index;
    uint64_t all_returns = 0;
    Lanes all_bytes = {0};
    while (cursor.at + WORD_BYTES <= (size_t)text.length && has_room(&room, cursor)) {
        const char *word = text.bytes + cursor.at;
        uint64_t returns = mask_of_byte(word, '\r'), feeds = mask_of_byte(word, '\n');
        if (!is_plain(word, returns))
            break;
        all_returns |= returns;
#pragma GCC unroll 4
        for (int at = 0; at < WORD_BYTES; at += VECTOR_BYTES)
            all_bytes |= lanes_load(word + at);
        index_word(&room, &cursor, feeds | mask_of_byte(word, delimiter), feeds);
    }
    state->returns |= all_returns;
    state->high |= bytes_mask(all_bytes);
    return cursor;
}

void SIMD_NAME(csv_scan_fields)(CsvSyntax syntax, Text text, CsvIndex *index)
{
    /* Once more than one field in so many is quoted, it is cheaper to look at every cell. */
    enum { FIELDS_PER_QUOTE = 8, FREE_QUOTES = 64 };
    ScanState state = {.may_open = 1}, in_plain = {0};
    const CsvIndex room = *index;
    IndexCursor cursor = {0};
    uint32_t opens = 0;
    uint64_t quoted_columns = 0;
    room.field_ends[0] = UINT32_MAX;
    room.record_starts[0] = 0;
    for (int plain_words = 0; cursor.at < (size_t)text.length && has_room(&room, cursor);) {
        ScannedWord word = scan_word(&syntax, text, cursor.at, &state);
        const IndexCursor before = cursor;
        index_word(&room, &cursor, word.field_ends, word.record_ends);
        if (quoted_columns != UINT64_MAX && word.opens) {
            opens += (uint32_t)__builtin_popcountll(word.opens);
            quoted_columns |=
                opens > before.fields / FIELDS_PER_QUOTE + FREE_QUOTES
                    ? UINT64_MAX
                    : columns_opened(word, before.fields, room.record_starts + before.records);
        }
        if ((plain_words = count_plain(plain_words, word, &state)) < PLAIN_WORDS_BEFORE_LOOP)
            continue;
        size_t from = cursor.at;
        cursor = index_plain_words(text, syntax.delimiter, index, cursor, &in_plain);
        if (cursor.at > from)
            state.may_open = ends_field(&syntax, text.bytes[cursor.at - 1]);
        plain_words = 0;
    }
    index->record_count = MIN(cursor.records, room.record_capacity);
    index->quoted_columns = quoted_columns;
    index->quotes = quoted_columns;
    index->returns = state.returns | in_plain.returns;
    index->inner_quotes = state.inner_quotes || syntax.backslashes;
    index->beyond_ascii = state.high | in_plain.high;
}

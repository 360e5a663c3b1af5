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
    return mask_of_first((size_t)text.length - at);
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

/* Indexes the records that end in a word, which starts after so many fields and records. Returns
 * how many records there are then. */
VECTOR_INLINE uint32_t index_records(uint32_t *record_starts, uint32_t fields, uint32_t records,
                                     uint64_t field_ends, uint64_t record_ends)
{
    do { /* once even if there is none, which saves a branch */
        uint64_t through = field_ends & (record_ends ^ (record_ends - 1));
        record_starts[(size_t)records + 1] = fields + (uint32_t)__builtin_popcountll(through);
        records += record_ends != 0;
        record_ends &= record_ends - 1;
    } while (G_UNLIKELY(record_ends));
    return records;
}

VECTOR_INLINE void index_word(const CsvIndex *index, IndexCursor *cursor, ScannedWord word)
{
    mask_flatten(index->field_ends + cursor->fields + 1, (uint32_t)cursor->at, word.field_ends);
    cursor->records = index_records(index->record_starts, cursor->fields, cursor->records,
                                    word.field_ends, word.record_ends);
    cursor->fields += (uint32_t)__builtin_popcountll(word.field_ends);
    cursor->at += WORD_BYTES;
}

/* An index, while it is filled. */
typedef struct {
    CsvIndex index;
    IndexCursor cursor;
    ScanState state;
    uint32_t opens;
} Indexer;

/* The word started at `before`. */
VECTOR_INLINE void note_opens(Indexer *indexer, ScannedWord word, IndexCursor before)
{
    /* Once more than one field in so many is quoted, it is cheaper to look at every cell. */
    enum { FIELDS_PER_QUOTE = 8, FREE_QUOTES = 64 };
    indexer->opens += (uint32_t)__builtin_popcountll(word.opens);
    indexer->index.quoted_columns |=
        indexer->opens > before.fields / FIELDS_PER_QUOTE + FREE_QUOTES
            ? UINT64_MAX
            : columns_opened(word, before.fields, indexer->index.record_starts + before.records);
}

/* Most text has no stray quote, no escaped one and no lone CR. A batch of its words is scanned in
 * loops that seldom branch on the text: one makes the masks, one finds what is in quotes with a
 * word in each lane, and two fill the index. */
enum { BATCH_WORDS = 64, BATCH_BYTES = BATCH_WORDS * WORD_BYTES };

typedef struct {
    /* Word i is at [i + 1], between what is known of its neighbours. */
    uint64_t breaks[BATCH_WORDS + 2], feeds[BATCH_WORDS + 2];
    uint64_t returns[BATCH_WORDS + 2], quotes[BATCH_WORDS + 2];
    uint64_t field_ends[BATCH_WORDS], record_ends[BATCH_WORDS], opens[BATCH_WORDS];
    uint64_t words_with_opens, words_with_records;
    uint32_t fields[BATCH_WORDS]; /* in the index, before each word */
} Batch;

VECTOR_INLINE void mask_batch(Batch *batch, const char *bytes, char delimiter, ScanState *state)
{
    Lanes all_bytes = {0};
#pragma GCC unroll 2
    for (int word = 1; word <= BATCH_WORDS; word++, bytes += WORD_BYTES) {
        Masks masks = {mask_of_byte(bytes, delimiter), mask_of_byte(bytes, '\n'),
                       mask_of_byte(bytes, '\r'), mask_of_byte(bytes, '"'), 0};
#pragma GCC unroll 4
        for (int at = 0; at < WORD_BYTES; at += VECTOR_BYTES)
            all_bytes |= lanes_load(bytes + at);
        batch->breaks[word] = masks.delimiters | masks.feeds;
        batch->feeds[word] = masks.feeds;
        batch->returns[word] = masks.returns;
        batch->quotes[word] = masks.quotes;
    }
    state->high |= bytes_mask(all_bytes);
    batch->breaks[0] = state->may_open << 63;
    batch->breaks[BATCH_WORDS + 1] = 1; /* a closing quote at the end is left to the next word */
    batch->feeds[BATCH_WORDS + 1] = *bytes == '\n';
    batch->quotes[0] = batch->returns[BATCH_WORDS + 1] = 0;
}

/* For the words from `masks` on: the bytes that follow, and those that precede, a marked one. */
VECTOR_INLINE Lanes bytes_after(const uint64_t *masks)
{
    return (Lanes)((UnsignedLanes)lanes_load(masks) << 1) | lanes_down(lanes_load(masks - 1), 63);
}

VECTOR_INLINE Lanes bytes_before(const uint64_t *masks)
{
    return lanes_down(lanes_load(masks), 1) | (Lanes)((UnsignedLanes)lanes_load(masks + 1) << 63);
}

/* As find_quoted with no strays. `*inside` is all ones or zero, before the words and then after. */
VECTOR_INLINE Lanes find_quoted_in_lanes(Lanes quotes, uint64_t *inside)
{
    static const int64_t TO_TOP[] = {63, 62, 61, 60, 59, 58, 57, 56};
    UnsignedLanes parity = (UnsignedLanes)quotes;
#pragma GCC unroll 6
    for (int shift = 1; shift < 64; shift *= 2)
        parity ^= parity << shift;
    uint64_t odd_words = lanes_mask((Lanes)parity);
#pragma GCC unroll 3
    for (int shift = 1; shift < LANES; shift *= 2)
        odd_words ^= odd_words << shift;
    uint64_t starts_inside = odd_words << 1 ^ *inside;
    *inside = -(starts_inside >> LANES & 1);
    return (Lanes)parity ^ (lanes_left(lanes_all((int64_t)starts_inside), lanes_load(TO_TOP)) < 0);
}

/* False, with no change to the state, if the batch must be left to scan_word. `has_quotes` must
 * also be set if the batch starts within quotes. */
VECTOR_INLINE bool resolve_batch(Batch *batch, bool has_quotes, bool backslashes, ScanState *state)
{
    Lanes faults = {0}, inner_quotes = {0}, all_returns = {0};
    uint64_t ends_inside = state->inside;
    uint64_t with_opens = 0, with_records = 0;
    for (int word = 0, at = 1; word < BATCH_WORDS; word += LANES, at += LANES) {
        Lanes quotes = has_quotes ? lanes_load(batch->quotes + at) : (Lanes){0};
        Lanes returns = lanes_load(batch->returns + at);
        Lanes inside = has_quotes ? find_quoted_in_lanes(quotes, &ends_inside) : (Lanes){0};
        Lanes opens = quotes & inside;
        faults |= (opens & ~(bytes_after(batch->breaks + at) | bytes_after(batch->quotes + at))) |
                  (returns & ~bytes_before(batch->feeds + at)) | (quotes & -(int64_t)backslashes);
        inner_quotes |= quotes & ~inside &
                        ~(bytes_before(batch->breaks + at) | bytes_before(batch->returns + at));
        all_returns |= returns;
        lanes_store(batch->field_ends + word, lanes_load(batch->breaks + at) & ~inside);
        Lanes record_ends = lanes_load(batch->feeds + at) & ~inside;
        lanes_store(batch->record_ends + word, record_ends);
        lanes_store(batch->opens + word, opens);
        with_opens |= lanes_mask(opens != 0) << word;
        with_records |= lanes_mask(record_ends != 0) << word;
    }
    batch->words_with_opens = with_opens;
    batch->words_with_records = with_records;
    if (lanes_mask(faults != 0))
        return false;
    state->inner_quotes |=
        lanes_mask(inner_quotes != 0) | (state->closed & ~(batch->breaks[1] | batch->returns[1]));
    state->returns |= lanes_mask(all_returns != 0);
    state->inside = ends_inside;
    state->closed = (batch->quotes[BATCH_WORDS] & ~ends_inside) >> 63;
    state->may_open = batch->field_ends[BATCH_WORDS - 1] >> 63 | state->closed;
    return true;
}

VECTOR_INLINE bool batch_has_quotes(const Batch *batch)
{
    Lanes all = {0};
    for (int at = 1; at <= BATCH_WORDS; at += LANES)
        all |= lanes_load(batch->quotes + at);
    return lanes_mask(all != 0);
}

/* These two are not inlined, so that their loops have the registers to themselves. */
static G_GNUC_NO_INLINE uint32_t index_batch_fields(Batch *batch, uint32_t *field_ends,
                                                    uint32_t fields, uint32_t at)
{
#pragma GCC unroll 2
    for (int word = 0; word < BATCH_WORDS; word++, at += WORD_BYTES) {
        uint64_t ends = batch->field_ends[word];
        batch->fields[word] = fields;
        mask_flatten(field_ends + fields + 1, at, ends);
        fields += (uint32_t)__builtin_popcountll(ends);
    }
    return fields;
}

static G_GNUC_NO_INLINE uint32_t index_batch_records(const Batch *batch, uint32_t *record_starts,
                                                     uint32_t records, uint32_t capacity)
{
    for (uint64_t left = batch->words_with_records; left && records < capacity; left &= left - 1) {
        int word = __builtin_ctzll(left);
        records = index_records(record_starts, batch->fields[word], records,
                                batch->field_ends[word], batch->record_ends[word]);
    }
    return records;
}

/* There must be room for a field in each of its bytes. */
static bool index_batch(Indexer *indexer, const CsvSyntax *syntax, Text text)
{
    Batch batch;
    IndexCursor *cursor = &indexer->cursor;
    CsvIndex *index = &indexer->index;
    mask_batch(&batch, text.bytes + cursor->at, syntax->delimiter, &indexer->state);
    if (!(indexer->state.inside || batch_has_quotes(&batch)
              ? resolve_batch(&batch, true, syntax->backslashes, &indexer->state)
              : resolve_batch(&batch, false, false, &indexer->state)))
        return false;
    uint32_t record = cursor->records;
    cursor->fields =
        index_batch_fields(&batch, index->field_ends, cursor->fields, (uint32_t)cursor->at);
    cursor->records =
        index_batch_records(&batch, index->record_starts, record, index->record_capacity);
    cursor->at += BATCH_BYTES;
    for (uint64_t left = batch.words_with_opens; left && index->quoted_columns != UINT64_MAX;
         left &= left - 1) {
        int word = __builtin_ctzll(left);
        while (record < cursor->records && index->record_starts[record + 1] <= batch.fields[word])
            record++;
        if (record >= index->record_capacity)
            break;
        note_opens(
            indexer,
            (ScannedWord){batch.field_ends[word], batch.record_ends[word], batch.opens[word]},
            (IndexCursor){0, batch.fields[word], record});
    }
    return true;
}

/* Takes a batch's words, or those that are left, one by one. */
static void index_words(Indexer *indexer, const CsvSyntax *syntax, Text text)
{
    size_t end = MIN(indexer->cursor.at + BATCH_BYTES, (size_t)text.length);
    Indexer own = *indexer;
    while (own.cursor.at < end && has_room(&own.index, own.cursor)) {
        const IndexCursor before = own.cursor;
        ScannedWord word = scan_word(syntax, text, before.at, &own.state);
        index_word(&own.index, &own.cursor, word);
        if (own.index.quoted_columns != UINT64_MAX && word.opens)
            note_opens(&own, word, before);
    }
    *indexer = own;
}

void SIMD_NAME(csv_scan_fields)(CsvSyntax syntax, Text text, CsvIndex *index)
{
    index->field_ends[0] = UINT32_MAX;
    index->record_starts[0] = 0;
    index->quoted_columns = 0;
    Indexer indexer = {*index, .state = {.may_open = 1}};
    while (indexer.cursor.at < (size_t)text.length && has_room(index, indexer.cursor)) {
        if (indexer.cursor.at + BATCH_BYTES > (size_t)text.length ||
            indexer.cursor.fields + BATCH_BYTES > index->field_capacity ||
            !index_batch(&indexer, &syntax, text))
            index_words(&indexer, &syntax, text);
    }
    index->record_count = MIN(indexer.cursor.records, index->record_capacity);
    index->quoted_columns = indexer.index.quoted_columns;
    index->quotes = index->quoted_columns;
    index->returns = indexer.state.returns;
    index->inner_quotes = indexer.state.inner_quotes || syntax.backslashes;
    index->beyond_ascii = indexer.state.high;
}

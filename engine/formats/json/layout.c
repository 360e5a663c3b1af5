/* Follows brackets and strings byte by byte, but seldom far. JSON Lines, and indented objects too,
 * are cut by cut_between_lines, and arrays by cut_simd.c. */
#include "engine/formats/json/layout.h"

#include "engine/formats/json/tokens.h"

typedef struct {
    int depth;
    bool in_string, escaped;
} Nesting;

/* Takes one byte. Returns it if it lies outside strings, else 0. */
static inline char nest(Nesting *nesting, char byte)
{
    if (nesting->in_string) {
        /* No string has a line break, so a stray quote cannot hide the rest of the file. */
        nesting->in_string = byte != '\n' && (byte != '"' || nesting->escaped);
        nesting->escaped = byte == '\\' && !nesting->escaped;
        return 0;
    }
    nesting->in_string = byte == '"';
    nesting->depth += ((byte | ' ') == '{') - ((byte | ' ') == '}'); /* and square brackets */
    return byte;
}

/* The search for a wrapper, in a file that starts with an object. */
typedef struct {
    Nesting nesting;
    TextPosition at, last_array, rows;
    char previous;
    int arrays_of_objects;
    bool has_empty_array;
    bool ruled_out;
} WrapperSearch;

static void search_wrapper(WrapperSearch *search, const char *bytes, size_t length)
{
    for (size_t i = 0; i < length && !search->ruled_out; i++, search->at.offset++) {
        int depth = search->nesting.depth;
        char byte = nest(&search->nesting, bytes[i]);
        search->at.lines += bytes[i] == '\n';
        if (!byte || is_json_space(byte))
            continue;
        if (depth == 1 && byte == '[')
            search->last_array = search->at;
        if (depth == 2 && byte == '{' && search->previous == '[') {
            search->rows = search->last_array;
            search->arrays_of_objects++;
        }
        if (depth == 2 && byte == ']' && search->previous == '[' && !search->arrays_of_objects) {
            search->rows = search->last_array;
            search->has_empty_array = true;
        }
        search->ruled_out = (depth <= 0 && search->previous) || search->arrays_of_objects > 1;
        search->previous = byte;
    }
}

/* An object that is longer than any row can only be a wrapper, so the search stops there. */
static bool search_past_sample(const SourceFile *source, Job *job, WrapperSearch *search,
                               GError **error)
{
    enum { STEP = 64 << 10 };
    g_autoptr(ByteSource) input = byte_source_open(source, job ? job->account : NULL, error);
    RowPart top;
    g_autofree char *block = input ? row_sample_read(input, &top, error) : NULL;
    if (!block)
        return false;
    g_autofree char *bytes = g_malloc(STEP);
    *search = (WrapperSearch){0};
    for (int64_t got = STEP;
         got == STEP && !search->ruled_out && search->at.offset <= ROW_MAX_BYTES;) {
        if ((job && !job_continues(job, error)) ||
            (got = byte_source_read(input, bytes, STEP, error)) < 0)
            return false;
        search_wrapper(search, bytes, (size_t)got);
    }
    return true;
}

bool json_layout_find(const SourceFile *source, const RowPart *sample, Job *job, JsonLayout *layout,
                      GError **error)
{
    size_t first = strspn(sample->bytes, " \n\r\t");
    *layout = (JsonLayout){.array = {(int64_t)first, count_line_feeds(sample->bytes, first)}};
    if (sample->bytes[first] == '[')
        layout->kind = LAYOUT_ARRAY;
    Choice unwrap = source->settings->unwrap;
    bool is_lines = g_ascii_strcasecmp(source->ending, ".json") != 0;
    if (sample->bytes[first] != '{' || unwrap == CHOICE_NO || (is_lines && unwrap != CHOICE_YES))
        return true;
    WrapperSearch search = {0};
    search_wrapper(&search, sample->bytes, sample->length);
    if (!search.ruled_out && !sample->is_last && !search_past_sample(source, job, &search, error))
        return false;
    if (!search.ruled_out &&
        (search.arrays_of_objects == 1 || (search.has_empty_array && unwrap == CHOICE_YES)))
        *layout = (JsonLayout){LAYOUT_WRAPPED, .array = search.rows};
    if (unwrap != CHOICE_YES)
        layout->guess = layout->kind == LAYOUT_WRAPPED ? WRAPPER_FOUND : WRAPPER_ABSENT;
    return true;
}

static JsonCut scan_array(const RowPart *text, size_t from, size_t to, bool between_elements)
{
    return SIMD_AT(simd_best_level(), json_cut_array)(
        (Text){text->bytes + from, (int64_t)(to - from)}, between_elements);
}

/* Guesses that a quote and a colon end a key, and scans on from there at a depth that it does not
 * know. */
RowSurvey json_layout_survey(const JsonLayout *layout, const RowPart *fetched)
{
    if (layout->kind == LAYOUT_OBJECTS || fetched->is_last)
        return (RowSurvey){0};
    const char *at = fetched->bytes, *end = at + fetched->length;
    do
        at = memmem(at + 1, (size_t)(end - at - 1), "\":", 2);
    while (at && at[-1] == '\\');
    size_t from = at ? (size_t)(at + 2 - fetched->bytes) : 0;
    JsonCut found = scan_array(fetched, from, fetched->length, false);
    return (RowSurvey){from, fetched->length, {found.comma, 0}, .closed = found.closed};
}

/* A scan up to the survey's start shows whether its comma is one between elements. */
static size_t cut_array(const JsonLayout *layout, const RowPart *text, RowSurvey survey)
{
    size_t begin = (size_t)MAX(layout->array.offset - text->position.offset + 1, 0);
    if (begin >= text->length)
        return 0;
    size_t guess = survey.carried + survey.from;
    if (survey.cut.length && guess >= begin) {
        JsonCut head = scan_array(text, begin, guess, true);
        if (!head.end && !head.in_string && head.depth == survey.closed)
            return guess + survey.cut.length;
    }
    JsonCut found = scan_array(text, begin, text->length, true);
    size_t cut = text->is_last && found.end ? found.end : found.comma;
    return cut ? begin + cut : 0;
}

/* A line break is never within a string, and within a value no } is followed by a { without a
 * comma. So where a line that starts with { follows one that ends with }, a row starts. */
static size_t cut_between_lines(const RowPart *text)
{
    const char *begin = text->bytes;
    for (const char *at = begin + text->length;
         (at = memrchr(begin, '\n', (size_t)(at - begin)));) {
        const char *before = at;
        while (at[1] == '{' && before > begin && is_json_space(before[-1]))
            before--;
        if (at[1] == '{' && before > begin && before[-1] == '}')
            return (size_t)(at + 1 - begin);
    }
    return 0;
}

size_t json_layout_cut(const JsonLayout *layout, const RowPart *text, RowSurvey survey)
{
    if (layout->kind != LAYOUT_OBJECTS)
        return cut_array(layout, text, survey);
    size_t cut = cut_between_lines(text);
    if (cut && !text->is_last)
        return cut;
    Nesting nesting = {0};
    for (size_t at = cut; at < text->length; at++) {
        char byte = nest(&nesting, text->bytes[at]);
        if (nesting.depth <= 0 && (byte == '}' || text->bytes[at] == '\n'))
            cut = at + 1;
    }
    return cut;
}

/* Recursive descent, in one pass. Each read_ function is given the first byte of what it reads, and
 * returns the byte after it, or NULL for a fault. The zeroes after the part stop every loop.
 *
 * Rows mostly repeat the keys of the row before. So each key remembers its *lead*, all the bytes
 * from the comma or brace before it to its value, and one comparison passes them. */
#include "engine/formats/json/rows.h"

#include "engine/formats/json/tokens.h"
#include "engine/types/json.h"

/* The column of an array's elements that are not objects. */
#define ELEMENT_KEY ((Text){"value", 5})

static int64_t line_at(const JsonRows *rows, const char *at)
{
    return rows->part->position.lines + 1 +
           count_line_feeds(rows->bytes, (size_t)(at - rows->bytes));
}

static Excerpt rest_of_line(const JsonRows *rows, const char *at)
{
    size_t length = MIN((size_t)(rows->end - at), 2 * EXCERPT_BYTES);
    const char *end = memchr(at, '\n', length);
    return excerpt_of((Text){at, end ? end - at : (int64_t)length});
}

static const char *fail_expecting(const JsonRows *rows, const char *at, const char *expected)
{
    if (at < rows->end) {
        source_fail(rows->source, line_at(rows, at), rows->error,
                    "this is not valid JSON: expected %s, at: %s", expected,
                    rest_of_line(rows, at).text);
        return NULL;
    }
    while (at > rows->bytes && is_json_space(at[-1]))
        at--;
    source_fail(rows->source, line_at(rows, at), rows->error, "the JSON is cut short: expected %s",
                expected);
    return NULL;
}

/* Goes on from `at`, the first stop in the string, which is not its closing quote. */
static const char *read_escaped(const JsonRows *rows, const char *quote, const char *at)
{
    for (; *at == '\\'; at = *at == '\\' ? at : json_next_stop(at)) {
        if (!(at = json_skip_escape(at)))
            return fail_expecting(rows, quote, "a known escape after each backslash");
    }
    if (*at == '"')
        return at + 1;
    source_fail(rows->source, line_at(rows, quote), rows->error,
                "this is not valid JSON: a string is not closed, or holds a control character, "
                "at: %s",
                rest_of_line(rows, quote).text);
    return NULL;
}

static inline const char *read_string(const JsonRows *rows, const char *quote, uint32_t *kind)
{
    const char *at = json_next_stop(quote + 1);
    *kind = KIND_STRING;
    if (G_LIKELY(*at == '"'))
        return at + 1;
    *kind |= SEEN_ESCAPE;
    return read_escaped(rows, quote, at);
}

static inline const char *skip_word(const char *at, const char *word)
{
    return memcmp(at, word, strlen(word)) ? NULL : at + strlen(word);
}

/* NaN and Infinity, which Python writes. */
static const char *read_odd_number(JsonRows *rows, const char *at, uint32_t *kind)
{
    rows->loose = true;
    *kind = *at == 'N' ? SEEN_NULL : KIND_NUMBER;
    const char *end = *at == 'N' ? skip_word(at, "NaN") : skip_word(at + (*at == '-'), "Infinity");
    return end ? end : fail_expecting(rows, at, "a value");
}

static const char *read_container(JsonRows *rows, const char *at, int depth);

/* Any value, in one piece. */
G_ALWAYS_INLINE static inline const char *read_whole(JsonRows *rows, const char *at, int depth,
                                                     uint32_t *kind)
{
    const char *end;
    if (*at == '"')
        return read_string(rows, at, kind);
    if (*at <= '9') {
        *kind = KIND_NUMBER;
        end = json_skip_number(at);
    } else if ((*at | ' ') == '{') { /* or a square bracket */
        *kind = KIND_NESTED;
        return read_container(rows, at, depth);
    } else {
        *kind = *at == 'n' ? SEEN_NULL : KIND_OTHER;
        end = *at == 'n' ? skip_word(at, "null") : skip_word(at, "true");
        end = end ? end : skip_word(at, "false");
    }
    if (G_LIKELY(end))
        return end;
    uint32_t odd_kind; /* so that `kind` can stay in a register */
    end = read_odd_number(rows, at, &odd_kind);
    *kind = odd_kind;
    return end;
}

static bool check_depth(const JsonRows *rows, const char *at, int depth)
{
    return depth < JSON_MAX_DEPTH ||
           source_fail(rows->source, line_at(rows, at), rows->error,
                       "values are nested deeper than the limit of %d levels", JSON_MAX_DEPTH);
}

/* Within a nested value, which is stored without them. */
static inline const char *skip_inner_spaces(JsonRows *rows, const char *at)
{
    if ((uint8_t)*at > ' ')
        return at;
    rows->loose = true;
    return json_skip_spaces(at);
}

/* Reads up to the key's value. `key` is what lies between the quotes. */
static inline const char *read_key(JsonRows *rows, const char *quote, Text *key)
{
    if (*quote != '"')
        return fail_expecting(rows, quote, "a key in double quotes");
    const char *at = read_string(rows, quote, &(uint32_t){0});
    if (!at)
        return NULL;
    *key = (Text){quote + 1, at - quote - 2};
    at = skip_inner_spaces(rows, at);
    return *at == ':' ? skip_inner_spaces(rows, at + 1) : fail_expecting(rows, at, "a colon");
}

static const char *read_container(JsonRows *rows, const char *at, int depth)
{
    if (!check_depth(rows, at, depth))
        return NULL;
    bool is_object = *at == '{';
    char closer = is_object ? '}' : ']';
    at = skip_inner_spaces(rows, at + 1);
    if (*at == closer)
        return at + 1;
    for (;; at = skip_inner_spaces(rows, at + 1)) {
        if ((is_object && !(at = read_key(rows, at, &(Text){0}))) ||
            !(at = read_whole(rows, at, depth + 1, &(uint32_t){0})))
            return NULL;
        at = skip_inner_spaces(rows, at);
        if (*at == closer)
            return at + 1;
        if (*at != ',')
            return fail_expecting(rows, at, is_object ? "a comma or }" : "a comma or ]");
    }
}

/* ---- Rows. */

static Key *find_key(JsonRows *rows, Key *parent, Text name, const char *place)
{
    Key *key = name.length <= KEY_MAX_BYTES ? part_keys_look_up(rows->keys, parent, name) : NULL;
    if (key)
        return key;
    key = part_keys_add(rows->keys, parent, name,
                        rows->part->position.offset + (place - rows->bytes), rows->error);
    if (!key)
        g_prefix_error(rows->error, "%s:%" G_GINT64_FORMAT ": ", rows->source->label,
                       line_at(rows, place));
    return key;
}

static inline bool starts_with_lead(const char *at, Text lead)
{
    for (int64_t done = 0;; done += VECTOR_BYTES) {
        uint64_t unequal = ~bytes_mask(
            (Lanes)((Lanes8)lanes_load(at + done) == (Lanes8)lanes_load(lead.bytes + done)));
        int equal = __builtin_ctzll(unequal);
        if (done + equal >= lead.length || equal < VECTOR_BYTES)
            return done + equal >= lead.length;
    }
}

static Key *find_escaped_key(JsonRows *rows, Key *parent, Text spelling)
{
    char unescaped[KEY_MAX_BYTES]; /* a name that does not fit is refused unread */
    ByteSink sink = {unescaped, sizeof unescaped, 0};
    json_unquote(&sink, (Text){spelling.bytes - 1, spelling.length + 2});
    return find_key(rows, parent, (Text){unescaped, sink.length}, spelling.bytes);
}

/* Sparse rows miss most guesses, so a direct-mapped cache stands before the keys' hash table. */
static Key *find_plain_key(JsonRows *rows, Key *parent, Text name)
{
    const uint64_t MIX = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t last = digits_load(name.bytes + name.length - 8);
    uint64_t ends =
        name.length < 8 ? last >> 8 * (7 - name.length) : last ^ digits_load(name.bytes) * MIX;
    Key **slot = &rows->recent[(ends + (uintptr_t)parent) * MIX >> (64 - RECENT_KEY_BITS)];
    if (!key_is_spelled(*slot, name) || (*slot)->parent != parent)
        *slot = find_key(rows, parent, name, name.bytes);
    return *slot;
}

/* The slow path, for a lead that was not guessed. Sets `*guess` to its key. */
static const char *read_lead(JsonRows *rows, const char *lead, Key *parent, Key **guess)
{
    Text name = {0};
    const char *at = read_key(rows, json_skip_spaces(lead), &name);
    if (!at)
        return NULL;
    *guess = *json_next_stop(name.bytes) == '"' ? find_plain_key(rows, parent, name)
                                                : find_escaped_key(rows, parent, name);
    if (!*guess)
        return NULL;
    (*guess)->lead = (Text){lead, at - lead};
    return at;
}

static void note_kind(const JsonRows *rows, Key *key, uint32_t kind)
{
    key->kinds |= kind;
    key->is_leaf = true;
    key->has_value |= kind != SEEN_NULL;
    if (key->cells)
        rows->seen[key->column] |= kind;
}

G_ALWAYS_INLINE static inline void set_cell(const JsonRows *rows, Key *key, uint32_t kind,
                                            const char *begin, const char *end)
{
    if (G_UNLIKELY(kind & ~key->kinds))
        note_kind(rows, key, kind);
    if (key->cells)
        key->cells[rows->row] = (Cell){(uint32_t)(begin - rows->bytes),
                                       kind == SEEN_NULL ? -1 : (int32_t)(end - begin)};
}

static const char *read_leaf(JsonRows *rows, const char *at, Key *key, int depth)
{
    uint32_t kind;
    rows->loose = false;
    const char *end = read_whole(rows, at, depth, &kind);
    int quotes = *at == '"';
    if (end)
        set_cell(rows, key, kind | (kind == KIND_NESTED && rows->loose ? SEEN_LOOSE : 0),
                 at + quotes, end - quotes);
    return end;
}

static const char *read_object(JsonRows *rows, const char *at, Key *parent, int depth);

/* Strings and numbers have paths of their own. */
G_ALWAYS_INLINE static inline const char *read_member(JsonRows *rows, const char *at, Key *key,
                                                      int depth)
{
    const char *end;
    if (*at == '"') {
        if (G_LIKELY(*(end = json_next_stop(at + 1)) == '"')) {
            set_cell(rows, key, KIND_STRING, at + 1, end);
            return end + 1;
        }
        if ((end = read_escaped(rows, at, end)))
            set_cell(rows, key, KIND_STRING | SEEN_ESCAPE, at + 1, end - 1);
        return end;
    }
    if (*at <= '9' && (end = json_skip_number(at))) {
        set_cell(rows, key, KIND_NUMBER, at, end);
        return end;
    }
    at = json_skip_spaces(at); /* there may be more than the lead had */
    return *at == '{' && !key->is_whole ? read_object(rows, at, key, depth)
                                        : read_leaf(rows, at, key, depth);
}

static const char *read_object(JsonRows *rows, const char *at, Key *parent, int depth)
{
    if (!check_depth(rows, at, depth))
        return NULL;
    for (Key **guess = &parent->first_child;;) {
        if (G_LIKELY(*guess && starts_with_lead(at + 1, (*guess)->lead))) {
            at += 1 + (*guess)->lead.length;
        } else if (*at == '{' && *json_skip_spaces(at + 1) == '}') {
            parent->is_leaf = true;
            return json_skip_spaces(at + 1) + 1;
        } else if (!(at = read_lead(rows, at + 1, parent, guess))) {
            return NULL;
        }
        Key *key = *guess;
        guess = &key->next;
        if (G_UNLIKELY(key->last_row == rows->row_count)) /* of a repeated key, the last counts */
            key_clear(key, rows->row);
        key->last_row = rows->row_count;
        if (!(at = read_member(rows, at, key, depth + 1)))
            return NULL;
        if (*at != ',' && *(at = json_skip_spaces(at)) != ',')
            return *at == '}' ? at + 1 : fail_expecting(rows, at, "a comma or }");
    }
}

static const char *read_row(JsonRows *rows, const char *at)
{
    rows->row_count++;
    rows->row = rows->grid ? cell_grid_add_row(rows->grid) : 0;
    if (*at == '{')
        return read_object(rows, at, &rows->keys->root, 1);
    if (rows->layout->kind == LAYOUT_OBJECTS)
        return fail_expecting(rows, at, "an object for the next row");
    if (skip_word(at, "null"))
        return skip_word(at, "null");
    Key *key = find_key(rows, &rows->keys->root, ELEMENT_KEY, at);
    return key ? read_leaf(rows, at, key, 1) : NULL;
}

/* ---- The array of rows, and its wrapper. */

/* Whether the text may stop here, with those still open. */
static bool may_stop(const JsonRows *rows, const char *at)
{
    return at == rows->end && (!rows->part->is_last || rows->source->has_writer);
}

/* Passes a value of the wrapper's, and the spaces after it. */
static const char *read_skipped(JsonRows *rows, const char *at)
{
    at = read_whole(rows, at, 1, &(uint32_t){0});
    return at ? json_skip_spaces(at) : NULL;
}

/* All that follows the closing bracket. */
static const char *read_tail(JsonRows *rows, const char *at)
{
    rows->ended = true;
    at = json_skip_spaces(at);
    if (rows->layout->kind == LAYOUT_WRAPPED && !may_stop(rows, at)) {
        while (*at == ',') {
            if (!(at = read_key(rows, json_skip_spaces(at + 1), &(Text){0})))
                return NULL;
            if (*at == '[' && *json_skip_spaces(at + 1) == '{')
                return fail_expecting(rows, at,
                                      "no second array of objects beside that of the rows");
            if (!(at = read_skipped(rows, at)))
                return NULL;
        }
        if (*at != '}')
            return fail_expecting(rows, at, "a comma or }");
        at = json_skip_spaces(at + 1);
    }
    return at == rows->end
               ? at
               : fail_expecting(rows, at,
                                "the end of the file, since its rows are those of one array");
}

/* All up to the first element. */
static const char *read_head(JsonRows *rows, const char *at)
{
    for (bool wrapped = *at == '{'; wrapped;) {
        if (!(at = read_key(rows, json_skip_spaces(at + 1), &(Text){0})))
            return NULL;
        if (at - rows->bytes >= rows->layout->array.offset)
            break;
        if (!(at = read_skipped(rows, at)))
            return NULL;
        if (*at != ',')
            return fail_expecting(rows, at, "a comma");
    }
    if (*at != '[')
        return fail_expecting(rows, at, "an array");
    at = json_skip_spaces(at + 1);
    return *at == ']' ? read_tail(rows, at + 1) : at;
}

/* A row, and all up to the next. */
static const char *read_row_and_gap(JsonRows *rows, const char *at)
{
    if (!(at = read_row(rows, at)))
        return NULL;
    at = json_skip_spaces(at);
    if (rows->layout->kind == LAYOUT_OBJECTS)
        return at;
    return *at == ','   ? json_skip_spaces(at + 1)
           : *at == ']' ? read_tail(rows, at + 1)
                        : fail_expecting(rows, at, "a comma or ]");
}

bool json_rows_start(JsonRows *rows, GError **error)
{
    const RowPart *part = rows->part;
    rows->error = error;
    rows->bytes = part->bytes;
    rows->end = part->bytes + part->length;
    rows->at = json_skip_spaces(part->bytes);
    rows->seen = rows->grid ? g_new0(uint32_t, (size_t)rows->grid->columns) : NULL;
    if (!source_check_encoding(rows->source, (Text){part->bytes, (int64_t)part->length},
                               part->position.lines + 1, error))
        return false;
    return rows->layout->kind == LAYOUT_OBJECTS || part->position.offset > 0 ||
           may_stop(rows, rows->at) || (rows->at = read_head(rows, rows->at));
}

bool json_rows_fill(JsonRows *rows, GError **error)
{
    bool in_array = rows->layout->kind != LAYOUT_OBJECTS;
    rows->error = error;
    while (!rows->ended && (!rows->grid || rows->grid->rows < rows->grid->capacity)) {
        if (in_array ? may_stop(rows, rows->at) : rows->at == rows->end)
            rows->ended = true;
        else if (!(rows->at = read_row_and_gap(rows, rows->at)))
            return false;
    }
    return true;
}

void json_rows_end(JsonRows *rows)
{
    g_free(rows->seen);
}

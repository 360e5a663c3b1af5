/* Classifies single cells and single rows. */
#include "engine/formats/structure/raw_row.h"

#include "engine/formats/infer/classify.h"

#include <string.h>
#include <xxhash.h>

RawRow raw_row_of(const Text *cells, int count, int64_t line, bool after_blank)
{
    RawRow row = {.cells = cells, .count = count, .after_blank = after_blank, .line = line};
    for (int column = 0; column < count; column++) {
        row.filled += cells[column].length > 0;
        row.extent = cells[column].length > 0 ? column + 1 : row.extent;
    }
    return row;
}

RawRow *raw_row_copy(const RawRow *row)
{
    size_t size = sizeof *row + (size_t)row->count * sizeof(Text);
    for (int column = 0; column < row->extent; column++)
        size += (size_t)row->cells[column].length;
    RawRow *copy = g_malloc(size + 1);
    Text *cells = (Text *)(copy + 1);
    char *out = (char *)(cells + row->count);
    for (int column = 0; column < row->count; column++) {
        Text cell = row->cells[column];
        cells[column] = (Text){out, cell.length};
        out = cell.length ? mempcpy(out, cell.bytes, (size_t)cell.length) : out;
    }
    *out = '\0';
    *copy = *row;
    copy->cells = cells;
    return copy;
}

int raw_row_first(const RawRow *row)
{
    int column = 0;
    while (column < row->extent && row->cells[column].length == 0)
        column++;
    return column;
}

static bool is_spreadsheet_error(Text text)
{
    return *text.bytes == '#' &&
           cell_is_among(text, "#n/a #div/0! #value! #ref! #name? #num! #null! #nv");
}

static bool is_placeholder(Text text)
{
    return text.length <= (int64_t)strlen("unknown") &&
           cell_is_among(text, "- -- --- ? : – — none inf -inf nil tbc tbd tba unknown nd n.d. bdl "
                               "<lod <loq <dl");
}

/* A measurement that is known only as a bound, such as <0.05. */
static bool is_bound(Text text)
{
    if (*text.bytes != '<' && *text.bytes != '>')
        return false;
    int marks = 1 + (text.length > 1 && text.bytes[1] == '=');
    Text rest = trim_spaces((Text){text.bytes + marks, text.length - marks});
    return rest.length && classify_value(rest) == CLASS_NUMBER;
}

bool cell_has_digit(Text text)
{
    for (int64_t at = 0; at < text.length; at++) {
        if (g_ascii_isdigit(text.bytes[at]))
            return true;
    }
    return false;
}

CellKind cell_kind(Text text)
{
    if (text.length == 0)
        return CELL_BLANK;
    if (is_missing_marker(text) || is_spreadsheet_error(text) || is_bound(text))
        return CELL_MISSING;
    if (!cell_has_digit(text)) {
        if (is_word(text, "true") || is_word(text, "false"))
            return CELL_BOOLEAN;
        return is_placeholder(text) ? CELL_MISSING : CELL_WORD;
    }
    ValueClass value_class = classify_value(text);
    if (value_class == CLASS_TEXT || value_class == CLASS_UNIT)
        return CELL_WORD;
    return value_class == CLASS_NUMBER || value_class == CLASS_CODE ? CELL_NUMBER : CELL_MOMENT;
}

static CellForm form_of_word(Text text)
{
    if (cell_is_address(text))
        return FORM_ADDRESS;
    if (cell_has_digit(text))
        return FORM_CODE;
    return raw_row_case(&(RawRow){.cells = &text, .extent = 1}) == CASE_UPPER ? FORM_CAPITALS
                                                                              : FORM_WORDS;
}

CellForm cell_form(Text text)
{
    switch (cell_kind(text)) {
    case CELL_WORD:
        return form_of_word(text);
    case CELL_BOOLEAN:
        return FORM_BOOLEAN;
    case CELL_NUMBER:
        return memchr(text.bytes, '.', (size_t)text.length) ||
                       memchr(text.bytes, ',', (size_t)text.length)
                   ? FORM_FRACTION
                   : FORM_WHOLE;
    case CELL_MOMENT:
        return FORM_MOMENT;
    default:
        return FORM_NONE;
    }
}

bool cell_is_year(Text text)
{
    return text.length == 4 && (!memcmp(text.bytes, "19", 2) || !memcmp(text.bytes, "20", 2)) &&
           g_ascii_isdigit(text.bytes[2]) && g_ascii_isdigit(text.bytes[3]);
}

bool cell_is_address(Text text)
{
    char copy[256];
    if (text.length >= (int64_t)sizeof copy || memchr(text.bytes, ' ', (size_t)text.length))
        return false;
    *(char *)mempcpy(copy, text.bytes, (size_t)text.length) = '\0';
    const char *at = strchr(copy, '@');
    return (at && at > copy && strchr(at, '.')) || strstr(copy, "://") ||
           g_hostname_is_ip_address(copy) || g_uuid_string_is_valid(copy);
}

bool cell_names_a_count(Text text)
{
    enum { PREFIX_BYTES = sizeof "# of " - 1 };
    return text.length > PREFIX_BYTES && memcmp(text.bytes, "# of ", PREFIX_BYTES) == 0;
}

int cell_count_words(Text text)
{
    int words = text.length > 0;
    for (int64_t at = 1; at < text.length; at++)
        words += text.bytes[at] == ' ' && text.bytes[at - 1] != ' ';
    return words;
}

bool cell_is_among(Text text, const char *words)
{
    char exact[32];
    if (text.length == 0 || text.length >= (int64_t)sizeof exact)
        return false;
    for (int64_t at = 0; at < text.length; at++) {
        if (text.bytes[at] == '_' || text.bytes[at] == '\0')
            return false;
        exact[at] = text.bytes[at] == ' ' ? '_' : g_ascii_tolower(text.bytes[at]);
    }
    exact[text.length] = '\0';
    for (const char *at = words; (at = strstr(at, exact)); at++) {
        if ((at == words || at[-1] == ' ') && (at[text.length] == ' ' || !at[text.length]))
            return true;
    }
    return false;
}

Text cell_first_word(Text text)
{
    int64_t length = 0;
    while (length < text.length && text.bytes[length] != ' ' && text.bytes[length] != ':')
        length++;
    return (Text){text.bytes, length};
}

Text cell_last_word(Text text)
{
    int64_t begin = text.length;
    while (begin > 0 && text.bytes[begin - 1] != ' ')
        begin--;
    return begin ? (Text){text.bytes + begin, text.length - begin} : text;
}

uint32_t cell_hash(Text text)
{
    char lower[64];
    size_t length = MIN((size_t)text.length, sizeof lower);
    for (size_t at = 0; at < length; at++)
        lower[at] = g_ascii_tolower(text.bytes[at]);
    return (uint32_t)XXH3_64bits_withSeed(length ? lower : "", length, (uint64_t)text.length) | 1;
}

RowFit raw_row_fit(const RawRow *row, ColumnSet typed)
{
    RowFit fit = {0};
    for (int column = 0; column < MIN(row->extent, COLUMN_SET_SIZE); column++) {
        CellKind kind = cell_kind(row->cells[column]);
        bool in_typed = column_set_has(typed, column);
        fit.typed += kind > CELL_WORD;
        fit.periods += kind == CELL_MOMENT || cell_is_year(row->cells[column]);
        fit.fitting += kind > CELL_WORD && in_typed;
        fit.misfits += kind == CELL_WORD && in_typed;
        fit.labels += kind == CELL_WORD && !in_typed;
    }
    return fit;
}

LetterCase raw_row_case(const RawRow *row)
{
    bool lower = true, upper = true, any = false;
    for (const Text *cell = row->cells; cell < row->cells + row->extent; cell++) {
        if (cell->length < 2 || !g_ascii_isalpha(*cell->bytes) || cell_kind(*cell) != CELL_WORD)
            continue;
        any = true;
        lower &= g_ascii_islower(*cell->bytes);
        for (int64_t at = 0; upper && at < cell->length; at++)
            upper = !g_ascii_islower(cell->bytes[at]);
    }
    return !any ? CASE_OTHER : lower ? CASE_LOWER : upper ? CASE_UPPER : CASE_OTHER;
}

bool raw_row_is_rule(const RawRow *row, int shortest)
{
    int longest = 0;
    for (const Text *cell = row->cells; cell < row->cells + row->extent; cell++) {
        int run = 0;
        for (const char *at = cell->bytes; at < cell->bytes + cell->length; at++) {
            bool is_stroke = *at == '-' || *at == '=' || *at == '_' || *at == '`';
            if (!is_stroke && *at != '+' && *at != '|' && *at != ':' && *at != ' ')
                return false;
            run = is_stroke ? run + 1 : 0;
            longest = MAX(longest, run);
        }
    }
    return longest >= shortest;
}

bool raw_row_is_marked(const RawRow *row, const TableSettings *settings)
{
    Text first = raw_row_cell(row, 0);
    if (first.length == 0 || settings->comment == COMMENT_NONE)
        return false;
    if (settings->comment)
        return *first.bytes == settings->comment;
    bool marks_each = row->extent > 2; /* as some banks mark their names */
    for (int column = 0; marks_each && column < row->extent; column++)
        marks_each = row->cells[column].length > 1 && *row->cells[column].bytes == '#' &&
                     row->cells[column].bytes[1] != '#';
    return *first.bytes == '#' && !is_spreadsheet_error(first) && !marks_each;
}

bool raw_row_is_row_count(const RawRow *row)
{
    Text text = raw_row_cell(row, 0);
    const char *at = text.bytes, *end = at + text.length;
    if (row->filled != 1 || at == end)
        return false;
    bool in_brackets = *at == '(' && end[-1] == ')';
    const char *digits = at += in_brackets;
    while (at < end && g_ascii_isdigit(*at))
        at++;
    if (at == digits || at == end || *at != ' ')
        return false;
    Text rest = {at + 1, end - in_brackets - at - 1}, noun = cell_first_word(rest);
    Text verb =
        cell_first_word(trim_spaces((Text){noun.bytes + noun.length, rest.length - noun.length}));
    verb.length -= verb.length && verb.bytes[verb.length - 1] == '.';
    return cell_is_among(noun, "row rows row(s) record records record(s)") &&
           (in_brackets || cell_is_among(verb, "affected selected in returned fetched"));
}

/* A header that cat has put among the rows keeps its byte order mark, and so its quotes too. */
static Text without_byte_order_mark(Text text)
{
    enum { MARK_BYTES = sizeof "\ufeff" - 1 };
    if (text.length < MARK_BYTES || memcmp(text.bytes, "\ufeff", MARK_BYTES) != 0)
        return text;
    text = (Text){text.bytes + MARK_BYTES, text.length - MARK_BYTES};
    bool quoted = text.length >= 2 && *text.bytes == '"' && text.bytes[text.length - 1] == '"';
    return trim_spaces((Text){text.bytes + quoted, text.length - 2 * quoted});
}

uint64_t raw_row_hash(const RawRow *row)
{
    uint64_t hash = 0;
    for (int column = 0; column < row->extent; column++) {
        Text text = without_byte_order_mark(row->cells[column]);
        hash = XXH3_64bits_withSeed(text.bytes, (size_t)text.length, hash + 1);
    }
    return hash | 1;
}

Excerpt raw_row_excerpt(const RawRow *row)
{
    g_autoptr(GString) joined = g_string_new(NULL);
    for (int column = 0; column < row->extent && joined->len < EXCERPT_BYTES; column++) {
        Text cell = row->cells[column];
        if (cell.length)
            g_string_append_len(g_string_append(joined, joined->len ? ", " : ""), cell.bytes,
                                MIN(cell.length, 2 * EXCERPT_BYTES));
    }
    return excerpt_of((Text){joined->str, (int64_t)joined->len});
}

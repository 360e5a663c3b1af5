/* Turns one column of a row group's fields into cells; see csv_rows_column. Quotes, padding and
 * markers each have a pass of their own, which a column without them skips. */
#include "engine/formats/csv/rows.h"
#include "engine/formats/infer/classify.h"

#include <string.h>

static inline Cell cell_between(uint32_t begin, uint32_t end)
{
    return (Cell){begin, (int32_t)(end - begin) - (begin == end)};
}

/* Neighbouring columns share the index's cache lines, so as many are gathered at once as there is
 * room for. Points `cells` to the column's, and returns how many of them are made. */
static int gather_regular_cells(CsvRows *rows, int column)
{
    CsvGathered *gathered = &rows->gathered;
    if (column < gathered->first || column >= gathered->first + gathered->columns) {
        int width = rows->dialect->shape.width;
        int room = MIN((int)rows->index.record_capacity / rows->count, 2 * (width - column));
        gathered->first = column;
        gathered->columns = room >= GATHER_MANY ? GATHER_MANY : room >= GATHER_FEW ? GATHER_FEW : 1;
        gathered->rows = SIMD_AT(rows->dialect->syntax.simd,
                                 csv_gather_cells)(rows->index.field_ends + column, (size_t)width,
                                                   rows->count, gathered->columns, gathered->cells);
    }
    rows->cells = gathered->cells + (column - gathered->first) * rows->count;
    return gathered->rows;
}

static void gather_cells(CsvRows *rows, uint32_t column)
{
    const uint32_t *ends = rows->index.field_ends;
    const char *bytes = rows->bytes;
    size_t width = (size_t)rows->dialect->shape.width, count = (size_t)rows->count;
    size_t row = 0;
    rows->cells = rows->gathered.cells;
    if (rows->regular && (column + 1 < width || !rows->index.returns))
        row = (size_t)gather_regular_cells(rows, (int)column);
    Cell *cells = rows->cells;
    for (; row < count; row++) {
        const uint32_t *around = ends + rows->rows[row].first_field;
        if (column >= rows->rows[row].fields) {
            cells[row] = (Cell){around[0] + 1, -1};
            continue;
        }
        /* Outside quotes, a CR can be in a field only as part of its line's end. */
        uint32_t begin = around[column] + 1, end = around[column + 1];
        while (end > begin && bytes[end - 1] == '\r')
            end--;
        cells[row] = cell_between(begin, end);
    }
}

/* One space goes, or all of them if a quote follows. */
static void drop_leading_space(CsvRows *rows)
{
    for (Cell *cell = rows->cells; cell < rows->cells + rows->count; cell++) {
        const char *text = rows->bytes + cell->begin;
        uint32_t spaces = 0;
        while ((int32_t)spaces < cell->length && text[spaces] == ' ')
            spaces++;
        if (spaces)
            *cell = cell_between(cell->begin + (text[spaces] == '"' ? spaces : 1),
                                 cell->begin + (uint32_t)cell->length);
    }
}

/* A cell of nothing but padding is NULL. In aligned output the quotes are inside the padding. */
static void drop_padding(CsvRows *rows)
{
    bool aligned = rows->dialect->syntax.delimiter == DELIMITER_WHITESPACE;
    for (Cell *cell = rows->cells; cell < rows->cells + rows->count; cell++) {
        if (cell->length <= 0)
            continue;
        Text text = trim_spaces((Text){rows->bytes + cell->begin, cell->length});
        uint32_t begin = (uint32_t)(text.bytes - rows->bytes);
        bool quoted =
            aligned && text.length >= 2 && *text.bytes == '"' &&
            memchr(text.bytes + 1, '"', (size_t)text.length - 1) == text.bytes + text.length - 1;
        *cell = quoted ? (Cell){begin + 1, (int32_t)text.length - 2}
                       : cell_between(begin, begin + (uint32_t)text.length);
    }
}

/* A field such as "Big" Joe is taken as it is written. But if its quotes hid a separator or a line
 * end, or are escaped with a backslash, there is no telling where it was meant to end. */
static bool keep_quotes(CsvRows *rows, const Cell *cell, const char *closing, GError **error)
{
    Text text = {rows->bytes + cell->begin, cell->length};
    bool doubtful = closing[-1] == '\\';
    for (const char *at = text.bytes; at < text.bytes + text.length; at++)
        doubtful |= *at == '\n' || *at == '\r' || *at == rows->dialect->syntax.delimiter;
    if (doubtful) {
        source_fail(rows->source, csv_rows_line(rows, cell->begin), error,
                    "a quote is not closed at the end of its field: %s", excerpt_of(text).text);
        return add_setting_hint(
            error, rows->source->table,
            "within quotes, a quote is written twice, as in \"3\"\" bolt\"; if a "
            "backslash escapes it, set escape = backslash");
    }
    csv_rows_count_quirk(rows, QUIRK_AFTER_QUOTES, cell->begin);
    return true;
}

static bool remove_doubled_quotes(CsvRows *rows, GError **error)
{
    SimdLevel simd = rows->dialect->syntax.simd;
    Cell *cell = rows->cells, *last = cell + rows->count;
    while ((cell += SIMD_AT(simd, csv_unescape_quotes)(rows->bytes, cell, (int)(last - cell))) <
           last) {
        const char *begin = rows->bytes + cell->begin, *end = begin + cell->length;
        const char *closing = memchr(begin + 1, '"', (size_t)(end - begin - 1));
        while (closing + 1 < end && closing[1] == '"')
            closing = memchr(closing + 2, '"', (size_t)(end - closing - 2));
        if (trim_spaces((Text){closing + 1, end - closing - 1}).length == 0)
            cell->length = (int32_t)(closing + 1 - begin);
        else if (!keep_quotes(rows, cell++, closing, error))
            return false;
    }
    return true;
}

/* The length of the escape at `at`, whose last byte is the character; 1 if there is none. Other
 * backslashes stay, since R escapes only quotes. */
static inline int escape_length(const char *at)
{
    return 1 + (*at == '"' || (*at == '\\' && (at[1] == '"' || at[1] == '\\' || at[1] == '\n')));
}

static bool unquote_backslashes(CsvRows *rows, Cell *cell, GError **error)
{
    char *begin = rows->bytes + cell->begin + 1, *end = begin + cell->length - 1, *closing = begin;
    while (*closing != '"' || closing[1] == '"')
        closing += escape_length(closing);
    if (trim_spaces((Text){closing + 1, end - closing - 1}).length)
        return keep_quotes(rows, cell, closing, error);
    char *out = begin;
    for (const char *at = begin; at < closing;) {
        at += escape_length(at);
        *out++ = at[-1];
    }
    memset(out, '"', (size_t)(closing - out));
    *cell = (Cell){cell->begin + 1, (int32_t)(out - begin)};
    return true;
}

static bool remove_quotes(CsvRows *rows, GError **error)
{
    const CsvSyntax *syntax = &rows->dialect->syntax;
    if (!rows->index.inner_quotes) {
        SIMD_AT(syntax->simd, csv_strip_quotes)(rows->bytes, rows->cells, rows->count);
        return true;
    }
    if (!syntax->backslashes)
        return remove_doubled_quotes(rows, error);
    for (Cell *cell = rows->cells; cell < rows->cells + rows->count; cell++) {
        if (cell->length >= 0 && rows->bytes[cell->begin] == '"' &&
            !unquote_backslashes(rows, cell, error))
            return false;
    }
    return true;
}

static void apply_markers(CsvRows *rows, char *const *markers)
{
    for (; *markers; markers++) {
        int64_t length = (int64_t)strlen(*markers);
        for (Cell *cell = rows->cells; cell < rows->cells + rows->count; cell++) {
            if (cell->length < length)
                continue;
            Text text = trim_spaces((Text){rows->bytes + cell->begin, cell->length});
            if (text.length == length && memcmp(text.bytes, *markers, (size_t)length) == 0)
                cell->length = -1;
        }
    }
}

bool csv_rows_column(CsvRows *rows, int column, Cells *cells, GError **error)
{
    column += rows->dialect->margin;
    gather_cells(rows, (uint32_t)column);
    if (rows->dialect->syntax.spaced && column > 0)
        drop_leading_space(rows);
    if ((rows->index.quoted_columns >> column % 64 & 1) && !remove_quotes(rows, error))
        return false;
    if (column_set_has(rows->dialect->padded, MIN(column, COLUMN_SET_SIZE - 1)))
        drop_padding(rows);
    if (rows->source->settings->nulls)
        apply_markers(rows, rows->source->settings->nulls);
    *cells = (Cells){rows->bytes, rows->cells, rows->count, rows->dialect->syntax.simd};
    return true;
}

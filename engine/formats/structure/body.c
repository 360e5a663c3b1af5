/* Finds the rows among the body that are not data. A row that fits the table's columns is always
 * data, unless it repeats the header or the settings name its mark. */
#include "engine/formats/structure/footer.h"
#include "engine/formats/structure/words.h"

#include <inttypes.h>

enum { SHORTEST_RULE = 3, MOST_SECOND_TITLES = 3, MOST_JOINED_FOOTERS = 8 };

static bool is_set_apart(const TableShape *shape, const RawRow *row)
{
    return row->after_blank && !shape->double_spaced;
}

static bool is_narrow(const TableShape *shape, const RawRow *row)
{
    return row->count < shape->width || row->filled * 2 <= shape->width;
}

/* For a row that starts with #. The look-alikes are "#17", "#general" and "# of items". */
static bool is_remark(const TableShape *shape, const RawRow *row)
{
    Text first = row->cells[0];
    bool is_prose = first.length == 1 || first.bytes[1] == '#' || cell_count_words(first) > 1;
    bool is_number = first.length > 1 && g_ascii_isdigit(first.bytes[1]);
    bool misfits_first = column_set_has(shape->typed, 0);
    if (shape->width == 1)
        return row->count > 1 || (misfits_first && !is_number);
    if (is_number)
        return row->count == 1 && is_prose;
    if (row->count == shape->width && !misfits_first &&
        (cell_names_a_count(first) ||
         (shape->has_marked_keys && first.length > 1 && g_ascii_isalpha(first.bytes[1]))))
        return false;
    if (row->filled == 1)
        return row->count == 1 || is_prose || misfits_first;
    RowFit fit = raw_row_fit(row, shape->typed);
    bool is_as_wide = row->count >= shape->width && row->extent <= shape->width;
    if (first.length > 1 && first.bytes[1] == ' ')
        return !is_as_wide || (fit.misfits && !fit.fitting) || misfits_first;
    return !fit.fitting && (misfits_first || (is_prose && !is_as_wide));
}

static bool repeats_header(const TableShape *shape, const RawRow *row)
{
    if (!shape->header_hashes[0] || (shape->width == 1 && !shape->typed))
        return false;
    uint64_t hash = raw_row_hash(row);
    bool repeats = false;
    for (int i = 0; i < SHAPE_HASHES; i++)
        repeats |= hash == shape->header_hashes[i];
    return repeats;
}

/* The role that a row has whatever its neighbours are. */
static RowRole role_alone(const TableShape *shape, const TableSettings *settings, const RawRow *row)
{
    if (settings->comment == COMMENT_NONE)
        return ROLE_DATA;
    if (repeats_header(shape, row))
        return ROLE_REPEATED_HEADER;
    if (raw_row_is_marked(row, settings) && (settings->comment || is_remark(shape, row)))
        return ROLE_REMARK;
    if ((shape->width > 1 || shape->typed) && raw_row_is_rule(row, SHORTEST_RULE))
        return ROLE_RULE;
    return settings->footer < 0 && raw_row_is_row_count(row) ? ROLE_FOOTER : ROLE_DATA;
}

/* Whether rows[0] is one of the titles, or of the earlier file's footer, above a repeated header.
 */
static bool precedes_repeat(const TableShape *shape, const RawRow *rows, int count)
{
    int reach = shape->title_rows + (footer_starts_at(shape, rows) ? MOST_JOINED_FOOTERS : 0);
    for (int at = 1; at < count && at <= reach && is_narrow(shape, &rows[at - 1]); at++) {
        if (repeats_header(shape, &rows[at]))
            return true;
    }
    return false;
}

static int count_shared_names(const TableShape *shape, const RawRow *row)
{
    int shared = 0;
    for (int column = 0; column < MIN(row->extent, COLUMN_SET_SIZE); column++) {
        uint32_t hash = cell_hash(row->cells[column]);
        for (int i = 0; i < SHAPE_HASHES; i++)
            shared += hash == shape->name_hashes[i];
    }
    return shared;
}

/* A header with no blank line above it, as where cat has joined files with other columns. */
static bool is_other_header(const TableShape *shape, const RawRow *row)
{
    int shared = row->filled > 1 ? count_shared_names(shape, row) : 0;
    if (shared == 0)
        return false;
    RowFit fit = raw_row_fit(row, shape->typed);
    return !fit.typed && (fit.misfits || shared > 1);
}

/* Whether half of a row's cells are the usual names of columns. It takes two different ones, unless
 * a blank line is above. Among rows of text it then takes more, because of "Bo,Sales,Manager". */
static bool has_common_names(const TableShape *shape, const RawRow *row)
{
    Text first = row->cells[raw_row_first(row)], second = raw_row_cell(row, raw_row_first(row) + 1);
    if (shape->lists_names || (shape->has_stray_names && !is_set_apart(shape, row)) ||
        row->filled < 2 || cell_hash(first) == cell_hash(second) ||
        (!cell_is_common_name(first) && !cell_is_common_name(second)))
        return false;
    int names = 0;
    for (int column = 0; column < row->extent; column++)
        names += cell_is_common_name(row->cells[column]);
    if (!shape->typed && !is_set_apart(shape, row) && row->count == shape->width)
        return names * 3 > row->filled * 2;
    return names > !is_set_apart(shape, row) && names * 2 >= row->filled;
}

static bool is_cased_as_header(const TableShape *shape, const RawRow *row, const RawRow *next)
{
    return shape->name_case && raw_row_case(row) == shape->name_case &&
           raw_row_case(next) != shape->name_case;
}

static bool may_name_columns(const TableShape *shape, const RawRow *row)
{
    bool misfits = shape->probe >= 0 && cell_starts_with_letter(raw_row_cell(row, shape->probe));
    bool is_probed = shape->probe >= 0 && shape->probe < row->extent;
    return row->filled > 1 && (misfits || (!is_probed && has_common_names(shape, row))) &&
           !raw_row_fit(row, shape->typed).typed;
}

static LetterCase case_of(Text cell)
{
    return raw_row_case(&(RawRow){.cells = &cell, .extent = 1});
}

/* As in "Dee,sick,excused": the key is cased as the next row's is, and not as the `word`. */
static bool has_key_of_data(const TableShape *shape, const RawRow *row, const RawRow *next,
                            Text word)
{
    Text key = row->cells[0];
    return !column_set_has(shape->typed, 0) && key.length > 1 && !cell_is_common_name(key) &&
           case_of(key) != case_of(word) && case_of(key) == case_of(next->cells[0]);
}

/* Whether a cell recurs right under itself, which a name would not. */
static bool shares_a_cell(const RawRow *row, const RawRow *next)
{
    for (int column = 0; column < row->extent; column++) {
        if (row->cells[column].length &&
            cells_are_equal(row->cells[column], raw_row_cell(next, column)))
            return true;
    }
    return false;
}

/* The columns in which a row has a value of another form than the table's. A word among numbers
 * does not count, since it may be an odd value. */
static ColumnSet changed_forms(const TableShape *shape, const RawRow *row)
{
    ColumnSet changed = 0;
    for (int column = 0; column < MIN(row->extent, SHAPE_FORMS); column++) {
        CellForm usual = shape->forms[column], form = cell_form(row->cells[column]);
        if (usual && form && form != usual &&
            (form >= FORM_BOOLEAN || !column_set_has(shape->typed, column)))
            changed |= (ColumnSet)1 << column;
    }
    return changed;
}

/* Whether every cell could name a column, and they all differ from the next row's. */
static bool is_all_names(const RawRow *row, const RawRow *next)
{
    for (int column = 0; column < row->count; column++) {
        CellForm form = cell_form(row->cells[column]);
        if (form != FORM_WORDS && form != FORM_CAPITALS)
            return false;
    }
    return !shares_a_cell(row, next);
}

/* Whether a row of words has one where the table has only codes or addresses. */
static bool replaces_codes(const TableShape *shape, const RawRow *row)
{
    for (int column = 0; column < MIN(row->extent, SHAPE_FORMS); column++) {
        if (shape->forms[column] == FORM_CODE || shape->forms[column] == FORM_ADDRESS)
            return true;
    }
    return false;
}

/* For a row that has just one `word` in the columns of numbers and dates. */
static bool reads_as_names(const TableShape *shape, const RawRow *row, const RawRow *next,
                           Text word)
{
    if (!shape->lists_names && (cell_is_common_name(word) || cell_is_plural(word)))
        return true;
    if (shape->is_key_value)
        return false;
    return (!shape->lists_names && cell_is_spelt_as_name(word)) ||
           (is_all_names(row, next) && (replaces_codes(shape, row) || changed_forms(shape, next)));
}

/* Whether rows[0] is a header with other names, though no blank line is above it. Its look-alike is
 * a row with a word in place of its number, so one such word is not enough. */
static bool names_other_columns(const TableShape *shape, const TableSettings *settings,
                                const RawRow *rows, int count)
{
    const RawRow *next = rows + 1 + (count > 2 && raw_row_is_rule(rows + 1, SHORTEST_RULE));
    if (count < 2 || next->filled < 2 || next->after_blank || !may_name_columns(shape, rows) ||
        footer_is_caption(rows) || shares_a_cell(rows, next))
        return false;
    if (has_common_names(shape, rows))
        return true;
    const Text *word = NULL;
    bool has_several = false;
    for (int column = 0; column < rows->extent; column++) {
        const Text *cell = &rows->cells[column];
        if (!column_set_has(shape->typed, column) || cell_kind(*cell) != CELL_WORD)
            continue;
        if (cell_is_odd_value(settings, *cell))
            return false;
        has_several |= word && !cells_are_equal(*word, *cell);
        word = cell;
    }
    RowFit below = raw_row_fit(next, shape->typed);
    if (!word || !below.typed)
        return false;
    return ((has_several || reads_as_names(shape, rows, next, *word)) &&
            !has_key_of_data(shape, rows, next, *word)) ||
           (below.misfits && below.typed > below.fitting) ||
           (rows->count != shape->width && next->count == rows->count) ||
           is_cased_as_header(shape, rows, next);
}

/* For a row after a blank line: whether a header follows, perhaps under titles, with a row of its
 * own under it. It must be unlike this table's rows in its types, its width or its wording. */
static bool starts_table(const TableShape *shape, const RawRow *rows, int count)
{
    int at = 0;
    while (at < count && at < MOST_SECOND_TITLES && rows[at].filled == 1)
        at++;
    if (at + 1 >= count || rows[at].filled < 2 || repeats_header(shape, &rows[at]) ||
        footer_is_caption(&rows[at]))
        return false;
    const RawRow *header = &rows[at], *next = header + 1;
    next += next + 1 < rows + count && raw_row_is_rule(next, SHORTEST_RULE);
    RowFit fit = raw_row_fit(header, shape->typed), below = raw_row_fit(next, shape->typed);
    bool has_years = fit.typed > 1 && fit.typed == fit.periods && below.periods == 0 &&
                     cell_kind(header->cells[0]) <= CELL_WORD;
    if ((fit.typed && !has_years) || next->filled < 2 || next->extent > header->count)
        return false;
    bool has_own_width = header->extent != shape->width && next->extent == header->extent;
    if ((has_common_names(shape, header) && !shares_a_cell(header, next)) ||
        is_cased_as_header(shape, header, next) ||
        (has_own_width && header->count != shape->width && !shape->typed))
        return true;
    /* One odd row proves nothing, so the next must have changed in the same column. */
    if (next + 1 < rows + count && !next[1].after_blank && is_all_names(header, next) &&
        (changed_forms(shape, next) & changed_forms(shape, next + 1)) && !fit.typed &&
        (fit.misfits || !shape->typed))
        return true;
    if (below.typed)
        return fit.misfits || has_own_width || !shape->typed || has_years;
    return next->extent == header->extent && header->extent > 2 &&
           ((fit.misfits && below.misfits) || (has_own_width && (at > 0 || !shape->typed)));
}

int body_rows_needed(const TableShape *shape, const RawRow *row)
{
    RowFit fit = is_set_apart(shape, row) ? raw_row_fit(row, shape->typed) : (RowFit){0};
    if (is_set_apart(shape, row) &&
        (row->filled == 1 || fit.typed == 0 || (fit.typed > 1 && fit.typed == fit.periods)))
        return BODY_LOOKAHEAD - 1;
    if (shape->header_hashes[0] && is_narrow(shape, row) &&
        (shape->title_rows || footer_starts_at(shape, row)))
        return BODY_LOOKAHEAD - 1;
    return may_name_columns(shape, row);
}

RowRole body_row_role(const TableShape *shape, const TableSettings *settings, const RawRow *rows,
                      int count)
{
    count = MIN(count, BODY_LOOKAHEAD);
    RowRole role = role_alone(shape, settings, rows);
    if (role == ROLE_DATA && settings->comment != COMMENT_NONE && count > 1 &&
        precedes_repeat(shape, rows, count))
        return ROLE_REPEATED_HEADER;
    if (settings->footer >= 0 || role == ROLE_REPEATED_HEADER || role == ROLE_FOOTER)
        return role;
    if (is_set_apart(shape, rows) && (role == ROLE_DATA || rows->filled == 1) &&
        starts_table(shape, rows, count))
        return ROLE_SECOND_TABLE;
    return role == ROLE_DATA && (is_other_header(shape, rows) ||
                                 names_other_columns(shape, settings, rows, count))
               ? ROLE_SECOND_TABLE
               : role;
}

bool body_fail_second_table(const SourceFile *source, const RawRow *row, GError **error)
{
    source_fail(source, row->line, error, "a second table seems to begin here: %s",
                raw_row_excerpt(row).text);
    g_autofree char *skip = row->filled > 1 ? g_strdup_printf("%" PRId64, row->line - 1)
                                            : g_strdup("the lines above its header");
    g_autofree char *advice = g_strdup_printf(
        "set last_line = %" PRId64 " to read the first table, skip = %s to read the second, or "
        "footer = 0 if all are rows of one table,",
        row->line - 1, skip);
    return add_setting_hint(error, source->table, advice);
}

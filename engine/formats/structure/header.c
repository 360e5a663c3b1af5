/* Reads the header: whether there is one, how many rows it takes, and the names that it gives.
 *
 * A further row of the header has words where the body has numbers or dates. So has a first row of
 * data with "tbc" in it, which must not be lost. The header's row is told apart by holding units,
 * by filling gaps in the row above it, or by having several different words. */
#include "engine/formats/structure/label.h"
#include "engine/formats/structure/profile.h"

#include <string.h>

enum { MOST_SUBHEADERS = SHAPE_HASHES - 1, SHORTEST_RULE = 2 };

/* Such as "kPa", "[m/s]" or "°C". The names of types count too. */
static bool is_unit(Text text)
{
    static const char UNITS[] =
        "s ms us µs ns sec seconds min minutes h hr hours d days m mm cm km um µm nm ft in kg g mg "
        "t lb l ml v mv a ma w kw mw kwh hz khz mhz pa kpa hpa mpa bar mbar psi k c f degc degf "
        "deg "
        "deg_c deg_f rad rpm ppm ppb n db lux ohm volts amps usd eur gbp chf count pcs % ‰ $ € £ "
        "int integer float double number numeric date datetime";
    if (text.length >= 2 && (*text.bytes == '(' || *text.bytes == '['))
        text = (Text){text.bytes + 1, text.length - 2};
    const char *slash = memchr(text.bytes, '/', (size_t)text.length);
    text.length = slash ? slash - text.bytes : text.length;
    return (text.length >= 2 && memcmp(text.bytes, "°", 2) == 0) || cell_is_among(text, UNITS);
}

/* Whether the name in a column spans its right neighbour too, as a merged cell or by repetition. */
static bool spans_next(const RawRow *upper, const RawRow *lower, int column)
{
    Text next = raw_row_cell(upper, column + 1);
    return raw_row_cell(lower, column).length && raw_row_cell(lower, column + 1).length &&
           (next.length == 0 || cells_are_equal(raw_row_cell(upper, column), next));
}

/* Whether a name spans from one of `columns`. */
static bool has_spans(const RawRow *upper, const RawRow *lower, ColumnSet columns)
{
    for (int column = 0; column < MIN(upper->extent, COLUMN_SET_SIZE); column++) {
        if (column_set_has(columns, column) && upper->cells[column].length &&
            spans_next(upper, lower, column))
            return true;
    }
    return false;
}

/* As the row in which pandas names its index. */
static bool only_fills_gaps(const RawRow *upper, const RawRow *row)
{
    for (int column = 0; column < row->extent; column++) {
        if (row->cells[column].length && raw_row_cell(upper, column).length)
            return false;
    }
    return true;
}

/* Whether one of the rows under rows[0] has a word in this column too. */
static bool has_words_below(const RawRow *rows, int count, int column)
{
    for (const RawRow *row = rows + 1; row < rows + count && !row->after_blank; row++) {
        if (raw_row_is_rule(row, SHORTEST_RULE) || row->filled * 2 <= row->count ||
            total_label_of(row, 0) != LABEL_NONE)
            continue;
        Text cell = raw_row_cell(row, column);
        if (cell_kind(cell) == CELL_WORD && !cell_is_common_name(cell))
            return true;
    }
    return false;
}

static bool has_only_names(const RawRow *row)
{
    for (const Text *cell = row->cells; cell < row->cells + row->extent; cell++) {
        if (cell->length && !cell_is_common_name(*cell))
            return false;
    }
    return true;
}

/* For a row whose only word in a typed column is `word`. A setting shows that it is known to be
 * data.
 */
static FirstRow judge_lone_word(const TableSettings *settings, const RawRow *rows, int count,
                                const Text *word)
{
    if (cell_is_odd_value(settings, *word) ||
        (settings->types && g_hash_table_size(settings->types)))
        return FIRST_ROW_DATA;
    if (has_words_below(rows, count, (int)(word - rows->cells)))
        return FIRST_ROW_DATA;
    return has_only_names(rows) ? FIRST_ROW_HEADER : FIRST_ROW_DOUBTFUL;
}

/* For a first row of `rows` with no typed cell, and with a word in some typed column. */
static FirstRow judge_words(const TableSettings *settings, const RawRow *rows, int count,
                            ColumnSet typed)
{
    const RawRow *row = rows;
    RowFit fit = raw_row_fit(row, typed);
    int units = 0, letters = 0, repeats = 0, values = 0;
    const Text *first = NULL;
    for (int column = 0; column < row->extent; column++) {
        const Text *cell = &row->cells[column];
        if (!column_set_has(typed, column) || cell_kind(*cell) != CELL_WORD)
            continue;
        units += is_unit(*cell);
        letters += cell->length == 1 && g_ascii_isalpha(*cell->bytes);
        values += g_ascii_isdigit(*cell->bytes)
                      ? !fit.labels
                      : cell->length > 1 && cell_is_odd_value(settings, *cell);
        repeats += first && cells_are_equal(*first, *cell);
        first = first ? first : cell;
    }
    /* A lone letter in the first column may be a size or a floor. Beside a name, single letters
     * are more likely grades than units. */
    if (units && row->extent == 1 && letters && g_ascii_isupper(*row->cells[0].bytes))
        return FIRST_ROW_DOUBTFUL;
    if (units * 2 > fit.misfits && (letters < fit.misfits || !fit.labels))
        return FIRST_ROW_HEADER;
    if (first && repeats == fit.misfits - 1)
        return repeats ? FIRST_ROW_DATA : judge_lone_word(settings, rows, count, first);
    if (values * 2 >= fit.misfits) /* such as "5 kg" or "1-2", which are odd as names */
        return FIRST_ROW_DOUBTFUL;
    return !fit.labels || has_only_names(row) || (fit.misfits > 2 && letters < fit.misfits)
               ? FIRST_ROW_HEADER
               : FIRST_ROW_DOUBTFUL;
}

/* As an oscilloscope writes: words over all the values below, and numbers in columns that are
 * otherwise blank. */
static bool has_settings_beside_units(const RawRow *rows, int count)
{
    if (rows[1].extent >= rows->extent || rows[1].extent < 2)
        return false;
    RowFit fit = raw_row_fit(rows, profile_of(rows + 1, count - 1).typed);
    return !fit.fitting && fit.misfits == rows[1].extent;
}

/* Judges rows[at], under the header rows above it. */
static FirstRow judge_subheader(const TableSettings *settings, const RawRow *rows, int at,
                                int count, const Profile *profile)
{
    const RawRow *row = &rows[at];
    if (row->after_blank || at + 1 == count || row->extent > rows->count)
        return FIRST_ROW_DATA;
    RowFit fit = raw_row_fit(row, profile->typed);
    bool spans = has_spans(rows, row, ~(ColumnSet)0);
    if (fit.typed && !spans && has_settings_beside_units(row, count - at))
        return FIRST_ROW_DOUBTFUL;
    if (fit.typed) {
        if (!spans || fit.typed != fit.periods)
            return FIRST_ROW_DATA;
        Profile below = profile_of(row + 1, count - at - 1);
        return below.typed && profile_judge_first_row(&below, row, count - at) == FIRST_ROW_HEADER
                   ? FIRST_ROW_HEADER
                   : FIRST_ROW_DATA;
    }
    if (!profile->typed)
        return FIRST_ROW_DATA;
    if (fit.misfits + fit.labels == 0) /* a dash is the unit of a plain number */
        return !row->cells[0].length && raw_row_is_rule(row, 1) ? FIRST_ROW_HEADER : FIRST_ROW_DATA;
    if (fit.misfits) {
        if (has_spans(rows, row, profile->typed) || (spans && !row->cells[0].length))
            return FIRST_ROW_HEADER;
        /* Two text columns of one name may as well have a row of data under them. */
        FirstRow verdict = judge_words(settings, row, count - at, profile->typed);
        return spans && verdict == FIRST_ROW_DATA ? FIRST_ROW_DOUBTFUL : verdict;
    }
    bool has_subheader = at > 1 && !raw_row_is_rule(row - 1, SHORTEST_RULE);
    return (has_subheader && only_fills_gaps(rows, row)) || (spans && !row->cells[0].length)
               ? FIRST_ROW_HEADER
               : FIRST_ROW_DATA;
}

static void count_header_rows(const TableSettings *settings, const RawRow *rows, int count,
                              const Profile *profile, TableHeader *header)
{
    header->rows = MIN(MAX(settings->header_rows, 1), count);
    if (settings->header_rows)
        return;
    for (int subheaders = 0; header->rows < count && subheaders < MOST_SUBHEADERS; header->rows++) {
        const RawRow *row = &rows[header->rows];
        if (raw_row_is_rule(row, SHORTEST_RULE) && !raw_row_is_rule(row - 1, SHORTEST_RULE))
            continue;
        if (header->row_names || raw_row_is_marked(row, settings))
            return;
        FirstRow verdict = judge_subheader(settings, rows, header->rows, count, profile);
        header->is_doubtful = verdict == FIRST_ROW_DOUBTFUL;
        if (verdict != FIRST_ROW_HEADER)
            return;
        subheaders++;
    }
}

/* Blank names at the end of the header are a trailing separator, unless values stand below them. A
 * row that is longer than the header does not count: its values may have been pushed there. */
static int count_columns(const TableSettings *settings, const TableHeader *header,
                         const RawRow *rows, int count)
{
    int width = rows->extent + header->row_names;
    for (const RawRow *row = rows + 1; row < rows + count; row++) {
        if (row->count <= rows->count ||
            (settings->header == CHOICE_NO && !raw_row_is_marked(row, settings)))
            width = MAX(width, row->extent);
    }
    return width;
}

/* Looks at the first cells of the rows that are surely data: those with a value beside it, above
 * the first blank line. */
static void describe_keys(const RawRow *body, const RawRow *end, TableShape *shape)
{
    for (const RawRow *row = body; row < end && (row == body || !row->after_blank); row++) {
        Text key = row->cells[0];
        shape->has_lone_keys |=
            row->filled == 1 && key.length && row + 1 < end && row[1].filled > 1;
        if (row->filled < 2 || !key.length ||
            (shape->typed && !raw_row_fit(row, shape->typed).fitting))
            continue;
        shape->key_words = MAX(shape->key_words, cell_count_words(key));
        shape->has_marked_keys |=
            shape->typed && *key.bytes == '#' && !column_set_has(shape->typed, 0);
    }
}

/* Whether a row above the first blank line has just one usual name, and so is no header. */
static bool has_stray_names(const RawRow *body, const RawRow *end)
{
    for (const RawRow *row = body; row < end && (row == body || !row->after_blank); row++) {
        int names = 0;
        for (int column = 0; column < MIN(row->extent, 2); column++)
            names += cell_is_common_name(row->cells[column]);
        for (int column = 2; names == 1 && column < row->extent; column++)
            names += cell_is_common_name(row->cells[column]);
        if (names == 1 && row->filled > 1)
            return true;
    }
    return false;
}

/* Finds what would give away a second header. A few such rows may be those headers themselves. */
static void describe_words(const RawRow *rows, int header_rows, int count, TableShape *shape)
{
    enum { SAMPLE_ROWS = 24, FEW = 2 };
    const RawRow *body = rows + header_rows, *end = body + MIN(count - header_rows, SAMPLE_ROWS);
    LetterCase name_case = header_rows ? raw_row_case(rows) : CASE_OTHER;
    int names = 0, same_case = 0;
    for (const RawRow *row = body; row < end; row++) {
        names += cell_is_common_name(row->cells[0]) || cell_is_common_name(raw_row_cell(row, 1));
        same_case += name_case && raw_row_case(row) == name_case;
    }
    shape->lists_names = names > FEW || (names && cell_is_common_name(body->cells[0]));
    shape->has_stray_names = !shape->typed && has_stray_names(body, rows + count);
    shape->is_key_value = header_rows && !column_set_has(shape->typed, 0) &&
                          cell_is_among(raw_row_cell(rows, 1), "value val");
    shape->name_case = same_case * 3 < end - body && same_case <= FEW ? name_case : CASE_OTHER;
    shape->probe = -1;
    for (int column = 0; column < MIN(shape->width, COLUMN_SET_SIZE) && shape->probe < 0;
         column++) {
        int letters = 0;
        for (const RawRow *row = body; row < end; row++) {
            Text cell = raw_row_cell(row, column);
            letters += cell_starts_with_letter(cell) && cell_kind(cell) != CELL_WORD;
        }
        shape->probe =
            column_set_has(shape->typed, column) && letters * 8 <= end - body ? column : -1;
    }
}

/* Looks at the rows down to the first that could be another header. */
static void describe_forms(const RawRow *body, const RawRow *end, TableShape *shape)
{
    enum { SAMPLE_ROWS = 24, FEWEST_VALUES = 3 };
    int count = 0;
    while (count < MIN(end - body, SAMPLE_ROWS) &&
           (count == 0 || !body[count].after_blank || shape->double_spaced) &&
           (!shape->typed || raw_row_fit(body + count, shape->typed).typed))
        count++;
    for (int column = 0; column < MIN(shape->width, SHAPE_FORMS); column++) {
        CellForm shared = FORM_NONE;
        int values = 0, alike = 0;
        for (const RawRow *row = body; row < body + count && alike == values; row++) {
            CellForm form = cell_form(raw_row_cell(row, column));
            shared = shared ? shared : form;
            values += form != FORM_NONE;
            alike += form != FORM_NONE && form == shared;
        }
        bool is_settled = alike == values && values >= FEWEST_VALUES - (shared == FORM_ADDRESS);
        shape->forms[column] = is_settled ? shared : FORM_NONE;
    }
}

static void describe_shape(const RawRow *rows, int count, TableHeader *header)
{
    TableShape *shape = &header->shape;
    int spaced = 0, hashes = 0, names = 0;
    for (int at = header->rows + 1; at < count; at++)
        spaced += rows[at].after_blank;
    shape->double_spaced = spaced > 2 && spaced * 4 >= (count - header->rows - 1) * 3;
    for (int at = 0; at < header->rows && hashes < SHAPE_HASHES; at++) {
        if (!raw_row_is_rule(&rows[at], SHORTEST_RULE))
            shape->header_hashes[hashes++] = raw_row_hash(&rows[at]);
    }
    for (int column = 0; header->rows && column < rows->extent && names < SHAPE_HASHES; column++) {
        if (cell_kind(rows->cells[column]) == CELL_WORD)
            shape->name_hashes[names++] = cell_hash(rows->cells[column]);
    }
}

TableHeader table_read_header(const TableSettings *settings, const RawRow *rows, int count,
                              bool row_names)
{
    TableHeader header;
    memset(&header, 0, sizeof header);
    header.row_names = row_names;
    count = MIN(count, TOP_MAX_ROWS);
    Profile profile = profile_of(rows + 1, count - 1);
    bool is_told = settings->header != CHOICE_FOUND || settings->header_rows || row_names;
    FirstRow verdict = settings->header == CHOICE_NO ? FIRST_ROW_DATA : FIRST_ROW_HEADER;
    if (!is_told && !(count > 1 && raw_row_is_rule(rows + 1, SHORTEST_RULE + 1)))
        verdict = profile_judge_first_row(&profile, rows, count);
    header.is_doubtful = verdict == FIRST_ROW_DOUBTFUL;
    if (verdict == FIRST_ROW_HEADER) {
        count_header_rows(settings, rows, count, &profile, &header);
        RowFit fit = raw_row_fit(rows, profile.typed);
        header.has_values = !is_told && fit.typed > fit.periods && fit.fitting > fit.misfits;
    }
    if (header.rows != 1)
        profile = profile_of(rows + header.rows, count - header.rows);
    header.shape.typed = profile.typed;
    header.shape.width = count_columns(settings, &header, rows, count);
    describe_shape(rows, count, &header);
    describe_keys(rows + header.rows, rows + count, &header.shape);
    describe_words(rows, header.rows, count, &header.shape);
    describe_forms(rows + header.rows, rows + count, &header.shape);
    return header;
}

bool table_check_top(const SourceFile *source, const TableHeader *header, const RawRow *rows,
                     GError **error)
{
    if (!header->is_doubtful)
        return true;
    const RawRow *row = &rows[header->rows];
    source_fail(source, row->line, error, "this row may be %s, or data: %s",
                header->rows ? "part of the header" : "the header", raw_row_excerpt(row).text);
    g_autofree char *advice =
        header->rows ? g_strdup_printf("set header_rows = %d if it is data, or else %d,",
                                       header->rows, header->rows + 1)
                     : g_strdup("set header = yes or header = no");
    return add_setting_hint(error, source->table, advice);
}

/* The first row gives the names. A name that spans several columns is joined with the one below it,
 * and a blank one is taken from the lowest row that has it. */
char *table_column_name(const TableHeader *header, const RawRow *rows, int column)
{
    column -= header->row_names;
    if (header->rows == 0 || column < 0)
        return g_strdup("");
    Text name = raw_row_cell(rows, column);
    const RawRow *lower = rows + 1;
    if (header->rows > 1 && !raw_row_is_rule(lower, SHORTEST_RULE)) {
        int first = column;
        while (first > 0 && !raw_row_cell(rows, first).length && spans_next(rows, lower, first - 1))
            first--;
        Text group = raw_row_cell(rows, first), own = raw_row_cell(lower, column);
        if (group.length && (first < column || spans_next(rows, lower, column) ||
                             (column > 0 && spans_next(rows, lower, column - 1))))
            return g_strdup_printf("%.*s_%.*s", (int)group.length, group.bytes, (int)own.length,
                                   own.bytes);
    }
    for (int at = header->rows - 1; at > 0 && name.length == 0; at--) {
        if (!raw_row_is_rule(&rows[at], SHORTEST_RULE))
            name = raw_row_cell(&rows[at], column);
    }
    return g_strndup(name.bytes, (size_t)name.length);
}

/* A tight loop over each watched column marks the odd rows, which are then looked at in order. That
 * work is bounded for each row group, so a table with a category named Total loads as fast as any.
 */
#include "engine/formats/csv/watch.h"

#include "engine/formats/csv/outliers.h"
#include "engine/formats/infer/classify.h"

enum { TOP_BYTES = 256 << 10, REMEMBERED = 16 };

void csv_watch_init(CsvWatch *watch, const CsvDialect *dialect, bool seeks_totals)
{
    label_screen_init(&watch->labels);
    word_screen_init_for_names(&watch->names);
    watch->seeks_totals = seeks_totals;
    int column = dialect->margin;
    while (column_set_has(dialect->shape.typed, column))
        column++;
    watch->first_text = column < dialect->shape.width ? column : -1;
}

/* What a column is screened for, and why a row is marked. */
typedef enum {
    SIGN_LABEL,
    SIGN_WORD, /* in the probe column, or no cell at all */
    SIGN_NAME,
    SIGN_KEY, /* the first cell is blank */
    SIGN_COUNT,
    SIGN_BARE_LABEL, /* a quicker screen for SIGN_LABEL, which misses one with spaces around it */
} Sign;

/* One pass over a row group. */
typedef struct {
    const CsvWatch *watch;
    CsvRows *rows;
    uint64_t marks[SIGN_COUNT][ROW_GROUP_MAX_ROWS / 64];
    Text innocent[REMEMBERED]; /* cells such as "Summer", which only start as a label does */
    int suspects, blank_keys;
} Pass;

static Text cell_at(const CsvRows *rows, CsvRow row, int column)
{
    return (uint32_t)column < row.fields
               ? csv_bare_field(&rows->index, rows->bytes, row.first_field + (uint32_t)column)
               : (Text){"", 0};
}

static void mark(Pass *pass, Sign sign, int at)
{
    pass->marks[sign][at / 64] |= UINT64_C(1) << at % 64;
}

static bool is_label(Pass *pass, Text cell)
{
    Text *innocent = &pass->innocent[(cell.length + (uint8_t)*cell.bytes) % REMEMBERED];
    if (cells_are_equal(cell, *innocent))
        return false;
    bool suspects = label_screen_suspects(&pass->watch->labels, cell);
    *innocent = suspects ? *innocent : cell;
    return suspects;
}

static bool shows(Pass *pass, Sign sign, CsvRow row, int column)
{
    Text cell = cell_at(pass->rows, row, column);
    if (sign == SIGN_WORD)
        return (uint32_t)column >= row.fields ||
               (cell_starts_with_letter(cell) && !is_missing_marker(cell));
    if (sign == SIGN_NAME)
        return cell.length && word_screen_stops(&pass->watch->names, cell.bytes) &&
               cell_is_common_name(cell);
    return sign == SIGN_KEY ? label_key_is_blank(cell) : is_label(pass, cell);
}

/* The closer look at a cell that a screen has stopped. Returns false once the column has shown as
 * many totals as total.c looks at. A word in the probe column may be a label too. */
static G_GNUC_NO_INLINE bool inspect(Pass *pass, Sign sign, int at, int column, int *found)
{
    CsvRow row = pass->rows->rows[at];
    if (!shows(pass, sign, row, column))
        return true;
    mark(pass, sign == SIGN_BARE_LABEL ? SIGN_LABEL : sign, at);
    if (sign == SIGN_WORD && shows(pass, SIGN_LABEL, row, column))
        mark(pass, SIGN_LABEL, at);
    return sign == SIGN_WORD || sign == SIGN_NAME || ++*found < TOTAL_MOST_SUSPECTS;
}

/* Whether there may be more to trim: blanks, no-break spaces, quotes or asterisks. */
static inline bool is_wrapped(Text cell)
{
    uint8_t first = (uint8_t)cell.bytes[0], last = (uint8_t)cell.bytes[cell.length - 1];
    return cell.length > 0 &&
           (first <= '"' || last <= '"' || first == '*' || first == 0xc2 || last == 0xa0);
}

/* `cell` may be blank, and then have a negative length. */
G_ALWAYS_INLINE static inline bool stops(const CsvWatch *watch, Sign sign, Text cell)
{
    if (sign == SIGN_WORD)
        return (uint8_t)*cell.bytes >= 'A' || (uint8_t)*cell.bytes <= '"';
    if (sign != SIGN_BARE_LABEL && is_wrapped(cell))
        return true;
    if (sign == SIGN_NAME)
        return word_screen_stops(&watch->names, cell.bytes);
    if (sign == SIGN_KEY)
        return cell.length <= 0 || is_word(cell, "null");
    return word_screen_stops(&watch->labels, cell.bytes) ||
           word_screen_stops(&watch->labels, cell.bytes + cell.length - 4);
}

/* How the cells of a column lie in their fields. */
typedef enum { FIELDS_BARE, FIELDS_WRAPPED, FIELDS_RAGGED } Fields;

G_ALWAYS_INLINE static inline void screen_fields(Pass *pass, Sign sign, Fields fields, int column,
                                                 int begin, int end)
{
    const CsvWatch *watch = pass->watch;
    const CsvRows *rows = pass->rows;
    const char *bytes = rows->bytes;
    const size_t width = (size_t)rows->dialect->shape.width;
    const uint32_t *around = rows->index.field_ends +
                             (fields == FIELDS_RAGGED ? 0 : (size_t)begin * width + (size_t)column);
    int found = 0;
    for (int at = begin; at < end; at++, around += fields == FIELDS_RAGGED ? 0 : width) {
        Text cell;
        if (fields == FIELDS_RAGGED) {
            cell = cell_at(rows, rows->rows[at], column);
            if (cell.length == 0 && sign != SIGN_KEY) {
                if (sign == SIGN_WORD)
                    inspect(pass, sign, at, column, &found);
                continue;
            }
        } else {
            uint32_t first = around[0] + 1;
            cell = (Text){bytes + first, around[1] - first};
        }
        if (fields == FIELDS_WRAPPED) { /* in one quote, space or CR at either end, at most */
            bool before = (uint8_t)cell.bytes[0] <= '"',
                 behind = (uint8_t)cell.bytes[cell.length - 1] <= '"';
            cell = (Text){cell.bytes + before, cell.length - before - behind};
        }
        if (G_UNLIKELY(stops(watch, sign, cell)) && !inspect(pass, sign, at, column, &found))
            return;
    }
}

G_ALWAYS_INLINE static inline void screen_column(Pass *pass, Sign sign, int column, int begin,
                                                 int end)
{
    const CsvRows *rows = pass->rows;
    const CsvDialect *dialect = rows->dialect;
    bool is_last = column + 1 == dialect->shape.width;
    if (!rows->regular || dialect->padded || (dialect->syntax.spaced && rows->index.quotes))
        screen_fields(pass, sign, FIELDS_RAGGED, column, begin, end);
    else if ((rows->index.quoted_columns >> column % 64 & 1) || dialect->syntax.spaced ||
             (is_last && rows->index.returns))
        screen_fields(pass, sign, FIELDS_WRAPPED, column, begin, end);
    else
        screen_fields(pass, sign, FIELDS_BARE, column, begin, end);
}

/* Numbers are passed over first: a wide table's outliers have so many that some pass the screen. */
static bool may_be_label(const Pass *pass, CsvRow row, int column)
{
    if ((uint32_t)column >= row.fields)
        return false;
    const CsvRows *rows = pass->rows;
    Text field = csv_field(&rows->index, rows->bytes, row.first_field + (uint32_t)column);
    if (field.length == 0 || (g_ascii_isdigit(field.bytes[*field.bytes == '-']) &&
                              g_ascii_isdigit(field.bytes[field.length - 1])))
        return false;
    Text cell = cell_at(rows, row, column);
    return label_screen_suspects(&pass->watch->labels, cell) && cell_kind(cell) == CELL_WORD;
}

/* Any cell of prose may start with "all", and a candidate costs a second reading. So a row with a
 * date of its own needs a label that is nothing else. */
static bool is_labelled_outlier(Pass *pass, int at)
{
    const CsvRows *rows = pass->rows;
    const TableShape *shape = &rows->dialect->shape;
    int column = rows->dialect->margin;
    while (column < shape->width && !may_be_label(pass, rows->rows[at], column))
        column++;
    if (column == shape->width)
        return false;
    g_autofree Text *cells = g_new(Text, 2 * (size_t)shape->width);
    RawRow row = csv_rows_raw(rows, at, cells);
    RawRow above = csv_rows_raw(rows, at ? at - 1 : MIN(1, rows->count - 1), cells + shape->width);
    return !label_own_cells(&row, &above).has_date || label_is_whole_cell(row.cells[column]);
}

static void screen_outliers(Pass *pass, int begin)
{
    uint64_t outliers[ROW_GROUP_MAX_ROWS / 64] = {0};
    SIMD_AT(simd_best_level(), csv_mark_outliers)(pass->rows, begin, outliers);
    for (int word = begin / 64; word * 64 < pass->rows->count; word++) {
        for (uint64_t left = outliers[word]; left; left &= left - 1) {
            int at = word * 64 + __builtin_ctzll(left);
            if (is_labelled_outlier(pass, at))
                mark(pass, SIGN_LABEL, at);
        }
    }
}

static void screen_names(Pass *pass, int begin, int end)
{
    const CsvDialect *dialect = pass->rows->dialect;
    for (int column = dialect->margin; column < MIN(dialect->margin + 2, dialect->shape.width);
         column++)
        screen_column(pass, SIGN_NAME, column, begin, end);
}

/* A long list of words has "city,ville" somewhere, though its top has no such word. Several in one
 * row group show that they are values. No other row may be marked yet. */
static void screen_deep_names(Pass *pass, int begin)
{
    enum { MOST_HEADERS = 2 };
    uint64_t *marks = pass->marks[SIGN_NAME];
    int found = 0;
    screen_names(pass, begin, pass->rows->count);
    for (int word = 0; word * 64 < pass->rows->count; word++)
        found += __builtin_popcountll(marks[word]);
    if (found > MOST_HEADERS)
        memset(marks, 0, sizeof pass->marks[SIGN_NAME]);
}

/* The first `top` rows are near the top of the file. */
static void screen_columns(Pass *pass, int top)
{
    const CsvWatch *watch = pass->watch;
    const CsvDialect *dialect = pass->rows->dialect;
    const TableShape *shape = &dialect->shape;
    int count = pass->rows->count;
    if (shape->probe >= 0)
        screen_column(pass, SIGN_WORD, shape->probe, 0, count);
    if (shape->probe < 0 && !shape->lists_names) {
        if (!shape->has_stray_names)
            screen_deep_names(pass, top);
        screen_names(pass, 0, top);
    }
    if (!watch->seeks_totals)
        return;
    screen_column(pass, SIGN_KEY, 0, 0, top);
    for (int column = dialect->margin; top && column < shape->width; column++)
        screen_column(pass, SIGN_LABEL, column, 0, top);
    if (watch->first_text >= 0 && top < count)
        screen_column(pass, SIGN_BARE_LABEL, watch->first_text, top, count);
    if (top < count)
        screen_outliers(pass, top);
}

/* The limits are those of total.c, which counts from the top of the file, and so ends no later. */
static bool is_candidate(Pass *pass, int at, bool has_label)
{
    const CsvRows *rows = pass->rows;
    if (has_label ? pass->suspects++ >= TOTAL_MOST_SUSPECTS
                  : pass->blank_keys >= TOTAL_MOST_UNLABELLED)
        return false;
    int width = rows->dialect->shape.width;
    g_autofree Text *cells = g_new(Text, 2 * (size_t)width);
    RawRow row = csv_rows_raw(rows, at, cells);
    RawRow above = at ? csv_rows_raw(rows, at - 1, cells + width) : row;
    bool found = row.filled && label_is_candidate(&rows->dialect->shape, &row, at ? &above : NULL);
    pass->blank_keys += found && !has_label;
    return found;
}

/* Whether the line under a row has a digit, or is a rule. */
static bool precedes_values(const CsvRows *rows, CsvRow row)
{
    Text ahead = csv_rows_after(rows, row);
    const char *at = ahead.bytes, *end = at + ahead.length;
    while (at < end && !g_ascii_isdigit(*at) && *at != '\n' && *at != '\r')
        at++;
    return at < end && (g_ascii_isdigit(*at) || *ahead.bytes == '-' || *ahead.bytes == '=');
}

static bool may_be_header(const CsvRows *rows, CsvRow row)
{
    int margin = rows->dialect->margin;
    for (int column = 0; (uint32_t)column < row.fields; column++) {
        if (g_ascii_isdigit(*cell_at(rows, row, column).bytes))
            return false;
    }
    return row.fields > 1 &&
           (cell_is_common_name(cell_at(rows, row, margin)) ||
            cell_is_common_name(cell_at(rows, row, margin + 1)) || precedes_values(rows, row));
}

static int count_top_rows(const CsvRows *rows)
{
    int low = 0, high = rows->offset < TOP_BYTES ? rows->count : 0;
    while (low < high) {
        int middle = (low + high) / 2;
        bool is_top = rows->offset + csv_row_begin(rows, rows->rows[middle]) < TOP_BYTES;
        low = is_top ? middle + 1 : low;
        high = is_top ? high : middle;
    }
    return low;
}

bool csv_watch_rows(const CsvWatch *watch, CsvRows *rows, int64_t *candidates_end, GError **error)
{
    if (csv_column_count(rows->dialect) < 2)
        return true;
    Pass pass = {.watch = watch, .rows = rows};
    screen_columns(&pass, count_top_rows(rows));
    for (int word = 0; word * 64 < rows->count; word++) {
        uint64_t headers = pass.marks[SIGN_WORD][word] | pass.marks[SIGN_NAME][word];
        uint64_t labels = pass.marks[SIGN_LABEL][word];
        uint64_t totals = watch->seeks_totals ? labels | pass.marks[SIGN_KEY][word] : 0;
        for (uint64_t left = headers | totals; left; left &= left - 1) {
            int bit = __builtin_ctzll(left), at = word * 64 + bit;
            CsvRow row = rows->rows[at];
            if ((totals >> bit & 1) && is_candidate(&pass, at, labels >> bit & 1))
                *candidates_end = csv_rows_after(rows, row).bytes - rows->bytes + rows->offset;
            if ((headers >> bit & 1) && may_be_header(rows, row) &&
                !csv_rows_check_header(rows, row, error))
                return false;
        }
    }
    return true;
}

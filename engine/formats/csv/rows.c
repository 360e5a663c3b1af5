/* Turns the scanner's records into rows. A record that is as wide as the table and passes the
 * screen is a row at once. The others are shown to the rules in structure/, with what follows them.
 */
#include "engine/formats/csv/rows.h"

#include "engine/formats/infer/classify.h"
#include "engine/formats/structure/label.h"

#include <string.h>

bool csv_rows_start(CsvRows *rows, Buffer *memory, const CsvSplitter *splitter, CsvPart *part,
                    int max_rows, GError **error)
{
    /* A row may have trailing separators up to the limit on columns. */
    size_t fields = splitter->rows.request->part_size / 4 + TABLE_MAX_COLUMNS;
    size_t records = (size_t)MIN(max_rows, ROW_GROUP_MAX_ROWS);
    size_t size = records * (sizeof(CsvRow) + sizeof(Cell)) +
                  (fields + INDEX_SLACK + records + INDEX_SLACK) * sizeof(uint32_t);
    if (!buffer_reserve(memory, size, error))
        return false;
    *rows = (CsvRows){.source = splitter->source,
                      .dialect = splitter->dialect,
                      .splitter = splitter,
                      .part = part,
                      .bytes = part->bytes,
                      .rows = (CsvRow *)memory->bytes};
    rows->gathered.cells = (Cell *)(rows->rows + records);
    rows->index = (CsvIndex){.record_starts = (uint32_t *)(rows->gathered.cells + records),
                             .field_capacity = (uint32_t)fields,
                             .record_capacity = (uint32_t)records};
    rows->index.field_ends = rows->index.record_starts + records + INDEX_SLACK;
    rows->index.field_ends[0] = UINT32_MAX;
    rows->index.record_starts[0] = 0;
    return true;
}

static uint32_t row_group_length(const CsvRows *rows)
{
    return csv_record_offset(&rows->index, rows->index.record_count);
}

bool csv_rows_remain(const CsvRows *rows)
{
    return rows->bytes + row_group_length(rows) < rows->part->bytes + rows->part->length;
}

/* Counts from the last place asked for, which is mostly close by. */
int64_t csv_rows_line(CsvRows *rows, uint32_t place)
{
    size_t wanted = (size_t)(rows->bytes - rows->part->bytes) + place;
    size_t from = MIN(wanted, rows->counted), to = MAX(wanted, rows->counted);
    Text between = {rows->part->bytes + from, (int64_t)(to - from)};
    int64_t lines = csv_scan_extent(&rows->dialect->syntax, between).all_lines;
    rows->counted_lines += wanted < rows->counted ? -lines : lines;
    rows->counted = wanted;
    return rows->part->line + rows->counted_lines;
}

static void count_line(CsvRows *rows, LineCount *lines, uint32_t place)
{
    if (lines->count++ == 0)
        lines->line = csv_rows_line(rows, place);
}

void csv_rows_count_quirk(CsvRows *rows, Quirk quirk, uint32_t place)
{
    count_line(rows, &rows->oddities.quirks[quirk], place);
}

static RawRow raw_row_at(const CsvRows *rows, CsvRow row, Text *cells, uint32_t room)
{
    uint32_t count = MIN(row.fields, room);
    for (uint32_t field = 0; field < count; field++)
        cells[field] = csv_bare_field(&rows->index, rows->bytes, row.first_field + field);
    return raw_row_of(cells, (int)count, 0, false);
}

RawRow csv_rows_raw(const CsvRows *rows, int row, Text *cells)
{
    return raw_row_at(rows, rows->rows[row], cells, (uint32_t)rows->dialect->shape.width);
}

static inline bool has_no_value(const CsvRows *rows, uint32_t begin, uint32_t end)
{
    char delimiter = rows->dialect->syntax.delimiter;
    while (begin < end && (is_blank_byte(rows->bytes[begin]) || rows->bytes[begin] == delimiter))
        begin++;
    return begin >= end;
}

static bool is_empty_quotes(Text text)
{
    return text.length == 2 && memcmp(text.bytes, "\"\"", 2) == 0;
}

static Text trimmed_field(const CsvRows *rows, CsvRow row, uint32_t field)
{
    return trim_spaces(csv_field(&rows->index, rows->bytes, row.first_field + field));
}

static bool has_extra_values(const CsvRows *rows, CsvRow row)
{
    for (uint32_t field = (uint32_t)rows->dialect->shape.width; field < row.fields; field++) {
        Text text = trimmed_field(rows, row, field);
        if (text.length && !is_empty_quotes(text))
            return true;
    }
    return false;
}

static bool has_only_empty_quotes(const CsvRows *rows, CsvRow row)
{
    for (uint32_t field = 0; field < MIN(row.fields, (uint32_t)rows->dialect->shape.width);
         field++) {
        if (!is_empty_quotes(trimmed_field(rows, row, field)))
            return false;
    }
    return true;
}

static bool fail_too_many(CsvRows *rows, CsvRow row, GError **error)
{
    const CsvDialect *dialect = rows->dialect;
    uint32_t begin = rows->index.field_ends[row.first_field] + 1;
    uint32_t end = rows->index.field_ends[row.first_field + row.fields];
    int64_t line = csv_rows_line(rows, begin);
    source_fail(rows->source, line, error,
                "the row has %u fields, but the table has %d column%s: %s", row.fields,
                dialect->shape.width, dialect->shape.width == 1 ? "" : "s",
                excerpt_of(trim_spaces((Text){rows->bytes + begin, end - begin})).text);
    Text cells[COLUMN_SET_SIZE];
    RawRow raw = raw_row_at(rows, row, cells, COLUMN_SET_SIZE);
    bool is_first = line == dialect->first_line;
    if (is_first && total_label_of(&raw, dialect->shape.typed) > LABEL_BLANK)
        return add_setting_hint(error, rows->source->table, "if it is a total, set totals = drop");
    g_autofree char *advice = g_strdup_printf(
        "put quotes around a value that holds a %s; %sif that is not the separator, or line "
        "%" G_GINT64_FORMAT " does not start the table, set delimiter or skip",
        csv_delimiter_name(dialect->syntax.delimiter).text,
        is_first ? "if each row starts with a name, set row_names = yes; "
                 : "if the table has ended, set footer or last_line; ",
        dialect->omissions.start_line);
    return add_setting_hint(error, rows->source->table, advice);
}

Text csv_rows_after(const CsvRows *rows, CsvRow row)
{
    const CsvPart *part = rows->part;
    const char *next = rows->bytes + rows->index.field_ends[row.first_field + row.fields] + 1;
    return (Text){next, MIN(part->bytes + part->length + part->lookahead - next,
                            (int64_t)rows->splitter->tail_size - CSV_LOOKAHEAD)};
}

/* A record and those after it, with lines that count from its own. */
static CsvRecords *look_ahead(const CsvRows *rows, CsvRow row, int most)
{
    Text after = csv_rows_after(rows, row);
    const char *begin = rows->bytes + csv_row_begin(rows, row);
    return csv_records_read(&rows->dialect->syntax,
                            (Text){begin, after.bytes + after.length - begin}, 0, most);
}

/* The role of the first of `most` records from `row` on that is not blank. Fails for a second
 * table. */
static bool find_role_ahead(CsvRows *rows, CsvRow row, int most, RowRole *role, GError **error)
{
    g_autoptr(CsvRecords) ahead = look_ahead(rows, row, most);
    *role = ahead->count ? body_row_role(&rows->dialect->shape, rows->source->settings, ahead->rows,
                                         ahead->count)
                         : ROLE_DATA;
    if (*role != ROLE_SECOND_TABLE)
        return true;
    ahead->rows->line += csv_rows_line(rows, csv_row_begin(rows, row));
    return body_fail_second_table(rows->source, ahead->rows, error);
}

bool csv_rows_check_header(CsvRows *rows, CsvRow row, GError **error)
{
    enum { HEADER_RULE_AND_ROW = 3 };
    RowRole role;
    return find_role_ahead(rows, row, HEADER_RULE_AND_ROW, &role, error);
}

/* Also true at the end of the file, where the padding is NUL. */
static bool is_blank_line(const CsvRows *rows, uint32_t begin)
{
    const char *at = rows->bytes + begin;
    while (*at == ' ' || *at == rows->dialect->syntax.delimiter)
        at++;
    return *at == '\n' || *at == '\r' || *at == '\0';
}

/* A blank record may part two tables. In a table of one column it is a NULL. */
static bool add_blank(CsvRows *rows, CsvRow row, uint32_t begin, uint32_t end, GError **error)
{
    const TableShape *shape = &rows->dialect->shape;
    rows->regular = false;
    if (shape->width == 1 && rows->bytes + begin < rows->part->bytes + rows->part->values_end) {
        rows->rows[rows->count++] = (CsvRow){row.first_field, 0};
        return true;
    }
    rows->oddities.quirks[QUIRK_BLANK_LINE].count++;
    if (shape->width == 1 || shape->double_spaced || is_blank_line(rows, end + 1))
        return true;
    g_autoptr(CsvRecords) next = look_ahead(rows, row, 2);
    RowRole role;
    return next->count == 0 || !body_rows_needed(shape, next->rows) ||
           find_role_ahead(rows, row, 2 * BODY_LOOKAHEAD, &role, error);
}

/* Sets `*is_data` unless the record is accounted for here. */
static bool examine(CsvRows *rows, CsvRow row, uint32_t begin, uint32_t end, bool *is_data,
                    GError **error)
{
    const TableShape *shape = &rows->dialect->shape;
    g_autofree Text *cells = g_new(Text, row.fields);
    RawRow raw = raw_row_at(rows, row, cells, row.fields);
    if (raw.filled == 0) { /* "" is the empty string, but stands for nothing in a typed column */
        *is_data = shape->width == 1 || !has_only_empty_quotes(rows, row) ||
                   (!shape->typed && raw.count >= shape->width);
        return *is_data || add_blank(rows, row, begin, end, error);
    }
    RowRole role = body_row_role(shape, rows->source->settings, &raw, 1);
    if ((role == ROLE_SECOND_TABLE || (role == ROLE_DATA && body_rows_needed(shape, &raw))) &&
        !find_role_ahead(rows, row, 2 * BODY_LOOKAHEAD, &role, error))
        return false;
    *is_data = role == ROLE_DATA;
    if (!*is_data) {
        rows->regular = false;
        count_line(rows, &rows->oddities.roles[role], begin);
    }
    return true;
}

/* For a record that the screen has stopped, or that is not as wide as the table. */
static G_GNUC_NO_INLINE bool add_unusual(CsvRows *rows, CsvRow row, GError **error)
{
    const CsvDialect *dialect = rows->dialect;
    uint32_t begin = rows->index.field_ends[row.first_field] + 1;
    uint32_t end = rows->index.field_ends[row.first_field + row.fields];
    uint32_t width = (uint32_t)dialect->shape.width;
    if (has_no_value(rows, begin, end))
        return add_blank(rows, row, begin, end, error);
    const LineScreen *screen = &rows->splitter->screen;
    bool may_be_prose = row.fields < width && (row.fields == 1 || dialect->shape.title_rows);
    bool is_data = true;
    if ((may_be_prose ||
         (line_screen_stops(screen, csv_field(&rows->index, rows->bytes, row.first_field)) &&
          line_screen_suspects(screen, (Text){rows->bytes + begin, end - begin}))) &&
        !examine(rows, row, begin, end, &is_data, error))
        return false;
    if (!is_data)
        return true;
    rows->regular &= row.fields == width;
    if (row.fields < width)
        csv_rows_count_quirk(rows, QUIRK_SHORT_ROW, begin);
    else if (row.fields > width && has_extra_values(rows, row))
        return fail_too_many(rows, row, error);
    else if (row.fields > width && !dialect->trailing_separator)
        csv_rows_count_quirk(rows, QUIRK_EMPTY_EXTRA, begin);
    rows->rows[rows->count++] = row;
    return true;
}

static bool add_records(CsvRows *rows, GError **error)
{
    const CsvIndex index = rows->index;
    const uint32_t *starts = index.record_starts;
    const LineScreen *screen = &rows->splitter->screen;
    const char *bytes = rows->bytes;
    uint32_t width = (uint32_t)rows->dialect->shape.width;
    int count = 0; /* a copy that can stay in a register */
    for (const uint32_t *last = starts + index.record_count; starts < last; starts++) {
        CsvRow row = {starts[0], starts[1] - starts[0]};
        if (row.fields == width &&
            !line_screen_stops(screen, csv_field(&index, bytes, row.first_field))) {
            rows->rows[count++] = row;
            continue;
        }
        rows->count = count;
        if (!add_unusual(rows, row, error))
            return false;
        count = rows->count;
    }
    rows->count = count;
    return true;
}

bool csv_rows_next(CsvRows *rows, GError **error)
{
    const CsvDialect *dialect = rows->dialect;
    CsvIndex *index = &rows->index;
    rows->bytes += row_group_length(rows);
    size_t done = (size_t)(rows->bytes - rows->part->bytes);
    rows->offset = rows->part->offset + (int64_t)done;
    rows->count = 0;
    rows->regular = true;
    rows->gathered.columns = 0;
    rows->oddities = (Oddities){0};
    csv_scan_fields(&dialect->syntax, (Text){rows->bytes, (int64_t)(rows->part->length - done)},
                    index);
    if (index->record_count == 0)
        return source_fail(rows->source, csv_rows_line(rows, 0), error,
                           "the row has more fields than the limit of %d", TABLE_MAX_COLUMNS);
    if (index->beyond_ascii &&
        !source_check_encoding(rows->source, (Text){rows->bytes, row_group_length(rows)},
                               csv_rows_line(rows, 0), error))
        return false;
    return add_records(rows, error);
}

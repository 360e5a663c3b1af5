/* Implements the Reader interface for JSON. The columns are first taken from a sample; keys.h says
 * what happens if later rows have more. */
#include "engine/formats/json/json_reader.h"

#include "engine/formats/json/columns.h"
#include "engine/formats/reader/ranges.h"

/* What is cached with the rows. */
typedef struct {
    JsonLayout layout;
    TextPosition end;
} JsonFindings;

typedef struct {
    const SourceFile *source;
    JsonLayout layout;
    RowSplitter splitter;
    KeyTable *keys;
    TextColumns *columns;
    int column_count;
    atomic_bool has_rows;
} JsonFile;

static RowSurvey survey_part(void *layout, const RowPart *fetched)
{
    return json_layout_survey(layout, fetched);
}

static size_t find_cut(void *layout, const RowPart *text, RowSurvey survey)
{
    return json_layout_cut(layout, text, survey);
}

static JsonFile *json_file_new(const SourceFile *source, ByteSource *bytes)
{
    JsonFile *json = g_new0(JsonFile, 1);
    json->source = source;
    json->splitter = (RowSplitter){.source = source,
                                   .input = bytes,
                                   .find_cut = find_cut,
                                   .survey = survey_part,
                                   .context = &json->layout};
    return json;
}

/* Faults are left for the real read, which knows which is the first. */
static void sample_names(const JsonFile *json, RowPart *sample, GPtrArray *names)
{
    if (!sample->is_last || json->source->has_writer) {
        sample->length = json_layout_cut(&json->layout, sample, (RowSurvey){0});
        sample->bytes[sample->length] = '\0';
    }
    g_autoptr(KeyTable) table = key_table_new(json->source, NULL);
    PartKeys keys;
    part_keys_start(&keys, table, NULL);
    JsonRows rows = {
        .source = json->source, .layout = &json->layout, .part = sample, .keys = &keys};
    if (json_rows_start(&rows, NULL))
        json_rows_fill(&rows, NULL);
    json_rows_end(&rows);
    if (part_keys_end(&keys, NULL))
        key_table_list(table, names);
}

static OpenFile *open_json(const SourceFile *source, ByteSource *bytes, GPtrArray *names,
                           GError **error)
{
    g_autofree JsonFile *json = json_file_new(source, bytes);
    RowPart sample;
    g_autofree char *block = row_sample_read(bytes, &sample, error);
    if (!block || !json_layout_find(source, &sample, byte_source_job(bytes), &json->layout, error))
        return NULL;
    sample_names(json, &sample, names);
    return (OpenFile *)g_steal_pointer(&json);
}

static OpenFile *resume_json(const SourceFile *source, ByteSource *bytes, const FileInfo *earlier,
                             GError **error G_GNUC_UNUSED)
{
    JsonFindings findings;
    memcpy(&findings, earlier->findings, sizeof findings);
    JsonFile *json = json_file_new(source, bytes);
    json->layout = findings.layout;
    json->splitter.position = findings.end;
    return (OpenFile *)json;
}

static bool start_json(OpenFile *file, const GPtrArray *names, const ReadRequest *request,
                       GError **error)
{
    JsonFile *json = (JsonFile *)file;
    json->splitter.request = request;
    row_splitter_start(&json->splitter);
    json->column_count = (int)names->len;
    json->keys = key_table_new(json->source, names);
    key_table_narrow(json->keys, request->named);
    json->columns = text_columns_new(json->source, names, request->columns, error);
    return json->columns;
}

static int64_t count_json_parts(OpenFile *file)
{
    return row_splitter_count(&((JsonFile *)file)->splitter);
}

static bool read_row_groups(JsonRows *rows, JsonColumns *columns, GError **error)
{
    while (!rows->ended) {
        uint32_t begin = (uint32_t)(rows->at - rows->bytes);
        if (!job_continues(columns->request->job, error) || !json_rows_fill(rows, error) ||
            (rows->grid && rows->grid->rows && !json_columns_emit(columns, begin, error)))
            return false;
        if (rows->grid)
            rows->grid->rows = 0;
    }
    return true;
}

static bool read_rows(JsonFile *json, const RowPart *part, ReadBuffers *buffers,
                      const RowGroupSink *sink, GError **error)
{
    const ReadRequest *request = json->splitter.request;
    CellGrid grid;
    if (!cell_grid_start(&grid, &buffers->index, request, json->column_count, error))
        return false;
    grid.requests = request->columns;
    bool keys_only = json->column_count == 0 || key_table_has_late(json->keys);
    PartKeys keys;
    JsonRows rows = {.source = json->source,
                     .layout = &json->layout,
                     .part = part,
                     .keys = &keys,
                     .grid = keys_only ? NULL : &grid};
    JsonColumns columns = {.rows = &rows,
                           .request = request,
                           .columns = json->columns,
                           .buffers = buffers,
                           .sink = sink};
    part_keys_start(&keys, json->keys, rows.grid);
    bool done = json_rows_start(&rows, error) && read_row_groups(&rows, &columns, error);
    if (rows.row_count)
        json->has_rows = true;
    json_columns_release(&columns);
    json_rows_end(&rows);
    return part_keys_end(&keys, done ? error : NULL) && done;
}

static bool read_json_part(OpenFile *file, ReadBuffers *buffers, const RowGroupSink *sink,
                           int64_t *offset, GError **error)
{
    JsonFile *json = (JsonFile *)file;
    RowPart part;
    bool done = row_splitter_next(&json->splitter, &buffers->part, &part, error);
    *offset = part.position.offset;
    if (!done || (part.length == 0 && !part.is_last))
        return done;
    return read_rows(json, &part, buffers, sink, error);
}

/* Rows with no keys at all still need a column, to be counted. */
static bool revise_json_names(const OpenFile *file, GPtrArray *names)
{
    const JsonFile *json = (const JsonFile *)file;
    if (!key_table_has_late(json->keys) && (json->column_count || !json->has_rows))
        return false;
    key_table_list(json->keys, names);
    if (names->len == 0)
        g_ptr_array_add(names, g_strdup("value"));
    return true;
}

static void get_json_info(const OpenFile *file, FileInfo *info)
{
    const JsonFile *json = (const JsonFile *)file;
    info->column_count = json->column_count;
    info->wrapper = json->layout.guess;
    info->resumable = json->layout.kind == LAYOUT_OBJECTS && json->column_count > 0 &&
                      json->splitter.ends_in_whole_line;
    JsonFindings findings = {json->layout, json->splitter.position};
    G_STATIC_ASSERT(sizeof findings <= sizeof info->findings);
    memcpy(info->findings, &findings, sizeof findings);
}

static void close_json(OpenFile *file)
{
    JsonFile *json = (JsonFile *)file;
    row_splitter_end(&json->splitter);
    g_clear_pointer(&json->keys, key_table_free);
    text_columns_free(json->columns);
    g_free(json);
}

static void describe_json(const SourceFile *source, const FileInfo *info, Notes *notes)
{
    static const char *const LAYOUTS[] = {
        [LAYOUT_OBJECTS] = "objects", [LAYOUT_ARRAY] = "array", [LAYOUT_WRAPPED] = "wrapped_array"};
    JsonFindings findings;
    memcpy(&findings, info->findings, sizeof findings);
    notes_set_property(notes, "layout", "%s", LAYOUTS[findings.layout.kind]);
    if (findings.layout.kind == LAYOUT_WRAPPED && source->settings->unwrap != CHOICE_YES)
        notes_add(notes, "wrapper", "to read the object as one row, set unwrap = no",
                  "%s:%" G_GINT64_FORMAT ": the rows are those of the one array of objects, and "
                  "the other keys around it are not read",
                  source->label, findings.layout.array.lines + 1);
}

/* Within a value, a comma would part the two braces. */
static int64_t find_json_cut(const SourceFile *source G_GNUC_UNUSED, const FileInfo *top,
                             Text window)
{
    JsonFindings findings;
    memcpy(&findings, top->findings, sizeof findings);
    for (int64_t at = 0; findings.layout.kind == LAYOUT_OBJECTS && at < window.length; at++) {
        const char *next = window.bytes + at;
        if (*next == '{' && next[-1] == '\n' && next[next[-2] == '\r' ? -3 : -2] == '}')
            return at;
    }
    return -1;
}

static void skip_json_to(FileInfo *top, int64_t offset)
{
    JsonFindings findings;
    memcpy(&findings, top->findings, sizeof findings);
    findings.end = (TextPosition){.offset = offset};
    memcpy(top->findings, &findings, sizeof findings);
}

static bool join_json(FileInfo *info, const FileInfo *next, int64_t *lines)
{
    JsonFindings findings, more;
    memcpy(&findings, info->findings, sizeof findings);
    memcpy(&more, next->findings, sizeof more);
    *lines = findings.end.lines;
    findings.end = (TextPosition){more.end.offset, *lines + more.end.lines};
    memcpy(info->findings, &findings, sizeof findings);
    return true;
}

const Reader json_reader = {
    .open = open_json,
    .resume = resume_json,
    .start = start_json,
    .count_parts = count_json_parts,
    .read_part = read_json_part,
    .revise_names = revise_json_names,
    .get_info = get_json_info,
    .close = close_json,
    .describe = describe_json,
    .ranges = &(const RangeReader){find_json_cut, skip_json_to, join_json},
    .has_separate_columns = true,
};

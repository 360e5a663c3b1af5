/* Implements the Reader interface for delimited text. A part is read one row group at a time, and a
 * row group one column at a time, while the part is still in the CPU's cache. */
#include "engine/formats/csv/csv_reader.h"

#include "engine/formats/csv/ends.h"
#include "engine/formats/csv/findings.h"
#include "engine/formats/csv/ranges.h"
#include "engine/formats/csv/watch.h"
#include "engine/formats/reader/text_columns.h"

#include <string.h>

typedef struct {
    const SourceFile *source;
    ByteSource *bytes;
    const ReadRequest *request;
    TextColumns *columns;
    CsvSplitter splitter;
    CsvEnds ends;
    CsvWatch watch;
    bool is_adding_up; /* all rows are read, and the one part that is left checks the candidates */
    bool dialect_is_final;     /* its sample would be the same in a longer file */
    atomic_bool saw_backslash; /* before a quote, in a part that could not be read */
    pthread_mutex_t lock;      /* guards the rest, except the dialect, which is constant */
    int64_t candidates_end;    /* see csv_watch_rows */
    CsvFindings findings;
} CsvFile;

static CsvFile *csv_file_new(const SourceFile *source, ByteSource *bytes)
{
    CsvFile *csv = g_new0(CsvFile, 1);
    csv->source = source;
    csv->bytes = bytes;
    pthread_mutex_init(&csv->lock, NULL);
    return csv;
}

static OpenFile *open_csv(const SourceFile *source, ByteSource *bytes, GPtrArray *names,
                          GError **error)
{
    g_autofree CsvFile *csv = csv_file_new(source, bytes);
    if (!csv_dialect_find(source, bytes, &csv->findings.dialect, names, error))
        return NULL;
    csv->dialect_is_final = !byte_source_saw_end(bytes);
    return (OpenFile *)g_steal_pointer(&csv);
}

static OpenFile *resume_csv(const SourceFile *source, ByteSource *bytes, const FileInfo *earlier,
                            GError **error G_GNUC_UNUSED)
{
    CsvFile *csv = csv_file_new(source, bytes);
    memcpy(&csv->findings, earlier->findings, sizeof csv->findings);
    csv->dialect_is_final = csv->ends.is_resumed = true;
    return (OpenFile *)csv;
}

static bool start_csv(OpenFile *file, const GPtrArray *names, const ReadRequest *request,
                      GError **error)
{
    CsvFile *csv = (CsvFile *)file;
    csv->request = request;
    csv_splitter_start(&csv->splitter, csv->source, &csv->findings.dialect, csv->bytes, request);
    csv->splitter.rows.position = csv->findings.end;
    csv->columns = text_columns_new(csv->source, names, request->columns, error);
    csv->ends.splitter = &csv->splitter;
    csv->ends.job = request->job;
    csv_watch_init(&csv->watch, &csv->findings.dialect,
                   csv->source->settings->totals != TOTALS_KEEP && !csv->findings.labels_are_data);
    return csv->columns && csv_ends_check_first_row(&csv->ends, error);
}

static int64_t count_csv_parts(OpenFile *file)
{
    CsvFile *csv = (CsvFile *)file;
    csv->is_adding_up = csv->splitter.rows.ended && csv->candidates_end;
    if (csv->is_adding_up)
        return 1;
    return csv->findings.dialect.shape.width ? row_splitter_count(&csv->splitter.rows) : 0;
}

static int64_t line_of_cell(void *rows, uint32_t cell_begin)
{
    return csv_rows_line(rows, cell_begin);
}

static bool emit_row_group(CsvFile *csv, CsvRows *rows, ReadBuffers *buffers,
                           const RowGroupSink *sink, GError **error)
{
    const CellLocator locator = {rows->offset, line_of_cell, rows};
    for (int column = 0; column < csv_column_count(&csv->findings.dialect); column++) {
        Cells cells;
        if (csv->request->columns[column].summary &&
            (!csv_rows_column(rows, column, &cells, error) ||
             !text_columns_emit(csv->columns, column, cells, &locator, buffers, sink, error)))
            return false;
    }
    return sink->end_row_group(sink->context, rows->offset, rows->count, error);
}

static bool read_row_group(CsvFile *csv, CsvRows *rows, ReadBuffers *buffers,
                           const RowGroupSink *sink, GError **error)
{
    int64_t candidates_end = 0;
    if (!job_continues(csv->request->job, error) || !csv_rows_next(rows, error) ||
        !csv_watch_rows(&csv->watch, rows, &candidates_end, error))
        return false;
    if (rows->count && !emit_row_group(csv, rows, buffers, sink, error))
        return false;
    if (!candidates_end && memcmp(&rows->oddities, &(Oddities){0}, sizeof rows->oddities) == 0)
        return true;
    pthread_mutex_lock(&csv->lock);
    csv_findings_add(&csv->findings, &rows->oddities);
    csv->candidates_end = MAX(csv->candidates_end, candidates_end);
    pthread_mutex_unlock(&csv->lock);
    return true;
}

static bool read_rows(CsvFile *csv, CsvPart *part, ReadBuffers *buffers, const RowGroupSink *sink,
                      GError **error)
{
    CsvRows rows;
    bool read =
        csv_ends_trim(&csv->ends, part, error) &&
        csv_rows_start(&rows, &buffers->index, &csv->splitter, part, csv->request->max_rows, error);
    while (read && csv_rows_remain(&rows))
        read = read_row_group(csv, &rows, buffers, sink, error);
    return read;
}

static bool read_csv_part(OpenFile *file, ReadBuffers *buffers, const RowGroupSink *sink,
                          int64_t *offset, GError **error)
{
    CsvFile *csv = (CsvFile *)file;
    if (csv->is_adding_up) {
        *offset = csv->candidates_end;
        csv->candidates_end = 0;
        return csv_ends_check_body(&csv->ends, *offset, error);
    }
    CsvPart part = {.buffer = &buffers->part};
    bool read = csv_splitter_next(&csv->splitter, &part, error);
    *offset = part.offset;
    if (read && (part.length == 0 || read_rows(csv, &part, buffers, sink, error)))
        return true;
    if (part.length && memmem(part.bytes, part.length, "\\\"", 2))
        csv->saw_backslash = true;
    return false;
}

/* The first escaped quote may lie far below the sample that the syntax was found from. */
static bool csv_wants_second_try(const OpenFile *file)
{
    const CsvFile *csv = (const CsvFile *)file;
    return csv->saw_backslash && !csv->findings.dialect.syntax.backslashes &&
           csv->source->settings->escape == ESCAPE_FOUND && !csv->ends.is_resumed;
}

static void get_csv_info(const OpenFile *file, FileInfo *info)
{
    const CsvFile *csv = (const CsvFile *)file;
    CsvFindings findings = csv->findings;
    findings.end = csv->splitter.rows.position;
    findings.labels_are_data |= csv->ends.labels_are_data;
    for (int role = 0; role < ROLE_COUNT; role++)
        line_count_add(&findings.oddities.roles[role], csv->ends.rows[role]);
    info->column_count = csv_column_count(&findings.dialect);
    info->lacks_names = !findings.dialect.omissions.has_header;
    info->dialect = (unsigned char)findings.dialect.syntax.delimiter;
    info->convention = convention_of_separator(findings.dialect.syntax.delimiter);
    info->resumable = csv->dialect_is_final && csv->splitter.resumable && csv->ends.is_settled;
    G_STATIC_ASSERT(sizeof findings <= sizeof info->findings);
    memcpy(info->findings, &findings, sizeof findings);
}

static void close_csv(OpenFile *file)
{
    CsvFile *csv = (CsvFile *)file;
    csv_splitter_end(&csv->splitter);
    text_columns_free(csv->columns);
    g_free(csv);
}

static void describe_csv(const SourceFile *source, const FileInfo *info, Notes *notes)
{
    CsvFindings findings;
    memcpy(&findings, info->findings, sizeof findings);
    csv_findings_describe(&findings, source, notes);
}

const Reader csv_reader = {
    .open = open_csv,
    .resume = resume_csv,
    .start = start_csv,
    .count_parts = count_csv_parts,
    .read_part = read_csv_part,
    .wants_second_try = csv_wants_second_try,
    .get_info = get_csv_info,
    .close = close_csv,
    .describe = describe_csv,
    .ranges = &csv_ranges,
};

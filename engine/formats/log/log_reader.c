/* Implements the Reader interface for logs. The columns of logfmt are first taken from a sample;
 * keys.h says what happens if later lines have more. */
#include "engine/formats/log/log_reader.h"

#include "engine/formats/log/lines.h"
#include "engine/formats/log/logfmt.h"
#include "engine/formats/reader/text_columns.h"
#include "engine/formats/source/names.h"
#include "engine/types/print.h"

/* What is cached with the rows. */
typedef struct {
    TextPosition end;
    UnmatchedLines unmatched;
} LogFindings;

typedef struct {
    const SourceFile *source;
    LogSyntax syntax;
    LogPattern *pattern;
    RowSplitter splitter;
    KeyTable *keys;
    TextColumns *columns;
    int column_count;
    pthread_mutex_t lock; /* guards `unmatched` */
    UnmatchedLines unmatched;
} LogFile;

static LogMatcher *matcher_for(const LogFile *log)
{
    return log->pattern ? log_matcher_new(log->pattern) : NULL;
}

static size_t find_cut(void *context, const RowPart *text, RowSurvey survey G_GNUC_UNUSED)
{
    const LogFile *log = context;
    g_autoptr(LogMatcher) matcher = matcher_for(log);
    return log_find_cut(log->source, log->syntax, matcher, text);
}

static LogFile *log_file_new(const SourceFile *source, ByteSource *bytes, GError **error)
{
    const char *pattern = source->settings->pattern;
    g_autofree LogFile *log = g_new0(LogFile, 1);
    log->source = source;
    log->syntax = !pattern ? LOG_LINES : g_str_equal(pattern, "logfmt") ? LOG_LOGFMT : LOG_PATTERN;
    log->splitter =
        (RowSplitter){.source = source, .input = bytes, .find_cut = find_cut, .context = log};
    pthread_mutex_init(&log->lock, NULL);
    if (log->syntax == LOG_PATTERN && !(log->pattern = log_pattern_new(source, pattern, error)))
        return NULL;
    return g_steal_pointer(&log);
}

static void close_log(OpenFile *file)
{
    LogFile *log = (LogFile *)file;
    row_splitter_end(&log->splitter);
    g_clear_pointer(&log->pattern, log_pattern_free);
    g_clear_pointer(&log->keys, key_table_free);
    text_columns_free(log->columns);
    g_free(log);
}

static void sample_line(PartKeys *keys, Text line, int64_t offset)
{
    if (!g_utf8_validate_len(line.bytes, (size_t)line.length, NULL) || !logfmt_matches(line))
        return;
    Cursor cursor = {line.bytes, line.bytes + line.length};
    for (LogfmtPair pair; logfmt_next(&cursor, &pair);) {
        Key *key = part_keys_look_up(keys, &keys->root, pair.key);
        if (!key)
            key = part_keys_add(keys, &keys->root, pair.key, offset + (pair.key.bytes - line.bytes),
                                NULL);
        if (key)
            key->is_leaf = key->has_value = true;
    }
}

/* Faults are left for the real read. */
static void sample_names(const SourceFile *source, const RowPart *sample, char line_end,
                         GPtrArray *names)
{
    g_autoptr(KeyTable) table = key_table_new(source, NULL);
    PartKeys keys;
    part_keys_start(&keys, table, NULL);
    const char *end = sample->bytes + sample->length;
    for (const char *at = sample->bytes, *feed; (feed = memchr(at, line_end, (size_t)(end - at)));
         at = feed + 1)
        sample_line(&keys, (Text){at, feed - at - (feed > at && feed[-1] == '\r')},
                    at - sample->bytes);
    if (part_keys_end(&keys, NULL))
        key_table_list(table, names);
}

static void add_line_column(GPtrArray *names)
{
    g_ptr_array_add(names, g_strdup(LINE_COLUMN));
    names_make_unique(names);
}

/* Stray bytes are allowed, but PowerShell writes logs in UTF-16, where no line would read right. */
static bool check_byte_order_mark(const SourceFile *source, const RowPart *sample, GError **error)
{
    bool has_mark = sample->length >= 2 && (memcmp(sample->bytes, "\xff\xfe", 2) == 0 ||
                                            memcmp(sample->bytes, "\xfe\xff", 2) == 0);
    return !has_mark ||
           source_check_encoding(source, (Text){sample->bytes, (int64_t)sample->length}, 1, error);
}

/* Whether the lines end with CR alone. In a log that has LF too, a CR redraws a progress bar. */
static bool has_only_returns(const RowPart *sample)
{
    size_t length = sample->length;
    if (length && sample->bytes[length - 1] == '\n') /* as an editor adds it */
        length -= 1 + (length > 1 && sample->bytes[length - 2] == '\r');
    return !memchr(sample->bytes, '\n', length) && memchr(sample->bytes, '\r', length);
}

static OpenFile *open_log(const SourceFile *source, ByteSource *bytes, GPtrArray *names,
                          GError **error)
{
    RowPart sample;
    g_autofree char *block = row_sample_read(bytes, &sample, error);
    if (!block || !check_byte_order_mark(source, &sample, error))
        return NULL;
    LogFile *log = log_file_new(source, bytes, error);
    if (!log)
        return NULL;
    log->splitter.returns_end_lines = has_only_returns(&sample);
    if (log->syntax == LOG_LINES)
        g_ptr_array_add(names, g_strdup("line"));
    else if (log->syntax == LOG_PATTERN)
        log_pattern_list(log->pattern, names);
    else
        sample_names(source, &sample, log->splitter.returns_end_lines ? '\r' : '\n', names);
    add_line_column(names);
    return (OpenFile *)log;
}

static OpenFile *resume_log(const SourceFile *source, ByteSource *bytes, const FileInfo *earlier,
                            GError **error)
{
    LogFindings findings;
    memcpy(&findings, earlier->findings, sizeof findings);
    LogFile *log = log_file_new(source, bytes, error);
    if (log) {
        log->splitter.position = findings.end;
        log->unmatched = findings.unmatched;
    }
    return (OpenFile *)log;
}

static bool start_log(OpenFile *file, const GPtrArray *names, const ReadRequest *request,
                      GError **error)
{
    LogFile *log = (LogFile *)file;
    log->splitter.request = request;
    row_splitter_start(&log->splitter);
    log->column_count = (int)names->len;
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    for (guint column = 0; column + 1 < names->len; column++)
        g_ptr_array_add(keys, names->pdata[column]);
    log->keys = key_table_new(log->source, keys);
    log->columns = text_columns_new(log->source, names, request->columns, error);
    return log->columns;
}

static int64_t count_log_parts(OpenFile *file)
{
    return row_splitter_count(&((LogFile *)file)->splitter);
}

/* They go through inference as text, like any other cells, so that type._line and folders that mix
 * formats need no case of their own. */
static bool emit_line_numbers(const LogFile *log, LogLines *lines, ReadBuffers *buffers,
                              const RowGroupSink *sink, GError **error)
{
    enum { MOST_DIGITS = 19 };
    CellGrid *grid = lines->grid;
    int column = log->column_count - 1;
    Cell *cells = cell_grid_column(grid, column);
    lines->text.length = CELL_PADDING;
    if (!buffer_reserve(&lines->text, (size_t)grid->rows * MOST_DIGITS + 2 * CELL_PADDING, error))
        return false;
    char *bytes = lines->text.bytes + CELL_PADDING, *out = bytes;
    for (int row = 0; row < grid->rows; row++) {
        char *end = decimal_print(log_lines_number(lines, row), 0, out);
        cells[row] = (Cell){(uint32_t)(out - bytes), (int32_t)(end - out)};
        out = end;
    }
    CellLocator locator = {log_lines_offset(lines), log_lines_locate, lines};
    return text_columns_emit(log->columns, column,
                             (Cells){bytes, cells, grid->rows, simd_best_level()}, &locator,
                             buffers, sink, error);
}

/* Nothing is guessed of a column that is text by nature, but its type may be declared. */
static void parse_column(const void *is_text, Cells cells, const ColumnRules *rules,
                         CandidateSet likely, ParseScratch *scratch, ParsedCells *parsed)
{
    bool keeps_text = *(const bool *)is_text && rules->declared.kind == TYPE_NULL;
    parse_cells(cells, keeps_text ? &(ColumnRules){0} : rules, likely, scratch, parsed);
    parsed->kinds = keeps_text && parsed->kinds ? KIND_STRING | KIND_NOT_JSON : parsed->kinds;
}

static bool emit_row_group(const LogFile *log, LogLines *lines, int64_t offset,
                           ReadBuffers *buffers, const RowGroupSink *sink, GError **error)
{
    const ColumnRequest *requests = log->splitter.request->columns;
    const CellLocator locator = {offset, log_lines_locate, lines};
    int last = log->column_count - 1;
    for (int column = 0; column < last; column++) {
        bool is_text =
            log->pattern ? log_pattern_is_text(log->pattern, column) : log->syntax == LOG_LINES;
        if (requests[column].summary &&
            !text_columns_emit_with(
                log->columns, column,
                cell_grid_cells(lines->grid, column, log_lines_bytes(lines), log->source->settings),
                (CellParser){parse_column, &is_text}, &locator, buffers, sink, error))
            return false;
    }
    return (!requests[last].summary || emit_line_numbers(log, lines, buffers, sink, error)) &&
           sink->end_row_group(sink->context, offset, lines->grid->rows, error);
}

static bool read_row_groups(const LogFile *log, LogLines *lines, ReadBuffers *buffers,
                            const RowGroupSink *sink, GError **error)
{
    while (lines->offset < lines->part->length) {
        int64_t offset = log_lines_offset(lines);
        if (!job_continues(log->splitter.request->job, error) || !log_lines_fill(lines, error) ||
            (lines->grid->rows && !key_table_has_late(log->keys) &&
             !emit_row_group(log, lines, offset, buffers, sink, error)))
            return false;
    }
    return true;
}

static void add_unmatched(LogFile *log, UnmatchedLines more)
{
    pthread_mutex_lock(&log->lock);
    UnmatchedLines *all = &log->unmatched;
    if (more.count && (!all->count || more.first_line < all->first_line))
        all->first_line = more.first_line;
    all->count += more.count;
    pthread_mutex_unlock(&log->lock);
}

static bool read_log_part(OpenFile *file, ReadBuffers *buffers, const RowGroupSink *sink,
                          int64_t *offset, GError **error)
{
    LogFile *log = (LogFile *)file;
    const ReadRequest *request = log->splitter.request;
    RowPart part;
    bool done = row_splitter_next(&log->splitter, &buffers->part, &part, error);
    *offset = part.position.offset;
    if (!done || part.length == 0)
        return done;
    CellGrid grid;
    if (!cell_grid_start(&grid, &buffers->index, request, log->column_count, error))
        return false;
    g_autoptr(LogMatcher) matcher = matcher_for(log);
    PartKeys keys;
    part_keys_start(&keys, log->keys, &grid);
    LogLines lines = {.source = log->source,
                      .syntax = log->syntax,
                      .matcher = matcher,
                      .keys = &keys,
                      .part = &part,
                      .grid = &grid,
                      .text.account = request->job->account,
                      .places.account = request->job->account};
    done = read_row_groups(log, &lines, buffers, sink, error);
    add_unmatched(log, lines.unmatched);
    log_lines_release(&lines);
    return part_keys_end(&keys, done ? error : NULL) && done;
}

static bool revise_log_names(const OpenFile *file, GPtrArray *names)
{
    const LogFile *log = (const LogFile *)file;
    if (!key_table_has_late(log->keys))
        return false;
    key_table_list(log->keys, names);
    add_line_column(names);
    return true;
}

static void get_log_info(const OpenFile *file, FileInfo *info)
{
    const LogFile *log = (const LogFile *)file;
    info->column_count = log->column_count;
    info->has_line_numbers = true;
    info->resumable = log->splitter.ends_in_whole_line && !log->splitter.returns_end_lines;
    LogFindings findings = {log->splitter.position, log->unmatched};
    G_STATIC_ASSERT(sizeof findings <= sizeof info->findings);
    memcpy(info->findings, &findings, sizeof findings);
}

static void describe_log(const SourceFile *source, const FileInfo *info, Notes *notes)
{
    LogFindings findings;
    memcpy(&findings, info->findings, sizeof findings);
    UnmatchedLines unmatched = findings.unmatched;
    if (source->settings->pattern)
        notes_add_to_property(notes, "unmatched_lines", unmatched.count);
    if (unmatched.count && source->settings->unmatched == UNMATCHED_SKIP)
        notes_add(notes, "unmatched", NULL,
                  "%s:%" G_GINT64_FORMAT ": the line does not match the pattern, and is skipped "
                  "(%" G_GINT64_FORMAT " in all)",
                  source->label, unmatched.first_line, unmatched.count);
}

const Reader log_reader = {
    .open = open_log,
    .resume = resume_log,
    .start = start_log,
    .count_parts = count_log_parts,
    .read_part = read_log_part,
    .revise_names = revise_log_names,
    .get_info = get_log_info,
    .close = close_log,
    .describe = describe_log,
};

/* Drives the CSV reader by itself, and writes down all that it finds. However the file is cut, and
 * whichever scanner runs, the digest must be the same. */
#pragma once

#include "engine/formats/csv/ends.h"
#include "engine/formats/csv/watch.h"
#include "engine/formats/infer/infer.h"

#include <sys/mman.h>
#include <unistd.h>

typedef struct {
    size_t part_size;
    int max_rows;
    SimdLevel simd;
} Cutting;

typedef struct {
    SourceFile source;
    CsvDialect dialect;
    GPtrArray *names;
    ColumnRules *rules;
    TypeSummary *summary;
    GPtrArray *cells; /* a GString for each column */
    int64_t quirks[QUIRK_COUNT];
    CsvWatch watch;
    int64_t candidates_end;
} Digest;

static inline int64_t digest_line(void *rows, uint32_t place)
{
    return csv_rows_line(rows, place);
}

static inline bool digest_row_group(Digest *digest, CsvRows *rows, ParseScratch *scratch,
                                    GError **error)
{
    if (!csv_rows_next(rows, error) ||
        !csv_watch_rows(&digest->watch, rows, &digest->candidates_end, error))
        return false;
    for (int column = 0; rows->count && column < csv_column_count(&digest->dialect); column++) {
        Cells cells;
        ParsedCells values;
        if (!csv_rows_column(rows, column, &cells, error))
            return false;
        parse_cells(cells, &digest->rules[column], CANDIDATES_ALL, scratch, &values);
        type_summary_add(&digest->summary[column], &values, cells,
                         &(CellLocator){rows->offset, digest_line, rows});
        for (int row = 0; row < cells.count; row++) {
            Text text = cells_text(cells, row);
            GString *out = digest->cells->pdata[column];
            g_string_append_len(out, text.bytes, MAX(text.length, 0));
            g_string_append_c(out, text.length < 0 ? '~' : '|');
        }
    }
    for (int quirk = 0; quirk < QUIRK_COUNT; quirk++)
        digest->quirks[quirk] += rows->oddities.quirks[quirk].count;
    return true;
}

static inline bool digest_rows(Digest *digest, ByteSource *input, MemAccount *account,
                               Cutting cutting, GError **error)
{
    enum { TAIL_BYTES = 48 }; /* so that a small file has cuts too */
    Buffer empty = {.account = account};
    CsvSplitter splitter;
    const ReadRequest request = {.part_size = cutting.part_size, .job = &(Job){.account = account}};
    csv_splitter_start(&splitter, &digest->source, &digest->dialect, input, &request);
    splitter.tail_size = TAIL_BYTES;
    CsvEnds ends = {.splitter = &splitter, .job = request.job};
    g_auto(Buffer) bytes = empty;
    g_auto(Buffer) index = empty;
    CsvRows rows;
    csv_watch_init(&digest->watch, &digest->dialect,
                   digest->source.settings->totals != TOTALS_KEEP);
    g_auto(Buffer) scratch = empty;
    bool read = buffer_reserve(&scratch, sizeof(ParseScratch), error) &&
                csv_ends_check_first_row(&ends, error);
    while (read && !splitter.rows.ended) {
        CsvPart part = {.buffer = &bytes};
        read = csv_splitter_next(&splitter, &part, error) &&
               (!part.length || csv_ends_trim(&ends, &part, error)) &&
               csv_rows_start(&rows, &index, &splitter, &part, cutting.max_rows, error);
        while (read && csv_rows_remain(&rows))
            read = digest_row_group(digest, &rows, (ParseScratch *)scratch.bytes, error);
    }
    read = read &&
           (!digest->candidates_end || csv_ends_check_body(&ends, digest->candidates_end, error));
    csv_splitter_end(&splitter);
    return read;
}

static inline bool digest_types(const Digest *digest, GString *out, GError **error)
{
    InferContext table = {"t", &digest->source.label, true};
    FileEvidence file = {.convention = convention_of_separator(digest->dialect.syntax.delimiter)};
    for (int column = 0; column < csv_column_count(&digest->dialect); column++)
        file_evidence_add(&file, &digest->summary[column]);
    for (int column = 0; column < csv_column_count(&digest->dialect); column++) {
        const char *name = digest->names->pdata[column];
        const GString *cells = digest->cells->pdata[column];
        const CitedValue *first_offending = digest->summary[column].first_offending;
        InferredType inferred;
        ColumnEvidence evidence = {0};
        column_evidence_add(&evidence, &digest->summary[column], &file, 0);
        bool reached =
            infer_type(&table, name, &evidence, &digest->rules[column], &inferred, error);
        g_assert_true(!inferred.note || g_utf8_validate(inferred.note, -1, NULL));
        inferred_type_clear(&inferred);
        if (!reached)
            return false;
        g_string_append_printf(out, "%s: reading %d, type %d(%d), lines %d %d\n", name,
                               inferred.candidate, inferred.type.kind, inferred.type.scale,
                               (int)first_offending[CANDIDATE_DAY_FIRST].line,
                               (int)first_offending[CANDIDATE_POINT].line);
        g_string_append_len(out, cells->str, (gssize)cells->len);
    }
    for (int quirk = 0; quirk < QUIRK_COUNT; quirk++)
        g_string_append_printf(out, "\n%d", (int)digest->quirks[quirk]);
    return true;
}

static inline void digest_free_string(void *string)
{
    g_string_free(string, true);
}

/* NULL if the file cannot be read. */
static inline GString *digest_file(Text content, const TableSettings *settings, MemAccount *account,
                                   Cutting cutting)
{
    int fd = memfd_create("t.csv", MFD_CLOEXEC);
    g_assert_cmpint(write(fd, content.bytes, (size_t)content.length), ==, content.length);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(digest_free_string);
    g_autoptr(GError) error = NULL;
    Digest digest = {
        {.path = path, .label = "t.csv", .table = "t", .settings = settings, .ending = ".csv"},
        .names = names,
        .cells = cells};
    g_autoptr(ByteSource) input = byte_source_open(&digest.source, account, &error);
    g_assert_no_error(error);
    close(fd);
    bool read = csv_dialect_find(&digest.source, input, &digest.dialect, names, &error);
    digest.dialect.syntax.simd = cutting.simd;
    g_autofree ColumnRules *rules = digest.rules = g_new(ColumnRules, names->len);
    g_autofree TypeSummary *summary = g_new0(TypeSummary, names->len);
    digest.summary = summary;
    for (guint column = 0; read && column < names->len; column++) {
        read = column_rules(&digest.source, names->pdata[column], &rules[column], &error);
        g_ptr_array_add(cells, g_string_new(NULL));
    }
    g_autoptr(GString) out = g_string_new(NULL);
    read = read && (!names->len || digest_rows(&digest, input, account, cutting, &error)) &&
           digest_types(&digest, out, &error);
    g_assert_true(read || g_utf8_validate(error->message, -1, NULL));
    return read ? g_steal_pointer(&out) : NULL;
}

/* Returns whether the file can be read. */
static inline bool digests_agree(Text content, const TableSettings *settings, MemAccount *account,
                                 Cutting cutting)
{
    Cutting whole = {1 << 16, ROW_GROUP_MAX_ROWS, simd_best_level()};
    g_autoptr(GString) expected = digest_file(content, settings, account, whole);
    g_autoptr(GString) got = digest_file(content, settings, account, cutting);
    g_assert_cmpint(got != NULL, ==, expected != NULL);
    if (got) {
        g_assert_cmpstr(got->str, ==, expected->str);
        g_assert_true(g_string_equal(got, expected));
    }
    return got;
}

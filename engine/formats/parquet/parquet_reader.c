/* Implements the Reader interface, with deferred decoding. A part is a row group of the file. It is
 * cut into slices, and each column of each slice goes to the store as bounds and a reference.
 *
 * It reads few pages, and only for the planner: small dictionaries of text, since a column's
 * dictionary must be known in advance, and the top of each integer column that may be a key. */
#include "engine/formats/parquet/parquet_reader.h"

#include "engine/formats/parquet/fetch.h"
#include "engine/formats/parquet/statistics.h"

#include <inttypes.h>
#include <pthread.h>

enum {
    /* A file may have this many values, and so many more for each of its bytes. */
    FREE_VALUES = 1 << 30,
    VALUES_PER_BYTE = 10000,
    /* A column's dictionaries are read if they take a byte a row, or this much in all. */
    FREE_DICTIONARY_BYTES = 512 << 10,
    CODED_TEXT_BYTES = 16, /* a guess, for a value whose dictionary has not been read */
};

typedef struct {
    int64_t row_groups;
} ParquetFindings;

typedef struct {
    ParquetFile file;
    Footer footer;
    ParquetSchema schema;
    const ReadRequest *request;
    size_t charged;
    _Atomic int64_t next_part;
    float *distinct_shares; /* by column: distinct values for each row, or 0 if that is unknown */
    atomic_bool *is_plain;  /* by column: some row group has no dictionary for it */
    pthread_mutex_t lock;   /* guards the type summaries */
} OpenParquet;

static int count_columns(const OpenParquet *parquet)
{
    return parquet->schema.columns ? (int)parquet->schema.columns->len : 0;
}

static const LayoutNode *column_root(const OpenParquet *parquet, int column)
{
    const ParquetSchema *schema = &parquet->schema;
    return &g_array_index(schema->nodes, LayoutNode, g_array_index(schema->columns, int, column));
}

static void close_parquet(OpenFile *file)
{
    OpenParquet *parquet = (OpenParquet *)file;
    if (parquet->charged)
        mem_uncharge(parquet->request->job->account, parquet->charged);
    parquet_file_close(&parquet->file);
    footer_clear(&parquet->footer);
    schema_clear(&parquet->schema);
    g_free(parquet->distinct_shares);
    g_free(parquet->is_plain);
    g_free(parquet);
}

/* Runs of equal values cost a file next to nothing, but cost the table's index and any scan. */
static bool check_expansion(const OpenParquet *parquet, GError **error)
{
    Int128 values = (Int128)parquet->footer.rows * parquet->schema.leaf_count;
    return values <= FREE_VALUES + (Int128)parquet->file.size * VALUES_PER_BYTE ||
           error_set(error, ERROR_DATA,
                     "it claims %" PRId64 " rows, which is past the limit of %d values for each "
                     "byte of a file",
                     parquet->footer.rows, VALUES_PER_BYTE);
}

static OpenFile *open_parquet(const SourceFile *source, ByteSource *bytes G_GNUC_UNUSED,
                              GPtrArray *names, GError **error)
{
    OpenParquet *parquet = g_new0(OpenParquet, 1);
    pthread_mutex_init(&parquet->lock, NULL);
    if (parquet_file_open(&parquet->file, source, -1, error) &&
        (parquet->file.size == 0 ||
         (footer_read(&parquet->footer, &parquet->file, error) &&
          schema_build(&parquet->schema, &parquet->footer, names, error) &&
          check_expansion(parquet, error))))
        return (OpenFile *)parquet;
    parquet_file_blame(&parquet->file, "", error);
    close_parquet((OpenFile *)parquet);
    return NULL;
}

/* The share of the first values that differ from the one before; 0 if they cannot be had cheaply.
 */
static float sample_runs(PageSource *pages, const LayoutNode *leaf, const ChunkLocation *chunk)
{
    enum { MAX_PAGE_BYTES = 2 << 20 };
    PageHeader header;
    if (!page_read_header(pages, chunk, chunk->begin, &header, NULL) ||
        header.size > MAX_PAGE_BYTES)
        return 0;
    LeafCursor cursor;
    LeafBatch batch;
    cursor_init(&cursor, pages, leaf, chunk, (RowSlice){0});
    int count = cursor_read(&cursor, FETCH_BATCH_ROWS, &batch, NULL) ? batch.present : 0, runs = 1;
    for (int i = 1; i < count; i++)
        runs += batch.codes ? batch.codes[i] != batch.codes[i - 1]
                            : batch.values.values[i] != batch.values.values[i - 1];
    cursor_close(&cursor);
    return count ? (float)runs / (float)count : 0;
}

/* The planner takes an integer column to have as many distinct values as its range allows. That is
 * far too many for a sorted foreign key, which this finds by its runs. */
static bool sample_keys(OpenParquet *parquet, GError **error)
{
    enum { MIN_ROWS = 1 << 18, MAX_SAMPLES = 8 };
    if (parquet->footer.rows < MIN_ROWS || parquet->file.fd < 0 || count_columns(parquet) == 0)
        return true;
    int leaves = parquet->schema.leaf_count, samples = 0;
    PageSource pages = {.file = &parquet->file, .job = parquet->request->job};
    g_auto(Buffer) memory = {.account = pages.job->account};
    ChunkMetadata *chunks = buffer_extend(&memory, (size_t)leaves * sizeof *chunks, error);
    const RowGroupEntry *first = &g_array_index(parquet->footer.row_groups, RowGroupEntry, 0);
    bool listed = chunks && footer_chunks(&parquet->footer, first, chunks, leaves, NULL);
    for (int column = 0; listed && column < count_columns(parquet) && samples < MAX_SAMPLES;
         column++) {
        const LayoutNode *root = column_root(parquet, column);
        const ChunkMetadata *chunk = &chunks[root->first_leaf];
        if (root->kind != LAYOUT_SCALAR || root->scalar.kind != SCALAR_SIGNED ||
            chunk->distinct > 0)
            continue;
        parquet->distinct_shares[column] = sample_runs(&pages, root, &chunk->location);
        samples++;
    }
    return chunks;
}

static bool start_parquet(OpenFile *file, const GPtrArray *names G_GNUC_UNUSED,
                          const ReadRequest *request, GError **error)
{
    OpenParquet *parquet = (OpenParquet *)file;
    parquet->request = request;
    parquet->distinct_shares = g_new0(float, (size_t)count_columns(parquet));
    parquet->is_plain = g_new0(atomic_bool, (size_t)count_columns(parquet));
    request->job->work_done += (uint64_t)request->file_size;
    for (int column = 0; column < count_columns(parquet); column++) {
        if (request->columns[column].summary)
            type_summary_add_typed(
                request->columns[column].summary,
                (TypedColumn){.type = layout_type(column_root(parquet, column))});
    }
    if (parquet->footer.size && !mem_charge(request->job->account, parquet->footer.size, error))
        return parquet_file_blame(&parquet->file, "its footer", error);
    parquet->charged = parquet->footer.size;
    return sample_keys(parquet, error);
}

static int64_t count_parquet_parts(OpenFile *file)
{
    OpenParquet *parquet = (OpenParquet *)file;
    return count_columns(parquet) ? MAX(parquet->footer.row_groups->len - parquet->next_part, 0)
                                  : 0;
}

/* ---- One row group. */

typedef struct {
    OpenParquet *parquet;
    int number; /* from 0 */
    const RowGroupEntry *entry;
    ChunkMetadata *chunks; /* by leaf */
    RowSlice slice;
    PageSource pages;
    Buffer *reference;
    ScalarBuffers scratch;
} GroupTask;

/* Checks the chunks against the schema, and keeps of their statistics what can be trusted. */
static bool vet_chunks(GroupTask *task, GError **error)
{
    const OpenParquet *parquet = task->parquet;
    for (guint i = 0; i < parquet->schema.nodes->len; i++) {
        const LayoutNode *node = &g_array_index(parquet->schema.nodes, LayoutNode, i);
        if (node->kind != LAYOUT_SCALAR)
            continue;
        ChunkMetadata *chunk = &task->chunks[node->first_leaf];
        int64_t entries = chunk->location.entries, rows = task->entry->rows;
        if (chunk->type != node->scalar.physical)
            return fail_damaged(error, "its columns are not those of the schema");
        if (node->repeated ? entries < rows : entries != rows)
            return fail_row_count(error);
        if (parquet->file.source->settings->statistics == CHOICE_NO)
            statistics_drop(chunk);
        else
            statistics_keep_sound(&parquet->footer, node->first_leaf, &node->scalar, chunk);
    }
    return true;
}

/* About what the leaf's values will take in chunks. The sizes that the file states are capped, so
 * that no lie can make the slices absurdly many. */
static int64_t estimate_size(const ChunkMetadata *chunk)
{
    enum { MAX_RATIO = 1000 };
    int64_t most = (chunk->location.end - chunk->location.begin) * MAX_RATIO;
    int64_t entries = MIN(chunk->location.entries, INT64_C(1) << 40);
    if (chunk->type != PARQUET_BYTE_ARRAY && chunk->type != PARQUET_FIXED_BYTES)
        return entries * (int64_t)sizeof(int64_t);
    if (chunk->text_bytes >= 0)
        return MIN(chunk->text_bytes, most) + entries * (int64_t)sizeof(uint32_t);
    return CLAMP(chunk->unpacked_size, 0, most) +
           (chunk->coding == CODED_NONE ? 0 : entries * CODED_TEXT_BYTES);
}

static RowSlice cut_slices(const GroupTask *task)
{
    enum { MIN_ROWS = 16 };
    const ReadRequest *request = task->parquet->request;
    int64_t rows = task->entry->rows;
    double size = 1;
    for (int leaf = 0; leaf < task->parquet->schema.leaf_count; leaf++)
        size += (double)estimate_size(&task->chunks[leaf]);
    double fitting = MAX((double)rows * (double)request->deferred_size / size, MIN_ROWS);
    int64_t most = (int64_t)MIN(fitting, request->deferred_rows), count = (rows + most - 1) / most;
    return (RowSlice){rows, (int32_t)((rows + count - 1) / count), 0};
}

/* Where the footer does not say whether the writer gave up on its dictionary, the pages do. */
static bool all_pages_are_coded(GroupTask *task, const ChunkMetadata *chunk, int64_t offset)
{
    for (PageHeader header; chunk->coding != CODED_ALL && offset < chunk->location.end;
         offset = header.end) {
        if (!page_read_header(&task->pages, &chunk->location, offset, &header, NULL) ||
            (page_has_data(&header) && !encoding_is_dictionary(header.encoding)))
            return false;
    }
    return true;
}

/* Loads the cursor's dictionary, if it is small and has all the chunk's values. Any fault is left
 * for the query that reads the column to report. */
static bool load_dictionary(GroupTask *task, int column, LeafCursor *cursor)
{
    OpenParquet *parquet = task->parquet;
    const ChunkMetadata *chunk = &task->chunks[cursor->leaf->first_leaf];
    int64_t budget =
        MAX(task->entry->rows, FREE_DICTIONARY_BYTES / parquet->footer.row_groups->len);
    PageHeader header;
    bool loaded =
        !parquet->is_plain[column] && parquet->file.fd >= 0 && chunk->coding != CODED_NONE &&
        page_read_header(&task->pages, &chunk->location, chunk->location.begin, &header, NULL) &&
        header.size <= budget && all_pages_are_coded(task, chunk, header.end) &&
        cursor_load_dictionary(cursor, NULL);
    if (!loaded)
        parquet->is_plain[column] = true;
    return loaded;
}

/* Few writers state how many values are distinct, but a dictionary that has them all tells. */
static int64_t count_distinct(GroupTask *task, const LayoutNode *leaf)
{
    const ChunkMetadata *chunk = &task->chunks[leaf->first_leaf];
    PageHeader header;
    if (chunk->distinct > 0 || chunk->coding != CODED_ALL || task->parquet->file.fd < 0 ||
        scalar_type(&leaf->scalar).kind != TYPE_TEXT ||
        !page_read_header(&task->pages, &chunk->location, chunk->location.begin, &header, NULL))
        return chunk->distinct;
    return header.kind == PAGE_DICTIONARY ? header.entries : 0;
}

/* Returns the copy of the layout that is in the reference. */
static const LayoutNode *build_reference(GroupTask *task, const LayoutNode *root, GError **error)
{
    const LayoutNode *last = root + root->size - 1;
    size_t names_size = (size_t)(last->name_at + last->name_length - root->name_at);
    size_t nodes_size = (size_t)root->size * sizeof *root;
    task->reference->length = 0;
    ReferenceHead *head = buffer_extend(
        task->reference,
        sizeof *head + (size_t)root->leaf_count * sizeof(ChunkLocation) + nodes_size + names_size,
        error);
    if (!head)
        return NULL;
    *head = (ReferenceHead){task->parquet->file.size, task->slice, task->number + 1,
                            root->leaf_count,         root->size,  0};
    ChunkLocation *locations = (ChunkLocation *)(head + 1);
    LayoutNode *nodes = memcpy(locations + root->leaf_count, root, nodes_size);
    memcpy(nodes + root->size, task->parquet->schema.names->str + root->name_at, names_size);
    for (LayoutNode *node = nodes; node < nodes + root->size; node++) {
        if (node->kind != LAYOUT_SCALAR)
            continue;
        locations[node->first_leaf - root->first_leaf] = task->chunks[node->first_leaf].location;
        statistics_widen_lowest(&task->chunks[node->first_leaf], &node->scalar);
    }
    return nodes;
}

/* A count of NULLs says nothing of NaNs, which are NULL here. For a leaf in a list, it counts
 * entries and not rows. */
static void count_nulls(const GroupTask *task, const LayoutNode *root, int rows,
                        DeferredValues *deferred)
{
    bool is_scalar = root->kind == LAYOUT_SCALAR;
    int64_t all = task->entry->rows, nulls = is_scalar ? task->chunks[root->first_leaf].nulls : -1;
    if (is_scalar && root->scalar.kind == SCALAR_NULL)
        nulls = all;
    else if (root->defined == 0 && root->kind != LAYOUT_VARIANT) /* which has its own null */
        nulls = 0;
    deferred->nulls = nulls > 0 && nulls <= all ? (int)((Int128)nulls * rows / all) : 0;
    deferred->nulls_known =
        nulls == all || (nulls == 0 && !(is_scalar && root->scalar.kind == SCALAR_REAL));
}

static int count_whole_digits(Type type, Range range)
{
    int digits = 0;
    for (Int128 rest = MAX(range.max, -range.min); rest > 0; rest /= 10)
        digits++;
    return MAX(digits - type.scale, 0);
}

static void summarise(const GroupTask *task, int column, Type type, const DeferredValues *deferred)
{
    OpenParquet *parquet = task->parquet;
    bool has_digits = type.kind == TYPE_INTEGER || type.kind == TYPE_DECIMAL;
    TypedColumn typed = {type, has_digits ? count_whole_digits(type, deferred->range) : 0, true};
    pthread_mutex_lock(&parquet->lock);
    type_summary_add_typed(parquet->request->columns[column].summary, typed);
    pthread_mutex_unlock(&parquet->lock);
}

static bool emit_column(GroupTask *task, int column, int rows, const RowGroupSink *sink,
                        GError **error)
{
    const LayoutNode *root = build_reference(task, column_root(task->parquet, column), error);
    if (!root)
        return false;
    const ChunkMetadata *chunk = &task->chunks[root->first_leaf];
    DeferredValues deferred = {
        .reference = {task->reference->bytes, (int64_t)task->reference->length}};
    ColumnValues values = {.type = layout_type(root),
                           .rows = rows,
                           .valid_for = CANDIDATES_ALL,
                           .deferred = &deferred};
    count_nulls(task, root, rows, &deferred);
    if (deferred.nulls_known && deferred.nulls == rows)
        return sink->add_column(sink->context, column, &values, error);

    for (int leaf = 0; leaf < root->leaf_count; leaf++)
        deferred.text_bytes +=
            (int64_t)((Int128)estimate_size(&chunk[leaf]) * rows / task->entry->rows);
    deferred.text_bytes = MIN(deferred.text_bytes, (int64_t)task->parquet->request->deferred_size);
    LeafCursor cursor;
    cursor_init(&cursor, &task->pages, root, &chunk->location, task->slice);
    if (root->kind == LAYOUT_SCALAR) {
        statistics_find_bounds(chunk, &root->scalar, &task->scratch, &deferred);
        int64_t distinct = count_distinct(task, root);
        deferred.distinct = distinct > 0
                                ? (int)MIN(distinct, rows)
                                : (int)(task->parquet->distinct_shares[column] * (float)rows);
    }
    /* The first slice brings the dictionary for all. */
    if (root->kind == LAYOUT_SCALAR && values.type.kind == TYPE_TEXT) {
        deferred.coded = task->slice.index ? !task->parquet->is_plain[column]
                                           : load_dictionary(task, column, &cursor);
        values.cells = deferred.coded ? cursor.dictionary.cells : (Cells){0};
    }
    if (task->slice.index == 0)
        summarise(task, column, values.type, &deferred);
    bool added = sink->add_column(sink->context, column, &values, error);
    cursor_close(&cursor);
    return added;
}

static bool emit_slices(GroupTask *task, const RowGroupSink *sink, GError **error)
{
    const ReadRequest *request = task->parquet->request;
    RowSlice *slice = &task->slice;
    *slice = cut_slices(task);
    for (int64_t first = 0; first < slice->group_rows; first += slice->rows, slice->index++) {
        int rows = (int)MIN(slice->rows, slice->group_rows - first);
        for (int column = 0; column < count_columns(task->parquet); column++) {
            if (request->columns[column].summary && !emit_column(task, column, rows, sink, error))
                return false;
        }
        if (!job_continues(request->job, error) ||
            !sink->end_row_group(sink->context, task->entry->first_row + first, rows, error))
            return false;
    }
    return true;
}

static bool read_parquet_part(OpenFile *file, ReadBuffers *buffers, const RowGroupSink *sink,
                              int64_t *offset, GError **error)
{
    OpenParquet *parquet = (OpenParquet *)file;
    Job *job = parquet->request->job;
    int leaves = parquet->schema.leaf_count;
    *offset = parquet->next_part++;
    if (*offset >= parquet->footer.row_groups->len)
        return true;
    if (!buffer_reserve(&buffers->index, (size_t)leaves * sizeof(ChunkMetadata), error))
        return false;
    GroupTask task = {.parquet = parquet,
                      .number = (int)*offset,
                      .entry = &g_array_index(parquet->footer.row_groups, RowGroupEntry, *offset),
                      .chunks = (ChunkMetadata *)buffers->index.bytes,
                      .pages = {.file = &parquet->file, .job = job},
                      .reference = &buffers->values,
                      .scratch = {{.account = job->account}, {.account = job->account}}};
    bool read = footer_chunks(&parquet->footer, task.entry, task.chunks, leaves, error) &&
                vet_chunks(&task, error) && emit_slices(&task, sink, error);
    scalar_buffers_release(&task.scratch);
    buffers->values.length = 0;
    g_autofree char *place = read ? NULL : g_strdup_printf("row group %d", task.number + 1);
    return read || parquet_file_blame(&parquet->file, place, error);
}

static void get_parquet_info(const OpenFile *file, FileInfo *info)
{
    const OpenParquet *parquet = (const OpenParquet *)file;
    info->column_count = count_columns(parquet);
    ParquetFindings findings = {info->column_count ? parquet->footer.row_groups->len : 0};
    memcpy(info->findings, &findings, sizeof findings);
}

static void describe_parquet(const SourceFile *source G_GNUC_UNUSED, const FileInfo *info,
                             Notes *notes)
{
    ParquetFindings findings;
    memcpy(&findings, info->findings, sizeof findings);
    notes_add_to_property(notes, "row_groups", findings.row_groups);
}

const Reader parquet_reader = {
    .open = open_parquet,
    .start = start_parquet,
    .count_parts = count_parquet_parts,
    .read_part = read_parquet_part,
    .get_info = get_parquet_info,
    .close = close_parquet,
    .describe = describe_parquet,
    .deferred = &(const DeferredReader){parquet_fetch},
};

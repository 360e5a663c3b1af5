/* Builds one segment from a range of one source file.
 *
 * Each task has the file's reader read one part. The reader hands over row groups column by column;
 * each column is encoded as a block, and each row group's blocks are appended to the worker's
 * stripe. Tasks finish in any order, so the row groups are sorted at the end. Last, the
 * dictionaries of each column's blocks are merged, and the metadata is written. */
#include "engine/store/segment/load.h"

#include "engine/formats/reader/ranges.h"
#include "engine/formats/source/names.h"
#include "engine/formats/source/partition.h"
#include "engine/store/catalog/checksums.h"
#include "engine/store/segment/key_columns.h"
#include "engine/store/segment/merge.h"
#include "engine/store/segment/workers.h"

#include <pthread.h>
#include <stdlib.h>
#include <xxhash.h>

/* What a first try at a file leaves for a second. */
typedef struct {
    bool wanted;
    GPtrArray *names; /* see Reader.revise_names; empty if they were right */
} Retry;

typedef struct {
    const Loader *loader;
    const SegmentRequest *request;
    Retry *retry;
    const Reader *reader;
    SourceFile source_file; /* a patch is read as its base was, with or without a writer */
    ByteSource *bytes;
    OpenFile *source;
    ColumnRequest *columns;
    KeyColumns *keys; /* NULL if there are none */
    ReadRequest read_request;
    Stripes stripes;
    Segment segment;      /* its columns' sketches and flags are updated atomically */
    pthread_mutex_t lock; /* guards the segment's row groups, and the rest */
    GError *failure;      /* the one that is earliest in the file */
    int64_t failure_offset;
} Load;

/* The context of a RowGroupSink. */
typedef struct {
    Load *load;
    LoadWorker *worker;
    int stripe;
} PartTask;

/* Whether a column has so many distinct texts that its later blocks need not try a dictionary. The
 * margin is several times the sketch's error. */
static bool outgrew_dictionary(const SegmentColumn *column, const ColumnBlock *block)
{
    enum { FEW_ENTRIES = 256, MARGIN_PERCENT = 120 };
    if (block->kind != BLOCK_CODED || block->entries < FEW_ENTRIES)
        return block->kind == BLOCK_PLAIN;
    return sketch_estimate(&column->sketch) * 100 >
           (int64_t)DICTIONARY_MAX_ENTRIES * MARGIN_PERCENT;
}

/* The worker's row group. One is begun if there is none. */
static RowGroup *current_row_group(const PartTask *task, GError **error)
{
    LoadWorker *worker = task->worker;
    if (worker->row_group.length)
        return (RowGroup *)worker->row_group.bytes;
    size_t feeds_size = (size_t)segment_column_count(&task->load->segment) * sizeof(SketchFeed);
    if (!worker->feeds.length && !buffer_extend(&worker->feeds, feeds_size, error))
        return NULL;
    worker->encoder.out.length = 0;
    return buffer_extend(&worker->row_group, segment_row_group_size(&task->load->segment), error);
}

static bool add_column(void *context, int index, const ColumnValues *values, GError **error)
{
    const PartTask *task = context;
    RowGroup *row_group = current_row_group(task, error);
    if (!row_group)
        return false;
    SegmentColumn *column = segment_column(&task->load->segment, index);
    ColumnBlock *block = &row_group->blocks[index];
    bool coded = __atomic_load_n(&column->dictionary.kind, __ATOMIC_RELAXED) != BLOCK_PLAIN;
    SketchFeed *feed = (SketchFeed *)task->worker->feeds.bytes + index;
    feed->sketch = &column->sketch;
    if (!block_encode(&task->worker->encoder, values, coded, feed, block, error))
        return false;
    __atomic_fetch_or(&column->misread, CANDIDATES_ALL & ~values->valid_for, __ATOMIC_RELAXED);
    if (outgrew_dictionary(column, block))
        __atomic_store_n(&column->dictionary.kind, BLOCK_PLAIN, __ATOMIC_RELAXED);
    return true;
}

static bool end_row_group(void *context, int64_t offset, int rows, GError **error)
{
    const PartTask *task = context;
    Load *load = task->load;
    Segment *segment = &load->segment;
    if (load->keys &&
        !key_columns_emit(load->keys, rows, &(RowGroupSink){add_column, NULL, context}, error))
        return false;
    RowGroup *row_group = current_row_group(task, error);
    const Buffer *blocks = &task->worker->encoder.out;
    SegmentFile *file = &load->stripes.files[task->stripe];
    int64_t written_at =
        row_group ? segment_append(file, blocks->bytes, blocks->length, error) : -1;
    if (written_at < 0)
        return false;
    row_group->offset = offset;
    row_group->rows = rows;
    for (int column = 0; column < segment_column_count(segment); column++) {
        if (!load->columns[column].summary)
            row_group->blocks[column] =
                (ColumnBlock){.rows = (uint32_t)rows, .nulls = (uint32_t)rows};
        row_group->blocks[column].offset += written_at;
        row_group->blocks[column].file = task->stripe;
    }

    pthread_mutex_lock(&load->lock);
    bool added =
        buffer_append(&segment->row_groups, row_group, task->worker->row_group.length, error);
    segment->head.row_group_count += added;
    pthread_mutex_unlock(&load->lock);
    task->worker->row_group.length = 0;
    return added;
}

/* Tasks do not get their parts in the order of their indexes, so job_parallel cannot tell which
 * failure is the first in the file. That one is kept here. */
static bool part_task(void *context, int64_t index G_GNUC_UNUSED, int worker, GError **error)
{
    Load *load = context;
    PartTask task = {load, &load->loader->workers[worker], worker % load->stripes.count};
    const RowGroupSink sink = {add_column, end_row_group, &task};
    g_autoptr(GError) failure = NULL;
    int64_t offset = 0;
    task.worker->row_group.length = 0;
    bool done =
        load->reader->read_part(load->source, &task.worker->buffers, &sink, &offset, &failure);
    /* Give back the memory of a long row at once, since the next one may come to another worker. */
    if (task.worker->buffers.part.capacity > 2 * load->read_request.part_size)
        load_worker_release(task.worker);
    if (done)
        return true;
    g_propagate_error(error, g_error_copy(failure));
    pthread_mutex_lock(&load->lock);
    if (!load->failure || offset < load->failure_offset) {
        g_clear_error(&load->failure);
        load->failure = g_steal_pointer(&failure);
        load->failure_offset = offset;
    }
    pthread_mutex_unlock(&load->lock);
    return false;
}

static bool read_parts(Load *load, int worker, GError **error)
{
    for (int other = 0; other < job_workers(load->loader->job); other++) {
        if (worker == LOAD_ON_ALL_WORKERS || worker == other)
            load->loader->workers[other].feeds.length = 0;
    }
    for (int64_t parts; (parts = load->reader->count_parts(load->source));) {
        if (load_tasks_run(load->loader, worker, worker == LOAD_ON_ALL_WORKERS ? parts : 1,
                           part_task, load, error))
            continue;
        if (load->failure) {
            g_clear_error(error);
            g_propagate_error(error, g_steal_pointer(&load->failure));
        }
        return false;
    }
    return true;
}

static int compare_row_groups(const void *a, const void *b)
{
    int64_t left = ((const RowGroup *)a)->offset, right = ((const RowGroup *)b)->offset;
    return (left > right) - (left < right);
}

/* A resumed read cannot add columns, so its failure sends the store back to the top of the file. */
static bool check_names(Load *load, GError **error)
{
    if (!load->reader->revise_names ||
        !load->reader->revise_names(load->source, load->retry->names))
        return true;
    const SegmentRequest *request = load->request;
    bool changed = request->base || load->source_file.is_second_try;
    load->retry->wanted = !changed && !request->previous;
    return error_set(error, changed ? ERROR_SOURCE_CHANGED : ERROR_DATA, "%s has other columns now",
                     load->source_file.label);
}

static bool write_segment(Load *load, int worker, uint64_t key, GError **error)
{
    Segment *segment = &load->segment;
    if (!read_parts(load, worker, error) || !check_names(load, error))
        return false;
    const TableFile *file = load->request->file;
    /* Most of a deferred file is never read here, so its version stands in for its checksum. */
    const FileVersion *version = &file->version;
    segment->head.source_checksum = load->reader->deferred ? XXH3_64bits(version, sizeof *version)
                                                           : byte_source_checksum(load->bytes);
    load->reader->get_info(load->source, &segment->head.info);
    segment->head.info.column_count += segment->head.key_columns;
    segment->head.info.resumable &= source_is_verbatim(&file->source);
    if (file->source.settings->append_only &&
        !checksum_of_edges(file, segment->head.range.end, load->loader->job,
                           &segment->head.edges_checksum, error))
        return false;
    if (segment->head.row_group_count > 1) {
        qsort(segment->row_groups.bytes, (size_t)segment->head.row_group_count,
              segment_row_group_size(segment), compare_row_groups);
        /* Make room: merging dictionaries takes as much memory as reading did. */
        for (int other = 0; other < job_workers(load->loader->job); other++) {
            if (worker == LOAD_ON_ALL_WORKERS || worker == other)
                load_worker_release(&load->loader->workers[other]);
        }
    } else if (worker == LOAD_ON_ALL_WORKERS) {
        worker = 0; /* there is nothing to merge, so other workers are not worth waking */
    }
    stripes_describe(&load->stripes, &segment->head);
    return merge_dictionaries(load->loader, worker, segment, &load->stripes, error) &&
           segment_finish(load->stripes.files, key, segment, file, error);
}

static ByteRange range_of(const SegmentRequest *request)
{
    return (ByteRange){request->previous ? request->previous->head.range.end
                                         : request->file->range.begin,
                       request->base ? request->base->head.range.end : request->end};
}

/* A part that fits the CPU's cache is the fastest. A wide table needs larger ones, or its blocks
 * would be too small to be worth their metadata. */
static int64_t choose_part_size(const Loader *loader, int column_count)
{
    enum {
        MIN_PART_BYTES = 512 << 10,
        MAX_PART_BYTES = 16 << 20,
        BYTES_PER_COLUMN = 4 << 10,
        PARTS_IN_MEMORY_PER_WORKER = 32,
    };
    uint64_t affordable = loader->config->memory_limit / PARTS_IN_MEMORY_PER_WORKER /
                          (uint64_t)job_workers(loader->job);
    return (int64_t)CLAMP(MIN((uint64_t)column_count * BYTES_PER_COLUMN, affordable),
                          MIN_PART_BYTES, MAX_PART_BYTES);
}

/* Workers share a stripe only while it is so small that they wait for a few milliseconds in all. */
static int choose_stripe_count(const Loader *loader, const SegmentRequest *request, int worker)
{
    enum { SOURCE_BYTES_PER_STRIPE = 8 << 20 };
    if (worker != LOAD_ON_ALL_WORKERS || request->file->reader->deferred)
        return 1;
    ByteRange range = range_of(request);
    return (int)CLAMP((range.end - range.begin) / SOURCE_BYTES_PER_STRIPE, 1,
                      job_workers(loader->job));
}

size_t fragment_size_limit(const Config *config)
{
    enum { MIN_BYTES = 1 << 20, MAX_BYTES = 64 << 20, FRAGMENTS_IN_MEMORY_PER_WORKER = 8 };
    return CLAMP(config->memory_limit / FRAGMENTS_IN_MEMORY_PER_WORKER / (size_t)config->threads,
                 MIN_BYTES, MAX_BYTES);
}

static void copy_names(const Segment *segment, GPtrArray *names)
{
    g_ptr_array_set_size(names, 0);
    int own_count = segment_column_count(segment) - segment->head.key_columns;
    for (const char *name = segment->names.bytes; (int)names->len < own_count;
         name = segment_next_name(name))
        g_ptr_array_add(names, g_strdup(name));
}

/* For a file that is read from its top: an earlier read may know more columns than a sample shows.
 */
static OpenFile *open_at_top(Load *load, GPtrArray *names, GError **error)
{
    int64_t cut = load->request->file->range.begin;
    OpenFile *file =
        cut ? range_open(load->reader, &load->source_file, load->bytes, cut, names, error)
            : load->reader->open(&load->source_file, load->bytes, names, error);
    GPtrArray *revised = load->retry->names;
    if (load->reader->revise_names && load->request->base) {
        copy_names(load->request->base, names);
    } else if (revised->len) {
        g_ptr_array_set_size(names, 0);
        for (guint column = 0; column < revised->len; column++)
            g_ptr_array_add(names, g_strdup(revised->pdata[column]));
    }
    return file;
}

/* Opens the segment's range of the file, and adds the names of its own columns to `names`. */
static OpenFile *open_reader(Load *load, GPtrArray *names, GError **error)
{
    const SegmentRequest *request = load->request;
    const Segment *previous = request->previous, *base = request->base;
    SegmentHead *head = &load->segment.head;
    head->range = range_of(request);
    head->absorbed = request->absorbed;
    head->has_writer = base ? base->head.has_writer : request->file->source.has_writer;
    load->source_file.has_writer = head->has_writer;
    if (!(load->bytes = byte_source_open(&load->source_file, load->loader->job->account, error)))
        return NULL;
    byte_source_set_range(load->bytes, head->range);
    byte_source_set_job(load->bytes, load->loader->job);
    if (!previous)
        return open_at_top(load, names, error);

    g_auto(Segment) first = segment_new(load->loader->job->account);
    if (!segment_read_cached(load->loader, &(SegmentRequest){.file = request->file}, &first, NULL,
                             error))
        return NULL;
    copy_names(&first, names);
    return load->reader->resume(&load->source_file, load->bytes, &previous->head.info, error);
}

static bool start_reader(Load *load, GError **error)
{
    const SegmentRequest *request = load->request;
    const SourceFile *source = &request->file->source;
    Job *job = load->loader->job;
    Segment *segment = &load->segment;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    if (!(load->source = open_reader(load, names, error)))
        return false;
    int own_count = (int)names->len;
    segment->head.key_columns = partition_add_names(source, names);
    if (!buffer_extend(&segment->columns, names->len * sizeof(SegmentColumn), error))
        return false;
    int count = segment->head.info.column_count = (int)names->len;
    const Segment *earlier = request->base ? request->base : request->previous;
    if (earlier && count != segment_column_count(earlier))
        return error_set(error, ERROR_SOURCE_CHANGED, "%s has other columns now", source->label);
    segment->head.part_size =
        request->base ? request->base->head.part_size : choose_part_size(load->loader, count);

    load->columns = g_new0(ColumnRequest, names->len);
    for (int column = 0; column < count; column++) {
        const char *name = names->pdata[column];
        if (!buffer_append(&segment->names, name, strlen(name) + 1, error))
            return false;
        GHashTable *named = column < own_count ? load->loader->named : NULL;
        if (request->patch ? request->patch[column] != PATCH_NONE
                           : !named || names_have_column(named, name))
            load->columns[column] =
                (ColumnRequest){&segment_column(segment, column)->summary,
                                request->patch ? 1U << request->patch[column] : CANDIDATES_ALL};
    }
    if (count > own_count && !(load->keys = key_columns_new(source, names, own_count, load->columns,
                                                            job->account, error)))
        return false;
    g_ptr_array_set_size(names, own_count);
    const Config *config = load->loader->config;
    load->read_request =
        (ReadRequest){.columns = load->columns,
                      .file_size = segment->head.range.end - segment->head.range.begin,
                      .part_size = (size_t)segment->head.part_size,
                      .max_rows = MIN(config->fragment_rows, ROW_GROUP_MAX_ROWS),
                      .job = job,
                      /* A cut inside a page has both sides decompress it. */
                      .deferred_rows = 2 * config->fragment_rows,
                      .deferred_size = fragment_size_limit(config),
                      .named = load->loader->named};
    return load->reader->start(load->source, names, &load->read_request, error);
}

/* `retry->wanted` says whether this is a second try, and is then set to whether one is wanted. */
static bool try_build(const Loader *loader, const SegmentRequest *request, int worker, Retry *retry,
                      GError **error)
{
    const TableFile *file = request->file;
    Load load = {.loader = loader,
                 .request = request,
                 .retry = retry,
                 .reader = file->reader,
                 .source_file = file->source,
                 .lock = PTHREAD_MUTEX_INITIALIZER,
                 .segment = segment_new(loader->job->account)};
    load.source_file.is_second_try = retry->wanted;
    retry->wanted = false;
    if (!table_file_await(file, loader->job, error) ||
        !stripes_begin(&load.stripes, loader, choose_stripe_count(loader, request, worker), error))
        return false;
    uint64_t key = segment_key(loader, request);
    bool written = start_reader(&load, error) && write_segment(&load, worker, key, error);
    if (!written && load.source && load.reader->wants_second_try)
        retry->wanted = load.reader->wants_second_try(load.source);
    if (load.source)
        load.reader->close(load.source);
    g_clear_pointer(&load.bytes, byte_source_close);
    segment_release(&load.segment);
    g_clear_pointer(&load.keys, key_columns_free);
    g_free(load.columns);

    if (!written)
        table_file_only_grew(file, error);
    if (!written || !chain_check_built(loader, request, &load.segment.head, worker, error)) {
        stripes_abandon(&load.stripes, loader);
        return false;
    }
    loader->workers[worker == LOAD_ON_ALL_WORKERS ? 0 : worker].segments_built++;
    disk_cache_count_miss(loader->cache);
    if (request->absorbed)
        stripes_remove(loader, request);
    return stripes_publish(&load.stripes, loader, request, &load.segment.head, error);
}

bool segment_build(const Loader *loader, const SegmentRequest *request, int worker, GError **error)
{
    g_autoptr(GError) first = NULL, second = NULL;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    Retry retry = {.names = names};
    if (try_build(loader, request, worker, &retry, &first) ||
        (retry.wanted && error_is(first, ERROR_DATA) &&
         try_build(loader, request, worker, &retry, &second)))
        return true;
    g_propagate_error(error, second && (names->len || !error_is(second, ERROR_DATA))
                                 ? g_steal_pointer(&second)
                                 : g_steal_pointer(&first));
    return false;
}

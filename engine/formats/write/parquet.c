/* Parquet. Workers turn rows into batches of columns, and `append` collects those into a row group.
 *
 * Appends take turns, so encoding there would leave the other workers idle. A full row group is
 * instead sealed, and each worker that comes to format rows first helps to encode its columns. It
 * is written when the next is full. Waiting for that cannot deadlock: the waiter first takes all
 * the columns that are left, and a worker that has taken one waits for nothing. */
#include "engine/formats/parquet/footer_writer.h"
#include "engine/formats/source/names.h"
#include "engine/formats/write/parquet_batch.h"
#include "mem/grant.h"

#include <pthread.h>

enum {
    GROUP_ROWS = 120 << 10,
    GROUP_BYTES = 64 << 20,
    MIN_GROUP_BYTES = 256 << 10, /* however short memory is */
    COPIES_IN_MEMORY = 7, /* two row groups and one's chunks, with room to grow, and scratch */
};

typedef struct {
    Buffer batches;
    int64_t rows;
} PendingGroup;

typedef struct {
    GPtrArray *names;
    OutputLeaf *leaves;
    OutputSchema schema;
    Grant grant;
    PendingGroup open, sealed;
    ChunkSummary *summaries; /* of the sealed group's chunks */
    size_t *places;          /* of those in `chunks` */
    pthread_mutex_t lock;    /* guards the next four */
    int untaken, unfinished; /* columns of the sealed group */
    Buffer chunks;
    GError *failure;
    pthread_cond_t finished;
    Buffer footer_groups; /* the footer's entries for those that are written */
    int64_t size, rows, groups;
} ParquetWriter;

static bool start(Writer *writer, GError **error G_GNUC_UNUSED)
{
    size_t count = (size_t)writer->spec.column_count;
    Buffer empty = {.account = writer->job->account};
    ParquetWriter *parquet = writer->state = g_new(ParquetWriter, 1);
    *parquet = (ParquetWriter){.names = g_ptr_array_new_with_free_func(g_free),
                               .leaves = g_new(OutputLeaf, count),
                               .grant.account = writer->job->account,
                               .open.batches = empty,
                               .sealed.batches = empty,
                               .summaries = g_new(ChunkSummary, count),
                               .places = g_new(size_t, count),
                               .lock = PTHREAD_MUTEX_INITIALIZER,
                               .chunks = empty,
                               .finished = PTHREAD_COND_INITIALIZER,
                               .footer_groups = empty};
    parquet->schema = (OutputSchema){parquet->leaves, (int)count};
    for (size_t i = 0; i < count; i++)
        g_ptr_array_add(parquet->names, g_strdup(writer->spec.names[i]));
    names_make_unique(parquet->names);
    for (size_t i = 0; i < count; i++)
        parquet->leaves[i] = output_leaf(parquet->names->pdata[i], &writer->spec.fields[i].ptype);
    return true;
}

static void free_parquet(Writer *writer)
{
    ParquetWriter *parquet = writer->state;
    buffer_release(&parquet->open.batches);
    buffer_release(&parquet->sealed.batches);
    buffer_release(&parquet->chunks);
    buffer_release(&parquet->footer_groups);
    grant_shrink(&parquet->grant, 0);
    g_clear_error(&parquet->failure);
    g_ptr_array_unref(parquet->names);
    g_free(parquet->leaves);
    g_free(parquet->summaries);
    g_free(parquet->places);
    g_free(parquet);
}

static Text text_of(const Buffer *buffer)
{
    return (Text){buffer->bytes, (int64_t)buffer->length};
}

/* Grows the buffer by doubling, since each size that it passes through takes fresh memory. */
static bool collect(Buffer *buffer, const void *bytes, size_t size, GError **error)
{
    if (buffer->length + size > buffer->capacity)
        buffer_reserve(buffer, 2 * buffer->capacity, NULL);
    return buffer_append(buffer, bytes, size, error);
}

static bool encode_column(const Writer *writer, int column, Buffer *chunk, GError **error)
{
    const ParquetWriter *parquet = writer->state;
    g_auto(Buffer) levels = {.account = chunk->account};
    g_auto(Buffer) values = {.account = chunk->account};
    return job_continues(writer->job, error) &&
           column_batches_gather(&parquet->sealed.batches, 2 * column, &levels, error) &&
           column_batches_gather(&parquet->sealed.batches, 2 * column + 1, &values, error) &&
           chunk_write(&parquet->leaves[column], text_of(&levels), text_of(&values), chunk,
                       &parquet->summaries[column], error);
}

/* Encodes columns of the sealed group until none is left to take. A failure is kept for the thread
 * that writes the group. */
static void help_to_encode(const Writer *writer)
{
    ParquetWriter *parquet = writer->state;
    pthread_mutex_lock(&parquet->lock);
    while (parquet->untaken > 0) {
        int column = --parquet->untaken;
        pthread_mutex_unlock(&parquet->lock);
        g_auto(Buffer) chunk = {.account = writer->job->account};
        g_autoptr(GError) failure = NULL;
        bool encoded = encode_column(writer, column, &chunk, &failure);
        pthread_mutex_lock(&parquet->lock);
        parquet->places[column] = parquet->chunks.length;
        encoded = encoded && collect(&parquet->chunks, chunk.bytes, chunk.length, &failure);
        if (!encoded && !parquet->failure)
            parquet->failure = g_steal_pointer(&failure);
        if (--parquet->unfinished == 0)
            pthread_cond_broadcast(&parquet->finished);
    }
    pthread_mutex_unlock(&parquet->lock);
}

static bool format_rows(const Writer *writer, const uint8_t *rows, int64_t count, int row_size,
                        WriterBuffer *buffer, GError **error)
{
    const ParquetWriter *parquet = writer->state;
    help_to_encode(writer);
    return column_batch_write(writer, parquet->leaves, rows, count, row_size, buffer, error);
}

static bool put(Writer *writer, const void *bytes, size_t size, GError **error)
{
    ((ParquetWriter *)writer->state)->size += (int64_t)size;
    return writer_write(&writer->spec, bytes, size, error);
}

/* Waits for the sealed group, if there is one, and writes it. */
static bool write_sealed(Writer *writer, GError **error)
{
    ParquetWriter *parquet = writer->state;
    help_to_encode(writer);
    pthread_mutex_lock(&parquet->lock);
    while (parquet->unfinished > 0)
        pthread_cond_wait(&parquet->finished, &parquet->lock);
    pthread_mutex_unlock(&parquet->lock);
    if (parquet->failure) {
        g_propagate_error(error, g_error_copy(parquet->failure));
        return false;
    }
    bool written = parquet->size || put(writer, PARQUET_MAGIC, MAGIC_BYTES, error);
    if (!written || parquet->sealed.rows == 0)
        return written;
    g_autoptr(GByteArray) entry = g_byte_array_new();
    footer_put_row_group(entry, parquet->schema, parquet->summaries, parquet->size,
                         parquet->sealed.rows);
    for (int column = 0; written && column < parquet->schema.leaf_count; column++)
        written = put(writer, parquet->chunks.bytes + parquet->places[column],
                      (size_t)parquet->summaries[column].size, error);
    parquet->groups++;
    parquet->rows += parquet->sealed.rows;
    parquet->sealed.rows = 0;
    parquet->chunks.length = parquet->sealed.batches.length = 0;
    return written && buffer_append(&parquet->footer_groups, entry->data, entry->len, error);
}

static bool seal(Writer *writer, GError **error)
{
    ParquetWriter *parquet = writer->state;
    if (!write_sealed(writer, error))
        return false;
    PendingGroup emptied = parquet->sealed;
    parquet->sealed = parquet->open;
    parquet->open = emptied;
    pthread_mutex_lock(&parquet->lock);
    parquet->untaken = parquet->unfinished = parquet->sealed.rows ? parquet->schema.leaf_count : 0;
    pthread_mutex_unlock(&parquet->lock);
    return true;
}

/* Row groups are smaller where memory is short. */
static bool is_full(ParquetWriter *parquet)
{
    size_t size = parquet->open.batches.length;
    return parquet->open.rows >= GROUP_ROWS || size >= GROUP_BYTES ||
           (size >= MIN_GROUP_BYTES && !grant_cover(&parquet->grant, size * COPIES_IN_MEMORY));
}

static bool append(Writer *writer, const WriterBuffer *buffer, GError **error)
{
    ParquetWriter *parquet = writer->state;
    for (size_t at = 0; at < buffer->length;) {
        const ColumnBatch *batch = (const ColumnBatch *)(buffer->bytes + at);
        parquet->open.rows += batch->rows;
        if (!collect(&parquet->open.batches, batch, batch->size, error) ||
            (is_full(parquet) && !seal(writer, error)))
            return false;
        at += batch->size;
    }
    return true;
}

static bool finish(Writer *writer, GError **error)
{
    ParquetWriter *parquet = writer->state;
    if (!seal(writer, error) || !write_sealed(writer, error))
        return false;
    g_autoptr(GByteArray) head = g_byte_array_new(), tail = g_byte_array_new();
    footer_put_head(head, parquet->schema, parquet->rows, parquet->groups);
    footer_put_tail(tail, parquet->schema);
    const Buffer *groups = &parquet->footer_groups;
    size_t size = head->len + groups->length + tail->len;
    if (size > INT32_MAX)
        return error_set(error, ERROR_DATA,
                         "the result has too many row groups and columns for Parquet's footer\n"
                         "hint: raise memory.limit, so that row groups can be larger");
    g_byte_array_append(tail, (const uint8_t *)&(uint32_t){(uint32_t)size}, sizeof(uint32_t));
    g_byte_array_append(tail, (const uint8_t *)PARQUET_MAGIC, MAGIC_BYTES);
    return put(writer, head->data, head->len, error) &&
           put(writer, groups->bytes, groups->length, error) &&
           put(writer, tail->data, tail->len, error);
}

const WriterMethods PARQUET_WRITER = {.start = start,
                                      .format_rows = format_rows,
                                      .append = append,
                                      .finish = finish,
                                      .free = free_parquet,
                                      .nested = NESTED_AS_STORED};

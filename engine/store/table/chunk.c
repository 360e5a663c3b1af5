/* Brings a chunk into the CPU tier: reads its blocks, and converts each to the column's form. A
 * block that has that form already is read straight into place.
 *
 * The size of deferred text is not known until it is decoded, so such a chunk is built in a buffer
 * that grows, and then copied into the tier. */
#include "engine/formats/infer/number.h"
#include "engine/store/table/decoding.h"
#include "engine/store/table/stored_table.h"

#include <math.h>

typedef struct {
    const StoredTable *table;
    int column, fragment;
    Job *job;
    Buffer *growing; /* holds the chunk, if its size is an estimate */
} ChunkRequest;

typedef struct {
    const PhysicalType *ptype;
    const Codebook *codebook;
    BlockReader reader;
    Buffer codes;
    char *chunk;
    size_t row;        /* the next to fill */
    uint32_t text_end; /* of plain text: where the next value goes */
} ChunkWriter;

static char *next_values(const ChunkWriter *writer)
{
    return writer->chunk + writer->row * (size_t)writer->ptype->width;
}

/* Writes one value to the next `rows` rows. */
static void repeat(const ChunkWriter *writer, size_t rows, const void *value)
{
    char *values = next_values(writer);
    size_t width = (size_t)writer->ptype->width, size = rows * width;
    memcpy(values, value, width);
    for (size_t done = width; done < size; done *= 2)
        memcpy(values + done, values, MIN(done, size - done));
}

static inline __attribute__((always_inline)) void
widen(char *restrict out, int to, const char *restrict in, int from, size_t rows, int64_t factor)
{
    for (size_t row = 0; row < rows; row++) {
        int64_t value = (int64_t)ptype_load(in + row * (size_t)from, from);
        value = value == (int64_t)ptype_null(from) ? (int64_t)ptype_null(to) : value * factor;
        memcpy(out + row * (size_t)to, &value, (size_t)to); /* little-endian */
    }
}

static inline __attribute__((always_inline)) void widen_from(char *out, int to, const char *in,
                                                             int from, size_t rows, int64_t factor)
{
    if (to == 1)
        widen(out, 1, in, from, rows, factor);
    else if (to == 2)
        widen(out, 2, in, from, rows, factor);
    else if (to == 4)
        widen(out, 4, in, from, rows, factor);
    else
        widen(out, 8, in, from, rows, factor);
}

static void widen_to_128_bits(char *out, const char *in, int from, size_t rows, Int128 factor)
{
    for (size_t row = 0; row < rows; row++) {
        Int128 value = ptype_load(in + row * (size_t)from, from);
        ptype_store(out + row * sizeof value, sizeof value,
                    value == ptype_null(from) ? WIDE_NULL : value * factor);
    }
}

static void fill_exact(const ChunkWriter *writer, const ColumnBlock *block, const char *bytes)
{
    char *out = next_values(writer);
    int to = writer->ptype->width;
    Int128 wide_factor = column_block_factor(block, writer->ptype->type);
    int64_t factor = (int64_t)wide_factor; /* if it does not fit, narrow values are all 0 */
    if (to == sizeof(Int128))
        widen_to_128_bits(out, bytes, block->width, block->rows, wide_factor);
    else if (block->width == 1)
        widen_from(out, to, bytes, 1, block->rows, factor);
    else if (block->width == 2)
        widen_from(out, to, bytes, 2, block->rows, factor);
    else if (block->width == 4)
        widen_from(out, to, bytes, 4, block->rows, factor);
    else
        widen(out, 8, bytes, 8, block->rows, factor);
}

static void fill_reals(const ChunkWriter *writer, const ColumnBlock *block, const char *bytes)
{
    double *reals = (double *)next_values(writer);
    for (size_t row = 0; row < block->rows; row++) {
        Int128 value = ptype_load(bytes + row * block->width, block->width);
        reals[row] = value == ptype_null(block->width) ? NAN : number_to_real(value, block->scale);
    }
}

static bool fill_codes(ChunkWriter *writer, const ColumnBlock *block, const char *restrict bytes,
                       GError **error)
{
    if (!buffer_reserve(&writer->codes, (size_t)(block->entries + 1) * sizeof(int16_t), error))
        return false;
    /* Maps the block's codes, where NULL is -1, to the column's. */
    int16_t *restrict codes = (int16_t *)writer->codes.bytes + 1;
    codes[-1] = (int16_t)ptype_null(writer->ptype->width);
    for (int entry = 0; entry < block->entries; entry++)
        codes[entry] = (int16_t)codebook_find(
            writer->codebook, text_block_get(bytes + column_block_texts_at(block), entry));
    char *restrict out = next_values(writer);
    size_t rows = block->rows;
    if (writer->ptype->width == 1) {
        for (size_t row = 0; row < rows; row++)
            out[row] = (char)codes[ptype_load(bytes + row * block->width, block->width)];
    } else {
        for (size_t row = 0; row < rows; row++)
            ((int16_t *)out)[row] = codes[ptype_load(bytes + row * block->width, block->width)];
    }
    return true;
}

static void fill_plain_text(ChunkWriter *writer, const ColumnBlock *block, const char *bytes)
{
    uint32_t *restrict ends = (uint32_t *)writer->chunk + writer->row + 1;
    uint32_t end = writer->text_end;
    size_t rows = block->rows;
    writer->text_end += (uint32_t)block->text_bytes;
    if (block->kind == BLOCK_PLAIN) {
        const uint32_t *restrict offsets = (const uint32_t *)bytes;
        uint32_t shift = end - offsets[0];
        memcpy(writer->chunk + end, bytes + offsets[0], (size_t)block->text_bytes);
        for (size_t row = 0; row < rows; row++)
            ends[row] = offsets[row + 1] + shift;
        return;
    }
    Text text = block->kind == BLOCK_FILE_NAME ? column_block_file_name(writer->reader.table, block)
                                               : (Text){"", -1};
    for (size_t row = 0; row < rows; row++) {
        if (block->kind == BLOCK_CODED) {
            int64_t code = (int64_t)ptype_load(bytes + row * block->width, block->width);
            text = code < 0 ? (Text){"", -1}
                            : text_block_get(bytes + column_block_texts_at(block), code);
        }
        if (text.length > 0) {
            memcpy(writer->chunk + end, text.bytes, (size_t)text.length);
            end += (uint32_t)text.length;
        }
        ends[row] = end | (text.length < 0 ? TEXT_BLOCK_NULL : 0);
    }
}

static void fill_constant(ChunkWriter *writer, const ColumnBlock *block)
{
    const PhysicalType *ptype = writer->ptype;
    if (ptype_is_plain_text(ptype)) {
        fill_plain_text(writer, block, "");
    } else if (ptype->type.kind == TYPE_DOUBLE) {
        repeat(writer, block->rows, &(double){NAN});
    } else {
        Int128 value = block->kind == BLOCK_FILE_NAME
                           ? codebook_find(writer->codebook,
                                           column_block_file_name(writer->reader.table, block))
                           : ptype_null(ptype->width);
        repeat(writer, block->rows, &value);
    }
}

static bool fill_block(ChunkWriter *writer, const ColumnBlock *block, GError **error)
{
    const PhysicalType *ptype = writer->ptype;
    if (column_block_is_null(block, ptype->type) || block->kind == BLOCK_FILE_NAME) {
        fill_constant(writer, block);
        return true;
    }
    bool exact = type_is_exact(ptype->type);
    bool in_ptype = block->kind == BLOCK_REAL || (exact && block->width == ptype->width &&
                                                  column_block_factor(block, ptype->type) == 1);
    const char *bytes =
        block_reader_read(&writer->reader, block, in_ptype ? next_values(writer) : NULL, error);
    if (!bytes || in_ptype)
        return bytes;
    if (ptype->dictionary)
        return fill_codes(writer, block, bytes, error);
    if (exact)
        fill_exact(writer, block, bytes);
    else if (ptype->type.kind == TYPE_DOUBLE)
        fill_reals(writer, block, bytes);
    else
        fill_plain_text(writer, block, bytes);
    return true;
}

static bool fill_row_group(ChunkWriter *writer, const ChunkRequest *request, int64_t row_group,
                           GError **error)
{
    const ColumnBlock *block = &request->table->stored[request->column].blocks[row_group];
    Buffer *growing = request->growing;
    if (growing) {
        growing->length = writer->text_end;
        if (!buffer_reserve(growing, growing->length + (size_t)block->text_bytes + CHUNK_PADDING,
                            error))
            return false;
        writer->chunk = growing->bytes;
    }
    if (!block->deferred)
        return fill_block(writer, block, error);
    ChunkPlace place = {writer->chunk, growing, writer->row};
    if (!deferred_block_fill(&writer->reader, request->column, row_group, place, request->job,
                             error))
        return false;
    if (growing) {
        writer->chunk = growing->bytes;
        writer->text_end = (uint32_t)growing->length;
    }
    return true;
}

static size_t text_offsets_size(const ChunkRequest *request)
{
    return (size_t)(request->table->table.fragment_rows[request->fragment] + 1) * sizeof(uint32_t);
}

static bool fill_chunk(void *context, void *buffer, GError **error)
{
    const ChunkRequest *request = context;
    const StoredTable *table = request->table;
    const StoredColumn *column = &table->stored[request->column];
    ChunkWriter writer = {.ptype = &table->columns[request->column].ptype,
                          .codebook = column->codebook,
                          .reader = block_reader_new(table, request->job->account),
                          .codes.account = request->job->account,
                          .chunk = buffer};
    if (ptype_is_plain_text(writer.ptype))
        *(uint32_t *)buffer = writer.text_end = (uint32_t)text_offsets_size(request);
    bool *is_filling = &column->chunks[request->fragment].is_filling, filled = true;
    __atomic_store_n(is_filling, true, __ATOMIC_RELAXED);
    const int64_t *row_groups = &table->first_row_groups[request->fragment];
    for (int64_t row_group = row_groups[0]; filled && row_group < row_groups[1]; row_group++) {
        filled = fill_row_group(&writer, request, row_group, error);
        writer.row += column->blocks[row_group].rows;
    }
    char *end =
        ptype_is_plain_text(writer.ptype) ? writer.chunk + writer.text_end : next_values(&writer);
    if (filled)
        memset(end, 0, CHUNK_PADDING);
    if (filled && request->growing)
        request->growing->length = writer.text_end + CHUNK_PADDING;
    block_reader_release(&writer.reader);
    buffer_release(&writer.codes);
    __atomic_store_n(is_filling, false, __ATOMIC_RELAXED);
    return filled;
}

static const Chunk *find_chunk(const Table *table, int column, int fragment)
{
    return &((const StoredTable *)table)->stored[column].chunks[fragment];
}

Range chunk_range(const Table *table, int column, int fragment)
{
    return find_chunk(table, column, fragment)->range;
}

PoolKey chunk_key(const Table *table, int column, int fragment)
{
    return (PoolKey){((const StoredTable *)table)->chunk_owner,
                     find_chunk(table, column, fragment)->id};
}

size_t chunk_size(const Table *table, int column, int fragment)
{
    return find_chunk(table, column, fragment)->size;
}

static bool copy_built(void *built, void *buffer, GError **error G_GNUC_UNUSED)
{
    memcpy(buffer, ((const Buffer *)built)->bytes, ((const Buffer *)built)->length);
    return true;
}

bool chunk_pin(const Table *table, int column, int fragment, Job *job, PoolPin *pin, GError **error)
{
    ChunkRequest request = {(const StoredTable *)table, column, fragment, job, NULL};
    const Chunk *chunk = find_chunk(table, column, fragment);
    Pool *pool = request.table->pool;
    PoolKey key = chunk_key(table, column, fragment);
    if (chunk->codes) {
        *pin = (PoolPin){.data = chunk->codes};
        return true;
    }
    if (!chunk->size_estimated)
        return pool_pin(pool, job->account, key, chunk->size, fill_chunk, &request, pin, error);
    if (pool_pin_if_held(pool, key, pin))
        return true;
    g_auto(Buffer) built = {.account = job->account};
    request.growing = &built;
    return buffer_reserve(&built, chunk->size, error) && fill_chunk(&request, built.bytes, error) &&
           pool_pin(pool, job->account, key, built.length, copy_built, &built, pin, error);
}

bool chunk_pin_privately(const Table *table, int column, int fragment, Job *job, PoolPin *pin,
                         GError **error)
{
    const StoredTable *stored = (const StoredTable *)table;
    const Chunk *chunk = find_chunk(table, column, fragment);
    if (pool_holds(stored->pool, chunk_key(table, column, fragment)))
        return chunk_pin(table, column, fragment, job, pin, error);
    Buffer built = {.account = job->account};
    ChunkRequest request = {stored, column, fragment, job, chunk->size_estimated ? &built : NULL};
    bool filled =
        buffer_reserve(&built, chunk->size, error) && fill_chunk(&request, built.bytes, error);
    if (!filled)
        buffer_release(&built);
    *pin = pool_private_pin(job->account, built.bytes, built.capacity);
    return filled;
}

/* Fresh memory costs as much as decoding into it, and the query that loads a table may be its only
 * one. A mount is likely to be asked more, so there only plain text stays out, which is the bulk of
 * the bytes and the least often read. */
static bool is_likely_read_once(const StoredTable *stored, int column)
{
    enum { MIN_FRAGMENTS = 8 };
    const Table *table = &stored->table;
    return !stored->was_reopened && !table->grows && table->fragment_count >= MIN_FRAGMENTS &&
           (!stored->is_mounted || ptype_is_plain_text(&table->columns[column].ptype));
}

bool chunk_pin_once(const Table *table, int column, int fragment, Job *job, PoolPin *pin,
                    GError **error)
{
    const StoredTable *stored = (const StoredTable *)table;
    Chunk *chunk = (Chunk *)find_chunk(table, column, fragment);
    bool stays_out = !chunk->codes &&
                     (stored->stored[column].blocks[stored->first_row_groups[fragment]].deferred ||
                      is_likely_read_once(stored, column)) &&
                     !__atomic_exchange_n(&chunk->was_wanted, true, __ATOMIC_RELAXED);
    return (stays_out ? chunk_pin_privately : chunk_pin)(table, column, fragment, job, pin, error);
}

void chunks_expect_rescan(const Table *table, int column)
{
    for (int fragment = 0; fragment < table->fragment_count; fragment++)
        __atomic_store_n(&((Chunk *)find_chunk(table, column, fragment))->was_wanted, true,
                         __ATOMIC_RELAXED);
}

bool chunk_is_being_filled(const Table *table, int column, int fragment)
{
    return __atomic_load_n(&find_chunk(table, column, fragment)->is_filling, __ATOMIC_RELAXED);
}

bool chunk_measure(const Table *table, int column, int fragment, Job *job, size_t *size,
                   GError **error)
{
    Chunk *chunk = (Chunk *)find_chunk(table, column, fragment);
    *size = chunk->size_estimated ? __atomic_load_n(&chunk->measured_size, __ATOMIC_RELAXED)
                                  : chunk->size;
    if (*size)
        return true;
    PoolPin pin;
    if (!chunk_pin(table, column, fragment, job, &pin, error))
        return false;
    uint32_t end = ((const uint32_t *)pin.data)[table->fragment_rows[fragment]];
    *size = (end & ~TEXT_BLOCK_NULL) + CHUNK_PADDING;
    __atomic_store_n(&chunk->measured_size, (uint32_t)*size, __ATOMIC_RELAXED);
    chunk_unpin(table, &pin);
    return true;
}

void chunk_unpin(const Table *table, PoolPin *pin)
{
    pool_unpin(((const StoredTable *)table)->pool, pin);
}

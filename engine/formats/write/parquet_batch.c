/* A column of scalars has one level for each row, so one pass writes both its parts. The common
 * types have loops of their own. A column of arrays takes a pass for each part. */
#include "engine/formats/write/parquet_batch.h"

#include "engine/types/array.h"

typedef struct {
    const Writer *writer;
    const OutputLeaf *leaf;
    WriterBuffer *buffer;
    GError **error;
} Shredder;

static char *reserve(const Shredder *shredder, size_t size)
{
    WriterBuffer *buffer = shredder->buffer;
    bool has_room = size <= buffer->capacity - buffer->length ||
                    writer_reserve(shredder->writer, buffer, size, shredder->error);
    return has_room ? buffer->bytes + buffer->length : NULL;
}

/* For a value at `depth`, whose first entry has the level `repetition`. */
static bool put_levels(const Shredder *shredder, Value value, int depth, int repetition)
{
    if (value.null || depth == shredder->leaf->depth || value.as.text.length == 0) {
        char *out = reserve(shredder, 1);
        if (out)
            *out = (char)levels_pack(repetition, 2 * depth + !value.null);
        shredder->buffer->length += out != NULL;
        return out;
    }
    ARRAY_ITEMS (item, value.as.text) {
        if (!put_levels(shredder, array_item_value(item), depth + 1, repetition))
            return false;
        repetition = depth + 1;
    }
    return true;
}

static bool put_bytes(const Shredder *shredder, Text text)
{
    uint32_t length = (uint32_t)text.length;
    char *out = reserve(shredder, sizeof length + length);
    if (!out)
        return false;
    memcpy(out, &length, sizeof length);
    memcpy(out + sizeof length, length ? text.bytes : "", length);
    shredder->buffer->length += sizeof length + length;
    return true;
}

G_ALWAYS_INLINE static inline bool put_plain(const Shredder *shredder, const Datum *datum)
{
    const OutputLeaf *leaf = shredder->leaf;
    char printed[PRINT_MAX_BYTES];
    if (leaf->type.kind == TYPE_INTERVAL)
        return put_bytes(shredder,
                         (Text){printed, datum_print(leaf->type, *datum, printed) - printed});
    if (leaf->physical == PARQUET_BYTE_ARRAY)
        return put_bytes(shredder, datum->text);
    char *out = reserve(shredder, sizeof(Int128));
    if (!out)
        return false;
    if (leaf->physical == PARQUET_FIXED_BYTES) {
        const uint64_t halves[] = {GUINT64_TO_BE((uint64_t)(datum->exact >> 64)),
                                   GUINT64_TO_BE((uint64_t)datum->exact)};
        memcpy(out, halves, sizeof halves);
    } else {
        memcpy(out, datum, sizeof(uint64_t)); /* little-endian */
    }
    shredder->buffer->length += (size_t)leaf->width;
    return true;
}

static bool put_values(const Shredder *shredder, Value value, int depth)
{
    if (value.null || depth == shredder->leaf->depth)
        return value.null || put_plain(shredder, &value.as);
    ARRAY_ITEMS (item, value.as.text) {
        if (!put_values(shredder, array_item_value(item), depth + 1))
            return false;
    }
    return true;
}

/* Rows of a result, and one of their fields. */
typedef struct {
    const uint8_t *rows;
    int64_t count;
    int row_size;
    const Field *field;
} ColumnRows;

/* For integers of `width` bytes, or doubles. It takes `origin` off each, writes a whole word for
 * each row, and passes the bytes of the values. Returns where they end. */
G_ALWAYS_INLINE static inline char *copy_numbers(ColumnRows column, int width, bool is_real,
                                                 uint64_t origin, size_t plain_width, char *levels,
                                                 char *out)
{
    const uint8_t *at = column.rows + column.field->offset;
    for (int64_t row = 0; row < column.count; row++, at += column.row_size) {
        int64_t value = (int64_t)ptype_load(at, width);
        bool present = is_real ? (value & INT64_MAX) <= INT64_C(0x7ff0000000000000) /* no NaN */
                               : value != ptype_null(width);
        levels[row] = (char)levels_pack(0, present);
        memcpy(out, &(uint64_t){(uint64_t)value - origin}, sizeof value); /* little-endian */
        out += present ? plain_width : 0;
    }
    return out;
}

static bool put_numbers(const Shredder *shredder, ColumnRows column, size_t levels_at)
{
    const PhysicalType *domain = shredder->leaf->domain;
    size_t plain_width = domain ? sizeof(DomainIndex) : (size_t)shredder->leaf->width;
    uint64_t origin = domain ? (uint64_t)domain->range.min : 0;
    char *out = reserve(shredder, (size_t)column.count * plain_width + sizeof(int64_t));
    if (!out)
        return false;
    char *levels = shredder->buffer->bytes + levels_at;
    int width = column.field->ptype.width;
    out = shredder->leaf->physical == PARQUET_DOUBLE
              ? copy_numbers(column, 8, true, origin, plain_width, levels, out)
          : width == 1 ? copy_numbers(column, 1, false, origin, plain_width, levels, out)
          : width == 2 ? copy_numbers(column, 2, false, origin, plain_width, levels, out)
          : width == 4 ? copy_numbers(column, 4, false, origin, plain_width, levels, out)
                       : copy_numbers(column, 8, false, origin, plain_width, levels, out);
    shredder->buffer->length = (size_t)(out - shredder->buffer->bytes);
    return true;
}

/* NULL has a negative length. */
G_ALWAYS_INLINE static inline Text text_at(const uint8_t *at, const Dictionary *dictionary,
                                           int width)
{
    const TextField *field = (const TextField *)at;
    if (!dictionary)
        return (Text){(const char *)((uintptr_t)at + field->distance), field->length};
    int64_t code = (int64_t)ptype_load(at, width);
    return code < 0 ? (Text){"", -1} : text_block_get(dictionary->block, code);
}

static bool put_texts(const Shredder *shredder, ColumnRows column, size_t levels_at)
{
    const Dictionary *dictionary = column.field->ptype.dictionary;
    const uint8_t *first = column.rows + column.field->offset;
    int width = column.field->ptype.width;
    size_t size = 0;
    for (int64_t row = 0; row < column.count; row++) {
        Text text = text_at(first + row * column.row_size, dictionary, width);
        size += sizeof(uint32_t) + (size_t)MAX(text.length, 0);
    }
    char *out = reserve(shredder, size);
    if (!out)
        return false;
    char *levels = shredder->buffer->bytes + levels_at;
    for (int64_t row = 0; row < column.count; row++) {
        Text text = text_at(first + row * column.row_size, dictionary, width);
        levels[row] = (char)levels_pack(0, text.length >= 0);
        if (text.length < 0)
            continue;
        out = mempcpy(out, &(uint32_t){(uint32_t)text.length}, sizeof(uint32_t));
        out = text.length ? mempcpy(out, text.bytes, (size_t)text.length) : out;
    }
    shredder->buffer->length = (size_t)(out - shredder->buffer->bytes);
    return true;
}

/* These two set `*values_at` to where in the buffer the levels end. */

static bool put_scalars(const Shredder *shredder, ColumnRows column, size_t *values_at)
{
    WriterBuffer *buffer = shredder->buffer;
    const OutputLeaf *leaf = shredder->leaf;
    size_t level = buffer->length;
    if (!reserve(shredder, (size_t)column.count))
        return false;
    *values_at = buffer->length += (size_t)column.count;
    if (leaf->domain || (leaf->width && leaf->width <= 8 && column.field->ptype.width <= 8 &&
                         leaf->type.kind != TYPE_NULL))
        return put_numbers(shredder, column, level);
    if (type_is_string(leaf->type))
        return put_texts(shredder, column, level);
    for (int64_t row = 0; row < column.count; row++) {
        Value value = field_read(column.field, column.rows + row * column.row_size);
        buffer->bytes[level++] = (char)levels_pack(0, !value.null);
        if (!value.null && !put_plain(shredder, &value.as))
            return false;
    }
    return true;
}

static bool put_arrays(const Shredder *shredder, ColumnRows column, size_t *values_at)
{
    const uint8_t *end = column.rows + column.count * column.row_size;
    bool put = true;
    for (const uint8_t *row = column.rows; put && row < end; row += column.row_size)
        put = put_levels(shredder, field_read(column.field, row), 0, 0);
    *values_at = shredder->buffer->length;
    for (const uint8_t *row = column.rows; put && row < end; row += column.row_size)
        put = put_values(shredder, field_read(column.field, row), 0);
    return put;
}

bool column_batch_write(const Writer *writer, const OutputLeaf *leaves, const uint8_t *rows,
                        int64_t count, int row_size, WriterBuffer *buffer, GError **error)
{
    size_t begin = buffer->length, columns = (size_t)writer->spec.column_count;
    size_t head_size = sizeof(ColumnBatch) + (2 * columns + 1) * sizeof(uint32_t);
    if (!writer_reserve(writer, buffer, head_size, error))
        return false;
    buffer->length += head_size;
    ((ColumnBatch *)(buffer->bytes + begin))->offsets[0] = (uint32_t)head_size;
    for (size_t i = 0, values_at; i < columns; i++) {
        const Shredder shredder = {writer, &leaves[i], buffer, error};
        ColumnRows column = {rows, count, row_size, &writer->spec.fields[i]};
        if (!(leaves[i].depth ? put_arrays(&shredder, column, &values_at)
                              : put_scalars(&shredder, column, &values_at)))
            return false;
        if (buffer->length - begin > INT32_MAX)
            return error_set(error, ERROR_DATA, "a row is longer than Parquet's limit of 2 GiB");
        uint32_t *offsets = ((ColumnBatch *)(buffer->bytes + begin))->offsets;
        offsets[2 * i + 1] = (uint32_t)(values_at - begin);
        offsets[2 * i + 2] = (uint32_t)(buffer->length - begin);
    }
    if (!writer_add(writer, buffer, "\0\0\0", -buffer->length % sizeof(uint32_t), error))
        return false;
    ColumnBatch *batch = (ColumnBatch *)(buffer->bytes + begin);
    batch->size = (uint32_t)(buffer->length - begin);
    batch->rows = (uint32_t)count;
    return true;
}

bool column_batches_gather(const Buffer *batches, int part, Buffer *out, GError **error)
{
    size_t size = 0;
    for (size_t at = 0; at < batches->length;) {
        const ColumnBatch *batch = (const ColumnBatch *)(batches->bytes + at);
        size += batch->offsets[part + 1] - batch->offsets[part];
        at += batch->size;
    }
    bool gathered = buffer_reserve(out, size + PLAIN_PADDING, error);
    for (size_t at = 0; gathered && at < batches->length;) {
        const ColumnBatch *batch = (const ColumnBatch *)(batches->bytes + at);
        gathered = buffer_append(out, (const char *)batch + batch->offsets[part],
                                 batch->offsets[part + 1] - batch->offsets[part], error);
        at += batch->size;
    }
    return gathered;
}

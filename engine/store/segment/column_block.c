/* Encodes column blocks: integers bit-packed, doubles as they are, and text with or
 * without a dictionary. It also finds each block's range and feeds the column's sketch. */
#include "engine/store/segment/column_block.h"

#include "engine/base/checksum.h"
#include "engine/formats/reader/deferred.h"
#include "engine/store/segment/block_loops.h"
#include "engine/store/segment/packing.h"

enum { BLOCK_ALIGNMENT = 8 };
G_STATIC_ASSERT(PACK_SLACK <= (int)BLOCK_SLACK && PACK_SLACK <= (int)COLUMN_BLOCK_PADDING);

BlockEncoder block_encoder_new(MemAccount *account)
{
    Buffer empty = {.account = account};
    return (BlockEncoder){empty, empty, {.memory = empty, .bytes = empty}, simd_best_level()};
}

void block_encoder_release(BlockEncoder *encoder)
{
    buffer_release(&encoder->out);
    buffer_release(&encoder->codes);
    text_set_release(&encoder->set);
}

uint32_t column_block_checksum(const void *bytes, size_t size)
{
    return (uint32_t)checksum_of(bytes, size);
}

/* Reserves the block's bytes, and its slack. */
static char *begin_block(BlockEncoder *encoder, ColumnBlock *block, size_t size, GError **error)
{
    Buffer *out = &encoder->out;
    block->offset = (int64_t)out->length;
    block->size = (uint32_t)size;
    return buffer_reserve(out, out->length + size + BLOCK_SLACK, error) ? out->bytes + out->length
                                                                        : NULL;
}

static bool end_block(BlockEncoder *encoder, ColumnBlock *block)
{
    char *bytes = encoder->out.bytes + block->offset;
    block->checksum = column_block_checksum(bytes, block->size);
    memset(bytes + block->size, 0, BLOCK_ALIGNMENT);
    encoder->out.length += (block->size + BLOCK_ALIGNMENT - 1) & ~(size_t)(BLOCK_ALIGNMENT - 1);
    return true;
}

/* NULL is below all values, so it takes the base. */
static Packing packing_of(const ColumnBlock *block)
{
    int64_t least = block->kind == BLOCK_EXACT ? block->min : 0;
    bool has_both = block->nulls && block->nulls < block->rows;
    return (Packing){block->rows, block->bits, least - has_both};
}

/* For a block whose integers go up to `greatest`. Returns room for the `rest` of its bytes. */
static char *begin_packed_block(BlockEncoder *encoder, ColumnBlock *block, int64_t greatest,
                                size_t rest, GError **error)
{
    uint64_t span = (uint64_t)greatest - (uint64_t)packing_of(block).base;
    block->packed = true;
    block->bits = (uint8_t)(span ? 64 - __builtin_clzll(span) : 0);
    return begin_block(encoder, block, rest + packing_size(packing_of(block)), error);
}

static bool end_packed_block(BlockEncoder *encoder, ColumnBlock *block, PackSource source,
                             const void *values)
{
    Packing packing = packing_of(block);
    char *end = encoder->out.bytes + block->offset + block->size;
    SIMD_AT(encoder->simd, pack_integers)(packing, source, values, end - packing_size(packing));
    return end_block(encoder, block);
}

size_t column_block_head_size(const ColumnBlock *block)
{
    return !block->packed               ? 0
           : block->kind == BLOCK_PLAIN ? ((size_t)block->rows + 1) * sizeof(uint32_t)
           : block->kind == BLOCK_CODED ? column_block_texts_at(block)
                                        : (size_t)block->rows * block->width;
}

void column_block_unpack(const ColumnBlock *block, const char *stored, char *head, SimdLevel simd)
{
    Packing packing = packing_of(block);
    const char *packed = stored + block->size - packing_size(packing);
    bool is_null = block->kind == BLOCK_EXACT && block->nulls;
    int64_t at_base = is_null ? (int64_t)ptype_null(block->width) : packing.base;
    if (block->kind != BLOCK_PLAIN) {
        SIMD_AT(simd, unpack_integers)(packing, packed, at_base, block->width, head);
        return;
    }
    uint32_t *ends = (uint32_t *)head, end = ends[0] = (uint32_t)column_block_head_size(block);
    SIMD_AT(simd, unpack_integers)(packing, packed, at_base, sizeof *ends, (char *)(ends + 1));
    for (int row = 1; row <= packing.rows; row++) {
        int32_t length = (int32_t)ends[row];
        end += (uint32_t)MAX(length, 0);
        ends[row] = end | ((uint32_t)length & TEXT_BLOCK_NULL);
    }
}

static bool encode_exact(BlockEncoder *encoder, const int64_t *restrict values, SketchFeed *feed,
                         ColumnBlock *block, GError **error)
{
    SIMD_AT(encoder->simd, block_find_range)(values, block);
    SIMD_AT(encoder->simd, block_sketch_exact)(values, block, feed);
    block->kind = BLOCK_EXACT;
    block->width = (uint8_t)MIN(ptype_width((Range){block->min, block->max}), 8);
    return begin_packed_block(encoder, block, block->max, 0, error) &&
           end_packed_block(encoder, block, PACK_INT64, values);
}

static void set_bounds(ColumnBlock *block, Range range)
{
    for (; ptype_width(range) > 8; block->range_shift++)
        range = (Range){range.min >> 1, range.max >> 1};
    block->min = (int64_t)range.min;
    block->max = (int64_t)range.max;
}

/* Values of 128 bits. The sketch sees one that fits in 64 as encode_exact would show it. */
static bool encode_wide(BlockEncoder *encoder, const Int128 *values, SketchFeed *feed,
                        ColumnBlock *block, GError **error)
{
    Range range = {~WIDE_NULL, WIDE_NULL};
    block->ascending = true;
    for (int row = 0; row < block->rows; row++) {
        Int128 value = values[row];
        block->ascending &= value > range.max;
        if (value == WIDE_NULL) {
            block->nulls++;
            continue;
        }
        range = (Range){MIN(range.min, value), MAX(range.max, value)};
        uint64_t high = (uint64_t)(value >> 64) ^ (uint64_t)((int64_t)value >> 63);
        sketch_add(feed->sketch, (uint64_t)value + high * UINT64_C(0x9e3779b97f4a7c15));
    }
    if (block->nulls == block->rows)
        return true;
    int width = ptype_width(range);
    set_bounds(block, range);
    block->kind = BLOCK_EXACT;
    block->width = (uint8_t)width;
    char *bytes = begin_block(encoder, block, (size_t)block->rows * block->width, error);
    if (!bytes)
        return false;
    for (size_t row = 0; row < block->rows; row++)
        ptype_store(bytes + row * block->width, width, MAX(values[row], ptype_null(width)));
    return end_block(encoder, block);
}

static bool encode_real(BlockEncoder *encoder, const int64_t *bits, SketchFeed *feed,
                        ColumnBlock *block, GError **error)
{
    block->kind = BLOCK_REAL;
    block->width = sizeof(double);
    char *bytes = begin_block(encoder, block, block->rows * sizeof(double), error);
    if (!bytes)
        return false;
    SIMD_AT(encoder->simd, block_take_reals)(bits, block, feed, bytes);
    return end_block(encoder, block);
}

static bool encode_plain(BlockEncoder *encoder, Cells cells, int64_t longest, SketchFeed *feed,
                         ColumnBlock *block, GError **error)
{
    block->kind = BLOCK_PLAIN;
    char *texts = begin_packed_block(encoder, block, longest, (size_t)block->text_bytes, error);
    if (!texts)
        return false;
    SIMD_AT(encoder->simd, block_write_texts)(cells, feed, texts);
    return end_packed_block(encoder, block, PACK_CELL_LENGTHS, cells.cells);
}

static bool encode_coded(BlockEncoder *encoder, ColumnBlock *block, GError **error)
{
    const TextSet *set = &encoder->set;
    block->kind = BLOCK_CODED;
    block->entries = set->count;
    block->width = set->count <= INT8_MAX ? 1 : 2;
    char *texts =
        begin_packed_block(encoder, block, set->count - 1, text_set_block_size(set), error);
    if (!texts)
        return false;
    text_set_write_block(set, texts);
    return end_packed_block(encoder, block, PACK_INT16, encoder->codes.bytes);
}

static bool encode_text(BlockEncoder *encoder, Cells cells, bool coded, SketchFeed *feed,
                        ColumnBlock *block, GError **error)
{
    int64_t longest = SIMD_AT(encoder->simd, block_measure_texts)(cells, block);
    if (block->nulls == cells.count)
        return true;
    block->type_kind = TYPE_TEXT;
    TextSet *set = &encoder->set;
    if (coded && (!text_set_start(set, cells.count, block->text_bytes, error) ||
                  !buffer_reserve(&encoder->codes, (size_t)cells.count * sizeof(int16_t), error)))
        return false;
    if (!coded || !SIMD_AT(encoder->simd, block_find_codes)(cells, longest, set,
                                                            (int16_t *)encoder->codes.bytes))
        return encode_plain(encoder, cells, longest, feed, block, error);
    SIMD_AT(encoder->simd, block_sketch_set)(set, feed);
    return encode_coded(encoder, block, error);
}

/* Makes a deferred block of text BLOCK_CODED, with no codes, if its dictionary fits in a set. */
static bool take_dictionary(BlockEncoder *encoder, Cells entries, ColumnBlock *block,
                            GError **error)
{
    int64_t bytes = 0;
    for (int entry = 0; entry < entries.count; entry++)
        bytes += entries.cells[entry].length;
    if (!text_set_start(&encoder->set, entries.count, bytes, error))
        return false;
    for (int entry = 0; entry < entries.count; entry++) {
        if (text_set_add(&encoder->set, cells_text(entries, entry)) < 0)
            return true;
    }
    block->kind = BLOCK_CODED;
    block->entries = encoder->set.count;
    return true;
}

static bool encode_deferred(BlockEncoder *encoder, const ColumnValues *values, bool coded,
                            ColumnBlock *block, GError **error)
{
    const DeferredValues *deferred = values->deferred;
    block->nulls = (uint32_t)deferred->nulls;
    block->nulls_estimated = !deferred->nulls_known;
    if (deferred->nulls_known && deferred->nulls == values->rows)
        return true;
    block->deferred = true;
    block->distinct = (uint16_t)(deferred->distinct <= UINT16_MAX ? deferred->distinct : 0);
    block->type_kind = (uint8_t)values->type.kind;
    block->scale = (uint8_t)values->type.scale;
    if (type_is_exact(values->type)) {
        block->kind = BLOCK_EXACT;
        set_bounds(block, deferred->range);
    } else if (values->type.kind == TYPE_DOUBLE) {
        block->kind = BLOCK_REAL;
        block->real_min = deferred->real_min;
        block->real_max = deferred->real_max;
    } else {
        block->kind = BLOCK_PLAIN;
        block->text_bytes = deferred->text_bytes;
        if (coded && deferred->coded && !take_dictionary(encoder, values->cells, block, error))
            return false;
    }
    size_t texts = block->kind == BLOCK_CODED ? text_set_block_size(&encoder->set) : 0;
    char *bytes = begin_block(encoder, block, texts + (size_t)deferred->reference.length, error);
    if (!bytes)
        return false;
    if (texts)
        text_set_write_block(&encoder->set, bytes);
    memcpy(bytes + texts, deferred->reference.bytes, (size_t)deferred->reference.length);
    return end_block(encoder, block);
}

Text column_block_reference(const ColumnBlock *block, const char *bytes)
{
    uint32_t at = block->kind == BLOCK_CODED ? ((const uint32_t *)bytes)[block->entries] : 0;
    return (Text){bytes + at, block->size - at};
}

bool block_encode(BlockEncoder *encoder, const ColumnValues *values, bool coded, SketchFeed *feed,
                  ColumnBlock *block, GError **error)
{
    block->rows = (uint32_t)values->rows;
    if (values->deferred)
        return encode_deferred(encoder, values, coded, block, error);
    sketch_feed_begin(feed, values->rows);
    if (!values->values && !values->wide)
        return encode_text(encoder, values->cells, coded, feed, block, error);
    block->type_kind = (uint8_t)values->type.kind;
    block->scale = (uint8_t)values->type.scale;
    if (values->wide)
        return encode_wide(encoder, values->wide, feed, block, error);
    return (values->type.kind == TYPE_DOUBLE ? encode_real : encode_exact)(encoder, values->values,
                                                                           feed, block, error);
}

bool block_encode_set(BlockEncoder *encoder, ColumnBlock *block, GError **error)
{
    memset(block, 0, sizeof *block);
    return encode_coded(encoder, block, error);
}

bool column_block_add_texts(const ColumnBlock *block, const char *texts, TextSet *set)
{
    for (int entry = 0; entry < block->entries; entry++) {
        if (text_set_add(set, text_block_get(texts, entry)) < 0)
            return false;
    }
    return true;
}

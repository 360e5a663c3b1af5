/* Tries a dictionary first. Statistics then come from the dictionary if there is one, and last the
 * entries are cut into pages at the starts of rows. The field ids are those of parquet.thrift. */
#include "engine/formats/parquet/chunk_encoder.h"

#include "engine/formats/parquet/integers.h"

#include <isa-l/crc.h>
#include <snappy-c.h>

enum { PAGE_ENTRIES = 32768, PAGE_BYTES = 1 << 20 };

static OutputLeaf leaf_of_type(const char *name, Type type, Range range)
{
    int depth = type_depth(type);
    while (type.kind == TYPE_ARRAY)
        type = type_element(type);
    bool is_narrow = !depth && range.min > -power_of_ten(18) && range.max < power_of_ten(18);
    if (type.kind == TYPE_BOOLEAN)
        return (OutputLeaf){name, type, depth, PARQUET_BOOLEAN, .width = 1};
    if (type.kind == TYPE_DATE || type.kind == TYPE_NULL)
        return (OutputLeaf){name, type, depth, PARQUET_INT32, .width = sizeof(int32_t)};
    if (type.kind == TYPE_DECIMAL && !is_narrow)
        return (OutputLeaf){name, type, depth, PARQUET_FIXED_BYTES, .width = sizeof(Int128)};
    if (type.kind == TYPE_INTERVAL || type_is_string(type))
        return (OutputLeaf){name, type, depth, PARQUET_BYTE_ARRAY, .width = 0};
    return (OutputLeaf){name, type, depth,
                        type.kind == TYPE_DOUBLE ? PARQUET_DOUBLE : PARQUET_INT64,
                        .width = sizeof(int64_t)};
}

OutputLeaf output_leaf(const char *name, const PhysicalType *ptype)
{
    OutputLeaf leaf = leaf_of_type(name, ptype->type, ptype->range);
    bool is_listed = ptype->dictionary
                         ? ptype->dictionary->size <= DICTIONARY_BYTES
                         : leaf.physical == PARQUET_INT32 || leaf.physical == PARQUET_INT64;
    if (is_listed && leaf.depth == 0 && ptype_is_integer(ptype) && ptype->width <= 8 &&
        ptype->range.min <= ptype->range.max && range_size(ptype->range) <= DICTIONARY_ENTRIES)
        leaf.domain = ptype;
    return leaf;
}

static bool has_value(const OutputLeaf *leaf, char levels)
{
    return (levels & 15) == 2 * leaf->depth + 1;
}

static unsigned code_width(const ChunkEncoder *encoder)
{
    return g_bit_storage((gulong)encoder->summary->distinct - 1);
}

/* ---- Statistics. */

static double load_double(const char *at)
{
    double value;
    memcpy(&value, at, sizeof value);
    return value;
}

/* In the order that the specification gives the leaf's type. */
G_ALWAYS_INLINE static inline bool is_less(const OutputLeaf *leaf, const char *a, const char *b)
{
    int order;
    switch (leaf->physical) {
    case PARQUET_BOOLEAN:
        return *a < *b;
    case PARQUET_INT32:
        return (int32_t)load_u32(a) < (int32_t)load_u32(b);
    case PARQUET_INT64:
        return (int64_t)load_u64(a) < (int64_t)load_u64(b);
    case PARQUET_DOUBLE:
        return load_double(a) < load_double(b);
    case PARQUET_FIXED_BYTES:
        return *a != *b ? (int8_t)*a < (int8_t)*b : memcmp(a, b, (size_t)leaf->width) < 0;
    default:
        if (load_u32(a) && load_u32(b) && a[4] != b[4])
            return (uint8_t)a[4] < (uint8_t)b[4];
        order = memcmp(a + 4, b + 4, MIN(load_u32(a), load_u32(b)));
        return order ? order < 0 : load_u32(a) < load_u32(b);
    }
}

/* False if it is too long. A zero takes the sign that makes the bound hold for both zeroes. */
static bool set_bound(const OutputLeaf *leaf, const char *value, double zero, ChunkBound *bound)
{
    size_t prefix = leaf->width ? 0 : sizeof(uint32_t), length = plain_size(leaf, value) - prefix;
    if (length > BOUND_MAX_BYTES)
        return false;
    bool is_zero = leaf->physical == PARQUET_DOUBLE && load_double(value) == 0;
    memcpy(bound->bytes, is_zero ? (const char *)&zero : value + prefix, length);
    bound->length = (int)length;
    return true;
}

static void find_bounds(const ChunkEncoder *encoder)
{
    const OutputLeaf *leaf = encoder->leaf;
    const Buffer *dictionary = &encoder->dictionary;
    Text values = dictionary->length ? (Text){dictionary->bytes, (int64_t)dictionary->length}
                                     : encoder->values;
    if (values.length == 0)
        return;
    const char *min = values.bytes, *max = min;
    for (const char *value = min; value < values.bytes + values.length;
         value += plain_size(leaf, value)) {
        if (is_less(leaf, max, value))
            max = value;
        else if (is_less(leaf, value, min))
            min = value;
    }
    ChunkSummary *summary = encoder->summary;
    summary->has_bounds =
        set_bound(leaf, min, -0.0, &summary->min) && set_bound(leaf, max, 0.0, &summary->max);
}

/* ---- Pages. */

static bool write_page(ChunkEncoder *encoder, ParquetPageKind kind, const Buffer *page,
                       int64_t entries, GError **error)
{
    size_t size = snappy_max_compressed_length(page->length);
    g_auto(Buffer) packed = {.account = page->account};
    if (size > INT32_MAX || entries > INT32_MAX)
        return error_set(error, ERROR_DATA, "a value of column \"%s\" is too long for Parquet",
                         encoder->leaf->name);
    if (!buffer_reserve(&packed, size, error))
        return false;
    snappy_compress(page->bytes, page->length, packed.bytes, &size);

    g_autoptr(GByteArray) header = g_byte_array_new();
    ThriftOutput out = {.bytes = header};
    bool has_codes = kind == PAGE_DATA && encoder->dictionary.length;
    thrift_begin_struct(&out, 0);
    thrift_put_integer(&out, 1, THRIFT_I32, kind);
    thrift_put_integer(&out, 2, THRIFT_I32, (int64_t)page->length);
    thrift_put_integer(&out, 3, THRIFT_I32, (int64_t)size);
    thrift_put_integer(&out, 4, THRIFT_I32,
                       (int32_t)crc32_gzip_refl(0, (const uint8_t *)packed.bytes, size));
    thrift_begin_struct(&out, kind == PAGE_DATA ? 5 : 7);
    thrift_put_integer(&out, 1, THRIFT_I32, entries);
    thrift_put_integer(&out, 2, THRIFT_I32, has_codes ? ENCODING_RLE_DICTIONARY : ENCODING_PLAIN);
    for (int id = 3; kind == PAGE_DATA && id <= 4; id++)
        thrift_put_integer(&out, id, THRIFT_I32, ENCODING_RLE);
    thrift_end_struct(&out);
    thrift_end_struct(&out);
    encoder->summary->size += (int64_t)(header->len + size);
    encoder->summary->unpacked_size += (int64_t)(header->len + page->length);
    return buffer_append(encoder->out, header->data, header->len, error) &&
           buffer_append(encoder->out, packed.bytes, size, error);
}

/* Appends numbers in the RLE hybrid, after `prefix_size` bytes, which it returns. */
static char *put_numbers(Buffer *page, size_t prefix_size, const uint32_t *numbers, size_t count,
                         unsigned width, GError **error)
{
    if (!buffer_reserve(page, page->length + prefix_size + rle_size_bound(count, width), error))
        return NULL;
    char *prefix = page->bytes + page->length;
    char *end = (char *)rle_write(numbers, count, width, (uint8_t *)prefix + prefix_size);
    page->length = (size_t)(end - page->bytes);
    return prefix;
}

/* Whether each entry is a row, and has a value. */
static bool is_dense(const ChunkEncoder *encoder)
{
    return encoder->leaf->depth == 0 && encoder->value_count == encoder->levels.length;
}

/* The definition levels of such entries. */
static bool put_one_run(Buffer *page, size_t count, GError **error)
{
    uint8_t bytes[16], *run = bytes + sizeof(uint32_t), *end = varint_put(run, count << 1);
    *end++ = 1;
    memcpy(bytes, &(uint32_t){(uint32_t)(end - run)}, sizeof(uint32_t));
    return buffer_append(page, bytes, (size_t)(end - bytes), error);
}

/* `shift` picks the repetition or the definition levels. */
static bool put_levels(ChunkEncoder *encoder, Text levels, int shift, int highest, GError **error)
{
    size_t count = (size_t)levels.length, before = encoder->page.length;
    if (is_dense(encoder))
        return put_one_run(&encoder->page, count, error);
    if (!buffer_reserve(&encoder->numbers, count * sizeof(uint32_t), error))
        return false;
    uint32_t *numbers = (uint32_t *)encoder->numbers.bytes;
    for (size_t i = 0; i < count; i++)
        numbers[i] = (uint8_t)levels.bytes[i] >> shift & 15;
    char *prefix = put_numbers(&encoder->page, sizeof(uint32_t), numbers, count,
                               g_bit_storage((gulong)highest), error);
    uint32_t size = (uint32_t)(encoder->page.length - before - sizeof size);
    return prefix && memcpy(prefix, &size, sizeof size);
}

/* The part of a chunk that one page has. */
typedef struct {
    Text levels, values;
    int64_t first_value, value_count;
} PageRange;

static bool put_values(ChunkEncoder *encoder, const PageRange *range, GError **error)
{
    Buffer *page = &encoder->page;
    size_t count = (size_t)range->value_count;
    if (encoder->dictionary.length) {
        const uint32_t *codes = (const uint32_t *)encoder->codes.bytes + range->first_value;
        char *prefix = put_numbers(page, 1, codes, count, code_width(encoder), error);
        if (prefix)
            *prefix = (char)code_width(encoder);
        return prefix;
    }
    if (encoder->leaf->physical != PARQUET_BOOLEAN)
        return buffer_append(page, range->values.bytes, (size_t)range->values.length, error);
    uint8_t *bits = buffer_extend(page, (count + 7) / 8, error);
    for (size_t i = 0; bits && i < count; i++)
        bits[i / 8] |= (uint8_t)(range->values.bytes[i] << i % 8);
    return bits;
}

static PageRange next_range(const ChunkEncoder *encoder, PageRange last)
{
    const OutputLeaf *leaf = encoder->leaf;
    PageRange range = {{last.levels.bytes + last.levels.length, 0},
                       {last.values.bytes + last.values.length, 0},
                       last.first_value + last.value_count,
                       0};
    const char *level = range.levels.bytes, *end = encoder->levels.bytes + encoder->levels.length;
    bool has_codes = encoder->dictionary.length; /* which need no `values` */
    if (is_dense(encoder) && (leaf->width || has_codes)) {
        range.value_count = range.levels.length = MIN(end - level, PAGE_ENTRIES);
        range.values.length = has_codes ? 0 : range.value_count * leaf->width;
        return range;
    }
    for (; level < end; level++) {
        bool is_full =
            level - range.levels.bytes >= PAGE_ENTRIES || range.values.length >= PAGE_BYTES;
        if (is_full && *level >> 4 == 0)
            break;
        bool present = has_value(leaf, *level);
        range.value_count += present;
        if (!has_codes && present)
            range.values.length +=
                (int64_t)plain_size(leaf, range.values.bytes + range.values.length);
    }
    range.levels.length = level - range.levels.bytes;
    return range;
}

static bool write_pages(ChunkEncoder *encoder, GError **error)
{
    ChunkSummary *summary = encoder->summary;
    int depth = encoder->leaf->depth;
    if (encoder->dictionary.length &&
        !write_page(encoder, PAGE_DICTIONARY, &encoder->dictionary, summary->distinct, error))
        return false;
    summary->dictionary_size = summary->size;
    PageRange range = {{encoder->levels.bytes, 0}, {encoder->values.bytes, 0}, 0, 0};
    while ((range = next_range(encoder, range)).levels.length) {
        encoder->page.length = 0;
        summary->data_pages++;
        if ((depth && !put_levels(encoder, range.levels, 4, depth, error)) ||
            !put_levels(encoder, range.levels, 0, 2 * depth + 1, error) ||
            !put_values(encoder, &range, error) ||
            !write_page(encoder, PAGE_DATA, &encoder->page, range.levels.length, error))
            return false;
    }
    return true;
}

bool chunk_write(const OutputLeaf *leaf, Text levels, Text values, Buffer *out,
                 ChunkSummary *summary, GError **error)
{
    Buffer empty = {.account = out->account};
    ChunkEncoder encoder = {leaf,  levels, values, 0,   empty,  empty,
                            empty, empty,  empty,  out, summary};
    int64_t width = leaf->domain ? (int64_t)sizeof(DomainIndex) : leaf->width;
    int64_t count = width ? values.length / width : 0;
    for (int64_t i = 0; !width && i < levels.length; i++)
        count += has_value(leaf, levels.bytes[i]);
    encoder.value_count = count;
    *summary = (ChunkSummary){.entries = levels.length, .nulls = levels.length - count};
    bool written = chunk_try_dictionary(&encoder, error) && write_pages(&encoder, error);
    if (written)
        find_bounds(&encoder);
    buffer_release(&encoder.dictionary);
    buffer_release(&encoder.codes);
    buffer_release(&encoder.expanded);
    buffer_release(&encoder.page);
    buffer_release(&encoder.numbers);
    return written;
}

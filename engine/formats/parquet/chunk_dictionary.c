/* Builds the dictionary of a column chunk. One pays if each value comes twice, on average. */
#include "engine/formats/parquet/chunk_encoder.h"

#include <xxhash.h>

/* ---- Any values, by hashing. */

/* A number of up to 8 bytes is its own key. Any other value has a hash there. */
typedef struct {
    uint64_t key;
    uint32_t code; /* plus 1; 0 in an empty slot */
    uint32_t offset;
} DictionarySlot;

enum { SHORT_WORDS = PLAIN_PADDING / sizeof(uint64_t) };

/* One word of a short value, with zeroes past its end. */
static inline uint64_t word_of(const char *value, size_t size, size_t word)
{
    static const uint64_t MASKS[2 * SHORT_WORDS] = {UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX};
    return load_u64(value + 8 * word) &
           load_u64((const char *)MASKS + PLAIN_PADDING - size + 8 * word);
}

static inline uint64_t hash_value(const char *value, size_t size)
{
    static const uint64_t FACTORS[SHORT_WORDS] = {0x9e3779b97f4a7c15, 0xd6e8feb86659fd93,
                                                  0xc2b2ae3d27d4eb4f, 0x165667b19e3779f9};
    if (size > PLAIN_PADDING)
        return XXH3_64bits(value, size);
    uint64_t hash = 0;
#pragma GCC unroll 4
    for (size_t word = 0; word < SHORT_WORDS; word++) {
        UInt128 product = (UInt128)word_of(value, size, word) * FACTORS[word];
        hash += (uint64_t)product ^ (uint64_t)(product >> 64);
    }
    return hash;
}

/* A byte array starts with its length, so no value is a prefix of another. */
static inline bool is_entry(const Buffer *dictionary, uint32_t offset, const char *value,
                            size_t size)
{
    const char *entry = dictionary->bytes + offset;
    if (size > PLAIN_PADDING)
        return size <= dictionary->length - offset && memcmp(entry, value, size) == 0;
    uint64_t difference = 0;
#pragma GCC unroll 4
    for (size_t word = 0; word < SHORT_WORDS; word++)
        difference |= word_of(entry, size, word) ^ word_of(value, size, word);
    return !difference;
}

/* Gives each value a code, by open addressing in 2^bits slots. Returns how many are distinct, or 0
 * as soon as the dictionary passes `most` entries or its room. `width` is that of a number that is
 * its own key, or else 0. */
G_ALWAYS_INLINE static inline uint32_t find_codes(ChunkEncoder *encoder, DictionarySlot *slots,
                                                  unsigned bits, uint32_t most, size_t width)
{
    enum { SAMPLE = DICTIONARY_ENTRIES / 4 }; /* a full dictionary has an eighth repeat by then */
    Buffer *dictionary = &encoder->dictionary;
    uint32_t *codes = (uint32_t *)encoder->codes.bytes, count = 0, mask = (1U << bits) - 1;
    const char *value = encoder->values.bytes;
    for (int64_t i = 0, end = encoder->value_count; i < end; i++) {
        size_t size = width ? width : plain_size(encoder->leaf, value);
        uint64_t key = width == 8 ? load_u64(value)
                       : width    ? load_u32(value)
                                  : hash_value(value, size);
        uint32_t at = (uint32_t)((key ^ key >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits));
        while (slots[at].code && (slots[at].key != key ||
                                  (!width && !is_entry(dictionary, slots[at].offset, value, size))))
            at = (at + 1) & mask;
        if (!slots[at].code) {
            bool seldom_repeats = width && count == SAMPLE && i < SAMPLE + SAMPLE / 16;
            if (count == most || seldom_repeats ||
                size + PLAIN_PADDING > dictionary->capacity - dictionary->length)
                return 0;
            slots[at] = (DictionarySlot){key, ++count, (uint32_t)dictionary->length};
            memcpy(dictionary->bytes + dictionary->length, value, size);
            dictionary->length += size;
        }
        codes[i] = slots[at].code - 1;
        value += size;
    }
    return count;
}

static bool hash_values(ChunkEncoder *encoder, uint32_t most, GError **error)
{
    encoder->summary->text_bytes =
        encoder->values.length - encoder->value_count * (int64_t)sizeof(uint32_t);
    if (most == 0 || encoder->leaf->physical == PARQUET_BOOLEAN)
        return true;
    unsigned bits = g_bit_storage(most) + 1;
    size_t room = (size_t)MIN(encoder->values.length / 2, DICTIONARY_BYTES) + PLAIN_PADDING;
    g_auto(Buffer) memory = {.account = encoder->out->account};
    DictionarySlot *slots = buffer_extend(&memory, sizeof *slots << bits, error);
    if (!slots ||
        !buffer_reserve(&encoder->codes, (size_t)encoder->value_count * sizeof(uint32_t), error) ||
        !buffer_reserve(&encoder->dictionary, room, error))
        return false;
    int width = encoder->leaf->width;
    encoder->summary->distinct = width == 8   ? find_codes(encoder, slots, bits, most, 8)
                                 : width == 4 ? find_codes(encoder, slots, bits, most, 4)
                                              : find_codes(encoder, slots, bits, most, 0);
    return true;
}

/* ---- The values of a small domain. */

static bool append_plain(const OutputLeaf *leaf, DomainIndex index, Buffer *out, GError **error)
{
    int64_t value = (int64_t)leaf->domain->range.min + index;
    if (!leaf->domain->dictionary)
        return buffer_append(out, &value, (size_t)leaf->width, error); /* little-endian */
    Text text = text_block_get(leaf->domain->dictionary->block, value);
    return buffer_append(out, &(uint32_t){(uint32_t)text.length}, sizeof(uint32_t), error) &&
           buffer_append(out, text.bytes, (size_t)text.length, error);
}

static bool number_indexes(ChunkEncoder *encoder, uint32_t most, GError **error)
{
    const OutputLeaf *leaf = encoder->leaf;
    const DomainIndex *indexes = (const DomainIndex *)encoder->values.bytes;
    size_t count = (size_t)encoder->value_count;
    g_auto(Buffer) memory = {.account = encoder->out->account};
    uint16_t *entries = /* by index: its code plus 1, or 0 until it is seen */
        buffer_extend(&memory, (size_t)range_size(leaf->domain->range) * sizeof *entries, error);
    if (!entries || !buffer_reserve(&encoder->codes, count * sizeof(uint32_t), error))
        return false;
    uint32_t *codes = (uint32_t *)encoder->codes.bytes, distinct = 0;
    for (size_t i = 0; i < count; i++) {
        if (G_UNLIKELY(!entries[indexes[i]])) {
            entries[indexes[i]] = (uint16_t)++distinct;
            if (!append_plain(leaf, indexes[i], &encoder->dictionary, error))
                return false;
        }
        codes[i] = entries[indexes[i]] - 1U;
    }
    int64_t text_bytes = 0, first = (int64_t)leaf->domain->range.min;
    for (size_t i = 0; leaf->domain->dictionary && i < count; i++)
        text_bytes += text_block_get(leaf->domain->dictionary->block, first + indexes[i]).length;
    encoder->summary->text_bytes = text_bytes;
    /* One long text that repeats could fill the memory, if each copy were written out. */
    bool pays = distinct <= most || (size_t)text_bytes > 2 * encoder->dictionary.length;
    encoder->summary->distinct = pays ? distinct : 0;
    if (pays)
        return true;
    for (size_t i = 0; i < count; i++)
        if (!append_plain(leaf, indexes[i], &encoder->expanded, error))
            return false;
    encoder->values = (Text){encoder->expanded.bytes, (int64_t)encoder->expanded.length};
    return true;
}

bool chunk_try_dictionary(ChunkEncoder *encoder, GError **error)
{
    uint32_t most = (uint32_t)MIN(encoder->value_count / 2, DICTIONARY_ENTRIES);
    bool done = (encoder->leaf->domain ? number_indexes : hash_values)(encoder, most, error);
    if (encoder->summary->distinct == 0)
        buffer_release(&encoder->dictionary);
    return done;
}

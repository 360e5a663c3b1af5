/* The state of chunk_write. Private to chunk_writer.c and chunk_dictionary.c. */
#pragma once

#include "engine/formats/parquet/chunk_writer.h"

enum { DICTIONARY_ENTRIES = 32767, DICTIONARY_BYTES = 1 << 20 };

typedef struct {
    const OutputLeaf *leaf;
    Text levels, values;
    int64_t value_count;
    Buffer dictionary; /* in PLAIN; empty if the chunk has none */
    Buffer codes;      /* a uint32_t for each value */
    Buffer expanded;   /* holds `values`, if they came as indexes and have no dictionary */
    Buffer page, numbers;
    Buffer *out;
    ChunkSummary *summary;
} ChunkEncoder;

/* With the length that leads a byte array. */
static inline size_t plain_size(const OutputLeaf *leaf, const char *value)
{
    return leaf->width ? (size_t)leaf->width : sizeof(uint32_t) + load_u32(value);
}

/* Sets `dictionary`, `codes` and the summary's `distinct` if a dictionary pays. If it does not,
 * `values` are in PLAIN afterwards. Sets the summary's `text_bytes` in either case. */
bool chunk_try_dictionary(ChunkEncoder *encoder, GError **error);

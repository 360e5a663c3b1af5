/* Encodes one column of one row group as a column chunk: a dictionary where that pays, data pages
 * of version 1 with Snappy and a checksum, and statistics. */
#pragma once

#include "engine/base/buffer.h"
#include "engine/formats/parquet/format.h"
#include "engine/types/physical_type.h"

/* A column of a result. Every level is optional, so an entry at depth d that is NULL has the
 * definition level 2d, an empty array there has 2d + 1, and a value has 2 * depth + 1. */
typedef struct {
    const char *name;
    Type type; /* of its values, which are not arrays */
    int depth; /* of the arrays around them */
    ParquetType physical;
    int width; /* of a value in PLAIN, a boolean taking a byte; 0 for PARQUET_BYTE_ARRAY */
    /* If not NULL, the column has few possible values or codes. Each is then passed as a
     * DomainIndex, which counts from the start of this type's range, and its dictionary needs no
     * hashing. */
    const PhysicalType *domain;
} OutputLeaf;

typedef uint16_t DomainIndex;

/* The arguments must outlive the leaf. */
OutputLeaf output_leaf(const char *name, const PhysicalType *ptype);

static inline uint8_t levels_pack(int repetition, int definition)
{
    return (uint8_t)(repetition << 4 | definition);
}

enum { BOUND_MAX_BYTES = 64 };

typedef struct {
    char bytes[BOUND_MAX_BYTES];
    int length;
} ChunkBound;

/* What the footer says of a chunk. */
typedef struct {
    int64_t entries, nulls;
    int64_t size, unpacked_size;
    int64_t dictionary_size; /* of its page; 0 if there is none */
    int64_t distinct;        /* with a dictionary */
    int64_t text_bytes;
    int data_pages;
    bool has_bounds;
    ChunkBound min, max;
} ChunkSummary;

enum { PLAIN_PADDING = 32 };

/* `levels` has a byte from levels_pack for each entry. `values` are in PLAIN, unless the leaf
 * has a domain, and PLAIN_PADDING bytes after them can be read. Appends to `out`. */
bool chunk_write(const OutputLeaf *leaf, Text levels, Text values, Buffer *out,
                 ChunkSummary *summary, GError **error);

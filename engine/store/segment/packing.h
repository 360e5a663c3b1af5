/* Frame-of-reference bit packing. Each integer is stored as its distance from a base, in as many
 * bits as the greatest needs. Row r goes to stream r % PACK_STREAMS, and the streams' 64-bit words
 * are interleaved, so vectors of any width pack and unpack with plain shifts. See simd.h. */
#pragma once

#include "engine/base/simd.h"

#include <stddef.h>
#include <stdint.h>

/* PACK_SLACK bytes may be read or written after the packed ones. */
enum { PACK_STREAMS = 8, PACK_SLACK = PACK_STREAMS * sizeof(uint64_t) };

typedef struct {
    int rows, bits;
    int64_t base; /* a value below it, which only NULL may be, is stored as the base is */
} Packing;

static inline size_t packing_size(Packing packing)
{
    size_t stream_rows = ((size_t)packing.rows + PACK_STREAMS - 1) / PACK_STREAMS;
    return (stream_rows * (size_t)packing.bits + 63) / 64 * PACK_SLACK;
}

/* What `values` is an array of. */
typedef enum { PACK_INT64, PACK_INT16, PACK_CELL_LENGTHS } PackSource;

SIMD_DECLARE(void, pack_integers,
             (Packing packing, PackSource source, const void *values, char *packed));
/* To integers of 1, 2, 4 or 8 bytes. Those that were stored as the base become `at_base`. */
SIMD_DECLARE(void, unpack_integers,
             (Packing packing, const char *packed, int64_t at_base, int width, char *values));

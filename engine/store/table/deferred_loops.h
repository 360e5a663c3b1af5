/* The loops over a batch of values, for deferred.c. See simd.h. */
#pragma once

#include "engine/store/segment/column_block.h"

/* Stores the values in `width` bytes each, up to 8. False if one is outside the block's range, or
 * is NULL and may not be. */
SIMD_DECLARE(bool, deferred_narrow,
             (const int64_t *values, int rows, const ColumnBlock *block, int width, char *out));

/* The same for doubles, among which NULL is a NaN. */
SIMD_DECLARE(bool, deferred_copy_reals,
             (const int64_t *values, int rows, const ColumnBlock *block, char *out));

/* Stores the entry for each code. `entries` has `count` of `width` bytes, and then some padding. */
enum { ENTRIES_PADDING = 16 };
SIMD_DECLARE(void, deferred_gather,
             (const uint32_t *codes, int rows, const char *entries, int count, int width,
              char *out));

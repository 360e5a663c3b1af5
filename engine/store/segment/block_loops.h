/* The loops over a block's values, for column_block.c. See simd.h. */
#pragma once

#include "engine/store/segment/column_block.h"

/* So many bytes may be written after a block's end. */
enum { BLOCK_SLACK = 64 };

/* Sets `min`, `max`, `nulls` and `ascending`. */
SIMD_DECLARE(void, block_find_range, (const int64_t *values, ColumnBlock *block));
/* Needs that range. */
SIMD_DECLARE(void, block_sketch_exact,
             (const int64_t *values, const ColumnBlock *block, SketchFeed *feed));
/* Copies doubles, and sets `real_min`, `real_max` and `nulls`. */
SIMD_DECLARE(void, block_take_reals,
             (const int64_t *bits, ColumnBlock *block, SketchFeed *feed, char *out));

/* Sets `nulls` and `text_bytes`, and returns the greatest length. */
SIMD_DECLARE(int64_t, block_measure_texts, (Cells cells, ColumnBlock *block));
/* Adds the texts to an empty set, and writes their codes. False if they are too many for it. */
SIMD_DECLARE(bool, block_find_codes, (Cells cells, int64_t longest, TextSet *set, int16_t *codes));
/* Writes the cells' bytes, one after another. */
SIMD_DECLARE(void, block_write_texts, (Cells cells, SketchFeed *feed, char *out));
SIMD_DECLARE(void, block_sketch_set, (const TextSet *set, SketchFeed *feed));

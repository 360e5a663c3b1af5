/* A column block is one column of one row group, as it is stored in the disk tier.
 *
 * It has its own width, scale and dictionary, so later rows never force it to be rewritten. (If
 * they change the column's candidate, it is patched; see segment.h.) A chunk is a run of blocks,
 * converted to their column's form.
 *
 * Most blocks start with an integer for each row: a value, a code, or the end of a text. On disk
 * those are bit-packed and come last, so that the rest can be read straight into its place behind
 * them.
 *
 * A deferred block has the same metadata, but its values stay in the source file. Its bytes are the
 * reader's reference, after the dictionary if it is BLOCK_CODED. Its bounds may be loose, and its
 * text_bytes is an estimate. See formats/reader/deferred.h. */
#pragma once

#include "engine/formats/reader/reader.h"
#include "engine/store/segment/dictionary.h"
#include "engine/store/segment/sketch.h"

typedef enum {
    BLOCK_NULLS, /* no bytes */
    BLOCK_EXACT, /* integers of `width` bytes */
    BLOCK_REAL,
    BLOCK_CODED,     /* codes of `width` bytes, -1 for NULL; then a text block of `entries` */
    BLOCK_PLAIN,     /* a text block */
    BLOCK_FILE_NAME, /* no bytes: each row holds the name of its file */
} ColumnBlockKind;

/* Plain data, as it is cached. */
typedef struct {
    int64_t offset; /* in its segment file */
    union {
        struct {
            int64_t min, max;
        };
        struct {
            double real_min, real_max;
        };
        struct {
            int64_t text_bytes; /* of all rows */
            int64_t entries;
        };
    };
    uint32_t size, checksum; /* as it is on disk */
    /* In a segment, its stripe. In a table, its place in StoredTable.files; or for BLOCK_FILE_NAME,
     * in its segments. */
    int32_t file;
    uint16_t source_column; /* in a table: from 1; 0 if the source file has no such column */
    uint16_t distinct;      /* of a deferred block: an estimate, or 0 */
    uint32_t rows : 24, deferred : 1;
    uint32_t nulls : 24, nulls_estimated : 1;
    uint8_t kind, width;
    uint8_t type_kind, scale;
    bool ascending;      /* strictly, and with no NULL */
    uint8_t range_shift; /* low bits that were dropped from min and max, to fit them in 64 */
    bool packed;
    uint8_t bits; /* of each packed integer */
} ColumnBlock;

/* Bounds on the integers of a BLOCK_EXACT. They are exact unless it is 16 bytes wide. */
static inline Range column_block_bounds(const ColumnBlock *block)
{
    Int128 unit = (Int128)1 << block->range_shift;
    return (Range){block->min * unit, block->max * unit + (unit - 1)};
}

/* Where a coded column block's text block starts. */
static inline size_t column_block_texts_at(const ColumnBlock *block)
{
    return ((size_t)block->rows * block->width + 3) & ~(size_t)3;
}

/* So many bytes must be readable after a packed block. */
enum { COLUMN_BLOCK_PADDING = 64 };

/* What a block's packed integers take once they are unpacked; 0 if it has none. */
size_t column_block_head_size(const ColumnBlock *block);
/* Writes them to `head`. `stored` is the block as it is on disk. If that follows the head, the two
 * make up the whole block. */
void column_block_unpack(const ColumnBlock *block, const char *stored, char *head, SimdLevel simd);

/* The reference among the `bytes` of a deferred block. */
Text column_block_reference(const ColumnBlock *block, const char *bytes);

uint32_t column_block_checksum(const void *bytes, size_t size);

/* One thread's encoder. It appends blocks to `out`, and their offsets count from its start. */
typedef struct {
    Buffer out, codes;
    TextSet set;
    SimdLevel simd;
} BlockEncoder;

BlockEncoder block_encoder_new(MemAccount *account);
void block_encoder_release(BlockEncoder *encoder);

/* Fills in `block`, which must be zeroed, and adds the values to the sketch. For text, it tries a
 * dictionary if `coded`. */
bool block_encode(BlockEncoder *encoder, const ColumnValues *values, bool coded, SketchFeed *feed,
                  ColumnBlock *block, GError **error);
/* A coded column block of no rows, with the texts of the encoder's set. */
bool block_encode_set(BlockEncoder *encoder, ColumnBlock *block, GError **error);
/* Adds a coded column block's `texts` to a set; false if that is full. On disk they come first. */
bool column_block_add_texts(const ColumnBlock *block, const char *texts, TextSet *set);

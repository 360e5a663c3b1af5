/* Each loop is written once, and inlined for each width. */
#include "engine/store/table/deferred_loops.h"

#include "engine/base/vector.h"
#include "engine/formats/infer/parse_cells.h"

/* Returns a condition for the values that break the block's promise. */
VECTOR_INLINE Lanes narrow_group(Lanes values, uint64_t min, uint64_t span, Lanes allowed,
                                 int width, char *out)
{
    if (width == sizeof(int64_t))
        lanes_store(out, values);
    else
        lanes_store_narrow(out, lanes_max(values, lanes_all(-(INT64_C(1) << (8 * width - 1)))),
                           width);
    return (Lanes)((UnsignedLanes)values - min > span) & (values != allowed);
}

VECTOR_INLINE bool narrow(const int64_t *values, int rows, const ColumnBlock *block, int width,
                          char *out)
{
    uint64_t min = (uint64_t)block->min, span = (uint64_t)block->max - min;
    Lanes allowed = lanes_all(block->nulls_estimated ? VALUE_NULL : block->min), outside = {0};
    int row = 0;
    for (; row + LANES <= rows; row += LANES)
        outside |= narrow_group(lanes_load(values + row), min, span, allowed, width,
                                out + (ptrdiff_t)row * width);
    if (row < rows) {
        char last[VECTOR_BYTES];
        outside |= narrow_group(lanes_load_some(values + row, rows - row, block->min), min, span,
                                allowed, width, last);
        memcpy(out + (ptrdiff_t)row * width, last, (size_t)(rows - row) * (size_t)width);
    }
    return !lanes_mask(outside);
}

bool SIMD_NAME(deferred_narrow)(const int64_t *values, int rows, const ColumnBlock *block,
                                int width, char *out)
{
    return width == 1   ? narrow(values, rows, block, 1, out)
           : width == 2 ? narrow(values, rows, block, 2, out)
           : width == 4 ? narrow(values, rows, block, 4, out)
                        : narrow(values, rows, block, 8, out);
}

bool SIMD_NAME(deferred_copy_reals)(const int64_t *values, int rows, const ColumnBlock *block,
                                    char *out)
{
    typedef double Reals __attribute__((vector_size(VECTOR_BYTES)));
    const double min = block->real_min, max = block->real_max;
    int64_t filler;
    memcpy(&filler, &min, sizeof filler);
    memcpy(out, values, (size_t)rows * sizeof *values);
    Lanes outside = {0}, null = {0};
    for (int row = 0; row < rows; row += LANES) {
        Lanes bits = row + LANES <= rows ? lanes_load(values + row)
                                         : lanes_load_some(values + row, rows - row, filler);
        outside |= (Lanes)((Reals)bits < min) | (Lanes)((Reals)bits > max);
        null |= INT64_C(0x7ff0000000000000) - (bits & INT64_MAX);
    }
    return !lanes_mask(outside) && (block->nulls_estimated || !lanes_mask(null));
}

VECTOR_INLINE void gather(const uint32_t *restrict codes, size_t rows, const char *restrict entries,
                          size_t width, char *restrict out)
{
#pragma GCC unroll 8
    for (size_t row = 0; row < rows; row++)
        memcpy(out + row * width, entries + codes[row] * width, width);
}

/* Entries that fit in one block are looked up by a shuffle. Returns how many rows it did. */
static int shuffle_bytes(const uint32_t *restrict codes, int rows, const char *entries,
                         char *restrict out)
{
    Lanes table = lanes_load_blocks(&entries, 0);
    int row = 0;
    for (; row + VECTOR_BYTES <= rows; row += VECTOR_BYTES) {
        uint8_t places[VECTOR_BYTES];
        for (int lane = 0; lane < VECTOR_BYTES; lane++)
            places[lane] = (uint8_t)(codes + row)[lane];
        lanes_store(out + row, bytes_look_up(table, lanes_load(places)));
    }
    return row;
}

void SIMD_NAME(deferred_gather)(const uint32_t *codes, int rows, const char *entries, int count,
                                int width, char *out)
{
    if (width == 1) {
        int done = count <= ENTRIES_PADDING ? shuffle_bytes(codes, rows, entries, out) : 0;
        gather(codes + done, (size_t)(rows - done), entries, 1, out + done);
    } else if (width == 2) {
        gather(codes, (size_t)rows, entries, 2, out);
    } else if (width == 4) {
        gather(codes, (size_t)rows, entries, 4, out);
    } else if (width == 8) {
        gather(codes, (size_t)rows, entries, 8, out);
    } else {
        gather(codes, (size_t)rows, entries, sizeof(Int128), out);
    }
}

/* The loops of cells.c: picking cells out of the scanner's index, and removing their quotes. */
#include "engine/formats/csv/scan.h"
#include "engine/formats/infer/cell_lanes.h"

enum { WORD_BYTES = 64 };

/* The low half of each lane is the end of the field before, and the high half the field's own. */
VECTOR_INLINE void store_cells(Cell *cells, Lanes ends)
{
    Lanes32 bounds = (Lanes32)ends + (Lanes32)lanes_all(1);
    Lanes32 cell = bounds - (Lanes32)((UnsignedLanes)bounds << 32);
    lanes_store(cells, (Lanes)cell | ((Lanes)(cell == 0) & lanes_all(~0xffffffffL)));
}

/* The ends of the field that lies between two others. */
VECTOR_INLINE Lanes ends_between(Lanes before, Lanes after)
{
    return lanes_down(before, 32) | (Lanes)((UnsignedLanes)after << 32);
}

VECTOR_INLINE LanePair gather_four_ends(const uint32_t *field_ends, size_t width)
{
    const char *at[LANES];
#pragma GCC unroll LANES
    for (size_t lane = 0; lane < LANES; lane++)
        at[lane] = (const char *)(field_ends + lane * width);
    return lanes_gather(at);
}

int SIMD_NAME(csv_gather_cells)(const uint32_t *field_ends, size_t width, int count, int columns,
                                Cell *cells)
{
    size_t stride = (size_t)count;
    int row = 0;
    for (; row + LANES <= count; row += LANES, cells += LANES, field_ends += LANES * width) {
        LanePair near = gather_four_ends(field_ends, width);
        store_cells(cells, near.first);
        if (columns < GATHER_FEW)
            continue;
        store_cells(cells + stride, ends_between(near.first, near.second));
        store_cells(cells + 2 * stride, near.second);
        if (columns < GATHER_MANY)
            continue;
        LanePair far = gather_four_ends(field_ends + 4, width);
        store_cells(cells + 3 * stride, ends_between(near.second, far.first));
        store_cells(cells + 4 * stride, far.first);
        store_cells(cells + 5 * stride, ends_between(far.first, far.second));
        store_cells(cells + 6 * stride, far.second);
    }
    return row;
}

void SIMD_NAME(csv_strip_quotes)(const char *bytes, Cell *cells, int count)
{
    const int64_t inwards = 1 - (INT64_C(2) << 32);
    int row = 0;
    for (; row + LANES <= count; row += LANES) {
        Lanes group = lanes_load(cells + row);
        Lanes quoted = ((cell_heads(bytes, cells + row, 0).first & 0xff) == '"') & (group >= 0);
        lanes_store(cells + row, group + (quoted & inwards));
    }
    for (Cell *cell = cells + row; cell < cells + count; cell++) {
        if (cell->length >= 0 && bytes[cell->begin] == '"')
            *cell = (Cell){cell->begin + 1, cell->length - 2};
    }
}

/* Counts the quotes in a text; -1 unless they all stand in pairs. */
VECTOR_INLINE int count_paired_quotes(Text text)
{
    uint64_t unpaired = 0, pending = 0; /* 1 if the word before ended in the first of a pair */
    int count = 0;
    for (int64_t at = 0; at < text.length; at += WORD_BYTES) {
        uint64_t quotes =
            mask_of_byte(text.bytes + at, '"') & mask_of_first((size_t)(text.length - at));
        uint64_t firsts = quotes & (mask_parity(quotes) ^ -pending);
        unpaired |= (quotes ^ firsts) ^ (firsts << 1 | pending);
        pending = firsts >> 63;
        count += __builtin_popcountll(quotes);
    }
    return unpaired | pending ? -1 : count;
}

VECTOR_INLINE void halve_paired_quotes(char *bytes, int64_t length)
{
    char *out = bytes;
    uint64_t pending = 0;
    for (int64_t at = 0; at < length; at += WORD_BYTES) {
        uint64_t valid = mask_of_first((size_t)(length - at));
        uint64_t quotes = mask_of_byte(bytes + at, '"') & valid;
        uint64_t firsts = quotes & (mask_parity(quotes) ^ -pending);
        pending = firsts >> 63;
        out = mask_keep_bytes(out, bytes + at, valid & ~firsts);
    }
    /* Overwrite the gap, or csv_rows_line would count a line end in it a second time. */
    memset(out, '"', (size_t)(bytes + length - out));
}

int SIMD_NAME(csv_unescape_quotes)(char *bytes, Cell *cells, int count)
{
    for (int row = 0; row < count; row++) {
        Cell cell = cells[row];
        if (cell.length < 0 || bytes[cell.begin] != '"')
            continue;
        char *inner = bytes + cell.begin + 1;
        int length = cell.length - 2, quotes = count_paired_quotes((Text){inner, length});
        if (quotes < 0 || inner[length] != '"')
            return row;
        if (quotes)
            halve_paired_quotes(inner, length);
        cells[row] = (Cell){cell.begin + 1, length - quotes / 2};
    }
    return count;
}

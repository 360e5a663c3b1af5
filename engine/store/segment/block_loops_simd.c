/* Each loop takes a vector of values at a time. Where it must look in a table, as for a sketch, it
 * does the arithmetic for a batch first, and then the look-ups. */
#include "engine/store/segment/block_loops.h"

#include "engine/formats/infer/cell_lanes.h"

#include <math.h>

enum { BATCH = 64 };

/* As sketch_add for each value but `null`. There are at most BATCH. */
VECTOR_INLINE void sketch_batch(const SketchFeed *feed, const int64_t *values, int count,
                                int64_t null)
{
    enum { USEFUL_FLOOR = 3 }; /* from which few enough values pass it to pick them out */
    Sketch *sketch = feed->sketch;
    uint64_t slots[BATCH], rests[BATCH], above_floor = 0;
    int64_t limit = INT64_MAX >> feed->floor;
    for (int at = 0; at < count; at += LANES) {
        Lanes group = lanes_load_some(values + at, count - at, null);
        UnsignedLanes hash = (UnsignedLanes)group;
        SKETCH_MIX(hash);
        Lanes rest = (Lanes)SKETCH_REST(hash) | (group == null);
        lanes_store(slots + at, (Lanes)(hash >> (64 - SKETCH_BITS)));
        lanes_store(rests + at, rest);
        above_floor |= lanes_mask(~(limit - lanes_down(rest, 1))) << at;
    }
    if (feed->floor >= USEFUL_FLOOR) {
        for (; above_floor; above_floor &= above_floor - 1) {
            int at = __builtin_ctzll(above_floor);
            sketch_raise(sketch, slots[at], rests[at]);
        }
        return;
    }
#pragma GCC unroll 8
    for (int at = 0; at < count; at++)
        sketch_raise(sketch, slots[at], rests[at]);
}

VECTOR_INLINE bool batch_is_known(const SketchFeed *feed, const int64_t *values, int count)
{
    Lanes unknown = {0};
    for (int at = 0; at < count; at += LANES) {
        Lanes group = lanes_load_some(values + at, count - at, VALUE_NULL);
        unknown |=
            ((UnsignedLanes)group - feed->known_from >= feed->known_count) & (group != VALUE_NULL);
    }
    return !lanes_mask(unknown);
}

VECTOR_INLINE void sketch_integers(SketchFeed *feed, const int64_t *values,
                                   const ColumnBlock *block)
{
    int rows = block->rows;
    uint64_t span = (uint64_t)block->max - (uint64_t)block->min;
    uint64_t offset = (uint64_t)block->min - feed->known_from;
    if (offset < feed->known_count && span < feed->known_count - offset)
        return;
    bool mostly_known = feed->known_count > span / 2;
    for (int row = 0; row < rows; row += BATCH) {
        int count = MIN(rows - row, BATCH);
        if (!mostly_known || !batch_is_known(feed, values + row, count))
            sketch_batch(feed, values + row, count, VALUE_NULL);
    }
    sketch_feed_learn(feed, block->min, block->max, rows / 4);
}

void SIMD_NAME(block_find_range)(const int64_t *values, ColumnBlock *block)
{
    /* Negating leaves NULL the lowest integer, so it never wins. */
    Lanes max = lanes_all(VALUE_NULL), negated_min = max, nulls = {0};
    int rows = block->rows, row = 0;
    for (; row < rows; row += LANES) {
        Lanes group = lanes_load_some(values + row, rows - row, VALUE_NULL);
        max = lanes_max(max, group);
        negated_min = lanes_max(negated_min, (Lanes) - (UnsignedLanes)group);
        nulls -= group == VALUE_NULL;
    }
    block->min = (int64_t)-(uint64_t)lanes_greatest(negated_min);
    block->max = lanes_greatest(max);
    block->nulls = (uint32_t)lanes_sum(nulls) - (uint32_t)(row - rows);
    for (row = 1; row < rows && values[row] > values[row - 1];)
        row++;
    block->ascending = row >= rows && !block->nulls;
}

/* If the values span a small range, each distinct one is hashed only once. */
void SIMD_NAME(block_sketch_exact)(const int64_t *values, const ColumnBlock *block,
                                   SketchFeed *feed)
{
    int rows = block->rows;
    uint64_t min = (uint64_t)block->min, span = (uint64_t)block->max - min;
    if (block->nulls == rows)
        return;
    if (span >= 64) {
        sketch_integers(feed, values, block);
        return;
    }
    Lanes present = {0};
    for (int row = 0; row < rows; row += LANES) {
        Lanes group = lanes_load_some(values + row, rows - row, VALUE_NULL);
        present |= lanes_left(lanes_all(1), (Lanes)((UnsignedLanes)group - min));
    }
    for (uint64_t left = lanes_union(present) & UINT64_MAX >> (63 - span); left; left &= left - 1)
        sketch_add(feed->sketch, min + (uint64_t)__builtin_ctzll(left));
}

/* Maps the bits of doubles to integers in the same order, and back. */
VECTOR_INLINE Lanes in_integer_order(Lanes bits)
{
    return bits ^ lanes_down(bits < 0, 1);
}

static double greatest_real(Lanes ordered)
{
    int64_t bits = in_integer_order(lanes_all(lanes_greatest(ordered)))[0];
    double real;
    memcpy(&real, &bits, sizeof real);
    return real;
}

void SIMD_NAME(block_take_reals)(const int64_t *bits, ColumnBlock *block, SketchFeed *feed,
                                 char *out)
{
    const int64_t infinity = INT64_C(0x7ff) << 52, nan = INT64_MAX;
    const Lanes lowest = in_integer_order(lanes_all(infinity | INT64_MIN));
    Lanes max = lowest, negated_min = lowest, nulls = {0};
    int rows = block->rows;
    for (int first = 0; first < rows; first += BATCH) {
        int64_t batch[BATCH];
        int count = MIN(rows - first, BATCH);
        for (int at = 0; at < count; at += LANES) {
            Lanes group = lanes_load_some(bits + first + at, count - at, nan);
            Lanes null = (group & INT64_MAX) > infinity, ordered = in_integer_order(group);
            max = lanes_max(max, lanes_choose(null, lowest, ordered));
            negated_min = lanes_max(negated_min, lanes_choose(null, lowest, ~ordered));
            nulls -= null;
            lanes_store(batch + at, lanes_choose(null, lanes_all(nan), group));
        }
        sketch_batch(feed, batch, count, nan);
    }
    memcpy(out, bits, (size_t)rows * sizeof *bits);
    block->real_min = -greatest_real(negated_min);
    block->real_max = greatest_real(max);
    block->nulls = (uint32_t)lanes_sum(nulls) - (uint32_t)(-rows & (LANES - 1));
}

int64_t SIMD_NAME(block_measure_texts)(Cells cells, ColumnBlock *block)
{
    Lanes bytes = {0}, nulls = {0}, longest = {0};
    for (int row = 0; row < cells.count; row += LANES) {
        Lanes lengths = lanes_load_some(cells.cells + row, cells.count - row, 0) >> 32;
        bytes += lengths;
        longest = lanes_max(longest, lengths);
        nulls += lanes_down(lengths, 63);
    }
    block->nulls = (uint32_t)lanes_sum(nulls);
    block->text_bytes = (int64_t)lanes_sum(bytes + nulls);
    return lanes_greatest(longest);
}

VECTOR_INLINE bool add_texts(Cells cells, int from, int to, TextSet *set, int16_t *restrict codes)
{
    for (int row = from; row < to; row++) {
        Text text = cells_text(cells, row);
        int code = -1;
        if (text.length >= 0 && (code = text_set_add(set, text)) < 0)
            return false;
        codes[row] = (int16_t)code;
    }
    return true;
}

/* While the set has few texts, comparing a vector of cells with each is faster than hashing them.
 * Each cell fits in `words` words, with its length in the last byte. Returns the rows that have
 * their codes. */
VECTOR_INLINE int code_by_comparing(Cells cells, TextSet *set, int16_t *restrict codes, int words)
{
    const int few = 4 * LANES / words + 1;
    Lanes known[4 * LANES + 1][KEY_WORDS];
    int row = 0, count = 0;
    for (; row + LANES <= cells.count; row += LANES) {
        const Cell *group = cells.cells + row;
        Lanes length = cell_lengths(group);
        LanePair head = cell_heads(cells.bytes, group, 0);
        Lanes key[KEY_WORDS] = {head.first, head.second};
        if (words > 2)
            key[2] = cell_heads(cells.bytes, group, 16).first;
#pragma GCC unroll KEY_WORDS
        for (int word = 0; word < words; word++)
            key[word] = first_bytes(key[word], length - 8 * word);
        key[words - 1] |= (Lanes)((UnsignedLanes)length << 56);
        Lanes found = lanes_all(-1);
        for (int code = 0; code < count; code++) {
            Lanes differences = {0};
#pragma GCC unroll KEY_WORDS
            for (int word = 0; word < words; word++)
                differences |= key[word] ^ known[code][word];
            found = lanes_if_zero(differences, lanes_all(code), found);
        }
        lanes_store_narrow(codes + row, found, sizeof *codes);
        if (G_LIKELY(!lanes_mask(found & ~length)))
            continue;
        if (!add_texts(cells, row, row + LANES, set, codes) || set->count > few)
            break;
        for (; count < set->count; count++) {
            const uint64_t *stored = set->keys[count].words;
            for (int word = 0; word < words; word++)
                known[count][word] = lanes_all((int64_t)stored[word]);
            known[count][words - 1] |= (int64_t)stored[KEY_WORDS - 1];
        }
    }
    return row;
}

bool SIMD_NAME(block_find_codes)(Cells cells, int64_t longest, TextSet *set, int16_t *codes)
{
    int done = longest < 8            ? code_by_comparing(cells, set, codes, 1)
               : longest < 16         ? code_by_comparing(cells, set, codes, 2)
               : longest <= KEY_BYTES ? code_by_comparing(cells, set, codes, KEY_WORDS)
                                      : 0;
    return add_texts(cells, done, cells.count, set, codes);
}

/* A hash for sketches, which is the same at any width of vector: NH over stripes of 64 bytes, as in
 * XXH3. If it `copies` the text to `out`, it does so, in whole stripes. */
VECTOR_INLINE int64_t hash_text(Text text, bool copies, char *out)
{
    enum { STRIPE = 64, STRIPE_WORDS = STRIPE / 8 };
    static const uint64_t KEYS[STRIPE_WORDS] = {
        0xbe4ba423396cfeb8, 0x1cad21f72c81017c, 0xdb979083e96dd4de, 0x1f67b3b7a4a44072,
        0x78e5c0cc4ee679cb, 0x2172ffcc7dd05a82, 0x8e2443f7744608b8, 0x4c263a81e69035e0};
    static const int64_t ONES_THEN_ZEROES[2 * STRIPE_WORDS] = {-1, -1, -1, -1, -1, -1, -1, -1};
    UnsignedLanes sums = {0};
    uint64_t salt = 0; /* so that each stripe has other keys */
    int64_t done = 0;
    do {
        const char *mask = (const char *)(ONES_THEN_ZEROES + STRIPE_WORDS) -
                           MIN(text.length - done, (int64_t)STRIPE);
#pragma GCC unroll 4
        for (int at = 0; at < STRIPE; at += VECTOR_BYTES) {
            Lanes words = lanes_load(text.bytes + done + at);
            if (copies)
                lanes_store(out + done + at, words);
            Lanes keyed =
                (words & lanes_load(mask + at)) ^ lanes_load(KEYS + at / 8) ^ (int64_t)salt;
            sums += (UnsignedLanes)lanes_multiply(keyed, lanes_down(keyed, 32));
        }
        done += STRIPE;
        salt += UINT64_C(0x9e3779b97f4a7c15);
    } while (done < text.length);
    return (int64_t)(lanes_sum((Lanes)sums) + (uint64_t)text.length);
}

void SIMD_NAME(block_write_texts)(Cells cells, SketchFeed *feed, char *out)
{
    for (int first = 0; first < cells.count; first += BATCH) {
        int64_t hashes[BATCH];
        int count = 0;
        for (int row = first; row < MIN(first + BATCH, cells.count); row++) {
            Text text = cells_text(cells, row);
            if (text.length < 0)
                continue;
            hashes[count++] = hash_text(text, true, out);
            out += text.length;
        }
        sketch_batch(feed, hashes, count, VALUE_NULL);
    }
}

void SIMD_NAME(block_sketch_set)(const TextSet *set, SketchFeed *feed)
{
    for (int code = 0; code < set->count; code++)
        sketch_add(feed->sketch, (uint64_t)hash_text(text_set_get(set, code), false, NULL));
}

/* Merges HyperLogLog sketches, and estimates their counts. */
#include "engine/store/segment/sketch.h"

#include <math.h>

void sketch_raise_slowly(Sketch *sketch, uint64_t slot, uint64_t rest)
{
    uint8_t rank = rest == UINT64_MAX ? 0 : (uint8_t)(__builtin_clzll(rest) + 1);
    uint8_t old = __atomic_load_n(&sketch->ranks[slot], __ATOMIC_RELAXED);
    while (rank > old && !__atomic_compare_exchange_n(&sketch->ranks[slot], &old, rank, true,
                                                      __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
}

void sketch_feed_begin(SketchFeed *feed, int rows)
{
    enum { LEAST_ROWS = 16 * SKETCH_REGISTERS }; /* with fewer, the floor is too low to help */
    feed->rows += rows;
    if (feed->rows < LEAST_ROWS || feed->rows < feed->next_refresh)
        return;
    feed->next_refresh = 2 * feed->rows;
    feed->floor = 64;
    for (int i = 0; i < SKETCH_REGISTERS; i++) {
        int rank = __atomic_load_n(&feed->sketch->ranks[i], __ATOMIC_RELAXED);
        feed->floor = rank < feed->floor ? rank : feed->floor;
    }
}

static bool changes_nothing(const Sketch *sketch, uint64_t value)
{
    SKETCH_MIX(value);
    return !sketch_would_rise(sketch, value >> (64 - SKETCH_BITS), SKETCH_REST(value));
}

/* Offsets from `min` are unsigned, so one comparison tells whether a value is in the batch's range.
 */
void sketch_feed_learn(SketchFeed *feed, int64_t min, int64_t max, int steps)
{
    uint64_t first = (uint64_t)min, span = (uint64_t)max - first;
    uint64_t from = feed->known_count ? feed->known_from : first + span / 2;
    uint64_t end = from + feed->known_count;
    for (; steps > 0 && end - first <= span && changes_nothing(feed->sketch, end); steps--)
        end++;
    for (; steps > 0 && from - 1 - first <= span && changes_nothing(feed->sketch, from - 1);
         steps--)
        from--;
    feed->known_from = from;
    feed->known_count = end - from;
}

void sketch_merge(Sketch *restrict sketch, const Sketch *restrict other)
{
    for (int i = 0; i < SKETCH_REGISTERS; i++)
        sketch->ranks[i] = sketch->ranks[i] > other->ranks[i] ? sketch->ranks[i] : other->ranks[i];
}

/* The term of the harmonic mean for the empty registers, which are a fraction `empty` of all. This
 * is Ertl's correction, with which one formula serves small counts and large. */
static double weight_of_empty(double empty)
{
    double sum = empty, factor = 1;
    for (int i = 0; i < 32; i++) {
        empty *= empty;
        sum += empty * factor;
        factor *= 2;
    }
    return sum;
}

int64_t sketch_estimate(const Sketch *sketch)
{
    int counts[65] = {0};
    for (int i = 0; i < SKETCH_REGISTERS; i++)
        counts[__atomic_load_n(&sketch->ranks[i], __ATOMIC_RELAXED)]++;
    const double registers = SKETCH_REGISTERS;
    double sum = 0;
    for (int rank = 64; rank > 0; rank--)
        sum = (sum + counts[rank]) / 2;
    sum += registers * weight_of_empty(counts[0] / registers);
    return llround(registers * registers / (2 * M_LN2 * sum));
}

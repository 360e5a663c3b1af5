/* Estimates how many distinct values a column has, to within about 2.3%: a HyperLogLog. Plain data;
 * all zeroes is empty. Threads may add to one sketch at the same time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { SKETCH_BITS = 11, SKETCH_REGISTERS = 1 << SKETCH_BITS };

typedef struct {
    uint8_t ranks[SKETCH_REGISTERS];
} Sketch;

/* These two are macros so that they serve vectors too. The top SKETCH_BITS of a hash choose a
 * register, and the rest give the rank. */
#define SKETCH_MIX(value)                                                                          \
    ((value) = ((value) ^ (value) >> 32) * UINT64_C(0x9e3779b97f4a7c15),                           \
     (value) = ((value) ^ (value) >> 32) * UINT64_C(0xd6e8feb86659fd93),                           \
     (value) = ((value) ^ (value) >> 32) * UINT64_C(0x9e3779b97f4a7c15))
#define SKETCH_REST(hash) ((hash) << SKETCH_BITS | UINT64_C(1) << (SKETCH_BITS - 1))

/* The rank of `rest` is its leading zeroes plus one. All ones raises nothing. */
void sketch_raise_slowly(Sketch *sketch, uint64_t slot, uint64_t rest);

/* Nearly always the rank is no higher, which is cheaper to see than the rank is to count. */
static inline bool sketch_would_rise(const Sketch *sketch, uint64_t slot, uint64_t rest)
{
    return rest <= UINT64_MAX >> __atomic_load_n(&sketch->ranks[slot], __ATOMIC_RELAXED);
}

static inline void sketch_raise(Sketch *sketch, uint64_t slot, uint64_t rest)
{
    if (__builtin_expect(sketch_would_rise(sketch, slot, rest), 0))
        sketch_raise_slowly(sketch, slot, rest);
}

static inline void sketch_add(Sketch *sketch, uint64_t value)
{
    SKETCH_MIX(value);
    sketch_raise(sketch, value >> (64 - SKETCH_BITS), SKETCH_REST(value));
}

/* One thread's way into a sketch. It knows of values that would change nothing, and most values are
 * soon among those. All but `sketch` starts as zeroes. */
typedef struct {
    Sketch *sketch;
    int floor;                        /* no register has a lower rank */
    int64_t rows, next_refresh;       /* the floor is found again each time that the rows double */
    uint64_t known_from, known_count; /* a run of such integers */
} SketchFeed;

/* Call it before a batch of rows is added. */
void sketch_feed_begin(SketchFeed *feed, int rows);
/* Call it after a batch of integers from `min` to `max`. It widens the known run within those, by
 * at most `steps`. */
void sketch_feed_learn(SketchFeed *feed, int64_t min, int64_t max, int steps);

void sketch_merge(Sketch *sketch, const Sketch *other);
int64_t sketch_estimate(const Sketch *sketch);

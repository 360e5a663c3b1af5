/* The sort order of a step's rows, as normalised keys and as a comparison. */
#pragma once

#include "engine/exec/pipeline/run.h"

/* Encodes the sort keys as a sequence of 64-bit words that compare as unsigned integers. */
typedef struct Ordering Ordering;

/* `by_hash` allows sorting by the partition's hash first, for a window whose partitions may come in
 * any order. */
Ordering *ordering_new(Arena *arena, const Step *step, bool by_hash);

/* Whether the step that reads a window's rows may take them in any order. */
bool order_is_unread(const Step *window);

/* Identifies one of the words. All zeroes is the first. */
typedef struct {
    int word;
    int64_t depth; /* bytes of a text that earlier words have covered */
} WordPlace;

/* Sets the entries' keys to that word of their rows. */
void ordering_fill(const Ordering *ordering, WordPlace place, SortEntry *entries, int64_t count);
/* Advances `place`, for rows whose word there is `word`. Returns false if that was their last. */
bool ordering_advance(const Ordering *ordering, WordPlace *place, uint64_t word);
/* The last word, if it is of integers and only breaks the ties of earlier ones; else 0. */
int ordering_tie_breaker(const Ordering *ordering);
/* Prefetches the fields that later words of these rows will read. */
void ordering_warm(const Ordering *ordering, const SortEntry *entries, int64_t count);

/* How a window's row relates to the previous one: a new partition, the same partition, or a
 * peer. */
typedef enum { KIN_NONE, KIN_PARTITION, KIN_PEER } Kinship;

bool ordering_is_for_window(const Ordering *ordering);
/* For rows that are equal in all words before `place`. */
Kinship ordering_kinship(const Ordering *ordering, WordPlace place);
/* For two rows in sorted order. */
Kinship ordering_kinship_of(const Ordering *ordering, const uint8_t *previous, const uint8_t *row);

bool ordering_same_partition(const Ordering *ordering, const uint8_t *a, const uint8_t *b);

/* The value of a window's `peers` slot, given the previous row's. */
static inline int64_t peers_after(int64_t previous, Kinship kinship)
{
    return kinship == KIN_NONE ? 0 : (previous | 1) + (kinship == KIN_PEER ? 0 : 2);
}

/* A RowCompare. */
int ordering_compare(const void *ordering, const uint8_t *a, const uint8_t *b);

/* Negative, zero or positive, as `a` sorts before, with or after `b`. */
int order_compare_values(const OrderKey *key, Value a, Value b);

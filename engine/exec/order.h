/* Puts rows in the order of a step's keys. */
#pragma once

#include "engine/exec/run.h"

/* The keys, as a sequence of 64-bit words whose unsigned order is theirs. */
typedef struct Ordering Ordering;

Ordering *ordering_new(Arena *arena, OrderList keys);

/* The memory that sorting takes for each row. */
enum { SORT_BYTES_A_ROW = 2 * sizeof(SortEntry) };

/* Entries for all of `rows`, which are in memory, in order, in a block of `rows`. It works on all
 * lanes if `parallel`, and else on the calling thread. */
SortEntry *ordering_sort(const Ordering *ordering, Execution *execution, RowSet *rows,
                         bool parallel, GError **error);

/* A RowCompare. */
int ordering_compare(const void *ordering, const uint8_t *a, const uint8_t *b);

/* Below, at or above zero, as `a` comes before `b`, with it or after. */
int order_compare_values(const OrderKey *key, Value a, Value b);

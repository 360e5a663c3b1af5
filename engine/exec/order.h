/* Puts rows in the order of a step's keys. The sort is stable. */
#pragma once

#include "engine/exec/run.h"

/* The keys, as a sequence of 64-bit words whose unsigned order is theirs. */
typedef struct Ordering Ordering;

Ordering *ordering_new(Arena *arena, OrderList keys);

/* Entries for all of `rows`, in order, in memory that `owner` holds. With `execution`, on all
 * lanes; without, on the calling thread. */
SortEntry *ordering_sort(const Ordering *ordering, Execution *execution, const RowSet *rows,
                         RowSet *owner, GError **error);

/* Below, at or above zero, as `a` comes before `b`, with it or after. */
int order_compare_values(const OrderKey *key, Value a, Value b);

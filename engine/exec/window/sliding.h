/* An aggregate with mergeable states, over one piece of a moving frame, in amortised constant time
 * for each row. The kernel has already put each row's own states in the row. */
#pragma once

#include "engine/exec/window/partition.h"

typedef struct SlidingAggregate SlidingAggregate;

/* `merge` is the kernel's function for the task's states. Sets partition->error on failure. */
SlidingAggregate *sliding_new(WindowPartition *partition, const WindowTask *task,
                              const MergeCode *merge);
void sliding_free(SlidingAggregate *aggregate);

/* Call it before the first row of each partition. */
void sliding_restart(SlidingAggregate *aggregate);
/* Sets the frame states in `row` to the aggregate over `frame`, whose edges never move back. */
void sliding_evaluate(SlidingAggregate *aggregate, RowInterval frame, uint8_t *row);
/* Merges the frame states that `piece` has left in `row` into those of `whole`. */
void sliding_add_piece(SlidingAggregate *whole, const SlidingAggregate *piece, uint8_t *row);

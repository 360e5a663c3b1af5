/* Computes window functions over sorted rows, which may be in memory or spilled. The kernel has
 * already computed every argument, and each row's own aggregate states. */
#pragma once

#include "engine/exec/feed.h"

/* One thread's. */
typedef struct Evaluator Evaluator;

/* `run` is the step's, and open. */
Evaluator *evaluator_new(const Run *run, GError **error);
void evaluator_free(Evaluator *evaluator);

/* Whether `row` is of the same partition as the one before it. */
bool window_continues(const Step *step, const uint8_t *previous, const uint8_t *row);
/* Sets the `peers` slot of `row`. `previous` is NULL for the first of a partition. */
void window_number_row(const Step *step, const uint8_t *previous, uint8_t *row);

/* Fills in, where they lie, the rows of one partition. */
bool evaluate_entries(Evaluator *evaluator, const SortEntry *entries, int64_t count,
                      GError **error);
/* Passes on the rows of any number of partitions, filled in. */
bool evaluate_pages(Evaluator *evaluator, const RowSet *rows, Feeder *feeder, GError **error);

/* Sorted runs, through which sorts and ordered windows spill. One thread at a time. */
#pragma once

#include "spill/rowset.h"

/* Below, at or above zero. */
typedef int RowCompare(const void *order, const uint8_t *a, const uint8_t *b);
/* `row` is valid during the call. */
typedef bool RowVisit(void *context, const uint8_t *row, GError **error);

typedef struct {
    RowCompare *compare;
    const void *order;
    int fan_in;       /* how many runs there is memory to read at once, a page each; at least 2 */
    int64_t max_rows; /* the rest are not wanted */
    RowVisit *visit;
    void *context;
} RunMerge;

/* An empty array of RowSets, which clears each that it drops. */
GArray *runs_new(void);

/* Visits the rows of all runs in order, after merging them into fewer for as long as they are too
 * many. Leaves `runs` empty. */
bool runs_merge(GArray *runs, const RunMerge *merge, GError **error);

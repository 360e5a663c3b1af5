/* A row set: the rows of one step, in pages of the query's memory. One thread at a time.
 *
 * Rows are written through a PageCursor, by a kernel or by rowset_copy, and count as part of the
 * set once they are sealed into a span. */
#pragma once

#include "engine/plan/steps.h"
#include "engine/runtime/kernel.h"

typedef struct {
    uint8_t *rows;
    int64_t count;
    int64_t sequence; /* spans are in the source's order when sorted by this */
} Span;

typedef struct {
    MemAccount *account;
    const Step *step;
    GArray *blocks, *spans; /* NULL while empty */
    int64_t count;
    size_t page_size; /* of the latest; they start small and double */
    uint8_t *unsealed;
} RowSet;

static inline RowSet rowset_new(MemAccount *account, const Step *step)
{
    return (RowSet){.account = account, .step = step};
}

/* Frees everything, and leaves the set empty. */
void rowset_clear(RowSet *set);

/* Memory that is freed with the set. */
void *rowset_block(RowSet *set, size_t size, GError **error);

/* Seals the cursor's rows, and moves it to a new page with at least `wanted` bytes. */
bool rowset_refill(RowSet *set, PageCursor *cursor, int64_t wanted, int64_t sequence,
                   GError **error);
void rowset_seal(RowSet *set, const PageCursor *cursor, int64_t sequence);
/* Appends a copy of `row`, with its text, and returns it. */
uint8_t *rowset_copy(RowSet *set, PageCursor *cursor, const uint8_t *row, GError **error);

/* Moves all of `from` to the end of `set`. */
void rowset_take(RowSet *set, RowSet *from);
void rowset_sort_spans(RowSet *set);
/* Leaves out the first `offset` rows, and those past `limit`, if that is not negative. */
void rowset_trim(RowSet *set, int64_t offset, int64_t limit);

static inline int rowset_span_count(const RowSet *set)
{
    return set->spans ? (int)set->spans->len : 0;
}

static inline Span *rowset_span(const RowSet *set, int64_t index)
{
    return &g_array_index(set->spans, Span, index);
}

/* A row whose every slot is NULL. */
uint8_t *rowset_null_row(RowSet *set, GError **error);
/* Puts the states in `row` as they are before any merge. */
void row_reset_states(StateList states, uint8_t *row);

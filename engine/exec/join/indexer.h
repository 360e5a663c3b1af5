/* What the files that build a join index share. */
#pragma once

#include "engine/exec/pipeline/run.h"

typedef struct {
    Execution *execution;
    const Step *table;
    const RowSet *rows;
    RowSet *owner; /* of the index's memory */
    JoinIndex *index;
    bool shared; /* several workers link rows into the same chains */
} Indexer;

typedef struct {
    uint8_t *first, *end;
    int size;
} RowRange;

static inline RowRange rows_of_span(const RowSet *rows, int64_t index)
{
    const Span *span = rowset_span(rows, index);
    uint8_t *first = rowset_rows(rows, span);
    return (RowRange){first, first + (ptrdiff_t)span->count * rows->shape.size, rows->shape.size};
}

/* Tasks, and the rows within each, go from last to first, so that a single worker leaves each chain
 * in source order. */
static inline RowRange rows_of_task(const Indexer *indexer, int64_t task)
{
    return rows_of_span(indexer->rows, rowset_span_count(indexer->rows) - 1 - task);
}

/* Runs a task for each span, on one worker unless the index is shared. */
bool indexer_each_span(const Indexer *indexer, JobTask *task, void *context, GError **error);
/* Zeroes a large block on all workers. */
bool indexer_clear(const Indexer *indexer, void *block, size_t size, GError **error);

/* The size of the bitmap for one of the table's keys. */
size_t rank_word_count(const Step *table, int key);
/* Adds that bitmap to the index. If it is the only key, this also links the rows by rank. */
bool rank_index_build(const Indexer *indexer, int key, GError **error);

/* Builds a join table: the rows are gathered first, and indexed once their number is known.
 *
 * One integer key of a modest range gets a ranked index, which is a bitmap of the keys (and so an
 * exact filter for the probing scan) and needs no comparison of keys. Any other gets tagged chains.
 * Lanes link rows with relaxed atomics; the end of the parallel call publishes them. */
#include "engine/exec/run.h"

#include <string.h>

typedef struct {
    const RowSet *rows;
    const Field *key;
    JoinIndex *index;
    RankWord *words;
    uint64_t *directory;
    bool shared; /* several lanes are at it */
} Indexer;

/* Last to first, so that one lane leaves each chain in the source's order. */
#define EACH_ROW_BACKWARDS(row, indexer, task)                                                     \
    const Span *span =                                                                             \
        rowset_span((indexer)->rows, rowset_span_count((indexer)->rows) - 1 - (task));             \
    int row_size = (indexer)->rows->step->row_size;                                                \
    for (uint8_t *row = span->rows + span->count * row_size; row > span->rows && (row -= row_size);)

/* A NULL lies far outside the span. */
static uint64_t key_offset(const Indexer *indexer, const uint8_t *row)
{
    int64_t key = (int64_t)form_load(row + indexer->key->offset, indexer->key->form.width);
    return (uint64_t)key - (uint64_t)indexer->index->min_key;
}

static void set_bits(const Indexer *indexer, uint64_t word, uint32_t bits)
{
    if (indexer->shared)
        __atomic_fetch_or(&indexer->words[word].bits, bits, __ATOMIC_RELAXED);
    else
        indexer->words[word].bits |= bits;
}

static bool mark_keys(void *context, int64_t task, int lane, GError **error)
{
    (void)lane, (void)error;
    const Indexer *indexer = context;
    uint64_t word = 0;
    uint32_t bits = 0; /* gathered while the keys stay in one word, as sorted ones do */
    EACH_ROW_BACKWARDS(row, indexer, task)
    {
        uint64_t offset = key_offset(indexer, row);
        if (offset >= indexer->index->key_span)
            continue;
        if (offset / 32 != word) {
            set_bits(indexer, word, bits);
            word = offset / 32;
            bits = 0;
        }
        bits |= UINT32_C(1) << offset % 32;
    }
    set_bits(indexer, word, bits);
    return true;
}

static bool link_ranked(void *context, int64_t task, int lane, GError **error)
{
    (void)lane, (void)error;
    const Indexer *indexer = context;
    EACH_ROW_BACKWARDS(row, indexer, task)
    {
        uint64_t offset = key_offset(indexer, row), *next = (uint64_t *)row;
        if (offset >= indexer->index->key_span)
            continue;
        RankWord word = indexer->words[offset / 32];
        uint32_t earlier = word.bits & ((UINT32_C(1) << offset % 32) - 1);
        uint64_t *head = &indexer->directory[word.rank + (uint32_t)__builtin_popcount(earlier)];
        if (indexer->shared && !indexer->index->unique) {
            *next = __atomic_exchange_n(head, (uintptr_t)row, __ATOMIC_RELAXED);
        } else {
            *next = indexer->index->unique ? 0 : *head;
            *head = (uintptr_t)row;
        }
    }
    return true;
}

static bool link_hashed(void *context, int64_t task, int lane, GError **error)
{
    (void)lane, (void)error;
    enum { ROWS_AHEAD = 16 };
    const uint64_t POINTER = (UINT64_C(1) << POINTER_BITS) - 1;
    const Indexer *indexer = context;
    int shift = indexer->index->shift;
    EACH_ROW_BACKWARDS(row, indexer, task)
    {
        ptrdiff_t ahead = (ptrdiff_t)ROWS_AHEAD * row_size;
        if (row - span->rows >= ahead)
            __builtin_prefetch(&indexer->directory[*(uint64_t *)(row - ahead) >> shift], 1);
        uint64_t *header = (uint64_t *)row, hash = *header,
                 *head = &indexer->directory[hash >> shift];
        uint64_t old = __atomic_load_n(head, __ATOMIC_RELAXED), linked;
        do {
            *header = old & POINTER;
            linked = (uintptr_t)row | (old & ~POINTER) | join_tag(hash);
        } while (indexer->shared &&
                 !__atomic_compare_exchange_n(head, &old, linked, true, __ATOMIC_RELAXED,
                                              __ATOMIC_RELAXED));
        if (!indexer->shared)
            *head = linked;
    }
    return true;
}

static bool for_each_span(Execution *execution, Indexer *indexer, JobTask *task, GError **error)
{
    return exec_tasks(execution, indexer->shared ? indexer->rows->count : 0,
                      rowset_span_count(indexer->rows), task, indexer, error);
}

static void *zeroed_block(RowSet *rows, size_t size, GError **error)
{
    void *block = rowset_block(rows, size, error);
    return block ? memset(block, 0, size) : NULL;
}

/* The bitmap costs a quarter of a byte for each key in the range, which the rows or the probes have
 * to outweigh. */
static bool suits_ranking(const Step *step, int64_t row_count)
{
    const int64_t ALWAYS = 4096, KEYS_A_ROW = 64, KEYS_A_PROBE = 16, MAX_FOR_PROBES = 1 << 27;
    if (step->keys.count != 1 || step->null_keys_match || row_count > INT32_MAX)
        return false;
    const Form *form = &step->keys.items[0]->field.form;
    int64_t for_probes = MIN(step->max_probes, MAX_FOR_PROBES / KEYS_A_PROBE) * KEYS_A_PROBE;
    return form_is_integer(form) && form->width <= 8 &&
           form->range.max - form->range.min < MAX(ALWAYS, MAX(row_count * KEYS_A_ROW, for_probes));
}

static bool index_ranked(Execution *execution, RowSet *rows, Indexer *indexer, GError **error)
{
    JoinIndex *index = indexer->index;
    indexer->key = &rows->step->keys.items[0]->field;
    Range range = indexer->key->form.range;
    index->ranked = true;
    index->min_key = (int64_t)range.min;
    index->key_span = (uint64_t)(range.max - range.min) + 1;
    size_t word_count = index->key_span / 32 + 1;
    index->words = indexer->words = zeroed_block(rows, word_count * sizeof(RankWord), error);
    if (!index->words || !for_each_span(execution, indexer, mark_keys, error))
        return false;
    uint32_t keys = 0;
    for (size_t i = 0; i < word_count; i++) {
        indexer->words[i].rank = keys;
        keys += (uint32_t)__builtin_popcount(indexer->words[i].bits);
    }
    index->unique = keys == rows->count;
    index->density = (double)keys / (double)index->key_span;
    /* A probe for an absent key reads the entry after those of the keys below it. */
    index->directory = indexer->directory =
        zeroed_block(rows, (keys + 1) * sizeof(uint64_t), error);
    return index->directory && for_each_span(execution, indexer, link_ranked, error);
}

static bool index_hashed(Execution *execution, RowSet *rows, Indexer *indexer, GError **error)
{
    int bits = rows->step->keys.count ? (int)g_bit_storage((gulong)(rows->count * 3 / 2)) : 1;
    indexer->index->shift = 64 - bits;
    indexer->index->directory = indexer->directory =
        zeroed_block(rows, sizeof(uint64_t) << bits, error);
    return indexer->directory && for_each_span(execution, indexer, link_hashed, error);
}

bool exec_build(Execution *execution, Step *step, GError **error)
{
    enum { MIN_SHARED_ROWS = 64 << 10 };
    RowSet *rows = &execution->results[step->id].rows;
    StepView *view = &execution->views[step->id];
    Run run = {.execution = execution, .step = step, .pipeline = step->pipelines.items[0]};
    if (!run_into(&run, rows, error))
        return false;
    view->row_count = rows->count;
    view->index.null_row = rowset_null_row(rows, error);
    Indexer indexer = {.rows = rows,
                       .index = &view->index,
                       .shared = rows->count >= MIN_SHARED_ROWS && step->keys.count &&
                                 job_lanes(execution->job) > 1};
    bool ranked = suits_ranking(step, rows->count);
    step->real.remark = ranked ? "indexed by rank" : NULL;
    return view->index.null_row &&
           (ranked ? index_ranked : index_hashed)(execution, rows, &indexer, error);
}

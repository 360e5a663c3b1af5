/* Builds the index of a join table, once its row count is known.
 *
 * A single integer key with a modest range gets a ranked index: a bitmap of the keys, in which a
 * key's rank is its position in the directory. It needs no key comparisons, and the bitmap is an
 * exact filter for the probing scan: see rank_index.c. Other keys get a chained hash table with
 * tagged pointers, and a bitmap filter on one key if that suits.
 *
 * Workers link rows with relaxed atomics. The end of the parallel call publishes them. */
#include "engine/exec/join/indexer.h"
#include "engine/exec/join/join.h"
#include "engine/exec/join/range_index.h"

#include <string.h>
#include <sys/uio.h>

enum { CLEARED_BYTES_A_TASK = 256 << 10 };

bool indexer_each_span(const Indexer *indexer, JobTask *task, void *context, GError **error)
{
    return exec_tasks(indexer->execution, indexer->shared ? indexer->rows->count : 0,
                      rowset_span_count(indexer->rows), task, context, error);
}

static bool clear_part(void *context, int64_t task, int worker, GError **error)
{
    (void)worker, (void)error;
    const struct iovec *block = context;
    size_t start = (size_t)task * CLEARED_BYTES_A_TASK;
    memset((char *)block->iov_base + start, 0, MIN(block->iov_len - start, CLEARED_BYTES_A_TASK));
    return true;
}

bool indexer_clear(const Indexer *indexer, void *block, size_t size, GError **error)
{
    enum { CACHED_BYTES = 1 << 20 }; /* a lone worker wants so few in its own cache */
    int64_t work = indexer->shared || size > CACHED_BYTES ? (int64_t)size : 0;
    return exec_tasks(indexer->execution, work, (int64_t)(size - 1) / CLEARED_BYTES_A_TASK + 1,
                      clear_part, &(struct iovec){block, size}, error);
}

static bool link_hashed(void *context, int64_t task, int worker, GError **error)
{
    (void)worker, (void)error;
    enum { ROWS_AHEAD = 16 };
    const Indexer *indexer = context;
    uint64_t *directory = (uint64_t *)indexer->index->directory;
    int64_t shift = indexer->index->shift;
    bool shared = indexer->shared;
    RowRange rows = rows_of_task(indexer, task);
    for (uint8_t *row = rows.end; row > rows.first;) {
        row -= rows.size;
        ptrdiff_t ahead = (ptrdiff_t)ROWS_AHEAD * rows.size;
        if (row - rows.first >= ahead)
            __builtin_prefetch(&directory[*(uint64_t *)(row - ahead) >> shift], 1);
        uint64_t *header = (uint64_t *)row, hash = *header, *head = &directory[hash >> shift];
        uint64_t old = __atomic_load_n(head, __ATOMIC_RELAXED), linked;
        do {
            *header = old & POINTER_MASK;
            linked = (uintptr_t)row | (old & ~POINTER_MASK) | join_tag(hash);
        } while (shared && !__atomic_compare_exchange_n(head, &old, linked, true, __ATOMIC_RELAXED,
                                                        __ATOMIC_RELAXED));
        if (!shared)
            *head = linked;
    }
    return true;
}

/* The bitmap costs two bits for each key in the range, so there must be enough rows or probes. */
static bool suits_bitmap(const Step *table, int key, int64_t row_count)
{
    const int64_t ALWAYS = 4096, KEYS_A_ROW = 64, KEYS_A_PROBE = 16, MAX_FOR_PROBES = 1 << 27;
    if (table->null_keys_match || row_count > INT32_MAX)
        return false;
    const PhysicalType *ptype = &table->keys.items[key]->field.ptype;
    int64_t for_probes = MIN(table->max_probes, MAX_FOR_PROBES / KEYS_A_PROBE) * KEYS_A_PROBE;
    return ptype_is_integer(ptype) && ptype->width <= 8 &&
           ptype->range.max - ptype->range.min <
               MAX(ALWAYS, MAX(row_count * KEYS_A_ROW, for_probes));
}

/* The suitable key with the widest range, which is likely to be the most selective; or -1. */
static int bitmap_key(const Step *table, int64_t row_count)
{
    int best = -1;
    for (int key = 0; key < table->keys.count; key++)
        if (suits_bitmap(table, key, row_count) &&
            (best < 0 || rank_word_count(table, key) > rank_word_count(table, best)))
            best = key;
    return best;
}

static int directory_bits(const Step *table, int64_t row_count)
{
    return table->keys.count ? (int)g_bit_storage((gulong)(row_count * 3 / 2)) : 1;
}

size_t join_index_bytes(const Step *table, int64_t row_count, bool may_rank)
{
    int key = may_rank ? bitmap_key(table, row_count) : -1;
    size_t bitmap = key < 0 ? 0 : rank_word_count(table, key) * sizeof(RankWord);
    size_t trees = table->range_summaries.count ? range_index_bytes(table, row_count) : 0;
    if (bitmap && table->keys.count == 1 && !trees)
        return bitmap + (size_t)row_count * sizeof(uint64_t);
    return MAX(bitmap, trees) + (sizeof(uint64_t) << directory_bits(table, row_count));
}

/* An atomic write to a line that other workers have cached costs about three plain ones. */
static bool sharing_pays(const Execution *execution, const Step *table, int64_t row_count)
{
    enum { MIN_ROWS = 64 << 10, MIN_WORKERS = 4, UNCACHED_ROWS = 256 << 10 };
    int workers = job_workers(execution->job);
    return table->keys.count && workers > 1 &&
           row_count >= (workers >= MIN_WORKERS ? MIN_ROWS : UNCACHED_ROWS);
}

bool join_index(Execution *execution, const Step *table, const RowSet *rows, bool may_rank,
                RowSet *owner, JoinIndex *index, GError **error)
{
    Indexer indexer = {execution, table, rows,
                       owner,     index, sharing_pays(execution, table, rows->count)};
    /* The kernel for a spilled table is compiled before its blocks are seen, and expects trees. */
    if (index->has_trees && may_rank)
        index->has_trees = range_index_pays(table, rows);
    int key = may_rank && !index->has_trees ? bitmap_key(table, rows->count) : -1;
    if (key >= 0 && !rank_index_build(&indexer, key, error))
        return false;
    if (index->ranked)
        return true;
    int bits = directory_bits(table, rows->count);
    size_t size = sizeof(uint64_t) << bits;
    uint64_t *directory = rowset_block(owner, size, error);
    index->directory = directory;
    index->shift = 64 - bits;
    if (!directory || !indexer_clear(&indexer, directory, size, error))
        return false;
    return index->has_trees
               ? range_index_build(execution, table, rows, owner, directory, index->shift, error)
               : indexer_each_span(&indexer, link_hashed, &indexer, error);
}

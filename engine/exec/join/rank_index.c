/* Builds the bitmap of a join table's key, and the directory of a ranked index.
 *
 * Rows in any order take two passes: one marks their keys, and one links each row at its key's
 * rank. Workers use relaxed atomics for that, which the end of the parallel call publishes.
 *
 * Rows that are sorted by the key, as a scan of a sorted file leaves them, take one pass and no
 * atomics. Each task then has words of its own. Its ranks start at the number of rows before it, so
 * the directory has gaps if keys repeat. */
#include "engine/base/simd.h"
#include "engine/exec/join/indexer.h"

#include <string.h>

enum { WORDS_A_TASK = 32 << 10, PREFETCH_BYTES = 2 << 10 };

/* Copied into each loop, so that its stores cannot seem to change these. */
typedef struct {
    int offset, width; /* in a row */
    uint64_t min, span;
    RankWord *words;
    uint64_t *directory;
} RankKey;

/* The start of one task's part of a sorted table. */
typedef struct {
    size_t word;
    int64_t row;
} Slice;

typedef struct {
    const Indexer *indexer;
    RankKey key;
    size_t word_count;
    Slice *slices;       /* one for each span, and then the end */
    uint32_t *subtotals; /* the keys in each WORDS_A_TASK words, and then before them */
    _Atomic int64_t linked_rows, key_count;
} Ranker;

/* The key's offset in the bitmap. That of a NULL is far outside it. */
static inline uint64_t key_offset(RankKey key, const uint8_t *row)
{
    return (uint64_t)(int64_t)ptype_load(row + key.offset, key.width) - key.min;
}

/* Returns the rank after the last word. */
static inline uint32_t rank_words(RankWord *word, const RankWord *end, uint32_t rank)
{
    for (; word < end; word++) {
        word->rank = rank;
        rank += (uint32_t)__builtin_popcount(word->bits);
    }
    return rank;
}

/* Rows that are sorted. */

/* Gives each span the words up to that of its last key. False if a sample shows that the rows are
 * not sorted. */
static bool cut_slices(Ranker *ranker)
{
    enum { SAMPLED_ROWS = 4 };
    const RowSet *set = ranker->indexer->rows;
    int count = rowset_span_count(set);
    uint64_t last = 0;
    for (int span = 0; span < count; span++) {
        RowRange rows = rows_of_span(set, span);
        for (int i = 1; i <= SAMPLED_ROWS; i++) {
            int64_t place = (rowset_span(set, span)->count - 1) * i / SAMPLED_ROWS;
            uint64_t offset = key_offset(ranker->key, rows.first + place * rows.size);
            if (offset < last || offset >= ranker->key.span)
                return false;
            last = offset;
        }
        ranker->slices[span + 1] =
            (Slice){last / 32 + 1, ranker->slices[span].row + rowset_span(set, span)->count};
    }
    ranker->slices[count].word = ranker->word_count;
    return count > 0;
}

/* The state of the one pass over a slice. */
typedef struct {
    uint64_t *entry;      /* the next free one in the directory */
    uint64_t *link;       /* of the last row */
    uint64_t last, limit; /* the offset of the last key, and the first beyond the slice */
} SliceWalk;

/* Stops at a row that is out of order, or beyond the slice. Returns the rows that it took. */
static inline int64_t link_sorted(RankKey key, SliceWalk *state, RowRange rows)
{
    SliceWalk walk = *state;
    uint8_t *row = rows.first;
    for (; row < rows.end; row += rows.size) {
        __builtin_prefetch((const void *)((uintptr_t)row + PREFETCH_BYTES), 1);
        uint64_t offset = key_offset(key, row);
        if (offset < walk.last || offset >= walk.limit)
            break;
        bool is_new = offset != walk.last || !walk.link;
        key.words[offset / 32].bits |= UINT32_C(1) << offset % 32;
        *(is_new ? walk.entry : walk.link) = (uintptr_t)row;
        walk.entry += is_new;
        walk.link = (uint64_t *)row;
        *walk.link = 0;
        walk.last = offset;
    }
    *state = walk;
    return (row - rows.first) / rows.size;
}

/* A slice leaves its span's first rows to an earlier one if they share a word with that, and so may
 * itself go on into later spans. */
COUNTS_BITS static bool build_slice(void *context, int64_t span, int worker, GError **error)
{
    (void)worker, (void)error;
    Ranker *ranker = context;
    const RowSet *set = ranker->indexer->rows;
    RankKey key = ranker->key;
    Slice start = ranker->slices[span], end = ranker->slices[span + 1];
    if (start.word == end.word)
        return true;
    RowRange rows = rows_of_span(set, span);
    for (; rows.first < rows.end && key_offset(key, rows.first) / 32 < start.word; start.row++)
        rows.first += rows.size;
    memset(key.words + start.word, 0, (end.word - start.word) * sizeof(RankWord));
    SliceWalk walk = {key.directory + start.row, NULL, start.word * 32,
                      MIN(end.word * 32, key.span)};
    int64_t reached = start.row + link_sorted(key, &walk, rows);
    for (span++; span < rowset_span_count(set) && reached == ranker->slices[span].row; span++)
        reached += link_sorted(key, &walk, rows_of_span(set, span));
    rank_words(key.words + start.word, key.words + end.word, (uint32_t)start.row);
    ranker->linked_rows += reached - start.row;
    ranker->key_count += walk.entry - (key.directory + start.row);
    return true;
}

/* Sets `*built` if the rows were sorted. */
static bool build_if_sorted(Ranker *ranker, bool *built, GError **error)
{
    const Indexer *indexer = ranker->indexer;
    int spans = rowset_span_count(indexer->rows);
    int64_t rows = indexer->rows->count;
    g_autofree Slice *slices = ranker->slices = g_new0(Slice, (size_t)spans + 1);
    if (!cut_slices(ranker))
        return true;
    ranker->key.directory =
        rowset_block(indexer->owner, ((size_t)rows + 1) * sizeof(uint64_t), error);
    bool done = ranker->key.directory &&
                exec_tasks(indexer->execution, rows / 2 + (int64_t)ranker->word_count / 8, spans,
                           build_slice, ranker, error);
    *built = ranker->linked_rows == rows;
    return done;
}

/* Rows in any order. */

/* The rows have usually left the CPU's nearer caches. */
static uint8_t *step_back(uint8_t *row, int size)
{
    __builtin_prefetch((const void *)((uintptr_t)row - PREFETCH_BYTES));
    return row - size;
}

static bool mark_keys_alone(void *context, int64_t task, int worker, GError **error)
{
    (void)worker, (void)error;
    const Ranker *ranker = context;
    RankKey key = ranker->key;
    RowRange rows = rows_of_task(ranker->indexer, task);
    for (uint8_t *row = rows.end; row > rows.first;) {
        row = step_back(row, rows.size);
        uint64_t offset = key_offset(key, row);
        if (offset < key.span)
            key.words[offset / 32].bits |= UINT32_C(1) << offset % 32;
    }
    return true;
}

/* Tests first: workers that kept writing the same few keys would fight over their cache lines. */
static void mark_shared(RankWord *word, uint32_t bits)
{
    if (bits & ~__atomic_load_n(&word->bits, __ATOMIC_RELAXED))
        __atomic_fetch_or(&word->bits, bits, __ATOMIC_RELAXED);
}

static bool mark_keys_shared(void *context, int64_t task, int worker, GError **error)
{
    (void)worker, (void)error;
    const Ranker *ranker = context;
    RankKey key = ranker->key;
    uint64_t word = 0;
    uint32_t bits = 0; /* batches the updates to one word, which helps clustered keys */
    RowRange rows = rows_of_task(ranker->indexer, task);
    for (uint8_t *row = rows.end; row > rows.first;) {
        row = step_back(row, rows.size);
        uint64_t offset = key_offset(key, row);
        if (offset >= key.span)
            continue;
        if (offset / 32 != word) {
            mark_shared(&key.words[word], bits);
            word = offset / 32;
            bits = 0;
        }
        bits |= UINT32_C(1) << offset % 32;
    }
    mark_shared(&key.words[word], bits);
    return true;
}

static RankWord *words_of_task(const Ranker *ranker, int64_t task)
{
    return ranker->key.words + MIN((size_t)task * WORDS_A_TASK, ranker->word_count);
}

COUNTS_BITS static bool count_keys(void *context, int64_t task, int worker, GError **error)
{
    (void)worker, (void)error;
    const Ranker *ranker = context;
    ranker->subtotals[task] =
        rank_words(words_of_task(ranker, task), words_of_task(ranker, task + 1), 0);
    return true;
}

static bool add_earlier_keys(void *context, int64_t task, int worker, GError **error)
{
    (void)worker, (void)error;
    const Ranker *ranker = context;
    uint32_t earlier = ranker->subtotals[task];
    const RankWord *end = words_of_task(ranker, task + 1);
    for (RankWord *word = words_of_task(ranker, task); earlier && word < end; word++)
        word->rank += earlier;
    return true;
}

/* A parallel prefix sum. */
static bool rank_all_words(Ranker *ranker, GError **error)
{
    Execution *execution = ranker->indexer->execution;
    int64_t words = (int64_t)ranker->word_count, tasks = (words - 1) / WORDS_A_TASK + 1;
    g_autofree uint32_t *subtotals = ranker->subtotals = g_new(uint32_t, (size_t)tasks);
    if (!exec_tasks(execution, words, tasks, count_keys, ranker, error))
        return false;
    uint32_t keys = 0;
    for (int64_t task = 0; task < tasks; task++) {
        keys += subtotals[task];
        subtotals[task] = keys - subtotals[task];
    }
    ranker->key_count = keys;
    return exec_tasks(execution, words, tasks, add_earlier_keys, ranker, error);
}

COUNTS_BITS static bool link_ranked(void *context, int64_t task, int worker, GError **error)
{
    (void)worker, (void)error;
    const Ranker *ranker = context;
    RankKey key = ranker->key;
    bool unique = ranker->key_count == ranker->indexer->rows->count;
    bool contended = ranker->indexer->shared && !unique;
    RowRange rows = rows_of_task(ranker->indexer, task);
    for (uint8_t *row = rows.end; row > rows.first;) {
        row = step_back(row, rows.size);
        uint64_t offset = key_offset(key, row), *next = (uint64_t *)row;
        if (offset >= key.span)
            continue;
        uint64_t *head = &key.directory[rank_at(key.words, offset)];
        if (contended) {
            *next = __atomic_exchange_n(head, (uintptr_t)row, __ATOMIC_RELAXED);
        } else {
            *next = unique ? 0 : *head;
            *head = (uintptr_t)row;
        }
    }
    return true;
}

static bool build_unsorted(Ranker *ranker, GError **error)
{
    const Indexer *indexer = ranker->indexer;
    JobTask *mark = indexer->shared ? mark_keys_shared : mark_keys_alone;
    if (!indexer_clear(indexer, ranker->key.words, ranker->word_count * sizeof(RankWord), error) ||
        !indexer_each_span(indexer, mark, ranker, error) || !rank_all_words(ranker, error))
        return false;
    if (!indexer->index->ranked)
        return true;
    size_t size = ((size_t)ranker->key_count + 1) * sizeof(uint64_t);
    if (!ranker->key.directory)
        ranker->key.directory = rowset_block(indexer->owner, size, error);
    return ranker->key.directory && indexer_clear(indexer, ranker->key.directory, size, error) &&
           indexer_each_span(indexer, link_ranked, ranker, error);
}

size_t rank_word_count(const Step *table, int key)
{
    Range range = table->keys.items[key]->field.ptype.range;
    return (size_t)(range.max - range.min + 1) / 32 + 1;
}

/* The directory has one entry more than keys: a probe reads it before it knows whether its key is
 * present. */
bool rank_index_build(const Indexer *indexer, int key, GError **error)
{
    JoinIndex *index = indexer->index;
    const Field *field = &indexer->table->keys.items[key]->field;
    Range range = field->ptype.range;
    Ranker ranker = {indexer,
                     {field->offset, field->ptype.width, (uint64_t)range.min,
                      (uint64_t)(range.max - range.min) + 1, NULL, NULL},
                     .word_count = rank_word_count(indexer->table, key)};
    ranker.key.words = rowset_block(indexer->owner, ranker.word_count * sizeof(RankWord), error);
    bool built = false;
    index->ranked = indexer->table->keys.count == 1;
    if (!ranker.key.words || (index->ranked && !build_if_sorted(&ranker, &built, error)) ||
        (!built && !build_unsorted(&ranker, error)))
        return false;
    index->bitmap_key = key;
    index->min_key = (int64_t)range.min;
    index->key_span = ranker.key.span;
    index->words = ranker.key.words;
    index->directory = ranker.key.directory;
    index->density = (double)ranker.key_count / (double)ranker.key.span;
    index->unique = index->ranked && ranker.key_count == indexer->rows->count;
    return true;
}

/* Lays each chain of a join index out in one piece. A walk along rows that lie far apart waits for
 * memory at each, and a many-to-many join walks the same chain again and again. The rows are
 * copied, and the index then leads to the copies. */
#include "engine/exec/join/join.h"

enum { CHAINS_A_TASK = 8 << 10, SAMPLED_CHAINS = 256, CACHED_BYTES = 1 << 20, CACHE_LINE = 64 };

typedef struct {
    uint64_t *directory;
    int64_t entries;
    RowSet *copies;      /* by worker */
    PageCursor *cursors; /* the same */
} Chains;

/* 0 if the directory has gaps. Its rows were sorted then, so its chains are in one piece. */
static int64_t directory_entries(const JoinIndex *index)
{
    if (!index->ranked)
        return INT64_C(1) << (64 - index->shift);
    int64_t entries = rank_at(index->words, index->key_span);
    return entries == (int64_t)(index->density * (double)index->key_span + 0.5) ? entries : 0;
}

/* Whether a sampled row is more often than not followed by one that lies elsewhere. */
static bool are_scattered(const JoinIndex *index, int row_size)
{
    enum { MAX_LINKS = 16 };
    int64_t entries = directory_entries(index), rows = 0, jumps = 0;
    for (int64_t entry = 0; entry < entries; entry += entries / SAMPLED_CHAINS + 1) {
        uint64_t row = index->directory[entry] & POINTER_MASK;
        for (int link = 0; row && link < MAX_LINKS; link++, rows++) {
            uint64_t next = *(const uint64_t *)row;
            jumps += next && (next < row || next - row > (uint64_t)row_size + CACHE_LINE);
            row = next;
        }
    }
    return 2 * jumps > rows;
}

/* A join with further conditions may walk many more rows than it passes on. */
bool chains_gain_from_packing(const Operator *probe, const RowSet *rows, const JoinIndex *index)
{
    enum { WALKS_A_ROW = 3 };
    const Step *table = probe->table;
    bool walks_all = probe->kind == OPERATOR_INNER || probe->kind == OPERATOR_LEFT;
    double walked =
        MAX(probe->node->estimated_rows, probe->conditions.count ? (double)table->max_probes : 0);
    return walks_all && table->keys.count && !table->flag && !index->unique && !index->has_trees &&
           rows->resident_bytes > CACHED_BYTES && walked >= WALKS_A_ROW * (double)rows->count &&
           are_scattered(index, table->row_size);
}

static bool pack_some(void *context, int64_t task, int worker, GError **error)
{
    enum { CHAINS_AHEAD = 8 };
    const Chains *chains = context;
    RowSet copies = chains->copies[worker];
    PageCursor cursor = chains->cursors[worker];
    int64_t end = MIN((task + 1) * CHAINS_A_TASK, chains->entries);
    bool ok = true;
    for (int64_t entry = task * CHAINS_A_TASK; ok && entry < end; entry++) {
        __builtin_prefetch(
            (const void *)(chains->directory[MIN(entry + CHAINS_AHEAD, end - 1)] & POINTER_MASK));
        /* A copy starts with its original's link, so the chain is whole at every point. */
        for (uint64_t *link = &chains->directory[entry]; ok && *link & POINTER_MASK;) {
            uint8_t *copy =
                rowset_copy(&copies, &cursor, (const uint8_t *)(*link & POINTER_MASK), error);
            if ((ok = copy))
                *link = (*link & ~POINTER_MASK) | (uintptr_t)copy;
            link = (uint64_t *)copy;
        }
    }
    chains->copies[worker] = copies;
    chains->cursors[worker] = cursor;
    return ok;
}

bool chains_pack(Execution *execution, const JoinIndex *index, RowSet *owner, GError **error)
{
    Arena *arena = execution->request.arena;
    int workers = job_workers(execution->job);
    Chains chains = {(uint64_t *)index->directory, directory_entries(index),
                     ARENA_ARRAY(arena, RowSet, workers), ARENA_ARRAY(arena, PageCursor, workers)};
    for (int worker = 0; worker < workers; worker++)
        chains.copies[worker] = rowset_like(owner);
    bool done = job_parallel(execution->job, (chains.entries - 1) / CHAINS_A_TASK + 1, pack_some,
                             &chains, error);
    for (int worker = 0; worker < workers; worker++)
        rowset_take_as_blocks(owner, &chains.copies[worker]);
    return done;
}

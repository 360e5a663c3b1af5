/* Two-phase hash aggregation. First each worker, or each device, pre-aggregates its input into
 * partial groups, in pages that are partitioned by the keys' hash. Then one worker merges each
 * partition.
 *
 * A worker's hash table only serves to make fewer partial groups. Once it has outgrown the CPU
 * cache and its last growth did not improve the reduction, it is cleared instead of grown. It is
 * also cleared when the worker spills, and the merge is then deferred until the groups are read.
 * If few keys repeat, the worker bypasses the table, since the merge finds them within the cache.
 *
 * Keys with few possible values need no hash table: see array.h. */
#include "engine/exec/aggregate/array.h"
#include "engine/exec/aggregate/key_ranges.h"
#include "engine/exec/pipeline/feed.h"

enum {
    FIRST_SLOT_BITS = 11,
    CACHED_SLOT_BITS = 16,
    LARGE_SLOTS = 1 << 20, /* a smaller table grows in longer steps */
    FEW_GROUPS = 4096,     /* so few groups are not partitioned */
    MAX_DIRECT_SLOTS = 4 << 20,
    ROWS_SCANNED_A_SLOT = 2,
    MERGE_BYTES_A_ROW = 3 * sizeof(uint64_t), /* for hash slots, at most */
};

typedef struct {
    size_t slot_count;
    Grant grant;
    int64_t sunk_when_emptied;
    double rows_a_group; /* the reduction when it was last full */
    bool was_emptied;
} GroupTable;

/* The `context` of an aggregation's Run. */
typedef struct {
    GroupTable *tables; /* by worker */
    _Atomic int64_t group_count;
} Grouping;

static GroupTable *table_of(const Run *run, const Worker *worker)
{
    return &((Grouping *)run->context)->tables[worker->index];
}

static Grouping *grouping_new(const Execution *execution)
{
    Arena *arena = execution->request.arena;
    Grouping *grouping = ARENA_NEW(arena, Grouping);
    grouping->tables = ARENA_ARRAY(arena, GroupTable, job_workers(execution->job));
    for (int i = 0; i < job_workers(execution->job); i++)
        grouping->tables[i].grant.account = execution->job->account;
    return grouping;
}

static void free_slots(Run *run, Worker *worker)
{
    mem_free(worker->grant.account, MEM_MANDATORY, worker->frame.slots,
             table_of(run, worker)->slot_count * sizeof(uint64_t));
    worker->frame.slots = NULL;
}

static bool new_slots(Run *run, Worker *worker, size_t count, GError **error)
{
    free_slots(run, worker);
    uint64_t *slots = mem_alloc(worker->grant.account, MEM_MANDATORY, count * sizeof *slots, error);
    table_of(run, worker)->slot_count = count;
    if (slots)
        worker_use_slots(worker, slots, count);
    return slots;
}

/* Tables that fit in the cache are part of a worker's mandatory memory. */
static bool cover_slots(GroupTable *table, size_t count)
{
    return count <= (size_t)1 << CACHED_SLOT_BITS ||
           grant_cover(&table->grant, count * sizeof(uint64_t));
}

static uint8_t *add_only_group(const Step *step, RowSet *rows, PageCursor *cursor, GError **error)
{
    if (!rowset_refill(rows, cursor, step->row_size, 0, error))
        return NULL;
    uint8_t *row = cursor->row;
    cursor->row += step->row_size;
    *(uint64_t *)row = 1; /* the hash of no keys */
    row_reset_states(step->states, row);
    rowset_seal(rows, cursor, 0);
    return row;
}

static size_t first_slot_count(const Run *run)
{
    if (run->grouping == GROUP_BY_INDEX)
        return (size_t)group_domain(run->step, run->key_ranges);
    double groups = MIN(run->step->node->estimated_rows, (double)run->work / run->worker_count);
    guint bits = g_bit_storage((gulong)(2 * groups));
    return (size_t)1 << CLAMP(bits, FIRST_SLOT_BITS, CACHED_SLOT_BITS);
}

static bool start_table(Run *run, Worker *worker, GError **error)
{
    size_t count = first_slot_count(run);
    if (!new_slots(run, worker, count, error))
        return false;
    if (run->step->keys.count)
        return true;
    worker->frame.slots[0] =
        (uintptr_t)add_only_group(run->step, worker->parts, worker->frame.cursors, error);
    return worker->frame.slots[0];
}

static void move_slots(const uint64_t *from, size_t count, KernelFrame *to)
{
    enum { SLOTS_AHEAD = 32 };
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch((const void *)(from[(i + SLOTS_AHEAD) & (count - 1)] & POINTER_MASK));
        if (!from[i])
            continue;
        uint64_t place = *(const uint64_t *)(from[i] & POINTER_MASK) >> to->slot_shift;
        while (to->slots[place])
            place = (place + 1) & to->slot_mask;
        to->slots[place] = from[i];
        to->slot_room--;
    }
}

static void empty_table(Run *run, Worker *worker)
{
    GroupTable *table = table_of(run, worker);
    worker_use_slots(worker, worker->frame.slots, table->slot_count);
    table->sunk_when_emptied = worker->sunk;
    table->was_emptied = true;
}

/* Whether storing all of the worker's remaining tuples costs less than looking them up in a table
 * that outgrows the cache. The table is full for the first time. */
static bool bypass_pays(const Run *run, const Worker *worker, double groups)
{
    const double MAX_REDUCTION = 1.3, BYTES_A_MISS = 384, SHARE_OF_LIMIT = 8;
    const Batch *unread = worker->batches[0];
    double sunk = (double)worker->sunk, bytes = 0;
    double read = (double)(worker->rows_taken - (unread->count - unread->cursor));
    double tuples = (double)source_row_count(run->execution, run->pipeline) * sunk / MAX(read, 1);
    for (int i = 0; i < run->partitions; i++)
        bytes += (double)worker->parts[i].resident_bytes;
    bytes = run->step->text_offsets.count ? tuples * bytes / groups : tuples * run->step->row_size;
    /* As in the birthday problem, n draws from g values repeat about n * n / 2g times. */
    double all_groups = sunk * sunk / (2 * MAX(sunk - groups, 1));
    return sunk <= MAX_REDUCTION * groups &&
           bytes / run->worker_count <= all_groups * BYTES_A_MISS &&
           bytes <= (double)run->execution->request.config->memory_limit / SHARE_OF_LIMIT;
}

static bool grow_or_empty(Run *run, Worker *worker, GError **error)
{
    const double WORTHWHILE_GAIN = 1.03;
    GroupTable *table = table_of(run, worker);
    size_t count = table->slot_count, cached = (size_t)1 << CACHED_SLOT_BITS;
    if (count == cached && !table->was_emptied && bypass_pays(run, worker, (double)count / 2)) {
        worker->frame.bypasses_slots = table->was_emptied = true;
        return true;
    }
    size_t larger = count < cached ? MIN(4 * count, cached) : (count < LARGE_SLOTS ? 4 : 2) * count;
    double rows_a_group = (double)(worker->sunk - table->sunk_when_emptied) / ((double)count / 2);
    /* If equal keys are adjacent, or are rare, a larger table does not improve the reduction. */
    bool gained = rows_a_group >= WORTHWHILE_GAIN * table->rows_a_group;
    table->rows_a_group = rows_a_group;
    if (count >= cached && (!gained || !cover_slots(table, count + larger))) {
        empty_table(run, worker);
        return true;
    }
    uint64_t *old = g_steal_pointer(&worker->frame.slots);
    bool grown = new_slots(run, worker, larger, error);
    if (grown)
        move_slots(old, count, &worker->frame);
    mem_free(worker->grant.account, MEM_MANDATORY, old, count * sizeof *old);
    return grown;
}

static bool is_text_state(const Slot *slot)
{
    return slot->is_state && ptype_is_plain_text(&slot->field.ptype);
}

/* Copies states' text from the heap into their rows' pages, so that the pages can be spilled. The
 * copies have no spare capacity. */
static bool take_in_text(const Step *step, RowSet *rows, GError **error)
{
    for (int i = 0; i < rowset_span_count(rows); i++) {
        uint8_t *row = rowset_rows(rows, rowset_span(rows, i));
        for (int n = rowset_span(rows, i)->count; n > 0; n--, row += step->row_size)
            ARRAY_EACH (slot, step->slots)
                if (is_text_state(*slot))
                    ((TextState *)(row + (*slot)->field.offset))->capacity = 0;
    }
    RowSet copies = rowset_like(rows);
    PageCursor cursor = {0};
    copies.streams = true;
    bool ok = rowset_copy_all(&copies, &cursor, rows, error);
    rowset_close(&copies, &cursor, 0);
    rowset_clear(rows);
    *rows = copies;
    return ok;
}

/* Spills a worker's groups. The pages are written first, so the lock is held only briefly. */
static bool spill_groups(Run *run, Worker *worker, GError **error)
{
    StepResult *result = result_of(run->execution, run->step);
    for (int i = 0; i < run->partitions; i++) {
        RowSet *rows = &worker->parts[i];
        rowset_close(rows, &worker->frame.cursors[i], 0);
        if ((worker->heap.resident_bytes && !take_in_text(run->step, rows, error)) ||
            !rowset_spill(rows, error))
            return false;
        pthread_mutex_lock(&run->lock);
        rowset_take(&result->parts[i], rows);
        pthread_mutex_unlock(&run->lock);
    }
    rowset_clear(&worker->heap);
    worker->frame.heap = (PageCursor){0};
    worker->frame.bypasses_slots = false;
    empty_table(run, worker);
    GroupTable *table = table_of(run, worker);
    if (run->grouping == GROUP_BY_INDEX || !table->grant.bytes ||
        !mem_shrink_wanted(worker->grant.account))
        return true;
    bool ok = new_slots(run, worker, (size_t)1 << CACHED_SLOT_BITS, error);
    grant_shrink(&table->grant, 0);
    return ok;
}

/* The result takes over the workers' heaps, since its groups point to text there. */
static void close_run(Run *run)
{
    for (int i = 0; i < run->worker_count; i++) {
        rowset_take_as_blocks(&result_of(run->execution, run->step)->rows, &run->workers[i]->heap);
        free_slots(run, run->workers[i]);
    }
    for (int i = 0; i < job_workers(run->execution->job); i++)
        grant_shrink(&((Grouping *)run->context)->tables[i].grant, 0);
    run_close(run);
}

static bool choose_direct(const Execution *execution, const Step *step, int64_t domain,
                          Grouping *grouping)
{
    int workers = job_workers(execution->job);
    /* Slots that are cleared in less time than the scan takes are cheap, however few are used. */
    const Pipeline *pipeline = step->pipelines.items[0];
    double scanned = (double)source_row_count(execution, pipeline) / workers;
    double worthwhile = CLAMP(MAX(2 * pipeline->estimated_rows, scanned / ROWS_SCANNED_A_SLOT),
                              FEW_GROUPS, MAX_DIRECT_SLOTS);
    /* A slot array that left no memory for the groups would be cleared over and over. */
    bool direct = domain && (double)domain <= worthwhile &&
                  (uint64_t)domain * sizeof(uint64_t) * (uint64_t)workers <=
                      execution->request.config->memory_limit / 8;
    for (int i = 0; direct && i < workers; i++)
        direct = cover_slots(&grouping->tables[i], (size_t)domain);
    return direct;
}

typedef enum { GROUPS_PARTIAL, GROUPS_MERGED, GROUPS_SPILLED } GroupsState;

static bool group_in_tables(Execution *execution, const Step *step, const Range *key_ranges,
                            GroupsState *outcome, GError **error)
{
    StepResult *result = result_of(execution, step);
    int64_t domain = group_domain(step, key_ranges);
    bool few = step->max_rows <= FEW_GROUPS || (domain && domain <= FEW_GROUPS);
    result_partition(execution, step, few ? 1 : execution->request.budget.partitions);
    Grouping *grouping = grouping_new(execution);
    Run run = {
        .execution = execution,
        .step = step,
        .pipeline = step->pipelines.items[0],
        .sink = {.start = start_table,
                 .need_slots = grow_or_empty,
                 .spill = spill_groups,
                 .row_overhead = MERGE_BYTES_A_ROW *
                                 (size_t)MIN(job_workers(execution->job), result->part_count) /
                                 (size_t)result->part_count,
                 .never_spills = !step->keys.count},
        .context = grouping,
        .partitions = result->part_count,
        .key_ranges = key_ranges,
        .grouping =
            choose_direct(execution, step, domain, grouping) ? GROUP_BY_INDEX : GROUP_BY_HASH};
    bool done = run_open(&run, error) && run_source(&run, error);
    int tables = run.made != NULL;
    for (int i = 0; i < run.worker_count; i++)
        tables += run.workers[i]->started + grouping->tables[i].was_emptied;
    *outcome = run.spilled ? GROUPS_SPILLED : tables <= 1 ? GROUPS_MERGED : GROUPS_PARTIAL;
    for (int i = 0; done && i < run.partitions; i++)
        run_gather(&run, i, &result->parts[i]);
    for (int i = 0; i < run.worker_count; i++)
        grant_move(&result->grant, &run.workers[i]->grant);
    close_run(&run);
    return done;
}

static bool merge_partition(void *context, RowSet *rows, int worker_index, GError **error)
{
    Run *run = context;
    Worker *worker = run->workers[worker_index];
    size_t count = (size_t)1 << g_bit_storage((gulong)(rows->count * 3 / 2));
    if (!worker_start(run, worker, error) || !new_slots(run, worker, count, error))
        return false;
    for (int i = 0; i < rowset_span_count(rows); i++) {
        const Span *span = rowset_span(rows, i);
        if (!worker_drive(run, worker, &(Morsel){.set = rows, .span = span, .end = span->count},
                          error))
            return false;
    }
    ((Grouping *)run->context)->group_count += (int64_t)count / 2 - worker->frame.slot_room;
    free_slots(run, worker);
    worker->frame.heap = (PageCursor){0};
    rowset_take_as_blocks(rows, &worker->heap);
    return true;
}

static bool merge_in_place(void *context, int64_t index, int worker, GError **error)
{
    Run *run = context;
    RowSet *rows = &result_of(run->execution, run->step)->parts[index];
    return !rows->count || merge_partition(run, rows, worker, error);
}

/* The merge phase. With a `reader`, each partition is merged just before it is fed to it. Without
 * one, all are merged in place. */
static bool merge_groups(Execution *execution, const Step *step, Run *reader, GError **error)
{
    Grouping *grouping = grouping_new(execution);
    Run run = {.execution = execution,
               .step = step,
               .pipeline = step->merge,
               .sink = {.never_spills = true},
               .context = grouping};
    PartitionWork work = {
        .finish = merge_partition, .context = &run, .row_overhead = MERGE_BYTES_A_ROW};
    ARRAY_EACH (slot, step->slots)
        if (is_text_state(*slot))
            work.copies = TEXT_STATE_GROWTH;
    bool done =
        run_open(&run, error) &&
        (reader ? feed_partitions(execution, step, &work, reader, error)
                : exec_tasks(execution, view_of(execution, step)->row_count,
                             result_of(execution, step)->part_count, merge_in_place, &run, error));
    close_run(&run);
    profile_of(execution, step)->rows =
        result_of(execution, step)->rows.count + grouping->group_count;
    return done;
}

static bool group_in_arrays(ArrayGrouping *arrays, StepResult *result, GroupsState *outcome,
                            GError **error)
{
    bool spilled = false;
    if (!array_grouping_run(arrays, &spilled, error))
        return false;
    *outcome = result->part_count == 1 || !result->parts[1].count ? GROUPS_MERGED
               : spilled                                          ? GROUPS_SPILLED
                                                                  : GROUPS_PARTIAL;
    if (*outcome == GROUPS_PARTIAL)
        rowset_take(&result->rows, &result->parts[0]);
    return true;
}

bool exec_group(Execution *execution, const Step *step, GError **error)
{
    StepResult *result = result_of(execution, step);
    int64_t *count = &view_of(execution, step)->row_count;
    GroupsState outcome = GROUPS_PARTIAL;
    const Range *key_ranges = group_key_ranges(execution, step);
    ArrayGrouping *arrays = array_grouping_plan(execution, step, key_ranges);
    if (!(arrays ? group_in_arrays(arrays, result, &outcome, error)
                 : group_in_tables(execution, step, key_ranges, &outcome, error)))
        return false;
    *count += result->rows.count;
    if (!step->keys.count && !result->parts->count &&
        !add_only_group(step, result->parts, &(PageCursor){0}, error))
        return false;
    for (int i = 0; i < result->part_count; i++)
        *count += result->parts[i].count;
    if (outcome == GROUPS_SPILLED) {
        result->feed = merge_groups;
        profile_of(execution, step)->remark = "spilled, and merged as it was read";
        return true;
    }
    bool done =
        outcome == GROUPS_MERGED || *count <= 1 || merge_groups(execution, step, NULL, error);
    result_flatten(execution, step);
    return done;
}

/* Aggregates, in two passes. First each lane, or each block of a device, makes partial groups of
 * its own, in pages that are partitioned by the keys' hash. Then each partition is merged, on one
 * lane.
 *
 * A lane's table is only a way of making fewer partial groups. Once it is too large for the cache,
 * and rows seldom find their group in it, it is emptied in place of growing. */
#include "engine/exec/run.h"

#include <string.h>

enum {
    FIRST_SLOT_BITS = 11,
    CACHED_SLOT_BITS = 16,
    FEW_GROUPS = 4096, /* these need no partitions */
    PARTITIONS = 64,
    MAX_DIRECT_SLOTS = 4 << 20,
};

typedef struct {
    size_t slot_count;
    int64_t sunk_when_emptied;
    bool was_emptied;
} GroupTable;

typedef struct {
    Execution *execution;
    Step *step;
    GroupTable *tables; /* by lane */
    int partition_count;
    RowSet *partitions;
    Run merge;
    _Atomic int64_t group_count;
} Grouping;

static GroupTable *table_of(const Run *run, const Lane *lane)
{
    return &((Grouping *)run->context)->tables[lane->index];
}

static void free_slots(Run *run, Lane *lane)
{
    mem_free(run->execution->job->account, MEM_MANDATORY, lane->frame.slots,
             table_of(run, lane)->slot_count * sizeof(uint64_t));
    lane->frame.slots = NULL;
}

static void use_slots(Run *run, Lane *lane, uint64_t *slots, size_t count)
{
    KernelFrame *frame = &lane->frame;
    frame->slots = memset(slots, 0, count * sizeof *slots);
    frame->slot_mask = count - 1;
    frame->slot_shift = 65 - g_bit_storage(count);
    frame->slot_room = (int64_t)count / 2;
    table_of(run, lane)->slot_count = count;
}

static bool new_slots(Run *run, Lane *lane, size_t count, GError **error)
{
    free_slots(run, lane);
    uint64_t *slots =
        mem_alloc(run->execution->job->account, MEM_MANDATORY, count * sizeof *slots, error);
    if (slots)
        use_slots(run, lane, slots, count);
    return slots;
}

static uint8_t *add_only_group(RowSet *rows, PageCursor *cursor, GError **error)
{
    if (!rowset_refill(rows, cursor, rows->step->row_size, 0, error))
        return NULL;
    uint8_t *row = cursor->row;
    cursor->row += rows->step->row_size;
    *(uint64_t *)row = 1; /* the hash of no keys */
    row_reset_states(rows->step->states, row);
    rowset_seal(rows, cursor, 0);
    return row;
}

static bool start_table(Run *run, Lane *lane, GError **error)
{
    size_t count = run->direct ? (size_t)group_domain(run->step) : (size_t)1 << FIRST_SLOT_BITS;
    if (!new_slots(run, lane, count, error))
        return false;
    if (run->step->keys.count)
        return true;
    lane->frame.slots[0] = (uintptr_t)add_only_group(lane->parts, lane->frame.cursors, error);
    return lane->frame.slots[0];
}

static void move_slots(const uint64_t *from, size_t count, KernelFrame *to)
{
    const uint64_t POINTER = (UINT64_C(1) << POINTER_BITS) - 1;
    enum { SLOTS_AHEAD = 32 };
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch((const void *)(from[(i + SLOTS_AHEAD) & (count - 1)] & POINTER));
        if (!from[i])
            continue;
        uint64_t place = *(const uint64_t *)(from[i] & POINTER) >> to->slot_shift;
        while (to->slots[place])
            place = (place + 1) & to->slot_mask;
        to->slots[place] = from[i];
        to->slot_room--;
    }
}

static bool grow_or_empty(Run *run, Lane *lane, GError **error)
{
    (void)error;
    const double WORTHWHILE_ROWS_A_GROUP = 1.1;
    MemAccount *account = run->execution->job->account;
    GroupTable *table = table_of(run, lane);
    size_t count = table->slot_count;
    uint64_t *old = lane->frame.slots, *larger = NULL;
    double rows_a_group = (double)(lane->sunk - table->sunk_when_emptied) / ((double)count / 2);
    size_t growth = count < (size_t)1 << CACHED_SLOT_BITS ? 4 : 2;
    if (growth == 4 || rows_a_group >= WORTHWHILE_ROWS_A_GROUP)
        larger = mem_alloc(account, MEM_MANDATORY, growth * count * sizeof *larger, NULL);
    if (larger) {
        use_slots(run, lane, larger, growth * count);
        move_slots(old, count, &lane->frame);
        mem_free(account, MEM_MANDATORY, old, count * sizeof *old);
    } else {
        use_slots(run, lane, old, count);
        table->sunk_when_emptied = lane->sunk;
        table->was_emptied = true;
    }
    return true;
}

/* Frees the lanes' tables, and keeps the text that their groups refer to. */
static void close_run(Grouping *grouping, Run *run)
{
    for (int i = 0; i < run->lane_count; i++) {
        free_slots(run, run->lanes[i]);
        rowset_take(&grouping->execution->results[grouping->step->id].rows, &run->lanes[i]->heap);
    }
    run_close(run);
}

/* `*merged` says whether no two of the partial groups can have the same keys. */
static bool group_on_cpu(Grouping *grouping, bool *merged, GError **error)
{
    Step *step = grouping->step;
    Pipeline *pipeline = step->pipelines.items[0];
    int64_t domain = group_domain(step);
    Run run = {.execution = grouping->execution,
               .step = step,
               .pipeline = pipeline,
               .sink = {.start = start_table, .need_slots = grow_or_empty},
               .context = grouping,
               .partitions = grouping->partition_count,
               .direct = domain && (double)domain <= CLAMP(2 * pipeline->estimated_rows, FEW_GROUPS,
                                                           MAX_DIRECT_SLOTS)};
    bool done = run_open(&run, error) && run_source(&run, error);
    int tables = 0;
    for (int i = 0; i < run.lane_count; i++)
        tables += run.lanes[i]->started + grouping->tables[i].was_emptied;
    *merged = tables <= 1;
    for (int i = 0; done && i < run.partitions; i++)
        run_gather(&run, i, &grouping->partitions[i]);
    close_run(grouping, &run);
    return done;
}

static bool merge_partition(void *context, int64_t index, int lane_index, GError **error)
{
    Grouping *grouping = context;
    Run *run = &grouping->merge;
    Lane *lane = run->lanes[lane_index];
    const RowSet *rows = &grouping->partitions[index];
    if (rows->count == 0)
        return true;
    size_t count = (size_t)1 << g_bit_storage((gulong)(rows->count * 3 / 2));
    if (!lane_start(run, lane, error) || !new_slots(run, lane, count, error))
        return false;
    for (int i = 0; i < rowset_span_count(rows); i++) {
        const Span *span = rowset_span(rows, i);
        if (!lane_drive(run, lane, &(Morsel){.rows = span->rows, .end = span->count}, error))
            return false;
    }
    int64_t groups = 0;
    for (size_t i = 0; i < count; i++)
        groups += lane->frame.slots[i] != 0;
    grouping->group_count += groups;
    return true;
}

static bool merge_partitions(Grouping *grouping, int64_t partial_count, GError **error)
{
    grouping->merge = (Run){.execution = grouping->execution,
                            .step = grouping->step,
                            .pipeline = grouping->step->merge,
                            .context = grouping};
    bool done = run_open(&grouping->merge, error) &&
                exec_tasks(grouping->execution, partial_count, grouping->partition_count,
                           merge_partition, grouping, error);
    close_run(grouping, &grouping->merge);
    return done;
}

static bool make_groups(Grouping *grouping, GError **error)
{
    Step *step = grouping->step;
    bool placed = false, merged = false;
    if (!exec_on_devices(grouping->execution, step, grouping->partitions, &placed, error) ||
        (!placed && !group_on_cpu(grouping, &merged, error)))
        return false;
    if (!step->keys.count && !grouping->partitions->count &&
        !add_only_group(grouping->partitions, &(PageCursor){0}, error))
        return false;
    int64_t count = 0;
    for (int i = 0; i < grouping->partition_count; i++)
        count += grouping->partitions[i].count;
    grouping->execution->views[step->id].row_count = count;
    if (merged || count <= 1)
        grouping->group_count = count;
    return merged || count <= 1 || merge_partitions(grouping, count, error);
}

bool exec_group(Execution *execution, Step *step, GError **error)
{
    Arena *arena = execution->request.arena;
    RowSet *rows = &execution->results[step->id].rows;
    int64_t domain = group_domain(step);
    bool few = step->max_rows <= FEW_GROUPS || (domain && domain <= FEW_GROUPS);
    Grouping grouping = {.execution = execution,
                         .step = step,
                         .tables = ARENA_ARRAY(arena, GroupTable, job_lanes(execution->job)),
                         .partition_count = few ? 1 : PARTITIONS};
    grouping.partitions = ARENA_ARRAY(arena, RowSet, grouping.partition_count);
    for (int i = 0; i < grouping.partition_count; i++)
        grouping.partitions[i] = rowset_new(rows->account, step);
    bool done = make_groups(&grouping, error);
    for (int i = 0; i < grouping.partition_count; i++)
        rowset_take(rows, &grouping.partitions[i]);
    step->real.rows = grouping.group_count;
    return done;
}

/* Each worker aggregates into its own array, which has a cell for every combination of the keys'
 * values. The workers then merge the arrays, a range of cells at a time, and write a row for each
 * cell that was used. No table is probed, and the groups come out in key order.
 *
 * If the table is clustered by the first key, as a log is by its order numbers, an array need only
 * be a window over the keys of one fragment. It stays in the CPU cache, and is collected at the end
 * of the fragment. The zone maps tell which keys no other fragment can have. Only the groups of the
 * other keys are merged afterwards. */
#include "engine/exec/aggregate/array.h"

#include <stdlib.h>

enum { FINISHED, SHARED, WINDOW_PARTITIONS };

/* Cells, by their index in the whole array. */
typedef struct {
    int64_t begin, end;
} CellRange;

typedef struct {
    Morsel morsel;
    CellRange cells;
    CellRange own; /* those that are in no other window */
} KeyWindow;

struct ArrayGrouping {
    Run run;
    GroupCell cell;
    uint8_t *unused_cell;
    int64_t cell_count; /* in each worker's array */
    Grant grant;
    ARRAY(KeyWindow) windows; /* empty if each array is whole */
    ARRAY(uint8_t *) filled;  /* the arrays of the workers that took rows */
    int64_t cells_a_task;
};

static size_t array_bytes(const ArrayGrouping *grouping)
{
    return (size_t)grouping->cell_count * (size_t)grouping->cell.size;
}

/* Whether clearing and sweeping so many cells, in all, costs less than it saves, or little beside
 * the scan. The unit is the sweep of a cell of no size. */
static bool sweep_pays(const ArrayGrouping *grouping, double cells)
{
    const double BYTES_A_UNIT = 8, UNITS_SAVED_A_TUPLE = 12, NEGLIGIBLE = 8192;
    const Run *run = &grouping->run;
    double scanned = (double)source_row_count(run->execution, run->pipeline);
    return cells * (1 + grouping->cell.size / BYTES_A_UNIT) <=
           MAX(MAX(UNITS_SAVED_A_TUPLE * run->pipeline->estimated_rows, scanned), NEGLIGIBLE);
}

static int compare_windows(const void *left, const void *right)
{
    const KeyWindow *a = *(KeyWindow *const *)left, *b = *(KeyWindow *const *)right;
    return (a->cells.begin > b->cells.begin) - (a->cells.begin < b->cells.begin);
}

static void find_own_cells(Arena *arena, KeyWindow *windows, int count)
{
    KeyWindow **sorted = ARENA_ARRAY(arena, KeyWindow *, count);
    for (int i = 0; i < count; i++)
        sorted[i] = &windows[i];
    qsort((void *)sorted, (size_t)count, sizeof *sorted, compare_windows);
    int64_t reached = 0;
    for (int i = 0; i < count; i++) {
        CellRange cells = sorted[i]->cells;
        int64_t begin = CLAMP(reached, cells.begin, cells.end);
        int64_t next = i + 1 < count ? sorted[i + 1]->cells.begin : cells.end;
        sorted[i]->own = (CellRange){begin, CLAMP(next, begin, cells.end)};
        reached = MAX(reached, cells.end);
    }
}

/* A join that spills would change the pipeline's source, so there must be none. */
static bool may_use_windows(const ArrayGrouping *grouping)
{
    enum { CACHED_PAGES = 8 };
    const Run *run = &grouping->run;
    const PhysicalExpr *key = run->step->key_exprs.items[0];
    ARRAY_EACH (op, run->pipeline->operators)
        if (op->table)
            return false;
    return run->pipeline->table && key->kind == PEXPR_CHUNK && !key->ptype.nullable &&
           array_bytes(grouping) > CACHED_PAGES * run->execution->home.page_bytes;
}

static bool choose_windows(ArrayGrouping *grouping)
{
    enum { CELLS_A_SHARED_CELL = 16 };
    Execution *execution = grouping->run.execution;
    const Pipeline *pipeline = grouping->run.pipeline;
    const PhysicalExpr *key = grouping->run.step->key_exprs.items[0];
    Range all = grouping->run.key_ranges[0];
    int64_t cells_a_key = grouping->cell_count / range_size(all);
    g_autoptr(GArray) morsels = morsels_of(execution, pipeline, INT32_MAX);
    int count = (int)morsels->len;
    KeyWindow *windows = ARENA_ARRAY(execution->request.arena, KeyWindow, count);
    for (int i = 0; i < count; i++) {
        Morsel morsel = g_array_index(morsels, Morsel, i);
        Range keys = fragment_range(pipeline->table, key, morsel.fragment);
        CellRange cells = {(int64_t)(CLAMP(keys.min, all.min, all.max) - all.min) * cells_a_key,
                           (int64_t)(CLAMP(keys.max, all.min, all.max) - all.min + 1) *
                               cells_a_key};
        windows[i] = (KeyWindow){.morsel = morsel, .cells = cells};
    }
    find_own_cells(execution->request.arena, windows, count);
    int64_t widest = 0, cells = 0, own = 0;
    for (const KeyWindow *window = windows; window < windows + count; window++) {
        widest = MAX(widest, window->cells.end - window->cells.begin);
        cells += window->cells.end - window->cells.begin;
        own += window->own.end - window->own.begin;
    }
    if (count < job_workers(execution->job) || (cells - own) * CELLS_A_SHARED_CELL > cells ||
        !sweep_pays(grouping, (double)cells))
        return false;
    grouping->windows.items = windows;
    grouping->windows.count = count;
    grouping->cell_count = widest;
    return true;
}

/* Arrays cannot be spilled, so they may take only a small share of the memory. */
static bool cover_arrays(ArrayGrouping *grouping)
{
    enum { MANDATORY_BYTES = 256 << 10, MAX_BYTES = 64 << 20, SHARE_OF_LIMIT = 8 };
    const Execution *execution = grouping->run.execution;
    size_t bytes = array_bytes(grouping), total = bytes * (size_t)job_workers(execution->job);
    if (bytes <= MANDATORY_BYTES ||
        (bytes <= MAX_BYTES && total <= execution->request.config->memory_limit / SHARE_OF_LIMIT &&
         grant_cover(&grouping->grant, total + total / 4))) /* blocks are rounded up */
        return true;
    grant_shrink(&grouping->grant, 0);
    return false;
}

ArrayGrouping *array_grouping_plan(Execution *execution, const Step *step, const Range *key_ranges)
{
    int64_t domain = group_domain(step, key_ranges);
    if (!step->keys.count || domain <= 0 || states_hold_text(step->states) ||
        result_of(execution, step)->on_devices)
        return NULL;
    Arena *arena = execution->request.arena;
    ArrayGrouping *grouping = ARENA_NEW(arena, ArrayGrouping);
    *grouping = (ArrayGrouping){.run = {.execution = execution,
                                        .step = step,
                                        .pipeline = step->pipelines.items[0],
                                        .key_ranges = key_ranges},
                                .cell = group_cell(arena, step),
                                .cell_count = domain,
                                .grant.account = execution->job->account};
    grouping->unused_cell = arena_alloc(arena, (size_t)grouping->cell.size);
    row_reset_states(grouping->cell.states, grouping->unused_cell);
    bool pays = (may_use_windows(grouping) && choose_windows(grouping)) ||
                sweep_pays(grouping, (double)domain * job_workers(execution->job));
    return pays && cover_arrays(grouping) ? grouping : NULL;
}

static void clear_cells(const ArrayGrouping *grouping, uint8_t *cells, int64_t count)
{
    enum { CACHED_BYTES = 16 << 10 };
    size_t done = (size_t)grouping->cell.size, size = (size_t)count * done;
    memcpy(cells, grouping->unused_cell, done);
    for (size_t pattern = done; done < size; done += pattern) {
        pattern = done <= CACHED_BYTES ? done : pattern;
        memcpy(cells + done, cells, MIN(pattern, size - done));
    }
}

/* A worker that starts only to collect cells needs none of its own. */
static bool start_array(Run *run, Worker *worker, GError **error)
{
    const ArrayGrouping *grouping = run->context;
    if (grouping->filled.count)
        return true;
    worker->frame.cells = rowset_block(&worker->working, array_bytes(grouping), error);
    if (worker->frame.cells && !grouping->windows.count)
        clear_cells(grouping, worker->frame.cells, grouping->cell_count);
    return worker->frame.cells;
}

static bool sweep(Run *run, Worker *worker, ArraySweep which, CellRange range, void *into,
                  const uint8_t *cells, GError **error)
{
    const MergeCode *code = &run->kernel->merges.items[which];
    KernelFrame *frame = &worker->frame;
    frame->next_cell = range.begin - frame->first_cell;
    frame->end_cell = range.end - frame->first_cell;
    for (;;) {
        int64_t before = frame->next_cell;
        KernelStatus status = code->run(frame, code->arguments, into, cells);
        worker->sunk += frame->next_cell - before + 1; /* progress allows it to spill again */
        if (status != KERNEL_NEED_PAGE)
            return status == KERNEL_OK || frame_failure(frame, error);
        if (!worker_add_page(run, worker, error))
            return false;
    }
}

static bool collect(Run *run, Worker *worker, CellRange range, const uint8_t *cells, int partition,
                    GError **error)
{
    PageCursor *cursor = &worker->frame.cursors[partition];
    if (!sweep(run, worker, SWEEP_COLLECT, range, cursor, cells, error))
        return false;
    rowset_seal(&worker->parts[partition], cursor, worker->morsel);
    return true;
}

static bool group_window(void *context, int64_t index, int worker_index, GError **error)
{
    ArrayGrouping *grouping = context;
    Run *run = &grouping->run;
    Worker *worker = run->workers[worker_index];
    const KeyWindow *window = &grouping->windows.items[index];
    if (!worker_start(run, worker, error))
        return false;
    uint8_t *cells = worker->frame.cells;
    clear_cells(grouping, cells, window->cells.end - window->cells.begin);
    worker->morsel = index;
    worker->frame.first_cell = window->cells.begin;
    run->execution->job->work_done += (uint64_t)(window->morsel.end - window->morsel.begin);
    CellRange before = {window->cells.begin, window->own.begin};
    CellRange after = {window->own.end, window->cells.end};
    return worker_drive(run, worker, &window->morsel, error) &&
           collect(run, worker, before, cells, SHARED, error) &&
           collect(run, worker, window->own, cells, FINISHED, error) &&
           collect(run, worker, after, cells, SHARED, error) &&
           worker_heed_manager(run, worker, error);
}

static bool group_in_windows(ArrayGrouping *grouping, GError **error)
{
    Run *run = &grouping->run;
    ARRAY_EACH (window, grouping->windows)
        *rows_read_by(run->execution, run->pipeline) += window->morsel.end - window->morsel.begin;
    bool ok = exec_tasks(run->execution, run->work, grouping->windows.count, group_window, grouping,
                         error);
    for (int i = 0; ok && run->spilled && i < run->worker_count; i++)
        ok = worker_spill(run, run->workers[i], error);
    return ok;
}

static bool finish_range(void *context, int64_t index, int worker_index, GError **error)
{
    ArrayGrouping *grouping = context;
    Run *run = &grouping->run;
    Worker *worker = run->workers[worker_index];
    CellRange range = {index * grouping->cells_a_task,
                       MIN((index + 1) * grouping->cells_a_task, grouping->cell_count)};
    uint8_t *const *arrays = grouping->filled.items;
    bool ok = worker_start(run, worker, error);
    worker->morsel = index;
    for (int i = 1; ok && i < grouping->filled.count; i++)
        ok = sweep(run, worker, SWEEP_MERGE, range, arrays[0], arrays[i], error);
    return ok && collect(run, worker, range, arrays[0], FINISHED, error);
}

static bool group_in_whole_arrays(ArrayGrouping *grouping, GError **error)
{
    enum { BYTES_A_TASK = 64 << 10, CELLS_A_TUPLE = 4 /* in the time that they take */ };
    Run *run = &grouping->run;
    if (!run_source(run, error))
        return false;
    for (int i = 0; i < run->worker_count; i++)
        if (run->workers[i]->sunk)
            ARRAY_PUSH(run->execution->request.arena, grouping->filled,
                       run->workers[i]->frame.cells);
    grouping->cells_a_task = BYTES_A_TASK / grouping->cell.size + 1;
    int64_t tasks = (grouping->cell_count - 1) / grouping->cells_a_task + 1;
    return !grouping->filled.count ||
           exec_tasks(run->execution, grouping->cell_count * grouping->filled.count / CELLS_A_TUPLE,
                      tasks, finish_range, grouping, error);
}

bool array_grouping_run(ArrayGrouping *grouping, bool *spilled, GError **error)
{
    Run *run = &grouping->run;
    StepResult *result = result_of(run->execution, run->step);
    bool has_windows = grouping->windows.count;
    run->sink.start = start_array;
    run->context = grouping;
    run->grouping = has_windows ? GROUP_IN_WINDOW : GROUP_IN_ARRAY;
    run->partitions = has_windows ? WINDOW_PARTITIONS : 1;
    result_partition(run->execution, run->step, run->partitions);
    profile_of(run->execution, run->step)->remark =
        has_windows ? "in an array for each fragment" : NULL;
    bool done = run_open(run, error) &&
                (has_windows ? group_in_windows : group_in_whole_arrays)(grouping, error);
    for (int i = 0; done && i < run->partitions; i++)
        run_gather(run, i, &result->parts[i]);
    for (int i = 0; i < run->worker_count; i++)
        grant_move(&result->grant, &run->workers[i]->grant);
    *spilled = run->spilled;
    run_close(run);
    grant_shrink(&grouping->grant, 0);
    return done;
}

/* Runs one pipeline on all lanes: run_open, run_source, run_gather, run_close. */
#include "engine/exec/run.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_MORSEL_ROWS = 64 << 10,
    MIN_SHARED_WORK = 4 << 10, /* tuples; fewer are done before another thread wakes */
    MORSELS_A_LANE = 8,        /* so that lanes finish together */
    CACHE_LINE = 64,
};

bool exec_tasks(Execution *execution, int64_t work, int64_t count, JobTask *task, void *context,
                GError **error)
{
    if (work >= MIN_SHARED_WORK && count > 1)
        return job_parallel(execution->job, count, task, context, error);
    for (int64_t index = 0; index < count; index++)
        if (!task(context, index, 0, error))
            return false;
    return true;
}

/* A loop join is the one way in which a small source makes much work that is known beforehand. */
static int64_t estimate_work(const Execution *execution, const Pipeline *pipeline)
{
    const double MAX_WORK = 1e15;
    double work = (double)source_row_count(execution, pipeline);
    ARRAY_EACH (op, pipeline->operators)
        if (op->table && !op->keys.count)
            work *= (double)MAX(execution->views[op->table->id].row_count, 1);
    return (int64_t)MIN(MAX(work, pipeline->estimated_rows), MAX_WORK);
}

/* What a lane writes as it runs is kept off the cache lines of the others. */
static void *lane_array(Arena *arena, int count, size_t size)
{
    return (char *)arena_alloc(arena, (size_t)count * size + 2 * (size_t)CACHE_LINE) + CACHE_LINE;
}

static Lane *lane_new(const Run *run, int index)
{
    Arena *arena = run->execution->request.arena;
    int stages = run->kernel->stages.count, chunks = run->pipeline->chunks.count;
    Lane *lane = lane_array(arena, 1, sizeof(Lane));
    lane->index = index;
    lane->heap = lane->working = rowset_new(run->execution->job->account, run->step);
    lane->parts = ARENA_ARRAY(arena, RowSet, run->partitions);
    for (int i = 0; i < run->partitions; i++)
        lane->parts[i] = lane->heap;
    lane->batches = ARENA_ARRAY(arena, Batch *, stages + 1);
    lane->stage_rows = lane_array(arena, stages, sizeof(int64_t));
    lane->pins = ARENA_ARRAY(arena, PoolPin, chunks);
    lane->frame.columns = ARENA_ARRAY(arena, const void *, chunks + 1);
    return lane;
}

bool run_open(Run *run, GError **error)
{
    const ExecRequest *request = &run->execution->request;
    pthread_mutex_init(&run->lock, NULL);
    run->partitions = MAX(run->partitions, 1);
    run->last_wanted = INT64_MAX;
    run->work = estimate_work(run->execution, run->pipeline);
    KernelSpec spec = {request->dag,          run->step,   run->pipeline,
                       run->execution->views, run->direct, run->work};
    run->kernel = kernel_for_cpu(request->compiler, request->arena, &spec, error);
    if (!run->kernel)
        return false;
    request->counters->compile_micros += run->kernel->compile_micros;
    run->lane_count = job_lanes(request->job);
    run->lanes = ARENA_ARRAY(request->arena, Lane *, run->lane_count);
    for (int i = 0; i < run->lane_count; i++)
        run->lanes[i] = lane_new(run, i);
    return true;
}

void run_close(Run *run)
{
    for (int i = 0; i < run->lane_count; i++) {
        for (int stage = 0; stage < run->kernel->stages.count; stage++)
            if (run->kernel->stages.items[stage].counts_for)
                run->kernel->stages.items[stage].counts_for->real_rows +=
                    run->lanes[i]->stage_rows[stage];
        lane_free(run, run->lanes[i]);
    }
    g_clear_pointer(&run->morsels, g_array_unref);
    kernel_release(run->execution->request.compiler, run->kernel);
    pthread_mutex_destroy(&run->lock);
}

/* Morsels finish in any order. Once those that have are enough, all up to the last of them are
 * still wanted, and no later one is. */
static bool is_wanted(Run *run, int64_t morsel)
{
    pthread_mutex_lock(&run->lock);
    bool wanted = morsel <= run->last_wanted;
    pthread_mutex_unlock(&run->lock);
    return wanted;
}

static void note_finished(Run *run, int64_t morsel, int64_t rows)
{
    pthread_mutex_lock(&run->lock);
    run->rows_made += rows;
    run->last_finished = MAX(run->last_finished, morsel);
    if (run->rows_made >= run->row_limit)
        run->last_wanted = MIN(run->last_wanted, run->last_finished);
    pthread_mutex_unlock(&run->lock);
}

static bool run_morsel(void *context, int64_t index, int lane_index, GError **error)
{
    Run *run = context;
    Lane *lane = run->lanes[lane_index];
    const Morsel *morsel = &g_array_index(run->morsels, Morsel, index);
    if (run->row_limit && !is_wanted(run, index))
        return true;
    int64_t sunk_before = lane->sunk;
    lane->morsel = index;
    if (!lane_start(run, lane, error) || !lane_drive(run, lane, morsel, error) ||
        (run->sink.end_morsel && !run->sink.end_morsel(run, lane, error))) {
        if (run->sink.abandon)
            run->sink.abandon(run);
        return false;
    }
    if (run->partitions == 1)
        rowset_seal(lane->parts, lane->frame.cursors, index);
    if (run->row_limit)
        note_finished(run, index, lane->sunk - sunk_before);
    if (run->pipeline->table)
        run->execution->job->work_done += (uint64_t)(morsel->end - morsel->begin);
    return true;
}

bool run_source(Run *run, GError **error)
{
    int64_t rows = source_row_count(run->execution, run->pipeline);
    int64_t least = MIN_SHARED_WORK / 2 / MAX(run->work / MAX(rows, 1), 1) + 1;
    int64_t size = MAX(rows / run->lane_count / MORSELS_A_LANE, least);
    size = MIN(size, run->morsel_rows ? run->morsel_rows : MAX_MORSEL_ROWS);
    run->morsels = morsels_of(run->execution, run->pipeline, size);
    for (guint i = 0; i < run->morsels->len; i++) {
        const Morsel *morsel = &g_array_index(run->morsels, Morsel, i);
        run->pipeline->source_rows += morsel->end - morsel->begin;
    }
    bool alone = run->step->in_order || run->step->kind == STEP_LOOKUP;
    return exec_tasks(run->execution, alone ? 0 : run->work, run->morsels->len, run_morsel, run,
                      error);
}

void run_gather(Run *run, int partition, RowSet *into)
{
    RowSet gathered = rowset_new(into->account, into->step);
    for (int i = 0; i < run->lane_count; i++) {
        Lane *lane = run->lanes[i];
        if (!lane->started)
            continue;
        rowset_seal(&lane->parts[partition], &lane->frame.cursors[partition], lane->morsel);
        rowset_take(&gathered, &lane->parts[partition]);
        lane->frame.cursors[partition] = (PageCursor){0};
    }
    rowset_sort_spans(&gathered);
    rowset_take(into, &gathered);
}

bool run_into(Run *run, RowSet *into, GError **error)
{
    bool done = run_open(run, error) && run_source(run, error);
    if (done)
        run_gather(run, 0, into);
    run_close(run);
    return done;
}

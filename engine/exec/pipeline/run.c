/* Runs one pipeline on all workers: run_open, run_source, run_gather, run_close. */
#include "engine/exec/pipeline/device_input.h"

enum {
    MAX_MORSEL_ROWS = 128 << 10, /* as many as a fragment has by default */
    MIN_SHARED_WORK = 4 << 10,   /* tuples; fewer are finished before another thread wakes */
    MORSELS_PER_WORKER = 8,      /* so that workers finish together */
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

/* The source's rows, multiplied by the size of any nested-loop join. */
static int64_t estimate_work(const Execution *execution, const Pipeline *pipeline)
{
    const double MAX_WORK = 1e15;
    double work = (double)source_row_count(execution, pipeline);
    ARRAY_EACH (op, pipeline->operators)
        if (op->table && !op->keys.count)
            work *= (double)MAX(view_of(execution, op->table)->row_count, 1);
    return (int64_t)MIN(MAX(work, pipeline->estimated_rows), MAX_WORK);
}

/* Pads the allocation, to prevent false sharing between workers. */
static void *worker_array(Arena *arena, int count, size_t size)
{
    return (char *)arena_alloc(arena, (size_t)count * size + 2 * (size_t)CACHE_LINE) + CACHE_LINE;
}

static Worker *worker_new(const Run *run, int index)
{
    Arena *arena = run->execution->request.arena;
    int stages = run->kernel->stages.count, chunks = run->pipeline->chunks.count;
    Worker *worker = worker_array(arena, 1, sizeof(Worker));
    worker->index = index;
    worker->heap = worker->working = rowset_like(&result_of(run->execution, run->step)->rows);
    worker->grant.account = run->execution->job->account;
    worker->parts = ARENA_ARRAY(arena, RowSet, run->partitions);
    for (int i = 0; i < run->partitions; i++)
        worker->parts[i] = worker->heap;
    worker->batches = ARENA_ARRAY(arena, Batch *, stages + 1);
    worker->stage_rows = worker_array(arena, stages, sizeof(int64_t));
    worker->pins = ARENA_ARRAY(arena, PoolPin, chunks);
    worker->frame.columns = ARENA_ARRAY(arena, const void *, chunks + 1);
    return worker;
}

bool run_open(Run *run, GError **error)
{
    const ExecRequest *request = &run->execution->request;
    pthread_mutex_init(&run->lock, NULL);
    run->partitions = MAX(run->partitions, 1);
    run->last_wanted = INT64_MAX;
    device_divert(run);
    if (!run->execution->joins->prepare(run, error))
        return false;
    run->work = estimate_work(run->execution, run->pipeline);
    KernelSpec spec = {request->dag,  run->step,       run->pipeline, run->execution->views,
                       run->grouping, run->key_ranges, run->work,     NULL};
    run->kernel =
        run->made ? device_copying_kernel(run)
                  : kernel_for_cpu(request->compiler, request->arena, &spec, request->job, error);
    if (!run->kernel)
        return false;
    request->counters->compile_micros += run->kernel->compile_micros;
    run->worker_count = job_workers(request->job);
    run->workers = ARENA_ARRAY(request->arena, Worker *, run->worker_count);
    for (int i = 0; i < run->worker_count; i++)
        run->workers[i] = worker_new(run, i);
    return true;
}

static void add_to_profile(const Run *run, const Worker *worker)
{
    for (int i = 0; i < run->kernel->stages.count; i++) {
        const Stage *stage = &run->kernel->stages.items[i];
        if (stage->tuples_seen && worker->started)
            *stage->tuples_seen +=
                MAX(worker->stage_rows[i], i ? worker->stage_rows[i - 1] : worker->rows_taken);
        if (!stage->counts_for)
            continue;
        OperatorProfile *profile = operator_profile(run->execution, stage->counts_for);
        profile->rows += worker->stage_rows[i];
        profile->is_thinned = stage->is_thinned;
    }
}

void run_close(Run *run)
{
    for (int i = 0; i < run->worker_count; i++) {
        add_to_profile(run, run->workers[i]);
        worker_free(run, run->workers[i]);
    }
    run->execution->joins->release(run);
    kernel_release(run->execution->request.compiler, run->kernel);
    pthread_mutex_destroy(&run->lock);
}

/* Later morsels stop. Earlier ones go on, since the first error in source order is the one
 * reported. */
static void note_failed(Run *run, int64_t morsel)
{
    pthread_mutex_lock(&run->lock);
    run->last_wanted = MIN(run->last_wanted, morsel);
    pthread_mutex_unlock(&run->lock);
    if (run->sink.abandon)
        run->sink.abandon(run);
}

/* For a LIMIT. Morsels finish out of order, so once the finished ones have enough rows, every
 * morsel up to the last finished one is still needed, and no later one is. */
static void note_finished(Run *run, int64_t morsel, int64_t rows)
{
    pthread_mutex_lock(&run->lock);
    run->rows_made += rows;
    run->last_finished = MAX(run->last_finished, morsel);
    if (run->rows_made >= run->row_limit)
        run->last_wanted = MIN(run->last_wanted, run->last_finished);
    pthread_mutex_unlock(&run->lock);
}

static bool run_morsel(void *context, int64_t index, int worker_index, GError **error)
{
    Run *run = context;
    Worker *worker = run->workers[worker_index];
    int64_t place = run->sink.backwards ? run->morsels->len - 1 - index : index;
    const Morsel *morsel = &g_array_index(run->morsels, Morsel, place);
    int64_t turn = run->morsels_before + index, sunk_before = worker->sunk;
    if (turn > run->last_wanted || (run->sink.skips && run->sink.skips(run, worker, morsel)))
        return true;
    worker->morsel = run->morsels_before + place;
    if (!worker_start(run, worker, error) || !worker_drive(run, worker, morsel, error) ||
        !(run->sink.end_morsel ? run->sink.end_morsel : worker_heed_manager)(run, worker, error)) {
        note_failed(run, turn);
        return false;
    }
    if (run->partitions == 1)
        rowset_seal(worker->parts, worker->frame.cursors, worker->morsel);
    if (run->row_limit)
        note_finished(run, turn, worker->sunk - sunk_before);
    if (run->pipeline->table)
        run->execution->job->work_done += (uint64_t)(morsel->end - morsel->begin);
    return true;
}

static int64_t work_for_each_row(const Run *run)
{
    return MAX(run->work / MAX(source_row_count(run->execution, run->pipeline), 1), 1);
}

static int64_t morsel_size(const Run *run, int64_t rows)
{
    /* A page that is written back must belong to one worker. */
    if (run->rewrites_source)
        return INT32_MAX;
    /* Workers that shared a fragment would wait while one of them decoded it. */
    const Table *table = run->pipeline->table;
    if (table && table->is_deferred && !run->morsel_rows &&
        table->fragment_count >= 2 * run->worker_count)
        return MAX_MORSEL_ROWS;
    int64_t least = MIN_SHARED_WORK / 2 / work_for_each_row(run) + 1;
    int64_t size = MAX(rows / run->worker_count / MORSELS_PER_WORKER, least);
    return MIN(size, run->morsel_rows ? run->morsel_rows : MAX_MORSEL_ROWS);
}

/* Frees `morsels`. */
static bool run_morsels(Run *run, GArray *morsels, GError **error)
{
    int64_t rows = morsels_row_count(morsels);
    *rows_read_by(run->execution, run->pipeline) += rows;
    for (int i = 0; i < run->worker_count; i++)
        run->workers[i]->reader.set = NULL;
    int64_t work = run->step->in_order ? 0 : rows * work_for_each_row(run);
    run->morsels = morsels;
    bool done = exec_tasks(run->execution, work, morsels->len, run_morsel, run, error);
    run->morsels_before += morsels->len;
    g_clear_pointer(&run->morsels, g_array_unref);
    return done;
}

bool run_rows(Run *run, const RowSet *rows, GError **error)
{
    return run_morsels(run, morsels_of_rows(rows, morsel_size(run, rows->count)), error);
}

static bool spill_worker(void *context, int64_t index, int worker, GError **error)
{
    (void)worker;
    Run *run = context;
    return worker_spill(run, run->workers[index], error);
}

bool run_spill(Run *run, GError **error)
{
    bool holds_grant = false;
    for (int i = 0; i < run->worker_count; i++)
        holds_grant |= run->workers[i]->grant.bytes > 0;
    return !holds_grant ||
           job_parallel(run->execution->job, run->worker_count, spill_worker, run, error);
}

static bool take_source(Run *run, GError **error)
{
    Execution *execution = run->execution;
    const Pipeline *pipeline = run->pipeline;
    if (run->made)
        return run_morsels(run, device_morsels(run->made, morsel_size(run, run->made->count)),
                           error);
    if (pipeline->operators.count && pipeline->operators.items->is_blockwise)
        return execution->joins->run_blockwise(run, error);
    if (probes_an_empty_table(execution, pipeline))
        return true;
    Feed *feed = pipeline->source ? result_of(execution, pipeline->source)->feed : NULL;
    if (feed)
        return feed(execution, pipeline->source, run, error);
    g_autoptr(GArray) wanted = morsels_of_zones(execution, pipeline);
    return run_morsels(run, morsels_split(wanted, morsel_size(run, morsels_row_count(wanted))),
                       error);
}

bool run_source(Run *run, GError **error)
{
    return take_source(run, error) &&
           (!run->spilled ||
            job_parallel(run->execution->job, run->worker_count, spill_worker, run, error));
}

void run_gather(Run *run, int partition, RowSet *into)
{
    RowSet gathered = rowset_like(into);
    for (int i = 0; i < run->worker_count; i++) {
        Worker *worker = run->workers[i];
        if (!worker->started)
            continue;
        rowset_close(&worker->parts[partition], &worker->frame.cursors[partition], worker->morsel);
        rowset_take(&gathered, &worker->parts[partition]);
    }
    rowset_sort_spans(&gathered);
    rowset_take(into, &gathered);
}

bool run_into(Run *run, RowSet *into, GError **error)
{
    bool done = run_open(run, error) && run_source(run, error);
    for (int i = 0; done && i < run->partitions; i++)
        run_gather(run, i, &into[i]);
    run_close(run);
    return done;
}

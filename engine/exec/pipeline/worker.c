/* One worker of a run: drives the kernel's stages over a morsel, and supplies the pages, slots and
 * scratch space that they suspend for. */
#include "engine/exec/pipeline/run.h"
#include "engine/store/table/decoding.h"

#include <string.h>

enum { FIRST_SCRATCH_BYTES = 4 << 10, MAX_SCRATCH_BYTES = 1 << 30, MAX_QUOTED_CHARACTERS = 80 };

static bool grow_scratch(Worker *worker, int64_t size, GError **error)
{
    RtContext *context = &worker->frame.context;
    mem_free(worker->grant.account, MEM_MANDATORY, context->scratch, (size_t)context->scratch_size);
    context->scratch = mem_alloc(worker->grant.account, MEM_MANDATORY, (size_t)size, error);
    context->scratch_size = context->scratch ? size : 0;
    return context->scratch;
}

static bool is_wanted(void *job)
{
    return job_continues(job, NULL);
}

bool worker_start(Run *run, Worker *worker, GError **error)
{
    if (worker->started)
        return true;
    int stages = run->kernel->stages.count;
    for (int i = 0; i <= stages; i++) {
        int streams = i ? run->kernel->stages.items[i - 1].streams : 0;
        worker->batches[i] =
            rowset_block(&worker->working,
                         sizeof(Batch) + (size_t)streams * BATCH_STRIDE * sizeof(uint64_t), error);
        if (!worker->batches[i])
            return false;
    }
    worker->frame.cursors =
        rowset_zeroed_block(&worker->working, (size_t)run->partitions * sizeof(PageCursor), error);
    worker->frame.context.continues = is_wanted;
    worker->frame.context.owner = run->execution->job;
    worker->frame.partition_mask = (uint64_t)run->partitions - 1;
    worker->started = worker->frame.cursors && grow_scratch(worker, FIRST_SCRATCH_BYTES, error) &&
                      (!run->sink.start || run->sink.start(run, worker, error));
    return worker->started;
}

void worker_free(Run *run, Worker *worker)
{
    RtContext *context = &worker->frame.context;
    rt_free_caches(context);
    mem_free(worker->grant.account, MEM_MANDATORY, context->scratch, (size_t)context->scratch_size);
    for (int i = 0; i < run->partitions; i++)
        rowset_clear(&worker->parts[i]);
    rowset_clear(&worker->heap);
    rowset_clear(&worker->working);
    reader_clear(&worker->reader);
    grant_shrink(&worker->grant, 0);
}

/* The bytes that the worker's rows need beyond its allowance, if they grow by `more`. */
static size_t excess(const Run *run, const Worker *worker, size_t more)
{
    size_t bytes = 2 * worker->heap.resident_bytes + more; /* a merge copies the heap's text */
    for (int i = 0; i < run->partitions; i++)
        bytes += worker->parts[i].resident_bytes +
                 (size_t)worker->parts[i].count * run->sink.row_overhead;
    return bytes - MIN(bytes, run->execution->request.budget.allowance);
}

bool worker_cover(const Run *run, Worker *worker, size_t more)
{
    return grant_cover(&worker->grant, excess(run, worker, more));
}

/* The budget assumes open pages of the usual size, so oversized ones are spilled at once. */
static bool spill_long_pages(Run *run, Worker *worker, GError **error)
{
    for (int i = 0; i < run->partitions; i++)
        if (!rowset_spill_if_long(&worker->parts[i], &worker->frame.cursors[i], worker->morsel,
                                  error))
            return false;
    return true;
}

static bool start_streaming(Run *run, Worker *worker, GError **error)
{
    for (int i = 0; i < run->partitions; i++) {
        rowset_close(&worker->parts[i], &worker->frame.cursors[i], worker->morsel);
        worker->parts[i].streams = true;
        if (!rowset_spill(&worker->parts[i], error))
            return false;
    }
    return true;
}

bool worker_spill(Run *run, Worker *worker, GError **error)
{
    if (!worker->started || run->sink.never_spills)
        return true;
    run->spilled = true;
    bool ok = (run->sink.spill ? run->sink.spill : start_streaming)(run, worker, error);
    grant_shrink(&worker->grant, 0);
    return ok;
}

/* A worker spills at most once for each tuple. Otherwise a tuple that needs two pages could spill
 * the first to get the second, for ever. */
static bool may_spill(const Run *run, Worker *worker)
{
    if (run->sink.never_spills || worker->sunk == worker->sunk_when_spilled)
        return false;
    worker->sunk_when_spilled = worker->sunk;
    return true;
}

bool worker_heed_manager(Run *run, Worker *worker, GError **error)
{
    bool shrinks = !worker->parts->streams && mem_shrink_wanted(worker->grant.account) &&
                   excess(run, worker, 0);
    return !shrinks || !may_spill(run, worker) || worker_spill(run, worker, error);
}

bool worker_add_page(Run *run, Worker *worker, GError **error)
{
    KernelFrame *frame = &worker->frame;
    RowSet *set = frame->starved == &frame->heap ? &worker->heap
                                                 : &worker->parts[frame->starved - frame->cursors];
    rowset_seal(set, frame->starved, worker->morsel);
    size_t page = MAX((size_t)frame->wanted, run->execution->home.page_bytes);
    if (!set->streams && !worker_cover(run, worker, page) && may_spill(run, worker) &&
        !worker_spill(run, worker, error))
        return false;
    if (set->streams && page > run->execution->home.page_bytes &&
        !spill_long_pages(run, worker, error))
        return false;
    return worker_heed_manager(run, worker, error) &&
           rowset_refill(set, frame->starved, frame->wanted, worker->morsel, error);
}

void worker_use_slots(Worker *worker, uint64_t *slots, size_t count)
{
    KernelFrame *frame = &worker->frame;
    frame->slots = memset(slots, 0, count * sizeof *slots);
    frame->slot_mask = count - 1;
    frame->slot_shift = 65 - g_bit_storage(count);
    frame->slot_room = (int64_t)count / 2;
}

bool frame_failure(const KernelFrame *frame, GError **error)
{
    const Failure *failure = frame->failure;
    const RtContext *context = &frame->context;
    if (failure->cause || !context->culprit.bytes)
        return place_error(error, failure->place, NULL, "%s",
                           failure->cause ? failure->cause : context->failure);
    const char *text = context->culprit.bytes, *end = text + context->culprit.length, *shown = text;
    for (int i = 0; i < MAX_QUOTED_CHARACTERS && shown < end; i++)
        shown = g_utf8_next_char(shown);
    return place_error(error, failure->place, NULL, "%s: \"%.*s%s\"", context->failure,
                       (int)(MIN(shown, end) - text), text, shown < end ? "..." : "");
}

static bool provide(Run *run, Worker *worker, KernelStatus status, GError **error)
{
    switch (status) {
    case KERNEL_OK:
        return job_continues(run->execution->job, error);
    case KERNEL_FAILED:
        return frame_failure(&worker->frame, error);
    case KERNEL_NEED_SCRATCH: /* or RT_STOPPED */
        if (!job_continues(run->execution->job, error))
            return false;
        if (worker->frame.context.scratch_wanted > MAX_SCRATCH_BYTES)
            return error_set(error, ERROR_SQL,
                             "the text made for one row passes the limit of 1 GiB");
        return grow_scratch(
            worker, MIN(2 * worker->frame.context.scratch_wanted, MAX_SCRATCH_BYTES), error);
    case KERNEL_NEED_PAGE:
        return (run->sink.need_page ? run->sink.need_page : worker_add_page)(run, worker, error);
    case KERNEL_NEED_SLOTS:
        return run->sink.need_slots(run, worker, error);
    }
    g_assert_not_reached();
}

/* A stage runs until its output batch is half full, and the next stage then drains that, so stages
 * after a selective one still get large batches. At the end of the morsel each is drained in
 * turn. */
static bool drive_stages(Run *run, Worker *worker, GError **error)
{
    const Kernel *kernel = run->kernel;
    int count = kernel->stages.count, first_unfinished = 0;
    int64_t sunk_before = worker->sunk;
    for (int stage = 0; stage < count;) {
        Batch *in = worker->batches[stage], *out = worker->batches[stage + 1];
        if (in->cursor >= in->count) {
            in->cursor = in->count = 0;
            stage = stage > first_unfinished ? stage - 1 : ++first_unfinished;
            continue;
        }
        int64_t taken = in->cursor, made = out->count;
        const Stage *code = &kernel->stages.items[stage];
        KernelStatus status = code->run(&worker->frame, code->arguments, in, out);
        worker->stage_rows[stage] += out->count - made;
        if (stage == count - 1)
            worker->sunk += in->cursor - taken;
        if (run->row_limit && worker->sunk - sunk_before >= run->row_limit)
            return true;
        if (!provide(run, worker, status, error))
            return false;
        if (worker->morsel > run->last_wanted)
            return true;
        stage += out->count >= BATCH_ROWS / 2;
    }
    return true;
}

static void unpin_chunks(const Run *run, Worker *worker, int count)
{
    for (int i = 0; i < count; i++)
        chunk_unpin(run->pipeline->table, &worker->pins[i]);
}

/* Workers that share a fragment start at different columns, and leave to a second round those
 * that another is filling, so that they fill its chunks side by side. After a failure too, each pin
 * is held or zeroed. */
static bool pin_chunks(const Run *run, Worker *worker, const Morsel *morsel, int count,
                       GError **error)
{
    const Table *table = run->pipeline->table;
    bool is_whole = count && morsel->end - morsel->begin == table->fragment_rows[morsel->fragment];
    const void **columns = (const void **)worker->frame.columns;
    for (int i = 0; i < count; i++)
        columns[i] = NULL;
    for (int turn = 0, left = count; left > 0; turn++) {
        int i = (turn + (is_whole ? 0 : worker->index)) % count;
        int column = (int)(run->pipeline->chunks.items[i] - table->columns);
        if (columns[i] || (turn < count && chunk_is_being_filled(table, column, morsel->fragment)))
            continue;
        if (!(is_whole ? chunk_pin_once : chunk_pin)(table, column, morsel->fragment,
                                                     run->execution->job, &worker->pins[i], error))
            return false;
        columns[i] = worker->pins[i].data;
        left--;
    }
    return true;
}

bool worker_drive(Run *run, Worker *worker, const Morsel *morsel, GError **error)
{
    const Table *table = run->pipeline->table;
    int chunk_count = table ? run->pipeline->chunks.count : 0;
    const void **columns = (const void **)worker->frame.columns;
    columns[0] =
        morsel->set ? reader_rows(&worker->reader, morsel->set, morsel->span, error) : morsel->rows;
    if (morsel->set && !columns[0])
        return false;
    bool pinned = pin_chunks(run, worker, morsel, chunk_count, error);
    for (int i = 0; i <= run->kernel->stages.count; i++)
        *worker->batches[i] =
            i ? (Batch){0} : (Batch){.cursor = morsel->begin, .count = morsel->end};
    worker->rows_taken += morsel->end - morsel->begin;
    worker->frame.position = worker->morsel << 32;
    bool done = pinned && drive_stages(run, worker, error);
    unpin_chunks(run, worker, chunk_count);
    return done && (!run->rewrites_source || reader_write_back(&worker->reader, error));
}

/* The SORT step. Rows stay where the kernel put them, and the result is an array that points to
 * them in order. Under a LIMIT each lane keeps only its best rows, and the last of those is the
 * cutoff by which its kernel turns others away. */
#include "engine/exec/order.h"

static bool start_without_cutoff(Run *run, Lane *lane, GError **error)
{
    (void)run;
    lane->frame.cutoff = rowset_null_row(&lane->working, error);
    return lane->frame.cutoff;
}

static bool prune_or_add_page(Run *run, Lane *lane, GError **error)
{
    enum { MIN_SURPLUS = 1024 };
    int64_t keep = run->step->offset + run->step->limit;
    RowSet *rows = lane->parts, best = rowset_new(rows->account, run->step);
    PageCursor *cursor = lane->frame.cursors;
    rowset_seal(rows, cursor, lane->morsel);
    if (rows->count < 2 * keep + MIN_SURPLUS)
        return lane_add_page(run, lane, error);
    const SortEntry *entries = ordering_sort(run->context, NULL, rows, rows, error);
    bool copied = entries;
    *cursor = (PageCursor){0};
    for (int64_t i = 0; copied && i < keep; i++) {
        lane->frame.cutoff = rowset_copy(&best, cursor, entries[i].row, error);
        copied = lane->frame.cutoff;
    }
    rowset_clear(rows);
    *rows = best;
    return copied;
}

bool sort_input(Run *run, GError **error)
{
    Execution *execution = run->execution;
    StepResult *result = &execution->results[run->step->id];
    run->context = ordering_new(execution->request.arena, run->step->order);
    if (!run_open(run, error) || !run_source(run, error))
        return false;
    run_gather(run, 0, &result->rows);
    result->entries = ordering_sort(run->context, execution, &result->rows, &result->rows, error);
    execution->views[run->step->id] = (StepView){.row_count = result->rows.count, .sorted = true};
    return result->entries;
}

bool exec_sort(Execution *execution, Step *step, GError **error)
{
    if (step->limit == 0)
        return true;
    Run run = {.execution = execution, .step = step, .pipeline = step->pipelines.items[0]};
    if (step->limit > 0)
        run.sink = (Sink){.start = start_without_cutoff, .need_page = prune_or_add_page};
    bool done = sort_input(&run, error);
    run_close(&run);
    if (!done)
        return false;
    int64_t *count = &execution->views[step->id].row_count, skipped = MIN(step->offset, *count);
    execution->results[step->id].entries += skipped;
    *count = step->limit < 0 ? *count - skipped : MIN(*count - skipped, step->limit);
    return true;
}

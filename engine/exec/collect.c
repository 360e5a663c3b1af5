/* The steps that only gather rows: constants, the rows of pipelines, and a dictionary's values. */
#include "engine/exec/run.h"

bool exec_values(Execution *execution, Step *step, GError **error)
{
    RowSet *rows = &execution->results[step->id].rows;
    uint8_t *draft = arena_alloc(execution->request.arena, (size_t)step->row_size);
    PageCursor cursor = {0};
    Expr *const *constant = step->node->exprs.items;
    for (int row = 0; row < step->node->row_count; row++) {
        ARRAY_EACH (slot, step->slots) {
            if ((*slot)->live)
                field_write(&(*slot)->field, draft, (*constant)->constant);
            constant++;
        }
        if (!rowset_copy(rows, &cursor, draft, error))
            return false;
    }
    rowset_seal(rows, &cursor, 0);
    execution->views[step->id].row_count = rows->count;
    return true;
}

bool exec_collect(Execution *execution, Step *step, GError **error)
{
    RowSet *rows = &execution->results[step->id].rows;
    ARRAY_EACH (pipeline, step->pipelines) {
        Run run = {.execution = execution, .step = step, .pipeline = *pipeline};
        if (step->limit >= 0) {
            run.row_limit = step->offset + step->limit - rows->count;
            if (run.row_limit <= 0)
                break;
        }
        if (!run_into(&run, rows, error))
            return false;
    }
    rowset_trim(rows, step->offset, step->limit);
    execution->views[step->id].row_count = rows->count;
    return true;
}

static bool start_with_one_page(Run *run, Lane *lane, GError **error)
{
    int64_t size = (int64_t)run->pipeline->dictionary->count * run->step->row_size;
    return rowset_refill(lane->parts, lane->frame.cursors, size, 0, error);
}

bool exec_lookup(Execution *execution, Step *step, GError **error)
{
    RowSet *rows = &execution->results[step->id].rows;
    Run run = {.execution = execution,
               .step = step,
               .pipeline = step->pipelines.items[0],
               .sink = {.start = start_with_one_page}};
    if (!run_into(&run, rows, error))
        return false;
    execution->views[step->id] =
        (StepView){.rows = rowset_span(rows, 0)->rows, .row_count = rows->count};
    return true;
}

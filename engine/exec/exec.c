/* Runs the steps in the DAG's order, and frees each result after the last step that reads it. */
#include "engine/exec/run.h"

/* Progress counts the rows of the tables that are scanned, and a share for the rest of each step.
 */
static uint64_t scanned_rows(const Step *step)
{
    uint64_t rows = 0;
    ARRAY_EACH (pipeline, step->pipelines)
        rows += (*pipeline)->table ? (uint64_t)(*pipeline)->table->row_count : 0;
    return rows;
}

static uint64_t step_work(const Step *step)
{
    const double MAX_SHARE = 1e12;
    double rows = step->node ? step->node->estimated_rows : 0;
    return scanned_rows(step) + 1 +
           (step->kind == STEP_OUTPUT && scanned_rows(step) ? 0
                                                            : (uint64_t)CLAMP(rows, 0, MAX_SHARE));
}

static bool exec_step(Execution *execution, Step *step, GError **error)
{
    static StepFunc *const RUN[] = {
        [STEP_VALUES] = exec_values, [STEP_COLLECT] = exec_collect, [STEP_LOOKUP] = exec_lookup,
        [STEP_BUILD] = exec_build,   [STEP_FLAG] = exec_collect,    [STEP_GROUP] = exec_group,
        [STEP_SORT] = exec_sort,     [STEP_WINDOW] = exec_window,   [STEP_OUTPUT] = exec_output,
    };
    int64_t began = g_get_monotonic_time();
    uint64_t work_before = execution->job->work_done;
    step->real.rows = -1;
    if (!job_continues(execution->job, error) || !RUN[step->kind](execution, step, error))
        return false;
    if (step->real.rows < 0)
        step->real.rows = execution->views[step->id].row_count;
    ARRAY_EACH (input, step->inputs)
        if ((*input)->last_reader == step)
            rowset_clear(&execution->results[(*input)->id].rows);
    step->real.micros = g_get_monotonic_time() - began;
    step->real.done = true;
    execution->job->work_done = work_before + step_work(step);
    return true;
}

bool exec_dag(const ExecRequest *request, GError **error)
{
    StepList steps = request->dag->steps;
    Execution execution = {.request = *request,
                           .job = request->job,
                           .results = ARENA_ARRAY(request->arena, StepResult, steps.count),
                           .views = ARENA_ARRAY(request->arena, StepView, steps.count)};
    uint64_t work = 0;
    for (int i = 0; i < steps.count; i++) {
        execution.results[i].rows = rowset_new(request->job->account, steps.items[i]);
        work += step_work(steps.items[i]);
    }
    request->job->work_done = 0;
    request->job->work_total = work;
    bool done = true;
    for (int i = 0; done && i < steps.count; i++)
        done = exec_step(&execution, steps.items[i], error);
    for (int i = 0; i < steps.count; i++)
        rowset_clear(&execution.results[i].rows);
    return done;
}

/* Runs the steps in the DAG's order, and frees each result after the last step that reads it. */
#include "engine/exec/exec.h"

#include "engine/exec/device/device.h"
#include "engine/exec/join/join.h"
#include "engine/exec/pipeline/reuse.h"
#include "engine/exec/recursion/recursion.h"
#include "engine/plan/logical/identity_map.h"
#include "engine/store/table/decoding.h"

/* Progress is measured in table rows scanned, plus each step's estimated output. */
static uint64_t scanned_rows(const Step *step)
{
    uint64_t rows = 0;
    ARRAY_EACH (pipeline, step->pipelines)
        rows += (*pipeline)->table
                    ? (uint64_t)share_size((*pipeline)->share, (*pipeline)->table->row_count)
                    : 0;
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

static StepFunc exec_step;

static bool exec_recurse(Execution *execution, const Step *step, GError **error)
{
    return recursion_run(execution, step, exec_step, error);
}

/* The body of a loop stays on the CPU: most iterations are far too small for a device. */
static bool exec_step(Execution *execution, const Step *step, GError **error)
{
    static StepFunc *const RUN[] = {
        [STEP_VALUES] = exec_values,   [STEP_FETCH] = exec_fetch,   [STEP_COLLECT] = exec_collect,
        [STEP_LOOKUP] = exec_lookup,   [STEP_BUILD] = exec_build,   [STEP_FLAG] = exec_collect,
        [STEP_GROUP] = exec_group,     [STEP_SORT] = exec_sort,     [STEP_WINDOW] = exec_window,
        [STEP_RECURSE] = exec_recurse, [STEP_OUTPUT] = exec_output,
    };
    int64_t began = g_get_monotonic_time();
    uint64_t work_before = execution->job->work_done;
    StepProfile *profile = profile_of(execution, step);
    profile->rows = -1;
    execution->current = step;
    if (!job_continues(execution->job, error) ||
        (mem_shrink_wanted(execution->job->account) && !results_spill_idle(execution, error)) ||
        !(step->loop ? RUN[step->kind](execution, step, error)
                     : device_run_step(execution, step, RUN[step->kind], error)))
        return false;
    if (profile->rows < 0)
        profile->rows = view_of(execution, step)->row_count;
    ARRAY_EACH (input, step->inputs)
        if ((*input)->last_reader == step)
            result_clear(execution, *input);
    if (!result_settle(execution, step, error))
        return false;
    profile->micros = g_get_monotonic_time() - began;
    profile->done = true;
    execution->job->work_done = work_before + (step->loop ? 0 : step_work(step));
    return true;
}

/* Walks back from the output to find the steps that must run. A step is skipped if an earlier query
 * cached its rows, or if only skipped steps read it. */
static bool choose_steps(Execution *execution, const Digest *digests, bool *runs, GError **error)
{
    StepList steps = execution->request.dag->steps;
    runs[steps.count - 1] = true;
    for (int i = steps.count - 1; i >= 0; i--) {
        const Step *step = steps.items[i];
        bool *is_reused = &profile_of(execution, step)->is_reused;
        if (runs[i] && digests && !reuse_find(execution, step, digests[i], is_reused, error))
            return false;
        runs[i] &= !*is_reused;
        ARRAY_EACH (input, step->inputs)
            runs[(*input)->id] |= runs[i];
        runs[i] &= !step->loop; /* which runs it */
    }
    return true;
}

static bool exec_steps(Execution *execution, GError **error)
{
    const ExecRequest *request = &execution->request;
    StepList steps = request->dag->steps;
    const Digest *digests = request->reused ? dag_digests(request->arena, request->dag) : NULL;
    bool *runs = ARENA_ARRAY(request->arena, bool, steps.count);
    if (!choose_steps(execution, digests, runs, error))
        return false;
    uint64_t work = 0;
    for (int i = 0; i < steps.count; i++)
        work += runs[i] ? step_work(steps.items[i]) : 0;
    execution->job->work_done = 0;
    execution->job->work_total = work;
    for (int i = 0; i < steps.count; i++) {
        if (runs[i] && !exec_step(execution, steps.items[i], error))
            return false;
        if (runs[i] && digests)
            reuse_offer(execution, steps.items[i], digests[i]);
    }
    return true;
}

/* Tells tables which of their columns several pipelines scan. */
static void announce_rescans(Arena *arena, const Dag *dag)
{
    IdentityMap scanned = {0};
    ARRAY_EACH (step, dag->steps) {
        ARRAY_EACH (pipeline, (*step)->pipelines) {
            const Table *table = (*pipeline)->table;
            for (int i = 0; table && i < (*pipeline)->chunks.count; i++) {
                const TableColumn *column = (*pipeline)->chunks.items[i];
                if (identity_get(&scanned, column))
                    chunks_expect_rescan(table, (int)(column - table->columns));
                identity_add(arena, &scanned, (void *)column);
            }
        }
    }
}

bool exec_dag(const ExecRequest *request, GError **error)
{
    static const JoinHooks JOINS = {joins_prepare, join_blockwise, joins_release};
    Job *job = request->job;
    int capacity = dag_max_steps(request->dag);
    SpillFile *file = spill_file_new(request->spill, &request->counters->spill,
                                     (SpillContinues *)job_continues, job);
    Execution execution = {.request = *request,
                           .job = job,
                           .joins = &JOINS,
                           .home = {job->account, file, request->budget.page_bytes},
                           .results = ARENA_ARRAY(request->arena, StepResult, capacity),
                           .views = ARENA_ARRAY(request->arena, StepView, capacity)};
    ARRAY_EACH (step, request->dag->steps)
        result_add(&execution, *step);
    announce_rescans(request->arena, request->dag);
    bool done = exec_steps(&execution, error);
    ARRAY_EACH (step, execution.steps)
        result_clear(&execution, *step);
    spill_file_free(file);
    return done;
}

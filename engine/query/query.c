/* A query's life cycle: it waits for its turn and its mandatory memory, and is answered. It is
 * retried if a source changed, a device failed, or it was too long for the short queue. */
#include "engine/query/query.h"

#include "engine/cluster/task.h"
#include "engine/query/admission.h"

#include <errno.h>
#include <inttypes.h>

enum { MAX_ATTEMPTS = 5 };

Query *query_start(Engine *engine, const QueryRequest *request)
{
    Query *query = g_new(Query, 1);
    *query = (Query){.engine = engine,
                     .request = *request,
                     .references = 2, /* the caller's and the runner's */
                     .job = {.thread_pool = engine->thread_pool},
                     .ticket = TICKET_INIT(&query->job.cancelled),
                     .queued_at = g_get_monotonic_time(),
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .finished = PTHREAD_COND_INITIALIZER,
                     .inputs = inputs_new(engine, &query->request),
                     .plan = g_string_new(NULL)};
    query->request.text =
        g_string_free(g_string_new_len(request->text, (gssize)request->text_length), false);
    query->request.label = g_strdup(request->label);
    query->request.saved_name = g_strdup(request->saved_name);
    query->request.parameters = g_strdupv(request->parameters);
    engine->queries[QUERY_WAITING]++;
    runners_add(engine->runners, query);
    return query;
}

void query_unref(Query *query)
{
    if (!query || atomic_fetch_sub(&query->references, 1) > 1)
        return;
    inputs_free(query->inputs);
    g_autoptr(GString) untaken = query->short_answer;
    g_string_free(query->plan, true);
    g_free(query->error);
    g_free((char *)query->request.text);
    g_free((char *)query->request.label);
    g_free((char *)query->request.saved_name);
    g_strfreev(query->request.parameters);
    g_free(query);
}

void query_set_state(Query *query, QueryState state)
{
    query->engine->queries[query->state]--;
    query->engine->queries[state]++;
    query->state = state;
}

/* After an ERROR_DEVICE, the query gets one more try, on the CPU alone. */
static bool is_retryable(Query *query, const GError *error)
{
    if (!error_is(error, ERROR_DEVICE) || query->cpu_only)
        return error_is(error, ERROR_SOURCE_CHANGED);
    query->cpu_only = true;
    return true;
}

static bool reset_for_retry(Query *query)
{
    bool may_have_written = query->counters.wrote || query->is_long || query->short_answer;
    if (may_have_written && !query_take_back_answer(query))
        return false;
    pthread_mutex_lock(&query->lock);
    inputs_free(query->inputs);
    query->inputs = inputs_new(query->engine, &query->request);
    pthread_mutex_unlock(&query->lock);
    g_string_truncate(query->plan, 0);
    query->steps = 0;
    query->counters.rows = 0;
    query->counters.steps_on_device = 0;
    return true;
}

static void finish(Query *query, const GError *error)
{
    if (error)
        query->error =
            g_strconcat(error->message, g_str_has_suffix(error->message, "\n") ? "" : "\n", NULL);
    /* The JIT fails when the system refuses it memory. */
    query->failure_may_pass = error_is(error, ERROR_IO) || error_is(error, ERROR_MEMORY) ||
                              error_is(error, ERROR_COMPILE);
    pthread_mutex_lock(&query->lock);
    query_leave(query);
    query->finished_at = g_get_monotonic_time();
    query->finished_real_time = g_get_real_time();
    query_set_state(query, error ? QUERY_FAILED : QUERY_DONE);
    pthread_cond_broadcast(&query->finished);
    pthread_mutex_unlock(&query->lock);
    if (query->request.finished)
        query->request.finished(query, query->request.context);
}

void query_run(void *task, void *unused)
{
    (void)unused;
    Query *query = task;
    g_autoptr(GError) error = NULL;
    double timeout = query->engine->config->timeout;
    if (timeout > 0)
        query->job.deadline = g_get_monotonic_time() + (int64_t)(timeout * G_USEC_PER_SEC);
    bool again = true;
    for (int attempt = 1; again;) {
        Arena *arena = arena_new();
        again = !(query_admit_to_load(query, &error) && query_answer(query, arena, &error)) &&
                (query_outgrew_short_queue(query, error) ||
                 (is_retryable(query, error) && attempt++ < MAX_ATTEMPTS)) &&
                reset_for_retry(query);
        query_free_plan(query, arena);
        if (again)
            g_clear_error(&error);
    }
    if (query->request.kind == REQUEST_TASK)
        task_blame(&error);
    query->engine->sharded_queries += query->shards > 1 && query->request.kind == REQUEST_SQL;
    finish(query, error);
}

void query_cancel(Query *query)
{
    query->job.cancelled = true;
}

void query_interrupt(void *query, void *unused)
{
    (void)unused;
    query_cancel(query);
}

bool query_wait(Query *query, int timeout_ms)
{
    int64_t end = g_get_monotonic_time() + (int64_t)timeout_ms * 1000;
    struct timespec deadline = {end / G_USEC_PER_SEC, end % G_USEC_PER_SEC * 1000};
    pthread_mutex_lock(&query->lock);
    for (int outcome = 0; query->state < QUERY_DONE && outcome != ETIMEDOUT;)
        outcome = timeout_ms < 0 ? pthread_cond_wait(&query->finished, &query->lock)
                                 : pthread_cond_clockwait(&query->finished, &query->lock,
                                                          CLOCK_MONOTONIC, &deadline);
    bool finished = query->state >= QUERY_DONE;
    pthread_mutex_unlock(&query->lock);
    return finished;
}

QueryState query_state(Query *query)
{
    pthread_mutex_lock(&query->lock);
    QueryState state = query->state;
    pthread_mutex_unlock(&query->lock);
    return state;
}

int query_progress_percent(Query *query)
{
    if (query_state(query) == QUERY_DONE)
        return 100;
    double done = (double)query->job.work_done, total = (double)query->job.work_total;
    return total > 0 ? (int)MIN(100 * done / total, 99) : 0;
}

void query_stats(Query *query, GString *out)
{
    static const char *const STATES[] = {"waiting", "running", "done", "failed"};
    int progress = query_progress_percent(query), on_device = query->counters.steps_on_device;
    pthread_mutex_lock(&query->lock);
    QueryState state = query->state;
    int64_t now = state >= QUERY_DONE ? query->finished_at : g_get_monotonic_time();
    uint64_t peak =
        MAX(query->peak_bytes, query->job.account ? mem_account_peak(query->job.account) : 0);
    pthread_mutex_unlock(&query->lock);
    const char *device = !on_device                                         ? "cpu"
                         : query->engine->config->device == DEVICE_EMULATED ? "emulated"
                                                                            : "gpu";
    g_string_append_printf(out, "state %s\nprogress_percent %d\nrows %" PRId64 "\n", STATES[state],
                           progress, query->counters.rows);
    g_string_append_printf(out, "input.new_rows %" PRId64 "\ninput.reused_rows %" PRId64 "\n",
                           query->new_rows, query->reused_rows);
    g_string_append_printf(out, "wall_ms %.3f\ncompile_ms %.3f\n",
                           (double)(now - query->queued_at) / 1000,
                           (double)query->counters.compile_micros / 1000);
    g_string_append_printf(out, "serial_ms %.3f\nparallel_ms %.3f\n",
                           (double)MAX(now - query->queued_at - query->job.shared_micros, 0) / 1000,
                           (double)query->job.worker_micros / 1000);
    g_string_append_printf(out, "device %s\nsteps.total %d\nsteps.on_device %d\nshards %d\n",
                           device, query->steps, on_device, MAX(query->shards, 1));
    g_string_append_printf(out, "memory.peak_bytes %" PRIu64 "\n", peak);
    g_string_append_printf(out, "spill.written_bytes %" PRIu64 "\nspill.max_level %d\n",
                           query->counters.spill.written_bytes, query->counters.spill.max_level);
}

const char *query_error(const Query *query)
{
    return query->error ? query->error : "";
}

bool query_failure_may_pass(const Query *query)
{
    return query->failure_may_pass;
}

const char *query_notes(const Query *query)
{
    return inputs_notes(query->inputs);
}

const char *query_plan(const Query *query)
{
    return query->plan->str;
}

bool query_is_current(const Query *query)
{
    return inputs_are_current(query->inputs);
}

bool query_holds_at(const Query *query, int64_t time)
{
    return inputs_hold_at(query->inputs, query->finished_real_time, time);
}

bool query_names_saved(Query *query, const char *name)
{
    pthread_mutex_lock(&query->lock);
    bool named = inputs_name_saved_query(query->inputs, name);
    pthread_mutex_unlock(&query->lock);
    return named;
}

int64_t query_inputs_mtime_ns(const Query *query)
{
    return inputs_mtime_ns(query->inputs);
}

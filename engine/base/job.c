/* The worker threads. Each call of job_parallel opens a batch, which its caller works through while
 * the workers take one task from each open batch in turn. A worker keeps one lane for life. */
#include "engine/base/job.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>

/* Steps follow each other within microseconds, and waking a thread takes longer than that: so a
 * thread stays awake this long before it sleeps. */
enum { LINGER_MICROS = 60 };

/* Guarded by the workers' lock. */
typedef struct {
    GList link; /* in `open`, while next < count */
    Job *job;
    JobTask *task;
    void *context;
    int64_t next, count;
    atomic_int running;
    pthread_cond_t ended;
    int64_t failed_index; /* INT64_MAX: none */
    GError *error;
} Batch;

typedef struct {
    Workers *workers;
    pthread_t thread;
    int lane;
} Worker;

struct Workers {
    pthread_mutex_t lock;
    pthread_cond_t opened;
    GQueue open;
    atomic_int openings; /* changes whenever a batch opens; read without the lock */
    bool stopping;
    int lanes;
    Worker members[];
};

bool job_continues(const Job *job, GError **error)
{
    if (job->cancelled)
        return error_set(error, ERROR_CANCELLED, "the query was cancelled");
    if (job->deadline && g_get_monotonic_time() >= job->deadline)
        return error_set(error, ERROR_CANCELLED,
                         "the query ran out of time\nhint: raise engine.timeout");
    return true;
}

int job_lanes(const Job *job)
{
    return job->max_lanes ? MIN(job->max_lanes, job->workers->lanes) : job->workers->lanes;
}

/* Releases the lock until `*value` is no longer `old`, or for a short while. */
static void linger(Workers *workers, const atomic_int *value, int old)
{
    pthread_mutex_unlock(&workers->lock);
    int64_t until = g_get_monotonic_time() + LINGER_MICROS;
    while (*value == old && g_get_monotonic_time() < until)
        sched_yield();
    pthread_mutex_lock(&workers->lock);
}

static void record_failure(Workers *workers, Batch *batch, int64_t index, GError *error)
{
    if (batch->next < batch->count)
        g_queue_unlink(&workers->open, &batch->link);
    batch->next = batch->count;
    if (index < batch->failed_index) {
        g_clear_error(&batch->error);
        batch->error = error;
        batch->failed_index = index;
    } else {
        g_clear_error(&error);
    }
}

/* Runs the next task of an open batch, with the lock released, and sends the batch to the back. */
static void run_next(Workers *workers, Batch *batch, int lane)
{
    int64_t index = batch->next++;
    batch->running++;
    g_queue_unlink(&workers->open, &batch->link);
    if (batch->next < batch->count)
        g_queue_push_tail_link(&workers->open, &batch->link);
    pthread_mutex_unlock(&workers->lock);

    GError *error = NULL;
    bool done =
        job_continues(batch->job, &error) && batch->task(batch->context, index, lane, &error);

    pthread_mutex_lock(&workers->lock);
    if (!done)
        record_failure(workers, batch, index, error);
    if (--batch->running == 0 && batch->next == batch->count)
        pthread_cond_signal(&batch->ended);
}

static void *work(void *argument)
{
    const Worker *self = argument;
    Workers *workers = self->workers;
    pthread_setname_np(pthread_self(), "worker");
    pthread_mutex_lock(&workers->lock);
    while (!workers->stopping) {
        const GList *link = workers->open.head;
        while (link && self->lane >= job_lanes(((Batch *)link->data)->job))
            link = link->next;
        if (link) {
            run_next(workers, link->data, self->lane);
            continue;
        }
        int openings = workers->openings;
        linger(workers, &workers->openings, openings);
        if (workers->openings == openings)
            pthread_cond_wait(&workers->opened, &workers->lock);
    }
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

Workers *workers_new(int lanes)
{
    Workers *workers = g_malloc0(sizeof *workers + (size_t)lanes * sizeof(Worker));
    pthread_mutex_init(&workers->lock, NULL);
    pthread_cond_init(&workers->opened, NULL);

    /* Signals are for the threads of whoever embeds the engine. */
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    /* If the system refuses a thread, there are just fewer lanes. */
    for (workers->lanes = 1; workers->lanes < lanes; workers->lanes++) {
        Worker *worker = &workers->members[workers->lanes];
        *worker = (Worker){.workers = workers, .lane = workers->lanes};
        if (pthread_create(&worker->thread, NULL, work, worker) != 0)
            break;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return workers;
}

void workers_free(Workers *workers)
{
    if (!workers)
        return;
    pthread_mutex_lock(&workers->lock);
    workers->stopping = true;
    workers->openings++;
    pthread_cond_broadcast(&workers->opened);
    pthread_mutex_unlock(&workers->lock);
    for (int lane = 1; lane < workers->lanes; lane++)
        pthread_join(workers->members[lane].thread, NULL);
    pthread_cond_destroy(&workers->opened);
    pthread_mutex_destroy(&workers->lock);
    g_free(workers);
}

bool job_parallel(Job *job, int64_t count, JobTask *task, void *context, GError **error)
{
    if (count <= 1)
        return job_continues(job, error) && (count < 1 || task(context, 0, 0, error));

    Workers *workers = job->workers;
    Batch batch = {.link.data = &batch,
                   .job = job,
                   .task = task,
                   .context = context,
                   .count = count,
                   .ended = PTHREAD_COND_INITIALIZER,
                   .failed_index = INT64_MAX};
    pthread_mutex_lock(&workers->lock);
    g_queue_push_tail_link(&workers->open, &batch.link);
    workers->openings++;
    /* A signal might wake a worker whose lane the job does not use. */
    if (job_lanes(job) < workers->lanes)
        pthread_cond_broadcast(&workers->opened);
    for (int64_t helper = 1; helper < MIN(count, job_lanes(job)); helper++)
        pthread_cond_signal(&workers->opened);
    while (batch.next < count)
        run_next(workers, &batch, 0);
    while (batch.running) {
        int running = batch.running;
        linger(workers, &batch.running, running);
        if (batch.running == running)
            pthread_cond_wait(&batch.ended, &workers->lock);
    }
    pthread_mutex_unlock(&workers->lock);
    pthread_cond_destroy(&batch.ended);

    if (batch.error)
        g_propagate_error(error, batch.error);
    return batch.failed_index == INT64_MAX;
}

/* The thread pool. Each call of job_parallel opens a group of tasks. The caller works through its
 * own group, while the pool's threads take one task from each open group in round-robin order.
 * While only one is open, they take its tasks with no lock. A thread keeps the same worker number
 * for life. */
#include "engine/base/job.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>

/* Steps follow each other within microseconds, which is less than it takes to wake a thread. An
 * idle thread therefore spins for this long before it sleeps. */
enum { LINGER_MICROS = 250 };

/* The tasks of one call of job_parallel. Guarded by the pool's lock, except for `next`. */
typedef struct {
    GList link; /* in `open`, until a worker has seen that no task is left */
    Job *job;
    JobTask *task;
    void *context;
    int64_t count;
    _Atomic int64_t next;
    bool is_open;
    atomic_int running; /* workers that have joined it */
    pthread_cond_t ended;
    int64_t failed_index; /* INT64_MAX: none */
    GError *error;
} TaskGroup;

typedef struct {
    ThreadPool *thread_pool;
    pthread_t thread;
    int worker;
} PoolThread;

struct ThreadPool {
    pthread_mutex_t lock;
    pthread_cond_t opened;
    GQueue open;
    atomic_int openings;   /* changes whenever a group opens; read without the lock */
    atomic_bool is_shared; /* several groups are open; read without the lock */
    bool stopping;
    int workers;
    PoolThread members[];
};

int64_t clock_micros(clockid_t clock)
{
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return time.tv_sec * G_USEC_PER_SEC + time.tv_nsec / 1000;
}

void job_set_slice(Job *job, int64_t micros)
{
    pthread_getcpuclockid(pthread_self(), &job->slice_clock);
    job->slice_end = micros ? clock_micros(job->slice_clock) + micros : 0;
}

bool job_slice_is_spent(const Job *job)
{
    return job->slice_end && clock_micros(job->slice_clock) >= job->slice_end;
}

void job_charge_wait(Job *job, int64_t micros)
{
    if (job->slice_end)
        job->slice_end = MAX(job->slice_end - micros, 1);
}

bool job_continues(const Job *job, GError **error)
{
    if (job->cancelled)
        return error_set(error, ERROR_CANCELLED, "the query was cancelled");
    if (job->deadline && g_get_monotonic_time() >= job->deadline)
        return error_set(error, ERROR_CANCELLED,
                         "the query ran out of time\nhint: raise engine.timeout");
    if (job_slice_is_spent(job))
        return error_set(error, ERROR_CANCELLED, "the query has used up its time slice");
    return true;
}

int job_workers(const Job *job)
{
    return job->max_workers ? MIN(job->max_workers, job->thread_pool->workers)
                            : job->thread_pool->workers;
}

/* Spins, with the lock released, until `*value` differs from `old` or LINGER_MICROS have passed. */
static void linger(ThreadPool *thread_pool, const atomic_int *value, int old)
{
    pthread_mutex_unlock(&thread_pool->lock);
    int64_t until = g_get_monotonic_time() + LINGER_MICROS;
    while (*value == old && g_get_monotonic_time() < until)
        sched_yield();
    pthread_mutex_lock(&thread_pool->lock);
}

static void set_open(ThreadPool *thread_pool, TaskGroup *group, bool open)
{
    if (group->is_open)
        g_queue_unlink(&thread_pool->open, &group->link);
    if (open)
        g_queue_push_tail_link(&thread_pool->open, &group->link);
    group->is_open = open;
    thread_pool->is_shared = thread_pool->open.length > 1;
}

/* Sends an open group to the back, and runs its tasks with the lock released: all of them, or one
 * if a thread of the pool is wanted elsewhere too. */
static void run_tasks(ThreadPool *thread_pool, TaskGroup *group, int worker)
{
    group->running++;
    set_open(thread_pool, group, true);
    pthread_mutex_unlock(&thread_pool->lock);

    int64_t began = g_get_monotonic_time(), index;
    GError *error = NULL;
    bool done = true;
    while ((index = group->next++) < group->count) {
        done =
            job_continues(group->job, &error) && group->task(group->context, index, worker, &error);
        if (!done)
            group->next = group->count;
        if (!done || (worker > 0 && thread_pool->is_shared))
            break;
    }
    group->job->worker_micros += g_get_monotonic_time() - began;

    pthread_mutex_lock(&thread_pool->lock);
    if (!done && index < group->failed_index) {
        g_clear_error(&group->error);
        group->error = g_steal_pointer(&error);
        group->failed_index = index;
    }
    g_clear_error(&error);
    if (group->next >= group->count)
        set_open(thread_pool, group, false);
    if (--group->running == 0)
        pthread_cond_signal(&group->ended);
}

static void *work(void *argument)
{
    const PoolThread *self = argument;
    ThreadPool *thread_pool = self->thread_pool;
    pthread_setname_np(pthread_self(), "worker");
    pthread_mutex_lock(&thread_pool->lock);
    while (!thread_pool->stopping) {
        const GList *link = thread_pool->open.head;
        while (link && self->worker >= job_workers(((TaskGroup *)link->data)->job))
            link = link->next;
        if (link) {
            run_tasks(thread_pool, link->data, self->worker);
            continue;
        }
        int openings = thread_pool->openings;
        linger(thread_pool, &thread_pool->openings, openings);
        if (thread_pool->openings == openings)
            pthread_cond_wait(&thread_pool->opened, &thread_pool->lock);
    }
    pthread_mutex_unlock(&thread_pool->lock);
    return NULL;
}

ThreadPool *thread_pool_new(int workers)
{
    ThreadPool *thread_pool = g_malloc0(sizeof *thread_pool + (size_t)workers * sizeof(PoolThread));
    pthread_mutex_init(&thread_pool->lock, NULL);
    pthread_cond_init(&thread_pool->opened, NULL);

    /* The pool's threads block all signals, which are left to the program that embeds the engine.
     */
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    /* If the system refuses a thread, there are just fewer workers. */
    for (thread_pool->workers = 1; thread_pool->workers < workers; thread_pool->workers++) {
        PoolThread *pool_thread = &thread_pool->members[thread_pool->workers];
        *pool_thread = (PoolThread){.thread_pool = thread_pool, .worker = thread_pool->workers};
        if (pthread_create(&pool_thread->thread, NULL, work, pool_thread) != 0)
            break;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return thread_pool;
}

void thread_pool_free(ThreadPool *thread_pool)
{
    if (!thread_pool)
        return;
    pthread_mutex_lock(&thread_pool->lock);
    thread_pool->stopping = true;
    thread_pool->openings++;
    pthread_cond_broadcast(&thread_pool->opened);
    pthread_mutex_unlock(&thread_pool->lock);
    for (int worker = 1; worker < thread_pool->workers; worker++)
        pthread_join(thread_pool->members[worker].thread, NULL);
    pthread_cond_destroy(&thread_pool->opened);
    pthread_mutex_destroy(&thread_pool->lock);
    g_free(thread_pool);
}

bool job_parallel(Job *job, int64_t count, JobTask *task, void *context, GError **error)
{
    if (count <= 1)
        return job_continues(job, error) && (count < 1 || task(context, 0, 0, error));

    ThreadPool *thread_pool = job->thread_pool;
    TaskGroup group = {.link.data = &group,
                       .job = job,
                       .task = task,
                       .context = context,
                       .count = count,
                       .ended = PTHREAD_COND_INITIALIZER,
                       .failed_index = INT64_MAX};
    int64_t began = g_get_monotonic_time();
    pthread_mutex_lock(&thread_pool->lock);
    thread_pool->openings++;
    /* Waking just one thread could pick one whose worker number this job does not use. */
    if (job_workers(job) < thread_pool->workers)
        pthread_cond_broadcast(&thread_pool->opened);
    for (int64_t helper = 1; helper < MIN(count, job_workers(job)); helper++)
        pthread_cond_signal(&thread_pool->opened);
    run_tasks(thread_pool, &group, 0);
    while (group.running) {
        int running = group.running;
        linger(thread_pool, &group.running, running);
        if (group.running == running)
            pthread_cond_wait(&group.ended, &thread_pool->lock);
    }
    pthread_mutex_unlock(&thread_pool->lock);
    pthread_cond_destroy(&group.ended);
    job->shared_micros += g_get_monotonic_time() - began;

    if (group.error)
        g_propagate_error(error, group.error);
    return group.failed_index == INT64_MAX;
}

/* A worker keeps its buffers from part to part and from file to file, until the table is loaded. */
#include "engine/store/segment/workers.h"

void loader_start(Loader *loader)
{
    MemAccount *account = loader->job->account;
    Buffer empty = {.account = account};
    loader->workers = g_new(LoadWorker, (size_t)job_workers(loader->job));
    for (int worker = 0; worker < job_workers(loader->job); worker++)
        loader->workers[worker] =
            (LoadWorker){{empty, empty, empty}, empty, empty, block_encoder_new(account), 0};
}

void load_worker_release(LoadWorker *worker)
{
    buffer_release(&worker->buffers.part);
    buffer_release(&worker->buffers.index);
    buffer_release(&worker->buffers.values);
    buffer_release(&worker->feeds);
    buffer_release(&worker->row_group);
    block_encoder_release(&worker->encoder);
}

void loader_end(Loader *loader, int64_t segments_used)
{
    int64_t hits = segments_used;
    for (int worker = 0; worker < job_workers(loader->job); worker++) {
        hits -= loader->workers[worker].segments_built;
        load_worker_release(&loader->workers[worker]);
    }
    disk_cache_count_hits(loader->cache, (uint64_t)MAX(hits, 0));
    g_clear_pointer(&loader->workers, g_free);
}

bool load_tasks_run(const Loader *loader, int worker, int64_t count, JobTask *task, void *context,
                    GError **error)
{
    if (worker == LOAD_ON_ALL_WORKERS)
        return job_parallel(loader->job, count, task, context, error);
    for (int64_t index = 0; index < count; index++) {
        if (!job_continues(loader->job, error) || !task(context, index, worker, error))
            return false;
    }
    return true;
}

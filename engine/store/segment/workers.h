/* The workers of a Loader, for this folder's own use. */
#pragma once

#include "engine/store/segment/load.h"

/* What one worker reads and encodes with: some 3 MiB, allocated as it is needed. */
struct LoadWorker {
    ReadBuffers buffers;
    Buffer feeds;     /* a SketchFeed for each column of the segment in hand, once it has begun */
    Buffer row_group; /* the RowGroup that is being filled, if there is one */
    BlockEncoder encoder;
    int64_t segments_built;
};

/* Gives back its memory. It can be used again. */
void load_worker_release(LoadWorker *worker);

/* Like job_parallel, but on `worker` alone unless that is LOAD_ON_ALL_WORKERS. */
bool load_tasks_run(const Loader *loader, int worker, int64_t count, JobTask *task, void *context,
                    GError **error);

/* Morsel-driven execution of one pipeline.
 *
 * A Run cuts the pipeline's source into morsels, which the workers take in order. A worker drives
 * the kernel's stages over its morsel, and supplies whatever the kernel suspends for. It requests
 * memory as its rows grow, and spills them when it is refused or asked to shrink. */
#pragma once

#include "engine/exec/pipeline/result.h"

#include <pthread.h>

/* A range of source rows: of a table's fragment, of a span, or at `rows`. */
typedef struct {
    int fragment;
    const RowSet *set;
    const Span *span;
    const void *rows; /* sort entries, or a dictionary */
    int64_t begin, end;
} Morsel;

/* Morsels of at most `max_rows`, without the fragments that can be skipped. The source must be
 * finished. */
GArray *morsels_of(const Execution *execution, const Pipeline *pipeline, int64_t max_rows);
/* Morsels of any size, without the zones that can be skipped either. */
GArray *morsels_of_zones(const Execution *execution, const Pipeline *pipeline);
GArray *morsels_split(const GArray *morsels, int64_t max_rows);
int64_t morsels_row_count(const GArray *morsels);
GArray *morsels_of_rows(const RowSet *rows, int64_t max_rows);
/* See chunk_range. */
Range fragment_range(const Table *table, const PhysicalExpr *chunk, int fragment);
/* For an unfinished source, an upper bound. */
int64_t source_row_count(const Execution *execution, const Pipeline *pipeline);
bool probes_an_empty_table(const Execution *execution, const Pipeline *pipeline);

typedef struct {
    KernelFrame frame;
    int index;
    bool started;
    int64_t morsel;
    int64_t rows_taken; /* from the source */
    int64_t sunk;       /* tuples that have reached the sink */
    RowSet *parts;      /* its output, one for each partition */
    RowSet heap;        /* holds the text of aggregate states */
    RowSet working;     /* holds its batches, and other memory that is freed with the run */
    Grant grant;        /* for its rows, beyond the allowance */
    int64_t sunk_when_spilled;
    PageReader reader;
    Batch **batches;
    int64_t *stage_rows;
    PoolPin *pins;
} Worker;

typedef bool WorkerHook(Run *run, Worker *worker, GError **error);

/* Callbacks for a step that does more than append rows. Any may be NULL. */
typedef struct {
    WorkerHook *start; /* before the worker's first morsel */
    WorkerHook *need_page, *need_slots;
    /* Spills all of the worker's rows. By default, a worker that has spilled once then writes each
     * page as it fills. */
    WorkerHook *spill;
    bool (*skips)(const Run *run, const Worker *worker, const Morsel *morsel);
    WorkerHook *end_morsel;
    void (*abandon)(Run *run); /* a morsel has failed, and end_morsel will not come */
    size_t row_overhead;       /* the bytes that each row will need besides its page */
    bool never_spills;
    bool backwards; /* the last morsel is taken first */
} Sink;

struct Run {
    /* Set by the caller. */
    Execution *execution;
    const Step *step;
    const Pipeline *pipeline; /* if run_open cuts it, this becomes the remainder */
    Sink sink;
    void *context;
    int partitions;          /* a power of two; 0 means 1 */
    GroupingMethod grouping; /* these two: see KernelSpec */
    const Range *key_ranges;
    int64_t morsel_rows; /* at most; 0 for the default */
    int64_t row_limit;   /* only the first so many rows are needed; 0: all */

    const DeviceRows *made; /* if set, the run only copies these: see device_input.h */
    Kernel *kernel;
    int64_t work;
    int worker_count;
    Worker **workers;
    atomic_bool spilled;
    bool rewrites_source; /* the kernel modifies spilled source pages */
    GArray *morsels;      /* those being run */
    int64_t morsels_before;
    pthread_mutex_t lock; /* guards writes to the next three */
    int64_t rows_made, last_finished;
    _Atomic int64_t last_wanted; /* later morsels stop, after a LIMIT or a failure */
};

/* Prepares the pipeline's join tables, and compiles it. Call run_close even if this fails. */
bool run_open(Run *run, GError **error);
void run_close(Run *run);
/* Runs the whole source. Afterwards either all workers have spilled, or none has. */
bool run_source(Run *run, GError **error);
/* Runs one part of a source that is being fed: see feed.h. */
bool run_rows(Run *run, const RowSet *rows, GError **error);
/* Between parts: spills the workers' rows, if any of them holds a grant. */
bool run_spill(Run *run, GError **error);
/* Moves the workers' rows of one partition to the end of `into`, in the source's order. */
void run_gather(Run *run, int partition, RowSet *into);
/* Opens, runs, gathers and closes. `into` has a RowSet for each partition. */
bool run_into(Run *run, RowSet *into, GError **error);

/* For a caller that schedules morsels itself. */
bool worker_start(Run *run, Worker *worker, GError **error);
bool worker_drive(Run *run, Worker *worker, const Morsel *morsel, GError **error);
void worker_free(Run *run, Worker *worker);
/* The default for a Sink's need_page. */
bool worker_add_page(Run *run, Worker *worker, GError **error);
/* Whether the worker has, or can be granted, the memory for its rows and `more` bytes. */
bool worker_cover(const Run *run, Worker *worker, size_t more);
bool worker_spill(Run *run, Worker *worker, GError **error);
/* Spills if the memory manager wants memory back and the worker holds a grant. */
bool worker_heed_manager(Run *run, Worker *worker, GError **error);
/* Gives the kernel an empty hash table. `count` is a power of two, unless it is indexed
 * directly. */
void worker_use_slots(Worker *worker, uint64_t *slots, size_t count);
/* Sets the error for a KERNEL_FAILED, and returns false. */
bool frame_failure(const KernelFrame *frame, GError **error);

/* job_parallel, or a plain loop if there is too little `work` to be worth waking a thread. */
bool exec_tasks(Execution *execution, int64_t work, int64_t count, JobTask *task, void *context,
                GError **error);

/* The steps. Each leaves its rows in its StepResult, and fills in its StepView. */
typedef bool StepFunc(Execution *execution, const Step *step, GError **error);
StepFunc exec_values, exec_fetch, exec_collect, exec_lookup, exec_build, exec_group, exec_sort,
    exec_window, exec_output;

/* Runs the step's one pipeline into `count` partitions of its result. */
bool exec_partitioned(Execution *execution, const Step *step, int count, Sink sink, GError **error);

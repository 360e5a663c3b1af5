/* What the steps share: the query's results so far, and the running of one pipeline.
 *
 * A Run cuts the pipeline's source into morsels, which the lanes take in order. A lane drives the
 * kernel's stages over its morsel, and gives the kernel whatever it stops for. */
#pragma once

#include "engine/exec/exec.h"
#include "engine/exec/rows.h"

#include <pthread.h>

typedef struct {
    RowSet rows;
    SortEntry *entries; /* of a sorted result, whose view has their count; held by `rows` */
} StepResult;

typedef struct {
    ExecRequest request;
    Job *job;
    StepResult *results; /* by step */
    StepView *views;
} Execution;

/* Some rows of the source. */
typedef struct {
    const void *rows; /* or entries, or a dictionary; NULL for a table */
    int fragment;
    int64_t begin, end;
} Morsel;

/* `max_rows` bounds each. Fragments whose ranges rule out the first filter are left out. */
GArray *morsels_of(const Execution *execution, const Pipeline *pipeline, int64_t max_rows);
int64_t source_row_count(const Execution *execution, const Pipeline *pipeline);

typedef struct {
    KernelFrame frame;
    int index;
    bool started;
    int64_t morsel;
    int64_t sunk;   /* tuples that have reached the sink */
    RowSet *parts;  /* one for each cursor */
    RowSet heap;    /* holds the text of aggregate states */
    RowSet working; /* holds its batches, and whatever else goes with the run */
    Batch **batches;
    int64_t *stage_rows;
    PoolPin *pins;
} Lane;

typedef struct Run Run;

/* Where a step differs from one that only appends rows. Any may be NULL. */
typedef struct {
    bool (*start)(Run *run, Lane *lane, GError **error); /* before the lane's first morsel */
    bool (*need_page)(Run *run, Lane *lane, GError **error);
    bool (*need_slots)(Run *run, Lane *lane, GError **error);
    bool (*end_morsel)(Run *run, Lane *lane, GError **error);
    void (*abandon)(Run *run); /* a morsel has failed, and will never end */
} Sink;

struct Run {
    /* Set by the caller. */
    Execution *execution;
    Step *step;
    Pipeline *pipeline;
    Sink sink;
    void *context;
    int partitions;      /* a power of two; 0 is 1 */
    bool direct;         /* see KernelSpec */
    int64_t morsel_rows; /* at most; 0 leaves it open */
    int64_t row_limit;   /* the first this many are all that is wanted; 0: all */

    Kernel *kernel;
    int64_t work;
    int lane_count;
    Lane **lanes;
    GArray *morsels;
    pthread_mutex_t lock; /* for the next three */
    int64_t rows_made, last_finished, last_wanted;
};

/* Compiles the pipeline. run_close is due whether or not this succeeds. */
bool run_open(Run *run, GError **error);
void run_close(Run *run);
/* Runs all of the source. */
bool run_source(Run *run, GError **error);
/* Moves the lanes' rows of one partition to the end of `into`, in the source's order. */
void run_gather(Run *run, int partition, RowSet *into);
/* All four of the above, for a step with one partition. */
bool run_into(Run *run, RowSet *into, GError **error);

/* For a caller that has morsels of its own. */
bool lane_start(Run *run, Lane *lane, GError **error);
bool lane_drive(Run *run, Lane *lane, const Morsel *morsel, GError **error);
void lane_free(Run *run, Lane *lane);
/* What a Sink does if it has no need_page. */
bool lane_add_page(Run *run, Lane *lane, GError **error);
/* Turns a KERNEL_FAILED into the error, and returns false. */
bool frame_failure(const KernelFrame *frame, GError **error);

/* job_parallel, or a plain loop if there is too little `work` to be worth waking a thread. */
bool exec_tasks(Execution *execution, int64_t work, int64_t count, JobTask *task, void *context,
                GError **error);

/* The steps. Each leaves its rows in its StepResult, and fills in its StepView. */
typedef bool StepFunc(Execution *execution, Step *step, GError **error);
StepFunc exec_values, exec_collect, exec_lookup, exec_build, exec_group, exec_sort, exec_window,
    exec_output;

/* Runs the first pipeline of a GROUP step on the devices, if it is best placed there, and leaves
 * its partial groups in `partial`. If `*placed` comes back false, it is for the CPU to do. */
bool exec_on_devices(Execution *execution, Step *step, RowSet *partial, bool *placed,
                     GError **error);

/* Runs the step's pipeline and sorts its rows by its keys, into its StepResult. The run is left
 * open. */
bool sort_input(Run *run, GError **error);

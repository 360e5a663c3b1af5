/* Kernels: pipelines compiled to machine code, for the CPU or for a device.
 *
 * A kernel's IR is emitted on every request, and its digest is the key to the code cache. Literals
 * and pointers are hoisted into arguments, so a query with other constants reuses the same code. */
#pragma once

#include "engine/base/job.h"
#include "engine/plan/physical/steps.h"
#include "engine/runtime/kernel.h"
#include "gpu/device.h"

/* The compilers and the code cache. Safe from any thread. */
typedef struct Compiler Compiler;

Compiler *compiler_new(const Config *config, MemManager *memory);
void compiler_free(Compiler *compiler);

typedef struct {
    uint64_t entries, hits, misses, evictions;
    uint64_t compilations, loads; /* modules from LLVM, and from disk */
} CodeCacheStats;

CodeCacheStats compiler_stats(Compiler *compiler);

/* What a kernel needs to know about the result of an earlier step. */
typedef struct {
    JoinIndex index;     /* BUILD */
    const uint8_t *rows; /* LOOKUP */
    int64_t row_count;
    bool sorted; /* its rows are reached through SortEntries */
} StepView;

/* How the sink of a GROUP step finds a tuple's group. All but the first need a group_domain. */
typedef enum {
    GROUP_BY_HASH,
    GROUP_BY_INDEX,  /* the keys index the slots */
    GROUP_IN_ARRAY,  /* the keys index an array of GroupCells */
    GROUP_IN_WINDOW, /* the same, but the array covers only a range of the keys */
} GroupingMethod;

typedef struct {
    const Dag *dag;
    const Step *step;
    const Pipeline *pipeline; /* one of the step's, or its merge */
    const StepView *views;    /* by step */
    GroupingMethod grouping;
    const Range *key_ranges;      /* GROUP: for group_domain */
    int64_t work;                 /* estimated tuples, which decide whether to optimise */
    const struct GpuShape *shape; /* for a device, else NULL */
} KernelSpec;

typedef struct {
    KernelStage *run;
    const uint64_t *arguments;
    const Operator
        *counts_for; /* the operator whose row count is this stage's output; may be NULL */
    bool is_thinned; /* see OperatorProfile */
    int streams;     /* in its output */
    double tuples;   /* estimated input */
    _Atomic int64_t *tuples_seen; /* by its code, in all runs; the caller adds its own */
} Stage;

typedef struct {
    KernelMerge *run;
    const uint64_t *arguments;
} MergeCode;

/* The MergeCodes of a grouping in an array. Each goes from the frame's next_cell to its end_cell.
 */
typedef enum {
    SWEEP_COLLECT, /* appends a row to the PageCursor `into` for each used cell of `from` */
    SWEEP_MERGE,   /* merges one array into another; GROUP_IN_WINDOW has none */
} ArraySweep;

typedef struct {
    ARRAY(uint64_t) arguments;
    ARRAY(size_t)
    argument_sizes;          /* the bytes behind each pointer that a device must copy; else 0 */
    ARRAY(Stage) stages;     /* on the CPU */
    ARRAY(MergeCode) merges; /* by ArraySweep, or for each aggregate task of a WINDOW */
    DeviceKernel *device_kernel;
    int64_t compile_micros;
    ARRAY(struct Code *) codes;
} Kernel;

/* The kernel lives in `arena`, but must be released before that is freed. It is compiled on the
 * workers of `job`. */
Kernel *kernel_for_cpu(Compiler *compiler, Arena *arena, const KernelSpec *spec, Job *job,
                       GError **error);
/* The step must have no gpu_obstacle. With no pipeline, this returns the shape's fixed kernel. If
 * the devices have a preparer, a cache miss queues a background compilation, and fails. */
Kernel *kernel_for_device(Compiler *compiler, Arena *arena, const KernelSpec *spec,
                          Devices *devices, GError **error);
/* Exponential backoff, for devices that have a preparer. A step that fails on a device runs again
 * on the CPU, which is slower than never trying. So after each failure in a row, kernel_for_device
 * refuses the kernel for four times as many runs. */
void kernel_record_run(const Kernel *kernel, bool succeeded);
void kernel_release(Compiler *compiler, Kernel *kernel);

/* Whether a device's kernel can call the runtime function. */
bool compiler_device_has(Compiler *compiler, const char *symbol);

/* How many distinct keys a GROUP step can have, by the keys' ranges; 0 if that is too many to
 * index. */
int64_t group_domain(const Step *step, const Range *key_ranges);

/* A group in an array: only its states, each in its narrowest width. They must hold no text. */
typedef struct {
    StateList states;
    const Slot *used; /* 0 until the cell has a row: one of the sums, or else a flag */
    bool has_flag;
    int size;
} GroupCell;

GroupCell group_cell(Arena *arena, const Step *step);

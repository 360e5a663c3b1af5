/* Runs a DAG, step by step, each on all of the job's lanes or on the devices. */
#pragma once

#include "engine/cluster/cluster.h"
#include "engine/codegen/kernel.h"
#include "engine/csv/writer.h"
#include "spill/file.h"

/* Written as the query runs, and read from any thread. */
typedef struct {
    _Atomic int64_t rows; /* of the answer, so far */
    _Atomic int64_t compile_micros;
    atomic_int steps_on_device;
    atomic_bool wrote; /* any of the answer has left */
    SpillCounters spill;
} ExecCounters;

/* The least memory with which a DAG is sure to finish, and how it is spent. */
typedef struct {
    size_t mandatory;
    int lanes;
    size_t page_bytes;
    size_t allowance; /* the rows that one lane, or one partition, may hold without a grant */
    int partitions;   /* into which a kernel puts the rows of a large step */
} ExecBudget;

ExecBudget exec_budget(const Config *config, const Dag *dag);

/* The table with which each lane of a window finds its leaders. It never grows. */
typedef struct {
    size_t slot_count, record_bytes;
} LeaderTable;

LeaderTable exec_leader_table(const Config *config, const Step *step);

typedef struct {
    const Config *config;
    Compiler *compiler;
    Devices *devices; /* NULL once they have lost rows of this query */
    SpillSpace *spill;
    Pool *reused; /* where join tables are kept between queries; NULL: nowhere */
    Job *job;     /* admitted with the budget */
    ExecBudget budget;
    Arena *arena;
    const Dag *dag;
    WriterSpec output; /* but for its columns */
    ExecCounters *counters;
    Dispatch *dispatch; /* for FETCH steps */
} ExecRequest;

bool exec_dag(const ExecRequest *request, GError **error);

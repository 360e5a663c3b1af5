/* Runs a DAG, step by step, each on all of the job's lanes or on the devices. */
#pragma once

#include "engine/codegen/kernel.h"
#include "engine/csv/writer.h"

/* Written as the query runs, and read from any thread. */
typedef struct {
    _Atomic int64_t rows; /* of the answer, so far */
    _Atomic int64_t compile_micros;
    atomic_int steps_on_device;
    atomic_bool wrote; /* any of the answer has left */
} ExecCounters;

typedef struct {
    const Config *config;
    Compiler *compiler;
    Devices *devices;
    Job *job;
    Arena *arena;
    const Dag *dag;
    WriterSpec output; /* but for its columns */
    ExecCounters *counters;
} ExecRequest;

bool exec_dag(const ExecRequest *request, GError **error);

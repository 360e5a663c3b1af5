/* The Engine's members, for the files of this folder. */
#pragma once

#include "engine/cluster/cluster.h"
#include "engine/codegen/kernel.h"
#include "engine/engine.h"
#include "engine/query/partial_cache.h"
#include "engine/query/runners.h"
#include "engine/query/saved_query.h"
#include "engine/query/scheduler.h"
#include "spill/file.h"

struct Engine {
    const Config *config;
    QueryFolders query_folders;
    Text time_zone; /* the table of engine.time_zone */
    MemManager *memory;
    Pool *cpu_tier;
    PartialCache *partials;
    struct ParseCache *parse_cache;
    Store *store;
    struct Encoder *encoder;
    SpillSpace spill;
    ThreadPool *thread_pool;
    Devices *devices;
    Compiler *compiler;
    Cluster *cluster; /* NULL: shards run here */
    Scheduler *scheduler;
    Runners *runners;
    _Atomic int64_t sharded_queries;
    _Atomic int64_t queries[QUERY_FAILED + 1]; /* by state; done and failed are running totals */
};

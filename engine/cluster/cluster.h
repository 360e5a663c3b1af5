/* The coordinator: it plans a query from outlines, has workers run every part that reads a table,
 * and merges what they send. It loads no table itself. */
#pragma once

#include "engine/plan/steps.h"
#include "engine/sql/sql.h"

#include <stdio.h>

/* Keeps the bridge and the outlines. Safe from any thread; connects when it is first needed. */
typedef struct Cluster Cluster;

Cluster *cluster_new(const Config *config, Store *store);
void cluster_free(Cluster *cluster);

/* One run of one query, in its arena and on its thread. The rest is in the order of use. */
typedef struct Dispatch Dispatch;

Dispatch *dispatch_new(Cluster *cluster, Arena *arena, Job *job, const SqlSource *source);
/* In place of store_open. It lives as long as the arena, and cannot be scanned. */
const Table *dispatch_outline(Dispatch *dispatch, const char *name, GError **error);
/* The same catalog, but what it finds is noted for the workers. */
SqlCatalog dispatch_catalog(Dispatch *dispatch, SqlCatalog catalog);
/* In place of plan_shard. */
NodeList dispatch_shard(Dispatch *dispatch, Plan *plan);

/* For a DAG that is not to be run: notes in each FETCH step what its workers would do. */
void dispatch_explain(Dispatch *dispatch, const Dag *dag);

/* `rows` are in FORMAT_PACKED, with a value for each live slot. */
typedef bool ShardReader(void *context, FILE *rows, GError **error);
/* Runs the shards of a FETCH step, and reads each result exactly once, in their order. The error is
 * that of the first shard to fail, as it is between threads. */
bool dispatch_fetch(Dispatch *dispatch, Step *step, ShardReader *reader, void *context,
                    GError **error);

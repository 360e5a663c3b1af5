/* The Query's members, and the functions that run one. */
#pragma once

#include "engine/base/buffer.h"
#include "engine/exec/exec.h"
#include "engine/query/inputs.h"
#include "engine/query/internal.h"

#include <pthread.h>

struct Query {
    Engine *engine;
    QueryRequest request; /* owns its strings */
    atomic_int references;
    Job job;
    ExecCounters counters;
    atomic_int steps, shards;
    _Atomic int64_t new_rows, reused_rows; /* of its tables; the latter are in partial results */
    int64_t queued_at;

    pthread_mutex_t lock; /* guards the next four, job.account, and replacing `inputs` */
    pthread_cond_t finished;
    QueryState state;
    int64_t finished_at;
    uint64_t peak_bytes;

    /* Only the runner's thread touches these until the query has finished. */
    Ticket ticket;
    RunQueue queue;    /* of job.account */
    size_t reserved;   /* by job.account */
    size_t plan_bytes; /* an estimate for this attempt's syntax trees and plans */
    ExecBudget budget; /* of the plan that was admitted last */
    bool is_long;      /* it has failed in the short queue */
    bool cpu_only;
    Inputs *inputs;
    int64_t finished_real_time;
    GString *short_answer; /* NULL if the answer goes to a descriptor */
    GString *plan;
    char *error;
    bool failure_may_pass;
};

/* Callbacks for runners_new. */
void query_run(void *task, void *unused);
void query_interrupt(void *query, void *unused);

/* With the lock held. */
void query_set_state(Query *query, QueryState state);
/* For one attempt. */
WriterSpec query_destination(Query *query, Arena *arena);
/* Discards what an attempt has written. False if that cannot be done. */
bool query_take_back_answer(Query *query);
/* Makes one attempt at the answer. Everything that it allocates lives in `arena`. */
bool query_answer(Query *query, Arena *arena, GError **error);

/* To run a plan, call these in order, with query_admit_dag before the last. `fetched` is where its
 * FETCH steps get their rows. */
/* `dispatch` is NULL if the shards run here. */
void query_shard(Query *query, Arena *arena, Dispatch *dispatch, Plan *plan);
Dag *query_lower(const Query *query, Arena *arena, const Plan *plan);
bool query_execute(Query *query, Arena *arena, const Dag *dag, Profile profile, WriterSpec output,
                   RemoteShards fetched, GError **error);

/* The rows of a plan that the query runs for its own use. The caller sets the limits, and releases
 * `packed`. */
typedef struct {
    size_t max_bytes;
    int64_t max_count;
    Buffer packed;
    int64_t count;
    bool overflowed;              /* the plan failed because it passed a limit */
    const ExecCounters *counters; /* private */
} InnerRows;

/* As query_execute, but the rows are kept in memory, and are not counted as the query's. */
bool query_execute_inner(Query *query, Arena *arena, const Dag *dag, Profile profile,
                         InnerRows *rows, RemoteShards fetched, GError **error);

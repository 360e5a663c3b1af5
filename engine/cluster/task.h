/* A task is what a worker is asked to do, for one share.
 *
 * No plan is sent. A worker gets the SQL and all that its names stood for, tables as outlines; it
 * plans as the coordinator did, and so comes to the same gathers. Only then does it put its own
 * tables in place of the outlines. */
#pragma once

#include "engine/sql/sql.h"
#include "engine/store/outline.h"

typedef enum { TASK_SURVEY, TASK_MEASURE, TASK_SHARD } TaskKind;

typedef struct {
    const char *name;
    Relation relation; /* its table is an Outline */
} NamedRelation;

typedef struct {
    TaskKind kind;
    int share_count;        /* if more than one, a call's slot says which share it is for */
    const Outline *outline; /* SURVEY and MEASURE */

    /* SHARD */
    const SqlSource *source;
    ARRAY(NamedRelation) names;
    int64_t now;
    char *const *disabled_passes;
    int shard_count;    /* what plan_shard was given */
    int gather;         /* among those that it returned */
    ARRAY(int) columns; /* which of the gather's are wanted */
} Task;

void task_write(const Task *task, FILE *out);

/* For a worker. `text` is the call's slot, as an int, and then a task. A survey or a measure is
 * written to `fd`, and leaves plan->root NULL; for a shard, `*plan` is what remains to be run. */
bool task_prepare(Arena *arena, Store *store, Job *job, Text text, int fd, Plan *plan,
                  GError **error);
/* Names this machine in an error, unless it would be the same on any. */
void task_blame(GError **error);

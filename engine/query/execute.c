/* Shards, lowers and runs one plan on a query's behalf. A query has several if it keeps partial
 * results or has prequeries. */
#include "engine/plan/distribute/shard.h"
#include "engine/query/query.h"

void query_shard(Query *query, Arena *arena, Dispatch *dispatch, Plan *plan)
{
    int shards = dispatch ? dispatch_shard(dispatch, plan)
                          : plan_shard(arena, plan, query->engine->config->shards);
    query->shards = MAX(query->shards, shards);
}

Dag *query_lower(const Query *query, Arena *arena, const Plan *plan)
{
    Dag *dag = dag_from_plan(arena, plan);
    dag->constant_hash = query->engine->config->debug_constant_hash;
    return dag;
}

bool query_execute(Query *query, Arena *arena, const Dag *dag, Profile profile, WriterSpec output,
                   RemoteShards fetched, GError **error)
{
    Engine *engine = query->engine;
    atomic_uint notes = 0;
    output.notes = &notes;
    ExecRequest request = {.config = engine->config,
                           .compiler = engine->compiler,
                           .devices = query->cpu_only ? NULL : engine->devices,
                           .spill = &engine->spill,
                           .cpu_tier = engine->cpu_tier,
                           .reused = engine->config->reuse ? engine->cpu_tier : NULL,
                           .job = &query->job,
                           .budget = query->budget,
                           .arena = arena,
                           .dag = dag,
                           .output = output,
                           .counters = &query->counters,
                           .profile = profile,
                           .remote = fetched};
    if (!exec_dag(&request, error))
        return false;
    for (WriterNote note = 0; note < WRITER_NOTES; note++)
        if (notes & 1U << note)
            inputs_add_note(query->inputs, writer_note_text(note));
    return true;
}

static bool collect_rows(void *context, const char *bytes, size_t length, GError **error)
{
    InnerRows *rows = context;
    rows->overflowed |=
        rows->packed.length + length > rows->max_bytes || rows->counters->rows > rows->max_count;
    if (rows->overflowed)
        return error_set(error, ERROR_MEMORY, "there are too many rows to keep");
    return buffer_append(&rows->packed, bytes, length, error);
}

bool query_execute_inner(Query *query, Arena *arena, const Dag *dag, Profile profile,
                         InnerRows *rows, RemoteShards fetched, GError **error)
{
    ExecCounters *counters = &query->counters;
    bool wrote = counters->wrote;
    rows->packed.account = query->job.account;
    rows->counters = counters;
    WriterSpec output = {.format = FORMAT_PACKED, .write = collect_rows, .write_context = rows};
    bool done = query_execute(query, arena, dag, profile, output, fetched, error);
    rows->count = counters->rows;
    counters->rows = 0;
    counters->wrote = wrote;
    return done;
}

/* One attempt at a query: it is bound, optimised, sharded, lowered and run. */
#include "engine/cluster/task.h"
#include "engine/plan/passes/optimise.h"
#include "engine/query/admission.h"
#include "engine/query/audit.h"
#include "engine/query/encodings.h"
#include "engine/query/partials.h"
#include "engine/query/prequery.h"
#include "engine/query/schema.h"

static bool plan_sql(Query *query, Arena *arena, const SqlSource *source, const SqlCatalog *catalog,
                     Plan *plan, GError **error)
{
    const QueryRequest *request = &query->request;
    if (!sql_bind(arena, source, catalog, &query->job, plan, error) ||
        !inputs_note_columns(query->inputs, plan, error))
        return false;
    if (!plan_optimise(arena, plan, query->engine->config->disabled_passes, &query->job, error))
        return false;
    if (request->kind != REQUEST_SQL || request->format != FORMAT_PACKED || !request->header)
        return true;
    query->counters.wrote = true;
    return audit_write_header(arena, plan, request->fd, error);
}

bool query_answer(Query *query, Arena *arena, GError **error)
{
    const Engine *engine = query->engine;
    const QueryRequest *request = &query->request;
    SqlSource source = {request->label, request->text, request->text_length};
    Dispatch *dispatch = engine->cluster ? dispatch_new(engine->cluster, arena, &query->job) : NULL;
    SqlCatalog catalog = inputs_catalog(query->inputs, arena, &query->job, dispatch, &source);
    Prequery prequery = {query, arena, dispatch};
    catalog.runner = prequery_runner(&prequery);
    catalog.memory = (SqlMemory){query_admit_to_plan, query};
    WriterSpec output = query_destination(query, arena);
    if (request->kind == REQUEST_SCHEMA)
        return schema_write(arena, &catalog, request->text, &query->job, output, error);

    Plan plan;
    RemoteShards fetched = dispatch_remote_shards(dispatch);
    ShardRun shard = {0};
    if (request->kind == REQUEST_TASK) {
        Text task = {request->text, (int64_t)request->text_length};
        bool prepared =
            task_prepare(arena, engine->store, &query->job, task, &output, &shard, error);
        plan = shard.plan;
        fetched = shard.exchanges;
        query->counters.wrote = !plan.root;
        if (!prepared || !plan.root)
            return prepared;
    } else if (plan_sql(query, arena, &source, &catalog, &plan, error) &&
               (request->kind != REQUEST_SQL ||
                (partials_update(query, arena, &plan, &fetched, error) &&
                 (query->queue == QUEUE_SHORT ||
                  encoder_serve(engine->encoder, arena, &plan, request->text, &query->job,
                                error))))) {
        query_shard(query, arena, dispatch, &plan);
    } else {
        return false;
    }
    Dag *dag = query_lower(query, arena, &plan);
    query->steps += dag->steps.count;
    Profile profile = profile_new(arena, dag);
    if (dispatch && request->kind == REQUEST_EXPLAIN)
        dispatch_explain(dispatch, dag, &profile);
    bool done = request->kind == REQUEST_EXPLAIN ||
                (query_admit_dag(query, arena, dag, error) &&
                 query_execute(query, arena, dag, profile, output, fetched, error) &&
                 (!shard.partitioner || partitioner_finish(shard.partitioner, error)));
    dag_print(dag, &profile, query->plan);
    return done && (request->kind != REQUEST_EXPLAIN ||
                    writer_write(&output, query->plan->str, query->plan->len, error));
}

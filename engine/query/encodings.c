/* A column gains if many of its rows are grouped, joined, sorted, compared or passed to a function.
 * It does not if they are only copied, or if a LIMIT may end the scan early. */
#include "engine/query/encodings.h"

#include "engine/plan/analysis/rewrite.h"
#include "engine/plan/passes/estimate.h"
#include "engine/store/store.h"
#include "engine/store/table/encoding.h"
#include "gpu/preparer.h"

struct Encoder {
    MemManager *memory;
    Job job;
    Preparer *background;
};

typedef struct {
    Encoder *encoder;
    const Table *table; /* a reference */
    const TableColumn *column;
} EncodingRequest;

typedef struct {
    const TableColumn *column;
    double rows;
} Use;

typedef struct {
    Arena *arena;
    IdentityMap visited; /* shared plans */
    IdentityMap tables;  /* by TableColumn */
    ARRAY(Use) uses;
    double rows; /* on which the current node computes */
} Survey;

static void note_expr(Survey *survey, const Expr *expr)
{
    const TableColumn *origin = expr->column ? expr->column->origin : NULL;
    if (origin && ptype_is_plain_text(&origin->ptype))
        ARRAY_PUSH(survey->arena, survey->uses, (Use){origin, survey->rows});
    ARRAY_EACH (arg, expr->args)
        if (expr->kind != EXPR_IS_NULL || !(*arg)->column)
            note_expr(survey, *arg);
}

static bool note_computed(Expr **slot, void *survey)
{
    if (!(*slot)->column)
        note_expr(survey, *slot);
    return false;
}

static void note_node(Survey *survey, const Node *node)
{
    survey->rows = 0;
    ARRAY_EACH (input, node->inputs)
        survey->rows = MAX(survey->rows, (*input)->estimated_rows);
    if (node->kind == NODE_FILTER)
        survey->rows = estimate_rows_called(survey->arena, node);
    rewrite_visit(node, note_computed, survey);
    if (node->kind == NODE_AGGREGATE || node->kind == NODE_WINDOW)
        ARRAY_EACH (key, node->exprs)
            note_expr(survey, *key);
    ARRAY_EACH (key, node->order)
        note_expr(survey, key->expr);
}

static void survey_tree(Survey *survey, const Node *node, bool may_end_early)
{
    may_end_early = node->kind == NODE_LIMIT
                        ? node->limit >= 0
                        : may_end_early && node->kind != NODE_AGGREGATE &&
                              node->kind != NODE_WINDOW && node->kind != NODE_SORT;
    if (!may_end_early)
        note_node(survey, node);
    if (node->kind == NODE_SCAN && !node->share.skipped)
        ARRAY_EACH (column, node->columns)
            identity_put(survey->arena, &survey->tables, (*column)->origin, (void *)node->table);
    if (node->kind == NODE_SHARED && !identity_get(&survey->visited, node->shared)) {
        identity_add(survey->arena, &survey->visited, node->shared);
        survey_tree(survey, node->shared->root, false);
    }
    ARRAY_EACH (input, node->inputs)
        survey_tree(survey, *input, may_end_early);
}

Encoder *encoder_new(MemManager *memory, ThreadPool *thread_pool)
{
    Encoder *encoder = g_new(Encoder, 1);
    *encoder = (Encoder){memory, {.thread_pool = thread_pool}, preparer_new()};
    return encoder;
}

void encoder_free(Encoder *encoder)
{
    encoder->job.cancelled = true;
    preparer_free(encoder->background);
    g_free(encoder);
}

static bool build_in_background(void *context, const atomic_bool *stopping, GError **error)
{
    enum { MANDATORY_BYTES = 4 << 20, DELIVERY_MICROS = 5000 };
    g_usleep(DELIVERY_MICROS); /* lets the query's answer reach its reader first */
    const EncodingRequest *request = context;
    Job *job = &request->encoder->job;
    job->account = mem_admit(request->encoder->memory, MANDATORY_BYTES, stopping, error);
    bool done = job->account && table_encode(request->table, request->column, job, error);
    g_clear_pointer(&job->account, mem_account_close);
    return done;
}

static void free_request(void *request)
{
    table_unref(((EncodingRequest *)request)->table);
    g_free(request);
}

static void queue_request(void *context)
{
    EncodingRequest *request = context;
    preparer_add(
        request->encoder->background,
        (Preparation){(uintptr_t)request->column, build_in_background, request, free_request},
        NULL);
}

bool encoder_serve(Encoder *encoder, Arena *arena, const Plan *plan, const char *sql, Job *job,
                   GError **error)
{
    const double LEAST_SHARE = 0.25; /* of the column's values */
    Survey survey = {.arena = arena};
    IdentityMap wanted = {0};
    survey_tree(&survey, plan->root, false);
    ARRAY_EACH (use, survey.uses) {
        const Table *table = identity_get(&survey.tables, use->column);
        if (!table || identity_get(&wanted, use->column) ||
            use->rows < LEAST_SHARE * (double)(table->row_count - use->column->null_count))
            continue;
        identity_put(arena, &wanted, use->column, use);
        EncodingUrgency urgency = table_want_encoding(table, use->column, g_str_hash(sql));
        if (urgency == ENCODE_NOW && !table_encode(table, use->column, job, error))
            return false;
        if (urgency == ENCODE_LATER) {
            EncodingRequest request = {encoder, table_ref(table), use->column};
            arena_own(arena, g_memdup2(&request, sizeof request), queue_request);
        }
    }
    return true;
}

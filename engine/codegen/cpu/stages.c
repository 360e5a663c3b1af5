/* Splits a pipeline into stages. This happens just before it runs, when the sizes and indexes of
 * its join tables are known. */
#include "engine/codegen/cpu/cpu.h"
#include "engine/codegen/cpu/search.h"
#include "engine/runtime/host/selection_simd.h"

#include <stdlib.h>

enum { LARGE_SCAN_ROWS = 1 << 18 };

typedef struct {
    Arena *arena;
    const KernelSpec *spec;
    StagePlans stages;
    ARRAY(const Operator *) pushed; /* probes whose bitmap filter was pushed to the scan */
} Planner;

static void add(Planner *planner, StagePlan stage)
{
    ARRAY_PUSH(planner->arena, planner->stages, stage);
}

static const JoinIndex *index_of(const Planner *planner, const Operator *probe)
{
    return &planner->spec->views[probe->table->id].index;
}

bool pexpr_vectorises(const PhysicalExpr *pexpr)
{
    enum { MAX_SIZE = 100 };
    if (pexpr->can_fail || pexpr->size > MAX_SIZE || ptype_is_plain_text(&pexpr->ptype) ||
        pexpr->ptype.width > 8)
        return false;
    switch (pexpr->kind) {
    case PEXPR_CONSTANT:
    case PEXPR_CHUNK:
    case PEXPR_ADD ... PEXPR_MULTIPLY:
    case PEXPR_EQUAL ... PEXPR_CASE:
        ARRAY_EACH (arg, pexpr->args)
            if (!pexpr_vectorises(*arg))
                return false;
        return true;
    default:
        return false;
    }
}

/* Chooses the later probes whose bitmap filters go down to the scan, most selective first. */
static void choose_pushed(Planner *planner)
{
    const double MAX_DENSITY = 0.6;
    ARRAY_EACH (op, planner->spec->pipeline->operators) {
        if (!operator_drops_unmatched(op) || !index_of(planner, op)->words)
            continue;
        const PhysicalExpr *key = op->keys.items[index_of(planner, op)->bitmap_key];
        double density = index_of(planner, op)->density;
        if (key->streams != 1 || key->can_fail || key->costly || density > MAX_DENSITY)
            continue;
        ARRAY_PUSH(planner->arena, planner->pushed, op);
        const Operator **place = &planner->pushed.items[planner->pushed.count - 1];
        for (; place > planner->pushed.items && index_of(planner, place[-1])->density > density;
             place--)
            place[0] = place[-1];
        *place = op;
    }
}

/* A bitmap filter reads a range of rows much faster than a list of them. It therefore goes before
 * the scan's own filter if that keeps many rows, and the bitmap far fewer. The bitmap's keys are
 * taken to be among the column's, which may fill little of their range. */
static bool probe_goes_first(const Planner *planner, const Operator *filter)
{
    const double MIN_FILTER_SHARE = 0.2, MIN_GAIN = 3;
    if (!filter || !filter->node || !planner->pushed.count ||
        !has_ready_member(planner->spec, planner->pushed.items[0]))
        return false;
    const Operator *probe = planner->pushed.items[0];
    const JoinIndex *index = index_of(planner, probe);
    double rows = (double)planner->spec->pipeline->table->row_count;
    double distinct = (double)probe->keys.items[index->bitmap_key]->column->distinct;
    double filter_share = filter->node->estimated_rows / MAX(rows, 1);
    double probe_share = index->density * (double)index->key_span / MAX(distinct, 1);
    return rows >= LARGE_SCAN_ROWS && filter_share >= MIN_FILTER_SHARE &&
           probe_share * MIN_GAIN <= filter_share;
}

/* A search reads every row's text, so it must be the first stage. It is taken from `conditions`. */
static void plan_search(Planner *planner, const Operator *filter, PhysicalExprList *conditions)
{
    if (planner->stages.count || !planner->spec->pipeline->table || !conditions->count ||
        !search_of(conditions->items[0], &(TextSearch){0}))
        return;
    add(planner,
        (StagePlan){
            STAGE_SEARCH, filter, {conditions->items, 1}, .counts = conditions->count == 1});
    *conditions = (PhysicalExprList){conditions->items + 1, conditions->count - 1};
}

/* Conditions that cannot fail may run in any order, so the cheap ones go first. */
static void plan_source(Planner *planner, const Operator *filter)
{
    PhysicalExprList vector = {0}, cheap = {0}, rest = {0};
    choose_pushed(planner);
    bool probes_first = probe_goes_first(planner, filter);
    if (probes_first)
        add(planner, (StagePlan){.kind = STAGE_MEMBER, .op = planner->pushed.items[0]});
    for (int i = 0; filter && i < filter->conditions.count; i++) {
        PhysicalExpr *condition = filter->conditions.items[i];
        if (!probes_first && planner->spec->pipeline->table && pexpr_vectorises(condition))
            ARRAY_PUSH(planner->arena, vector, condition);
        else if (!condition->can_fail && !condition->costly)
            ARRAY_PUSH(planner->arena, cheap, condition);
        else
            ARRAY_PUSH(planner->arena, rest, condition);
    }
    if (vector.count)
        add(planner,
            (StagePlan){STAGE_VECTOR, filter, vector, .counts = !cheap.count && !rest.count});
    if (cheap.count)
        add(planner, (StagePlan){STAGE_FILTER, filter, cheap, .counts = !rest.count,
                                 .is_thinned = probes_first});
    for (int i = probes_first; i < planner->pushed.count; i++)
        add(planner, (StagePlan){.kind = STAGE_MEMBER, .op = planner->pushed.items[i]});
    plan_search(planner, filter, &rest);
    if (rest.count)
        add(planner, (StagePlan){STAGE_FILTER, filter, rest, .counts = true,
                                 .is_thinned = planner->pushed.count > 0});
}

static void plan_probe(Planner *planner, const Operator *probe)
{
    enum { CACHED_ROWS = 16 << 10 };
    const JoinIndex *index = index_of(planner, probe);
    bool keys_decide = index->ranked && !probe->conditions.count && !probe->table->flag;
    if (keys_decide && (probe->kind == OPERATOR_SEMI || probe->kind == OPERATOR_ANTI)) {
        add(planner, (StagePlan){.kind = STAGE_MEMBER, .op = probe, .counts = true});
        return;
    }
    bool hashed = !index->ranked && planner->spec->views[probe->table->id].row_count > CACHED_ROWS;
    bool settles = keys_decide && (index->unique || probe->kind == OPERATOR_MARK);
    if (hashed)
        add(planner, (StagePlan){.kind = STAGE_HASH, .op = probe});
    add(planner,
        (StagePlan){STAGE_LOOKUP, probe, .hashed = hashed, .settles = settles, .counts = settles});
    if (!settles)
        add(planner,
            (StagePlan){STAGE_MATCH, probe, probe->conditions, .counts = true,
                        .prefetches = hashed && !index->has_trees && has_plain_text(probe->keys)});
}

/* Whether equal values of a column seem to lie together, as they do in a file sorted by it. */
static bool is_clustered(const Table *table, const PhysicalExpr *key)
{
    enum { SHARE_OF_RANGE = 4 };
    if (!table || !table->fragment_count || key->kind != PEXPR_CHUNK ||
        !ptype_is_integer(&key->ptype))
        return false;
    Range middle =
        chunk_range(table, (int)(key->column - table->columns), table->fragment_count / 2);
    return middle.min <= middle.max &&
           range_size(middle) < range_size(key->ptype.range) / SHARE_OF_RANGE;
}

/* Whether the sink's table will outgrow the CPU cache, so that prefetching pays. It will not in a
 * merge, which holds one partition. */
static bool has_large_table(const KernelSpec *spec)
{
    enum { CACHED_GROUPS = 24 << 10 };
    const Step *step = spec->step;
    if (step->top_n.record)
        return step->node->estimated_partitions > CACHED_GROUPS;
    if (step->kind != STEP_GROUP || spec_is_merge(spec) || spec_groups_in_array(spec) ||
        (spec->grouping == GROUP_BY_INDEX && group_domain(step, spec->key_ranges) <= CACHED_GROUPS))
        return false;
    /* A filter's estimate may be far too low, and prefetching costs little if it is right. */
    bool may_be_large = step->node->estimated_rows > CACHED_GROUPS;
    ARRAY_EACH (key, step->key_exprs) {
        if (is_clustered(spec->pipeline->table, *key))
            return false;
        may_be_large |= (*key)->kind == PEXPR_CHUNK && (*key)->column->distinct > CACHED_GROUPS;
    }
    return may_be_large;
}

static void plan_sink(Planner *planner)
{
    const KernelSpec *spec = planner->spec;
    if (spec->step->kind == STEP_FLAG || spec->pipeline->stream_count == 0)
        return;
    /* A separate hash stage computes the keys twice, so they must be cheap. */
    bool hashed = has_large_table(spec);
    ARRAY_EACH (key, spec_keys(spec))
        hashed &= !(*key)->costly;
    if (hashed)
        add(planner, (StagePlan){.kind = STAGE_HASH});
    add(planner, (StagePlan){.kind = STAGE_SINK, .hashed = hashed});
}

static uint32_t streams_of(PhysicalExprList pexprs)
{
    uint32_t streams = 0;
    ARRAY_EACH (pexpr, pexprs)
        streams |= (*pexpr)->streams;
    return streams;
}

static uint32_t sink_streams(const KernelSpec *spec)
{
    uint32_t streams = spec_is_merge(spec) | streams_of(spec_keys(spec));
    ARRAY_EACH (assignment, spec->pipeline->assignments)
        streams |= assignment->pexpr->streams;
    ARRAY_EACH (state, spec_states(spec))
        for (int i = 0; i < state->count; i++)
            streams |= state->inputs[i]->streams;
    return streams;
}

/* Liveness analysis: a stage passes on only the streams that a later stage reads. */
static void trace_streams(Planner *planner)
{
    const KernelSpec *spec = planner->spec;
    uint32_t live = 0;
    for (int i = planner->stages.count - 1; i >= 0; i--) {
        StagePlan *stage = &planner->stages.items[i];
        bool is_filter = stage->kind <= STAGE_FILTER;
        uint32_t own = 1U << (stage->op ? stage->op->stream : spec->pipeline->stream_count);
        stage->streams_out = live;
        if (stage->kind == STAGE_HASH || stage->kind == STAGE_LOOKUP || stage->kind == STAGE_EXPAND)
            live &= ~own;
        if (stage->hashed || stage->kind == STAGE_MATCH)
            live |= own;
        live |= streams_of(stage->conditions);
        if (stage->kind == STAGE_MEMBER)
            live |= stage->op->keys.items[index_of(planner, stage->op)->bitmap_key]->streams;
        else if (!is_filter)
            live |= stage->op ? streams_of(stage->op->keys) : sink_streams(spec);
        live &= ~(1U << STREAM_CUTOFF);
        /* After a pipeline cut, the values of earlier streams are in the source's row. */
        uint32_t carried = (1U << spec->pipeline->first_stream) - 1;
        if ((live & carried) || (stage->op && stage->op->is_blockwise))
            live = (live & ~carried) | 1;
        stage->streams_in = live;
    }
}

double stage_yield(const KernelSpec *spec, const StagePlan *stage, double tuples)
{
    if (stage->kind == STAGE_EXPAND)
        return stage->op->node->estimated_rows /
               MAX(stage->op->node->inputs.items[0]->estimated_rows, 1);
    if (stage->counts)
        return stage->op->node ? MIN(stage->op->node->estimated_rows / MAX(tuples, 1), 1) : 1;
    return stage->kind == STAGE_MEMBER ? spec->views[stage->op->table->id].index.density : 1;
}

/* Appends the chunks of fixed width that `pexpr` reads, unless `chunks` has them. */
static void add_chunks(Arena *arena, PhysicalExprList *chunks, PhysicalExpr *pexpr)
{
    enum { MAX_SIZE = 100 };
    if (pexpr->size > MAX_SIZE)
        return;
    ARRAY_EACH (arg, pexpr->args)
        add_chunks(arena, chunks, *arg);
    if (pexpr->kind != PEXPR_CHUNK || ptype_is_plain_text(&pexpr->ptype))
        return;
    ARRAY_EACH (chunk, *chunks)
        if ((*chunk)->column == pexpr->column)
            return;
    ARRAY_PUSH(arena, *chunks, pexpr);
}

static void add_stage_chunks(const Planner *planner, const StagePlan *stage,
                             PhysicalExprList *chunks)
{
    const KernelSpec *spec = planner->spec;
    ARRAY_EACH (condition, stage->conditions)
        add_chunks(planner->arena, chunks, *condition);
    if (stage->kind == STAGE_MEMBER) {
        int key = index_of(planner, stage->op)->bitmap_key;
        add_chunks(planner->arena, chunks, stage->op->keys.items[key]);
    } else if (stage->kind > STAGE_MEMBER || stage->kind == STAGE_REDUCE) {
        PhysicalExprList keys =
            stage->op && stage->kind != STAGE_REDUCE ? stage->op->keys : spec_keys(spec);
        ARRAY_EACH (key, keys)
            add_chunks(planner->arena, chunks, *key);
    }
    if (stage->kind != STAGE_SINK && stage->kind != STAGE_REDUCE)
        return;
    ARRAY_EACH (assignment, spec->pipeline->assignments)
        add_chunks(planner->arena, chunks, assignment->pexpr);
    ARRAY_EACH (state, spec_states(spec))
        for (int i = 0; i < state->count; i++)
            add_chunks(planner->arena, chunks, state->inputs[i]);
}

/* The CPU's own prefetching misses rows that lie far apart, and falls behind a vector stage. */
static void choose_prefetched(Planner *planner)
{
    const double MAX_SHARE = 0.25;
    const KernelSpec *spec = planner->spec;
    if (!spec->pipeline->table || spec->pipeline->table->row_count < LARGE_SCAN_ROWS)
        return;
    PhysicalExprList read = {0};
    double tuples = (double)spec->work;
    ARRAY_EACH (stage, planner->stages) {
        int before = read.count;
        add_stage_chunks(planner, stage, &read);
        bool is_sparse = tuples < MAX_SHARE * (double)spec->work && stage->streams_in & 1;
        if (is_sparse || stage_is_vector(stage))
            for (int i = before; i < read.count; i++)
                ARRAY_PUSH(planner->arena, stage->prefetched, read.items[i]);
        tuples *= stage_yield(spec, stage, tuples);
    }
}

/* The total size of the expressions; a huge one if any cannot be emitted for a vector. */
static int64_t vector_size(PhysicalExprList pexprs)
{
    int64_t size = 0;
    ARRAY_EACH (pexpr, pexprs)
        size += pexpr_vectorises(*pexpr) ? (*pexpr)->size : INT32_MAX;
    return size;
}

/* A reduction takes time for each possible group, and reads the rows that a filter drops too. */
static bool plan_reduction(Planner *planner)
{
    enum { MAX_GROUPS = 8, MAX_SIZE = 400 };
    const double MIN_SHARE = 0.1;
    const KernelSpec *spec = planner->spec;
    const Step *step = spec->step;
    const Pipeline *pipeline = spec->pipeline;
    const Operator *filter = pipeline->operators.count ? pipeline->operators.items : NULL;
    if (step->kind != STEP_GROUP || !pipeline->table || pipeline->operators.count > 1 ||
        (filter && filter->kind != OPERATOR_FILTER) ||
        (step->keys.count && (spec->grouping != GROUP_IN_ARRAY || !selection_pays() ||
                              group_domain(step, spec->key_ranges) > MAX_GROUPS)))
        return false;
    StagePlan stage = {STAGE_REDUCE, filter, .counts = filter != NULL};
    if (filter)
        stage.conditions = filter->conditions;
    int64_t size = vector_size(stage.conditions) + vector_size(step->key_exprs);
    ARRAY_EACH (state, step->states)
        size += state_vectorises(state) ? state->inputs[0]->size : MAX_SIZE + 1;
    if (size > MAX_SIZE)
        return false;
    PhysicalExprList tested = {0}, read = {0};
    ARRAY_EACH (condition, stage.conditions)
        add_chunks(planner->arena, &tested, *condition);
    add_stage_chunks(planner, &stage, &read);
    if ((step->keys.count || read.count > tested.count) &&
        pipeline->estimated_rows < MIN_SHARE * (double)spec->work)
        return false;
    add(planner, stage);
    choose_prefetched(planner);
    return true;
}

StagePlans stages_plan(Arena *arena, const KernelSpec *spec)
{
    Planner planner = {.arena = arena, .spec = spec};
    if (plan_reduction(&planner))
        return planner.stages;
    const Operator *first = spec->pipeline->operators.items;
    bool starts_with_filter = spec->pipeline->operators.count && first->kind == OPERATOR_FILTER;
    plan_source(&planner, starts_with_filter ? first : NULL);
    ARRAY_EACH (op, spec->pipeline->operators) {
        if (op->table)
            plan_probe(&planner, op);
        else if (op->kind == OPERATOR_EXPAND)
            add(&planner, (StagePlan){.kind = STAGE_EXPAND, .op = op, .counts = true});
        else if (op != first)
            add(&planner, (StagePlan){STAGE_FILTER, op, op->conditions, .counts = true});
    }
    plan_sink(&planner);
    trace_streams(&planner);
    choose_prefetched(&planner);
    return planner.stages;
}

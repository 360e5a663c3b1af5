/* The CPU's loop driver. It emits one function for each stage: a loop that reads tuples from an
 * input batch, and saves its position in that batch's cursor so that it can be resumed. */
#include "engine/codegen/cpu/cpu.h"
#include "engine/runtime/host/selection_simd.h"

static Ir stream_entry(Emitter *e, Ir batch, int stream, Ir index)
{
    int64_t start = offsetof(Batch, streams) + (size_t)stream * BATCH_STRIDE * sizeof(uint64_t);
    return ir_offset(e, ir_element(e, batch, index, sizeof(uint64_t)), start);
}

Ir stage_peek(Emitter *e, const StageLoop *stage, int stream, int ahead)
{
    Ir entry = stream_entry(e, stage->in, stream, stage->loop.index);
    return ir_load(e, IR_I64, entry, ahead * (int64_t)sizeof(uint64_t));
}

/* Branch-free selection: every tuple is stored, but the count advances only for those kept. */
void stage_emit(Emitter *e, const StageLoop *stage, Ir keep)
{
    Ir count = ir_get(e, stage->produced);
    for (int stream = 0; stream <= MAX_STREAMS; stream++)
        if (stage->plan->streams_out >> stream & 1)
            ir_store(e, e->streams[stream], stream_entry(e, stage->out, stream, count), 0);
    Ir added = keep ? ir_resize(e, keep, 64) : ir_i64(e, 1);
    ir_store(e, ir_op(e, LLVMAdd, count, added), stage->produced, 0);
}

Ir stage_resumable(Emitter *e, const StageLoop *stage, int64_t offset)
{
    Block current = ir_at(e, e->prologue);
    Ir variable = ir_variable(e, ir_load(e, IR_I64, stage->in, offset));
    ir_at(e, e->exit);
    ir_store(e, ir_get(e, variable), stage->in, offset);
    ir_at(e, current);
    return variable;
}

void stage_pause_if_due(Emitter *e, const StageLoop *stage)
{
    enum { ROUNDS_A_CALL = 1 << 16 };
    Ir fuel = ir_early_variable(e, ir_i64(e, ROUNDS_A_CALL));
    Ir left = ir_op(e, LLVMSub, ir_get(e, fuel), ir_i64(e, 1));
    ir_store(e, left, fuel, 0);
    Ir full = ir_compare(e, LLVMIntEQ, ir_get(e, stage->produced), ir_i64(e, BATCH_ROWS));
    Branch due = ir_if_rarely(e, ir_either(e, full, ir_is_zero(e, left)));
    ir_stop(e, KERNEL_OK);
    ir_end_if(e, due);
}

static Ir lesser(Emitter *e, Ir a, Ir b)
{
    return ir_select(e, ir_compare(e, LLVMIntSLT, a, b), a, b);
}

/* These two append the rows of the current vector whose bits are set in `passed`. */
static void emit_each_lane(Emitter *e, const StageLoop *stage, Ir passed)
{
    Ir left = ir_variable(e, passed);
    Block each = ir_block(e, "each_passed");
    ir_goto(e, each);
    ir_at(e, each);
    Ir bits = ir_get(e, left);
    ir_goto_if(e, ir_is_zero(e, bits), stage->loop.next);
    Ir lane = ir_call(e, "llvm.cttz.i64", IR_I64, 2, (Ir[]){bits, ir_constant(e, 1, true)});
    e->streams[0] = ir_op(e, LLVMAdd, stage->loop.index, lane);
    stage_emit(e, stage, NULL);
    ir_store(e, ir_op(e, LLVMAnd, bits, ir_op(e, LLVMSub, bits, ir_i64(e, 1))), left, 0);
    ir_goto(e, each);
}

static void emit_lanes_at_once(Emitter *e, const StageLoop *stage, Ir passed)
{
    ir_goto_if(e, ir_is_zero(e, passed), stage->loop.next);
    Ir count = ir_get(e, stage->produced);
    Ir added = ir_call(e, NULL, IR_I64, 4,
                       (Ir[]){stream_entry(e, stage->out, 0, count), stage->loop.index, passed,
                              ir_pointer_argument(
                                  e, (const void *)SIMD_AT(simd_best_level(), select_by_mask), 0)});
    ir_store(e, ir_op(e, LLVMAdd, count, added), stage->produced, 0);
}

/* A bit for each row of the current vector that passes the stage's conditions. */
static Ir emit_passed(Emitter *e, const StageLoop *stage, Ir end)
{
    Ir first = stage->loop.index;
    e->is_vector = true;
    Ir passed = ir_cast(e, LLVMBitCast, emit_conditions(e, stage->plan->conditions), IR_I64);
    e->is_vector = false;
    /* The last vector runs into the chunks' padding, whose lanes are dropped here. */
    Ir rows = lesser(e, ir_op(e, LLVMSub, end, first), ir_i64(e, VECTOR_LANES));
    Ir real = ir_op(e, LLVMLShr, ir_i64(e, -1), ir_op(e, LLVMSub, ir_i64(e, VECTOR_LANES), rows));
    return ir_op(e, LLVMAnd, passed, real);
}

static void emit_vector(Emitter *e, const StageLoop *stage, Ir end)
{
    Ir room =
        ir_compare(e, LLVMIntSLE, ir_get(e, stage->produced), ir_i64(e, BATCH_ROWS - VECTOR_LANES));
    ir_goto_if(e, ir_not(e, room), e->exit);
    (selection_pays() ? emit_lanes_at_once : emit_each_lane)(e, stage, emit_passed(e, stage, end));
}

void emit_ready_stage(Emitter *e, const void *loop, const void *arguments,
                      const PhysicalExpr *chunk)
{
    Ir values = emit_chunk(e, chunk), first = ir_pointer_argument(e, arguments, 0);
    ir_call(e, NULL, IR_VOID, 5,
            (Ir[]){first, values, ir_parameter(e, 2), ir_parameter(e, 3),
                   ir_pointer_argument(e, loop, 0)});
}

static void emit_body(Emitter *e, const StageLoop *stage, Ir end)
{
    const Step *step = e->spec->step;
    switch (stage->plan->kind) {
    case STAGE_VECTOR:
        emit_vector(e, stage, end);
        break;
    case STAGE_REDUCE:
        emit_vector_groups(e, stage, emit_passed(e, stage, end));
        break;
    case STAGE_SEARCH:
        g_assert_not_reached();
    case STAGE_FILTER:
        stage_emit(e, stage, emit_conditions(e, stage->plan->conditions));
        break;
    case STAGE_EXPAND:
        emit_expand(e, stage);
        break;
    case STAGE_MEMBER:
        emit_member(e, stage);
        break;
    case STAGE_HASH:
        (stage->plan->op ? emit_probe_hash : emit_group_hash)(e, stage);
        break;
    case STAGE_LOOKUP:
        emit_lookup_chain(e, stage);
        break;
    case STAGE_MATCH:
        emit_match(e, stage);
        break;
    case STAGE_SINK:
        if (spec_groups_in_array(e->spec))
            emit_group_in_array(e);
        else if (step->kind == STEP_GROUP)
            emit_group(e, stage);
        else if (step->top_n.record)
            emit_partition_top_n(e, stage);
        else
            emit_append(e, step->header ? emit_hash(e, step->key_exprs) : NULL);
        break;
    }
}

/* Past the end of the batch the rows are stale, which is harmless. */
static void prefetch_chunks(Emitter *e, const StageLoop *stage)
{
    enum { CACHE_LINE = 64, VECTOR_BYTES_AHEAD = 2 << 10 };
    bool is_vector = stage_is_vector(stage->plan);
    ARRAY_EACH (chunk, stage->plan->prefetched) {
        int width = (*chunk)->ptype.width;
        Ir row = is_vector ? stage->loop.index : stage_peek(e, stage, 0, BATCH_SLACK);
        Ir place = ir_element(e, emit_chunk(e, *chunk), row, width);
        if (!is_vector)
            ir_prefetch(e, place);
        for (int at = 0; is_vector && at < width * VECTOR_LANES; at += CACHE_LINE)
            ir_prefetch(e, ir_offset(e, place, VECTOR_BYTES_AHEAD + at));
    }
}

static void emit_stage(Emitter *e, const StagePlan *plan, bool is_first)
{
    static const char *const NAMES[] = {
        [STAGE_VECTOR] = "vector", [STAGE_FILTER] = "filter", [STAGE_MEMBER] = "member",
        [STAGE_HASH] = "hash",     [STAGE_LOOKUP] = "lookup", [STAGE_MATCH] = "match",
        [STAGE_EXPAND] = "expand", [STAGE_SINK] = "sink",     [STAGE_SEARCH] = "search",
        [STAGE_REDUCE] = "reduce",
    };
    ir_stage_function(e, NAMES[plan->kind], IR_EXPORTED);
    e->columns = IR_FRAME(e, IR_POINTER, columns);
    if (plan->kind == STAGE_SEARCH)
        emit_search(e, plan);
    if (plan->kind == STAGE_SEARCH ||
        (plan->kind == STAGE_MEMBER && emit_ready_member(e, plan, is_first))) {
        ir_stage_function_end(e);
        return;
    }
    StageLoop stage = {plan, ir_parameter(e, 2), ir_parameter(e, 3), NULL, {0}};
    Ir from = ir_load(e, IR_I64, stage.in, offsetof(Batch, cursor));
    Ir end = ir_load(e, IR_I64, stage.in, offsetof(Batch, count));
    Ir produced = ir_load(e, IR_I64, stage.out, offsetof(Batch, count));
    stage.produced = ir_variable(e, produced);
    /* A stage that gives at most one tuple for each takes only as many as there is room for. */
    if (!stage_is_vector(plan) && plan->kind != STAGE_EXPAND && plan->kind != STAGE_MATCH &&
        plan->kind != STAGE_SINK)
        end = lesser(e, end,
                     ir_op(e, LLVMAdd, from, ir_op(e, LLVMSub, ir_i64(e, BATCH_ROWS), produced)));

    stage.loop = ir_for(e, from, end, ir_i64(e, stage_is_vector(plan) ? VECTOR_LANES : 1));
    e->streams[0] = stage.loop.index;
    for (int stream = 0; stream <= MAX_STREAMS && !is_first; stream++)
        if (plan->streams_in >> stream & 1)
            e->streams[stream] = stage_peek(e, &stage, stream, 0);
    prefetch_chunks(e, &stage);
    ir_tuple(e);
    emit_body(e, &stage, end);
    ir_end_for(e, stage.loop);

    Block after = ir_at(e, e->exit);
    ir_store(e, ir_get(e, stage.loop.counter), stage.in, offsetof(Batch, cursor));
    ir_store(e, ir_get(e, stage.produced), stage.out, offsetof(Batch, count));
    ir_at(e, after);
    ir_stage_function_end(e);
}

static void emit_window_merge(Emitter *e, StateList states)
{
    ir_stage_function(e, "merge", IR_EXPORTED);
    const StateValue *from = emit_state_load(e, states, ir_parameter(e, 3));
    emit_state_merge(e, states, ir_parameter(e, 2), from, MERGE_BORROWING);
    ir_stage_function_end(e);
}

void emit_cpu_kernel(Emitter *e)
{
    StagePlans plans = stages_plan(e->arena, e->spec);
    double tuples = (double)e->spec->work;
    ARRAY_EACH (plan, plans) {
        emit_stage(e, plan, plan == plans.items);
        ARRAY_PUSH(e->kernel_arena, e->kernel->stages,
                   (Stage){.counts_for = plan->counts ? plan->op : NULL,
                           .is_thinned = plan->is_thinned,
                           .streams = (int)g_bit_storage(plan->streams_out),
                           .tuples = tuples});
        tuples *= stage_yield(e->spec, plan, tuples);
    }
    if (spec_groups_in_array(e->spec))
        emit_array_sweeps(e);
    ARRAY_EACH (task, e->spec->step->windows)
        if (task->states.count)
            emit_window_merge(e, task->states);
}

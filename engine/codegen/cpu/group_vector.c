/* Aggregation of a scan into one group, or a few, a vector of rows at a time.
 *
 * The states' inputs are computed once for all lanes. For each group, a masked reduction then
 * combines its lanes into one partial state, which is merged as a single row's would be. */
#include "engine/codegen/cpu/cpu.h"

enum { HALF_BITS = 32 };

/* One state's input, for all lanes. */
typedef struct {
    Ir values;  /* NULL for a constant addend */
    Ir highs;   /* the upper halves, if the sum of a vector may pass 64 bits */
    Ir present; /* the lanes that are not NULL; NULL if all are */
} LaneInput;

bool state_vectorises(const State *state)
{
    return state->count == 1 && ptype_is_integer(&state->inputs[0]->ptype) &&
           pexpr_vectorises(state->inputs[0]);
}

static Ir as_word(Emitter *e, Ir mask)
{
    return ir_cast(e, LLVMBitCast, mask, IR_I64);
}

static Ir count_lanes(Emitter *e, Ir mask)
{
    return ir_call(e, "llvm.ctpop.i64", IR_I64, 1, (Ir[]){as_word(e, mask)});
}

static LaneInput emit_lane_input(Emitter *e, const State *state)
{
    const PhysicalExpr *input = state->inputs[0];
    if (state->kind == STATE_ADD && input->fixed)
        return (LaneInput){0};
    Operand operand = emit_expr(e, input);
    Range range = input->ptype.range;
    if (state->kind == STATE_ADD)
        range = (Range){range.min * VECTOR_LANES, range.max * VECTOR_LANES};
    int bits = emit_bits(e, range);
    Ir values = ir_resize(e, operand.value, MIN(bits, 64));
    if (bits <= 64)
        return (LaneInput){.values = values,
                           .present = operand.null ? ir_not(e, operand.null) : NULL};
    return (LaneInput){.values = ir_op(e, LLVMAnd, values, ir_constant(e, 64, UINT32_MAX)),
                       .highs = ir_op(e, LLVMAShr, values, ir_constant(e, 64, HALF_BITS))};
}

static Ir reduce(Emitter *e, const char *operation, Int128 start, Ir values, Ir mask)
{
    int bits = ir_bits(values);
    const char *name =
        arena_printf(e->arena, "llvm.vp.reduce.%s.v%di%d", operation, VECTOR_LANES, bits);
    Ir args[] = {ir_constant(e, bits, start), values, mask, ir_constant(e, 32, VECTOR_LANES)};
    return ir_resize(e, ir_call(e, name, (IrType)bits, G_N_ELEMENTS(args), args), 64);
}

static Ir reduce_sum(Emitter *e, const State *state, LaneInput input, Ir mask)
{
    if (!input.values)
        return ir_op(e, LLVMMul, ir_resize(e, count_lanes(e, mask), 128),
                     ir_constant(e, 128, state->inputs[0]->constant.as.exact));
    Ir sum = reduce(e, "add", 0, input.values, mask);
    if (!input.highs)
        return sum;
    Ir high = ir_resize(e, reduce(e, "add", 0, input.highs, mask), 128);
    return ir_op(e, LLVMAdd, ir_resize(e, sum, 128),
                 ir_op(e, LLVMMul, high, ir_constant(e, 128, INT64_C(1) << HALF_BITS)));
}

static Operand reduce_extreme(Emitter *e, const State *state, LaneInput input, Ir mask)
{
    Int128 lowest = ptype_null(ir_bits(input.values) / 8);
    if (input.present)
        mask = ir_op(e, LLVMAnd, mask, input.present);
    return (Operand){.value = state->kind == STATE_MAX
                                  ? reduce(e, "smax", lowest, input.values, mask)
                                  : reduce(e, "smin", ~lowest, input.values, mask),
                     .null = ir_is_zero(e, as_word(e, mask))};
}

static const StateValue *reduce_states(Emitter *e, const LaneInput *inputs, Ir mask)
{
    StateList states = e->spec->step->states;
    StateValue *values = ARENA_ARRAY(e->arena, StateValue, states.count);
    for (int s = 0; s < states.count; s++) {
        const State *state = &states.items[s];
        values[s].slots[0] = state->kind == STATE_ADD
                                 ? (Operand){.value = reduce_sum(e, state, inputs[s], mask)}
                                 : reduce_extreme(e, state, inputs[s], mask);
    }
    return values;
}

void emit_vector_groups(Emitter *e, const StageLoop *stage, Ir passed)
{
    const Step *step = e->spec->step;
    ir_goto_if(e, ir_is_zero(e, passed), stage->loop.next);
    Ir mask = ir_cast(e, LLVMBitCast, passed, IR_BIT | IR_VECTOR);
    ir_store(e, ir_op(e, LLVMAdd, ir_get(e, stage->produced), count_lanes(e, mask)),
             stage->produced, 0);
    LaneInput *inputs = ARENA_ARRAY(e->arena, LaneInput, step->states.count);
    e->is_vector = true;
    for (int s = 0; s < step->states.count; s++)
        inputs[s] = emit_lane_input(e, &step->states.items[s]);
    Ir indexes = step->keys.count ? emit_group_index(e, step->key_exprs) : NULL;
    e->is_vector = false;
    if (!indexes) {
        emit_state_merge(e, step->states, emit_only_group(e), reduce_states(e, inputs, mask),
                         MERGE_OWNING);
        return;
    }
    Loop groups =
        ir_for(e, ir_i64(e, 0), ir_integer_argument(e, group_domain(step, e->spec->key_ranges)),
               ir_i64(e, 1));
    e->is_vector = true;
    Ir index = ir_splat(e, ir_resize(e, groups.index, ir_bits(indexes)));
    e->is_vector = false;
    Ir members = ir_op(e, LLVMAnd, mask, ir_compare(e, LLVMIntEQ, indexes, index));
    ir_goto_if(e, ir_is_zero(e, as_word(e, members)), groups.next);
    emit_merge_into_cell(e, groups.index, reduce_states(e, inputs, members));
    ir_end_for(e, groups);
}

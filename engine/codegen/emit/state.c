/* Emits the merge of aggregate states. Each kind of state has one merge function and, if a device's
 * threads can share a row, an atomic version of it.
 *
 * All atomics are relaxed. They publish nothing: each applies a commutative update to one word, and
 * the row is read only after the block's next barrier, or after the launch. */
#include "engine/codegen/emit/emitter.h"

typedef void Merge(Emitter *e, const State *state, Ir row, const Operand *from, MergeMode mode);

static Operand load_slot(Emitter *e, const State *state, int index, Ir row)
{
    return emit_load(e, row, &state->slots[index]->field);
}

static void store_value(Emitter *e, const State *state, int index, Ir row, Ir value)
{
    emit_store(e, row, &state->slots[index]->field, (Operand){.value = value});
}

static Ir slot_address(Emitter *e, const State *state, int index, Ir row)
{
    return ir_offset(e, row, state->slots[index]->field.offset);
}

static bool is_text(const Slot *slot)
{
    return ptype_is_plain_text(&slot->field.ptype);
}

static void merge_add(Emitter *e, const State *state, Ir row, const Operand *from, MergeMode mode)
{
    (void)mode;
    int bits = 8 * state->slots[0]->field.ptype.width;
    Ir old = ir_resize(e, load_slot(e, state, 0, row).value, bits);
    Ir addend = ir_resize(e, from[0].value, bits), sum = ir_op(e, LLVMAdd, old, addend);
    if (state->checked) {
        /* The sum of two 38-digit numbers can wrap 128 bits, so the sign is checked too. */
        Range limit = type_range(state->slots[0]->field.ptype.type);
        Ir wrapped = ir_compare(
            e, LLVMIntSLT,
            ir_op(e, LLVMAnd, ir_op(e, LLVMXor, sum, old), ir_op(e, LLVMXor, sum, addend)),
            ir_constant(e, bits, 0));
        Ir outside = ir_either(e, ir_compare(e, LLVMIntSLT, sum, ir_constant(e, bits, limit.min)),
                               ir_compare(e, LLVMIntSGT, sum, ir_constant(e, bits, limit.max)));
        emit_fail_if(e, ir_either(e, wrapped, outside), state->place,
                     "overflow: the sum is out of range");
    }
    store_value(e, state, 0, row, sum);
}

static bool is_atomic(MergeMode mode)
{
    return mode == MERGE_ATOMIC || mode == MERGE_ATOMIC_SHARED;
}

/* Multi-word addition. A card's widest atomic add has 64 bits in global memory, and 32 in shared
 * memory, where a wider one becomes a compare-and-swap loop. Each addition to a word detects its
 * own carry and takes it to the next, so the sum is right once all have finished. Most stop after
 * the first word, with nothing left to add. */
static void atomic_add_exact(Emitter *e, const State *state, Ir row, const Operand *from,
                             MergeMode mode)
{
    int bits = 8 * state->slots[0]->field.ptype.width;
    int word_bits = mode == MERGE_ATOMIC_SHARED ? 32 : 64;
    Ir address = slot_address(e, state, 0, row), rest = ir_resize(e, from[0].value, bits);
    Range total = state->slots[0]->field.ptype.range;
    if (total.min >= 0 && total.max >> word_bits == 0) /* nothing can carry */
        bits = word_bits;
    Block done = ir_block(e, "added");
    for (int low = 0;; low += word_bits) {
        Ir word = ir_resize(e, rest, word_bits);
        Ir old = ir_atomic_add(e, ir_offset(e, address, low / 8), word);
        int left = bits - low - word_bits;
        if (left <= 0)
            break;
        Ir carry = ir_compare(e, LLVMIntULT, ir_op(e, LLVMAdd, old, word), old);
        Ir high = ir_op(e, LLVMLShr, rest, ir_constant(e, ir_bits(rest), word_bits));
        rest = ir_op(e, LLVMAdd, ir_resize(e, high, left > 64 ? 128 : left),
                     ir_resize(e, carry, left > 64 ? 128 : left));
        ir_goto_if(e, ir_is_zero(e, rest), done);
    }
    ir_goto(e, done);
    ir_at(e, done);
}

/* The exact rounding error of a + b (Knuth's two-sum). */
static Ir rounding_loss(Emitter *e, Ir a, Ir b)
{
    Ir sum = ir_op(e, LLVMFAdd, a, b), b_kept = ir_op(e, LLVMFSub, sum, a);
    Ir a_lost = ir_op(e, LLVMFSub, a, ir_op(e, LLVMFSub, sum, b_kept));
    return ir_op(e, LLVMFAdd, a_lost, ir_op(e, LLVMFSub, b, b_kept));
}

static Ir add_real(Emitter *e, const State *state, int index, Ir row, Ir addend, MergeMode mode)
{
    if (is_atomic(mode))
        return ir_atomic_add(e, slot_address(e, state, index, row), addend);
    Ir old = load_slot(e, state, index, row).value;
    store_value(e, state, index, row, ir_op(e, LLVMFAdd, old, addend));
    return old;
}

static void merge_add_real(Emitter *e, const State *state, Ir row, const Operand *from,
                           MergeMode mode)
{
    Ir old = add_real(e, state, 0, row, from[0].value, mode);
    Ir loss = rounding_loss(e, old, from[0].value);
    /* A sum that overflows leaves a NaN here, which fails when it is read. One that is given an
     * infinity must not. */
    if (real_may_be_infinite(state->inputs[0]->real))
        loss =
            ir_select(e, ir_either(e, emit_is_infinite(e, old), emit_is_infinite(e, from[0].value)),
                      ir_real(e, 0), loss);
    bool is_one_value = from[1].value->op == OP_CONSTANT && !from[1].value->detail;
    add_real(e, state, 1, row, is_one_value ? loss : ir_op(e, LLVMFAdd, loss, from[1].value), mode);
}

static void append_text(Emitter *e, Ir text_state, Ir keep, Operand text)
{
    ir_call(e, "kernel_state_text", IR_VOID, 5,
            (Ir[]){ir_offset(e, e->frame, offsetof(KernelFrame, heap)), text_state, keep,
                   text.value, text.length});
}

static Ir is_better(Emitter *e, const State *state, Operand key, Operand old)
{
    Ir beats = emit_compare(e, state->kind == STATE_MIN ? PEXPR_LESS : PEXPR_GREATER, key, old);
    return ir_unless(e, ir_either(e, beats, old.null), key.null);
}

/* Whether groups have so many rows that few of those set a new extreme. */
static bool has_large_groups(const KernelSpec *spec)
{
    enum { ROWS_A_GROUP = 256 };
    const Step *step = spec->step;
    return step->kind == STEP_GROUP && step->keys.count &&
           spec->pipeline->estimated_rows > ROWS_A_GROUP * step->node->estimated_rows;
}

/* Compares the stored integers. NULL is the lowest, so any value is greater. Subtracting 1
 * wraps it round to the highest, so that any value is less. */
static void merge_integer_extreme(Emitter *e, const State *state, Ir row, Operand from)
{
    const Field *field = &state->slots[0]->field;
    Ir key = emit_pack(e, &field->ptype, from), old = ir_load(e, key->type, row, field->offset);
    Ir one = ir_constant(e, ir_bits(key), 1);
    Ir better = state->kind == STATE_MAX ? ir_compare(e, LLVMIntSGT, key, old)
                                         : ir_compare(e, LLVMIntSLT, ir_op(e, LLVMSub, key, one),
                                                      ir_op(e, LLVMSub, old, one));
    if (!has_large_groups(e->spec)) {
        ir_store(e, ir_select(e, better, key, old), row, field->offset);
        return;
    }
    Branch changes = ir_if_rarely(e, better);
    ir_store(e, key, row, field->offset);
    ir_end_if(e, changes);
}

static void merge_extreme(Emitter *e, const State *state, Ir row, const Operand *from,
                          MergeMode mode)
{
    if (state->count == 1 && ptype_is_integer(&state->slots[0]->field.ptype)) {
        merge_integer_extreme(e, state, row, from[0]);
        return;
    }
    Branch better = ir_if(e, is_better(e, state, from[0], load_slot(e, state, 0, row)));
    for (int i = 0; i < state->count; i++) {
        Operand kept = from[i];
        if (kept.length && mode == MERGE_OWNING) {
            append_text(e, slot_address(e, state, i, row), ir_i64(e, 0), kept);
            kept.value = load_slot(e, state, i, row).value;
        }
        emit_store(e, row, &state->slots[i]->field, kept);
    }
    ir_end_if(e, better);
}

static void atomic_extreme(Emitter *e, const State *state, Ir row, const Operand *from,
                           MergeMode mode)
{
    (void)mode;
    const PhysicalType *ptype = &state->slots[0]->field.ptype;
    Ir address = slot_address(e, state, 0, row);
    Ir wanted = ir_cast(e, LLVMBitCast, emit_pack(e, ptype, from[0]), IR_I64);
    Block again = ir_block(e, "swap"), done = ir_block(e, "");
    ir_goto(e, again);
    ir_at(e, again);
    Ir seen = ir_atomic_load(e, IR_I64, address);
    Operand old = emit_unpack(e, ptype, ir_cast(e, LLVMBitCast, seen, emit_stored_type(e, ptype)));
    ir_goto_if(e, ir_not(e, is_better(e, state, from[0], old)), done);
    ir_branch(e, ir_atomic_swap(e, address, seen, wanted), done, again);
    ir_at(e, done);
}

/* The pairwise update of Chan, Golub and LeVeque, which stays accurate far from zero. */
static void merge_comoment(Emitter *e, const State *state, Ir row, const Operand *from,
                           MergeMode mode)
{
    enum { COUNT, MEAN_X, MEAN_Y, COMOMENT };
    Branch any =
        ir_if(e, emit_compare(e, PEXPR_GREATER, from[COUNT], (Operand){.value = ir_real(e, 0)}));
    Ir old_count = add_real(e, state, COUNT, row, from[COUNT].value, mode);
    Ir share =
        ir_op(e, LLVMFDiv, from[COUNT].value, ir_op(e, LLVMFAdd, old_count, from[COUNT].value));
    Ir gain = ir_op(e, LLVMFMul, old_count, share);
    for (int mean = MEAN_X; mean <= MEAN_Y; mean++) {
        Ir gap = ir_op(e, LLVMFSub, from[mean].value, load_slot(e, state, mean, row).value);
        add_real(e, state, mean, row, ir_op(e, LLVMFMul, gap, share), mode);
        gain = ir_op(e, LLVMFMul, gain, gap);
    }
    add_real(e, state, COMOMENT, row, ir_op(e, LLVMFAdd, from[COMOMENT].value, gain), mode);
    ir_end_if(e, any);
}

static void merge_concat(Emitter *e, const State *state, Ir row, const Operand *from,
                         MergeMode mode)
{
    g_assert(mode == MERGE_OWNING);
    Branch any = ir_if(e, ir_unless(e, ir_constant(e, 1, true), from[0].null));
    Operand old = load_slot(e, state, 0, row);
    Branch first = ir_if(e, old.null);
    emit_store(e, row, &state->slots[1]->field, from[1]);
    ir_end_if(e, first);
    append_text(e, slot_address(e, state, 0, row), old.length, from[0]);
    ir_end_if(e, any);
}

static const struct {
    Merge *merge, *atomic;
} KINDS[] = {
    [STATE_ADD] = {merge_add, atomic_add_exact},
    [STATE_ADD_REAL] = {merge_add_real, merge_add_real},
    [STATE_MIN] = {merge_extreme, atomic_extreme},
    [STATE_MAX] = {merge_extreme, atomic_extreme},
    [STATE_COMOMENT] = {merge_comoment, NULL},
    [STATE_CONCAT] = {merge_concat, NULL},
};

bool state_merges_atomically(const State *state)
{
    if (state->kind == STATE_MIN || state->kind == STATE_MAX)
        return state->count == 1 && state->slots[0]->field.ptype.width == sizeof(int64_t);
    return KINDS[state->kind].atomic;
}

/* Reserves all the heap that the merge may need before any state changes, so that it can be
 * retried. */
static void reserve_heap(Emitter *e, StateList states, Ir row, const StateValue *from)
{
    const int64_t MAX_TEXT = INT64_C(1) << 30;
    Ir total = ir_i64(e, 0);
    for (int s = 0; s < states.count; s++) {
        const State *state = &states.items[s];
        for (int i = 0; i < state->count; i++) {
            if (!is_text(state->slots[i]))
                continue;
            Ir needed = from[s].slots[i].length;
            if (state->kind == STATE_CONCAT) {
                needed = ir_op(e, LLVMAdd, needed, load_slot(e, state, i, row).length);
                emit_fail_if(e, ir_compare(e, LLVMIntSGE, needed, ir_i64(e, MAX_TEXT)),
                             state->place, "the text is longer than the limit of 1 GiB");
            }
            Ir capacity = ir_cast(
                e, LLVMZExt,
                ir_load(e, IR_I32, slot_address(e, state, i, row), offsetof(TextState, capacity)),
                IR_I64);
            Ir taken = ir_select(e, ir_compare(e, LLVMIntSGT, needed, capacity),
                                 ir_op(e, LLVMAdd, needed, needed), ir_i64(e, 0));
            total = ir_op(e, LLVMAdd, total, taken);
        }
    }
    emit_reserve(e, ir_offset(e, e->frame, offsetof(KernelFrame, heap)), total);
}

void emit_state_merge(Emitter *e, StateList states, Ir row, const StateValue *from, MergeMode mode)
{
    if (mode == MERGE_OWNING && states_hold_text(states))
        reserve_heap(e, states, row, from);
    for (int s = 0; s < states.count; s++) {
        const State *state = &states.items[s];
        Merge *merge = is_atomic(mode) ? KINDS[state->kind].atomic : KINDS[state->kind].merge;
        merge(e, state, row, from[s].slots, mode);
    }
}

StateValue *emit_state_inputs(Emitter *e, StateList states)
{
    StateValue *values = ARENA_ARRAY(e->arena, StateValue, states.count);
    for (int s = 0; s < states.count; s++)
        for (int i = 0; i < states.items[s].count; i++) {
            values[s].slots[i] = emit_expr(e, states.items[s].inputs[i]);
            emit_cancel_check(e, states.items[s].inputs[i]);
        }
    return values;
}

StateValue *emit_state_load(Emitter *e, StateList states, Ir row)
{
    StateValue *values = ARENA_ARRAY(e->arena, StateValue, states.count);
    for (int s = 0; s < states.count; s++)
        for (int i = 0; i < states.items[s].count; i++)
            values[s].slots[i] = load_slot(e, &states.items[s], i, row);
    return values;
}

void emit_state_reset(Emitter *e, StateList states, Ir row)
{
    ARRAY_EACH (state, states)
        for (int i = 0; i < state->count; i++) {
            const Field *field = &state->slots[i]->field;
            emit_store(e, row, field,
                       emit_constant(e, &field->ptype, (Value){.null = field->ptype.nullable}));
            if (is_text(state->slots[i]))
                ir_store(e, ir_constant(e, 32, 0), slot_address(e, state, i, row),
                         offsetof(TextState, capacity));
        }
}

/* Hash aggregation, the sink of a GROUP step: finds or creates the tuple's group, and merges the
 * tuple into it.
 *
 * The step's merge pipeline runs the same code over partial groups, in place: the first row with a
 * given key becomes the group, and later ones are merged into it and marked dead. */
#include "engine/codegen/cpu/cpu.h"

static Ir hash_of_tuple(Emitter *e)
{
    return spec_is_merge(e->spec) ? ir_load(e, IR_I64, emit_stream_row(e, 0), 0)
                                  : emit_hash(e, spec_keys(e->spec));
}

static Ir slot_at(Emitter *e, Ir index)
{
    return ir_element(e, IR_FRAME(e, IR_POINTER, slots), index, sizeof(uint64_t));
}

/* For a direct table, the hash stage passes on the index itself. A stale one may be out of range.
 */
static Ir first_slot(Emitter *e, Ir hash)
{
    if (e->spec->grouping == GROUP_BY_HASH)
        return ir_op(e, LLVMLShr, hash, IR_FRAME(e, IR_I64, slot_shift));
    Ir last = IR_FRAME(e, IR_I64, slot_mask);
    return ir_select(e, ir_compare(e, LLVMIntULT, hash, last), hash, last);
}

void emit_group_hash(Emitter *e, const StageLoop *stage)
{
    Ir hash = e->streams[e->spec->pipeline->stream_count] =
        e->spec->grouping == GROUP_BY_INDEX ? emit_group_index(e, spec_keys(e->spec))
                                            : hash_of_tuple(e);
    ir_prefetch(e, slot_at(e, first_slot(e, hash)));
    stage_emit(e, stage, NULL);
}

static Ir new_group(Emitter *e, Ir hash)
{
    Ir row = emit_append(e, hash);
    emit_state_reset(e, e->spec->step->states, row);
    return row;
}

/* With no keys, the caller has put the single group in slot 0. The kernel works on a stack copy,
 * which LLVM keeps in registers. States with text are updated in place, since text is addressed
 * relative to its row. */
Ir emit_only_group(Emitter *e)
{
    const Step *step = e->spec->step;
    Ir home = ir_load_early(e, IR_POINTER, IR_FRAME(e, IR_POINTER, slots), 0);
    if (states_hold_text(step->states))
        return home;
    Ir copy = ir_stack(e, (size_t)step->row_size), size = ir_i64(e, step->row_size);
    Block current = ir_at(e, e->prologue);
    ir_copy(e, copy, home, size);
    ir_at(e, e->exit);
    ir_copy(e, home, copy, size);
    ir_at(e, current);
    return copy;
}

static Ir take_slot(Emitter *e, Ir hash)
{
    Ir room = ir_load(e, IR_I64, e->frame, offsetof(KernelFrame, slot_room));
    if (!spec_is_merge(e->spec)) {
        Branch full = ir_if_rarely(e, ir_is_zero(e, room));
        ir_stop(e, KERNEL_NEED_SLOTS);
        ir_end_if(e, full);
    }
    Ir row = spec_is_merge(e->spec) ? emit_stream_row(e, 0) : new_group(e, hash);
    ir_store(e, ir_op(e, LLVMSub, room, ir_i64(e, 1)), e->frame, offsetof(KernelFrame, slot_room));
    return row;
}

void emit_prefetch_texts(Emitter *e, Ir address, SlotList keys)
{
    Branch exists = ir_if(e, ir_not(e, ir_is_zero(e, address)));
    ARRAY_EACH (key, keys)
        if (ptype_is_plain_text(&(*key)->field.ptype))
            ir_prefetch(e, emit_load(e, ir_to_pointer(e, address), &(*key)->field).value);
    ir_end_if(e, exists);
}

/* The address of the row in the first slot of a later tuple, or 0. Past the end of the batch the
 * hashes are stale, which is harmless for a prefetch. */
static Ir later_row(Emitter *e, const StageLoop *stage, int ahead)
{
    Ir hash = stage_peek(e, stage, e->spec->pipeline->stream_count, ahead);
    Ir entry = ir_load(e, IR_I64, slot_at(e, first_slot(e, hash)), 0);
    return ir_op(e, LLVMAnd, entry, ir_i64(e, (INT64_C(1) << POINTER_BITS) - 1));
}

static void prefetch_later_rows(Emitter *e, const StageLoop *stage, SlotList stored)
{
    enum { LIKELY_ON_ONE_LINE = 16 };
    Ir row = ir_to_pointer(e, later_row(e, stage, BATCH_SLACK));
    ir_prefetch(e, row);
    if (e->spec->step->kind == STEP_GROUP && e->spec->step->row_size > LIKELY_ON_ONE_LINE)
        ir_prefetch(e, ir_offset(e, row, e->spec->step->row_size - 1));
    if (has_plain_text(spec_keys(e->spec)))
        emit_prefetch_texts(e, later_row(e, stage, BATCH_SLACK / 2), stored);
}

static Ir hash_in_sink(Emitter *e, const StageLoop *stage)
{
    return stage->plan->hashed ? e->streams[e->spec->pipeline->stream_count] : hash_of_tuple(e);
}

static SlotSearch search_slots(Emitter *e, const StageLoop *stage, SlotList stored, Ir hash)
{
    PhysicalExprList keys = spec_keys(e->spec);
    SlotSearch search = {.hash = hash,
                         .absent = ir_block(e, "absent"),
                         .tag = ir_op(e, LLVMShl, hash, ir_i64(e, POINTER_BITS))};
    if (stage->plan->hashed)
        prefetch_later_rows(e, stage, stored);
    Ir index = ir_variable(e, first_slot(e, hash));
    Block probe = ir_block(e, "probe"), collide = ir_block(e, "collide");
    ir_goto(e, probe);

    ir_at(e, collide);
    Ir next = ir_op(e, LLVMAdd, ir_get(e, index), ir_i64(e, 1));
    ir_store(e, ir_op(e, LLVMAnd, next, IR_FRAME(e, IR_I64, slot_mask)), index, 0);
    ir_goto(e, probe);

    ir_at(e, probe);
    search.slot = slot_at(e, ir_get(e, index));
    Ir entry = ir_load(e, IR_I64, search.slot, 0);
    ir_goto_if(e, ir_is_zero(e, entry), search.absent);
    Ir untagged = ir_op(e, LLVMXor, entry, search.tag);
    ir_goto_if(e, ir_compare(e, LLVMIntUGE, untagged, ir_i64(e, INT64_C(1) << POINTER_BITS)),
               collide);
    search.row = ir_to_pointer(e, untagged);
    for (int i = 0; i < keys.count; i++) {
        Operand key = emit_load(e, search.row, &stored.items[i]->field);
        ir_goto_if(e, ir_not(e, emit_not_distinct(e, emit_expr(e, keys.items[i]), key)), collide);
    }
    return search;
}

SlotSearch emit_slot_search(Emitter *e, const StageLoop *stage, SlotList stored)
{
    return search_slots(e, stage, stored, hash_in_sink(e, stage));
}

void emit_fill_slot(Emitter *e, const SlotSearch *search, Ir row)
{
    ir_store(e, ir_op(e, LLVMOr, ir_from_pointer(e, row), search->tag), search->slot, 0);
}

static Ir direct_group(Emitter *e, const StageLoop *stage)
{
    if (stage->plan->hashed)
        prefetch_later_rows(e, stage, e->spec->step->keys);
    Ir slot = slot_at(e, stage->plan->hashed ? e->streams[e->spec->pipeline->stream_count]
                                             : emit_group_index(e, spec_keys(e->spec)));
    Ir found = ir_load(e, IR_POINTER, slot, 0), group = ir_variable(e, found);
    Branch absent = ir_if_rarely(e, ir_is_zero(e, found));
    Ir made = new_group(e, hash_of_tuple(e));
    ir_store(e, made, slot, 0);
    ir_store(e, made, group, 0);
    ir_end_if(e, absent);
    return ir_get(e, group);
}

static Ir hashed_group(Emitter *e, const StageLoop *stage)
{
    Ir group = ir_variable(e, ir_null(e));
    Block found = ir_block(e, "found");
    Ir hash = hash_in_sink(e, stage);
    if (spec_is_merge(e->spec)) {
        enum { BYTES_AHEAD = 1 << 10 };
        ir_prefetch(e, ir_offset(e, emit_stream_row(e, 0), BYTES_AHEAD));
    } else {
        Branch bypass = ir_if(e, ir_not(e, ir_is_zero(e, IR_FRAME(e, IR_I64, bypasses_slots))));
        ir_store(e, new_group(e, hash), group, 0);
        ir_goto(e, found);
        ir_end_if(e, bypass);
    }
    SlotSearch search = search_slots(e, stage, e->spec->step->keys, hash);
    ir_store(e, search.row, group, 0);
    ir_goto(e, found);

    int known = e->trail_length;
    ir_at(e, search.absent);
    Ir made = take_slot(e, search.hash);
    emit_fill_slot(e, &search, made);
    ir_store(e, made, group, 0);
    ir_goto(e, spec_is_merge(e->spec) ? stage->loop.next : found);
    ir_forget(e, known);

    ir_at(e, found);
    return ir_get(e, group);
}

/* Everything that can suspend the kernel comes before the merge, so retrying a tuple never counts
 * it twice. A group created before the suspension is simply found again. */
void emit_group(Emitter *e, const StageLoop *stage)
{
    const KernelSpec *spec = e->spec;
    bool is_merge = spec_is_merge(spec);
    ARRAY_EACH (key, spec_keys(spec))
        emit_expr(e, *key);
    Ir group = is_merge                           ? hashed_group(e, stage)
               : spec->step->keys.count == 0      ? emit_only_group(e)
               : spec->grouping == GROUP_BY_INDEX ? direct_group(e, stage)
                                                  : hashed_group(e, stage);
    StateList states = spec_states(spec);
    emit_state_merge(e, states, group, emit_state_inputs(e, states), MERGE_OWNING);
    if (is_merge)
        ir_store(e, ir_i64(e, 0), emit_stream_row(e, 0), 0);
}

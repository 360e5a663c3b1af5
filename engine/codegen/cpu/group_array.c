/* Array aggregation. The keys are a perfect hash into an array of cells, which hold only states.
 * The sink therefore neither compares keys nor branches, and touches one cache line.
 *
 * Two more functions sweep over the cells afterwards: see ArraySweep. */
#include "engine/codegen/cpu/cpu.h"
#include "engine/plan/physical/lower.h"

/* A sum to which every row adds something, such as count(*); or NULL. */
static const Slot *rising_sum(StateList states)
{
    ARRAY_EACH (state, states)
        if (state->kind == STATE_ADD && state->inputs[0]->ptype.range.min > 0)
            return state->slots[0];
    return NULL;
}

static Slot *add_narrowed(Arena *arena, Step *layout, PhysicalType ptype)
{
    Slot *slot = ARENA_NEW(arena, Slot);
    if (ptype_is_integer(&ptype))
        ptype.width = ptype_width(ptype.range);
    *slot = (Slot){.field.ptype = ptype, .live = true};
    ARRAY_PUSH(arena, layout->slots, slot);
    return slot;
}

GroupCell group_cell(Arena *arena, const Step *step)
{
    Step layout = {0};
    GroupCell cell = {0};
    ARRAY_EACH (state, step->states) {
        State narrow = *state;
        for (int i = 0; i < state->count; i++)
            narrow.slots[i] = add_narrowed(arena, &layout, state->slots[i]->field.ptype);
        ARRAY_PUSH(arena, cell.states, narrow);
    }
    cell.used = rising_sum(cell.states);
    cell.has_flag = !cell.used;
    if (cell.has_flag)
        cell.used =
            add_narrowed(arena, &layout, ptype_of((Type){TYPE_INTEGER, 0}, (Range){0, 1}, false));
    step_lay_out(arena, &layout);
    cell.size = layout.row_size;
    return cell;
}

void emit_merge_into_cell(Emitter *e, Ir index, const StateValue *values)
{
    GroupCell cell = group_cell(e->arena, e->spec->step);
    if (e->spec->grouping == GROUP_IN_WINDOW)
        index = ir_op(e, LLVMSub, index, IR_FRAME(e, IR_I64, first_cell));
    Ir at = ir_element(e, IR_FRAME(e, IR_POINTER, cells), index, cell.size);
    emit_state_merge(e, cell.states, at, values, MERGE_OWNING);
    if (cell.has_flag)
        emit_store(e, at, &cell.used->field, (Operand){.value = ir_i64(e, 1)});
}

void emit_group_in_array(Emitter *e)
{
    Ir index = emit_group_index(e, e->spec->step->key_exprs);
    emit_merge_into_cell(e, index, emit_state_inputs(e, e->spec->step->states));
}

static Loop begin_sweep(Emitter *e, const char *name)
{
    ir_stage_function(e, name, IR_EXPORTED);
    Loop loop =
        ir_for(e, IR_FRAME(e, IR_I64, next_cell), IR_FRAME(e, IR_I64, end_cell), ir_i64(e, 1));
    Block current = ir_at(e, e->exit);
    ir_store(e, ir_get(e, loop.counter), e->frame, offsetof(KernelFrame, next_cell));
    ir_at(e, current);
    return loop;
}

static void end_sweep(Emitter *e, Loop loop)
{
    ir_end_for(e, loop);
    ir_stage_function_end(e);
}

static void emit_merge_cells(Emitter *e, const GroupCell *cell)
{
    Loop loop = begin_sweep(e, "merge");
    Ir into = ir_element(e, ir_parameter(e, 2), loop.index, cell->size);
    Ir from = ir_element(e, ir_parameter(e, 3), loop.index, cell->size);
    emit_state_merge(e, cell->states, into, emit_state_load(e, cell->states, from), MERGE_OWNING);
    if (cell->has_flag) {
        const Field *flag = &cell->used->field;
        Ir either =
            ir_op(e, LLVMOr, emit_load(e, into, flag).value, emit_load(e, from, flag).value);
        emit_store(e, into, flag, (Operand){.value = either});
    }
    end_sweep(e, loop);
}

static void emit_collect_cells(Emitter *e, const GroupCell *cell)
{
    const Step *step = e->spec->step;
    Loop loop = begin_sweep(e, "collect");
    Ir cursor = ir_parameter(e, 2), at = ir_element(e, ir_parameter(e, 3), loop.index, cell->size);
    ir_goto_if(e, ir_is_zero(e, emit_load(e, at, &cell->used->field).value), loop.next);
    emit_reserve(e, cursor, ir_i64(e, step->row_size));
    Ir row = emit_take_row(e, cursor, step->row_size);
    emit_keys_of_index(e, step->key_exprs,
                       ir_op(e, LLVMAdd, loop.index, IR_FRAME(e, IR_I64, first_cell)));
    ir_store(e, emit_hash(e, step->key_exprs), row, 0);
    for (int i = 0; i < step->keys.count; i++)
        emit_store(e, row, &step->keys.items[i]->field, emit_expr(e, step->key_exprs.items[i]));
    const StateValue *values = emit_state_load(e, cell->states, at);
    for (int s = 0; s < step->states.count; s++)
        for (int i = 0; i < step->states.items[s].count; i++)
            emit_store(e, row, &step->states.items[s].slots[i]->field, values[s].slots[i]);
    end_sweep(e, loop);
}

void emit_array_sweeps(Emitter *e)
{
    GroupCell cell = group_cell(e->arena, e->spec->step);
    emit_collect_cells(e, &cell);
    if (e->spec->grouping == GROUP_IN_ARRAY)
        emit_merge_cells(e, &cell);
}

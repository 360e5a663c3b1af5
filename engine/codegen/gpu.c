/* The GPU's loop driver, for a step that scans, filters and aggregates into few groups. Each block
 * keeps the groups in its shared memory, indexed by their keys, and works in three phases with a
 * barrier between:
 *
 *   clear  resets the groups
 *   scan   takes tiles in a grid-stride loop, a row for each thread, and merges with atomics
 *   flush  appends the groups that it met to the launch's rows, for the host's usual merge
 *
 * The same phases, compiled for the host, are what the emulated device runs. */
#include "engine/codegen/emitter.h"

enum { SCRATCH_BYTES = 256 };

/* What every phase gets as its third parameter. */
typedef struct {
    DeviceLaunch *launch;
    uint8_t *shared;
    int64_t block, thread, blocks, threads;
} DeviceThread;

#define THREAD(e, type, member)                                                                    \
    ir_load_early(e, (e)->type, LLVMGetParam((e)->function, 2), offsetof(DeviceThread, member))
#define LAUNCH(e, type, member)                                                                    \
    ir_load_early(e, (e)->type, THREAD(e, pointer, launch), offsetof(DeviceLaunch, member))

static void begin_phase(Emitter *e, const char *name)
{
    ir_function(e, name);
    LLVMSetLinkage(e->function, LLVMInternalLinkage);
}

static Loop for_each_thread(Emitter *e, Ir from, Ir to)
{
    return ir_for(e, ir_op(e, LLVMAdd, from, THREAD(e, i64, thread)), to, THREAD(e, i64, threads));
}

static Ir shared_row(Emitter *e, Ir group, Ir copy)
{
    Ir index = ir_op(e, LLVMAdd, ir_op(e, LLVMMul, group, LAUNCH(e, i64, copies)), copy);
    return ir_element(e, THREAD(e, pointer, shared), index, e->spec->step->row_size);
}

static void emit_clear(Emitter *e)
{
    begin_phase(e, "clear");
    Ir count = ir_op(e, LLVMMul, LAUNCH(e, i64, group_count), LAUNCH(e, i64, copies));
    Loop loop = for_each_thread(e, ir_i64(e, 0), count);
    Ir row = shared_row(e, ir_i64(e, 0), loop.index);
    ir_store(e, ir_i64(e, 0), row, 0);
    emit_state_reset(e, e->spec->step->states, row);
    ir_end_for(e, loop);
    ir_function_end(e);
}

static void emit_tile(Emitter *e)
{
    const Step *step = e->spec->step;
    begin_phase(e, "tile");
    Ir tile = LLVMGetParam(e->function, 3);
    e->columns = ir_load_early(e, e->pointer, tile, offsetof(DeviceTile, columns));
    Ir copy = ir_op(e, LLVMURem, THREAD(e, i64, thread), LAUNCH(e, i64, copies));
    Loop loop = for_each_thread(e, ir_load(e, e->i64, tile, offsetof(DeviceTile, begin)),
                                ir_load(e, e->i64, tile, offsetof(DeviceTile, end)));
    e->streams[0] = loop.index;
    ir_tuple(e);
    ARRAY_EACH (filter, e->spec->pipeline->operators)
        ir_goto_if(e, ir_not(e, emit_conditions(e, filter->conditions)), loop.next);
    Ir row = shared_row(e, emit_group_index(e, step->key_terms), copy);

    /* Threads that meet a new group together all write the same header and keys, and nothing reads
     * the keys before the barrier: so this needs no order. */
    Ir header = ir_load(e, e->i64, row, 0);
    LLVMSetVolatile(header, true);
    Branch is_new = ir_if_rarely(e, ir_is_zero(e, header));
    ir_store(e, emit_hash(e, step->key_terms), row, 0);
    ARRAY_EACH (key, e->spec->pipeline->assignments)
        emit_store(e, row, &key->slot->field, emit_term(e, key->term));
    ir_end_if(e, is_new);

    emit_state_merge(e, step->states, row, emit_state_inputs(e, step->states), MERGE_ATOMIC);
    ir_end_for(e, loop);
    ir_function_end(e);
}

static Ir call_phase(Emitter *e, const char *name, Ir frame, Ir arguments, Ir thread, Ir tile)
{
    return ir_call(e, name, e->i32, 4, (Ir[]){frame, arguments, thread, tile});
}

static void emit_scan(Emitter *e)
{
    begin_phase(e, "scan");
    Loop loop =
        ir_for(e, THREAD(e, i64, block), LAUNCH(e, i64, tile_count), THREAD(e, i64, blocks));
    Ir tile = ir_element(e, LAUNCH(e, pointer, tiles), loop.index, sizeof(DeviceTile));
    Ir status = call_phase(e, "tile", e->frame, e->arguments, LLVMGetParam(e->function, 2), tile);
    Branch stopped = ir_if_rarely(e, ir_not(e, ir_is_zero(e, status)));
    /* Any one status will do: the host runs the step again to learn the cause. */
    ir_store(e, ir_resize(e, status, 64), THREAD(e, pointer, launch),
             offsetof(DeviceLaunch, status));
    ir_goto(e, loop.after);
    ir_end_if(e, stopped);
    ir_end_for(e, loop);
    ir_function_end(e);
}

static void emit_flush(Emitter *e)
{
    const Step *step = e->spec->step;
    begin_phase(e, "flush");
    Loop groups = for_each_thread(e, ir_i64(e, 0), LAUNCH(e, i64, group_count));
    Ir first = ir_variable(e, LLVMConstNull(e->pointer));
    Loop copies = ir_for(e, ir_i64(e, 0), LAUNCH(e, i64, copies), ir_i64(e, 1));
    Ir row = shared_row(e, groups.index, copies.index), into = ir_get(e, first);
    ir_goto_if(e, ir_is_zero(e, ir_load(e, e->i64, row, 0)), copies.next);
    Branch is_first = ir_if(e, ir_is_zero(e, into));
    ir_store(e, row, first, 0);
    ir_goto(e, copies.next);
    ir_end_if(e, is_first);
    emit_state_merge(e, step->states, into, emit_state_load(e, step->states, row), MERGE_BORROWING);
    ir_end_for(e, copies);

    Ir merged = ir_get(e, first);
    ir_goto_if(e, ir_is_zero(e, merged), groups.next);
    Ir counter = ir_offset(e, THREAD(e, pointer, launch), offsetof(DeviceLaunch, row_count));
    Ir place = LLVMBuildAtomicRMW(e->builder, LLVMAtomicRMWBinOpAdd, counter, ir_i64(e, 1),
                                  LLVMAtomicOrderingMonotonic, false);
    Ir out = ir_element(e, LAUNCH(e, pointer, rows), place, step->row_size);
    for (int offset = 0; offset < step->row_size; offset += (int)sizeof(int64_t))
        ir_store(e, ir_load(e, e->i64, merged, offset), out, offset);
    ir_end_for(e, groups);
    ir_function_end(e);
}

/* Starts the outermost function, and returns the DeviceThread. `place` is in GridPlace's order. */
static Ir set_up_thread(Emitter *e, Ir launch, Ir shared, const Ir *place)
{
    Ir thread = ir_stack(e, sizeof(DeviceThread));
    ir_store(e, launch, thread, offsetof(DeviceThread, launch));
    ir_store(e, shared, thread, offsetof(DeviceThread, shared));
    for (size_t i = 0; i < 4; i++)
        ir_store(e, ir_resize(e, place[i], 64), thread,
                 (int64_t)(offsetof(DeviceThread, block) + i * sizeof(int64_t)));
    e->arguments = ir_load(e, e->pointer, launch, offsetof(DeviceLaunch, arguments));
    e->frame = ir_stack(e, sizeof(KernelFrame));
    ir_store(e, ir_stack(e, SCRATCH_BYTES), e->frame, offsetof(KernelFrame, context.scratch));
    ir_store(e, ir_i64(e, SCRATCH_BYTES), e->frame, offsetof(KernelFrame, context.scratch_size));
    return thread;
}

static void begin_entry(Emitter *e, int count, LLVMTypeRef *parameters)
{
    LLVMTypeRef type =
        LLVMFunctionType(LLVMVoidTypeInContext(e->context), parameters, (unsigned)count, false);
    e->function = LLVMAddFunction(e->module, "aggregate", type);
    e->prologue = ir_block(e, "entry");
    ir_at(e, e->prologue);
}

static const char *const PHASES[DEVICE_PHASES] = {"clear", "scan", "flush"};

static void emit_ptx_entry(Emitter *e)
{
    enum { SHARED_SPACE = 3 };
    static const char *const REGISTERS[] = {
        "llvm.nvvm.read.ptx.sreg.ctaid.x", "llvm.nvvm.read.ptx.sreg.tid.x",
        "llvm.nvvm.read.ptx.sreg.nctaid.x", "llvm.nvvm.read.ptx.sreg.ntid.x"};
    begin_entry(e, 1, &e->pointer);
    LLVMSetFunctionCallConv(e->function, LLVMPTXKernelCallConv);
    Ir shared =
        LLVMAddGlobalInAddressSpace(e->module, LLVMArrayType2(e->i8, 0), "groups", SHARED_SPACE);
    LLVMSetAlignment(shared, _Alignof(Datum));
    Ir place[4];
    for (int i = 0; i < 4; i++)
        place[i] = ir_call(e, REGISTERS[i], e->i32, 0, NULL);
    Ir thread = set_up_thread(e, LLVMGetParam(e->function, 0),
                              LLVMBuildAddrSpaceCast(e->builder, shared, e->pointer, ""), place);
    for (int phase = 0; phase < DEVICE_PHASES; phase++) {
        if (phase > 0)
            ir_call(e, "llvm.nvvm.barrier0", LLVMVoidTypeInContext(e->context), 0, NULL);
        call_phase(e, PHASES[phase], e->frame, e->arguments, thread, LLVMConstNull(e->pointer));
    }
}

static void emit_emulated_entry(Emitter *e)
{
    begin_entry(e, 4, (LLVMTypeRef[]){e->pointer, e->pointer, e->pointer, e->i32});
    Ir place[4];
    for (int i = 0; i < 4; i++)
        place[i] = ir_load(e, e->i32, LLVMGetParam(e->function, 2), i * (int64_t)sizeof(int32_t));
    Ir thread = set_up_thread(e, LLVMGetParam(e->function, 0), LLVMGetParam(e->function, 1), place);
    for (int phase = 0; phase < DEVICE_PHASES; phase++) {
        Branch asked = ir_if(
            e, ir_compare(e, LLVMIntEQ, LLVMGetParam(e->function, 3), ir_constant(e, 32, phase)));
        call_phase(e, PHASES[phase], e->frame, e->arguments, thread, LLVMConstNull(e->pointer));
        ir_end_if(e, asked);
    }
}

Exports emit_device_kernel(Emitter *e)
{
    emit_clear(e);
    emit_tile(e);
    emit_scan(e);
    emit_flush(e);
    (e->is_ptx ? emit_ptx_entry : emit_emulated_entry)(e);
    LLVMBuildRetVoid(e->builder);
    Exports exports = {0};
    ARRAY_PUSH(e->arena, exports, e->function);
    return exports;
}

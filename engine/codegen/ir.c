/* Shorthand for LLVM's builder: functions, control flow, memory and arguments. */
#include "engine/codegen/emitter.h"

#include <string.h>

void emitter_open(Emitter *e, Arena *arena, const KernelSpec *spec, bool is_ptx)
{
    LLVMContextRef context = LLVMContextCreate();
    int term_count = terms_count(spec->dag->terms);
    *e = (Emitter){.context = context,
                   .module = LLVMModuleCreateWithNameInContext("kernel", context),
                   .builder = LLVMCreateBuilderInContext(context),
                   .i1 = LLVMInt1TypeInContext(context),
                   .i8 = LLVMInt8TypeInContext(context),
                   .i32 = LLVMInt32TypeInContext(context),
                   .i64 = LLVMInt64TypeInContext(context),
                   .pointer = LLVMPointerTypeInContext(context, 0),
                   .real = LLVMDoubleTypeInContext(context),
                   .arena = arena,
                   .spec = spec,
                   .kernel = ARENA_NEW(arena, Kernel),
                   .is_ptx = is_ptx,
                   .lanes = 1,
                   .known = g_new0(Operand, term_count),
                   .trail = g_new(int, term_count)};
}

void emitter_close(Emitter *e)
{
    g_free(e->trail);
    g_free(e->known);
    LLVMDisposeBuilder(e->builder);
    LLVMDisposeModule(e->module);
    LLVMContextDispose(e->context);
}

void ir_add_attribute(const Emitter *e, Ir function, const char *name)
{
    unsigned kind = LLVMGetEnumAttributeKindForName(name, strlen(name));
    LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                            LLVMCreateEnumAttribute(e->context, kind, 0));
}

void ir_function(Emitter *e, const char *name)
{
    LLVMTypeRef parameters[] = {e->pointer, e->pointer, e->pointer, e->pointer};
    e->function = LLVMAddFunction(e->module, name, LLVMFunctionType(e->i32, parameters, 4, false));
    ir_add_attribute(e, e->function, "nounwind");
    e->frame = LLVMGetParam(e->function, 0);
    e->arguments = LLVMGetParam(e->function, 1);
    e->prologue = ir_block(e, "prologue");
    e->body = ir_block(e, "body");
    e->exit = ir_block(e, "exit");
    ir_at(e, e->prologue);
    e->status = ir_variable(e, LLVMConstInt(e->i32, KERNEL_OK, false));
    ir_at(e, e->body);
    ir_forget(e, 0);
}

void ir_function_end(Emitter *e)
{
    ir_goto(e, e->exit);
    ir_at(e, e->prologue);
    ir_goto(e, e->body);
    ir_at(e, e->exit);
    LLVMBuildRet(e->builder, ir_get(e, e->status));
}

void ir_stop(Emitter *e, KernelStatus status)
{
    ir_store(e, LLVMConstInt(e->i32, status, false), e->status, 0);
    ir_goto(e, e->exit);
}

void ir_tuple(Emitter *e)
{
    e->unemptied = ir_block(e, "tuple");
    ir_goto(e, e->unemptied);
    ir_at(e, e->unemptied);
}

Block ir_block(Emitter *e, const char *name)
{
    return LLVMAppendBasicBlockInContext(e->context, e->function, name);
}

Block ir_at(Emitter *e, Block block)
{
    Block current = LLVMGetInsertBlock(e->builder);
    LLVMPositionBuilderAtEnd(e->builder, block);
    return current;
}

void ir_grow_block(Emitter *e)
{
    enum { MAX_PIECES = 96 };
    if (++e->block_size % MAX_PIECES != 0)
        return;
    Block next = ir_block(e, "");
    ir_goto(e, next);
    ir_at(e, next);
}

void ir_goto(Emitter *e, Block block)
{
    if (!LLVMGetBasicBlockTerminator(LLVMGetInsertBlock(e->builder)))
        LLVMBuildBr(e->builder, block);
}

void ir_goto_if(Emitter *e, Ir condition, Block block)
{
    Block otherwise = ir_block(e, "");
    LLVMBuildCondBr(e->builder, condition, block, otherwise);
    ir_at(e, otherwise);
}

Branch ir_if(Emitter *e, Ir condition)
{
    Block then = ir_block(e, "then"), after = ir_block(e, "");
    LLVMBuildCondBr(e->builder, condition, then, after);
    return (Branch){ir_at(e, then), after, e->trail_length};
}

Branch ir_if_rarely(Emitter *e, Ir condition)
{
    Branch branch = ir_if(e, condition);
    LLVMMetadataRef weights[] = {
        LLVMMDStringInContext2(e->context, "branch_weights", strlen("branch_weights")),
        LLVMValueAsMetadata(LLVMConstInt(e->i32, 1, false)),
        LLVMValueAsMetadata(LLVMConstInt(e->i32, 1000, false))};
    LLVMSetMetadata(LLVMGetBasicBlockTerminator(branch.before),
                    LLVMGetMDKindIDInContext(e->context, "prof", strlen("prof")),
                    LLVMMetadataAsValue(e->context, LLVMMDNodeInContext2(e->context, weights, 3)));
    return branch;
}

void ir_end_if(Emitter *e, Branch branch)
{
    ir_goto(e, branch.after);
    ir_at(e, branch.after);
    ir_forget(e, branch.trail_length);
}

void ir_forget(Emitter *e, int trail_length)
{
    while (e->trail_length > trail_length)
        e->known[e->trail[--e->trail_length]] = (Operand){0};
}

Loop ir_for(Emitter *e, Ir from, Ir to, Ir step)
{
    Loop loop = {.counter = ir_variable(e, from),
                 .step = step,
                 .head = ir_block(e, "loop"),
                 .next = ir_block(e, "next"),
                 .after = ir_block(e, ""),
                 .trail_length = e->trail_length};
    ir_goto(e, loop.head);
    ir_at(e, loop.head);
    loop.index = ir_get(e, loop.counter);
    ir_goto_if(e, ir_compare(e, LLVMIntSGE, loop.index, to), loop.after);
    return loop;
}

void ir_end_for(Emitter *e, Loop loop)
{
    ir_goto(e, loop.next);
    ir_at(e, loop.next);
    ir_store(e, ir_op(e, LLVMAdd, loop.index, loop.step), loop.counter, 0);
    ir_goto(e, loop.head);
    ir_at(e, loop.after);
    ir_forget(e, loop.trail_length);
}

static Ir allocate(Emitter *e, LLVMTypeRef type)
{
    Block current = ir_at(e, e->prologue);
    Ir room = LLVMBuildAlloca(e->builder, type, "");
    ir_at(e, current);
    return room;
}

Ir ir_stack(Emitter *e, size_t size)
{
    Ir room = allocate(e, LLVMArrayType2(e->i8, size));
    LLVMSetAlignment(room, _Alignof(Datum));
    return room;
}

Ir ir_variable(Emitter *e, Ir initial)
{
    Ir variable = allocate(e, LLVMTypeOf(initial));
    ir_store(e, initial, variable, 0);
    return variable;
}

Ir ir_get(Emitter *e, Ir variable)
{
    return ir_load(e, LLVMGetAllocatedType(variable), variable, 0);
}

LLVMTypeRef ir_lanes_of(const Emitter *e, LLVMTypeRef scalar)
{
    return e->lanes > 1 ? LLVMVectorType(scalar, (unsigned)e->lanes) : scalar;
}

LLVMTypeRef ir_integer_type(const Emitter *e, int bits)
{
    return ir_lanes_of(e, LLVMIntTypeInContext(e->context, (unsigned)bits));
}

Ir ir_splat(Emitter *e, Ir scalar)
{
    if (e->lanes == 1)
        return scalar;
    Ir empty = LLVMGetPoison(ir_lanes_of(e, LLVMTypeOf(scalar)));
    Ir first = LLVMBuildInsertElement(e->builder, empty, scalar, ir_i64(e, 0), "");
    return LLVMBuildShuffleVector(e->builder, first, empty, LLVMConstNull(ir_integer_type(e, 32)),
                                  "");
}

Ir ir_constant(Emitter *e, int bits, Int128 value)
{
    uint64_t words[] = {(uint64_t)value, (uint64_t)(value >> 64)};
    LLVMTypeRef type = LLVMIntTypeInContext(e->context, (unsigned)bits);
    return ir_splat(e, LLVMConstIntOfArbitraryPrecision(type, 2, words));
}

Ir ir_real(Emitter *e, double value)
{
    return ir_splat(e, LLVMConstReal(e->real, value));
}

Ir ir_i64(Emitter *e, int64_t value)
{
    return LLVMConstInt(e->i64, (uint64_t)value, true);
}

static LLVMTypeRef scalar_of(LLVMTypeRef type)
{
    return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? LLVMGetElementType(type) : type;
}

int ir_bits(Ir integer)
{
    return (int)LLVMGetIntTypeWidth(scalar_of(LLVMTypeOf(integer)));
}

Ir ir_resize(Emitter *e, Ir integer, int bits)
{
    LLVMTypeRef type = LLVMIntTypeInContext(e->context, (unsigned)bits);
    if (LLVMGetTypeKind(LLVMTypeOf(integer)) == LLVMVectorTypeKind)
        type = ir_lanes_of(e, type);
    return LLVMBuildIntCast2(e->builder, integer, type, ir_bits(integer) > 1, "");
}

Ir ir_offset(Emitter *e, Ir pointer, int64_t bytes)
{
    return bytes ? ir_element(e, pointer, ir_i64(e, bytes), 1) : pointer;
}

Ir ir_element(Emitter *e, Ir pointer, Ir index, int64_t size)
{
    LLVMTypeRef element = size == 1 ? e->i8 : LLVMArrayType2(e->i8, (uint64_t)size);
    return LLVMBuildGEP2(e->builder, element, pointer, &index, 1, "");
}

/* Chunks and rows align each value to its size, but to no more than 8 bytes. */
static unsigned alignment_of(LLVMTypeRef type)
{
    type = scalar_of(type);
    if (LLVMGetTypeKind(type) != LLVMIntegerTypeKind)
        return 8;
    return CLAMP(LLVMGetIntTypeWidth(type) / 8, 1, 8);
}

Ir ir_load(Emitter *e, LLVMTypeRef type, Ir pointer, int64_t offset)
{
    Ir load = LLVMBuildLoad2(e->builder, type, ir_offset(e, pointer, offset), "");
    LLVMSetAlignment(load, alignment_of(type));
    return load;
}

void ir_store(Emitter *e, Ir value, Ir pointer, int64_t offset)
{
    LLVMSetAlignment(LLVMBuildStore(e->builder, value, ir_offset(e, pointer, offset)),
                     alignment_of(LLVMTypeOf(value)));
}

void ir_copy(Emitter *e, Ir to, Ir from, Ir size)
{
    LLVMBuildMemCpy(e->builder, to, 1, from, 1, size);
}

void ir_prefetch(Emitter *e, Ir pointer)
{
    enum { READ = 0, KEEP_CLOSE = 3, DATA = 1 };
    ir_call(e, "llvm.prefetch.p0", LLVMVoidTypeInContext(e->context), 4,
            (Ir[]){pointer, LLVMConstInt(e->i32, READ, false),
                   LLVMConstInt(e->i32, KEEP_CLOSE, false), LLVMConstInt(e->i32, DATA, false)});
}

Ir ir_load_early(Emitter *e, LLVMTypeRef type, Ir pointer, int64_t offset)
{
    Block current = ir_at(e, e->prologue);
    Ir value = ir_load(e, type, pointer, offset);
    ir_at(e, current);
    return value;
}

int64_t ir_add_argument(Emitter *e, uint64_t value, size_t size)
{
    ARRAY_PUSH(e->arena, e->kernel->arguments, value);
    ARRAY_PUSH(e->arena, e->kernel->argument_sizes, size);
    return (e->kernel->arguments.count - 1) * (int64_t)sizeof value;
}

Ir ir_integer_argument(Emitter *e, int64_t value)
{
    return ir_load_early(e, e->i64, e->arguments, ir_add_argument(e, (uint64_t)value, 0));
}

Ir ir_pointer_argument(Emitter *e, const void *pointer, size_t size)
{
    return ir_load_early(e, e->pointer, e->arguments, ir_add_argument(e, (uintptr_t)pointer, size));
}

Ir ir_op(Emitter *e, LLVMOpcode op, Ir a, Ir b)
{
    return LLVMBuildBinOp(e->builder, op, a, b, "");
}

Ir ir_compare(Emitter *e, LLVMIntPredicate predicate, Ir a, Ir b)
{
    return LLVMBuildICmp(e->builder, predicate, a, b, "");
}

Ir ir_is_zero(Emitter *e, Ir value)
{
    return LLVMBuildIsNull(e->builder, value, "");
}

Ir ir_not(Emitter *e, Ir bit)
{
    return LLVMBuildNot(e->builder, bit, "");
}

Ir ir_either(Emitter *e, Ir a, Ir b)
{
    if (a && b)
        return ir_op(e, LLVMOr, a, b);
    return a ? a : b;
}

Ir ir_unless(Emitter *e, Ir bit, Ir excuse)
{
    return bit && excuse ? ir_op(e, LLVMAnd, bit, ir_not(e, excuse)) : bit;
}

Ir ir_select(Emitter *e, Ir condition, Ir then, Ir otherwise)
{
    return condition ? LLVMBuildSelect(e->builder, condition, then, otherwise, "") : otherwise;
}

Ir ir_to_pointer(Emitter *e, Ir integer)
{
    return LLVMBuildIntToPtr(e->builder, integer, e->pointer, "");
}

Ir ir_from_pointer(Emitter *e, Ir pointer)
{
    return LLVMBuildPtrToInt(e->builder, pointer, e->i64, "");
}

Ir ir_call(Emitter *e, const char *name, LLVMTypeRef result, int count, Ir *args)
{
    LLVMTypeRef *types = ARENA_ARRAY(e->arena, LLVMTypeRef, count);
    for (int i = 0; i < count; i++)
        types[i] = LLVMTypeOf(args[i]);
    LLVMTypeRef type = LLVMFunctionType(result, types, (unsigned)count, false);
    Ir function = LLVMGetNamedFunction(e->module, name);
    if (!function)
        function = LLVMAddFunction(e->module, name, type);
    return LLVMBuildCall2(e->builder, type, function, args, (unsigned)count, "");
}

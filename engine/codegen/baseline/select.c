/* Instruction selection: lowers each Instruction in turn, in the order in which they were added, so
 * that its arguments come before it. Variables become registers. */
#include "engine/codegen/baseline/select.h"

#include "engine/codegen/jit/backend.h"

#include <string.h>

enum { MAX_OBJECT_BYTES = 256 << 10 }; /* on the stack, in all */

typedef struct {
    Machine *m;
    Selected *values;      /* by instruction number */
    MachineBlock **blocks; /* likewise */
} Selector;

static int bits_of(IrType type)
{
    return type == IR_REAL || type == IR_POINTER ? 64 : (int)type;
}

static bool is_known_type(IrType type)
{
    int bits = bits_of(type & ~(IR_VECTOR | IR_FLAGGED));
    return bits <= 1 || (bits >= 8 && bits <= 128 && (bits & (bits - 1)) == 0);
}

static Selected one(Reg reg)
{
    return (Selected){.low = reg};
}

Condition condition_of(LLVMIntPredicate predicate)
{
    static const Condition CONDITIONS[] = {
        [LLVMIntEQ] = IF_EQUAL,        [LLVMIntNE] = IF_NOT_EQUAL, [LLVMIntUGT] = IF_ABOVE,
        [LLVMIntUGE] = IF_NOT_BELOW,   [LLVMIntULT] = IF_BELOW,    [LLVMIntULE] = IF_NOT_ABOVE,
        [LLVMIntSGT] = IF_GREATER,     [LLVMIntSGE] = IF_NOT_LESS, [LLVMIntSLT] = IF_LESS,
        [LLVMIntSLE] = IF_NOT_GREATER,
    };
    return CONDITIONS[predicate];
}

RealCondition real_condition_of(Machine *m, LLVMRealPredicate predicate, Reg *a, Reg *b)
{
    if (predicate == LLVMRealOGT || predicate == LLVMRealOGE) {
        Reg first = *a;
        *a = *b;
        *b = first;
    }
    switch (predicate) {
    case LLVMRealOEQ:
        return REAL_EQUAL;
    case LLVMRealUNE:
        return REAL_NOT_EQUAL;
    case LLVMRealOLT:
    case LLVMRealOGT:
        return REAL_LESS;
    case LLVMRealOLE:
    case LLVMRealOGE:
        return REAL_LESS_EQUAL;
    default:
        m->declined |= predicate != LLVMRealUNO;
        return REAL_UNORDERED;
    }
}

static Selected select_constant(Machine *m, IrType type, Int128 bits)
{
    Reg low = m_constant(m, (int64_t)bits);
    if (type == IR_I128)
        return (Selected){low, m_constant(m, (int64_t)(bits >> 64)), 0};
    return one(m_narrow(m, low, bits_of(type)));
}

static Selected new_variable(Machine *m, IrType type)
{
    Selected variable = {m_register(m, type == IR_REAL), type == IR_I128 ? m_register(m, false) : 0,
                         0};
    for (Reg reg = variable.low; reg < m->registers.count; reg++)
        m->registers.items[reg].is_variable = true;
    m->declined |= (type & (IR_VECTOR | IR_FLAGGED)) != 0;
    return variable;
}

static Reg copy(Machine *m, bool is_real, Reg from)
{
    return m_compute(m, is_real, (MachineInstruction){M_MOVE, .args = {from}});
}

/* Aligned loads and stores are atomic, so relaxed atomics need nothing more. */
static Selected select_load(Machine *m, const Instruction *load, Selected from)
{
    if (load->args[0]->op == OP_VARIABLE)
        return (Selected){copy(m, load->type == IR_REAL, from.low),
                          from.high ? copy(m, false, from.high) : 0, 0};
    return (Selected){m_load(m, load->type, from.low, 0),
                      load->type == IR_I128 ? m_load(m, IR_I64, from.low, 8) : 0, 0};
}

static void select_store(Machine *m, const Instruction *store, Selected value, Selected to)
{
    if (store->args[1]->op == OP_VARIABLE) {
        m_add(m, (MachineInstruction){M_MOVE, .args = {value.low}, .result = to.low});
        if (to.high)
            m_add(m, (MachineInstruction){M_MOVE, .args = {value.high}, .result = to.high});
        return;
    }
    m_store(m, bits_of(store->args[0]->type), value.low, to.low, 0);
    if (value.high)
        m_store(m, 64, value.high, to.low, 8);
}

static Reg select_shift(Machine *m, Shift shift, Reg value, Reg count)
{
    int64_t constant;
    return m_is_constant(m, count, &constant) ? m_shift(m, shift, value, (int)(constant & 63))
                                              : M_INTEGER(m, M_SHIFT, shift, value, count);
}

static Reg select_real(Machine *m, RealOperation operation, Reg a, Reg b)
{
    return m_compute(m, true, (MachineInstruction){M_REAL, operation, .args = {a, b}});
}

static Reg select_binary(Machine *m, LLVMOpcode op, int bits, Reg a, Reg b)
{
    if (bits == 1 && op != LLVMAnd && op != LLVMOr && op != LLVMXor)
        return m_decline(m);
    switch (op) {
    case LLVMAnd:
        return m_arithmetic(m, DO_AND, a, b);
    case LLVMOr:
        return m_arithmetic(m, DO_OR, a, b);
    case LLVMXor:
        return m_arithmetic(m, DO_XOR, a, b);
    case LLVMAdd:
        return m_narrow(m, m_arithmetic(m, DO_ADD, a, b), bits);
    case LLVMSub:
        return m_narrow(m, m_arithmetic(m, DO_SUBTRACT, a, b), bits);
    case LLVMMul:
        return m_narrow(m, m_multiply(m, a, b), bits);
    case LLVMShl:
        return m_narrow(m, select_shift(m, SHIFT_LEFT, a, b), bits);
    case LLVMLShr:
        return m_narrow(m, select_shift(m, SHIFT_RIGHT, m_zero_extend(m, a, bits), b), bits);
    case LLVMAShr:
        return select_shift(m, SHIFT_SIGNED, a, b);
    case LLVMSDiv:
    case LLVMSRem:
        return m_narrow(m, M_INTEGER(m, op == LLVMSDiv ? M_DIVIDE : M_REMAINDER, bits, a, b), bits);
    case LLVMFAdd:
        return select_real(m, REAL_ADD, a, b);
    case LLVMFSub:
        return select_real(m, REAL_SUBTRACT, a, b);
    case LLVMFMul:
        return select_real(m, REAL_MULTIPLY, a, b);
    case LLVMFDiv:
        return select_real(m, REAL_DIVIDE, a, b);
    default:
        return m_decline(m);
    }
}

static Selected select_cast(Machine *m, const Instruction *cast, Selected value)
{
    int from = bits_of(cast->args[0]->type), to = bits_of(cast->type);
    Reg low = value.low;
    switch ((LLVMOpcode)cast->detail) {
    case LLVMTrunc:
        return one(m_narrow(m, low, to));
    case LLVMZExt:
        return (Selected){m_zero_extend(m, low, from), to > 64 ? m_constant(m, 0) : 0, 0};
    case LLVMSExt:
        if (from == 1)
            low = m_arithmetic(m, DO_SUBTRACT, m_constant(m, 0), low);
        return (Selected){low, to > 64 ? m_shift(m, SHIFT_SIGNED, low, 63) : 0, 0};
    case LLVMIntToPtr:
    case LLVMPtrToInt:
        return one(from == to ? low : m_decline(m));
    case LLVMBitCast:
        return one(copy(m, cast->type == IR_REAL, low));
    case LLVMSIToFP:
        if (from == 1)
            return one(m_decline(m));
        return one(from > 64 ? wide_to_real(m, value)
                             : m_compute(m, true, (MachineInstruction){M_TO_REAL, .args = {low}}));
    default:
        return one(m_decline(m));
    }
}

/* Sign extension keeps the unsigned order too. A bit, which is not extended, has only that. */
static Reg select_compare(Machine *m, const Instruction *compare, Selected a, Selected b)
{
    Condition condition = condition_of((LLVMIntPredicate)compare->detail);
    if (compare->args[0]->type == IR_BIT && condition >= IF_LESS)
        return m_decline(m);
    return a.high ? wide_compare(m, condition, a, b) : m_compare(m, condition, a.low, b.low);
}

static Reg select_compare_reals(Machine *m, LLVMRealPredicate predicate, Reg a, Reg b)
{
    RealCondition condition = real_condition_of(m, predicate, &a, &b);
    return M_INTEGER(m, M_COMPARE_REAL, condition, a, b);
}

static Selected select_intrinsic(Machine *m, const char *name, const Selected *args)
{
    static const struct {
        const char *name;
        LLVMOpcode op;
    } CHECKED[] = {{"llvm.sadd.with.overflow.i128", LLVMAdd},
                   {"llvm.ssub.with.overflow.i128", LLVMSub},
                   {"llvm.smul.with.overflow.i128", LLVMMul}};
    Reg first = args[0].low;
    if (strcmp(name, "llvm.prefetch.p0") == 0) {
        m_add(m, m_access(m, M_PREFETCH, first, 0));
        return (Selected){0};
    }
    if (strcmp(name, "llvm.cttz.i64") == 0)
        return one(M_INTEGER(m, M_TRAILING_ZEROES, 0, first));
    if (strcmp(name, "llvm.ctpop.i32") == 0)
        return one(M_INTEGER(m, M_COUNT_ONES, 0, m_zero_extend(m, first, 32)));
    if (strcmp(name, "llvm.ctpop.i64") == 0)
        return one(M_INTEGER(m, M_COUNT_ONES, 0, first));
    if (strcmp(name, "llvm.fabs.f64") == 0)
        return one(copy(m, true,
                        m_arithmetic(m, DO_AND, copy(m, false, first), m_constant(m, INT64_MAX))));
    for (size_t i = 0; i < G_N_ELEMENTS(CHECKED); i++)
        if (strcmp(name, CHECKED[i].name) == 0)
            return wide_checked(m, CHECKED[i].op, args[0], args[1]);
    return one(m_decline(m));
}

static bool is_passed_in_one_register(IrType type)
{
    return type == IR_POINTER || type <= IR_I64;
}

static Selected select_call(Machine *m, const Instruction *call, const Selected *args)
{
    const void *address = call->name ? backend_symbol(call->name) : NULL;
    if (call->name && !address)
        return select_intrinsic(m, call->name, args);
    int count = call->arg_count - !call->name;
    if (count > MAX_CALL_ARGS || !is_passed_in_one_register(call->type))
        return one(m_decline(m));
    MachineInstruction machine = {
        M_CALL, .args = {address ? m_constant(m, (intptr_t)address) : args[count].low}};
    for (int i = 0; i < count; i++) {
        m->declined |= !is_passed_in_one_register(call->args[i]->type);
        machine.args[i + 1] = args[i].low;
    }
    Reg result = m_compute(m, false, machine);
    return one(call->type == IR_VOID ? 0 : m_narrow(m, result, bits_of(call->type)));
}

static void jump(Machine *m, MachineBlock *target)
{
    m->block->successors[0] = target;
    m_add(m, (MachineInstruction){.op = M_JUMP});
}

static void select_branch(const Selector *s, const Instruction *branch, Reg bit)
{
    Machine *m = s->m;
    int64_t holds;
    if (m_is_constant(m, bit, &holds)) {
        jump(m, s->blocks[branch->args[holds ? 1 : 2]->number]);
        return;
    }
    for (int i = 0; i < 2; i++)
        m->block->successors[i] = s->blocks[branch->args[i + 1]->number];
    m->block->rarely_holds = branch->detail;
    m_add(m, m_test(m, M_BRANCH, bit));
}

static Selected select_value(Machine *m, const Instruction *instruction, const Selected *args)
{
    IrType type = instruction->type;
    int detail = (int)instruction->detail;
    switch (instruction->op) {
    case OP_CONSTANT:
        return select_constant(m, type, instruction->detail);
    case OP_STACK:
        return one(m_stack(m, detail));
    case OP_VARIABLE:
        return new_variable(m, (IrType)detail);
    case OP_ELEMENT:
        return one(m_element(m, args[0].low, args[1].low, detail));
    case OP_LOAD:
        return select_load(m, instruction, args[0]);
    case OP_BINARY:
        return type == IR_I128 ? wide_binary(m, (LLVMOpcode)detail, args[0], args[1])
                               : one(select_binary(m, (LLVMOpcode)detail, bits_of(type),
                                                   args[0].low, args[1].low));
    case OP_CAST:
        return select_cast(m, instruction, args[0]);
    case OP_COMPARE:
        return one(select_compare(m, instruction, args[0], args[1]));
    case OP_COMPARE_REAL:
        return one(select_compare_reals(m, (LLVMRealPredicate)detail, args[0].low, args[1].low));
    case OP_SELECT:
        return (Selected){
            m_select(m, type == IR_REAL, args[0].low, args[1].low, args[2].low),
            type == IR_I128 ? m_select(m, false, args[0].low, args[1].high, args[2].high) : 0, 0};
    case OP_PART:
        return detail ? one(args[0].flag) : args[0];
    case OP_CALL:
        return select_call(m, instruction, args);
    default:
        return one(m_decline(m));
    }
}

/* A variable has no address, and can only be loaded and stored whole. */
static bool misuses_variable(const Instruction *instruction, int arg)
{
    const Instruction *variable = instruction->args[arg];
    if (variable->op != OP_VARIABLE)
        return false;
    if (instruction->op == OP_LOAD)
        return instruction->type != variable->detail;
    return instruction->op != OP_STORE || arg != 1 ||
           instruction->args[0]->type != variable->detail;
}

static void select_one(const Selector *s, const Instruction *instruction)
{
    Machine *m = s->m;
    Selected args[MAX_INSTRUCTION_ARGS] = {0}, *value = &s->values[instruction->number];
    bool has_vector = instruction->type & IR_VECTOR;
    for (int i = 0; i < instruction->arg_count; i++) {
        args[i] = s->values[instruction->args[i]->number];
        has_vector |= (instruction->args[i]->type & IR_VECTOR) != 0;
        m->declined |= misuses_variable(instruction, i);
    }
    if (m->declined || !is_known_type(instruction->type))
        m_decline(m);
    else if (has_vector)
        value->low = select_lanes(m, instruction, args);
    else if (instruction->op == OP_STORE)
        select_store(m, instruction, args[0], args[1]);
    else if (instruction->op == OP_COPY)
        M_CALL_TO(m, memcpy, args[0].low, args[1].low, args[2].low);
    else if (instruction->op == OP_GOTO)
        jump(m, s->blocks[instruction->args[0]->number]);
    else if (instruction->op == OP_BRANCH)
        select_branch(s, instruction, args[0].low);
    else if (instruction->op == OP_RETURN)
        m_add(m, (MachineInstruction){M_RETURN, .args = {args[0].low}});
    else
        *value = select_value(m, instruction, args);
}

/* The parameters come first in the function, and then its entry block. */
static void select_parameters(const Selector *s, const IrFunction *func)
{
    Machine *m = s->m;
    m->block = m->entry = s->blocks[func->parameter_count] = ARENA_NEW(m->arena, MachineBlock);
    m->block_count = 1;
    m->parameter_count = func->parameter_count;
    m->declined = func->parameter_count > MAX_CALL_ARGS || !is_passed_in_one_register(func->result);
    for (int i = 0; i < func->parameter_count; i++) {
        IrType type = func->instructions.items[i]->type;
        m->declined |= !is_passed_in_one_register(type);
        s->values[i].low = m_load(m, type, m_stack(m, sizeof(uint64_t)), 0);
    }
}

bool select_instructions(Machine *m, const IrFunction *func)
{
    int count = func->instructions.count;
    Selector s = {m, ARENA_ARRAY(m->arena, Selected, count),
                  ARENA_ARRAY(m->arena, MachineBlock *, count)};
    m_register(m, false); /* number 0 */
    select_parameters(&s, func);
    for (int i = func->parameter_count + 1; i < count && !m->declined; i++) {
        const Instruction *instruction = func->instructions.items[i];
        if (instruction->op == OP_BLOCK) {
            s.blocks[i] = ARENA_NEW(m->arena, MachineBlock);
            m->block_count++;
        } else {
            m->block = s.blocks[instruction->block->number];
            select_one(&s, instruction);
        }
    }
    return !m->declined && m->frame_size <= MAX_OBJECT_BYTES;
}

/* Vectors. Each operation is a call to a function of lanes_simd.c, which goes over all the lanes in
 * memory, as in a vectorised interpreter. A loaded vector is not copied, since kernels load vectors
 * only from chunks, which never change. */
#include "engine/codegen/baseline/select.h"

#include "engine/codegen/baseline/lanes_simd.h"
#include "engine/runtime/kernel.h"

static const LaneFunctions *functions(void)
{
    return SIMD_AT(simd_best_level(), lane_functions)();
}

static int lane_bits(IrType type)
{
    return type & IR_REAL ? 64 : (int)(type & ~IR_VECTOR);
}

static int width_index(int bits)
{
    return __builtin_ctz((unsigned)bits / 8);
}

static const IntegerLaneFunctions *for_width(int bits)
{
    return &functions()->integers[width_index(bits)];
}

/* Calls `function` to fill a new vector. */
static Reg compute(Machine *m, const void *function, int bits, Reg a, Reg b)
{
    Reg out = m_stack(m, VECTOR_LANES * bits / 8);
    M_CALL_TO(m, function, out, a, b);
    return out;
}

/* A constant's vector is filled once, on entry. */
static Reg splat(Machine *m, int bits, Reg scalar)
{
    if (bits == 1)
        return m_arithmetic(m, DO_SUBTRACT, m_constant(m, 0), scalar);
    MachineBlock *current = m->block;
    int64_t constant;
    if (m_is_constant(m, scalar, &constant))
        m->block = m->entry;
    Reg vector = compute(m, for_width(bits)->fill, bits, scalar, 0);
    m->block = current;
    return vector;
}

static Reg combine_masks(Machine *m, LLVMOpcode op, Reg a, Reg b)
{
    if (op != LLVMAnd && op != LLVMOr && op != LLVMXor)
        return m_decline(m);
    return m_arithmetic(m, op == LLVMAnd ? DO_AND : op == LLVMOr ? DO_OR : DO_XOR, a, b);
}

static Reg binary(Machine *m, LLVMOpcode op, int bits, Reg a, Reg b)
{
    const void *function = op == LLVMAdd    ? for_width(bits)->add
                           : op == LLVMSub  ? for_width(bits)->subtract
                           : op == LLVMMul  ? for_width(bits)->multiply
                           : op == LLVMAnd  ? for_width(bits)->bitwise_and
                           : op == LLVMAShr ? for_width(bits)->shift_right
                           : op == LLVMFAdd ? functions()->add_reals
                           : op == LLVMFSub ? functions()->subtract_reals
                           : op == LLVMFMul ? functions()->multiply_reals
                                            : NULL;
    return function ? compute(m, function, bits, a, b) : m_decline(m);
}

static Reg compare(Machine *m, Condition condition, int bits, Reg a, Reg b)
{
    switch (condition) {
    case IF_EQUAL:
        return M_CALL_TO(m, for_width(bits)->equal, a, b);
    case IF_GREATER:
        return M_CALL_TO(m, for_width(bits)->greater, a, b);
    case IF_LESS:
        return M_CALL_TO(m, for_width(bits)->greater, b, a);
    case IF_NOT_EQUAL:
    case IF_NOT_GREATER:
    case IF_NOT_LESS:
        return m_arithmetic(m, DO_XOR, compare(m, condition_negated(condition), bits, a, b),
                            m_constant(m, -1));
    default:
        return m_decline(m);
    }
}

static Reg compare_reals(Machine *m, LLVMRealPredicate predicate, Reg a, Reg b)
{
    RealCondition condition = real_condition_of(m, predicate, &a, &b);
    return M_CALL_TO(m, functions()->compare_reals[condition], a, b);
}

static Reg resize(Machine *m, int from, int to, Reg vector)
{
    if (to == 1) {
        Reg ones = splat(m, from, m_constant(m, 1));
        return compare(m, IF_EQUAL, from, binary(m, LLVMAnd, from, vector, ones), ones);
    }
    return from == to ? vector
                      : compute(m, for_width(from)->resize[width_index(to)], to, vector, 0);
}

static Reg cast(Machine *m, LLVMOpcode op, int from, IrType type, Reg vector)
{
    if (op == LLVMBitCast && (from == 1 ? type == IR_I64 : type == (IR_BIT | IR_VECTOR)))
        return vector;
    if (from == 1 && op == LLVMZExt)
        return resize(m, 8, lane_bits(type), compute(m, functions()->spread_mask, 8, vector, 0));
    if (from > 1 && (op == LLVMSExt || op == LLVMTrunc))
        return resize(m, from, lane_bits(type), vector);
    return m_decline(m);
}

static Reg blend(Machine *m, int bits, Reg mask, Reg then, Reg otherwise)
{
    if (bits == 1)
        return m_arithmetic(
            m, DO_XOR, otherwise,
            m_arithmetic(m, DO_AND, mask, m_arithmetic(m, DO_XOR, then, otherwise)));
    Reg out = m_stack(m, VECTOR_LANES * bits / 8);
    M_CALL_TO(m, for_width(bits)->blend, out, mask, then, otherwise);
    return out;
}

/* LLVM's masked reductions, of whole vectors. */
static Reg reduce(Machine *m, const char *name, int bits, const Selected *args)
{
    const void *function = !name || bits < 8                                ? NULL
                           : g_str_has_prefix(name, "llvm.vp.reduce.add.")  ? for_width(bits)->sum
                           : g_str_has_prefix(name, "llvm.vp.reduce.smin.") ? for_width(bits)->least
                           : g_str_has_prefix(name, "llvm.vp.reduce.smax.")
                               ? for_width(bits)->greatest
                               : NULL;
    return function
               ? m_narrow(m, M_CALL_TO(m, function, args[0].low, args[1].low, args[2].low), bits)
               : m_decline(m);
}

Reg select_lanes(Machine *m, const Instruction *instruction, const Selected *args)
{
    Reg a = args[0].low, b = args[1].low;
    int bits = lane_bits(instruction->type), detail = (int)instruction->detail;
    int from = lane_bits(instruction->args[0]->type);
    if (bits > 64)
        return m_decline(m);
    switch (instruction->op) {
    case OP_LOAD:
        return bits > 1 ? a : m_decline(m);
    case OP_SPLAT:
        return splat(m, bits, a);
    case OP_BINARY:
        return bits == 1 ? combine_masks(m, (LLVMOpcode)detail, a, b)
                         : binary(m, (LLVMOpcode)detail, bits, a, b);
    case OP_COMPARE:
        return from > 1 ? compare(m, condition_of((LLVMIntPredicate)detail), from, a, b)
                        : m_decline(m);
    case OP_COMPARE_REAL:
        return compare_reals(m, (LLVMRealPredicate)detail, a, b);
    case OP_CAST:
        return cast(m, (LLVMOpcode)detail, from, instruction->type, a);
    case OP_SELECT:
        return instruction->args[0]->type & IR_VECTOR ? blend(m, bits, a, b, args[2].low)
                                                      : m_decline(m);
    case OP_CALL:
        return reduce(m, instruction->name, bits, args);
    default:
        return m_decline(m);
    }
}

/* What the files of instruction selection share. */
#pragma once

#include "engine/codegen/baseline/machine.h"

#include <llvm-c/Core.h> /* for the names of operators */

/* The value of an Instruction. A vector of bits is a mask, and any other vector the address of its
 * lanes. */
typedef struct {
    Reg low;
    Reg high; /* of a 128-bit integer */
    Reg flag; /* of an IR_FLAGGED */
} Selected;

/* fold.c: builds instructions, in the current block. */

Reg m_register(Machine *m, bool is_real);
Reg m_constant(Machine *m, int64_t value);
bool m_is_constant(const Machine *m, Reg reg, int64_t *value);
/* The instruction that alone defines `reg`, if it is an `op`; else NULL. */
const MachineInstruction *m_defined_by(const Machine *m, Reg reg, MachineOp op);
/* Gives up on the function. Returns a register, so that the caller can go on. */
Reg m_decline(Machine *m);

/* Adds the instruction as it is. */
void m_add(Machine *m, MachineInstruction instruction);
/* Adds it with a new result. */
Reg m_compute(Machine *m, bool is_real, MachineInstruction instruction);
#define M_INTEGER(m, op, detail, ...)                                                              \
    m_compute(m, false, (MachineInstruction){op, detail, .args = {__VA_ARGS__}})

Reg m_arithmetic(Machine *m, Arithmetic op, Reg a, Reg b);
Reg m_multiply(Machine *m, Reg a, Reg b);
Reg m_shift(Machine *m, Shift shift, Reg value, int count);
/* The lowest `bits` of `value`, as a register holds an integer of that width. */
Reg m_narrow(Machine *m, Reg value, int bits);
Reg m_zero_extend(Machine *m, Reg value, int bits);
Reg m_compare(Machine *m, Condition condition, Reg a, Reg b);
/* An `op` whose test is whether `bit` is set. */
MachineInstruction m_test(Machine *m, MachineOp op, Reg bit);
Reg m_select(Machine *m, bool is_real, Reg bit, Reg then, Reg otherwise);

/* The address of `size` new bytes in the frame. */
Reg m_stack(Machine *m, int size);
Reg m_element(Machine *m, Reg pointer, Reg index, int64_t size);
/* An `op` whose address is `offset` bytes after `pointer`. */
MachineInstruction m_access(Machine *m, MachineOp op, Reg pointer, int offset);
Reg m_load(Machine *m, IrType type, Reg pointer, int offset);
void m_store(Machine *m, int bits, Reg value, Reg pointer, int offset);
#define M_CALL_TO(m, function, ...)                                                                \
    M_INTEGER(m, M_CALL, 0, m_constant(m, (intptr_t)(function)), __VA_ARGS__)

/* select.c */

Condition condition_of(LLVMIntPredicate predicate);
/* Swaps `*a` and `*b` if there is only the mirrored condition. */
RealCondition real_condition_of(Machine *m, LLVMRealPredicate predicate, Reg *a, Reg *b);

/* wide.c: 128-bit integers, as pairs of registers. */

Selected wide_binary(Machine *m, LLVMOpcode op, Selected a, Selected b);
/* Also gives a flag, for signed overflow. */
Selected wide_checked(Machine *m, LLVMOpcode op, Selected a, Selected b);
Reg wide_compare(Machine *m, Condition condition, Selected a, Selected b);
Reg wide_to_real(Machine *m, Selected integer);

/* lanes.c: any instruction that takes or gives a vector. */

Reg select_lanes(Machine *m, const Instruction *instruction, const Selected *args);

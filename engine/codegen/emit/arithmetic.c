/* Emits arithmetic. An exact operation is done in a width that holds every result that its
 * arguments' ranges allow. It is checked for overflow only if such a result can lie outside its
 * type. */
#include "engine/codegen/emit/emitter.h"

#include "engine/types/print.h"

#include <math.h>

static void fail_on_overflow(Emitter *e, const PhysicalExpr *pexpr, Ir overflows, Ir null)
{
    const char *cause = arena_printf(e->kernel_arena, "%s overflow: the result is out of range",
                                     type_name(pexpr->ptype.type));
    emit_fail_if(e, ir_unless(e, overflows, null), pexpr->place, cause);
}

Ir emit_is_infinite(Emitter *e, Ir real)
{
    Ir size = ir_call(e, "llvm.fabs.f64", IR_REAL, 1, &real);
    return ir_compare_reals(e, LLVMRealOEQ, size, ir_real(e, INFINITY));
}

/* An infinite operand gives an infinite result, or none at all. A NaN is an error, since it would
 * be stored as NULL. So is an infinity that comes from finite operands. */
static void check_real(Emitter *e, const PhysicalExpr *pexpr, const Ir operands[2], Ir result,
                       Ir null)
{
    Ir excused = null;
    for (int i = 0; i < 2; i++) {
        if (real_may_be_infinite(pexpr->args.items[i]->real))
            excused = ir_either(e, excused, emit_is_infinite(e, operands[i]));
    }
    fail_on_overflow(e, pexpr, emit_is_infinite(e, result), excused);
    if (excused != null)
        emit_fail_if(e, ir_unless(e, ir_compare_reals(e, LLVMRealUNO, result, result), null),
                     pexpr->place,
                     "the result is undefined, as infinity minus infinity is, or out of range");
}

static Ir emit_real(Emitter *e, const PhysicalExpr *pexpr, Ir a, Ir b, Ir null)
{
    static const LLVMOpcode OPS[] = {[PEXPR_ADD] = LLVMFAdd,
                                     [PEXPR_SUBTRACT] = LLVMFSub,
                                     [PEXPR_MULTIPLY] = LLVMFMul,
                                     [PEXPR_DIVIDE] = LLVMFDiv};
    if (pexpr->kind == PEXPR_DIVIDE && pexpr->overflow.checked) {
        Ir by_zero = ir_compare_reals(e, LLVMRealOEQ, b, ir_real(e, 0));
        emit_fail_if(e, ir_unless(e, by_zero, null), pexpr->place, "division by zero");
    }
    Ir result = ir_op(e, OPS[pexpr->kind], a, b);
    if (pexpr->overflow.checked)
        check_real(e, pexpr, (Ir[]){a, b}, result, null);
    return result;
}

/* A width's lowest integer is reserved for NULL, so only the arbitrary bits of a NULL operand could
 * make the division trap. The divisor is replaced by 1 for those rows, unless it is always
 * positive. */
static Ir emit_division(Emitter *e, const PhysicalExpr *pexpr, Ir a, Ir b, Ir null)
{
    Range dividend = pexpr->args.items[0]->ptype.range, divisor = pexpr->args.items[1]->ptype.range;
    int bits = ir_bits(a);
    if (divisor.min <= 0 && divisor.max >= 0)
        emit_fail_if(e, ir_unless(e, ir_is_zero(e, b), null), pexpr->place, "division by zero");
    if (divisor.min <= 0 || pexpr->args.items[1]->ptype.nullable)
        b = ir_select(e, null, ir_constant(e, bits, 1), b);
    int narrow = ptype_width(dividend) <= 4 && ptype_width(divisor) <= 4 ? 32 : bits;
    Ir result = ir_op(e, pexpr->kind == PEXPR_DIVIDE ? LLVMSDiv : LLVMSRem, ir_resize(e, a, narrow),
                      ir_resize(e, b, narrow));
    return ir_resize(e, result, bits);
}

static Ir emit_exact(Emitter *e, const PhysicalExpr *pexpr, Ir a, Ir b, Ir null)
{
    static const struct {
        LLVMOpcode op;
        const char *checking;
    } OPS[] = {[PEXPR_ADD] = {LLVMAdd, "llvm.sadd.with.overflow.i128"},
               [PEXPR_SUBTRACT] = {LLVMSub, "llvm.ssub.with.overflow.i128"},
               [PEXPR_MULTIPLY] = {LLVMMul, "llvm.smul.with.overflow.i128"}};
    int bits = emit_bits(e, pexpr->overflow.unchecked);
    ARRAY_EACH (arg, pexpr->args)
        bits = MAX(bits, emit_bits(e, (*arg)->ptype.range));
    a = ir_resize(e, a, bits);
    b = ir_resize(e, b, bits);
    Ir result, overflows = NULL;
    if (pexpr->kind == PEXPR_DIVIDE || pexpr->kind == PEXPR_REMAINDER) {
        result = emit_division(e, pexpr, a, b, null);
    } else if (pexpr->overflow.wraps) {
        Ir both = ir_call(e, OPS[pexpr->kind].checking, a->type | IR_FLAGGED, 2, (Ir[]){a, b});
        result = ir_unflagged(e, both);
        overflows = ir_flag(e, both);
    } else {
        result = ir_op(e, OPS[pexpr->kind].op, a, b);
    }
    if (pexpr->overflow.checked) {
        Range limit = type_range(pexpr->ptype.type);
        if (pexpr->overflow.wraps || pexpr->overflow.unchecked.min < limit.min)
            overflows = ir_either(
                e, overflows, ir_compare(e, LLVMIntSLT, result, ir_constant(e, bits, limit.min)));
        if (pexpr->overflow.wraps || pexpr->overflow.unchecked.max > limit.max)
            overflows = ir_either(
                e, overflows, ir_compare(e, LLVMIntSGT, result, ir_constant(e, bits, limit.max)));
        fail_on_overflow(e, pexpr, overflows, null);
    }
    return ir_resize(e, result, emit_bits(e, pexpr->ptype.range));
}

Operand emit_arithmetic(Emitter *e, const PhysicalExpr *pexpr)
{
    Operand a = emit_expr(e, pexpr->args.items[0]), b = emit_expr(e, pexpr->args.items[1]);
    Ir null = ir_either(e, a.null, b.null);
    Ir value = pexpr->ptype.type.kind == TYPE_DOUBLE ? emit_real(e, pexpr, a.value, b.value, null)
                                                     : emit_exact(e, pexpr, a.value, b.value, null);
    return (Operand){.value = value, .null = null};
}

static Ir integer_to_real(Emitter *e, Ir integer)
{
    if (!e->spec->shape || ir_bits(integer) <= 64)
        return ir_cast(e, LLVMSIToFP, integer, ir_lanes_of(e, IR_REAL));
    Ir high = ir_op(e, LLVMAShr, integer, ir_constant(e, 128, 64));
    return ir_call(e, "grid_wide_to_double", IR_REAL, 2,
                   (Ir[]){ir_resize(e, integer, 64), ir_resize(e, high, 64)});
}

Operand emit_to_double(Emitter *e, const PhysicalExpr *pexpr)
{
    const PhysicalType *from = &pexpr->args.items[0]->ptype;
    Operand exact = emit_expr(e, pexpr->args.items[0]);
    Ir integer = ir_resize(e, exact.value, emit_bits(e, from->range));
    Ir value = integer_to_real(e, integer);
    /* Divide rather than multiply: a power of ten is exact as a double, and its reciprocal is
     * not. */
    if (from->type.scale)
        value = ir_op(e, LLVMFDiv, value, ir_real(e, (double)power_of_ten(from->type.scale)));
    return (Operand){.value = value, .null = exact.null};
}

/* Adding 1.5 * 2^52 rounds a smaller double to an integer, and leaves that in the low bits. Unlike
 * a conversion, this is defined for the arbitrary value of a NULL. */
Operand emit_digit(Emitter *e, const PhysicalExpr *pexpr)
{
    const double ROUNDER = 0x1.8p52;
    const int64_t ROUNDER_BITS = INT64_C(0x4338000000000000);
    PhysicalExpr **args = pexpr->args.items;
    Operand rest = emit_expr(e, args[0]), inverse = emit_expr(e, args[2]);
    Ir factor = ir_op(e, LLVMFMul, inverse.value, ir_real(e, (double)args[1]->constant.as.exact));
    Ir real = ir_op(e, LLVMFMul, integer_to_real(e, ir_resize(e, rest.value, 64)), factor);
    Ir bits = ir_cast(e, LLVMBitCast, ir_op(e, LLVMFAdd, real, ir_real(e, ROUNDER)), IR_I64);
    Ir digit = ir_op(e, LLVMSub, bits, ir_i64(e, ROUNDER_BITS));
    return (Operand){.value = ir_resize(e, digit, emit_bits(e, pexpr->ptype.range)),
                     .null = ir_either(e, rest.null, inverse.null)};
}

static Ir wrapping_product(Emitter *e, PhysicalExpr *const factors[2])
{
    Ir first = ir_resize(e, emit_expr(e, factors[0]).value, 64);
    return ir_op(e, LLVMMul, first, ir_resize(e, emit_expr(e, factors[1]).value, 64));
}

Operand emit_rest(Emitter *e, const PhysicalExpr *pexpr)
{
    PhysicalExpr **args = pexpr->args.items;
    Ir null = emit_expr(e, args[2]).null, shifted = wrapping_product(e, args);
    Ir rest = ir_op(e, LLVMSub, shifted, wrapping_product(e, args + 2));
    return (Operand){.value = ir_resize(e, rest, emit_bits(e, pexpr->ptype.range)), .null = null};
}

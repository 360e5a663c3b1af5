/* Emits a PhysicalExpr for the current tuple, or for a vector of rows.
 *
 * Logic and CASE are branch-free where that is cheap and safe. An operand that can fail, or is
 * costly, goes behind a branch, so that it runs only on the rows that need it. */
#include "engine/codegen/emit/emitter.h"

#include "engine/plan/physical/lookup.h"

#include <string.h>

int emit_bits(const Emitter *e, Range range)
{
    int bits = 8 * ptype_width(range);
    return e->is_vector ? bits : MAX(bits, e->spec->shape ? 32 : 64); /* a register of a card */
}

static int ptype_bits(const Emitter *e, const PhysicalType *ptype)
{
    return ptype->type.kind == TYPE_BOOLEAN ? 1 : emit_bits(e, ptype->range);
}

Operand emit_constant(Emitter *e, const PhysicalType *ptype, Value value)
{
    Operand operand = {.null = value.null ? ir_constant(e, 1, true) : NULL};
    if (ptype_is_integer(ptype)) {
        operand.value = ir_constant(e, ptype_bits(e, ptype), value.as.exact);
    } else if (ptype->type.kind == TYPE_DOUBLE) {
        operand.value = ir_real(e, value.as.real);
    } else {
        operand.value = ir_null(e);
        operand.length = ir_i64(e, 0);
    }
    return operand;
}

static Operand emit_literal(Emitter *e, const PhysicalExpr *pexpr)
{
    Datum datum = pexpr->constant.as;
    if (pexpr->fixed)
        return emit_constant(e, &pexpr->ptype, pexpr->constant);
    if (type_is_string(pexpr->ptype.type))
        return (Operand){.value =
                             ir_pointer_argument(e, datum.text.bytes, (size_t)datum.text.length),
                         .length = ir_integer_argument(e, datum.text.length)};
    uint64_t words[2];
    memcpy(words, &datum, sizeof words);
    int64_t offset = ir_add_argument(e, words[0], 0);
    IrType type = IR_REAL;
    if (type_is_exact(pexpr->ptype.type)) {
        type = (IrType)ptype_bits(e, &pexpr->ptype);
        if (pexpr->ptype.width > 8)
            ir_add_argument(e, words[1], 0);
    }
    Ir value = ir_load_fixed(e, type, e->arguments, offset);
    if (!e->is_vector)
        return (Operand){.value = value};
    Block current = ir_at(e, e->prologue);
    value = ir_splat(e, value);
    ir_at(e, current);
    return (Operand){.value = value};
}

/* A NULL's dictionary code is arbitrary, so entry 0 is read instead. */
static Ir safe_code(Emitter *e, Operand code)
{
    return ir_select(e, code.null, ir_i64(e, 0), ir_resize(e, code.value, 64));
}

static Operand with_null(Emitter *e, Operand operand, Ir null)
{
    operand.null = ir_either(e, operand.null, null);
    if (operand.length)
        operand.length = ir_select(e, null, ir_i64(e, 0), operand.length);
    return operand;
}

static Operand emit_decode(Emitter *e, const PhysicalExpr *coded)
{
    const Dictionary *dictionary = coded->ptype.dictionary;
    Operand code = emit_expr(e, coded);
    Ir block = ir_pointer_argument(e, dictionary->block, dictionary->size);
    return with_null(e, emit_block_text(e, block, safe_code(e, code), false), code.null);
}

static Operand emit_lookup(Emitter *e, const PhysicalExpr *pexpr)
{
    const StepView *view = &e->spec->views[pexpr->step->id];
    int size = pexpr->step->row_size;
    Operand code = emit_expr(e, pexpr->args.items[0]);
    Ir rows = ir_pointer_argument(e, view->rows, lookup_size(pexpr->step, view->row_count));
    Ir row = ir_element(e, rows, safe_code(e, code), size);
    return with_null(e, emit_load(e, row, &pexpr->slot->field), code.null);
}

static Ir emit_texts_equal(Emitter *e, Operand a, Operand b)
{
    Ir equal = ir_variable(e, ir_constant(e, 1, false));
    Branch as_long = ir_if(e, ir_compare(e, LLVMIntEQ, a.length, b.length));
    Ir same = ir_call(e, "kernel_text_equal", IR_I32, 3, (Ir[]){a.value, b.value, a.length});
    ir_store(e, ir_not(e, ir_is_zero(e, same)), equal, 0);
    ir_end_if(e, as_long);
    return ir_get(e, equal);
}

static bool is_real(Operand operand)
{
    return operand.value->type & IR_REAL;
}

Ir emit_compare(Emitter *e, PhysicalExprKind kind, Operand a, Operand b)
{
    static const struct {
        LLVMIntPredicate integer;
        LLVMRealPredicate real;
    } PREDICATES[] = {
        [PEXPR_EQUAL] = {LLVMIntEQ, LLVMRealOEQ},
        [PEXPR_NOT_EQUAL] = {LLVMIntNE, LLVMRealUNE},
        [PEXPR_LESS] = {LLVMIntSLT, LLVMRealOLT},
        [PEXPR_LESS_EQUAL] = {LLVMIntSLE, LLVMRealOLE},
        [PEXPR_GREATER] = {LLVMIntSGT, LLVMRealOGT},
        [PEXPR_GREATER_EQUAL] = {LLVMIntSGE, LLVMRealOGE},
    };
    if (a.length && (kind == PEXPR_EQUAL || kind == PEXPR_NOT_EQUAL)) {
        Ir equal = emit_texts_equal(e, a, b);
        return kind == PEXPR_EQUAL ? equal : ir_not(e, equal);
    }
    if (a.length) {
        Ir order = ir_call(e, "kernel_text_compare", IR_I32, 4,
                           (Ir[]){a.value, a.length, b.value, b.length});
        return ir_compare(e, PREDICATES[kind].integer, order, ir_constant(e, 32, 0));
    }
    if (is_real(a))
        return ir_compare_reals(e, PREDICATES[kind].real, a.value, b.value);
    int bits = MAX(8, MAX(ir_bits(a.value), ir_bits(b.value)));
    return ir_compare(e, PREDICATES[kind].integer, ir_resize(e, a.value, bits),
                      ir_resize(e, b.value, bits));
}

Ir emit_not_distinct(Emitter *e, Operand a, Operand b)
{
    Ir equal = ir_unless(e, emit_compare(e, PEXPR_EQUAL, a, b), ir_either(e, a.null, b.null));
    return a.null && b.null ? ir_either(e, equal, ir_op(e, LLVMAnd, a.null, b.null)) : equal;
}

static Operand emit_comparison(Emitter *e, const PhysicalExpr *pexpr)
{
    Operand a = emit_expr(e, pexpr->args.items[0]), b = emit_expr(e, pexpr->args.items[1]);
    if (pexpr_may_be_long_text(pexpr->args.items[1]))
        emit_cancel_check(e, pexpr->args.items[0]);
    if (pexpr->kind == PEXPR_NOT_DISTINCT)
        return (Operand){.value = emit_not_distinct(e, a, b)};
    Ir holds = emit_compare(e, pexpr->kind, a, b);
    return (Operand){.value = holds, .null = ir_either(e, a.null, b.null)};
}

static bool is_known_or_cheap(const Emitter *e, const PhysicalExpr *pexpr)
{
    return !(pexpr->can_fail || pexpr->costly) || e->known[pexpr->id].value;
}

/* Comparing numbers that have been computed costs less than a branch. */
static bool needs_guard(const Emitter *e, const PhysicalExpr *pexpr)
{
    PhysicalExpr **args = pexpr->args.items;
    if (pexpr_is_comparison(pexpr) && !ptype_is_plain_text(&args[0]->ptype))
        return !is_known_or_cheap(e, pexpr) &&
               !(is_known_or_cheap(e, args[0]) && is_known_or_cheap(e, args[1]));
    return !is_known_or_cheap(e, pexpr);
}

static Ir emit_truth(Emitter *e, const PhysicalExpr *pexpr)
{
    Operand operand = emit_expr(e, pexpr);
    return ir_unless(e, operand.value, operand.null);
}

Ir emit_conditions(Emitter *e, PhysicalExprList conditions)
{
    Ir all = ir_constant(e, 1, true), result = NULL;
    Branch first = {0};
    ARRAY_EACH (condition, conditions) {
        /* The branches nest, so that a condition can reuse what those before it computed. */
        if (condition != conditions.items && needs_guard(e, *condition)) {
            if (!result) {
                result = ir_variable(e, ir_constant(e, 1, false));
                first = ir_if(e, all);
            } else {
                ir_goto_if(e, ir_not(e, all), first.after);
            }
            all = emit_truth(e, *condition);
        } else {
            all = ir_op(e, LLVMAnd, emit_truth(e, *condition), all);
        }
    }
    if (!result)
        return all;
    ir_store(e, all, result, 0);
    ir_end_if(e, first);
    return ir_get(e, result);
}

/* Three-valued AND and OR. A false argument decides AND, and a true one OR. If none decides it, the
 * result is NULL if any argument is. */
static Operand emit_logic(Emitter *e, const PhysicalExpr *pexpr)
{
    Ir no = ir_constant(e, 1, false), settled = no, unknown = no;
    ARRAY_EACH (arg, pexpr->args) {
        bool guarded = arg != pexpr->args.items && needs_guard(e, *arg);
        Ir settled_home = guarded ? ir_variable(e, settled) : NULL;
        Ir unknown_home = guarded ? ir_variable(e, unknown) : NULL;
        Branch open = guarded ? ir_if(e, ir_not(e, settled)) : (Branch){0};
        Operand operand = emit_expr(e, *arg);
        Ir settles = pexpr->kind == PEXPR_OR ? operand.value : ir_not(e, operand.value);
        settled = ir_either(e, ir_unless(e, settles, operand.null), settled);
        unknown = ir_either(e, operand.null, unknown);
        if (guarded) {
            ir_store(e, settled, settled_home, 0);
            ir_store(e, unknown, unknown_home, 0);
            ir_end_if(e, open);
            settled = ir_get(e, settled_home);
            unknown = ir_get(e, unknown_home);
        }
    }
    return (Operand){.value = pexpr->kind == PEXPR_OR ? settled : ir_not(e, settled),
                     .null = pexpr->ptype.nullable ? ir_unless(e, unknown, settled) : NULL};
}

/* One arm of a CASE, converted to the representation that all arms share. */
static Operand emit_arm(Emitter *e, const PhysicalType *ptype, const PhysicalExpr *arm)
{
    Operand operand = emit_expr(e, arm);
    if (ptype_is_integer(ptype))
        operand.value = ir_resize(e, operand.value, ptype_bits(e, ptype));
    if (!operand.null)
        operand.null = ir_constant(e, 1, false);
    return operand;
}

static Operand emit_selects(Emitter *e, const PhysicalExpr *pexpr)
{
    PhysicalExpr **args = pexpr->args.items;
    Operand result = emit_arm(e, &pexpr->ptype, args[pexpr->args.count - 1]);
    for (int i = pexpr->args.count - 3; i >= 0; i -= 2) {
        Ir chosen = emit_truth(e, args[i]);
        Operand arm = emit_arm(e, &pexpr->ptype, args[i + 1]);
        result.value = ir_select(e, chosen, arm.value, result.value);
        result.null = ir_select(e, chosen, arm.null, result.null);
        if (result.length)
            result.length = ir_select(e, chosen, arm.length, result.length);
    }
    return result;
}

static Operand emit_branches(Emitter *e, const PhysicalExpr *pexpr)
{
    PhysicalExpr **args = pexpr->args.items;
    Operand blank = emit_constant(e, &pexpr->ptype, (Value){.null = true});
    Operand home = {ir_variable(e, blank.value), blank.length ? ir_variable(e, blank.length) : NULL,
                    ir_variable(e, blank.null)};
    Block done = ir_block(e, "end_case");
    emit_expr(e, args[0]); /* the only part that runs for every row */
    int trail_length = e->trail_length;
    for (int i = 0; i < pexpr->args.count; i += 2) {
        bool is_else = i == pexpr->args.count - 1;
        Branch chosen = is_else ? (Branch){.after = done, .trail_length = trail_length}
                                : ir_if(e, emit_truth(e, args[i]));
        Operand arm = emit_arm(e, &pexpr->ptype, args[is_else ? i : i + 1]);
        ir_store(e, arm.value, home.value, 0);
        ir_store(e, arm.null, home.null, 0);
        if (arm.length)
            ir_store(e, arm.length, home.length, 0);
        ir_goto(e, done);
        ir_end_if(e, chosen);
    }
    return (Operand){ir_get(e, home.value), home.length ? ir_get(e, home.length) : NULL,
                     ir_get(e, home.null)};
}

static Operand emit_case(Emitter *e, const PhysicalExpr *pexpr)
{
    enum { MAX_SELECTED_ARGS = 9 };
    emit_expr(e, pexpr->args.items[0]);
    bool branches = !e->is_vector && pexpr->args.count > MAX_SELECTED_ARGS;
    ARRAY_EACH (arg, pexpr->args)
        branches |= needs_guard(e, *arg);
    Operand result = branches ? emit_branches(e, pexpr) : emit_selects(e, pexpr);
    if (!pexpr->ptype.nullable)
        result.null = NULL;
    return result;
}

static Operand emit_by_kind(Emitter *e, const PhysicalExpr *pexpr)
{
    GHashTable *carried = e->spec->pipeline->carried;
    const Slot *slot = carried ? g_hash_table_lookup(carried, pexpr) : NULL;
    if (slot)
        return emit_load(e, emit_stream_row(e, 0), &slot->field);
    switch (pexpr->kind) {
    case PEXPR_CONSTANT:
        return emit_literal(e, pexpr);
    case PEXPR_CHUNK:
        return emit_chunk_value(e, pexpr);
    case PEXPR_SLOT:
        return emit_load(e, emit_stream_row(e, pexpr->stream),
                         &(Field){pexpr->ptype, pexpr->slot->field.offset});
    case PEXPR_MATCHED: {
        Ir none = ir_pointer_argument(e, e->spec->views[pexpr->step->id].index.null_row,
                                      (size_t)pexpr->step->row_size);
        return (Operand){.value =
                             ir_compare(e, LLVMIntNE, emit_stream_row(e, pexpr->stream), none)};
    }
    case PEXPR_POSITION:
        return (Operand){.value = ir_op(e, LLVMAdd, IR_FRAME(e, IR_I64, position), e->streams[0])};
    case PEXPR_CURSOR:
        return (Operand){.value = e->streams[pexpr->stream]};
    case PEXPR_DECODE:
        return emit_decode(e, pexpr->args.items[0]);
    case PEXPR_LOOKUP:
        return emit_lookup(e, pexpr);
    case PEXPR_TO_DOUBLE:
        return emit_to_double(e, pexpr);
    case PEXPR_DIGIT:
        return emit_digit(e, pexpr);
    case PEXPR_REST:
        return emit_rest(e, pexpr);
    case PEXPR_ADD ... PEXPR_REMAINDER:
        return emit_arithmetic(e, pexpr);
    case PEXPR_EQUAL ... PEXPR_NOT_DISTINCT:
        return emit_comparison(e, pexpr);
    case PEXPR_IS_NULL: {
        Ir null = emit_expr(e, pexpr->args.items[0]).null;
        return (Operand){.value = null ? null : ir_constant(e, 1, false)};
    }
    case PEXPR_NOT: {
        Operand operand = emit_expr(e, pexpr->args.items[0]);
        return (Operand){.value = ir_not(e, operand.value), .null = operand.null};
    }
    case PEXPR_AND:
    case PEXPR_OR:
        return emit_logic(e, pexpr);
    case PEXPR_CASE:
        return emit_case(e, pexpr);
    case PEXPR_CALL:
        return emit_call(e, pexpr);
    case PEXPR_FLAT_MAP:
    case PEXPR_FOLD:
        return emit_loop(e, pexpr);
    case PEXPR_VARIABLE: /* known throughout its loop */
        break;
    }
    g_assert_not_reached();
}

void emit_remember(Emitter *e, const PhysicalExpr *pexpr, Operand operand)
{
    e->known[pexpr->id] = operand;
    e->trail[e->trail_length++] = pexpr->id;
}

Operand emit_expr(Emitter *e, const PhysicalExpr *pexpr)
{
    if (!e->known[pexpr->id].value) {
        ir_grow_block(e);
        Operand operand = emit_by_kind(e, pexpr);
        if (pexpr->ptype.type.kind == TYPE_BOOLEAN)
            operand.value = ir_resize(e, operand.value, 1);
        emit_remember(e, pexpr, operand);
    }
    return e->known[pexpr->id];
}

void emit_expr_alone(Emitter *e, const PhysicalExpr *pexpr)
{
    int known = e->trail_length;
    Operand operand = emit_expr(e, pexpr);
    ir_forget(e, known);
    if (!e->known[pexpr->id].value)
        emit_remember(e, pexpr, operand);
}

void emit_fail_if(Emitter *e, Ir condition, Place place, const char *cause)
{
    Failure *failure = arena_copy(e->kernel_arena, &(Failure){place, cause}, sizeof *failure);
    Branch failed = ir_if_rarely(e, condition);
    Ir address = ir_load(e, IR_POINTER, e->arguments, ir_add_argument(e, (uintptr_t)failure, 0));
    ir_store(e, address, e->frame, offsetof(KernelFrame, failure));
    ir_stop(e, KERNEL_FAILED);
    ir_end_if(e, failed);
}

/* Emits loads, stores and hashes of values in chunks and rows (see types/physical_type.h), and the
 * appending of a row to a page. */
#include "engine/codegen/emit/emitter.h"

#include <math.h>

IrType emit_stored_type(const Emitter *e, const PhysicalType *ptype)
{
    return ir_lanes_of(e, ptype_is_integer(ptype) ? 8 * ptype->width : IR_REAL);
}

Operand emit_unpack(Emitter *e, const PhysicalType *ptype, Ir stored)
{
    Operand operand = {.value = stored};
    if (!ptype_is_integer(ptype)) {
        if (ptype->nullable)
            operand.null = ir_compare_reals(e, LLVMRealUNO, stored, stored);
        return operand;
    }
    if (ptype->nullable)
        operand.null = ir_compare(e, LLVMIntEQ, stored,
                                  ir_constant(e, 8 * ptype->width, ptype_null(ptype->width)));
    operand.value = ir_resize(e, stored, emit_bits(e, ptype->range));
    return operand;
}

Ir emit_pack(Emitter *e, const PhysicalType *ptype, Operand operand)
{
    if (!ptype_is_integer(ptype))
        return ir_select(e, operand.null, ir_real(e, NAN), operand.value);
    int bits = 8 * ptype->width;
    return ir_select(e, operand.null, ir_constant(e, bits, ptype_null(ptype->width)),
                     ir_resize(e, operand.value, bits));
}

Operand emit_block_text(Emitter *e, Ir block, Ir index, bool nullable)
{
    Ir offsets = ir_element(e, block, index, sizeof(uint32_t));
    Ir ends[2];
    Operand text = {0};
    for (int i = 0; i < 2; i++) {
        ends[i] = ir_load_read_only(e, IR_I32, ir_offset(e, offsets, i * (int64_t)sizeof(uint32_t)),
                                    sizeof(uint32_t));
        if (nullable) {
            text.null = ir_compare(e, LLVMIntSLT, ends[i], ir_constant(e, 32, 0));
            ends[i] = ir_op(e, LLVMAnd, ends[i], ir_constant(e, 32, ~TEXT_BLOCK_NULL));
        }
        ends[i] = ir_resize(e, ends[i], 64);
    }
    text.value = ir_element(e, block, ends[0], 1);
    text.length = ir_op(e, LLVMSub, ends[1], ends[0]);
    return text;
}

Ir emit_chunk(Emitter *e, const PhysicalExpr *pexpr)
{
    int64_t index = 0;
    while (e->spec->pipeline->chunks.items[index] != pexpr->column)
        index++;
    if (e->spec->shape)
        return ir_load_fixed(e, IR_POINTER, e->columns, index * (int64_t)sizeof(void *));
    /* On the CPU the column's index is an argument, so a cached stage serves any column of its
     * type. */
    Ir which = ir_integer_argument(e, index);
    Block current = ir_at(e, e->prologue);
    Ir chunk = ir_load(e, IR_POINTER, ir_element(e, e->columns, which, sizeof(void *)), 0);
    ir_at(e, current);
    return chunk;
}

Operand emit_chunk_value(Emitter *e, const PhysicalExpr *pexpr)
{
    const PhysicalType *ptype = &pexpr->ptype;
    Ir chunk = emit_chunk(e, pexpr);
    if (ptype_is_plain_text(ptype))
        return emit_block_text(e, chunk, e->streams[0], ptype->nullable);
    Ir place = ir_element(e, chunk, e->streams[0], ptype->width);
    return emit_unpack(
        e, ptype, ir_load_read_only(e, emit_stored_type(e, ptype), place, MIN(ptype->width, 8)));
}

Ir emit_stream_row(Emitter *e, int stream)
{
    if (stream == STREAM_CUTOFF)
        return IR_FRAME(e, IR_POINTER, cutoff);
    if (stream > 0)
        return ir_to_pointer(e, e->streams[stream]);
    const Step *source = e->spec->pipeline->source;
    Ir rows = ir_load_early(e, IR_POINTER, e->columns, 0);
    if (!e->spec->views[source->id].sorted)
        return ir_element(e, rows, e->streams[0], source->row_size);
    return ir_load(e, IR_POINTER, ir_element(e, rows, e->streams[0], sizeof(SortEntry)),
                   offsetof(SortEntry, row));
}

Operand emit_load(Emitter *e, Ir row, const Field *field)
{
    const PhysicalType *ptype = &field->ptype;
    if (!ptype_is_plain_text(ptype))
        return emit_unpack(e, ptype, ir_load(e, emit_stored_type(e, ptype), row, field->offset));
    Ir at = ir_offset(e, row, field->offset);
    Ir distance = ir_load_aligned(e, IR_I64, at, _Alignof(TextField));
    Ir length = ir_resize(e, ir_load(e, IR_I32, at, offsetof(TextField, length)), 64);
    Ir null = ptype->nullable ? ir_compare(e, LLVMIntSLT, length, ir_i64(e, 0)) : NULL;
    /* Integer arithmetic, not a GEP: the text may lie in another allocation than the row. */
    Ir bytes = ir_to_pointer(e, ir_op(e, LLVMAdd, ir_from_pointer(e, at), distance));
    return (Operand){bytes, ir_select(e, null, ir_i64(e, 0), length), null};
}

void emit_store(Emitter *e, Ir row, const Field *field, Operand operand)
{
    ir_grow_block(e);
    if (!operand.length) {
        ir_store(e, emit_pack(e, &field->ptype, operand), row, field->offset);
        return;
    }
    Ir at = ir_offset(e, row, field->offset);
    Ir distance = ir_op(e, LLVMSub, ir_from_pointer(e, operand.value), ir_from_pointer(e, at));
    ir_store_aligned(e, distance, at, _Alignof(TextField));
    Ir length = ir_select(e, operand.null, ir_i64(e, -1), operand.length);
    ir_store(e, ir_resize(e, length, 32), at, offsetof(TextField, length));
}

/* Equal values give equal words, whatever their widths: the two sides of a join may differ. */
static Ir hash_word(Emitter *e, const PhysicalType *ptype, Operand key)
{
    if (key.length)
        return ir_call(e, "kernel_text_hash", IR_I64, 2, (Ir[]){key.value, key.length});
    if (!ptype_is_integer(ptype)) /* adding zero turns -0 into 0 */
        return ir_cast(e, LLVMBitCast, ir_op(e, LLVMFAdd, key.value, ir_real(e, 0)), IR_I64);
    Ir low = ir_resize(e, key.value, 64);
    if (ir_bits(key.value) <= 64)
        return low;
    Ir beyond = ir_op(e, LLVMSub, key.value, ir_resize(e, low, 128));
    Ir high = ir_resize(e, ir_op(e, LLVMAShr, beyond, ir_constant(e, 128, 64)), 64);
    return ir_op(e, LLVMAdd, low, ir_op(e, LLVMMul, high, ir_i64(e, (int64_t)HASH_MULTIPLIER)));
}

Ir emit_hash(Emitter *e, PhysicalExprList keys)
{
    const int64_t NULL_WORD = INT64_C(0x5851f42d4c957f2d);
    Ir hash = ir_i64(e, 0);
    ARRAY_EACH (pexpr, keys) {
        Operand key = emit_expr(e, *pexpr);
        emit_cancel_check(e, *pexpr);
        Ir word = ir_select(e, key.null, ir_i64(e, NULL_WORD), hash_word(e, &(*pexpr)->ptype, key));
        Ir wide = ir_cast(e, LLVMZExt, ir_op(e, LLVMXor, hash, word), IR_I128);
        Ir product = ir_op(e, LLVMMul, wide, ir_constant(e, 128, HASH_MULTIPLIER));
        Ir high = ir_op(e, LLVMLShr, product, ir_constant(e, 128, 64));
        hash = ir_op(e, LLVMXor, ir_resize(e, product, 64), ir_resize(e, high, 64));
    }
    return e->spec->dag->constant_hash ? ir_i64(e, 1) : ir_op(e, LLVMOr, hash, ir_i64(e, 1));
}

/* The number of values that a key can take, counting NULL; 0 if that is too many. */
static int64_t key_domain(const PhysicalType *ptype, Range range)
{
    if (!ptype_is_integer(ptype) || ptype_width(ptype->range) > 8)
        return 0;
    Int128 size = range.max - range.min + 1 + ptype->nullable;
    return size <= INT32_MAX ? (int64_t)size : 0;
}

int64_t group_domain(const Step *step, const Range *key_ranges)
{
    int64_t domain = 1;
    ARRAY_EACH (key, step->key_exprs) {
        domain *= key_domain(&(*key)->ptype, *key_ranges++);
        if (domain > INT32_MAX)
            return 0;
    }
    return domain;
}

static Ir index_argument(Emitter *e, int bits, int64_t value)
{
    Ir argument = ir_integer_argument(e, value);
    if (!e->is_vector)
        return argument;
    Block current = ir_at(e, e->prologue);
    argument = ir_splat(e, ir_resize(e, argument, bits));
    ir_at(e, current);
    return argument;
}

Ir emit_group_index(Emitter *e, PhysicalExprList keys)
{
    int bits = e->is_vector ? 8 : 64;
    Ir index = ir_constant(e, bits, 0);
    ARRAY_EACH (pexpr, keys) {
        const PhysicalType *ptype = &(*pexpr)->ptype;
        Range range = e->spec->key_ranges[pexpr - keys.items];
        int64_t domain = key_domain(ptype, range);
        Operand key = emit_expr(e, *pexpr);
        Ir place = ir_resize(e, key.value, bits);
        if (range.min != 0 || (*pexpr)->kind == PEXPR_SLOT) /* whose range varies by the query */
            place = ir_op(e, LLVMSub, place, index_argument(e, bits, (int64_t)range.min));
        if (ptype->nullable)
            place = ir_select(e, key.null, index_argument(e, bits, domain - 1), place);
        if (pexpr != keys.items)
            place =
                ir_op(e, LLVMAdd, place, ir_op(e, LLVMMul, index, index_argument(e, bits, domain)));
        index = place;
    }
    return index;
}

void emit_keys_of_index(Emitter *e, PhysicalExprList keys, Ir index)
{
    index = ir_resize(e, index, 32);
    for (int i = keys.count - 1; i >= 0; i--) {
        const PhysicalType *ptype = &keys.items[i]->ptype;
        Range range = e->spec->key_ranges[i];
        Ir domain = ir_resize(e, ir_integer_argument(e, key_domain(ptype, range)), 32),
           place = index;
        if (i > 0) {
            index = ir_op(e, LLVMSDiv, place, domain);
            place = ir_op(e, LLVMSub, place, ir_op(e, LLVMMul, index, domain));
        }
        Operand key = {.value = ir_op(e, LLVMAdd, ir_resize(e, place, 64),
                                      ir_integer_argument(e, (int64_t)range.min))};
        if (ptype->nullable)
            key.null =
                ir_compare(e, LLVMIntEQ, place, ir_op(e, LLVMSub, domain, ir_constant(e, 32, 1)));
        if (!e->known[keys.items[i]->id].value)
            emit_remember(e, keys.items[i], key);
    }
}

Ir emit_room(Emitter *e, Ir cursor)
{
    return ir_op(e, LLVMSub, ir_load(e, IR_I64, cursor, offsetof(PageCursor, text)),
                 ir_load(e, IR_I64, cursor, offsetof(PageCursor, row)));
}

void emit_reserve(Emitter *e, Ir cursor, Ir size)
{
    Branch full = ir_if_rarely(e, ir_compare(e, LLVMIntSLT, emit_room(e, cursor), size));
    ir_store(e, cursor, e->frame, offsetof(KernelFrame, starved));
    ir_store(e, size, e->frame, offsetof(KernelFrame, wanted));
    ir_stop(e, KERNEL_NEED_PAGE);
    ir_end_if(e, full);
}

Ir emit_take_row(Emitter *e, Ir cursor, int size)
{
    Ir row = ir_load(e, IR_POINTER, cursor, offsetof(PageCursor, row));
    ir_store(e, ir_offset(e, row, size), cursor, offsetof(PageCursor, row));
    return row;
}

void emit_store_copy(Emitter *e, Ir cursor, Ir row, const Field *field, Operand operand)
{
    if (operand.length) {
        Ir end = ir_load(e, IR_POINTER, cursor, offsetof(PageCursor, text));
        Ir copy = ir_element(e, end, ir_negate(e, operand.length), 1);
        ir_store(e, copy, cursor, offsetof(PageCursor, text));
        ir_copy(e, copy, operand.value, operand.length);
        operand.value = copy;
    }
    emit_store(e, row, field, operand);
}

Ir emit_append(Emitter *e, Ir hash)
{
    const Step *step = e->spec->step;
    Ir size = ir_i64(e, step->row_size);
    ARRAY_EACH (assignment, e->spec->pipeline->assignments) {
        Operand operand = emit_expr(e, assignment->pexpr);
        if (operand.length)
            size = ir_op(e, LLVMAdd, size, operand.length);
    }
    Ir cursor = IR_FRAME(e, IR_POINTER, cursors);
    if (hash) {
        Ir partition = ir_op(e, LLVMAnd, ir_op(e, LLVMLShr, hash, ir_i64(e, HASH_PARTITION_SHIFT)),
                             IR_FRAME(e, IR_I64, partition_mask));
        cursor = ir_element(e, cursor, partition, sizeof(PageCursor));
    }
    emit_reserve(e, cursor, size);

    Ir row = emit_take_row(e, cursor, step->row_size);
    if (hash) {
        /* The CPU's own prefetching cannot follow as many streams as there are partitions. */
        enum { BYTES_AHEAD = 128 };
        ir_prefetch(e, ir_offset(e, row, step->row_size + BYTES_AHEAD));
        ir_store(e, hash, row, 0);
    }
    ARRAY_EACH (assignment, e->spec->pipeline->assignments)
        emit_store_copy(e, cursor, row, &assignment->slot->field, emit_expr(e, assignment->pexpr));
    return row;
}

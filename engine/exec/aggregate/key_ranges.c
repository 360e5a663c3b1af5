#include "engine/exec/aggregate/key_ranges.h"

/* The join table of which the key is a slot, if it is in memory and worth a scan; or NULL. */
static const RowSet *small_table_of(const Execution *execution, const Pipeline *pipeline,
                                    const PhysicalExpr *key)
{
    enum { MAX_ROWS = 32 << 10, TUPLES_A_ROW = 8 };
    ARRAY_EACH (op, pipeline->operators) {
        if (key->kind != PEXPR_SLOT || !op->table || op->stream != key->stream)
            continue;
        const StepResult *table = result_of(execution, op->table);
        bool is_small = table->rows.count <= MAX_ROWS &&
                        (double)table->rows.count * TUPLES_A_ROW <= pipeline->estimated_rows;
        if (is_small && !table->on_devices && result_is_resident(execution, op->table))
            return &table->rows;
    }
    return NULL;
}

static Range measure(const RowSet *rows, const Field *field)
{
    Range range = EMPTY_RANGE;
    for (int i = 0; i < rowset_span_count(rows); i++) {
        const uint8_t *row = rowset_rows(rows, rowset_span(rows, i));
        for (int n = rowset_span(rows, i)->count; n > 0; n--, row += rows->shape.size) {
            Int128 value = ptype_load(row + field->offset, field->ptype.width);
            if (value != ptype_null(field->ptype.width))
                range = range_union(range, (Range){value, value});
        }
    }
    return range;
}

const Range *group_key_ranges(const Execution *execution, const Step *step)
{
    Range *ranges = ARENA_ARRAY(execution->request.arena, Range, step->key_exprs.count);
    bool are_integers = true;
    ARRAY_EACH (key, step->key_exprs)
        are_integers &= ptype_is_integer(&(*key)->ptype);
    for (int i = 0; i < step->key_exprs.count; i++) {
        const PhysicalExpr *key = step->key_exprs.items[i];
        const RowSet *rows =
            are_integers ? small_table_of(execution, step->pipelines.items[0], key) : NULL;
        Range found = rows ? measure(rows, &key->slot->field) : EMPTY_RANGE;
        ranges[i] = found.min <= found.max ? found : key->ptype.range;
    }
    return ranges;
}

/* Cuts a pipeline's source into morsels. Fragments and zones whose min and max rule out its filter
 * or one of its joins are skipped. */
#include "engine/exec/pipeline/run.h"
#include "engine/store/table/zones.h"

static Range range_in(Zone zone, const PhysicalExpr *chunk)
{
    return zone_range(zone, (int)(chunk->column - zone.table->columns));
}

Range fragment_range(const Table *table, const PhysicalExpr *chunk, int fragment)
{
    return range_in((Zone){table, fragment, WHOLE_FRAGMENT}, chunk);
}

static bool may_hold(const PhysicalExpr *pexpr, Zone zone)
{
    if (pexpr->kind == PEXPR_AND || pexpr->kind == PEXPR_OR) {
        ARRAY_EACH (arg, pexpr->args)
            if (may_hold(*arg, zone) == (pexpr->kind == PEXPR_OR))
                return pexpr->kind == PEXPR_OR;
        return pexpr->kind == PEXPR_AND;
    }
    if (!pexpr_is_comparison(pexpr))
        return true;
    const PhysicalExpr *chunk = pexpr->args.items[0], *constant = pexpr->args.items[1];
    if (chunk->kind != PEXPR_CHUNK || constant->kind != PEXPR_CONSTANT ||
        !ptype_is_integer(&chunk->ptype))
        return true;
    Range range = range_in(zone, chunk);
    Int128 value = constant->constant.as.exact;
    switch (pexpr->kind) {
    case PEXPR_EQUAL:
        return range.min <= value && value <= range.max;
    case PEXPR_LESS:
        return range.min < value;
    case PEXPR_LESS_EQUAL:
        return range.min <= value;
    case PEXPR_GREATER:
        return range.max > value;
    case PEXPR_GREATER_EQUAL:
        return range.max >= value;
    default:
        return true;
    }
}

/* Whether the join's bitmap may have a key in the zone's range. */
static bool may_match(const Execution *execution, const Operator *probe, Zone zone)
{
    const JoinIndex *index = &view_of(execution, probe->table)->index;
    if (!result_of(execution, probe->table)->index.resident_bytes || !index->words)
        return true;
    const PhysicalExpr *key = probe->keys.items[index->bitmap_key];
    if (key->kind != PEXPR_CHUNK)
        return true;
    Range keys = range_in(zone, key);
    Int128 least = MAX(keys.min, index->min_key);
    Int128 greatest = MIN(keys.max, index->min_key + (Int128)index->key_span - 1);
    return least <= greatest &&
           rank_at(index->words, (uint64_t)(least - index->min_key)) <
               rank_at(index->words, (uint64_t)(greatest - index->min_key) + 1);
}

static bool zone_may_pass(const Execution *execution, const Pipeline *pipeline, int fragment,
                          int index)
{
    Zone zone = {pipeline->table, fragment, index};
    ARRAY_EACH (op, pipeline->operators)
        if (operator_drops_unmatched(op) && !may_match(execution, op, zone))
            return false;
    const Operator *first = pipeline->operators.items;
    if (first && first->kind == OPERATOR_FILTER)
        ARRAY_EACH (condition, first->conditions)
            if (!may_hold(*condition, zone))
                return false;
    return true;
}

static void add_pieces(GArray *morsels, Morsel whole, int64_t max_rows)
{
    for (Morsel piece = whole; piece.begin < whole.end; piece.begin = piece.end) {
        piece.end = MIN(piece.begin + max_rows, whole.end);
        g_array_append_val(morsels, piece);
    }
}

/* A share may begin and end in the middle of a fragment. */
static void add_range(GArray *morsels, const Execution *execution, const Pipeline *pipeline,
                      ShareRange range, int64_t max_rows)
{
    const Table *table = pipeline->table;
    int64_t begin = range.begin, end = range.end;
    for (int i = 0; end > 0; i++) {
        int64_t rows = table->fragment_rows[i];
        if (begin < rows && zone_may_pass(execution, pipeline, i, WHOLE_FRAGMENT))
            add_pieces(morsels,
                       (Morsel){.fragment = i, .begin = MAX(begin, 0), .end = MIN(end, rows)},
                       max_rows);
        begin -= rows;
        end -= rows;
    }
}

static void add_fragments(GArray *morsels, const Execution *execution, const Pipeline *pipeline,
                          int64_t max_rows)
{
    Share share = pipeline->share;
    int64_t rows = pipeline->table->row_count;
    if (!share.skipped)
        add_range(morsels, execution, pipeline,
                  (ShareRange){share_begin(share, rows), share_end(share, rows)}, max_rows);
    for (int i = 0; share.skipped && i < share.range_count; i++)
        add_range(morsels, execution, pipeline, share.ranges[i], max_rows);
}

int64_t source_row_count(const Execution *execution, const Pipeline *pipeline)
{
    if (pipeline->source)
        return view_of(execution, pipeline->source)->row_count;
    return pipeline->table ? share_size(pipeline->share, pipeline->table->row_count)
                           : pipeline->max_rows;
}

bool probes_an_empty_table(const Execution *execution, const Pipeline *pipeline)
{
    ARRAY_EACH (op, pipeline->operators)
        if (operator_drops_unmatched(op) && view_of(execution, op->table)->row_count == 0)
            return true;
    return false;
}

GArray *morsels_of_rows(const RowSet *rows, int64_t max_rows)
{
    GArray *morsels = g_array_new(false, false, sizeof(Morsel));
    for (int i = 0; i < rowset_span_count(rows); i++) {
        const Span *span = rowset_span(rows, i);
        add_pieces(morsels, (Morsel){.set = rows, .span = span, .end = span->count}, max_rows);
    }
    return morsels;
}

GArray *morsels_of(const Execution *execution, const Pipeline *pipeline, int64_t max_rows)
{
    const Table *table = pipeline->table;
    const StepResult *source = pipeline->source ? result_of(execution, pipeline->source) : NULL;
    if (source && !source->entries)
        return morsels_of_rows(&source->rows, max_rows);
    GArray *morsels = g_array_new(false, false, sizeof(Morsel));
    if (table) {
        add_fragments(morsels, execution, pipeline, max_rows);
    } else {
        const void *rows = source ? source->entries : NULL;
        if (pipeline->dictionary)
            rows = pipeline->dictionary->block;
        add_pieces(morsels, (Morsel){.rows = rows, .end = source_row_count(execution, pipeline)},
                   max_rows);
    }
    return morsels;
}

/* Adds the runs of zones that may pass. Testing zones is serial work, so if the first and the last
 * may pass, those between are taken to. */
static void add_zones(GArray *morsels, const Execution *execution, const Pipeline *pipeline,
                      Morsel whole)
{
    int count = zone_count(pipeline->table, whole.fragment);
    if (zone_may_pass(execution, pipeline, whole.fragment, 0) &&
        zone_may_pass(execution, pipeline, whole.fragment, count - 1)) {
        g_array_append_val(morsels, whole);
        return;
    }
    Morsel run = whole;
    for (int64_t zone = 0, start = 0; zone <= count; zone++) {
        int64_t rows =
            zone < count ? zone_rows((Zone){pipeline->table, whole.fragment, (int)zone}) : 0;
        if (zone == count || !zone_may_pass(execution, pipeline, whole.fragment, (int)zone)) {
            run.end = MIN(start, whole.end);
            add_pieces(morsels, run, INT32_MAX);
            run.begin = MAX(start + rows, whole.begin);
        }
        start += rows;
    }
}

/* A deferred chunk is decoded whole, so skipping a part of it would save little. */
GArray *morsels_of_zones(const Execution *execution, const Pipeline *pipeline)
{
    g_autoptr(GArray) fragments = morsels_of(execution, pipeline, INT32_MAX);
    if (!pipeline->table || pipeline->table->is_deferred)
        return g_steal_pointer(&fragments);
    GArray *morsels = g_array_new(false, false, sizeof(Morsel));
    for (guint i = 0; i < fragments->len; i++)
        add_zones(morsels, execution, pipeline, g_array_index(fragments, Morsel, i));
    return morsels;
}

int64_t morsels_row_count(const GArray *morsels)
{
    int64_t rows = 0;
    for (guint i = 0; i < morsels->len; i++)
        rows += g_array_index(morsels, Morsel, i).end - g_array_index(morsels, Morsel, i).begin;
    return rows;
}

GArray *morsels_split(const GArray *morsels, int64_t max_rows)
{
    GArray *pieces = g_array_new(false, false, sizeof(Morsel));
    for (guint i = 0; i < morsels->len; i++)
        add_pieces(pieces, g_array_index(morsels, Morsel, i), max_rows);
    return pieces;
}

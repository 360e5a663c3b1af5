/* LLVM's NVPTX target aborts the process on an operation that it cannot lower, so steps, states and
 * expressions are checked against an allow-list. */
#include "engine/codegen/gpu/gpu.h"

typedef struct {
    Compiler *compiler;
    GHashTable *seen[2]; /* by is_fallback */
    bool is_fallback;
    const char *obstacle;
} Survey;

/* A lookup table has NULL where its function failed or gave long text, and a row that finds that
 * calls the function. Few queries have such a row, so the function need not be one that a device
 * has. */
static bool falls_back_from_lookup(const PhysicalExpr *pexpr)
{
    PhysicalExpr *const *args = pexpr->args.items;
    return pexpr->kind == PEXPR_CASE && pexpr->args.count == 3 && args[1]->kind == PEXPR_LOOKUP &&
           args[0]->kind == PEXPR_NOT && args[0]->args.items[0]->kind == PEXPR_IS_NULL &&
           args[0]->args.items[0]->args.items[0] == args[1] &&
           (args[2]->can_fail || type_is_string(pexpr->ptype.type));
}

static void survey_pexpr(Survey *survey, const PhysicalExpr *pexpr)
{
    if (!pexpr || survey->obstacle ||
        !g_hash_table_add(survey->seen[survey->is_fallback], (gpointer)pexpr))
        return;
    switch (pexpr->kind) {
    case PEXPR_CONSTANT:
    case PEXPR_CHUNK:
    case PEXPR_SLOT:
    case PEXPR_MATCHED:
    case PEXPR_POSITION:
    case PEXPR_DECODE:
    case PEXPR_LOOKUP:
    case PEXPR_TO_DOUBLE:
    case PEXPR_DIGIT:
    case PEXPR_REST:
    case PEXPR_ADD ... PEXPR_REMAINDER:
    case PEXPR_EQUAL ... PEXPR_CASE:
        break;
    case PEXPR_CALL:
        if (!survey->is_fallback && !compiler_device_has(survey->compiler, pexpr->function->symbol))
            survey->obstacle = "a function needs the host";
        break;
    default:
        survey->obstacle = "an operation needs the host";
    }
    bool was_fallback = survey->is_fallback;
    for (int i = 0; i < pexpr->args.count; i++) {
        survey->is_fallback = was_fallback || (i == 2 && falls_back_from_lookup(pexpr));
        survey_pexpr(survey, pexpr->args.items[i]);
    }
    survey->is_fallback = was_fallback;
}

static void survey_pipeline(Survey *survey, const Pipeline *pipeline)
{
    if (pipeline->operators.count > GRID_GROUP_COUNTER || pipeline->stream_count > GRID_MAX_TABLES)
        survey->obstacle = "it has too many joins";
    ARRAY_EACH (op, pipeline->operators) {
        if (op->kind == OPERATOR_EXPAND)
            survey->obstacle = "unnest and series need the host";
        if (op->range_tests.count)
            survey->obstacle = "a range join needs the host's search trees";
        survey_pexpr(survey, op->keys_match); /* this covers the keys */
        ARRAY_EACH (condition, op->conditions)
            survey_pexpr(survey, *condition);
    }
    ARRAY_EACH (assignment, pipeline->assignments)
        survey_pexpr(survey, assignment->pexpr);
}

static const char *kind_obstacle(const Step *step)
{
    switch (step->kind) {
    case STEP_COLLECT:
        return step->limit >= 0 || step->offset ? "it wants only some of its rows" : NULL;
    case STEP_SORT:
        return step->limit == 0 ? "it wants no rows" : NULL;
    case STEP_BUILD:
    case STEP_FLAG:
    case STEP_GROUP:
    case STEP_WINDOW:
    case STEP_OUTPUT:
        return NULL;
    case STEP_LOOKUP:
        return "the CPU makes lookup tables";
    default:
        return "no kernel does this";
    }
}

const char *gpu_obstacle(Compiler *compiler, const Step *step)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) seen_in_fallbacks = g_hash_table_new(NULL, NULL);
    Survey survey = {compiler, {seen, seen_in_fallbacks}, false, kind_obstacle(step)};
    if (survey.obstacle)
        return survey.obstacle;
    ARRAY_EACH (pipeline, step->pipelines)
        survey_pipeline(&survey, *pipeline);
    if (states_hold_text(step->states))
        return "one of its aggregates holds text";
    ARRAY_EACH (state, step->states) {
        /* The kernel guards a 128-bit sum, by the width of its addends. */
        if (state->checked && state->slots[0]->field.ptype.width <= 8)
            return "one of its sums may overflow";
        for (int i = 0; i < state->count; i++)
            survey_pexpr(&survey, state->inputs[i]);
    }
    return survey.obstacle;
}

/* The number of values that a key can take, counting NULL; 0 if they do not fit in a word. */
int64_t gpu_ptype_words(const PhysicalType *ptype)
{
    if (!ptype_is_integer(ptype) || ptype_width(ptype->range) > 8)
        return 0;
    Int128 words = ptype->range.max - ptype->range.min + 1 + ptype->nullable;
    return words > 0 && words < INT64_MAX ? (int64_t)words : 0;
}

int64_t gpu_key_words(const Step *step)
{
    int64_t words = 1;
    ARRAY_EACH (key, step->key_exprs)
        if (__builtin_mul_overflow(words, gpu_ptype_words(&(*key)->ptype), &words))
            return 0;
    return words;
}

bool gpu_groups_need_locks(const Step *step)
{
    ARRAY_EACH (state, step->states)
        if (!state_merges_atomically(state))
            return true;
    return false;
}

/* An odd number of words spreads adjacent copies over the banks. */
int gpu_shared_row_size(const Step *step)
{
    return (step->row_size + (gpu_groups_need_locks(step) ? 8 : 0)) | 8;
}

int64_t gpu_direct_key_count(const Operator *probe)
{
    if (probe->keys.count != 1 || probe->table->null_keys_match ||
        !gpu_ptype_words(&probe->keys.items[0]->ptype) || !probe->table->keys.items[0]->live)
        return 0;
    const PhysicalType *built = &probe->table->keys.items[0]->field.ptype;
    return built->width <= 8 ? MAX(gpu_ptype_words(built) - built->nullable, 0) : 0;
}

size_t gpu_shared_bytes(const Step *step, const Pipeline *pipeline, const GpuShape *shape)
{
    if (gpu_step_appends(step))
        return sizeof(GridAppend) + (size_t)__builtin_popcount(gpu_kept_streams(step, pipeline)) *
                                        GRID_APPEND_ROWS * sizeof(uint64_t);
    return step->kind == STEP_GROUP && shape->layout == GROUPS_SHARED
               ? (size_t)(gpu_key_words(step) * shape->copies * gpu_shared_row_size(step))
               : 0;
}

/* An unfiltered table rejects few probes, since most foreign keys have a match. */
bool gpu_probe_is_filtered(const Operator *probe)
{
    if (!probe->table || !probe->keys.count || !operator_drops_unmatched(probe))
        return false;
    const Pipeline *built = probe->table->pipelines.items[0];
    return !built->table || built->operators.count > 0;
}

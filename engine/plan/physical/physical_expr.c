/* Builds and interns physical expressions. Each gets its physical type from the transfer rules of
 * bounds.h. */
#include "engine/plan/physical/physical_expr.h"

#include "engine/runtime/decimal.h"

#include <string.h>

static const Type BOOLEAN = {TYPE_BOOLEAN, 0}, INTEGER = {TYPE_INTEGER, 0};

struct PhysicalExprPool {
    Arena *arena;
    GHashTable *all;
    int variable_count;
};

PhysicalType ptype_of(Type type, Range range, bool nullable)
{
    int width = type_is_string(type)       ? (int)sizeof(TextField)
                : type.kind == TYPE_DOUBLE ? (int)sizeof(double)
                                           : ptype_width(range);
    return (PhysicalType){.range = range, .type = type, .width = width, .nullable = nullable};
}

PhysicalType ptype_union(PhysicalType a, PhysicalType b)
{
    Range range = bounds_union((Bounds){.exact = a.range}, (Bounds){.exact = b.range}).exact;
    PhysicalType ptype = ptype_of(a.type, range, a.nullable || b.nullable);
    if (a.dictionary && a.dictionary == b.dictionary) {
        ptype.dictionary = a.dictionary;
        ptype.width = ptype_width(range);
    }
    return ptype;
}

static guint pexpr_hash(gconstpointer key)
{
    const PhysicalExpr *pexpr = key;
    guint hash = pexpr->kind ^ g_direct_hash(pexpr->column) ^ g_direct_hash(pexpr->slot);
    ARRAY_EACH (arg, pexpr->args)
        hash = hash * 31 + (guint)(*arg)->id;
    if (pexpr->kind != PEXPR_CONSTANT || pexpr->constant.null)
        return hash;
    return hash + (guint)datum_hash(pexpr->ptype.type, pexpr->constant.as);
}

static gboolean pexpr_same(gconstpointer left, gconstpointer right)
{
    const PhysicalExpr *a = left, *b = right;
    if (a->kind != b->kind || !type_equal(a->ptype.type, b->ptype.type) ||
        a->ptype.nullable != b->ptype.nullable || a->column != b->column || a->slot != b->slot ||
        a->step != b->step || a->function != b->function || a->stream != b->stream ||
        a->lenient != b->lenient || a->fixed != b->fixed || a->args.count != b->args.count)
        return false;
    for (int i = 0; i < a->args.count; i++)
        if (a->args.items[i] != b->args.items[i])
            return false;
    if (a->kind == PEXPR_CURSOR)
        return a->ptype.range.min == b->ptype.range.min && a->ptype.range.max == b->ptype.range.max;
    return a->kind != PEXPR_CONSTANT || a->constant.null ||
           datum_compare(a->ptype.type, a->constant.as, b->constant.as) == 0;
}

PhysicalExprPool *pexpr_pool_new(Arena *arena)
{
    PhysicalExprPool *pexprs = ARENA_NEW(arena, PhysicalExprPool);
    pexprs->arena = arena;
    pexprs->all = arena_own(arena, g_hash_table_new(pexpr_hash, pexpr_same),
                            (GDestroyNotify)g_hash_table_unref);
    return pexprs;
}

int pexpr_pool_count(const PhysicalExprPool *pexprs)
{
    return (int)g_hash_table_size(pexprs->all);
}

static PhysicalExpr *intern(PhysicalExprPool *pexprs, PhysicalExpr draft, int count,
                            PhysicalExpr *const *args)
{
    draft.args = (PhysicalExprList){(PhysicalExpr **)args, count};
    PhysicalExpr *pexpr = g_hash_table_lookup(pexprs->all, &draft);
    if (pexpr)
        return pexpr;
    pexpr = arena_copy(pexprs->arena, &draft, sizeof draft);
    pexpr->args.items = arena_copy(pexprs->arena, args, (size_t)count * sizeof(PhysicalExpr *));
    pexpr->id = pexpr_pool_count(pexprs);
    pexpr->size = 1;
    ARRAY_EACH (arg, pexpr->args) {
        pexpr->can_fail |= (*arg)->can_fail;
        pexpr->costly |= (*arg)->costly;
        pexpr->streams |= (*arg)->streams;
        pexpr->size = MIN(pexpr->size + (*arg)->size, INT_MAX / 2);
    }
    g_hash_table_add(pexprs->all, pexpr);
    return pexpr;
}

static Bounds bounds_of(const PhysicalExpr *pexpr)
{
    return (Bounds){pexpr->ptype.range, pexpr->real, pexpr->ptype.nullable, pexpr->can_fail};
}

static Bounds bounds_of_args(int count, PhysicalExpr *const *args)
{
    Bounds all = {0};
    for (int i = 0; i < count; i++)
        all = bounds_union(all, bounds_of(args[i]));
    return all;
}

static PhysicalExpr draft_within(PhysicalExprKind kind, Type type, Bounds bounds)
{
    return (PhysicalExpr){.kind = kind,
                          .ptype = ptype_of(type, bounds.exact, bounds.nullable),
                          .real = bounds.real,
                          .can_fail = bounds.can_fail};
}

/* The logical operation that `kind` computes, which names its transfer rule. */
static ExprKind logical_kind(PhysicalExprKind kind)
{
    static const ExprKind KINDS[] = {
        [PEXPR_ADD] = EXPR_ADD,
        [PEXPR_SUBTRACT] = EXPR_SUBTRACT,
        [PEXPR_MULTIPLY] = EXPR_MULTIPLY,
        [PEXPR_DIVIDE] = EXPR_DIVIDE,
        [PEXPR_REMAINDER] = EXPR_REMAINDER,
        [PEXPR_EQUAL] = EXPR_EQUAL,
        [PEXPR_NOT_EQUAL] = EXPR_NOT_EQUAL,
        [PEXPR_LESS] = EXPR_LESS,
        [PEXPR_LESS_EQUAL] = EXPR_LESS_EQUAL,
        [PEXPR_GREATER] = EXPR_GREATER,
        [PEXPR_GREATER_EQUAL] = EXPR_GREATER_EQUAL,
        [PEXPR_NOT_DISTINCT] = EXPR_NOT_DISTINCT,
        [PEXPR_IS_NULL] = EXPR_IS_NULL,
        [PEXPR_NOT] = EXPR_NOT,
        [PEXPR_AND] = EXPR_AND,
        [PEXPR_OR] = EXPR_OR,
    };
    return KINDS[kind];
}

static PhysicalExpr *constant(PhysicalExprPool *pexprs, Type type, Value value, bool fixed)
{
    PhysicalExpr draft = draft_within(PEXPR_CONSTANT, type, bounds_of_constant(type, value));
    draft.constant = value.null ? (Value){.null = true} : value;
    draft.fixed = fixed || value.null || type.kind == TYPE_BOOLEAN;
    return intern(pexprs, draft, 0, NULL);
}

PhysicalExpr *pexpr_constant(PhysicalExprPool *pexprs, Type type, Value value)
{
    return constant(pexprs, type, value, false);
}

PhysicalExpr *pexpr_fixed(PhysicalExprPool *pexprs, Type type, Value value)
{
    return constant(pexprs, type, value, true);
}

PhysicalExpr *pexpr_fixed_integer(PhysicalExprPool *pexprs, Int128 value)
{
    return pexpr_fixed(pexprs, INTEGER, (Value){.as.exact = value});
}

PhysicalExpr *pexpr_boolean(PhysicalExprPool *pexprs, bool value)
{
    return pexpr_fixed(pexprs, BOOLEAN, (Value){.as.exact = value});
}

PhysicalExpr *pexpr_null(PhysicalExprPool *pexprs, Type type)
{
    return pexpr_fixed(pexprs, type, (Value){.null = true});
}

PhysicalExpr *pexpr_chunk(PhysicalExprPool *pexprs, const TableColumn *column)
{
    PhysicalExpr draft = {
        .kind = PEXPR_CHUNK, .ptype = column->ptype, .column = column, .streams = 1};
    draft.real = bounds_of_stored(column).real;
    return intern(pexprs, draft, 0, NULL);
}

PhysicalExpr *pexpr_slot(PhysicalExprPool *pexprs, int stream, Slot *slot, bool outer)
{
    PhysicalExpr draft = {
        .kind = PEXPR_SLOT, .ptype = slot->field.ptype, .slot = slot, .stream = stream};
    draft.ptype.nullable |= outer;
    draft.streams = 1U << stream;
    draft.real = bounds_of_type(draft.ptype.type, true).real;
    return intern(pexprs, draft, 0, NULL);
}

static PhysicalExpr *predicate(PhysicalExprPool *pexprs, PhysicalExprKind kind, int count,
                               PhysicalExpr *const *args)
{
    PhysicalExpr draft = draft_within(
        kind, BOOLEAN, bounds_predicate(logical_kind(kind), bounds_of_args(count, args)));
    draft.costly = kind != PEXPR_IS_NULL && ptype_is_plain_text(&args[0]->ptype);
    return intern(pexprs, draft, count, args);
}

PhysicalExpr *pexpr_matched(PhysicalExprPool *pexprs, int stream, Step *table)
{
    PhysicalExpr draft = draft_within(PEXPR_MATCHED, BOOLEAN, bounds_of_type(BOOLEAN, false));
    draft.stream = stream;
    draft.streams = 1U << stream;
    draft.step = table;
    return intern(pexprs, draft, 0, NULL);
}

PhysicalExpr *pexpr_position(PhysicalExprPool *pexprs)
{
    PhysicalType ptype = ptype_of(INTEGER, (Range){0, INT64_MAX}, false);
    return intern(pexprs, (PhysicalExpr){.kind = PEXPR_POSITION, .ptype = ptype, .streams = 1}, 0,
                  NULL);
}

PhysicalExpr *pexpr_lookup(PhysicalExprPool *pexprs, Step *step, Slot *slot, PhysicalExpr *code)
{
    PhysicalExpr draft = {
        .kind = PEXPR_LOOKUP, .ptype = slot->field.ptype, .slot = slot, .step = step};
    draft.ptype.nullable |= code->ptype.nullable;
    draft.real = bounds_of_type(draft.ptype.type, true).real;
    return intern(pexprs, draft, 1, &code);
}

PhysicalExpr *pexpr_plain(PhysicalExprPool *pexprs, PhysicalExpr *pexpr)
{
    if (!pexpr->ptype.dictionary)
        return pexpr;
    PhysicalType ptype = ptype_of(pexpr->ptype.type, (Range){0, 0}, pexpr->ptype.nullable);
    return intern(pexprs, (PhysicalExpr){.kind = PEXPR_DECODE, .ptype = ptype}, 1, &pexpr);
}

PhysicalExpr *pexpr_to_double(PhysicalExprPool *pexprs, PhysicalExpr *exact)
{
    static const RtFunction WIDE = RT_FUNCTION(rt_decimal_to_double);
    const Type DOUBLE = {TYPE_DOUBLE, 0}, from = exact->ptype.type;
    Range range = exact->ptype.range;
    if (from.scale > 0 && range_magnitude(range) > DOUBLE_MAX_EXACT_INTEGER)
        return pexpr_call(pexprs, &WIDE, DOUBLE, (Place){0}, false, 2,
                          (PhysicalExpr *[]){exact, pexpr_fixed_integer(pexprs, from.scale)});
    Bounds bounds = bounds_to_double(from, bounds_of(exact));
    return intern(pexprs, draft_within(PEXPR_TO_DOUBLE, DOUBLE, bounds), 1, &exact);
}

PhysicalExpr *pexpr_arithmetic(PhysicalExprPool *pexprs, PhysicalExprKind kind, Type type,
                               Place place, PhysicalExpr *a, PhysicalExpr *b)
{
    Overflow overflow;
    PhysicalExpr draft = draft_within(
        kind, type,
        bounds_arithmetic(logical_kind(kind), type, bounds_of(a), bounds_of(b), &overflow));
    draft.overflow = overflow;
    draft.place = place;
    return intern(pexprs, draft, 2, (PhysicalExpr *[]){a, b});
}

static PhysicalExpr *division_step(PhysicalExprPool *pexprs, PhysicalExprKind kind, Int128 size,
                                   int count, PhysicalExpr *const *args)
{
    Bounds bounds = bounds_of_args(count, args);
    bounds.exact = (Range){-size, size};
    return intern(pexprs, draft_within(kind, (Type){TYPE_DECIMAL, 0}, bounds), count, args);
}

PhysicalExpr *pexpr_digit(PhysicalExprPool *pexprs, PhysicalExpr *rest, PhysicalExpr *radix,
                          PhysicalExpr *inverse, Int128 size)
{
    return division_step(pexprs, PEXPR_DIGIT, size, 3, (PhysicalExpr *[]){rest, radix, inverse});
}

PhysicalExpr *pexpr_rest(PhysicalExprPool *pexprs, PhysicalExpr *rest, PhysicalExpr *radix,
                         PhysicalExpr *digit, PhysicalExpr *divisor)
{
    return division_step(pexprs, PEXPR_REST, range_magnitude(divisor->ptype.range), 4,
                         (PhysicalExpr *[]){rest, radix, digit, divisor});
}

/* The comparison that holds with the arguments exchanged. */
static PhysicalExprKind mirror(PhysicalExprKind comparison)
{
    switch (comparison) {
    case PEXPR_LESS:
        return PEXPR_GREATER;
    case PEXPR_LESS_EQUAL:
        return PEXPR_GREATER_EQUAL;
    case PEXPR_GREATER:
        return PEXPR_LESS;
    case PEXPR_GREATER_EQUAL:
        return PEXPR_LESS_EQUAL;
    default:
        return comparison;
    }
}

/* The code to compare with, so that comparing codes gives the same result as comparing their texts
 * with `text`. */
static PhysicalExpr *code_for(PhysicalExprPool *pexprs, PhysicalExprKind kind,
                              const PhysicalType *coded, Datum text)
{
    int32_t low = 0, high = coded->dictionary->count;
    bool found = false;
    while (low < high) {
        int32_t middle = (low + high) / 2;
        Datum entry = {.text = text_block_get(coded->dictionary->block, middle)};
        int order = datum_compare(coded->type, entry, text);
        found |= order == 0;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    /* An absent text lies between the codes low - 1 and low. */
    if (!found && kind != PEXPR_LESS && kind != PEXPR_GREATER_EQUAL)
        low = kind == PEXPR_LESS_EQUAL || kind == PEXPR_GREATER ? low - 1 : -1;
    return pexpr_constant(pexprs, INTEGER, (Value){.as.exact = low});
}

PhysicalExpr *pexpr_compare(PhysicalExprPool *pexprs, PhysicalExprKind kind, PhysicalExpr *a,
                            PhysicalExpr *b)
{
    if (a->kind == PEXPR_CONSTANT && b->kind != PEXPR_CONSTANT)
        return pexpr_compare(pexprs, mirror(kind), b, a);
    if (kind == PEXPR_NOT_DISTINCT && !a->ptype.nullable && !b->ptype.nullable)
        kind = PEXPR_EQUAL;
    if (a->ptype.dictionary && b->kind == PEXPR_CONSTANT && !b->constant.null) {
        b = code_for(pexprs, kind, &a->ptype, b->constant.as);
    } else if (a->ptype.dictionary != b->ptype.dictionary) {
        a = pexpr_plain(pexprs, a);
        b = pexpr_plain(pexprs, b);
    }
    return predicate(pexprs, kind, 2, (PhysicalExpr *[]){a, b});
}

PhysicalExpr *pexpr_is_null(PhysicalExprPool *pexprs, PhysicalExpr *pexpr)
{
    if (!pexpr->ptype.nullable && !pexpr->can_fail)
        return pexpr_boolean(pexprs, false);
    return predicate(pexprs, PEXPR_IS_NULL, 1, &pexpr);
}

static bool is_boolean(const PhysicalExpr *pexpr, bool value)
{
    return pexpr->kind == PEXPR_CONSTANT && !pexpr->constant.null &&
           pexpr->constant.as.exact == value;
}

PhysicalExpr *pexpr_not(PhysicalExprPool *pexprs, PhysicalExpr *pexpr)
{
    if (pexpr->kind == PEXPR_CONSTANT && !pexpr->constant.null)
        return pexpr_boolean(pexprs, !pexpr->constant.as.exact);
    return predicate(pexprs, PEXPR_NOT, 1, &pexpr);
}

PhysicalExpr *pexpr_logic(PhysicalExprPool *pexprs, PhysicalExprKind kind, int count,
                          PhysicalExpr *const *args)
{
    PhysicalExprList kept = {0};
    for (int i = 0; i < count; i++)
        if (!is_boolean(args[i], kind == PEXPR_AND))
            ARRAY_PUSH(pexprs->arena, kept, args[i]);
    if (kept.count <= 1)
        return kept.count ? kept.items[0] : pexpr_boolean(pexprs, kind == PEXPR_AND);
    return predicate(pexprs, kind, kept.count, kept.items);
}

static bool is_result(int index, int count)
{
    return index % 2 || index == count - 1;
}

/* A CASE stays coded if each result is from one dictionary, or is a constant that it has, or NULL.
 * The constants then become codes. Returns NULL for any other. */
static PhysicalExpr *coded_choice(PhysicalExprPool *pexprs, int count, PhysicalExpr *const *args,
                                  bool may_be_null)
{
    PhysicalExpr draft = {.kind = PEXPR_CASE};
    for (int i = 0; i < count && !draft.ptype.dictionary; i++)
        draft.ptype = args[i]->ptype;
    if (!draft.ptype.dictionary)
        return NULL;
    PhysicalExpr **codes = arena_copy(pexprs->arena, args, (size_t)count * sizeof(PhysicalExpr *));
    for (int i = 0; i < count; i++) {
        if (!is_result(i, count))
            continue;
        if (args[i]->kind != PEXPR_CONSTANT && args[i]->ptype.dictionary != draft.ptype.dictionary)
            return NULL;
        if (args[i]->kind == PEXPR_CONSTANT)
            codes[i] = args[i]->constant.null
                           ? pexpr_null(pexprs, INTEGER)
                           : code_for(pexprs, PEXPR_EQUAL, &draft.ptype, args[i]->constant.as);
        if (codes[i]->constant.as.exact < 0)
            return NULL;
        draft.ptype.range = range_union(draft.ptype.range, codes[i]->ptype.range);
        draft.ptype.nullable |= codes[i]->ptype.nullable;
    }
    draft.ptype.width = ptype_width(draft.ptype.range);
    draft.ptype.nullable &= may_be_null;
    return intern(pexprs, draft, count, codes);
}

static PhysicalExpr *choice(PhysicalExprPool *pexprs, int count, PhysicalExpr *const *args,
                            bool may_be_null)
{
    if (count == 1 || is_boolean(args[0], true))
        return args[count > 1];
    PhysicalExpr *coded = coded_choice(pexprs, count, args, may_be_null);
    if (coded)
        return coded;
    PhysicalExpr draft = {.kind = PEXPR_CASE, .ptype = args[count - 1]->ptype};
    draft.real = args[count - 1]->real;
    for (int i = 1; i < count; i += 2) {
        draft.ptype = ptype_union(draft.ptype, args[i]->ptype);
        draft.real = bounds_union(bounds_of(&draft), bounds_of(args[i])).real;
    }
    draft.ptype.nullable &= may_be_null;
    PhysicalExpr **unified =
        arena_copy(pexprs->arena, args, (size_t)count * sizeof(PhysicalExpr *));
    for (int i = 0; i < count; i++)
        unified[i] = pexpr_plain(pexprs, unified[i]);
    return intern(pexprs, draft, count, unified);
}

PhysicalExpr *pexpr_case(PhysicalExprPool *pexprs, int count, PhysicalExpr *const *args)
{
    return choice(pexprs, count, args, true);
}

PhysicalExpr *pexpr_if(PhysicalExprPool *pexprs, PhysicalExpr *condition, PhysicalExpr *then,
                       PhysicalExpr *otherwise)
{
    return pexpr_case(pexprs, 3, (PhysicalExpr *[]){condition, then, otherwise});
}

PhysicalExpr *pexpr_coalesce(PhysicalExprPool *pexprs, int count, PhysicalExpr *const *args)
{
    PhysicalExprList arms = {0};
    int last = 0;
    for (; last < count - 1 && args[last]->ptype.nullable; last++) {
        ARRAY_PUSH(pexprs->arena, arms, pexpr_not(pexprs, pexpr_is_null(pexprs, args[last])));
        ARRAY_PUSH(pexprs->arena, arms, args[last]);
    }
    ARRAY_PUSH(pexprs->arena, arms, args[last]);
    return choice(pexprs, arms.count, arms.items, args[last]->ptype.nullable);
}

PhysicalExpr *pexpr_call(PhysicalExprPool *pexprs, const RtFunction *function, Type type,
                         Place place, bool lenient, int count, PhysicalExpr *const *args)
{
    PhysicalExpr **plain = ARENA_ARRAY(pexprs->arena, PhysicalExpr *, count);
    for (int i = 0; i < count; i++)
        plain[i] = pexpr_plain(pexprs, args[i]);
    Bounds bounds = bounds_call(function, type, lenient, bounds_of_args(count, args));
    const PhysicalExpr *last = function->keeps_order ? args[count - 1] : NULL;
    if (last && (count == 1 || (last->kind == PEXPR_CONSTANT && !last->constant.null)))
        bounds = bounds_monotonic(function, bounds, args[0]->ptype.range, last->constant.as);
    PhysicalExpr draft = draft_within(PEXPR_CALL, type, bounds);
    draft.function = function;
    draft.lenient = lenient;
    draft.place = place;
    draft.costly = true;
    return intern(pexprs, draft, count, plain);
}

PhysicalExpr *pexpr_coding_call(PhysicalExprPool *pexprs, const RtFunction *function,
                                PhysicalType coded, int count, PhysicalExpr *const *args)
{
    PhysicalExpr draft = {.kind = PEXPR_CALL, .ptype = coded, .function = function, .costly = true};
    draft.ptype.nullable = true;
    return intern(pexprs, draft, count, args);
}

PhysicalExpr *pexpr_cursor(PhysicalExprPool *pexprs, int stream, Range range)
{
    PhysicalExpr draft = draft_within(PEXPR_CURSOR, INTEGER, (Bounds){.exact = range});
    draft.stream = stream;
    draft.streams = 1U << stream;
    return intern(pexprs, draft, 0, NULL);
}

PhysicalExpr *pexpr_variable(PhysicalExprPool *pexprs, Type type)
{
    PhysicalExpr draft = draft_within(PEXPR_VARIABLE, type, bounds_of_variable(type));
    draft.stream = pexprs->variable_count++;
    return intern(pexprs, draft, 0, NULL);
}

PhysicalExpr *pexpr_loop(PhysicalExprPool *pexprs, PhysicalExprKind kind,
                         PhysicalExpr *const args[LOOP_ARGS])
{
    Type type = args[1]->ptype.type;
    PhysicalExpr draft = draft_within(
        kind, type, bounds_loop(type, bounds_of_args(1, args), bounds_of_args(1, args + 1)));
    draft.costly = true;
    return intern(pexprs, draft, LOOP_ARGS, args);
}

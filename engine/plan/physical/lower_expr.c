/* Lowers an Expr to a PhysicalExpr. Casts become arithmetic, and IN becomes comparisons or a binary
 * search. Each operation is then offered to lower_lookup.c. */
#include "engine/plan/physical/lower.h"

#include "engine/plan/physical/lower_quotients.h"
#include "engine/runtime/functions.h"
#include "engine/runtime/precise.h"
#include "engine/runtime/search.h"
#include "engine/runtime/short_text.h"
#include "engine/types/interval.h"

static const Type WHOLE = {TYPE_DECIMAL, 0}, INTEGER = {TYPE_INTEGER, 0},
                  BOOLEAN = {TYPE_BOOLEAN, 0};

static PhysicalExpr *lower_cast(PhysicalExprPool *pexprs, const Expr *cast, PhysicalExpr *value)
{
    if (cast->type.kind == TYPE_DOUBLE)
        return value->ptype.type.kind == TYPE_DOUBLE ? value : pexpr_to_double(pexprs, value);
    int added = cast->type.scale - value->ptype.type.scale;
    PhysicalExpr *factor = pexpr_fixed_integer(pexprs, power_of_ten(ABS(added)));
    if (added >= 0)
        return pexpr_arithmetic(pexprs, PEXPR_MULTIPLY, cast->type, cast->place, value, factor);
    /* The remainder divided by half the factor is -1, 0 or 1, which is what rounding adds. */
    PhysicalExpr *half = pexpr_fixed_integer(pexprs, power_of_ten(-added) / 2);
    PhysicalExpr *whole = pexpr_arithmetic(pexprs, PEXPR_DIVIDE, WHOLE, cast->place, value, factor);
    PhysicalExpr *rest =
        pexpr_arithmetic(pexprs, PEXPR_REMAINDER, WHOLE, cast->place, value, factor);
    PhysicalExpr *carry = pexpr_arithmetic(pexprs, PEXPR_DIVIDE, WHOLE, cast->place, rest, half);
    return pexpr_arithmetic(pexprs, PEXPR_ADD, cast->type, cast->place, whole, carry);
}

static int compare_data(gconstpointer a, gconstpointer b, gpointer type)
{
    return datum_compare(*(const Type *)type, *(const Datum *)a, *(const Datum *)b);
}

static Text sorted_list(Arena *arena, Type type, PhysicalExpr *const *constants, int count)
{
    bool is_text = type_is_string(type);
    size_t at = sizeof(SortedList) + (size_t)count * sizeof(Datum), size = at;
    for (int i = 0; is_text && i < count; i++)
        size += (size_t)constants[i]->constant.as.text.length;
    SortedList *list = arena_alloc(arena, size);
    list->kind = is_text ? SEARCH_TEXT : type_is_exact(type) ? SEARCH_EXACT : SEARCH_REAL;
    list->count = count;
    for (int i = 0; i < count; i++)
        list->values[i] = constants[i]->constant.as;
    qsort_r(list->values, (size_t)count, sizeof(Datum), compare_data, &type);
    for (int i = 0; is_text && i < count; i++) {
        Text *text = &list->values[i].text;
        if (text->length)
            memcpy((char *)list + at, text->bytes, (size_t)text->length);
        text->bytes = (const char *)at;
        at += (size_t)text->length;
    }
    return (Text){(const char *)list, (int64_t)size};
}

/* If the list is of short texts, makes integers of them and of the plain text that is sought. */
static void pack_short_texts(PhysicalExprPool *pexprs, const Expr *in, PhysicalExpr **args)
{
    static const RtFunction pack = RT_FUNCTION(kernel_pack_text);
    if (args[0]->ptype.type.kind != TYPE_TEXT || args[0]->ptype.dictionary || in->args.count <= 2)
        return;
    for (int i = 1; i < in->args.count; i++)
        if (args[i]->constant.as.text.length > SHORT_TEXT_BYTES)
            return;
    args[0] = pexpr_call(pexprs, &pack, INTEGER, in->place, false, 1, args);
    for (int i = 1; i < in->args.count; i++)
        args[i] = pexpr_constant(pexprs, INTEGER,
                                 (Value){.as.exact = short_text_pack(args[i]->constant.as.text)});
}

static PhysicalExpr *lower_in(Lowering *lowering, const Expr *in, PhysicalExpr **args)
{
    enum { MAX_COMPARED = 8 };
    PhysicalExprPool *pexprs = lowering->pexprs;
    int count = in->args.count - 1;
    pack_short_texts(pexprs, in, args);
    if (count <= MAX_COMPARED) {
        for (int i = 1; i <= count; i++)
            args[i] = pexpr_compare(pexprs, PEXPR_EQUAL, args[0], args[i]);
        return pexpr_logic(pexprs, PEXPR_OR, count, args + 1);
    }
    Value list = {.as.text = sorted_list(lowering->arena, args[0]->ptype.type, args + 1, count)};
    static const RtFunction search = RT_FUNCTION(kernel_search);
    return pexpr_call(
        pexprs, &search, BOOLEAN, in->place, false, 2,
        (PhysicalExpr *[]){args[0], pexpr_constant(pexprs, (Type){TYPE_TEXT, 0}, list)});
}

/* Splits `value` into whole units and a rest that is never negative. Kernels divide by
 * multiplying, since the unit is a fixed constant. Returns the units for PEXPR_DIVIDE and the rest
 * for PEXPR_REMAINDER, or NULL if the range of `value` is too wide for 64 bits. */
static PhysicalExpr *floor_division(PhysicalExprPool *pexprs, const Expr *call,
                                    PhysicalExprKind kind, PhysicalExpr *value, Int128 unit)
{
    Range range = value->ptype.range;
    if (range.min < unit - INT64_MAX || range.max > INT64_MAX ||
        range.max - range.min > INT64_MAX - unit)
        return NULL;
    Int128 first = range.min / unit - (range.min % unit < 0);
    PhysicalExpr *origin = pexpr_constant(pexprs, INTEGER, (Value){.as.exact = first * unit});
    PhysicalExpr *since =
        pexpr_arithmetic(pexprs, PEXPR_SUBTRACT, INTEGER, call->place, value, origin);
    PhysicalExpr *divisor = pexpr_fixed_integer(pexprs, unit);
    if (kind == PEXPR_REMAINDER)
        return pexpr_arithmetic(pexprs, kind, call->type, call->place, since, divisor);
    return pexpr_arithmetic(pexprs, PEXPR_ADD, call->type, call->place,
                            pexpr_arithmetic(pexprs, kind, INTEGER, call->place, since, divisor),
                            pexpr_constant(pexprs, INTEGER, (Value){.as.exact = first}));
}

/* The constant's value, or -1 if it is not a constant of 64 bits. */
static Int128 constant_or_negative(const PhysicalExpr *pexpr)
{
    bool is_known = pexpr->kind == PEXPR_CONSTANT && !pexpr->constant.null;
    return is_known && pexpr->constant.as.exact <= INT64_MAX ? pexpr->constant.as.exact : -1;
}

static bool is_always_within(const PhysicalExpr *value, const PhysicalExpr *limit, Type type)
{
    return type_equal(value->ptype.type, type) &&
           range_magnitude(value->ptype.range) <= limit->ptype.range.min;
}

/* The calls that cut a timestamp, or round a quotient, become arithmetic. That saves the call, and
 * gives the result a narrow range, so that it can index a table of groups or a lookup table. */
static PhysicalExpr *lower_call(PhysicalExprPool *pexprs, const Expr *call, PhysicalExpr **args)
{
    RtFunc *function = call->function->call;
    if (function == rt_within && is_always_within(args[0], args[1], call->type))
        return args[0];
    Int128 unit = function == rt_date_of || function == rt_time_of ? MICROS_PER_DAY
                  : function == rt_floor_divide                    ? constant_or_negative(args[1])
                                                                   : 0;
    PhysicalExprKind kind = function == rt_time_of ? PEXPR_REMAINDER : PEXPR_DIVIDE;
    PhysicalExpr *inlined = unit > 0 ? floor_division(pexprs, call, kind, args[0], unit)
                                     : lower_quotient_call(pexprs, call, args);
    return inlined ? inlined
                   : pexpr_call(pexprs, call->function, call->type, call->place, call->lenient,
                                call->args.count, args);
}

/* Months and days move the date of a timestamp and leave its time of day, so a lookup table of the
 * dates can serve. NULL if the call does something else, or no table pays. */
static PhysicalExpr *move_date(Lowering *lowering, const Pipeline *pipeline, const Expr *call,
                               PhysicalExpr **args)
{
    PhysicalExprPool *pexprs = lowering->pexprs;
    if (call->kind != EXPR_CALL || call->function->call != rt_add_interval ||
        args[1]->kind != PEXPR_CONSTANT || interval_unpack(args[1]->constant.as.exact).micros != 0)
        return NULL;
    PhysicalExpr *date = floor_division(pexprs, call, PEXPR_DIVIDE, args[0], MICROS_PER_DAY);
    if (!date)
        return NULL;
    PhysicalExpr *midnight = pexpr_arithmetic(pexprs, PEXPR_MULTIPLY, call->type, call->place, date,
                                              pexpr_fixed_integer(pexprs, MICROS_PER_DAY));
    PhysicalExpr *moved = lower_call(pexprs, call, (PhysicalExpr *[]){midnight, args[1]});
    PhysicalExpr *found = lower_to_lookup(lowering, pipeline, moved);
    if (found == moved)
        return NULL;
    return pexpr_arithmetic(pexprs, PEXPR_ADD, call->type, call->place, found,
                            floor_division(pexprs, call, PEXPR_REMAINDER, args[0], MICROS_PER_DAY));
}

/* The divisor of a time of day is a unit, such as an hour. It is fixed, so that kernels multiply.
 */
static PhysicalExpr *right_operand(PhysicalExprPool *pexprs, const Expr *expr, PhysicalExpr **args)
{
    bool is_unit = expr->kind >= EXPR_DIVIDE && args[0]->ptype.type.kind == TYPE_TIME &&
                   args[1]->kind == PEXPR_CONSTANT;
    return is_unit ? pexpr_fixed(pexprs, args[1]->ptype.type, args[1]->constant) : args[1];
}

static PhysicalExpr *lower_operation(Lowering *lowering, const Expr *expr, PhysicalExpr **args)
{
    static const PhysicalExprKind SAME[] = {
        [EXPR_ADD] = PEXPR_ADD,
        [EXPR_SUBTRACT] = PEXPR_SUBTRACT,
        [EXPR_MULTIPLY] = PEXPR_MULTIPLY,
        [EXPR_DIVIDE] = PEXPR_DIVIDE,
        [EXPR_REMAINDER] = PEXPR_REMAINDER,
        [EXPR_EQUAL] = PEXPR_EQUAL,
        [EXPR_NOT_EQUAL] = PEXPR_NOT_EQUAL,
        [EXPR_LESS] = PEXPR_LESS,
        [EXPR_LESS_EQUAL] = PEXPR_LESS_EQUAL,
        [EXPR_GREATER] = PEXPR_GREATER,
        [EXPR_GREATER_EQUAL] = PEXPR_GREATER_EQUAL,
        [EXPR_NOT_DISTINCT] = PEXPR_NOT_DISTINCT,
        [EXPR_AND] = PEXPR_AND,
        [EXPR_OR] = PEXPR_OR,
    };
    PhysicalExprPool *pexprs = lowering->pexprs;
    int count = expr->args.count;
    switch (expr->kind) {
    case EXPR_COLUMN:
        return lower_column(lowering, expr->column);
    case EXPR_CONSTANT:
        return pexpr_constant(pexprs, expr->type, expr->constant);
    case EXPR_ADD ... EXPR_REMAINDER:
        return pexpr_arithmetic(pexprs, SAME[expr->kind], expr->type, expr->place, args[0],
                                right_operand(pexprs, expr, args));
    case EXPR_EQUAL ... EXPR_NOT_DISTINCT:
        return pexpr_compare(pexprs, SAME[expr->kind], args[0], args[1]);
    case EXPR_IN:
        return lower_in(lowering, expr, args);
    case EXPR_IS_NULL:
        return pexpr_is_null(pexprs, args[0]);
    case EXPR_NOT:
        return pexpr_not(pexprs, args[0]);
    case EXPR_AND:
    case EXPR_OR:
        return pexpr_logic(pexprs, SAME[expr->kind], count, args);
    case EXPR_CASE:
        return pexpr_case(pexprs, count, args);
    case EXPR_COALESCE:
        return pexpr_coalesce(pexprs, count, args);
    case EXPR_CAST:
        return lower_cast(pexprs, expr, args[0]);
    case EXPR_CALL:
        return lower_call(pexprs, expr, args);
    case EXPR_MACRO:
    case EXPR_ARGUMENT:
    case EXPR_FLAT_MAP:
    case EXPR_FOLD:
    case EXPR_VARIABLE:
        break;
    }
    g_assert_not_reached();
}

typedef struct OpenLoop {
    int depth;
    PhysicalExpr *const *variables;
    const struct OpenLoop *outer;
} OpenLoop;

/* What encloses an expression: the arguments of its macro, and its loops from the innermost out. */
typedef struct {
    PhysicalExpr *const *arguments;
    const OpenLoop *loop;
} Enclosure;

static PhysicalExpr *lower_within(Lowering *lowering, const Pipeline *pipeline, const Expr *expr,
                                  Enclosure within);

static PhysicalExpr *lower_loop(Lowering *lowering, const Pipeline *pipeline, const Expr *expr,
                                Enclosure within)
{
    PhysicalExprPool *pexprs = lowering->pexprs;
    PhysicalExpr *args[LOOP_ARGS], **variables = args + LOOP_FIRST_VARIABLE;
    variables[LOOP_ITEM] = pexpr_variable(pexprs, expr->args.items[0]->type);
    variables[LOOP_INDEX] = pexpr_variable(pexprs, INTEGER);
    variables[LOOP_OUTPUT] = pexpr_variable(pexprs, expr->type);
    OpenLoop loop = {(int)expr->constant.as.exact, variables, within.loop};
    for (int i = 0; i < LOOP_FIRST_VARIABLE; i++, within.loop = &loop)
        args[i] =
            pexpr_plain(pexprs, lower_within(lowering, pipeline, expr->args.items[i], within));
    return pexpr_loop(pexprs, expr->kind == EXPR_FOLD ? PEXPR_FOLD : PEXPR_FLAT_MAP, args);
}

static PhysicalExpr *find_variable(const OpenLoop *loop, int number)
{
    g_assert(loop);
    return loop->depth == number / LOOP_VARIABLES ? loop->variables[number % LOOP_VARIABLES]
                                                  : find_variable(loop->outer, number);
}

static PhysicalExpr *lower_within(Lowering *lowering, const Pipeline *pipeline, const Expr *expr,
                                  Enclosure within)
{
    if (expr->kind == EXPR_ARGUMENT) {
        g_assert(within.arguments);
        return within.arguments[expr->constant.as.exact];
    }
    if (expr->kind == EXPR_VARIABLE)
        return find_variable(within.loop, (int)expr->constant.as.exact);
    if (expr_is_loop(expr))
        return lower_loop(lowering, pipeline, expr, within);
    PhysicalExpr **args = ARENA_ARRAY(lowering->arena, PhysicalExpr *, expr->args.count);
    for (int i = 0; i < expr->args.count; i++)
        args[i] = lower_within(lowering, pipeline, expr->args.items[i], within);
    if (expr->kind == EXPR_MACRO)
        return lower_within(lowering, pipeline, expr->body, (Enclosure){args, within.loop});
    PhysicalExpr *pexpr = move_date(lowering, pipeline, expr, args);
    if (pexpr)
        return pexpr;
    pexpr = lower_operation(lowering, expr, args);
    /* A table of a ratio would hide its terms from lower_quotients.c. */
    bool is_ratio = pexpr->kind == PEXPR_CALL && pexpr->function->call == rt_precise_ratio;
    return is_ratio ? pexpr : lower_to_lookup(lowering, pipeline, pexpr);
}

PhysicalExpr *lower_expr(Lowering *lowering, const Pipeline *pipeline, const Expr *expr)
{
    return lower_to_text_lookup(lowering, pipeline,
                                lower_within(lowering, pipeline, expr, (Enclosure){0}));
}

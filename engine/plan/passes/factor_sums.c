/* Takes constants out of sums of integers, so that several calls share their states: sum(x + 1)
 * becomes sum(x) + count(x), and sum(2 * x) becomes 2 * sum(x).
 *
 * Preconditions: the arithmetic cannot fail, so the result has room in 38 digits too; and another
 * call sums the same x, since one call alone would gain nothing. */
#include "engine/plan/passes/pass.h"

/* The index of the operand that is the constant, if either is. */
static int constant_side(const Expr *arithmetic)
{
    return arithmetic->args.items[0]->kind != EXPR_CONSTANT;
}

/* If the call sums or counts an integer x with a constant added or multiplied, returns x. */
static Expr *variable_of(const AggregateCall *call)
{
    if ((call->kind != AGGREGATE_SUM && call->kind != AGGREGATE_COUNT) || call->args.count != 1)
        return NULL;
    const Expr *arg = call->args.items[0];
    if (arg->kind < EXPR_ADD || arg->kind > EXPR_MULTIPLY || arg->type.kind != TYPE_INTEGER)
        return NULL;
    Expr *variable = arg->args.items[!constant_side(arg)];
    const Expr *constant = arg->args.items[constant_side(arg)];
    return constant->kind == EXPR_CONSTANT && !constant->constant.null && variable->column &&
                   variable->type.kind == TYPE_INTEGER && !property_can_fail(arg)
               ? variable
               : NULL;
}

/* The SUM and the COUNT of one column. */
typedef struct {
    int sums; /* calls that can use them */
    Column *results[AGGREGATE_SUM + 1];
} Shared;

static Expr *shared_result(Arena *arena, Node *aggregate, Shared *shared, AggregateCall call,
                           AggregateKind kind)
{
    if (!shared->results[kind]) {
        Expr *variable = variable_of(&call);
        Type type = kind == AGGREGATE_SUM ? call.result->type : REWRITE_INTEGER;
        shared->results[kind] = column_new(arena, kind == AGGREGATE_SUM ? "sum" : "count", type);
        ARRAY_PUSH(
            arena, aggregate->aggregates,
            (AggregateCall){.kind = kind,
                            .args = rewrite_concat(arena, (ExprList){&variable, 1}, (ExprList){0}),
                            .result = shared->results[kind],
                            .place = call.place});
    }
    return expr_column(arena, shared->results[kind]);
}

static Expr *from_shared(Arena *arena, Node *aggregate, Shared *shared, AggregateCall call)
{
    Expr *result = shared_result(arena, aggregate, shared, call, call.kind);
    if (call.kind == AGGREGATE_COUNT)
        return result;
    const Expr *arg = call.args.items[0];
    Expr *args[2] = {result, result}, *constant = arg->args.items[constant_side(arg)];
    if (arg->kind != EXPR_MULTIPLY)
        constant = EXPR_NEW(arena, EXPR_MULTIPLY, result->type, arg->place, constant,
                            shared_result(arena, aggregate, shared, call, AGGREGATE_COUNT));
    args[constant_side(arg)] = constant;
    return expr_new(arena, arg->kind, result->type, arg->place, 2, args);
}

static Node *factor_sums(const Optimiser *optimiser, Node *node)
{
    Arena *arena = optimiser->arena;
    IdentityMap by_column = {0};
    ARRAY_EACH (call, node->aggregates) {
        const Expr *variable = call->kind == AGGREGATE_SUM ? variable_of(call) : NULL;
        if (!variable)
            continue;
        if (!identity_get(&by_column, variable->column))
            identity_put(arena, &by_column, variable->column, ARENA_NEW(arena, Shared));
        ((Shared *)identity_get(&by_column, variable->column))->sums++;
    }
    if (by_column.count == 0)
        return node;
    Node *map = node_new(arena, NODE_MAP, node, NULL);
    AggregateList calls = node->aggregates;
    node->aggregates = (AggregateList){0};
    ARRAY_EACH (call, calls) {
        const Expr *variable = variable_of(call);
        Shared *shared = variable ? identity_get(&by_column, variable->column) : NULL;
        if (shared && shared->sums > 1)
            rewrite_define(arena, map, call->result, from_shared(arena, node, shared, *call));
        else
            ARRAY_PUSH(arena, node->aggregates, *call);
    }
    return map->columns.count ? map : node;
}

void pass_factor_sums(Optimiser *optimiser)
{
    optimiser_rewrite(optimiser, factor_sums);
}

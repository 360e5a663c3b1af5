/* Splits an aggregate call in two. Partial counts are summed, and SUM, MIN and MAX are applied
 * again. */
#include "engine/plan/passes/partial_aggregates.h"

#include "engine/plan/analysis/rewrite.h"

bool partial_can_split(const AggregateCall *call)
{
    return call->kind == AGGREGATE_COUNT || call->kind == AGGREGATE_SUM ||
           call->kind == AGGREGATE_MIN || call->kind == AGGREGATE_MAX;
}

Expr *partial_add_call(Arena *arena, Node *aggregate, AggregateCall call, Expr *argument)
{
    call.args = (ExprList){0};
    ARRAY_PUSH(arena, call.args, argument);
    ARRAY_PUSH(arena, aggregate->aggregates, call);
    return expr_column(arena, call.result);
}

void partial_split(Arena *arena, AggregateCall call, Node *first, Node *second, Node *map)
{
    Column *result = call.result;
    call.result = rewrite_twin(arena, result);
    ARRAY_PUSH(arena, first->aggregates, call);
    Expr *partial = expr_column(arena, call.result);
    if (call.kind != AGGREGATE_COUNT) {
        call.result = result;
        partial_add_call(arena, second, call, partial);
        return;
    }
    /* A row that an outer join fills with NULLs counts as a row, but not as a value. */
    partial = EXPR_NEW(arena, EXPR_COALESCE, result->type, call.place, partial,
                       expr_integer(arena, call.args.count == 0));
    call.kind = AGGREGATE_SUM;
    call.result = column_new(arena, result->name, (Type){.kind = TYPE_DECIMAL});
    Expr *sum = EXPR_NEW(arena, EXPR_CAST, result->type, call.place,
                         partial_add_call(arena, second, call, partial));
    rewrite_define(
        arena, map, result,
        EXPR_NEW(arena, EXPR_COALESCE, result->type, call.place, sum, expr_integer(arena, 0)));
}

bool partial_can_split_all(const Node *aggregate)
{
    ARRAY_EACH (call, aggregate->aggregates)
        if (!partial_can_split(call))
            return false;
    return true;
}

bool partial_can_split_exactly(const Node *aggregate)
{
    ARRAY_EACH (call, aggregate->aggregates)
        if (call->kind == AGGREGATE_SUM && call->result->type.kind == TYPE_DOUBLE)
            return false;
    return partial_can_split_all(aggregate);
}

Node *partial_split_all(Arena *arena, Node *first, Node *second)
{
    Node *map = node_new(arena, NODE_MAP, second, NULL);
    AggregateList calls = second->aggregates;
    second->aggregates = (AggregateList){0};
    ARRAY_EACH (call, calls)
        partial_split(arena, *call, first, second, map);
    return map->columns.count ? map : second;
}

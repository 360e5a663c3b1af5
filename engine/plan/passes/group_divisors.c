/* Sums the dividends of each divisor first, so that a precise sum of quotients divides once for
 * each group and not for each row. `round(sum(paid / quantity), 2)` becomes a grouping by
 * `quantity` too, and a second one, of those groups, that sums sum(paid) / quantity.
 *
 * Preconditions: nodes are estimated; the dividends fit in 64 bits; the other calls can be split
 * exactly (partial_aggregates.h); and it saves clearly more than it costs. */
#include "engine/plan/analysis/bounds.h"
#include "engine/plan/analysis/precise.h"
#include "engine/plan/passes/estimate.h"
#include "engine/plan/passes/partial_aggregates.h"
#include "engine/plan/passes/pass.h"
#include "engine/runtime/precise.h"

/* To find one of the two fixed-point parts of a quotient, and add it. */
#define COST_PART 2.0

/* If the call sums a fixed-point part of a single quotient, the call of rt_precise_ratio. */
static Expr *summed_ratio(const AggregateCall *call)
{
    const Expr *part = call->kind == AGGREGATE_SUM ? call->args.items[0] : NULL;
    if (!part ||
        !(precise_is_call(part, rt_precise_coarse) || precise_is_call(part, rt_precise_fine)))
        return NULL;
    Expr *ratio = part->args.items[0];
    if (!precise_is_call(ratio, rt_precise_ratio))
        return NULL;
    const Expr *dividend = ratio->args.items[RATIO_DIVIDEND];
    Range range = bounds_of_expr(dividend, NULL, NULL).exact;
    return type_is_number(dividend->type) && range_magnitude(range) <= INT64_MAX ? ratio : NULL;
}

/* Sums the dividend in `first`, and returns the ratio of that sum and the divisor's key. */
static Expr *ratio_of_group(Arena *arena, Node *first, const Expr *ratio)
{
    Expr *dividend = ratio->args.items[RATIO_DIVIDEND], *divisor = ratio->args.items[RATIO_DIVISOR];
    AggregateCall sum = {.kind = AGGREGATE_SUM,
                         .result =
                             column_new(arena, "sum", (Type){TYPE_DECIMAL, dividend->type.scale}),
                         .place = ratio->place};
    if (divisor->kind != EXPR_CONSTANT)
        divisor = expr_column(arena, rewrite_group_by(arena, first, divisor));
    return rewrite_with_arg(arena, rewrite_with_arg(arena, ratio, RATIO_DIVISOR, divisor),
                            RATIO_DIVIDEND, partial_add_call(arena, first, sum, dividend));
}

static bool sums_precisely(const Node *node)
{
    ARRAY_EACH (call, node->aggregates)
        if (call->kind == AGGREGATE_SUM && precise_is_call(call->args.items[0], rt_precise_fine))
            return true;
    return false;
}

static Node *group_divisors(const Optimiser *optimiser, Node *node)
{
    Arena *arena = optimiser->arena;
    if (!sums_precisely(node) || !partial_can_split_exactly(node))
        return node;
    Node *second = rewrite_without_maps(arena, node), *input = second->inputs.items[0];
    Node *first = node_new(arena, NODE_AGGREGATE, input, NULL);
    ARRAY_EACH (key, second->exprs)
        *key = expr_column(arena, rewrite_group_by(arena, first, *key));
    AggregateList calls = second->aggregates, parts = {0};
    second->aggregates = (AggregateList){0};
    ARRAY_EACH (call, calls) {
        const Expr *ratio = summed_ratio(call);
        if (!ratio) {
            ARRAY_PUSH(arena, second->aggregates, *call);
            continue;
        }
        call->args.items[0] =
            rewrite_with_arg(arena, call->args.items[0], 0, ratio_of_group(arena, first, ratio));
        ARRAY_PUSH(arena, parts, *call);
    }
    estimate_node(arena, first);
    double rows = input->estimated_rows, groups = first->estimated_rows;
    if (parts.count == 0 ||
        !optimiser_is_worthwhile(optimiser, (rows - groups) * parts.count * COST_PART,
                                 rows * COST_GROUP / 4 + groups * 8 * COST_BUILD))
        return node;
    second->inputs.items[0] = first;
    second->estimated_rows = MIN(node->estimated_rows, groups);
    Node *result = partial_split_all(arena, first, second);
    ARRAY_EACH (call, parts)
        ARRAY_PUSH(arena, second->aggregates, *call);
    return result;
}

void pass_group_divisors(Optimiser *optimiser)
{
    optimiser_rewrite(optimiser, group_divisors);
}

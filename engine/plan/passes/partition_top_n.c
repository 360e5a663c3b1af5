/* Top-N per partition: tells a window that only the first few rows of each partition are wanted, so
 * that it can drop most others before it sorts. The filter stays, since the window may keep extra
 * rows.
 *
 * Preconditions: the window computes nothing but ranks, which later rows do not change; the filter
 * just above it bounds one of them, and no condition before that one can fail. */
#include "engine/plan/passes/pass.h"

/* The highest value of `rank` that meets `condition`, or 0 if that sets no useful bound. */
static int highest_wanted(const Expr *condition, const Column *rank)
{
    ExprKind kind = condition->kind;
    if (kind < EXPR_EQUAL || kind > EXPR_GREATER_EQUAL || kind == EXPR_NOT_EQUAL)
        return 0;
    bool is_mirrored = condition->args.items[1]->column == rank;
    const Expr *bound = condition->args.items[!is_mirrored];
    if (condition->args.items[is_mirrored]->column != rank || bound->kind != EXPR_CONSTANT ||
        bound->constant.null || (kind != EXPR_EQUAL && (kind >= EXPR_GREATER) != is_mirrored))
        return 0;
    Int128 highest = bound->constant.as.exact - (kind == EXPR_LESS || kind == EXPR_GREATER);
    return highest > 0 && highest <= MAX_TOP_N ? (int)highest : 0;
}

static bool computes_only_ranks(const Node *window)
{
    ARRAY_EACH (call, window->windows)
        if (call->kind > WINDOW_DENSE_RANK)
            return false;
    return true;
}

static Node *bound_window(const Optimiser *optimiser, Node *filter)
{
    Node *window = filter->kind == NODE_FILTER ? filter->inputs.items[0] : NULL;
    if (!window || window->kind != NODE_WINDOW || !computes_only_ranks(window))
        return filter;
    ARRAY_EACH (condition, filter->conditions) {
        ARRAY_EACH (call, window->windows) {
            int count = highest_wanted(*condition, call->result);
            if (count && optimiser_is_worthwhile(optimiser, window->estimated_rows,
                                                 window->estimated_partitions * count)) {
                window->top_n = (PartitionTopN){count, call->kind};
                return filter;
            }
        }
        if (property_can_fail(*condition))
            break;
    }
    return filter;
}

void pass_partition_top_n(Optimiser *optimiser)
{
    optimiser_rewrite(optimiser, bound_window);
}

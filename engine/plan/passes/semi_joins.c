/* Turns a MARK join into a SEMI or an ANTI join where only marked, or only unmarked, rows are kept.
 *
 * Preconditions: the filter stands directly above the join, as pushdown leaves it. */
#include "engine/plan/passes/pass.h"

static Node *absorb_filter(const Optimiser *optimiser, Node *filter)
{
    Arena *arena = optimiser->arena;
    if (filter->kind != NODE_FILTER || !filter->inputs.items[0]->mark)
        return filter;
    Node *join = filter->inputs.items[0], *map = node_new(arena, NODE_MAP, join, NULL);
    ExprList others = {0};
    ARRAY_EACH (condition, filter->conditions) {
        bool negated = (*condition)->kind == EXPR_NOT;
        const Expr *tested = negated ? (*condition)->args.items[0] : *condition;
        if (tested->kind != EXPR_COLUMN || tested->column != join->mark) {
            ARRAY_PUSH(arena, others, *condition);
            continue;
        }
        rewrite_define(arena, map, join->mark, expr_boolean(arena, !negated));
        join->join = negated ? JOIN_ANTI : JOIN_SEMI;
        join->mark = NULL;
    }
    return join->mark ? filter : rewrite_filter(arena, map, others);
}

void pass_semi_joins(Optimiser *optimiser)
{
    optimiser_rewrite(optimiser, absorb_filter);
}

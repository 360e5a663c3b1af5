/* Adds, beside an OR over several tables, what it implies for each: (a.x = 1 AND b.y = 2) OR
 * (a.x = 3 AND b.y = 4) gives a.x = 1 OR a.x = 3, which pushdown then takes to the scan of a.
 *
 * Preconditions: every branch has a term that reads that table alone and cannot fail. It runs once,
 * since it would add the same again. */
#include "engine/plan/passes/pass.h"

/* NULL if some branch says nothing of `columns`. */
static Expr *implied_for(Arena *arena, const Expr *disjunction, const IdentityMap *columns)
{
    ExprList branches = {0};
    ARRAY_EACH (branch, disjunction->args) {
        ExprList terms = {0}, kept = {0};
        rewrite_add_terms(arena, EXPR_AND, *branch, &terms);
        ARRAY_EACH (term, terms) {
            Expr *part = (*term)->kind == EXPR_OR ? implied_for(arena, *term, columns) : *term;
            if (part && property_reads_only(part, columns) && !property_can_fail(part))
                ARRAY_PUSH(arena, kept, part);
        }
        if (kept.count == 0)
            return NULL;
        ARRAY_PUSH(arena, branches, rewrite_connect(arena, EXPR_AND, kept));
    }
    return rewrite_connect(arena, EXPR_OR, branches);
}

static void add_implied(Arena *arena, const Expr *disjunction, const Node *node, ExprList *implied)
{
    if (node->kind == NODE_JOIN || node->kind == NODE_FILTER || node->kind == NODE_MAP) {
        ARRAY_EACH (input, node->inputs)
            add_implied(arena, disjunction, *input, implied);
        return;
    }
    IdentityMap columns = identity_set(arena, node_columns(arena, node));
    if (property_reads_only(disjunction, &columns) || !property_reads(disjunction, &columns))
        return;
    Expr *condition = implied_for(arena, disjunction, &columns);
    if (condition)
        ARRAY_PUSH(arena, *implied, condition);
}

static Node *imply_node(Arena *arena, Node *node)
{
    ExprList implied = {0};
    ARRAY_EACH (condition, node->conditions)
        if ((*condition)->kind == EXPR_OR)
            add_implied(arena, *condition, node, &implied);
    if (implied.count)
        node->conditions = rewrite_concat(arena, implied, node->conditions);
    return node;
}

void pass_imply(Optimiser *optimiser)
{
    optimiser_rewrite(optimiser, imply_node);
}

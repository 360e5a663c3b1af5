/* Inlines a SharedPlan into its readers, so that filters and joins can be pushed into it.
 *
 * Preconditions: it has one reader, or it only scans a table and does a little arithmetic, which
 * costs less to do again than to store. So does a join that makes far more rows than it reads. */
#include "engine/plan/passes/estimate.h"
#include "engine/plan/passes/pass.h"

#include <math.h>

enum { MAX_JOIN_NODES = 16, MAX_JOIN_READERS = 3 };

/* The rows that a tree of inner joins scans. Infinite for any other tree, and for one of more than
 * `*nodes_left` nodes. */
static double rows_scanned(const Node *node, int *nodes_left)
{
    bool is_plain = node->kind == NODE_SCAN || node->kind == NODE_FILTER ||
                    node->kind == NODE_MAP || (node->kind == NODE_JOIN && node->join == JOIN_INNER);
    if (!is_plain || (*nodes_left)-- <= 0)
        return INFINITY;
    double rows = node->kind == NODE_SCAN ? node->estimated_rows : 0;
    ARRAY_EACH (input, node->inputs)
        rows += rows_scanned(*input, nodes_left);
    return rows;
}

static bool is_expanding_join(const Optimiser *optimiser, const SharedPlan *shared)
{
    if (!optimiser->joins_are_ordered || shared->readers > MAX_JOIN_READERS)
        return false;
    double scanned = rows_scanned(shared->root, &(int){MAX_JOIN_NODES});
    return shared->root->estimated_rows > scanned &&
           optimiser_is_worthwhile(optimiser, shared->root->estimated_rows * COST_MATCH,
                                   (shared->readers - 1) * scanned * COST_MATCH);
}

static Node *copy_tree(Arena *arena, const Node *node)
{
    Node *copy = rewrite_copy(arena, node);
    ARRAY_EACH (input, copy->inputs)
        *input = copy_tree(arena, *input);
    return copy;
}

static Node *inline_reader(const Optimiser *optimiser, Node *reader)
{
    Arena *arena = optimiser->arena;
    const SharedPlan *shared = reader->shared;
    if (reader->kind != NODE_SHARED || shared->is_recursive ||
        (shared->readers > 1 && !property_is_cheap(shared->root) &&
         !is_expanding_join(optimiser, shared)))
        return reader;
    Node *root = shared->root;
    IdentityMap renaming = {0};
    if (shared->readers > 1) {
        root = copy_tree(arena, root);
        renaming =
            rewrite_renaming(arena, node_columns(arena, shared->root), rewrite_rename(arena, root));
    }
    ExprList exprs = {0};
    ARRAY_EACH (column, shared->columns)
        ARRAY_PUSH(arena, exprs, rewrite_substitute(arena, expr_column(arena, *column), &renaming));
    return rewrite_map(arena, root, reader->columns, exprs);
}

void pass_inline(Optimiser *optimiser)
{
    optimiser_rewrite(optimiser, inline_reader);
}

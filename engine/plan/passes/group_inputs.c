/* Groups by the inputs of a computed text key first, so that the key is computed once for each
 * group and not for each row. `GROUP BY lower(city)` becomes a grouping by the codes of `city`, and
 * a second one, of those groups, by lower(city). The key sees the same values as before, so it
 * fails exactly where it did.
 *
 * Preconditions: nodes are estimated; every call can be split (partial_aggregates.h), and none is a
 * sum of doubles, whose partial sums would be rounded; equal inputs are identical; and it saves
 * clearly more than it costs. */
#include "engine/plan/passes/estimate.h"
#include "engine/plan/passes/partial_aggregates.h"
#include "engine/plan/passes/pass.h"

/* To call a function that makes text, or to hash and compare that text. */
#define COST_TEXT 2.0

typedef struct {
    Arena *arena;
    Node *first;     /* the grouping by the inputs */
    double key_cost; /* of the computed keys, for one row */
    bool possible;
} Inputs;

/* Whether it is exact arithmetic on columns, which may be computed for any row. */
static bool is_exact_arithmetic(const Expr *expr)
{
    if (!type_is_exact(expr->type) || expr->kind > EXPR_CALL)
        return false;
    ARRAY_EACH (arg, expr->args)
        if (!is_exact_arithmetic(*arg))
            return false;
    return true;
}

/* Whether it has far fewer values than its first argument, as the date of a timestamp has. */
static bool merges_values(const Inputs *inputs, const Expr *expr)
{
    NodeList scope = inputs->first->inputs;
    return expr->args.count && is_exact_arithmetic(expr) && !property_can_fail(expr) &&
           2 * estimate_value(scope, expr).distinct <
               estimate_value(scope, expr->args.items[0]).distinct;
}

/* Makes the inputs of `expr` keys of the first grouping, and returns `expr` over those. */
static Expr *over_inputs(void *context, Expr *expr)
{
    Inputs *inputs = context;
    if (expr->kind != EXPR_COLUMN && !merges_values(inputs, expr)) {
        inputs->key_cost += expr->kind >= EXPR_CALL && type_is_string(expr->type) ? COST_TEXT : 0;
        return expr_map_args(inputs->arena, expr, over_inputs, inputs);
    }
    /* 0 and -0 are equal, as are one day and 24 hours, but they print differently. */
    inputs->possible &= expr->type.kind != TYPE_DOUBLE && expr->type.kind != TYPE_INTERVAL;
    return expr_column(inputs->arena, rewrite_group_by(inputs->arena, inputs->first, expr));
}

static bool is_computed_text(const Expr *key)
{
    return type_is_string(key->type) && key->args.count > 0;
}

/* The expression that a MAP under the joins of `node` computes `column` by; or NULL. */
static Expr *definition_under(const Node *node, const Column *column)
{
    int index = node->kind == NODE_MAP ? column_list_find(node->columns, column) : -1;
    if (index >= 0)
        return node->exprs.items[index];
    int inputs = node->kind == NODE_MAP || node->kind == NODE_FILTER;
    if (node->kind == NODE_JOIN)
        inputs = node->join == JOIN_INNER ? 2 : node->join != JOIN_FULL;
    Expr *found = NULL;
    for (int i = 0; !found && i < inputs; i++)
        found = definition_under(node->inputs.items[i], column);
    return found;
}

static bool is_coded(const Expr *text)
{
    return text->column && text->column->origin && text->column->origin->ptype.dictionary;
}

/* What the inputs add to the cost of grouping a row. */
static double cost_of_inputs(const Node *first, const Node *original)
{
    double cost = MAX(first->exprs.count - original->exprs.count, 0) * COST_GROUP / 4;
    ARRAY_EACH (key, first->exprs)
        if (type_is_string((*key)->type) && !is_coded(*key))
            cost += COST_TEXT;
    return cost;
}

static Node *group_inputs(const Optimiser *optimiser, Node *node)
{
    enum { MAX_KEY_SIZE = 200 };
    Arena *arena = optimiser->arena;
    if (node->kind != NODE_AGGREGATE || !partial_can_split_exactly(node))
        return node;
    Node *second = rewrite_without_maps(arena, node), *input = second->inputs.items[0];
    Node *first = node_new(arena, NODE_AGGREGATE, input, NULL);
    Inputs inputs = {.arena = arena, .first = first, .possible = true};
    ARRAY_EACH (key, second->exprs) {
        Expr *defined = (*key)->column ? definition_under(input, (*key)->column) : NULL;
        if (defined && is_computed_text(defined) && defined->size <= MAX_KEY_SIZE &&
            !property_can_fail(defined))
            *key = defined;
        if (is_computed_text(*key) && (*key)->size <= MAX_KEY_SIZE) {
            inputs.key_cost += COST_TEXT;
            *key = over_inputs(&inputs, *key);
        } else {
            *key = expr_column(arena, rewrite_group_by(arena, first, *key));
        }
    }
    if (inputs.key_cost == 0 || !inputs.possible || first->columns.count == 0)
        return node;
    estimate_node(arena, first);
    double rows = input->estimated_rows, groups = first->estimated_rows;
    if (!optimiser_is_worthwhile(optimiser, (rows - groups) * inputs.key_cost,
                                 rows * cost_of_inputs(first, node) + groups * 2 * COST_BUILD))
        return node;
    second->inputs.items[0] = first;
    second->estimated_rows = MIN(node->estimated_rows, groups);
    return partial_split_all(arena, first, second);
}

void pass_group_inputs(Optimiser *optimiser)
{
    optimiser_rewrite(optimiser, group_inputs);
}

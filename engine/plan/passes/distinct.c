/* Turns DISTINCT aggregates into two groupings. The first groups by the keys and the arguments,
 * which removes duplicates.
 *
 * Other aggregates go through both groupings if they can be split (partial_aggregates.h). Calls
 * that cannot share the groupings get their own, over a shared input, and the results are joined on
 * the keys. So do percentiles, which a grouping by the arguments would keep from being selected.
 *
 * Preconditions: no correlation is left. */
#include "engine/plan/passes/partial_aggregates.h"
#include "engine/plan/passes/pass.h"
#include "engine/plan/passes/percentiles.h"

static bool have_same_args(const AggregateCall *a, const AggregateCall *b)
{
    bool same = a->args.count == b->args.count;
    for (int i = 0; same && i < a->args.count; i++)
        same = expr_equal(a->args.items[i], b->args.items[i]);
    return same;
}

/* As in PostgreSQL, distinct values are concatenated in ascending order. */
static Node *sorted_by(Arena *arena, Node *input, Expr *value)
{
    Node *sort = node_new(arena, NODE_SORT, input, NULL);
    ARRAY_PUSH(arena, sort->order, (SortKey){.expr = value});
    return sort;
}

/* A total that only counts the distinct texts of a column need not hash its NULLs, which may be
 * most of the rows. */
static Node *without_nulls(Arena *arena, const Node *aggregate)
{
    Node *input = aggregate->inputs.items[0];
    ARRAY_EACH (call, aggregate->aggregates)
        if (!call->distinct || call->kind != AGGREGATE_COUNT)
            return input;
    Expr *value = aggregate->aggregates.items[0].args.items[0];
    if (aggregate->exprs.count || !value->column || !type_is_string(value->type))
        return input;
    Expr *has_value = rewrite_is_not_null(arena, value);
    return rewrite_filter(arena, input, (ExprList){&has_value, 1});
}

/* The DISTINCT calls of `aggregate` must have the same arguments, and the others must be
 * splittable. */
static Node *group_twice(Arena *arena, Node *aggregate)
{
    Node *first = node_new(arena, NODE_AGGREGATE, without_nulls(arena, aggregate), NULL);
    Node *map = node_new(arena, NODE_MAP, aggregate, NULL);
    aggregate->inputs.items[0] = first;
    ARRAY_EACH (key, aggregate->exprs)
        *key = expr_column(arena, rewrite_group_by(arena, first, *key));
    AggregateList calls = aggregate->aggregates;
    aggregate->aggregates = (AggregateList){0};
    Expr *concatenated = NULL;
    ARRAY_EACH (call, calls) {
        if (!call->distinct) {
            partial_split(arena, *call, first, aggregate, map);
            continue;
        }
        call->distinct = false;
        for (int i = 0; i < call->args.count; i++)
            if (i == 0 || call->args.items[i]->kind != EXPR_CONSTANT)
                call->args.items[i] =
                    expr_column(arena, rewrite_group_by(arena, first, call->args.items[i]));
        ARRAY_PUSH(arena, aggregate->aggregates, *call);
        if (call->kind == AGGREGATE_CONCAT)
            concatenated = call->args.items[0];
    }
    if (concatenated)
        aggregate->inputs.items[0] = sorted_by(arena, first, concatenated);
    return map->columns.count ? map : aggregate;
}

/* Calls that can go through the same groupings. A DISTINCT one, if there is any, comes first. */
typedef ARRAY(AggregateList) Batches;

static bool fits_batch(const AggregateCall *call, AggregateList batch)
{
    const AggregateCall *first = &batch.items[0];
    if (call->distinct)
        return have_same_args(call, first);
    return !first->distinct || partial_can_split(call);
}

static Batches form_batches(Arena *arena, AggregateList calls)
{
    Batches batches = {0};
    for (int distinct = 1; distinct >= 0; distinct--) {
        ARRAY_EACH (call, calls) {
            if (call->distinct != distinct)
                continue;
            int index = batches.count - 1;
            while (index >= 0 && !fits_batch(call, batches.items[index]))
                index--;
            if (index < 0) {
                index = batches.count;
                ARRAY_PUSH(arena, batches, (AggregateList){0});
            }
            ARRAY_PUSH(arena, batches.items[index], *call);
        }
    }
    return batches;
}

/* A copy of the aggregate with one batch of its calls and new key columns, over another reader of
 * `input`. */
static Node *compute_batch(Arena *arena, const Node *aggregate, AggregateList batch,
                           const Node *input)
{
    Node part = *aggregate;
    part.aggregates = batch;
    Node *copy = rewrite_copy(arena, &part), *reader = rewrite_read(arena, input->shared);
    IdentityMap renaming = rewrite_renaming(arena, input->columns, reader->columns);
    rewrite_substitute_node(arena, copy, &renaming);
    copy->inputs.items[0] = reader;
    ARRAY_EACH (key, copy->columns)
        *key = rewrite_twin(arena, *key);
    return batch.items[0].distinct ? group_twice(arena, copy) : copy;
}

static ColumnList keys_of(const Node *part)
{
    return (part->kind == NODE_MAP ? part->inputs.items[0] : part)->columns;
}

static Node *join_batches(Arena *arena, const Node *aggregate, Batches batches)
{
    g_assert(batches.count > 1);
    Node *input = aggregate->inputs.items[0];
    if (input->kind != NODE_SHARED)
        input = rewrite_share(arena, input, "aggregated rows");
    Node *result = compute_batch(arena, aggregate, batches.items[0], input);
    ColumnList keys = keys_of(result);
    for (int i = 1; i < batches.count; i++) {
        Node *part = compute_batch(arena, aggregate, batches.items[i], input);
        result = rewrite_join(arena, JOIN_INNER, result, part,
                              rewrite_match(arena, keys, keys_of(part)));
    }
    return rewrite_map(arena, result, aggregate->columns, rewrite_as_exprs(arena, keys));
}

static Node *remove_distinct(const Optimiser *optimiser, Node *node);

static Node *remove_from_tree(const Optimiser *optimiser, Node *node)
{
    ARRAY_EACH (input, node->inputs)
        *input = remove_from_tree(optimiser, *input);
    return remove_distinct(optimiser, node);
}

static Node *remove_distinct(const Optimiser *optimiser, Node *node)
{
    Arena *arena = optimiser->arena;
    bool has_distinct = false;
    ARRAY_EACH (call, node->aggregates) {
        /* Duplicates make no difference to the least and the greatest. */
        call->distinct &= call->kind < AGGREGATE_MIN || call->kind > AGGREGATE_ARG_MAX;
        has_distinct |= call->distinct;
    }
    if (!has_distinct)
        return node;
    Node *parts = percentiles_split(arena, node);
    if (parts)
        return remove_from_tree(optimiser, parts);
    Batches batches = form_batches(arena, node->aggregates);
    return batches.count == 1 ? group_twice(arena, node) : join_batches(arena, node, batches);
}

void pass_distinct(Optimiser *optimiser)
{
    optimiser_rewrite(optimiser, remove_distinct);
}

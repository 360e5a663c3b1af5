/* Answers count, min and max of a whole table from its statistics.
 *
 * Preconditions: nodes are estimated; the table's statistics are exact, which those that a Parquet
 * file brings are not; and it does not grow, since a partial result then serves as well. */
#include "engine/plan/passes/pass.h"

#define COST_SCAN 0.04

/* NULL if the statistics do not tell. */
static Expr *known_result(Arena *arena, const Table *table, const AggregateCall *call)
{
    if (call->kind == AGGREGATE_COUNT && call->args.count == 0)
        return expr_integer(arena, table->row_count);
    const Column *read = call->args.count == 1 ? call->args.items[0]->column : NULL;
    if (!read || !read->origin || table->is_deferred)
        return NULL;
    const TableColumn *column = read->origin;
    if (call->kind == AGGREGATE_COUNT)
        return expr_integer(arena, table->row_count - column->null_count);
    /* The bounds of a wider column are rounded. */
    if ((call->kind != AGGREGATE_MIN && call->kind != AGGREGATE_MAX) ||
        !type_is_exact(column->ptype.type) || column->ptype.width > (int)sizeof(int64_t))
        return NULL;
    Range range = column->ptype.range;
    return expr_constant(arena, call->result->type,
                         (Value){.as.exact = call->kind == AGGREGATE_MIN ? range.min : range.max,
                                 .null = column->null_count == table->row_count});
}

/* The scan then reads only the columns of the other calls. Counts stay, since they cost little. */
static Node *answer_extremes(Arena *arena, const Table *table, Node *total)
{
    Node *map = node_new(arena, NODE_MAP, total, NULL);
    AggregateList calls = total->aggregates;
    total->aggregates = (AggregateList){0};
    ARRAY_EACH (call, calls) {
        Expr *result = call->kind == AGGREGATE_COUNT ? NULL : known_result(arena, table, call);
        if (result)
            rewrite_define(arena, map, call->result, result);
        else
            ARRAY_PUSH(arena, total->aggregates, *call);
    }
    return map->columns.count ? map : total;
}

static Node *from_statistics(const Optimiser *optimiser, Node *node)
{
    Arena *arena = optimiser->arena;
    if (!property_is_total(node))
        return node;
    Node *total = rewrite_without_maps(arena, node);
    const Node *scan = total->inputs.items[0];
    /* A cluster's coordinator has no fragments, and only the sum of its workers' statistics. */
    if (scan->kind != NODE_SCAN || scan->table->grows || scan->table->fragment_count == 0 ||
        !optimiser_is_worthwhile(optimiser, scan->estimated_rows * COST_SCAN, 0))
        return node;
    Node *row = rewrite_one_row(arena);
    ARRAY_EACH (call, total->aggregates) {
        Expr *result = known_result(arena, scan->table, call);
        if (!result)
            return answer_extremes(arena, scan->table, total);
        rewrite_define(arena, row, call->result, result);
    }
    return row;
}

void pass_from_statistics(Optimiser *optimiser)
{
    optimiser_rewrite(optimiser, from_statistics);
}

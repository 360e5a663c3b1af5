/* Lowers a join: one input ends in a BUILD step, and the other's pipeline gains a probe.
 *
 * If the join's result depends on which build rows were matched, the probe sets a flag in each row
 * that it matches. A second pipeline then scans the table and reads the flags. */
#include "engine/plan/analysis/range_condition.h"
#include "engine/plan/physical/lower.h"
#include "engine/runtime/kernel.h"

typedef struct {
    const Node *node;
    ColumnList built_columns, probing_columns;
    Pipeline *built, *probing;
    Step *table;
    bool keeps_built; /* its unmatched rows matter */
    Operator probe;
} JoinLowering;

static OperatorKind probe_kind(const Node *node)
{
    switch (node->join) {
    case JOIN_INNER:
        return OPERATOR_INNER;
    case JOIN_LEFT:
        return node->build_left ? OPERATOR_INNER : OPERATOR_LEFT;
    case JOIN_FULL:
        return OPERATOR_LEFT;
    case JOIN_SINGLE:
        return OPERATOR_SINGLE;
    case JOIN_SEMI:
        return node->build_left ? OPERATOR_FLAG : OPERATOR_SEMI;
    case JOIN_ANTI:
        return node->build_left ? OPERATOR_FLAG : OPERATOR_ANTI;
    case JOIN_MARK:
        return node->build_left ? OPERATOR_FLAG : OPERATOR_MARK;
    }
    g_assert_not_reached();
}

/* The argument of `condition` that is the build side of a key, or -1 if it is not a key. */
static int built_argument(const JoinLowering *join, const Expr *condition)
{
    if (condition->kind != EXPR_EQUAL && condition->kind != EXPR_NOT_DISTINCT)
        return -1;
    for (int i = 0; i < 2; i++) {
        const Expr *built = condition->args.items[i], *probing = condition->args.items[1 - i];
        if (expr_reads_only(built, join->built_columns) &&
            expr_reads_only(probing, join->probing_columns))
            return i;
    }
    return -1;
}

/* Texts are joined by their codes if the built side can be given those of the probing side. A built
 * text that has no code gets NULL, so NULLs must not match. */
static void unify_keys(Lowering *lowering, PhysicalExpr **built, PhysicalExpr **probing,
                       bool nulls_match)
{
    if ((*built)->ptype.dictionary == (*probing)->ptype.dictionary)
        return;
    PhysicalExpr *code = nulls_match ? NULL : lower_to_code(lowering, *built, *probing);
    *built = code ? code : pexpr_plain(lowering->pexprs, *built);
    *probing = code ? *probing : pexpr_plain(lowering->pexprs, *probing);
}

/* A key that an earlier inner join has made equal to a column of the scan is read from the scan,
 * where this join's bitmap can then filter it. */
static PhysicalExpr *from_scan(const Pipeline *pipeline, PhysicalExpr *key)
{
    if (key->kind != PEXPR_SLOT || !type_is_exact(key->ptype.type))
        return key;
    ARRAY_EACH (op, pipeline->operators)
        for (int i = 0; op->kind == OPERATOR_INNER && i < op->keys.count; i++)
            if (op->stream == key->stream && op->table->keys.items[i] == key->slot &&
                op->keys.items[i]->kind == PEXPR_CHUNK &&
                type_equal(op->keys.items[i]->ptype.type, key->ptype.type))
                return op->keys.items[i];
    return key;
}

/* Takes the keys out of the conditions, and returns the rest. */
static ExprList lower_keys(Lowering *lowering, JoinLowering *join)
{
    Arena *arena = lowering->arena;
    PhysicalExprPool *pexprs = lowering->pexprs;
    ExprList rest = {0};
    PhysicalExprList keys = {0}, usable = {0}, matches = {0};
    ARRAY(PhysicalExprKind) kinds = {0};
    ARRAY_EACH (condition, join->node->conditions) {
        int side = built_argument(join, *condition);
        PhysicalExpr *built = NULL, *probing = NULL;
        if (side >= 0) {
            built = lower_expr(lowering, join->built, (*condition)->args.items[side]);
            probing = lower_expr(lowering, join->probing, (*condition)->args.items[1 - side]);
            probing = from_scan(join->probing, probing);
        }
        /* A key is computed for every row, so one that can fail must not move ahead of its
         * guard. */
        if (!built || (rest.count && (built->can_fail || probing->can_fail))) {
            ARRAY_PUSH(arena, rest, *condition);
            continue;
        }
        bool nulls_match = (*condition)->kind == EXPR_NOT_DISTINCT && built->ptype.nullable &&
                           probing->ptype.nullable;
        join->table->null_keys_match |= nulls_match;
        if (!nulls_match && probing->ptype.nullable)
            ARRAY_PUSH(arena, usable, pexpr_not(pexprs, pexpr_is_null(pexprs, probing)));
        if (!nulls_match && built->ptype.nullable && !join->keeps_built)
            pipeline_filter(lowering, join->built, pexpr_not(pexprs, pexpr_is_null(pexprs, built)),
                            NULL);
        unify_keys(lowering, &built, &probing, nulls_match);
        ARRAY_PUSH(arena, keys, built);
        ARRAY_PUSH(arena, join->probe.keys, probing);
        ARRAY_PUSH(arena, kinds, nulls_match ? PEXPR_NOT_DISTINCT : PEXPR_EQUAL);
    }
    step_set_keys(lowering, join->table, keys);
    for (int i = 0; i < kinds.count; i++) {
        PhysicalExpr *stored =
            pexpr_slot(pexprs, join->probe.stream, join->table->keys.items[i], false);
        ARRAY_PUSH(arena, matches,
                   pexpr_compare(pexprs, kinds.items[i], join->probe.keys.items[i], stored));
    }
    join->probe.keys_usable = pexpr_logic(pexprs, PEXPR_AND, usable.count, usable.items);
    join->probe.keys_match = pexpr_logic(pexprs, PEXPR_AND, matches.count, matches.items);
    return rest;
}

/* Stores the values that the table is searched by, and lays out the nodes that summarise them. */
static void lower_ranges(Lowering *lowering, JoinLowering *join)
{
    Arena *arena = lowering->arena;
    Step *table = join->table;
    IdentityMap built = identity_set(arena, join->built_columns);
    RangeConditionList ranges = range_conditions(arena, join->node->conditions, &built);
    if (ranges.count == 0)
        return;
    table->range_node_size = sizeof(RangeNode);
    ARRAY_EACH (range, ranges) {
        Slot *value =
            step_store_live(lowering, table, lower_expr(lowering, join->built, range->value));
        Slot *extreme = ARENA_NEW(arena, Slot);
        extreme->field = (Field){value->field.ptype, table->range_node_size};
        table->range_node_size += (value->field.ptype.width + 7) / 8 * 8;
        ARRAY_PUSH(arena, table->range_summaries,
                   (RangeSummary){value, extreme, range->wants_least, range->null_matches});
        lower_bind(lowering, range->extreme,
                   pexpr_slot(lowering->pexprs, join->probe.stream, extreme, false));
        ARRAY_PUSH(arena, join->probe.range_tests,
                   lower_expr(lowering, join->probing, range->test));
    }
    ARRAY_EACH (key, table->keys)
        ARRAY_PUSH(arena, table->order, (OrderKey){.slot = *key});
    ARRAY_PUSH(arena, table->order, (OrderKey){.slot = table->range_summaries.items[0].value});
}

/* A build column as an expression of stream 0, for a pipeline that scans the table itself. */
static PhysicalExpr *in_table(Lowering *lowering, const Column *column)
{
    return pexpr_slot(lowering->pexprs, 0, lower_column(lowering, column)->slot, false);
}

/* Finishes a semi, anti or mark join whose left is the build side. */
static Pipeline *read_flagged(Lowering *lowering, JoinLowering *join)
{
    Pipeline *pipeline = pipeline_from(lowering, join->table);
    Step *flagging = step_new(lowering, STEP_FLAG, NULL, join->probing);
    step_close(lowering, flagging);
    pipeline->after = flagging;
    ARRAY_EACH (column, join->built_columns)
        lower_bind(lowering, *column, in_table(lowering, *column));
    PhysicalExpr *flag = pexpr_slot(lowering->pexprs, 0, join->table->flag, false);
    if (join->node->join == JOIN_MARK)
        lower_bind(lowering, join->node->mark, flag);
    else
        pipeline_filter(lowering, pipeline,
                        join->node->join == JOIN_SEMI ? flag : pexpr_not(lowering->pexprs, flag),
                        join->node);
    return pipeline;
}

/* Finishes an outer join that preserves its build side: the probe's tuples, and then the unmatched
 * build rows. */
static Pipeline *add_unmatched(Lowering *lowering, JoinLowering *join)
{
    Arena *arena = lowering->arena;
    PhysicalExprPool *pexprs = lowering->pexprs;
    Pipeline *missed = pipeline_from(lowering, join->table);
    pipeline_filter(lowering, missed,
                    pexpr_not(pexprs, pexpr_slot(pexprs, 0, join->table->flag, false)), NULL);
    ColumnList columns = {0};
    PhysicalExprList sources[2] = {0};
    ARRAY_EACH (column, join->built_columns) {
        ARRAY_PUSH(arena, columns, *column);
        ARRAY_PUSH(arena, sources[1], in_table(lowering, *column));
    }
    ARRAY_EACH (column, join->probing_columns) {
        ARRAY_PUSH(arena, columns, *column);
        ARRAY_PUSH(arena, sources[1], pexpr_null(pexprs, (*column)->type));
    }
    ARRAY_EACH (column, columns)
        ARRAY_PUSH(arena, sources[0], lower_column(lowering, *column));
    Step *step = step_new(lowering, STEP_COLLECT, join->node, join->probing);
    ARRAY_PUSH(arena, step->pipelines, missed);
    step_unite(lowering, step, columns, sources);
    step_close(lowering, step);
    return pipeline_from(lowering, step);
}

static void add_probe(Lowering *lowering, JoinLowering *join)
{
    Pipeline *pipeline = join->probing;
    ARRAY_PUSH(lowering->arena, pipeline->operators, join->probe);
    pipeline->stream_count++;
    join->table->max_probes = pipeline->max_rows;
    if (join->probe.kind == OPERATOR_INNER || join->probe.kind == OPERATOR_LEFT) {
        Int128 pairs = (Int128)pipeline->max_rows * MAX(join->table->max_rows, 1);
        pipeline->max_rows = (int64_t)MIN(pairs, MAX_ROWS);
    }
}

Pipeline *lower_join(Lowering *lowering, const Node *node)
{
    const Node *built = node->inputs.items[!node->build_left];
    const Node *probing = node->inputs.items[node->build_left];
    JoinLowering join = {.node = node,
                         .built_columns = node_columns(lowering->arena, built),
                         .probing_columns = node_columns(lowering->arena, probing),
                         .keeps_built = node->join == JOIN_FULL ||
                                        (node->build_left && node->join != JOIN_INNER)};
    join.built = lower_node(lowering, built);
    join.probing = lower_node(lowering, probing);
    if (join.probing->stream_count == MAX_STREAMS)
        join.probing = pipeline_break(lowering, join.probing, probing);
    join.table = step_new(lowering, STEP_BUILD, built, join.built);
    join.probe = (Operator){.kind = probe_kind(node),
                            .table = join.table,
                            .stream = join.probing->stream_count,
                            .node = node};

    ExprList rest = lower_keys(lowering, &join);
    if (node->searches_ranges)
        lower_ranges(lowering, &join);
    bool outer = join.probe.kind == OPERATOR_LEFT || join.probe.kind == OPERATOR_SINGLE;
    step_carry(lowering, join.table, join.built_columns, join.probe.stream, outer);
    if (join.keeps_built)
        step_add_flag(lowering, join.table);
    step_close(lowering, join.table);
    ARRAY_EACH (condition, rest)
        ARRAY_PUSH(lowering->arena, join.probe.conditions,
                   lower_expr(lowering, join.probing, *condition));
    add_probe(lowering, &join);

    if (join.probe.kind == OPERATOR_FLAG)
        return read_flagged(lowering, &join);
    if (join.probe.kind == OPERATOR_MARK)
        lower_bind(lowering, node->mark,
                   pexpr_matched(lowering->pexprs, join.probe.stream, join.table));
    return join.keeps_built ? add_unmatched(lowering, &join) : join.probing;
}

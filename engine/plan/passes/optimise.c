/* Runs the passes in order, over a query's plan and its shared subplans. */
#include "engine/plan/passes/optimise.h"

#include "engine/plan/passes/pass.h"

typedef enum {
    PASS_INLINE,
    PASS_FOLD,
    PASS_FACTOR,
    PASS_IMPLY,
    PASS_OUTER_JOINS,
    PASS_PUSHDOWN,
    PASS_SHARE_FILTERS,
    PASS_SEMI_JOINS,
    PASS_PRUNE,
    PASS_LATERAL_EXPAND,
    PASS_PULL_UP,
    PASS_JOIN_ORDER,
    PASS_WEIGH,
    PASS_SEMI_JOIN_REDUCTION,
    PASS_AS_OF_SUBQUERIES,
    PASS_OR_JOINS,
    PASS_ARRAY_JOINS,
    PASS_RANGE_JOINS,
    PASS_GROUP_EARLY,
    PASS_JOIN_ARMS,
    PASS_GROUP_ARMS,
    PASS_GROUP_INPUTS,
    PASS_GROUP_DIVISORS,
    PASS_FROM_STATISTICS,
    PASS_FACTOR_SUMS,
    PASS_PERCENTILES,
    PASS_COUNT_DUPLICATES,
    PASS_JOIN_TOTALS,
    PASS_UNGROUP,
    PASS_FETCH_LATE,
    PASS_PARTITION_TOP_N,
    PASS_DECORRELATE,
    PASS_DISTINCT,
    PASS_ESTIMATE,
    PASS_GUARD_SUBQUERIES,
    PASS_GUARD_KEYS,
    PASS_RATIONAL,
} PassId;

static const struct {
    void (*run)(Optimiser *optimiser);
    const char *name; /* NULL: it cannot be switched off */
} PASSES[] = {
    [PASS_INLINE] = {pass_inline, "inline"},
    [PASS_FOLD] = {pass_fold, "fold"},
    [PASS_FACTOR] = {pass_factor, "factor"},
    [PASS_IMPLY] = {pass_imply, "imply"},
    [PASS_OUTER_JOINS] = {pass_outer_joins, "outer_joins"},
    [PASS_PUSHDOWN] = {pass_pushdown, "pushdown"},
    [PASS_SHARE_FILTERS] = {pass_share_filters, "share_filters"},
    [PASS_SEMI_JOINS] = {pass_semi_joins, "semi_joins"},
    [PASS_PRUNE] = {pass_prune, "prune"},
    [PASS_LATERAL_EXPAND] = {pass_lateral_expand, "lateral_expand"},
    [PASS_PULL_UP] = {pass_pull_up, "lift"},
    [PASS_JOIN_ORDER] = {pass_join_order, "join_order"},
    [PASS_WEIGH] = {pass_weigh, "weigh"},
    [PASS_SEMI_JOIN_REDUCTION] = {pass_semi_join_reduction, "restrict"},
    [PASS_AS_OF_SUBQUERIES] = {pass_as_of_subqueries, "as_of"},
    [PASS_OR_JOINS] = {pass_or_joins, "or_joins"},
    [PASS_ARRAY_JOINS] = {pass_array_joins, "array_joins"},
    [PASS_RANGE_JOINS] = {pass_range_joins, "bands"},
    [PASS_GROUP_EARLY] = {pass_group_early, "group_early"},
    [PASS_JOIN_ARMS] = {pass_join_arms, "join_arms"},
    [PASS_GROUP_ARMS] = {pass_group_arms, "group_arms"},
    [PASS_GROUP_INPUTS] = {pass_group_inputs, "group_inputs"},
    [PASS_GROUP_DIVISORS] = {pass_group_divisors, "group_divisors"},
    [PASS_FROM_STATISTICS] = {pass_from_statistics, "from_statistics"},
    [PASS_FACTOR_SUMS] = {pass_factor_sums, "factor_sums"},
    [PASS_PERCENTILES] = {pass_percentiles, "percentiles"},
    [PASS_COUNT_DUPLICATES] = {pass_count_duplicates, "tally"},
    [PASS_JOIN_TOTALS] = {pass_join_totals, "join_totals"},
    [PASS_UNGROUP] = {pass_ungroup, "ungroup"},
    [PASS_FETCH_LATE] = {pass_fetch_late, "fetch_late"},
    [PASS_PARTITION_TOP_N] = {pass_partition_top_n, "leaders"},
    [PASS_DECORRELATE] = {pass_decorrelate, NULL},
    [PASS_DISTINCT] = {pass_distinct, NULL},
    [PASS_ESTIMATE] = {pass_estimate, NULL},
    [PASS_GUARD_SUBQUERIES] = {pass_guard_subqueries, NULL},
    [PASS_GUARD_KEYS] = {pass_guard_keys, NULL},
    [PASS_RATIONAL] = {pass_rational, NULL},
};

/* clang-format off */
static const PassId SCHEDULE[] = {
    PASS_RATIONAL, PASS_GUARD_SUBQUERIES, PASS_LATERAL_EXPAND,
    /* Filter first: decorrelation may have to store the outer rows of a subquery. */
    PASS_INLINE, PASS_FOLD, PASS_FACTOR, PASS_OUTER_JOINS, PASS_PUSHDOWN, PASS_SEMI_JOINS, PASS_PRUNE,
    PASS_AS_OF_SUBQUERIES, PASS_PULL_UP, PASS_DECORRELATE, PASS_DISTINCT, PASS_FACTOR_SUMS,
    /* Subqueries are now ordinary joins. */
    PASS_INLINE, PASS_SHARE_FILTERS, PASS_PUSHDOWN, PASS_FOLD, PASS_FACTOR, PASS_OUTER_JOINS,
    PASS_IMPLY, PASS_PUSHDOWN, PASS_SEMI_JOINS, PASS_PRUNE,
    /* The rest is cost-based. */
    PASS_JOIN_ORDER, PASS_ESTIMATE, PASS_WEIGH, PASS_COUNT_DUPLICATES, PASS_ESTIMATE,
    PASS_FROM_STATISTICS, PASS_JOIN_TOTALS, PASS_ESTIMATE, PASS_PERCENTILES,
    PASS_ESTIMATE, PASS_OR_JOINS, PASS_ARRAY_JOINS, PASS_GUARD_KEYS, PASS_INLINE, PASS_ESTIMATE,
    PASS_SEMI_JOIN_REDUCTION, PASS_JOIN_ARMS, PASS_GROUP_ARMS,
    PASS_GROUP_EARLY, PASS_UNGROUP, PASS_FETCH_LATE,
    PASS_PRUNE, PASS_ESTIMATE, PASS_GROUP_DIVISORS, PASS_ESTIMATE, PASS_GROUP_INPUTS,
    PASS_ESTIMATE, PASS_RANGE_JOINS, PASS_PARTITION_TOP_N,
};
/* clang-format on */

static Node *rewrite_tree(const Optimiser *optimiser, Node *node, NodeRewrite *rewrite)
{
    ARRAY_EACH (input, node->inputs)
        *input = rewrite_tree(optimiser, *input, rewrite);
    return rewrite(optimiser, node);
}

void optimiser_rewrite(Optimiser *optimiser, NodeRewrite *rewrite)
{
    ARRAY_EACH (plan, optimiser->plans)
        (*plan)->root = rewrite_tree(optimiser, (*plan)->root, rewrite);
}

static void list_plan(Optimiser *optimiser, SharedPlan *plan, IdentityMap *listed);

static void list_shared(Optimiser *optimiser, const Node *node, IdentityMap *listed)
{
    if (node->kind == NODE_SHARED) {
        if (!identity_get(listed, node->shared))
            list_plan(optimiser, node->shared, listed);
        node->shared->readers++;
    }
    ARRAY_EACH (input, node->inputs)
        list_shared(optimiser, *input, listed);
}

static void list_plan(Optimiser *optimiser, SharedPlan *plan, IdentityMap *listed)
{
    identity_add(optimiser->arena, listed, plan);
    plan->readers = 0;
    list_shared(optimiser, plan->root, listed);
    ARRAY_PUSH(optimiser->arena, optimiser->plans, plan);
}

static void list_plans(Optimiser *optimiser, SharedPlan *query)
{
    optimiser->plans.count = 0;
    list_plan(optimiser, query, &(IdentityMap){0});
}

/* Passes change lists in place, and the binder may have given several nodes the same one. */
static Node *adopt_node(const Optimiser *optimiser, Node *node)
{
    Node *copy = rewrite_copy(optimiser->arena, node);
    copy->is_subquery = node->kind == NODE_JOIN && node->join >= JOIN_SINGLE;
    return copy;
}

static void adopt(Optimiser *optimiser)
{
    optimiser_rewrite(optimiser, adopt_node);
    ARRAY_EACH (plan, optimiser->plans)
        (*plan)->columns = rewrite_copy_columns(optimiser->arena, (*plan)->columns);
}

bool plan_optimise(Arena *arena, Plan *plan, char *const *disabled, const Job *job, GError **error)
{
    SharedPlan query = {.root = plan->root, .columns = plan->outputs};
    Optimiser optimiser = {.arena = arena, .job = job};
    list_plans(&optimiser, &query);
    adopt(&optimiser);
    for (size_t i = 0; i < G_N_ELEMENTS(SCHEDULE); i++) {
        const char *name = PASSES[SCHEDULE[i]].name;
        if (name && g_strv_contains((const char *const *)disabled, name))
            continue;
        if (!job_continues(job, error))
            return false;
        PASSES[SCHEDULE[i]].run(&optimiser);
        list_plans(&optimiser, &query);
    }
    plan->root = query.root;
    plan->outputs = query.columns;
    return optimiser_verify(&optimiser, error);
}

bool plan_check_passes(char *const *disabled, GError **error)
{
    const char *names[G_N_ELEMENTS(PASSES) + 1] = {0};
    for (size_t i = 0, count = 0; i < G_N_ELEMENTS(PASSES); i++)
        if (PASSES[i].name)
            names[count++] = PASSES[i].name;
    for (; *disabled; disabled++) {
        if (g_strv_contains(names, *disabled))
            continue;
        g_autofree char *list = g_strjoinv(", ", (char **)names);
        return error_set(error, ERROR_SETTING,
                         "no optimiser pass is called \"%s\"\nhint: the passes are %s", *disabled,
                         list);
    }
    return true;
}

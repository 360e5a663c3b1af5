/* Collects a join graph, finds its classes of equal keys, and estimates its sets of inputs. */
#include "engine/plan/passes/join_graph.h"

#include "engine/plan/passes/pass.h"

#include <math.h>

typedef struct {
    JoinGraph graph;
    IdentityMap definitions;
    int promised_inputs; /* counting those of the joins that are yet to be visited */
} Collector;

static const Node *skip_row_nodes(const Node *node, double *growth)
{
    for (; node->kind == NODE_MAP || node->kind == NODE_FILTER; node = node->inputs.items[0])
        *growth *= rewrite_growth(node);
    return node;
}

bool join_graph_starts_at(const Node *node, bool order_shows)
{
    double growth = 1;
    const Node *join = skip_row_nodes(node, &growth);
    return node->kind != NODE_MAP && join->kind == NODE_JOIN && join->join != JOIN_FULL &&
           growth <= REWRITE_MAX_SIZE && !(order_shows && property_keeps_order(join));
}

static InputSet add_input(JoinGraph *graph, JoinInput input)
{
    ARRAY_PUSH(graph->arena, graph->inputs, input);
    return input_set_of(graph->inputs.count - 1);
}

static InputSet collect(Collector *collector, Node *node, double growth);

static InputSet collect_join(Collector *collector, Node *join, double growth)
{
    JoinGraph *graph = &collector->graph;
    collector->promised_inputs++;
    InputSet left = collect(collector, join->inputs.items[0], growth);
    if (join->join == JOIN_INNER)
        return left | collect(collector, join->inputs.items[1], growth);
    InputSet right =
        add_input(graph, (JoinInput){.node = join->inputs.items[1], .join = join, .left = left});
    graph->attached |= right;
    return left | right;
}

/* `growth` is the rewrite_growth of the MAPs that have been flattened above. */
static InputSet collect(Collector *collector, Node *node, double growth)
{
    JoinGraph *graph = &collector->graph;
    Arena *arena = graph->arena;
    double total_growth = growth;
    const Node *join = skip_row_nodes(node, &total_growth);
    if (!join_graph_starts_at(join, false) || total_growth > REWRITE_MAX_SIZE ||
        collector->promised_inputs == JOIN_GRAPH_MAX_INPUTS)
        return add_input(graph, (JoinInput){.node = node});

    InputSet below = node == join
                         ? collect_join(collector, node, growth)
                         : collect(collector, node->inputs.items[0], growth * rewrite_growth(node));
    rewrite_substitute_node(arena, node, &collector->definitions);
    for (int i = 0; i < node->columns.count; i++) {
        identity_put(arena, &collector->definitions, node->columns.items[i], node->exprs.items[i]);
        rewrite_define(arena, graph->map, node->columns.items[i], node->exprs.items[i]);
    }
    if (node != join || node->join == JOIN_INNER)
        ARRAY_EACH (condition, node->conditions)
            ARRAY_PUSH(arena, graph->conditions,
                       (JoinCondition){.expr = *condition, .below = below});
    return below;
}

JoinGraph join_graph_collect(Arena *arena, Node *node)
{
    Collector collector = {.graph = {.arena = arena, .map = node_new(arena, NODE_MAP, NULL, NULL)},
                           .promised_inputs = 1};
    collect(&collector, node, 1);
    return collector.graph;
}

/* Finding a key's class takes linear time, so further equalities stay plain conditions. */
enum { MAX_CLASSED_EQUALITIES = 500 };

typedef struct {
    JoinGraph *graph;
    IdentityMap owners; /* from a column to its JoinInput */
    NodeList scope;
    int equalities;
} Analysis;

static InputSet inputs_read(const Analysis *analysis, const Expr *expr)
{
    if (expr->kind == EXPR_COLUMN) {
        const JoinInput *owner = identity_get(&analysis->owners, expr->column);
        return input_set_of((int)(owner - analysis->graph->inputs.items));
    }
    InputSet set = 0;
    ARRAY_EACH (arg, expr->args)
        set |= inputs_read(analysis, *arg);
    return set;
}

static bool is_single(InputSet set)
{
    return set != 0 && (set & (set - 1)) == 0;
}

/* The index of the class that has `expr`, which is made if there is none. */
static int class_of(Analysis *analysis, Expr *expr, InputSet input)
{
    JoinGraph *graph = analysis->graph;
    for (int i = 0; i < graph->classes.count; i++)
        ARRAY_EACH (key, graph->classes.items[i].keys)
            if (expr_equal(key->expr, expr))
                return i;
    int index = __builtin_ctzll(input);
    NodeList scope = {&graph->inputs.items[index].node, 1};
    KeyClass class = {.inputs = input};
    ARRAY_PUSH(graph->arena, class.keys, (JoinKey){expr, index, estimate_value(scope, expr)});
    ARRAY_PUSH(graph->arena, graph->classes, class);
    return graph->classes.count - 1;
}

static void merge_classes(JoinGraph *graph, int kept, int merged)
{
    if (kept == merged)
        return;
    KeyClass *class = &graph->classes.items[kept];
    ARRAY_EACH (key, graph->classes.items[merged].keys) {
        ARRAY_PUSH(graph->arena, class->keys, *key);
        JoinKey *at = &class->keys.items[class->keys.count - 1];
        for (; at > class->keys.items && at[-1].value.source_rows < key->value.source_rows; at--)
            at[0] = at[-1];
        *at = *key;
    }
    class->inputs |= graph->classes.items[merged].inputs;
    graph->classes.items[merged] = graph->classes.items[--graph->classes.count];
}

/* True if the condition has gone into a class. */
static bool analyse_condition(Analysis *analysis, JoinCondition *condition)
{
    Expr *expr = condition->expr, **args = expr->args.items;
    condition->needs = inputs_read(analysis, expr);
    if (expr->kind == EXPR_EQUAL || expr->kind == EXPR_NOT_DISTINCT) {
        InputSet a = inputs_read(analysis, args[0]), b = inputs_read(analysis, args[1]);
        if (a && b && !(a & b)) {
            condition->sides[0] = a;
            condition->sides[1] = b;
        }
    }
    if (expr->kind == EXPR_EQUAL && is_single(condition->sides[0]) &&
        is_single(condition->sides[1]) && !(condition->needs & analysis->graph->attached) &&
        !property_can_fail(expr) && analysis->equalities++ < MAX_CLASSED_EQUALITIES) {
        int first = class_of(analysis, args[0], condition->sides[0]);
        merge_classes(analysis->graph, first, class_of(analysis, args[1], condition->sides[1]));
        return true;
    }
    if (condition->needs == 0)
        condition->needs = condition->below & -condition->below;
    condition->share = estimate_share(analysis->scope, (ExprList){&condition->expr, 1});
    return false;
}

/* The inputs that must be joined before a key that can fail: those that earlier conditions connect
 * to its own. Waiting for everything that was below it could force a cross product. */
static InputSet inputs_tied_to(const JoinGraph *graph, const JoinCondition *key)
{
    InputSet tied = key->needs, before = 0;
    while (tied != before) {
        before = tied;
        ARRAY_EACH (class, graph->classes)
            tied |= class->inputs & tied ? class->inputs & key->below : 0;
        for (const JoinCondition *other = graph->conditions.items; other < key; other++)
            tied |= other->needs & tied ? other->needs & key->below : 0;
        for (int i = 0; i < graph->inputs.count; i++)
            tied |= graph->inputs.items[i].needs & tied ? input_set_of(i) & key->below : 0;
    }
    return tied;
}

static void analyse_attached(Analysis *analysis, JoinInput *input, InputSet self)
{
    ARRAY_EACH (condition, input->join->conditions)
        input->needs |= inputs_read(analysis, *condition) & ~self;
    if (property_node_can_fail(input->join))
        input->needs = input->left;
    input->estimate = estimate_join(analysis->graph->arena, analysis->scope, input->join);
}

void join_graph_analyse(JoinGraph *graph)
{
    Analysis analysis = {.graph = graph};
    ARRAY_EACH (input, graph->inputs) {
        ColumnList columns = node_columns(graph->arena, input->node);
        if (input->join && input->join->mark)
            ARRAY_PUSH(graph->arena, columns, input->join->mark);
        ARRAY_EACH (column, columns)
            identity_put(graph->arena, &analysis.owners, *column, input);
        ARRAY_PUSH(graph->arena, analysis.scope, input->node);
    }
    for (int i = 0; i < graph->inputs.count; i++)
        if (graph->inputs.items[i].join)
            analyse_attached(&analysis, &graph->inputs.items[i], input_set_of(i));
    int kept = 0;
    ARRAY_EACH (condition, graph->conditions)
        if (!analyse_condition(&analysis, condition))
            graph->conditions.items[kept++] = *condition;
    graph->conditions.count = kept;
    /* A key such as `a.n = b.n + 1`, which joins rows to their neighbours, need not wait. */
    ARRAY_EACH (condition, graph->conditions) {
        Failure failure = property_failure(condition->expr);
        if (condition->sides[0] && failure > FAILURE_AT_LIMITS)
            condition->needs = inputs_tied_to(graph, condition);
        else if (!condition->sides[0] && failure != FAILURE_NONE)
            condition->needs = condition->below;
    }
}

bool join_graph_is_loose(const JoinGraph *graph, InputSet set)
{
    return is_single(set) && (set & graph->attached);
}

bool join_graph_covers(const JoinGraph *graph, InputSet set, const JoinCondition *condition)
{
    return input_set_has(set, condition->needs) && !join_graph_is_loose(graph, set);
}

/* The selectivity of the key classes. Each key after the first of its class divides the rows by its
 * domain. Keys that join an input to the same larger input count as one composite key. */
static double key_share(const JoinGraph *graph, InputSet set)
{
    struct {
        KeyDomain keys;
        int partner;
    } composites[JOIN_GRAPH_MAX_INPUTS];
    InputSet started = 0;
    double share = 1;
    ARRAY_EACH (class, graph->classes) {
        const JoinKey *first = NULL, *least = NULL;
        ARRAY_EACH (key, class->keys) {
            if (!(set & input_set_of(key->input)))
                continue;
            if (!first) {
                first = least = key;
                continue;
            }
            double domain = estimate_joint_domain(least->value, key->value);
            least = key->value.domain < least->value.domain ? key : least;
            if (!(started & input_set_of(key->input))) {
                started |= input_set_of(key->input);
                composites[key->input].keys = (KeyDomain){0};
                composites[key->input].partner = first->input;
            }
            if (composites[key->input].partner == first->input)
                estimate_add_key(&composites[key->input].keys, domain, key->value.source_rows);
            else
                share /= domain;
        }
    }
    for (; started; started &= started - 1)
        share /= estimate_key_values(composites[__builtin_ctzll(started)].keys);
    return share;
}

double join_graph_rows(const JoinGraph *graph, InputSet set)
{
    if (join_graph_is_loose(graph, set))
        return graph->inputs.items[__builtin_ctzll(set)].node->estimated_rows;
    double rows = key_share(graph, set);
    ARRAY_EACH (condition, graph->conditions)
        if (input_set_has(set, condition->needs))
            rows *= condition->share;
    for (; set; set &= set - 1) {
        const JoinInput *input = &graph->inputs.items[__builtin_ctzll(set)];
        rows *= input->join ? input->estimate.growth : input->node->estimated_rows;
    }
    return fmin(fmax(rows, 1), ESTIMATE_MAX_ROWS);
}

/* GROUP BY, with GROUPING SETS, ROLLUP and CUBE.
 *
 * If all aggregates can be merged, the rows are first grouped by all the keys. A few sets then
 * cascade: each merges the groups of a finer one, and the result is their union.
 *
 * Otherwise the sets become one aggregate. Each input row, or finest group, is repeated once for
 * each set, with NULL for the keys that the set lacks and with the set's index as an extra key. */
#include "engine/plan/analysis/property.h"
#include "engine/plan/analysis/rewrite.h"
#include "engine/sql/bind/scope.h"

#define SET_KIND(name) PG_QUERY__GROUPING_SET_KIND__GROUPING_SET_##name

enum { MAX_CUBE_ITEMS = 12, MAX_SETS = 1 << MAX_CUBE_ITEMS, MAX_CASCADED_SETS = 32 };

static bool set_has(KeySet set, int key)
{
    ARRAY_EACH (member, set)
        if (*member == key)
            return true;
    return false;
}

static void set_add(Site site, KeySet *set, KeySet more)
{
    bind_charge(site, more.count);
    ARRAY_EACH (key, more)
        if (!set_has(*set, *key))
            ARRAY_PUSH(site.binder->arena, *set, *key);
}

static int key_index(Site site, const Select *select, const Expr *expr)
{
    bind_charge_search(site, select->aggregate->exprs.count);
    for (int i = 0; i < select->aggregate->exprs.count; i++)
        if (expr_equal(expr, select->aggregate->exprs.items[i]))
            return i;
    return -1;
}

static void add_key(Site site, Select *select, KeySet *set, Expr *expr)
{
    expr = settle(site, expr);
    int index = key_index(site, select, expr);
    if (index < 0) {
        index = select->aggregate->exprs.count;
        add_computed(site, select->aggregate, NULL, expr);
        expr_add_columns(site.binder->arena, expr, &select->key_inputs);
    }
    set_add(site, set, (KeySet){&index, 1});
}

/* GROUP BY ALL takes the targets that have no aggregate and no window function. To find out, each
 * is bound for a copy of the SELECT. */
static void add_plain_targets(const Scope *scope, Site site, KeySet *set)
{
    ARRAY_EACH (target, scope->select->targets) {
        Select trial = {.syntax = scope->select->syntax, .targets = scope->select->targets};
        trial.aggregate = make_node(site, NODE_AGGREGATE, NULL, NULL);
        Scope trial_scope = scope_clause(scope, "the select list", &trial.above);
        trial_scope.select = &trial;
        trial_scope.allows_aggregates = trial_scope.allows_windows = trial_scope.allows_sets = true;
        bool is_plain =
            bind_target(&trial_scope, target, site)->kind != EXPR_CONSTANT && !trial.is_grouped;
        ARRAY_EACH (node, trial.above)
            is_plain &= (*node)->kind != NODE_WINDOW;
        if (is_plain)
            add_key(site, scope->select, set, bind_target(scope, target, site));
    }
}

/* An expression, a position, or several of those in parentheses. */
static void add_item(const Scope *scope, KeySet *set, const Syntax *syntax)
{
    Site site = site_in(scope, syntax);
    if (syntax->node_case == SYNTAX(ROW_EXPR)) {
        for (size_t i = 0; i < syntax->row_expr->n_args; i++)
            add_item(scope, set, syntax->row_expr->args[i]);
    } else if (g_strcmp0(syntax_bare_name(syntax), MARK_ALL) == 0) {
        add_plain_targets(scope, site, set);
    } else {
        SelectItem *target = target_at(scope, syntax);
        add_key(site, scope->select, set,
                target ? bind_target(scope, target, site) : bind_expr(scope, syntax));
    }
}

static void add_set(Site site, KeySetList *sets, KeySet set)
{
    if (sets->count == MAX_SETS)
        bind_fail(site, NULL, "GROUP BY passes the limit of 4,096 grouping sets");
    ARRAY_PUSH(site.binder->arena, *sets, set);
}

/* ROLLUP takes each prefix of its items, and CUBE each subset. */
static void add_combinations(const Scope *scope, KeySetList *sets,
                             const PgQuery__GroupingSet *syntax)
{
    Site site = site_at(scope, syntax->location);
    int count = (int)syntax->n_content;
    KeySet *items = ARENA_ARRAY(scope->binder->arena, KeySet, count);
    for (int i = 0; i < count; i++)
        add_item(scope, &items[i], syntax->content[i]);
    bool is_cube = syntax->kind == SET_KIND(CUBE);
    for (int choice = is_cube ? (1 << MIN(count, MAX_CUBE_ITEMS + 1)) - 1 : count; choice >= 0;
         choice--) {
        KeySet set = {0};
        for (int i = 0; i < (is_cube ? MIN(count, MAX_CUBE_ITEMS) : choice); i++)
            if (!is_cube || choice >> i & 1)
                set_add(site, &set, items[i]);
        add_set(site, sets, set);
    }
}

static void add_sets(const Scope *scope, KeySetList *sets, const Syntax *syntax)
{
    if (syntax->node_case != SYNTAX(GROUPING_SET)) {
        KeySet set = {0};
        add_item(scope, &set, syntax);
        add_set(site_in(scope, syntax), sets, set);
    } else if (syntax->grouping_set->kind == SET_KIND(SETS)) {
        for (size_t i = 0; i < syntax->grouping_set->n_content; i++)
            add_sets(scope, sets, syntax->grouping_set->content[i]);
    } else {
        add_combinations(scope, sets, syntax->grouping_set);
    }
}

static bool set_includes(KeySet set, KeySet part)
{
    ARRAY_EACH (key, part)
        if (!set_has(set, *key))
            return false;
    return true;
}

static bool has_set(KeySetList sets, KeySet set)
{
    ARRAY_EACH (other, sets)
        if (other->count == set.count && set_includes(*other, set))
            return true;
    return false;
}

static KeySetList cross_sets(Site site, KeySetList left, KeySetList right, bool distinct)
{
    if (left.count == 1 && right.count == 1) {
        set_add(site, &left.items[0], right.items[0]);
        return left;
    }
    KeySetList sets = {0};
    ARRAY_EACH (a, left) {
        ARRAY_EACH (b, right) {
            KeySet set = {0};
            set_add(site, &set, *a);
            set_add(site, &set, *b);
            bind_charge(site, 1);
            if (!distinct || !has_set(sets, set))
                add_set(site, &sets, set);
        }
    }
    return sets;
}

void bind_group_by(const Scope *scope)
{
    Select *select = scope->select;
    const PgQuery__SelectStmt *syntax = select->syntax;
    ARRAY_PUSH(scope->binder->arena, select->sets, (KeySet){0});
    select->in_group_by = true;
    for (size_t i = 0; i < syntax->n_group_clause; i++) {
        KeySetList sets = {0};
        add_sets(scope, &sets, syntax->group_clause[i]);
        select->sets = cross_sets(site_in(scope, syntax->group_clause[i]), select->sets, sets,
                                  syntax->group_distinct);
    }
    select->in_group_by = false;
    select->is_grouped = syntax->n_group_clause > 0 || syntax->having_clause;
    if (select->sets.count == 1)
        return;
    select->set = column_new(scope->binder->arena, "set", TYPE(INTEGER));
    ARRAY_EACH (key, select->aggregate->columns) {
        (*key)->origin = NULL;
        g_hash_table_remove(scope->binder->never_null, *key);
    }
    /* Above the grouping these stand for keys. */
    ARRAY_EACH (input, select->key_inputs)
        g_hash_table_remove(scope->binder->never_null, *input);
}

Expr *grouping_target(Site site, const Select *select, Expr *value)
{
    int key = select->set && value->kind == EXPR_CONSTANT ? key_index(site, select, value) : -1;
    return key < 0 ? value : make_column(site, select->aggregate->columns.items[key]);
}

/* Whether the set whose index `set` holds has the key. */
static Expr *is_in_set(Site site, const Select *select, Column *set, int key)
{
    ExprList indexes = {0};
    for (int i = 0; i < select->sets.count; i++)
        if (set_has(select->sets.items[i], key))
            ARRAY_PUSH(site.binder->arena, indexes, make_integer(site, i));
    if (indexes.count == select->sets.count)
        return make_exact(site, TYPE(BOOLEAN), true);
    return compare_in(site, make_column(site, set), indexes);
}

Expr *bind_grouping_function(const Scope *scope, const PgQuery__GroupingFunc *syntax)
{
    Site site = site_at(scope, syntax->location);
    if (!scope->allows_aggregates)
        bind_fail(site, NULL, "grouping() cannot stand in %s", scope->clause);
    if (syntax->n_args > 31)
        bind_fail(site, NULL, "grouping() takes up to 31 keys");
    Select *select = scope->select;
    select->is_grouped = true;
    Expr *bits = NULL;
    for (size_t i = 0; i < syntax->n_args; i++) {
        int key = key_index(site, select, settle(site, bind_expr(scope, syntax->args[i])));
        if (key < 0 && select->sets.count > 0)
            bind_fail(site_in(scope, syntax->args[i]), NULL,
                      "grouping() takes only keys of GROUP BY");
        Expr *bit = make_if(site, is_in_set(site, select, select->set, key), make_integer(site, 0),
                            make_integer(site, 1 << (syntax->n_args - 1 - i)));
        bits = bits ? arithmetic(site, EXPR_ADD, bits, bit) : bit;
    }
    return bits;
}

static bool can_merge(const Select *select)
{
    ARRAY_EACH (call, select->aggregate->aggregates)
        if (call->distinct || call->kind > AGGREGATE_MAX)
            return false;
    return select->helpers.count == 0;
}

/* Pre-aggregates by all the keys, and rewrites `keys` and the calls of `top` to merge those groups.
 * Counts are merged by SUM; `counts` is the MAP above that casts them back to integers. */
static Node *group_finest(Site site, Node *input, ExprList keys, Node *top, Node *counts)
{
    Arena *arena = site.binder->arena;
    Node *finest = make_node(site, NODE_AGGREGATE, input, NULL);
    ARRAY_EACH (key, keys)
        *key = add_computed(site, finest, NULL, *key);
    ARRAY_EACH (call, top->aggregates) {
        AggregateCall part = *call;
        part.result = column_new(arena, call->result->name, call->result->type);
        ARRAY_PUSH(arena, finest->aggregates, part);
        call->args = (ExprList){0};
        ARRAY_PUSH(arena, call->args, make_column(site, part.result));
        if (call->kind != AGGREGATE_COUNT)
            continue;
        ARRAY_PUSH(arena, counts->columns, call->result);
        call->kind = AGGREGATE_SUM;
        call->result = column_new(arena, "count", DECIMAL(0));
        Expr *total =
            CALL(site, "coalesce", make_column(site, call->result), make_integer(site, 0));
        ARRAY_PUSH(arena, counts->exprs, cast_to(site, total, TYPE(INTEGER), false));
    }
    return finest;
}

/* The groups of one set of keys. Its plan's columns are those keys, and then the calls' results. */
typedef struct {
    KeySet keys;
    SharedPlan *plan;
} Level;

typedef ARRAY(Level) LevelList;

static Level level_new(Arena *arena, KeySet keys, Node *aggregate)
{
    SharedPlan plan = {"grouping set", aggregate, .columns = node_columns(arena, aggregate)};
    return (Level){keys, arena_copy(arena, &plan, sizeof plan)};
}

/* `reader` reads the level. NULL if that lacks the key. */
static Column *level_key(Level level, const Node *reader, int key)
{
    for (int i = 0; i < level.keys.count; i++)
        if (level.keys.items[i] == key)
            return reader->columns.items[i];
    return NULL;
}

/* Finds the level of `set`, or adds one that merges the coarsest level that has its keys. */
static Level level_for(Site site, const Node *top, LevelList *levels, KeySet set)
{
    Arena *arena = site.binder->arena;
    Level finer = levels->items[0];
    ARRAY_EACH (level, *levels)
        if (level->keys.count < finer.keys.count && set_includes(level->keys, set))
            finer = *level;
    if (finer.keys.count == set.count)
        return finer;
    Node *reader = rewrite_read(arena, finer.plan);
    Node *merged = make_node(site, NODE_AGGREGATE, reader, NULL);
    ARRAY_EACH (key, set)
        add_computed(site, merged, NULL, make_column(site, level_key(finer, reader, *key)));
    for (int i = 0; i < top->aggregates.count; i++) {
        AggregateCall call = top->aggregates.items[i];
        call.result = column_new(arena, call.result->name, call.result->type);
        call.args = (ExprList){0};
        ARRAY_PUSH(arena, call.args,
                   make_column(site, reader->columns.items[finer.keys.count + i]));
        ARRAY_PUSH(arena, merged->aggregates, call);
    }
    ARRAY_PUSH(arena, *levels, level_new(arena, set, merged));
    return levels->items[levels->count - 1];
}

/* A MAP that has a column for each of `top`'s keys, the set's index, and each of its calls. */
static Node *read_level(Site site, const Node *top, Level level, int index)
{
    Node *reader = rewrite_read(site.binder->arena, level.plan);
    Node *map = make_node(site, NODE_MAP, reader, NULL);
    for (int i = 0; i < top->columns.count; i++) {
        Column *key = level_key(level, reader, i);
        add_computed(site, map, NULL,
                     key ? make_column(site, key) : make_null(site, top->columns.items[i]->type));
    }
    add_computed(site, map, NULL, make_integer(site, index));
    for (int i = 0; i < top->aggregates.count; i++) {
        Expr *result = make_column(site, reader->columns.items[level.keys.count + i]);
        add_computed(site, map, NULL,
                     cast_to(site, result, top->aggregates.items[i].result->type, false));
    }
    return map;
}

/* Returns what takes the place of `top`, whose calls merge the groups of `finest`. */
static Node *cascade(Site site, const Select *select, Node *finest, const Node *top)
{
    Arena *arena = site.binder->arena;
    KeySet all = {0};
    for (int key = 0; key < top->columns.count; key++)
        ARRAY_PUSH(arena, all, key);
    LevelList levels = {0};
    ARRAY_PUSH(arena, levels, level_new(arena, all, finest));
    Node *sets = make_node(site, NODE_UNION_ALL, NULL, NULL);
    sets->columns = rewrite_copy_columns(arena, top->columns);
    ARRAY_PUSH(arena, sets->columns, select->set);
    ARRAY_EACH (call, top->aggregates)
        ARRAY_PUSH(arena, sets->columns, call->result);
    sets->sources = ARENA_ARRAY(arena, ColumnList, select->sets.count);
    for (int i = 0; i < select->sets.count; i++) {
        Node *arm = read_level(site, top, level_for(site, top, &levels, select->sets.items[i]), i);
        ARRAY_PUSH(arena, sets->inputs, arm);
        sets->sources[i] = rewrite_copy_columns(arena, arm->columns);
    }
    return sets;
}

/* Levels are shared plans, which cannot read outer columns. */
static bool can_cascade(Site site, const Select *select, const Node *finest)
{
    return select->sets.count <= MAX_CASCADED_SETS && select->order.count == 0 &&
           property_free_columns(site.binder->arena, finest).count == 0;
}

/* Changes `keys` to what they are in each set, and adds the index of the set to them. */
static Node *repeat_for_sets(Site site, const Select *select, Node *input, ExprList *keys)
{
    Arena *arena = site.binder->arena;
    Node *indexes = make_node(site, NODE_VALUES, NULL, NULL);
    Column *set = column_new(arena, "set", TYPE(INTEGER));
    ARRAY_PUSH(arena, indexes->columns, set);
    for (; indexes->row_count < select->sets.count; indexes->row_count++)
        ARRAY_PUSH(arena, indexes->exprs, make_integer(site, indexes->row_count));
    for (int i = 0; i < keys->count; i++)
        keys->items[i] = make_if(site, is_in_set(site, select, set, i), keys->items[i], NULL);
    ARRAY_PUSH(arena, *keys, make_column(site, set));
    return make_join(site, JOIN_INNER, input, indexes);
}

/* A set of no keys has a group even when there are no rows, so each such set is given a row whose
 * arguments are all NULL, which no aggregate counts. The last of `top`'s keys is the set. */
static Node *add_rows_for_totals(Site site, const Select *select, Node *input, Node *top)
{
    Arena *arena = site.binder->arena;
    Node *map = make_node(site, NODE_MAP, input, NULL),
         *blanks = make_node(site, NODE_VALUES, NULL, NULL);
    Node *both = make_node(site, NODE_UNION_ALL, map, blanks);
    ARRAY(Expr **) uses = {0};
    ARRAY_EACH (key, top->exprs)
        ARRAY_PUSH(arena, uses, key);
    ARRAY_EACH (call, top->aggregates) {
        if (call->args.count == 0)
            ARRAY_PUSH(arena, call->args, make_integer(site, 1));
        ARRAY_EACH (arg, call->args)
            ARRAY_PUSH(arena, uses, arg);
    }
    ARRAY_EACH (use, uses) {
        const Column *column = add_computed(site, map, NULL, **use)->column;
        ARRAY_PUSH(arena, blanks->columns, column_new(arena, column->name, column->type));
        ARRAY_PUSH(arena, both->columns, column_new(arena, column->name, column->type));
        **use = make_column(site, both->columns.items[both->columns.count - 1]);
    }
    for (int set = 0; set < select->sets.count; set++) {
        if (select->sets.items[set].count > 0)
            continue;
        bind_charge(site, uses.count);
        for (int i = 0; i < uses.count; i++)
            ARRAY_PUSH(arena, blanks->exprs,
                       i == top->exprs.count - 1 ? make_integer(site, set)
                                                 : make_null(site, blanks->columns.items[i]->type));
        blanks->row_count++;
    }
    both->sources = ARENA_ARRAY(arena, ColumnList, 2);
    for (int i = 0; i < uses.count; i++) {
        ARRAY_PUSH(arena, both->sources[0], map->columns.items[i]);
        ARRAY_PUSH(arena, both->sources[1], blanks->columns.items[i]);
    }
    return both;
}

/* Adds the helper windows, and then sorts the rows as the aggregates must see them. The windows
 * reorder the rows, so where the input's order shows, they are numbered first. */
static Node *with_helpers(Site site, const Select *select, Node *input)
{
    SortKeyList order = select->order;
    NodeList numbering = {0};
    if (select->shows_order && select->helpers.count > 0 && order.count == 0)
        ARRAY_PUSH(site.binder->arena, order,
                   (SortKey){.expr = window_row_number(site, &numbering, (ExprList){0},
                                                       (SortKeyList){0})});
    input = chain_stack(chain_stack(input, numbering), select->helpers);
    if (order.count == 0)
        return input;
    Node *sort = make_node(site, NODE_SORT, input, NULL);
    sort->order = order;
    return sort;
}

Node *grouping_plan(Site site, const Select *select, Node *input)
{
    Arena *arena = site.binder->arena;
    Node *top = select->aggregate, *counts = make_node(site, NODE_MAP, top, NULL);
    if (select->set) {
        bool merges = can_merge(select);
        if (merges)
            input = group_finest(site, input, top->exprs, top, counts);
        if (merges && can_cascade(site, select, input)) {
            counts->inputs.items[0] = cascade(site, select, input, top);
            return counts->columns.count > 0 ? counts : counts->inputs.items[0];
        }
        input = repeat_for_sets(site, select, input, &top->exprs);
        ARRAY_PUSH(arena, top->columns, select->set);
    }
    ARRAY_EACH (helper, select->helpers)
        ARRAY_EACH (key, top->exprs)
            ARRAY_PUSH(arena, (*helper)->exprs, *key);
    input = with_helpers(site, select, input);
    if (select->set && has_set(select->sets, (KeySet){0}))
        input = add_rows_for_totals(site, select, input, top);
    ARRAY_PUSH(arena, top->inputs, input);
    return counts->columns.count > 0 ? counts : top;
}

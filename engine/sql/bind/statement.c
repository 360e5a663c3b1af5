/* Sets the binder up, and catches its errors. scope.h has the map of its parts. */
#include "engine/plan/analysis/property.h"
#include "engine/sql/bind/scope.h"
#include "engine/sql/typing/keys.h"
#include "engine/sql/typing/quotients.h"

static void bind_plan(Binder *binder, const SqlSource *source, Plan *plan)
{
    Site site = {binder, {source, 0}};
    parameters_begin(site);
    Rows rows = bind_source(binder, source);
    parameters_check_known(site);
    ARRAY_EACH (column, rows.columns)
        if (column->value->rational)
            column->value = printed_quotient(site, column->value);
    rows_materialise(site, &rows, true);
    keys_finish(binder, rows.root);
    *plan = (Plan){.root = rows.root,
                   .names = ARENA_ARRAY(binder->arena, const char *, rows.columns.count)};
    ARRAY_EACH (column, rows.columns) {
        plan->names[plan->outputs.count] = column->name;
        ARRAY_PUSH(binder->arena, plan->outputs, column->value->column);
    }
}

static GHashTable *table_new(Arena *arena)
{
    return arena_own(arena, g_hash_table_new(NULL, NULL), (GDestroyNotify)g_hash_table_unref);
}

static bool reads_working_table(const Node *node)
{
    bool reads = node->kind == NODE_WORKING;
    for (int i = 0; !reads && node->kind != NODE_RECURSE && i < node->inputs.count; i++)
        reads = reads_working_table(node->inputs.items[i]);
    return reads;
}

ExprList bind_values_of(Site site, Node *root, Column *column)
{
    Binder *binder = site.binder;
    Prequeries *prequeries = binder->prequeries;
    if (prequeries->used < prequeries->results.count) {
        ExprList constants = {0};
        ValueList values = prequeries->results.items[prequeries->used++];
        ARRAY_EACH (value, values)
            ARRAY_PUSH(binder->arena, constants, make_constant(site, column->type, *value));
        return constants;
    }
    if (!binder->catalog->runner.run || reads_working_table(root) ||
        property_free_columns(binder->arena, root).count > 0)
        bind_fail(
            site, "list the values with IN",
            "PIVOT cannot find its values in rows that depend on an outer or recursive query");
    keys_finish(binder, root);
    prequeries->wanted = (Plan){.root = root, .names = &column->name};
    ARRAY_PUSH(binder->arena, prequeries->wanted.outputs, column);
    bind_escape(binder);
}

static bool attempt(Binder *binder, const SqlSource *source, Plan *plan)
{
    if (setjmp(binder->escape))
        return false;
    bind_plan(binder, source, plan);
    return true;
}

/* Optimising a prequery changes nodes that it shares with the query, so each attempt starts anew.
 */
bool sql_bind(Arena *arena, const SqlSource *source, const SqlCatalog *catalog, const Job *job,
              Plan *plan, GError **error)
{
    Prequeries prequeries = {0};
    for (int64_t work = 0;;) {
        Binder binder = {.arena = arena,
                         .catalog = catalog,
                         .job = job,
                         .error = error,
                         .work = work,
                         .saved = table_new(arena),
                         .never_null = table_new(arena),
                         .outermost_read = INT_MAX,
                         .prequeries = &prequeries};
        if (attempt(&binder, source, plan))
            return true;
        ValueList values;
        if (!prequeries.wanted.root ||
            !catalog->runner.run(catalog->runner.context, &prequeries.wanted, &values, error))
            return false;
        ARRAY_PUSH(arena, prequeries.results, values);
        prequeries = (Prequeries){.results = prequeries.results};
        work = binder.work;
    }
}

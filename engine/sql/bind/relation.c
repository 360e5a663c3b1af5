/* What a name in FROM stands for: a CTE, a table or a saved query, in that order. */
#include "engine/sql/bind/scope.h"

#include <string.h>

/* A CTE or a saved query. It is bound when it is first named. */
struct NamedQuery {
    const PgQuery__CommonTableExpr *cte; /* NULL for a saved query */
    const Scope *scope;                  /* in which a CTE is bound */
    bool in_progress;
    SharedPlan *shared; /* NULL until it is bound, and for ever if it reads outer columns */
    BindingList columns;
    bool may_recurse;      /* it is in a WITH RECURSIVE */
    WorkingTable *working; /* set where its name stands for that instead */
    /* A saved query is bound once for each set of values of its parameters. */
    ParametersRead *parameters;
    NamedQuery *other_values;
};

const Scope *bind_with(const Scope *outer, const PgQuery__WithClause *syntax)
{
    Arena *arena = outer->binder->arena;
    Scope *scopes = ARENA_ARRAY(arena, Scope, syntax->n_ctes), *last = &scopes[syntax->n_ctes - 1];
    for (size_t i = 0; i < syntax->n_ctes; i++) {
        const PgQuery__CommonTableExpr *cte = syntax->ctes[i]->common_table_expr;
        Site site = site_at(outer, cte->location);
        if (cte->ctequery->node_case != SYNTAX(SELECT_STMT))
            bind_unsupported(site, "changing a table", "a query is one SELECT");
        if (cte->search_clause || cte->cycle_clause)
            bind_unsupported(site, "SEARCH or CYCLE in WITH", NULL);
        bind_charge_search(site, (int)i);
        for (size_t j = 0; j < i; j++)
            if (strcmp(scopes[j].cte->cte->ctename, cte->ctename) == 0)
                bind_fail(site, NULL, "WITH names \"%s\" twice", cte->ctename);
        const Scope *before = i > 0 ? &scopes[i - 1] : outer;
        scopes[i] = scope_within(before, (BindingList){0});
        scopes[i].cte = ARENA_NEW(arena, NamedQuery);
        *scopes[i].cte = (NamedQuery){.cte = cte,
                                      .scope = syntax->recursive ? last : before,
                                      .may_recurse = syntax->recursive};
    }
    return last;
}

const Scope *scope_with_working_table(const Scope *outer, const PgQuery__CommonTableExpr *cte,
                                      WorkingTable *table)
{
    Scope scope = scope_within(outer, (BindingList){0});
    scope.cte = ARENA_NEW(outer->binder->arena, NamedQuery);
    *scope.cte = (NamedQuery){.cte = cte, .working = table};
    return arena_copy(outer->binder->arena, &scope, sizeof scope);
}

static void share(Site site, NamedQuery *query, const char *name, Rows rows)
{
    query->shared = ARENA_NEW(site.binder->arena, SharedPlan);
    *query->shared = (SharedPlan){
        .name = name, .root = rows.root, .is_recursive = rows.root->kind == NODE_RECURSE};
    query->columns = rows.columns;
    ARRAY_EACH (column, rows.columns)
        if (column->value->kind == EXPR_COLUMN)
            ARRAY_PUSH(site.binder->arena, query->shared->columns, column->value->column);
}

const NamedQuery *rows_share(Site site, Rows rows, const char *name)
{
    NamedQuery *query = ARENA_NEW(site.binder->arena, NamedQuery);
    rows.columns.items = arena_copy(site.binder->arena, rows.columns.items,
                                    (size_t)rows.columns.count * sizeof(Binding));
    rows_materialise(site, &rows, false);
    share(site, query, name, rows);
    return query;
}

Rows read_shared(Site site, const NamedQuery *query, const char *name)
{
    Rows rows = {.root = make_node(site, NODE_SHARED, NULL, NULL)};
    rows.root->shared = query->shared;
    bind_charge(site, query->columns.count);
    ARRAY_EACH (column, query->columns) {
        Binding binding = {.table = name, .name = column->name, .value = column->value};
        if (binding.value->kind == EXPR_COLUMN) {
            binding.value = expr_inherit(
                make_column(site, column_for(site, column->name, column->value)), column->value);
            ARRAY_PUSH(site.binder->arena, rows.root->columns, binding.value->column);
        }
        ARRAY_PUSH(site.binder->arena, rows.columns, binding);
    }
    return rows;
}

static Rows bind_cte(Site site, NamedQuery *query)
{
    const PgQuery__CommonTableExpr *cte = query->cte;
    if (query->working)
        return bind_working_table(site, query->working);
    if (query->in_progress)
        bind_fail(site,
                  "write it as FIRST UNION ALL (REST), with no ORDER BY or LIMIT, and name it only "
                  "in REST; two queries cannot name each other",
                  "the recursive query \"%s\" cannot name itself here", cte->ctename);
    if (!query->shared) {
        Binder *binder = site.binder;
        int outermost_read = binder->outermost_read;
        binder->outermost_read = INT_MAX;
        query->in_progress = true;
        Rows rows;
        bool recurses = query->may_recurse && bind_recursive(query->scope, cte, &rows);
        if (!recurses)
            rows = bind_query(query->scope, cte->ctequery->select_stmt);
        query->in_progress = false;
        bool is_correlated = binder->outermost_read <= query->scope->level;
        binder->outermost_read =
            is_correlated ? MIN(outermost_read, binder->outermost_read) : outermost_read;
        rows_materialise(site, &rows, false);
        rows_rename(site_at(query->scope, cte->location), &rows, cte->ctename, cte->aliascolnames,
                    cte->n_aliascolnames);
        if (is_correlated && recurses)
            bind_unsupported(site, "a recursive query that reads a column of an outer query",
                             "start it from all the outer rows, and carry their key along");
        if (is_correlated)
            return rows;
        share(site, query, cte->ctename, rows);
    }
    return read_shared(site, query, cte->ctename);
}

static NamedQuery *saved_query(Binder *binder, const SqlSource *source)
{
    if (!g_hash_table_contains(binder->saved, source))
        g_hash_table_insert(binder->saved, (SqlSource *)source,
                            ARENA_NEW(binder->arena, NamedQuery));
    return g_hash_table_lookup(binder->saved, source);
}

Rows bind_source(Binder *binder, const SqlSource *source)
{
    Parsed *parsed = ARENA_NEW(binder->arena, Parsed);
    bind_reserve_memory(binder, source);
    if (!sql_parse(binder->arena, binder->catalog->parse_cache, source, parsed, binder->error))
        bind_escape(binder);
    NamedQuery *query = saved_query(binder, source);
    int outermost_read = binder->outermost_read, mark = parameters_enter(binder, &parsed->tokens);
    query->in_progress = true;
    Rows rows = bind_query(&(Scope){.binder = binder, .tokens = &parsed->tokens}, parsed->select);
    query->in_progress = false;
    binder->outermost_read = outermost_read;
    parameters_leave(binder, mark);
    return rows;
}

static Rows bind_saved(Site site, const SqlSource *source, const char *name)
{
    NamedQuery *query = saved_query(site.binder, source);
    if (query->in_progress && source == site.place.source)
        bind_fail(site, "a query cannot read its own answer",
                  "no table \"%s\", and the query of that name is this one: a cycle", name);
    if (query->in_progress)
        bind_fail(site, NULL, "the saved query \"%s\" reads this one: a cycle", name);
    while (query->shared && !parameters_read_again(site, query->parameters)) {
        if (!query->other_values)
            query->other_values = ARENA_NEW(site.binder->arena, NamedQuery);
        query = query->other_values;
    }
    if (!query->shared) {
        query->parameters = parameters_record(site.binder);
        Rows rows = bind_source(site.binder, source);
        parameters_end_record(site, query->parameters);
        rows_materialise(site, &rows, false);
        share(site, query, name, rows);
    }
    return read_shared(site, query, name);
}

static Rows scan(Site site, const Table *table, const char *name)
{
    Arena *arena = site.binder->arena;
    Rows rows = {.root = make_node(site, NODE_SCAN, NULL, NULL)};
    rows.root->table = table;
    bind_charge(site, table->column_count);
    for (const TableColumn *stored = table->columns; stored < table->columns + table->column_count;
         stored++) {
        Column *column = column_new(arena, stored->name, stored->ptype.type);
        column->origin = stored;
        ARRAY_PUSH(arena, rows.root->columns, column);
        if (!stored->ptype.nullable)
            g_hash_table_add(site.binder->never_null, column);
        /* With no value to go by, its type is that of its use. */
        bool is_untyped = column->type.kind == TYPE_TEXT && stored->null_count == table->row_count;
        Expr *value = is_untyped ? make_null(site, TYPE(NULL)) : make_column(site, column);
        value->unordered =
            stored->unordered || stored->second_type.kind != TYPE_NULL ? stored : NULL;
        ARRAY_PUSH(arena, rows.columns,
                   (Binding){name, stored->name, value, stored->hidden, false});
    }
    return rows;
}

static _Noreturn void fail_no_relation(const Scope *scope, Site site, const char *name)
{
    Arena *arena = scope->binder->arena;
    const SqlCatalog *catalog = scope->binder->catalog;
    GPtrArray *known =
        arena_own(arena, catalog->names(catalog->context), (GDestroyNotify)g_ptr_array_unref);
    NameList names = {0};
    for (; scope; scope = scope->outer)
        if (scope->cte)
            ARRAY_PUSH(arena, names, scope->cte->cte->ctename);
    for (guint i = 0; i < known->len; i++)
        ARRAY_PUSH(arena, names, known->pdata[i]);
    const char *hint = hint_nearest(arena, arena_strndup(arena, name, strcspn(name, ".")), names);
    bind_fail(site,
              hint ? hint
                   : "a table is a data file or a folder of them, named without the ending; "
                     "quote an odd name, as in \"2024/sales\"",
              "no table or saved query \"%s\"", name);
}

/* The innermost that is spelled exactly so, or else the innermost in any letter case. */
static NamedQuery *cte_named(const Scope *scope, Site site, const char *name)
{
    NamedQuery *found = NULL, *other = NULL;
    for (; scope; scope = scope->outer) {
        const char *own = scope->cte ? scope->cte->cte->ctename : NULL;
        if (!own || !names_match(own, name))
            continue;
        if (strcmp(own, name) == 0)
            return scope->cte;
        if (found && strcmp(own, found->cte->ctename) != 0)
            other = scope->cte;
        found = found ? found : scope->cte;
    }
    if (other)
        fail_spelling(site, name, other->cte->ctename, found->cte->ctename);
    return found;
}

/* `folder.name` is the table "folder/name". The schemas `public` and `main` are the data folder. */
static const char *relation_path(Arena *arena, const PgQuery__RangeVar *syntax)
{
    if (*syntax->catalogname)
        return arena_printf(arena, "%s/%s/%s", syntax->catalogname, syntax->schemaname,
                            syntax->relname);
    return *syntax->schemaname ? arena_printf(arena, "%s/%s", syntax->schemaname, syntax->relname)
                               : syntax->relname;
}

static Relation find_relation(Site site, const char *name)
{
    const SqlCatalog *catalog = site.binder->catalog;
    Relation relation = {0};
    if (!catalog->find(catalog->context, name, &relation, site.binder->error))
        bind_escape(site.binder);
    return relation;
}

Rows bind_relation(const Scope *scope, const PgQuery__RangeVar *syntax)
{
    Site site = site_at(scope, syntax->location);
    Arena *arena = site.binder->arena;
    const char *name = syntax->relname;
    if (strcmp(name, MARK_BY_NAME) == 0)
        bind_fail(site, NULL, "BY NAME goes only with a UNION that is not recursive");
    NamedQuery *cte = *syntax->schemaname ? NULL : cte_named(scope, site, name);
    if (cte)
        return bind_cte(site, cte);

    bool is_default = !*syntax->schemaname ||
                      (!*syntax->catalogname && name_among(syntax->schemaname, "public main"));
    Relation relation = is_default ? find_relation(site, name) : (Relation){0};
    if (*syntax->schemaname && !relation.table && !relation.query)
        relation = find_relation(site, relation_path(arena, syntax));
    bool is_file_name = tokens_at(scope->tokens, syntax->location)->kind == TOKEN(SCONST);
    if (!is_default && !relation.table && !relation.query) { /* sales.csv, without quotes */
        const char *why_absent = relation.why_absent;
        name = g_strdelimit(arena_printf(arena, "%s", relation_path(arena, syntax)), "/", '.');
        relation = find_relation(site, name);
        relation.why_absent = why_absent ? why_absent : relation.why_absent;
        is_file_name = true;
    }
    /* The columns of 'in/sales.csv' belong to sales. */
    if (relation.table && is_file_name)
        name = arena_own(arena, g_path_get_basename(relation.table->name), g_free);
    if (relation.table)
        return scan(site, relation.table, name);
    if (relation.query)
        return bind_saved(site, relation.query, name);
    if (relation.why_absent)
        bind_fail(site, relation.why_absent, "no table or saved query \"%s\"", name);
    fail_no_relation(scope, site, name);
}

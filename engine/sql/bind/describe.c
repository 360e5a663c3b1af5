/* SHOW TABLES, DESCRIBE and SUMMARIZE. dialect_queries.c rewrites each as a function in FROM, so
 * they are ordinary queries that can be filtered, joined and saved.
 *
 * The first two are constant rows. SUMMARIZE is a UNION ALL of one aggregate for each column.
 * Columns of the same physical type share their kernels. */
#include "engine/sql/bind/scope.h"
#include "engine/types/spelling.h"

#include <string.h>

/* The statistics of a column x. The mean and the deviation are rounded to 12 digits, since the last
 * digits of a floating-point sum depend on how the rows were divided. They are NULL if a value is
 * infinite, or so large that its square would be. */
#define COUNTS "select count(x) as \"values\", count(*) - count(x) as nulls, "
#define DISTINCT_OF(value) "count(distinct " value ") as \"distinct\", "
#define EXTREMES "min(x)::text as min, max(x)::text as max, "
#define NO_EXTREMES "null::text as min, null::text as max, "
#define MOMENT(function, name)                                                                     \
    "case when max(abs(x::double)) < 1e140 then printf('%.12g', " function "(x::double) "          \
    "filter (where abs(x::double) < 1e140))::double end as " name
#define QUANTILE(share, name)                                                                      \
    "(percentile_disc(" share ") within group (order by x))::text as " name ", "
#define QUARTILES QUANTILE("0.25", "q25") QUANTILE("0.5", "q50") QUANTILE("0.75", "q75")
#define NO_QUARTILES "null::text as q25, null::text as q50, null::text as q75, "
#define MOMENTS MOMENT("avg", "mean") ", " MOMENT("stddev_samp", "stddev")
#define NO_MOMENTS "null::double as mean, null::double as stddev"

typedef enum { SCALE_NUMBER, SCALE_TIME, SCALE_ORDERED, SCALE_UNORDERED, SCALES } Scale;

static const char *const STATISTICS[SCALES] = {
    [SCALE_NUMBER] = COUNTS DISTINCT_OF("x") EXTREMES QUARTILES MOMENTS,
    [SCALE_TIME] = COUNTS DISTINCT_OF("x") EXTREMES QUARTILES NO_MOMENTS,
    [SCALE_ORDERED] = COUNTS DISTINCT_OF("x") EXTREMES NO_QUARTILES NO_MOMENTS,
    [SCALE_UNORDERED] = COUNTS DISTINCT_OF("x::text") NO_EXTREMES NO_QUARTILES NO_MOMENTS,
};

static Scale scale_of(const Expr *value)
{
    Type type = value->type;
    if (value->unordered || type.kind == TYPE_NULL || type.kind == TYPE_JSON ||
        type.kind == TYPE_ARRAY)
        return SCALE_UNORDERED;
    if (type_is_number(type))
        return SCALE_NUMBER;
    return type_is_moment(type) || type_is_duration(type) ? SCALE_TIME : SCALE_ORDERED;
}

/* The column of a table that `binding` is, or NULL. One that is all NULL is bound as a constant. */
static const TableColumn *origin_of(Rows rows, const Binding *binding)
{
    if (binding->value->kind == EXPR_COLUMN)
        return binding->value->column->origin;
    for (int i = 0; rows.root->kind == NODE_SCAN && i < rows.root->columns.count; i++)
        if (rows.root->columns.items[i]->origin->name == binding->name)
            return rows.root->columns.items[i]->origin;
    return NULL;
}

static const char *spell_type(Site site, Rows rows, const Binding *binding)
{
    const TableColumn *origin = origin_of(rows, binding);
    return type_spelling(site.binder->arena, settle(site, binding->value)->type,
                         origin ? &origin->ptype.range : NULL);
}

/* No rows yet, of text columns with the space-separated `names`. */
static Rows text_rows(Site site, const char *names)
{
    Arena *arena = site.binder->arena;
    Rows rows = {.root = make_node(site, NODE_VALUES, NULL, NULL)};
    NameList list = {0};
    names_add_words(arena, &list, names);
    ARRAY_EACH (name, list) {
        Column *column = column_new(arena, *name, TYPE(TEXT));
        ARRAY_PUSH(arena, rows.root->columns, column);
        ARRAY_PUSH(arena, rows.columns,
                   (Binding){.name = *name, .value = make_column(site, column)});
    }
    return rows;
}

/* An empty text is NULL. */
static void add_text_row(Site site, Rows rows, const char *const *texts, int count)
{
    for (int i = 0; i < count; i++)
        ARRAY_PUSH(site.binder->arena, rows.root->exprs,
                   *texts[i] ? make_text(site, texts[i]) : make_null(site, TYPE(TEXT)));
    rows.root->row_count++;
}

static Rows show_tables(Site site)
{
    const SqlCatalog *catalog = site.binder->catalog;
    const GPtrArray *names = arena_own(site.binder->arena, catalog->tables(catalog->context),
                                       (GDestroyNotify)g_ptr_array_unref);
    Rows rows = text_rows(site, "name");
    for (guint i = 0; i < names->len; i++)
        add_text_row(site, rows, (const char *[]){names->pdata[i]}, 1);
    return rows;
}

static Rows describe(Site site, Rows subject)
{
    Rows rows = text_rows(site, "column type note");
    ARRAY_EACH (column, subject.columns) {
        const TableColumn *origin = origin_of(subject, column);
        add_text_row(site, rows,
                     (const char *[]){column->name, spell_type(site, subject, column),
                                      origin ? origin->note : ""},
                     3);
    }
    return rows;
}

static const Parsed *parse_statistics(Binder *binder, Scale scale)
{
    SqlSource source = {"SUMMARIZE", STATISTICS[scale], strlen(STATISTICS[scale])};
    Parsed *parsed = ARENA_NEW(binder->arena, Parsed);
    if (!sql_parse(binder->arena, binder->catalog->parse_cache,
                   arena_copy(binder->arena, &source, sizeof source), parsed, binder->error))
        bind_escape(binder);
    return parsed;
}

/* One row: the name and type of the column, and its statistics. */
static Rows summarise_column(Site site, const Parsed *statistics, Rows input, const char *name,
                             const char *type)
{
    Arena *arena = site.binder->arena;
    Scope scope = {.binder = site.binder, .tokens = &statistics->tokens};
    Rows found = bind_clauses(&scope, statistics->select, input), row = {.root = found.root};
    ARRAY_PUSH(arena, row.columns, (Binding){.name = "column", .value = make_text(site, name)});
    ARRAY_PUSH(arena, row.columns, (Binding){.name = "type", .value = make_text(site, type)});
    ARRAY_EACH (column, found.columns)
        ARRAY_PUSH(arena, row.columns, *column);
    return row;
}

/* The subject's column `index`, as x. A table is scanned for that column alone, which keeps the
 * plan linear in the number of columns. Any other subject is read through `shared`. */
static Rows read_column(Site site, Rows subject, const NamedQuery *shared, int index)
{
    Arena *arena = site.binder->arena;
    Rows rows = shared ? read_shared(site, shared, NULL) : subject;
    Expr *value = rows.columns.items[index].value;
    if (!shared) {
        rows.root = make_node(site, NODE_SCAN, NULL, NULL);
        rows.root->table = subject.root->table;
    }
    if (!shared && value->kind == EXPR_COLUMN) {
        Column *column = column_new(arena, value->column->name, value->type);
        column->origin = value->column->origin;
        ARRAY_PUSH(arena, rows.root->columns, column);
        value = expr_inherit(make_column(site, column), value);
    }
    rows.columns = (BindingList){0};
    ARRAY_PUSH(arena, rows.columns, (Binding){.name = "x", .value = value});
    return rows;
}

static Rows summarise(Site site, Rows subject)
{
    enum { MAX_COLUMNS = 500 };
    if (subject.columns.count == 0 || subject.columns.count > MAX_COLUMNS)
        bind_fail(site, "pick some, as in SUMMARIZE SELECT COLUMNS('^a') FROM t",
                  "SUMMARIZE takes from 1 to %d columns, not %d", MAX_COLUMNS,
                  subject.columns.count);
    Binder *binder = site.binder;
    const NamedQuery *shared =
        subject.root->kind == NODE_SCAN ? NULL : rows_share(site, subject, "summarized");
    const Parsed *statistics[SCALES] = {0};
    RowsList rows = {0};
    int outermost_read = binder->outermost_read;
    for (int i = 0; i < subject.columns.count; i++) {
        const Binding *column = &subject.columns.items[i];
        Rows input = read_column(site, subject, shared, i);
        Scale scale = scale_of(input.columns.items->value);
        if (!statistics[scale])
            statistics[scale] = parse_statistics(binder, scale);
        ARRAY_PUSH(binder->arena, rows,
                   summarise_column(site, statistics[scale], input, column->name,
                                    spell_type(site, subject, column)));
    }
    binder->outermost_read = outermost_read;
    return rows.count == 1 ? rows.items[0] : union_all(site, rows);
}

bool bind_description(const Scope *scope, const PgQuery__RangeFunction *syntax, Rows *rows)
{
    const Syntax *call = syntax->functions[0]->list->items[0];
    Site site = site_in(scope, call);
    bool describes = syntax_is_call_of(call, MARK_DESCRIBE);
    if (syntax_is_call_of(call, MARK_TABLES)) {
        *rows = show_tables(site);
        return true;
    }
    if (!describes && !syntax_is_call_of(call, MARK_SUMMARIZE))
        return false;
    if (call->func_call->n_args != 1 || call->func_call->args[0]->node_case != SYNTAX(SUB_LINK))
        bind_fail(site, NULL, "expected a table or a query");

    Binder *binder = scope->binder;
    int outermost_read = binder->outermost_read;
    binder->outermost_read = INT_MAX;
    Rows subject = bind_query(scope, call->func_call->args[0]->sub_link->subselect->select_stmt);
    if (!describes && binder->outermost_read <= scope->level)
        bind_unsupported(site, "SUMMARIZE of a query that reads a column of an outer query", NULL);
    binder->outermost_read = outermost_read;
    *rows = describes ? describe(site, subject) : summarise(site, subject);
    rows_materialise(site, rows, false);
    return true;
}

/* A column is reached without its name by a star, a NATURAL join, a list of aliases, a table that
 * stands for its row, and much of our own syntax. Of that, only the markers listed here are known
 * to do no such thing. */
#include "engine/sql/parse/mentions.h"

#include "engine/formats/source/names.h"
#include "engine/sql/parse/parse.h"

static const char *const HARMLESS_MARKERS[] = {MARK_UNNAMED, MARK_ALL,    MARK_IGNORE,
                                               MARK_QUALIFY, MARK_SEMI,   MARK_ANTI,
                                               MARK_ASOF,    MARK_LAMBDA, NULL};

typedef struct {
    Mentions found;
    GHashTable *tables; /* all that a table may be called */
    GPtrArray *bare_names;
    bool is_open; /* to columns that are not named */
} MentionSearch;

static bool visit_field(void *context, const ProtobufCFieldDescriptor *field, void *value)
{
    MentionSearch *search = context;
    const char *text = field->type == PROTOBUF_C_TYPE_STRING ? *(char **)value : NULL;
    if (text && g_str_has_prefix(text, MARK))
        search->is_open |= !g_strv_contains(HARMLESS_MARKERS, text);
    else if (text)
        names_add_parts(search->found.names, text);
    return !search->is_open;
}

static bool visit_node(void *context, const Syntax *syntax)
{
    MentionSearch *search = context;
    if (syntax->node_case == SYNTAX(A_STAR)) {
        search->is_open = true;
    } else if (syntax->node_case == SYNTAX(JOIN_EXPR)) {
        search->is_open |= syntax->join_expr->is_natural || syntax->join_expr->alias;
    } else if (syntax->node_case == SYNTAX(RANGE_VAR)) {
        const PgQuery__RangeVar *table = syntax->range_var;
        search->is_open |= table->alias && table->alias->n_colnames;
        g_autofree char *name =
            g_path_get_basename(table->alias ? table->alias->aliasname : table->relname);
        names_add_parts(search->tables, name);
        g_ptr_array_add(search->found.relations, table->relname);
    } else if (syntax->node_case == SYNTAX(COLUMN_REF) && syntax->column_ref->n_fields == 1 &&
               syntax->column_ref->fields[0]->node_case == SYNTAX(STRING)) {
        g_ptr_array_add(search->bare_names, syntax->column_ref->fields[0]->string->sval);
    }
    return !search->is_open;
}

static GHashTable *name_set_new(Arena *arena)
{
    return arena_own(arena, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                     (GDestroyNotify)g_hash_table_unref);
}

bool sql_find_mentions(Arena *arena, const SqlSource *source, Mentions *mentions)
{
    Parsed parsed;
    g_autoptr(GError) error = NULL;
    if (!sql_parse(arena, NULL, source, &parsed, &error))
        return false;
    g_autoptr(GPtrArray) bare_names = g_ptr_array_new();
    MentionSearch search = {{name_set_new(arena), arena_own(arena, g_ptr_array_new(),
                                                            (GDestroyNotify)g_ptr_array_unref)},
                            name_set_new(arena),
                            bare_names,
                            false};
    Syntax root = PG_QUERY__NODE__INIT;
    root.node_case = SYNTAX(SELECT_STMT);
    root.select_stmt = (PgQuery__SelectStmt *)parsed.select;
    syntax_visit(&root, visit_node, &search);
    syntax_visit_fields(&root.base, visit_field, &search);
    for (guint i = 0; i < bare_names->len; i++)
        search.is_open |= names_have_column(search.tables, bare_names->pdata[i]);
    *mentions = search.found;
    return !search.is_open;
}

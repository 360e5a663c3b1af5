/* Runs the parser over the rewritten text, and maps the locations and names in its tree and its
 * errors back to the text that the user wrote. */
#include "engine/sql/parse/parse.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    Arena *arena;
    const Tokens *tokens;
    Respelled respelled;
} ParseState;

static const Token *token_written_at(const ParseState *parser, int offset)
{
    const Tokens *written = &parser->respelled.written;
    return &parser->tokens->items[tokens_at(written, offset) - written->items];
}

/* The parser puts a keyword that serves as a name in lower case. */
static void restore_case(const ParseState *parser, const Token *token, char **name)
{
    const Tokens *tokens = parser->tokens;
    if (token < tokens->items + tokens->count && token->keyword && token_is(tokens, token, *name))
        *name = (char *)dialect_name(parser->arena, tokens, token);
}

static bool is_field_of(const ProtobufCFieldDescriptor *field,
                        const ProtobufCMessageDescriptor *message)
{
    return field == protobuf_c_message_descriptor_get_field_by_name(message, field->name);
}

/* Restores the letter case of the names in the message that owns this `location` field. `first` is
 * the message's first token. */
static void restore_names(const ParseState *parser, const ProtobufCFieldDescriptor *field,
                          void *value, const Token *first)
{
    void *message = (char *)value - field->offset;
    if (is_field_of(field, &pg_query__column_ref__descriptor)) {
        const PgQuery__ColumnRef *column = message;
        for (size_t i = 0; i < column->n_fields; i++)
            if (column->fields[i]->node_case == SYNTAX(STRING))
                restore_case(parser, first + 2 * i, &column->fields[i]->string->sval);
    } else if (is_field_of(field, &pg_query__range_var__descriptor)) {
        restore_case(parser, first, &((PgQuery__RangeVar *)message)->relname);
    } else if (is_field_of(field, &pg_query__common_table_expr__descriptor)) {
        restore_case(parser, first, &((PgQuery__CommonTableExpr *)message)->ctename);
    }
}

/* The name that MARK and a token's index stand for. A file's name may start with "./". */
static const char *name_of_token(const ParseState *parser, const Token *token)
{
    const char *text = parser->tokens->source->text + token->start;
    if (*text != '\'')
        return dialect_name(parser->arena, parser->tokens, token);
    const char *name = dialect_unquote(parser->arena, text, (size_t)(token->end - token->start));
    return g_str_has_prefix(name, "./") ? name + 2 : name;
}

static bool restore(void *context, const ProtobufCFieldDescriptor *field, void *value)
{
    const ParseState *parser = context;
    if (syntax_field_is_location(field, value)) {
        const Token *token = token_written_at(parser, *(int32_t *)value);
        *(int32_t *)value = token->start;
        restore_names(parser, field, value, token);
    } else if (field->type == PROTOBUF_C_TYPE_STRING) {
        const char **name = value;
        guint64 index;
        if (**name == *MARK &&
            g_ascii_string_to_unsigned(*name + 1, 10, 0, (guint64)parser->tokens->count - 1, &index,
                                       NULL))
            *name = name_of_token(parser, &parser->tokens->items[index]);
    }
    return true;
}

/* Whether the parser gets past `culprit` once `word` is in quotes. */
static bool quoting_helps(ParseState parser, const Token *word, const Token *culprit)
{
    parser.respelled = dialect_respell(parser.arena, parser.tokens, word);
    PgQueryProtobufParseResult result = pg_query_parse_protobuf(parser.respelled.text);
    bool helps =
        !result.error ||
        token_written_at(&parser, failure_offset(result.error, parser.respelled.text)) > culprit;
    pg_query_free_protobuf_parse_result(result);
    return helps;
}

#define HINT_MACRO "each statement is CREATE MACRO name(parameters) AS expression;"
#define HINT_TABLES "SHOW TABLES lists the tables, and DESCRIBE name the columns of one"

static bool precedes_table(const Token *token)
{
    return token->kind == TOKEN(FROM) || token->kind == TOKEN(JOIN) || token->kind == TOKEN(TABLE);
}

static const char *syntax_hint(const ParseState *parser, const Token *culprit)
{
    const Tokens *tokens = parser->tokens;
    for (const Token *token = tokens->items; token <= culprit; token++)
        if (token_is(tokens, token, "`") ||
            (token->kind == '[' && (token == culprit || token + 2 == culprit)))
            return "names are quoted with double quotes, as in \"unit price\"";
    for (const Token *token = culprit; token >= culprit - 2; token--) {
        const char *word = dialect_name(parser->arena, tokens, token);
        if (token->reserved && !token_is_name(token + 1) && quoting_helps(*parser, token, culprit))
            return arena_printf(parser->arena,
                                "%s is a reserved word; as a name it needs quotes: \"%s\"", word,
                                word);

        if (token->kind == TOKEN(USING) && token_is(tokens, token + 1, "sample"))
            return "write TABLESAMPLE 10 PERCENT, or TABLESAMPLE 100 ROWS, after a table";
        if (token_is(tokens, token, "top"))
            return "write LIMIT n at the end of the query";
    }
    if (tokens->defines_macros && (culprit[-1].kind == 0 || culprit[-1].kind == ';'))
        return HINT_MACRO;
    if (!tokens->defines_macros && token_is(tokens, culprit, "macro"))
        return "a macro is defined in macros.sql, in the data folder";
    if (culprit == tokens->items && token_is(tokens, culprit, "describe"))
        return HINT_TABLES;
    if (token_is(tokens, culprit, "{"))
        return "structs are not supported; json_object('a', 1) makes an object";
    if (culprit == tokens->items)
        return "a query starts with SELECT, WITH, FROM, VALUES, PIVOT or UNPIVOT";
    if (culprit->kind == TOKEN(PARAM))
        return culprit[-1].keyword && !culprit[-1].reserved
                   ? "a parameter gets a type from a cast, as in $day::date"
                   : "a parameter is a value: it cannot stand for a name, or for other SQL";
    if ((culprit->kind == TOKEN(ICONST) && precedes_table(culprit - 1)) ||
        ((culprit->kind == '-' || culprit->kind == '/') && precedes_table(culprit - 2)))
        return "a name that starts with a digit or holds - or / needs quotes, as in \"2024/sales\"";
    return NULL;
}

static bool syntax_error(const ParseState *parser, const PgQueryError *failure, GError **error)
{
    const Token *culprit =
        token_written_at(parser, failure_offset(failure, parser->respelled.text));
    Place place = {parser->tokens->source, culprit->start};
    if (g_str_has_prefix(failure->message, "memory exhausted"))
        return depth_error(error, place);
    if (!g_str_has_prefix(failure->message, "syntax error"))
        return place_error(error, place, NULL, "%s", failure->message);
    if (!culprit->kind)
        return place_error(error, place, NULL, "syntax error: the SQL ends too soon");
    const char *word = dialect_name(parser->arena, parser->tokens, culprit);
    g_autofree char *start = g_utf8_substring(word, 0, MIN(g_utf8_strlen(word, -1), 40));
    return place_error(error, place, syntax_hint(parser, culprit), "syntax error at \"%s\"", start);
}

static const Token *first_token(const ParseState *parser, const PgQuery__RawStmt *statement)
{
    const Token *first = token_written_at(parser, statement->stmt_location);
    while (first->kind == ';')
        first++;
    return first;
}

static bool check_macros(const ParseState *parser, const PgQuery__ParseResult *tree, GError **error)
{
    for (size_t i = 0; i < tree->n_stmts; i++) {
        const Token *first = first_token(parser, tree->stmts[i]);
        if (first->kind != TOKEN(CREATE) || tree->stmts[i]->stmt->node_case != SYNTAX(SELECT_STMT))
            return place_error(error, (Place){parser->tokens->source, first->start}, HINT_MACRO,
                               "this statement defines no macro");
    }
    return true;
}

static bool check_statements(const ParseState *parser, const PgQuery__ParseResult *tree,
                             GError **error)
{
    const SqlSource *source = parser->tokens->source;
    const char *hint = "a query is one SELECT";
    if (tree->n_stmts == 0)
        return place_error(error, (Place){source, 0}, hint, "the query is empty");
    const PgQuery__RawStmt *statement = tree->stmts[tree->n_stmts > 1];
    const Token *first = first_token(parser, statement);
    Place place = {source, first->start};
    if (tree->n_stmts > 1)
        return place_error(error, place, hint, "there is more than one statement");
    if (statement->stmt->node_case == SYNTAX(SELECT_STMT))
        return true;
    g_autofree char *word = g_ascii_strup(source->text + first->start, first->end - first->start);
    return place_error(error, place, first->kind == TOKEN(SHOW) ? HINT_TABLES : hint,
                       "%s is not supported",
                       first->kind == TOKEN(WITH) ? "changing a table" : word);
}

/* Join keywords that the grammar lacks. It would read them as aliases, and join normally. */
static const struct {
    const char *word, *hint;
    bool is_respelled; /* where JOIN comes next */
} JOIN_WORDS[] = {
    {"SEMI", "write SEMI JOIN, or LEFT SEMI JOIN", true},
    {"ANTI", "write ANTI JOIN, or LEFT ANTI JOIN", true},
    {"ASOF", "write ASOF JOIN, ASOF LEFT JOIN, ASOF RIGHT JOIN or ASOF FULL JOIN", false},
    {"POSITIONAL", "join on row_number()", false},
    {"PASTE", "join on row_number()", false},
    {"EXCEPTION", "write ANTI JOIN", false},
};

/* The JOIN that ends the words of a join from `token` on, or NULL. */
static const Token *join_after(const Tokens *tokens, const Token *token)
{
    enum { MAX_WORDS = 4 };
    for (int i = 0; i < MAX_WORDS && token->kind != TOKEN(JOIN); i++, token++)
        if (!token_starts_join(tokens, token) && token->kind != TOKEN(OUTER_P))
            return NULL;
    return token->kind == TOKEN(JOIN) ? token : NULL;
}

static bool check_joins(const Tokens *tokens, GError **error)
{
    for (const Token *token = tokens->items; token < tokens->items + tokens->count; token++) {
        const Token *join = token_is_name(token - 1) || token[-1].kind == ')'
                                ? join_after(tokens, token + 1)
                                : NULL;
        if (dialect_as_of_join(tokens, token) && !token_starts_join(tokens, token - 1))
            continue;
        for (size_t i = 0; join && i < G_N_ELEMENTS(JOIN_WORDS); i++) {
            if (!token_is(tokens, token, JOIN_WORDS[i].word) ||
                (JOIN_WORDS[i].is_respelled && join == token + 1))
                continue;
            g_autoptr(GString) words = g_string_new(NULL);
            for (const Token *word = token; word < join; word++)
                g_string_append_printf(words, "%.*s ", word->end - word->start,
                                       tokens->source->text + word->start);
            return place_error(error, (Place){tokens->source, token->start}, JOIN_WORDS[i].hint,
                               "%sJOIN is not supported", g_string_ascii_up(words)->str);
        }
    }
    return true;
}

static bool samples_unnamed_rows(const Tokens *tokens, const Token *token)
{
    if (token->kind != TOKEN(TABLESAMPLE))
        return dialect_is_using_sample(tokens, token) && !dialect_samples_one_table(tokens, token);
    const Token *item = token - 1 - token_is_name(token - 1);
    return item[-(item->kind == TOKEN(AS))].kind == ')';
}

/* Names the parts of DuckDB's dialect that the grammar would call a syntax error. */
static bool check_left_out(const Tokens *tokens, GError **error)
{
    for (const Token *token = tokens->items; token < tokens->items + tokens->count; token++) {
        Place place = {tokens->source, token->start};
        if (samples_unnamed_rows(tokens, token))
            return place_error(error, place,
                               "name the rows, as in: with t as (...) from t tablesample 100 rows",
                               "a sample of anything but a named table is not supported");
        if (token->kind == '*' && token_is_among(tokens, token - 1, "( , [") &&
            token[1].kind == TOKEN(COLUMNS))
            return place_error(error, place, "list the columns, or UNPIVOT them and group the rows",
                               "*COLUMNS is not supported");
    }
    return true;
}

typedef struct {
    Tokens tokens; /* with no source, since equal texts share the tree */
    const PgQuery__ParseResult *result;
} ParseTree;

/* NULL on an error. */
static const ParseTree *parse(Arena *arena, const SqlSource *source, bool defines_macros,
                              GError **error)
{
    ParseTree *parsed = ARENA_NEW(arena, ParseTree);
    Tokens *tokens = &parsed->tokens;
    if (!tokens_scan(arena, source, tokens, error) || !check_joins(tokens, error) ||
        !check_left_out(tokens, error))
        return NULL;
    tokens->defines_macros = defines_macros;
    for (const Token *token = tokens->items; token < tokens->items + tokens->count; token++) {
        tokens->has_columns |= token_is_among(tokens, token, "columns unpivot");
        tokens->counts_rows_of_table |= dialect_counts_rows_of_table(tokens, token);
    }
    ParseState parser = {arena, tokens, dialect_respell(arena, tokens, NULL)};
    PgQueryProtobufParseResult result = pg_query_parse_protobuf(parser.respelled.text);
    PgQuery__ParseResult *tree = NULL;
    if (result.error) {
        syntax_error(&parser, result.error, error);
    } else {
        ProtobufCAllocator allocator = protobuf_arena(arena);
        tree = pg_query__parse_result__unpack(&allocator, result.parse_tree.len,
                                              (uint8_t *)result.parse_tree.data);
    }
    pg_query_free_protobuf_parse_result(result);
    if (!tree || !(defines_macros ? check_macros : check_statements)(&parser, tree, error))
        return NULL;
    syntax_visit_fields(&tree->base, restore, &parser);
    parsed->result = tree;
    tokens->source = NULL;
    return parsed;
}

static const void *parse_query(Arena *arena, const SqlSource *source, GError **error)
{
    return parse(arena, source, false, error);
}

static const void *parse_macros(Arena *arena, const SqlSource *source, GError **error)
{
    return parse(arena, source, true, error);
}

bool sql_parse(Arena *arena, ParseCache *cache, const SqlSource *source, Parsed *parsed,
               GError **error)
{
    const ParseTree *tree = parse_cache_get(cache, arena, source, parse_query, error);
    if (!tree)
        return false;
    *parsed = (Parsed){tree->tokens, tree->result->stmts[0]->stmt->select_stmt};
    parsed->tokens.source = source;
    return true;
}

bool sql_parse_macros(Arena *arena, ParseCache *cache, const SqlSource *source, Tokens *tokens,
                      StatementList *statements, GError **error)
{
    const ParseTree *tree = parse_cache_get(cache, arena, source, parse_macros, error);
    if (!tree)
        return false;
    *tokens = tree->tokens;
    tokens->source = source;
    for (size_t i = 0; i < tree->result->n_stmts; i++)
        ARRAY_PUSH(arena, *statements, tree->result->stmts[i]->stmt->select_stmt);
    return true;
}

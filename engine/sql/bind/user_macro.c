/* The macros of macros.sql. A call binds its arguments where it stands, and then the macro's body
 * with each parameter standing for its argument's value. The body sees no column of the caller, so
 * names never clash. */
#include "engine/sql/bind/scope.h"

#include <string.h>

struct UserMacro {
    const char *name;
    const PgQuery__FuncCall *signature;
    const Syntax *body; /* an expression or, in a table macro, a subquery */
    bool is_table, in_progress;
};

struct UserMacros {
    Tokens tokens;
    ARRAY(UserMacro) all;
};

static const char *parameter_name(const Syntax *parameter)
{
    return parameter->node_case == SYNTAX(NAMED_ARG_EXPR) ? parameter->named_arg_expr->name
                                                          : syntax_bare_name(parameter);
}

static UserMacro define(const Scope *file, const PgQuery__SelectStmt *statement)
{
    Site site = site_in(file, statement);
    size_t count = statement->n_target_list;
    Syntax *const *parts = statement->target_list;
    bool is_table =
        count == 3 && g_strcmp0(syntax_bare_name(parts[1]->res_target->val), MARK_TABLE) == 0;
    if (count != 2U + is_table || parts[0]->res_target->val->node_case != SYNTAX(FUNC_CALL) ||
        statement->n_from_clause || statement->where_clause || *parts[count - 1]->res_target->name)
        bind_fail(site, "a macro that gives rows is CREATE MACRO name(x) AS TABLE query",
                  "expected CREATE MACRO name(parameters) AS expression");
    const PgQuery__FuncCall *signature = parts[0]->res_target->val->func_call;
    for (size_t i = 0; i < signature->n_args; i++)
        if (!parameter_name(signature->args[i]))
            bind_fail(site_in(file, signature->args[i]), NULL,
                      "a parameter is a name, or name := default");
    return (UserMacro){syntax_name(site, signature->funcname, signature->n_funcname), signature,
                       parts[count - 1]->res_target->val, is_table, false};
}

static void read_macros(Binder *binder)
{
    const SqlCatalog *catalog = binder->catalog;
    const SqlSource *source = NULL;
    UserMacros *macros = binder->macros = ARENA_NEW(binder->arena, UserMacros);
    StatementList statements = {0};
    if (catalog->macros && !catalog->macros(catalog->context, &source, binder->error))
        bind_escape(binder);
    if (source)
        bind_reserve_memory(binder, source);
    if (source && !sql_parse_macros(binder->arena, catalog->parse_cache, source, &macros->tokens,
                                    &statements, binder->error))
        bind_escape(binder);
    Scope file = {.binder = binder, .tokens = &macros->tokens};
    ARRAY_EACH (statement, statements)
        ARRAY_PUSH(binder->arena, macros->all, define(&file, *statement));
}

/* Of several definitions the last counts, as after CREATE OR REPLACE. */
UserMacro *user_macro_named(Site site, const char *name, bool is_table)
{
    if (!site.binder->macros)
        read_macros(site.binder);
    UserMacros *macros = site.binder->macros;
    bind_charge_search(site, macros->all.count);
    for (int i = macros->all.count - 1; i >= 0; i--) {
        UserMacro *macro = &macros->all.items[i];
        if (macro->is_table == is_table && names_match(macro->name, name))
            return macro->in_progress ? NULL : macro;
    }
    return NULL;
}

static const Syntax *argument_for(const PgQuery__FuncCall *call, size_t position, const char *name)
{
    if (position < call->n_args && call->args[position]->node_case != SYNTAX(NAMED_ARG_EXPR))
        return call->args[position];
    for (size_t i = 0; i < call->n_args; i++)
        if (call->args[i]->node_case == SYNTAX(NAMED_ARG_EXPR) &&
            names_match(call->args[i]->named_arg_expr->name, name))
            return call->args[i]->named_arg_expr->arg;
    return NULL;
}

/* The scope of the macro's body: like the caller's, but with only the arguments in sight. */
static Scope scope_of_body(const Scope *caller, const UserMacro *macro,
                           const PgQuery__FuncCall *call)
{
    Binder *binder = caller->binder;
    Site site = site_at(caller, call->location);
    if (call->over || call->agg_distinct || call->agg_filter || call->n_agg_order || call->agg_star)
        bind_fail(site, NULL, "%s is a macro, so it takes only arguments", macro->name);
    Scope body = *caller;
    body.tokens = &binder->macros->tokens;
    body.outer = NULL;
    body.cte = NULL;
    body.columns = body.parameters = body.arguments = (BindingList){0};
    body.hides_aliases = true;

    int outermost_read = binder->outermost_read;
    binder->outermost_read = INT_MAX;
    size_t used = 0;
    for (size_t i = 0; i < macro->signature->n_args; i++) {
        const Syntax *parameter = macro->signature->args[i];
        const char *name = parameter_name(parameter);
        const Syntax *given = argument_for(call, i, name);
        if (!given && parameter->node_case != SYNTAX(NAMED_ARG_EXPR))
            bind_fail(site, NULL, "the macro %s needs a value for %s", macro->name, name);
        used += given != NULL;
        Expr *value =
            given ? bind_expr(caller, given) : bind_expr(&body, parameter->named_arg_expr->arg);
        ARRAY_PUSH(binder->arena, body.arguments, (Binding){.name = name, .value = value});
    }
    if (used < call->n_args)
        bind_fail(site, NULL, "the macro %s has no parameter for one of these arguments",
                  macro->name);
    body.arguments_level = binder->outermost_read;
    binder->outermost_read = MIN(outermost_read, binder->outermost_read);
    return body;
}

Expr *bind_macro_call(const Scope *scope, UserMacro *macro, const PgQuery__FuncCall *call)
{
    Scope body = scope_of_body(scope, macro, call);
    macro->in_progress = true;
    Expr *value = bind_expr(&body, macro->body);
    macro->in_progress = false;
    return value;
}

bool bind_table_macro(const Scope *lateral, const PgQuery__RangeFunction *syntax, Rows *rows)
{
    const Syntax *first = syntax->functions[0]->list->items[0];
    if (syntax->n_functions != 1 || syntax->ordinality || first->node_case != SYNTAX(FUNC_CALL))
        return false;
    const PgQuery__FuncCall *call = first->func_call;
    Site site = site_at(lateral, call->location);
    UserMacro *macro =
        user_macro_named(site, syntax_name(site, call->funcname, call->n_funcname), true);
    if (!macro)
        return false;
    NodeList subqueries = {0};
    Scope bare = scope_within(lateral, (BindingList){0});
    Scope caller = scope_clause(&bare, "FROM", &subqueries),
          body = scope_of_body(&caller, macro, call);
    if (macro->body->node_case != SYNTAX(SUB_LINK))
        bind_fail(site_in(&body, macro->body), NULL, "AS TABLE needs a query");
    macro->in_progress = true;
    *rows = bind_query(&body, macro->body->sub_link->subselect->select_stmt);
    macro->in_progress = false;
    rows_materialise(site, rows, false);
    rows_rename(site, rows, macro->name, NULL, 0);
    if (subqueries.count)
        rows->root =
            make_join(site, JOIN_INNER, chain_stack(make_one_row(site), subqueries), rows->root);
    return true;
}

Expr *macro_argument(const Scope *scope, const char *name)
{
    ARRAY_EACH (argument, scope->arguments) {
        if (!names_match(argument->name, name))
            continue;
        scope->binder->outermost_read = MIN(scope->binder->outermost_read, scope->arguments_level);
        return arena_copy(scope->binder->arena, argument->value, sizeof(Expr));
    }
    return NULL;
}

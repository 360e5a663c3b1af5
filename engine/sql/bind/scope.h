/* Scopes, and the parts of the binder that read the parse tree. They call one another as the
 * grammar does:
 *
 *   select.c      a query, clause by clause     expression.c  an expression
 *   targets.c     its select list               operator.c    its operators
 *   from.c        its joins                     cast.c        its casts
 *   relation.c    tables and named queries      subquery.c    its subqueries, as joins
 *   grouping.c    its GROUP BY                  aggregate.c   its aggregates
 *   set.c         set operations, VALUES        window*.c     its window functions
 *   array.c       subscripts and lambdas        scope.c       its names
 *   arguments.c   the arguments of a call       set_function.c  unnest, series and their like
 *   star.c        stars and COLUMNS             user_macro.c  the macros of macros.sql
 *   sample.c      TABLESAMPLE                   *pivot.c      PIVOT and UNPIVOT
 *   node_chain.c  the nodes of its clauses      guard.c       short circuits for subqueries
 *
 * Every clause is bound over the columns of FROM, with each aggregate standing as a column. If the
 * query turns out to be grouped, what lies above the grouping is then rewritten over the keys. */
#pragma once

#include "engine/sql/functions/nested.h"
#include "engine/sql/parse/parse.h"

/* A column as SQL names it. */
typedef struct {
    const char *table; /* may be NULL */
    const char *name;
    Expr *value;
    bool hidden; /* from `*` */
    bool merged; /* into another by USING, so it is reached only through its table */
} Binding;

typedef ARRAY(Binding) BindingList;

/* A query's columns are constants or columns of its root. */
typedef struct {
    Node *root;
    BindingList columns;
} Rows;

typedef ARRAY(Rows) RowsList;

/* An item of the select list, after stars have been written out. */
typedef struct {
    const char *name;
    const Syntax *syntax; /* NULL if it came from a star */
    Expr *value;          /* from a star, or else NULL until the select list is bound */
    const char *written;  /* its text, if it has no alias and is no column */
    Expr *column;         /* what COLUMNS stands for in `syntax`; may be NULL */
    bool is_alias, in_progress;
} SelectItem;

typedef ARRAY(SelectItem) SelectItemList;

typedef struct {
    const PgQuery__SubLink *syntax;
    ExprList values;
} BoundSubquery;

/* A call of a set-returning function in the select list. */
typedef struct {
    const char *name;
    ExprList args;
    RowSource source;
    Expr *result; /* a column that is not defined until set_calls_place, or a bare NULL */
    int level;    /* one more than that of any call in its arguments */
} SetCall;

typedef ARRAY(int) KeySet; /* indexes into the keys of GROUP BY */
typedef ARRAY(KeySet) KeySetList;

/* The state of one SELECT. `below`, `above` and `helpers` are chains: lists of nodes that have no
 * inputs[0] until chain_stack puts each on the one before. */
typedef struct {
    const PgQuery__SelectStmt *syntax;
    SelectItemList targets;
    NodeList below, above; /* the grouping */
    int64_t last_read;     /* the binder's `work` when one of its columns was last named */

    ARRAY(SetCall) set_calls;
    int placed_set_calls;

    bool is_grouped, in_group_by;

    Node *aggregate;
    ColumnList key_inputs; /* the columns that the keys read */
    ARRAY(BoundSubquery) key_subqueries;
    KeySetList sets;
    Column *set;       /* the index of a row's set, where there are several */
    NodeList helpers;  /* windows that aggregates read; the keys are added to their partitions */
    SortKeyList order; /* in which the aggregates must see their rows */
    bool shows_order;  /* an aggregate lists its values in the order of the input */
} Select;

typedef struct NamedQuery NamedQuery;
typedef struct Scope Scope;

/* What an expression can name, and where its subqueries go. Each clause takes its own copy. */
struct Scope {
    Binder *binder;
    const Tokens *tokens;
    const Scope *outer;
    int level;
    NamedQuery *cte; /* may be NULL */
    BindingList columns;
    Select *select;         /* may be NULL */
    BindingList parameters; /* of the enclosing lambdas, the innermost first */
    bool in_lambda;        /* false again within an aggregate or a window, which cannot read them */
    Expr *expanded_column; /* as SelectItem.column */

    /* Within the body of a macro. */
    BindingList arguments;
    int arguments_level; /* the lowest level of a scope that they read */
    bool hides_aliases;

    const char *clause; /* for messages */
    NodeList *chain;
    bool allows_aggregates, allows_windows, allows_sets;
    bool prefers_aliases; /* to columns that are not grouped */
};

/* scope.c */
Scope scope_within(const Scope *outer, BindingList columns);
Scope scope_clause(const Scope *scope, const char *clause, NodeList *chain);
Site site_at(const Scope *scope, int location);
/* At any part of the tree. */
Site site_in(const Scope *scope, const void *message);
/* The text of a String node, or NULL for a node of another kind. */
const char *syntax_string(const Syntax *syntax);
/* The name, if it is a column with no table; else NULL. */
const char *syntax_bare_name(const Syntax *syntax);
/* A function's, type's or operator's name, which may be qualified only by a default schema. */
const char *syntax_name(Site site, Syntax *const *parts, size_t count);
/* For a name that is neither of two that differ only in letter case. */
_Noreturn void fail_spelling(Site site, const char *name, const char *one, const char *other);
/* How these columns spell the name of their table `table`; NULL if they have no such table. */
const char *bindings_table(Site site, BindingList columns, const char *table);
/* Whether one table has columns of that name in more than one letter case. */
bool bindings_have_twins(BindingList columns, const char *name);
/* The one column of that name, or NULL. The exact spelling comes first. `table` may be NULL. */
const Binding *bindings_find(Site site, BindingList columns, const char *table, const char *name);
/* The column that `reference` names in this scope or an outer one, or NULL. */
const Binding *scope_find(const Scope *scope, const PgQuery__ColumnRef *reference);
/* For `j.a.b` or `t.j.a.b` that is no column: the json column that its first `*used` names are. */
const Binding *scope_find_json(const Scope *scope, const PgQuery__ColumnRef *reference,
                               size_t *used);
/* The lambda's parameter of that name, or NULL. */
const Binding *scope_parameter(const Scope *scope, const char *name);
Expr *bind_column(const Scope *scope, const PgQuery__ColumnRef *reference);
_Noreturn void fail_no_table(const Scope *scope, Site site, const char *table);

/* node_chain.c */
Node *chain_add(Site site, NodeList *chain, NodeKind kind);
/* Adds the joins of the condition's subqueries, and then the condition in a FILTER. */
void chain_add_condition(Site site, NodeList *chain, NodeList joins, Expr *condition);
Node *chain_stack(Node *input, NodeList chain);
typedef Expr *ExprRewriter(void *context, Expr *expr);
/* Replaces each expression of each node, and of the subqueries joined there. */
void chain_rewrite(NodeList chain, ExprRewriter *rewrite, void *context);
/* The columns that `node` offers, as a set that the arena owns. */
GHashTable *column_set(Site site, const Node *node);
/* The first column of `expr` that is in the set, or NULL. */
const Expr *first_read(const Expr *expr, GHashTable *columns);
bool chain_reads(NodeList chain, GHashTable *columns);
/* Replaces each part of `expr` that a MAP or an AGGREGATE key computes with that column. */
Expr *over_computed(Site site, Expr *expr, const Node *node);
/* Turns constants into columns, which an outer join can make NULL. A bare NULL is turned only if
 * `all` is set. */
void rows_materialise(Site site, Rows *rows, bool all);

/* guard.c */
typedef struct {
    Site site;
    NodeList *chain;
    int guarded;   /* the nodes of the chain that have been dealt with */
    ExprList open; /* all true where the part that is being bound is needed */
} Guard;

Guard guard_begin(const Scope *scope, Site site);
/* Later operands are evaluated only where `condition` is true or, if not `truth`, where it is
 * not. */
void guard_require(Guard *guard, Expr *condition, bool truth);
/* Guards the subqueries that have been bound since the last call. */
void guard_apply(Guard *guard);
void guard_remove_all(NodeList chain);

/* expression.c */
Expr *bind_expr(const Scope *scope, const Syntax *syntax);
ExprList bind_exprs(const Scope *scope, Syntax *const *syntaxes, size_t count);
/* The values of a row or a subquery, or any other expression alone. */
ExprList bind_row(const Scope *scope, const Syntax *syntax);
/* True where the condition is `truth`; elsewhere false or NULL, whichever is simpler. */
Expr *bind_truth(const Scope *scope, const Syntax *syntax, bool truth);
typedef void ConjunctSink(void *context, Site site, NodeList joins, Expr *conjunct);
/* Binds each part of an AND, and gives it to `sink` with the joins of its subqueries. */
void bind_conjuncts(const Scope *scope, const Syntax *syntax, ConjunctSink *sink, void *context);
/* Adds a condition to the scope's chain, one conjunct at a time in the order written. */
void bind_filter(const Scope *scope, const Syntax *syntax);

/* operator.c, cast.c */
Expr *bind_operator(const Scope *scope, const PgQuery__AExpr *syntax);
/* A time or a timestamp, with that many places of a second. */
Expr *round_seconds(Site site, Expr *value, int places);
Expr *bind_cast(const Scope *scope, const PgQuery__TypeCast *syntax);
Expr *cast_to_named(const Scope *scope, Site site, Expr *value, const PgQuery__TypeName *type,
                    bool lenient);
/* The same value, but text that had no order is now ordered by its bytes. */
Expr *as_ordered(Site site, Expr *value);

/* array.c, arguments.c */
Expr *bind_array(const Scope *scope, const PgQuery__AArrayExpr *syntax);
/* Whether it is ARRAY[...] with a list of elements, and no comprehension. */
bool is_plain_array(const Syntax *syntax);
Expr *bind_indirection(const Scope *scope, const PgQuery__AIndirection *syntax);
/* For one of LAMBDA_FUNCTIONS. */
Expr *bind_lambda_call(const Scope *scope, const char *name, const PgQuery__FuncCall *syntax);
/* Where an array is expected, generate_series is one, and regexp_matches is PostgreSQL's. */
Expr *bind_array_operand(const Scope *scope, const Syntax *syntax);
/* One row, whose one column is the array of the values of `rows`. */
Rows rows_as_array(Site site, Rows rows);
ExprList bind_arguments(const Scope *scope, const char *name, const PgQuery__FuncCall *call);

/* set_function.c */
bool call_returns_rows(const Scope *scope, const char *name, const PgQuery__FuncCall *call);
Expr *bind_set_call(const Scope *scope, const char *name, const PgQuery__FuncCall *syntax);
/* Adds to the scope's chain the nodes of the calls that have been bound since the last time. */
void set_calls_place(const Scope *scope);
/* Adds to `chain` a node that repeats each row. Returns the number of the repeat, from 1. */
Expr *bind_repeat(Site site, NodeList *chain, int times);
/* A function in FROM. */
Rows bind_function_rows(const Scope *outer, const PgQuery__RangeFunction *syntax);

/* subquery.c */
ExprList bind_subquery(const Scope *scope, const PgQuery__SubLink *syntax);
/* Whether the subquery is a GROUP BY key, so that later uses refer to the key's value. */
bool is_key_subquery(const Scope *scope, const PgQuery__SubLink *syntax);
/* bind_truth, for IN, ANY and ALL. */
Expr *bind_quantified_truth(const Scope *scope, const PgQuery__SubLink *syntax, bool truth);

/* aggregate.c */
bool aggregate_exists(const char *name);
void aggregate_add_names(Arena *arena, NameList *names);
Expr *bind_aggregate(const Scope *scope, const char *name, const PgQuery__FuncCall *syntax);

/* window.c, window_function.c */
enum { FRAME_WRITTEN = 0x1 }; /* in WindowDef.frame_options */

typedef struct {
    ExprList partition;
    SortKeyList order;
    FrameBound start, end;
    FrameExclusion exclusion;
} Window;

bool window_function_exists(const char *name);
void window_add_names(Arena *arena, NameList *names);
Expr *bind_window_function(const Scope *scope, const char *name, const PgQuery__FuncCall *syntax);
Window bind_window(const Scope *scope, const PgQuery__WindowDef *syntax);
/* The scope of a window function's arguments. Fails if `scope` allows no window functions. */
Scope scope_of_window(const Scope *scope, Site site);
/* Adds `call`, over the window's frame, to a chain unless it is there. Returns its result. */
Expr *window_add(Site site, NodeList *chain, Window window, WindowCall call, Type type);
Expr *window_row_number(Site site, NodeList *chain, ExprList partition, SortKeyList order);
SortKey sort_key(Site site, const PgQuery__SortBy *syntax, Expr *expr);
SortKeyList bind_sort_keys(const Scope *scope, Syntax *const *syntaxes, size_t count);
bool sort_keys_equal(SortKeyList a, SortKeyList b);
bool exprs_equal(ExprList a, ExprList b);

/* grouping.c */
void bind_group_by(const Scope *scope);
Expr *bind_grouping_function(const Scope *scope, const PgQuery__GroupingFunc *syntax);
/* The value of a target. A constant that is a key is NULL in the sets that lack it. */
Expr *grouping_target(Site site, const Select *select, Expr *value);
/* The plan of the grouping, over `input`. */
Node *grouping_plan(Site site, const Select *select, Node *input);

/* targets.c */
void targets_collect(const Scope *scope);
/* The target as the user wrote it. */
const char *target_text(const Scope *scope, const PgQuery__ResTarget *syntax);
/* Binds the target afresh in `scope`. */
Expr *bind_target(const Scope *scope, SelectItem *target, Site site);
/* The target with that alias, or else with that name if `any_name`; or NULL. */
SelectItem *target_named(const Scope *scope, Site site, const char *name, bool any_name);
/* The target that `syntax` gives the position of; NULL if it is no constant. */
SelectItem *target_at(const Scope *scope, const Syntax *syntax);

/* star.c. The items from `first` on are those of the star. */
void star_expand(const Scope *scope, Site site, const char *table, SelectItemList *items);
void star_exclude(const Scope *scope, const PgQuery__FuncCall *syntax, SelectItemList *items,
                  int first);
void star_replace(const Scope *scope, const PgQuery__ResTarget *syntax, SelectItemList items,
                  int first);
void star_rename(const Scope *scope, const PgQuery__ResTarget *syntax, SelectItemList items,
                 int first);
/* An item for each column that a COLUMNS within `syntax` selects; none if it has no COLUMNS. */
SelectItemList columns_expand(const Scope *scope, const Syntax *syntax, const char *alias);
Expr *bind_columns_call(const Scope *scope, Site site);

/* user_macro.c */
typedef struct UserMacro UserMacro;
/* NULL if there is none. Within a macro's body, its own name means the built-in function. */
UserMacro *user_macro_named(Site site, const char *name, bool is_table);
Expr *bind_macro_call(const Scope *scope, UserMacro *macro, const PgQuery__FuncCall *call);
/* Returns false, and leaves `*rows` unset, if `syntax` calls no macro. */
bool bind_table_macro(const Scope *lateral, const PgQuery__RangeFunction *syntax, Rows *rows);
/* The value of the enclosing macro's parameter of that name, or NULL. */
Expr *macro_argument(const Scope *scope, const char *name);

/* pivot.c, sample.c */
/* Whether the right side of a join is really a PIVOT or an UNPIVOT of its left side. */
bool is_pivot(const Syntax *syntax);
Rows bind_pivot_clause(const Scope *outer, const PgQuery__RangeSubselect *syntax, Rows source);
Rows bind_sample(const Scope *outer, const PgQuery__RangeTableSample *syntax, Rows rows);

/* parameter.c, in the order of use */
void parameters_begin(Site site);
/* Puts the defaults that a text declares in force. Returns the mark for parameters_leave. */
int parameters_enter(Binder *binder, const Tokens *tokens);
Expr *bind_query_parameter(const Scope *scope, const PgQuery__ParamRef *syntax);
void parameters_leave(Binder *binder, int mark);
/* The parameters that a saved query has read, with the values that it was offered. */
typedef struct ParametersRead ParametersRead;
/* Called before and after the query is bound. */
ParametersRead *parameters_record(Binder *binder);
void parameters_end_record(Site site, ParametersRead *read);
/* Whether they have the same values now. If so, they count as read again. */
bool parameters_read_again(Site site, const ParametersRead *read);
/* Fails if the caller has given a value to a parameter that no text declared or used. */
void parameters_check_known(Site site);

/* describe.c. Returns false, and leaves `*rows` unset, for any other function in FROM. */
bool bind_description(const Scope *scope, const PgQuery__RangeFunction *syntax, Rows *rows);

/* statement.c */
/* The values of `column` in the rows of `root`, as constants. Binding stops here, the plan is run,
 * and binding starts again. */
ExprList bind_values_of(Site site, Node *root, Column *column);

/* select.c, set.c, from.c, relation.c */
Rows bind_query(const Scope *outer, const PgQuery__SelectStmt *syntax);
/* `from` is the FROM clause, or the rows of a set operation or of VALUES. */
Rows bind_clauses(const Scope *outer, const PgQuery__SelectStmt *syntax, Rows from);
Rows bind_set_operation(const Scope *scope, const PgQuery__SelectStmt *syntax);
Rows bind_values(const Scope *outer, const PgQuery__SelectStmt *syntax);
/* The arms must have the same types. A column of bare NULLs stays that. */
Rows union_all(Site site, RowsList arms);
/* Groups by every column. */
void rows_distinct(Site site, Rows *rows);
Rows bind_from(const Scope *scope, const PgQuery__SelectStmt *syntax);
/* Makes `join`, whose conditions are bound, match only the nearest row of its input `side`. */
void bind_as_of(Site site, Node *join, int side);
/* Gives the columns a table, and their first `count` new names. */
void rows_rename(Site site, Rows *rows, const char *table, Syntax *const *names, size_t count);
const Scope *bind_with(const Scope *outer, const PgQuery__WithClause *syntax);
/* The rows that a recursive query has last added. */
typedef struct WorkingTable WorkingTable;
/* Returns false, and leaves `*rows` unset, unless `cte` is a UNION whose second part names it. */
bool bind_recursive(const Scope *outer, const PgQuery__CommonTableExpr *cte, Rows *rows);
/* A scope in which the name of `cte` stands for `table`. */
const Scope *scope_with_working_table(const Scope *outer, const PgQuery__CommonTableExpr *cte,
                                      WorkingTable *table);
Rows bind_working_table(Site site, WorkingTable *table);
/* Makes a subplan of `rows`, which may read no outer column. It runs once for all its readers. */
const NamedQuery *rows_share(Site site, Rows rows, const char *name);
/* One reader of such a subplan, or of a CTE or saved query. `name` is the table of its columns. */
Rows read_shared(Site site, const NamedQuery *query, const char *name);
Rows bind_relation(const Scope *scope, const PgQuery__RangeVar *syntax);
/* Parses and binds a whole text, which no scope encloses. */
Rows bind_source(Binder *binder, const SqlSource *source);

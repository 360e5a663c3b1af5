/* From SQL text to PostgreSQL's parse tree. */
#pragma once

#include "engine/sql/parse/dialect.h"
#include "engine/sql/parse/parse_cache.h"

typedef PgQuery__Node Syntax;

/* As in `syntax->node_case == SYNTAX(FUNC_CALL)`. */
#define SYNTAX(name) PG_QUERY__NODE__NODE_##name

/* Names in the tree are whole, and spelled as they were written unless they are keywords. Locations
 * are offsets into the source, or negative. */
typedef struct {
    Tokens tokens;
    const PgQuery__SelectStmt *select;
} Parsed;

/* Accepts exactly one SELECT. The tree lives as long as the arena, and other queries may share it.
 * `cache` may be NULL. */
bool sql_parse(Arena *arena, ParseCache *cache, const SqlSource *source, Parsed *parsed,
               GError **error);

typedef ARRAY(const PgQuery__SelectStmt *) StatementList;

/* Accepts any number of CREATE MACRO statements. dialect_queries.c shows the SELECT that each is
 * written as. */
bool sql_parse_macros(Arena *arena, ParseCache *cache, const SqlSource *source, Tokens *tokens,
                      StatementList *statements, GError **error);

/* The location of a part of the tree, or else the first within it, or -1. */
int syntax_location(const void *message);

/* Returns whether to visit the nodes within `syntax` too. */
typedef bool SyntaxVisitor(void *context, const Syntax *syntax);
void syntax_visit(const Syntax *syntax, SyntaxVisitor *visit, void *context);
/* Returns false to end the walk. */
typedef bool FieldVisitor(void *context, const ProtobufCFieldDescriptor *field, void *value);
/* Visits each number and string of a message, which may be NULL, and of those within it. */
void syntax_visit_fields(const ProtobufCMessage *message, FieldVisitor *visit, void *context);
/* Whether the field is a location that is known. */
bool syntax_field_is_location(const ProtobufCFieldDescriptor *field, const void *value);
/* Whether it calls the function of that name, in any letter case. */
bool syntax_is_call_of(const Syntax *syntax, const char *name);

/* Nodes for a query that the binder puts together. */
Syntax *syntax_column(Arena *arena, const char *name, int location);
Syntax *syntax_target(Arena *arena, Syntax *value, const char *alias);
Syntax *syntax_count_rows(Arena *arena, int location);

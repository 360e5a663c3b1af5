/* From SQL text to a typed plan. */
#pragma once

#include "engine/plan/logical/node.h"

/* The calling thread's stack must be this large, for the deepest SQL that is accepted. */
#define SQL_STACK_BYTES ((size_t)64 << 20)

/* What a name in FROM resolves to: a table, a saved query, or nothing if both are NULL. Both live
 * as long as the arena. A saved query always has the same SqlSource, so the binder can detect
 * cycles by address. */
typedef struct {
    const Table *table;
    const SqlSource *query;
    const char *why_absent; /* if neither, but there is a file of that name; else NULL */
} Relation;

/* How much of the clock a query depends on, in rising order. */
typedef enum { CLOCK_UNUSED, CLOCK_DATE, CLOCK_INSTANT } ClockUse;

typedef ARRAY(Value) ValueList;

/* Optimises and runs a plan that has one column and few rows. The values live in the arena. */
typedef struct {
    bool (*run)(void *context, Plan *plan, ValueList *values, GError **error); /* may be NULL */
    void *context;
} SqlRunner;

/* Is told, before each text is parsed, how many bytes planning it may take. It may wait for them.
 */
typedef struct {
    bool (*reserve)(void *context, size_t bytes, GError **error); /* may be NULL */
    void *context;
} SqlMemory;

typedef struct {
    bool (*find)(void *context, const char *name, Relation *relation, GError **error);
    /* Every name that would be found, for "did you mean". The caller frees it. */
    GPtrArray *(*names)(void *context);
    /* For SHOW TABLES. The caller frees it. Reading it makes the list an input of the query. */
    GPtrArray *(*tables)(void *context);
    /* A TIMESTAMPTZ, the same at every call. Reading it makes the clock an input of the query. */
    int64_t (*now)(void *context, ClockUse use);
    /* The text of macros.sql, or NULL if there is none. The function itself may be NULL. */
    bool (*macros)(void *context, const SqlSource **source, GError **error);
    void *context;
    const char *const *parameters; /* each is "name=value"; NULL-terminated, or NULL */
    SqlRunner runner;
    SqlMemory memory;
    struct ParseCache *parse_cache; /* may be NULL */
    Text time_zone;                 /* see types/zone.h; it lives as long as the arena */
} SqlCatalog;

/* `source` may hold any bytes, and must live as long as the arena. Fails once `job` is stopped. */
bool sql_bind(Arena *arena, const SqlSource *source, const SqlCatalog *catalog, const Job *job,
              Plan *plan, GError **error);

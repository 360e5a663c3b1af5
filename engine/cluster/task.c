#include "engine/cluster/task.h"

#include "engine/plan/optimise.h"
#include "engine/plan/shard.h"

#include <string.h>

#define TASK "the task"

typedef enum { RELATION_NONE, RELATION_TABLE, RELATION_QUERY, RELATION_EARLIER } RelationKind;

static void put_source(FILE *out, const SqlSource *source)
{
    wire_put_text(out, source->label);
    WIRE_PUT(out, source->length);
    wire_put(out, source->text, source->length);
}

static const SqlSource *get_source(FILE *in, Arena *arena)
{
    SqlSource *source = ARENA_NEW(arena, SqlSource);
    source->label = wire_get_text(in, arena);
    WIRE_GET(in, source->length);
    char *text = arena_alloc(arena, source->length + 1);
    wire_get(in, text, source->length);
    source->text = text;
    return source;
}

/* Two names of one relation must stay one object, since planning goes by identity. */
static void put_name(FILE *out, const NamedRelation *names, int index)
{
    Relation relation = names[index].relation;
    int first = 0;
    while (memcmp(&names[first].relation, &relation, sizeof relation) != 0)
        first++;
    RelationKind kind = first < index    ? RELATION_EARLIER
                        : relation.table ? RELATION_TABLE
                        : relation.query ? RELATION_QUERY
                                         : RELATION_NONE;
    wire_put_text(out, names[index].name);
    WIRE_PUT(out, kind);
    if (kind == RELATION_EARLIER)
        WIRE_PUT(out, first);
    else if (kind == RELATION_TABLE)
        outline_write((const Outline *)relation.table, out);
    else if (kind == RELATION_QUERY)
        put_source(out, relation.query);
}

static void get_name(FILE *in, Arena *arena, Task *task)
{
    NamedRelation named = {.name = wire_get_text(in, arena)};
    RelationKind kind;
    WIRE_GET(in, kind);
    if (kind == RELATION_EARLIER) {
        int first;
        WIRE_GET(in, first);
        g_assert(first < task->names.count && task->names.items);
        named.relation = task->names.items[first].relation;
    } else if (kind == RELATION_TABLE) {
        named.relation.table = &outline_read(arena, in)->table;
    } else if (kind == RELATION_QUERY) {
        named.relation.query = get_source(in, arena);
    }
    ARRAY_PUSH(arena, task->names, named);
}

void task_write(const Task *task, FILE *out)
{
    WIRE_PUT(out, *task);
    if (task->kind != TASK_SHARD) {
        outline_write(task->outline, out);
        return;
    }
    put_source(out, task->source);
    for (int i = 0; i < task->names.count; i++)
        put_name(out, task->names.items, i);
    g_autofree char *disabled = g_strjoinv("+", (char **)task->disabled_passes);
    wire_put_text(out, disabled);
    wire_put(out, task->columns.items, (size_t)task->columns.count * sizeof(int));
}

static Task task_read(Arena *arena, FILE *in)
{
    Task task;
    WIRE_GET(in, task);
    if (task.kind != TASK_SHARD) {
        task.outline = outline_read(arena, in);
        return task;
    }
    task.source = get_source(in, arena);
    int name_count = task.names.count;
    task.names = (__typeof__(task.names)){0};
    for (int i = 0; i < name_count; i++)
        get_name(in, arena, &task);
    const char *disabled = wire_get_text(in, arena);
    task.disabled_passes =
        arena_own(arena, g_strsplit(disabled ? disabled : "", "+", -1), (GDestroyNotify)g_strfreev);
    task.columns.items = ARENA_ARRAY(arena, int, task.columns.count);
    wire_get(in, task.columns.items, (size_t)task.columns.count * sizeof(int));
    return task;
}

static bool find_named(void *context, const char *name, Relation *relation, GError **error)
{
    (void)error;
    *relation = (Relation){0};
    ARRAY_EACH (named, ((const Task *)context)->names)
        if (strcmp(named->name, name) == 0)
            *relation = named->relation;
    return true;
}

static GPtrArray *no_names(void *context)
{
    (void)context;
    return g_ptr_array_new();
}

/* A share is some of the table's files if it has enough of them, and else some of its rows. */
static bool use_own_table(Arena *arena, Store *store, Job *job, Node *scan, int index,
                          GError **error)
{
    const Outline *outline = (const Outline *)scan->table;
    Share files = {0};
    scan->share.index = scan->share.count ? index : 0;
    if (scan->share.count && outline_file_shares(outline, scan->share.count) > 1) {
        files = scan->share;
        scan->share = (Share){0};
    }
    scan->table = outline_open(store, outline, files, job, error);
    if (!scan->table)
        return false;
    arena_own(arena, (void *)scan->table, (GDestroyNotify)table_unref);
    ARRAY_EACH (column, scan->columns)
        for (int i = 0; i < outline->table.column_count; i++)
            if ((*column)->origin == &outline->table.columns[i])
                (*column)->origin = &scan->table->columns[i];
    return true;
}

static bool plan_task(Arena *arena, Store *store, Job *job, Task *task, int index, Plan *plan,
                      GError **error)
{
    SqlCatalog catalog = {find_named, no_names, task, task->now};
    Plan whole;
    if (!sql_bind(arena, task->source, &catalog, job, &whole, error) ||
        !plan_optimise(arena, &whole, task->disabled_passes, job, error))
        return false;
    NodeList gathers = plan_shard(arena, &whole, task->shard_count, true);
    g_assert(task->gather < gathers.count);
    const Node *gather = gathers.items[task->gather];
    plan->root = gather->inputs.items[0];
    ARRAY_EACH (column, task->columns)
        ARRAY_PUSH(arena, plan->outputs, gather->columns.items[*column]);
    NodeList scans = shard_scans(arena, plan->root);
    ARRAY_EACH (scan, scans)
        if (!use_own_table(arena, store, job, *scan, index, error))
            return false;
    return true;
}

bool task_prepare(Arena *arena, Store *store, Job *job, Text text, int fd, Plan *plan,
                  GError **error)
{
    *plan = (Plan){0};
    g_autoptr(FILE) in = fmemopen((char *)text.bytes, (size_t)text.length, "r");
    if (!in)
        return error_from_errno(error, "read", TASK);
    int slot;
    WIRE_GET(in, slot);
    Task task = task_read(arena, in);
    Share share = {task.share_count > 1 ? slot : 0, task.share_count};
    if (!wire_is_whole(in, TASK, error))
        return false;
    if (task.kind == TASK_SHARD)
        return plan_task(arena, store, job, &task, share.index, plan, error);
    g_autoptr(FILE) out = wire_open(fd, "w", "the result", error);
    return out &&
           (task.kind == TASK_SURVEY ? outline_survey : outline_measure)(store, task.outline, share,
                                                                         job, out, error) &&
           wire_flush(out, "the result", error);
}

void task_blame(GError **error)
{
    if (*error && !error_is(*error, ERROR_SQL) && !error_is(*error, ERROR_DATA))
        g_prefix_error(error, "the worker on %s: ", g_get_host_name());
}

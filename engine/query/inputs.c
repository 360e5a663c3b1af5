/* Resolves names for the binder, and records what each stood for. A table is recorded by its
 * fingerprint and a saved query by a hash of its text, so checking them later loads nothing. */
#include "engine/query/inputs.h"

#include "engine/formats/source/names.h"
#include "engine/plan/analysis/columns_read.h"
#include "engine/sql/parse/mentions.h"
#include "engine/types/zone.h"

#include <pthread.h>
#include <string.h>

#define MACROS "macros"

typedef struct {
    char *name;
    uint64_t table_fingerprint; /* 0: no table has the name */
    bool is_own;
    uint64_t text_hash; /* 0: no saved query has it either */
    Relation relation;  /* valid while the arena is */
} Input;

/* A saved query with the same name as a table that was read. Its absence is recorded too, since
 * creating it would make the name ambiguous. */
typedef struct {
    char *name;
    uint64_t text_hash; /* 0: there is none */
    Inputs *inputs;     /* what was bound of it before it named the table; may be NULL */
} Namesake;

struct Inputs {
    const Engine *engine;
    const QueryRequest *request;
    GArray *all;
    GArray *namesakes;
    bool has_read_macros, macros_are_known; /* the read may have failed */
    uint64_t macros_hash;                   /* 0: there is no macros.sql */
    const SqlSource *macros;                /* valid while the arena is */
    GPtrArray *table_names;                 /* NULL unless the query has listed them */
    GPtrArray *saved_names;                 /* see may_be_saved */
    GString *notes;
    int64_t mtime_ns;
    int64_t now;
    ClockUse clock_use;

    const char *wanted_table; /* of a namesake's inputs: binding stops at this name */
    bool names_wanted_table;

    pthread_mutex_t lock;
    GPtrArray *sought; /* names looked up as saved queries; added before the text is read */

    Arena *arena;
    Job *job;
    Dispatch *dispatch;
    const SqlSource *own;
    bool has_sought_columns;
    GHashTable *named_columns; /* if set, a table may have only these; valid while the arena is */
};

static void input_clear(void *input)
{
    g_free(((Input *)input)->name);
}

static void namesake_clear(void *data)
{
    Namesake *namesake = data;
    g_free(namesake->name);
    inputs_free(namesake->inputs);
}

Inputs *inputs_new(const Engine *engine, const QueryRequest *request)
{
    Inputs *inputs = g_new(Inputs, 1);
    *inputs = (Inputs){.engine = engine,
                       .request = request,
                       .all = g_array_new(false, false, sizeof(Input)),
                       .namesakes = g_array_new(false, false, sizeof(Namesake)),
                       .notes = g_string_new(NULL),
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .sought = g_ptr_array_new_with_free_func(g_free)};
    g_array_set_clear_func(inputs->all, input_clear);
    g_array_set_clear_func(inputs->namesakes, namesake_clear);
    return inputs;
}

void inputs_free(Inputs *inputs)
{
    if (!inputs)
        return;
    g_array_unref(inputs->all);
    g_array_unref(inputs->namesakes);
    g_ptr_array_unref(inputs->sought);
    g_clear_pointer(&inputs->table_names, g_ptr_array_unref);
    g_clear_pointer(&inputs->saved_names, g_ptr_array_unref);
    g_string_free(inputs->notes, true);
    g_free(inputs);
}

static bool read_macros(void *context, const SqlSource **source, GError **error)
{
    Inputs *inputs = context;
    g_auto(SavedQuery) file = {0};
    if (!inputs->macros_are_known) {
        inputs->has_read_macros = true;
        if (!saved_query_read_in(inputs->engine->config->data_dir, MACROS, &file, error))
            return false;
        inputs->macros_are_known = true;
    }
    if (file.hash) {
        SqlSource text = {MACROS SAVED_QUERY_SUFFIX,
                          arena_own(inputs->arena, g_steal_pointer(&file.text), g_free),
                          file.length};
        inputs->macros = arena_copy(inputs->arena, &text, sizeof text);
        inputs->macros_hash = file.hash;
        inputs->mtime_ns = MAX(inputs->mtime_ns, file.mtime_ns);
    }
    *source = inputs->macros;
    return true;
}

/* Whether the query's own text is all the SQL that it runs. */
static bool is_self_contained(Inputs *inputs, const GPtrArray *relations)
{
    const SqlSource *macros;
    bool ok = read_macros(inputs, &macros, NULL) && !macros;
    for (guint i = 0; ok && !inputs->request->tables_only && i < relations->len; i++) {
        g_auto(SavedQuery) saved = {0};
        ok = saved_query_read(&inputs->engine->query_folders, relations->pdata[i], &saved, NULL) &&
             !saved.hash;
    }
    return ok;
}

/* As ColumnDemand.find. */
static GHashTable *find_named_columns(void *context)
{
    Inputs *inputs = context;
    RequestKind kind = inputs->request->kind;
    Mentions mentions;
    if (!inputs->has_sought_columns && !inputs->wanted_table &&
        (kind == REQUEST_SQL || kind == REQUEST_EXPLAIN) &&
        sql_find_mentions(inputs->arena, inputs->own, &mentions) &&
        is_self_contained(inputs, mentions.relations))
        inputs->named_columns = mentions.names;
    inputs->has_sought_columns = true;
    return inputs->named_columns;
}

static const Table *hold_table(const Inputs *inputs, const Table *table)
{
    return table ? arena_own(inputs->arena, (void *)table, (GDestroyNotify)table_unref) : NULL;
}

/* `table` is NULL unless it was in memory. */
static bool open_table(Inputs *inputs, Input *input, const Table *table, GError **error)
{
    if (inputs->dispatch)
        table = dispatch_statistics(inputs->dispatch, input->name, error);
    else if (!table)
        table = hold_table(inputs, store_load(inputs->engine->store, input->name,
                                              (ColumnDemand){find_named_columns, inputs},
                                              inputs->job, error));
    if (!table)
        return false;
    /* Spellings of one name in different cases must share one version of the table. */
    for (guint i = 0; i < inputs->all->len; i++) {
        const Table *known = g_array_index(inputs->all, Input, i).relation.table;
        table = known && strcmp(known->name, table->name) == 0 ? known : table;
    }
    input->relation.table = table;
    input->table_fingerprint = table->version.fingerprint;
    inputs->mtime_ns = MAX(inputs->mtime_ns, table->version.mtime_ns);
    inputs_add_note(inputs, table->notes);
    return true;
}

/* Moves the saved query's text into the arena. */
static const SqlSource *source_of(Arena *arena, SavedQuery *saved)
{
    SqlSource source = {arena_printf(arena, "queries/%s" SAVED_QUERY_SUFFIX, saved->name),
                        arena_own(arena, g_steal_pointer(&saved->text), g_free), saved->length};
    return arena_copy(arena, &source, sizeof source);
}

static void add_namesake(Inputs *inputs, const char *name, uint64_t text_hash, Inputs *its_inputs)
{
    Namesake namesake = {g_strdup(name), text_hash, its_inputs};
    g_array_append_val(inputs->namesakes, namesake);
}

/* The folders are listed once for all the tables of a query. A query that is saved later makes the
 * answer stale, since each absence is recorded. */
static bool may_be_saved(Inputs *inputs, const char *name)
{
    if (!inputs->saved_names &&
        !(inputs->saved_names = query_folders_scan(&inputs->engine->query_folders)))
        return true;
    for (guint i = 0; i < inputs->saved_names->len; i++)
        if (saved_query_names_match(inputs->saved_names->pdata[i], name))
            return true;
    return false;
}

/* Sets `*rival` to the name of the saved query that competes with `table` for `name`, if there is
 * one. A query that reads the table does not compete, since it was named after it. The query is
 * bound as far as that table to find out. */
static bool find_rival(Inputs *inputs, const char *name, const char *table, const char **rival,
                       GError **error)
{
    *rival = NULL;
    if (inputs->request->tables_only || inputs->wanted_table)
        return true;
    g_auto(SavedQuery) saved = {0};
    if (may_be_saved(inputs, name) &&
        !saved_query_read(&inputs->engine->query_folders, name, &saved, error))
        return false;
    if (!saved.hash) {
        add_namesake(inputs, name, 0, NULL);
        if (strcmp(table, name) != 0)
            add_namesake(inputs, table, 0, NULL);
        return true;
    }
    if (g_strcmp0(saved.name, inputs->request->saved_name) == 0)
        return true;

    Inputs *its_inputs = inputs_new(inputs->engine, inputs->request);
    its_inputs->wanted_table = name;
    add_namesake(inputs, saved.name, saved.hash, its_inputs);
    const SqlSource *source = source_of(inputs->arena, &saved);
    SqlCatalog catalog =
        inputs_catalog(its_inputs, inputs->arena, inputs->job, inputs->dispatch, inputs->own);
    g_autoptr(GError) failure = NULL;
    sql_bind(inputs->arena, source, &catalog, inputs->job, &(Plan){0}, &failure);
    if (its_inputs->names_wanted_table)
        return true;
    if (failure && !error_is(failure, ERROR_SQL) && !error_is(failure, ERROR_DATA)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    *rival = arena_printf(inputs->arena, "%s", saved.name);
    return true;
}

static bool open_saved_query(Inputs *inputs, Input *input, GError **error)
{
    if (inputs->request->tables_only)
        return true;
    pthread_mutex_lock(&inputs->lock);
    g_ptr_array_add(inputs->sought, g_strdup(input->name));
    pthread_mutex_unlock(&inputs->lock);
    g_auto(SavedQuery) saved = {0};
    if (!saved_query_read(&inputs->engine->query_folders, input->name, &saved, error))
        return false;
    input->is_own =
        g_strcmp0(saved.name ? saved.name : input->name, inputs->request->saved_name) == 0;
    if (input->is_own) {
        input->relation.query = inputs->own;
    } else if (saved.hash) {
        input->relation.query = source_of(inputs->arena, &saved);
        input->text_hash = saved.hash;
        inputs->mtime_ns = MAX(inputs->mtime_ns, saved.mtime_ns);
    }
    return true;
}

/* A CSV table would silently hide a saved query of its name, as when a result is copied into the
 * data folder, so that is an error. */
static bool open_csv_table(Inputs *inputs, Input *input, const Table *loaded, GError **error)
{
    const char *rival;
    if (!open_table(inputs, input, loaded, error) ||
        !find_rival(inputs, input->name, input->relation.table->name, &rival, error))
        return false;
    return !rival ||
           error_set(error, ERROR_SQL,
                     "\"%s\" is both the table tables/%s and the saved query "
                     "queries/%s" SAVED_QUERY_SUFFIX "\n"
                     "hint: rename or remove the query, or that table's file in the data folder",
                     input->name, input->relation.table->name, rival);
}

/* A table in another format leaves the name to a saved query. Its file's full name still works. */
static bool open_input(Inputs *inputs, Input *input, GError **error)
{
    TableVersion version;
    const Table *loaded =
        hold_table(inputs, store_open_if_loaded(inputs->engine->store, input->name, &version));
    bool table_yields = version.yields_name;
    const char *rival = NULL;
    input->table_fingerprint = version.fingerprint;
    if (version.is_scratch && inputs->dispatch)
        return error_set(error, ERROR_DATA,
                         "the cluster's workers cannot read the temporary table \"%s\"\n"
                         "hint: save it in the data folder, or set cluster.address = none",
                         input->name);
    if (input->table_fingerprint && !table_yields)
        return open_csv_table(inputs, input, loaded, error);
    if (table_yields && !find_rival(inputs, input->name, input->name, &rival, error))
        return false;
    if (table_yields && !rival)
        return open_table(inputs, input, loaded, error);
    if (!open_saved_query(inputs, input, error))
        return false;
    char *why =
        input->relation.query ? NULL : store_explain_absence(inputs->engine->store, input->name);
    input->relation.why_absent = why ? arena_own(inputs->arena, why, g_free) : NULL;
    return true;
}

/* A table that fails to load is recorded too, so that the query runs again once it is fixed. */
static bool find(void *context, const char *name, Relation *relation, GError **error)
{
    Inputs *inputs = context;
    if (inputs->wanted_table && saved_query_names_match(inputs->wanted_table, name)) {
        inputs->names_wanted_table = true;
        return error_set(error, ERROR_CANCELLED, "there is no need to bind the rest");
    }
    for (guint i = 0; i < inputs->all->len; i++) {
        const Input *known = &g_array_index(inputs->all, Input, i);
        if (strcmp(known->name, name) == 0) {
            *relation = known->relation;
            return true;
        }
    }
    Input input = {.name = g_strdup(name)};
    TableSupplier supplier = inputs->request->supplier;
    bool found = open_input(inputs, &input, error);
    if (found && !input.relation.table && !input.relation.query && supplier.supply)
        found = supplier.supply(supplier.context, name, &inputs->job->cancelled, error) &&
                open_input(inputs, &input, error);
    g_array_append_val(inputs->all, input);
    *relation = input.relation;
    return found;
}

static GPtrArray *all_names(void *context)
{
    const Inputs *inputs = context;
    GPtrArray *names = store_table_names(inputs->engine->store);
    if (!inputs->request->tables_only)
        query_folders_list(&inputs->engine->query_folders, names, NULL);
    return names;
}

static GPtrArray *list_tables(void *context)
{
    Inputs *inputs = context;
    if (!inputs->table_names)
        inputs->table_names = store_table_names(inputs->engine->store);
    return g_ptr_array_ref(inputs->table_names);
}

static bool table_names_are_current(const Inputs *inputs)
{
    const GPtrArray *then = inputs->table_names;
    if (!then)
        return true;
    g_autoptr(GPtrArray) now = store_table_names(inputs->engine->store);
    bool same = now->len == then->len;
    for (guint i = 0; same && i < now->len; i++)
        same = g_str_equal(now->pdata[i], then->pdata[i]);
    return same;
}

static bool macros_are_current(const Inputs *inputs)
{
    g_auto(SavedQuery) file = {0};
    return !inputs->has_read_macros ||
           (saved_query_read_in(inputs->engine->config->data_dir, MACROS, &file, NULL) &&
            file.hash == inputs->macros_hash);
}

static int32_t local_date(const Inputs *inputs, int64_t instant)
{
    return timestamp_date(zone_to_local(inputs->engine->time_zone, instant));
}

static int64_t read_clock(void *context, ClockUse use)
{
    Inputs *inputs = context;
    int64_t midnight = zone_to_instant(inputs->engine->time_zone,
                                       local_date(inputs, inputs->now) * MICROS_PER_DAY);
    int64_t changed = use == CLOCK_DATE ? MIN(midnight, inputs->now) : inputs->now;
    inputs->clock_use = MAX(inputs->clock_use, use);
    inputs->mtime_ns = MAX(inputs->mtime_ns, changed * 1000);
    return inputs->now;
}

SqlCatalog inputs_catalog(Inputs *inputs, Arena *arena, Job *job, Dispatch *dispatch,
                          const SqlSource *own)
{
    inputs->arena = arena;
    inputs->job = job;
    inputs->dispatch = dispatch;
    inputs->own = own;
    inputs->now = g_get_real_time();
    return (SqlCatalog){.find = find,
                        .names = all_names,
                        .tables = list_tables,
                        .now = read_clock,
                        .macros = read_macros,
                        .context = inputs,
                        .parse_cache = inputs->engine->parse_cache,
                        .parameters = (const char *const *)inputs->request->parameters,
                        .time_zone = inputs->engine->time_zone};
}

static bool namesakes_are_current(const Inputs *inputs)
{
    for (guint i = 0; i < inputs->namesakes->len; i++) {
        const Namesake *namesake = &g_array_index(inputs->namesakes, Namesake, i);
        g_auto(SavedQuery) saved = {0};
        if (!saved_query_read_exact(&inputs->engine->query_folders, namesake->name, &saved, NULL) ||
            saved.hash != namesake->text_hash ||
            (namesake->inputs && !inputs_are_current(namesake->inputs)))
            return false;
    }
    return true;
}

bool inputs_are_current(const Inputs *inputs)
{
    for (guint i = 0; i < inputs->all->len; i++) {
        const Input *input = &g_array_index(inputs->all, Input, i);
        if (store_table_version(inputs->engine->store, input->name).fingerprint !=
            input->table_fingerprint)
            return false;
        if (input->table_fingerprint || input->is_own || inputs->request->tables_only)
            continue;
        g_auto(SavedQuery) saved = {0};
        if (!saved_query_read(&inputs->engine->query_folders, input->name, &saved, NULL) ||
            saved.hash != input->text_hash)
            return false;
    }
    return table_names_are_current(inputs) && macros_are_current(inputs) &&
           namesakes_are_current(inputs);
}

void inputs_watch(const Inputs *inputs, Watcher *watcher)
{
    for (guint i = 0; i < inputs->all->len; i++)
        store_watch(inputs->engine->store, g_array_index(inputs->all, Input, i).name, watcher);
}

/* The second is counted from the end of the run, or a slow query would be stale as it finished. */
bool inputs_hold_at(const Inputs *inputs, int64_t finished, int64_t time)
{
    if (inputs->clock_use == CLOCK_INSTANT)
        return time >= inputs->now && time < finished + G_TIME_SPAN_SECOND;
    return inputs->clock_use == CLOCK_UNUSED ||
           local_date(inputs, time) == local_date(inputs, inputs->now);
}

bool inputs_name_saved_query(Inputs *inputs, const char *name)
{
    bool named = false;
    pthread_mutex_lock(&inputs->lock);
    for (guint i = 0; i < inputs->sought->len && !named; i++)
        named = saved_query_names_match(inputs->sought->pdata[i], name);
    pthread_mutex_unlock(&inputs->lock);
    return named;
}

int64_t inputs_mtime_ns(const Inputs *inputs)
{
    return inputs->mtime_ns;
}

void inputs_add_note(Inputs *inputs, const char *note)
{
    if (!strstr(inputs->notes->str, note))
        g_string_append(inputs->notes, note);
}

bool inputs_note_columns(Inputs *inputs, const Plan *plan, GError **error)
{
    ColumnList read = plan_columns_read(inputs->arena, plan);
    ARRAY_EACH (column, read) {
        const TableColumn *stored = (*column)->origin;
        /* A macro or a saved query may have been written since the names were found. */
        if (inputs->named_columns && !names_have_column(inputs->named_columns, stored->name))
            return error_set(error, ERROR_SOURCE_CHANGED,
                             "the query reads column \"%s\", which was not loaded", stored->name);
        if (stored->notes)
            inputs_add_note(inputs, stored->notes);
    }
    return true;
}

const char *inputs_notes(const Inputs *inputs)
{
    return inputs->notes->str;
}

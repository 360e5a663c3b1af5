#include "engine/inputs.h"

#include <pthread.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

#define SUFFIX ".sql"

typedef struct {
    char *name;
    uint64_t table_fingerprint; /* 0: no table has the name */
    bool is_own;
    uint64_t text_hash; /* 0: nor does a saved query */
    Relation relation;  /* valid while the arena is */
} Input;

struct Inputs {
    Store *store;
    const char *queries_dir;
    GArray *all;
    GString *notes;
    int64_t mtime_ns;

    pthread_mutex_t lock;
    GPtrArray *sought; /* the names that no table has; each is here before its text is read */

    Arena *arena;
    Job *job;
    Dispatch *dispatch;
    const char *own_name;
    const SqlSource *own;
};

static void input_clear(void *input)
{
    g_free(((Input *)input)->name);
}

Inputs *inputs_new(Store *store, const char *queries_dir)
{
    Inputs *inputs = g_new(Inputs, 1);
    *inputs = (Inputs){.store = store,
                       .queries_dir = queries_dir,
                       .all = g_array_new(false, false, sizeof(Input)),
                       .notes = g_string_new(NULL),
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .sought = g_ptr_array_new_with_free_func(g_free)};
    g_array_set_clear_func(inputs->all, input_clear);
    return inputs;
}

void inputs_free(Inputs *inputs)
{
    if (!inputs)
        return;
    g_array_unref(inputs->all);
    g_ptr_array_unref(inputs->sought);
    g_string_free(inputs->notes, true);
    g_free(inputs);
}

static bool same_name(const char *a, const char *b)
{
    if (!g_utf8_validate(a, -1, NULL) || !g_utf8_validate(b, -1, NULL))
        return strcmp(a, b) == 0;
    g_autofree char *folded_a = g_utf8_casefold(a, -1), *folded_b = g_utf8_casefold(b, -1);
    return strcmp(folded_a, folded_b) == 0;
}

static void add_saved_names(const Inputs *inputs, GPtrArray *names)
{
    g_autoptr(GDir) folder = g_dir_open(inputs->queries_dir, 0, NULL);
    for (const char *file; folder && (file = g_dir_read_name(folder));)
        if (file[0] != '.' && g_str_has_suffix(file, SUFFIX))
            g_ptr_array_add(names, g_strndup(file, strlen(file) - strlen(SUFFIX)));
}

/* The saved query that `name` means: the one spelled so, or else the only one in another case. */
static char *saved_name(const Inputs *inputs, const char *name)
{
    if (name[0] == '.' || strchr(name, '/'))
        return NULL;
    g_autofree char *path = g_strconcat(inputs->queries_dir, "/", name, SUFFIX, NULL);
    if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return g_strdup(name);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    add_saved_names(inputs, names);
    const char *found = NULL;
    for (guint i = 0; i < names->len; i++)
        if (same_name(names->pdata[i], name)) {
            if (found)
                return NULL;
            found = names->pdata[i];
        }
    return g_strdup(found);
}

typedef struct {
    char *name, *text;
    size_t length;
    uint64_t hash; /* 0: there is none */
    int64_t mtime_ns;
} SavedQuery;

static SavedQuery saved_query_read(const Inputs *inputs, const char *name)
{
    SavedQuery saved = {.name = saved_name(inputs, name)};
    g_autofree char *path =
        saved.name ? g_strconcat(inputs->queries_dir, "/", saved.name, SUFFIX, NULL) : NULL;
    struct stat status;
    if (path && stat(path, &status) == 0 &&
        g_file_get_contents(path, &saved.text, &saved.length, NULL)) {
        saved.hash = XXH3_64bits(saved.text, saved.length) | 1;
        saved.mtime_ns = status.st_mtim.tv_sec * INT64_C(1000000000) + status.st_mtim.tv_nsec;
    }
    return saved;
}

static bool open_table(Inputs *inputs, Input *input, GError **error)
{
    const Table *table = inputs->dispatch
                             ? dispatch_outline(inputs->dispatch, input->name, error)
                             : store_open(inputs->store, input->name, inputs->job, error);
    if (!table)
        return false;
    if (!inputs->dispatch)
        arena_own(inputs->arena, (void *)table, (GDestroyNotify)table_unref);
    input->relation.table = table;
    input->table_fingerprint = table->version.fingerprint;
    inputs->mtime_ns = MAX(inputs->mtime_ns, table->version.mtime_ns);
    if (!strstr(inputs->notes->str, table->notes))
        g_string_append(inputs->notes, table->notes);
    return true;
}

static void open_saved_query(Inputs *inputs, Input *input)
{
    pthread_mutex_lock(&inputs->lock);
    g_ptr_array_add(inputs->sought, g_strdup(input->name));
    pthread_mutex_unlock(&inputs->lock);
    SavedQuery saved = saved_query_read(inputs, input->name);
    arena_own(inputs->arena, saved.name, g_free);
    arena_own(inputs->arena, saved.text, g_free);
    input->is_own =
        inputs->own_name && strcmp(saved.name ? saved.name : input->name, inputs->own_name) == 0;
    if (input->is_own) {
        input->relation.query = inputs->own;
    } else if (saved.hash) {
        SqlSource source = {arena_printf(inputs->arena, "queries/%s" SUFFIX, saved.name),
                            saved.text, saved.length};
        input->relation.query = arena_copy(inputs->arena, &source, sizeof source);
        input->text_hash = saved.hash;
        inputs->mtime_ns = MAX(inputs->mtime_ns, saved.mtime_ns);
    }
}

/* A table that fails to load is an input too: mending it must run the query again. */
static bool find(void *context, const char *name, Relation *relation, GError **error)
{
    Inputs *inputs = context;
    for (guint i = 0; i < inputs->all->len; i++) {
        const Input *known = &g_array_index(inputs->all, Input, i);
        /* Names of one table in several cases mean one snapshot of it. */
        if (known->relation.table ? same_name(known->name, name) : strcmp(known->name, name) == 0) {
            *relation = known->relation;
            return true;
        }
    }
    Input input = {.name = g_strdup(name),
                   .table_fingerprint = store_table_version(inputs->store, name).fingerprint};
    bool found = true;
    if (input.table_fingerprint)
        found = open_table(inputs, &input, error);
    else
        open_saved_query(inputs, &input);
    g_array_append_val(inputs->all, input);
    *relation = input.relation;
    return found;
}

static GPtrArray *all_names(void *context)
{
    const Inputs *inputs = context;
    GPtrArray *names = store_table_names(inputs->store);
    add_saved_names(inputs, names);
    return names;
}

SqlCatalog inputs_catalog(Inputs *inputs, Arena *arena, Job *job, Dispatch *dispatch,
                          const char *own_name, const SqlSource *own)
{
    inputs->arena = arena;
    inputs->job = job;
    inputs->dispatch = dispatch;
    inputs->own_name = own_name;
    inputs->own = own;
    SqlCatalog catalog = {find, all_names, inputs, g_get_real_time()};
    return dispatch ? dispatch_catalog(dispatch, catalog) : catalog;
}

bool inputs_are_current(const Inputs *inputs)
{
    for (guint i = 0; i < inputs->all->len; i++) {
        const Input *input = &g_array_index(inputs->all, Input, i);
        if (store_table_version(inputs->store, input->name).fingerprint != input->table_fingerprint)
            return false;
        if (input->table_fingerprint || input->is_own)
            continue;
        SavedQuery saved = saved_query_read(inputs, input->name);
        g_free(saved.name);
        g_free(saved.text);
        if (saved.hash != input->text_hash)
            return false;
    }
    return true;
}

bool inputs_name_saved_query(Inputs *inputs, const char *name)
{
    bool named = false;
    pthread_mutex_lock(&inputs->lock);
    for (guint i = 0; i < inputs->sought->len && !named; i++)
        named = same_name(inputs->sought->pdata[i], name);
    pthread_mutex_unlock(&inputs->lock);
    return named;
}

int64_t inputs_mtime_ns(const Inputs *inputs)
{
    return inputs->mtime_ns;
}

const char *inputs_notes(const Inputs *inputs)
{
    return inputs->notes->str;
}

/* Works out one table's overrides. They are kept as assignments, and applied at each request, since
 * DATA_DIR/queryfs.conf may change under the ones that come after it. */
#include "config/tables.h"

#include "config/file_version.h"
#include "config/reader.h"
#include "config/settings.h"
#include "config/suggest.h"

#include <pthread.h>
#include <string.h>

enum { LAYER_BEFORE, LAYER_DATA_DIR, LAYER_AFTER, LAYER_COUNT };

/* The assignments of one source. */
typedef struct {
    GPtrArray *all;
    GHashTable *by_table; /* folded name -> its assignments, in order */
    GPtrArray *patterned; /* those whose section has wildcards, in order */
} SettingsLayer;

struct ConfigTables {
    char *path;
    pthread_mutex_t lock;
    GBytes *text;
    FileVersion version; /* of `text`; zero if the file could still change unseen */
    SettingsLayer layers[LAYER_COUNT];
    GHashTable *resolved; /* a NameMatch and a table's name -> its TableSettings */
};

static char *folded_name(const char *name, size_t length)
{
    g_autofree char *valid = g_utf8_make_valid(name, (gssize)length);
    return g_utf8_casefold(valid, -1);
}

static bool is_pattern(const char *table)
{
    return strpbrk(table, "*?");
}

/* Whether the first `length` bytes of `name` match `pattern`, in any letter case. */
static bool matches_pattern(const char *name, size_t length, const char *pattern)
{
    g_autofree char *one = folded_name(name, length),
                    *other = folded_name(pattern, strlen(pattern));
    return g_pattern_match_simple(other, one);
}

static SettingsLayer layer_new(GPtrArray *assignments)
{
    SettingsLayer layer = {
        g_ptr_array_ref(assignments),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref),
        g_ptr_array_new()};
    for (guint i = 0; i < assignments->len; i++) {
        SettingAssignment *assignment = assignments->pdata[i];
        if (!assignment->table)
            continue;
        g_autofree char *key = folded_name(assignment->table, strlen(assignment->table));
        if (!g_hash_table_contains(layer.by_table, key))
            g_hash_table_insert(layer.by_table, g_strdup(key), g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(layer.by_table, key), assignment);
        if (is_pattern(assignment->table))
            g_ptr_array_add(layer.patterned, assignment);
    }
    return layer;
}

static void layer_clear(SettingsLayer *layer)
{
    g_ptr_array_unref(layer->patterned);
    g_hash_table_unref(layer->by_table);
    g_ptr_array_unref(layer->all);
}

static bool apply(const SettingAssignment *assignment, TableSettings *settings, GError **error)
{
    const Setting *setting = settings_find(assignment, error);
    return setting && setting->parse(setting, assignment, settings, error);
}

typedef enum { MATCH_PATTERN, MATCH_ANY_CASE, MATCH_AS_SPELLED } NameMatch;

/* Applies the assignments for the first `length` bytes of `name`. */
static void apply_layer(const SettingsLayer *layer, const char *name, size_t length,
                        NameMatch match, TableSettings *settings)
{
    g_autofree char *key = folded_name(name, length);
    const GPtrArray *candidates =
        match == MATCH_PATTERN ? layer->patterned : g_hash_table_lookup(layer->by_table, key);
    for (guint i = 0; candidates && i < candidates->len; i++) {
        const SettingAssignment *each = candidates->pdata[i];
        if (match == MATCH_PATTERN
                ? matches_pattern(name, length, each->table)
                : match == MATCH_ANY_CASE || strncmp(name, each->table, length) == 0)
            apply(each, settings, NULL);
    }
}

static bool check_layer(const GPtrArray *assignments, GError **error)
{
    TableSettings *unused = table_settings_new();
    bool valid = true;
    for (guint i = 0; valid && i < assignments->len; i++) {
        const SettingAssignment *each = assignments->pdata[i];
        valid = !each->table || apply(each, unused, error);
    }
    table_settings_free(unused);
    return valid;
}

static bool read_text(ConfigTables *tables, GError **error)
{
    g_autoptr(GBytes) text = reader_load(tables->path, true, error);
    if (!text)
        return false;
    if (tables->text && g_bytes_equal(text, tables->text))
        return true;
    g_autoptr(GPtrArray) layer = assignments_new();
    if (!reader_parse_ini(text, tables->path, layer, error) || !settings_check_keys(layer, error) ||
        !check_layer(layer, error))
        return false;
    g_bytes_unref(tables->text);
    tables->text = g_steal_pointer(&text);
    g_hash_table_remove_all(tables->resolved);
    layer_clear(&tables->layers[LAYER_DATA_DIR]);
    tables->layers[LAYER_DATA_DIR] = layer_new(layer);
    return true;
}

static bool refresh(ConfigTables *tables, GError **error)
{
    if (tables->version.ctime_ns && file_version_holds(tables->version, tables->path))
        return true;
    struct stat status;
    bool exists = stat(tables->path, &status) == 0;
    if (!exists && tables->text && g_bytes_get_size(tables->text) == 0)
        return true;
    bool settled = exists && file_version_wait_us(file_version_of(&status)) == 0;
    bool read = read_text(tables, error);
    tables->version = settled && read ? file_version_of(&status) : (FileVersion){0};
    return read;
}

ConfigTables *config_tables_new(const char *data_dir, GPtrArray *before, GPtrArray *after,
                                GError **error)
{
    ConfigTables *tables = g_new0(ConfigTables, 1);
    tables->path = g_build_filename(data_dir, "queryfs.conf", NULL);
    pthread_mutex_init(&tables->lock, NULL);
    tables->resolved =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)table_settings_free);
    g_autoptr(GPtrArray) none = assignments_new();
    tables->layers[LAYER_BEFORE] = layer_new(before);
    tables->layers[LAYER_DATA_DIR] = layer_new(none);
    tables->layers[LAYER_AFTER] = layer_new(after);
    if (check_layer(before, error) && refresh(tables, error) && check_layer(after, error))
        return tables;
    config_tables_free(tables);
    return NULL;
}

void config_tables_free(ConfigTables *tables)
{
    if (!tables)
        return;
    for (int layer = 0; layer < LAYER_COUNT; layer++)
        layer_clear(&tables->layers[layer]);
    g_hash_table_unref(tables->resolved);
    g_bytes_unref(tables->text);
    pthread_mutex_destroy(&tables->lock);
    g_free(tables->path);
    g_free(tables);
}

/* Applies the sections for each folder in the table's name, and then those for the whole name. */
static void apply_sections(const ConfigTables *tables, const char *table, NameMatch match,
                           TableSettings *settings)
{
    for (size_t length = 1; table[length - 1]; length++) {
        bool ends_a_name = table[length] == '/' || table[length] == '\0';
        for (int layer = 0; ends_a_name && layer < LAYER_COUNT; layer++)
            apply_layer(&tables->layers[layer], table, length, match, settings);
    }
}

/* Patterns go first, so that a table's own section overrides them. */
static TableSettings *resolve(ConfigTables *tables, const char *table, NameMatch match)
{
    enum { MAX_RESOLVED = 256 };
    g_autofree char *key = g_strdup_printf("%d%s", match, table);
    TableSettings *settings = g_hash_table_lookup(tables->resolved, key);
    if (settings)
        return settings;
    settings = table_settings_new();
    apply_sections(tables, table, MATCH_PATTERN, settings);
    settings->shares_types = g_hash_table_size(settings->types) > 0;
    apply_sections(tables, table, match, settings);
    if (g_hash_table_size(tables->resolved) >= MAX_RESOLVED)
        g_hash_table_remove_all(tables->resolved);
    g_hash_table_insert(tables->resolved, g_steal_pointer(&key), settings);
    return settings;
}

static TableSettings *settings_of(const Config *config, const char *table, NameMatch match,
                                  GError **error)
{
    ConfigTables *tables = config->tables;
    pthread_mutex_lock(&tables->lock);
    TableSettings *settings =
        refresh(tables, error) ? table_settings_share(resolve(tables, table, match)) : NULL;
    pthread_mutex_unlock(&tables->lock);
    return settings;
}

TableSettings *config_table(const Config *config, const char *table, GError **error)
{
    return settings_of(config, table, MATCH_ANY_CASE, error);
}

TableSettings *config_table_as_spelled(const Config *config, const char *table, GError **error)
{
    return settings_of(config, table, MATCH_AS_SPELLED, error);
}

/* Whether a later source sets the same key. */
static bool is_overridden(const SettingAssignment *assignment, const SettingsLayer *layer)
{
    const char *table = assignment->table;
    g_autofree char *key = table ? folded_name(table, strlen(table)) : NULL;
    const GPtrArray *later = key ? g_hash_table_lookup(layer->by_table, key) : layer->all;
    for (guint i = 0; later && i < later->len; i++) {
        const SettingAssignment *other = later->pdata[i];
        if (strcmp(assignment->section, other->section) == 0 &&
            g_ascii_strcasecmp(assignment->key, other->key) == 0)
            return true;
    }
    return false;
}

char **config_table_options(const Config *config)
{
    const SettingsLayer *layers = config->tables->layers;
    GPtrArray *options = g_ptr_array_new_null_terminated(1, NULL, true);
    pthread_mutex_lock(&config->tables->lock);
    for (int layer = 0; layer < LAYER_COUNT; layer++)
        for (guint i = 0; layer != LAYER_DATA_DIR && i < layers[layer].all->len; i++) {
            const SettingAssignment *each = layers[layer].all->pdata[i];
            if (each->table &&
                (layer == LAYER_AFTER || !is_overridden(each, &layers[LAYER_DATA_DIR])))
                g_ptr_array_add(options, g_strdup_printf(TABLE_SECTION ".%s.%s=%s", each->table,
                                                         each->key, each->value));
        }
    pthread_mutex_unlock(&config->tables->lock);
    return (char **)g_ptr_array_free(options, false);
}

typedef struct {
    const GPtrArray *names;
    GHashTable *folded;
    int suggestions_left; /* each one is compared with every name */
} KnownTables;

static void warn_of_unknown_table(const SettingAssignment *assignment, KnownTables *known,
                                  GString *out)
{
    const char *table = assignment->table;
    const GPtrArray *names = known->names;
    g_autofree char *top = folded_name(table, strcspn(table, "/"));
    if (g_hash_table_contains(known->folded, top))
        return;
    for (guint i = 0; is_pattern(top) && i < names->len; i++)
        if (matches_pattern(names->pdata[i], strlen(names->pdata[i]), top))
            return;
    const char *nearest =
        known->suggestions_left-- > 0
            ? suggest_nearest(table, (const char *const *)names->pdata, names->len)
            : NULL;
    g_string_append_printf(out, "%s: there is no table \"%s\" for these settings",
                           assignment->place, table);
    if (nearest)
        g_string_append_printf(out, "; did you mean \"%s\"?", nearest);
    g_string_append_c(out, '\n');
}

void config_warnings(const Config *config, const GPtrArray *tables, GString *out)
{
    enum { MAX_SUGGESTIONS = 20 };
    g_autoptr(GHashTable) folded = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < tables->len; i++)
        g_hash_table_add(folded, folded_name(tables->pdata[i], strlen(tables->pdata[i])));
    KnownTables known = {tables, folded, MAX_SUGGESTIONS};
    const SettingsLayer *layers = config->tables->layers;
    pthread_mutex_lock(&config->tables->lock);
    /* The user's own file serves every DATA_DIR, so its tables may well be elsewhere. */
    for (int layer = config->only_file ? LAYER_AFTER : LAYER_DATA_DIR; layer < LAYER_COUNT;
         layer++) {
        const char *last_table = NULL;
        for (guint i = 0; i < layers[layer].all->len; i++) {
            const SettingAssignment *each = layers[layer].all->pdata[i];
            if (each->table && g_strcmp0(each->table, last_table) != 0)
                warn_of_unknown_table(each, &known, out);
            last_table = each->table;
            if (!each->table && layer == LAYER_DATA_DIR &&
                !is_overridden(each, &layers[LAYER_AFTER]))
                g_string_append_printf(out,
                                       "%s: %s.%s is ignored: only [table] sections are read "
                                       "from this file, unless it is given with -c\n",
                                       each->place, each->section, each->key);
        }
    }
    pthread_mutex_unlock(&config->tables->lock);
}

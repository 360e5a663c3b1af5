/* A name is resolved one part at a time, against what each folder lists, so it cannot lead out of
 * DATA_DIR or to a hidden file. DATA_DIR's own entries are kept, by name, until it changes; what
 * they are is looked up each time, since a link's target can change without it. */
#include "engine/store/catalog.h"

#include "engine/csv/dialect.h"
#include "engine/store/fence.h"
#include "mem/arena.h"

#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

#define NANOS_PER_SECOND INT64_C(1000000000)

struct Catalog {
    const Config *config;
    pthread_mutex_t lock;
    GHashTable *top; /* see index_folder */
    Stamp top_stamp; /* zero if it had not settled */
};

static const struct {
    const char *ending;
    char delimiter;
    Compression compression;
} kinds[] = {
    {".csv", ',', COMPRESSION_NONE},     {".tsv", '\t', COMPRESSION_NONE},
    {".csv.gz", ',', COMPRESSION_GZIP},  {".tsv.gz", '\t', COMPRESSION_GZIP},
    {".csv.zst", ',', COMPRESSION_ZSTD}, {".tsv.zst", '\t', COMPRESSION_ZSTD},
};

static int64_t nanos(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * NANOS_PER_SECOND + (uint64_t)time.tv_nsec);
}

static Stamp stamp_of(const struct stat *status)
{
    return (Stamp){(int64_t)status->st_ino, status->st_size, nanos(status->st_mtim),
                   nanos(status->st_ctim)};
}

bool stamp_holds(Stamp stamp, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    Stamp now = stamp_of(&status);
    return memcmp(&now, &stamp, sizeof stamp) == 0;
}

int64_t stamp_wait_us(Stamp stamp)
{
    struct timespec now, tick;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    clock_getres(CLOCK_REALTIME_COARSE, &tick);
    /* Whole seconds are the mark of a file system that keeps no more; FAT keeps every other. */
    int64_t grain = stamp.ctime_ns % NANOS_PER_SECOND ? 1 : 2 * NANOS_PER_SECOND;
    int64_t age = nanos(now) - stamp.ctime_ns;
    /* A time well ahead of ours is another machine's, and waiting would not help. */
    return age >= grain || age < -4 * nanos(tick) ? 0 : (grain - age) / 1000 + 1;
}

/* An index into `kinds`, or -1. */
static int kind_of(const char *entry)
{
    size_t length = strlen(entry);
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        size_t ending = strlen(kinds[i].ending);
        if (length > ending && g_ascii_strcasecmp(entry + length - ending, kinds[i].ending) == 0)
            return (int)i;
    }
    return -1;
}

static char *stem_of(const char *entry)
{
    int kind = kind_of(entry);
    return g_strndup(entry, strlen(entry) - (kind < 0 ? 0 : strlen(kinds[kind].ending)));
}

static int compare_entries(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* The entries that may be tables, sorted. ~$ starts the lock file of an open spreadsheet. */
static GPtrArray *read_folder(const char *path, GError **error)
{
    GPtrArray *entries = g_ptr_array_new_with_free_func(g_free);
    DIR *folder = opendir(path);
    if (!folder) {
        error_from_errno(error, "list", path);
        return entries;
    }
    for (const struct dirent *entry; (errno = 0, entry = readdir(folder));) {
        const char *name = entry->d_name;
        if (*name != '.' && !g_str_has_prefix(name, "~$") &&
            (entry->d_type != DT_REG || kind_of(name) >= 0))
            g_ptr_array_add(entries, g_strdup(name));
    }
    if (errno)
        error_from_errno(error, "list", path);
    closedir(folder);
    g_ptr_array_sort(entries, compare_entries);
    return entries;
}

static void index_entry(GHashTable *index, const char *name, const char *entry)
{
    g_autofree char *key = csv_fold_name(name);
    GPtrArray *entries = g_hash_table_lookup(index, key);
    if (!entries) {
        entries = g_ptr_array_new_with_free_func(g_free);
        g_hash_table_insert(index, g_steal_pointer(&key), entries);
    }
    g_ptr_array_add(entries, g_strdup(entry));
}

/* From a folded name to the entries that it may mean. A file answers to its whole name too. */
static GHashTable *index_folder(const char *path)
{
    GHashTable *index =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GPtrArray) entries = read_folder(path, NULL);
    for (guint i = 0; i < entries->len; i++) {
        const char *entry = entries->pdata[i];
        g_autofree char *stem = stem_of(entry);
        index_entry(index, entry, entry);
        if (kind_of(entry) >= 0)
            index_entry(index, stem, entry);
    }
    return index;
}

static GHashTable *top_index(Catalog *catalog)
{
    const char *path = catalog->config->data_dir;
    pthread_mutex_lock(&catalog->lock);
    if (!stamp_holds(catalog->top_stamp, path)) {
        struct stat status;
        bool settled = stat(path, &status) == 0 && stamp_wait_us(stamp_of(&status)) == 0;
        g_clear_pointer(&catalog->top, g_hash_table_unref);
        catalog->top = index_folder(path);
        /* An empty index may be that of a failure to list. */
        catalog->top_stamp =
            settled && g_hash_table_size(catalog->top) ? stamp_of(&status) : (Stamp){0};
    }
    GHashTable *index = g_hash_table_ref(catalog->top);
    pthread_mutex_unlock(&catalog->lock);
    return index;
}

typedef enum { ENTRY_OTHER, ENTRY_FILE, ENTRY_BROKEN, ENTRY_FOLDER } EntryType;

/* ENTRY_BROKEN, with errno, is a table's name that leads nowhere. */
static EntryType examine(const Config *config, const char *path, struct stat *status)
{
    bool named = kind_of(path) >= 0;
    if (fence_stat(config->mountpoint, path, status) == 0)
        return S_ISDIR(status->st_mode)            ? ENTRY_FOLDER
               : S_ISREG(status->st_mode) && named ? ENTRY_FILE
                                                   : ENTRY_OTHER;
    int cause = errno;
    bool there = cause != ENOENT || lstat(path, status) == 0;
    errno = cause;
    return named && there ? ENTRY_BROKEN : ENTRY_OTHER;
}

static bool holds_tables(const char *path)
{
    DIR *folder = opendir(path);
    bool found = false;
    for (const struct dirent *entry; folder && !found && (entry = readdir(folder));)
        found = *entry->d_name != '.' && entry->d_type != DT_DIR && kind_of(entry->d_name) >= 0;
    if (folder)
        closedir(folder);
    return found;
}

/* The name of the table that an entry is, or NULL. */
static char *table_name(const Config *config, const char *folder, const char *entry)
{
    g_autofree char *path = g_build_filename(folder, entry, NULL);
    struct stat status;
    EntryType type = examine(config, path, &status);
    if (type == ENTRY_OTHER || (type == ENTRY_FOLDER && !holds_tables(path)))
        return NULL;
    g_autofree char *name = type == ENTRY_FOLDER ? g_strdup(entry) : stem_of(entry);
    return g_utf8_make_valid(name, -1);
}

GPtrArray *catalog_names(Catalog *catalog)
{
    g_autoptr(GPtrArray) entries = read_folder(catalog->config->data_dir, NULL);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < entries->len; i++) {
        g_autofree char *name =
            table_name(catalog->config, catalog->config->data_dir, entries->pdata[i]);
        if (name && g_hash_table_add(seen, csv_fold_name(name)))
            g_ptr_array_add(names, g_steal_pointer(&name));
    }
    g_ptr_array_sort(names, compare_names);
    return names;
}

static const char *join(Arena *arena, const char *folder, const char *entry)
{
    return arena_printf(arena, "%s%s%s", folder, *folder ? "/" : "", entry);
}

static const char *valid_copy(Arena *arena, const char *text)
{
    return arena_own(arena, g_utf8_make_valid(text, -1), g_free);
}

/* Moves the listing's path and name on by one part of the wanted name. `label` is the path from
 * DATA_DIR. */
static bool descend(Listing *listing, GHashTable *index, const char *part, bool last,
                    const char **label)
{
    Arena *arena = listing->arena;
    g_autofree char *key = csv_fold_name(part);
    const GPtrArray *entries = g_hash_table_lookup(index, key);
    const char *chosen = NULL, *name = NULL;
    for (guint i = 0; entries && i < entries->len; i++) {
        const char *entry = entries->pdata[i];
        struct stat status;
        g_autofree char *own =
            last ? table_name(listing->config, listing->path, entry) : g_strdup(entry);
        if (!own || (!last && examine(listing->config, join(arena, listing->path, entry),
                                      &status) != ENTRY_FOLDER))
            continue;
        if (chosen && !listing->fault)
            error_set(&listing->fault, ERROR_DATA,
                      "both %s and %s are the table \"%s\"\nhint: rename or remove one of them",
                      valid_copy(arena, join(arena, *label, chosen)),
                      valid_copy(arena, join(arena, *label, entry)), part);
        chosen = entry;
        name = valid_copy(arena, own);
    }
    if (chosen) {
        listing->path = join(arena, listing->path, chosen);
        listing->name = join(arena, listing->name, name);
        *label = valid_copy(arena, join(arena, *label, chosen));
    }
    return chosen;
}

static bool resolve(Catalog *catalog, Listing *listing, const char *name, const char **label)
{
    g_auto(GStrv) parts = g_strsplit(name, "/", -1);
    for (char **part = parts; *part; part++) {
        g_autoptr(GHashTable) index =
            part == parts ? top_index(catalog) : index_folder(listing->path);
        if (!descend(listing, index, *part, !part[1], label))
            return false;
    }
    return *parts;
}

static void mix(Listing *listing, const void *bytes, size_t size)
{
    listing->version.fingerprint = XXH3_64bits_withSeed(bytes, size, listing->version.fingerprint);
}

static EntryType add_file(Listing *listing, const char *path, const char *label)
{
    struct stat status;
    EntryType type = examine(listing->config, path, &status);
    if (type == ENTRY_BROKEN && !listing->fault && errno == EDEADLK)
        error_set(&listing->fault, ERROR_DATA,
                  "cannot read %s: it is a link into the mount itself\n"
                  "hint: remove the link; a query can name a saved query as a table",
                  label);
    if (type == ENTRY_BROKEN && !listing->fault)
        error_from_errno(&listing->fault, "read", label);
    if (type != ENTRY_FILE)
        return type;
    int kind = kind_of(path);
    const char *slash = strrchr(label, '/');
    TableFile *file = &listing->files[listing->file_count++];
    *file = (TableFile){.source = {path, label, listing->name, listing->settings,
                                   kinds[kind].compression, kinds[kind].delimiter},
                        .name = slash ? slash + 1 : label,
                        .stamp = stamp_of(&status)};
    mix(listing, path, strlen(path));
    mix(listing, &file->stamp, sizeof file->stamp);
    listing->version.mtime_ns = MAX(listing->version.mtime_ns, file->stamp.mtime_ns);
    return type;
}

static void add_folder(Listing *listing, const char *label)
{
    Arena *arena = listing->arena;
    struct stat status;
    listing->is_folder = true;
    /* The folder's own time moves when a file is removed. */
    if (stat(listing->path, &status) == 0)
        listing->version.mtime_ns = nanos(status.st_mtim);
    g_autoptr(GPtrArray) entries = read_folder(listing->path, &listing->fault);
    listing->files = ARENA_ARRAY(arena, TableFile, MIN(entries->len, TABLE_MAX_FILES + 1));
    for (guint i = 0; i < entries->len && !listing->fault; i++) {
        const char *path = join(arena, listing->path, entries->pdata[i]);
        const char *own_label = valid_copy(arena, join(arena, label, entries->pdata[i]));
        if (add_file(listing, path, own_label) == ENTRY_FOLDER && !listing->subfolder &&
            holds_tables(path)) {
            listing->subfolder = own_label;
            mix(listing, path, strlen(path));
        }
        if (listing->file_count > TABLE_MAX_FILES)
            error_set(&listing->fault, ERROR_DATA, "%s has more files than the limit of %d a table",
                      label, TABLE_MAX_FILES);
    }
}

Listing *catalog_find(Catalog *catalog, const char *name)
{
    g_autoptr(Listing) listing = g_new0(Listing, 1);
    listing->config = catalog->config;
    listing->arena = arena_new();
    listing->path = catalog->config->data_dir;
    listing->name = "";
    const char *label = "";
    if (!resolve(catalog, listing, name, &label))
        return NULL;
    if (!listing->fault)
        listing->settings = config_table(catalog->config, listing->name, &listing->fault);
    if (listing->settings) {
        listing->version.fingerprint = table_settings_hash(listing->settings);
        listing->files = ARENA_NEW(listing->arena, TableFile);
        if (add_file(listing, listing->path, label) == ENTRY_FOLDER)
            add_folder(listing, label);
    }
    if (listing->fault)
        mix(listing, listing->fault->message, strlen(listing->fault->message));
    listing->version.fingerprint |= 1;
    return listing->fault || listing->file_count ? g_steal_pointer(&listing) : NULL;
}

void listing_free(Listing *listing)
{
    g_clear_pointer(&listing->settings, table_settings_free);
    g_clear_error(&listing->fault);
    arena_free(listing->arena);
    g_free(listing);
}

Catalog *catalog_new(const Config *config)
{
    Catalog *catalog = g_new0(Catalog, 1);
    catalog->config = config;
    pthread_mutex_init(&catalog->lock, NULL);
    return catalog;
}

void catalog_free(Catalog *catalog)
{
    g_clear_pointer(&catalog->top, g_hash_table_unref);
    pthread_mutex_destroy(&catalog->lock);
    g_free(catalog);
}

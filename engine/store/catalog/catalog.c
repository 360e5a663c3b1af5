/* Resolves a table's name to its files.
 *
 * The name is matched one component at a time against what each folder lists, so it cannot lead out
 * of DATA_DIR or to a hidden file. A file has two names: its full name, and its bare name if no
 * other entry has a better claim to that; see Precedence.
 *
 * The names in DATA_DIR, in scratch/ and in large folders are cached until the folder changes. Each
 * is still examined on every lookup, since a link's target can change while the folder does not. */
#include "engine/store/catalog/catalog.h"

#include "engine/formats/source/names.h"
#include "engine/store/catalog/directory.h"
#include "engine/store/catalog/listing.h"
#include "engine/store/catalog/pattern.h"
#include "engine/store/catalog/version_cache.h"
#include "engine/store/catalog/writers.h"

#include <pthread.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

#define SCRATCH_NAME "scratch"

struct Catalog {
    const Config *config;
    WriterProbe *writers;
    VersionCache *versions;
    pthread_mutex_t lock;
    GHashTable *indexes; /* a folder's path -> FolderIndex */
};

typedef struct {
    GHashTable *names; /* see directory_index */
    FileVersion version;
} FolderIndex;

static void folder_index_free(void *index)
{
    g_hash_table_unref(((FolderIndex *)index)->names);
    g_free(index);
}

/* Returns a reference. A folder that could still change unseen is not cached. */
static GHashTable *index_of(Catalog *catalog, const char *path, GError **error)
{
    enum { MIN_CACHED_NAMES = 256, MAX_CACHED_FOLDERS = 16 };
    struct stat status;
    FileVersion version = stat(path, &status) == 0 ? file_version_of(&status) : (FileVersion){0};
    bool settled = version.ctime_ns && file_version_wait_us(version) == 0;
    pthread_mutex_lock(&catalog->lock);
    const FolderIndex *known = g_hash_table_lookup(catalog->indexes, path);
    GHashTable *names = known && memcmp(&known->version, &version, sizeof version) == 0
                            ? g_hash_table_ref(known->names)
                            : NULL;
    pthread_mutex_unlock(&catalog->lock);
    if (names)
        return names;
    names = directory_index(catalog->config, path, error);
    bool is_root = path == catalog->config->data_dir || path == catalog->config->scratch_dir;
    if (!settled || *error || (!is_root && g_hash_table_size(names) < MIN_CACHED_NAMES))
        return names;
    FolderIndex index = {g_hash_table_ref(names), version};
    pthread_mutex_lock(&catalog->lock);
    if (g_hash_table_size(catalog->indexes) >= MAX_CACHED_FOLDERS)
        g_hash_table_remove_all(catalog->indexes);
    g_hash_table_insert(catalog->indexes, g_strdup(path), g_memdup2(&index, sizeof index));
    pthread_mutex_unlock(&catalog->lock);
    return names;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* A file whose bare name belongs to another is listed by its full name. */
static void add_names(const Config *config, const char *root, GPtrArray *names, GHashTable *seen)
{
    g_autoptr(GPtrArray) entries = directory_list_visible(config, root, NULL);
    g_autofree NameClaim *claims = g_new0(NameClaim, entries->len);
    g_autoptr(GHashTable) best = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < entries->len; i++) {
        if (!directory_claim(config, root, entries->pdata[i], &claims[i], NULL))
            continue;
        char *key = name_fold(claims[i].name);
        NameClaim *rival = g_hash_table_lookup(best, key);
        g_hash_table_insert(best, key, rival && rival->rank <= claims[i].rank ? rival : &claims[i]);
    }
    for (guint i = 0; i < entries->len; i++) {
        if (!claims[i].name)
            continue;
        g_autofree char *key = name_fold(claims[i].name);
        if (((const NameClaim *)g_hash_table_lookup(best, key))->rank < claims[i].rank) {
            g_free(claims[i].name);
            claims[i].name = g_utf8_make_valid(entries->pdata[i], -1);
        }
        if (g_hash_table_contains(seen, claims[i].name)) {
            name_claim_clear(&claims[i]);
            continue;
        }
        g_hash_table_add(seen, claims[i].name);
        g_ptr_array_add(names, claims[i].name);
    }
}

GPtrArray *catalog_names(Catalog *catalog)
{
    const Config *config = catalog->config;
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    add_names(config, config->data_dir, names, seen);
    if (config->scratch_dir)
        add_names(config, config->scratch_dir, names, seen);
    g_ptr_array_sort(names, compare_names);
    return names;
}

/* An entry of a folder that one part of a name may mean. */
typedef struct {
    const char *entry;
    const char *name; /* the one that matches: its bare name, or its full name */
    int rank;         /* see NameClaim */
    bool is_file;
    bool by_full_name;
} Match;

/* A part that is not the last must mean a folder, or a file that has members. */
static bool match_entry(TableListing *listing, const char *entry, const char *key, bool last,
                        Match *match)
{
    const char *path = listing_join(listing, listing->path, entry);
    g_autofree char *folded = name_fold(entry);
    FileType type = file_type_of(entry);
    struct stat status;
    PathKind kind = path_examine(listing->config, path, &status);
    bool is_file = kind == PATH_FILE || kind == PATH_BROKEN, is_whole = g_str_equal(folded, key);
    *match = (Match){entry, listing_valid_copy(listing, entry), (int)type.precedence, is_file,
                     is_file && is_whole};
    if (!last && kind == PATH_FOLDER) {
        match->rank = PRECEDENCE_CSV;
        return is_whole;
    }
    if (is_file ? !last && !type.has_members : !is_whole)
        return false;
    if (match->by_full_name)
        return true;
    g_auto(NameClaim) claim = {0};
    if (is_file ? !directory_claim_file(entry, &claim)
                : !directory_claim(listing->config, listing->path, entry, &claim, &listing->fault))
        return false;
    match->name = listing_valid_copy(listing, claim.name);
    match->rank = claim.rank;
    return true;
}

/* Below zero if `a` is the better match for `part`. */
static int compare_matches(const Match *a, const Match *b, const char *part)
{
    if (a->rank != b->rank)
        return a->rank - b->rank;
    int spelled = g_str_equal(b->name, part) - g_str_equal(a->name, part);
    return spelled ? spelled : b->by_full_name - a->by_full_name;
}

/* What one part of a name means in the folder at listing->path. */
typedef struct {
    Match best;        /* with no entry if it means nothing */
    const char *rival; /* an entry that matches as well, or NULL */
    bool is_twin;      /* only its spelling decided */
} Meaning;

static Meaning find_meaning(TableListing *listing, GHashTable *index, const char *part, bool last)
{
    g_autofree char *key = name_fold(part);
    const GPtrArray *entries = g_hash_table_lookup(index, key);
    Meaning meaning = {0};
    for (guint i = 0; entries && i < entries->len && !listing->fault; i++) {
        Match match;
        if (!match_entry(listing, entries->pdata[i], key, last, &match))
            continue;
        int order = meaning.best.entry ? compare_matches(&match, &meaning.best, part) : -1;
        if (meaning.best.entry && match.rank <= meaning.best.rank)
            meaning.is_twin = match.rank == meaning.best.rank &&
                              (meaning.is_twin || !g_str_equal(match.name, meaning.best.name));
        if (order == 0)
            meaning.rival = match.entry;
        if (order < 0)
            meaning = (Meaning){match, NULL, meaning.is_twin};
    }
    return meaning;
}

/* A table has one name for its settings and messages: the bare one, wherever that leads to it. */
static Meaning prefer_bare_name(TableListing *listing, GHashTable *index, Meaning full, bool last)
{
    const char *name = full.best.name;
    Meaning bare = find_meaning(
        listing, index, arena_strndup(listing->arena, name, file_type_of(name).stem_length), last);
    return !bare.rival && g_strcmp0(bare.best.entry, full.best.entry) == 0 ? bare : full;
}

/* Moves the listing's path and name on by one part of the wanted name. `label` is the path from
 * DATA_DIR. */
static Match descend(TableListing *listing, GHashTable *index, const char *part, bool last,
                     const char **label)
{
    Meaning meaning = find_meaning(listing, index, part, last);
    if (!meaning.best.entry || listing->fault)
        return (Match){0};
    const char *found =
        listing_valid_copy(listing, listing_join(listing, *label, meaning.best.entry));
    if (meaning.rival)
        error_set(&listing->fault, ERROR_DATA,
                  "both %s and %s are the table \"%s\"\n"
                  "hint: give a file's full name in double quotes, or rename one of them",
                  found, listing_valid_copy(listing, listing_join(listing, *label, meaning.rival)),
                  part);
    else if (meaning.best.by_full_name)
        meaning = prefer_bare_name(listing, index, meaning, last);
    listing->is_twin |= meaning.is_twin;
    listing->is_file = meaning.best.is_file;
    listing->version.yields_name = meaning.best.rank > PRECEDENCE_CSV;
    listing->path = listing_join(listing, listing->path, meaning.best.entry);
    listing->name = listing_join(listing, listing->name, meaning.best.name);
    *label = found;
    return meaning.best;
}

/* A folder that cannot be read is a fault, and not an absence: that would let a saved query of the
 * same name stand in for the table. */
static bool resolve(Catalog *catalog, TableListing *listing, const char *name, const char **label)
{
    g_auto(GStrv) parts = g_strsplit(name, "/", -1);
    for (char **part = parts; *part && !listing->fault; part++) {
        ARRAY_PUSH(listing->arena, listing->searched, listing->path);
        g_autoptr(GHashTable) index = index_of(catalog, listing->path, &listing->fault);
        Match match = descend(listing, index, *part, !part[1], label);
        if (!match.entry && !listing->fault)
            return false;
        if (match.is_file && part[1]) {
            listing->member = arena_own(listing->arena, g_strjoinv("/", part + 1), g_free);
            listing->name = listing_join(listing, listing->name, listing->member);
            break;
        }
    }
    listing->key =
        listing->member ? listing_join(listing, listing->path, listing->member) : listing->path;
    return *parts;
}

/* A table also changes when a writer closes one of its files, whose last line may then be a row. */
static void find_writers(Catalog *catalog, TableListing *listing)
{
    TableVersion *version = &listing->version;
    for (int index = 0; index < listing->file_count; index++) {
        TableFile *file = &listing->files[index];
        if (!file->reader->resume || file->source.compression == COMPRESSION_ZIP)
            continue;
        file->source.has_writer =
            file_has_writer(catalog->writers, file->source.path, &file->version);
        version->fingerprint = XXH3_64bits_withSeed(&file->version, sizeof file->version,
                                                    version->fingerprint + file->source.has_writer);
    }
}

static TableListing *listing_new(const Config *config, const char *root)
{
    TableListing *listing = g_new(TableListing, 1);
    *listing = (TableListing){.name = "",
                              .path = root,
                              .version.is_scratch = root == config->scratch_dir,
                              .config = config,
                              .arena = arena_new()};
    return listing;
}

typedef enum { WANT_FILES, WANT_VERSION } Wanted;

/* False if the table has no files. */
static bool fill(Catalog *catalog, TableListing *listing, const char *label, Wanted wanted)
{
    VersionLookup lookup = {0};
    if (wanted == WANT_VERSION && !listing->is_file &&
        version_cache_find(catalog->versions, listing, &lookup))
        return true;
    listing_fill(listing, label);
    find_writers(catalog, listing);
    version_cache_offer(catalog->versions, listing, lookup);
    return listing->file_count;
}

/* A file that really has wildcards in its name comes before the pattern. */
static TableListing *find_under(Catalog *catalog, const char *root, const char *name, Wanted wanted)
{
    const Config *config = catalog->config;
    g_autoptr(TableListing) listing = listing_new(config, root);
    const char *root_label = listing->version.is_scratch && config->mountpoint ? SCRATCH_NAME : "";
    const char *label = root_label;
    bool is_pattern = !resolve(catalog, listing, name, &label);
    if (is_pattern && !name_is_pattern(name))
        return NULL;
    if (is_pattern) {
        listing_free(listing);
        listing = listing_new(config, root);
        listing->name = listing_valid_copy(listing, name);
        listing->key = listing_join(listing, root, name);
    }
    if (!listing->fault)
        listing->settings = (listing->is_twin ? config_table_as_spelled : config_table)(
            config, listing->name, &listing->fault);
    if (listing->settings && is_pattern) {
        listing_fill_matches(listing, root_label, name);
        find_writers(catalog, listing);
    }
    bool has_files = listing->settings && !is_pattern ? fill(catalog, listing, label, wanted)
                                                      : listing->file_count > 0;
    return has_files || listing->fault ? g_steal_pointer(&listing) : NULL;
}

/* Neither folder hides a table of the other, which would change the answers of old queries. */
static TableListing *find_anywhere(Catalog *catalog, const char *name, Wanted wanted)
{
    const Config *config = catalog->config;
    TableListing *listing = find_under(catalog, config->data_dir, name, wanted);
    if (!config->scratch_dir)
        return listing;
    if (!listing && g_str_has_prefix(name, SCRATCH_NAME "/"))
        return find_under(catalog, config->scratch_dir, name + strlen(SCRATCH_NAME "/"), wanted);
    g_autoptr(TableListing) scratch =
        name_is_pattern(name) ? NULL : find_under(catalog, config->scratch_dir, name, wanted);
    if (!listing)
        return g_steal_pointer(&scratch);
    if (scratch && scratch->fault && !listing->fault)
        listing->fault = g_steal_pointer(&scratch->fault);
    if (scratch && !listing->fault)
        error_set(&listing->fault, ERROR_DATA,
                  "\"%s\" is a table both in the data folder and in scratch/\n"
                  "hint: rename the file in scratch/, or name that one as scratch.%s",
                  name, name);
    return listing;
}

static TableListing *find(Catalog *catalog, const char *name, Wanted wanted)
{
    TableListing *listing = find_anywhere(catalog, name, wanted);
    if (!listing)
        return NULL;
    if (listing->fault)
        listing->version.fingerprint = XXH3_64bits_withSeed(
            listing->fault->message, strlen(listing->fault->message), listing->version.fingerprint);
    listing->version.fingerprint |= 1;
    return listing;
}

TableListing *catalog_find(Catalog *catalog, const char *name)
{
    return find(catalog, name, WANT_FILES);
}

TableListing *catalog_find_version(Catalog *catalog, const char *name)
{
    return find(catalog, name, WANT_VERSION);
}

void listing_free(TableListing *listing)
{
    g_clear_pointer(&listing->settings, table_settings_free);
    g_clear_error(&listing->fault);
    arena_free(listing->arena);
    g_free(listing);
}

bool table_file_await(const TableFile *file, const Job *job, GError **error)
{
    enum { MIN_SLEEP_US = 250, MAX_SLEEP_US = 10000 };
    for (int64_t wait; (wait = file_version_wait_us(file->version));) {
        if (!job_continues(job, error))
            return false;
        g_usleep((gulong)CLAMP(wait, MIN_SLEEP_US, MAX_SLEEP_US));
    }
    return true;
}

bool table_file_fail_changed(const TableFile *file, GError **error)
{
    g_clear_error(error);
    return error_set(error, ERROR_SOURCE_CHANGED, "%s changed while it was being read",
                     file->source.label);
}

bool table_file_is_unchanged(const TableFile *file, GError **error)
{
    return file_version_holds(file->version, file->source.path) ||
           table_file_fail_changed(file, error);
}

bool table_file_only_grew(const TableFile *file, GError **error)
{
    struct stat status;
    if (!file->reader->resume || stat(file->source.path, &status) != 0)
        return table_file_is_unchanged(file, error);
    /* A write sets the file's times before its size, so a size that is the same shows nothing. */
    FileVersion now = file_version_of(&status);
    return (now.inode == file->version.inode && now.size >= file->version.size) ||
           table_file_fail_changed(file, error);
}

bool table_file_last_line_end(const TableFile *file, int64_t *end, GError **error)
{
    enum { SEARCHED_BYTES = 64 << 10 };
    g_autoptr(ByteSource) bytes = byte_source_open(&file->source, NULL, error);
    g_autofree char *block = g_malloc(SEARCHED_BYTES);
    int64_t size = MIN(file->version.size, SEARCHED_BYTES), begin = file->version.size - size;
    int64_t got = bytes ? byte_source_read_at(bytes, begin, block, (size_t)size, error) : -1;
    const char *line_feed = got > 0 ? memrchr(block, '\n', (size_t)got) : NULL;
    *end = line_feed ? begin + (line_feed + 1 - block) : 0;
    return got >= 0;
}

Catalog *catalog_new(const Config *config)
{
    Catalog *catalog = g_new0(Catalog, 1);
    catalog->config = config;
    catalog->writers = writer_probe_new();
    catalog->versions = version_cache_new();
    catalog->indexes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, folder_index_free);
    pthread_mutex_init(&catalog->lock, NULL);
    return catalog;
}

void catalog_free(Catalog *catalog)
{
    g_hash_table_unref(catalog->indexes);
    version_cache_free(catalog->versions);
    writer_probe_free(catalog->writers);
    pthread_mutex_destroy(&catalog->lock);
    g_free(catalog);
}

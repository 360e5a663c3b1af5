/* Shares tables between jobs. The store keeps the latest table of each source, whether or not any
 * job holds it, until the source changes or memory or disk is wanted back.
 *
 * One lock guards the tables' reference counts and the sets below. It is never held while
 * loading, freeing a table, or asking for memory. */
#include "engine/store/internal.h"

#include "engine/base/ticker.h"
#include "engine/formats/source/names.h"
#include "engine/formats/source/partition.h"
#include "engine/store/catalog/ignored.h"
#include "engine/store/catalog/watcher.h"
#include "engine/store/table/encoding.h"

#include <inttypes.h>
#include <pthread.h>
#include <unistd.h>

enum { LOAD_TRIES = 5, POLL_NANOS = 10 * 1000 * 1000, PURGE_INTERVAL_US = G_USEC_PER_SEC };
enum { ENCODINGS_DIVISOR = 8 }; /* large dictionaries may take memory.limit over this */

struct Store {
    const Config *config;
    MemManager *memory;
    Pool *pool;
    Catalog *catalog;
    Checksums *checksums;
    DiskCache *cache;
    Ticker *purger;
    _Atomic int64_t encoding_room;
    pthread_mutex_t lock;
    pthread_cond_t load_ended;
    /* All by the table's folder in the cache. */
    GHashTable *tables, *loading, *lineages;
    GQueue idle;    /* the tables that nobody holds, least recently used first */
    uint64_t clock; /* a counter, for tables' ids */
};

/* Evicts from the CPU tier the chunks that the folder's current table does not have. While a table
 * is being loaded there, all stay, since it may inherit them. */
static void evict_old_chunks(Store *store, const char *folder)
{
    uint64_t owner = table_chunk_owner(folder);
    pthread_mutex_lock(&store->lock);
    if (!g_hash_table_contains(store->loading, folder) && pool_owner_bytes(store->pool, owner)) {
        const StoredTable *current = g_hash_table_lookup(store->tables, folder);
        g_autoptr(GHashTable) kept = current ? table_chunk_ids(current) : NULL;
        pool_forget_except(store->pool, owner, kept);
    }
    pthread_mutex_unlock(&store->lock);
}

/* Frees a table, and leaves its chunks in the CPU tier. */
static void free_table(StoredTable *table)
{
    if (table->charged)
        mem_release_secondary(table->store->memory, table->memory_size);
    table_free(table);
}

static void discard(StoredTable *table)
{
    if (!table)
        return;
    evict_old_chunks(table->store, table->folder);
    free_table(table);
}

static void leave_idle(Store *store, StoredTable *table)
{
    if (g_steal_pointer(&table->idle.data))
        g_queue_unlink(&store->idle, &table->idle);
}

/* Under the lock. `table` may be NULL. */
static StoredTable *take(Store *store, StoredTable *table)
{
    if (table && table->references++ == 0)
        leave_idle(store, table);
    return table;
}

/* Stops handing out a table. Call it under the lock. Returns the table if nobody holds it, and then
 * the caller must discard it. */
static StoredTable *retire(Store *store, StoredTable *table)
{
    if (!table)
        return NULL;
    g_hash_table_remove(store->tables, table->folder);
    leave_idle(store, table);
    table->current = false;
    return table->references ? NULL : table;
}

static StoredTable *retire_least_used(Store *store)
{
    pthread_mutex_lock(&store->lock);
    StoredTable *oldest = retire(store, g_queue_peek_head(&store->idle));
    pthread_mutex_unlock(&store->lock);
    return oldest;
}

static size_t drop_tables(void *store, size_t wanted)
{
    size_t freed = 0;
    for (StoredTable *table; freed < wanted && (table = retire_least_used(store));) {
        freed += table->memory_size + encodings_size(table->encodings);
        discard(table);
    }
    return freed;
}

static bool release_folder(void *context, const char *folder)
{
    Store *store = context;
    pthread_mutex_lock(&store->lock);
    StoredTable *table = g_hash_table_lookup(store->tables, folder);
    bool idle = !g_hash_table_contains(store->loading, folder) && !(table && table->references);
    table = idle ? retire(store, table) : NULL;
    pthread_mutex_unlock(&store->lock);
    discard(table);
    return idle;
}

/* A table keeps removed segment files open, and with them their disk space, so it must go. Its
 * chunks stay for the next version, if the table still has files. */
static void close_purged(void *context, const char *folder, bool emptied)
{
    Store *store = context;
    pthread_mutex_lock(&store->lock);
    StoredTable *table = retire(store, g_hash_table_lookup(store->tables, folder));
    if (emptied)
        g_hash_table_remove(store->lineages, folder);
    pthread_mutex_unlock(&store->lock);
    if (table)
        free_table(table);
    if (emptied)
        evict_old_chunks(store, folder);
}

void store_purge(Store *store)
{
    disk_cache_purge(store->cache, NULL, close_purged, store);
}

static void purge(void *store)
{
    store_purge(store);
}

/* `just_loaded`, which may be NULL, is a folder that is known to need no purging. */
static void trim(Store *store, const char *just_loaded)
{
    if (!disk_cache_needs_trim(store->cache))
        return;
    disk_cache_purge(store->cache, just_loaded, close_purged, store);
    disk_cache_trim(store->cache, release_folder, store);
}

Store *store_new(const Config *config, MemManager *memory, Pool *cpu_tier, GError **error)
{
    DiskCache *cache = disk_cache_new(config, error);
    if (!cache)
        return NULL;
    Store *store = g_new(Store, 1);
    *store = (Store){.config = config,
                     .memory = memory,
                     .pool = cpu_tier,
                     .catalog = catalog_new(config),
                     .checksums = checksums_new(),
                     .cache = cache,
                     .encoding_room = (int64_t)(config->memory_limit / ENCODINGS_DIVISOR),
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .load_ended = PTHREAD_COND_INITIALIZER,
                     .tables = g_hash_table_new(g_str_hash, g_str_equal),
                     .loading = g_hash_table_new(g_str_hash, g_str_equal),
                     .lineages = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                                       (GDestroyNotify)lineage_free)};
    mem_add_cache(memory, drop_tables, store);
    store->purger = ticker_start(purge, store, PURGE_INTERVAL_US);
    return store;
}

void store_free(Store *store)
{
    ticker_stop(store->purger);
    if (store->config->mountpoint)
        purge(store);
    mem_remove_cache(store->memory, store);
    drop_tables(store, SIZE_MAX);
    g_hash_table_unref(store->tables);
    g_hash_table_unref(store->loading);
    g_hash_table_unref(store->lineages);
    disk_cache_free(store->cache);
    checksums_free(store->checksums);
    catalog_free(store->catalog);
    g_free(store);
}

Checksums *store_checksums(Store *store)
{
    return store->checksums;
}

TierStats store_disk_stats(Store *store)
{
    return disk_cache_stats(store->cache);
}

GPtrArray *store_table_names(Store *store)
{
    return catalog_names(store->catalog);
}

void store_write_ignored(Store *store, GString *out)
{
    ignored_write(store->catalog, store->config, out);
}

char *store_explain_absence(Store *store, const char *name)
{
    return ignored_explain(store->config, name);
}

TableVersion store_table_version(Store *store, const char *name)
{
    g_autoptr(TableListing) listing = catalog_find_version(store->catalog, name);
    return listing ? listing->version : (TableVersion){0};
}

void store_watch(Store *store, const char *name, Watcher *watcher)
{
    g_autoptr(TableListing) listing = catalog_find(store->catalog, name);
    if (listing)
        watcher_add_table(watcher, listing);
}

TableListing *store_listing(Store *store, const char *name, GError **error)
{
    g_autoptr(TableListing) listing = catalog_find(store->catalog, name);
    if (listing && !listing->fault)
        return g_steal_pointer(&listing);
    if (listing)
        g_propagate_error(error, g_steal_pointer(&listing->fault));
    else
        error_set(error, ERROR_DATA, "there is no table \"%s\"", name);
    return NULL;
}

bool table_file_read_header(const TableFile *file, GPtrArray *names, GError **error)
{
    g_autoptr(ByteSource) bytes = byte_source_open(&file->source, NULL, error);
    OpenFile *opened = bytes ? file->reader->open(&file->source, bytes, names, error) : NULL;
    if (opened)
        file->reader->close(opened);
    partition_add_names(&file->source, names);
    return opened;
}

/* Under the lock: the table that is loaded from the listing's files, or NULL. */
static StoredTable *find_loaded(Store *store, const TableListing *listing, const char *folder)
{
    StoredTable *table = g_hash_table_lookup(store->tables, folder);
    return table && !table->broken &&
                   table->table.version.fingerprint == listing->version.fingerprint
               ? table
               : NULL;
}

/* NULL unless the table is loaded. It then has the keys of every row, and not only the first. */
static GPtrArray *loaded_column_names(Store *store, const TableListing *listing)
{
    g_autofree char *folder = disk_cache_folder(store->cache, listing->key);
    pthread_mutex_lock(&store->lock);
    const StoredTable *table = find_loaded(store, listing, folder);
    GPtrArray *names = table ? g_ptr_array_new_with_free_func(g_free) : NULL;
    for (int column = 0; table && column < table->table.column_count; column++) {
        if (!table->columns[column].is_file_name)
            g_ptr_array_add(names, g_strdup(table->columns[column].name));
    }
    pthread_mutex_unlock(&store->lock);
    return names;
}

GPtrArray *store_table_header(Store *store, const char *name, GError **error)
{
    g_autoptr(TableListing) listing = store_listing(store, name, error);
    if (!listing)
        return NULL;
    GPtrArray *loaded = loaded_column_names(store, listing);
    if (loaded)
        return loaded;
    g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) spellings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (int file = 0; file < listing->file_count && all->len <= TABLE_MAX_COLUMNS; file++) {
        g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
        if (!table_file_read_header(&listing->files[file], names, error))
            return NULL;
        g_autoptr(GHashTable) twins = names_find_twins(names);
        for (guint column = 0; column < names->len; column++) {
            const char *written = names->pdata[column];
            bool is_new = g_hash_table_add(seen, name_fold(written));
            if (g_hash_table_add(spellings, g_strdup(written)) &&
                (is_new || g_hash_table_contains(twins, written)))
                g_ptr_array_add(all, g_strdup(written));
        }
    }
    return g_steal_pointer(&all);
}

uint64_t store_table_stats(Store *store, const char *name, GString *out)
{
    g_autoptr(TableListing) listing = store_listing(store, name, NULL);
    g_autofree char *folder = listing ? disk_cache_folder(store->cache, listing->key) : NULL;
    pthread_mutex_lock(&store->lock);
    const StoredTable *table = listing ? find_loaded(store, listing, folder) : NULL;
    uint64_t owner = table ? table->chunk_owner : 0;
    g_string_append_printf(out, "loaded %s\n", table ? "yes" : "no");
    if (table)
        g_string_append_printf(out,
                               "rows %" PRId64
                               "\nsegments %d\nfragments %d\n%stier.disk.used_bytes %" PRId64 "\n",
                               table->table.row_count, table->segment_count,
                               table->table.fragment_count, table->properties, table->disk_size);
    pthread_mutex_unlock(&store->lock);
    if (owner)
        g_string_append_printf(out, "tier.cpu.used_bytes %" PRIu64 "\n",
                               pool_owner_bytes(store->pool, owner));
    return owner;
}

/* Takes a reference to the loaded table. If there is none, waits for any load of it, and otherwise
 * makes it the caller's turn to load. */
static bool take_or_claim(Store *store, const Loader *loader, StoredTable **table, GError **error)
{
    StoredTable *stale = NULL;
    bool continues = true;
    pthread_mutex_lock(&store->lock);
    while (!(*table = find_loaded(store, loader->listing, loader->folder)) &&
           g_hash_table_contains(store->loading, loader->folder) &&
           (continues = job_continues(loader->job, error))) {
        struct timespec until;
        clock_gettime(CLOCK_MONOTONIC, &until);
        until.tv_sec += (until.tv_nsec + POLL_NANOS) / 1000000000;
        until.tv_nsec = (until.tv_nsec + POLL_NANOS) % 1000000000;
        pthread_cond_clockwait(&store->load_ended, &store->lock, CLOCK_MONOTONIC, &until);
        job_charge_wait(loader->job, POLL_NANOS / 1000);
    }
    if (*table) {
        take(store, *table);
    } else if (continues) {
        g_hash_table_add(store->loading, (char *)loader->folder);
        stale = retire(store, g_hash_table_lookup(store->tables, loader->folder));
    }
    pthread_mutex_unlock(&store->lock);
    discard(stale);
    return continues;
}

Loader store_loader(Store *store, const TableListing *listing, const char *key, Job *job)
{
    const char *folder = arena_own(listing->arena, disk_cache_folder(store->cache, key), g_free);
    return (Loader){store->config, store->cache, listing, folder, .job = job};
}

/* Under the lock. */
static Lineage *lineage_of(Store *store, const char *folder)
{
    if (!g_hash_table_contains(store->lineages, folder))
        g_hash_table_insert(store->lineages, g_strdup(folder), lineage_new());
    return g_hash_table_lookup(store->lineages, folder);
}

StoredTable *store_obtain(Store *store, Loader *loader, const Table *agreed, GError **error)
{
    StoredTable *table;
    if (!take_or_claim(store, loader, &table, error) || table)
        return table;

    int turn = disk_cache_take_turn(loader->folder, loader->job);
    table = table_assemble(loader, store->pool, agreed, error);
    if (turn >= 0)
        close(turn);
    if (table)
        table->charged = mem_request_secondary(store->memory, table->memory_size);
    if (table && table->charged)
        table_allow_encodings(table, store->memory, &store->encoding_room);
    pthread_mutex_lock(&store->lock);
    if (table) {
        table->table.id = ++store->clock;
        table_continue_lineage(table, lineage_of(store, loader->folder));
        table->store = store;
        table->references = 1;
        table->current = true;
        g_hash_table_insert(store->tables, (char *)table->folder, table);
    }
    g_hash_table_remove(store->loading, loader->folder);
    pthread_cond_broadcast(&store->load_ended);
    pthread_mutex_unlock(&store->lock);
    if (table)
        evict_old_chunks(store, loader->folder);
    else if (error && error_is(*error, ERROR_IO))
        disk_cache_note_failure(store->cache);
    trim(store, loader->folder);
    return table;
}

/* Bad data in a file that changed meanwhile may be a torn read, so it is worth a second try. If it
 * is met again, it is reported, or a growing file could never tell what is wrong with it. */
static StoredTable *open_once(Store *store, const char *name, ColumnDemand demand, Job *job,
                              bool is_first_try, GError **error)
{
    g_autoptr(TableListing) listing = store_listing(store, name, error);
    if (!listing)
        return NULL;
    Loader loader = store_loader_for(store, listing, demand, job);
    StoredTable *table = store_obtain(store, &loader, NULL, error);
    for (int file = 0; is_first_try && file < listing->file_count && error_is(*error, ERROR_DATA);
         file++)
        table_file_is_unchanged(&listing->files[file], error);
    return table;
}

const Table *store_open_if_loaded(Store *store, const char *name, TableVersion *version)
{
    g_autoptr(TableListing) listing = catalog_find_version(store->catalog, name);
    *version = listing ? listing->version : (TableVersion){0};
    if (!listing || listing->fault)
        return NULL;
    g_autofree char *folder = disk_cache_folder(store->cache, listing->key);
    pthread_mutex_lock(&store->lock);
    StoredTable *table = take(store, find_loaded(store, listing, folder));
    pthread_mutex_unlock(&store->lock);
    if (!table)
        return NULL;
    table->was_reopened = true;
    return &table->table;
}

const Table *store_open(Store *store, const char *name, Job *job, GError **error)
{
    const Table *loaded = store_open_if_loaded(store, name, &(TableVersion){0});
    return loaded ? loaded : store_load(store, name, (ColumnDemand){0}, job, error);
}

const Table *store_load(Store *store, const char *name, ColumnDemand demand, Job *job,
                        GError **error)
{
    for (int tried = 1;; tried++) {
        g_autoptr(GError) failure = NULL;
        StoredTable *table = open_once(store, name, demand, job, tried == 1, &failure);
        if (table)
            return &table->table;
        if (!error_is(failure, ERROR_SOURCE_CHANGED)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return NULL;
        }
        if (tried == LOAD_TRIES) {
            error_set(error, ERROR_DATA,
                      "%s, %d times over\nhint: wait until it is written, or query a copy",
                      failure->message, tried);
            return NULL;
        }
    }
}

const Table *table_ref(const Table *table)
{
    StoredTable *stored = (StoredTable *)table;
    pthread_mutex_lock(&stored->store->lock);
    take(stored->store, stored);
    pthread_mutex_unlock(&stored->store->lock);
    return table;
}

/* A table that secondary memory had no room for lasts only as long as it is in use. */
void table_unref(const Table *table)
{
    StoredTable *stored = (StoredTable *)table;
    Store *store = stored->store;
    pthread_mutex_lock(&store->lock);
    bool idle = --stored->references == 0;
    if (idle && stored->current && (!stored->charged || stored->broken))
        retire(store, stored);
    bool gone = idle && !stored->current;
    if (idle && !gone) {
        stored->idle.data = stored;
        g_queue_push_tail_link(&store->idle, &stored->idle);
    }
    pthread_mutex_unlock(&store->lock);
    if (gone)
        discard(stored);
    if (idle)
        trim(store, NULL);
}

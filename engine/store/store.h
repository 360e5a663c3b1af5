/* The store: the files of DATA_DIR as typed tables. Its layers, from the bottom:
 *
 *   catalog/   which files make which table, and whether they have changed
 *   segment/   a file's rows as columns in the disk tier, built by the file's reader
 *   table/     one version of a table: a list of segments, read in chunks
 *
 * Table names match in any letter case, and by exact spelling where several do. Every function is
 * safe from any thread. */
#pragma once

#include "config/config.h"
#include "engine/store/table/table.h"

typedef struct Store Store;
typedef struct Watcher Watcher; /* see catalog/watcher.h */

/* Keeps its cache in storage_dir/cache, which other processes may be using too. */
Store *store_new(const Config *config, MemManager *memory, Pool *cpu_tier, GError **error);
void store_free(Store *store);
/* Removes what was cached of files that are gone. A timer does the same every second. */
void store_purge(Store *store);
TierStats store_disk_stats(Store *store);

/* These load nothing and never wait for a load. */

/* The sorted names of the tables at the top of DATA_DIR. */
GPtrArray *store_table_names(Store *store);
/* Appends a line for each file of DATA_DIR that is in no table, with the reason. */
void store_write_ignored(Store *store, GString *out);
/* If `name` is that of a file which is no table, the reason, for g_free; else NULL. */
char *store_explain_absence(Store *store, const char *name);

TableVersion store_table_version(Store *store, const char *name);
/* The names of the columns in `*`, from the top of the files alone. */
GPtrArray *store_table_header(Store *store, const char *name, GError **error);
/* Appends `key value` lines: whether the table is loaded and, if so, its size and how its files
 * were read. Returns the PoolKey.owner of its chunks, or 0 if it is not loaded. */
uint64_t store_table_stats(Store *store, const char *name, GString *out);

/* Has the watcher give notice of changes to the table, if there is one of that name. */
void store_watch(Store *store, const char *name, Watcher *watcher);

/* The table as its sources now stand, from memory, the disk tier or the files, on all of the job's
 * workers. Jobs that want the same table share one load. */
const Table *store_open(Store *store, const char *name, Job *job, GError **error);

/* Is asked only if a narrow table would pay: see narrow.c. It returns a set for names_have_column
 * that has every column that the caller will read, or NULL if that may be any. */
typedef struct {
    GHashTable *(*find)(void *context);
    void *context;
} ColumnDemand;

/* The two halves of store_open. The first loads nothing, and gives NULL unless the table is in
 * memory. In the table from the second, the columns that are not demanded may be all NULL, or
 * absent. */
const Table *store_open_if_loaded(Store *store, const char *name, TableVersion *version);
const Table *store_load(Store *store, const char *name, ColumnDemand demand, Job *job,
                        GError **error);
/* For a caller that already has a reference. */
const Table *table_ref(const Table *table);
void table_unref(const Table *table);

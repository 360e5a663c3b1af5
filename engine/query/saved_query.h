/* Finds and reads the saved queries that SQL names as tables. Safe from any thread. */
#pragma once

#include "config/config.h"

#include <stdint.h>

#define SAVED_QUERY_SUFFIX ".sql"

/* Where NAME.sql files lie. Either folder may be missing, as in the middle of a `git checkout`. */
typedef struct {
    const Config *config;
    char *saved;   /* queries.dir, or else a folder in storage.dir; it is searched first */
    char *bundled; /* DATA_DIR/queries, which is never written; NULL if the data is one file */
} QueryFolders;

QueryFolders query_folders_new(const Config *config);
void query_folders_clear(QueryFolders *folders);
/* The file of the query `name`, for g_free. If there is none, the path where it would be saved. */
char *query_folders_path(const QueryFolders *folders, const char *name);
/* Appends the name of each query, once, to `names`, which then owns them. */
bool query_folders_list(const QueryFolders *folders, GPtrArray *names, GError **error);
/* Quicker, but it may give a name twice. NULL if a folder cannot be read. */
GPtrArray *query_folders_scan(const QueryFolders *folders);

/* All zeroes if there is none. */
typedef struct {
    char *name, *text;
    size_t length;
    uint64_t hash; /* of the text */
    int64_t mtime_ns;
} SavedQuery;

/* Reads the query with exactly this name, or else the only one whose name differs just in case. */
bool saved_query_read(const QueryFolders *folders, const char *name, SavedQuery *saved,
                      GError **error);
/* Tries only the exact name, so no folder is listed. */
bool saved_query_read_exact(const QueryFolders *folders, const char *name, SavedQuery *saved,
                            GError **error);
/* Reads NAME.sql in any folder. */
bool saved_query_read_in(const char *folder, const char *name, SavedQuery *saved, GError **error);
void saved_query_clear(SavedQuery *saved);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SavedQuery, saved_query_clear)

/* In any letter case. A file's name need not be UTF-8. */
bool saved_query_names_match(const char *a, const char *b);

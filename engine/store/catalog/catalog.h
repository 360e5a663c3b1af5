/* The catalog says which files make which table. Of a file's content, it parses only the list of
 * members of a zip archive. Safe from any thread.
 *
 *   catalog.c     resolves a name to a file, a folder or a member, with directory.c
 *   listing.c     lists the files of that table
 *   pattern.c     expands a name with wildcards
 *   writers.c     finds out which of them are still being written
 *   ignored.c     says why a file is in no table */
#pragma once

#include "engine/formats/reader/reader.h"
#include "engine/store/catalog/version.h"
#include "mem/arena.h"

enum { TABLE_MAX_FILES = 100000 };

typedef struct {
    SourceFile source;
    const Reader *reader;
    const char *name; /* in its folder, as UTF-8 */
    FileVersion version;
    /* A worker of a cluster may have only a range of the file; see pieces.h. An `end` of 0 is the
     * file's own. `candidates` then has the whole file's Candidate for each column of the table. */
    ByteRange range;
    const uint8_t *candidates;
} TableFile;

/* These two bracket any reading of a file whose result is kept. The first waits until a further
 * change would show in the file's version. If there has been a change, the second fails, and
 * replaces any `error` with ERROR_SOURCE_CHANGED. */
bool table_file_await(const TableFile *file, const Job *job, GError **error);
bool table_file_is_unchanged(const TableFile *file, GError **error);
/* The same, but it allows any change that could be an append. Only a checksum can show that the
 * bytes that were listed are still the same. */
bool table_file_only_grew(const TableFile *file, GError **error);
/* Sets `*end` to the place after the last line feed in the listed bytes; 0 if none is near. */
bool table_file_last_line_end(const TableFile *file, int64_t *end, GError **error);
/* Replaces any `error` with ERROR_SOURCE_CHANGED, and returns false. */
bool table_file_fail_changed(const TableFile *file, GError **error);

/* A file of a known format that is in a table's folder, but no part of the table. */
typedef struct {
    const char *label, *why;
} LeftOutFile;

/* A table's sources at one moment. */
typedef struct {
    const char *name;   /* as DATA_DIR spells it */
    const char *path;   /* of the file or the folder; empty if the files lie in many folders */
    const char *member; /* what the name has after the file's, as in "book/sheet"; or NULL */
    const char *key;    /* the path and the member: one table's, and no other's */
    bool is_folder;     /* or an archive of several files */
    bool is_twin;       /* another table's name differs only in letter case */
    TableFile *files;   /* in the order of their names, numbers by value */
    int file_count;
    const char *subfolder;        /* a subfolder with tables of its own, for a note; or NULL */
    ARRAY(const char *) searched; /* the folders in which the name was looked for */
    ARRAY(LeftOutFile) left_out;
    const char *other_data; /* the first of those that is a data file, for a note; or NULL */
    TableSettings *settings;
    TableVersion version;
    GError *fault; /* why it cannot be read; then only `version` is of use */
    const Config *config;
    Arena *arena;
    bool is_file;           /* private: `path` was a file when the name was resolved */
    ARRAY(TableFile) found; /* private: holds `files` */
} TableListing;

typedef struct Catalog Catalog;

Catalog *catalog_new(const Config *config);
void catalog_free(Catalog *catalog);

GPtrArray *catalog_names(Catalog *catalog);
/* NULL if there is no such table. `name` may be a file pattern. It is looked for in DATA_DIR and in
 * the scratch folder, which "scratch/" before it selects. */
TableListing *catalog_find(Catalog *catalog, const char *name);
/* The same, but the files may be left out, since listing many is slow. Use its key and version. */
TableListing *catalog_find_version(Catalog *catalog, const char *name);
void listing_free(TableListing *listing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TableListing, listing_free)

/* Lists one folder: which of its entries are tables, and under what names. A folder that is gone
 * counts as empty; any other failure is an error. */
#pragma once

#include "engine/formats/readers.h"

#include <sys/stat.h>

/* These four return what they found, even if they also set an error. */

/* The names that may be tables, sorted, with numbers by value. */
GPtrArray *directory_list(const char *path, GError **error);
/* The same, but every name. */
GPtrArray *directory_list_all(const char *path, GError **error);
/* As directory_list, but if the data is one file, its folder holds nothing else. */
GPtrArray *directory_list_visible(const Config *config, const char *path, GError **error);
/* Maps a folded table name to the visible entries that it may mean. A file's whole name is a key
 * too. */
GHashTable *directory_index(const Config *config, const char *path, GError **error);

typedef enum {
    PATH_OTHER,
    PATH_FILE,
    PATH_FOLDER,
    PATH_BROKEN,  /* a table's name that leads nowhere; with errno */
    PATH_UNKNOWN, /* another name that cannot be examined; with errno */
} PathKind;

PathKind path_examine(const Config *config, const char *path, struct stat *status);

/* A name that no query can reach. */
bool directory_is_hidden(const char *name);
/* A file that tools and people leave beside data, such as _metadata.json or README.txt. It is a
 * table only by its full name. */
bool directory_is_marker(const char *name);
#define DIRECTORY_MARKER_REASON "its name marks it as a note about the data"

enum { PARTITION_MAX_LEVELS = 8 }; /* of key=value folders within each other */

/* The first precedence among the files of a folder. It is PRECEDENCE_CSV only for files that lie
 * directly in it, and not in its key=value folders. */
Precedence directory_precedence(const char *path, GError **error);

/* An entry's claim to a bare name. Of several claims to one name, the lowest rank wins. */
typedef struct {
    char *name; /* valid UTF-8 */
    int rank;   /* a Precedence, and then the same again for rotated files */
} NameClaim;

/* False if the entry is not a table. Also false, with an error, if it cannot be examined. */
bool directory_claim(const Config *config, const char *folder, const char *entry, NameClaim *claim,
                     GError **error);
/* The same, for an entry that is known to be a file. */
bool directory_claim_file(const char *entry, NameClaim *claim);
void name_claim_clear(NameClaim *claim);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(NameClaim, name_claim_clear)

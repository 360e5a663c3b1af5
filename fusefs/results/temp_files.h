/* Temporary files, for results and for queries that are still being written. They lie in the
 * storage folder, which other daemons may be using too. Safe from any thread. */
#pragma once

#include "config/error.h"

typedef struct TempFiles TempFiles;

/* Removes what a crash left behind. */
TempFiles *temp_files_new(const char *storage_dir, GError **error);
void temp_files_free(TempFiles *temp_files);

/* An empty file with no name, open to read and write; or -1, with errno. */
int temp_files_create(TempFiles *temp_files);
/* The same, with a name, and `mode` less the umask. The caller renames or unlinks `*path`. */
int temp_files_create_named(TempFiles *temp_files, int mode, char **path);
/* Closes a file, in the background if it has no name: its last close then frees its blocks, which
 * takes a tenth of a second for a large result and waits for the disk even for a small one. */
void temp_files_discard(TempFiles *temp_files, int fd);
/* Waits until the files that have been discarded are closed. False if they were already. */
bool temp_files_drain(TempFiles *temp_files);

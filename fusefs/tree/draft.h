/* The new text of a file in queries/, until it is saved. It lies in a temporary file, which is then
 * renamed.
 *
 * A script writes the same SQL each time that it runs, and a rename waits for the disk. So a draft
 * stays in memory for as long as it only repeats the saved text.
 *
 * The functions that return an int give 0 or an errno. */
#pragma once

#include "fusefs/results/temp_files.h"

#include <sys/types.h>

typedef struct {
    TempFiles *temp_files;
    int mode;   /* of its file, less the umask */
    int fd;     /* -1: there is no draft */
    char *path; /* NULL while it is in memory */
} Draft;

/* `saved_fd` is the saved text, or -1. The draft starts as a copy of that if `keep_text`. */
int draft_begin(Draft *draft, int saved_fd, bool keep_text);
/* Call it before writing these bytes to draft->fd, which it may replace. */
int draft_prepare_write(Draft *draft, int saved_fd, const char *bytes, size_t size, off_t offset);
/* Call it before any other change to its length. */
int draft_move_to_disk(Draft *draft);
/* Makes the draft the file at `path`, and `*saved_fd` a descriptor of that. If it fails, the draft
 * stays as it is. */
int draft_save(Draft *draft, const char *path, int *saved_fd);
void draft_discard(Draft *draft);

#include "fusefs/tree/draft.h"

#include "config/disk.h"
#include "fusefs/tree/backing.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_IN_MEMORY = 64 << 10 };

void draft_discard(Draft *draft)
{
    if (draft->path) {
        unlink(draft->path);
        temp_files_discard(draft->temp_files, draft->fd);
    } else if (draft->fd >= 0) {
        close(draft->fd);
    }
    g_clear_pointer(&draft->path, g_free);
    draft->fd = -1;
}

/* Replaces the draft by a temporary file with the bytes of `from_fd`, if that is not -1. */
static int copy_to_disk(Draft *draft, int from_fd)
{
    Draft copy = {draft->temp_files, draft->mode, -1, NULL};
    if ((copy.fd = temp_files_create_named(draft->temp_files, draft->mode, &copy.path)) < 0)
        return errno;
    ssize_t copied = from_fd >= 0;
    for (off_t offset = 0; copied > 0;)
        copied = sendfile(copy.fd, from_fd, &offset, INT_MAX);
    int error = copied == 0 ? 0 : errno;
    draft_discard(error ? &copy : draft);
    if (!error)
        *draft = copy;
    return error;
}

int draft_begin(Draft *draft, int saved_fd, bool keep_text)
{
    if (keep_text || saved_fd < 0)
        return copy_to_disk(draft, saved_fd);
    return (draft->fd = memfd_create("draft", MFD_CLOEXEC)) >= 0 ? 0 : errno;
}

static bool set_mtime(int fd, const struct stat *like)
{
    return futimens(fd, (struct timespec[]){like->st_mtim, like->st_mtim}) == 0;
}

int draft_move_to_disk(Draft *draft)
{
    struct stat status;
    if (draft->path)
        return 0;
    int error = fstat(draft->fd, &status) == 0
                    ? copy_to_disk(draft, status.st_size ? draft->fd : -1)
                    : errno;
    if (!error)
        set_mtime(draft->fd, &status);
    return error;
}

static bool has_bytes(int fd, const char *bytes, size_t size, off_t offset)
{
    g_autofree char *found = g_malloc(size + 1);
    return pread(fd, found, size, offset) == (ssize_t)size && memcmp(found, bytes, size) == 0;
}

int draft_prepare_write(Draft *draft, int saved_fd, const char *bytes, size_t size, off_t offset)
{
    if (!draft->path && (size_t)offset + size <= MAX_IN_MEMORY &&
        has_bytes(saved_fd, bytes, size, offset))
        return 0;
    int error = draft_move_to_disk(draft);
    return error || disk_make_room(draft->fd, (uint64_t)offset, size, draft->path, NULL) ? error
                                                                                         : ENOSPC;
}

/* If `saved_fd` is still the file that `named` describes, and has the draft's text, gives it the
 * draft's mtime. */
static bool touch_if_same(const Draft *draft, int saved_fd, const struct stat *named)
{
    struct stat own, saved;
    if (draft->path || fstat(draft->fd, &own) != 0 || fstat(saved_fd, &saved) != 0 ||
        saved.st_dev != named->st_dev || saved.st_ino != named->st_ino ||
        saved.st_size != own.st_size)
        return false;
    size_t size = (size_t)own.st_size;
    g_autofree char *text = g_malloc(size + 1);
    return pread(draft->fd, text, size, 0) == own.st_size && has_bytes(saved_fd, text, size, 0) &&
           set_mtime(saved_fd, &own);
}

/* As after an ordinary write, the file keeps its mode, and a symbolic link to it stays one. */
int draft_save(Draft *draft, const char *path, int *saved_fd)
{
    struct stat replaced;
    bool exists = stat(path, &replaced) == 0;
    if (exists && touch_if_same(draft, *saved_fd, &replaced)) {
        draft_discard(draft);
        return 0;
    }
    int error = draft_move_to_disk(draft);
    if (error)
        return error;
    if (exists)
        fchmod(draft->fd, replaced.st_mode & ALLPERMS);
    g_autofree char *target = realpath(path, NULL);
    if ((error = backing_move(draft->path, target ? target : path)))
        return error;
    temp_files_discard(draft->temp_files, *saved_fd);
    *saved_fd = draft->fd;
    draft->fd = -1;
    g_clear_pointer(&draft->path, g_free);
    return 0;
}

/* Creates temporary files, and closes them on a background thread. A named file is locked while it
 * is open, so one that can be locked was left by a process that died. */
#include "fusefs/results/temp_files.h"

#include "config/temp_file.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

struct TempFiles {
    char *folder;
    int discarded[2]; /* a pipe of descriptors */
    pthread_t closer;
    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t closed_one;
    uint64_t discard_count, close_count;
};

static void remove_orphans(const char *folder)
{
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        int fd = open(path, O_RDWR | O_CLOEXEC);
        if (fd < 0)
            continue;
        if (flock(fd, LOCK_EX | LOCK_NB) == 0)
            unlink(path);
        close(fd);
    }
}

static void close_and_count(TempFiles *temp_files, int fd)
{
    close(fd);
    pthread_mutex_lock(&temp_files->lock);
    temp_files->close_count++;
    pthread_cond_broadcast(&temp_files->closed_one);
    pthread_mutex_unlock(&temp_files->lock);
}

static void *close_discarded(void *context)
{
    TempFiles *temp_files = context;
    for (int fd; read(temp_files->discarded[0], &fd, sizeof fd) == sizeof fd;)
        close_and_count(temp_files, fd);
    return NULL;
}

TempFiles *temp_files_new(const char *storage_dir, GError **error)
{
    g_autofree char *folder = g_build_filename(storage_dir, "unfinished", NULL);
    g_autofree TempFiles *temp_files = g_new(TempFiles, 1);
    *temp_files =
        (TempFiles){.lock = PTHREAD_MUTEX_INITIALIZER, .closed_one = PTHREAD_COND_INITIALIZER};
    if (g_mkdir_with_parents(folder, 0700) != 0 || pipe2(temp_files->discarded, O_CLOEXEC) != 0) {
        error_from_errno(error, "prepare", folder);
        return NULL;
    }
    if ((errno = pthread_create(&temp_files->closer, NULL, close_discarded, temp_files))) {
        error_from_errno(error, "start", "a thread");
        close(temp_files->discarded[0]);
        close(temp_files->discarded[1]);
        return NULL;
    }
    remove_orphans(folder);
    temp_files->folder = g_steal_pointer(&folder);
    return g_steal_pointer(&temp_files);
}

void temp_files_free(TempFiles *temp_files)
{
    close(temp_files->discarded[1]);
    pthread_join(temp_files->closer, NULL);
    close(temp_files->discarded[0]);
    g_free(temp_files->folder);
    g_free(temp_files);
}

int temp_files_create(TempFiles *temp_files)
{
    return temp_file_open(temp_files->folder);
}

int temp_files_create_named(TempFiles *temp_files, int mode, char **path)
{
    g_autofree char *name = g_build_filename(temp_files->folder, "XXXXXX", NULL);
    int fd = g_mkstemp_full(name, O_RDWR | O_CLOEXEC, mode);
    if (fd >= 0) {
        flock(fd, LOCK_EX);
        *path = g_steal_pointer(&name);
    }
    return fd;
}

void temp_files_discard(TempFiles *temp_files, int fd)
{
    struct stat status;
    if (fd < 0)
        return;
    if (fstat(fd, &status) == 0 && status.st_nlink > 0) {
        close(fd);
        return;
    }
    pthread_mutex_lock(&temp_files->lock);
    temp_files->discard_count++;
    pthread_mutex_unlock(&temp_files->lock);
    if (write(temp_files->discarded[1], &fd, sizeof fd) != sizeof fd)
        close_and_count(temp_files, fd);
}

bool temp_files_drain(TempFiles *temp_files)
{
    pthread_mutex_lock(&temp_files->lock);
    uint64_t goal = temp_files->discard_count;
    bool behind = temp_files->close_count < goal;
    while (temp_files->close_count < goal)
        pthread_cond_wait(&temp_files->closed_one, &temp_files->lock);
    pthread_mutex_unlock(&temp_files->lock);
    return behind;
}

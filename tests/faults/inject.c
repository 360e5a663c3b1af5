/* Linked into a copy of the program, in front of each call that can fail: the Makefile passes the
 * name of every FALLIBLE below to the linker's --wrap. The calls are counted, and some of them
 * fail, as the file named by QUERYFS_FAULTS says. sweep.py maps the same file.
 *
 * GLib's small containers are not here, since they abort when there is no memory. */
#include "mem/manager.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/uio.h>
#include <unistd.h>
#include <zstd.h>

typedef struct {
    _Atomic int64_t calls;
    _Atomic int64_t first, last; /* of the calls that fail, from 1 */
    _Atomic int64_t fatal; /* the first does not fail, but ends the process as kill -9 would */
    char name[40];         /* of the first */
} Faults;

/* No real call gives this one here, so a message that holds it has named the true cause. */
enum { INJECTED = EREMOTEIO };

static Faults *faults; /* NULL while it is being mapped */

__attribute__((constructor)) static void map_faults(void)
{
    int fd = open(g_getenv("QUERYFS_FAULTS"), O_RDWR);
    void *mapped = mmap(NULL, sizeof *faults, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapped == MAP_FAILED)
        g_error("QUERYFS_FAULTS must name a file");
    close(fd);
    faults = mapped;
}

static bool fails(const char *name)
{
    int64_t call = faults ? ++faults->calls : 0;
    if (!call || call < faults->first || call > faults->last)
        return false;
    if (call == faults->first)
        g_strlcpy(faults->name, name, sizeof faults->name);
    if (faults->fatal)
        kill(getpid(), SIGKILL);
    errno = INJECTED;
    return true;
}

static void *refuse(GError **error, ErrorKind kind)
{
    error_set(error, kind, "%s", g_strerror(INJECTED));
    return NULL;
}

#define FALLIBLE(name, type, failure, parameters, arguments)                                       \
    type real_##name parameters __asm__("__real_" #name);                                          \
    type wrap_##name parameters __asm__("__wrap_" #name);                                          \
    type wrap_##name parameters                                                                    \
    {                                                                                              \
        return fails(#name) ? (failure) : real_##name arguments;                                   \
    }

/* clang-format off */
FALLIBLE(mem_alloc, void *, refuse(e, ERROR_MEMORY), (MemAccount *a, MemClass k, size_t n, GError **e), (a, k, n, e))
FALLIBLE(mem_request_primary, size_t, 0, (MemAccount *a, size_t n), (a, n))
FALLIBLE(mem_request_secondary, bool, false, (MemManager *m, size_t n), (m, n))
FALLIBLE(mem_request_secondary_share, bool, false, (MemManager *m, size_t n, const void *c, size_t h), (m, n, c, h))
FALLIBLE(mmap, void *, MAP_FAILED, (void *at, size_t n, int p, int f, int fd, off_t o), (at, n, p, f, fd, o))
FALLIBLE(posix_memalign, int, ENOMEM, (void **p, size_t a, size_t n), (p, a, n))
FALLIBLE(g_try_malloc0, void *, NULL, (size_t n), (n))
FALLIBLE(ZSTD_createDStream, ZSTD_DStream *, NULL, (void), ())
FALLIBLE(iconv_open, iconv_t, (iconv_t)-1, (const char *to, const char *from), (to, from))
FALLIBLE(pthread_create, int, INJECTED, (pthread_t *t, const pthread_attr_t *a, void *(*f)(void *), void *c), (t, a, f, c))

FALLIBLE(open, int, -1, (const char *p, int f, mode_t m), (p, f, m))
FALLIBLE(openat, int, -1, (int at, const char *p, int f, mode_t m), (at, p, f, m))
FALLIBLE(mkostemp, int, -1, (char *p, int f), (p, f))
FALLIBLE(g_mkstemp_full, int, -1, (char *p, int f, int m), (p, f, m))
FALLIBLE(pipe2, int, -1, (int *ends, int f), (ends, f))
FALLIBLE(read, ssize_t, isfdtype(fd, S_IFIFO) ? real_read(fd, b, n) : -1, (int fd, void *b, size_t n), (fd, b, n))
FALLIBLE(pread, ssize_t, -1, (int fd, void *b, size_t n, off_t o), (fd, b, n, o))
FALLIBLE(preadv, ssize_t, -1, (int fd, const struct iovec *v, int n, off_t o), (fd, v, n, o))
FALLIBLE(write, ssize_t, -1, (int fd, const void *b, size_t n), (fd, b, n))
FALLIBLE(pwrite, ssize_t, -1, (int fd, const void *b, size_t n, off_t o), (fd, b, n, o))
FALLIBLE(pwritev, ssize_t, -1, (int fd, const struct iovec *v, int n, off_t o), (fd, v, n, o))
FALLIBLE(sendfile, ssize_t, -1, (int to, int from, off_t *o, size_t n), (to, from, o, n))
FALLIBLE(lseek, off_t, -1, (int fd, off_t o, int w), (fd, o, w))
FALLIBLE(ftruncate, int, -1, (int fd, off_t n), (fd, n))
FALLIBLE(fsync, int, -1, (int fd), (fd))
FALLIBLE(flock, int, -1, (int fd, int how), (fd, how))
FALLIBLE(fdopen, FILE *, NULL, (int fd, const char *m), (fd, m))
FALLIBLE(fread, size_t, 0, (void *b, size_t s, size_t n, FILE *f), (b, s, n, f))
FALLIBLE(fwrite, size_t, 0, (const void *b, size_t s, size_t n, FILE *f), (b, s, n, f))
FALLIBLE(fseek, int, -1, (FILE *f, long o, int w), (f, o, w))
FALLIBLE(g_file_get_contents, gboolean, refuse(e, ERROR_IO) != NULL, (const char *p, char **t, size_t *n, GError **e), (p, t, n, e))

FALLIBLE(stat, int, -1, (const char *p, struct stat *s), (p, s))
FALLIBLE(lstat, int, -1, (const char *p, struct stat *s), (p, s))
FALLIBLE(fstat, int, -1, (int fd, struct stat *s), (fd, s))
FALLIBLE(fstatat, int, -1, (int at, const char *p, struct stat *s, int f), (at, p, s, f))
FALLIBLE(statvfs, int, -1, (const char *p, struct statvfs *s), (p, s))
FALLIBLE(access, int, -1, (const char *p, int m), (p, m))
FALLIBLE(opendir, DIR *, NULL, (const char *p), (p))
FALLIBLE(readdir, struct dirent *, NULL, (DIR *d), (d))
FALLIBLE(g_dir_open, GDir *, refuse(e, ERROR_IO), (const char *p, guint f, GError **e), (p, f, e))
FALLIBLE(g_mkdir_with_parents, int, -1, (const char *p, int m), (p, m))
FALLIBLE(rename, int, -1, (const char *from, const char *to), (from, to))
FALLIBLE(renameat, int, -1, (int a, const char *from, int b, const char *to), (a, from, b, to))
FALLIBLE(symlink, int, -1, (const char *to, const char *p), (to, p))
FALLIBLE(unlink, int, -1, (const char *p), (p))
FALLIBLE(unlinkat, int, -1, (int at, const char *p, int f), (at, p, f))
/* clang-format on */

/* Keeps the disk tier's files. Its size is counted from the folders themselves, since other
 * processes write there too. */
#include "engine/store/segment/disk_cache.h"

#include "config/scratch.h"
#include "engine/formats/source/partition.h"
#include "engine/store/catalog/directory.h"
#include "engine/store/catalog/mount_guard.h"
#include "engine/store/catalog/version.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <xxhash.h>

#define SOURCE_LINK "source"
#define TEMPORARY_PREFIX "tmp-"

/* Counting takes a stat of every entry, so a large tier is not counted after each small load. */
enum { ENTRIES_COUNTED_PER_LOAD = 64 };
enum { UNLOCKED_GRACE_SECONDS = 2, KEY_DIGITS = 16, FREE_DISK_PERCENT = 50 };

struct DiskCache {
    const Config *config;
    char *path;
    pthread_mutex_t counting;
    atomic_bool counted, written;
    _Atomic uint64_t used, capacity, hits, misses, evictions;
    _Atomic uint64_t bytes_since_trim;
    _Atomic uint64_t uncounted_bytes; /* written before that, but since the folders were counted */
    atomic_int entries;               /* files and folders, when they were counted */
    atomic_int trims_put_off;
    atomic_int descriptors;
};

typedef struct {
    char *path;
    uint64_t size;
    struct timespec used;
} CacheFolder;

DiskCache *disk_cache_new(const Config *config, GError **error)
{
    g_autofree char *path = g_build_filename(config->storage_dir, "cache", NULL);
    if (g_mkdir_with_parents(path, 0700) != 0) {
        error_from_errno(error, "make", path);
        return NULL;
    }
    DiskCache *cache = g_new0(DiskCache, 1);
    cache->path = g_steal_pointer(&path);
    cache->config = config;
    pthread_mutex_init(&cache->counting, NULL);
    struct rlimit files;
    cache->descriptors = getrlimit(RLIMIT_NOFILE, &files) ? 0 : (int)MIN(files.rlim_cur / 4, 16384);
    return cache;
}

void disk_cache_free(DiskCache *cache)
{
    pthread_mutex_destroy(&cache->counting);
    g_free(cache->path);
    g_free(cache);
}

bool disk_cache_claim_descriptor(DiskCache *cache)
{
    if (atomic_fetch_sub(&cache->descriptors, 1) > 0)
        return true;
    disk_cache_return_descriptor(cache);
    return false;
}

void disk_cache_return_descriptor(DiskCache *cache)
{
    cache->descriptors++;
}

void disk_cache_count_hits(DiskCache *cache, uint64_t hits)
{
    cache->hits += hits;
}

void disk_cache_count_miss(DiskCache *cache)
{
    cache->misses++;
}

static uint32_t hash_file_path(const char *path)
{
    return (uint32_t)XXH3_64bits(path, strlen(path));
}

char *disk_cache_segment_path(const char *folder, const char *source_path, uint64_t key)
{
    return g_strdup_printf("%s/%08" PRIx32 "%08" PRIx32, folder, hash_file_path(source_path),
                           (uint32_t)key);
}

char *disk_cache_folder(const DiskCache *cache, const char *table_path)
{
    return g_strdup_printf("%s/%016" PRIx64, cache->path,
                           XXH3_64bits(table_path, strlen(table_path)));
}

int disk_cache_take_turn(const char *folder, const Job *job)
{
    enum { TRIES = 1000, PAUSE_US = 1000 };
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (int tried = 0; fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
                        tried < TRIES && job_continues(job, NULL);
         tried++)
        g_usleep(PAUSE_US);
    return fd;
}

/* The temporary file stays locked for as long as its writer lives. */
bool disk_cache_begin(DiskCache *cache, const char *folder, const char *table_path,
                      SegmentFile *file, GError **error)
{
    enum { TRIES = 4 };    /* another process may remove the folder while it is still empty */
    cache->written = true; /* so that the tier shrinks if this finds the disk full */
    g_autofree char *link = g_build_filename(folder, SOURCE_LINK, NULL);
    for (int tried = 0; tried < TRIES; tried++) {
        g_autofree char *path = g_build_filename(folder, TEMPORARY_PREFIX "XXXXXX", NULL);
        int fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
        if (fd >= 0) {
            flock(fd, LOCK_EX);
            /* Without the link, only the limit removes the folder. */
            G_GNUC_UNUSED int linked = symlink(table_path, link);
            *file =
                (SegmentFile){g_steal_pointer(&path), fd, .batch_size = &cache->bytes_since_trim};
            return true;
        }
        if (errno != ENOENT || g_mkdir_with_parents(folder, 0700) != 0)
            break;
    }
    return error_from_errno(error, "write the column cache in", folder);
}

static void close_temporary(SegmentFile *file)
{
    close(file->fd);
    g_free((char *)file->path);
}

void disk_cache_abandon(SegmentFile *file)
{
    unlink(file->path);
    close_temporary(file);
}

/* If another process published the segment first, its file stays, since it may be reading it. */
bool disk_cache_publish(DiskCache *cache, SegmentFile *file, const char *path, GError **error)
{
    cache->written = true;
    bool second = access(path, F_OK) == 0;
    if (!second && rename(file->path, path) == 0) {
        close_temporary(file);
        return true;
    }
    if (!second)
        error_from_errno(error, "write the column cache", path);
    disk_cache_abandon(file);
    return second;
}

/* An empty file may be so new that its writer has not locked it yet. */
static bool is_abandoned(const char *path, const struct stat *status)
{
    int fd = open(path, O_RDWR | O_CLOEXEC); /* NFS locks only a file that is open to write */
    bool dead = fd >= 0 &&
                (status->st_size > 0 || time(NULL) - status->st_mtime > UNLOCKED_GRACE_SECONDS) &&
                flock(fd, LOCK_EX | LOCK_NB) == 0;
    if (fd >= 0)
        close(fd);
    return dead;
}

/* Only folders with such names are touched, since storage.dir may hold a `cache` of the user's. */
static bool is_key(const char *name)
{
    return strlen(name) == KEY_DIGITS && strspn(name, "0123456789abcdef") == KEY_DIGITS;
}

typedef bool KeepFunc(GHashTable *set, const char *segment_path);

typedef struct {
    uint64_t bytes_left;
    int files_left;
    bool removed_any;
    bool unsettled; /* a segment is being written, or a file could not be listed or removed */
} Swept;

/* Removes abandoned temporary files, and the segments that `keep` refuses. NULL refuses none. */
static Swept sweep(DiskCache *cache, const char *folder, KeepFunc *keep, GHashTable *set)
{
    g_autoptr(GDir) files = g_dir_open(folder, 0, NULL);
    Swept swept = {.unsettled = !files};
    for (const char *name; files && (name = g_dir_read_name(files));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        struct stat status;
        if (g_str_equal(name, SOURCE_LINK) || lstat(path, &status) != 0)
            continue;
        bool temporary = !is_key(name);
        bool wanted = temporary ? !is_abandoned(path, &status) : !keep || keep(set, path);
        if (wanted || unlink(path) != 0) {
            swept.bytes_left += (uint64_t)status.st_size;
            swept.files_left++;
            swept.unsettled |= temporary || !wanted;
        } else {
            swept.removed_any = cache->written = true;
        }
    }
    return swept;
}

static bool has_path(GHashTable *paths, const char *segment_path)
{
    return paths && g_hash_table_contains(paths, segment_path);
}

void disk_cache_keep(DiskCache *cache, const char *folder, GHashTable *kept)
{
    sweep(cache, folder, has_path, kept);
    utimensat(AT_FDCWD, folder, NULL, 0);
}

static void remove_empty_folder(const char *folder)
{
    g_autofree char *link = g_build_filename(folder, SOURCE_LINK, NULL);
    g_autofree char *table_path = g_file_read_link(link, NULL);
    unlink(link);
    if (rmdir(folder) != 0 && table_path) { /* a load has just begun in it */
        G_GNUC_UNUSED int linked = symlink(table_path, link);
    }
}

static bool has_file_path(GHashTable *path_hashes, const char *segment_path)
{
    uint64_t name = g_ascii_strtoull(strrchr(segment_path, '/') + 1, NULL, 16);
    return g_hash_table_contains(path_hashes, GUINT_TO_POINTER(name >> 32));
}

/* Adds the hashes of the paths of a folder's files, and of those in its key=value folders to a
 * depth of `levels`. Sets `has_links` if any is a symbolic link. */
static bool add_file_paths(const DiskCache *cache, const char *folder, int levels,
                           GHashTable *path_hashes, bool *has_links)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) names = directory_list(folder, &error);
    bool listed = !error;
    for (guint i = 0; listed && i < names->len; i++) {
        g_autofree char *path = g_strconcat(folder, "/", names->pdata[i], NULL);
        struct stat status = {0};
        bool is_link = lstat(path, &status) == 0 && S_ISLNK(status.st_mode);
        *has_links |= is_link;
        if (!is_link || stat_outside_mount(cache->config->mountpoint, path, &status) == 0 ||
            errno != ENOENT)
            g_hash_table_add(path_hashes, GUINT_TO_POINTER(hash_file_path(path)));
        if (S_ISDIR(status.st_mode) && levels > 0 && is_partition_folder(names->pdata[i]))
            listed = add_file_paths(cache, path, levels - 1, path_hashes, has_links);
    }
    return listed;
}

/* Removing a file changes its folder's ctime. The link's mtime is set to the ctime that was last
 * checked, so an unchanged table costs three system calls, however many files it has. A
 * file that is removed from a key=value folder is noticed only when the table is next loaded. */
static Swept purge_folder(DiskCache *cache, const char *folder)
{
    g_autofree char *link = g_build_filename(folder, SOURCE_LINK, NULL);
    g_autofree char *table_path = g_file_read_link(link, NULL);
    struct stat checked, source;
    if (!table_path || lstat(link, &checked) != 0)
        return (Swept){0};
    bool exists = stat_outside_mount(cache->config->mountpoint, table_path, &source) == 0;
    if (exists ? file_version_of(&checked).mtime_ns == file_version_of(&source).ctime_ns
               : errno != ENOENT && errno != ENOTDIR)
        return (Swept){0};
    /* A folder's ctime misses a second change in the same tick, and the loss of a link's target. */
    bool settled = exists && file_version_wait_us(file_version_of(&source)) == 0, has_links = false;
    g_autoptr(GHashTable) path_hashes = g_hash_table_new(NULL, NULL);
    if (exists && !S_ISDIR(source.st_mode))
        g_hash_table_add(path_hashes, GUINT_TO_POINTER(hash_file_path(table_path)));
    else if (exists &&
             !add_file_paths(cache, table_path, PARTITION_MAX_LEVELS, path_hashes, &has_links))
        return (Swept){0};

    Swept swept = sweep(cache, folder, has_file_path, path_hashes);
    if (swept.bytes_left == 0 && !swept.unsettled)
        remove_empty_folder(folder);
    else if (settled && !has_links && !swept.unsettled)
        utimensat(AT_FDCWD, link, (struct timespec[]){source.st_ctim, source.st_ctim},
                  AT_SYMLINK_NOFOLLOW);
    return swept;
}

void disk_cache_purge(DiskCache *cache, const char *skipped, PurgedFunc *purged, void *context)
{
    g_autoptr(GDir) top = g_dir_open(cache->path, 0, NULL);
    for (const char *name; top && (name = g_dir_read_name(top));) {
        g_autofree char *folder = g_build_filename(cache->path, name, NULL);
        if (!is_key(name) || g_strcmp0(folder, skipped) == 0)
            continue;
        Swept swept = purge_folder(cache, folder);
        if (swept.removed_any) {
            cache->counted = false;
            purged(context, folder, swept.bytes_left == 0);
        }
    }
}

static void clear_folder(void *folder)
{
    g_free(((CacheFolder *)folder)->path);
}

static int compare_folders(const void *left, const void *right)
{
    const CacheFolder *a = left, *b = right;
    if (a->used.tv_sec != b->used.tv_sec)
        return a->used.tv_sec < b->used.tv_sec ? -1 : 1;
    return (int)(a->used.tv_nsec - b->used.tv_nsec);
}

/* Returns the folders, least recently used first. Sets the tier's size and capacity. */
static GArray *count_folders(DiskCache *cache)
{
    GArray *folders = g_array_new(false, false, sizeof(CacheFolder));
    g_array_set_clear_func(folders, clear_folder);
    g_autoptr(GDir) top = g_dir_open(cache->path, 0, NULL);
    uint64_t used = 0;
    int entries = 0;
    cache->uncounted_bytes = 0;
    for (const char *name; top && (name = g_dir_read_name(top));) {
        if (!is_key(name))
            continue;
        CacheFolder folder = {.path = g_build_filename(cache->path, name, NULL)};
        struct stat status;
        if (stat(folder.path, &status) == 0)
            folder.used = status.st_mtim;
        Swept swept = sweep(cache, folder.path, NULL, NULL);
        used += folder.size = swept.bytes_left;
        entries += 1 + swept.files_left;
        g_array_append_val(folders, folder);
    }
    g_array_sort(folders, compare_folders);
    struct statvfs disk;
    uint64_t free_bytes = statvfs(cache->path, &disk) ? 0 : disk.f_bavail * disk.f_frsize;
    uint64_t limit = cache->config->cache_limit, scratch = scratch_bytes(cache->config);
    limit = limit ? limit : (free_bytes + used + scratch) / 100 * FREE_DISK_PERCENT;
    cache->capacity = limit - MIN(scratch, limit);
    cache->used = used;
    cache->entries = entries;
    cache->counted = true;
    return folders;
}

void disk_cache_note_failure(DiskCache *cache)
{
    cache->entries = 0;
}

/* Other processes write here too, and may fill the disk. So counting is put off only while the tier
 * has used less than half of the room that it had. */
bool disk_cache_needs_trim(DiskCache *cache)
{
    if (!atomic_exchange(&cache->written, false))
        return cache->used > cache->capacity;
    uint64_t added = cache->uncounted_bytes += atomic_exchange(&cache->bytes_since_trim, 0);
    cache->counted = false;
    return cache->used + 2 * added > cache->capacity ||
           ++cache->trims_put_off >= cache->entries / ENTRIES_COUNTED_PER_LOAD;
}

void disk_cache_trim(DiskCache *cache, bool (*release)(void *context, const char *folder),
                     void *context)
{
    pthread_mutex_lock(&cache->counting);
    cache->written = false;
    cache->bytes_since_trim = 0;
    cache->trims_put_off = 0;
    g_autoptr(GArray) folders = count_folders(cache);
    for (guint i = 0; i < folders->len && cache->used > cache->capacity; i++) {
        const CacheFolder *folder = &g_array_index(folders, CacheFolder, i);
        if (!release(context, folder->path))
            continue;
        Swept swept = sweep(cache, folder->path, has_path, NULL);
        cache->used -= folder->size - MIN(swept.bytes_left, folder->size);
        cache->evictions += swept.removed_any;
        if (swept.bytes_left == 0)
            remove_empty_folder(folder->path);
    }
    pthread_mutex_unlock(&cache->counting);
}

TierStats disk_cache_stats(DiskCache *cache)
{
    if (!cache->counted) {
        pthread_mutex_lock(&cache->counting);
        g_array_unref(count_folders(cache));
        pthread_mutex_unlock(&cache->counting);
    }
    return (TierStats){cache->used, cache->capacity, cache->hits, cache->misses, cache->evictions};
}

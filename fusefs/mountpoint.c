/* Finds what would make a mount fail, hang or hide its own data. */
#include "fusefs/mountpoint.h"

#include <errno.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>

/* Resolves links in as much of the path as exists. */
static char *resolved(const char *path)
{
    char *real = realpath(path, NULL);
    if (real)
        return real;
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    g_autofree char *parent = g_path_get_dirname(absolute), *last = g_path_get_basename(absolute);
    g_autofree char *real_parent = resolved(parent);
    return g_build_filename(real_parent, last, NULL);
}

/* What follows `folder` in `path`; NULL if `path` is neither it nor under it. */
static const char *below(const char *path, const char *folder)
{
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    bool within = strncmp(path, folder, length) == 0 && (!path[length] || path[length] == '/');
    return within ? path + length : NULL;
}

static bool holds_our_mount(const char *path)
{
    bool ours = false;
    FILE *mounts = setmntent("/proc/self/mounts", "r");
    for (const struct mntent *mount; mounts && (mount = getmntent(mounts));)
        if (strcmp(mount->mnt_dir, path) == 0)
            ours = strcmp(mount->mnt_type, "fuse." MOUNT_SUBTYPE) == 0;
    if (mounts)
        endmntent(mounts);
    return ours;
}

/* statvfs, since the kernel answers a stat of a dead mount's root from its cache. */
static bool clear_dead_mount(const char *path, GError **error)
{
    struct statvfs disk;
    bool dead = statvfs(path, &disk) != 0 && errno == ENOTCONN;
    const char *unmount[] = {"fusermount3", "-uz", path, NULL};
    if (dead && holds_our_mount(path))
        g_spawn_sync(NULL, (char **)unmount, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, NULL,
                     NULL, NULL);
    if (!holds_our_mount(path) && (statvfs(path, &disk) == 0 || errno != ENOTCONN))
        return true;
    return error_set(error, ERROR_IO, "%s %s\nhint: unmount it with `fusermount3 -u %s`", path,
                     dead ? "holds a dead mount" : "is already mounted", path);
}

static bool is_apart(const char *path, const Config *config, GError **error)
{
    g_autofree char *storage = resolved(config->storage_dir);
    const char *in_data = below(path, config->data_dir);
    const char *cause = NULL;
    if (below(config->data_dir, path))
        cause = "it would hide the data folder";
    else if (below(storage, path))
        cause = "it would hide storage.dir";
    else if (in_data && !strstr(in_data, "/."))
        cause = "it is inside the data folder, and would be read as a table";
    return !cause || error_set(error, ERROR_IO,
                               "cannot mount on %s: %s\nhint: mount on an empty folder elsewhere",
                               path, cause);
}

static bool is_folder(const char *path, GError **error)
{
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return true;
    if (g_file_test(path, G_FILE_TEST_EXISTS))
        errno = ENOTDIR;
    return error_set(error, ERROR_IO,
                     "cannot mount on %s: %s\nhint: make an empty folder to mount on", path,
                     g_strerror(errno));
}

char *mountpoint_prepare(const char *path, const Config *config, GError **error)
{
    g_autofree char *absolute = resolved(path);
    if (!clear_dead_mount(absolute, error) || !is_folder(absolute, error) ||
        !is_apart(absolute, config, error))
        return NULL;
    return g_steal_pointer(&absolute);
}

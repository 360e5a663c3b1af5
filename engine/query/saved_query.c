/* Reads NAME.sql files from the folders of queries. */
#include "engine/query/saved_query.h"

#include "engine/store/catalog/mount_guard.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

bool saved_query_names_match(const char *a, const char *b)
{
    if (g_str_is_ascii(a) && g_str_is_ascii(b))
        return g_ascii_strcasecmp(a, b) == 0;
    if (!g_utf8_validate(a, -1, NULL) || !g_utf8_validate(b, -1, NULL))
        return strcmp(a, b) == 0;
    g_autofree char *folded_a = g_utf8_casefold(a, -1), *folded_b = g_utf8_casefold(b, -1);
    return strcmp(folded_a, folded_b) == 0;
}

/* Converts a GLib error to ERROR_IO. */
static bool fail_as_io(const GError *failure, GError **error)
{
    return error_set(error, ERROR_IO, "%s", failure->message);
}

QueryFolders query_folders_new(const Config *config)
{
    return (QueryFolders){
        config,
        config->queries_dir ? g_strdup(config->queries_dir)
                            : g_build_filename(config->storage_dir, "queries", NULL),
        config->only_file ? NULL : g_build_filename(config->data_dir, "queries", NULL)};
}

void query_folders_clear(QueryFolders *folders)
{
    g_free(folders->saved);
    g_free(folders->bundled);
}

/* A link into the mount itself has no type: following it would make the daemon wait for itself. */
static bool has_type(const QueryFolders *folders, const char *path, mode_t type)
{
    struct stat status;
    return path && stat_outside_mount(folders->config->mountpoint, path, &status) == 0 &&
           (status.st_mode & S_IFMT) == type;
}

static char *path_in(const char *folder, const char *name)
{
    return g_strconcat(folder, "/", name, SAVED_QUERY_SUFFIX, NULL);
}

static const char *folder_of(const QueryFolders *folders, const char *name)
{
    if (strchr(name, '/') || !has_type(folders, folders->bundled, S_IFDIR))
        return folders->saved;
    g_autofree char *saved = path_in(folders->saved, name),
                    *bundled = path_in(folders->bundled, name);
    return !has_type(folders, saved, S_IFREG) && has_type(folders, bundled, S_IFREG)
               ? folders->bundled
               : folders->saved;
}

char *query_folders_path(const QueryFolders *folders, const char *name)
{
    return path_in(folder_of(folders, name), name);
}

/* Adds the name of each .sql file. */
static bool scan_folder(const char *folder, GPtrArray *names, GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(GDir) listing = g_dir_open(folder, 0, &failure);
    if (!listing)
        return g_error_matches(failure, G_FILE_ERROR, G_FILE_ERROR_NOENT) ||
               fail_as_io(failure, error);
    for (const char *file; (file = g_dir_read_name(listing));)
        if (file[0] != '.' && g_str_has_suffix(file, SAVED_QUERY_SUFFIX))
            g_ptr_array_add(names, g_strndup(file, strlen(file) - strlen(SAVED_QUERY_SUFFIX)));
    return true;
}

GPtrArray *query_folders_scan(const QueryFolders *folders)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    bool scanned = scan_folder(folders->saved, names, NULL) &&
                   (!has_type(folders, folders->bundled, S_IFDIR) ||
                    scan_folder(folders->bundled, names, NULL));
    return scanned ? g_steal_pointer(&names) : NULL;
}

/* Lists the names that match `wanted`, or all if that is NULL. */
static bool list_folder(const QueryFolders *folders, const char *folder, const char *wanted,
                        GPtrArray *names, GError **error)
{
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
    bool scanned = scan_folder(folder, found, error);
    for (guint i = 0; i < found->len; i++)
        if ((!wanted || saved_query_names_match(found->pdata[i], wanted)) &&
            folder_of(folders, found->pdata[i]) == folder)
            g_ptr_array_add(names, g_steal_pointer(&found->pdata[i]));
    return scanned;
}

static bool list_folders(const QueryFolders *folders, const char *wanted, GPtrArray *names,
                         GError **error)
{
    return list_folder(folders, folders->saved, wanted, names, error) &&
           (!has_type(folders, folders->bundled, S_IFDIR) ||
            list_folder(folders, folders->bundled, wanted, names, error));
}

bool query_folders_list(const QueryFolders *folders, GPtrArray *names, GError **error)
{
    return list_folders(folders, NULL, names, error);
}

bool saved_query_read_in(const char *folder, const char *name, SavedQuery *saved, GError **error)
{
    *saved = (SavedQuery){0};
    if (name[0] == '.' || strchr(name, '/'))
        return true;
    g_autofree char *path = path_in(folder, name);
    g_autoptr(GError) failure = NULL;
    struct stat status;
    if (stat(path, &status) != 0)
        return errno == ENOENT || errno == ENAMETOOLONG || error_from_errno(error, "read", path);
    if (!S_ISREG(status.st_mode))
        return true;
    if (!g_file_get_contents(path, &saved->text, &saved->length, &failure))
        return g_error_matches(failure, G_FILE_ERROR, G_FILE_ERROR_NOENT) ||
               fail_as_io(failure, error);
    saved->name = g_strdup(name);
    saved->hash = XXH3_64bits(saved->text, saved->length) | 1;
    saved->mtime_ns = status.st_mtim.tv_sec * INT64_C(1000000000) + status.st_mtim.tv_nsec;
    return true;
}

bool saved_query_read_exact(const QueryFolders *folders, const char *name, SavedQuery *saved,
                            GError **error)
{
    return saved_query_read_in(folder_of(folders, name), name, saved, error);
}

bool saved_query_read(const QueryFolders *folders, const char *name, SavedQuery *saved,
                      GError **error)
{
    if (!saved_query_read_exact(folders, name, saved, error))
        return false;
    if (saved->name)
        return true;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    return list_folders(folders, name, names, error) &&
           (names->len != 1 || saved_query_read_exact(folders, names->pdata[0], saved, error));
}

void saved_query_clear(SavedQuery *saved)
{
    g_free(saved->name);
    g_free(saved->text);
}

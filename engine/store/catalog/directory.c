/* Reads folders. A file is a table if a reader knows its ending, and a folder if it holds such
 * files. */
#include "engine/store/catalog/directory.h"

#include "engine/formats/source/names.h"
#include "engine/formats/source/partition.h"
#include "engine/store/catalog/mount_guard.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>

static bool has_table_ending(const char *name)
{
    return file_type_of(name).precedence != PRECEDENCE_NONE;
}

static char *stem_of(const char *name)
{
    return g_strndup(name, file_type_of(name).stem_length);
}

static int compare_entries(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

/* ~$ starts the lock file of an open spreadsheet. */
bool directory_is_hidden(const char *name)
{
    return *name == '.' || g_str_has_prefix(name, "~$");
}

bool directory_is_marker(const char *name)
{
    static const char *const notes[] = {"readme", "license", "licence", "changelog"};
    Precedence precedence = file_type_of(name).precedence;
    bool is_note = false;
    for (size_t i = 0; precedence == PRECEDENCE_TEXT && i < G_N_ELEMENTS(notes); i++) {
        size_t length = strlen(notes[i]);
        is_note |= g_ascii_strncasecmp(name, notes[i], length) == 0 && name[length] == '.';
    }
    return is_note || (*name == '_' && precedence > PRECEDENCE_PACKED_CSV);
}

static GPtrArray *list(const char *path, bool all, GError **error)
{
    GPtrArray *entries = g_ptr_array_new_with_free_func(g_free);
    DIR *folder = opendir(path);
    if (!folder) {
        if (errno != ENOENT)
            error_from_errno(error, "list", path);
        return entries;
    }
    for (const struct dirent *entry; (errno = 0, entry = readdir(folder));) {
        const char *name = entry->d_name;
        if (all ? strcmp(name, ".") != 0 && strcmp(name, "..") != 0
                : !directory_is_hidden(name) && (entry->d_type != DT_REG || has_table_ending(name)))
            g_ptr_array_add(entries, g_strdup(name));
    }
    if (errno)
        error_from_errno(error, "list", path);
    closedir(folder);
    g_ptr_array_sort(entries, compare_entries);
    return entries;
}

GPtrArray *directory_list(const char *path, GError **error)
{
    return list(path, false, error);
}

GPtrArray *directory_list_all(const char *path, GError **error)
{
    return list(path, true, error);
}

GPtrArray *directory_list_visible(const Config *config, const char *path, GError **error)
{
    if (!config->only_file || !g_str_equal(path, config->data_dir))
        return directory_list(path, error);
    GPtrArray *entries = g_ptr_array_new_with_free_func(g_free);
    if (!directory_is_hidden(config->only_file))
        g_ptr_array_add(entries, g_strdup(config->only_file));
    return entries;
}

static void index_entry(GHashTable *index, const char *name, const char *entry)
{
    g_autofree char *key = name_fold(name);
    GPtrArray *entries = g_hash_table_lookup(index, key);
    if (!entries) {
        entries = g_ptr_array_new_with_free_func(g_free);
        g_hash_table_insert(index, g_steal_pointer(&key), entries);
    }
    g_ptr_array_add(entries, g_strdup(entry));
}

GHashTable *directory_index(const Config *config, const char *path, GError **error)
{
    GHashTable *index =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GPtrArray) entries = directory_list_visible(config, path, error);
    for (guint i = 0; i < entries->len; i++) {
        const char *entry = entries->pdata[i];
        g_autofree char *stem = stem_of(entry);
        index_entry(index, entry, entry);
        if (has_table_ending(entry))
            index_entry(index, stem, entry);
    }
    return index;
}

PathKind path_examine(const Config *config, const char *path, struct stat *status)
{
    bool named = has_table_ending(path);
    if (stat_outside_mount(config->mountpoint, path, status) == 0)
        return S_ISDIR(status->st_mode)            ? PATH_FOLDER
               : S_ISREG(status->st_mode) && named ? PATH_FILE
                                                   : PATH_OTHER;
    int cause = errno;
    bool gone = cause == ENOENT && (!named || lstat(path, status) != 0);
    errno = cause;
    return gone ? PATH_OTHER : named ? PATH_BROKEN : PATH_UNKNOWN;
}

/* One key=value folder with a table's file is enough, so the others are not searched. */
static Precedence precedence_within(const char *path, int levels, GError **error)
{
    DIR *folder = opendir(path);
    Precedence first = PRECEDENCE_NONE;
    for (const struct dirent *entry;
         folder && first != PRECEDENCE_CSV && (errno = 0, entry = readdir(folder));) {
        const char *name = entry->d_name;
        if (directory_is_hidden(name) || directory_is_marker(name))
            continue;
        if (entry->d_type != DT_DIR)
            first = MIN(first, file_type_of(name).precedence);
        if (entry->d_type != DT_REG && first == PRECEDENCE_NONE && levels > 0 &&
            is_partition_folder(name)) {
            g_autofree char *inner = g_build_filename(path, name, NULL);
            struct stat status;
            if (lstat(inner, &status) == 0 && S_ISDIR(status.st_mode)) {
                Precedence within = precedence_within(inner, levels - 1, NULL);
                first = MAX(within, PRECEDENCE_PACKED_CSV);
            }
        }
    }
    if (first == PRECEDENCE_NONE && errno && errno != ENOENT)
        error_from_errno(error, "list", path);
    if (folder)
        closedir(folder);
    return first;
}

Precedence directory_precedence(const char *path, GError **error)
{
    return precedence_within(path, PARTITION_MAX_LEVELS, error);
}

static bool claim_as(FileType type, const char *entry, NameClaim *claim)
{
    if (type.precedence == PRECEDENCE_NONE)
        return false;
    *claim = (NameClaim){g_utf8_make_valid(entry, (gssize)type.stem_length),
                         (int)type.precedence + (type.rotated ? PRECEDENCE_NONE : 0)};
    return true;
}

bool directory_claim_file(const char *entry, NameClaim *claim)
{
    return !directory_is_marker(entry) && claim_as(file_type_of(entry), entry, claim);
}

bool directory_claim(const Config *config, const char *folder, const char *entry, NameClaim *claim,
                     GError **error)
{
    g_autofree char *path = g_build_filename(folder, entry, NULL);
    struct stat status;
    PathKind kind = path_examine(config, path, &status);
    if (kind == PATH_UNKNOWN && errno != EDEADLK)
        error_from_errno(error, "read", path);
    if (kind == PATH_OTHER || kind == PATH_UNKNOWN)
        return false;
    if (kind != PATH_FOLDER)
        return directory_claim_file(entry, claim);
    FileType type = {.precedence = directory_precedence(path, error), .stem_length = strlen(entry)};
    return claim_as(type, entry, claim);
}

void name_claim_clear(NameClaim *claim)
{
    g_clear_pointer(&claim->name, g_free);
}

/* Finds, lists and moves the files behind queries/ and scratch/. */
#include "fusefs/tree/backing.h"

#include "fusefs/results/question.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

Backing backing_of_queries(const Config *config, const Engine *engine)
{
    return (Backing){config, engine,
                     config->queries_dir
                         ? g_build_filename(config->storage_dir, "editor-files", NULL)
                         : g_strdup(engine_queries_dir(engine))};
}

Backing backing_of_scratch(const Config *config)
{
    return (Backing){config, NULL, g_strdup(config->scratch_dir)};
}

void backing_clear(Backing *backing)
{
    g_clear_pointer(&backing->others, g_free);
}

static char *query_named_by(const Backing *backing, const char *name)
{
    return backing->engine ? question_name_of_file(name) : NULL;
}

char *backing_path(const Backing *backing, const char *name)
{
    g_autofree char *query = query_named_by(backing, name);
    return query ? engine_query_path(backing->engine, query)
                 : g_strconcat(backing->others, "/", name, NULL);
}

bool backing_is_read_only(const Backing *backing, const char *name)
{
    g_autofree char *query = query_named_by(backing, name);
    if (!query)
        return false;
    g_autofree char *path = engine_query_path(backing->engine, query);
    g_autofree char *own = g_strconcat(engine_queries_dir(backing->engine), "/", name, NULL);
    return !g_str_equal(path, own);
}

void backing_list(const Backing *backing, GHashTable *names)
{
    g_autoptr(GPtrArray) queries = backing->engine ? engine_query_names(backing->engine) : NULL;
    for (guint i = 0; queries && i < queries->len; i++)
        g_hash_table_add(names, g_strconcat(queries->pdata[i], QUERY_SUFFIX, NULL));
    g_autoptr(GDir) listing = g_dir_open(backing->others, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));)
        g_hash_table_add(names, g_strdup(name));
}

static bool copy_bytes(int from, int to)
{
    ssize_t copied = 1;
    while (copied > 0)
        copied = sendfile(to, from, NULL, INT32_MAX);
    return copied == 0;
}

/* The copy has a hidden name beside `to` until it is whole. It keeps the mode and the mtime. */
static int move_by_copy(const char *from, const char *to, const char *folder)
{
    g_autofree char *copy_path = g_build_filename(folder, ".queryfs-XXXXXX", NULL);
    struct stat status;
    int source = open(from, O_RDONLY | O_CLOEXEC);
    int copy = source >= 0 && fstat(source, &status) == 0 ? mkostemp(copy_path, O_CLOEXEC) : -1;
    bool whole = copy >= 0 && copy_bytes(source, copy);
    if (whole) {
        fchmod(copy, status.st_mode & ALLPERMS);
        futimens(copy, (struct timespec[]){status.st_atim, status.st_mtim});
    }
    int error = whole && rename(copy_path, to) == 0 ? 0 : errno;
    if (copy >= 0) {
        close(copy);
        unlink(error ? copy_path : from);
    }
    if (source >= 0)
        close(source);
    return error;
}

int backing_move(const char *from, const char *to)
{
    g_autofree char *folder = g_path_get_dirname(to);
    if (rename(from, to) == 0 ||
        (errno == ENOENT && g_mkdir_with_parents(folder, 0777) == 0 && rename(from, to) == 0))
        return 0;
    return errno == EXDEV ? move_by_copy(from, to, folder) : errno;
}

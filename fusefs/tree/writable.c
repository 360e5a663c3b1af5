/* Keeps the files of a writable folder and their drafts, and tells results.c when a query is held
 * and when it is settled. A name is held from the first change to its file until the last writer
 * has gone.
 *
 * The disk is the truth, since other mounts and programs may change it. Only the files that the
 * kernel knows are in memory. The lock here is taken before that of results.c. */
#include "fusefs/tree/writable.h"

#include "config/scratch.h"
#include "fusefs/tree/backing.h"
#include "fusefs/tree/draft.h"
#include "fusefs/tree/syncer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <syslog.h>
#include <unistd.h>

struct WritableFolder {
    Backing backing;
    TempFiles *temp_files;
    Results *results; /* these two are NULL in scratch/ */
    Syncer *syncer;
    pthread_mutex_t lock;
    GHashTable *files; /* by name; holds no reference */
    uint64_t last_serial;
};

struct WritableFile {
    WritableFolder *folder;
    char *name; /* NULL once it has been removed or replaced */
    uint64_t serial;
    int references, handles, writers;
    int text_fd; /* the file on disk, while there are handles; else -1 */
    Draft draft; /* none until the saved text is changed; in scratch/, the file itself */
    bool held;
    bool written;    /* the draft has been changed by more than the O_TRUNC of an open */
    int write_error; /* a write to the draft failed, so it must not be saved */
};

static WritableFolder *folder_new(WritableFolder members)
{
    members.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    members.files = g_hash_table_new(g_str_hash, g_str_equal);
    return g_memdup2(&members, sizeof members);
}

WritableFolder *writable_queries_new(const Config *config, Engine *engine, TempFiles *temp_files,
                                     Results *results, GError **error)
{
    Syncer *syncer = syncer_new(engine_queries_dir(engine), error);
    if (!syncer)
        return NULL;
    return folder_new((WritableFolder){.backing = backing_of_queries(config, engine),
                                       .temp_files = temp_files,
                                       .results = results,
                                       .syncer = syncer});
}

WritableFolder *writable_scratch_new(const Config *config, TempFiles *temp_files, GError **error)
{
    if (!scratch_create(config, error))
        return NULL;
    return folder_new((WritableFolder){.backing = backing_of_scratch(config),
                                       .temp_files = temp_files,
                                       .last_serial = UINT64_C(1) << 48});
}

void writable_free(WritableFolder *folder)
{
    g_clear_pointer(&folder->syncer, syncer_free);
    g_hash_table_unref(folder->files);
    pthread_mutex_destroy(&folder->lock);
    backing_clear(&folder->backing);
    g_free(folder);
}

static bool writes_in_place(const WritableFolder *folder)
{
    return !folder->results;
}

static void lock(WritableFolder *folder)
{
    pthread_mutex_lock(&folder->lock);
}

/* Returns `error`, so that a function can end with one line. */
static int unlock(WritableFolder *folder, int error)
{
    pthread_mutex_unlock(&folder->lock);
    return error;
}

static int errno_unless(bool succeeded)
{
    return succeeded ? 0 : errno;
}

static void hold(WritableFolder *folder, const char *file_name)
{
    g_autofree char *name = file_name ? question_name_of_file(file_name) : NULL;
    if (name)
        results_hold(folder->results, name);
}

static void settle(WritableFolder *folder, const char *file_name, int error)
{
    if (writes_in_place(folder))
        return;
    g_autofree char *name = question_name_of_file(file_name);
    g_autofree char *failure =
        error ? g_strdup_printf("cannot save it in %s: %s\nhint: its earlier text is kept",
                                engine_queries_dir(folder->backing.engine), g_strerror(error))
              : NULL;
    if (name)
        results_settle(folder->results, name, failure);
    else if (failure)
        syslog(LOG_ERR, "queries/%s: %s", file_name, failure);
}

static void sync_soon(WritableFolder *folder, const char *path)
{
    if (folder->syncer)
        syncer_add(folder->syncer, path);
}

static int open_on_disk(const WritableFile *file, int flags)
{
    g_autofree char *path = backing_path(&file->folder->backing, file->name);
    return open(path, flags | O_CLOEXEC, 0600);
}

static bool is_read_only(const WritableFile *file)
{
    return file->name && backing_is_read_only(&file->folder->backing, file->name);
}

static int current_fd(const WritableFile *file)
{
    return file->draft.fd >= 0 ? file->draft.fd : file->text_fd;
}

/* Accepts a NULL `file` or `name`. A file that had the name before becomes nameless. */
static void set_name(WritableFolder *folder, WritableFile *file, const char *name)
{
    WritableFile *replaced = name ? g_hash_table_lookup(folder->files, name) : NULL;
    if (replaced && replaced != file)
        set_name(folder, replaced, NULL);
    if (!file)
        return;
    if (file->name)
        g_hash_table_remove(folder->files, file->name);
    g_free(file->name);
    file->name = g_strdup(name);
    if (name)
        g_hash_table_insert(folder->files, file->name, file);
}

static WritableFile *add_file(WritableFolder *folder, const char *name)
{
    WritableFile *file = g_new(WritableFile, 1);
    int mode = folder->backing.config->queries_dir ? 0666 : 0600; /* storage is private */
    *file = (WritableFile){.folder = folder,
                           .serial = ++folder->last_serial,
                           .text_fd = -1,
                           .draft = {folder->temp_files, mode, .fd = -1}};
    set_name(folder, file, name);
    return file;
}

static void abandon_draft(WritableFile *file)
{
    draft_discard(&file->draft);
    file->written = false;
    file->write_error = 0;
}

static int begin_draft(WritableFile *file, bool keep_text)
{
    if (file->draft.fd >= 0)
        return 0;
    if (writes_in_place(file->folder)) { /* through /proc, since it may have lost its name */
        g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", file->text_fd);
        return errno_unless((file->draft.fd = open(path, O_RDWR | O_CLOEXEC)) >= 0);
    }
    int error = draft_begin(&file->draft, file->text_fd, keep_text);
    if (error) {
        abandon_draft(file);
        file->write_error = file->held ? error : 0;
    } else if (!file->held) {
        file->held = true;
        hold(file->folder, file->name);
    }
    return error;
}

/* A draft that cannot be saved stays as it is. */
static int save_draft(WritableFile *file)
{
    if (file->write_error || file->draft.fd < 0 || !file->name)
        return file->write_error;
    g_autofree char *path = backing_path(&file->folder->backing, file->name);
    int error = is_read_only(file) ? EACCES : draft_save(&file->draft, path, &file->text_fd);
    if (error)
        return error;
    file->written = false;
    sync_soon(file->folder, path);
    return 0;
}

static void end_hold(WritableFile *file)
{
    if (writes_in_place(file->folder))
        abandon_draft(file);
    if (!file->held || !file->name)
        return;
    file->held = false;
    settle(file->folder, file->name, save_draft(file));
    abandon_draft(file);
}

static void close_descriptors(WritableFile *file)
{
    abandon_draft(file);
    temp_files_discard(file->folder->temp_files, file->text_fd);
    file->text_fd = -1;
}

static void close_handle(WritableFile *file, bool writing)
{
    if (writing && --file->writers == 0)
        end_hold(file);
    if (--file->handles == 0)
        close_descriptors(file);
}

static void unref(WritableFile *file)
{
    if (--file->references > 0)
        return;
    close_descriptors(file);
    set_name(file->folder, file, NULL);
    g_free(file);
}

static int open_handle(WritableFile *file, bool writing)
{
    if (writing && is_read_only(file))
        return EACCES;
    if (file->handles == 0) {
        if (!file->name)
            return ESTALE; /* the kernel then looks the name up again */
        if ((file->text_fd = open_on_disk(file, O_RDONLY)) < 0)
            return errno;
    }
    file->handles++;
    file->writers += writing;
    return 0;
}

static int resize(WritableFile *file, off_t size)
{
    bool is_new = file->draft.fd < 0 && !writes_in_place(file->folder);
    int error = begin_draft(file, size > 0);
    if (!error && size > 0 && !writes_in_place(file->folder))
        error = draft_move_to_disk(&file->draft);
    if (!error && !(is_new && size == 0))
        error = errno_unless(ftruncate(file->draft.fd, size) == 0);
    if (file->held && (error || size == 0))
        file->write_error = error;
    return error;
}

void writable_keep_drafts(WritableFolder *folder)
{
    lock(folder);
    g_autoptr(GList) files = g_hash_table_get_values(folder->files);
    for (GList *each = files; each; each = each->next)
        end_hold(each->data);
    unlock(folder, 0);
}

GPtrArray *writable_names(WritableFolder *folder)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const char *name = NULL;
    const WritableFile *file = NULL;
    GHashTableIter each;
    lock(folder);
    backing_list(&folder->backing, seen);
    g_hash_table_iter_init(&each, folder->files);
    while (g_hash_table_iter_next(&each, NULL, (void **)&file))
        if (file->draft.fd >= 0)
            g_hash_table_add(seen, g_strdup(file->name));
    unlock(folder, 0);
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_hash_table_iter_init(&each, seen);
    while (g_hash_table_iter_next(&each, (void **)&name, NULL))
        g_ptr_array_add(names, g_strdup(name));
    return names;
}

/* Whether something other than this mount has put another file in the place of an open one. */
static bool was_replaced(const WritableFile *file, const struct stat *on_disk)
{
    struct stat opened;
    return file->handles > 0 &&
           (fstat(file->text_fd, &opened) != 0 || opened.st_ino != on_disk->st_ino);
}

WritableFile *writable_find(WritableFolder *folder, const char *name)
{
    g_autofree char *path = backing_path(&folder->backing, name);
    struct stat status;
    lock(folder);
    WritableFile *file = g_hash_table_lookup(folder->files, name);
    if (!file || !file->held) {
        if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
            file = NULL;
        else if (!file || was_replaced(file, &status))
            file = add_file(folder, name);
    }
    if (file)
        file->references++;
    unlock(folder, 0);
    return file;
}

int writable_create(WritableFolder *folder, const char *name, WritableFile **file)
{
    if (strlen(name) > NAME_MAX)
        return ENAMETOOLONG;
    lock(folder);
    *file = add_file(folder, name);
    (*file)->references = (*file)->handles = (*file)->writers = 1;
    int error =
        writes_in_place(folder)
            ? errno_unless(((*file)->text_fd = open_on_disk(*file, O_RDONLY | O_CREAT)) >= 0)
            : begin_draft(*file, false);
    if (error)
        unref(g_steal_pointer(file));
    return unlock(folder, error);
}

void writable_file_unref(WritableFile *file)
{
    WritableFolder *folder = file->folder;
    lock(folder);
    unref(file);
    unlock(folder, 0);
}

/* A file that is still a draft need not be on disk yet. */
static int disk_error(const WritableFile *file, int error)
{
    return error == ENOENT && file && file->draft.fd >= 0 ? 0 : error;
}

int writable_rename(WritableFolder *folder, const char *from, const char *to)
{
    const Backing *backing = &folder->backing;
    if (strlen(to) > NAME_MAX)
        return ENAMETOOLONG;
    if (backing_is_read_only(backing, from) || backing_is_read_only(backing, to))
        return EACCES;
    g_autofree char *from_path = backing_path(backing, from), *to_path = backing_path(backing, to);
    lock(folder);
    WritableFile *file = g_hash_table_lookup(folder->files, from);
    int error = disk_error(file, backing_move(from_path, to_path));
    if (error)
        return unlock(folder, error);
    sync_soon(folder, to_path);
    set_name(folder, file, to);
    if (file && file->held)
        hold(folder, to);
    else
        settle(folder, to, 0);
    settle(folder, from, 0);
    return unlock(folder, 0);
}

int writable_remove(WritableFolder *folder, const char *name)
{
    if (backing_is_read_only(&folder->backing, name))
        return EACCES;
    g_autofree char *path = backing_path(&folder->backing, name);
    lock(folder);
    WritableFile *file = g_hash_table_lookup(folder->files, name);
    int error = disk_error(file, errno_unless(unlink(path) == 0));
    if (!error) {
        sync_soon(folder, path);
        set_name(folder, file, NULL);
        settle(folder, name, 0);
    }
    return unlock(folder, error);
}

int writable_sync(WritableFolder *folder)
{
    return folder->syncer ? syncer_flush(folder->syncer) : 0;
}

uint64_t writable_file_serial(const WritableFile *file)
{
    return file->serial;
}

bool writable_file_is_read_only(WritableFile *file)
{
    lock(file->folder);
    return unlock(file->folder, is_read_only(file));
}

int writable_file_stat(WritableFile *file, struct stat *status)
{
    int error = ESTALE;
    lock(file->folder);
    if (file->handles > 0) {
        error = errno_unless(fstat(current_fd(file), status) == 0);
    } else if (file->name) {
        g_autofree char *path = backing_path(&file->folder->backing, file->name);
        error = errno_unless(stat(path, status) == 0);
    }
    return unlock(file->folder, error);
}

int writable_file_truncate(WritableFile *file, off_t size)
{
    lock(file->folder);
    int error = open_handle(file, true);
    if (!error) {
        error = resize(file, size);
        file->written = file->draft.fd >= 0;
        close_handle(file, true);
    }
    return unlock(file->folder, error);
}

int writable_file_set_mtime(WritableFile *file, struct timespec mtime)
{
    lock(file->folder);
    int error = is_read_only(file) ? EACCES : open_handle(file, false);
    if (!error) {
        error = errno_unless(futimens(current_fd(file), (struct timespec[]){mtime, mtime}) == 0);
        close_handle(file, false);
    }
    return unlock(file->folder, error);
}

int writable_file_open(WritableFile *file, bool writing, bool truncating)
{
    lock(file->folder);
    int error = open_handle(file, writing);
    if (!error && truncating) {
        file->written = false;
        if ((error = resize(file, 0)))
            close_handle(file, writing);
    }
    return unlock(file->folder, error);
}

/* A shell closes a copy of the descriptor before it writes, which must not save an empty text. A
 * table's last line is held back while its file has a writer, so in scratch/ that is closed. */
int writable_file_flush(WritableFile *file)
{
    lock(file->folder);
    if (writes_in_place(file->folder))
        abandon_draft(file);
    return unlock(file->folder, file->written ? save_draft(file) : file->write_error);
}

void writable_file_close(WritableFile *file, bool writing)
{
    lock(file->folder);
    close_handle(file, writing);
    unlock(file->folder, 0);
}

int writable_file_read(WritableFile *file, char *buffer, size_t *size, off_t offset)
{
    lock(file->folder);
    ssize_t got = pread(current_fd(file), buffer, *size, offset);
    *size = MAX(got, 0);
    return unlock(file->folder, errno_unless(got >= 0));
}

static int make_room_in_scratch(const WritableFile *file, uint64_t offset, uint64_t size)
{
    struct stat status = {0};
    if (file->draft.fd < 0 || fstat(file->draft.fd, &status) != 0)
        return file->draft.fd < 0 ? EBADF : errno;
    uint64_t before = (uint64_t)status.st_size, growth = MAX(offset + size, before) - before;
    const Config *config = file->folder->backing.config;
    return scratch_make_room(config, file->draft.fd, before, growth, NULL) ? 0 : ENOSPC;
}

int writable_file_write(WritableFile *file, const char *bytes, size_t size, off_t offset)
{
    lock(file->folder);
    int error = begin_draft(file, true);
    file->written = !error;
    if (!error &&
        (error = writes_in_place(file->folder)
                     ? make_room_in_scratch(file, offset, size)
                     : draft_prepare_write(&file->draft, file->text_fd, bytes, size, offset)))
        file->write_error = error;
    for (size_t done = 0; !error && done < size;) {
        ssize_t written = pwrite(file->draft.fd, bytes + done, size - done, offset + (off_t)done);
        if ((error = errno_unless(written >= 0)))
            file->write_error = error;
        done += written;
    }
    return unlock(file->folder, error);
}

int writable_file_sync(WritableFile *file)
{
    int error = writable_file_flush(file);
    return error ? error : writable_sync(file->folder);
}

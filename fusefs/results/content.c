/* Small contents are kept in memory, and large ones in a temporary file. */
#include "fusefs/results/content.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static Content *content_new(size_t size, int fd, int64_t mtime_ns)
{
    Content *content = g_malloc0(sizeof *content + (fd < 0 ? size : 0));
    atomic_init(&content->references, 1);
    atomic_init(&content->users, 1);
    content->size = size;
    content->mtime_ns = mtime_ns;
    content->fd = fd;
    return content;
}

Content *content_from_text(const char *text, size_t size, int64_t mtime_ns)
{
    Content *content = content_new(size, -1, mtime_ns);
    memcpy(content->bytes, text, size);
    return content;
}

Content *content_from_file(TempFiles *temp_files, int fd, int64_t mtime_ns, GError **error)
{
    struct stat status;
    if (fstat(fd, &status) != 0) {
        error_from_errno(error, "read back", "the result");
        temp_files_discard(temp_files, fd);
        return NULL;
    }
    Content *content = content_new(status.st_size, fd, mtime_ns);
    content->temp_files = temp_files;
    return content;
}

Content *content_ref(Content *content)
{
    if (content)
        atomic_fetch_add(&content->references, 1);
    return content;
}

void content_unref(Content *content)
{
    if (!content || atomic_fetch_sub(&content->references, 1) > 1)
        return;
    if (content->fd >= 0 && content->users > 0) /* the mount ended while it was open */
        close(content->fd);
    g_free(content);
}

bool content_begin_use(Content *content)
{
    int users = content->users;
    while (content->fd >= 0 && users > 0)
        if (atomic_compare_exchange_weak(&content->users, &users, users + 1))
            return true;
    return content->fd < 0;
}

void content_end_use(Content *content)
{
    if (content->fd >= 0 && atomic_fetch_sub(&content->users, 1) == 1)
        temp_files_discard(content->temp_files, content->fd);
}

/* Where a query's answer goes: to the request's descriptor, or to memory until it needs a file. */
#include "engine/query/query.h"

#include <unistd.h>

static const char *destination_name(const Query *query, Arena *arena)
{
    if (!query->request.fd_is_own)
        return "the result";
    return arena_printf(arena, "the result in %s", query->engine->config->storage_dir);
}

typedef struct {
    Query *query;
    WriterSpec file;
} Destination;

static bool write_answer(void *context, const char *bytes, size_t length, GError **error)
{
    Destination *destination = context;
    Query *query = destination->query;
    QueryRequest *request = &query->request;
    if (query->short_answer && query->short_answer->len + length <= QUERY_SHORT_ANSWER_BYTES) {
        g_string_append_len(query->short_answer, bytes, (gssize)length);
        return true;
    }
    g_autoptr(GString) start = g_steal_pointer(&query->short_answer);
    if (request->fd < 0 && (request->fd = request->make_file(request->context)) < 0)
        return error_from_errno(error, "make a file for the result in", "storage.dir");
    destination->file.fd = request->fd;
    return (!start || writer_write(&destination->file, start->str, start->len, error)) &&
           writer_write(&destination->file, bytes, length, error);
}

WriterSpec query_destination(Query *query, Arena *arena)
{
    const Engine *engine = query->engine;
    const QueryRequest *request = &query->request;
    WriterSpec output = {.format = request->format,
                         .header = request->header,
                         .line_width = request->line_width,
                         .escape_formulas = engine->config->escape_formulas,
                         .time_zone = engine->time_zone,
                         .fd = request->fd,
                         .fd_is_own = request->fd_is_own,
                         .fd_name = destination_name(query, arena),
                         .temp_dir = engine->config->storage_dir};
    if (request->fd >= 0)
        return output;
    query->short_answer = g_string_new(NULL);
    output.write_context = arena_copy(arena, &(Destination){query, output}, sizeof(Destination));
    output.write = write_answer;
    return output;
}

bool query_take_back_answer(Query *query)
{
    int fd = query->request.fd;
    g_autoptr(GString) dropped = g_steal_pointer(&query->short_answer);
    return fd < 0 ||
           (query->request.fd_is_own && ftruncate(fd, 0) == 0 && lseek(fd, 0, SEEK_SET) == 0);
}

GString *query_take_short_answer(Query *query)
{
    return g_steal_pointer(&query->short_answer);
}

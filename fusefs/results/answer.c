/* Submits a question to the engine, and turns the outcome into the contents of files. */
#include "fusefs/results/answer.h"

#include "fusefs/results/log.h"

#include <fcntl.h>
#include <string.h>
#include <syslog.h>
#include <unistd.h>
#include <xxhash.h>

static int64_t nanoseconds(struct timespec time)
{
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

Answer *answer_new(Engine *engine, TempFiles *temp_files, const Question *question)
{
    Answer *answer = g_new0(Answer, 1);
    atomic_init(&answer->references, 1);
    answer->engine = engine;
    answer->temp_files = temp_files;
    answer->question = question_copy(question);
    answer->fd = -1;
    answer->created_ns = g_get_real_time() * 1000;
    return answer;
}

Answer *answer_ref(Answer *answer)
{
    atomic_fetch_add(&answer->references, 1);
    return answer;
}

void answer_unref(Answer *answer)
{
    if (atomic_fetch_sub(&answer->references, 1) > 1)
        return;
    if (answer->parts[PART_ROWS])
        content_end_use(answer->parts[PART_ROWS]);
    for (int part = 0; part < PART_COUNT; part++)
        content_unref(answer->parts[part]);
    if (answer->query)
        query_unref(answer->query);
    temp_files_discard(answer->temp_files, answer->fd);
    question_free(answer->question);
    g_strfreev(answer->held_at_start);
    g_free(answer);
}

/* All zeroes if there is no such file. */
static struct stat stat_text_file(const Answer *answer)
{
    struct stat status = {0};
    if (answer->question->saved_name) {
        g_autofree char *path = engine_query_path(answer->engine, answer->question->saved_name);
        stat(path, &status);
    }
    return status;
}

static char *read_saved_text(const Answer *answer, struct stat *status, size_t *length,
                             GError **error)
{
    g_autofree char *path = engine_query_path(answer->engine, answer->question->saved_name);
    g_autofree char *text = NULL;
    ssize_t got = -1;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && fstat(fd, status) == 0) {
        size_t wanted = MIN(status->st_size, QUERY_TEXT_ENOUGH);
        text = g_malloc0(wanted + 1);
        got = read(fd, text, wanted);
    }
    if (got < 0)
        error_from_errno(error, "read", path);
    if (fd >= 0)
        close(fd);
    *length = got;
    return got < 0 ? NULL : g_steal_pointer(&text);
}

static uint64_t hash_text(const char *text, size_t length)
{
    return text ? XXH3_64bits(text, length) | 1 : 0;
}

static char *label_of(const Question *question)
{
    if (question->saved_name)
        return g_strconcat("queries/", question->saved_name, QUERY_SUFFIX, NULL);
    return g_strconcat("tables/", question->table, NULL);
}

static Content *text_part(const char *text, int64_t mtime_ns)
{
    return content_from_text(text, strlen(text), mtime_ns);
}

/* A person who reads the aligned form is shown the cause in its place. */
static void set_error(Answer *answer, const char *text, int64_t mtime_ns)
{
    answer->parts[PART_ERROR] = text_part(text, mtime_ns);
    if (answer->question->format == format_named("txt")) {
        answer->parts[PART_CAUSE] = text_part(text, mtime_ns);
        answer->parts[PART_CAUSE]->ends_in_error = true;
    }
}

void answer_fail(Answer *answer, const char *message)
{
    g_autofree char *label = label_of(answer->question);
    g_autofree char *line = g_strdup_printf("%s: %s\n", label, message);
    int64_t now = g_get_real_time() * 1000;
    log_lines(LOG_ERR, line);
    answer->text_file = stat_text_file(answer);
    set_error(answer, line, now);
    answer->parts[PART_PLAN] = text_part("", now);
    answer->finished = true;
}

static int make_file(void *context)
{
    Answer *answer = context;
    return answer->fd = temp_files_create(answer->temp_files);
}

bool answer_start(Answer *answer, void (*finished)(Query *query, void *answer))
{
    const Question *question = answer->question;
    g_autoptr(GError) error = NULL;
    size_t length = question->text ? strlen(question->text) : 0;
    g_autofree char *text = question->text
                                ? g_strdup(question->text)
                                : read_saved_text(answer, &answer->text_file, &length, &error);
    if (question->saved_name)
        answer->text_hash = hash_text(text, length);
    if (error) {
        answer->failure_may_pass = true;
        answer_fail(answer, error->message);
        return false;
    }
    g_autofree char *label = label_of(question);
    g_auto(GStrv) parameters = question_decode_parameters(question->parameters);
    QueryRequest request = {.kind = question->kind,
                            .text = text,
                            .text_length = length,
                            .label = label,
                            .saved_name = question->saved_name,
                            .tables_only = question->table,
                            .parameters = parameters,
                            .format = question->format,
                            .header = question->format != FORMAT_LINES,
                            .fd = -1,
                            .fd_is_own = true,
                            .make_file = make_file,
                            .finished = finished,
                            .context = answer};
    answer->query = query_start(answer->engine, &request);
    return true;
}

void answer_collect(Answer *answer)
{
    Query *query = answer->query;
    if (answer->finished || query_state(query) < QUERY_DONE)
        return;
    int64_t inputs_mtime_ns = query_inputs_mtime_ns(query);
    int64_t mtime_ns = MAX(inputs_mtime_ns, nanoseconds(answer->text_file.st_mtim));
    /* The mtime must advance for make(1), even if only a setting changed or a file arrived with an
     * old mtime. */
    if (answer->replaces_ns && mtime_ns <= answer->replaces_ns)
        mtime_ns = answer->created_ns;
    g_autoptr(GError) error = NULL;
    g_autoptr(GString) rows = query_take_short_answer(query);
    if (query_state(query) == QUERY_DONE) {
        answer->parts[PART_ROWS] =
            rows ? content_from_text(rows->str, rows->len, mtime_ns)
                 : content_from_file(answer->temp_files, answer->fd, mtime_ns, &error);
    } else {
        set_error(answer, query_error(query), mtime_ns);
        temp_files_discard(answer->temp_files, answer->fd);
    }
    answer->fd = -1;
    answer->failure_may_pass = error || query_failure_may_pass(query);
    if (error) {
        answer_fail(answer, error->message);
        return;
    }
    if (*query_notes(query))
        answer->parts[PART_NOTES] = text_part(query_notes(query), mtime_ns);
    answer->parts[PART_PLAN] = text_part(query_plan(query), mtime_ns);
    answer->finished = true;
}

int64_t answer_time_ns(const Answer *answer)
{
    enum { FILE_CLOCK_LAG_NS = 20 * 1000 * 1000 };
    return MAX(answer->parts[PART_PLAN]->mtime_ns, answer->created_ns - FILE_CLOCK_LAG_NS);
}

/* Compares the text as well as its stat: two saves within one clock tick can reuse an inode. */
bool answer_text_is_current(const Answer *answer)
{
    struct stat then = answer->text_file, now = {0};
    size_t length = 0;
    g_autofree char *text = answer->text_hash ? read_saved_text(answer, &now, &length, NULL) : NULL;
    if (!answer->text_hash)
        now = stat_text_file(answer);
    return hash_text(text, length) == answer->text_hash && then.st_ino == now.st_ino &&
           then.st_size == now.st_size && nanoseconds(then.st_mtim) == nanoseconds(now.st_mtim) &&
           nanoseconds(then.st_ctim) == nanoseconds(now.st_ctim);
}

bool answer_is_current(const Answer *answer)
{
    return answer_text_is_current(answer) && (!answer->query || query_is_current(answer->query));
}

bool answer_holds_for(const Answer *answer, int64_t micros)
{
    return !answer->query || query_holds_at(answer->query, g_get_real_time() + micros);
}

bool answer_names_any(const Answer *answer, char *const *names)
{
    for (; answer->query && *names; names++)
        if (query_names_saved(answer->query, *names))
            return true;
    return false;
}

void answer_stats(const Answer *answer, GString *out)
{
    if (answer && answer->query)
        query_stats(answer->query, out);
    else
        g_string_append_printf(out,
                               "state %s\nprogress_percent 0\nrows 0\n"
                               "input.new_rows 0\ninput.reused_rows 0\nwall_ms 0\ncompile_ms 0\n"
                               "serial_ms 0\nparallel_ms 0\n"
                               "device none\nsteps.total 0\nsteps.on_device 0\nshards 0\n"
                               "memory.peak_bytes 0\nspill.written_bytes 0\nspill.max_level 0\n",
                               answer ? "failed" : "waiting");
}

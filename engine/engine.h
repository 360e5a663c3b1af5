/* The query engine: its one public header. Every function is safe from any thread, and only
 * query_wait, stream_run, engine_open and engine_close wait for a query or a load. */
#pragma once

#include "config/config.h"
#include "engine/format.h"

#include <stdatomic.h>

typedef struct Engine Engine;
typedef struct Query Query;

/* Makes the storage folder, private to the user, and starts threads and devices: so call it after
 * daemonising. `config` must outlive the engine. */
Engine *engine_open(const Config *config, GError **error);
/* Cancels what still runs and waits for it. Every query must have been released. */
void engine_close(Engine *engine);

/* The folder of saved queries: plain NAME.sql files, which a query may name as tables. The caller
 * writes them there, by rename. Those of DATA_DIR/queries count too, unless it has the same name.
 */
const char *engine_queries_dir(const Engine *engine);
/* The file of a query in either folder, for g_free; if there is none, where it would be saved. */
char *engine_query_path(const Engine *engine, const char *name);
GPtrArray *engine_query_names(const Engine *engine);
/* Removes the scratch folder, and what was cached of its tables. engine_close does so too: this is
 * for a process that is about to die of a signal. */
void engine_remove_scratch(Engine *engine);
/* Appends the `key value` lines of the mount's `stats`. */
void engine_stats(Engine *engine, GString *out);

/* None of these loads a table. Arrays hold strings, and are freed with g_ptr_array_unref. */
GPtrArray *engine_table_names(Engine *engine);
/* Appends a line for each file of the data folder that is in no table, with the reason. */
void engine_ignored_files(Engine *engine, GString *out);
/* False if there is no such table. */
bool engine_table_mtime(Engine *engine, const char *table, int64_t *mtime_ns);
GPtrArray *engine_table_header(Engine *engine, const char *table, GError **error);
void engine_table_stats(Engine *engine, const char *table, GString *out);

typedef enum {
    REQUEST_SQL,     /* the answer to `text` */
    REQUEST_EXPLAIN, /* the DAG of `text`, which is not run */
    REQUEST_SCHEMA,  /* column,type,note of the table named `text` */
    REQUEST_TASK,    /* for engine_serve: `text` is what a coordinator sent */
} RequestKind;

/* The most of a query's text that a caller needs to read. The engine's own limit is far lower, and
 * its error names that limit. */
enum { QUERY_TEXT_ENOUGH = 16 << 20 };
enum { QUERY_SHORT_ANSWER_BYTES = 16 << 10 };

/* Is given each name that is neither a table nor a saved query, and may put a file of that name in
 * the scratch folder. It runs on a thread of the engine, and may wait until `*cancelled` is set. */
typedef struct {
    bool (*supply)(void *context, const char *name, const atomic_bool *cancelled, GError **error);
    void *context;
} TableSupplier;

/* query_start copies the strings. */
typedef struct {
    RequestKind kind;
    const char *text;
    size_t text_length;
    const char *label;      /* what messages call the text, such as "queries/top.sql" */
    const char *saved_name; /* NAME if the text is that of a saved query, else NULL */
    bool tables_only;       /* no name stands for a saved query */
    char **parameters;      /* each is "name=value"; NULL-terminated, or NULL */
    TableSupplier supplier; /* may be all NULL */
    Format format;
    bool header;
    int line_width; /* to which an aligned table is cut; 0: none */
    int fd;         /* receives the answer, and must stay open until the query has finished */
    /* True if `fd` is a private file, which the engine may truncate. The query can then be retried
     * after it has written rows, if a source changes under it. Otherwise it fails in that case. */
    bool fd_is_own;
    /* With an `fd` of -1, a short answer stays in memory. For a longer one, a thread of the engine
     * calls this once, for a private file or for -1 with errno. */
    int (*make_file)(void *context);
    /* May be NULL. Called once, cancelled or not, on a thread of the engine with no lock held,
     * when the state has become QUERY_DONE or QUERY_FAILED. It may release the query. */
    void (*finished)(Query *query, void *context);
    void *context;
} QueryRequest;

typedef enum { QUERY_WAITING, QUERY_RUNNING, QUERY_DONE, QUERY_FAILED } QueryState;

/* Queues the query. The caller releases it with query_unref, which does not cancel it. */
Query *query_start(Engine *engine, const QueryRequest *request);
/* For a finished query: its answer, which the caller frees; or NULL if that is in a file. */
GString *query_take_short_answer(Query *query);
void query_unref(Query *query);
void query_cancel(Query *query);
/* True once it has finished; false after `timeout_ms`, if that is not negative. */
bool query_wait(Query *query, int timeout_ms);

QueryState query_state(Query *query);
int query_progress_percent(Query *query);
/* Appends the `key value` lines of results/NAME.stats. */
void query_stats(Query *query, GString *out);
/* Whether the query has tried to read the saved query `name` so far, directly or through another
 * one. Names match in any letter case. Does no I/O. */
bool query_names_saved(Query *query, const char *name);

/* The rest is for finished queries. Texts are whole lines, may be empty, and live as long as the
 * query. */
const char *query_error(const Query *query);
/* Whether the failure may be transient: a lack of memory, or a disk error. */
bool query_failure_may_pass(const Query *query);
const char *query_notes(const Query *query);
const char *query_plan(const Query *query);
/* False once a table or saved query that it read has changed, or one that it did not find has
 * appeared. Its own text is not checked. Costs a stat of each source. */
bool query_is_current(const Query *query);
/* Whether its answer is still valid at `time`, in microseconds since 1970. One that used now() is
 * valid for a second after it finished, and one that used current_date until midnight. */
bool query_holds_at(const Query *query, int64_t time);
/* The mtime of its newest input, the clock included; 0 if it has none. */
int64_t query_inputs_mtime_ns(const Query *query);

/* A stream is the answer to a query as it changes. It is CSV with a first column `diff`: every row
 * as 1 at first, and then 1 or -1 for each row that comes or goes. */
typedef struct Stream Stream;

typedef struct {
    /* May block for as long as the reader is slow. A failure ends the stream. */
    bool (*write)(void *context, const char *bytes, size_t length, GError **error);
    void (*note)(void *context, const char *notes); /* those of the first answer; may be NULL */
    void *context;
} StreamSink;

/* The request's strings must outlive the stream, and its format and output are not used. If it has
 * a `saved_name`, the text is that saved query's, as it stands at each moment. */
Stream *stream_new(Engine *engine, const QueryRequest *request, StreamSink sink, GError **error);
/* Call it once. It returns true when the stream is cancelled, and false if the query fails. */
bool stream_run(Stream *stream, GError **error);
void stream_cancel(Stream *stream);
void stream_free(Stream *stream);

/* Makes this engine a worker of a cluster: runs the tasks that come on `socket` until it closes. */
bool engine_serve(Engine *engine, int socket, GError **error);

typedef struct {
    int64_t rows;      /* of the first answer */
    double difference; /* the largest relative difference; infinite if values are not numbers */
    char *finding;     /* the first real difference, for g_free; NULL if the answers agree */
} Comparison;

/* Compares two files that hold answers in FORMAT_PACKED, with headers. Doubles may differ by one
 * part in 10^9, and rows may come in any order that the query allows. */
bool answers_compare(int fd, int other_fd, Comparison *comparison, GError **error);

/* An answer is one run of a question, with the files that it produces.
 *
 * Call answer_new, then answer_start or answer_fail, then answer_collect once the engine has
 * finished. Until then the lock in results.c guards it. Afterwards it is immutable, and safe from
 * any thread. */
#pragma once

#include "fusefs/results/content.h"
#include "fusefs/results/question.h"

#include <sys/stat.h>

typedef enum {
    PART_ROWS,
    PART_ERROR,
    PART_CAUSE, /* what an open of the rows gets after a failure, in a format that shows it */
    PART_NOTES,
    PART_PLAN,
    PART_COUNT
} AnswerPart;

typedef struct {
    atomic_int references;
    Engine *engine;
    TempFiles *temp_files;
    Question *question;
    struct stat text_file; /* of a saved query, when it was read */
    uint64_t text_hash;    /* 0 if it was not read */
    Query *query;          /* NULL if it failed before reaching the engine */
    int fd;                /* receives long rows; the engine has it until the query ends */
    int64_t created_ns;
    int64_t replaces_ns; /* answer_time_ns of the outdated answer that it replaces, or 0 */
    bool finished;
    bool failure_may_pass;      /* transient, such as a full disk */
    Content *parts[PART_COUNT]; /* rows or an error, never both; notes only if there are some */

    /* These belong to results.c. */
    struct Results *owner;
    uint64_t started;
    char **held_at_start;

    /* These belong to answer_cache.c. */
    struct AnswerCache *cache;
    GList on_disk, variant;
} Answer;

Answer *answer_new(Engine *engine, TempFiles *temp_files, const Question *question);
Answer *answer_ref(Answer *answer);
void answer_unref(Answer *answer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Answer, answer_unref)

/* True if the query was submitted, and `finished` will be called. Otherwise the answer has failed.
 */
bool answer_start(Answer *answer, void (*finished)(Query *query, void *answer));
/* Finishes the answer with `message` as its error. */
void answer_fail(Answer *answer, const char *message);
/* Makes the parts, if the engine has finished and they are not made yet. */
void answer_collect(Answer *answer);

/* For a finished answer: a time such that any input that changes later gets a greater mtime, unless
 * it is backdated. */
int64_t answer_time_ns(const Answer *answer);
/* Whether its query file is unchanged. Another mount of the same storage may have written it. */
bool answer_text_is_current(const Answer *answer);
/* For a finished answer. Costs a stat of each input, and leaves out the clock. */
bool answer_is_current(const Answer *answer);
/* Whether a finished answer that used the clock will still be valid `micros` from now. */
bool answer_holds_for(const Answer *answer, int64_t micros);
/* Whether it has so far read any of the saved queries in the NULL-terminated `names`. */
bool answer_names_any(const Answer *answer, char *const *names);
/* Appends the lines of results/NAME.stats. With NULL, those of a query that has not started. */
void answer_stats(const Answer *answer, GString *out);

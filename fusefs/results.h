/* The latest answer to each question, and the opens that wait for one.
 *
 * The promise: an open gets an answer that takes in every write that had returned before it. A
 * writer's close reaches the daemon late, so a query is *held* from its first changed byte until it
 * is saved, and neither it nor anything built on it is answered meanwhile.
 *
 * Every function is safe from any thread, and none waits for a query but results_stop. */
#pragma once

#include "fusefs/answer.h"

typedef struct Results Results;

/* An open that may have to wait. */
typedef struct {
    void *request, *node;
    /* Ends the wait: with `content`, which the callee may reference and use, or else with `error`.
     * Called once, on any thread, with no lock of this module held. */
    void (*wake)(void *request, void *node, Content *content, int error);
    /* Asked as the wait begins, for a signal that came before results_interrupt could find it. */
    bool (*interrupted)(void *request);
} Opener;

Results *results_new(Engine *engine, Scratch *scratch);
/* Fails every wait, cancels every run and waits for them. Nothing starts afterwards. */
void results_stop(Results *results);
void results_free(Results *results);

/* The saved query `name` is being written: its answers are dropped and its runs cancelled. */
void results_hold(Results *results, const char *name);
/* Its file has been saved, and runs; or it has been removed. Runs that are built on it start again.
 * With a `failure`, the file could not be saved, and that is its error. */
void results_settle(Results *results, const char *name, const char *failure);
/* Whether there is such a saved query, or soon will be. */
bool results_knows(Results *results, const char *name);

typedef enum { RESULT_PENDING, RESULT_READY, RESULT_ABSENT } ResultState;

/* Starts nothing. If it is ready, the caller gets a reference in `*content`. The rows of a failed
 * query stay pending: the file is there, and opening it fails. */
ResultState results_peek(Results *results, const Question *question, AnswerPart part,
                         Content **content);
/* Appends the lines of results/NAME.stats. */
void results_stats(Results *results, const char *name, GString *out);
/* Appends why a view of the table failed, if one did and nothing has changed since. */
bool results_table_error(Results *results, const char *table, GString *out);

/* Parks an open until the question has a current answer, running it if need be. */
void results_wait(Results *results, const Question *question, AnswerPart part,
                  const Opener *opener);
/* Ends the wait of `request`, if it has one, with EINTR. */
void results_interrupt(Results *results, void *request);

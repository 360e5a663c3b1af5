/* Has large dictionaries built for the columns of text on which queries would gain by them.
 *
 * Most questions are asked once, so a query does not wait for a dictionary. It reads the plain
 * text, and the dictionary is built in the background once the query has ended. Only a query that
 * is asked again waits for it. */
#pragma once

#include "engine/base/job.h"
#include "engine/plan/logical/node.h"

/* The builder in the background. Safe from any thread. */
typedef struct Encoder Encoder;

Encoder *encoder_new(MemManager *memory, ThreadPool *thread_pool);
/* Cancels its work, and lets go of the tables. */
void encoder_free(Encoder *encoder);

/* The plan must be estimated. The work in the background starts when `arena` is freed. */
bool encoder_serve(Encoder *encoder, Arena *arena, const Plan *plan, const char *sql, Job *job,
                   GError **error);

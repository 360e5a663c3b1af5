/* A query's life on a runner, for engine.c. */
#pragma once

/* These have the shapes that runners_new takes. */
void query_run(void *task, void *unused);
void query_interrupt(void *query, void *unused);

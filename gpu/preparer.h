/* A background thread for slow work that later queries gain by: starting a card's driver, compiling
 * its kernels, copying columns to it, or building a large dictionary. Queries request the work and
 * go on without it. The first request starts the thread. Safe from any thread. */
#pragma once

#include "config/error.h"

#include <stdatomic.h>
#include <stdint.h>

typedef struct Preparer Preparer;

typedef struct {
    uint64_t key; /* a hash of the work, so that it is queued only once */
    /* Long work should give up once `*stopping` is set. */
    bool (*run)(void *context, const atomic_bool *stopping, GError **error);
    void *context;
    GDestroyNotify free_context; /* may be NULL */
} Preparation;

Preparer *preparer_new(void);
/* Drops the queued work, and waits for the work that is running. */
void preparer_free(Preparer *preparer);

/* Queues the work, and takes ownership of its context. If the last attempt at the same work failed,
 * returns that error, and tries again unless it was ERROR_COMPILE. */
bool preparer_add(Preparer *preparer, Preparation work, GError **error);

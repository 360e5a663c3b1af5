/* Chooses which of a pool's buffers to evict. Under plain LRU, a scan larger than the pool would
 * push out everything, its own beginning included, so a buffer is on trial until it is used again:
 *
 *   - A newcomer displaces the latest buffer on trial, if there is one. A long scan thus recycles a
 *     few buffers, and its next pass finds the rest.
 *   - A key that was evicted, and is wanted again while the least recently used buffer has still
 *     not been, displaces that buffer instead. A new working set thus replaces an old one.
 *
 * It leaves locking to the pool. For mem/ alone. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* One buffer's part. */
typedef struct {
    GList in_idle, in_trial;
    uint64_t hash, last_use;
    bool on_trial;
} Use;

enum { RECENCY_GHOSTS = 1 << 13 };

/* All zeroes is empty. */
typedef struct {
    GQueue idle, trial; /* unpinned buffers, oldest first: all, and those on trial */
    uint64_t clock;
    struct {
        uint64_t hash, last_use;
    } ghosts[RECENCY_GHOSTS]; /* evicted keys, as many as happen not to collide */
} Recency;

/* Starts the pinned `buffer`'s record, on a miss. */
void recency_begin(const Recency *recency, Use *use, void *buffer, uint64_t key_hash);
/* The buffer has lost its last pin, and may be chosen. */
void recency_add(Recency *recency, Use *use);
/* The buffer is pinned again or is going. Either way its trial is over. */
void recency_remove(Recency *recency, Use *use);
void recency_remember(Recency *recency, const Use *evicted);
/* The buffer that should make way for `newcomer`; NULL if all are pinned. */
void *recency_victim(Recency *recency, const Use *newcomer);

/* The eviction order of a pool. */
#include "mem/recency.h"

void recency_begin(const Recency *recency, Use *use, void *buffer, uint64_t key_hash)
{
    const Use *oldest = (const Use *)recency->idle.head; /* the link is its first member */
    size_t slot = key_hash % RECENCY_GHOSTS;
    bool recurs = oldest && recency->ghosts[slot].hash == key_hash &&
                  recency->ghosts[slot].last_use > oldest->last_use;
    *use = (Use){{.data = buffer}, {.data = buffer}, .hash = key_hash, .on_trial = !recurs};
}

void recency_add(Recency *recency, Use *use)
{
    use->last_use = ++recency->clock;
    g_queue_push_tail_link(&recency->idle, &use->in_idle);
    if (use->on_trial)
        g_queue_push_tail_link(&recency->trial, &use->in_trial);
}

void recency_remove(Recency *recency, Use *use)
{
    g_queue_unlink(&recency->idle, &use->in_idle);
    if (use->on_trial)
        g_queue_unlink(&recency->trial, &use->in_trial);
    use->on_trial = false;
}

void recency_remember(Recency *recency, const Use *evicted)
{
    size_t slot = evicted->hash % RECENCY_GHOSTS;
    recency->ghosts[slot].hash = evicted->hash;
    recency->ghosts[slot].last_use = evicted->last_use;
}

void *recency_victim(Recency *recency, const Use *newcomer)
{
    if (newcomer->on_trial && recency->trial.length)
        return g_queue_peek_tail(&recency->trial);
    return g_queue_peek_head(&recency->idle);
}

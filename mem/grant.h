/* A grant is an operator's share of primary memory. It is asked for ahead of need, and the blocks
 * that it is for are then allocated as MEM_MANDATORY, so they cannot be refused half way through a
 * sort or a restore. One thread at a time. */
#pragma once

#include "mem/manager.h"

typedef struct {
    MemAccount *account;
    size_t bytes;
} Grant;

/* Whether the grant is, or can be made, at least `needed`. If not, it keeps what it was given. */
bool grant_cover(Grant *grant, size_t needed);
/* Gives back all but `kept`. */
void grant_shrink(Grant *grant, size_t kept);

static inline void grant_move(Grant *to, Grant *from)
{
    to->bytes += from->bytes;
    from->bytes = 0;
}

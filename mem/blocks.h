/* Where the manager's blocks come from, and the spare ones that wait to be used again. It does no
 * accounting. For mem/ alone. Safe from any thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct Blocks Blocks;

/* With `huge`, small blocks share huge pages, so a little more is resident than was asked for. */
Blocks *blocks_new(bool huge);
/* There must be no spare block left. */
void blocks_free(Blocks *blocks);

/* What a block of `size` bytes really takes. Every size below is one that this returned. */
size_t block_size(size_t size);
/* Whether a block of this size may become a spare one. */
bool block_is_reusable(size_t size);

/* NULL if the system refuses. */
void *blocks_allocate(Blocks *blocks, size_t size);
/* Gives the memory back to the system. */
void blocks_release(Blocks *blocks, void *block, size_t size);

/* Returns the size of all the spare blocks, this one included. */
size_t blocks_add_spare(Blocks *blocks, void *block, size_t size);
/* The latest spare block of this size, or NULL. */
void *blocks_take_spare(Blocks *blocks, size_t size);
/* Releases the oldest spare blocks until `wanted` bytes have gone, and returns how many did. */
size_t blocks_release_spare(Blocks *blocks, size_t wanted);

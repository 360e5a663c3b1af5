/* For the shard mapper: what each shard computes, and how the results are merged. */
#pragma once

#include "engine/plan/node.h"

/* The input that `node` can leave to shards: that of an aggregate whose calls can all be merged, or
 * that of the sort under a top-k's LIMIT. Else NULL. */
Node *shard_merge_input(const Node *node);

/* Returns what takes the place of `node`. `split` is its shard_merge_input, for one shard, and
 * `gather` a GATHER that still lacks its input and columns. */
Node *shard_merge(Arena *arena, const Node *node, Node *split, Node *gather);

/* What other passes need to know of the windows that the binder makes for percentiles. */
#pragma once

#include "engine/plan/logical/node.h"

/* Whether `node` is a window that computes nothing but the ranks and counts of percentiles. */
bool percentiles_is_ranking(const Node *node);
/* Splits a grouping into one for each such window below it, and one for its other calls, and joins
 * them. Returns NULL if there is nothing to split, or if that would not allow selection. */
Node *percentiles_split(Arena *arena, Node *aggregate);

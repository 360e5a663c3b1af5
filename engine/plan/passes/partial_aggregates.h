/* Splits aggregate calls into a partial aggregate, over smaller groups, and a final one that
 * combines its results. */
#pragma once

#include "engine/plan/logical/node.h"

bool partial_can_split(const AggregateCall *call);
/* Adds the partial call to `first`, and the final call to `second`, which is above it. If the
 * result needs a last computation, that is added to `map`, which is above both. */
void partial_split(Arena *arena, AggregateCall call, Node *first, Node *second, Node *map);
/* The same for all the calls of a grouping, which is `second`. Returns it, or a MAP above it. */
bool partial_can_split_all(const Node *aggregate);
Node *partial_split_all(Arena *arena, Node *first, Node *second);
/* Whether all can be split, and none is a sum of doubles, whose partial sums would be rounded. */
bool partial_can_split_exactly(const Node *aggregate);
/* Adds `call` with this one argument, and returns its result. */
Expr *partial_add_call(Arena *arena, Node *aggregate, AggregateCall call, Expr *argument);

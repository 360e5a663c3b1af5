/* The partition tree, through which aggregates, joins and unordered windows spill. Its leaves wait
 * on a stack. The caller takes one at a time and, if that does not fit in memory, splits it on the
 * next bits of its rows' hashes, which puts its children on the stack:
 *
 *                in memory   on the stack
 *   spill                    A B
 *   take         A           B
 *   split                    A0 A1 B
 *   take         A0          A1 B
 *
 * One thread at a time. */
#pragma once

#include "spill/rowset.h"

typedef struct {
    RowSet rows;
    RowSet companions; /* rows with the same hashes, split along with them: a join's probing side */
    int bits;          /* of the hash, used so far */
    int level;
    bool stuck; /* the last split left it nearly whole, as one hot key does */
} Partition;

typedef struct {
    GArray *leaves;
    int bits_a_split;
} PartitionTree;

/* Takes the rows of `count` partitions, a power of two. `companions` may be NULL. */
PartitionTree partition_tree_new(RowSet *rows, RowSet *companions, int count, int bits_a_split);
void partition_tree_clear(PartitionTree *tree);

/* False if there is none left. The caller clears the partition, or hands it back. */
bool partition_take(PartitionTree *tree, Partition *partition);
void partition_put_back(PartitionTree *tree, const Partition *partition);
void partition_clear(Partition *partition);

bool partition_can_split(const PartitionTree *tree, const Partition *partition);
/* Leaves `partition` cleared. Rows keep their order. Needs a page for each child. */
bool partition_split(PartitionTree *tree, Partition *partition, GError **error);

/* Hash joins. A BUILD step only materialises rows. They are indexed when a pipeline is about to
 * probe them, and if they do not fit in memory then, the pipeline is cut at that probe. */
#pragma once

#include "engine/exec/pipeline/run.h"

/* Indexes the join tables of the run's pipeline. If it cuts the pipeline, it runs the first
 * part. */
bool joins_prepare(Run *run, GError **error);
/* Frees the indexes, and the rows, that nothing will read again. */
void joins_release(Run *run);
/* Runs a pipeline that starts with a blockwise probe, a partition or a block at a time. */
bool join_blockwise(Run *run, GError **error);

/* The memory that an index for so many rows takes. `may_rank` allows a ranked one. */
size_t join_index_bytes(const Step *table, int64_t row_count, bool may_rank);
/* Indexes `rows`, which must be in memory. Fills in `index`, except for null_row and is_last, with
 * memory owned by `owner`. */
bool join_index(Execution *execution, const Step *table, const RowSet *rows, bool may_rank,
                RowSet *owner, JoinIndex *index, GError **error);

/* For a table that has been indexed. Packing takes as much memory again as its rows, from `owner`.
 */
bool chains_gain_from_packing(const Operator *probe, const RowSet *rows, const JoinIndex *index);
bool chains_pack(Execution *execution, const JoinIndex *index, RowSet *owner, GError **error);

/* Lets a query avoid decoding a chunk of a deferred table twice. Both calls are only hints. */
#pragma once

#include "engine/store/table/table.h"

/* The column will be scanned again, so chunk_pin_once is to keep its chunks from the first time. */
void chunks_expect_rescan(const Table *table, int column);
/* Whether another thread is filling the chunk, so that pinning it now would wait, or repeat that.
 */
bool chunk_is_being_filled(const Table *table, int column, int fragment);

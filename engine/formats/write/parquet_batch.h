/* Turns rows into a batch of columns, each split into Parquet's levels and values (Dremel's
 * shredding). A batch is plain bytes, so batches are collected by joining them. */
#pragma once

#include "engine/formats/parquet/chunk_writer.h"
#include "engine/formats/write/methods.h"

typedef struct {
    uint32_t size; /* of the whole batch, which keeps the next one aligned */
    uint32_t rows;
    /* From the batch's start. Column i has its levels from offset 2i, and its values from the next
     * up to the one after. */
    uint32_t offsets[];
} ColumnBatch;

/* Appends one batch. */
bool column_batch_write(const Writer *writer, const OutputLeaf *leaves, const uint8_t *rows,
                        int64_t count, int row_size, WriterBuffer *buffer, GError **error);
/* Joins part number `part`, as `offsets` counts them, of all the batches, with PLAIN_PADDING. */
bool column_batches_gather(const Buffer *batches, int part, Buffer *out, GError **error);

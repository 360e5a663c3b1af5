/* Cuts the rows of a file into blocks, which threads can then read side by side. Only a scan from
 * the top can tell whether a line end is inside quotes, so the cutting is done in sequence; it is
 * many times as fast as the rest. The cuts depend on the file and the block size alone. */
#pragma once

#include "engine/csv/buffer.h"
#include "engine/csv/dialect.h"

/* The caller fills in the first five members. One thread at a time. */
typedef struct {
    const CsvSource *source;
    const CsvDialect *dialect;
    CsvInput *input;
    size_t block_size;
    Buffer carry; /* what has been read beyond the last block */
    int64_t offset, lines;
    bool ended;
} CsvBlocks;

typedef struct {
    Buffer buffer;
    char *bytes; /* whole records; CSV_PADDING can be read before and after them */
    size_t length;
    size_t values_end; /* records from here on are the blank lines at the end of the file */
    int64_t offset;    /* from the first row of the file */
    int64_t line;
} CsvBlock;

/* After the last block, `length` is 0. A block is larger than block_size only if a row is. */
bool csv_blocks_next(CsvBlocks *blocks, CsvBlock *block, GError **error);

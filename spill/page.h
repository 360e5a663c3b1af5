/* A page holds rows of one size from its start, and their text from its end. It holds no pointer,
 * so it can be written to disk, or sent elsewhere, as it is. Freestanding. */
#pragma once

#include <stdint.h>

/* The free middle of a page: rows grow up, and text down. */
typedef struct {
    uint8_t *row, *text;
} PageCursor;

/* A text in a row. */
typedef struct __attribute__((packed, aligned(4))) {
    int64_t distance; /* to its bytes, from this field */
    int32_t length;   /* -1: NULL */
} TextField;

/* Rows that are partitioned start with a 64-bit hash. Its bits from here up choose the partition,
 * the lowest first; those below are for tags, and the highest for the slots of tables. */
enum { HASH_PARTITION_SHIFT = 16, HASH_PARTITION_BITS = 28 };

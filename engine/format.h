/* The forms in which an answer is written. Part of engine.h. */
#pragma once

typedef enum {
    FORMAT_CSV,
    FORMAT_TSV,
    FORMAT_JSONL,
    FORMAT_TXT,
    FORMAT_LINES,  /* one column's values, one a line, unquoted, with line breaks escaped */
    FORMAT_PACKED, /* binary and exact: for shards, and with a header for answers_compare */
} Format;

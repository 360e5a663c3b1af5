/* One version of a table, as queries see it.
 *
 * Its rows are cut into fragments, and a chunk is one column of one fragment. A chunk enters the
 * CPU tier, in its column's form, when it is pinned. A Table is immutable: once a source changes,
 * the store makes a new one, and queries that hold the old one go on reading the old rows. (If
 * those were to come from the source itself, as Parquet's do, the query is run again.) Every
 * function is safe from any thread. */
#pragma once

#include "engine/base/job.h"
#include "engine/base/share.h"
#include "engine/store/catalog/version.h"
#include "engine/types/physical_type.h"
#include "mem/arena.h"
#include "mem/pool.h"

typedef struct {
    PhysicalType ptype;
    const char *name;
    bool hidden;               /* not part of `*`: `_file`, or the `_line` of a log */
    bool is_file_name;         /* `_file`, which no file holds */
    bool unique;               /* proved: no value occurs twice */
    int64_t distinct;          /* exact for coded text, else an estimate */
    int64_t null_count;        /* an estimate if ptype.nullable, unless it is all the rows */
    double real_min, real_max; /* of a DOUBLE column */
    const char *note;          /* for schema.csv; may be empty */
    const char *notes;         /* whole lines, for the notes of queries that read it; or NULL */
    /* For text that is mostly numbers or dates, else NULL: the file, line and value that made it
     * text, and on a second line, if there is one, "hint: " and the setting that settles it. */
    const char *why_text;
    bool holds_codes; /* text of digits, such as 0042, that a number would not keep */
    bool unordered; /* numbers or dates but for why_text, so that the order of text would mislead */
    /* Text with a second reading, such as t and f, or 1.1 and 1.10, has this type in conditions or
     * in arithmetic. Else it is TYPE_NULL. The next three tell more of such text. */
    Type second_type;
    bool spellings_differ; /* two of its texts are one number */
    bool decimal_commas;
    bool has_markers;  /* such as NA, which the second reading takes for NULL */
    uint8_t candidate; /* the Candidate for its cells, unless their file shows its own */
} TableColumn;

typedef struct {
    uint64_t key; /* a hash of its name */
    int64_t rows;
} FileExtent;

/* Which rows one version of a table has. It tells the versions of one lineage apart. */
typedef struct {
    const FileExtent *files; /* in the table's order */
    int file_count;
} TableExtent;

typedef struct {
    const char *name;
    uint64_t id; /* no other Table of this store ever has it */
    /* Of two Tables of one store with the same lineage, the later has only gained rows: whole
     * files, or rows at the ends of files. They have the same columns, and the same values in the
     * rest. */
    uint64_t lineage;
    bool grows; /* the store has seen rows appended to it */
    TableExtent extent;
    TableVersion version;
    int64_t row_count;
    int column_count;
    const TableColumn *columns;
    int fragment_count;
    const int32_t *fragment_rows; /* each from 1 to twice engine.fragment_rows */
    bool is_deferred;             /* some chunks are decoded from the source when pinned */
    const char *notes;            /* whole lines, about its files as a whole; may be empty */
} Table;

/* Sets `*added` to the rows that the table has gained since an `earlier` version of its lineage.
 * False if that version is not an earlier one. */
bool table_rows_since(const Table *table, TableExtent earlier, Arena *arena, Share *added);

/* Kernels read whole vectors, so a chunk can be read this far past its last value. */
enum { CHUNK_PADDING = 512 };

/* Bounds the values or codes in one chunk of a column that ptype_is_integer. min > max if all are
 * NULL. The bounds may be loose. */
Range chunk_range(const Table *table, int column, int fragment);
/* In the CPU tier, padding included. For plain text it may be an estimate. */
size_t chunk_size(const Table *table, int column, int fragment);
/* The same, but exact. It may have to pin the chunk. */
bool chunk_measure(const Table *table, int column, int fragment, Job *job, size_t *size,
                   GError **error);

/* The chunk's key in the CPU and device tiers. Versions of a table share it for as long as the
 * chunk has the same rows in the same form. */
PoolKey chunk_key(const Table *table, int column, int fragment);

/* pin->data is an array of values in the column's form, or a text block. If the chunk's cache file
 * turns out to be damaged, the file is dropped and the error is ERROR_SOURCE_CHANGED. */
bool chunk_pin(const Table *table, int column, int fragment, Job *job, PoolPin *pin,
               GError **error);
/* For a caller that will not pin the chunk again. One that is decoded from its source, or is
 * unlikely to be read again, enters the tier only when it is wanted a second time, so a single scan
 * fills no memory. */
bool chunk_pin_once(const Table *table, int column, int fragment, Job *job, PoolPin *pin,
                    GError **error);
void chunk_unpin(const Table *table, PoolPin *pin);

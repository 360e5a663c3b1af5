/* Large dictionaries, for text that repeats but has too many values to be coded as it is loaded.
 *
 * Such a dictionary costs a few scans of its column, so it is built only when a query computes on
 * the column, and lasts as long as that version of the table. The column then has a coded twin,
 * which lies in Table.columns beyond column_count, and has chunks like any other. A query may read
 * either. Every function is safe from any thread. */
#pragma once

#include "engine/store/table/interner.h"
#include "engine/store/table/table.h"

typedef struct {
    const TableColumn *column; /* the twin */
    LargeCodebook codebook;
    uint64_t table_id;
} Encoding;

/* NULL if the column has none yet. */
const Encoding *table_encoding(const Table *table, const TableColumn *column);

typedef enum {
    ENCODE_NEEDLESS,
    ENCODE_LATER,
    ENCODE_NOW, /* the same query wanted it last time */
} EncodingUrgency;

/* Notes that a query is about to compute on many rows of the column. */
EncodingUrgency table_want_encoding(const Table *table, const TableColumn *column,
                                    unsigned query_hash);
/* Builds an encoding that was wanted, if there is memory for it, or waits for the job that is
 * building it. Fails only if the job must stop, or the source has changed. */
bool table_encode(const Table *table, const TableColumn *column, Job *job, GError **error);

/* ---- For the store's own use. */

typedef struct Encodings Encodings;
struct StoredTable;

/* Prepares a table that is not yet shared. Encodings are secondary memory. They also take their
 * size from `*room`, which all tables share, since they cannot be dropped while their table is in
 * use. */
void table_allow_encodings(struct StoredTable *table, MemManager *memory, _Atomic int64_t *room);
/* The bytes that they hold. `encodings` may be NULL. */
size_t encodings_size(const Encodings *encodings);

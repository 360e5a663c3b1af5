/* The inside of a Table: a list of segments, and an index of their column blocks.
 *
 *   assemble.c       obtains the segments, and lines up their blocks under the table's columns
 *   union_schema.c   finds those columns and their types
 *   column_stats.c   gives each column its form and its statistics
 *   fragments.c      cuts the rows into fragments, and gives each chunk an id
 *   lineage.c        tells whether it only adds rows to the version before
 *   chunk.c          turns blocks into a chunk when a query pins it
 *   deferred.c       does that for blocks whose values are still in their source file
 *   encoding.c       adds large dictionaries later, when queries want them */
#pragma once

#include "engine/store/segment/load.h"
#include "engine/store/table/table.h"
#include "mem/arena.h"

typedef struct {
    uint64_t id, absorbed; /* see Segment and SegmentHead */
    uint64_t reading;      /* a hash of the candidates by which its columns are parsed */
    bool starts_file;
    const char *file_name;   /* of its source, followed by TEXT_PADDING */
    const TableFile *source; /* if it has deferred blocks, else NULL */
    int64_t rows;
    int64_t end_row_group; /* in the table; its first is the previous segment's end */
} TableSegment;

typedef struct {
    Range range; /* see chunk_range */
    uint64_t id;
    size_t size;
    bool size_estimated;    /* plain text with a deferred block */
    bool was_wanted;        /* see chunk_pin_once; accessed atomically */
    bool is_filling;        /* see chunk_is_being_filled; likewise */
    uint32_t measured_size; /* of such a chunk, once it has been pinned; accessed atomically */
    int32_t *codes;         /* of a coded twin, which never leave memory: see encoding.h */
} Chunk;

typedef struct {
    ColumnBlock *blocks; /* one for each row group */
    Chunk *chunks;       /* one for each fragment */
    Codebook *codebook;  /* of coded text, else NULL */
} StoredColumn;

typedef struct StoredTable {
    Table table;
    Arena *arena;
    DiskCache *cache;
    Pool *pool;
    const char *folder; /* in the disk tier */
    uint64_t chunk_owner;
    TableColumn *columns;
    StoredColumn *stored;
    TableSegment *segments;
    int segment_count;
    /* The stripes of the segments and their patches, with an fd of -1 where they are not kept open.
     */
    ARRAY(SegmentFile *) files;
    int64_t row_group_count;
    int64_t *first_row_groups; /* of each fragment, and then row_group_count */
    const char *properties;    /* `key value` lines about how the files were read */
    int64_t disk_size;
    size_t memory_size;
    struct Encodings *encodings; /* NULL if no column can have one */
    bool is_mounted;
    atomic_bool was_reopened; /* by a job other than the one that loaded it */
    atomic_bool broken; /* a segment was missing or damaged, so the table must be assembled again */
    /* These belong to store.c, under its lock. */
    struct Store *store;
    int references;
    bool current; /* the store still hands it out */
    bool charged; /* memory_size is counted as secondary memory */
    GList idle;   /* in the store's list, while it is current and has no references */
} StoredTable;

/* Loads what the disk tier lacks. If `agreed` is not NULL, it dictates the columns and their types,
 * since the listing holds only some of its files. */
StoredTable *table_assemble(Loader *loader, Pool *pool, const Table *agreed, GError **error);
/* A table with no columns yet. */
StoredTable *table_new(const Loader *loader, Pool *pool);
void table_free(StoredTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StoredTable, table_free)

/* What the store remembers of a table's latest version. */
typedef struct Lineage Lineage;

Lineage *lineage_new(void);
void lineage_free(Lineage *lineage);
/* Sets the table's lineage, `grows` and extent, and moves `lineage` on to this version. */
void table_continue_lineage(StoredTable *table, Lineage *lineage);

/* PoolKey.owner for the chunks of every version of the table that has this folder. */
uint64_t table_chunk_owner(const char *folder);
/* The set of the table's values of PoolKey.item. It points into the table. */
GHashTable *table_chunk_ids(const StoredTable *table);

/* Sets the error of a worker that sees other files than its coordinator, and returns false. */
bool table_fail_mismatch(const char *name, GError **error);

/* ---- For this folder's own use. */

/* Zeroed memory that lasts as long as the table, and counts towards its size. */
void *table_allocate(StoredTable *table, const Config *config, size_t size, GError **error);

/* What the segments know about a column's distinct values. */
typedef struct {
    Sketch sketch;
    ColumnBlock *dictionaries; /* one for each segment */
} DistinctValues;

/* The columns must have their types and blocks. `distinct` has an element for each. */
bool table_find_column_stats(StoredTable *table, const Loader *loader,
                             const DistinctValues *distinct, GError **error);
/* The columns must have their forms. */
bool table_make_fragments(StoredTable *table, const Config *config, GError **error);

/* As chunk_pin, but a chunk that is not in the CPU tier stays out of it. */
bool chunk_pin_privately(const Table *table, int column, int fragment, Job *job, PoolPin *pin,
                         GError **error);

/* Reads the blocks of one table, and keeps the last segment file open. One thread at a time. */
typedef struct {
    const StoredTable *table;
    Buffer buffer;
    SegmentFile opened;
} BlockReader;

BlockReader block_reader_new(const StoredTable *table, MemAccount *account);
void block_reader_release(BlockReader *reader);
/* Reads and unpacks into the reader's buffer, followed by TEXT_PADDING; or into `into`, which is
 * NULL for a block of text. */
const char *block_reader_read(BlockReader *reader, const ColumnBlock *block, char *into,
                              GError **error);

/* Where in a chunk a block's values go. A chunk of plain text grows, so it is a buffer, whose
 * length is where the next text goes. */
typedef struct {
    char *values;
    Buffer *text;
    size_t row;
} ChunkPlace;

/* Fails with ERROR_SOURCE_CHANGED if the source file is no longer the table's. */
bool deferred_block_fill(BlockReader *reader, int column, int64_t row_group, ChunkPlace place,
                         Job *job, GError **error);
/* Returns TableSegment.source for the file. */
const TableFile *deferred_source_keep(StoredTable *table, const TableFile *file);
/* In a column of text, makes a deferred block of another type, and its segment's dictionary, plain
 * text. Leaves any other block alone. */
void deferred_block_adapt(ColumnBlock *block, Type type, ColumnBlock *dictionary);
/* Estimates the distinct values of the deferred ones among a column's blocks. */
int64_t deferred_blocks_distinct(const ColumnBlock *blocks, int64_t count);

/* What to multiply an exact block's integers by, to get the unit of the column's type. */
Int128 column_block_factor(const ColumnBlock *block, Type type);
/* Bounds on the block's values or codes, if the column's form is integers; min > max for none. */
Range column_block_range(const StoredTable *table, int column, const ColumnBlock *block);
/* The value in every row of a BLOCK_FILE_NAME. */
Text column_block_file_name(const StoredTable *table, const ColumnBlock *block);

/* A column of another type has blocks of text where the cells hold only markers such as NA. */
static inline bool column_block_is_null(const ColumnBlock *block, Type type)
{
    return block->kind == BLOCK_NULLS || (block->kind >= BLOCK_CODED && !type_is_string(type));
}

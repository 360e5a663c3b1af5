/* A segment holds the rows of one byte range of one source file. A file that is loaded at once is
 * one segment, and one that has grown since is a chain of them; see chain.c. A segment's rows never
 * change, and depend only on the file up to its end and on the table's settings. So it serves every
 * version of the table that still has those bytes. It is one file of the disk tier:
 *
 *   column blocks ...   columns (LZ4)   row groups   names   trailer
 *
 * The trailer has the SegmentHead and each section's checksum. A block's checksum is in its row
 * group. The blocks of a large segment are spread over several files; see stripes.h.
 *
 * Each block is parsed by the candidate that seemed likely at the time. If the table's column ends
 * up with another, the segment gets a patch: a second file in this format, with only such columns,
 * parsed by the right candidates. */
#pragma once

#include "engine/store/catalog/catalog.h"
#include "engine/store/segment/column_block.h"

typedef struct {
    ByteRange range;          /* in the source file, as it is on disk */
    uint64_t source_checksum; /* of those bytes; see byte_source_checksum */
    uint64_t edges_checksum;  /* under append_only; see checksum_of_edges */
    uint64_t absorbed;        /* the id of the last segment whose rows it took over, or 0 */
    bool has_writer;          /* as it was read; see SourceFile */
    FileInfo info;            /* of the file up to the segment's end */
    int64_t part_size;        /* a patch must use the same, to get the same row groups */
    int64_t row_group_count;
    int key_columns; /* the last of the columns, which come from key=value folders */
    int stripe_count;
    /* Of the stripes after the first: what names them, and their size. */
    uint32_t stripe_key;
    int64_t stripe_bytes;
} SegmentHead;

typedef struct {
    TypeSummary summary;
    CandidateSet misread; /* the candidates for which some block has the wrong values */
    Sketch sketch;
    /* The column's distinct texts, as a BLOCK_CODED. BLOCK_PLAIN if they are too many, and
     * BLOCK_NULLS if there are none. */
    ColumnBlock dictionary;
} SegmentColumn;

typedef struct {
    int64_t offset; /* in the source, which gives the row groups' order */
    int64_t rows;
    ColumnBlock blocks[]; /* one for each column */
} RowGroup;

/* A segment's metadata: everything but the blocks' bytes. */
typedef struct {
    SegmentHead head;
    Buffer columns, row_groups;
    Buffer names; /* one after another, each with its terminator */
    /* The rest is set by reading. */
    uint64_t id; /* the same for any two segments with the same key and source bytes */
    int64_t file_size;
    uint64_t trailer_checksum, version_tag;
    int merged_count; /* in segments_visit: how many more segments it stands for */
} Segment;

Segment segment_new(MemAccount *account);
void segment_release(Segment *segment);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Segment, segment_release)

static inline int segment_column_count(const Segment *segment)
{
    return segment->head.info.column_count;
}

static inline SegmentColumn *segment_column(const Segment *segment, int column)
{
    return (SegmentColumn *)segment->columns.bytes + column;
}

static inline const char *segment_next_name(const char *name)
{
    return name + strlen(name) + 1;
}

static inline size_t segment_row_group_size(const Segment *segment)
{
    return sizeof(RowGroup) + (size_t)segment_column_count(segment) * sizeof(ColumnBlock);
}

static inline RowGroup *segment_row_group(const Segment *segment, int64_t index)
{
    return (RowGroup *)(segment->row_groups.bytes +
                        (size_t)index * segment_row_group_size(segment));
}

/* Goes into every key, so that a segment in another format is never read. */
uint64_t segment_format(void);

typedef struct {
    const char *path;
    int fd;
    /* While it is written: the bytes handed out to its writers, and to those of all recent ones. */
    _Atomic int64_t size;
    _Atomic uint64_t *batch_size;
    /* In a table: tells this file from a later one of its name. 0 for a stripe with no trailer,
     * whose name is never used again. */
    uint64_t trailer_checksum;
} SegmentFile;

/* Returns the offset at which the bytes were written, or -1. Safe from any thread. */
int64_t segment_append(SegmentFile *file, const void *bytes, size_t size, GError **error);
/* Writes the metadata, and tags the segment as the last of `source`. */
bool segment_finish(SegmentFile *file, uint64_t key, const Segment *segment,
                    const TableFile *source, GError **error);

/* Sets all but the buffers. False if the file has no sound trailer for this key. */
bool segment_read_head(const SegmentFile *file, uint64_t key, Segment *segment);
/* In these two, whatever is wrong with the file is ERROR_SOURCE_CHANGED. */
bool segment_read(const SegmentFile *file, uint64_t key, Segment *segment, GError **error);
bool segment_read_block(const SegmentFile *file, const ColumnBlock *block, void *bytes,
                        GError **error);
/* Whether the open file does not end in the trailer that `file` was made for. */
bool segment_is_replaced(const SegmentFile *file);

/* A segment's version tag records the latest version of its source for which the chain was checked,
 * and found to end in this segment. It is the only part of the file that is ever rewritten. If it
 * is torn or lost, the checksums are simply computed again. */
bool segment_is_last(const Segment *segment, const TableFile *source);
void segment_mark_checked(const char *path, const Segment *segment, const TableFile *source);

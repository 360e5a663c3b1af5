/* Gets the segments of a table's files: obtain.c looks for them in the disk tier, chain.c works
 * out which are missing or out of date, and load.c builds those. */
#pragma once

#include "engine/store/catalog/catalog.h"
#include "engine/store/segment/disk_cache.h"

typedef struct LoadWorker LoadWorker;

/* What the loads of one table share. The caller fills in all but `workers`. */
typedef struct {
    const Config *config;
    DiskCache *cache;
    const TableListing *listing;
    const char *folder; /* the table's, in the disk tier */
    Job *job;
    GHashTable *named; /* of a narrow table, the columns to read; else NULL */
    LoadWorker *workers;
} Loader;

void loader_start(Loader *loader);
/* Of the `segments_used`, those that the loader did not build count as hits in the disk tier. */
void loader_end(Loader *loader, int64_t segments_used);

/* In a patch, marks a column that is left out. */
enum { PATCH_NONE = -1 };

/* Names one of a file's segments, or a patch of it. */
typedef struct {
    const TableFile *file;
    const Segment *previous; /* in the file's chain, or NULL. Its buffers are not used. */
    const Segment *base;     /* the segment to patch, or NULL */
    const int8_t *patch;     /* with `base`: for each of its columns, a Candidate or PATCH_NONE */
    /* For segment_build, without `base`. */
    int64_t end;
    uint64_t absorbed; /* see SegmentHead */
} SegmentRequest;

char *segment_path(const Loader *loader, const SegmentRequest *request);

/* The functions below fail with ERROR_SOURCE_CHANGED if a file is no longer as it was listed. */

/* Reads a segment's metadata, after building it on all workers if need be. Unless `fd` is NULL, it
 * gets the segment file's descriptor, which the caller closes. Obtaining a file's first segment
 * brings its whole chain up to date. The others follow, until one is segment_is_last. */
bool segment_obtain(const Loader *loader, const SegmentRequest *request, Segment *segment, int *fd,
                    GError **error);

/* Shows `visit` each file in order, as if it were one segment: its chain's columns are merged, and
 * its row groups are only counted. One file's metadata is in memory at a time. */
typedef bool SegmentVisitFunc(void *context, int file, const Segment *segment, GError **error);
bool segments_visit(const Loader *loader, SegmentVisitFunc *visit, void *context, GError **error);

/* Builds the patches of small files side by side, which is faster than obtaining them in turn.
 * `plan` is called on any thread, and returns a patch for g_free, or NULL if none is needed. */
typedef int8_t *PatchPlanFunc(const void *context, const TableFile *file, const Segment *base);
bool segments_preload_patches(const Loader *loader, PatchPlanFunc *plan, const void *context,
                              GError **error);

/* The most bytes that a fragment's chunks should take, so that each worker can pin them all. */
size_t fragment_size_limit(const Config *config);

/* ---- For this folder's own use. */

/* In place of a worker. A task must pass its own worker instead, since it cannot start others. */
enum { LOAD_ON_ALL_WORKERS = -1 };

/* A hash of all that decides a segment's content, except the bytes of its source. */
uint64_t segment_key(const Loader *loader, const SegmentRequest *request);
/* Reads only the trailer, so the rest may yet turn out to be damaged. */
bool segment_find_head(const Loader *loader, const SegmentRequest *request, Segment *segment);
/* A missing file is ERROR_SOURCE_CHANGED. So is a damaged one, which is removed. */
bool segment_read_cached(const Loader *loader, const SegmentRequest *request, Segment *segment,
                         int *fd, GError **error);
/* Whether the chain that starts with `first` was checked against the file as it is listed. */
bool chain_is_current(const Loader *loader, const TableFile *file, const Segment *first);
bool chain_update(const Loader *loader, const TableFile *file, int worker, GError **error);
/* Fails unless a segment that was just built holds a state that its file has really been in. */
bool chain_check_built(const Loader *loader, const SegmentRequest *request, const SegmentHead *head,
                       int worker, GError **error);
bool segment_build(const Loader *loader, const SegmentRequest *request, int worker, GError **error);

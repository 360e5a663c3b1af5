/* The disk tier: the folders and names of segment files, and their removal.
 *
 *   cache/TABLE/source      a symbolic link to the table's file or folder
 *   cache/TABLE/SEGMENT     8 hex digits for the source file's name, then 8 for the segment's key
 *                           or for one of its stripes; see stripes.h
 *   cache/TABLE/tmp-XXXXXX  a segment that is being written
 *
 * Processes share it, and rely on no lock. A segment appears whole, by rename, and whoever finds
 * one missing or damaged builds it again. Safe from any thread. */
#pragma once

#include "config/config.h"
#include "engine/store/segment/segment.h"
#include "mem/pool.h"

typedef struct DiskCache DiskCache;

DiskCache *disk_cache_new(const Config *config, GError **error);
void disk_cache_free(DiskCache *cache);
/* Hits and misses count segments: those that were found here, and those that had to be built. */
TierStats disk_cache_stats(DiskCache *cache);
void disk_cache_count_hits(DiskCache *cache, uint64_t hits);
void disk_cache_count_miss(DiskCache *cache);

char *disk_cache_folder(const DiskCache *cache, const char *table_path);
char *disk_cache_segment_path(const char *folder, const char *source_path, uint64_t key);

/* Takes turns with other processes that load the same table, so that they do not replace each
 * other's segments of a growing file. Returns a descriptor to close, or -1. It gives up after a
 * short wait, since the lock only saves work. */
int disk_cache_take_turn(const char *folder, const Job *job);

/* Creates a temporary file for a segment, which must then be published or abandoned. */
bool disk_cache_begin(DiskCache *cache, const char *folder, const char *table_path,
                      SegmentFile *file, GError **error);
bool disk_cache_publish(DiskCache *cache, SegmentFile *file, const char *path, GError **error);
void disk_cache_abandon(SegmentFile *file);

/* Marks the folder as just used, and removes its segments except those whose paths are in the set
 * `kept`, which may be NULL. */
void disk_cache_keep(DiskCache *cache, const char *folder, GHashTable *kept);

/* Removes the segments of source files that no longer exist, even if a query is reading them. Calls
 * `purged` for each folder that lost any. Leaves out the folder `skipped`, which may be NULL. */
typedef void PurgedFunc(void *context, const char *folder, bool emptied);
void disk_cache_purge(DiskCache *cache, const char *skipped, PurgedFunc *purged, void *context);

/* Whether the tier has changed since it was last trimmed, or is over its limit. */
bool disk_cache_needs_trim(DiskCache *cache);
/* Has the next call after a write return true, however large the tier: the disk may be full. */
void disk_cache_note_failure(DiskCache *cache);
/* Removes the least recently used folders until the tier is within its limit. A folder goes only if
 * `release` lets go of whatever depends on it, and returns true. */
void disk_cache_trim(DiskCache *cache, bool (*release)(void *context, const char *folder),
                     void *context);

/* A table keeps its segment files open, so that it can read them after they are removed. Only so
 * many descriptors are spent on that: after a false, open the file each time that it is read. */
bool disk_cache_claim_descriptor(DiskCache *cache);
void disk_cache_return_descriptor(DiskCache *cache);

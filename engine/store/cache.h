/* The disk tier's files. Each table has a folder, named after its source's path, that holds its
 * segments and a link to that source. Processes share it without locks: a segment appears whole, by
 * rename, and whoever finds one missing or damaged makes it again. Safe from any thread. */
#pragma once

#include "config/config.h"
#include "engine/store/segment.h"
#include "mem/pool.h"

typedef struct Cache Cache;

Cache *cache_new(const Config *config, GError **error);
void cache_free(Cache *cache);
TierStats cache_stats(Cache *cache);
void cache_count_hits(Cache *cache, uint64_t hits);

char *cache_folder(const Cache *cache, const char *source_path);
char *cache_segment_path(const char *folder, uint64_t key);

/* Starts a segment under a name of its own. It must then be published or abandoned. */
bool cache_begin(Cache *cache, const char *folder, const char *source_path, SegmentFile *file,
                 GError **error);
bool cache_publish(Cache *cache, SegmentFile *file, const char *path, GError **error);
void cache_abandon(SegmentFile *file);

/* Marks the folder as used just now, and removes from it the segments whose paths are not in the
 * set `kept`, which may be NULL. */
void cache_keep(Cache *cache, const char *folder, GHashTable *kept);

/* Whether a folder may be removed. Whatever depends on it must be let go of before saying so. */
typedef bool CacheReleaseFunc(void *context, const char *folder);
/* If anything has been written since last time, or the tier is over its limit: removes the folders
 * of sources that are gone, and then the least recently used, until it is within it. */
void cache_trim(Cache *cache, CacheReleaseFunc *release, void *context);

/* Tables keep their segments open, so that they outlive their names, but only so many in all. False
 * if this one must be opened each time that it is read. */
bool cache_claim_descriptor(Cache *cache);
void cache_return_descriptor(Cache *cache);

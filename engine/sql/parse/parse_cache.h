/* The parse trees of recent texts. A saved query is parsed again whenever its data changes, and for
 * each format and set of parameters; macros.sql, for every query. Safe from any thread. */
#pragma once

#include "engine/plan/logical/place.h"
#include "mem/arena.h"

typedef struct ParseCache ParseCache;

ParseCache *parse_cache_new(size_t max_bytes);
void parse_cache_free(ParseCache *cache);

/* Allocates all of its result in `arena`. Returns NULL on an error. */
typedef const void *ParseFunc(Arena *arena, const SqlSource *source, GError **error);

/* Returns what `parse` makes of the source's text. It is shared, so it must not be changed, and it
 * lives as long as `arena`. `cache` may be NULL. */
const void *parse_cache_get(ParseCache *cache, Arena *arena, const SqlSource *source,
                            ParseFunc *parse, GError **error);

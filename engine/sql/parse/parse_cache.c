/* A short LRU list. Each tree has an arena of its own, which is freed with its last reference. */
#include "engine/sql/parse/parse_cache.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

/* A text is not kept if its tree is likely to take most of the cache. */
enum { MAX_ENTRIES = 128, TREE_BYTES_A_CHARACTER = 200 };

typedef struct {
    Arena *arena; /* holds the entry too */
    atomic_int references;
    GList use;
    ParseFunc *parse;
    const char *text;
    size_t length;
    const void *tree;
} ParseEntry;

struct ParseCache {
    pthread_mutex_t lock;
    GQueue by_use; /* the most recently used first */
    size_t bytes, max_bytes;
};

static void entry_unref(void *data)
{
    ParseEntry *entry = data;
    if (atomic_fetch_sub(&entry->references, 1) == 1)
        arena_free(entry->arena);
}

static void drop_oldest(ParseCache *cache)
{
    ParseEntry *entry = g_queue_pop_tail_link(&cache->by_use)->data;
    cache->bytes -= arena_size(entry->arena);
    entry_unref(entry);
}

ParseCache *parse_cache_new(size_t max_bytes)
{
    ParseCache *cache = g_new(ParseCache, 1);
    *cache = (ParseCache){.lock = PTHREAD_MUTEX_INITIALIZER, .max_bytes = max_bytes};
    return cache;
}

void parse_cache_free(ParseCache *cache)
{
    while (cache->by_use.length)
        drop_oldest(cache);
    g_free(cache);
}

/* Returns a reference, or NULL. */
static ParseEntry *find(ParseCache *cache, const SqlSource *source, ParseFunc *parse)
{
    ParseEntry *found = NULL;
    pthread_mutex_lock(&cache->lock);
    for (const GList *link = cache->by_use.head; link && !found; link = link->next) {
        ParseEntry *entry = link->data;
        if (entry->parse == parse && entry->length == source->length &&
            memcmp(entry->text, source->text, source->length) == 0)
            found = entry;
    }
    if (found) {
        found->references++;
        g_queue_unlink(&cache->by_use, &found->use);
        g_queue_push_head_link(&cache->by_use, &found->use);
    }
    pthread_mutex_unlock(&cache->lock);
    return found;
}

static void add(ParseCache *cache, ParseEntry *entry)
{
    entry->references++;
    pthread_mutex_lock(&cache->lock);
    g_queue_push_head_link(&cache->by_use, &entry->use);
    cache->bytes += arena_size(entry->arena);
    while (cache->bytes > cache->max_bytes || cache->by_use.length > MAX_ENTRIES)
        drop_oldest(cache);
    pthread_mutex_unlock(&cache->lock);
}

const void *parse_cache_get(ParseCache *cache, Arena *arena, const SqlSource *source,
                            ParseFunc *parse, GError **error)
{
    if (!cache || source->length > cache->max_bytes / TREE_BYTES_A_CHARACTER)
        return parse(arena, source, error);
    ParseEntry *entry = find(cache, source, parse);
    if (!entry) {
        Arena *own = arena_new();
        entry = ARENA_NEW(own, ParseEntry);
        *entry = (ParseEntry){own,
                              1,
                              {.data = entry},
                              parse,
                              arena_strndup(own, source->text, source->length),
                              source->length,
                              parse(own, source, error)};
        if (entry->tree)
            add(cache, entry);
    }
    arena_own(arena, entry, entry_unref);
    return entry->tree;
}

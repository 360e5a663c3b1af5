/* Starts and stops the engine's subsystems, and reports their statistics. */
#include "engine/query/internal.h"

#include "config/scratch.h"
#include "config/temp_file.h"
#include "engine/plan/passes/optimise.h"
#include "engine/query/encodings.h"
#include "engine/query/query.h"
#include "engine/sql/parse/parse_cache.h"
#include "engine/types/zone.h"

#include <inttypes.h>
#include <string.h>

enum { PATIENCE_MICROS = 3 * G_USEC_PER_SEC };
enum { PARSE_CACHE_DIVISOR = 128 }; /* parse trees may take memory.limit over this */

static bool start_parts(Engine *engine, GError **error)
{
    const Config *config = engine->config;
    if (!plan_check_passes(config->disabled_passes, error))
        return false;
    if (!zone_load((Text){config->time_zone, (int64_t)strlen(config->time_zone)},
                   &engine->time_zone))
        return error_set(error, ERROR_SETTING,
                         "engine.time_zone: no time zone \"%s\"\nhint: " ZONE_NAMES_HINT,
                         config->time_zone);
    if (config->queries_dir && g_file_test(config->queries_dir, G_FILE_TEST_IS_REGULAR))
        return error_set(error, ERROR_SETTING, "queries.dir: %s is not a folder",
                         config->queries_dir);
    if (g_mkdir_with_parents(
            config->queries_dir ? config->storage_dir : engine->query_folders.saved, 0700) != 0)
        return error_from_errno(error, "make storage.dir", config->storage_dir);
    temp_file_sweep(config->storage_dir);
    if (config->spill_dir)
        temp_file_sweep(config->spill_dir);
    engine->memory =
        mem_manager_new(config->memory_limit, config->primary_percent, config->secondary_percent);
    mem_manager_make_trouble(engine->memory, config->debug_refusals);
    engine->spill.config = config;
    engine->cpu_tier = pool_new_host(engine->memory);
    engine->partials = partial_cache_new(engine->memory);
    engine->parse_cache = parse_cache_new(config->memory_limit / PARSE_CACHE_DIVISOR);
    engine->thread_pool = thread_pool_new(config->threads);
    engine->scheduler = scheduler_new(config, engine->memory, PATIENCE_MICROS);
    engine->encoder = encoder_new(engine->memory, engine->thread_pool);
    engine->compiler = compiler_new(config, engine->memory);
    return (engine->devices = devices_open(config, error)) &&
           (engine->store = store_new(config, engine->memory, engine->cpu_tier, error)) &&
           (engine->runners =
                runners_new(query_run, query_interrupt, (GDestroyNotify)query_unref, error));
}

Engine *engine_open(const Config *config, GError **error)
{
    Engine *engine = g_new0(Engine, 1);
    engine->config = config;
    engine->query_folders = query_folders_new(config);
    if (!start_parts(engine, error))
        g_clear_pointer(&engine, engine_close);
    else if (config->cluster_address)
        engine->cluster = cluster_new(config, engine->store);
    return engine;
}

void engine_close(Engine *engine)
{
    g_clear_pointer(&engine->runners, runners_free);
    g_clear_pointer(&engine->encoder, encoder_free);
    g_clear_pointer(&engine->scheduler, scheduler_free);
    devices_stop_preparing(engine->devices);
    g_clear_pointer(&engine->cluster, cluster_free);
    engine_remove_scratch(engine);
    g_clear_pointer(&engine->store, store_free);
    g_clear_pointer(&engine->compiler, compiler_free);
    g_clear_pointer(&engine->devices, devices_close);
    g_clear_pointer(&engine->thread_pool, thread_pool_free);
    g_clear_pointer(&engine->parse_cache, parse_cache_free);
    g_clear_pointer(&engine->partials, partial_cache_free);
    g_clear_pointer(&engine->cpu_tier, pool_free);
    g_clear_pointer(&engine->memory, mem_manager_free);
    query_folders_clear(&engine->query_folders);
    g_free((char *)engine->time_zone.bytes);
    g_free(engine);
}

const char *engine_queries_dir(const Engine *engine)
{
    return engine->query_folders.saved;
}

char *engine_query_path(const Engine *engine, const char *name)
{
    return query_folders_path(&engine->query_folders, name);
}

GPtrArray *engine_query_names(const Engine *engine)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    query_folders_list(&engine->query_folders, names, NULL);
    return names;
}

void engine_remove_scratch(Engine *engine)
{
    if (scratch_remove(engine->config) && engine->store)
        store_purge(engine->store);
}

static void add_stat(GString *out, const char *group, const char *key, uint64_t value)
{
    g_string_append_printf(out, "%s.%s %" PRIu64 "\n", group, key, value);
}

static void add_memory(GString *out, MemStats memory)
{
    static const char *const CLASSES[] = {"memory.mandatory", "memory.primary", "memory.secondary"};
    add_stat(out, "memory", "limit_bytes", memory.limit);
    for (int kind = 0; kind < MEM_CLASSES; kind++) {
        add_stat(out, CLASSES[kind], "used_bytes", memory.used[kind]);
        add_stat(out, CLASSES[kind], "peak_bytes", memory.peak[kind]);
        if (kind != MEM_MANDATORY)
            add_stat(out, CLASSES[kind], "refusals", memory.refusals[kind]);
        if (kind == MEM_PRIMARY)
            add_stat(out, CLASSES[kind], "shrink_requests", memory.shrink_requests);
    }
    add_stat(out, CLASSES[MEM_SECONDARY], "drops", memory.drops);
}

static void add_tier(GString *out, const char *tier, TierStats stats)
{
    add_stat(out, tier, "used_bytes", stats.used_bytes);
    add_stat(out, tier, "capacity_bytes", stats.capacity_bytes);
    add_stat(out, tier, "hits", stats.hits);
    add_stat(out, tier, "misses", stats.misses);
    add_stat(out, tier, "evictions", stats.evictions);
}

void engine_stats(Engine *engine, GString *out)
{
    static const char *const STATES[] = {"waiting", "running", "done", "failed"};
    add_memory(out, mem_stats(engine->memory));
    g_string_append_printf(out, "tier.gpu.state %s\n", devices_state(engine->devices));
    add_tier(out, "tier.gpu", devices_tier_stats(engine->devices));
    add_tier(out, "tier.cpu", pool_stats(engine->cpu_tier));
    add_tier(out, "tier.disk", store_disk_stats(engine->store));
    CodeCacheStats code = compiler_stats(engine->compiler);
    add_stat(out, "code_cache", "entries", code.entries);
    add_stat(out, "code_cache", "hits", code.hits);
    add_stat(out, "code_cache", "misses", code.misses);
    add_stat(out, "code_cache", "evictions", code.evictions);
    add_stat(out, "code_cache", "compilations", code.compilations);
    add_stat(out, "code_cache", "loads", code.loads);
    add_stat(out, "spill", "written_bytes", engine->spill.counters.written_bytes);
    add_stat(out, "spill", "read_bytes", engine->spill.counters.read_bytes);
    add_stat(out, "spill", "used_bytes", engine->spill.used_bytes);
    for (int state = QUERY_WAITING; state <= QUERY_FAILED; state++)
        add_stat(out, "queries", STATES[state], (uint64_t)engine->queries[state]);
    add_stat(out, "queries", "sharded", (uint64_t)engine->sharded_queries);
}

GPtrArray *engine_table_names(Engine *engine)
{
    return store_table_names(engine->store);
}

void engine_ignored_files(Engine *engine, GString *out)
{
    store_write_ignored(engine->store, out);
}

bool engine_table_mtime(Engine *engine, const char *table, int64_t *mtime_ns)
{
    TableVersion version = store_table_version(engine->store, table);
    *mtime_ns = version.mtime_ns;
    return version.fingerprint != 0;
}

GPtrArray *engine_table_header(Engine *engine, const char *table, GError **error)
{
    return store_table_header(engine->store, table, error);
}

void engine_table_stats(Engine *engine, const char *table, GString *out)
{
    uint64_t id = store_table_stats(engine->store, table, out), bytes = 0;
    if (!id)
        return;
    for (int i = 0; i < devices_count(engine->devices); i++)
        bytes += pool_owner_bytes(device_pool(devices_get(engine->devices, i)), id);
    add_stat(out, "tier.gpu", "used_bytes", bytes);
}

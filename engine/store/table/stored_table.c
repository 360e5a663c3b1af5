/* Creates and frees a StoredTable, and reads its blocks from their segment files. */
#include "engine/store/table/stored_table.h"

#include "engine/formats/infer/number.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

/* Never 0. The highest bit is left to other users of the pools. */
uint64_t table_chunk_owner(const char *folder)
{
    return XXH3_64bits(folder, strlen(folder)) >> 1 | 1;
}

StoredTable *table_new(const Loader *loader, Pool *pool)
{
    Arena *arena = arena_new();
    StoredTable *table = ARENA_NEW(arena, StoredTable);
    table->arena = arena;
    table->cache = loader->cache;
    table->pool = pool;
    table->is_mounted = loader->config->mountpoint;
    table->folder = arena_printf(arena, "%s", loader->folder);
    table->chunk_owner = table_chunk_owner(loader->folder);
    table->table.name = arena_printf(arena, "%s", loader->listing->name);
    table->table.version = loader->listing->version;
    table->memory_size = sizeof *table;
    return table;
}

void table_free(StoredTable *table)
{
    ARRAY_EACH (file, table->files) {
        if ((*file)->fd >= 0) {
            close((*file)->fd);
            disk_cache_return_descriptor(table->cache);
        }
    }
    arena_free(table->arena);
}

bool table_fail_mismatch(const char *name, GError **error)
{
    return error_set(error, ERROR_IO,
                     "its files for table \"%s\" differ from those where the query was asked\n"
                     "hint: every node must see the same DATA_DIR, with the same names, bytes and "
                     "times of change, and the same [table] settings",
                     name);
}

void *table_allocate(StoredTable *table, const Config *config, size_t size, GError **error)
{
    table->memory_size += size;
    void *memory = table->memory_size <= config->memory_limit / 2 ? g_try_malloc0(size + 1) : NULL;
    if (!memory) {
        error_set(
            error, ERROR_MEMORY,
            "the index of table \"%s\" needs %zu MiB, which is more than half of memory.limit",
            table->table.name, (table->memory_size >> 20) + 1);
        return NULL;
    }
    return arena_own(table->arena, memory, g_free);
}

BlockReader block_reader_new(const StoredTable *table, MemAccount *account)
{
    return (BlockReader){table, {.account = account}, {.fd = -1}};
}

static void close_opened(BlockReader *reader)
{
    if (reader->opened.fd >= 0)
        close(reader->opened.fd);
    reader->opened = (SegmentFile){.fd = -1};
}

void block_reader_release(BlockReader *reader)
{
    buffer_release(&reader->buffer);
    close_opened(reader);
}

const char *block_reader_read(BlockReader *reader, const ColumnBlock *block, char *into,
                              GError **error)
{
    StoredTable *table = (StoredTable *)reader->table;
    const SegmentFile *file = table->files.items[block->file];
    if (file->fd < 0 && reader->opened.path != file->path) {
        close_opened(reader);
        reader->opened = (SegmentFile){.path = file->path,
                                       .fd = open(file->path, O_RDONLY | O_CLOEXEC),
                                       .trailer_checksum = file->trailer_checksum};
        if (reader->opened.fd < 0 && errno != ENOENT) {
            error_from_errno(error, "open", file->path);
            return NULL;
        }
    }
    file = file->fd < 0 ? &reader->opened : file;
    size_t head = into ? 0 : column_block_head_size(block);
    bool is_direct = into && !block->packed;
    if (!is_direct &&
        !buffer_reserve(&reader->buffer, head + block->size + COLUMN_BLOCK_PADDING, error))
        return NULL;
    char *stored = is_direct ? into : reader->buffer.bytes + head;
    into = into ? into : reader->buffer.bytes;
    if (segment_read_block(file, block, stored, error)) {
        if (block->packed)
            column_block_unpack(block, stored, into, simd_best_level());
        return into;
    }
    /* Whatever damaged this segment may have damaged others, and each would cost the query a rerun.
     * So all are removed, unless the file is merely gone or belongs to a newer version. */
    if (!atomic_exchange(&table->broken, true) && file->fd >= 0 &&
        (file != &reader->opened || !segment_is_replaced(file)))
        disk_cache_keep(table->cache, table->folder, NULL);
    return NULL;
}

Int128 column_block_factor(const ColumnBlock *block, Type type)
{
    if (block->type_kind == TYPE_TIME && type.kind == TYPE_INTERVAL)
        return (Int128)1 << 64; /* see interval.h */
    if (block->type_kind == TYPE_DATE && type.kind != TYPE_DATE)
        return MICROS_PER_DAY;
    return number_powers_of_ten[type.scale - block->scale];
}

Text column_block_file_name(const StoredTable *table, const ColumnBlock *block)
{
    const char *name = table->segments[block->file].file_name;
    return (Text){name, (int64_t)strlen(name)};
}

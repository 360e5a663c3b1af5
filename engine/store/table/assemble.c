/* Assembles one version of a table from its files' segments. It makes two passes over them, and
 * holds one segment's metadata at a time:
 *
 *   1. Merge the segments' columns by name, with their type summaries. Then infer the types.
 *   2. Collect each column's blocks, from a patch where the segment's own have the wrong type.
 *
 * Either pass builds whatever it finds missing or damaged. */
#include "engine/store/segment/stripes.h"
#include "engine/store/table/union_schema.h"

#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

typedef struct {
    Loader *loader;
    StoredTable *table;
    UnionSchema *schema;
    int64_t expected_row_groups; /* as the first pass counted them */
    int expected_segments;
    int obtained; /* segments and patches */
    Segment segment, patch;
    Buffer distinct;     /* a DistinctValues for each column */
    Buffer dictionaries; /* what those point to */
} Assembly;

static bool add_to_schema(void *context, int file, const Segment *segment, GError **error)
{
    Assembly *assembly = context;
    assembly->expected_row_groups += segment->head.row_group_count;
    assembly->expected_segments += 1 + segment->merged_count;
    return union_schema_add_file(assembly->schema, file, segment, error);
}

static int8_t *plan_patch(const void *schema, const TableFile *file, const Segment *base)
{
    g_autofree int8_t *patch = g_new(int8_t, (size_t)segment_column_count(base));
    bool needed = false;
    const char *name = base->names.bytes;
    for (int column = 0; column < segment_column_count(base);
         column++, name = segment_next_name(name)) {
        Candidate candidate = union_schema_candidate(schema, file, name);
        bool wrong = segment_column(base, column)->misread & 1U << candidate;
        patch[column] = (int8_t)(wrong ? (int)candidate : PATCH_NONE);
        needed |= wrong;
    }
    return needed ? g_steal_pointer(&patch) : NULL;
}

static bool find_columns(Assembly *assembly, const Table *agreed, GError **error)
{
    UnionSchema *schema = assembly->schema;
    return segments_visit(assembly->loader, add_to_schema, assembly, error) &&
           (agreed ? union_schema_adopt(schema, assembly->table, agreed, error)
                   : union_schema_infer(schema, assembly->table, error)) &&
           (!union_schema_needs_patches(schema) ||
            segments_preload_patches(assembly->loader, plan_patch, schema, error));
}

/* Takes over `path`, and `fd` unless that is -1. */
static SegmentFile *add_file(StoredTable *table, char *path, int fd)
{
    SegmentFile *file = ARENA_NEW(table->arena, SegmentFile);
    bool stays_open = fd >= 0 && disk_cache_claim_descriptor(table->cache);
    if (fd >= 0 && !stays_open)
        close(fd);
    file->fd = stays_open ? fd : -1;
    file->path = arena_own(table->arena, path, g_free);
    ARRAY_PUSH(table->arena, table->files, file);
    table->memory_size += sizeof *file + strlen(path);
    return file;
}

/* Obtains a segment or a patch, and appends its stripes to the table's files. */
static bool add_files(Assembly *assembly, const SegmentRequest *request, Segment *segment,
                      GError **error)
{
    StoredTable *table = assembly->table;
    int fd;
    if (!segment_obtain(assembly->loader, request, segment, &fd, error))
        return false;
    assembly->obtained++;
    add_file(table, segment_path(assembly->loader, request), fd)->trailer_checksum =
        segment->trailer_checksum;
    for (int stripe = 1; stripe < segment->head.stripe_count; stripe++) {
        char *path = stripe_path(assembly->loader, request, &segment->head, stripe);
        add_file(table, path, open(path, O_RDONLY | O_CLOEXEC));
    }
    table->disk_size += segment->file_size + segment->head.stripe_bytes;
    return true;
}

/* Appends a segment to the table. Its rows start out NULL in every column except `_file`. */
static void append_segment(StoredTable *table, const Segment *segment, const TableFile *source)
{
    const char *file_name = source->name;
    int index = table->segment_count++;
    TableSegment *added = &table->segments[index];
    size_t length = strlen(file_name);
    added->id = segment->id;
    added->absorbed = segment->head.absorbed;
    added->starts_file = segment->head.range.begin == source->range.begin;
    added->source = deferred_source_keep(table, source);
    added->file_name =
        memcpy(arena_alloc(table->arena, length + TEXT_PADDING), file_name, length + 1);
    table->memory_size += sizeof *added + length + TEXT_PADDING;
    for (int64_t group = 0; group < segment->head.row_group_count; group++) {
        uint32_t rows = (uint32_t)segment_row_group(segment, group)->rows;
        ColumnBlock absent = {.rows = rows, .nulls = rows};
        ColumnBlock named = {.kind = BLOCK_FILE_NAME,
                             .rows = rows,
                             .file = index,
                             .entries = 1,
                             .text_bytes = rows * (int64_t)length};
        for (int column = 0; column < table->table.column_count; column++)
            table->stored[column].blocks[table->row_group_count] =
                table->columns[column].is_file_name ? named : absent;
        table->row_group_count++;
        added->rows += rows;
    }
    added->end_row_group = table->row_group_count;
    table->table.row_count += added->rows;
}

/* Puts column `index` of the last segment into the table's `column`. `from` is that segment or its
 * patch, and its first stripe is the table's file number `file`. */
static void take_column(Assembly *assembly, const Segment *from, int file, int index, int column)
{
    StoredTable *table = assembly->table;
    DistinctValues *distinct = (DistinctValues *)assembly->distinct.bytes + column;
    sketch_merge(&distinct->sketch, &segment_column(from, index)->sketch);
    ColumnBlock *dictionary = &distinct->dictionaries[table->segment_count - 1];
    *dictionary = segment_column(from, index)->dictionary;
    dictionary->file += file;
    int64_t count = from->head.row_group_count;
    ColumnBlock *blocks = table->stored[column].blocks + table->row_group_count - count;
    for (int64_t group = 0; group < count; group++) {
        blocks[group] = segment_row_group(from, group)->blocks[index];
        blocks[group].file += file;
        blocks[group].source_column = (uint16_t)(index + 1);
        deferred_block_adapt(&blocks[group], table->columns[column].ptype.type, dictionary);
    }
}

static bool collect_segment(Assembly *assembly, SegmentRequest request, GError **error)
{
    const TableFile *source = request.file;
    StoredTable *table = assembly->table;
    const Segment *segment = &assembly->segment;
    int file = table->files.count;
    if (!add_files(assembly, &request, &assembly->segment, error))
        return false;
    g_autofree int8_t *patch = plan_patch(assembly->schema, source, segment);
    int patch_file = table->files.count;
    request.base = segment;
    request.patch = patch;
    if (patch && !add_files(assembly, &request, &assembly->patch, error))
        return false;
    int64_t row_groups = segment->head.row_group_count;
    if (table->segment_count == assembly->expected_segments ||
        table->row_group_count + row_groups > assembly->expected_row_groups ||
        (patch && assembly->patch.head.row_group_count != row_groups))
        return error_set(error, ERROR_SOURCE_CHANGED, "the column cache of %s has been replaced",
                         source->source.label);
    append_segment(table, segment, source);
    uint64_t *reading = &table->segments[table->segment_count - 1].reading;
    const char *name = segment->names.bytes;
    for (int index = 0; index < segment_column_count(segment);
         index++, name = segment_next_name(name)) {
        bool patched = patch && patch[index] != PATCH_NONE;
        take_column(assembly, patched ? &assembly->patch : segment, patched ? patch_file : file,
                    index, union_schema_index(assembly->schema, name));
        Candidate candidate = union_schema_candidate(assembly->schema, source, name);
        *reading = XXH3_64bits_withSeed(&candidate, sizeof candidate, *reading);
    }
    return true;
}

static bool collect_file(Assembly *assembly, const TableFile *source, GError **error)
{
    SegmentRequest request = {.file = source};
    for (Segment previous; collect_segment(assembly, request, error);
         request.previous = &previous) {
        if (segment_is_last(&assembly->segment, source))
            return true;
        previous = assembly->segment;
    }
    return false;
}

static bool collect_blocks(Assembly *assembly, GError **error)
{
    StoredTable *table = assembly->table;
    const TableListing *listing = assembly->loader->listing;
    size_t columns = (size_t)table->table.column_count,
           segments = (size_t)assembly->expected_segments;
    size_t row_groups = (size_t)assembly->expected_row_groups;
    ColumnBlock *blocks = table_allocate(table, assembly->loader->config,
                                         columns * row_groups * sizeof(ColumnBlock), error);
    if (!blocks || !buffer_extend(&assembly->distinct, columns * sizeof(DistinctValues), error) ||
        !buffer_extend(&assembly->dictionaries, columns * segments * sizeof(ColumnBlock), error))
        return false;
    table->stored = ARENA_ARRAY(table->arena, StoredColumn, columns);
    table->segments = ARENA_ARRAY(table->arena, TableSegment, segments);
    for (size_t column = 0; column < columns; column++) {
        table->stored[column].blocks = blocks + column * row_groups;
        ((DistinctValues *)assembly->distinct.bytes)[column].dictionaries =
            (ColumnBlock *)assembly->dictionaries.bytes + column * segments;
    }
    for (int file = 0; file < listing->file_count; file++) {
        if (!collect_file(assembly, &listing->files[file], error))
            return false;
    }
    return true;
}

static void remove_unused_segments(const StoredTable *table)
{
    g_autoptr(GHashTable) kept = g_hash_table_new(g_str_hash, g_str_equal);
    ARRAY_EACH (file, table->files)
        g_hash_table_add(kept, (char *)(*file)->path);
    disk_cache_keep(table->cache, table->folder, kept);
}

StoredTable *table_assemble(Loader *loader, Pool *pool, const Table *agreed, GError **error)
{
    MemAccount *account = loader->job->account;
    g_autoptr(StoredTable) table = table_new(loader, pool);
    Assembly assembly = {.loader = loader,
                         .table = table,
                         .schema = union_schema_new(loader->listing),
                         .segment = segment_new(account),
                         .patch = segment_new(account),
                         .distinct = {.account = account},
                         .dictionaries = {.account = account}};
    loader->job->work_done = 0;
    loader->job->work_total = 0;
    loader_start(loader);
    bool done = find_columns(&assembly, agreed, error) && collect_blocks(&assembly, error);
    loader_end(loader, assembly.obtained);
    segment_release(&assembly.segment);
    segment_release(&assembly.patch);
    done =
        done &&
        table_find_column_stats(table, loader, (DistinctValues *)assembly.distinct.bytes, error) &&
        table_make_fragments(table, loader->config, error);
    buffer_release(&assembly.distinct);
    buffer_release(&assembly.dictionaries);
    union_schema_free(assembly.schema);
    if (!done)
        return NULL;
    remove_unused_segments(table);
    return g_steal_pointer(&table);
}

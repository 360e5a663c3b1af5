/* Gives each column its form and its statistics, mostly from its blocks' metadata. The only blocks
 * that it reads are dictionaries, and those of columns that may be keys. */
#include "engine/formats/infer/number.h"
#include "engine/store/table/stored_table.h"

#include <math.h>

enum {
    DICTIONARIES_DIVISOR = 8, /* one table's dictionaries may take memory.limit over this */
    MAX_PROOF_ROWS = 1 << 20,
    MAX_PROOF_SPAN = 1 << 24,
};

typedef struct {
    StoredTable *table;
    const Loader *loader;
    BlockReader reader;
    TextSet set;
    size_t dictionaries_size;
} StatsPass;

/* Merges the segments' dictionaries. The column stays plain if it has too many texts, or none. */
static bool find_dictionary(StatsPass *pass, int column, const DistinctValues *distinct,
                            GError **error)
{
    StoredTable *table = pass->table;
    bool names = table->columns[column].is_file_name;
    const ColumnBlock *blocks = names ? table->stored[column].blocks : distinct->dictionaries;
    int64_t count = names ? table->row_group_count : table->segment_count;
    int64_t entries = 0, bytes = 0;
    for (const ColumnBlock *block = blocks; block < blocks + count; block++) {
        if (block->kind == BLOCK_PLAIN)
            return true;
        entries += block->kind == BLOCK_NULLS ? 0 : block->entries;
        bytes += names ? block->text_bytes : block->size;
    }
    if (entries == 0 ||
        pass->dictionaries_size > pass->loader->config->memory_limit / DICTIONARIES_DIVISOR)
        return true;
    if (!text_set_start(&pass->set, entries, bytes, error))
        return false;
    for (const ColumnBlock *block = blocks; block < blocks + count; block++) {
        if (names && text_set_add(&pass->set, column_block_file_name(table, block)) < 0)
            return true;
        if (block->kind != BLOCK_CODED)
            continue;
        const char *read = block_reader_read(&pass->reader, block, NULL, error);
        if (!read || !job_continues(pass->loader->job, error))
            return false;
        if (!column_block_add_texts(block, read + column_block_texts_at(block), &pass->set))
            return true;
    }
    Codebook *codebook = arena_own(table->arena, codebook_new(&pass->set, CHUNK_PADDING), g_free);
    table->stored[column].codebook = codebook;
    table->columns[column].ptype.dictionary = &codebook->dictionary;
    table->memory_size += codebook->size;
    pass->dictionaries_size += codebook->size;
    return true;
}

Range column_block_range(const StoredTable *table, int column, const ColumnBlock *block)
{
    const Codebook *codebook = table->stored[column].codebook;
    Type type = table->columns[column].ptype.type;
    if (column_block_is_null(block, type))
        return EMPTY_RANGE;
    if (block->kind == BLOCK_FILE_NAME) {
        int code = codebook_find(codebook, column_block_file_name(table, block));
        return (Range){code, code};
    }
    if (codebook)
        return (Range){0, codebook->dictionary.count - 1};
    Int128 factor = column_block_factor(block, type);
    Range bounds = column_block_bounds(block);
    if (block->range_shift || block->deferred) {
        /* Loose bounds may pass the limits of the type, which the values do not. */
        Range limit = type_range(type);
        bounds = (Range){MAX(bounds.min, limit.min / factor), MIN(bounds.max, limit.max / factor)};
    }
    return (Range){bounds.min * factor, bounds.max * factor};
}

static void find_real_stats(const StoredTable *table, int index)
{
    TableColumn *column = &table->columns[index];
    const ColumnBlock *blocks = table->stored[index].blocks;
    double min = INFINITY, max = -INFINITY;
    for (const ColumnBlock *block = blocks; block < blocks + table->row_group_count; block++) {
        if (column_block_is_null(block, column->ptype.type))
            continue;
        bool exact = block->kind == BLOCK_EXACT;
        Range bounds = column_block_bounds(block);
        min = fmin(min, exact ? number_to_real(bounds.min, block->scale) : block->real_min);
        max = fmax(max, exact ? number_to_real(bounds.max, block->scale) : block->real_max);
    }
    column->real_min = min <= max ? min : 0;
    column->real_max = min <= max ? max : 0;
    column->ptype.width = sizeof(double);
}

/* A column is unique if its values only ever rise. */
static void find_integer_stats(const StoredTable *table, int index)
{
    TableColumn *column = &table->columns[index];
    const ColumnBlock *blocks = table->stored[index].blocks;
    Range all = EMPTY_RANGE;
    column->unique = true;
    for (const ColumnBlock *block = blocks; block < blocks + table->row_group_count; block++) {
        Range range = column_block_range(table, index, block);
        column->unique &= block->ascending && range.min > all.max;
        all = range_union(all, range);
    }
    column->ptype.range = all.min <= all.max ? all : (Range){0, 0};
    column->ptype.width = ptype_width(column->ptype.range);
}

/* Proves that a likely key is unique, with a bitmap of its values, if that is cheap. */
static bool prove_unique(StatsPass *pass, int index, GError **error)
{
    const StoredTable *table = pass->table;
    TableColumn *column = &table->columns[index];
    int64_t rows = table->table.row_count;
    int64_t span = range_size(column->ptype.range);
    if (column->ptype.type.kind != TYPE_INTEGER || column->null_count || rows > MAX_PROOF_ROWS ||
        column->distinct * 10 < rows * 9 || span < rows || span > MAX_PROOF_SPAN)
        return true;
    g_auto(Buffer) memory = {.account = pass->loader->job->account};
    uint8_t *seen = buffer_extend(&memory, (size_t)span / 8 + 1, NULL);
    const ColumnBlock *blocks = table->stored[index].blocks;
    for (const ColumnBlock *block = blocks; seen && block < blocks + table->row_group_count;
         block++) {
        if (block->deferred)
            return true;
        const char *bytes = block_reader_read(&pass->reader, block, NULL, error);
        if (!bytes)
            return false;
        for (size_t row = 0; row < block->rows; row++) {
            size_t step = (size_t)(ptype_load(bytes + row * block->width, block->width) -
                                   column->ptype.range.min);
            if (seen[step / 8] & 1U << step % 8)
                return true;
            seen[step / 8] |= 1U << step % 8;
        }
    }
    column->unique = seen != NULL;
    return true;
}

static bool has_deferred_files(const StoredTable *table)
{
    bool found = false;
    for (int segment = 0; segment < table->segment_count && !found; segment++)
        found = table->segments[segment].source;
    return found;
}

/* An estimate must not claim that every row is NULL. */
static void count_nulls(const StoredTable *table, int index)
{
    TableColumn *column = &table->columns[index];
    const ColumnBlock *blocks = table->stored[index].blocks;
    bool estimated = false;
    for (const ColumnBlock *block = blocks; block < blocks + table->row_group_count; block++) {
        column->null_count +=
            column_block_is_null(block, column->ptype.type) ? block->rows : block->nulls;
        estimated |= block->nulls_estimated;
    }
    column->ptype.nullable = column->null_count > 0 || estimated;
    column->null_count = MIN(column->null_count, table->table.row_count - estimated);
}

static bool find_stats(StatsPass *pass, int index, const DistinctValues *distinct, GError **error)
{
    const StoredTable *table = pass->table;
    TableColumn *column = &table->columns[index];
    PhysicalType *ptype = &column->ptype;
    const ColumnBlock *blocks = table->stored[index].blocks;
    count_nulls(table, index);
    if (type_is_string(ptype->type) && !find_dictionary(pass, index, distinct, error))
        return false;

    int64_t values = table->table.row_count - column->null_count;
    int64_t estimate =
        column->is_file_name ? table->segment_count : sketch_estimate(&distinct->sketch);
    estimate += deferred_blocks_distinct(blocks, table->row_group_count);
    column->distinct = MIN(MAX(estimate, 1), values);
    if (ptype->type.kind == TYPE_DOUBLE) {
        find_real_stats(table, index);
    } else if (ptype_is_plain_text(ptype)) {
        ptype->width = sizeof(TextField);
    } else {
        find_integer_stats(table, index);
        column->distinct = MIN(column->distinct, range_size(ptype->range));
    }
    if (ptype->dictionary) {
        column->distinct = ptype->dictionary->count;
        /* A file's own dictionary may have entries that no row uses. */
        column->unique = column->distinct == table->table.row_count && !has_deferred_files(table);
    }
    if (!column->unique && !prove_unique(pass, index, error))
        return false;
    column->distinct = column->unique ? values : column->distinct;
    return true;
}

bool table_find_column_stats(StoredTable *table, const Loader *loader,
                             const DistinctValues *distinct, GError **error)
{
    MemAccount *account = loader->job->account;
    StatsPass pass = {table, loader, block_reader_new(table, account),
                      .set = {.memory.account = account, .bytes.account = account}};
    table->memory_size +=
        (size_t)table->table.column_count * (sizeof(TableColumn) + sizeof(StoredColumn));
    bool done = true;
    for (int column = 0; done && column < table->table.column_count; column++)
        done = find_stats(&pass, column, &distinct[column], error);
    block_reader_release(&pass.reader);
    text_set_release(&pass.set);
    return done;
}

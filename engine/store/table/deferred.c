/* Fills part of a chunk from a deferred block: the file's reader decodes the rows, and this
 * converts them to the column's physical type. See formats/reader/deferred.h.
 *
 * The column's width, and the checks that kernels leave out, rest on statistics that the file's
 * writer supplied. So every value is checked against its block's bounds on the way in.
 *
 * A dictionary in the file is converted once, and its codes then only gather converted entries. */
#include "engine/formats/reader/deferred.h"
#include "engine/formats/infer/number.h"
#include "engine/store/table/deferred_loops.h"
#include "engine/store/table/stored_table.h"
#include "engine/types/print.h"

#include <math.h>

enum { SHORT_COPY = 32 };

/* The context of a ValueSink. */
typedef struct {
    const char *table_name;
    const PhysicalType *ptype;
    const Codebook *codebook;
    const ColumnBlock *block;
    Buffer *text; /* the chunk, if it is plain text */
    char *values; /* the chunk, if it is not */
    size_t row;   /* the next to fill */
    bool may_be_null;
    ColumnValues entries; /* the file's dictionary */
    /* The entries and then a NULL, in the column's physical type. It is empty for plain text, and
     * if some entry is out of bounds, which is no fault unless a row has it. */
    Buffer converted;
    Buffer scratch;
} Fill;

static bool fail_statistics(const Fill *fill, GError **error)
{
    error_set(error, ERROR_DATA,
              "the values contradict the file's statistics, so the file is damaged or its writer "
              "is at fault");
    return add_setting_hint(error, fill->table_name,
                            "to read the values as they are, set statistics = no");
}

static bool is_text(const ColumnValues *values)
{
    return !values->values && !values->wide;
}

/* ---- Values of a fixed width. Each function returns false if one breaks the block's promise. */

static bool convert_exact(const Fill *fill, const ColumnValues *values, char *out)
{
    int width = fill->ptype->width;
    bool to_real = fill->ptype->type.kind == TYPE_DOUBLE;
    Int128 factor = to_real ? 1 : column_block_factor(fill->block, fill->ptype->type);
    if (!to_real && factor == 1 && width <= 8 && values->values && !fill->block->range_shift)
        return SIMD_AT(simd_best_level(), deferred_narrow)(values->values, values->rows,
                                                           fill->block, width, out);
    Range bounds = column_block_bounds(fill->block), limit = type_range(fill->ptype->type);
    if (!to_real)
        bounds = (Range){MAX(bounds.min, limit.min / factor), MIN(bounds.max, limit.max / factor)};
    for (int row = 0; row < values->rows; row++, out += width) {
        Value value = column_values_get(values, row);
        Int128 exact = value.as.exact;
        if (value.null ? !fill->may_be_null : exact < bounds.min || exact > bounds.max)
            return false;
        if (to_real)
            *(double *)out = value.null ? NAN : number_to_real(exact, values->type.scale);
        else
            ptype_store(out, width, value.null ? ptype_null(width) : exact * factor);
    }
    return true;
}

static bool convert_to_codes(const Fill *fill, Cells cells, char *out)
{
    int width = fill->ptype->width;
    for (int row = 0; row < cells.count; row++, out += width) {
        Text text = cells_text(cells, row);
        int code = text.length < 0 ? -1 : codebook_find(fill->codebook, text);
        if (code < 0 && (text.length >= 0 || !fill->may_be_null))
            return false;
        ptype_store(out, width, code < 0 ? ptype_null(width) : code);
    }
    return true;
}

static bool convert(const Fill *fill, const ColumnValues *values, char *out)
{
    if (fill->codebook)
        return convert_to_codes(fill, values->cells, out);
    return values->values && values->type.kind == TYPE_DOUBLE
               ? SIMD_AT(simd_best_level(), deferred_copy_reals)(values->values, values->rows,
                                                                 fill->block, out)
               : convert_exact(fill, values, out);
}

/* ---- Plain text. */

static bool reserve_text(const Fill *fill, size_t more, GError **error)
{
    size_t size = fill->text->length + more + CHUNK_PADDING;
    return size < TEXT_BLOCK_NULL ? buffer_reserve(fill->text, size, error)
                                  : error_set(error, ERROR_DATA,
                                              "these rows hold more than 2 GiB of text\n"
                                              "hint: lower engine.fragment_rows");
}

static bool append_texts(const Fill *fill, Cells cells, GError **error)
{
    size_t bytes = 0, nulls = 0, first = cells.count ? cells.cells[0].begin : 0, gaps = 0;
    for (int row = 0; row < cells.count; row++) {
        gaps |= cells.cells[row].length > 0 ? cells.cells[row].begin ^ (first + bytes) : 0;
        bytes += (size_t)MAX(cells.cells[row].length, 0);
        nulls += cells.cells[row].length < 0;
    }
    if (nulls && !fill->may_be_null)
        return fail_statistics(fill, error);
    if (!reserve_text(fill, bytes, error))
        return false;
    char *chunk = fill->text->bytes;
    uint32_t *ends = (uint32_t *)chunk + fill->row + 1, end = (uint32_t)fill->text->length;
    if (!gaps && bytes)
        memcpy(chunk + end, cells.bytes + first, bytes);
    for (int row = 0; row < cells.count; row++) {
        Text text = cells_text(cells, row);
        for (int64_t done = 0; gaps && done < text.length; done += SHORT_COPY)
            memcpy(chunk + end + done, text.bytes + done, SHORT_COPY);
        end += (uint32_t)MAX(text.length, 0);
        ends[row] = end | (text.length < 0 ? TEXT_BLOCK_NULL : 0);
    }
    fill->text->length = end;
    return true;
}

/* For a column that is text because its files disagree, or because a setting says so. */
static bool append_printed(const Fill *fill, const ColumnValues *values, GError **error)
{
    if (!reserve_text(fill, (size_t)values->rows * PRINT_MAX_BYTES, error))
        return false;
    char *chunk = fill->text->bytes, *end = chunk + fill->text->length;
    uint32_t *ends = (uint32_t *)chunk + fill->row + 1;
    for (int row = 0; row < values->rows; row++) {
        Value value = column_values_get(values, row);
        if (value.null && !fill->may_be_null)
            return fail_statistics(fill, error);
        end = value.null ? end : datum_print(values->type, value.as, end);
        ends[row] = (uint32_t)(end - chunk) | (value.null ? TEXT_BLOCK_NULL : 0);
    }
    fill->text->length = (size_t)(end - chunk);
    return true;
}

/* ---- The sink. */

static char *next_values(const Fill *fill)
{
    return fill->values + fill->row * (size_t)fill->ptype->width;
}

static bool add_values(void *context, const ColumnValues *values, GError **error)
{
    Fill *fill = context;
    bool added = !fill->text
                     ? convert(fill, values, next_values(fill)) || fail_statistics(fill, error)
                 : is_text(values) ? append_texts(fill, values->cells, error)
                                   : append_printed(fill, values, error);
    fill->row += (size_t)values->rows;
    return added;
}

static bool set_dictionary(void *context, const ColumnValues *entries, GError **error)
{
    Fill *fill = context;
    size_t width = (size_t)fill->ptype->width, size = (size_t)entries->rows * width;
    fill->entries = *entries;
    fill->converted.length = 0;
    if (fill->text)
        return true;
    if (!buffer_reserve(&fill->converted, size + width + ENTRIES_PADDING, error))
        return false;
    if (fill->ptype->type.kind == TYPE_DOUBLE)
        *(double *)(fill->converted.bytes + size) = NAN;
    else
        ptype_store(fill->converted.bytes + size, (int)width, ptype_null((int)width));
    if (convert(fill, entries, fill->converted.bytes))
        fill->converted.length = size + width;
    return true;
}

/* Looks the codes up in the entries as the reader gave them. */
static bool add_decoded(Fill *fill, const uint32_t *codes, int count, GError **error)
{
    if (!buffer_reserve(&fill->scratch, FETCH_BATCH_ROWS * sizeof(Int128), error))
        return false;
    const ColumnValues *entries = &fill->entries;
    ColumnValues values = {.type = entries->type, .rows = count};
    uint32_t null = (uint32_t)entries->rows;
    if (entries->wide) {
        Int128 *wide = (Int128 *)fill->scratch.bytes;
        for (int row = 0; row < count; row++)
            wide[row] = codes[row] == null ? WIDE_NULL : entries->wide[codes[row]];
        values.wide = wide;
    } else if (entries->values) {
        int64_t *narrow = (int64_t *)fill->scratch.bytes;
        int64_t none = entries->type.kind == TYPE_DOUBLE ? INT64_MAX /* a NaN */ : VALUE_NULL;
        for (int row = 0; row < count; row++)
            narrow[row] = codes[row] == null ? none : entries->values[codes[row]];
        values.values = narrow;
    } else {
        Cell *cells = (Cell *)fill->scratch.bytes;
        for (int row = 0; row < count; row++)
            cells[row] = codes[row] == null ? (Cell){0, -1} : entries->cells.cells[codes[row]];
        values.cells = (Cells){.bytes = entries->cells.bytes, .cells = cells, .count = count};
    }
    return add_values(fill, &values, error);
}

static bool add_codes(void *context, const uint32_t *codes, int count, bool has_nulls,
                      GError **error)
{
    Fill *fill = context;
    if (has_nulls && !fill->may_be_null)
        return fail_statistics(fill, error);
    if (!fill->converted.length)
        return add_decoded(fill, codes, count, error);
    SIMD_AT(simd_best_level(), deferred_gather)(codes, count, fill->converted.bytes,
                                                fill->entries.rows + 1, fill->ptype->width,
                                                next_values(fill));
    fill->row += (size_t)count;
    return true;
}

/* ---- The fetch. */

static const TableSegment *segment_of(const StoredTable *table, int64_t row_group)
{
    int low = 0, high = table->segment_count - 1;
    while (low < high) {
        int middle = (low + high) / 2;
        if (table->segments[middle].end_row_group > row_group)
            high = middle;
        else
            low = middle + 1;
    }
    return &table->segments[low];
}

bool deferred_block_fill(BlockReader *reader, int column, int64_t row_group, ChunkPlace place,
                         Job *job, GError **error)
{
    const StoredTable *table = reader->table;
    const ColumnBlock *block = &table->stored[column].blocks[row_group];
    const TableSegment *segment = segment_of(table, row_group);
    const char *bytes = block_reader_read(reader, block, NULL, error);
    if (!bytes)
        return false;
    Fill fill = {.table_name = table->table.name,
                 .ptype = &table->columns[column].ptype,
                 .codebook = table->stored[column].codebook,
                 .block = block,
                 .text = place.text,
                 .values = place.values,
                 .row = place.row,
                 .may_be_null = block->nulls_estimated,
                 .converted.account = job->account,
                 .scratch.account = job->account};
    FetchRequest request = {.source = &segment->source->source,
                            .column = table->columns[column].name,
                            .reference = column_block_reference(block, bytes),
                            .rows = block->rows,
                            .type = fill.ptype->type,
                            .job = job,
                            .pool = table->pool,
                            .file_key = {table->chunk_owner, segment->id}};
    const ValueSink sink = {add_values, set_dictionary, add_codes, &fill};
    bool filled = segment->source->reader->deferred->fetch(&request, &sink, error);
    buffer_release(&fill.converted);
    buffer_release(&fill.scratch);
    /* The check comes after the read, so that the rows are known to be this version's. A change
     * also explains any other failure. */
    return table_file_is_unchanged(segment->source, error) && filled;
}

const TableFile *deferred_source_keep(StoredTable *table, const TableFile *file)
{
    if (!file->reader->deferred)
        return NULL;
    table->table.is_deferred = true;
    TableFile *kept = ARENA_NEW(table->arena, TableFile);
    const SourceFile *source = &file->source;
    Arena *arena = table->arena;
    *kept = (TableFile){.source = {.path = arena_printf(arena, "%s", source->path),
                                   .label = arena_printf(arena, "%s", source->label),
                                   .table = table->table.name,
                                   .compression = source->compression},
                        .reader = file->reader,
                        .version = file->version};
    if (source->member)
        kept->source.member = arena_printf(arena, "%s", source->member);
    table->memory_size += sizeof *kept + strlen(kept->source.path) + strlen(kept->source.label);
    return kept;
}

void deferred_block_adapt(ColumnBlock *block, Type type, ColumnBlock *dictionary)
{
    enum { PRINTED_BYTES = 16 };
    if (!block->deferred || !type_is_string(type) || block->kind >= BLOCK_CODED)
        return;
    block->kind = dictionary->kind = BLOCK_PLAIN;
    block->text_bytes = (int64_t)block->rows * PRINTED_BYTES;
}

/* A block whose values repeat many times has probably seen most of the column's, unless
 * they all follow those of the block before it. */
int64_t deferred_blocks_distinct(const ColumnBlock *blocks, int64_t count)
{
    enum { MANY_REPEATS = 8 };
    int64_t shared = 0, own = 0;
    for (const ColumnBlock *block = blocks; block < blocks + count; block++) {
        bool follows = block > blocks && block->kind == BLOCK_EXACT && block->min >= block[-1].max;
        if (block->deferred && !follows && block->distinct &&
            block->distinct * MANY_REPEATS <= block->rows)
            shared = MAX(shared, block->distinct);
        else if (block->deferred)
            own += block->distinct ? block->distinct : block->rows;
    }
    return shared + own;
}

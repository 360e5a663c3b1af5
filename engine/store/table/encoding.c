/* Decides which columns get a large dictionary, and when, and turns their chunks into codes. */
#include "engine/store/table/encoding.h"

#include "engine/store/segment/sketch.h"
#include "engine/store/table/stored_table.h"
#include "mem/pages.h"

#include <xxhash.h>

enum {
    MIN_ROWS = 64 << 10,
    MAX_DISTINCT_PERCENT = 60,
    MAX_SAMPLED_PERCENT = 95, /* of a sample, in which values have had less chance to repeat */
    /* Each append makes a new version, so a table that grows must show that this one will last. */
    USES_OF_A_GROWING_TABLE = 8,
    MAX_TRIES = 2,
};

typedef enum { ENCODING_ABSENT, ENCODING_BUILDING, ENCODING_READY } EncodingState;

typedef struct {
    void *bytes;
    size_t size;
} Mapping;

/* The thread that sets the state to BUILDING owns the rest, until it sets another. */
typedef struct {
    int twin; /* its index among the table's columns; 0 if the column is to stay plain */
    atomic_int uses, tries;
    _Atomic int64_t distinct; /* an estimate; 0 until a column with none to trust is counted */
    atomic_uint last_query;
    _Atomic EncodingState state;
    Encoding encoding;
    Mapping codes, codebook;
} ColumnEncoding;

struct Encodings {
    MemManager *memory;
    _Atomic int64_t *room;
    atomic_size_t size;
    int count;
    ColumnEncoding columns[];
};

typedef struct {
    StoredTable *table;
    int column;
    ColumnEncoding *own;
    Job *job;
    Interner *interner;
    Sketch sketch;
} EncodingBuild;

static bool map(Encodings *encodings, Mapping *mapping, size_t size, GError **error)
{
    size += CHUNK_PADDING;
    bool granted =
        (*encodings->room -= (int64_t)size) >= 0 && mem_request_secondary(encodings->memory, size);
    *mapping = (Mapping){granted ? pages_map(size, true) : NULL, size};
    if (mapping->bytes) {
        encodings->size += size;
        return true;
    }
    if (granted)
        mem_release_secondary(encodings->memory, size);
    *encodings->room += (int64_t)size;
    return error_set(error, ERROR_MEMORY, "there is no room for a dictionary");
}

static void unmap(Encodings *encodings, Mapping *mapping)
{
    if (!mapping->bytes)
        return;
    pages_unmap(g_steal_pointer(&mapping->bytes), mapping->size);
    mem_release_secondary(encodings->memory, mapping->size);
    *encodings->room += (int64_t)mapping->size;
    encodings->size -= mapping->size;
}

static void encodings_free(void *pointer)
{
    Encodings *encodings = pointer;
    for (int i = 0; i < encodings->count; i++) {
        unmap(encodings, &encodings->columns[i].codes);
        unmap(encodings, &encodings->columns[i].codebook);
    }
    g_free(encodings);
}

size_t encodings_size(const Encodings *encodings)
{
    return encodings ? encodings->size : 0;
}

static bool repeats(const Table *table, int64_t distinct)
{
    return distinct * 100 <= table->row_count * MAX_DISTINCT_PERCENT;
}

/* The statistics of a deferred file may be far too high, so its values are counted when a query
 * wants their codes. */
static bool may_be_encoded(const Table *table, const TableColumn *column)
{
    return column->ptype.type.kind == TYPE_TEXT && !column->ptype.dictionary &&
           table->row_count >= MIN_ROWS && column->distinct > 0 &&
           (table->is_deferred || repeats(table, column->distinct));
}

static void *with_room(Arena *arena, const void *items, int count, int more, size_t size)
{
    return memcpy(arena_alloc(arena, (size_t)(count + more) * size), items, (size_t)count * size);
}

void table_allow_encodings(StoredTable *table, MemManager *memory, _Atomic int64_t *room)
{
    int count = table->table.column_count, twins = 0;
    Encodings *encodings = g_malloc0(sizeof *encodings + (size_t)count * sizeof(ColumnEncoding));
    *encodings = (Encodings){memory, room, .count = count};
    for (int i = 0; i < count; i++) {
        const TableColumn *column = &table->columns[i];
        if (may_be_encoded(&table->table, column))
            encodings->columns[i].twin = count + twins++;
        if (repeats(&table->table, column->distinct))
            encodings->columns[i].distinct = column->distinct;
    }
    if (!twins) {
        g_free(encodings);
        return;
    }
    table->encodings = arena_own(table->arena, encodings, encodings_free);
    table->table.columns = table->columns =
        with_room(table->arena, table->columns, count, twins, sizeof(TableColumn));
    table->stored = with_room(table->arena, table->stored, count, twins, sizeof(StoredColumn));
    for (int twin = count; twin < count + twins; twin++)
        table->stored[twin].chunks = ARENA_ARRAY(table->arena, Chunk, table->table.fragment_count);
}

static Chunk *twin_chunk(const EncodingBuild *build, int64_t fragment)
{
    return &build->table->stored[build->own->twin].chunks[fragment];
}

static bool intern_chunk(void *context, int64_t fragment, int worker, GError **error)
{
    const EncodingBuild *build = context;
    const Table *table = &build->table->table;
    PoolPin pin;
    if (!chunk_pin_privately(table, build->column, (int)fragment, build->job, &pin, error))
        return false;
    bool added = interner_add(build->interner, worker, pin.data, table->fragment_rows[fragment],
                              twin_chunk(build, fragment)->codes, error);
    chunk_unpin(table, &pin);
    return added;
}

static bool turn_slots_to_codes(void *context, int64_t fragment, int worker G_GNUC_UNUSED,
                                GError **error G_GNUC_UNUSED)
{
    const EncodingBuild *build = context;
    const int32_t *code_of_slot = build->own->encoding.codebook.slots;
    int32_t code_mask = build->own->encoding.codebook.code_mask;
    Chunk *chunk = twin_chunk(build, fragment);
    int32_t *codes = chunk->codes, highest = -1;
    uint32_t lowest = INT32_MAX; /* NULL is above all codes if unsigned, and else below them */
    for (int32_t row = 0, rows = build->table->table.fragment_rows[fragment]; row < rows; row++) {
        codes[row] = codes[row] < 0 ? INT32_MIN : code_of_slot[codes[row]] & code_mask;
        lowest = MIN(lowest, (uint32_t)codes[row]);
        highest = MAX(highest, codes[row]);
    }
    chunk->range = highest < 0 ? EMPTY_RANGE : (Range){lowest, highest};
    return true;
}

static size_t codes_size(const Table *table, int fragment)
{
    enum { CHUNK_ALIGNMENT = 64 };
    return round_up((size_t)table->fragment_rows[fragment] * sizeof(int32_t), CHUNK_ALIGNMENT);
}

/* The twin's chunks lie one after another, so each is the padding of the one before. */
static bool lay_out_chunks(const EncodingBuild *build, GError **error)
{
    const Table *table = &build->table->table;
    size_t size = 0;
    for (int fragment = 0; fragment < table->fragment_count; fragment++)
        size += codes_size(table, fragment);
    if (!map(build->table->encodings, &build->own->codes, size, error))
        return false;
    char *next = build->own->codes.bytes;
    for (int fragment = 0; fragment < table->fragment_count; fragment++) {
        const uint64_t origin[] = {table->id, (uint64_t)build->own->twin, (uint64_t)fragment};
        *twin_chunk(build, fragment) = (Chunk){.id = XXH3_64bits(origin, sizeof origin),
                                               .size = codes_size(table, fragment) + CHUNK_PADDING,
                                               .codes = (int32_t *)next};
        next += codes_size(table, fragment);
    }
    return true;
}

static bool sketch_chunk(void *context, int64_t fragment, int worker G_GNUC_UNUSED, GError **error)
{
    EncodingBuild *build = context;
    const Table *table = &build->table->table;
    PoolPin pin;
    if (!chunk_pin_privately(table, build->column, (int)fragment, build->job, &pin, error))
        return false;
    for (int row = 0; row < table->fragment_rows[fragment]; row++) {
        Text text = text_block_get(pin.data, row);
        sketch_add(&build->sketch, XXH3_64bits(text.bytes, (size_t)text.length));
    }
    chunk_unpin(table, &pin);
    return true;
}

/* Takes all values to differ if nearly all do in the first eighth of the table. */
static bool count_distinct(EncodingBuild *build, GError **error)
{
    const Table *table = &build->table->table;
    int sampled = (table->fragment_count + 7) / 8;
    int64_t rows = 0;
    for (int fragment = 0; fragment < sampled; fragment++)
        rows += table->fragment_rows[fragment];
    if (!job_parallel(build->job, sampled, sketch_chunk, build, error))
        return false;
    bool is_unique = sketch_estimate(&build->sketch) * 100 > rows * MAX_SAMPLED_PERCENT;
    if (!is_unique && !job_parallel(build->job, table->fragment_count, sketch_chunk, build, error))
        return false;
    build->own->distinct = is_unique ? table->row_count : sketch_estimate(&build->sketch);
    return true;
}

/* Whether the dictionary is likely to pay, and to fit, by the column's mean length. */
static bool is_promising(const StoredTable *stored, int index)
{
    const Table *table = &stored->table;
    const TableColumn *column = &table->columns[index];
    int64_t distinct = stored->encodings->columns[index].distinct;
    double bytes = 0;
    for (int fragment = 0; fragment < table->fragment_count; fragment++)
        bytes += (double)chunk_size(table, index, fragment);
    bytes *= (double)distinct / (double)MAX(table->row_count - column->null_count, 1);
    return repeats(table, distinct) && bytes + (double)table->row_count * sizeof(int32_t) <
                                           (double)MIN(*stored->encodings->room, INT32_MAX);
}

static bool build_encoding(EncodingBuild *build, GError **error)
{
    StoredTable *table = build->table;
    ColumnEncoding *own = build->own;
    int fragments = table->table.fragment_count;
    const TableColumn *column = &table->columns[build->column];
    if ((!own->distinct && !count_distinct(build, error)) || !is_promising(table, build->column) ||
        !lay_out_chunks(build, error))
        return false;
    g_autoptr(Interner) interner = build->interner =
        interner_new(build->job, own->distinct, (size_t)MAX(*table->encodings->room, 0), error);
    if (!interner || !job_parallel(build->job, fragments, intern_chunk, build, error) ||
        !map(table->encodings, &own->codebook, interner_codebook_size(interner), error) ||
        !interner_finish(interner, own->codebook.bytes, &own->encoding.codebook, error) ||
        !job_parallel(build->job, fragments, turn_slots_to_codes, build, error))
        return false;
    TableColumn *twin = &table->columns[own->twin];
    *twin = *column;
    twin->ptype.dictionary = &own->encoding.codebook.dictionary;
    twin->ptype.range = (Range){0, twin->ptype.dictionary->count - 1};
    twin->ptype.width = sizeof(int32_t);
    own->encoding.column = twin;
    own->encoding.table_id = table->table.id;
    return true;
}

static ColumnEncoding *find(const Table *table, const TableColumn *column)
{
    /* A cluster's coordinator has only statistics, with no fragments. */
    Encodings *encodings = table->fragment_count ? ((const StoredTable *)table)->encodings : NULL;
    ColumnEncoding *own = encodings ? &encodings->columns[column - table->columns] : NULL;
    return own && own->twin ? own : NULL;
}

const Encoding *table_encoding(const Table *table, const TableColumn *column)
{
    const ColumnEncoding *own = find(table, column);
    return own && own->state == ENCODING_READY ? &own->encoding : NULL;
}

/* The query that loads a table wants nothing, since it may be the only one. */
EncodingUrgency table_want_encoding(const Table *table, const TableColumn *column,
                                    unsigned query_hash)
{
    const StoredTable *stored = (const StoredTable *)table;
    ColumnEncoding *own = find(table, column);
    if (!own || !stored->was_reopened || own->state == ENCODING_READY || own->tries >= MAX_TRIES ||
        (table->grows && ++own->uses < USES_OF_A_GROWING_TABLE) ||
        (own->state == ENCODING_ABSENT && !is_promising(stored, (int)(column - table->columns))))
        return ENCODE_NEEDLESS;
    return atomic_exchange(&own->last_query, query_hash) == query_hash ? ENCODE_NOW : ENCODE_LATER;
}

/* Whether the caller is now the builder. */
static bool take_turn(ColumnEncoding *own, const Job *job)
{
    enum { POLL_MICROS = 500 };
    EncodingState seen = ENCODING_ABSENT;
    for (; !atomic_compare_exchange_strong(&own->state, &seen, ENCODING_BUILDING);
         seen = ENCODING_ABSENT) {
        if (seen == ENCODING_READY || !job_continues(job, NULL))
            return false;
        g_usleep(POLL_MICROS);
    }
    return true;
}

bool table_encode(const Table *table, const TableColumn *column, Job *job, GError **error)
{
    StoredTable *stored = (StoredTable *)table;
    ColumnEncoding *own = find(table, column);
    if (!take_turn(own, job))
        return job_continues(job, error);
    EncodingBuild build = {stored, (int)(column - table->columns), own, .job = job};
    g_autoptr(GError) failure = NULL;
    bool built = own->tries < MAX_TRIES && build_encoding(&build, &failure);
    own->tries += failure != NULL;
    if (!built) {
        unmap(stored->encodings, &own->codes);
        unmap(stored->encodings, &own->codebook);
    }
    own->state = built ? ENCODING_READY : ENCODING_ABSENT;
    if (!error_is(failure, ERROR_SOURCE_CHANGED))
        return job_continues(job, error);
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

/* Makes a table of its files' segments, in four passes that hold one file's segment at a time:
 *
 *   preload   loads the small files that the disk tier lacks, side by side
 *   survey    matches the files' columns by name, and sums up their evidence
 *   judge     gives each column its type
 *   gather    collects the slices, from a patch where the first reading was not the right one
 *
 * Survey and gather load whatever they find missing or damaged, on all lanes. */
#include "engine/store/notes.h"
#include "engine/store/table.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define FILE_COLUMN "_file"

enum { SMALL_FILE_BYTES = 4 << 20 };

typedef struct {
    const char *name;
    int index;
    Evidence evidence;
    Readings unserved;
    Verdict verdict;
    int files;        /* that have it */
    int first_absent; /* the first file with a header that does not; while -1, none so far */
    int last_file;
} Draft;

typedef struct {
    Loader *loader;
    const Listing *listing;
    StoredTable *table;
    Notes *notes;
    GPtrArray *drafts;
    GHashTable *by_name; /* folded */
    int headed_files, first_headed;
    char delimiter;
    bool judged;
    int *chosen; /* the files of a preload */
    Segment segment, patch;
    Buffer texts; /* a ColumnTexts for each column */
    Buffer dictionaries;
} Assembly;

static Draft *find_draft(const Assembly *assembly, const char *name)
{
    g_autofree char *key = csv_fold_name(name);
    return g_hash_table_lookup(assembly->by_name, key);
}

static const char *next_name(const char *name)
{
    return name + strlen(name) + 1;
}

static char *order_path(const Loader *loader, const LoadOrder *order)
{
    return cache_segment_path(loader->folder, load_key(loader, order));
}

/* On success the caller closes `*fd`. */
static bool read_cached(const Loader *loader, const LoadOrder *order, Segment *segment, int *fd,
                        GError **error)
{
    g_autofree char *path = order_path(loader, order);
    SegmentFile file = {.path = path, .fd = open(path, O_RDONLY | O_CLOEXEC)};
    if (file.fd < 0 && (errno == EMFILE || errno == ENFILE))
        return error_from_errno(error, "open", path);
    bool missing = file.fd < 0 && errno == ENOENT;
    g_autoptr(GError) failure = NULL;
    if (segment_read(&file, load_key(loader, order), segment, &failure)) {
        *fd = file.fd;
        return true;
    }
    if (!missing && error_is(failure, ERROR_SOURCE_CHANGED))
        unlink(path);
    if (file.fd >= 0)
        close(file.fd);
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

static bool obtain(const Loader *loader, const LoadOrder *order, Segment *segment, int *fd,
                   GError **error)
{
    g_autoptr(GError) failure = NULL;
    if (!job_continues(loader->job, error))
        return false;
    if (read_cached(loader, order, segment, fd, &failure))
        return true;
    if (!error_is(failure, ERROR_SOURCE_CHANGED)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    return load_segment(loader, order, LOAD_ON_ALL_LANES, error) &&
           read_cached(loader, order, segment, fd, error);
}

/* Fills in `order`. Returns its patch, for the caller to free, or NULL if the file needs none. */
static int8_t *plan_patch(const Assembly *assembly, const Segment *segment, LoadOrder *order)
{
    int width = segment->head.dialect.width;
    g_autofree int8_t *patch = g_new(int8_t, (size_t)width);
    bool needed = false;
    const char *name = segment->names.bytes;
    for (int column = 0; column < width; column++, name = next_name(name)) {
        Reading reading = find_draft(assembly, name)->verdict.reading;
        bool wrong = segment_column(segment, column)->unserved & 1U << reading;
        patch[column] = (int8_t)(wrong ? (int)reading : PATCH_NONE);
        needed |= wrong;
    }
    *order = (LoadOrder){order->file, patch, width, segment->head.block_size};
    return needed ? g_steal_pointer(&patch) : NULL;
}

static bool is_cached(const Loader *loader, const LoadOrder *order)
{
    g_autofree char *path = order_path(loader, order);
    return access(path, F_OK) == 0;
}

static bool preload_task(void *context, int64_t index, int lane, GError **error)
{
    const Assembly *assembly = context;
    const Loader *loader = assembly->loader;
    LoadOrder order = {.file = &assembly->listing->files[assembly->chosen[index]]};
    g_autofree int8_t *patch = NULL;
    if (assembly->judged) {
        g_auto(Segment) segment = segment_new(loader->job->account);
        int fd;
        if (!read_cached(loader, &order, &segment, &fd, NULL))
            return true;
        close(fd);
        patch = plan_patch(assembly, &segment, &order);
        if (!patch || is_cached(loader, &order))
            return true;
        loader->job->work_total += (uint64_t)order.file->stamp.size;
    }
    return load_segment(loader, &order, lane, error);
}

/* A file gets a lane to itself if it is small, or if unpacking it would keep the others waiting. */
static bool preload(Assembly *assembly, GError **error)
{
    const Listing *listing = assembly->listing;
    Job *job = assembly->loader->job;
    g_autofree int *chosen = g_new(int, (size_t)listing->file_count);
    int count = 0;
    for (int index = 0; index < listing->file_count; index++) {
        const TableFile *file = &listing->files[index];
        if (!assembly->judged) {
            if (is_cached(assembly->loader, &(LoadOrder){.file = file})) {
                cache_count_hits(assembly->loader->cache, 1);
                continue;
            }
            job->work_total += (uint64_t)file->stamp.size;
        }
        if (file->stamp.size <= SMALL_FILE_BYTES || file->source.compression != COMPRESSION_NONE)
            chosen[count++] = index;
    }
    assembly->chosen = chosen;
    return count < job_lanes(job) || job_parallel(job, count, preload_task, assembly, error);
}

static Draft *add_draft(Assembly *assembly, const char *name)
{
    Draft *draft = g_new0(Draft, 1);
    draft->name = arena_strndup(assembly->table->arena, name, strlen(name));
    draft->index = (int)assembly->drafts->len;
    draft->first_absent = assembly->headed_files ? assembly->first_headed : -1;
    g_ptr_array_add(assembly->drafts, draft);
    g_hash_table_insert(assembly->by_name, csv_fold_name(name), draft);
    return draft;
}

static void free_draft(void *draft)
{
    verdict_clear(&((Draft *)draft)->verdict);
    g_free(draft);
}

static void survey_columns(Assembly *assembly, int file)
{
    const Segment *segment = &assembly->segment;
    const CsvDialect *dialect = &segment->head.dialect;
    const char *name = segment->names.bytes;
    for (int index = 0; index < dialect->width; index++, name = next_name(name)) {
        const SegmentColumn *column = segment_column(segment, index);
        Draft *draft = find_draft(assembly, name);
        draft = draft ? draft : add_draft(assembly, name);
        evidence_merge(&draft->evidence, &column->evidence, file);
        draft->unserved |= column->unserved;
        draft->files++;
        draft->last_file = file;
    }
    for (guint index = 0; index < assembly->drafts->len; index++) {
        Draft *draft = assembly->drafts->pdata[index];
        if (draft->last_file != file && draft->first_absent < 0)
            draft->first_absent = file;
    }
    if (assembly->headed_files++ == 0) {
        assembly->first_headed = file;
        assembly->delimiter = dialect->syntax.delimiter;
    } else if (assembly->delimiter != dialect->syntax.delimiter) {
        assembly->delimiter = 0;
    }
}

static bool survey(Assembly *assembly, GError **error)
{
    const Listing *listing = assembly->listing;
    const SegmentHead *head = &assembly->segment.head;
    for (int index = 0; index < listing->file_count; index++) {
        const TableFile *file = &listing->files[index];
        int fd;
        if (!obtain(assembly->loader, &(LoadOrder){.file = file}, &assembly->segment, &fd, error))
            return false;
        close(fd);
        notes_add_file(assembly->notes, file, head);
        assembly->table->piece_count += head->piece_count;
        if (head->dialect.width)
            survey_columns(assembly, index);
        if (assembly->drafts->len > CSV_MAX_COLUMNS)
            return error_set(error, ERROR_DATA,
                             "%s: with this file, the table has more columns than the limit of %d",
                             file->source.label, CSV_MAX_COLUMNS);
    }
    return assembly->drafts->len ||
           error_set(error, ERROR_DATA, "%s: the file is empty: it has no header and no rows",
                     listing->files->source.label);
}

static bool check_declared_names(const Assembly *assembly, GError **error)
{
    GHashTable *types = assembly->listing->settings->types;
    g_autoptr(GList) names = types ? g_hash_table_get_keys(types) : NULL;
    for (const GList *name = names; name; name = name->next) {
        /* A folder's settings also hold for each of its files, which need not have every column. */
        if (!find_draft(assembly, name->data) && !strchr(assembly->listing->name, '/'))
            return error_set(error, ERROR_SETTING, "[table %s] type.%s: there is no such column",
                             assembly->listing->name, (const char *)name->data);
    }
    return true;
}

static void describe_column(Assembly *assembly, const Draft *draft)
{
    Arena *arena = assembly->table->arena;
    const Verdict *verdict = &draft->verdict;
    TableColumn *column = &assembly->table->columns[draft->index];
    *column = (TableColumn){.form.type = verdict->type,
                            .name = draft->name,
                            .holds_codes = verdict->holds_codes,
                            .note = arena_printf(arena, "%s", verdict->note ? verdict->note : "")};
    if (verdict->why_text) {
        g_autoptr(GString) why = g_string_new(verdict->note);
        if (verdict->advice)
            csv_append_hint(why, assembly->listing->name, verdict->advice);
        column->why_text = arena_strndup(arena, why->str, why->len);
    }
    notes_add_verdict(assembly->notes, draft->name, verdict);
    if (draft->first_absent >= 0)
        notes_add_missing(assembly->notes, draft->name,
                          &assembly->listing->files[draft->first_absent],
                          assembly->headed_files - draft->files);
}

static bool judge(Assembly *assembly, GError **error)
{
    const Listing *listing = assembly->listing;
    StoredTable *table = assembly->table;
    size_t count = assembly->drafts->len;
    g_autofree ColumnRules *rules = g_new(ColumnRules, count);
    g_autofree const char **labels = g_new(const char *, (size_t)listing->file_count);
    for (int file = 0; file < listing->file_count; file++)
        labels[file] = listing->files[file].source.label;
    Circumstances circumstances = {listing->name, labels, assembly->delimiter, false};
    for (size_t index = 0; index < count; index++) {
        const Draft *draft = assembly->drafts->pdata[index];
        if (!csv_column_rules(&listing->files->source, draft->name, &rules[index], error))
            return false;
        circumstances.decimal_commas |=
            verdict_proves_decimal_commas(&draft->evidence, &rules[index]);
    }

    table->table.columns = table->columns = ARENA_ARRAY(table->arena, TableColumn, count + 1);
    table->table.column_count = (int)count;
    for (size_t index = 0; index < count; index++) {
        Draft *draft = assembly->drafts->pdata[index];
        if (!verdict_reach(&circumstances, draft->name, &draft->evidence, &rules[index],
                           &draft->verdict, error))
            return false;
        describe_column(assembly, draft);
    }
    if (listing->is_folder && !find_draft(assembly, FILE_COLUMN))
        table->columns[table->table.column_count++] = (TableColumn){
            .form.type.kind = TYPE_TEXT, .name = FILE_COLUMN, .hidden = true, .note = ""};
    assembly->judged = true;
    return check_declared_names(assembly, error);
}

static bool needs_patches(const Assembly *assembly)
{
    for (guint index = 0; index < assembly->drafts->len; index++) {
        const Draft *draft = assembly->drafts->pdata[index];
        if (draft->unserved & 1U << draft->verdict.reading)
            return true;
    }
    return false;
}

/* Obtains a segment, and makes it the table's latest. */
static bool adopt(Assembly *assembly, const LoadOrder *order, Segment *segment, GError **error)
{
    StoredTable *table = assembly->table;
    SegmentFile *file = ARENA_NEW(table->arena, SegmentFile);
    if (!obtain(assembly->loader, order, segment, &file->fd, error))
        return false;
    if (!cache_claim_descriptor(table->cache)) {
        close(file->fd);
        file->fd = -1;
    }
    file->path = arena_own(table->arena, order_path(assembly->loader, order), g_free);
    ARRAY_PUSH(table->arena, table->segments, file);
    table->disk_size += segment->file_size;
    table->memory_size += sizeof *file + strlen(file->path);
    return true;
}

/* Until a file's own slices replace them, its pieces are NULL in every column. */
static void start_pieces(Assembly *assembly, int file, int64_t first)
{
    const Segment *segment = &assembly->segment;
    StoredTable *table = assembly->table;
    const char *name = assembly->listing->files[file].name;
    size_t length = strlen(name);
    table->file_names[file] =
        memcpy(arena_alloc(table->arena, length + TEXT_PADDING), name, length + 1);
    table->memory_size += length + TEXT_PADDING;
    for (int64_t piece = 0; piece < segment->head.piece_count; piece++) {
        uint16_t rows = (uint16_t)segment_piece(segment, piece)->rows;
        Slice absent = {.rows = rows, .nulls = rows};
        Slice named = {.kind = SLICE_FILE_NAME,
                       .rows = rows,
                       .segment = file,
                       .entries = 1,
                       .text_bytes = rows * (int64_t)length};
        for (int column = 0; column < table->table.column_count; column++)
            table->stored[column].slices[first + piece] =
                table->columns[column].hidden ? named : absent;
    }
}

static bool gather_file(Assembly *assembly, int file, int64_t *first, GError **error)
{
    StoredTable *table = assembly->table;
    const Segment *segment = &assembly->segment;
    LoadOrder order = {.file = &assembly->listing->files[file]};
    int own_index = table->segments.count;
    if (!adopt(assembly, &order, &assembly->segment, error))
        return false;
    g_autofree int8_t *patch = plan_patch(assembly, segment, &order);
    if (patch && !adopt(assembly, &order, &assembly->patch, error))
        return false;
    int64_t pieces = segment->head.piece_count;
    if (*first + pieces > table->piece_count ||
        (patch && assembly->patch.head.piece_count != pieces))
        return error_set(error, ERROR_SOURCE_CHANGED, "the column cache of %s has been replaced",
                         order.file->source.label);
    start_pieces(assembly, file, *first);
    const char *name = segment->names.bytes;
    for (int index = 0; index < segment->head.dialect.width; index++, name = next_name(name)) {
        bool patched = patch && patch[index] != PATCH_NONE;
        const Segment *from = patched ? &assembly->patch : segment;
        int column = find_draft(assembly, name)->index;
        ColumnTexts *texts = (ColumnTexts *)assembly->texts.bytes + column;
        sketch_merge(&texts->sketch, &segment_column(from, index)->sketch);
        texts->dictionaries[file] = segment_column(from, index)->dictionary;
        texts->dictionaries[file].segment = own_index + patched;
        for (int64_t piece = 0; piece < pieces; piece++) {
            Slice *slice = &table->stored[column].slices[*first + piece];
            *slice = segment_piece(from, piece)->slices[index];
            slice->segment = own_index + patched;
        }
    }
    *first += pieces;
    return true;
}

static bool gather(Assembly *assembly, GError **error)
{
    StoredTable *table = assembly->table;
    size_t columns = (size_t)table->table.column_count, pieces = (size_t)table->piece_count;
    size_t files = (size_t)assembly->listing->file_count;
    Slice *slices =
        table_allocate(table, assembly->loader->config, columns * pieces * sizeof(Slice), error);
    if (!slices || !buffer_extend(&assembly->texts, columns * sizeof(ColumnTexts), error) ||
        !buffer_extend(&assembly->dictionaries, columns * files * sizeof(Slice), error))
        return false;
    table->stored = ARENA_ARRAY(table->arena, StoredColumn, columns);
    table->file_names = ARENA_ARRAY(table->arena, const char *, files);
    for (size_t column = 0; column < columns; column++) {
        table->stored[column].slices = slices + column * pieces;
        ((ColumnTexts *)assembly->texts.bytes)[column].dictionaries =
            (Slice *)assembly->dictionaries.bytes + column * files;
    }
    int64_t gathered = 0;
    for (int file = 0; file < (int)files; file++) {
        if (!gather_file(assembly, file, &gathered, error))
            return false;
    }
    table->piece_count = gathered;
    return true;
}

static void remove_stale_segments(const StoredTable *table)
{
    g_autoptr(GHashTable) kept = g_hash_table_new(g_str_hash, g_str_equal);
    ARRAY_EACH (file, table->segments)
        g_hash_table_add(kept, (char *)(*file)->path);
    cache_keep(table->cache, table->folder, kept);
}

StoredTable *table_assemble(Loader *loader, Pool *pool, GError **error)
{
    const Listing *listing = loader->listing;
    MemAccount *account = loader->job->account;
    g_autoptr(StoredTable) table = table_new(loader, pool);
    Assembly assembly = {.loader = loader,
                         .listing = listing,
                         .table = table,
                         .notes = notes_new(listing),
                         .drafts = g_ptr_array_new_with_free_func(free_draft),
                         .by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                         .segment = segment_new(account),
                         .patch = segment_new(account),
                         .texts = {.account = account},
                         .dictionaries = {.account = account}};
    loader->job->work_done = 0;
    loader->job->work_total = 0;
    loader_start(loader);
    bool done = preload(&assembly, error) && survey(&assembly, error) && judge(&assembly, error) &&
                (!needs_patches(&assembly) || preload(&assembly, error)) &&
                gather(&assembly, error);
    loader_end(loader);
    segment_release(&assembly.segment);
    segment_release(&assembly.patch);
    done = done && table_measure(table, loader, (ColumnTexts *)assembly.texts.bytes, error);
    table->table.notes = arena_own(table->arena, notes_text(assembly.notes), g_free);
    table->dialect = arena_own(table->arena, notes_dialect(assembly.notes), g_free);
    buffer_release(&assembly.texts);
    buffer_release(&assembly.dictionaries);
    g_hash_table_unref(assembly.by_name);
    g_ptr_array_unref(assembly.drafts);
    notes_free(assembly.notes);
    if (!done)
        return NULL;
    remove_stale_segments(table);
    return g_steal_pointer(&table);
}

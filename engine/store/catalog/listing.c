/* Finds the files of one table.
 *
 * A folder and a zip archive follow the same rule. Every file with a known ending is a candidate,
 * and those of the first precedence among them are the table. So a README.txt or a schema.json
 * beside CSV files adds no rows. A folder with no CSV files of its own takes in the candidates of
 * its key=value folders too. */
#include "engine/store/catalog/listing.h"

#include "engine/formats/source/archive.h"
#include "engine/formats/source/names.h"
#include "engine/formats/source/partition.h"
#include "engine/store/catalog/directory.h"
#include "engine/store/catalog/pattern.h"

#include <errno.h>
#include <string.h>
#include <xxhash.h>

enum { MOST_CANDIDATES = 4 * TABLE_MAX_FILES };

/* A file that may be part of the table. */
typedef struct {
    const char *path, *label;
    const char *name;      /* its path from the table's folder */
    const char *member;    /* its path within the archive at `path`, or NULL */
    const char *partition; /* see SourceFile */
} Entry;

typedef ARRAY(Entry) Entries;

const char *listing_join(const TableListing *listing, const char *folder, const char *entry)
{
    char *path = arena_alloc(listing->arena, strlen(folder) + strlen(entry) + 2);
    g_stpcpy(g_stpcpy(g_stpcpy(path, folder), *folder ? "/" : ""), entry);
    return path;
}

const char *listing_valid_copy(const TableListing *listing, const char *text)
{
    return arena_own(listing->arena, g_utf8_make_valid(text, -1), g_free);
}

static void mix(TableListing *listing, const void *bytes, size_t size)
{
    listing->version.fingerprint = XXH3_64bits_withSeed(bytes, size, listing->version.fingerprint);
}

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static Entry child_of(const TableListing *listing, Entry parent, const char *name)
{
    const char *valid = listing_valid_copy(listing, name);
    return (Entry){listing_join(listing, parent.path, name),
                   listing_join(listing, parent.label, valid),
                   listing_join(listing, parent.name, valid), NULL, parent.partition};
}

static void leave_out(TableListing *listing, Entry entry, const char *why)
{
    ARRAY_PUSH(listing->arena, listing->left_out, ((LeftOutFile){entry.label, why}));
}

/* For a file whose format yields to another. A text file is mostly prose, and needs no note. */
static void leave_out_lesser(TableListing *listing, Entry entry, FileType type, const char *why)
{
    leave_out(listing, entry, why);
    if (listing->other_data || type.precedence != PRECEDENCE_DATA)
        return;
    listing->other_data = entry.label;
    mix(listing, entry.label, strlen(entry.label));
}

/* Keeps the entries that make up the table, in their order. */
static void select_entries(TableListing *listing, Entries *entries)
{
    static const char *const others[PRECEDENCE_NONE + 1] = {
        [PRECEDENCE_PACKED_CSV] = "it lies beside CSV files, which alone make the table",
        [PRECEDENCE_DATA] = "it lies beside data files, which alone make the table",
        [PRECEDENCE_TEXT] = "it lies beside files that are not in an archive"};
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    Precedence first = PRECEDENCE_NONE;
    ARRAY_EACH (entry, *entries) {
        g_hash_table_add(names, (char *)entry->name);
        if (!directory_is_marker(base_name(entry->name)))
            first = MIN(first, MAX(file_type_of(entry->name).precedence, PRECEDENCE_PACKED_CSV));
    }
    int kept = 0;
    ARRAY_EACH (entry, *entries) {
        FileType type = file_type_of(entry->name);
        /* A download is often unpacked where it lies. gzip and zstd are what logs are rotated with,
         * so such a file may well hold other rows than its namesake. */
        g_autofree char *unpacked = type.compression > COMPRESSION_ZSTD
                                        ? g_strndup(entry->name, type.unpacked_length)
                                        : NULL;
        if (directory_is_marker(base_name(entry->name)))
            leave_out(listing, *entry, DIRECTORY_MARKER_REASON);
        else if (type.precedence > first)
            leave_out_lesser(listing, *entry, type, others[first]);
        else if (unpacked && g_hash_table_contains(names, unpacked))
            leave_out(listing, *entry, "it is taken for a packed copy of the file beside it");
        else
            entries->items[kept++] = *entry;
    }
    entries->count = kept;
}

static void refuse_too_many(TableListing *listing)
{
    error_set(&listing->fault, ERROR_DATA, "%s has more files than the limit of %d a table",
              listing->name, TABLE_MAX_FILES);
}

static void add_source(TableListing *listing, Entry entry, FileVersion version)
{
    FileType type = file_type_of(entry.member ? entry.member : entry.path);
    TableFile file = {.source = {.path = entry.path,
                                 .label = entry.label,
                                 .table = listing->name,
                                 .settings = listing->settings,
                                 .compression = entry.member ? COMPRESSION_ZIP : type.compression,
                                 .ending = type.ending,
                                 .temp_dir = listing->config->storage_dir,
                                 .member = entry.member ? entry.member : listing->member,
                                 .partition = entry.partition},
                      .reader = type.reader,
                      .name = entry.name,
                      .version = version};
    ARRAY_PUSH(listing->arena, listing->found, file);
    if (listing->found.count > TABLE_MAX_FILES && !listing->fault)
        refuse_too_many(listing);
}

/* Whether `wanted` is the member's path or base name, with or without its ending. */
static bool names_member(const char *wanted, const char *member)
{
    g_autofree char *key = name_fold(wanted), *whole = name_fold(member);
    g_autofree char *stem = g_strndup(whole, file_type_of(whole).stem_length);
    return g_str_equal(key, whole) || g_str_equal(key, base_name(whole)) ||
           g_str_equal(key, stem) || g_str_equal(key, base_name(stem));
}

static int compare_entries(const void *a, const void *b)
{
    return strverscmp(((const Entry *)a)->name, ((const Entry *)b)->name);
}

static void add_archive(TableListing *listing, Entry archive, FileVersion version)
{
    g_autoptr(GPtrArray) members =
        archive_list_members(archive.path, archive.label, &listing->fault);
    if (!members)
        return;
    Entries entries = {0};
    archive.name = listing->is_folder ? archive.name : "";
    for (guint i = 0; i < members->len; i++) {
        const char *member = members->pdata[i];
        FileType type = file_type_of(member);
        if (!type.reader || type.compression != COMPRESSION_NONE ||
            directory_is_hidden(base_name(member)) ||
            (listing->member && !names_member(listing->member, member)))
            continue;
        Entry entry = child_of(listing, archive, member);
        entry.path = archive.path;
        entry.member = arena_printf(listing->arena, "%s", member);
        ARRAY_PUSH(listing->arena, entries, entry);
    }
    if (entries.count > 1) {
        qsort(entries.items, (size_t)entries.count, sizeof(Entry), compare_entries);
        select_entries(listing, &entries);
    }
    if (entries.count == 0 && listing->member)
        error_set(&listing->fault, ERROR_DATA, "%s holds no table \"%s\"", archive.label,
                  listing->member);
    else if (entries.count == 0)
        error_set(&listing->fault, ERROR_DATA, "%s holds no file with the ending of a table",
                  archive.label);
    listing->is_folder |= entries.count > 1;
    ARRAY_EACH (entry, entries)
        add_source(listing, *entry, version);
}

static PathKind add_file(TableListing *listing, Entry entry)
{
    struct stat status;
    PathKind kind = path_examine(listing->config, entry.path, &status);
    if (kind == PATH_BROKEN && errno == EDEADLK)
        error_set(&listing->fault, ERROR_DATA,
                  "cannot read %s: it is a link into the mount itself\n"
                  "hint: remove the link; a query can name a saved query as a table",
                  entry.label);
    else if (kind == PATH_BROKEN || (kind == PATH_UNKNOWN && !listing->is_folder))
        error_from_errno(&listing->fault, "read", entry.label);
    if (kind != PATH_FILE)
        return kind;
    FileVersion version = file_version_of(&status);
    mix(listing, entry.path, strlen(entry.path));
    mix(listing, &version, sizeof version);
    listing->version.mtime_ns = MAX(listing->version.mtime_ns, version.mtime_ns);
    if (file_type_of(entry.path).compression == COMPRESSION_ZIP)
        add_archive(listing, entry, version);
    else
        add_source(listing, entry, version);
    return kind;
}

static void note_subfolder(TableListing *listing, Entry folder)
{
    if (listing->subfolder || directory_precedence(folder.path, NULL) == PRECEDENCE_NONE)
        return;
    listing->subfolder = folder.label;
    mix(listing, folder.path, strlen(folder.path));
}

/* The files of such a table include some that its log has deleted. */
static void refuse_delta_lake(TableListing *listing, Entry folder)
{
    error_set(&listing->fault, ERROR_DATA,
              "%s is a Delta Lake table, whose log cannot be read\n"
              "hint: export it as plain files, or query one file by its name",
              folder.label);
}

/* Takes in key=value folders to a depth of `levels`. */
static void gather_entries(TableListing *listing, Entry folder, int levels, Entries *entries)
{
    struct stat status;
    /* A folder's own time moves when a file is removed. */
    if (stat(folder.path, &status) == 0)
        listing->version.mtime_ns =
            MAX(listing->version.mtime_ns, file_version_of(&status).mtime_ns);
    g_autoptr(GPtrArray) names = directory_list(folder.path, &listing->fault);
    for (guint i = 0; i < names->len && !listing->fault && entries->count <= MOST_CANDIDATES; i++) {
        const char *name = names->pdata[i];
        Entry entry = child_of(listing, folder, name);
        bool has_ending = file_type_of(name).precedence != PRECEDENCE_NONE;
        bool may_be_partition = levels > 0 && is_partition_folder(name);
        PathKind kind = has_ending && !may_be_partition
                            ? PATH_FILE
                            : path_examine(listing->config, entry.path, &status);
        if (kind == PATH_FOLDER && may_be_partition) {
            entry.partition = entry.name;
            gather_entries(listing, entry, levels - 1, entries);
        } else if (kind == PATH_UNKNOWN && may_be_partition) {
            error_from_errno(&listing->fault, "read", entry.label);
        } else if (kind == PATH_FOLDER && levels > 0 && g_str_equal(name, "_delta_log")) {
            refuse_delta_lake(listing, folder);
        } else if (kind == PATH_FOLDER) {
            note_subfolder(listing, entry);
        } else if (has_ending) {
            ARRAY_PUSH(listing->arena, *entries, entry);
        }
    }
}

static void add_folder(TableListing *listing, Entry folder)
{
    Entries entries = {0};
    listing->is_folder = true;
    bool has_csv = directory_precedence(folder.path, NULL) == PRECEDENCE_CSV;
    gather_entries(listing, folder, has_csv ? 0 : PARTITION_MAX_LEVELS, &entries);
    if (entries.count > MOST_CANDIDATES && !listing->fault)
        refuse_too_many(listing);
    select_entries(listing, &entries);
    for (int i = 0; i < entries.count && !listing->fault; i++) {
        if (add_file(listing, entries.items[i]) == PATH_FOLDER)
            note_subfolder(listing, entries.items[i]);
    }
}

void listing_fill(TableListing *listing, const char *label)
{
    listing->version.fingerprint = table_settings_hash(listing->settings);
    if (listing->member)
        mix(listing, listing->member, strlen(listing->member));
    if (add_file(listing,
                 (Entry){.path = listing->path, .label = label, .name = base_name(label)}) ==
        PATH_FOLDER)
        add_folder(listing, (Entry){.path = listing->path, .label = label, .name = ""});
    listing->files = listing->found.items;
    listing->file_count = listing->found.count;
}

/* The key=value folders of a relative path, or NULL if it has none. */
static const char *partition_of(const TableListing *listing, const char *path)
{
    g_auto(GStrv) parts = g_strsplit(path, "/", -1);
    const char *partition = "";
    for (char **part = parts; part[1]; part++)
        if (is_partition_folder(*part))
            partition = listing_join(listing, partition, listing_valid_copy(listing, *part));
    return *partition ? partition : NULL;
}

/* Every match is a file of the table, whatever its precedence, since the user has asked for it. */
void listing_fill_matches(TableListing *listing, const char *label, const char *pattern)
{
    listing->version.fingerprint = table_settings_hash(listing->settings);
    listing->is_folder = true;
    g_autoptr(GPtrArray) matches = pattern_expand(listing, pattern);
    Entry root = {.path = listing->path, .label = label, .name = ""};
    for (guint i = 0; i < matches->len && !listing->fault; i++) {
        Entry entry = child_of(listing, root, matches->pdata[i]);
        entry.partition = partition_of(listing, matches->pdata[i]);
        add_file(listing, entry);
    }
    if (strchr(pattern, '/') || strstr(pattern, "**"))
        listing->path = "";
    listing->files = listing->found.items;
    listing->file_count = listing->found.count;
}

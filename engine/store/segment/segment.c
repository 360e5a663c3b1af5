/* Writes and reads segment files. Nothing is synced: after a crash, a segment fails its checksums
 * and is built again. */
#include "engine/store/segment/segment.h"

#include "config/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <lz4.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

/* Raise it with any change to what is stored, or to how a file is read. */
enum { FORMAT_VERSION = 26 };

typedef enum { SECTION_COLUMNS, SECTION_ROW_GROUPS, SECTION_NAMES, SECTION_COUNT } Section;

typedef struct {
    SegmentHead head;
    struct {
        int64_t offset, size;
        uint64_t checksum;
    } sections[SECTION_COUNT];
    uint64_t checksum; /* of the above, seeded with the key */
    uint64_t version_tag;
} Trailer;

uint64_t segment_format(void)
{
    const size_t layout[] = {FORMAT_VERSION, sizeof(Trailer), sizeof(SegmentColumn),
                             sizeof(ColumnBlock), G_BYTE_ORDER};
    return XXH3_64bits(layout, sizeof layout);
}

Segment segment_new(MemAccount *account)
{
    Segment segment;
    memset(&segment, 0, sizeof segment);
    segment.columns.account = segment.row_groups.account = segment.names.account = account;
    return segment;
}

void segment_release(Segment *segment)
{
    buffer_release(&segment->columns);
    buffer_release(&segment->row_groups);
    buffer_release(&segment->names);
}

int64_t segment_append(SegmentFile *file, const void *bytes, size_t size, GError **error)
{
    int64_t offset = atomic_fetch_add(&file->size, (int64_t)size);
    /* The many small segments of a folder count as one large file. */
    uint64_t written = atomic_fetch_add(file->batch_size, size);
    if (!disk_make_room(file->fd, MAX(written, (uint64_t)offset), size, file->path, error))
        return -1;
    for (size_t done = 0; done < size;) {
        ssize_t wrote =
            pwrite(file->fd, (const char *)bytes + done, size - done, offset + (int64_t)done);
        if (wrote < 0 && errno != EINTR) {
            error_set(error, ERROR_IO,
                      "cannot write the column cache %s: %s\n"
                      "hint: make room on that disk, or set storage.dir to another",
                      file->path, g_strerror(errno));
            return -1;
        }
        done += (size_t)MAX(wrote, 0);
    }
    return offset;
}

static uint64_t checksum_trailer(const Trailer *trailer, uint64_t key)
{
    return XXH3_64bits_withSeed(trailer, offsetof(Trailer, checksum), key);
}

static uint64_t version_tag(uint64_t trailer_checksum, const TableFile *source)
{
    return XXH3_64bits_withSeed(&source->version, sizeof source->version,
                                trailer_checksum + source->source.has_writer);
}

/* The columns are compressed because, for a small file, they are mostly zeroes and many times the
 * size of the blocks. */
bool segment_finish(SegmentFile *file, uint64_t key, const Segment *segment,
                    const TableFile *source, GError **error)
{
    g_auto(Buffer) packed = {.account = segment->columns.account};
    int size = (int)segment->columns.length;
    if (!buffer_reserve(&packed, (size_t)LZ4_compressBound(size), error))
        return false;
    if (size)
        packed.length = (size_t)LZ4_compress_default(segment->columns.bytes, packed.bytes, size,
                                                     (int)packed.capacity);
    const Buffer *sections[] = {&packed, &segment->row_groups, &segment->names};
    Trailer trailer;
    memcpy(&trailer.head, &segment->head, sizeof trailer.head);
    for (int section = 0; section < SECTION_COUNT; section++) {
        trailer.sections[section].size = (int64_t)sections[section]->length;
        trailer.sections[section].checksum =
            XXH3_64bits(sections[section]->bytes, sections[section]->length);
        trailer.sections[section].offset =
            segment_append(file, sections[section]->bytes, sections[section]->length, error);
        if (trailer.sections[section].offset < 0)
            return false;
    }
    trailer.checksum = checksum_trailer(&trailer, key);
    trailer.version_tag = version_tag(trailer.checksum, source);
    return segment_append(file, &trailer, sizeof trailer, error) >= 0;
}

static bool fail_damaged(const SegmentFile *file, GError **error)
{
    return error_set(error, ERROR_SOURCE_CHANGED, "the column cache %s is damaged", file->path);
}

static bool read_exactly(int fd, void *bytes, size_t size, int64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(fd, (char *)bytes + done, size - done, offset + (int64_t)done);
        if (got == 0 || (got < 0 && errno != EINTR))
            return false;
        done += (size_t)MAX(got, 0);
    }
    return true;
}

/* Returns the size of the file, or -1. */
static int64_t read_trailer(const SegmentFile *file, Trailer *trailer)
{
    struct stat status;
    return fstat(file->fd, &status) == 0 && read_exactly(file->fd, trailer, sizeof *trailer,
                                                         status.st_size - (off_t)sizeof *trailer)
               ? status.st_size
               : -1;
}

static bool read_head(const SegmentFile *file, uint64_t key, Trailer *trailer, Segment *segment)
{
    segment->file_size = read_trailer(file, trailer);
    if (segment->file_size < 0 || trailer->checksum != checksum_trailer(trailer, key))
        return false;
    const SegmentHead *head = &trailer->head;
    segment->head = *head;
    segment->merged_count = 0;
    bool may_lack_last_row = head->has_writer && !head->info.resumable;
    segment->id = XXH3_64bits_withSeed(&head->range, sizeof head->range,
                                       (key ^ head->source_checksum) + may_lack_last_row);
    segment->trailer_checksum = trailer->checksum;
    segment->version_tag = trailer->version_tag;
    return true;
}

bool segment_read_head(const SegmentFile *file, uint64_t key, Segment *segment)
{
    Trailer trailer;
    return read_head(file, key, &trailer, segment);
}

bool segment_read(const SegmentFile *file, uint64_t key, Segment *segment, GError **error)
{
    Trailer trailer;
    if (!read_head(file, key, &trailer, segment))
        return fail_damaged(file, error);
    g_auto(Buffer) packed = {.account = segment->columns.account};
    Buffer *sections[] = {&packed, &segment->row_groups, &segment->names};
    for (int section = 0; section < SECTION_COUNT; section++) {
        size_t size = (size_t)trailer.sections[section].size;
        sections[section]->length = 0;
        if (!buffer_reserve(sections[section], size, error))
            return false;
        if (!read_exactly(file->fd, sections[section]->bytes, size,
                          trailer.sections[section].offset) ||
            XXH3_64bits(sections[section]->bytes, size) != trailer.sections[section].checksum)
            return fail_damaged(file, error);
        sections[section]->length = size;
    }
    size_t size = (size_t)segment_column_count(segment) * sizeof(SegmentColumn);
    segment->columns.length = 0;
    return buffer_reserve(&segment->columns, size, error) &&
           (size == 0 ||
            LZ4_decompress_safe(packed.bytes, segment->columns.bytes, (int)packed.length,
                                (int)size) == (int)size ||
            fail_damaged(file, error));
}

bool segment_read_block(const SegmentFile *file, const ColumnBlock *block, void *bytes,
                        GError **error)
{
    return (read_exactly(file->fd, bytes, block->size, block->offset) &&
            column_block_checksum(bytes, block->size) == block->checksum) ||
           fail_damaged(file, error);
}

bool segment_is_replaced(const SegmentFile *file)
{
    Trailer trailer;
    return file->trailer_checksum &&
           (read_trailer(file, &trailer) < 0 || trailer.checksum != file->trailer_checksum);
}

bool segment_is_last(const Segment *segment, const TableFile *source)
{
    return segment->version_tag == version_tag(segment->trailer_checksum, source);
}

void segment_mark_checked(const char *path, const Segment *segment, const TableFile *source)
{
    SegmentFile file = {.path = path,
                        .fd = open(path, O_RDWR | O_CLOEXEC),
                        .trailer_checksum = segment->trailer_checksum};
    if (file.fd < 0)
        return;
    uint64_t tag = version_tag(segment->trailer_checksum, source);
    int64_t at = segment->file_size - (int64_t)(sizeof(Trailer) - offsetof(Trailer, version_tag));
    if (!segment_is_replaced(&file)) {
        G_GNUC_UNUSED ssize_t written = pwrite(file.fd, &tag, sizeof tag, at);
    }
    close(file.fd);
}

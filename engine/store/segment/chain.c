/* Brings a file's chain of segments up to date with the file, parsing as little as it can.
 *
 *   1. Read the heads of the chain as the disk tier has it.
 *   2. Find its longest prefix whose bytes the file still has, by checksum.
 *   3. Build one segment for the rest of the file. It absorbs the small segments at the end of the
 *      prefix, as in a size-tiered LSM tree, so the chain's length is logarithmic.
 *
 * The file may grow meanwhile. That does no harm, since only the bytes that were listed are read,
 * but it looks just like an edit. So the prefix is then checked a second time. */
#include "engine/store/segment/load.h"

#include "engine/store/catalog/checksums.h"
#include "engine/store/segment/stripes.h"

enum {
    ALWAYS_ABSORBED_BYTES = 64 << 10,
    NEVER_ABSORBED_BYTES = 64 << 20, /* bounds the work that one append can cause */
    SIZE_RATIO = 2,                  /* each segment is this many times larger than the next */
};

typedef struct {
    const Loader *loader;
    const TableFile *file;
    int worker;
    GArray *heads; /* of Segments that have no buffers */
    int64_t end;   /* of the bytes that the chain must cover */
} Chain;

static const Segment *link_at(const Chain *chain, guint index)
{
    return &g_array_index(chain->heads, Segment, index);
}

static SegmentRequest request_at(const Chain *chain, guint index)
{
    return (SegmentRequest){.file = chain->file,
                            .previous = index ? link_at(chain, index - 1) : NULL};
}

static int64_t begin_at(const Chain *chain, guint index)
{
    return index ? link_at(chain, index - 1)->head.range.end : chain->file->range.begin;
}

static void read_heads(Chain *chain)
{
    for (Segment segment;;) {
        SegmentRequest request = request_at(chain, chain->heads->len);
        if (!segment_find_head(chain->loader, &request, &segment))
            return;
        g_array_append_val(chain->heads, segment);
    }
}

/* While a file has a writer, a last line with no end is left out. Where the lines cannot be seen in
 * the file's bytes, or end otherwise than in a line feed, the reader leaves it out instead. */
static bool find_end(Chain *chain, GError **error)
{
    const SourceFile *source = &chain->file->source;
    chain->end = chain->file->range.end ? chain->file->range.end : chain->file->version.size;
    if (!source->has_writer || !source_is_verbatim(source))
        return true;
    int64_t line_end;
    if (!table_file_last_line_end(chain->file, &line_end, error))
        return false;
    chain->end = line_end ? line_end : chain->end;
    return true;
}

/* Whether a segment can be part of the new chain, provided that its bytes have not changed. */
static bool fits(const Chain *chain, const SegmentHead *head)
{
    if (chain->file->reader->deferred) /* its segment has no checksum */
        return false;
    if (head->info.resumable)
        return head->range.end <= chain->end;
    return head->range.end == chain->end && head->has_writer == chain->file->source.has_writer;
}

/* How many of the first `count` segments stay. The new segment absorbs the others. */
static guint count_kept(const Chain *chain, guint count)
{
    for (; count > 0 && begin_at(chain, count) < chain->end; count--) {
        int64_t size = begin_at(chain, count) - begin_at(chain, count - 1);
        int64_t following = chain->end - begin_at(chain, count);
        if (size >= NEVER_ABSORBED_BYTES ||
            (size > ALWAYS_ABSORBED_BYTES && size > SIZE_RATIO * following))
            break;
    }
    return count;
}

/* Lowers `*count` to the number of leading segments whose bytes the file still has. Under
 * append_only, those that stay are trusted if the file has evidently not been replaced. */
static bool verify(const Chain *chain, guint *count, GError **error)
{
    const TableFile *file = chain->file;
    Job *job = chain->loader->job;
    guint sound = file->source.settings->append_only ? count_kept(chain, *count) : 0;
    uint64_t checksum;
    if (sound) {
        const SegmentHead *head = &link_at(chain, sound - 1)->head;
        if (!checksum_of_edges(file, head->range.end, job, &checksum, error))
            return false;
        sound = checksum == head->edges_checksum ? sound : 0;
    }
    for (; sound < *count; sound++) {
        const SegmentHead *head = &link_at(chain, sound)->head;
        if (!checksum_of_range(file, head->range, job, chain->worker == LOAD_ON_ALL_WORKERS,
                               &checksum, error))
            return false;
        if (checksum != head->source_checksum)
            break;
    }
    *count = sound;
    return true;
}

/* Builds the segment that follows the first `sound`. If the reader cannot resume there, it starts
 * further back. An error is thus reported only from the top of the file, as on a first load. */
static bool build_rest(const Chain *chain, guint sound, GError **error)
{
    for (guint kept = count_kept(chain, sound);; kept--) {
        SegmentRequest request = request_at(chain, kept);
        request.end = chain->end;
        request.absorbed = kept < sound ? link_at(chain, sound - 1)->id : 0;
        g_autoptr(GError) failure = NULL;
        if (segment_build(chain->loader, &request, chain->worker, &failure))
            return true;
        if (kept == 0 || !error_is(failure, ERROR_DATA)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return false;
        }
    }
}

static bool update(Chain *chain, GError **error)
{
    const TableFile *file = chain->file;
    guint sound = 0;
    while (sound < chain->heads->len && fits(chain, &link_at(chain, sound)->head))
        sound++;
    if (!verify(chain, &sound, error))
        return false;
    chain->loader->job->work_done += (uint64_t)begin_at(chain, count_kept(chain, sound));
    if (sound > 0 && begin_at(chain, sound) == chain->end) {
        SegmentRequest last = request_at(chain, sound - 1);
        g_autofree char *path = segment_path(chain->loader, &last);
        segment_mark_checked(path, link_at(chain, sound - 1), file);
        return true;
    }
    SegmentRequest stale = request_at(chain, sound);
    stripes_remove(chain->loader, &stale);
    if (!build_rest(chain, sound, error))
        return false;
    guint still_sound = sound;
    if (sound > 0 && !table_file_is_unchanged(file, NULL) && !verify(chain, &still_sound, error))
        return false;
    return still_sound == sound || table_file_fail_changed(file, error);
}

bool chain_update(const Loader *loader, const TableFile *file, int worker, GError **error)
{
    g_autoptr(GArray) heads = g_array_new(false, false, sizeof(Segment));
    Chain chain = {loader, file, worker, heads, 0};
    if (!table_file_await(file, loader->job, error))
        return false;
    read_heads(&chain);
    if (find_end(&chain, error) && update(&chain, error))
        return true;
    /* A file that was removed or rewritten meanwhile may have caused the error. */
    table_file_only_grew(file, error);
    return false;
}

bool chain_is_current(const Loader *loader, const TableFile *file, const Segment *first)
{
    Segment last = *first;
    for (Segment next; !segment_is_last(&last, file); last = next) {
        if (!last.head.info.resumable ||
            !segment_find_head(loader, &(SegmentRequest){.file = file, .previous = &last}, &next))
            return false;
    }
    return true;
}

/* If the file has changed since it was listed, a second reading must find the same bytes. They must
 * also end in a whole line, which they need not if a longer text has been written over them. */
static bool check_grown(const Loader *loader, const TableFile *file, const SegmentHead *head,
                        int worker, GError **error)
{
    enum { WIDEST_LINE_FEED = 4 };
    uint64_t checksum;
    int64_t line_end;
    if (!table_file_only_grew(file, error) || !table_file_last_line_end(file, &line_end, error) ||
        !checksum_of_range(file, head->range, loader->job, worker == LOAD_ON_ALL_WORKERS, &checksum,
                           error))
        return false;
    bool whole =
        head->has_writer || file->source.compression != COMPRESSION_NONE ||
        head->range.end - line_end < (file->source.settings->encoding ? WIDEST_LINE_FEED : 1);
    return (whole && checksum == head->source_checksum) || table_file_fail_changed(file, error);
}

bool chain_check_built(const Loader *loader, const SegmentRequest *request, const SegmentHead *head,
                       int worker, GError **error)
{
    const TableFile *file = request->file;
    if (!file->reader->resume)
        return table_file_is_unchanged(file, error);
    if (!request->base)
        return table_file_is_unchanged(file, NULL) ||
               check_grown(loader, file, head, worker, error);
    if (head->source_checksum == request->base->head.source_checksum)
        return true;
    /* The base is stale. Under append_only, nothing else would ever find that out. */
    stripes_remove(loader, &(SegmentRequest){.file = file, .previous = request->previous});
    return table_file_fail_changed(file, error);
}

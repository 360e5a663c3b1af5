/* Finds segments in the disk tier, and decides whether they still match their source files.
 *
 * A chain of segments is current if it was last checked against the file's present version.
 * Otherwise chain.c brings it up to date. A patch is never checked: its key includes its base's id,
 * as each segment's includes that of the one before. */
#include "engine/store/segment/load.h"

#include "engine/store/segment/stripes.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

enum { SMALL_FILE_BYTES = 4 << 20 };

uint64_t segment_key(const Loader *loader, const SegmentRequest *request)
{
    const SourceFile *source = &request->file->source;
    const Segment *base = request->base;
    bool deferred = request->file->reader->deferred;
    const uint64_t inputs[] = {
        segment_format(),
        table_settings_hash(source->settings),
        (uint64_t)MIN(loader->config->fragment_rows, ROW_GROUP_MAX_ROWS),
        deferred ? (uint64_t)loader->config->fragment_rows : 0,
        deferred ? fragment_size_limit(loader->config) : 0,
        XXH3_64bits(source->path, strlen(source->path)),
        source->partition ? strlen(source->partition) : 0,
        source->member ? XXH3_64bits(source->member, strlen(source->member)) : 0,
        (uint64_t)request->file->range.begin,
        (uint64_t)request->file->range.end,
        request->previous ? request->previous->id : 0,
        base ? base->id : 0,
        base ? (uint64_t)base->head.part_size : 0,
        base ? XXH3_64bits(request->patch, (size_t)segment_column_count(base)) : 0,
    };
    return XXH3_64bits(inputs, sizeof inputs);
}

char *segment_path(const Loader *loader, const SegmentRequest *request)
{
    return disk_cache_segment_path(loader->folder, request->file->source.path,
                                   segment_key(loader, request));
}

static bool is_current(const Loader *loader, const SegmentRequest *request, const Segment *segment)
{
    return request->base || request->previous || chain_is_current(loader, request->file, segment);
}

bool segment_find_head(const Loader *loader, const SegmentRequest *request, Segment *segment)
{
    g_autofree char *path = segment_path(loader, request);
    SegmentFile file = {.path = path, .fd = open(path, O_RDONLY | O_CLOEXEC)};
    if (file.fd < 0)
        return false;
    bool found = segment_read_head(&file, segment_key(loader, request), segment);
    close(file.fd);
    return found;
}

static bool is_cached(const Loader *loader, const SegmentRequest *request)
{
    Segment segment;
    return segment_find_head(loader, request, &segment) && is_current(loader, request, &segment);
}

bool segment_read_cached(const Loader *loader, const SegmentRequest *request, Segment *segment,
                         int *fd, GError **error)
{
    g_autofree char *path = segment_path(loader, request);
    SegmentFile file = {.path = path, .fd = open(path, O_RDONLY | O_CLOEXEC)};
    if (file.fd < 0 && (errno == EMFILE || errno == ENFILE))
        return error_from_errno(error, "open", path);
    bool missing = file.fd < 0 && errno == ENOENT;
    g_autoptr(GError) failure = NULL;
    bool found = segment_read(&file, segment_key(loader, request), segment, &failure);
    if (found && !stripes_exist(loader, request, &segment->head))
        found = error_set(&failure, ERROR_SOURCE_CHANGED, "the column cache %s is damaged", path);
    if (!missing && error_is(failure, ERROR_SOURCE_CHANGED))
        stripes_remove(loader, request);
    if (found && fd)
        *fd = file.fd;
    else if (file.fd >= 0)
        close(file.fd);
    if (!found)
        g_propagate_error(error, g_steal_pointer(&failure));
    return found;
}

/* Makes sure that the disk tier has the segment. If it had, sets `*found`, `*segment` and `*fd`. */
static bool find_or_build(const Loader *loader, const SegmentRequest *request, int worker,
                          Segment *segment, int *fd, bool *found, GError **error)
{
    g_autoptr(GError) failure = NULL;
    *found = segment_read_cached(loader, request, segment, fd, &failure);
    if (!*found && !error_is(failure, ERROR_SOURCE_CHANGED)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    if (*found && is_current(loader, request, segment))
        return true;
    if (*found && fd)
        close(*fd);
    *found = false;
    if (request->base)
        return segment_build(loader, request, worker, error);
    /* The chain is broken in the middle. The next try mends it, starting from the first segment. */
    if (request->previous) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    return chain_update(loader, request->file, worker, error);
}

bool segment_obtain(const Loader *loader, const SegmentRequest *request, Segment *segment, int *fd,
                    GError **error)
{
    bool found;
    if (!job_continues(loader->job, error) ||
        !find_or_build(loader, request, LOAD_ON_ALL_WORKERS, segment, fd, &found, error))
        return false;
    if (found)
        return true;
    if (!segment_read_cached(loader, request, segment, fd, error))
        return false;
    if (is_current(loader, request, segment))
        return true;
    /* Another process published its segment first, perhaps for another version of the file. */
    if (fd)
        close(*fd);
    return table_file_fail_changed(request->file, error);
}

/* Files that are loaded side by side, one on each worker. */
typedef struct {
    const Loader *loader;
    PatchPlanFunc *plan; /* NULL for the files' own segments */
    const void *plan_context;
    GPtrArray *files;
} Preload;

static bool preload_task(void *context, int64_t index, int worker, GError **error)
{
    const Preload *preload = context;
    const Loader *loader = preload->loader;
    SegmentRequest request = {.file = preload->files->pdata[index]};
    g_auto(Segment) base = segment_new(loader->job->account);
    g_autofree int8_t *patch = NULL;
    if (preload->plan) {
        if (!segment_read_cached(loader, &request, &base, NULL, NULL) ||
            !segment_is_last(&base, request.file) ||
            !(patch = preload->plan(preload->plan_context, request.file, &base)))
            return true;
        request = (SegmentRequest){.file = request.file, .base = &base, .patch = patch};
        if (is_cached(loader, &request))
            return true;
        loader->job->work_total += (uint64_t)request.file->version.size;
    }
    g_auto(Segment) segment = segment_new(loader->job->account);
    g_autoptr(GError) failure = NULL;
    bool found;
    /* A window that does not fit beside the others may fit when its file is loaded alone. */
    if (find_or_build(loader, &request, worker, &segment, NULL, &found, &failure) ||
        (request.file->source.compression >= COMPRESSION_ZSTD && error_is(failure, ERROR_MEMORY)))
        return true;
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

/* Preloads from `first_file` on. A file gets a worker to itself if it is small, or if decompressing
 * it would keep the other workers waiting. The rest are left to segment_obtain. */
static bool run_preload(Preload preload, int first_file, GError **error)
{
    const TableListing *listing = preload.loader->listing;
    Job *job = preload.loader->job;
    g_autoptr(GPtrArray) files = preload.files = g_ptr_array_new();
    for (TableFile *file = listing->files + first_file; file < listing->files + listing->file_count;
         file++) {
        if (!preload.plan && is_cached(preload.loader, &(SegmentRequest){.file = file}))
            continue;
        job->work_total += preload.plan ? 0 : (uint64_t)file->version.size;
        if (file->version.size <= SMALL_FILE_BYTES || file->source.compression != COMPRESSION_NONE)
            g_ptr_array_add(files, file);
    }
    return (int)files->len < job_workers(job) ||
           job_parallel(job, files->len, preload_task, &preload, error);
}

bool segments_preload_patches(const Loader *loader, PatchPlanFunc *plan, const void *context,
                              GError **error)
{
    return run_preload((Preload){loader, plan, context, NULL}, 0, error);
}

/* Merges the rest of a file's chain into its first segment. */
static bool merge_chain(const Loader *loader, const TableFile *file, Segment *merged,
                        GError **error)
{
    g_auto(Segment) next = segment_new(loader->job->account);
    for (Segment previous = *merged; !segment_is_last(&previous, file); previous = next) {
        if (!segment_obtain(loader, &(SegmentRequest){.file = file, .previous = &previous}, &next,
                            NULL, error))
            return false;
        merged->head.range.end = next.head.range.end;
        merged->head.info = next.head.info;
        merged->merged_count++;
        merged->head.row_group_count += next.head.row_group_count;
        for (int index = 0; index < segment_column_count(merged); index++) {
            SegmentColumn *column = segment_column(merged, index);
            const SegmentColumn *more = segment_column(&next, index);
            type_summary_merge(&column->summary, &more->summary, 0);
            sketch_merge(&column->sketch, &more->sketch);
            column->misread |= more->misread;
        }
    }
    return true;
}

/* The preload starts only at the first miss, so that a table which is all cached pays nothing. */
bool segments_visit(const Loader *loader, SegmentVisitFunc *visit, void *context, GError **error)
{
    g_auto(Segment) segment = segment_new(loader->job->account);
    bool missed = false;
    for (int file = 0; file < loader->listing->file_count; file++) {
        const SegmentRequest request = {.file = &loader->listing->files[file]};
        if (!missed) {
            missed = !segment_read_cached(loader, &request, &segment, NULL, NULL) ||
                     !is_current(loader, &request, &segment);
            if (missed && !run_preload((Preload){.loader = loader}, file, error))
                return false;
        }
        if ((missed && !segment_obtain(loader, &request, &segment, NULL, error)) ||
            !merge_chain(loader, request.file, &segment, error) ||
            !job_continues(loader->job, error) || !visit(context, file, &segment, error))
            return false;
    }
    return true;
}

/* A stripe is named as a segment is, so the disk tier counts and removes it as one. The segment's
 * own file is published last, and a stripe that no segment names goes when the table is next
 * assembled. */
#include "engine/store/segment/stripes.h"

#include <unistd.h>

bool stripes_begin(Stripes *stripes, const Loader *loader, int wanted, GError **error)
{
    for (stripes->count = 0; stripes->count < MIN(wanted, MAX_STRIPES); stripes->count++) {
        if (stripes->count && !disk_cache_claim_descriptor(loader->cache))
            break;
        if (disk_cache_begin(loader->cache, loader->folder, loader->listing->path,
                             &stripes->files[stripes->count], error))
            continue;
        if (stripes->count)
            disk_cache_return_descriptor(loader->cache);
        stripes_abandon(stripes, loader);
        return false;
    }
    return true;
}

void stripes_describe(const Stripes *stripes, SegmentHead *head)
{
    head->stripe_count = stripes->count;
    head->stripe_key = stripes->count > 1 ? g_random_int() : 0;
    for (int stripe = 1; stripe < stripes->count; stripe++)
        head->stripe_bytes += stripes->files[stripe].size;
}

static SegmentFile *take_last(Stripes *stripes, const Loader *loader)
{
    if (--stripes->count)
        disk_cache_return_descriptor(loader->cache);
    return &stripes->files[stripes->count];
}

bool stripes_publish(Stripes *stripes, const Loader *loader, const SegmentRequest *request,
                     const SegmentHead *head, GError **error)
{
    bool published = true;
    while (published && stripes->count) {
        SegmentFile *file = take_last(stripes, loader);
        g_autofree char *path = stripe_path(loader, request, head, stripes->count);
        published = disk_cache_publish(loader->cache, file, path, error);
    }
    stripes_abandon(stripes, loader);
    return published;
}

void stripes_abandon(Stripes *stripes, const Loader *loader)
{
    while (stripes->count)
        disk_cache_abandon(take_last(stripes, loader));
}

char *stripe_path(const Loader *loader, const SegmentRequest *request, const SegmentHead *head,
                  int stripe)
{
    return stripe ? disk_cache_segment_path(loader->folder, request->file->source.path,
                                            (uint64_t)head->stripe_key + (uint64_t)stripe)
                  : segment_path(loader, request);
}

bool stripes_exist(const Loader *loader, const SegmentRequest *request, const SegmentHead *head)
{
    for (int stripe = 1; stripe < head->stripe_count; stripe++) {
        g_autofree char *path = stripe_path(loader, request, head, stripe);
        if (access(path, F_OK) != 0)
            return false;
    }
    return true;
}

void stripes_remove(const Loader *loader, const SegmentRequest *request)
{
    Segment found;
    int count = segment_find_head(loader, request, &found) ? found.head.stripe_count : 1;
    for (int stripe = 0; stripe < count; stripe++) {
        g_autofree char *path = stripe_path(loader, request, &found.head, stripe);
        unlink(path);
    }
}

/* The files of one segment. Linux lets only one thread at a time write to a file, so the workers of
 * a large load each append to a stripe of their own. Stripe 0 is the segment's own file, which has
 * the metadata. The others hold only blocks, and their names come from a random number in its head.
 */
#pragma once

#include "engine/store/segment/load.h"

enum { MAX_STRIPES = 64 };

/* Those of a segment that is being built. */
typedef struct {
    SegmentFile files[MAX_STRIPES];
    int count;
} Stripes;

/* Creates temporary files for `wanted` stripes, or for fewer if descriptors are short. They must
 * then be published or abandoned. */
bool stripes_begin(Stripes *stripes, const Loader *loader, int wanted, GError **error);
/* Call it once all blocks are written. */
void stripes_describe(const Stripes *stripes, SegmentHead *head);
bool stripes_publish(Stripes *stripes, const Loader *loader, const SegmentRequest *request,
                     const SegmentHead *head, GError **error);
void stripes_abandon(Stripes *stripes, const Loader *loader);

char *stripe_path(const Loader *loader, const SegmentRequest *request, const SegmentHead *head,
                  int stripe);
/* Whether the disk tier has all of those that the head names, beyond the first. */
bool stripes_exist(const Loader *loader, const SegmentRequest *request, const SegmentHead *head);
/* Removes all files of a segment, if the disk tier has it. */
void stripes_remove(const Loader *loader, const SegmentRequest *request);

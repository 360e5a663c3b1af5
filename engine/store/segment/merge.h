/* Merges the dictionaries of a new segment's coded blocks, so that a table need read only one for
 * each column. */
#pragma once

#include "engine/store/segment/stripes.h"

/* Sets each SegmentColumn.dictionary, and appends those that are new to the segment's own file. */
bool merge_dictionaries(const Loader *loader, int worker, const Segment *segment, Stripes *stripes,
                        GError **error);

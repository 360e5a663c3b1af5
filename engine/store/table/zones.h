/* Zone maps. Each row group of a fragment is a zone, whose columns have bounds of their own. */
#pragma once

#include "engine/store/table/table.h"

enum { WHOLE_FRAGMENT = -1 };

typedef struct {
    const Table *table;
    int fragment;
    int index; /* in the fragment, or WHOLE_FRAGMENT */
} Zone;

int zone_count(const Table *table, int fragment);
/* Not for a whole fragment. */
int32_t zone_rows(Zone zone);
/* See chunk_range. */
Range zone_range(Zone zone, int column);

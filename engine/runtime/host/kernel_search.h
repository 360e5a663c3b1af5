/* IN, over a list too long to compare value by value. */
#pragma once

#include "engine/runtime/runtime.h"

typedef struct {
    Type type;
    const Datum *values; /* in order */
    int count;
} SortedList;

/* (value, the address of a SortedList) */
RtFunc kernel_search;

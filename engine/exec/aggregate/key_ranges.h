#pragma once

#include "engine/exec/pipeline/run.h"

/* A range for each key of a GROUP step that holds all of its values. That of a key from a small
 * join table is measured, since a filter may have left two years of a calendar of two hundred. */
const Range *group_key_ranges(const Execution *execution, const Step *step);

/* Aggregation in arrays, for keys that have few possible values. */
#pragma once

#include "engine/exec/pipeline/run.h"

typedef struct ArrayGrouping ArrayGrouping;

/* NULL if a hash table is likely to be faster, or there is no memory for arrays. Otherwise the
 * caller must go on to array_grouping_run. */
ArrayGrouping *array_grouping_plan(Execution *execution, const Step *step, const Range *key_ranges);

/* Leaves the groups in the partitions of the step's result. The first has finished groups. If there
 * is a second, it has partial groups with other keys. */
bool array_grouping_run(ArrayGrouping *grouping, bool *spilled, GError **error);

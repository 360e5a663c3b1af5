/* Finds the rows with a field of unusual length, such as a large sum or a blank where there have
 * been values. It reads only the scanner's index. See simd.h. */
#pragma once

#include "engine/base/simd.h"
#include "engine/formats/csv/rows.h"

/* Sets the bit of each row from `begin` on that is too short, or has a field that is longer or
 * shorter than all those above it in the row group. */
SIMD_DECLARE(void, csv_mark_outliers, (const CsvRows *rows, int begin, uint64_t *marks));

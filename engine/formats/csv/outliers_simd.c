/* A vector holds the lengths of neighbouring fields of one row, and goes down the rows. */
#include "engine/formats/csv/outliers.h"

#include "engine/base/vector.h"

void SIMD_NAME(csv_mark_outliers)(const CsvRows *rows, int begin, uint64_t *marks)
{
    const uint32_t width = (uint32_t)rows->dialect->shape.width, *ends = rows->index.field_ends;
    const CsvRow *records = rows->rows;
    for (uint32_t column = 0; column < width; column += LANES32) {
        Lanes32 least, most;
        for (uint32_t lane = 0; lane < LANES32; lane++) { /* none past the width stands out */
            least[lane] = column + lane < width ? UINT32_MAX : 0;
            most[lane] = ~least[lane];
        }
        for (int at = begin, count = rows->count; at < count; at++) {
            if (G_LIKELY(records[at].fields >= width)) {
                const uint32_t *first = ends + records[at].first_field + column;
                Lanes32 lengths = (Lanes32)lanes_load(first + 1) - (Lanes32)lanes_load(first);
                if (G_LIKELY(
                        !lanes32_unequal(lanes32_min(lanes32_max(lengths, least), most), lengths)))
                    continue;
                least = lanes32_min(least, lengths);
                most = lanes32_max(most, lengths);
            }
            marks[at / 64] |= UINT64_C(1) << at % 64;
        }
    }
}

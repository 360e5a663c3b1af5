/* What baseline code calls to work on vectors of VECTOR_LANES values in memory. A comparison takes
 * two vectors and returns a mask. The others take the vector to fill, and then their arguments. */
#pragma once

#include "engine/base/simd.h"
#include "engine/codegen/baseline/machine.h"

enum { LANE_WIDTHS = 4 }; /* 8, 16, 32 and 64 bits */

typedef struct {
    const void *equal, *greater;
    const void *add, *subtract, *multiply, *bitwise_and, *shift_right;
    const void *fill;                   /* with one value */
    const void *blend;                  /* takes a mask before its two vectors */
    const void *sum, *least, *greatest; /* return a value, given a first one, a vector and a mask */
    const void *resize[LANE_WIDTHS];
} IntegerLaneFunctions;

typedef struct {
    IntegerLaneFunctions integers[LANE_WIDTHS];
    const void *compare_reals[REAL_UNORDERED + 1];
    const void *add_reals, *subtract_reals, *multiply_reals;
    const void *spread_mask; /* gives a byte for each bit */
} LaneFunctions;

SIMD_DECLARE(const LaneFunctions *, lane_functions, (void));

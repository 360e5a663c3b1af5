/* Precise numbers: quotients to about 31 digits, for when their doubles would round the wrong way.
 *
 * A precise number travels as a DECIMAL of scale 0 whose order is the number's, so that it can be
 * stored, chosen and compared like any exact value. plan/analysis/quotients.c says where one is
 * used.
 */
#pragma once

#include "engine/runtime/runtime.h"

typedef enum { ROUNDING_NEAREST, ROUNDING_TRUNCATE, ROUNDING_FLOOR, ROUNDING_CEILING } Rounding;

/* The arguments of rt_precise_ratio. */
enum { RATIO_DIVIDEND, RATIO_DIVIDEND_SCALE, RATIO_DIVISOR, RATIO_DIVISOR_SCALE, RATIO_ARGS };

/* Fractions whose terms have a lower product than this have different doubles. */
#define MAX_FRACTION_PRODUCT 0x1p51

RtFunc rt_precise;          /* (double): the simple fraction or short decimal nearest to it */
RtFunc rt_precise_ratio;    /* (exact, its scale, exact divisor, its scale) */
RtFunc rt_precise_fraction; /* (the double of a fraction within MAX_FRACTION_PRODUCT) */
RtFunc rt_precise_nearest;  /* (precise): a double */
RtFunc rt_precise_add, rt_precise_subtract, rt_precise_multiply, rt_precise_divide;

/* (a double, the sum of the sizes of its terms): a simple fraction or short decimal that is within
 * its rounding error, or else the double itself. */
RtFunc rt_precise_near;
/* (double): itself. The binder puts it around a quotient that is printed. */
RtFunc rt_precise_shown;

/* (precise): the logarithm of its size, in fixed point; 0 for zero. */
RtFunc rt_precise_logarithm;
RtFunc rt_precise_product; /* (the sum of those, how many factors are negative) */

/* (precise): two integers that can be summed exactly, and the precise number of their two sums. The
 * coarse one has so many bits after the point, and the fine one so many more. */
enum { PRECISE_COARSE_BITS = 24, PRECISE_FINE_BITS = 88 };
RtFunc rt_precise_coarse, rt_precise_fine, rt_precise_total;

/* Halves go away from zero. The first two give a DECIMAL of that many places, or of none if they
 * are negative, and the third a double. */
RtFunc rt_precise_round;        /* (precise, places, Rounding) */
RtFunc rt_round_ratio;          /* (the arguments of rt_precise_ratio, places, Rounding); exact */
RtFunc rt_precise_round_double; /* (precise, places, Rounding) */

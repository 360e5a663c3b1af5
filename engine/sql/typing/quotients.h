/* Operations that need the precise value of a quotient, which is a double marked `rational`. They
 * wrap it in a call of rt_precise, and plan/analysis/quotients.c derives that value. */
#pragma once

#include "engine/runtime/precise.h"
#include "engine/sql/typing/binder.h"

/* A decimal if `places` is a constant up to 18, and otherwise a double. */
Expr *round_precisely(Site site, Expr *quotient, Expr *places, Rounding rounding);
/* As a decimal of 0 to 18 places. A lenient one is NULL where it does not fit. */
Expr *round_quotient(Site site, Expr *quotient, int places, bool lenient);
/* The remainder of two quotients, which is one too. */
Expr *remainder_of_quotients(Site site, ExprList args);
/* A column of the result, so that it prints as 57 if that is its value on paper. */
Expr *printed_quotient(Site site, Expr *quotient);
/* A product of quotients is a sum of these, and a count of the negative factors. */
Expr *logarithm_of_quotient(Site site, Expr *quotient);
Expr *product_of_quotients(Site site, Expr *logarithms, Expr *negatives);

/* Rounds and sums quotients of exact numbers in a kernel's own arithmetic, with no calls, where the
 * ranges of their terms leave room in 64 bits. */
#pragma once

#include "engine/plan/physical/physical_expr.h"

/* The equivalent of `call`, whose arguments are lowered as `args`. NULL if it is none of those
 * functions of runtime/precise.h, or if a term may be too large. */
PhysicalExpr *lower_quotient_call(PhysicalExprPool *pexprs, const Expr *call, PhysicalExpr **args);

/* "Did you mean": the real name that a mistyped one most likely stands for. */
#pragma once

#include <stddef.h>

/* One of `candidates`, or NULL if none is near. Letter case is ignored, and of equally near ones
 * the first wins. */
const char *suggest_nearest(const char *name, const char *const *candidates, size_t count);

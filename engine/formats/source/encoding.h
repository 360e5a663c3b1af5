/* Validates UTF-8. source.h has the same check with a message, for files of lines. */
#pragma once

#include "engine/base/simd.h"
#include "engine/types/type.h"

bool text_is_utf8(Text text);

enum { UTF8_LONGEST_TAIL = 3 };

/* For encoding.c. Passes whole vectors in which each byte may follow the UTF8_LONGEST_TAIL before
 * it, and returns where it stopped. That many must lie before `at`. */
SIMD_DECLARE(const char *, utf8_pass, (const char *at, const char *end));

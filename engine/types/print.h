/* Values as results and casts to text spell them. */
#pragma once

#include "engine/types/type.h"

/* Room for any value but text, with slack for wide stores. */
enum { PRINT_MAX_BYTES = 96 };

/* Writes any type but TEXT, unterminated, and returns the end. Decimals keep their scale, doubles
 * are the shortest text that reads back the same, dates are ISO. */
char *datum_print(Type type, Datum datum, char *out);

/* "integer", "decimal" and so on. */
const char *type_name(Type type);

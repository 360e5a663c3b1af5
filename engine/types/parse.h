/* Values from their plain spellings, as literals and casts from text take them. Spaces around a
 * value are ignored. Whatever datum_print writes reads back the same. */
#pragma once

#include "engine/types/type.h"

/* False if `text` is no value of the type, or is out of its range. A DECIMAL is rounded to the
 * type's scale, halves away from zero; a TIMESTAMP with an offset goes to UTC. Nothing else is lost
 * in silence: "1.5" is no INTEGER, and a date with a time is no DATE. */
bool datum_parse(Type type, Text text, Datum *datum);

/* A number in the type that its spelling suggests: INTEGER, DECIMAL with the places written, or
 * DOUBLE if it has an exponent or is too long for those. */
bool number_parse(Text text, Type *type, Datum *datum);

/* The lowest `count` places that a partition's rows have had: see codegen/cpu_leaders.c. They are a
 * heap, so the first is the highest. */
#pragma once

#include <stdint.h>

/* Never falls as texts go on in order, and is not negative. */
int64_t kernel_text_place(const char *bytes, int64_t length);

void kernel_places_reset(int64_t *places, int64_t count);
/* `place` is no higher than the first. */
void kernel_places_add(int64_t *places, int64_t count, int64_t place);
/* The same, unless it is there. */
void kernel_places_add_new(int64_t *places, int64_t count, int64_t place);

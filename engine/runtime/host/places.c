#include "engine/runtime/host/places.h"

int64_t kernel_text_place(const char *bytes, int64_t length)
{
    uint64_t prefix = 0;
    if (length >= (int64_t)sizeof prefix)
        __builtin_memcpy(&prefix, bytes, sizeof prefix);
    else
        for (int i = 0; i < length; i++)
            prefix |= (uint64_t)(uint8_t)bytes[i] << 8 * i;
    return (int64_t)(__builtin_bswap64(prefix) >> 1);
}

void kernel_places_reset(int64_t *places, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        places[i] = INT64_MAX;
}

void kernel_places_add(int64_t *places, int64_t count, int64_t place)
{
    int64_t hole = 0;
    for (int64_t child; (child = 2 * hole + 1) < count; hole = child) {
        child += child + 1 < count && places[child + 1] > places[child];
        if (places[child] <= place)
            break;
        places[hole] = places[child];
    }
    places[hole] = place;
}

void kernel_places_add_new(int64_t *places, int64_t count, int64_t place)
{
    for (int64_t i = 0; i < count; i++)
        if (places[i] == place)
            return;
    kernel_places_add(places, count, place);
}

/* Validates UTF-8 by comparing each byte with the three before it. Runs of ASCII are skipped. */
#include "engine/base/vector.h"
#include "engine/formats/source/encoding.h"

enum { RUN_BYTES = 8 * VECTOR_BYTES };

typedef int8_t Flags __attribute__((vector_size(VECTOR_BYTES)));

/* How far each of the bytes at `at` is above `limit`. */
VECTOR_INLINE Lanes excess_at(const char *at, uint8_t limit)
{
    return bytes_excess(lanes_load(at), (Lanes)((Lanes8){0} + limit));
}

VECTOR_INLINE bool vector_fits(const char *at)
{
    Lanes8 bytes = (Lanes8)lanes_load(at), before = (Lanes8)lanes_load(at - 1);
    Lanes leads = excess_at(at - 1, 0xbf) | excess_at(at - 2, 0xdf) | excess_at(at - 3, 0xef);
    /* With their sign, the bytes that continue a character are the lowest. */
    Flags value = (Flags)bytes, wrong = ((Lanes8)leads != 0) ^ (value < (int8_t)0xc0);
    /* Longer than it need be, a surrogate, or beyond U+10FFFF. */
    wrong |= ((bytes & 0xfe) == 0xc0) | (bytes >= 0xf5);
    wrong |= before == (0xed ^ ((Lanes8)(value < (int8_t)0xa0) & (0xed ^ 0xe0)));
    wrong |= before == (0xf4 ^ ((Lanes8)(value < (int8_t)0x90) & (0xf4 ^ 0xf0)));
    return !bytes_mask((Lanes)wrong);
}

VECTOR_INLINE bool run_is_ascii(const char *at)
{
    Lanes all = {0};
#pragma GCC unroll 8
    for (int done = 0; done < RUN_BYTES; done += VECTOR_BYTES)
        all |= lanes_load(at + done);
    return !bytes_mask(all);
}

const char *SIMD_NAME(utf8_pass)(const char *at, const char *end)
{
    for (;;) {
        while (end - at >= RUN_BYTES && run_is_ascii(at - UTF8_LONGEST_TAIL))
            at += RUN_BYTES - UTF8_LONGEST_TAIL;
        for (int done = 0; done < RUN_BYTES; done += VECTOR_BYTES, at += VECTOR_BYTES) {
            if (end - at < VECTOR_BYTES || !vector_fits(at))
                return at;
        }
    }
}

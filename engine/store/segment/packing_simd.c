/* A vector holds LANES of the streams. A last round that lacks some rows goes through a copy. */
#include "engine/store/segment/packing.h"

#include "engine/base/vector.h"

enum { VECTORS = PACK_STREAMS / LANES };

VECTOR_INLINE size_t size_of_source(PackSource source)
{
    return source == PACK_INT16 ? sizeof(int16_t) : sizeof(int64_t);
}

VECTOR_INLINE Lanes load_source(PackSource source, const char *values)
{
    typedef int16_t Of2 __attribute__((vector_size(LANES * 2)));
    typedef int32_t Of4 __attribute__((vector_size(LANES * 4)));
    if (source != PACK_INT16)
        return source == PACK_INT64 ? lanes_load(values) : lanes_load(values) >> 32;
    Of2 shorts;
    memcpy(&shorts, values, sizeof shorts);
    /* In one step, GCC would take a lane at a time. */
    return __builtin_convertvector(__builtin_convertvector(shorts, Of4), Lanes);
}

/* The words that the streams are filling. */
typedef struct {
    Lanes words[VECTORS];
    char *out;
    int used; /* of their bits */
} Packer;

VECTOR_INLINE void pack_round(Packer *packer, Packing packing, PackSource source,
                              const char *values)
{
    int used = packer->used;
    bool fills = used + packing.bits >= 64;
#pragma GCC unroll VECTORS
    for (size_t at = 0; at < VECTORS; at++) {
        Lanes group = load_source(source, values + at * LANES * size_of_source(source));
        Lanes codes = (Lanes)((UnsignedLanes)lanes_max(group, lanes_all(packing.base)) -
                              (uint64_t)packing.base);
        packer->words[at] |= lanes_left(codes, lanes_all(used));
        if (fills) {
            lanes_store(packer->out + at * VECTOR_BYTES, packer->words[at]);
            packer->words[at] = lanes_right(codes, lanes_all(64 - used));
        }
    }
    packer->out += fills ? PACK_SLACK : 0;
    packer->used = (used + packing.bits) & 63;
}

VECTOR_INLINE void pack(Packing packing, PackSource source, const char *values, char *packed)
{
    Packer packer = {0};
    packer.out = packed;
    size_t size = size_of_source(source), left = (size_t)packing.rows;
    for (; left >= PACK_STREAMS; left -= PACK_STREAMS, values += PACK_STREAMS * size)
        pack_round(&packer, packing, source, values);
    char last[PACK_STREAMS * sizeof(int64_t)] = {0};
    if (left) /* a missing row would be the last of its stream, so rubbish there harms no other */
        pack_round(&packer, packing, source, memcpy(last, values, left * size));
    memcpy(packer.out, packer.words, sizeof packer.words);
}

void SIMD_NAME(pack_integers)(Packing packing, PackSource source, const void *values, char *packed)
{
    if (source == PACK_INT64)
        pack(packing, PACK_INT64, values, packed);
    else if (source == PACK_INT16)
        pack(packing, PACK_INT16, values, packed);
    else
        pack(packing, PACK_CELL_LENGTHS, values, packed);
}

/* The round starts at `bit` of each stream. */
VECTOR_INLINE void unpack_round(Packing packing, const char *packed, size_t bit, int64_t at_base,
                                int width, char *values)
{
    Lanes mask = ~lanes_left(lanes_all(-1), lanes_all(packing.bits));
    Lanes used = lanes_all((int64_t)(bit % 64));
    const char *words = packed + bit / 64 * PACK_SLACK;
#pragma GCC unroll VECTORS
    for (int at = 0; at < VECTORS; at++, words += VECTOR_BYTES, values += LANES * width) {
        Lanes next = lanes_load(words + (packing.bits ? PACK_SLACK : 0));
        Lanes codes = (lanes_right(lanes_load(words), used) | lanes_left(next, 64 - used)) & mask;
        Lanes group = lanes_if_zero(codes, lanes_all(at_base),
                                    (Lanes)((UnsignedLanes)codes + (uint64_t)packing.base));
        if (width == sizeof(int64_t))
            lanes_store(values, group);
        else
            lanes_store_narrow(values, group, width);
    }
}

VECTOR_INLINE void unpack(Packing packing, const char *packed, int64_t at_base, int width,
                          char *values)
{
    size_t bit = 0, left = (size_t)packing.rows;
    for (; left >= PACK_STREAMS; left -= PACK_STREAMS, values += PACK_STREAMS * width) {
        unpack_round(packing, packed, bit, at_base, width, values);
        bit += (size_t)packing.bits;
    }
    if (!left)
        return;
    char last[PACK_STREAMS * sizeof(int64_t)];
    unpack_round(packing, packed, bit, at_base, width, last);
    memcpy(values, last, left * (size_t)width);
}

void SIMD_NAME(unpack_integers)(Packing packing, const char *packed, int64_t at_base, int width,
                                char *values)
{
    if (width == 1)
        unpack(packing, packed, at_base, 1, values);
    else if (width == 2)
        unpack(packing, packed, at_base, 2, values);
    else if (width == 4)
        unpack(packing, packed, at_base, 4, values);
    else
        unpack(packing, packed, at_base, 8, values);
}

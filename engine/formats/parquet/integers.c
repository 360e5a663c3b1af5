/* Decodes the RLE hybrid and delta encodings, and writes the first. */
#include "engine/formats/parquet/integers.h"

enum { GROUP = 8 }; /* values are bit-packed this many at a time */

RleDecoder rle_start(Text bytes, unsigned width)
{
    return (RleDecoder){.in = thrift_input(bytes), .width = width, .simd = simd_best_level()};
}

/* Makes sure that the current run has a value left. */
static bool rle_fill(RleDecoder *decoder)
{
    ThriftInput *in = &decoder->in;
    while (decoder->left == 0) {
        uint64_t head = thrift_varint(in), room = (uint64_t)(in->end - in->at);
        uint64_t size = head & 1 ? (head >> 1) * decoder->width : (decoder->width + 7) / 8;
        if (in->failed || head > UINT32_MAX || (size > room && !(head & 1)))
            return false;
        decoder->packed = head & 1 ? in->at : NULL;
        decoder->index = 0;
        decoder->value = (uint32_t)packed_bits_get(in->at, 0, (unsigned)MIN(size, 4) * 8);
        /* Some writers leave the padding off the last group. */
        decoder->left = !(head & 1)   ? head >> 1
                        : size > room ? room * 8 / decoder->width
                                      : (head >> 1) * GROUP;
        in->at += MIN(size, room);
    }
    return true;
}

static void unpack(RleDecoder *decoder, uint32_t *restrict out, int count)
{
    int done = SIMD_AT(decoder->simd, rle_unpack)(decoder, out, count);
    uint32_t highest = decoder->highest;
    for (; done < count; done++) {
        out[done] = (uint32_t)packed_bits_get(decoder->packed, decoder->index + (unsigned)done,
                                              decoder->width);
        highest = MAX(highest, out[done]);
    }
    decoder->highest = highest;
}

bool rle_read(RleDecoder *decoder, uint32_t *restrict out, int count)
{
    for (int done = 0, step; done < count; done += step) {
        if (!rle_fill(decoder))
            return false;
        step = (int)MIN(decoder->left, (uint64_t)(count - done));
        if (decoder->packed) {
            unpack(decoder, out + done, step);
        } else {
            uint32_t value = decoder->value;
            for (int i = 0; i < step; i++)
                out[done + i] = value;
            decoder->highest = MAX(decoder->highest, value);
        }
        decoder->index += (unsigned)step;
        decoder->left -= (unsigned)step;
    }
    return true;
}

bool rle_skip(RleDecoder *decoder, int64_t count)
{
    while (count > 0 && rle_fill(decoder)) {
        uint64_t step = MIN(decoder->left, (uint64_t)count);
        decoder->index += step;
        decoder->left -= step;
        count -= (int64_t)step;
    }
    return count == 0;
}

bool rle_skip_run(RleDecoder *decoder, uint32_t value, int count)
{
    RleDecoder ahead = *decoder;
    if (!rle_fill(&ahead) || ahead.packed || ahead.value != value || ahead.left < (uint64_t)count)
        return false;
    ahead.left -= (uint64_t)count;
    *decoder = ahead;
    return true;
}

/* ---- Writing. */

size_t rle_size_bound(size_t count, unsigned width)
{
    enum { SLACK = 16 };
    return (count / GROUP + 1) * (width + 6) + SLACK;
}

static uint8_t *write_packed(const uint32_t *values, size_t count, unsigned width, uint8_t *out)
{
    size_t groups = (count + GROUP - 1) / GROUP;
    if (groups == 0)
        return out;
    out = varint_put(out, groups << 1 | 1);
    uint64_t pending = 0;
    unsigned bits = 0;
    size_t i = 0;
    for (; width <= 16 && i + GROUP <= count;
         i += GROUP, out += width) { /* two words hold a group */
        uint64_t halves[2] = {0};
#pragma GCC unroll 8
        for (unsigned at = 0; at < GROUP; at++)
            halves[at / 4] |= (uint64_t)values[i + at] << at % 4 * width;
        UInt128 group = (UInt128)halves[1] << 4 * width | halves[0];
        memcpy(out, &group, sizeof group);
    }
    for (; i < groups * GROUP; i++) {
        pending |= (uint64_t)(i < count ? values[i] : 0) << bits;
        bits += width;
        memcpy(out, &pending, sizeof pending);
        out += bits / 8;
        pending >>= bits & ~7U;
        bits %= 8;
    }
    return out;
}

/* A run can start only where the packed values before it fill whole groups. */
uint8_t *rle_write(const uint32_t *values, size_t count, unsigned width, uint8_t *out)
{
    enum { SHORTEST_RUN = 2 * GROUP };
    size_t written = 0;
    for (size_t at = 0; at < count;) {
        if (at + SHORTEST_RUN < count &&
            ((values[at] ^ values[at + SHORTEST_RUN - 1]) | (values[at] ^ values[at + GROUP]) |
             (values[at] ^ values[at + GROUP / 2]) | (values[at] ^ values[at + 1]))) {
            at += GROUP; /* one branch, and seldom mispredicted */
            continue;
        }
        size_t run = 1;
        while (at + run < count && values[at + run] == values[at])
            run++;
        if (run < SHORTEST_RUN && at + run < count) {
            at += GROUP;
            continue;
        }
        out = varint_put(write_packed(values + written, at - written, width, out), run << 1);
        memcpy(out, &values[at], sizeof *values);
        out += (width + 7) / 8;
        written = at += run;
    }
    return write_packed(values + written, count - written, width, out);
}

/* ---- DELTA_BINARY_PACKED. */

bool delta_start(DeltaDecoder *decoder, Text bytes)
{
    *decoder = (DeltaDecoder){.in = thrift_input(bytes), .first_is_due = true};
    uint64_t block_values = thrift_varint(&decoder->in);
    decoder->miniblocks = thrift_varint(&decoder->in);
    decoder->left = thrift_varint(&decoder->in);
    decoder->value = (uint64_t)thrift_zigzag(&decoder->in);
    if (decoder->in.failed || decoder->miniblocks == 0 || block_values > INT32_MAX)
        return false;
    decoder->miniblock_values = decoder->index = block_values / decoder->miniblocks;
    decoder->miniblock = decoder->miniblocks - 1;
    return decoder->miniblock_values > 0 && decoder->miniblock_values % GROUP == 0;
}

/* Starts the next miniblock, and its block if that is new. */
static bool delta_fill(DeltaDecoder *decoder)
{
    ThriftInput *in = &decoder->in;
    if (++decoder->miniblock == decoder->miniblocks) {
        decoder->min_delta = (uint64_t)thrift_zigzag(in);
        if (in->failed || decoder->miniblocks > (uint64_t)(in->end - in->at))
            return false;
        decoder->widths = in->at;
        decoder->miniblock = 0;
        in->at += decoder->miniblocks;
    }
    uint64_t width = decoder->widths[decoder->miniblock], room = (uint64_t)(in->end - in->at);
    decoder->packed = in->at;
    decoder->index = 0;
    in->at += MIN(decoder->miniblock_values * width / 8, room);
    return width <= 64 && MIN(decoder->miniblock_values, decoder->left) * width <= room * 8;
}

bool delta_read(DeltaDecoder *decoder, int64_t *restrict out, int count)
{
    if ((uint64_t)count > decoder->left)
        return false;
    int done = count && decoder->first_is_due;
    if (done) {
        out[0] = (int64_t)decoder->value;
        decoder->first_is_due = false;
        decoder->left--;
    }
    while (done < count) {
        if (decoder->index == decoder->miniblock_values && !delta_fill(decoder))
            return false;
        uint64_t step = MIN(decoder->miniblock_values - decoder->index, (uint64_t)(count - done));
        uint64_t value = decoder->value;
        unsigned width = decoder->widths[decoder->miniblock];
        for (uint64_t i = decoder->index; i < decoder->index + step; i++) {
            value += decoder->min_delta + packed_bits_get(decoder->packed, i, width);
            out[done++] = (int64_t)value;
        }
        decoder->value = value;
        decoder->index += step;
        decoder->left -= step;
    }
    return true;
}

bool delta_find_rest(DeltaDecoder decoder, Text *rest)
{
    for (decoder.left -= decoder.left > 0; decoder.left;
         decoder.left -= MIN(decoder.left, decoder.miniblock_values)) {
        if (!delta_fill(&decoder))
            return false;
    }
    *rest = (Text){(const char *)decoder.in.at, decoder.in.end - decoder.in.at};
    return true;
}

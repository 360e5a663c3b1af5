/* What kernels need for text, whatever the SQL: comparing, hashing and keeping it. No function here
 * reads a byte outside the text that it is given. */
#include "engine/runtime/kernel.h"

static uint64_t load_word(const char *bytes)
{
    uint64_t word;
    __builtin_memcpy(&word, bytes, sizeof word);
    return word;
}

/* A word that tells apart any two texts of one length below 8, from loads that may overlap. */
static uint64_t load_short(const char *bytes, int64_t length)
{
    if (length >= 4) {
        uint32_t first, last;
        __builtin_memcpy(&first, bytes, sizeof first);
        __builtin_memcpy(&last, bytes + length - 4, sizeof last);
        return (uint64_t)first << 32 | last;
    }
    const uint8_t *few = (const uint8_t *)bytes;
    return length ? (uint64_t)few[0] << 16 | (uint64_t)few[length / 2] << 8 | few[length - 1] : 0;
}

int32_t kernel_text_equal(const char *a, const char *b, int64_t length)
{
    if (length < 8)
        return load_short(a, length) == load_short(b, length);
    for (int64_t at = 0; at < length - 8; at += 8)
        if (load_word(a + at) != load_word(b + at))
            return false;
    return load_word(a + length - 8) == load_word(b + length - 8);
}

int32_t kernel_text_compare(const char *a, int64_t a_length, const char *b, int64_t b_length)
{
    int64_t common = a_length < b_length ? a_length : b_length, at = 0;
    for (; at + 8 <= common; at += 8) {
        uint64_t left = load_word(a + at), right = load_word(b + at);
        if (left != right)
            return __builtin_bswap64(left) < __builtin_bswap64(right) ? -1 : 1;
    }
    for (; at < common; at++)
        if (a[at] != b[at])
            return (uint8_t)a[at] < (uint8_t)b[at] ? -1 : 1;
    return (a_length > b_length) - (a_length < b_length);
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
    UInt128 product = (UInt128)(hash ^ word) * HASH_MULTIPLIER;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t kernel_text_hash(const char *bytes, int64_t length)
{
    uint64_t hash = (uint64_t)length * HASH_MULTIPLIER;
    if (length < 8)
        return hash ^ load_short(bytes, length);
    for (int64_t at = 0; at < length - 8; at += 8)
        hash = mix(hash, load_word(bytes + at));
    return hash ^ load_word(bytes + length - 8);
}

static void copy_bytes(char *to, const char *from, int64_t length)
{
    if (length > 0)
        __builtin_memcpy(to, from, (size_t)length);
}

void kernel_state_text(PageCursor *heap, TextState *state, int64_t keep, const char *bytes,
                       int64_t length)
{
    char *buffer = (char *)((uintptr_t)state + (uintptr_t)state->text.distance);
    if (keep + length > state->capacity) {
        state->capacity = (uint32_t)(2 * (keep + length));
        heap->text -= state->capacity;
        copy_bytes((char *)heap->text, buffer, keep);
        buffer = (char *)heap->text;
        state->text.distance = (int64_t)((uintptr_t)buffer - (uintptr_t)state);
    }
    if (length > 0) /* a state that has held no bytes has no buffer */
        copy_bytes(buffer + keep, bytes, length);
    state->text.length = (int32_t)(keep + length);
}

RtStatus kernel_join_texts(RtContext *context, Datum *result, const Datum *args)
{
    Text first = args[0].text, second = args[1].text;
    char *joined = rt_scratch(context, first.length + second.length);
    if (!joined)
        return RT_NEED_SCRATCH;
    copy_bytes(joined, first.bytes, first.length);
    copy_bytes(joined + first.length, second.bytes, second.length);
    result->text = (Text){joined, first.length + second.length};
    return RT_OK;
}

RtStatus kernel_count_bytes(RtContext *context, Datum *result, const Datum *args)
{
    (void)context;
    result->exact = args[0].text.length;
    return RT_OK;
}

RtStatus kernel_skip_bytes(RtContext *context, Datum *result, const Datum *args)
{
    (void)context;
    int64_t skipped = (int64_t)args[1].exact;
    result->text = (Text){args[0].text.bytes + skipped, args[0].text.length - skipped};
    return RT_OK;
}

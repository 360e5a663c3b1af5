/* Checksums, and the encodings of text and of integers. There is no type for bytes, so what is
 * decoded must be text. */
#include "engine/runtime/text.h"

#include <glib.h>
#include <xxhash.h>
#include <zlib.h>

static RtStatus give_text(RtContext *context, Datum *result, Text text)
{
    TextWriter writer = {context, 0};
    text_write(&writer, text);
    return text_finish_within_limit(&writer, result);
}

/* A GChecksum for each type, since making one costs as much as a short text's sum. */
typedef struct {
    GChecksum *sums[G_CHECKSUM_SHA384 + 1];
} Checksums;

static void checksums_free(void *data)
{
    Checksums *checksums = data;
    for (size_t type = 0; type < G_N_ELEMENTS(checksums->sums); type++)
        g_checksum_free(checksums->sums[type]);
    g_free(checksums);
}

static GChecksum *start_checksum(RtContext *context, GChecksumType type)
{
    RtCache *cache = &context->caches[RT_CACHE_CHECKSUM];
    if (!cache->data)
        *cache = (RtCache){g_new0(Checksums, 1), checksums_free};
    GChecksum **sum = &((Checksums *)cache->data)->sums[type];
    if (!*sum)
        *sum = g_checksum_new(type);
    g_checksum_reset(*sum);
    return *sum;
}

static RtStatus checksum(RtContext *context, Datum *result, Text text, GChecksumType type)
{
    enum { PIECE_BYTES = 1 << 20 };
    GChecksum *sum = start_checksum(context, type);
    for (int64_t at = 0; at < text.length; at += PIECE_BYTES) {
        int64_t length = MIN(text.length - at, PIECE_BYTES);
        if (!rt_spend(context, length))
            return RT_STOPPED;
        g_checksum_update(sum, (const guchar *)text.bytes + at, length);
    }
    const char *digits = g_checksum_get_string(sum);
    return give_text(context, result, (Text){digits, (int64_t)strlen(digits)});
}

#define CHECKSUM(name, type)                                                                       \
    RT_DEFINE(name)                                                                                \
    {                                                                                              \
        return checksum(context, result, args[0].text, type);                                      \
    }

CHECKSUM(rt_md5, G_CHECKSUM_MD5)
CHECKSUM(rt_sha1, G_CHECKSUM_SHA1)
CHECKSUM(rt_sha256, G_CHECKSUM_SHA256)
CHECKSUM(rt_sha384, G_CHECKSUM_SHA384)
CHECKSUM(rt_sha512, G_CHECKSUM_SHA512)

RT_DEFINE(rt_crc32)
{
    result->exact = crc32_z(0, (const Bytef *)args[0].text.bytes, (size_t)args[0].text.length);
    return RT_OK;
}

RT_DEFINE(rt_hash)
{
    result->exact = XXH3_64bits_withSeed(args[0].text.bytes, (size_t)args[0].text.length,
                                         (uint64_t)args[1].exact) >>
                    1;
    return RT_OK;
}

RT_DEFINE(rt_to_base)
{
    char digits[64], *end = digits + sizeof digits;
    if (args[1].exact < 2 || args[1].exact > 36)
        return rt_fail(context, "the base must be from 2 to 36", NO_CULPRIT);
    if (args[0].exact < 0 && (args[1].exact & (args[1].exact - 1)))
        return rt_fail(context,
                       "a negative number is written only in a base that is a power of two",
                       NO_CULPRIT);
    char *start = radix_digits((uint64_t)args[0].exact, (int)args[1].exact, args[2].exact, end);
    return give_text(context, result, (Text){start, end - start});
}

static char *put_hex(char byte, char *out)
{
    *out++ = "0123456789ABCDEF"[(uint8_t)byte >> 4];
    *out++ = "0123456789ABCDEF"[byte & 15];
    return out;
}

/* The byte that two digits at `at` spell, or -1. */
static int hex_at(Text text, int64_t at)
{
    if (at + 1 >= text.length || !g_ascii_isxdigit(text.bytes[at]) ||
        !g_ascii_isxdigit(text.bytes[at + 1]))
        return -1;
    return g_ascii_xdigit_value(text.bytes[at]) << 4 | g_ascii_xdigit_value(text.bytes[at + 1]);
}

/* Ends a result that was reserved with room to spare. */
static RtStatus finish_decoded(RtContext *context, Datum *result, const char *end, Text encoded)
{
    result->text.length = end - result->text.bytes;
    if (g_utf8_validate_len(result->text.bytes, (size_t)result->text.length, NULL))
        return RT_OK;
    return rt_fail(context, "the decoded bytes are not text in UTF-8", encoded);
}

RT_DEFINE(rt_hex)
{
    Text text = args[0].text;
    char *out;
    RtStatus status = text_reserve_within_limit(context, result, (Int128)2 * text.length, &out);
    for (int64_t i = 0; status == RT_OK && i < text.length; i++)
        out = put_hex(text.bytes[i], out);
    return status;
}

RT_DEFINE(rt_unhex)
{
    Text text = args[0].text;
    char *out;
    if (text_reserve(context, result, text.length / 2, &out) != RT_OK)
        return RT_NEED_SCRATCH;
    for (int64_t i = 0; i < text.length; i += 2) {
        int byte = hex_at(text, i);
        if (byte < 0)
            return rt_fail(context, "not pairs of hexadecimal digits", text);
        *out++ = (char)byte;
    }
    return finish_decoded(context, result, out, text);
}

RT_DEFINE(rt_to_base64)
{
    Text text = args[0].text;
    char *out;
    RtStatus status =
        text_reserve_within_limit(context, result, ((Int128)text.length / 3 + 2) * 4, &out);
    if (status != RT_OK)
        return status;
    int state = 0, save = 0;
    size_t length = text.length
                        ? g_base64_encode_step((const guchar *)text.bytes, (size_t)text.length,
                                               false, out, &state, &save)
                        : 0;
    result->text.length =
        (int64_t)(length + g_base64_encode_close(false, out + length, &state, &save));
    return RT_OK;
}

/* GLib's decoder skips what it does not know, so a damaged text would lose bytes unnoticed. This
 * one also takes the alphabet of URLs, line breaks, and a text with no padding. */
RT_DEFINE(rt_from_base64)
{
    static const char ALPHABET[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/-_";
    Text text = args[0].text;
    char *out;
    if (text_reserve(context, result, text.length, &out) != RT_OK)
        return RT_NEED_SCRATCH;
    uint32_t pending = 0;
    int bits = 0;
    bool is_padded = false, is_sound = true;
    for (int64_t i = 0; is_sound && i < text.length; i++) {
        is_padded |= text.bytes[i] == '=';
        if (text.bytes[i] == '=' || g_ascii_isspace(text.bytes[i]))
            continue;
        const char *digit = memchr(ALPHABET, text.bytes[i], sizeof ALPHABET - 1);
        is_sound = digit && !is_padded;
        uint32_t value = digit ? (uint32_t)(digit - ALPHABET) : 0;
        pending = pending << 6 | (value < 64 ? value : value - 2);
        if ((bits += 6) >= 8)
            *out++ = (char)(pending >> (bits -= 8));
    }
    return is_sound && bits < 6 ? finish_decoded(context, result, out, text)
                                : rt_fail(context, "not base64", text);
}

RT_DEFINE(rt_url_encode)
{
    TextWriter writer = {context, 0};
    for (int64_t i = 0; i < args[0].text.length; i++) {
        char byte = args[0].text.bytes[i], escape[3] = {'%'};
        put_hex(byte, escape + 1);
        text_write(&writer, g_ascii_isalnum(byte) || (byte && strchr("-._~", byte))
                                ? (Text){&byte, 1}
                                : (Text){escape, 3});
        if (!rt_spend(context, 1))
            return RT_STOPPED;
    }
    return text_finish_within_limit(&writer, result);
}

/* A percent sign that no two digits follow stands for itself, as it does in a browser. */
RT_DEFINE(rt_url_decode)
{
    Text text = args[0].text;
    char *out;
    if (text_reserve(context, result, text.length, &out) != RT_OK)
        return RT_NEED_SCRATCH;
    for (int64_t i = 0; i < text.length; i++) {
        int byte = text.bytes[i] == '%' ? hex_at(text, i + 1) : -1;
        *out++ = (char)(byte < 0 ? text.bytes[i] : byte);
        i += byte < 0 ? 0 : 2;
    }
    return finish_decoded(context, result, out, text);
}

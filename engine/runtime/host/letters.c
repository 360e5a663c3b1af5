/* Text functions that need Unicode's tables. */
#include "engine/runtime/text.h"

#include <glib.h>
#include <string.h>

typedef enum { CASE_LOWER, CASE_UPPER, CASE_INITIALS } LetterCase;

static void write_character(TextWriter *writer, gunichar character)
{
    char bytes[6];
    text_write(writer, (Text){bytes, g_unichar_to_utf8(character, bytes)});
}

/* GLib maps only letters. Roman numerals and circled letters have two cases too. */
static gunichar in_case(gunichar character, bool upper)
{
    static const struct {
        gunichar first_upper, count;
    } RUNS[] = {{0x2160, 16}, {0x24b6, 26}}; /* the lower case follows at once */
    for (size_t i = 0; i < G_N_ELEMENTS(RUNS); i++) {
        gunichar offset = character - RUNS[i].first_upper, count = RUNS[i].count;
        if (offset < 2 * count)
            return RUNS[i].first_upper + offset % count + (upper ? 0 : count);
    }
    return upper ? g_unichar_toupper(character) : g_unichar_tolower(character);
}

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (uint8_t)(byte))

/* Swaps the case of the 26 letters from `first` on, in eight ASCII characters. Each sum carries
 * into the top bit of the bytes that have reached one end of those letters. */
static uint64_t swap_case(uint64_t word, char first)
{
    uint64_t letters = (word + EACH_BYTE(128 - first)) & ~(word + EACH_BYTE(128 - 26 - first));
    return word ^ (letters & EACH_BYTE(128)) >> 2;
}

/* Writes up to a word of ASCII from byte `at` on, in one case. Returns how many bytes. */
static inline int64_t write_ascii(TextWriter *writer, Text text, int64_t at, char first)
{
    uint64_t word = 0;
    int64_t count = MIN(text.length - at, (int64_t)sizeof word);
    if (count == sizeof word)
        memcpy(&word, text.bytes + at, sizeof word);
    else
        memcpy(&word, text.bytes + at, (size_t)count);
    if (word & EACH_BYTE(128))
        count = __builtin_ctzll(word & EACH_BYTE(128)) / 8;
    word = swap_case(word & EACH_BYTE(127), first);
    if (count == sizeof word)
        text_write(writer, (Text){(const char *)&word, sizeof word});
    else
        text_write(writer, (Text){(const char *)&word, count});
    return count;
}

/* By rules that do not depend on the locale. */
static RtStatus change_case(RtContext *context, Datum *result, Text text, LetterCase wanted)
{
    TextWriter writer = {context, 0};
    bool in_word = false;
    for (int64_t at = 0; at < text.length;) {
        if (!rt_spend(context, 1))
            return RT_STOPPED;
        if (wanted != CASE_INITIALS && (uint8_t)text.bytes[at] < 128) {
            at += write_ascii(&writer, text, at, wanted == CASE_UPPER ? 'a' : 'A');
            continue;
        }
        gunichar character = g_utf8_get_char(text.bytes + at);
        bool upper = wanted == CASE_UPPER || (wanted == CASE_INITIALS && !in_word);
        write_character(&writer, in_case(character, upper));
        in_word = wanted == CASE_INITIALS &&
                  (g_unichar_isalnum(character) || g_unichar_ismark(character));
        at += utf8_width(text.bytes[at]);
    }
    return text_finish(&writer, result);
}

/* Tries the text as ASCII, a word at a time. The last word overlaps the one before. */
static RtStatus change_case_quickly(RtContext *context, Datum *result, Text text, LetterCase wanted)
{
    const int64_t WORD = sizeof(uint64_t), scratch_used = context->scratch_used;
    char *out, first = wanted == CASE_UPPER ? 'a' : 'A';
    RtStatus status = text_reserve(context, result, text.length, &out);
    if (status != RT_OK)
        return status;
    uint64_t seen = 0;
    for (int64_t i = 0; text.length < WORD && i < text.length; i++) {
        seen |= (uint8_t)text.bytes[i];
        out[i] = (char)swap_case((uint8_t)text.bytes[i], first);
    }
    for (int64_t i = 0; text.length >= WORD && i < text.length; i += WORD) {
        int64_t at = MIN(i, text.length - WORD);
        uint64_t word;
        memcpy(&word, text.bytes + at, sizeof word);
        seen |= word;
        word = swap_case(word, first);
        memcpy(out + at, &word, sizeof word);
    }
    if (!(seen & EACH_BYTE(128)))
        return RT_OK;
    context->scratch_used = scratch_used;
    return change_case(context, result, text, wanted);
}

RT_DEFINE(rt_lower)
{
    return change_case_quickly(context, result, args[0].text, CASE_LOWER);
}

RT_DEFINE(rt_upper)
{
    return change_case_quickly(context, result, args[0].text, CASE_UPPER);
}

RT_DEFINE(rt_initcap)
{
    return change_case(context, result, args[0].text, CASE_INITIALS);
}

static gunichar base_character(gunichar character)
{
    gunichar base, mark;
    while (g_unichar_decompose(character, &base, &mark) && (!mark || g_unichar_ismark(mark)))
        character = base;
    return character;
}

static void write_without_marks(TextWriter *writer, gunichar character)
{
    character = base_character(character);
    if (g_unichar_type(character) != G_UNICODE_NON_SPACING_MARK)
        write_character(writer, character);
}

/* Marks stay on the letters of other scripts, where they are vowels or make another letter. */
static void write_unaccented(TextWriter *writer, gunichar character)
{
    /* Latin letters that Unicode does not take apart. */
    static const struct {
        gunichar letter;
        const char *plain;
    } SPELLINGS[] = {
        {U'Æ', "AE"}, {U'æ', "ae"}, {U'Ð', "D"},  {U'ð', "d"},  {U'Đ', "D"},  {U'đ', "d"},
        {U'Ħ', "H"},  {U'ħ', "h"},  {U'ı', "i"},  {U'Ĳ', "IJ"}, {U'ĳ', "ij"}, {U'ĸ', "q"},
        {U'Ŀ', "L"},  {U'ŀ', "l"},  {U'Ł', "L"},  {U'ł', "l"},  {U'ŉ', "'n"}, {U'Ŋ', "N"},
        {U'ŋ', "n"},  {U'Ø', "O"},  {U'ø', "o"},  {U'Œ', "OE"}, {U'œ', "oe"}, {U'ſ', "s"},
        {U'ẞ', "SS"}, {U'ß', "ss"}, {U'Þ', "TH"}, {U'þ', "th"}, {U'Ŧ', "T"},  {U'ŧ', "t"},
    };
    GUnicodeScript script = g_unichar_get_script(character);
    if (script == G_UNICODE_SCRIPT_LATIN || script == G_UNICODE_SCRIPT_GREEK ||
        g_unichar_tolower(character) == U'ё')
        character = base_character(character);
    for (size_t i = 0; character > 0x7F && i < G_N_ELEMENTS(SPELLINGS); i++) {
        if (SPELLINGS[i].letter == character) {
            text_write(writer, (Text){SPELLINGS[i].plain, (int64_t)strlen(SPELLINGS[i].plain)});
            return;
        }
    }
    enum { FIRST_ACCENT = 0x300, LAST_ACCENT = 0x362 };
    if (character < FIRST_ACCENT || character > LAST_ACCENT)
        write_character(writer, character);
}

static RtStatus map_characters(RtContext *context, Datum *result, Text text,
                               void (*write)(TextWriter *writer, gunichar character))
{
    TextWriter writer = {context, 0};
    for (int64_t at = 0; at < text.length; at += utf8_width(text.bytes[at])) {
        if (!rt_spend(context, 1))
            return RT_STOPPED;
        write(&writer, g_utf8_get_char(text.bytes + at));
    }
    return text_finish(&writer, result);
}

RT_DEFINE(rt_strip_accents)
{
    return map_characters(context, result, args[0].text, write_without_marks);
}

RT_DEFINE(rt_unaccent)
{
    return map_characters(context, result, args[0].text, write_unaccented);
}

static bool form_named(Text name, GNormalizeMode *mode)
{
    static const char *const FORMS[] = {[G_NORMALIZE_NFD] = "NFD",
                                        [G_NORMALIZE_NFC] = "NFC",
                                        [G_NORMALIZE_NFKD] = "NFKD",
                                        [G_NORMALIZE_NFKC] = "NFKC"};
    for (*mode = 0; *mode < G_N_ELEMENTS(FORMS); ++*mode)
        if (name.length == (int64_t)strlen(FORMS[*mode]) &&
            !g_ascii_strncasecmp(name.bytes, FORMS[*mode], (size_t)name.length))
            return true;
    return false;
}

/* GLib takes quadratic time, so it is given short pieces. No ASCII character combines with what
 * precedes it, and neither does an ideograph, so a piece may end before one. */
RT_DEFINE(rt_normalize)
{
    enum { MAX_PIECE_BYTES = 16 << 10 };
    GNormalizeMode mode;
    if (!form_named(args[1].text, &mode))
        return rt_fail(context, "the normal forms are NFC, NFD, NFKC and NFKD", args[1].text);
    Text text = args[0].text;
    TextWriter writer = {context, 0};
    for (int64_t at = 0, end; at < text.length; at = end) {
        for (end = at + utf8_width(text.bytes[at]);
             end < text.length && text.bytes[at] && (text.bytes[end] & 0x80) &&
             g_unichar_get_script(g_utf8_get_char(text.bytes + end)) != G_UNICODE_SCRIPT_HAN;)
            end += utf8_width(text.bytes[end]);
        if (end - at > MAX_PIECE_BYTES)
            return rt_fail(context, "normalize takes words of up to 16 KiB", NO_CULPRIT);
        if (!rt_spend(context, (end - at) * (end - at)))
            return RT_STOPPED;
        g_autofree char *normal =
            end - at > 1 ? g_utf8_normalize(text.bytes + at, end - at, mode) : NULL;
        text_write(&writer,
                   normal ? (Text){normal, (int64_t)strlen(normal)} : text_slice(text, at, end));
    }
    return text_finish_within_limit(&writer, result);
}

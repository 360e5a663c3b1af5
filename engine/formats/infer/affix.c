/* Peels affixes off both ends of a number, one at a time, until none is left. */
#include "engine/formats/infer/affix.h"

#include <glib.h>
#include <string.h>

#define WORD(text) {text, sizeof(text) - 1}

static const Text MINUS_SIGNS[] = {WORD("-"), WORD("\u2212"), WORD("\u2013"), {0}};
static const Text SPACES[] = {WORD(" "), WORD("\u00a0"), WORD("\u202f"), {0}};
static const Text DOLLARS[] = {WORD("US$"), WORD("CA$"), WORD("AU$"), WORD("NZ$"),
                               WORD("HK$"), WORD("MX$"), WORD("NT$"), WORD("R$"),
                               WORD("A$"),  WORD("C$"),  WORD("S$"),  {0}};
/* These need a space before the digits, since USD100 may be a code. Three capitals are not enough
 * to tell a currency from a number plate or a unit, so the list is closed. */
static const Text CURRENCY_WORDS[] = {
    WORD("USD"), WORD("EUR"), WORD("GBP"), WORD("JPY"), WORD("CHF"), WORD("CAD"), WORD("AUD"),
    WORD("NZD"), WORD("CNY"), WORD("HKD"), WORD("SGD"), WORD("INR"), WORD("KRW"), WORD("SEK"),
    WORD("NOK"), WORD("DKK"), WORD("ISK"), WORD("PLN"), WORD("CZK"), WORD("HUF"), WORD("RON"),
    WORD("RUB"), WORD("UAH"), WORD("TRY"), WORD("ILS"), WORD("AED"), WORD("ZAR"), WORD("BRL"),
    WORD("MXN"), WORD("IDR"), WORD("THB"), WORD("kr."), WORD("kr"),  WORD("zł"),  WORD("Kč"),
    WORD("Fr."), WORD("lei"), {0}};

typedef enum { FRONT, BACK } End;

static Text cut(Text *text, End end, int64_t length)
{
    Text taken = {end == FRONT ? text->bytes : text->bytes + text->length - length, length};
    *text = (Text){end == FRONT ? text->bytes + length : text->bytes, text->length - length};
    return taken;
}

/* Takes the first of the words that is at that end, and returns it. It is empty if none is. */
static Text take_word(Text *text, End end, const Text *words)
{
    for (const Text *word = words; word->bytes; word++) {
        if (word->length > text->length)
            continue;
        const char *at = text->bytes + (end == FRONT ? 0 : text->length - word->length);
        if (*at == *word->bytes && !memcmp(at, word->bytes, (size_t)word->length))
            return cut(text, end, word->length);
    }
    return (Text){text->bytes, 0};
}

static bool take_spaces(Text *text, End end)
{
    int64_t before = text->length;
    while (take_word(text, end, SPACES).length)
        continue;
    return text->length < before;
}

/* A percent sign behind, or any character that Unicode lists as a currency symbol. */
static Text take_symbol(Text *text, End end)
{
    const char *limit = text->bytes + text->length;
    const char *at = end == FRONT ? text->bytes : g_utf8_find_prev_char(text->bytes, limit);
    gunichar symbol = at && at < limit ? g_utf8_get_char_validated(at, limit - at) : 0;
    bool found =
        g_unichar_validate(symbol) &&
        (symbol == '%' ? end == BACK : g_unichar_type(symbol) == G_UNICODE_CURRENCY_SYMBOL);
    return cut(text, end, found ? g_unichar_to_utf8(symbol, NULL) : 0);
}

static bool take_unit(Affixes *affixes, End end)
{
    Text rest = affixes->inner, name = take_word(&rest, end, DOLLARS);
    if (!name.length)
        name = take_symbol(&rest, end);
    if (!name.length && (name = take_word(&rest, end, CURRENCY_WORDS)).length &&
        !take_spaces(&rest, end))
        return false;
    for (int64_t i = name.length; i-- > 0;)
        affixes->unit = affixes->unit << 8 | (uint8_t)name.bytes[i];
    affixes->inner = rest;
    return name.length > 0;
}

static bool take_sign(Affixes *affixes)
{
    Text *text = &affixes->inner;
    bool bracketed =
        text->length > 2 && *text->bytes == '(' && text->bytes[text->length - 1] == ')';
    if (bracketed) {
        *text = (Text){text->bytes + 1, text->length - 2};
    } else if (text->length && *text->bytes == '+') {
        cut(text, FRONT, 1);
        return true;
    } else if (take_word(text, FRONT, MINUS_SIGNS).length) {
        return affixes->negative = true;
    }
    affixes->unusual_sign = bracketed || take_word(text, BACK, MINUS_SIGNS).length;
    return affixes->negative = affixes->unusual_sign;
}

/* More letters than the name of a currency has, which cannot start "infinity". */
static bool is_long_word(const char *at)
{
    return g_ascii_isalpha(at[0]) && g_ascii_isalpha(at[1]) && g_ascii_isalpha(at[2]) &&
           g_ascii_isalpha(at[3]) && (at[0] | ' ') != 'i';
}

/* Refuses most text quickly. Only one end can have the name of a currency, and every affix but a
 * minus behind has one of a few bytes. */
static bool may_have_affixes(Text text)
{
    char last = text.bytes[text.length - 1];
    if (g_ascii_isalpha(*text.bytes) && g_ascii_isalpha(last))
        return false;
    if (text.length >= 4 && is_long_word(text.bytes))
        return false;
    for (const char *at = text.bytes; at < text.bytes + text.length; at++) {
        if (*at == ' ' || *at == '$' || *at == '%' || *at == '(' || (uint8_t)*at >= 0x80)
            return true;
    }
    return last == '-';
}

bool affixes_strip(Text text, Affixes *affixes)
{
    *affixes = (Affixes){.inner = text};
    if (text.length == 0 || !may_have_affixes(text))
        return false;
    for (bool has_sign = false;;) {
        if (!affixes->unit && (take_unit(affixes, FRONT) || take_unit(affixes, BACK))) {
            take_spaces(&affixes->inner, FRONT);
            take_spaces(&affixes->inner, BACK);
        } else if (!has_sign && take_sign(affixes)) {
            has_sign = true;
            Affixes spaced = *affixes; /* - $5 */
            if (!affixes->unit && take_spaces(&spaced.inner, FRONT) && take_unit(&spaced, FRONT))
                *affixes = spaced;
        } else {
            return has_sign || affixes->unit;
        }
    }
}

UnitName unit_name(Unit unit)
{
    UnitName name = {0};
    for (char *at = name.text; unit; unit >>= 8)
        *at++ = (char)unit;
    return name;
}

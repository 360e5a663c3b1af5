/* The lists are of the words that exports use most, in English and a few other languages. */
#include "engine/formats/structure/words.h"

static const char NAMES[] =
    "id key code name title label type kind class category group status state description comment "
    "note text value amount price cost revenue sale income expense profit balance payment fee tax "
    "salary budget spend qty quantity count number unit score rate weight height size age date "
    "time day month year quarter period hour city town country region area location address street "
    "zip postcode iso email phone url user customer client employee person owner author manager "
    "company department dept team role product item sku brand model store account order invoice "
    "population temperature duration distance length width volume level rank grade genre "
    "surname firstname lastname username nationality occupation continent breed habitat publisher "
    "manufacturer destination priority severity frequency mass speed depth altitude latitude "
    "longitude pressure humidity percentage capacity "
    "species supplier vendor office iata icao ccy "
    "currency color colour gender sex language first last full start end net gross "
    "datum betrag menge preis kunde artikel land stadt ort jahr nom prénom ville pays montant prix "
    "nombre fecha ciudad importe precio nome naam";

bool cell_is_plural(Text text)
{
    return text.length > 2 && g_ascii_tolower(text.bytes[text.length - 1]) == 's' &&
           g_ascii_isalpha(text.bytes[text.length - 2]) &&
           !strchr("sSuU", text.bytes[text.length - 2]);
}

/* Such as "no_data" or "notMeasured", which stand for a value. */
static bool is_negation(Text text)
{
    return text.length > 2 && g_ascii_strncasecmp(text.bytes, "no", 2) == 0;
}

bool cell_is_spelt_as_name(Text text)
{
    bool has_joint = false;
    for (int64_t at = 1; at + 1 < text.length; at++) {
        const char *byte = text.bytes + at;
        has_joint |= g_ascii_islower(byte[-1]) && g_ascii_islower(byte[1]) &&
                     (*byte == '_' || g_ascii_isupper(*byte));
    }
    Text last = cell_last_word(text);
    enum { LONGEST_UNIT = sizeof "(km/h)" - 1 };
    bool has_unit = last.length < text.length && last.length > 2 && last.length <= LONGEST_UNIT &&
                    (*last.bytes == '(' || *last.bytes == '[');
    return (has_joint && !is_negation(text)) || has_unit;
}

static bool is_name_word(Text word)
{
    return cell_is_among(word, NAMES) ||
           (cell_is_plural(word) && cell_is_among((Text){word.bytes, word.length - 1}, NAMES));
}

/* In a name with underscores only the last word counts. With spaces all do, because of "Kansas
 * City". */
bool cell_is_common_name(Text text)
{
    const char *underscore = text.length ? memrchr(text.bytes, '_', (size_t)text.length) : NULL;
    const char *at = underscore ? underscore + 1 : text.bytes, *end = text.bytes + text.length;
    for (;;) {
        Text word = cell_first_word((Text){at, end - at});
        if (!is_name_word(word))
            return false;
        if (word.length == end - at)
            return true;
        at += word.length + 1;
    }
}

bool cell_is_odd_value(const TableSettings *settings, Text text)
{
    for (char **marker = settings->nulls; marker && *marker; marker++) {
        if (cells_are_equal(text, (Text){*marker, (int64_t)strlen(*marker)}))
            return true;
    }
    Text last = cell_last_word(text);
    return text.length == 1 ||
           g_unichar_isdigit(g_utf8_get_char_validated(text.bytes, text.length)) ||
           (cell_kind(last) == CELL_NUMBER && !cell_is_year(last)) ||
           cell_is_among(text, "yes no absent pending refused err error fail failed pass missing");
}

static void set_slot(WordScreen *screen, unsigned slot)
{
    screen->bits[slot / 64] |= UINT64_C(1) << slot % 64;
}

/* Three bytes of a word, with each of `marks` before or behind them. */
static void stop_beside(WordScreen *screen, const char *three, const char *marks, bool before)
{
    for (char four[4]; *marks; marks++) {
        four[before ? 0 : 3] = *marks;
        memcpy(four + before, three, 3);
        set_slot(screen, word_screen_slot(four));
    }
}

void word_screen_init(WordScreen *screen, const char *words)
{
    memset(screen, 0, sizeof *screen);
    for (const char *word = words, *end; *word; word = end + (*end == ' ')) {
        end = strchrnul(word, ' ');
        if (end - word < 3 || memchr(word, '_', (size_t)(end - word)))
            continue;
        set_slot(screen, cell_hash((Text){word, end - word}) >> 16);
        stop_beside(screen, word, end - word == 3 ? "([ " : "([", true);
        stop_beside(screen, end - 3, end - word == 3 ? ": ,;|\t\r\n\"" : ":", false);
        if (end - word > 3) {
            set_slot(screen, word_screen_slot(word));
            set_slot(screen, word_screen_slot(end - 4));
        }
    }
}

void word_screen_init_for_names(WordScreen *screen)
{
    word_screen_init(screen, NAMES);
}

bool word_screen_holds(const WordScreen *screen, Text word)
{
    unsigned slot = cell_hash(word) >> 16;
    return screen->bits[slot / 64] >> slot % 64 & 1;
}

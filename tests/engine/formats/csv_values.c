/* The quick readers of plain spellings against the thorough ones, and those against the C library.
 */
#include "engine/formats/infer/number.h"
#include "engine/formats/infer/parse_cells.h"
#include "engine/formats/source/encoding.h"
#include "engine/types/calendar.h"
#include "engine/types/moment.h"
#include "tests/support/seeded.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { ROWS = 139 }; /* two whole batches, and part of a vector */

typedef void Speller(GRand *random, int style, GString *out);

static void add_digits(GRand *random, int count, GString *out)
{
    while (count-- > 0)
        g_string_append_c(out, (char)g_rand_int_range(random, '0', '9' + 1));
}

static void spell_number(GRand *random, int style, GString *out)
{
    g_string_append_printf(out, "%s%d", g_rand_int_range(random, 0, 4) ? "" : "-",
                           g_rand_int_range(random, 0, 10));
    if (out->str[out->len - 1] != '0')
        add_digits(random, g_rand_int_range(random, 0, 1 + style % 20), out);
    if (style % 3 && g_rand_int_range(random, 0, 8))
        add_digits(random, g_rand_int_range(random, 1, 2 + style % 23),
                   g_string_append_c(out, '.'));
    if (style % 11 == 0 && g_rand_boolean(random))
        g_string_append_printf(out, style % 2 ? "e%+03d" : "E%d",
                               g_rand_int_range(random, -30, 30) * (style % 5 ? 1 : 11));
}

/* Short, and of one scale. */
static void spell_amount(GRand *random, int style, GString *out)
{
    int digits = g_rand_int_range(random, 0, 1 + style % 9);
    g_string_append(out, style % 5 == 0 && g_rand_boolean(random) ? "-" : "");
    g_string_append_c(out, (char)(digits ? g_rand_int_range(random, '1', '9' + 1) : '0'));
    add_digits(random, digits - 1, out);
    if (style % 8)
        add_digits(random, style % 8, g_string_append_c(out, '.'));
}

static void spell_date(GRand *random, int style, GString *out)
{
    CivilDate date = date_to_civil(g_rand_int_range(random, DATE_MIN, DATE_MAX + 1));
    int digits = style / 100 % 2 + 1;
    char separator = "/.-"[style / 10 % 3];
    if (style < 600)
        g_string_append_printf(out, "%04d-%02d-%02d", date.year, date.month, date.day);
    else
        g_string_append_printf(out, "%0*d%c%0*d%c%04d", digits, style < 800 ? date.day : date.month,
                               separator, digits, style < 800 ? date.month : date.day, separator,
                               date.year);
    if (style % 2 == 0 || g_rand_int_range(random, 0, 8) == 0)
        return;
    g_string_append_printf(out, " %02d:%02d:%02d", g_rand_int_range(random, 0, 24),
                           g_rand_int_range(random, 0, 60), g_rand_int_range(random, 0, 60));
    if (style % 3 == 0)
        add_digits(random, g_rand_int_range(random, 1, 8), g_string_append_c(out, '.'));
    g_string_append(out, style % 5 ? "" : "Z");
    if (style % 11 > 3 || g_rand_int_range(random, 0, 8) == 0)
        return;
    g_string_append_printf(out, "%+03d", g_rand_int_range(random, -15, 16));
    if (g_rand_boolean(random))
        g_string_append_printf(out, ":%02d", g_rand_int_range(random, 0, 60));
}

/* Now and then a byte is replaced, mostly by one that nearly fits. */
static Cells spell_column(GRand *random, Speller *spell, GString *bytes, Cell *cells)
{
    static const char strays[] = "0123456789012339./:-+,TeZ\xb9";
    int style = g_rand_int_range(random, 0, 1000);
    for (int row = 0; row < ROWS; row++) {
        size_t begin = bytes->len;
        spell(random, style, bytes);
        cells[row] = (Cell){(uint32_t)begin, (int32_t)(bytes->len - begin)};
        if (g_rand_int_range(random, 0, ROWS) == 0 && row >= ROWS / 3)
            bytes->str[begin + (size_t)g_rand_int_range(random, 0, cells[row].length)] =
                strays[g_rand_int_range(random, 0, sizeof strays - 1)];
        if (style % 7 == 0 && g_rand_int_range(random, 0, 6) == 0)
            cells[row].length = -1;
        g_string_append_c(bytes, ' ');
    }
    g_string_append_printf(bytes, "%*s", CELL_PADDING, "");
    return (Cells){bytes->str, cells, ROWS,
                   (SimdLevel)g_rand_int_range(random, 0, (int)simd_best_level() + 1)};
}

static double real_at(const ParsedCells *values, int row)
{
    double real;
    memcpy(&real, &values->values[row], sizeof real);
    return real;
}

/* Whether the thorough reader takes the text; if `values` held, it must agree. */
static bool check_value(Text text, const ParsedCells *values, Candidate candidate, int row)
{
    Number number;
    Moment moment;
    if (text.length < 0 && values->wide)
        return values->wide[row] == WIDE_NULL;
    if (text.length < 0)
        return !values->values ||
               (values->type.kind == TYPE_DOUBLE ? isnan(real_at(values, row))
                                                 : values->values[row] == VALUE_NULL);
    if (candidate_family(candidate) == CANDIDATES_DATE) {
        DateOrder order = candidate == CANDIDATE_DAY_FIRST ? ORDER_DAY_FIRST : ORDER_MONTH_FIRST;
        bool read = moment_parse(text, order, &moment)
                        ? !moment.like_number
                        : moment_parse_short_year(text, order, &moment, &(bool){false});
        if (read && values->values)
            g_assert_cmpint(values->values[row] *
                                (values->type.kind == TYPE_DATE ? MICROS_PER_DAY : 1),
                            ==, moment.micros);
        return read;
    }
    bool read = number_read(text, '.', &number) && !number.code;
    if (read && values->values && values->type.kind == TYPE_DOUBLE) {
        g_autofree char *terminated = g_strndup(text.bytes, (size_t)text.length);
        if (!number.grouped && !number.unusual_sign)
            g_assert_cmpfloat(real_at(values, row), ==, g_ascii_strtod(terminated, NULL));
    } else if (read && (values->values || values->wide)) {
        g_assert_true((values->wide ? values->wide[row] : values->values[row]) ==
                      number.digits * number_powers_of_ten[values->type.scale - number.scale]);
    }
    return read;
}

/* With a space after it, no cell is plain. */
static void check_summary(Cells cells, const ParsedCells *quick, Candidate candidate,
                          ParseScratch *scratch)
{
    Cell spaced[ROWS];
    for (int row = 0; row < ROWS; row++) {
        Cell cell = cells.cells[row];
        spaced[row] = (Cell){cell.begin, cell.length + (cell.length >= 0)};
    }
    cells.cells = spaced;
    ParsedCells slow;
    parse_cells(cells, &(ColumnRules){.candidates = 1U << candidate}, CANDIDATES_ALL, scratch,
                &slow);
    g_assert_cmpmem(quick->shapes, sizeof quick->shapes, slow.shapes, sizeof slow.shapes);
    g_assert_cmpmem(quick->class_counts, sizeof quick->class_counts, slow.class_counts,
                    sizeof slow.class_counts);
    g_assert_cmpint(quick->ambiguous_row, ==, slow.ambiguous_row);
}

static void check_columns(Speller *spell, Candidate candidate)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(candidate);
    g_autofree ParseScratch *scratch = g_new(ParseScratch, 1);
    int held = 0;
    for (int round = 0; round < rounds(1500); round++) {
        g_autoptr(GString) bytes = g_string_new(NULL);
        g_string_printf(bytes, "%*s", CELL_PADDING, "9");
        Cell room[ROWS];
        Cells cells = spell_column(random, spell, bytes, room);
        ParsedCells values;
        parse_cells(cells, &(ColumnRules){.candidates = 1U << candidate}, CANDIDATES_ALL, scratch,
                    &values);
        int row = 0;
        while (row < ROWS && check_value(cells_text(cells, row), &values, candidate, row))
            row++;
        g_assert_cmpint(values.offending_row[candidate], ==, row < ROWS ? row : -1);
        held += row == ROWS;
        check_summary(cells, &values, candidate, scratch);
    }
    g_assert_cmpint(held, >, rounds(1500) / 4);
}

static void test_plain_numbers(void)
{
    check_columns(spell_number, CANDIDATE_POINT);
    check_columns(spell_amount, CANDIDATE_POINT);
}

static void test_plain_dates(void)
{
    check_columns(spell_date, CANDIDATE_DAY_FIRST);
    check_columns(spell_date, CANDIDATE_MONTH_FIRST);
}

static void test_doubles_are_nearest(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    for (int round = 0; round < rounds(50000); round++) {
        g_autoptr(GString) text = g_string_new(round % 2 ? "-1" : "7");
        add_digits(random, g_rand_int_range(random, 0, 12), text);
        add_digits(random, g_rand_int_range(random, 1, 14), g_string_append_c(text, '.'));
        if (round % 3 == 0)
            g_string_append_printf(text, "e%d",
                                   g_rand_int_range(random, -290, 290) / (1 + round % 20));
        Number number;
        g_assert_true(number_read((Text){text->str, (int64_t)text->len}, '.', &number));
        double real = number.is_real ? number.real : number_to_real(number.digits, number.scale);
        g_assert_cmpfloat(real, ==, g_ascii_strtod(text->str, NULL));
    }
}

/* Whole numbers just above 2^53 are odd, so half way between two doubles; and stay so when halved.
 */
static void test_doubles_half_way(void)
{
    for (int64_t whole = (INT64_C(1) << DBL_MANT_DIG) - 50;
         whole < (INT64_C(1) << DBL_MANT_DIG) + 50; whole++) {
        for (int64_t scale = 0, fives = 1; scale <= 4; scale++, fives *= 5) {
            int64_t digits = whole * fives;
            for (int64_t near = digits - 1; near <= digits + 1; near++) {
                g_autofree char *text = g_strdup_printf("%" PRId64 "e-%" PRId64, near, scale);
                g_assert_cmpfloat(number_to_real(near, (int)scale), ==, g_ascii_strtod(text, NULL));
            }
        }
    }
}

/* Characters at the edges of what UTF-8 allows, now and then with a byte at the edge of a range. */
static void test_encoding(void)
{
    static const gunichar characters[] = {'a',    0x7f,   0x80,    0x7ff,   0x800,   0xd7ff,
                                          0xe000, 0xffff, 0x10000, 0x40000, 0x10ffff};
    static const char strays[] =
        "a\x80\x8f\x90\x9f\xa0\xbf\xc0\xc1\xc2\xe0\xed\xef\xf0\xf4\xf5\xff";
    const SourceFile source = {.label = "t.csv", .table = "t", .settings = &(TableSettings){0}};
    g_autoptr(GRand) random = g_rand_new_with_seed(8);
    for (int round = 0; round < rounds(20000); round++) {
        g_autoptr(GString) text = g_string_new("a");
        for (int count = g_rand_int_range(random, 0, 80); count > 0; count--) {
            g_string_append_unichar(
                text, characters[g_rand_int_range(random, 0, G_N_ELEMENTS(characters))]);
            if (count == 20 && round % 4 == 1) /* a run of ASCII takes another loop */
                g_string_append_printf(text, "%*s", g_rand_int_range(random, 0, 1200), "");
        }
        text->str[g_rand_int_range(random, 0, (int)text->len)] =
            strays[g_rand_int_range(random, 0, sizeof strays - 1)];
        g_string_truncate(text, text->len - (round % 8 == 0));
        const char *fault;
        g_assert_cmpint(
            source_check_encoding(&source, (Text){text->str, (int64_t)text->len}, 1, NULL), ==,
            g_utf8_validate_len(text->str, text->len, &fault));
        const char *from = text->str + UTF8_LONGEST_TAIL, *end = text->str + text->len;
        for (int level = 0; fault > from && level <= (int)simd_best_level(); level++) {
            const char *passed = SIMD_AT(level, utf8_pass)(from, end);
            g_assert_true(passed <= fault + UTF8_LONGEST_TAIL && passed > fault - 64);
        }
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/csv/plain numbers", test_plain_numbers);
    g_test_add_func("/csv/plain dates", test_plain_dates);
    g_test_add_func("/csv/doubles are nearest", test_doubles_are_nearest);
    g_test_add_func("/csv/doubles half way", test_doubles_half_way);
    g_test_add_func("/csv/encoding", test_encoding);
    return g_test_run();
}

/* The quick readers of plain spellings against the thorough ones, and those against the C library.
 */
#include "engine/csv/date.h"
#include "engine/csv/number.h"
#include "engine/csv/values.h"
#include "engine/types/calendar.h"
#include "tests/unit/seeded.h"

#include <string.h>

enum { ROWS = 40 };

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
        add_digits(random, g_rand_int_range(random, 0, 1 + style % 17), out);
    if (style % 3 && g_rand_int_range(random, 0, 8))
        add_digits(random, g_rand_int_range(random, 1, 2 + style % 19),
                   g_string_append_c(out, '.'));
}

static void spell_date(GRand *random, int style, GString *out)
{
    CivilDate date = date_to_civil(g_rand_int_range(random, DATE_MIN, DATE_MAX + 1));
    g_string_append_printf(out, "%04d-%02d-%02d", date.year, date.month, date.day);
    if (style % 2 == 0 || g_rand_int_range(random, 0, 8) == 0)
        return;
    g_string_append_printf(out, " %02d:%02d:%02d", g_rand_int_range(random, 0, 24),
                           g_rand_int_range(random, 0, 60), g_rand_int_range(random, 0, 60));
    if (style % 3 == 0)
        add_digits(random, g_rand_int_range(random, 1, 8), g_string_append_c(out, '.'));
    g_string_append(out, style % 5 ? "" : "Z");
}

/* Now and then a byte is replaced, mostly by one that nearly fits. */
static Cells spell_column(GRand *random, Speller *spell, GString *bytes, Cell *cells)
{
    static const char strays[] = "0123456789012339./:-,T\xb9";
    int style = g_rand_int_range(random, 0, 1000);
    for (int row = 0; row < ROWS; row++) {
        size_t begin = bytes->len;
        spell(random, style, bytes);
        cells[row] = (Cell){(uint32_t)begin, (int32_t)(bytes->len - begin)};
        if (g_rand_int_range(random, 0, ROWS) == 0)
            bytes->str[begin + (size_t)g_rand_int_range(random, 0, cells[row].length)] =
                strays[g_rand_int_range(random, 0, sizeof strays - 1)];
        if (style % 7 == 0 && g_rand_int_range(random, 0, 6) == 0)
            cells[row].length = -1;
        g_string_append_c(bytes, ';');
    }
    g_string_append_printf(bytes, "%*s", CSV_PADDING, "");
    return (Cells){bytes->str, cells, ROWS,
                   (Scanner)g_rand_int_range(random, 0, (int)csv_best_scanner() + 1)};
}

/* Whether the thorough reader takes the text; if `values` held, it must agree. */
static bool check_value(Text text, const Values *values, Reading reading, int row)
{
    Number number;
    Moment moment;
    if (text.length < 0)
        return !values->values || values->type.kind == TYPE_DOUBLE ||
               values->values[row] == VALUE_NULL;
    if (reading == READING_DAY_FIRST) {
        bool read = csv_date_read(text, ORDER_DAY_FIRST, &moment);
        if (read && values->values)
            g_assert_cmpint(values->values[row] *
                                (values->type.kind == TYPE_DATE ? MICROS_PER_DAY : 1),
                            ==, moment.micros);
        return read;
    }
    bool read = csv_number_read(text, '.', &number) && !number.code;
    if (read && values->values && values->type.kind != TYPE_DOUBLE) {
        g_assert_cmpint(values->shapes[reading].whole_digits, >=, number.whole_digits);
        g_assert_cmpint(values->values[row], ==,
                        number.digits * csv_powers_of_ten[values->type.scale - number.scale]);
    }
    return read;
}

static void check_columns(Speller *spell, Reading reading)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(reading);
    g_autofree ValuesScratch *scratch = g_new(ValuesScratch, 1);
    int held = 0;
    for (int round = 0; round < rounds(5000); round++) {
        g_autoptr(GString) bytes = g_string_new(NULL);
        g_string_printf(bytes, "%*s", CSV_PADDING, "9");
        Cell room[ROWS];
        Cells cells = spell_column(random, spell, bytes, room);
        Values values;
        csv_values_read(cells, &(ColumnRules){.readings = 1U << reading}, READINGS_ALL, scratch,
                        &values);
        int row = 0;
        while (row < ROWS && check_value(cells_text(cells, row), &values, reading, row))
            row++;
        g_assert_cmpint(values.refuting_row[reading], ==, row < ROWS ? row : -1);
        held += row == ROWS;
    }
    g_assert_cmpint(held, >, rounds(5000) / 3);
}

static void test_plain_numbers(void)
{
    check_columns(spell_number, READING_POINT);
}

static void test_plain_dates(void)
{
    check_columns(spell_date, READING_DAY_FIRST);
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
        g_assert_true(csv_number_read((Text){text->str, (int64_t)text->len}, '.', &number));
        double real =
            number.is_real ? number.real : csv_number_to_real(number.digits, number.scale);
        g_assert_cmpfloat(real, ==, g_ascii_strtod(text->str, NULL));
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/csv/plain numbers", test_plain_numbers);
    g_test_add_func("/csv/plain dates", test_plain_dates);
    g_test_add_func("/csv/doubles are nearest", test_doubles_are_nearest);
    return g_test_run();
}

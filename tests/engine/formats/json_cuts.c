/* An array is cut in the same place with a survey as without, wherever the fetched bytes start. */
#include "engine/formats/json/layout.h"
#include "tests/support/seeded.h"

#include <string.h>

static void add_value(GRand *random, int depth, GString *out)
{
    static const char *const scalars[] = {"7",          "null",      "\"a,b\"",    "\":],\"",
                                          "\"\\\":{\"", "\"x\\\\\"", "\"},{\\\"\""};
    int kind = g_rand_int_range(random, depth > 3 ? 2 : 0, depth ? 4 : 3);
    if (kind > 1) {
        g_string_append(out, scalars[g_rand_int_range(random, 0, G_N_ELEMENTS(scalars))]);
        return;
    }
    g_string_append_c(out, kind ? '{' : '[');
    for (int left = g_rand_int_range(random, 0, 5); left > 0; left--) {
        add_value(random, depth + 1, g_string_append(out, kind ? "\"key\":" : ""));
        g_string_append(out, left > 1 ? "," : "");
    }
    g_string_append_c(out, kind ? '}' : ']');
}

static void test_surveys_change_no_cut(void)
{
    const JsonLayout layout = {.kind = LAYOUT_WRAPPED, .array.offset = strlen("{\"rows\":")};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int guessed = 0;
    for (int round = 0; round < rounds(5000); round++) {
        g_autoptr(GString) file = g_string_new("{\"rows\":[1");
        while (file->len < 800)
            add_value(random, 0, g_string_append(file, round % 2 ? "," : ",\n"));
        g_string_append(file, "],\"next\":[1,2,{\"a\":3,\"b\":4},5],\"more\":6}");
        size_t length = file->len - (size_t)g_rand_int_range(random, 0, 300);
        size_t carried = (size_t)g_rand_int_range(random, 0, (int)length - 1);
        g_string_append_printf(file, "%*s", CELL_PADDING, "");
        RowPart fetched = {.bytes = file->str + carried, .length = length - carried};
        RowSurvey survey = json_layout_survey(&layout, &fetched);
        survey.carried = carried;
        RowPart text = {.bytes = file->str, .length = length};
        size_t cut = json_layout_cut(&layout, &text, (RowSurvey){0});
        g_assert_cmpuint(json_layout_cut(&layout, &text, survey), ==, cut);
        guessed += cut == carried + survey.from + survey.cut.length;
    }
    g_assert_cmpint(guessed, >, rounds(5000) / 2);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/json/surveys change no cut", test_surveys_change_no_cut);
    return g_test_run();
}

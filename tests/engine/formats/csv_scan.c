/* Every scanner against a reader that takes a byte at a time; and the whole reader against itself,
 * with the file cut in other places. */
#include "tests/support/csv_digest.h"
#include "tests/support/seeded.h"

enum { SHORT = 700, LONGEST = 13000 };

typedef struct {
    uint32_t field_ends[LONGEST + INDEX_SLACK], record_starts[LONGEST + INDEX_SLACK];
    uint32_t records;
    CsvExtent extent;
    uint64_t quoted_columns[LONGEST + 1]; /* in the first so many records */
    uint32_t first_inner_quote;
} Expected;

static void scan_slowly(CsvSyntax syntax, Text text, Expected *expected)
{
    enum { START, SPACE_MAY_FOLLOW, BARE, QUOTED, CLOSED } state = START;
    bool escaped = false;
    uint32_t fields = 0;
    uint64_t quoted_columns = 0;
    expected->field_ends[0] = expected->first_inner_quote = UINT32_MAX;
    expected->record_starts[0] = expected->records = 0;
    expected->quoted_columns[0] = 0;
    expected->extent = (CsvExtent){0};
    for (uint32_t at = 0; at < text.length; at++) {
        char byte = text.bytes[at];
        bool ends_line = is_line_end(text.bytes + at);
        expected->extent.all_lines += ends_line;
        bool is_quote = byte == '"' && !escaped;
        escaped = syntax.backslashes && byte == '\\' && !escaped;
        if (state == CLOSED && byte != syntax.delimiter && byte != '\n' && byte != '\r')
            expected->first_inner_quote = MIN(expected->first_inner_quote, at);
        if (state == QUOTED) {
            state = is_quote ? CLOSED : QUOTED;
        } else if (ends_line) {
            expected->field_ends[++fields] = at;
            expected->record_starts[++expected->records] = fields;
            expected->quoted_columns[expected->records] = quoted_columns;
            expected->extent.length = at + 1;
            expected->extent.lines = expected->extent.all_lines;
            state = START;
        } else if (byte == syntax.delimiter) {
            expected->field_ends[++fields] = at;
            state = syntax.spaced ? SPACE_MAY_FOLLOW : START;
        } else if (is_quote && state != BARE) {
            state = QUOTED;
            quoted_columns |= UINT64_C(1)
                              << (fields - expected->record_starts[expected->records]) % 64;
        } else {
            state = byte == ' ' && state == SPACE_MAY_FOLLOW ? SPACE_MAY_FOLLOW : BARE;
        }
    }
}

static void check_scanner(CsvSyntax syntax, Text text, uint32_t most_records)
{
    Expected expected, got;
    scan_slowly(syntax, text, &expected);
    CsvExtent extent = csv_scan_extent(&syntax, text);
    g_assert_cmpmem(&extent, sizeof extent, &expected.extent, sizeof extent);

    CsvIndex index = {got.field_ends, got.record_starts, LONGEST, .record_capacity = most_records};
    csv_scan_fields(&syntax, text, &index);
    uint32_t records = MIN(expected.records, most_records);
    g_assert_cmpuint(index.record_count, ==, records);
    size_t starts = (records + 1) * sizeof(uint32_t);
    size_t ends = (expected.record_starts[records] + 1) * sizeof(uint32_t);
    g_assert_cmpmem(got.record_starts, starts, expected.record_starts, starts);
    g_assert_cmpmem(got.field_ends, ends, expected.field_ends, ends);
    size_t scanned = csv_record_offset(&index, records);
    g_assert_true(index.beyond_ascii || !memchr(text.bytes, '\xe9', scanned));
    g_assert_true(index.returns || !memchr(text.bytes, '\r', scanned));
    g_assert_true(index.inner_quotes || expected.first_inner_quote >= scanned);
    g_assert_cmphex(expected.quoted_columns[records] & ~index.quoted_columns, ==, 0);
}

static void test_scanners_agree(void)
{
    static const char *const alphabets[] = {
        ",,\"\"\n\r ab\xe9", ",\naaaaaaaaaaaaaaaaaaaaaaaaaaa", ",,,,,,,\n", "\r\r\n\"a",
        "\"\",\n",           ", \"\naaaaaaaaaaaaaaaaaaaaaa",   ",\"\\\\\na"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < rounds(4000); round++) {
        char bytes[SHORT + CSV_PADDING];
        const char *alphabet = alphabets[round % G_N_ELEMENTS(alphabets)];
        for (size_t at = 0; at < sizeof bytes; at++)
            bytes[at] = alphabet[g_rand_int_range(random, 0, (int)strlen(alphabet))];
        /* Long runs with no quote and no lone CR, as most text has. */
        size_t run = g_rand_boolean(random) ? (size_t)g_rand_int_range(random, 0, SHORT) : 0;
        for (char *at = bytes + run / 8; at < bytes + run; at++) {
            if (*at == '"' || (*at == '\r' && at[1] != '\n'))
                *at = ',';
        }
        Text text = {bytes, g_rand_int_range(random, 0, SHORT)};
        bool spaced = g_rand_boolean(random), backslashes = g_rand_boolean(random);
        uint32_t most_records = g_rand_boolean(random) ? SHORT : 3;
        for (int simd = 0; simd <= (int)simd_best_level(); simd++)
            check_scanner((CsvSyntax){',', spaced, (SimdLevel)simd, .backslashes = backslashes},
                          text, most_records);
    }
}

/* Well-formed text goes through the scanner's batches. A few odd bytes make some of them fall back.
 */
static void test_batches_agree(void)
{
    static const char *const fields[] = {"",        "a",        "plain text", "\"q\"",     "\"\"",
                                         "\"a,b\"", "\"a\nb\"", "\xe9",       "\"a\"\"b\""};
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    for (int round = 0; round < rounds(400); round++) {
        g_autoptr(GString) text = g_string_new(NULL);
        int variety = g_rand_int_range(random, 3, G_N_ELEMENTS(fields) + 1);
        while (text->len < LONGEST + CSV_PADDING) {
            g_string_append(text, fields[g_rand_int_range(random, 0, variety)]);
            g_string_append(text, g_rand_int_range(random, 0, 6) ? "," : round % 2 ? "\r\n" : "\n");
        }
        for (int odd = g_rand_int_range(random, 0, 4); odd > 0; odd--) {
            int at = 4096 * g_rand_int_range(random, 1, 4) + g_rand_int_range(random, -2, 2);
            text->str[at] = "\"\"\rx,\\"[g_rand_int_range(random, 0, 6)];
        }
        Text scanned = {text->str, round % 8 ? g_rand_int_range(random, 4096, LONGEST) : 8192};
        uint32_t most_records = round % 3 ? LONGEST : (uint32_t)g_rand_int_range(random, 1, 200);
        for (int simd = 0; simd <= (int)simd_best_level(); simd++)
            check_scanner(
                (CsvSyntax){',', round % 5 == 0, (SimdLevel)simd, .backslashes = round % 7 == 0},
                scanned, most_records);
    }
}

/* Fields of up to three words, side by side, so that a write beyond one would spoil the next. */
static void test_quotes_are_removed(void)
{
    enum { FIELDS = 3 };
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int round = 0; round < rounds(3000); round++) {
        char values[FIELDS][100] = {0};
        Cell cells[FIELDS];
        g_autoptr(GString) text = g_string_new(NULL);
        int sparseness = g_rand_int_range(random, 1, 40);
        bool last_is_bad = round % 5 == 0;
        for (int field = 0; field < FIELDS; field++) {
            for (int at = g_rand_int_range(random, 0, sizeof *values) - 1; at >= 0; at--)
                values[field][at] = g_rand_int_range(random, 0, sparseness) ? 'a' + at % 26 : '"';
            g_autoptr(GString) escaped = g_string_new(values[field]);
            g_string_replace(escaped, "\"", "\"\"", 0);
            uint32_t begin = (uint32_t)text->len;
            g_string_append_printf(text, "\"%s\"%s,", escaped->str,
                                   last_is_bad && field == FIELDS - 1 ? "x\"" : "");
            cells[field] = (Cell){begin, (int32_t)(text->len - 1 - begin)};
        }
        g_string_append_printf(text, "%*s", CSV_PADDING, "");
        int level = round % ((int)simd_best_level() + 1);
        int done = SIMD_AT(level, csv_unescape_quotes)(text->str, cells, FIELDS);
        g_assert_cmpint(done, ==, FIELDS - last_is_bad);
        for (int field = 0; field < done; field++)
            g_assert_cmpmem(text->str + cells[field].begin, cells[field].length, values[field],
                            (int)strlen(values[field]));
    }
}

#define PICK(random, choices) (choices)[g_rand_int_range(random, 0, G_N_ELEMENTS(choices))]

/* Each column draws on a few neighbouring spellings, so that many keep a type. */
static GString *random_file(GRand *random)
{
    static const char *const cells[] = {"true",
                                        "FALSE",
                                        "",
                                        "NA",
                                        "7",
                                        "-12",
                                        "1.250",
                                        "0.5",
                                        "1e9",
                                        "\"1,250\"",
                                        "\"2,5\"",
                                        " 3 ",
                                        "\"\"",
                                        "2024-02-03",
                                        "2024-02-03 04:05:06",
                                        "03/02/2024",
                                        "25/01/2024",
                                        "01/25/2024",
                                        "0042",
                                        "word",
                                        "\"a\nb\"",
                                        "\"1,2\r\n\"",
                                        "\"\"\"\n\"\"\"",
                                        "3\" bolt",
                                        "é"};
    static const char *const line_ends[] = {"\n", "\n", "\n", "\r\n", "\r", "\r\r\n", "\n\n"};
    int width = g_rand_int_range(random, 1, 5), first[4];
    GString *file = g_string_new_len("a,b,c,d", 2 * width - 1);
    for (int column = 0; column < width; column++)
        first[column] = g_rand_int_range(random, 0, G_N_ELEMENTS(cells) - 3);
    for (int rows = g_rand_int_range(random, 0, 60); rows > 0; rows--) {
        g_string_append(file, PICK(random, line_ends));
        for (int column = 0; column < width; column++) {
            int spread = g_rand_int_range(random, 0, 20) ? 2 : 4;
            g_string_append(file, column ? "," : "");
            g_string_append(file, cells[first[column] + g_rand_int_range(random, 0, spread)]);
        }
    }
    return g_string_append(file, g_rand_boolean(random) ? PICK(random, line_ends) : "");
}

static void test_cuts_change_nothing(void)
{
    /* Random cells may look like a second table; dressed.c cuts files that have a structure. */
    const TableSettings all_rows = {.skip = -1, .header_rows = 1, .totals = TOTALS_KEEP};
    MemManager *memory = mem_manager_new(1 << 30, 50, 75);
    MemAccount *account = mem_admit(memory, 1 << 20, NULL, NULL);
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int round = 0; round < rounds(1500); round++) {
        g_autoptr(GString) file = random_file(random);
        Cutting cutting = {(size_t)g_rand_int_range(random, 8, 200),
                           g_rand_int_range(random, 1, 20),
                           (SimdLevel)g_rand_int_range(random, 0, (int)simd_best_level() + 1)};
        g_assert_true(
            digests_agree((Text){file->str, (int64_t)file->len}, &all_rows, account, cutting));
    }
    mem_account_close(account);
    mem_manager_free(memory);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/csv/scanners agree", test_scanners_agree);
    g_test_add_func("/csv/batches agree", test_batches_agree);
    g_test_add_func("/csv/quotes are removed", test_quotes_are_removed);
    g_test_add_func("/csv/cuts change nothing", test_cuts_change_nothing);
    return g_test_run();
}

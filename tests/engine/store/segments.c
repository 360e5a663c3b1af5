/* What a new version of a table inherits: segments in the disk tier, and chunks in the CPU tier. */
#include "tests/support/seeded.h"
#include "tests/support/store_rig.h"

#include <fcntl.h>
#include <zlib.h>

typedef struct {
    uint64_t segments, chunks;
} Built;

/* Reads all of a table, and counts what was not there already. */
static Built read_all(Rig *rig, const char *name)
{
    Built before = {store_disk_stats(rig->store).misses, pool_stats(rig->pool).misses};
    g_autofree char *shown = rig_show(rig, name);
    ASSERT_CONTAINS(shown, "n ");
    return (Built){store_disk_stats(rig->store).misses - before.segments,
                   pool_stats(rig->pool).misses - before.chunks};
}

#define ASSERT_BUILDS(rig, name, segment_count, chunk_count)                                       \
    do {                                                                                           \
        Built built_ = read_all(rig, name);                                                        \
        g_assert_cmpuint(built_.segments, ==, segment_count);                                      \
        g_assert_cmpuint(built_.chunks, ==, chunk_count);                                          \
    } while (0)

static void touch(const Rig *rig, const char *name)
{
    g_autofree char *path = g_build_filename(rig->root, "data", name, NULL);
    g_assert_cmpint(utimensat(AT_FDCWD, path, NULL, 0), ==, 0);
}

/* Each file has a column `_file` of its own, so that the table's does not change with its files. */
static void test_unchanged_chunks_are_kept(void)
{
    g_autoptr(Rig) rig = rig_new("engine.fragment_rows=2");
    rig_write(rig, "t/2.csv", "n,_file\n1,x\n2,y\n3,x\n");
    rig_write(rig, "t/4.csv", "n,_file\n4,y\n");
    ASSERT_BUILDS(rig, "t", 2, 3 * 2);
    rig_write(rig, "t/5.csv", "n,_file\n5,x\n");
    ASSERT_BUILDS(rig, "t", 1, 2);
    rig_write(rig, "t/1.csv", "_file,n\ny,0\n");
    ASSERT_BUILDS(rig, "t", 1, 2);
    uint64_t used = pool_stats(rig->pool).used_bytes;
    rig_write(rig, "t/4.csv", "n,_file\n9,y\n");
    ASSERT_BUILDS(rig, "t", 1, 2);
    g_assert_cmpuint(pool_stats(rig->pool).used_bytes, ==, used);
    rig_remove(rig, "data/t/1.csv");
    ASSERT_BUILDS(rig, "t", 0, 0);
    g_assert_cmpuint(pool_stats(rig->pool).used_bytes, <, used);
    ASSERT_SHOWS(rig, "t", "n integer: 1 2 3 9 5\n_file text: 'x' 'y' 'x' 'y' 'x'");

    rig_write(rig, "t/6.csv", "n,_file\n1000,x\n"); /* widens one column */
    ASSERT_BUILDS(rig, "t", 1, 5 + 1);
    rig_write(rig, "t/7.csv", "n,_file\n7,a\n"); /* renumbers the other's dictionary */
    ASSERT_BUILDS(rig, "t", 1, 1 + 6);
    ASSERT_SHOWS(rig, "t", "n integer: 1 2 3 9 5 1000 7\n_file text: 'x' 'y' 'x' 'y' 'x' 'x' 'a'");
}

static void test_small_segments_share_fragments(void)
{
    enum { FILES = 400 };
    g_autoptr(Rig) rig = rig_new("engine.fragment_rows=16");
    for (int file = 0; file < FILES; file++) {
        g_autofree char *name = g_strdup_printf("t/%d.csv", file);
        rig_write(rig, name, "n,_file\n1,x\n");
    }
    g_assert_cmpuint(read_all(rig, "t").chunks, <, 2 * FILES / 4);
    rig_write(rig, "t/100.csv", "n,_file\n1,x\n2,x\n3,x\n");
    Built built = read_all(rig, "t");
    g_assert_cmpuint(built.segments, ==, 1);
    g_assert_cmpuint(built.chunks, <=, 2 * 4);
}

/* Long enough to be read in several parts, which do not start on the checksum's pages. */
static GString *many_rows(void)
{
    GString *text = g_string_new("n,late\n");
    for (int row = 0; row < 150000; row++)
        g_string_append_printf(text, "%d,%d\n", 100000 + row, row % 10);
    return g_string_append(text, "100000,x\n"); /* so that `late` needs a patch */
}

static void write_gzip(const Rig *rig, const char *name, const GString *text)
{
    g_autofree char *path = g_build_filename(rig->root, "data", name, NULL);
    gzFile file = gzopen(path, "wb1");
    g_assert_cmpint(gzwrite(file, text->str, (unsigned)text->len), ==, text->len);
    g_assert_cmpint(gzclose(file), ==, Z_OK);
}

static void test_same_bytes_keep_their_segments(void)
{
    g_autoptr(Rig) rig = rig_new("table.latin.encoding=latin1");
    g_autoptr(GString) text = many_rows();
    rig_write(rig, "plain.csv", text->str);
    rig_write(rig, "latin.csv", text->str);
    write_gzip(rig, "packed.csv.gz", text);
    rig_write(rig, "folder/small.csv", "n\n1");
    rig_write(rig, "folder/empty.csv", "");
    static const char *const cases[][2] = {{"plain", "plain.csv"},
                                           {"latin", "latin.csv"},
                                           {"packed", "packed.csv.gz"},
                                           {"folder", "folder/small.csv"},
                                           {"folder", "folder/empty.csv"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        read_all(rig, cases[i][0]);
        touch(rig, cases[i][1]);
        ASSERT_BUILDS(rig, cases[i][0], 0, 0);
    }
    rig_write(rig, "copy", text->str);
    g_autofree char *copy = g_build_filename(rig->root, "data/copy", NULL);
    g_autofree char *plain = g_build_filename(rig->root, "data/plain.csv", NULL);
    g_assert_cmpint(rename(copy, plain), ==, 0);
    rig_start(rig, "");
    g_assert_cmpuint(read_all(rig, "plain").segments, ==, 0);
}

static void test_any_changed_byte_is_seen(void)
{
    enum { ROW_BYTES = 9, HEADER_BYTES = 7 };
    g_autoptr(Rig) rig = rig_new("");
    g_autoptr(GString) text = many_rows();
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    for (int round = 0; round < rounds(8); round++) {
        int row = round == 1 ? 0 : round == 2 ? 150000 : g_rand_int_range(random, 0, 150000);
        char *first_digit = &text->str[HEADER_BYTES + row * ROW_BYTES], original = *first_digit;
        *first_digit = '9';
        rig_write(rig, "t.csv", text->str);
        const Table *table = rig_open(rig, "t");
        g_assert_cmpint((int64_t)table->columns->ptype.range.max, ==,
                        g_ascii_strtoll(first_digit, NULL, 10));
        table_unref(table);
        *first_digit = original;
    }
}

/* Long decimals are stored as doubles only after a row group that has made their column one. */
static void test_long_decimals_among_doubles(void)
{
    g_autoptr(Rig) rig = rig_new("engine.fragment_rows=2");
    rig_write(rig, "t.csv",
              "early,late,never\n1e-3,1234.5,1.5\n1,0.123456789012345678,2\n"
              "1234.5,1e-3,1234.5\n-0.123456789012345678,1,0.123456789012345678\n");
    ASSERT_SHOWS(rig, "t",
                 "early double: 0.001 1 1234.5 -0.12345678901234568\n"
                 "late double: 1234.5 0.12345678901234568 0.001 1\n"
                 "never decimal: 1.5 2 1234.5 0.123456789012345678");
}

/* Whatever a store inherits, it must show what a store with empty tiers shows. */
static void test_random_changes_match_a_fresh_load(void)
{
    static const char *const headers[] = {"a,b", "b,a", "a,c", "A,b"};
    static const char *const values[] = {
        "1", "2",  "1",   "2", "300",        "1.5",        "\"1,250\"", "\"2,5\"",
        "",  "NA", "1e3", "x", "01/02/2024", "13/02/2024", "02/13/2024"};
    g_autoptr(Rig) kept = rig_new("engine.fragment_rows=2");
    g_autoptr(Rig) fresh = rig_new("engine.fragment_rows=2");
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    for (int round = 0; round < rounds(120); round++) {
        g_autofree char *name = g_strdup_printf("t/%d.csv", g_rand_int_range(random, 0, 3));
        g_autoptr(GString) text = g_string_new(headers[g_rand_int(random) % G_N_ELEMENTS(headers)]);
        /* For a while the values come from one end of the list, so that columns keep a type. */
        int from = round / 20 % 3 == 2 ? 12 : 0,
            to = round / 20 % 3 ? (int)G_N_ELEMENTS(values) : 8;
        for (int cell = 2 * g_rand_int_range(random, 0, 3); cell > 0; cell--)
            g_string_append_printf(text, "%c%s", cell % 2 ? ',' : '\n',
                                   values[g_rand_int_range(random, from, to)]);
        rig_write(kept, name, text->str);
        rig_write(fresh, name, text->str);
        rig_stop(fresh);
        rig_remove(fresh, "storage");
        rig_start(fresh, "engine.fragment_rows=2");
        g_autofree char *expected = rig_show(fresh, "t");
        ASSERT_SHOWS(kept, "t", expected);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/segments/unchanged chunks are kept", test_unchanged_chunks_are_kept);
    g_test_add_func("/segments/small segments share fragments",
                    test_small_segments_share_fragments);
    g_test_add_func("/segments/same bytes keep their segments",
                    test_same_bytes_keep_their_segments);
    g_test_add_func("/segments/any changed byte is seen", test_any_changed_byte_is_seen);
    g_test_add_func("/segments/random changes match a fresh load",
                    test_random_changes_match_a_fresh_load);
    g_test_add_func("/segments/long decimals among doubles", test_long_decimals_among_doubles);
    return g_test_run();
}

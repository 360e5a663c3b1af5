/* The disk tier, and tables whose sources change. */
#include "tests/support/seeded.h"
#include "tests/support/store_rig.h"

#include <glob.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#define FILE_TEXT "k,n,late\na,1,1\nb,2,2\na,2,x\n"
#define SHOWN "k text: 'a' 'b' 'a'\nn integer: 1 2 2\nlate text: '1' '2' 'x'"

static uint64_t loads(Rig *rig)
{
    return store_disk_stats(rig->store).misses;
}

/* The paths of the cache's files whose names match. */
static GStrv cached_files(const Rig *rig, const char *pattern)
{
    g_autofree char *all = g_strdup_printf("%s/storage/cache/*/%s", rig->root, pattern);
    glob_t found;
    GStrv paths = glob(all, 0, NULL, &found) ? g_new0(char *, 1) : g_strdupv(found.gl_pathv);
    globfree(&found);
    return paths;
}

#define SEGMENTS "????????????????"

static guint count_files(const Rig *rig, const char *pattern)
{
    g_auto(GStrv) paths = cached_files(rig, pattern);
    return g_strv_length(paths);
}

static void test_only_what_changed_is_read(void)
{
    g_autoptr(Rig) rig = rig_new("");
    rig_write(rig, "t/1.csv", "k,n\n1,1\n");
    rig_write(rig, "t/2.csv", "k,n\n2,2\n");
    ASSERT_FAILS(rig, "t", "k integer: 1 2\nn integer: 1 2\n");
    g_assert_cmpuint(loads(rig), ==, 2);
    rig_write(rig, "t/3.csv", "k,n\n3,300000.5\n");
    ASSERT_FAILS(rig, "t", "n decimal: 1.0 2.0 300000.5\n");
    g_assert_cmpuint(loads(rig), ==, 3);
    rig_write(rig, "t/4.csv", "k,n\nx,1e0\n");
    ASSERT_FAILS(rig, "t", "k text: '1' '2' '3' 'x'\nn double: 1 2 300000.5 1\n");
    g_assert_cmpuint(loads(rig), ==, 3 + 1 + 3); /* the new file, and a patch for each old one */

    rig_start(rig, "");
    ASSERT_FAILS(rig, "t", "k text: '1' '2' '3' 'x'\nn double: 1 2 300000.5 1\n");
    rig_remove(rig, "data/t/4.csv");
    ASSERT_FAILS(rig, "t", "k integer: 1 2 3\n");
    g_assert_cmpuint(loads(rig), ==, 0);
    g_assert_cmpuint(count_files(rig, SEGMENTS), ==, 3);

    rig_start(rig, "table.t.type.n=text");
    ASSERT_FAILS(rig, "t", "n text: '1' '2' '300000.5'\n");
    rig_remove(rig, "data/t");
    rig_write(rig, "u.csv", FILE_TEXT);
    ASSERT_SHOWS(rig, "u", SHOWN);
    g_assert_cmpuint(count_files(rig, SEGMENTS), ==, 1);
}

static void test_quick_rewrites_are_seen(void)
{
    g_autoptr(Rig) rig = rig_new("");
    for (int round = 0; round < rounds(60); round++) {
        g_autofree char *file = g_strdup_printf("n\n%d\n", 10000 + round);
        g_autofree char *shown = g_strdup_printf("n integer: %d", 10000 + round);
        uint64_t before = store_table_version(rig->store, "t").fingerprint;
        rig_write(rig, "t.csv", file);
        g_assert_cmpuint(store_table_version(rig->store, "t").fingerprint, !=, before);
        ASSERT_SHOWS(rig, "t", shown);
    }
}

static void test_old_table_keeps_its_rows(void)
{
    g_autoptr(Rig) rig = rig_new("");
    rig_write(rig, "t.csv", FILE_TEXT);
    const Table *old = rig_open(rig, "t");
    rig_write(rig, "t.csv", "n\n9\n");
    ASSERT_SHOWS(rig, "t", "n integer: 9");
    g_autofree char *shown = show_table(old, &rig->job);
    g_assert_cmpstr(shown, ==, SHOWN);
    PoolKey key = chunk_key(old, 0, 0);
    g_assert_true(pool_holds(rig->pool, key));
    table_unref(old);
    g_assert_false(pool_holds(rig->pool, key));
}

/* A query that meets the damage is run again, and must then succeed. */
static void test_damage_is_mended(void)
{
    g_autoptr(Rig) rig = rig_new("engine.fragment_rows=2");
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    rig_write(rig, "t.csv", FILE_TEXT);
    ASSERT_SHOWS(rig, "t", SHOWN);
    uint64_t mended = 0;
    for (int round = 0; round < rounds(200); round++) {
        g_auto(GStrv) paths = cached_files(rig, SEGMENTS);
        g_assert_cmpuint(g_strv_length(paths), ==, 2);
        g_autofree char *bytes = NULL;
        size_t size;
        g_assert_true(g_file_get_contents(paths[round % 2], &bytes, &size, NULL));
        size_t place = (size_t)g_rand_int_range(random, 0, round % 3 ? (int)size : 48);
        bytes[place] = (char)(bytes[place] ^ 1 << round % 8);
        g_assert_true(g_file_set_contents_full(paths[round % 2], bytes,
                                               (gssize)(round % 7 ? size : place), 0, 0600, NULL));
        rig_start(rig, "engine.fragment_rows=2");
        g_autofree char *first = rig_show(rig, "t");
        if (strcmp(first, SHOWN) != 0)
            ASSERT_CONTAINS(first, "is damaged");
        ASSERT_SHOWS(rig, "t", SHOWN);
        mended += loads(rig) > 0;
    }
    g_assert_cmpuint(mended, >, 100);
}

static int64_t leading_number(Text text)
{
    g_autofree char *copy = g_strndup(text.bytes, (size_t)text.length);
    return g_ascii_strtoll(copy, NULL, 10);
}

/* The first column has the row's number, and the second starts with a thousandth of it. */
static void assert_counts_up(Rig *rig, int rows)
{
    const Table *table = rig_open(rig, "t");
    int64_t row = 0;
    for (int fragment = 0; fragment < table->fragment_count; fragment++) {
        for (int column = 0; column < 2; column++) {
            PoolPin pin;
            g_assert_true(chunk_pin(table, column, fragment, &rig->job, &pin, NULL));
            for (int at = 0; at < table->fragment_rows[fragment]; at++) {
                Value value = checked_value(table, column, fragment, pin.data, at);
                g_assert_cmpint(column ? leading_number(value.as.text) : (int64_t)value.as.exact,
                                ==, column ? (row + at) / 1000 : row + at);
            }
            chunk_unpin(table, &pin);
        }
        row += table->fragment_rows[fragment];
    }
    g_assert_cmpint(row, ==, rows);
    table_unref(table);
}

/* The file is large enough for a stripe for each worker. Its column `late` needs a patch. */
static void test_stripes(void)
{
    enum { ROWS = 17000 };
    g_autoptr(Rig) rig = rig_new("");
    g_autoptr(GString) file = g_string_new("n,late,filler\n");
    for (int row = 0; row < ROWS; row++)
        g_string_append_printf(file, "%d,%d%s,%1000s\n", row, row / 1000, row < ROWS - 1 ? "" : "x",
                               "x");
    rig_write(rig, "t.csv", file->str);
    assert_counts_up(rig, ROWS);
    g_assert_cmpuint(loads(rig), ==, 2);
    for (int removed = 0; removed < 4; removed++) {
        g_auto(GStrv) paths = cached_files(rig, SEGMENTS);
        g_assert_cmpuint(g_strv_length(paths), ==, 4);
        g_assert_cmpint(unlink(paths[removed]), ==, 0);
        rig_start(rig, "");
        assert_counts_up(rig, ROWS);
        g_assert_cmpuint(loads(rig), ==, 1);
    }
    rig_start(rig, "engine.threads=1");
    assert_counts_up(rig, ROWS);
    g_assert_cmpuint(loads(rig), ==, 0);
    rig_write(rig, "t.csv", "n\n9\n");
    ASSERT_SHOWS(rig, "t", "n integer: 9");
    g_assert_cmpuint(count_files(rig, SEGMENTS), ==, 1);
}

static void test_limit_spares_tables_in_use(void)
{
    g_autoptr(Rig) rig = rig_new("storage.cache_limit=1M");
    g_autoptr(GString) file = g_string_new("n\n");
    for (int row = 0; row < 100000; row++)
        g_string_append_printf(file, "%d\n", row * 7919 % 100000 * 20000); /* 31 bits each */
    rig_write(rig, "../storage/cache/photos/0123456789abcdef", "not ours");
    const Table *tables[4];
    for (int i = 0; i < 4; i++) {
        char name[] = {(char)('a' + i), '.', 'c', 's', 'v', '\0'};
        rig_write(rig, name, file->str);
        tables[i] = rig_open(rig, name);
    }
    g_assert_cmpuint(count_files(rig, SEGMENTS), ==, 4 + 1);
    for (int i = 0; i < 4; i++)
        table_unref(tables[i]);
    TierStats stats = store_disk_stats(rig->store);
    g_assert_cmpuint(stats.used_bytes, <=, 1 << 20);
    g_assert_cmpuint(stats.evictions + count_files(rig, SEGMENTS), ==, 4 + 1);
    g_assert_cmpuint(count_files(rig, "0123456789abcdef"), ==, 1);
    g_autoptr(GString) state = g_string_new(NULL);
    g_assert_cmpuint(store_table_stats(rig->store, "a", state), ==, 0);
    g_assert_cmpuint(store_table_stats(rig->store, "d", state), !=, 0);
    ASSERT_CONTAINS(state->str, "loaded no\nloaded yes\nrows 100000\n");
}

static void test_idle_tables_give_way(void)
{
    g_autoptr(Rig) rig = rig_new("memory.limit=16M");
    rig_write(rig, "t.csv", FILE_TEXT);
    ASSERT_SHOWS(rig, "t", SHOWN);
    void *everything = mem_alloc(rig->job.account, MEM_MANDATORY, 16 << 20, NULL);
    g_assert_nonnull(everything);
    g_assert_cmpuint(mem_stats(rig->memory).used[MEM_SECONDARY], ==, 0);
    mem_free(rig->job.account, MEM_MANDATORY, everything, 16 << 20);
    ASSERT_SHOWS(rig, "t", SHOWN);
    g_assert_cmpuint(loads(rig), ==, 1);
}

static struct rlimit lower_limit(int resource, rlim_t value)
{
    struct rlimit usual;
    g_assert_cmpint(getrlimit(resource, &usual), ==, 0);
    g_assert_cmpint(setrlimit(resource, &(struct rlimit){value, usual.rlim_max}), ==, 0);
    return usual;
}

static void test_full_disk(void)
{
    g_autoptr(Rig) rig = rig_new("");
    rig_write(rig, "t.csv", FILE_TEXT);
    (void)signal(SIGXFSZ, SIG_IGN);
    struct rlimit usual = lower_limit(RLIMIT_FSIZE, 100);
    g_autofree char *shown = rig_show(rig, "t");
    setrlimit(RLIMIT_FSIZE, &usual);
    ASSERT_CONTAINS(shown, "cannot write the column cache");
    ASSERT_CONTAINS(shown, "storage.dir");
    g_assert_cmpuint(count_files(rig, "tmp-*"), ==, 0);
    ASSERT_SHOWS(rig, "t", SHOWN);
}

static void test_more_files_than_descriptors(void)
{
    struct rlimit usual = lower_limit(RLIMIT_NOFILE, 48);
    g_autoptr(Rig) rig = rig_new("");
    g_autoptr(GString) expected = g_string_new("n integer:");
    for (int file = 0; file < 200; file++) {
        g_autofree char *name = g_strdup_printf("t/%d.csv", file);
        g_autofree char *text = g_strdup_printf("n\n%d\n0\n", file + 1);
        rig_write(rig, name, text);
        g_string_append_printf(expected, " %d 0", file + 1);
    }
    const Table *table = rig_open(rig, "t");
    rig_remove(rig, "storage/cache");
    g_autofree char *shown = show_table(table, &rig->job);
    ASSERT_CONTAINS(shown, "is damaged");
    table_unref(table);
    ASSERT_FAILS(rig, "t", expected->str);
    setrlimit(RLIMIT_NOFILE, &usual);
}

enum { VERSION_ROWS = 150000 };

typedef struct {
    Rig *rig;
    Store *stores[2]; /* as two processes would have */
    atomic_int arrivals, answers;
} Race;

/* Every row of one version of the file has the same value. */
static void rewrite(const Rig *rig, int version)
{
    g_autoptr(GString) file = g_string_new("n\n");
    for (int row = 0; row < VERSION_ROWS; row++)
        g_string_append_len(g_string_append_c(file, (char)('1' + version % 9)), "000\n", 4);
    g_autofree char *path = g_build_filename(rig->root, "data/t.csv", NULL);
    g_assert_true(g_file_set_contents_full(path, file->str, (gssize)file->len,
                                           G_FILE_SET_CONTENTS_CONSISTENT, 0600, NULL));
}

static void race(void *shared, GRand *random)
{
    Race *state = shared;
    int role = state->arrivals++;
    Job job = {.thread_pool = state->rig->job.thread_pool};
    job.account = mem_admit(state->rig->memory, 8 << 20, &job.cancelled, NULL);
    for (int round = 0; round < rounds(20); round++) {
        g_usleep((gulong)g_rand_int_range(random, 0, role ? 8000 : 30000));
        if (role == 0) {
            rewrite(state->rig, round);
            continue;
        }
        g_autoptr(GError) error = NULL;
        const Table *table = store_open(state->stores[role % 2], "t", &job, &error);
        if (!table) {
            ASSERT_CONTAINS(error->message, "times over");
            continue;
        }
        g_assert_cmpint(table->row_count, ==, VERSION_ROWS);
        g_assert_true(table->columns->ptype.range.min == table->columns->ptype.range.max);
        state->answers++;
        table_unref(table);
    }
    mem_account_close(job.account);
}

static void test_readers_and_a_writer(void)
{
    g_autoptr(Rig) rig = rig_new("");
    rewrite(rig, 0);
    Pool *pool = pool_new_host(rig->memory);
    Race state = {.rig = rig,
                  .stores = {rig->store, store_new(rig->config, rig->memory, pool, NULL)}};
    on_seeded_threads(5, race, &state);
    g_assert_cmpint(state.answers, >, 0);
    store_free(state.stores[1]);
    pool_free(pool);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/cache/only what changed is read", test_only_what_changed_is_read);
    g_test_add_func("/cache/quick rewrites are seen", test_quick_rewrites_are_seen);
    g_test_add_func("/cache/old table keeps its rows", test_old_table_keeps_its_rows);
    g_test_add_func("/cache/damage is mended", test_damage_is_mended);
    g_test_add_func("/cache/stripes", test_stripes);
    g_test_add_func("/cache/limit spares tables in use", test_limit_spares_tables_in_use);
    g_test_add_func("/cache/idle tables give way", test_idle_tables_give_way);
    g_test_add_func("/cache/full disk", test_full_disk);
    g_test_add_func("/cache/more files than descriptors", test_more_files_than_descriptors);
    g_test_add_func("/cache/readers and a writer", test_readers_and_a_writer);
    return g_test_run();
}

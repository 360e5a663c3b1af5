/* Encodes random columns at every level of vector instructions, and reads the blocks back. */
#include "engine/store/segment/column_block.h"
#include "tests/support/seeded.h"

#include <math.h>

enum { MOST_ROWS = 200 };

typedef void Check(GRand *random, BlockEncoder *encoder, int rows, Sketch *sketch);

/* Leaves the block in the encoder's `out`, unpacked by another level of instructions. */
static ColumnBlock encode(BlockEncoder *encoder, ColumnValues values, bool coded, Sketch *sketch)
{
    ColumnBlock block = {0};
    Buffer *out = &encoder->out;
    out->length = 0;
    g_assert_true(
        block_encode(encoder, &values, coded, &(SketchFeed){.sketch = sketch}, &block, NULL));
    size_t head = column_block_head_size(&block);
    g_assert_true(buffer_reserve(out, head + block.size + COLUMN_BLOCK_PADDING, NULL));
    memmove(out->bytes + head, out->bytes, block.size);
    if (block.packed)
        column_block_unpack(&block, out->bytes + head, out->bytes,
                            (SimdLevel)((encoder->simd + 1) % (simd_best_level() + 1)));
    return block;
}

static void check_integers(GRand *random, BlockEncoder *encoder, int rows, Sketch *sketch)
{
    const int64_t bases[] = {0, -100, 70000, -INT64_MAX, INT64_MAX - (INT64_C(1) << 40)};
    int64_t values[MOST_ROWS], base = bases[g_rand_int_range(random, 0, G_N_ELEMENTS(bases))];
    int32_t span = 1 << g_rand_int_range(random, 0, 20);
    int style = g_rand_int_range(random, 0, 3), nulls = 0;
    int64_t min = INT64_MAX, max = VALUE_NULL;
    bool ascending = true;
    Sketch expected = {0};
    for (int row = 0; row < rows; row++) {
        values[row] = base + (style == 0 ? row * span : 0) + g_rand_int_range(random, 0, span + 1);
        if (style == 1 && row > 0 && g_rand_int_range(random, 0, 4) == 0) {
            values[row] = VALUE_NULL;
            nulls++;
            continue;
        }
        ascending &= values[row] > max;
        min = MIN(min, values[row]);
        max = MAX(max, values[row]);
        sketch_add(&expected, (uint64_t)values[row]);
    }
    ColumnBlock block =
        encode(encoder, (ColumnValues){.type.kind = TYPE_INTEGER, .rows = rows, .values = values},
               false, sketch);
    g_assert_true(block.min == min && block.max == max && block.nulls == nulls);
    g_assert_cmpint(block.ascending, ==, ascending && !nulls);
    g_assert_cmpmem(sketch, sizeof *sketch, &expected, sizeof expected);
    for (int row = 0; row < rows; row++)
        g_assert_true(ptype_load(encoder->out.bytes + row * block.width, block.width) ==
                      (values[row] == VALUE_NULL ? ptype_null(block.width) : values[row]));
}

/* Each number of bits, with values at both ends of the range. */
static void check_bits(GRand *random, BlockEncoder *encoder, int rows, Sketch *sketch)
{
    for (int bits = 0; bits <= 64; bits++) {
        uint64_t span = bits ? MIN(UINT64_MAX >> (64 - bits), UINT64_MAX - 1) : 0;
        int64_t values[MOST_ROWS], least = -(int64_t)(span / 2);
        for (int row = 0; row < rows; row++) {
            uint64_t any = (uint64_t)g_rand_int(random) << 32 | g_rand_int(random);
            values[row] = (int64_t)((uint64_t)least + (row < 2 ? span * row : any % (span + 1)));
            values[row] = rows % 3 == 0 && (rows == 3 || row % 5 == 4) ? VALUE_NULL : values[row];
        }
        ColumnValues given = {.type.kind = TYPE_INTEGER, .rows = rows, .values = values};
        ColumnBlock block = encode(encoder, given, false, sketch);
        g_assert_true(block.bits == bits || block.nulls || rows == 1);
        for (int row = 0; row < rows; row++)
            g_assert_true(ptype_load(encoder->out.bytes + row * block.width, block.width) ==
                          (values[row] == VALUE_NULL ? ptype_null(block.width) : values[row]));
    }
}

static void check_reals(GRand *random, BlockEncoder *encoder, int rows, Sketch *sketch)
{
    const double odd[] = {NAN, -NAN, INFINITY, -INFINITY, 0.0, -0.0};
    double min = INFINITY, max = -INFINITY, low = g_rand_double_range(random, -3, 1);
    int64_t bits[MOST_ROWS];
    int nulls = 0, odd_kinds = g_rand_int_range(random, 1, 1 + G_N_ELEMENTS(odd));
    Sketch expected = {0};
    for (int row = 0; row < rows; row++) {
        double real = g_rand_int_range(random, 0, 9) ? g_rand_double_range(random, low, low + 2)
                                                     : odd[g_rand_int_range(random, 0, odd_kinds)];
        memcpy(&bits[row], &real, sizeof real);
        min = fmin(min, real);
        max = fmax(max, real);
        if (isnan(real))
            nulls++;
        else
            sketch_add(&expected, (uint64_t)bits[row]);
    }
    ColumnBlock block =
        encode(encoder, (ColumnValues){.type.kind = TYPE_DOUBLE, .rows = rows, .values = bits},
               false, sketch);
    g_assert_true(block.real_min == min && block.real_max == max && block.nulls == nulls);
    g_assert_cmpmem(sketch, sizeof *sketch, &expected, sizeof expected);
    g_assert_cmpmem(encoder->out.bytes, block.size, bits, (size_t)rows * sizeof *bits);
}

static void assert_holds(const ColumnBlock *block, const char *bytes, Cells cells)
{
    for (int row = 0; row < cells.count; row++) {
        Text wanted = cells_text(cells, row), got = {"", -1};
        int code = block->kind == BLOCK_CODED
                       ? (int)ptype_load(bytes + row * block->width, block->width)
                       : row;
        if (block->kind == BLOCK_CODED ? code >= 0
                                       : !(((const uint32_t *)bytes)[row + 1] & TEXT_BLOCK_NULL))
            got = text_block_get(bytes + column_block_texts_at(block), code);
        g_assert_cmpint(got.length, ==, wanted.length);
        g_assert_cmpmem(got.bytes, MAX(got.length, 0), wanted.bytes, MAX(wanted.length, 0));
    }
}

/* The texts differ in little: one byte, or their length. Some bytes are NUL. */
static void check_texts(GRand *random, BlockEncoder *encoder, int rows, Sketch *sketch)
{
    const int lengths[] = {1, 7, 8, 15, 16, 23, 24, 64, 150};
    int longest = lengths[g_rand_int_range(random, 0, G_N_ELEMENTS(lengths))];
    int variety = g_rand_int_range(random, 1, 12);
    g_autoptr(GString) bytes = g_string_new(NULL);
    g_autoptr(GHashTable) distinct = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_string_printf(bytes, "%*s", CELL_PADDING, "");
    Cell room[MOST_ROWS];
    for (int row = 0; row < rows; row++) {
        int length = longest - g_rand_int_range(random, 0, 2);
        int changed = g_rand_int_range(random, 0, variety) * longest / variety;
        bool null = row > 0 && g_rand_int_range(random, 0, 10) == 0;
        room[row] = (Cell){(uint32_t)bytes->len, null ? -1 : length};
        for (int at = 0; at < length; at++)
            g_string_append_c(bytes, at == changed ? 'x' : '\0');
        g_string_append_c(bytes, (char)g_rand_int(random));
        if (!null)
            g_hash_table_add(distinct, g_strdup_printf("%d %d", length, MIN(changed, length)));
    }
    g_string_append_printf(bytes, "%*s", CELL_PADDING, "");
    ColumnValues values = {.rows = rows, .cells = {bytes->str, room, rows, encoder->simd}};
    ColumnBlock block = encode(encoder, values, true, sketch);
    g_assert_cmpint(block.entries, ==, g_hash_table_size(distinct));
    g_assert_cmpint(llabs(sketch_estimate(sketch) - block.entries), <=, 2);
    assert_holds(&block, encoder->out.bytes, values.cells);
    Sketch of_plain = {0};
    block = encode(encoder, values, false, &of_plain);
    assert_holds(&block, encoder->out.bytes, values.cells);
    g_assert_cmpmem(sketch, sizeof *sketch, &of_plain, sizeof of_plain);
}

static void test_blocks(const void *check)
{
    MemManager *manager = mem_manager_new(64 << 20, 80, 90);
    MemAccount *account = mem_admit(manager, 1 << 20, NULL, NULL);
    BlockEncoder encoder = block_encoder_new(account);
    for (int round = 0; round < rounds(300); round++) {
        Sketch sketches[SIMD_AVX512 + 1] = {0};
        for (int level = 0; level <= (int)simd_best_level(); level++) {
            g_autoptr(GRand) random = g_rand_new_with_seed((guint32)round);
            encoder.simd = (SimdLevel)level;
            (*(Check *const *)check)(random, &encoder, 1 + round % MOST_ROWS, &sketches[level]);
            g_assert_cmpmem(&sketches[level], sizeof *sketches, sketches, sizeof *sketches);
        }
    }
    block_encoder_release(&encoder);
    mem_account_close(account);
    mem_manager_free(manager);
}

/* A feed skips the values that it knows would change nothing, so the sketch must come out the same.
 */
static void test_feed_skips_nothing_new(void)
{
    enum { ROWS = 2000, BLOCKS = 80 };
    static const struct {
        int64_t base, step;
        int32_t count;
    } columns[] = {{-500, 1, 1000},   {0, 1, 20000},        {7, 100, 50},
                   {0, 3, INT32_MAX}, {-INT64_MAX, 1, 300}, {INT64_MAX - 299, 1, 300}};
    MemManager *manager = mem_manager_new(64 << 20, 80, 90);
    MemAccount *account = mem_admit(manager, 1 << 20, NULL, NULL);
    BlockEncoder encoder = block_encoder_new(account);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t column = 0; column < G_N_ELEMENTS(columns); column++) {
        Sketch sketch = {0}, expected = {0};
        SketchFeed feed = {.sketch = &sketch};
        for (int block = 0; block < BLOCKS; block++) {
            int64_t values[ROWS];
            int32_t count = columns[column].count / (block < BLOCKS / 4 ? 2 : 1);
            for (int row = 0; row < ROWS; row++) {
                values[row] = row % 50 ? columns[column].base + g_rand_int_range(random, 0, count) *
                                                                    columns[column].step
                                       : VALUE_NULL;
                if (row % 50)
                    sketch_add(&expected, (uint64_t)values[row]);
            }
            encoder.simd = (SimdLevel)(block % ((int)simd_best_level() + 1));
            encoder.out.length = 0;
            ColumnValues given = {.type.kind = TYPE_INTEGER, .rows = ROWS, .values = values};
            g_assert_true(block_encode(&encoder, &given, false, &feed, &(ColumnBlock){0}, NULL));
            g_assert_cmpmem(&sketch, sizeof sketch, &expected, sizeof expected);
        }
        g_assert_true(feed.floor >= 3 || feed.known_count >= 300 || columns[column].step == 100);
    }
    block_encoder_release(&encoder);
    mem_account_close(account);
    mem_manager_free(manager);
}

int main(int argc, char **argv)
{
    static Check *const CHECKS[] = {check_integers, check_reals, check_texts, check_bits};
    g_test_init(&argc, &argv, NULL);
    g_test_add_data_func("/blocks/integers", &CHECKS[0], test_blocks);
    g_test_add_data_func("/blocks/reals", &CHECKS[1], test_blocks);
    g_test_add_data_func("/blocks/texts", &CHECKS[2], test_blocks);
    g_test_add_data_func("/blocks/bits", &CHECKS[3], test_blocks);
    g_test_add_func("/blocks/feed skips nothing new", test_feed_skips_nothing_new);
    return g_test_run();
}

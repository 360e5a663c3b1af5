/* The baseline compiler against LLVM, on random functions with more live values than there are
 * registers. Each reads one buffer of awkward numbers, and writes every value that it computes to
 * another. */
#include "engine/codegen/baseline/baseline.h"
#include "engine/codegen/baseline/lanes_simd.h"
#include "engine/codegen/ir/builder.h"
#include "engine/codegen/jit/translate.h"

#include <math.h>
#include <string.h>
#include <sys/mman.h>

enum { INPUT_WORDS = 256, OUTPUT_BYTES = 64 << 10, ROUNDS = 4, MAX_VALUES = 1024, VARIABLES = 7 };

static const IrType SCALAR_TYPES[VARIABLES] = {IR_BIT, IR_I8, 16, IR_I32, IR_I64, IR_I128, IR_REAL};

typedef struct {
    Emitter e;
    GRand *random;
    Ir input, output, round;
    int64_t written; /* in each round */
    Ir values[MAX_VALUES], variables[VARIABLES];
    int count;
} Generator;

#define PICK(g, ...) (int[]){__VA_ARGS__}[below(g, sizeof((int[]){__VA_ARGS__}) / sizeof(int))]

static int below(const Generator *g, size_t limit)
{
    return g_rand_int_range(g->random, 0, (int)limit);
}

static uint64_t awkward_word(const Generator *g)
{
    static const double REALS[] = {-0.0, 1.5, -3e300, 1e-310, INFINITY, NAN};
    uint64_t word = (uint64_t)g_rand_int(g->random) << 32 | g_rand_int(g->random);
    switch (below(g, 5)) {
    case 0:
        return (uint64_t)(below(g, 5) - 2);
    case 1:
        return (UINT64_C(1) << PICK(g, 7, 8, 15, 16, 31, 32, 63)) - (uint64_t)below(g, 2);
    case 2:
        memcpy(&word, &REALS[below(g, G_N_ELEMENTS(REALS))], sizeof word);
        return word;
    default:
        return word >> PICK(g, 0, 0, 33);
    }
}

static Ir load_input(Generator *g, IrType type)
{
    if (type == IR_BIT)
        return ir_resize(&g->e, load_input(g, (IrType)PICK(g, 8, 16, 32, 64)), 1);
    Ir row = ir_element(&g->e, g->input, g->round, PICK(g, 8, 16, 24, 40));
    return ir_load(&g->e, ir_lanes_of(&g->e, type), row, 8 * below(g, INPUT_WORDS / 2));
}

static Ir constant(Generator *g, IrType type)
{
    if (type == IR_REAL)
        return ir_real(&g->e, (below(g, 9) - 4) / 3.0);
    UInt128 high = below(g, 2) ? (UInt128)awkward_word(g) << 64 : 0;
    return ir_constant(&g->e, (int)type, (Int128)high ^ (int64_t)awkward_word(g));
}

static Ir operand(Generator *g, IrType type)
{
    for (int tries = 0; tries < 12 && g->count; tries++) {
        Ir value = g->values[below(g, (size_t)g->count)];
        if (value->type == ir_lanes_of(&g->e, type))
            return value;
    }
    return below(g, 2) ? constant(g, type) : load_input(g, type);
}

/* The bits of a NaN are not defined, so it becomes 0. */
static Ir without_nan(Emitter *e, Ir real)
{
    return ir_select(e, ir_compare_reals(e, LLVMRealUNO, real, real), ir_real(e, 0), real);
}

static Ir comparison(Generator *g, IrType type)
{
    Ir a = operand(g, type), b = operand(g, type);
    if (type == IR_REAL)
        return ir_compare_reals(&g->e,
                                PICK(g, LLVMRealOEQ, LLVMRealUNE, LLVMRealOLT, LLVMRealOLE,
                                     LLVMRealOGT, LLVMRealOGE, LLVMRealUNO),
                                a, b);
    if (!g->e.is_vector && below(g, 3) == 0)
        return ir_compare(&g->e, PICK(g, LLVMIntULT, LLVMIntULE, LLVMIntUGT, LLVMIntUGE), a, b);
    return ir_compare(
        &g->e, PICK(g, LLVMIntEQ, LLVMIntNE, LLVMIntSLT, LLVMIntSLE, LLVMIntSGT, LLVMIntSGE), a, b);
}

static Ir shift(Generator *g, int bits, Ir value)
{
    Emitter *e = &g->e;
    if (bits == 128)
        return ir_op(e, PICK(g, LLVMLShr, LLVMAShr), value,
                     ir_constant(e, bits, PICK(g, 64, 65, 127)));
    Ir count = ir_op(e, LLVMAnd, operand(g, (IrType)bits), ir_constant(e, bits, bits - 1));
    return ir_op(e, PICK(g, LLVMShl, LLVMLShr, LLVMAShr), value, count);
}

/* Dividing by 0 traps, and so may dividing by -1. */
static Ir division(Generator *g, int bits, Ir dividend, Ir divisor)
{
    Emitter *e = &g->e;
    Ir one = ir_constant(e, bits, 1), seven = ir_constant(e, bits, 7);
    Ir traps = ir_compare(e, LLVMIntULE, ir_op(e, LLVMAdd, divisor, one), one);
    return ir_op(e, PICK(g, LLVMSDiv, LLVMSRem), dividend,
                 below(g, 3) ? ir_select(e, traps, seven, divisor) : seven);
}

static Ir checked(Generator *g)
{
    static const char *const NAMES[] = {"llvm.sadd.with.overflow.i128",
                                        "llvm.ssub.with.overflow.i128",
                                        "llvm.smul.with.overflow.i128"};
    Ir args[2];
    for (int i = 0; i < 2; i++)
        args[i] = operand(g, IR_I128);
    Ir both = ir_call(&g->e, NAMES[below(g, 3)], IR_I128 | IR_FLAGGED, 2, args);
    return below(g, 2) ? ir_flag(&g->e, both) : ir_unflagged(&g->e, both);
}

/* Overwrites registers that a callee may, as a longer function would. */
static int32_t mix(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f)
{
#if defined(__x86_64__)
    __asm__ volatile("xorps %%xmm2, %%xmm2; xor %%r10d, %%r10d" : : : "xmm2", "r10", "cc");
#elif defined(__aarch64__)
    __asm__ volatile("movi d2, 0; mov x9, 0" : : : "v2", "x9");
#endif
    return (int32_t)(a + 3 * b + 5 * c + 7 * d + 11 * e + 13 * f);
}

static Ir call(Generator *g)
{
    Ir args[7];
    for (int i = 0; i < 6; i++)
        args[i] = operand(g, IR_I64);
    args[6] = ir_to_pointer(&g->e, ir_i64(&g->e, (intptr_t)mix));
    return ir_call(&g->e, NULL, IR_I32, 7, args);
}

static Ir integer_value(Generator *g, int bits)
{
    Emitter *e = &g->e;
    Ir a = operand(g, (IrType)bits), b = operand(g, (IrType)bits);
    int other = e->is_vector ? PICK(g, 1, 8, 16, 32, 64) : PICK(g, 1, 8, 16, 32, 64, 128);
    int choice = below(g, 12);
    switch (!e->is_vector || choice == 11 ? choice : choice % 3) {
    case 0:
        return ir_op(e, PICK(g, LLVMAdd, LLVMSub, LLVMMul, LLVMAnd), a, b);
    case 1:
        return comparison(g, (IrType)bits);
    case 2:
        return ir_resize(e, a, other);
    case 3:
        return ir_op(e, PICK(g, LLVMAdd, LLVMSub, LLVMOr, LLVMXor), a, b);
    case 4:
        return shift(g, bits, a);
    case 5:
        return division(g, bits, a, b);
    case 6:
        return ir_cast(e, LLVMZExt, a, (IrType)MAX(bits, other));
    case 7:
        return ir_cast(e, LLVMSIToFP, a, IR_REAL);
    case 8:
        return bits == 128 ? checked(g) : call(g);
    case 9:
        return ir_op(e, LLVMMul, ir_resize(e, a, 128), ir_resize(e, b, 128));
    case 10:
        if (bits == 64)
            return ir_call(e, "llvm.cttz.i64", IR_I64, 2, (Ir[]){a, ir_constant(e, 1, false)});
        return ir_call(e, "llvm.ctpop.i32", IR_I32, 1, (Ir[]){ir_resize(e, a, 32)});
    default:
        return ir_select(e, operand(g, IR_BIT), a, b);
    }
}

static Ir random_value(Generator *g)
{
    Emitter *e = &g->e;
    IrType type = SCALAR_TYPES[below(g, VARIABLES)];
    if (type != IR_BIT && type != IR_REAL)
        return integer_value(g, e->is_vector ? MIN((int)type, 64) : (int)type);
    Ir a = operand(g, type), b = operand(g, type);
    int choice = below(g, e->is_vector ? 2 : 5);
    if (choice == 2)
        return ir_select(e, operand(g, IR_BIT), a, b);
    if (type == IR_BIT)
        return choice == 0   ? ir_op(e, PICK(g, LLVMAnd, LLVMOr, LLVMXor), a, b)
               : choice == 1 ? ir_resize(e, a, PICK(g, 8, 64))
                             : ir_not(e, a);
    if (choice == 3)
        return below(g, 2) ? ir_call(e, "llvm.fabs.f64", IR_REAL, 1, &a)
                           : ir_cast(e, LLVMBitCast, without_nan(e, a), IR_I64);
    return choice == 0   ? comparison(g, type)
           : choice == 1 ? ir_op(e, PICK(g, LLVMFAdd, LLVMFSub, LLVMFMul), a, b)
                         : ir_op(e, LLVMFDiv, a, b);
}

static Ir reduction(Generator *g, Ir lanes)
{
    static const char *const OPERATIONS[] = {"add", "smin", "smax"};
    Emitter *e = &g->e;
    int bits = ir_bits(lanes);
    const char *name = arena_printf(e->arena, "llvm.vp.reduce.%s.v%di%d", OPERATIONS[below(g, 3)],
                                    VECTOR_LANES, bits);
    Ir args[] = {ir_resize(e, ir_i64(e, below(g, 9) - 4), bits),
                 ir_op(e, LLVMAShr, lanes, ir_constant(e, bits, below(g, 3))), operand(g, IR_BIT),
                 ir_resize(e, ir_i64(e, VECTOR_LANES), 32)};
    return ir_call(e, name, (IrType)bits, G_N_ELEMENTS(args), args);
}

static void write_out(Generator *g, Ir value)
{
    Emitter *e = &g->e;
    if (value->type & IR_VECTOR && !(value->type & IR_REAL) && ir_bits(value) > 1)
        value = reduction(g, value);
    else if (value->type == (IR_BIT | IR_VECTOR))
        value = ir_cast(e, LLVMBitCast, value, IR_I64);
    else if (value->type == IR_BIT)
        value = ir_resize(e, value, 8);
    else if (value->type == IR_REAL)
        value = without_nan(e, value);
    if (value->type & IR_VECTOR)
        return;
    ir_store(e, value, ir_element(e, g->output, g->round, OUTPUT_BYTES / ROUNDS), g->written);
    g->written += (int64_t)sizeof(Int128);
    g_assert_cmpint(g->written, <=, OUTPUT_BYTES / ROUNDS);
}

static void generate_block(Generator *g, int length);

static void generate_branch_or_loop(Generator *g, int length)
{
    Emitter *e = &g->e;
    if (below(g, 3) == 0) {
        Loop loop = ir_for(e, ir_i64(e, 0), ir_i64(e, below(g, 3)), ir_i64(e, 1));
        generate_block(g, length);
        ir_end_for(e, loop);
        return;
    }
    Ir condition = operand(g, IR_BIT);
    Branch branch = (below(g, 2) ? ir_if : ir_if_rarely)(e, condition);
    generate_block(g, length);
    ir_end_if(e, branch);
}

/* Some values are written at once, and the others stay live until the block's end. */
static void generate_block(Generator *g, int length)
{
    int first = g->count;
    for (int i = 0; i < length; i++) {
        int choice = g->e.is_vector ? -1 : below(g, 12), which = below(g, VARIABLES);
        if (choice == 0)
            generate_branch_or_loop(g, length / 6);
        else if (choice == 1 || choice == 2)
            ir_store(&g->e, operand(g, SCALAR_TYPES[which]), g->variables[which], 0);
        else {
            Ir value =
                choice == 3 || choice == 4 ? ir_get(&g->e, g->variables[which]) : random_value(g);
            if (below(g, 3))
                g->values[g->count++] = value;
            else
                write_out(g, value);
        }
    }
    while (g->count > first)
        if (g->count--, below(g, 4))
            write_out(g, g->values[g->count]);
}

static void generate(Generator *g, bool is_vector)
{
    Emitter *e = &g->e;
    ir_function(e, (IrFunction){"random", IR_EXPORTED, IR_VOID, .parameter_count = 2},
                (IrType[]){IR_POINTER, IR_POINTER});
    g->input = ir_parameter(e, 0);
    g->output = ir_parameter(e, 1);
    for (int i = 0; i < VARIABLES; i++)
        g->variables[i] = ir_variable(e, constant(g, SCALAR_TYPES[i]));
    Loop loop = ir_for(e, ir_i64(e, 0), ir_i64(e, ROUNDS), ir_i64(e, 1));
    g->round = loop.index;
    e->is_vector = is_vector;
    generate_block(g, is_vector ? 24 : PICK(g, 8, 20, 60));
    e->is_vector = false;
    for (int i = 0; i < VARIABLES; i++)
        if (below(g, 2))
            write_out(g, ir_get(e, g->variables[i]));
    ir_end_for(e, loop);
    ir_function_end(e, NULL);
}

typedef void Generated(const uint64_t *input, uint64_t *output);

static void run_with_llvm(Backend *backend, const IrFunction *func, const uint64_t *input,
                          uint64_t *output)
{
    LLVMContextRef context = LLVMContextCreate();
    LLVMModuleRef module = LLVMModuleCreateWithNameInContext("test", context);
    backend_prepare(backend, TARGET_QUICK, module);
    translate_function(module, func, "generated");
    GError *error = NULL;
    LLVMMemoryBufferRef object = backend_compile(backend, TARGET_QUICK, module, &error);
    g_assert_no_error(error);
    void *address;
    LLVMOrcResourceTrackerRef loaded =
        backend_load(backend, object, 1, (char *[]){"generated"}, &address, &error);
    g_assert_no_error(error);
    ((Generated *)address)(input, output);
    backend_unload(backend, loaded);
    LLVMDisposeModule(module);
    LLVMContextDispose(context);
}

static void run_with_baseline(const IrFunction *func, const uint64_t *input, uint64_t *output)
{
    g_autoptr(GByteArray) text = g_byte_array_new();
    g_assert_cmpint(baseline_compile(func, text), ==, 0);
    g_autofree Code *code = code_new(0);
    g_assert_true(baseline_load(text, code, NULL));
    ((Generated *)code->pages)(input, output);
    munmap(code->pages, code->size);
}

static void test_random_functions_give_what_llvm_gives(void)
{
    if (!baseline_suits_cpu()) {
        g_test_skip("the baseline compiler does not know this CPU");
        return;
    }
    Backend *backend = backend_new();
    for (guint32 seed = 0; seed < (g_getenv("QUERYFS_TEST_LONG") ? 3000 : 80); seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        Generator g = {.e.arena = arena_new(), .random = random};
        generate(&g, seed % 5 == 0);
        uint64_t input[INPUT_WORDS];
        for (int i = 0; i < INPUT_WORDS; i++)
            input[i] = awkward_word(&g);
        g_autofree uint64_t *expected = g_malloc0(OUTPUT_BYTES), *got = g_malloc0(OUTPUT_BYTES);
        run_with_llvm(backend, g.e.func, input, expected);
        run_with_baseline(g.e.func, input, got);
        if (memcmp(got, expected, OUTPUT_BYTES) != 0)
            g_test_fail_printf("the function of seed %u gives other values", seed);
        arena_free(g.e.arena);
    }
    backend_free(backend);
}

static void test_lanes_blend_at_every_level(void)
{
    typedef void Blend(void *out, uint64_t mask, const void *then, const void *otherwise);
    const uint64_t mask = UINT64_C(0x9e3779b97f4a7c15);
    uint8_t ones[VECTOR_LANES * 8], zeroes[sizeof ones] = {0}, out[sizeof ones];
    memset(ones, 1, sizeof ones);
    for (SimdLevel level = SIMD_BASELINE; level <= simd_best_level(); level++)
        for (int width = 0; width < LANE_WIDTHS; width++) {
            ((Blend *)SIMD_AT(level, lane_functions)()->integers[width].blend)(out, mask, ones,
                                                                               zeroes);
            for (int at = 0; at < VECTOR_LANES << width; at++)
                g_assert_cmpuint(out[at], ==, mask >> (at >> width) & 1);
        }
}

static void test_an_unknown_instruction_is_declined(void)
{
    Emitter e = {.arena = arena_new()};
    ir_function(&e, (IrFunction){"count", IR_EXPORTED, IR_I64, .parameter_count = 1},
                (IrType[]){IR_POINTER});
    ir_function_end(&e, ir_atomic_add(&e, ir_parameter(&e, 0), ir_i64(&e, 1)));
    g_autoptr(GByteArray) text = g_byte_array_new();
    g_assert_cmpint(baseline_compile(e.func, text), ==, -1);
    g_assert_cmpuint(text->len, ==, 0);
    arena_free(e.arena);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/baseline/random_functions_give_what_llvm_gives",
                    test_random_functions_give_what_llvm_gives);
    g_test_add_func("/baseline/an_unknown_instruction_is_declined",
                    test_an_unknown_instruction_is_declined);
    g_test_add_func("/baseline/lanes_blend_at_every_level", test_lanes_blend_at_every_level);
    return g_test_run();
}

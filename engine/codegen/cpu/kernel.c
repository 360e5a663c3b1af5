/* Compiles a KernelSpec for the CPU: emits an IrFunction for each stage, looks each up in the code
 * cache, and compiles the missing ones.
 *
 * Compilation is tiered. The baseline compiler goes first, since LLVM takes a hundred times as long
 * to make code that is about a tenth faster. When a kernel is used again, LLVM optimises its hot
 * stages in the background. A query waits for LLVM only if a stage is so long that it gains at
 * once, or if the baseline compiler declines it. */
#include "engine/codegen/baseline/baseline.h"
#include "engine/codegen/emit/emitter.h"
#include "engine/codegen/jit/compiler.h"

#include <string.h>

enum {
    HOT_TUPLES = 500000,      /* over all runs of a stage */
    REPAYS_WAITING = 1 << 24, /* tuples for each worker, in one run */
    MAX_PARALLEL_MODULES = 4, /* for each target; LLVM's memory is not accounted */
    OPTIMISING_COST = 5,      /* per instruction, where a quick compile costs 1 */
    MODULE_COST = 500,        /* LLVM's fixed cost for a module */
};

/* One IrFunction that the kernel needs, and where its code comes from. */
typedef struct Need {
    IrFunctionList func; /* a list of one */
    CodeKey key;
    const struct Need *twin; /* an earlier Need with the same key, whose code it shares */
    CodeEntry *entry;        /* NULL until it has code */
    int baseline_start;      /* in the Build's text; -1 if it is not there */
    Target target;           /* if LLVM must compile it */
} Need;

/* Functions that LLVM compiles together. */
typedef struct {
    Compiler *compiler;
    int step_id;
    Target target;
    int cost;
    IrFunctionList funcs;
    ARRAY(Need *) needs;
    Code *code;
    Arena *arena; /* in the background: it owns the module, and the IR */
} Module;

typedef struct {
    Compiler *compiler;
    Job *job;
    Emitter emitter;
    ARRAY(Need) needs;
    GByteArray *text; /* baseline code */
    ARRAY(Module) modules;
    bool comes_again; /* all of it was in memory */
} Build;

static void hold(const Build *build, Code *code)
{
    ARRAY_PUSH(build->emitter.kernel_arena, build->emitter.kernel->codes, code);
}

static double estimated_tuples(const Build *build, const Need *need)
{
    const Kernel *kernel = build->emitter.kernel;
    ptrdiff_t stage = need - build->needs.items;
    return stage < kernel->stages.count ? kernel->stages.items[stage].tuples
                                        : (double)build->emitter.spec->work;
}

/* Takes the reference to `entry`, which may be NULL. */
static bool accept_entry(const Build *build, Need *need, CodeEntry *entry, bool must_be_final)
{
    if (entry)
        hold(build, entry->code);
    need->entry = entry && (entry->is_final || !must_be_final) ? entry : NULL;
    return need->entry;
}

static void find_code(Build *build, Need *need)
{
    Compiler *compiler = build->compiler;
    CompilerChoice choice = compiler->config->compiler;
    double tuples = choice == COMPILER_BASELINE ? 0 : estimated_tuples(build, need);
    bool waits = choice == COMPILER_LLVM || tuples / job_workers(build->job) >= REPAYS_WAITING;
    bool can_optimise = ir_functions_can_be_optimised(need->func);
    if (accept_entry(build, need, code_cache_find(compiler->cache, need->key), waits))
        return;
    build->comes_again = false;
    if (choice != COMPILER_LLVM && !(waits && can_optimise) && !compiler->config->dump_dir)
        need->baseline_start = baseline_compile(*need->func.items, build->text);
    if ((need->baseline_start < 0 || tuples >= HOT_TUPLES) &&
        accept_entry(build, need, compiler_load(compiler, need->key), waits))
        need->baseline_start = -1;
    need->target = can_optimise && (waits || tuples >= REPAYS_AT_ONCE) ? TARGET_HOST : TARGET_QUICK;
}

static void add_need(Build *build, IrFunction **func)
{
    Need *need = &build->needs.items[build->needs.count++];
    *need = (Need){.func = {func, 1}, .baseline_start = -1};
    need->key = ir_functions_digest(need->func);
    for (Need *earlier = build->needs.items; earlier < need && !need->twin; earlier++)
        if (memcmp(&earlier->key, &need->key, sizeof need->key) == 0)
            need->twin = earlier;
    if (!need->twin)
        find_code(build, need);
}

static bool load_baseline(const Build *build, GError **error)
{
    int count = 0;
    ARRAY_EACH (need, build->needs)
        count += need->baseline_start >= 0;
    if (!count)
        return true;
    Code *code = code_new(count);
    hold(build, code);
    if (!baseline_load(build->text, code, error))
        return false;
    CodeEntry *entry = code->entries;
    ARRAY_EACH (need, build->needs) {
        if (need->baseline_start < 0)
            continue;
        need->entry = entry++;
        *need->entry = (CodeEntry){need->key, code, (char *)code->pages + need->baseline_start,
                                   .is_final = !ir_functions_can_be_optimised(need->func)};
    }
    code_cache_add(build->compiler->cache, code);
    return true;
}

/* The cost of compiling it for `target`; 0 if it has code, shares it, or is for another target. */
static int cost_of(const Need *need, Target target)
{
    if (need->entry || need->twin || need->target != target)
        return 0;
    return ir_functions_size(need->func) * (target == TARGET_HOST ? OPTIMISING_COST : 1);
}

static Module module_new(const Build *build, Target target)
{
    return (Module){build->compiler, build->emitter.spec->step->id, .target = target};
}

static void module_add(Arena *arena, Module *module, Need *need)
{
    ARRAY_PUSH(arena, module->funcs, *need->func.items);
    ARRAY_PUSH(arena, module->needs, need);
}

static bool module_compile(Module *module, GError **error)
{
    Code *code = module->code = code_new(module->needs.count);
    for (int i = 0; i < code->count; i++) {
        Need *need = module->needs.items[i];
        bool is_final = module->target == TARGET_HOST || !ir_functions_can_be_optimised(need->func);
        need->entry = &code->entries[i];
        *need->entry = (CodeEntry){need->key, code, .is_final = is_final};
    }
    if (!compile_for_host(module->compiler, module->step_id, module->funcs, module->target, code,
                          error))
        return false;
    code_cache_add(module->compiler->cache, code);
    return true;
}

static void deal_into_modules(Build *build, Target target)
{
    Arena *arena = build->emitter.arena;
    int first = build->modules.count, cost = 0;
    ARRAY_EACH (need, build->needs)
        cost += cost_of(need, target);
    int most = CLAMP(cost / MODULE_COST, 1, MIN(job_workers(build->job), MAX_PARALLEL_MODULES));
    ARRAY_EACH (need, build->needs) {
        if (!cost_of(need, target))
            continue;
        if (build->modules.count < first + most)
            ARRAY_PUSH(arena, build->modules, module_new(build, target));
        Module *lightest = &build->modules.items[first];
        for (int i = first; i < build->modules.count; i++)
            if (build->modules.items[i].cost < lightest->cost)
                lightest = &build->modules.items[i];
        lightest->cost += cost_of(need, target);
        module_add(arena, lightest, need);
    }
}

static bool compile_task(void *modules, int64_t index, int worker, GError **error)
{
    (void)worker;
    return module_compile((Module *)modules + index, error);
}

/* Has LLVM compile whatever still lacks code, in a few modules side by side. */
static bool compile_rest(Build *build, GError **error)
{
    deal_into_modules(build, TARGET_HOST);
    deal_into_modules(build, TARGET_QUICK);
    bool done = !build->modules.count || job_parallel(build->job, build->modules.count,
                                                      compile_task, build->modules.items, error);
    ARRAY_EACH (module, build->modules)
        if (module->code)
            hold(build, module->code);
    return done;
}

static void link_stages(const Build *build)
{
    Kernel *kernel = build->emitter.kernel;
    for (int i = 0; i < build->needs.count; i++) {
        const Need *need = &build->needs.items[i];
        CodeEntry *entry = (need->twin ? need->twin : need)->entry;
        int first = (*need->func.items)->first_argument;
        const uint64_t *arguments =
            kernel->arguments.count ? kernel->arguments.items + first : NULL;
        if (i < kernel->stages.count) {
            kernel->stages.items[i].run = (KernelStage *)entry->function;
            kernel->stages.items[i].arguments = arguments;
            kernel->stages.items[i].tuples_seen = &entry->work;
        } else {
            entry->work += build->emitter.spec->work;
            ARRAY_PUSH(build->emitter.kernel_arena, kernel->merges,
                       (MergeCode){(KernelMerge *)entry->function, arguments});
        }
    }
}

static bool is_optimised(const Compiler *compiler, CodeKey key)
{
    CodeEntry *entry = code_cache_find(compiler->cache, key);
    bool is_final = entry && entry->is_final;
    if (entry)
        code_cache_release(compiler->cache, entry->code);
    return is_final;
}

/* An earlier request may have had some of the same stages. */
static bool optimise(void *context, const atomic_bool *stopping, GError **error)
{
    (void)stopping;
    const Module *request = context;
    Module module = {request->compiler, request->step_id, .target = TARGET_HOST};
    ARRAY_EACH (need, request->needs)
        if (!is_optimised(request->compiler, (*need)->key))
            module_add(request->arena, &module, *need);
    bool done = !module.needs.count || module_compile(&module, error);
    if (module.code)
        code_cache_release(module.compiler->cache, module.code);
    return done;
}

static void free_request(void *module)
{
    arena_free(((Module *)module)->arena);
}

/* A request takes the emitter's arena. If it fails, the stages keep the code that they have. */
static void optimise_hot_stages(Build *build)
{
    Module request = module_new(build, TARGET_HOST);
    uint64_t key = 0;
    ARRAY_EACH (need, build->needs) {
        if (need->twin || need->entry->is_final || need->entry->work < HOT_TUPLES)
            continue;
        module_add(build->emitter.arena, &request, need);
        key ^= need->key.low;
    }
    if (!request.needs.count)
        return;
    request.arena = g_steal_pointer(&build->emitter.arena);
    Preparation work = {key, optimise, arena_copy(request.arena, &request, sizeof request),
                        free_request};
    preparer_add(build->compiler->background, work, NULL);
}

Kernel *kernel_for_cpu(Compiler *compiler, Arena *arena, const KernelSpec *spec, Job *job,
                       GError **error)
{
    int64_t began = g_get_monotonic_time();
    g_autoptr(GByteArray) text = g_byte_array_new();
    Build build = {compiler, job, emitter_new(arena_new(), arena, spec, false), .text = text,
                   .comes_again = true};
    Kernel *kernel = build.emitter.kernel;
    emit_cpu_kernel(&build.emitter);
    build.needs.items = ARENA_ARRAY(build.emitter.arena, Need, build.emitter.funcs.count);
    ARRAY_EACH (func, build.emitter.funcs)
        add_need(&build, func);
    bool done = load_baseline(&build, error) && compile_rest(&build, error);
    if (done)
        link_stages(&build);
    else
        kernel_release(compiler, kernel);
    if (done && build.comes_again && compiler->config->compiler == COMPILER_AUTO)
        optimise_hot_stages(&build);
    arena_free(build.emitter.arena);
    kernel->compile_micros = g_get_monotonic_time() - began;
    return done ? kernel : NULL;
}
